"""Exact random walks of the first and second order, in memory linear in the edges.

The inner kernels switch off Numba's reference counting (``_nrt=False``). With it, second-order walks on the
PPI graph take 1.8 times as long.
"""

from typing import NamedTuple

import numpy as np

from hoplearn.core.compiled import kernel
from hoplearn.core.errors import check_count, check_number
from hoplearn.core.memory import require_memory
from hoplearn.core.seeds import RandomState, resolve_seed
from hoplearn.core.streams import random_below, random_uniform, seed_stream
from hoplearn.core.threads import resolve_jobs, run_ranges
from hoplearn.graph.graph import Graph, as_graph

#: Fills the rest of a walk that has met a dead end.
END = -1
MAX_WALK_LENGTH = 100_000
_STEPS_PER_RANGE = 16_384


class Adjacency(NamedTuple):
    """A graph as kernels take it: CSR arrays, and each row's running total of weight if weights differ."""

    indptr: np.ndarray
    indices: np.ndarray
    weights: np.ndarray
    totals: np.ndarray


class Walker:
    """Draws node2vec walks (Grover and Leskovec, 2016); with ``p = q = 1``, plain weighted ones.

    Having come from t to v, the walk takes the edge to x in proportion to its weight times 1/p if x
    is t, 1 if there is an edge from t to x, and 1/q otherwise.
    """

    def __init__(self, graph: Graph, length: int, p: float, q: float, seed: int) -> None:
        check_count("walk_length", length, at_least=2, at_most=MAX_WALK_LENGTH)
        check_number("p", p, at_least=1e-12, at_most=1e12)
        check_number("q", q, at_least=1e-12, at_most=1e12)
        matrix = graph.adjacency
        uniform = matrix.nnz == 0 or matrix.data.min() == matrix.data.max()
        weights = np.empty(0) if uniform else matrix.data / matrix.data.max()
        totals = np.empty(0) if uniform else _running_totals(matrix.indptr, weights)
        self._edges = Adjacency(matrix.indptr, matrix.indices, weights, totals)
        self._length, self._p, self._q, self._seed = length, p, q, seed

    def walk(self, starts: np.ndarray, first: int, threads: int) -> np.ndarray:
        """Return one walk per start, as node positions. Walk ``i`` has the random stream ``first + i``."""
        walks = np.full((len(starts), self._length), END, np.int32)
        walks[:, 0] = starts

        def extend(start: int, stop: int) -> None:
            _extend(self._edges, walks[start:stop], first + start, 1 / self._p, 1 / self._q, self._seed)

        run_ranges(extend, len(walks), threads, max(1, _STEPS_PER_RANGE // self._length))
        return walks


def random_walks(
    graph: object,
    n_walks: int = 10,
    walk_length: int = 80,
    p: float = 1.0,
    q: float = 1.0,
    random_state: RandomState = None,
    n_jobs: int | None = None,
) -> np.ndarray:
    """Return ``n_walks`` walks from each node, one per row, as positions in ``graph.nodes``.

    A walk that meets a dead end stops, and the rest of its row is -1. A low ``p`` favours going
    back, and a low ``q`` moving away.

    Examples
    --------
    >>> random_walks(Graph.from_edges([0, 1], [1, 2], directed=True), n_walks=1, walk_length=3).tolist()
    [[0, 1, 2], [1, 2, -1], [2, -1, -1]]
    """
    graph = as_graph(graph)
    check_count("n_walks", n_walks)
    walker = Walker(graph, walk_length, p, q, resolve_seed(random_state))
    require_memory(4 * graph.n_nodes * n_walks * (walk_length + 2), "Holding these walks", "Ask for fewer.")
    return walker.walk(np.tile(np.arange(graph.n_nodes), n_walks), 0, resolve_jobs(n_jobs))


@kernel
def _running_totals(indptr: np.ndarray, weights: np.ndarray) -> np.ndarray:
    totals = weights.copy()
    for node in range(len(indptr) - 1):
        for edge in range(indptr[node] + 1, indptr[node + 1]):
            totals[edge] += totals[edge - 1]
    return totals


@kernel(inline="always")
def _find_edge(edges: Adjacency, source: int, target: int) -> int:
    start, stop = edges.indptr[source], edges.indptr[source + 1]
    edge = start + np.searchsorted(edges.indices[start:stop], target)
    return edge if edge < stop and edges.indices[edge] == target else -1


@kernel(inline="always")
def _draw_edge(edges: Adjacency, start: int, stop: int, stream: np.ndarray) -> int:
    if len(edges.totals) == 0:
        return start + random_below(stream, stop - start)
    point = random_uniform(stream) * edges.totals[stop - 1]
    return start + np.searchsorted(edges.totals[start : stop - 1], point, side="right")


@kernel(inline="always")
def _weight(edges: Adjacency, edge: int) -> float:
    return edges.weights[edge] if len(edges.weights) else 1.0


@kernel(_nrt=False)
def _draw_biased_edge(
    edges: Adjacency, previous: int, node: int, back: float, away: float, stream: np.ndarray
) -> int:
    """Draw a second-order step by rejection, so that no table for pairs of edges is needed."""
    start, stop = edges.indptr[node], edges.indptr[node + 1]
    ceiling, floor = max(1.0, away), min(1.0, away)
    # A strong pull backwards is drawn apart, or it would have nearly every other proposal rejected.
    way_back = _find_edge(edges, node, previous) if back > ceiling else -1
    excess = _weight(edges, way_back) * (back - ceiling) if way_back >= 0 else 0.0
    area = excess + ceiling * (edges.totals[stop - 1] if len(edges.totals) else stop - start)
    for _ in range(4 + stop - start):
        if excess and random_uniform(stream) * area < excess:
            return way_back
        edge = _draw_edge(edges, start, stop, stream)
        target, height = edges.indices[edge], random_uniform(stream) * ceiling
        if target == previous:
            if height < back:
                return edge
        elif height < floor or height < (1.0 if _find_edge(edges, previous, target) >= 0 else away):
            return edge
    # With extreme p or q, weighing every edge is quicker than going on, and just as exact.
    chosen, total = start, 0.0
    for edge in range(start, stop):
        target = edges.indices[edge]
        bias = back if target == previous else 1.0 if _find_edge(edges, previous, target) >= 0 else away
        total += bias * _weight(edges, edge)
        if random_uniform(stream) * total < bias * _weight(edges, edge):
            chosen = edge
    return chosen


@kernel
def _extend(edges: Adjacency, walks: np.ndarray, first: int, back: float, away: float, seed: int) -> None:
    streams = np.empty((len(walks), 1), np.uint64)
    for walk in range(len(walks)):
        seed_stream(streams[walk], seed, first + walk)
    chosen = np.empty(len(walks), np.int64)
    for step in range(1, walks.shape[1]):
        _choose_edges(edges, walks, step, back, away, streams, chosen)
        # All walks step together, so that their waits for memory overlap.
        for walk in range(len(walks)):
            if chosen[walk] >= 0:
                walks[walk, step] = edges.indices[chosen[walk]]


@kernel(_nrt=False)
def _choose_edges(
    edges: Adjacency,
    walks: np.ndarray,
    step: int,
    back: float,
    away: float,
    streams: np.ndarray,
    chosen: np.ndarray,
) -> None:
    biased = step > 1 and (back != 1 or away != 1)
    for walk in range(len(walks)):
        node = walks[walk, step - 1]
        if node == END or edges.indptr[node] == edges.indptr[node + 1]:
            chosen[walk] = -1
        elif biased:
            chosen[walk] = _draw_biased_edge(edges, walks[walk, step - 2], node, back, away, streams[walk])
        else:
            chosen[walk] = _draw_edge(edges, edges.indptr[node], edges.indptr[node + 1], streams[walk])
