"""A fitted linear model, as plain arrays."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import scipy.sparse as sp

from hoplearn.core.packing import record
from hoplearn.core.products import multiply

if TYPE_CHECKING:
    from sklearn.linear_model import LogisticRegression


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
