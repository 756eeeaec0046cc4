"""The edges of a graph as the protocol's rows, for link prediction and for embeddings.

A row is a pair of nodes that are joined in either direction, so (a, b) and (b, a) never fall on different
sides of a split. Which pairs are held out, and which non-edges they are compared with, depends on the ids
and the seed, and not on the order of the nodes or of the rows.
"""

import copy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp

from hoplearn.core.errors import InputError
from hoplearn.evaluation.dataset import Dataset, Rows
from hoplearn.evaluation.features import FeaturesLike
from hoplearn.evaluation.keys import Keys, combine
from hoplearn.evaluation.splits import Split
from hoplearn.graph.graph import Graph
from hoplearn.graph.operators import id_order

_MIN_EDGES = 6
_MIN_NON_EDGES = 10


class LabelledPairs(NamedTuple):
    """Pairs x 2 positions of nodes, and whether each pair is an edge."""

    pairs: np.ndarray
    is_edge: np.ndarray


@dataclass(frozen=True)
class Edges(Dataset):
    """Some of a graph's edges. Self-loops are not rows: they stay in the graph of every subset.

    Attributes
    ----------
    graph
        Every known edge, among these rows or not. None of them is ever drawn as a non-edge.
    node_keys
        A hash of each node's place in the order of the ids. No subset changes the nodes.
    all_pairs, rows
        The ends of the edges, as positions of nodes, and which of them are in this subset.
    features
        The nodes' features, as the user gave them.

    Examples
    --------
    >>> edges = Edges.of(Graph.from_edges(range(30), range(1, 31)))
    >>> train, test = edges.set_aside(share=0.1, max_edges=100, seed=0)
    >>> train.to_graph()
    Graph(31 nodes, 27 edges, undirected)
    """

    per_row = ("rows",)

    graph: Graph
    node_keys: Keys
    all_pairs: np.ndarray
    rows: np.ndarray
    features: FeaturesLike | None = None

    @classmethod
    def of(cls, graph: Graph) -> "Edges":
        """Return all of a graph's edges."""
        node_keys = combine(np.argsort(id_order(graph.nodes)))
        sources, targets = _sources(graph.adjacency), graph.adjacency.indices
        if graph.kinds is not None:
            chosen = graph.kinds.sides[sources] == 0
        elif graph.directed:  # The keys choose which of two mutual edges gives the pair its direction.
            chosen = node_keys[sources] < node_keys[targets]
            chosen[~chosen] = ~are_edges(graph.adjacency, targets[~chosen], sources[~chosen])
        else:
            chosen = sources < targets
        pairs = np.column_stack([sources[chosen], targets[chosen]])
        return cls(graph, node_keys, pairs, np.arange(len(pairs), dtype=np.int32), columns=graph.columns)

    @property
    def pairs(self) -> np.ndarray:
        """The positions of each row's two nodes."""
        return self.all_pairs.take(self.rows, axis=0)

    def keys(self) -> Keys:
        """Return the sum of the two nodes' keys, which is the same whichever comes first."""
        sources, targets = self.pairs.T
        return self.node_keys[sources] + self.node_keys[targets]

    def sample(self, count: int, seed: int) -> Rows:
        """Return up to `count` random rows, in random order."""
        draws = combine(seed, self.keys())
        rows = np.argpartition(draws, count)[:count] if count < len(self) else np.arange(len(self))
        return rows[np.argsort(draws[rows])]

    def hold_out(self, share: float, max_edges: int, seed: int) -> Split:
        """Hold out a share of the edges: at least two, and at most `max_edges`."""
        if len(self) < _MIN_EDGES:
            raise InputError(f"Too few edges: {len(self)} remain to learn from, and {_MIN_EDGES} are needed.")
        test = self.sample(min(max(2, round(share * len(self))), max_edges), seed)
        return Split(np.delete(np.arange(len(self)), test), test)

    def set_aside(self, share: float, max_edges: int, seed: int) -> tuple["Edges", LabelledPairs]:
        """Return the edges that `hold_out` leaves to learn from, and the others among as many non-edges."""
        split = self.hold_out(share, max_edges, seed)
        return self.take(split.train), self.take(split.test).with_non_edges(seed)

    def to_graph(self) -> Graph:
        """Return the graph without the edges that are not in this subset. It keeps every node."""
        graph = copy.copy(self.graph)
        graph.log = None
        if len(left_out := self.all_pairs[np.delete(np.arange(len(self.all_pairs)), self.rows)]):
            removed = pair_matrix(np.concatenate([left_out, left_out[:, ::-1]]), graph.n_nodes)
            graph.adjacency = graph.adjacency - graph.adjacency.multiply(removed)
        return graph

    def with_non_edges(self, seed: int, per_edge: int = 1) -> LabelledPairs:
        """Return these edges shuffled with random non-edges: `per_edge` for each, if so many exist."""
        # Other edges get other non-edges, so a test does not repeat those of training under the same seed.
        random = np.random.default_rng([seed, int(self.keys().sum())])
        non_edges = self._draw_non_edges(per_edge * len(self), random)
        if len(non_edges) < (needed := min(len(self), _MIN_NON_EDGES)):
            raise InputError(
                f"Too few non-edges: {len(non_edges)} pairs of nodes are not joined, and {needed} are needed "
                "to compare edges with. The graph is nearly complete; drop its weakest edges first."
            )
        order = random.permutation(len(self) + len(non_edges))
        return LabelledPairs(np.concatenate([self.pairs, non_edges])[order], order < len(self))

    def _draw_non_edges(self, count: int, random: np.random.Generator) -> np.ndarray:
        """Draw up to `count` distinct pairs of nodes with no edge either way: of two kinds, if there are."""
        adjacency, kinds = self.graph.adjacency, self.graph.kinds
        nodes = np.argsort(self.node_keys).astype(np.int32)

        def unjoined(pairs: np.ndarray) -> np.ndarray:
            first, second = pairs.T
            joined = are_edges(adjacency, first, second) | are_edges(adjacency, second, first)
            return pairs[~joined & (first != second)]

        sides = [nodes] * 2 if kinds is None else [nodes[kinds.sides[nodes] == side] for side in (0, 1)]
        if len(sides[0]) * len(sides[1]) <= 4 * (adjacency.nnz + count):  # Random draws would mostly miss.
            if kinds is not None:
                return random.permutation(unjoined(np.dstack(np.meshgrid(*sides)).reshape(-1, 2)))[:count]
            every_pair = nodes[np.column_stack(np.triu_indices(len(nodes), 1))]
            return random.permuted(random.permutation(unjoined(every_pair))[:count], axis=1)
        pairs = np.empty((0, 2), np.int32)
        while len(pairs) < count:
            places = random.integers([len(side) for side in sides], size=(count + 16, 2))
            drawn = np.column_stack([sides[0][places[:, 0]], sides[1][places[:, 1]]])
            pairs = np.concatenate([pairs, unjoined(drawn)])
            pairs = pairs[~pd.Index(self.node_keys[pairs].sum(axis=1)).duplicated()][:count]
        return pairs


