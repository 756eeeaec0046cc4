"""Logistic and ridge regression, kept as plain arrays."""

import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import scipy.sparse as sp

from hoplearn.core.native import one_blas_thread
from hoplearn.core.packing import record
from hoplearn.core.products import multiply
from hoplearn.evaluation.features import Matrix
from hoplearn.evaluation.splits import balanced_sample
from hoplearn.evaluation.stack import calibrated_loss
from hoplearn.evaluation.targets import Multiclass, Multilabel, Targets

if TYPE_CHECKING:
    from sklearn.linear_model import LogisticRegression

_C_VALUES = (1.0, 10.0, 100.0)
DEFAULT_C = 10.0
_MAX_CELLS = 1_000_000  # Rows times classes.


@record("linear")
@dataclass(frozen=True)
class LinearModel:
    """Outputs = features @ coefficients + intercepts, with one column per class."""

    coefficients: np.ndarray
    intercepts: np.ndarray

    @classmethod
    def from_sklearn(cls, model: "LogisticRegression", intercepts: np.ndarray) -> "LinearModel":
        """Copy a classifier that was fitted on class numbers.

        `intercepts` has one entry per class, which stands for a class that the classifier never saw.
        """
        fitted = np.vstack([model.coef_.T, model.intercept_])
        table = np.vstack([np.zeros((len(fitted) - 1, len(intercepts))), intercepts]).astype(np.float32)
        # For two classes, scikit-learn keeps the difference of the two logits.
        table[:, model.classes_] = np.hstack([-fitted, fitted]) / 2 if len(model.classes_) == 2 else fitted
        return cls(table[:-1], table[-1])

    def decision_function(self, features: np.ndarray | sp.csr_array) -> np.ndarray:
        """Return rows x classes."""
        sparse = isinstance(features, sp.csr_array)
        outputs = multiply(features, self.coefficients) if sparse else features @ self.coefficients
        outputs += self.intercepts
        return outputs


def fit_linear(
    features: Matrix,
    targets: Targets,
    validation: tuple[Matrix, Targets] | None = None,
    C: float = DEFAULT_C,
) -> tuple[LinearModel, float]:
    """Fit on rows of length about 1. Return the model and its `C`, which `validation` chooses if given."""
    rows, weights = balanced_sample(targets.strata(), len(targets), max(5000, _MAX_CELLS // targets.width))
    features, targets, weights = features[rows], targets[rows], weights / weights.mean()
    if validation is None:
        return _regress(features, targets, weights, C), C
    (held_out, truth), fits, losses = validation, [], [np.inf]
    for C in _C_VALUES:
        model = _regress(features, targets, weights, C)
        losses.append(calibrated_loss(model.decision_function(held_out), truth))
        if losses[-1] >= losses[-2]:
            break
        fits.append((model, C))
    return fits[-1]


def _regress(features: Matrix, targets: Targets, weights: np.ndarray, C: float) -> LinearModel:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression, Ridge

    model = LogisticRegression(C=C, tol=1e-4 if len(targets) > 1000 else 1e-3)
    # NumPy and SciPy each bring a BLAS, whose threads compete: 50 times slower on two cores.
    with one_blas_thread, warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        warnings.filterwarnings("ignore", "The number of unique classes")
        if isinstance(targets, Multiclass):
            model.fit(features, targets.values, weights)
            return LinearModel.from_sklearn(model, np.log(targets.shares()))
        if not isinstance(targets, Multilabel):
            ridge = Ridge(1 / C).fit(features, targets.values, weights)
            coefficients = np.ascontiguousarray(np.atleast_2d(ridge.coef_).T, np.float32)
            return LinearModel(coefficients, np.atleast_1d(ridge.intercept_).astype(np.float32))
        coefficients = np.zeros((features.shape[1], targets.width), np.float32)
        intercepts, counts = targets.constant(), targets.counts()
        for column in np.flatnonzero((counts > 0) & (counts < len(targets))):
            model.fit(features, targets.values[:, column], weights)
            coefficients[:, column], intercepts[column] = model.coef_[0], model.intercept_[0]
        return LinearModel(coefficients, intercepts)
