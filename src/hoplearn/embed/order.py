"""One order for the nodes of a graph, however they came.

Random numbers are dealt to nodes by position. A model that works in this order therefore gives the same
results, by id, for every order of the same graph.
"""

import numpy as np
import pandas as pd
import scipy.sparse as sp

from hoplearn.graph.ids import spelled


def canonical_order(nodes: pd.Index) -> np.ndarray:
    """Return the positions that sort ids by their spelling, shorter ones first.

    The ids 0 to n - 1 stay in that order, whether they are numbers or text.

    Examples
    --------
    >>> canonical_order(pd.Index(["n10", "n9", "a"])).tolist()
    [2, 1, 0]
    """
    if nodes.dtype.kind in "iu" and (nodes >= 0).all():
        return nodes.argsort()
    names = spelled(nodes)
    order = names.argsort()
    return order[np.argsort(names.str.len().to_numpy()[order], kind="stable")]


def inverse_order(order: np.ndarray) -> np.ndarray:
    """Return each position's place in an order, so that ``rows[order][inverse_order(order)]`` is ``rows``."""
    places = np.empty(len(order), np.int32)
    places[order] = np.arange(len(order))
    return places


def reorder(adjacency: sp.csr_array, order: np.ndarray) -> sp.csr_array:
    """Return ``adjacency[order][:, order]`` with sorted indices. If no node moves, it is not copied."""
    if np.array_equal(order, np.arange(len(order))):
        return adjacency
    rows = adjacency[order]
    matrix = sp.csr_array((rows.data, inverse_order(order)[rows.indices], rows.indptr), shape=rows.shape)
    matrix.sort_indices()
    return matrix
