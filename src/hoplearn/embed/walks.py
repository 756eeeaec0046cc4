"""Exact random walks of the first and second order, in memory linear in the edges.

Without `lean_kernel`, second-order walks on the PPI graph take 1.8 times as long.
"""

from typing import NamedTuple

import numpy as np

from hoplearn.core.compiled import kernel, lean_kernel
from hoplearn.core.errors import check_count, check_number
from hoplearn.core.memory import require_memory
from hoplearn.core.seeds import RandomState, resolve_seed
from hoplearn.core.streams import random_below, random_uniform, seed_stream
from hoplearn.core.threads import resolve_jobs, run_ranges
from hoplearn.embed.base import relative_weights
from hoplearn.graph.conversion import as_graph
from hoplearn.graph.graph import Graph
from hoplearn.graph.operators import normalize

#: Fills the rest of a walk that has met a dead end.
END = -1
MAX_WALK_LENGTH = 100_000
_STEPS_PER_RANGE = 16_384


class _Chain(NamedTuple):
    """What a step depends on: CSR arrays, the factors 1/p and 1/q, and the chances of a plain step.

    Edge ``i`` has the chance ``totals[i + 1] - totals[i]``. Where all weights are equal, `totals` is empty.
    """

    indptr: np.ndarray
    indices: np.ndarray
    totals: np.ndarray
    back: float
    away: float


class Walker:
    """Draws node2vec walks (Grover and Leskovec, 2016); with ``p = q = 1``, plain weighted ones.

    Having come from t to v, the walk takes the edge to x in proportion to its weight times 1/p if x
    is t, 1 if there is an edge from t to x, and 1/q otherwise.
    """

    def __init__(self, graph: Graph, length: int, p: float, q: float, seed: int) -> None:
        check_count("walk_length", length, at_least=2, at_most=MAX_WALK_LENGTH)
        check_number("p", p, at_least=1e-12, at_most=1e12)
        check_number("q", q, at_least=1e-12, at_most=1e12)
        matrix = relative_weights(graph.adjacency)
        uniform = matrix.nnz == 0 or matrix.data.min() == matrix.data.max()
        totals = np.empty(0) if uniform else np.append(0, normalize(matrix, "random-walk").data).cumsum()
        self._chain = _Chain(matrix.indptr, matrix.indices, totals, 1 / p, 1 / q)
        self._length, self._seed = length, seed

    def walk(self, starts: np.ndarray, first: int, threads: int) -> np.ndarray:
        """Return one walk per start, as node positions. Walk ``i`` has the random stream ``first + i``."""
        walks = np.full((len(starts), self._length), END, np.int32)
        walks[:, 0] = starts
        streams, edges = np.empty((len(walks), 1), np.uint64), np.empty(len(walks), np.int64)

        def extend(start: int, stop: int) -> None:
            rows = slice(start, stop)
            _extend(self._chain, walks[rows], streams[rows], edges[rows], self._seed, first + start)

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


@kernel(inline="always")
def _find_edge(chain: _Chain, source: int, target: int) -> int:
    start, stop = chain.indptr[source], chain.indptr[source + 1]
    edge = start + np.searchsorted(chain.indices[start:stop], target)
    return edge if edge < stop and chain.indices[edge] == target else -1


@kernel(inline="always")
def _chance(chain: _Chain, node: int, edge: int) -> float:
    if len(chain.totals) == 0:
        return 1 / (chain.indptr[node + 1] - chain.indptr[node])
    return chain.totals[edge + 1] - chain.totals[edge]


@kernel(inline="always")
def _draw_edge(chain: _Chain, node: int, stream: np.ndarray) -> int:
    start, stop = chain.indptr[node], chain.indptr[node + 1]
    if len(chain.totals) == 0:
        return start + random_below(stream, stop - start)
    point = chain.totals[start] + random_uniform(stream)
    return start + np.searchsorted(chain.totals[start + 1 : stop], point, side="right")


@lean_kernel
def _draw_biased_edge(chain: _Chain, previous: int, node: int, stream: np.ndarray) -> int:
    """Draw a second-order step by rejection, so that no table for pairs of edges is needed."""
    start, stop, back, away = chain.indptr[node], chain.indptr[node + 1], chain.back, chain.away
    ceiling, floor = max(1.0, away), min(1.0, away)
    # A strong pull backwards is drawn apart, or it would have nearly every other proposal rejected.
    way_back = _find_edge(chain, node, previous) if back > ceiling else -1
    excess = _chance(chain, node, way_back) * (back - ceiling) if way_back >= 0 else 0.0
    for _ in range(4 + stop - start):
        if excess and random_uniform(stream) * (excess + ceiling) < excess:
            return way_back
        edge = _draw_edge(chain, node, stream)
        target, height = chain.indices[edge], random_uniform(stream) * ceiling
        if target == previous:
            if height < back:
                return edge
        elif height < floor or height < (1.0 if _find_edge(chain, previous, target) >= 0 else away):
            return edge
    # With extreme p or q, weighing every edge is quicker than going on, and just as exact.
    chosen, total = start, 0.0
    for edge in range(start, stop):
        target = chain.indices[edge]
        bias = back if target == previous else 1.0 if _find_edge(chain, previous, target) >= 0 else away
        weight = bias * _chance(chain, node, edge)
        total += weight
        if random_uniform(stream) * total < weight:
            chosen = edge
    return chosen


@lean_kernel
def _extend(
    chain: _Chain, walks: np.ndarray, streams: np.ndarray, edges: np.ndarray, seed: int, first: int
) -> None:
    """Fill walks from their first nodes. They all step together, so that their waits for memory overlap."""
    for walk in range(len(walks)):
        seed_stream(streams[walk], seed, first + walk)
    for step in range(1, walks.shape[1]):
        for walk in range(len(walks)):
            node = walks[walk, step - 1]
            if node == END or chain.indptr[node] == chain.indptr[node + 1]:
                edges[walk] = -1
            elif step > 1 and (chain.back != 1 or chain.away != 1):
                edges[walk] = _draw_biased_edge(chain, walks[walk, step - 2], node, streams[walk])
            else:
                edges[walk] = _draw_edge(chain, node, streams[walk])
        for walk in range(len(walks)):
            if edges[walk] >= 0:
                walks[walk, step] = chain.indices[edges[walk]]
