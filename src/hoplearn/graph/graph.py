"""The graph that every model takes: ids, a sparse adjacency matrix and node attributes."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp

from hoplearn.core.errors import InputError
from hoplearn.core.names import resolve
from hoplearn.core.wording import examples
from hoplearn.graph import merging
from hoplearn.graph.ids import as_ids, in_node_order, locate_all
from hoplearn.graph.kinds import UNNAMED, Kinds


@dataclass(frozen=True)
class EdgeCounts:
    """What became of the edge records: ``read = kept + merged + skipped``."""

    read: int
    kept: int
    merged: int
    skipped: int


@dataclass(frozen=True)
class EdgeData:
    """Attributes of edges: a `table` with a row per record, and their `ends` as 2 x records positions."""

    ends: np.ndarray
    table: pd.DataFrame


@dataclass(frozen=True)
class EdgeLog:
    """The rows of a table of edges with times or a split, in which a pair may come again and again.

    Attributes
    ----------
    ends
        2 x rows positions of nodes.
    times
        Seconds since 1970, or the table's own steps or years. NaN where a row has none.
    marks
        Each row's part of the user's split.
    """

    ends: np.ndarray
    weights: np.ndarray | None = None
    times: np.ndarray | None = None
    marks: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> "EdgeLog":
        """Return the rows that a mask or some positions select."""
        return EdgeLog(**{name: part[..., rows] for name, part in vars(self).items() if part is not None})


class BadWeight(InputError):
    """A weight that cannot be used. `edge` is the position of its record."""

    edge = 0


class Graph:
    """Nodes with ids, joined by edges with positive weights.

    Parameters
    ----------
    adjacency
        A square matrix; entry (i, j) is the weight of the edge from node i to node j.
    nodes
        Distinct ids, in the matrix's order. By default 0 to n - 1.
    directed
        By default, whether the matrix differs from its transpose.
    node_data
        Attributes, one row per node, in the same order.

    Attributes
    ----------
    nodes : pandas.Index
    adjacency : scipy.sparse.csr_array
        float64 with sorted indices; symmetric unless directed.
    directed : bool
    node_data : pandas.DataFrame
    edge_data : EdgeData or None
        The edges' attributes other than the weight. Only models of whole graphs read them.
    kinds : Kinds or None
        In a two-mode graph, each node's kind and its id as given. Where the two kinds share ids, `nodes`
        tells them apart, as in ``user:7`` and ``item:7``.
    log : EdgeLog or None
        The table's rows, if they have times or a split.
    time_error : InputError or None
        Why a column of times could not be read. Only what needs the times raises it.
    source : str or None
        The file that the graph was read from.
    counts : EdgeCounts or None
        For a graph built from edge records.
    positional : bool
        Whether the file was a matrix without names, so that nodes have only their positions.
    columns : dict
        For a graph from a list of edges with a header, each role's column names.
    reading : dict
        How the file was understood, and notes on what was left out or assumed.

    Examples
    --------
    >>> Graph.from_edges(["a", "b"], ["b", "c"])
    Graph(3 nodes, 2 edges, undirected)
    """

    edge_data: EdgeData | None = None
    kinds: Kinds | None = None
    log: EdgeLog | None = None
    time_error: InputError | None = None
    source: str | None = None
    counts: EdgeCounts | None = None
    positional = False
    columns: Mapping[str, list[str]] = MappingProxyType({})
    reading: Mapping[str, Any] = MappingProxyType({})

    def __init__(
        self,
        adjacency: Any,
        nodes: Any = None,
        directed: bool | None = None,
        node_data: pd.DataFrame | None = None,
    ) -> None:
        if len(adjacency.shape) != 2 or adjacency.shape[0] != adjacency.shape[1]:
            raise InputError(f"An adjacency matrix must be square, not of shape {adjacency.shape}.")
        self.nodes = as_ids(range(adjacency.shape[0]) if nodes is None else nodes)
        if len(self.nodes) != adjacency.shape[0]:
            raise InputError(f"There are {len(self.nodes):,} ids for {adjacency.shape[0]:,} nodes.")
        if not self.nodes.is_unique:
            raise InputError(
                f"Node ids must be unique: {examples(self.nodes[self.nodes.duplicated()])} repeat."
            )
        matrix = sp.csr_array(adjacency, dtype=np.float64)
        if not matrix.has_canonical_format or not matrix.data.all():
            matrix = matrix.copy()
            matrix.sum_duplicates()
            matrix.eliminate_zeros()
        if not _usable(matrix.data).all():
            edges = matrix.tocoo()
            _check_weights(self.nodes, edges.row, edges.col, edges.data)
        if not directed and (matrix != (mirror := matrix.T.tocsr())).nnz:
            if directed is None:
                directed = True
            else:
                matrix = merging.symmetric_matrix(matrix, mirror)
        if node_data is not None and len(node_data) != len(self.nodes):
            raise InputError(
                f"There are {len(node_data):,} rows of attributes for {len(self.nodes):,} nodes."
            )
        self._adopt(matrix, bool(directed), node_data)

    def _adopt(self, matrix: sp.csr_array, directed: bool, node_data: pd.DataFrame | None) -> None:
        matrix.indices, matrix.indptr = sp.safely_cast_index_arrays(matrix, np.int32)
        self.adjacency, self.directed = matrix, directed
        if node_data is None:
            node_data = pd.DataFrame(index=self.nodes)
        self.node_data = node_data if node_data.index is self.nodes else node_data.set_axis(self.nodes)

    @classmethod
    def trusted(
        cls, adjacency: sp.csr_array, nodes: pd.Index, directed: bool, node_data: pd.DataFrame | None = None
    ) -> "Graph":
        """Build a graph, without checks, from parts that already are as its attributes must be."""
        graph = cls.__new__(cls)
        graph.nodes = nodes
        graph._adopt(adjacency, directed, node_data)
        return graph

    @classmethod
    def from_edges(
        cls,
        sources: Any,
        targets: Any,
        weights: Any = None,
        *,
        nodes: Any = None,
        directed: bool | None = False,
        node_data: pd.DataFrame | None = None,
        costs: bool = False,
    ) -> "Graph":
        """Build a graph from the ids at the two ends of each edge.

        Without ``nodes``, the nodes come in order of appearance, except that the ids 0 to n - 1 come
        in that order. `from_positions` gives the rules for repeated edges.
        """
        sources, targets = as_ids(sources), as_ids(targets)
        if len(sources) != len(targets):
            raise InputError(f"There are {len(sources):,} sources and {len(targets):,} targets.")
        if nodes is not None:
            nodes = as_ids(nodes)
            rows, columns = locate_all(nodes, sources), locate_all(nodes, targets)
        else:
            codes, nodes = sources.append(targets).factorize()
            if (codes < 0).any():
                raise InputError(f"Edge {np.argmin(codes) % len(sources) + 1:,} has no source or no target.")
            (rows, columns), nodes = in_node_order(codes.reshape(2, -1), nodes)
        return cls.from_positions(
            nodes, rows, columns, weights, directed=directed, node_data=node_data, costs=costs
        )

    @classmethod
    def from_positions(
        cls,
        nodes: Any,
        rows: np.ndarray,
        columns: np.ndarray,
        weights: Any = None,
        *,
        directed: bool | None = False,
        node_data: pd.DataFrame | None = None,
        costs: bool = False,
    ) -> "Graph":
        """Build a graph from edges given as positions in ``nodes``.

        Without weights, an edge has weight 1 however often it is listed. With weights, repeats add up
        and a weight of 0 is no edge. In an undirected graph (a, b) and (b, a) are one edge: their
        weights add up, unless every pair that is listed both ways has the same weight both ways.
        With ``costs``, weights are lengths: the smallest of a pair's counts, and 0 is refused.
        """
        nodes, skipped = as_ids(nodes), 0
        if weights is None and directed is not None:
            matrix = merging.unweighted_matrix(len(nodes), rows, columns, directed)
        else:
            values = np.ones(len(rows)) if weights is None else _as_weights(weights, len(rows))
            _check_weights(nodes, rows, columns, values, costs)
            skipped = len(values) - int(np.count_nonzero(values))
            if costs or weights is None:
                matrix = merging.cheapest_matrix(len(nodes), rows, columns, values, directed is not False)
            else:
                matrix = sp.csr_array((values, (rows, columns)), shape=(len(nodes), len(nodes)))
        # What is symmetric by construction needs no check for symmetry.
        graph = cls(matrix, nodes, True if weights is None and directed is False else directed, node_data)
        graph.directed = graph.directed if directed is None else directed
        graph.counts = EdgeCounts(len(rows), graph.n_edges, len(rows) - graph.n_edges - skipped, skipped)
        return graph

    @property
    def n_nodes(self) -> int:
        """The number of nodes."""
        return len(self.nodes)

    @property
    def n_edges(self) -> int:
        """The number of edges, self-loops included. An undirected edge counts once."""
        loops = int(np.count_nonzero(self.adjacency.diagonal()))
        return self.adjacency.nnz if self.directed else (self.adjacency.nnz + loops) // 2

    @property
    def weighted(self) -> bool:
        """Whether any edge has a weight other than 1."""
        return bool((self.adjacency.data != 1).any())

    def edge_arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the positions of each edge's ends, and its weight.

        An undirected edge comes once: in a two-mode graph, from the first kind to the second.
        """
        edges = self.adjacency.tocoo()
        forward = edges.row <= edges.col if self.kinds is None else self.kinds.sides[edges.row] == 0
        once = slice(None) if self.directed else forward
        return edges.row[once], edges.col[once], edges.data[once]

    def find_kinds(self) -> Self:
        """Take the kinds from the nodes' attribute ``mode`` or ``bipartite``, if every edge crosses it."""
        for name in self.node_data.columns.intersection(["mode", "bipartite"]):
            values, (rows, columns) = self.node_data[name], self.adjacency.nonzero()
            if values.dtype.kind in "iub" and values.nunique() == 2 and not values.hasnans:
                sides = (values > values.min()).to_numpy(np.int8)
                if not self.directed and (sides[rows] != sides[columns]).all():
                    self.kinds = Kinds(UNNAMED, sides, self.nodes)
        return self

    def to_edges(self) -> pd.DataFrame:
        """Return a table of source, target and weight. An undirected edge comes once."""
        rows, columns, weights = self.edge_arrays()
        return pd.DataFrame({"source": self.nodes[rows], "target": self.nodes[columns], "weight": weights})

    def to_scipy(self) -> sp.csr_array:
        """Return a copy of the adjacency matrix, whose rows follow `nodes`."""
        return self.adjacency.copy()

    def to_networkx(self) -> Any:
        """Return a networkx Graph or DiGraph, with weights and the attributes of nodes."""
        import networkx

        graph = networkx.DiGraph() if self.directed else networkx.Graph()
        graph.add_nodes_from(self.nodes)
        for name, values in self.node_data.items():
            present = values.dropna()
            networkx.set_node_attributes(graph, dict(zip(present.index, present.tolist(), strict=True)), name)
        graph.add_weighted_edges_from(self.to_edges().itertuples(index=False))
        return graph

    def to_pyg(self) -> dict[str, Any]:
        """Return the keywords of PyTorch Geometric's ``Data``: ``Data(**graph.to_pyg())``.

        ``edge_index`` (2 x edges, int64) lists an undirected edge both ways; ``edge_weight`` is float32.
        """
        import torch

        edges = self.adjacency.tocoo()
        return {
            "edge_index": torch.from_numpy(np.stack([edges.row, edges.col]).astype(np.int64)),
            "edge_weight": torch.from_numpy(edges.data.astype(np.float32)),
            "num_nodes": self.n_nodes,
        }

    def __repr__(self) -> str:
        kind = "directed" if self.directed else "undirected"
        kind = kind if self.kinds is None else " to ".join(self.kinds.names)
        return f"Graph({self.n_nodes:,} nodes, {self.n_edges:,} edges, {kind})"

    def _repr_html_(self) -> str:
        return resolve("charts.page:graph_display")(self)


def _as_weights(weights: Any, count: int) -> np.ndarray:
    try:
        return np.asarray(weights, np.float64).reshape(count)
    except (ValueError, TypeError) as error:
        raise InputError(f"Weights must be numbers, one for each edge ({error}).") from None


def _usable(weights: np.ndarray) -> np.ndarray:
    return np.isfinite(weights) & (weights >= 0)


def _check_weights(
    nodes: pd.Index, rows: np.ndarray, columns: np.ndarray, weights: np.ndarray, costs: bool = False
) -> None:
    usable = _usable(weights) & (weights > 0) if costs else _usable(weights)
    if not usable.all():
        edge = int(np.argmin(usable))
        error = BadWeight(
            f"The edge from {str(nodes[rows[edge]])!r} to {str(nodes[columns[edge]])!r} has weight "
            f"{weights[edge]}. Weights must be finite and {'above zero' if costs else 'not negative'}."
        )
        error.edge = edge
        raise error
