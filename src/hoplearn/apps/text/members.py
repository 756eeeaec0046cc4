"""The members of the text classifier. Once fitted, each is a linear model on one view of the texts."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from hoplearn.apps.text.features import Views
from hoplearn.apps.text.svm import fit_svm
from hoplearn.core.packing import record
from hoplearn.core.products import multiply
from hoplearn.evaluation.linear import LinearModel
from hoplearn.evaluation.stack import Estimator, Examples, Fit
from hoplearn.evaluation.targets import Multiclass

Texts = Examples[Views, Multiclass]

_SPECTRAL_LENGTH = 0.5


@record("text member")
@dataclass(frozen=True)
class Member:
    """A linear model, and the view that it reads."""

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


def word_vectors(edges: sp.csr_array, size: int, seed: int) -> np.ndarray:
    """Return centred unit vectors from the word graph's leading singular vectors; zeros for a lone word."""
    joined = np.diff(edges.indptr) > 0
    if not joined.any():
        return np.zeros((len(joined), 1), np.float32)
    vectors, values, _ = randomized_svd(edges, min(size, len(joined)), n_iter=2, random_state=seed)
    vectors = normalize(vectors * np.sqrt(values))
    return np.ascontiguousarray((vectors - vectors[joined].mean(axis=0)) * joined[:, None], np.float32)


def spectral_view(documents: sp.csr_array, vectors: np.ndarray) -> sp.csr_array:
    """Put each document's words beside their convolution with the word graph's leading eigenvectors."""
    smooth = multiply(documents[:, : len(vectors)], vectors)
    smooth *= _SPECTRAL_LENGTH / np.maximum(np.linalg.norm(smooth, axis=1, keepdims=True), 1e-9)
    return sp.hstack([documents, sp.csr_array(smooth)], format="csr")
