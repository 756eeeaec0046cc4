"""An attributed graph: a graph joined to its nodes' features by id, as the models keep it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import scipy.sparse as sp

from hoplearn.core.errors import InputError
from hoplearn.core.notes import note
from hoplearn.core.packing import record
from hoplearn.core.wording import count, examples
from hoplearn.embed.base import default_dimension, fill_from_neighbours
from hoplearn.embed.spectral import spectral_vectors
from hoplearn.evaluation.columns import plain_table
from hoplearn.evaluation.features import FeatureEncoder, FeaturesLike, Matrix
from hoplearn.graph.graph import Graph, as_graph
from hoplearn.graph.ids import as_ids, indexed_by_id, locate
from hoplearn.graph.operators import id_order, reordered, with_values

# A larger graph gets a narrower spectral embedding.
_MAX_NODES_AT_FULL_WIDTH = 200_000


@record("attributed graph")
@dataclass(frozen=True)
class AttributedGraph:
    """What a model reads. Its nodes are sorted by id, so no result depends on the order that they came in.

    Attributes
    ----------
    positions
        Where each node of the user's graph is in `nodes`: ``rows[positions]`` is in the user's order.
    adjacency
        float32, without self-loops.
    weight_unit
        What the weights were divided by: their mean in training. None divides each graph by its own mean.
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
        joined = cls._sorted(graph, None)
        if features is None:
            return joined
        return joined.with_features(*match_features(joined.nodes, graph, features))

    def with_features(
        self, features: pd.DataFrame | Matrix, rows: np.ndarray, unused: Sequence[int] = ()
    ) -> "AttributedGraph":
        """Encode the result of `match_features`, without the columns at the `unused` positions."""
        _require_features(self.nodes, rows >= 0)
        if isinstance(features, pd.DataFrame):
            features, unused = features.drop(columns=features.columns[list(unused)]), ()
        encoder = FeatureEncoder.fit(features).without(list(unused))
        if not encoder.width:
            raise InputError("The features have no usable column. Give numbers, or categories that repeat.")
        return replace(self, encoder=encoder, features=_take(encoder.transform(features), rows))

    @property
    def matrix(self) -> Matrix:
        """The `features`, for a model that cannot do without them."""
        assert self.features is not None
        return self.features

    @cached_property
    def given_nodes(self) -> pd.Index:
        """The ids in the order of the user's graph."""
        return self.nodes[self.positions]

    def changed(self, graph: object = None, features: FeaturesLike | None = None) -> "AttributedGraph":
        """Return another graph or other features, encoded alike. Known nodes keep features not given."""
        if graph is None and features is None:
            return self
        if features is not None and self.encoder is None:
            raise InputError("This model was trained without features. Leave them out, or train with them.")
        if graph is None:
            other, named = self, Graph.trusted(sp.csr_array(self.adjacency.shape), self.given_nodes, False)
        else:
            other = self._sorted(named := as_graph(graph), self.weight_unit)
        if self.features is None:
            return other
        old = locate(self.nodes, other.nodes)
        if self.encoder is None:
            if (old < 0).all():
                raise InputError(
                    "None of this graph's ids were in the fitted graph, and the model has no features to go "
                    "by. Add edges that join the new nodes to known ones, or train on this graph."
                )
            return replace(other, features=other._carry_over(self.features, old))
        source, rows = self.features, old
        if features is not None:
            given, new = match_features(other.nodes, named, features)
            if isinstance(given, pd.DataFrame) and self.encoder.columns is not None:
                given = plain_table(given)
                if len(unused := given.columns.difference(self.encoder.columns)):
                    note(f"Features that the model does not use: {examples(unused, 8)}.")
            both = [source, self.encoder.transform(given)]
            source = sp.vstack(both, "csr") if sp.issparse(source) else np.vstack(both)
            rows = np.where(new >= 0, new + len(self.nodes), old)
        _require_features(other.nodes, rows >= 0)
        other = replace(other, encoder=self.encoder, features=_take(source, rows))
        if self.structure is None:
            return other
        same = np.append(self.find_in(other) >= 0, False)[old]
        return replace(other, structure=other._carry_over(self.structure, np.where(same, old, -1)))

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

    @classmethod
    def _sorted(cls, graph: Graph, weight_unit: float | None) -> "AttributedGraph":
        order, adjacency = id_order(graph.nodes), graph.adjacency
        if (loops := adjacency.diagonal()).any():
            adjacency = adjacency - sp.diags_array(loops, format="csr")
        adjacency = reordered(adjacency, order)
        if weight_unit is None:
            largest = adjacency.data.max(initial=0)  # Dividing first keeps the sum finite.
            weight_unit = float(largest * np.mean(adjacency.data / largest)) if largest else 1.0
        weights = (adjacency.data / weight_unit).clip(1e-12, 1e12)  # The faintest edge is still an edge.
        adjacency = with_values(adjacency, weights.astype(np.float32))
        return cls(graph.nodes[order], np.argsort(order), adjacency, graph.directed, weight_unit)

    def _carry_over(self, vectors: Matrix, rows: np.ndarray) -> np.ndarray:
        """Take these rows of another graph's vectors. For -1, take the mean of the neighbours'."""
        taken = _take(vectors, rows)
        fill_from_neighbours(taken, rows >= 0, self.undirected())
        return taken


