"""Graphs of items drawn from the ratings, and the convolution of ratings over any graph."""

import numpy as np
import scipy.sparse as sp

from hoplearn.core.compiled import kernel
from hoplearn.core.selection import largest
from hoplearn.core.threads import run_ranges

# Comparing all of a user's items costs their number squared, so each is compared with this many others.
_MOST_COMPARED = 200
_ITEMS_AT_A_TIME = 256
_PAIRS_AT_A_TIME = 32_768
_QUIET_ITEM = 10.0  # Added to an item's sum of squares, so that a few ratings agree with nothing.


def item_links(residuals: sp.csr_array, most: int, threads: int) -> tuple[sp.csr_array, sp.csr_array]:
    """Join each item to the ``most`` that share its raters, and to those that its raters judge alike.

    The weights are the squared cosines of who rated, and of the residuals.
    """
    raters, n_items = residuals.T.tocsr(), residuals.shape[1]
    most = min(most, n_items)
    counts, squares = np.diff(raters.indptr), np.bincount(residuals.indices, residuals.data**2, n_items)
    scales = np.column_stack([counts + 1.0, squares + _QUIET_ITEM]).astype(np.float32) ** -0.5
    neighbours, weights = np.zeros((2, n_items, most), np.int32), np.zeros((2, n_items, most), np.float32)
    arrays = [array for side in (raters, residuals) for array in (side.indptr, side.indices, side.data)]
    run_ranges(
        lambda *ends: _link(*arrays, scales, neighbours, weights, *ends), n_items, threads, _ITEMS_AT_A_TIME
    )
    starts = np.arange(n_items + 1, dtype=np.int32) * most
    shared, alike = (
        sp.csr_array((values.ravel(), columns.ravel(), starts.copy()), shape=(n_items, n_items))
        for values, columns in zip(weights, neighbours, strict=True)
    )
    shared.eliminate_zeros()
    alike.eliminate_zeros()
    return shared, alike


def convolve(
    residuals: sp.csr_array, graph: sp.csr_array, rows: np.ndarray, columns: np.ndarray, threads: int
) -> np.ndarray:
    """Return, for each (row, column), the weighted sum of the row's residuals at the column's neighbours,
    and the sum of those weights."""
    sums, order = np.zeros((len(rows), 2), np.float32), np.argsort(rows, kind="stable")
    arrays = [array for part in (residuals, graph) for array in (part.indptr, part.indices, part.data)]
    run_ranges(
        lambda start, stop: _convolve(*arrays, rows, columns, order[start:stop], sums),
        len(rows) if graph.nnz else 0,
        threads,
        _PAIRS_AT_A_TIME,
    )
    return sums


@kernel(fastmath=True)
def dot_rows(left: np.ndarray, rows: np.ndarray, right: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return ``(left[rows] * right[columns]).sum(axis=1)`` without the copies."""
    products = np.empty(len(rows), np.float32)
    for pair in range(len(rows)):
        total = np.float32(0)
        for axis in range(left.shape[1]):
            total += left[rows[pair], axis] * right[columns[pair], axis]
        products[pair] = total
    return products


@kernel
def _link(
    item_starts: np.ndarray,
    raters: np.ndarray,
    item_residuals: np.ndarray,
    user_starts: np.ndarray,
    items: np.ndarray,
    user_residuals: np.ndarray,
    scales: np.ndarray,
    neighbours: np.ndarray,
    weights: np.ndarray,
    start: int,
    stop: int,
) -> None:
    sums, met = np.zeros((len(scales), 2), np.float32), np.empty(len(scales) + 1, np.int32)
    for item in range(start, stop):
        found = 0
        for entry in range(item_starts[item], item_starts[item + 1]):
            first, last = user_starts[raters[entry]], user_starts[raters[entry] + 1]
            stride = (last - first + _MOST_COMPARED - 1) // _MOST_COMPARED
            for other in range(first + entry % stride, last, stride):
                partner = np.uint32(items[other])
                met[found] = partner
                found += (sums[partner, 0] == 0) & (partner != item)
                sums[partner, 0] += 1
                sums[partner, 1] += item_residuals[entry] * user_residuals[other]
        sums[item] = 0
        cosines = np.empty(found, np.float32)
        for kind in range(2):
            for number in range(found):
                cosines[number] = sums[met[number], kind] * scales[met[number], kind] * scales[item, kind]
                sums[met[number], kind] = 0
            order = largest(cosines, neighbours.shape[2])
            for rank in range(len(order)):
                neighbours[kind, item, rank] = met[order[rank]]
                weights[kind, item, rank] = max(cosines[order[rank]], 0) ** 2


@kernel(fastmath=True)
def _convolve(
    indptr: np.ndarray,
    indices: np.ndarray,
    residuals: np.ndarray,
    graph_indptr: np.ndarray,
    neighbours: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    order: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Visit pairs in an ``order`` that groups them by row, with that row spread out for look-up."""
    spread, row = np.zeros((len(graph_indptr) - 1, 2), np.float32), -1
    for pair in order:
        if rows[pair] != row:
            for entry in range(indptr[max(row, 0)], indptr[row + 1]):
                spread[indices[entry], 0], spread[indices[entry], 1] = 0, 0
            row = rows[pair]
            for entry in range(indptr[row], indptr[row + 1]):
                spread[indices[entry], 0], spread[indices[entry], 1] = residuals[entry], 1
        total, weight = np.float32(0), np.float32(0)
        for edge in range(np.uint64(graph_indptr[columns[pair]]), np.uint64(graph_indptr[columns[pair] + 1])):
            total += weights[edge] * spread[np.uint32(neighbours[edge]), 0]
            weight += weights[edge] * spread[np.uint32(neighbours[edge]), 1]
        sums[pair, 0], sums[pair, 1] = total, weight
