"""Linear SVMs for all classes at once, by dual coordinate descent (Hsieh et al., 2008).

One pass over the documents serves every class. scikit-learn's ``LinearSVC`` makes one per class, and draws
from one global generator, so that threads would change its result.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from hoplearn.apps.text.features import Views
from hoplearn.core.compiled import kernel
from hoplearn.core.packing import record
from hoplearn.core.products import multiply, multiply_rows, multiply_transposed
from hoplearn.evaluation.linear import LinearModel
from hoplearn.evaluation.stack import Estimator, Examples, Fit
from hoplearn.evaluation.targets import Multiclass
from hoplearn.graph.operators import with_values

Texts = Examples[Views, Multiclass]

_TOLERANCE = 0.004  # Training ends with a pass that adds less than this share to the dual objective.
_BIAS = 0.1  # The square of the constant feature. At 1, each step would disturb every row's margin.
_MAX_PASSES = 40
_FEW_STEPS = 3  # So many classes are updated faster one by one than all at once.


@record("text member")
@dataclass(frozen=True)
class Member:
    """A fitted member of the stack: a linear model, and the view that it reads."""

    view: str
    linear: LinearModel

    def decision_function(self, views: Views) -> np.ndarray:
        return self.linear.decision_function(views[self.view])

    def scored_on(self, texts: Texts) -> Fit[Views]:
        """Return this member with its outputs for some texts."""
        return Fit(self, self.linear.decision_function(texts.inputs[self.view][texts.rows]))


@dataclass
class SVM(Estimator[Views, Multiclass]):
    """A linear SVM on one view."""

    view: str
    prior: float
    seed: int
    cost: float = 1.0
    bayes: bool = False

    def fit(self, train: Texts, validation: Texts) -> Fit[Views]:
        linear = fit_svm(train.inputs[self.view], train.rows, train.targets, self.cost, self.seed, self.bayes)
        return Member(self.view, linear).scored_on(validation)


def fit_svm(
    features: sp.csr_array, rows: np.ndarray, targets: Multiclass, cost: float, seed: int, bayes: bool = False
) -> LinearModel:
    """Fit one SVM per class, on some ``rows`` of the features.

    Each minimises |w|^2 / 2 + cost x the sum of squared hinge losses. With ``bayes`` it is NB-SVM (Wang and
    Manning, 2012): each class sees the features scaled by their naive Bayes log-ratios.
    """
    flags = targets.flags()[:, 1:] if len(targets.classes) == 2 else targets.flags()
    signs = np.zeros((features.shape[0], flags.shape[1]), np.float32)
    signs[rows] = np.where(flags, 1, -1)
    gains = _log_ratios(features, signs, rows) ** 2 if bayes else np.zeros((0, 0), np.float32)
    squares = with_values(features, features.data**2)
    lengths = multiply(squares, gains) if bayes else squares.sum(axis=1)[:, None].repeat(flags.shape[1], 1)
    table = np.zeros((features.shape[1] + 1, flags.shape[1]), np.float32)
    duals, margins, random = np.zeros_like(signs), np.empty_like(signs), np.random.default_rng(seed)
    problem = _Problem(features.indptr, features.indices, features.data, gains, lengths, signs, 0.5 / cost)
    objective = 0.0
    for _ in range(_MAX_PASSES):
        gain = _sweep(problem, random.permutation(rows), table, duals, margins)
        objective += gain
        if gain <= _TOLERANCE * objective:
            break
    table = np.hstack([-table, table]) if len(targets.classes) == 2 else table
    return LinearModel(table[:-1], table[-1])


def _log_ratios(features: sp.csr_array, signs: np.ndarray, rows: np.ndarray) -> np.ndarray:
    used, member = features[rows], (signs[rows] > 0).astype(np.float32)
    inside = used.T @ member + 1
    outside = used.sum(axis=0)[:, None] - inside + 2
    return np.log(inside / outside * (outside.sum(axis=0) / inside.sum(axis=0).clip(1)), dtype=np.float32)


class _Problem(NamedTuple):
    """CSR features and, per class, their squared scales and each row's squared length and sign."""

    indptr: np.ndarray
    indices: np.ndarray
    values: np.ndarray
    gains: np.ndarray
    lengths: np.ndarray
    signs: np.ndarray
    softness: float


@kernel
def _sweep(
    problem: _Problem, order: np.ndarray, table: np.ndarray, duals: np.ndarray, margins: np.ndarray
) -> float:
    """Set each row's dual variables to their best in turn, and return the gain in the dual objective."""
    indptr, indices, values, gains, lengths, signs, softness = problem
    total, bias = 0.0, len(table) - 1
    steps = np.empty((1, table.shape[1]), np.float32)
    for row in order:
        multiply_rows(indptr, indices, values, table, margins, row, row + 1)
        for label in range(table.shape[1]):
            dual, sign = duals[row, label], signs[row, label]
            slope = sign * (margins[row, label] + table[bias, label]) - 1 + softness * dual
            curvature = lengths[row, label] + _BIAS + softness
            change = max(-slope / curvature, -dual)
            total -= change * (slope + change * curvature / 2)
            duals[row, label], steps[0, label] = dual + change, change * sign
            table[bias, label] += steps[0, label] * _BIAS
        if not len(gains) and np.count_nonzero(steps) > _FEW_STEPS:
            multiply_transposed(indptr[row : row + 2], indices, values, steps, table)
            continue
        for label, step in enumerate(steps[0]):
            if step != 0:
                for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
                    feature = np.uint32(indices[entry])
                    gain = gains[feature, label] if len(gains) else np.float32(1)
                    table[feature, label] += step * values[entry] * gain
    return total
