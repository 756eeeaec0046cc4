"""The classifiers that are blended. Each is a table of features x classes, with its bias as a last row."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from hoplearn.core.products import multiply

_SPECTRAL_LENGTH = 0.5


class Member(NamedTuple):
    """The view that a member reads, its weight in the blend before validation, and its SVM's C."""

    view: str
    prior: float
    cost: float = 1.0
    on_graph: bool = False


MEMBERS = {
    "network": Member("graph words", 0.15, on_graph=True),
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
