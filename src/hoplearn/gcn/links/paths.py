"""Counting the short paths between pairs of nodes, in memory linear in the graph."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from hoplearn.core.compiled import inner_kernel, lean_kernel
from hoplearn.core.threads import run_ranges

#: Paths of three steps through a node with more neighbours than this are many and say little.
MAX_DEGREE = 5000
_PAIRS_AT_ONCE = 4096


class PathCounts(NamedTuple):
    """The classic link heuristics (Liben-Nowell and Kleinberg, 2007), with an entry for each pair.

    The counts ignore weights. In `resource_allocation` (Zhou et al., 2009) and `normalized_three_steps`
    (L3; Kovács et al., 2019), a path is worth the product of its weights, divided by the geometric mean
    strength of the nodes inside it.
    """

    common_neighbours: np.ndarray
    adamic_adar: np.ndarray
    resource_allocation: np.ndarray
    three_steps: np.ndarray
    normalized_three_steps: np.ndarray


class _Graph(NamedTuple):
    indptr: np.ndarray
    indices: np.ndarray
    weights: np.ndarray
    strengths: np.ndarray


class PathCounter:
    """Counts paths of length 2 and 3 in an undirected graph without self-loops.

    Examples
    --------
    >>> square = sp.csr_array(np.roll(np.eye(4), 1, 0) + np.roll(np.eye(4), -1, 0))
    >>> PathCounter(square).count(np.array([[0, 2], [0, 1]])).common_neighbours.tolist()
    [2.0, 0.0]
    """

    def __init__(self, adjacency: sp.csr_array, threads: int = 1) -> None:
        self.degrees = np.diff(adjacency.indptr)
        self.strengths = np.asarray(adjacency.sum(axis=1), np.float64)
        weights = adjacency.data.astype(np.float32, copy=False)
        self._graph = _Graph(adjacency.indptr, adjacency.indices, weights, self.strengths)
        self._threads = threads
        self._walk_costs = adjacency.astype(bool) @ np.where(self.degrees > MAX_DEGREE, 1, self.degrees)

    def count(self, pairs: np.ndarray) -> PathCounts:
        """Count the paths between pairs x 2 positions."""
        pairs = np.sort(pairs, axis=1).astype(np.int64)
        # Walking out from a node is the costly part: start at the end where it costs least per pair.
        uses = np.bincount(pairs.ravel(), minlength=len(self.degrees))
        cost = self._walk_costs[pairs] / uses[pairs]
        swapped = cost[:, 1] < cost[:, 0]
        pairs[swapped] = pairs[swapped, ::-1]
        order = np.argsort(pairs[:, 0], kind="stable")
        pairs, counts = pairs[order], np.zeros((len(pairs), len(PathCounts._fields)))

        def work(start: int, stop: int) -> None:
            _count(self._graph, pairs[start:stop], np.zeros((len(self.degrees), 3)), counts[start:stop])

        run_ranges(work, len(pairs), self._threads, _PAIRS_AT_ONCE)
        return PathCounts._make(counts[np.argsort(order)].T)


@inner_kernel
def _walk_out(graph: _Graph, source: int, reached: np.ndarray, erase: bool) -> None:
    """Mark each node with its edge from the source, its two-step walks and their worth; or erase that."""
    indptr, indices, weights, strengths = graph
    for first in range(indptr[source], indptr[source + 1]):
        middle = indices[first]
        reached[middle, 0] = 0 if erase else weights[first]
        if indptr[middle + 1] - indptr[middle] > MAX_DEGREE:
            continue
        worth = weights[first] / np.sqrt(strengths[middle])
        for second in range(np.uint64(indptr[middle]), np.uint64(indptr[middle + 1])):
            end = np.uint64(indices[second])
            if erase:
                reached[end, 1] = reached[end, 2] = 0
            else:
                reached[end, 1] += 1
                reached[end, 2] += worth * weights[second]


@lean_kernel
def _count(graph: _Graph, pairs: np.ndarray, reached: np.ndarray, counts: np.ndarray) -> None:
    """Fill the counts, in the order of `PathCounts`, for pairs that are sorted by their first node."""
    indptr, indices, weights, strengths = graph
    for row in range(len(pairs)):
        source, target = pairs[row]
        if row == 0 or source != pairs[row - 1, 0]:
            if row:
                _walk_out(graph, pairs[row - 1, 0], reached, np.bool_(True))
            _walk_out(graph, source, reached, np.bool_(False))
        for last in range(indptr[target], indptr[target + 1]):
            middle = indices[last]
            if reached[middle, 0] == 0 and reached[middle, 1] == 0:
                continue
            degree = indptr[middle + 1] - indptr[middle]
            if reached[middle, 0]:
                counts[row, 0] += 1
                counts[row, 1] += 1 / np.log(max(degree, 2))
                counts[row, 2] += reached[middle, 0] * weights[last] / strengths[middle]
            if degree <= MAX_DEGREE:
                counts[row, 3] += reached[middle, 1]
                counts[row, 4] += reached[middle, 2] * weights[last] / np.sqrt(strengths[middle])
