"""Item kNN (Sarwar et al., 2001): graphs of similar items, and a user's ratings of an item's neighbours."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from hoplearn.core.compiled import kernel
from hoplearn.core.selection import largest
from hoplearn.core.threads import run_ranges
from hoplearn.graph.operators import neighbour_matrix

# Comparing all of a user's items costs their number squared, so each is compared with this many others.
_MAX_COMPARED = 200
_ITEMS_PER_JOB = 256
_SHRINKAGE = 10.0  # Added to an item's sum of squares, so that a few ratings agree with nothing.


class _Csr(NamedTuple):
    """A CSR array, as a kernel can take it."""

    indptr: np.ndarray
    indices: np.ndarray
    data: np.ndarray


def item_neighbors(residuals: sp.csr_array, k: int, threads: int) -> tuple[sp.csr_array, sp.csr_array]:
    """Join each item to the `k` that share its raters, and to the `k` that its raters judge alike.

    The weights are the squared cosines of who rated, and of the residuals.
    """
    by_item, by_user, n_items = _arrays(residuals.T.tocsr()), _arrays(residuals), residuals.shape[1]
    k = min(k, n_items)
    counts, squares = np.diff(by_item.indptr), np.bincount(residuals.indices, residuals.data**2, n_items)
    scales = np.column_stack([counts + 1.0, squares + _SHRINKAGE]).astype(np.float32) ** -0.5
    neighbors, weights = np.zeros((2, n_items, k), np.int32), np.zeros((2, n_items, k), np.float32)

    def work(start: int, stop: int) -> None:
        _find_neighbors(by_item, by_user, scales, neighbors, weights, start, stop)

    run_ranges(work, n_items, threads, _ITEMS_PER_JOB)
    return neighbour_matrix(neighbors[0], weights[0]), neighbour_matrix(neighbors[1], weights[1])


def neighbor_sums(
    residuals: sp.csr_array, graph: sp.csr_array, rows: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """Sum each row's residuals at its column's neighbours. Return the weighted sums, and the weights' sums.

    This is quickest for pairs that are grouped by row.
    """
    return _neighbor_sums(_arrays(residuals), _arrays(graph), rows, columns)


def _arrays(matrix: sp.csr_array) -> _Csr:
    return _Csr(matrix.indptr, matrix.indices, matrix.data)


@kernel
def _find_neighbors(
    by_item: _Csr,
    by_user: _Csr,
    scales: np.ndarray,
    neighbors: np.ndarray,
    weights: np.ndarray,
    start: int,
    stop: int,
) -> None:
    sums, met = np.zeros((len(scales), 2), np.float32), np.empty(len(scales) + 1, np.int32)
    for item in range(start, stop):
        found = 0
        for entry in range(by_item.indptr[item], by_item.indptr[item + 1]):
            user, residual = by_item.indices[entry], by_item.data[entry]
            first, last = by_user.indptr[user], by_user.indptr[user + 1]
            stride = (last - first + _MAX_COMPARED - 1) // _MAX_COMPARED
            for other in range(first + entry % stride, last, stride):
                partner = np.uint32(by_user.indices[other])
                met[found] = partner
                found += (sums[partner, 0] == 0) & (partner != item)
                sums[partner, 0] += 1
                sums[partner, 1] += residual * by_user.data[other]
        sums[item] = 0
        cosines = np.empty(found, np.float32)
        for kind in range(2):
            for number in range(found):
                cosines[number] = sums[met[number], kind] * scales[met[number], kind] * scales[item, kind]
                sums[met[number], kind] = 0
            for rank, best in enumerate(largest(cosines, neighbors.shape[2])):
                neighbors[kind, item, rank] = met[best]
                weights[kind, item, rank] = max(cosines[best], 0) ** 2


@kernel(fastmath=True)
def _neighbor_sums(residuals: _Csr, graph: _Csr, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    sums = np.empty((2, len(rows)), np.float32)
    dense, row = np.zeros((len(graph.indptr) - 1, 2), np.float32), -1  # One row's residuals, and its mask.
    for pair, column in enumerate(columns):
        if rows[pair] != row:
            for entry in range(residuals.indptr[max(row, 0)], residuals.indptr[row + 1]):
                dense[residuals.indices[entry]] = 0
            row = rows[pair]
            for entry in range(residuals.indptr[row], residuals.indptr[row + 1]):
                dense[residuals.indices[entry], 0] = residuals.data[entry]
                dense[residuals.indices[entry], 1] = 1
        total, weight = np.float32(0), np.float32(0)
        for edge in range(np.uint64(graph.indptr[column]), np.uint64(graph.indptr[column + 1])):
            total += graph.data[edge] * dense[np.uint32(graph.indices[edge]), 0]
            weight += graph.data[edge] * dense[np.uint32(graph.indices[edge]), 1]
        sums[0, pair], sums[1, pair] = total, weight
    return sums
