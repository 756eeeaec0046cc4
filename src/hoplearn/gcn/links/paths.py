"""Counting the short paths between pairs of nodes, in memory linear in the graph."""

import numpy as np
import scipy.sparse as sp

from hoplearn.core.compiled import kernel
from hoplearn.core.threads import run_ranges

COLUMNS = ("common_neighbours", "adamic_adar", "resource_allocation", "three_steps", "shared_three_steps")
#: Paths of three steps through a node with more neighbours than this are many and say little.
HUB = 5000
_PAIRS_AT_ONCE = 4096


class PathCounter:
    """Counts paths of length 2 and 3 in an undirected graph without self-loops.

    The counts ignore weights. In ``resource_allocation`` and ``shared_three_steps`` a path is worth
    the product of its weights, divided by the (geometric) mean strength of the nodes inside it.

    Examples
    --------
    >>> square = sp.csr_array(np.roll(np.eye(4), 1, 0) + np.roll(np.eye(4), -1, 0))
    >>> PathCounter(square).count(np.array([[0, 2]]))[0, :3].round(2).tolist()
    [2.0, 2.89, 1.0]
    """

    def __init__(self, adjacency: sp.csr_array, threads: int = 1) -> None:
        self._arrays = adjacency.indptr, adjacency.indices, adjacency.data.astype(np.float32, copy=False)
        self._threads = threads
        self.degrees = np.diff(adjacency.indptr)
        self.strengths = np.asarray(adjacency.sum(axis=1), np.float64)
        self._work = _two_step_volumes(adjacency.indptr, adjacency.indices)

    def count(self, pairs: np.ndarray) -> np.ndarray:
        """Return pairs x `COLUMNS`."""
        pairs = np.sort(pairs, axis=1).astype(np.int64)
        # Walking out from a node is the costly part: start at the end where it costs least per pair.
        uses = np.bincount(pairs.ravel(), minlength=len(self.degrees))
        cost = self._work[pairs] / uses[pairs]
        swapped = cost[:, 1] < cost[:, 0]
        pairs[swapped] = pairs[swapped, ::-1]
        order = np.argsort(pairs[:, 0], kind="stable")
        pairs, counts = pairs[order], np.zeros((len(pairs), len(COLUMNS)))

        def work(start: int, stop: int) -> None:
            scratch = np.zeros((len(self.degrees), 3))
            _count(*self._arrays, self.strengths, pairs[start:stop], scratch, counts[start:stop])

        run_ranges(work, len(pairs), self._threads, _PAIRS_AT_ONCE)
        return counts[np.argsort(order)]


@kernel
def _two_step_volumes(indptr: np.ndarray, indices: np.ndarray) -> np.ndarray:
    volumes = np.zeros(len(indptr) - 1, np.int64)
    for node in range(len(volumes)):
        for neighbour in indices[indptr[node] : indptr[node + 1]]:
            degree = indptr[neighbour + 1] - indptr[neighbour]
            volumes[node] += 1 if degree > HUB else degree
    return volumes


@kernel
def _walk_out(
    indptr: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    strengths: np.ndarray,
    source: int,
    reached: np.ndarray,
    erase: bool,
) -> None:
    """Mark each node with its edge from the source, its two-step walks and their worth; or erase that."""
    for first in range(indptr[source], indptr[source + 1]):
        middle = indices[first]
        reached[middle, 0] = 0 if erase else weights[first]
        if indptr[middle + 1] - indptr[middle] > HUB:
            continue
        worth = weights[first] / np.sqrt(strengths[middle])
        for second in range(np.uint64(indptr[middle]), np.uint64(indptr[middle + 1])):
            end = np.uint64(indices[second])
            if erase:
                reached[end, 1] = reached[end, 2] = 0
            else:
                reached[end, 1] += 1
                reached[end, 2] += worth * weights[second]


@kernel
def _count(
    indptr: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    strengths: np.ndarray,
    pairs: np.ndarray,
    reached: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Fill the counts of pairs that are sorted by their first node."""
    for row in range(len(pairs)):
        source, target = pairs[row]
        if row == 0 or source != pairs[row - 1, 0]:
            if row:
                _walk_out(indptr, indices, weights, strengths, pairs[row - 1, 0], reached, True)
            _walk_out(indptr, indices, weights, strengths, source, reached, False)
        for last in range(indptr[target], indptr[target + 1]):
            middle = indices[last]
            if reached[middle, 0] == 0 and reached[middle, 1] == 0:
                continue
            degree = indptr[middle + 1] - indptr[middle]
            if reached[middle, 0]:
                counts[row, 0] += 1
                counts[row, 1] += 1 / np.log(max(degree, 2))
                counts[row, 2] += reached[middle, 0] * weights[last] / strengths[middle]
            if degree <= HUB:
                counts[row, 3] += reached[middle, 1]
                counts[row, 4] += reached[middle, 2] * weights[last] / np.sqrt(strengths[middle])