def are_edges(adjacency: sp.csr_array, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Tell for each source whether an edge runs from it to its target."""
    return adjacency[sources, targets] != 0 if len(sources) else np.zeros(0, bool)


def pair_matrix(pairs: np.ndarray, n_nodes: int) -> sp.csr_array:
    """Return a boolean matrix with an entry from the first node of each pair to the second."""
    sources, targets = pairs.astype(np.int32).T
    return sp.csr_array((np.ones(len(pairs), bool), (sources, targets)), shape=(n_nodes, n_nodes))


def upper_triangle(graph: Graph) -> sp.csr_array:
    """Return a boolean matrix with one entry for each joined pair: five bytes per edge."""
    adjacency = graph.adjacency + graph.adjacency.T if graph.directed else graph.adjacency
    above = np.flatnonzero(_sources(adjacency) < adjacency.indices)
    starts = np.searchsorted(above, adjacency.indptr).astype(adjacency.indptr.dtype)
    return sp.csr_array((np.ones(len(above), bool), adjacency.indices[above], starts), shape=adjacency.shape)


def _sources(adjacency: sp.csr_array) -> np.ndarray:
    """Return the row of each stored entry."""
    return np.repeat(np.arange(adjacency.shape[0], dtype=np.int32), np.diff(adjacency.indptr))
