"""The classifiers that are blended. Each is a table of features x classes, with its bias as a last row."""

import warnings
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC
from sklearn.utils.extmath import randomized_svd

from hoplearn.core.products import multiply

_SPECTRAL_LENGTH = 0.5
_TOLERANCE = 0.1
_MOST_PASSES = 100


class Member(NamedTuple):
    """The view that a member reads, its weight in the blend before validation, and its SVM's C."""

    view: str
    prior: float
    cost: float = 1.0
    on_graph: bool = False


MEMBERS = {
    "network": Member("graph words", 0.1, on_graph=True),
    "spectral": Member("spectral", 0.7, 0.7, on_graph=True),
    "words": Member("words", 0.3),
    "opening": Member("opening", 0.3),
    "phrases": Member("phrases", 0.5),
    "bayes": Member("presence", 0.5, 0.05),
    "spelling": Member("pieces", 0.7, 0.5),
}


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


def fit_svm(features: sp.csr_array, codes: np.ndarray, cost: float, seed: int) -> np.ndarray:
    """Fit one linear SVM a class."""
    return _both_sides(_separate(features, codes, cost, seed))


def fit_bayes(presence: sp.csr_array, codes: np.ndarray, cost: float, seed: int) -> np.ndarray:
    """Fit NB-SVM (Wang and Manning): one SVM a class, on features scaled by their naive Bayes log-ratio."""
    totals, tables = presence.sum(axis=0), []
    for code in range(codes.max() + 1) if codes.max() > 1 else [1]:
        inside = presence[codes == code].sum(axis=0) + 1
        outside = totals - inside + 2
        ratio = np.log(inside / inside.sum() * outside.sum() / outside)
        scaled = sp.csr_array((ratio[presence.indices], presence.indices, presence.indptr), presence.shape)
        tables.append(_separate(scaled, codes == code, cost, seed) * np.append(ratio, 1)[:, None])
    return _both_sides(np.hstack(tables))


def apply_table(features: sp.csr_array, table: np.ndarray) -> np.ndarray:
    """Return documents x classes."""
    return multiply(features, table[:-1]) + table[-1]


def _separate(features: sp.csr_array, codes: np.ndarray, cost: float, seed: int) -> np.ndarray:
    if not features.shape[1]:
        return np.zeros((1, codes.max() + 1 if codes.max() > 1 else 1))
    svm = LinearSVC(C=cost, dual=True, tol=_TOLERANCE, max_iter=_MOST_PASSES, random_state=seed)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # Later passes change hardly a verdict.
        warnings.filterwarnings("ignore", "The number of unique classes")
        svm.fit(features, codes)
    return np.vstack([svm.coef_.T, svm.intercept_])


def _both_sides(table: np.ndarray) -> np.ndarray:
    """Give each of two classes its column, as more classes have."""
    return np.ascontiguousarray(np.hstack([-table, table]) if table.shape[1] == 1 else table, np.float32)
