"""The simple ways to rank lookalikes from a graph."""

from collections.abc import Sequence

import numpy as np

from hoplearn.core.products import multiply
from hoplearn.embed.base import relative_weights
from hoplearn.graph.graph import Graph
from hoplearn.graph.operators import normalize

_RESTART = 0.15
_STEPS = 30


def baseline_scores(graph: Graph, seed_sets: Sequence[np.ndarray], threads: int) -> dict[str, np.ndarray]:
    """Return each baseline's scores, as nodes x sets of seeds. The direction of edges is ignored."""
    edges = relative_weights(graph.adjacency)
    edges = edges + edges.T if graph.directed else edges
    degrees = edges.sum(axis=1)
    restart = np.zeros((graph.n_nodes, len(seed_sets)), np.float32)
    for column, seeds in enumerate(seed_sets):
        restart[seeds, column] = 1 / np.where(degrees[seeds] > 0, degrees[seeds], 1)
    # With symmetric edges, PageRank divided by degree follows the same recurrence under D^-1 A.
    walk, ranks = normalize(edges, "random-walk").astype(np.float32), restart
    for _ in range(_STEPS):
        ranks = (1 - _RESTART) * multiply(walk, ranks, threads) + _RESTART * restart
    return {
        "personalised PageRank": ranks * degrees[:, None],
        "degree": np.broadcast_to(degrees[:, None], ranks.shape),
    }
