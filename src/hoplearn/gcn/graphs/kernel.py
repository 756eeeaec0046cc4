"""Kernel ridge regression on pooled, untrained convolutions. It needs fewer examples than a network."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.utils import gen_batches

from hoplearn.core.packing import record
from hoplearn.evaluation.scaling import Standardizer
from hoplearn.evaluation.splits import stratified_sample
from hoplearn.evaluation.stack import Estimator, Fit, Predictor, fit_weights
from hoplearn.evaluation.targets import Multiclass
from hoplearn.gcn.graphs.dataset import EncodedGraphs, Graphs

MAX_EXAMPLES = 2000
_BANDWIDTHS = (0.1, 0.4)
_PENALTIES = (0.02, 0.06, 0.2, 0.6, 2.0)
_MIN_DEVIATION = 1e-3  # Less is rounding.
_ROWS_AT_ONCE = 1000


@record("graph kernel")
@dataclass(frozen=True)
class KernelRidge:
    """Similarities to the `examples`, times `weights`. Without `edges`, only attributes count."""

    edges: bool
    scaler: Standardizer
    examples: np.ndarray
    bandwidth: float
    weights: np.ndarray

    def decision_function(self, inputs: EncodedGraphs) -> np.ndarray:
        return self.logits(_summaries(inputs, self.edges))

    def logits(self, summaries: np.ndarray) -> np.ndarray:
        """Return the logits for some graphs' summaries."""
        rows = _standardized(self.scaler, summaries)
        logits = np.empty((len(rows), self.weights.shape[1]))
        for at in gen_batches(len(rows), _ROWS_AT_ONCE) if len(rows) else ():
            distances = _distances(rows[at], self.examples, self.scaler)
            logits[at] = _similarity(distances, self.bandwidth) @ self.weights
        return logits


@dataclass
class KernelEstimator(Estimator[EncodedGraphs, Multiclass]):
    """Fits `KernelRidge` to class flags, on at most `MAX_EXAMPLES` graphs."""

    prior: float
    edges: bool = True

    def fit(self, train: Graphs, validation: Graphs) -> Fit[EncodedGraphs]:
        summaries = _summaries(train.inputs, self.edges)
        fitted = self._fit(summaries, train, _BANDWIDTHS)
        return Fit(fitted, fitted.logits(summaries[validation.rows]))

    def refit(self, train: Graphs, folds: Sequence[Predictor[EncodedGraphs]]) -> KernelRidge:
        assert isinstance(folds[0], KernelRidge)
        return self._fit(_summaries(train.inputs, self.edges), train, [folds[0].bandwidth])

    def _fit(self, summaries: np.ndarray, train: Graphs, bandwidths: Sequence[float]) -> KernelRidge:
        train = train.take(stratified_sample(train.targets.strata(), MAX_EXAMPLES))
        fitted, left_out = fit_kernel(summaries[train.rows], train.targets, bandwidths)
        (scale,) = fit_weights({"only": left_out}, train.targets, {"only": 3.0}).values()  # Calibrates it.
        return replace(fitted, edges=self.edges, weights=fitted.weights * max(scale, 0.1))


def fit_kernel(
    rows: np.ndarray, targets: Multiclass, bandwidths: Sequence[float] = _BANDWIDTHS
) -> tuple[KernelRidge, np.ndarray]:
    """Return the fit with the least leave-one-out error, which has a closed form, and those scores."""
    scaler = Standardizer.fit(rows)
    scaler = replace(scaler, scales=np.where(scaler.scales < 1 / _MIN_DEVIATION, scaler.scales, 0))
    examples = _standardized(scaler, rows)
    distances = _distances(examples, examples, scaler)
    # With the class shares taken from all rows, a left-out row would lower its own class's score.
    flags, fits = targets.flags() - 1 / len(targets.classes), []
    for bandwidth in bandwidths:
        values, vectors = np.linalg.eigh(_similarity(distances, bandwidth))
        projected, squares = vectors.T @ flags, vectors**2
        for penalty in _PENALTIES:
            weights = vectors @ (projected / (values + penalty)[:, None])
            errors = weights / (squares @ (1 / (values + penalty)))[:, None]
            fits.append((KernelRidge(True, scaler, examples, bandwidth, weights), flags - errors))
    return min(fits, key=lambda fit: float(np.mean((fit[1] - flags) ** 2)))


def _summaries(inputs: EncodedGraphs, edges: bool) -> np.ndarray:
    return inputs.summaries if edges else inputs.pooled(inputs.features)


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
