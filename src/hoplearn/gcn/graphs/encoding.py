"""The members' input: the attributes of nodes and edges as numbers, and their summaries by graph."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import scipy.sparse as sp

from hoplearn.core.memory import require_memory
from hoplearn.core.packing import record
from hoplearn.core.products import multiply
from hoplearn.evaluation.features import FeatureEncoder
from hoplearn.evaluation.stack import Examples
from hoplearn.evaluation.targets import Targets
from hoplearn.gcn.graphs.collection import Collection
from hoplearn.graph.operators import mean_adjacency

_MAX_EDGE_CHANNELS = 8


@record("attribute encoder")
@dataclass(frozen=True)
class AttributeEncoder:
    """Encodes the attributes of nodes, or of edges. Later graphs may lack the `optional` ones."""

    features: FeatureEncoder | None
    optional: list[str]

    @classmethod
    def fit(cls, table: pd.DataFrame, n_rows: int, left_out: Sequence[str]) -> "AttributeEncoder":
        """Measure a table, which may lack some of the `n_rows` nodes or edges."""
        table = table.drop(columns=left_out, errors="ignore").dropna(axis=1, how="all")
        optional = table.columns[table.count() < max(n_rows, len(table))].tolist()
        return cls(FeatureEncoder.fit(table) if table.shape[1] else None, optional)

    @property
    def width(self) -> int:
        """The number of columns that `transform` returns."""
        return 0 if self.features is None else self.features.width

    def describe(self) -> list[str] | str:
        """Return the names of the attributes that are used."""
        return "none" if self.features is None else self.features.describe()

    def transform(self, table: pd.DataFrame) -> np.ndarray:
        """Return scaled float32 rows."""
        if self.features is None or not len(table):
            return np.empty((len(table), self.width), np.float32)
        rows = self.features.transform(self._completed(table))
        return rows.toarray() if isinstance(rows, sp.csr_array) else rows

    def amounts(self, table: pd.DataFrame) -> sp.csr_array:
        """Return rows that can be added up: numbers in their own units, and a flag for each category."""
        if self.features is None or self.features.table is None or self.features.ranges is None:
            return sp.csr_array((len(table), 0))
        columns, ranges = self.features.table, self.features.ranges
        table = self._completed(table) if len(table) else pd.DataFrame(columns=columns.columns, dtype=float)
        far = dict(zip(ranges.names, ranges.far_limits, strict=True))
        limits = np.array([far.get(name, (0, 0)) for name in columns.numbers]).reshape(-1, 2)
        numbers = np.nan_to_num(columns.numbers_of(table).clip(*limits.T))
        return sp.hstack([sp.csr_array(numbers), columns.flags_of(table)], format="csr")

    def _completed(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(**{name: np.nan for name in self.optional if name not in table})


class EncodedGraphs:
    """A collection with its attributes encoded.

    Attributes
    ----------
    node_features
        A row per node.
    edge_features
        A row for each of the collection's `edges`. It has no columns if the model reads none of theirs.
    edges_at_nodes
        The damped sum of the `edge_features` at each node, and the collection's `arrows` if they are read.
    """

    def __init__(
        self, collection: Collection, nodes: AttributeEncoder, edges: AttributeEncoder, arrows: bool
    ) -> None:
        n_nodes, table = len(collection.attributes), collection.edges.table
        width = collection.structure.shape[1] + nodes.width + edges.width
        require_memory(
            40 * (n_nodes + len(table)) * width + 60 * collection.adjacency.nnz,
            f"Working on {len(collection.sizes):,} graphs with {n_nodes:,} nodes in all",
            "Use fewer graphs or fewer attributes.",
        )
        if edges.features and collection.adjacency.nnz and not len(table):
            edges.transform(pd.DataFrame(index=[0]))  # Refuses bare edges, unless training had some too.
        self.collection, self._encoders = collection, (nodes, edges)
        self.node_features, self.edge_features = (
            nodes.transform(collection.attributes),
            edges.transform(table),
        )
        if edges.features:  # An edge counts for having attributes, whatever their values.
            self.edge_features = np.column_stack([self.edge_features, np.full(len(table), 0.5, np.float32)])
        first, second = (_grouping(end, n_nodes) @ self.edge_features for end in collection.edges.ends)
        self.edges_at_nodes = np.hstack(
            [np.arcsinh(first + second), collection.arrows[:, : None if arrows else 0]]
        )

    @cached_property
    def summaries(self) -> np.ndarray:
        """A row per graph, from its nodes' features and its structure."""
        return self._convolved(np.hstack([self.node_features, self.collection.structure]))

    @cached_property
    def edge_summaries(self) -> np.ndarray:
        """A row per graph, from its edges' features: where they meet, and what kinds of node they join.

        For the latter, many features are added together in a few channels, as in feature hashing.
        """
        (first, second), edges = self.collection.edges.ends, self.edge_features
        if not self.edges_at_nodes.shape[1]:
            return np.empty((len(self.collection.sizes), 0))
        joined = self.node_features[first] * self.node_features[second]
        channels = [edges[:, at::_MAX_EDGE_CHANNELS] for at in range(min(edges.shape[1], _MAX_EDGE_CHANNELS))]
        pairs = [np.arcsinh(self._edges_by_graph @ (one.sum(axis=1)[:, None] * joined)) for one in channels]
        return np.hstack([self._convolved(self.edges_at_nodes), *pairs])

    def pooled(self, rows: np.ndarray) -> np.ndarray:
        """Return each graph's means, damped sums and standard deviations of node rows, and its log size."""
        starts, sizes = self.collection.starts, self.collection.sizes[:, None]
        sums, squares = (np.add.reduceat(values, starts, dtype=np.float64) for values in (rows, rows**2))
        deviations = np.sqrt(np.maximum(squares / sizes - (sums / sizes) ** 2, 0))
        return np.hstack([sums / sizes, np.arcsinh(sums), deviations, np.log(sizes)])

    def totals(self, with_edges: bool) -> np.ndarray:
        """Return a row per graph: its size, and the sums of its attributes and of its edges' weights."""
        collection, (nodes, edges) = self.collection, self._encoders
        by_graph, adjacency = _grouping(collection.owners, len(collection.sizes), float), collection.adjacency
        sums = [collection.sizes, (by_graph @ nodes.amounts(collection.attributes)).toarray()]
        if with_edges:
            sums.append(by_graph @ np.column_stack([np.diff(adjacency.indptr), adjacency.sum(axis=1)]))
            sums.append((self._edges_by_graph @ edges.amounts(collection.edges.table)).toarray())
        return np.column_stack(sums)

    @cached_property
    def _edges_by_graph(self) -> sp.csr_array:
        collection = self.collection
        return _grouping(collection.owners[collection.edges.ends[0]], len(collection.sizes), float)

    def _convolved(self, own: np.ndarray) -> np.ndarray:
        """Pool node rows, their neighbours' mean and the product of the two."""
        around = multiply(mean_adjacency(self.collection.adjacency), own)
        return self.pooled(np.hstack([own, around, own * around]))


def _grouping(groups: np.ndarray, n_groups: int, dtype: type = np.float32) -> sp.csr_array:
    """Return the matrix that adds up the rows in each group."""
    ones: np.ndarray = np.ones(len(groups), dtype)
    return sp.csr_array((ones, (groups, np.arange(len(groups)))), shape=(n_groups, len(groups)))


Graphs = Examples[EncodedGraphs, Targets]
