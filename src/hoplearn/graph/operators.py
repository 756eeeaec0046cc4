"""Laplacians, the normalised adjacency matrices that graph convolutions multiply by, and their order."""

from typing import Literal

import numpy as np
import pandas as pd
import scipy.sparse as sp

from hoplearn.core.errors import check_choice
from hoplearn.graph.conversion import as_graph
from hoplearn.graph.ids import spelled

Normalization = Literal["symmetric", "random-walk"]


def laplacian(graph: object, kind: Literal["combinatorial"] | Normalization = "symmetric") -> sp.csr_array:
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


def normalized_adjacency(graph: object, kind: Normalization = "symmetric") -> sp.csr_array:
    """Return the matrix N of a GCN layer act(N H W) (Kipf and Welling, 2017).

    With D the degrees of A + I, ``"symmetric"`` is D^-1/2 (A + I) D^-1/2 and ``"random-walk"`` is
    D^-1 (A + I). The result is float32 for a float32 CSR array, and otherwise float64.
    """
    adjacency = _adjacency(graph)
    identity = sp.eye_array(adjacency.shape[0], format="csr", dtype=adjacency.dtype)
    result = normalize(adjacency + identity, kind)
    return with_values(result, result.data.astype(adjacency.dtype, copy=False))


def mean_adjacency(graph: object) -> sp.csr_array:
    """Return D^-1 A, the mean over a node's neighbours without the node, as GraphSAGE aggregates."""
    adjacency = _adjacency(graph)
    shares = normalize(adjacency, "random-walk").data
    return with_values(adjacency, shares.astype(adjacency.dtype, copy=False))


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


def neighbour_matrix(neighbours: np.ndarray, weights: np.ndarray) -> sp.csr_array:
    """Return the square matrix of nodes x k neighbours and their weights. A weight of 0 is no edge."""
    kept = weights != 0
    indptr = np.append(0, kept.sum(axis=1).cumsum()).astype(np.int32)
    return sp.csr_array((weights[kept], neighbours[kept].astype(np.int32), indptr), (len(neighbours),) * 2)


def id_order(ids: pd.Index) -> np.ndarray:
    """Return the positions that sort ids: by length and then as text, so that 0 to n - 1 stay in place.

    Examples
    --------
    >>> id_order(pd.Index(["10", "b", "9"])).tolist()
    [2, 1, 0]
    """
    texts = spelled(ids)
    order = texts.argsort()
    return order[np.argsort(texts.str.len().to_numpy()[order], kind="stable")]


def reordered(adjacency: sp.csr_array, order: np.ndarray) -> sp.csr_array:
    """Return a square matrix with its rows and columns in another order."""
    if np.array_equal(order, np.arange(len(order))):
        return adjacency
    rows, positions = adjacency[order], np.argsort(order).astype(adjacency.indices.dtype)
    result = sp.csr_array((rows.data, positions[rows.indices], rows.indptr), shape=adjacency.shape)
    result.sort_indices()
    return result


def _adjacency(graph: object) -> sp.csr_array:
    """Take a model's own float32 matrix as it is: building a `Graph` would copy and transpose it."""
    if isinstance(graph, sp.csr_array) and graph.dtype == np.float32:
        usable = graph.shape[0] == graph.shape[1] and ((graph.data > 0) & (graph.data < np.inf)).all()
        return graph if usable else as_graph(graph).adjacency
    return as_graph(graph).adjacency
