"""Kernel ridge regression on pooled, untrained convolutions. It needs fewer examples than a network."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.utils import gen_batches

from hoplearn.core.packing import record
from hoplearn.evaluation.dataset import Rows
from hoplearn.evaluation.linear import LinearModel
from hoplearn.evaluation.scaling import Standardizer
from hoplearn.evaluation.splits import stratified_sample
from hoplearn.evaluation.stack import Estimator, Fit, Predictor, fit_weights
from hoplearn.evaluation.targets import Numbers, Targets
from hoplearn.gcn.graphs.encoding import EncodedGraphs, Graphs

MAX_EXAMPLES = 2000
# Choosing the settings costs many times as much as the fit, so it is done on fewer.
_MAX_TO_CHOOSE = 1000
_BANDWIDTHS = (0.1, 0.4)
_PENALTIES = (0.02, 0.06, 0.2, 0.6, 2.0)
_PENALTIES_FOR_NUMBERS = (0.002, 0.006, *_PENALTIES, 20.0)
_TREND_PENALTIES = np.logspace(-6, 4, 11)
_MIN_DEVIATION = 1e-3  # Less is rounding.
_ROWS_AT_ONCE = 1000


@record("graph kernel")
@dataclass(frozen=True)
class KernelRidge:
    """Similarities to the `examples`, times `weights`. Without `edges`, only the nodes' attributes count.

    Similarities cannot reach beyond the examples. So a number may also have a `trend`, which is linear in the
    graph's totals, as a molecule's weight is in its atoms.
    """

    edges: bool
    scaler: Standardizer
    examples: np.ndarray
    bandwidth: float
    weights: np.ndarray
    trend: LinearModel | None = None

    def decision_function(self, inputs: EncodedGraphs, chosen: Rows | slice = slice(None)) -> np.ndarray:
        rows = _standardized(self.scaler, _summaries(inputs, self.edges)[chosen])
        outputs = np.empty((len(rows), self.weights.shape[1]))
        for at in gen_batches(len(rows), _ROWS_AT_ONCE) if len(rows) else ():
            distances = _distances(rows[at], self.examples, self.scaler)
            outputs[at] = _similarity(distances, self.bandwidth) @ self.weights
        if self.trend is not None:
            outputs += self.trend.decision_function(inputs.totals(self.edges)[chosen])
        return outputs


@dataclass
class KernelEstimator(Estimator[EncodedGraphs, Targets]):
    """Fits `KernelRidge` to class flags or numbers, on at most `MAX_EXAMPLES` graphs."""

    prior: float
    edges: bool = True

    def fit(self, train: Graphs, validation: Graphs) -> Fit[EncodedGraphs]:
        fitted = self._fit(train, _BANDWIDTHS)
        return Fit(fitted, fitted.decision_function(train.inputs, validation.rows))

    def refit(self, train: Graphs, folds: Sequence[Predictor[EncodedGraphs]]) -> KernelRidge:
        assert isinstance(folds[0], KernelRidge)
        if len(folds[0].examples) == MAX_EXAMPLES and not isinstance(train.targets, Numbers):
            return folds[0]  # It has no room for more graphs, and no trend to learn from them.
        return self._fit(train, [folds[0].bandwidth])

    def _fit(self, train: Graphs, bandwidths: Sequence[float]) -> KernelRidge:
        strata, truth = train.targets.strata(), train.targets.matrix()
        strata = np.zeros(len(train)) if strata is None else strata
        kept = stratified_sample(strata, MAX_EXAMPLES)
        few = stratified_sample(strata[kept], _MAX_TO_CHOOSE)
        rows = _summaries(train.inputs, self.edges)[train.rows[kept]]
        views = [rows]
        # The edges' attributes may be only noise, so try without them too.
        if self.edges and train.inputs.edges_at_nodes.size:
            views.insert(0, rows * (np.arange(rows.shape[1]) < train.inputs.summaries.shape[1]))
        if isinstance(train.targets, Numbers):
            trend, errors = fit_trend(train.inputs.totals(self.edges)[train.rows], truth)
            options = [(None, truth[kept]), (trend, errors[kept])]
            fitted, _ = fit_kernel(views, options, few, bandwidths, _PENALTIES_FOR_NUMBERS)
            return replace(fitted, edges=self.edges)
        # With the class shares taken from all rows, a left-out row would lower its own class's score.
        fitted, left_out = fit_kernel(views, [(None, truth[kept] - 1 / train.targets.width)], few, bandwidths)
        (scale,) = fit_weights({"only": left_out}, train.targets[kept[few]], {"only": 3.0}).values()
        return replace(fitted, edges=self.edges, weights=fitted.weights * max(scale, 0.1))


def fit_kernel(
    views: Sequence[np.ndarray],
    options: Sequence[tuple[LinearModel | None, np.ndarray]],
    few: Rows | slice = slice(None),
    bandwidths: Sequence[float] = _BANDWIDTHS,
    penalties: Sequence[float] = _PENALTIES,
) -> tuple[KernelRidge, np.ndarray]:
    """Return the fit whose settings give a `few` rows the least leave-one-out error, and those outputs.

    Each view has a row per graph. Each option is a trend or None, and what that leaves to fit.
    """
    trials = []
    for rows in views:
        scaler = Standardizer.fit(rows)
        scaler = replace(scaler, scales=np.where(scaler.scales < 1 / _MIN_DEVIATION, scaler.scales, 0))
        examples = _standardized(scaler, rows)
        distances = _distances(examples[few], examples[few], scaler)
        for bandwidth in bandwidths:
            values, vectors = np.linalg.eigh(_similarity(distances, bandwidth))
            squares = vectors**2
            for (trend, truth), penalty in itertools.product(options, penalties):
                weights = vectors @ (vectors.T @ truth[few] / (values + penalty)[:, None])
                errors = weights / (squares @ (1 / (values + penalty)))[:, None]
                trials.append((errors, scaler, examples, bandwidth, penalty, trend, truth))
    errors, scaler, examples, bandwidth, penalty, trend, truth = min(
        trials, key=lambda one: np.mean(one[0] ** 2)
    )
    similarity = _similarity(_distances(examples, examples, scaler), bandwidth)
    weights = cho_solve(cho_factor(similarity + penalty * np.eye(len(examples))), truth)
    return KernelRidge(True, scaler, examples, bandwidth, np.ascontiguousarray(weights), trend), truth[
        few
    ] - errors


def fit_trend(totals: np.ndarray, truth: np.ndarray) -> tuple[LinearModel, np.ndarray]:
    """Return the ridge regression with the least absolute leave-one-out error, and those errors."""
    scaler = Standardizer.fit(totals.astype(np.float32))  # So that the rounding of a sum is no variance.
    left, values, right = np.linalg.svd(scaler.transform(totals), full_matrices=False)
    mean, fits = truth.mean(axis=0), []
    for penalty in _TREND_PENALTIES:
        gains = values / (values**2 + penalty)
        weights = gains[:, None] * (left.T @ (truth - mean))
        leverages = left**2 @ (gains * values) + 1 / len(truth)
        errors = (truth - mean - left * values @ weights) / np.maximum(1 - leverages, 1e-12)[:, None]
        coefficients = scaler.scales[:, None] * (right.T @ weights)
        fits.append((LinearModel(coefficients, mean - scaler.centers @ coefficients), errors))
    return min(fits, key=lambda fit: abs(fit[1]).mean())


def _summaries(inputs: EncodedGraphs, edges: bool) -> np.ndarray:
    return (
        np.hstack([inputs.summaries, inputs.edge_summaries]) if edges else inputs.pooled(inputs.node_features)
    )


def _standardized(scaler: Standardizer, rows: np.ndarray) -> np.ndarray:
    return scaler.transform(rows).clip(-4, 4).astype(np.float32)


def _distances(rows: np.ndarray, examples: np.ndarray, scaler: Standardizer) -> np.ndarray:
    """Return the squared and the absolute distances, per column that varies."""
    rows, examples = rows.astype(float), examples.astype(float)
    both = [euclidean_distances(rows, examples, squared=True), cdist(rows, examples, "cityblock")]
    return np.stack(both) / max(1, np.count_nonzero(scaler.scales))


def _similarity(distances: np.ndarray, bandwidth: float) -> np.ndarray:
    """Return the mean of a Gaussian and a Laplacian kernel, plus 1 for an intercept."""
    return 1 + np.exp(-bandwidth * distances).mean(axis=0)
