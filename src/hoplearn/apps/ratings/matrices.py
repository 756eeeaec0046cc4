"""From ids to the rows and columns of sparse matrices. Row 0 stands for every unknown id, and stays empty."""

import numpy as np
import pandas as pd
import scipy.sparse as sp

from hoplearn.embed.base import relative_weights
from hoplearn.graph.graph import Graph
from hoplearn.graph.ids import locate
from hoplearn.graph.operators import id_order


def rows_of(known: pd.Index, ids: pd.Index) -> np.ndarray:
    """Return each id's row."""
    codes, distinct = ids.factorize()
    return (locate(known, distinct) + 1).astype(np.int32)[codes]


def extend(known: pd.Index, ids: pd.Index) -> pd.Index:
    """Return the known ids, followed by the new ones among some distinct `ids`."""
    new = ids[locate(known, ids) < 0]
    return known.append(new[id_order(new)]) if len(new) else known


def sorted_ids(rated: pd.Index, graph: Graph | None) -> pd.Index:
    """Return the ids with ratings and those in a graph, in an order that does not depend on the files'."""
    ids = rated if graph is None else extend(rated, graph.nodes)
    return ids[id_order(ids)]


def edge_matrix(graph: Graph | None, ids: pd.Index) -> sp.csr_array:
    """Return a graph's edges by row: symmetric, without loops, and of mean weight 1."""
    shape = len(ids) + 1, len(ids) + 1
    if graph is None:
        return sp.csr_array(shape, dtype=np.float32)
    edges = relative_weights(graph.adjacency.maximum(graph.adjacency.T)).tocoo()
    rows, between = rows_of(ids, graph.nodes), edges.row != edges.col
    weights = edges.data[between] / (edges.data[between].mean() if between.any() else 1)
    return sp.csr_array((weights, (rows[edges.row[between]], rows[edges.col[between]])), shape, np.float32)


def rating_matrix(
    users: np.ndarray, items: np.ndarray, values: np.ndarray, shape: tuple[int, int]
) -> sp.csr_array:
    """Return users x items, with the mean of a pair that is rated twice. Zeros stay stored."""
    matrix = sp.csr_array((values, (users, items)), shape)
    if matrix.nnz < len(values):
        matrix.data /= sp.csr_array((np.ones(len(values)), (users, items)), shape).data
    return matrix.astype(np.float32)


def overwrite(old: sp.csr_array, new: sp.csr_array) -> sp.csr_array:
    """Return the entries of both, in the shape of `new`, whose values win."""
    before, after = old.tocoo(), new.tocoo()
    kept = ~np.isin(*(np.ravel_multi_index(part.coords, new.shape) for part in (before, after)))
    users, items = np.append(before.row[kept], after.row), np.append(before.col[kept], after.col)
    return rating_matrix(users, items, np.append(before.data[kept], after.data), new.shape)