def default_hops(adjacency: sp.csr_array) -> int:
    """Return how far to propagate: 8 hops on a sparse graph, down to 2 on a dense one, which blurs fast."""
    return int(np.clip(round(16 / np.sqrt(max(adjacency.nnz / adjacency.shape[0], 1))), 2, 8))


def match_features(
    nodes: pd.Index, graph: Graph, features: FeaturesLike
) -> tuple[pd.DataFrame | Matrix, np.ndarray]:
    """Return the features of a user's graph in the order of `nodes`, and each node's row in them or -1."""
    if not isinstance(features, pd.DataFrame | pd.Series):
        matrix = sp.csr_array(features) if sp.issparse(features) else np.asarray(features)
        rows = _rows_without_ids(graph, matrix.shape[0] if matrix.ndim else 0)
        return _take(matrix, rows[graph.nodes.get_indexer(nodes)]), np.arange(len(nodes))
    table = indexed_by_id(pd.DataFrame(features), graph.nodes)
    ids = as_ids(table.index)
    if not ids.is_unique:
        raise InputError(f"The features have several rows for {examples(ids[ids.duplicated()].unique())}.")
    rows = locate(ids, nodes)
    if (rows < 0).all():
        raise InputError(
            f"The features do not match the graph: their ids look like {examples(ids[:3])}, and the "
            f"graph's like {examples(graph.nodes[:3])}. Index the features by node id."
        )
    if len(strangers := ids.delete(rows[rows >= 0]).astype(str).sort_values()):
        rows_left = count(len(strangers), "row")
        note(f"Left out {rows_left} of features, whose ids match no node: {examples(strangers[:3])}.")
    found = rows >= 0
    return table.iloc[rows[found]], np.where(found, found.cumsum() - 1, -1)


def _rows_without_ids(graph: Graph, n_rows: int) -> np.ndarray:
    if n_rows != graph.n_nodes:
        raise InputError(
            f"The features do not match the graph: they have {n_rows:,} rows for {graph.n_nodes:,} nodes. "
            "Give one row per node, or a table with node ids."
        )
    in_order, by_id = np.arange(n_rows), locate(pd.RangeIndex(n_rows), graph.nodes)
    if graph.positional:
        return in_order
    if (by_id >= 0).all() and (graph.source is not None or (by_id == in_order).all()):
        return by_id
    if (by_id < 0).any() and graph.source is None:
        return in_order
    cause = "are in another order" if (by_id >= 0).all() else f"begin {examples(graph.nodes[:3])}"
    raise InputError(
        f"A feature matrix has no ids, and it is unclear which row belongs to which node: the graph's ids "
        f"are not 0 to {n_rows - 1:,} in turn, but {cause}. Give a table with node ids."
    )


def _require_features(nodes: pd.Index, found: np.ndarray) -> None:
    if found.all():
        return
    lacking = f"{(~found).sum():,} of {len(found):,} nodes have no features ({examples(nodes[~found][:3])})"
    if found.mean() < 0.5:
        raise InputError(f"{lacking}. Give a row of features for each node; its cells may be blank.")
    note(f"{lacking}, so they are judged by their neighbours.")


def _take(matrix: Matrix, rows: np.ndarray) -> Matrix:
    """Return these rows, with zeros for -1."""
    if np.array_equal(rows, np.arange(matrix.shape[0])):
        return matrix
    if sp.issparse(matrix):
        return sp.vstack([matrix, sp.csr_array((1, matrix.shape[1]), dtype=matrix.dtype)], "csr")[rows]
    taken = matrix[rows]
    taken[rows < 0] = 0
    return taken
