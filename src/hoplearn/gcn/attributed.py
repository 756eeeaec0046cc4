"""An attributed graph: a graph joined to its nodes' features by id, as the models keep it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp

from hoplearn.core.errors import InputError
from hoplearn.core.notes import note
from hoplearn.core.packing import record
from hoplearn.core.wording import examples
from hoplearn.embed.base import default_dimension, fill_from_neighbours
from hoplearn.embed.spectral import spectral_vectors
from hoplearn.evaluation.columns import plain_table
from hoplearn.evaluation.features import FeatureEncoder, FeaturesLike, Matrix
from hoplearn.gcn.matching import match_features, require_features, take_rows
from hoplearn.gcn.relational.typed import TypedGraph
from hoplearn.graph.conversion import as_graph
from hoplearn.graph.graph import Graph
from hoplearn.graph.ids import locate
from hoplearn.graph.operators import id_order, reordered, with_values

# A larger graph gets a narrower spectral embedding.
_MAX_NODES_AT_FULL_WIDTH = 200_000


class Cases(NamedTuple):
    """Some `rows` of a graph. With `times`, each is judged by what came before its own."""

    rows: np.ndarray
    times: np.ndarray | None = None

    def take(self, positions: np.ndarray | slice) -> "Cases":
        """Return some of these cases."""
        return Cases(self.rows[positions], None if self.times is None else self.times[positions])


@record("attributed graph")
@dataclass(frozen=True)
class AttributedGraph:
    """What a model reads. Its nodes are sorted by id, so no result depends on the order that they came in.

    Attributes
    ----------
    positions
        Where each node of the user's graph is in `nodes`: ``rows[positions]`` is in the user's order. If that
        graph was added to a model's, the nodes that only the model's has are not among them.
    adjacency
        float32, without self-loops.
    weight_unit
        What the weights were divided by: their median in training. Format 1 did not save it, and has None.
    features
        Encoded rows. Without an `encoder` they are None, or vectors that stand in for features.
    structure
        A spectral embedding beside real features, where a model needs one.
    """

    nodes: pd.Index
    positions: np.ndarray
    adjacency: sp.csr_array
    directed: bool
    weight_unit: float | None
    features: Matrix | None = None
    encoder: FeatureEncoder | None = None
    structure: np.ndarray | None = None

    @classmethod
    def join(cls, graph: Graph, features: FeaturesLike | None = None) -> "AttributedGraph":
        """Match features to nodes, and learn how to encode them."""
        weights = graph.adjacency.data
        joined = cls._sorted(graph, float(np.quantile(weights, 0.5, method="lower")) if len(weights) else 1.0)
        if features is None:
            return joined
        return joined.with_features(*match_features(joined.nodes, graph, features))

    def with_features(
        self, features: pd.DataFrame | Matrix, rows: np.ndarray, unused: Sequence[int] = ()
    ) -> "AttributedGraph":
        """Encode the result of `match_features`, without the columns at the `unused` positions."""
        require_features(self.nodes, rows >= 0)
        if isinstance(features, pd.DataFrame):
            features, unused = features.drop(columns=features.columns[list(unused)]), ()
        encoder = FeatureEncoder.fit(features).without(list(unused))
        if not encoder.width:
            raise InputError("The features have no usable column. Give numbers, or categories that repeat.")
        return replace(self, encoder=encoder, features=take_rows(encoder.transform(features), rows))

    def with_vectors(self, features: Matrix | None, structure: np.ndarray | None) -> Self:
        """Return a copy with a spectral embedding as its `features` or `structure`, or without one."""
        return self._sharing_typed(replace(self, features=features, structure=structure))

    def _sharing_typed(self, copy: Self) -> Self:
        """Hand `typed`, which can be slow to build, to a copy that differs in nothing that it reads."""
        if "typed" in vars(self):
            vars(copy)["typed"] = self.typed
        return copy

    @property
    def matrix(self) -> Matrix:
        """The `features`, for a model that cannot do without them."""
        assert self.features is not None
        return self.features

    @cached_property
    def given_nodes(self) -> pd.Index:
        """The ids in the order of the user's graph."""
        return self.nodes[self.positions]

    @cached_property
    def typed(self) -> TypedGraph:
        """This graph in the form that aggregates are taken over."""
        edges = {"neighbours": self.undirected(), "targets": self.adjacency}
        edges["sources"] = self.adjacency.T.tocsr() if self.directed else self.adjacency
        return TypedGraph.of_one_kind(self.nodes, edges, self.directed, self.encoder, self.features)

    def locate(self, ids: pd.Index) -> Cases:
        """Return the rows of some ids, with -1 for those that are not here."""
        return Cases(locate(self.nodes, ids))

    def as_given(self) -> Graph:
        """Return the graph with its nodes in the user's order, and its weights in their unit."""
        adjacency = reordered(self.adjacency, self.positions).astype(float) * (self.weight_unit or 1)
        return Graph.trusted(adjacency, self.given_nodes, self.directed)

    def changed(self, graph: object = None, features: FeaturesLike | None = None) -> "AttributedGraph":
        """Return another graph or other features, encoded alike. Known nodes keep features not given.

        A graph of only further edges is added to this one.
        """
        if graph is None and features is None:
            return self
        if features is not None and self.encoder is None:
            raise InputError("This model was trained without features. Leave them out, or train with them.")
        if graph is None:
            other, named = self, Graph.trusted(sp.csr_array(self.adjacency.shape), self.given_nodes, False)
        else:
            named = as_graph(graph)
            other = self._sorted(named, self.weight_unit or self._unit_in(named))
        given, new = None, np.full(len(other.nodes), -1)
        if features is not None and self.encoder is not None:
            table, new = match_features(other.nodes, named, features)
            if isinstance(table, pd.DataFrame) and self.encoder.columns is not None:
                table = plain_table(table)
                if len(unused := table.columns.difference(self.encoder.columns)):
                    note(f"Features that the model does not use: {examples(unused, 8)}.")
            given = self.encoder.transform(table)
        if graph is not None and self._is_continued_by(other, given, new):
            note("This graph lacks most of the model's edges, so it was added to the model's graph.")
            both = self._with_edges_of(other)
            other, new = both, np.append(new, -1)[locate(other.nodes, both.nodes)]
        return self._carried_to(other, given, new)

    def _unit_in(self, graph: Graph) -> float | None:
        """Recover the `weight_unit` from the edges that a graph shares with this one. None takes its mean."""
        edges, rows = self.adjacency.tocoo(), locate(graph.nodes, self.nodes)
        there = np.flatnonzero((rows[edges.row] >= 0) & (rows[edges.col] >= 0))
        if not len(there):
            return None
        ratios = graph.adjacency[rows[edges.row[there]], rows[edges.col[there]]] / edges.data[there]
        return float(np.median(ratios[ratios > 0])) if ratios.any() else None

    def _carried_to(
        self, other: "AttributedGraph", given: Matrix | None, new: np.ndarray
    ) -> "AttributedGraph":
        """Give another graph's nodes the `new` rows of the `given` features or, for -1, their own."""
        if self.features is None:
            return other
        old = locate(self.nodes, other.nodes)
        if self.encoder is None:
            if (old < 0).all():
                raise InputError(
                    "None of this graph's ids were in the fitted graph, and the model has no features to "
                    "predict from. Add edges that join the new nodes to known ones, or train on this graph."
                )
            return replace(other, features=other._carry_over(self.features, old))
        source, rows = self.features, np.where(new >= 0, new + len(self.nodes), old)
        if given is not None:
            source = sp.vstack([source, given], "csr") if sp.issparse(source) else np.vstack([source, given])
        require_features(other.nodes, rows >= 0)
        other = replace(other, encoder=self.encoder, features=take_rows(source, rows))
        if self.structure is None:
            return other
        same = np.append(self.find_in(other) >= 0, False)[old]
        return replace(other, structure=other._carry_over(self.structure, np.where(same, old, -1)))

    def _is_continued_by(self, other: "AttributedGraph", given: Matrix | None, new: np.ndarray) -> bool:
        """Tell whether a graph holds further edges at some of these nodes, and under half of those here.

        With the very same nodes it is another version, and with other features it only shares their ids.
        """
        old = locate(self.nodes, other.nodes)
        there = np.flatnonzero(old >= 0)
        if not len(there) or len(there) == len(self.nodes) == len(other.nodes):
            return False
        if given is not None and len(both := there[new[there] >= 0]):
            differences = abs(self.matrix[old[both]] - given[new[both]]).sum(axis=1)
            if np.count_nonzero(differences) > len(there) / 2:
                return False
        before, after = self.undirected(), other.undirected()
        n_kept = before[old[there]][:, old[there]].multiply(after[there][:, there]).nnz
        return n_kept < min(before.nnz / 2, after.nnz)

    def _with_edges_of(self, other: "AttributedGraph") -> "AttributedGraph":
        """Return the union of two graphs, whose `given_nodes` are the other's."""
        nodes = self.nodes.append(other.nodes[locate(self.nodes, other.nodes) < 0])
        rows, shape = locate(nodes, other.nodes), (len(nodes), len(nodes))
        old, new = self.adjacency.tocoo(), (other.adjacency if self.directed else other.undirected()).tocoo()
        edges = sp.csr_array((new.data, (rows[new.row], rows[new.col])), shape)
        edges = edges.maximum(sp.csr_array((old.data, old.coords), shape))
        both = self._sorted(Graph.trusted(edges, nodes, self.directed), 1.0)
        return replace(both, positions=both.positions[rows[other.positions]], weight_unit=other.weight_unit)

    def find_in(self, other: "AttributedGraph") -> np.ndarray:
        """Return each node's position in another graph, or -1.

        An id alone does not make the same node, as unrelated graphs are often numbered alike. The node must
        also have kept half of its neighbours, or its features. Features can agree by chance, so they count
        only if most of the shared ids pass.
        """
        if other is self:
            return np.arange(len(self.nodes))
        rows = locate(other.nodes, self.nodes)
        here = np.flatnonzero(rows >= 0)
        there = rows[here]
        before = self.undirected().astype(bool)[here][:, here]
        after = other.undirected().astype(bool)[there][:, there]
        kept = before.multiply(after).sum(axis=1)
        same = 2 * kept >= before.sum(axis=1)
        proven = same & (kept > 0)
        if self.encoder is not None:
            same |= abs(self.matrix[here] - other.matrix[there]).sum(axis=1) == 0
        same = same if same.sum() > len(same) / 2 else proven
        rows[here[~same]] = -1
        return rows

    def spectral_features(
        self, seed: int, threads: int, verbose: bool, direction: bool = False
    ) -> np.ndarray:
        """Return vectors that stand in for features: fewer on a small graph, and on a very large one.

        With `direction`, those of a directed graph also tell which way its edges run.
        """
        if not self.adjacency.nnz and self.encoder is None:
            raise InputError("The graph has no edges and no features, so there is nothing to learn from.")
        width = default_dimension(len(self.nodes)) if len(self.nodes) <= _MAX_NODES_AT_FULL_WIDTH else 64
        directed = direction and self.directed
        adjacency = self.adjacency if directed else self.undirected()
        return spectral_vectors(adjacency, width, seed, threads, verbose, directed)

    def undirected(self) -> sp.csr_array:
        """Return the adjacency matrix with each edge running both ways."""
        return self.adjacency.maximum(self.adjacency.T).tocsr() if self.directed else self.adjacency

    def summary(self) -> dict[str, object]:
        """Return facts for a model's summary."""
        return {
            "nodes": len(self.nodes),
            "edges": int(self.adjacency.nnz) // (1 if self.directed else 2),
            "directed": self.directed,
            "features": "none" if self.encoder is None else self.encoder.describe(),
        }

    @staticmethod
    def _sorted(graph: Graph, weight_unit: float | None) -> "AttributedGraph":
        order, adjacency = id_order(graph.nodes), graph.adjacency
        if (loops := adjacency.diagonal()).any():
            adjacency = adjacency - sp.diags_array(loops, format="csr")
        adjacency = reordered(adjacency, order)
        if weight_unit is None:
            largest = adjacency.data.max(initial=0)  # Dividing first keeps the sum finite.
            weight_unit = float(largest * np.mean(adjacency.data / largest)) if largest else 1.0
        with np.errstate(over="ignore"):
            weights = (adjacency.data / weight_unit).clip(1e-12, 1e12)  # The faintest edge is still an edge.
        adjacency = with_values(adjacency, weights.astype(np.float32))
        return AttributedGraph(graph.nodes[order], np.argsort(order), adjacency, graph.directed, weight_unit)

    def _carry_over(self, vectors: Matrix, rows: np.ndarray) -> np.ndarray:
        """Take these rows of another graph's vectors. For -1, take the mean of the neighbours'."""
        taken = take_rows(vectors, rows)
        fill_from_neighbours(taken, rows >= 0, self.undirected())
        return taken


def default_hops(adjacency: sp.csr_array) -> int:
    """Return how far to propagate: 8 hops on a sparse graph, down to 2 on a dense one, which blurs fast."""
    return int(np.clip(round(16 / np.sqrt(max(adjacency.nnz / adjacency.shape[0], 1))), 2, 8))
