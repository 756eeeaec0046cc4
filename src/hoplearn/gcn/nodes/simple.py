"""Logistic regression and label propagation: the baselines, and members of the default stack."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import scipy.sparse as sp
import torch
from scipy.special import logit
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from hoplearn.core.native import one_blas_thread
from hoplearn.core.packing import record
from hoplearn.core.products import multiply
from hoplearn.evaluation.dataset import Rows
from hoplearn.evaluation.features import Matrix
from hoplearn.evaluation.linear import LinearModel
from hoplearn.evaluation.splits import stratified_sample
from hoplearn.evaluation.stack import Estimator, Fit, Predictor, fit_weights
from hoplearn.evaluation.targets import Classes, Multilabel
from hoplearn.gcn.attributed import default_hops
from hoplearn.gcn.nodes.dataset import LabelledNodes, Nodes, visible
from hoplearn.graph.operators import normalized_adjacency

_C_VALUES = (1.0, 10.0, 100.0)
_DEFAULT_C = 10.0
_MAX_REGRESSION_CELLS = 1_000_000  # Labelled nodes times classes.
_RESTART = 0.2


@record("node regression")
@dataclass(frozen=True)
class Regression:
    """A linear model on the graph's ``features`` or ``structure``. A refit keeps scikit-learn's `C`."""

    reads: Literal["features", "structure"]
    linear: LinearModel
    C: float

    def decision_function(self, known: LabelledNodes) -> np.ndarray:
        return self.linear.decision_function(getattr(known.graph, self.reads))


@dataclass
class RegressionEstimator(Estimator[LabelledNodes, Classes]):
    """Logistic regression, with the penalty that does best on the validation nodes."""

    prior: float
    reads: Literal["features", "structure"]

    def fit(self, train: Nodes, validation: Nodes) -> Fit[LabelledNodes]:
        held_out, truth = getattr(train.inputs.graph, self.reads)[validation.rows], validation.targets
        fits, losses = [], [np.inf]
        for C in _C_VALUES if len(validation) else [_DEFAULT_C]:
            regression = self._regress(train, C)
            logits = regression.linear.decision_function(held_out)
            (scale,) = fit_weights({"only": logits}, truth, {"only": 1.0}).values()
            losses.append(truth.loss(scale * logits) if len(validation) else 0)
            if losses[-1] >= losses[-2]:
                break
            fits.append(Fit(regression, logits))
        return fits[-1]

    def refit(self, train: Nodes, folds: Sequence[Predictor[LabelledNodes]]) -> Regression:
        assert isinstance(folds[0], Regression)
        return self._regress(train, folds[0].C)

    def _regress(self, train: Nodes, C: float) -> Regression:
        size = max(5000, _MAX_REGRESSION_CELLS // len(train.targets.classes))
        train = train.take(stratified_sample(train.targets.strata(), size))
        features = getattr(train.inputs.graph, self.reads)[train.rows]
        # NumPy and SciPy each bring a BLAS, whose threads compete: 50 times slower on two cores.
        with (
            one_blas_thread,
            warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
        ):
            warnings.filterwarnings("ignore", "The number of unique classes")
            return Regression(self.reads, _logistic(features, train.targets, C), C)


@record("label propagation")
@dataclass(frozen=True)
class LabelPropagation:
    """Label spreading (Zhou et al., 2004). A node that no label reaches gets the classes' shares.

    Without `hops`, their number follows each graph's density.
    """

    hops: int | None

    def decision_function(self, known: LabelledNodes, rows: Rows | slice = slice(None)) -> np.ndarray:
        adjacency = known.graph.undirected()
        operator = normalized_adjacency(adjacency)
        operator.data *= 1 - _RESTART
        seeds = label_seeds(known.targets)
        spread, spare = np.zeros((2, operator.shape[0], seeds.shape[1]), np.float32)
        spread[known.rows] = seeds
        for _ in range(self.hops or _hops(adjacency)):
            spread, spare = multiply(operator, spread, torch.get_num_threads(), out=spare), spread
            spread[known.rows] += seeds
        shares, mass = spread[rows, :-1], spread[rows, -1:]
        # Faint evidence leans on the classes' shares, and no class is ruled out.
        smoothing = 0.02 * mass + 1e-4
        probabilities = smoothing * known.targets.shares()
        probabilities += shares
        probabilities /= mass + smoothing
        return as_logits(probabilities.clip(1e-7, 1 - 1e-6, out=probabilities), known.targets)


@dataclass
class PropagationEstimator(Estimator[LabelledNodes, Classes]):
    """Label propagation, which has nothing to learn."""

    prior: float

    def fit(self, train: Nodes, validation: Nodes) -> Fit[LabelledNodes]:
        member = LabelPropagation(_hops(train.inputs.graph.undirected()))
        if not len(validation):
            return Fit(member, np.empty((0, len(train.targets.classes)), np.float32))
        return Fit(member, member.decision_function(visible(train), validation.rows))


def as_logits(probabilities: np.ndarray, targets: Classes) -> np.ndarray:
    """Undo the targets' link, in place."""
    return (logit if isinstance(targets, Multilabel) else np.log)(probabilities, out=probabilities)


def label_seeds(targets: Classes) -> np.ndarray:
    """Return the labels as flags, with a last column of ones that measures how much label arrives."""
    return np.column_stack([targets.flags(), np.ones(len(targets), bool)])


def _hops(adjacency: sp.csr_array) -> int:
    return default_hops(adjacency) + 2


def _logistic(features: Matrix, targets: Classes, C: float) -> LinearModel:
    model = LogisticRegression(C=C, tol=1e-4 if len(targets) > 1000 else 1e-3)
    intercepts = as_logits(targets.shares(), targets)
    if not isinstance(targets, Multilabel):
        return LinearModel.from_sklearn(model.fit(features, targets.values), intercepts)
    coefficients = np.zeros((features.shape[1], len(intercepts)), np.float32)
    counts = targets.counts()
    for column in np.flatnonzero((counts > 0) & (counts < len(targets))):
        model.fit(features, targets.values[:, column])
        coefficients[:, column], intercepts[column] = model.coef_[0], model.intercept_[0]
    return LinearModel(coefficients, intercepts)
