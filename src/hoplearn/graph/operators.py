"""Laplacians, and the normalised adjacency matrices that graph convolutions multiply by."""

from typing import Any, Literal

import numpy as np
import scipy.sparse as sp

from hoplearn.core.errors import check_choice
from hoplearn.graph.graph import as_graph

Normalization = Literal["symmetric", "random-walk"]


def laplacian(graph: Any, kind: Literal["combinatorial"] | Normalization = "symmetric") -> sp.csr_array:
    """Return a graph's Laplacian, in the order of ``graph.nodes``.

    With D the (out-)degrees, ``"combinatorial"`` is D - A, ``"symmetric"`` is I - D^-1/2 A D^-1/2 and
    ``"random-walk"`` is I - D^-1 A. A node with no edge out has a row of zeros.

    Examples
    --------
    >>> laplacian(np.array([[0, 1], [1, 0]]), "combinatorial").toarray()
    array([[ 1., -1.],
           [-1.,  1.]])
    """
    check_choice("kind", kind, ("symmetric", "combinatorial", "random-walk"))
    adjacency = as_graph(graph).adjacency
    degrees = adjacency.sum(axis=1)
    if kind == "combinatorial":
        return (sp.diags_array(degrees) - adjacency).tocsr()
    return (sp.diags_array((degrees > 0).astype(float)) - normalize(adjacency, kind)).tocsr()


def normalized_adjacency(graph: Any, kind: Normalization = "symmetric") -> sp.csr_array:
    """Return the matrix N of a GCN layer act(N H W).

    With D the degrees of A + I, ``"symmetric"`` is D^-1/2 (A + I) D^-1/2 and ``"random-walk"`` is
    D^-1 (A + I).
    """
    adjacency = as_graph(graph).adjacency
    return normalize(adjacency + sp.eye_array(adjacency.shape[0], format="csr"), kind)


def normalize(matrix: sp.csr_array, kind: Normalization, degrees: np.ndarray | None = None) -> sp.csr_array:
    """Divide a square matrix by its row sums, or by other ``degrees``. A degree of 0 gives zeros.

    The result shares the matrix's index arrays.
    """
    check_choice("kind", kind, ("symmetric", "random-walk"))
    degrees = matrix.sum(axis=1) if degrees is None else degrees
    scale = np.divide(1, degrees, out=np.zeros(len(degrees)), where=degrees > 0)
    if kind == "symmetric":
        scale = np.sqrt(scale)
    values = np.repeat(scale, np.diff(matrix.indptr))
    values *= matrix.data
    if kind == "symmetric":
        values *= scale[matrix.indices]
    return with_values(matrix, values)


def with_values(matrix: sp.csr_array, values: np.ndarray) -> sp.csr_array:
    """Return a matrix with the same stored places and other values."""
    return sp.csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)
