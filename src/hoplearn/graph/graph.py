"""The graph that every model takes: ids, a sparse adjacency matrix and node attributes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from hoplearn.core.errors import InputError, examples
from hoplearn.graph.ids import as_ids, locate, locate_all


@dataclass(frozen=True)
class EdgeCounts:
    """What became of the edge records: ``read = kept + merged + skipped``."""

    read: int
    kept: int
    merged: int
    skipped: int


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
        Attributes, one row a node, in the same order.

    Attributes
    ----------
    nodes : pandas.Index
    adjacency : scipy.sparse.csr_array
        float64 with sorted indices; symmetric unless directed.
    directed : bool
    node_data : pandas.DataFrame
    source : str or None
        The file that the graph was read from.
    counts : EdgeCounts or None
        For a graph built from edge records.

    Examples
    --------
    >>> Graph.from_edges(["a", "b"], ["b", "c"])
    Graph(3 nodes, 2 edges, undirected)
    """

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
            raise InputError(f"Node ids must differ: {examples(self.nodes[self.nodes.duplicated()])} repeat.")
        matrix = sp.csr_array(adjacency, dtype=np.float64)
        if not matrix.has_canonical_format or not matrix.data.all():
            matrix = matrix.copy()
            matrix.sum_duplicates()
            matrix.eliminate_zeros()
        if not _usable(matrix.data).all():
            edges = matrix.tocoo()
            _check_weights(self.nodes, edges.row, edges.col, edges.data)
        if not directed and (matrix != matrix.T).nnz:
            if directed is None:
                directed = True
            else:
                matrix = _undirected(matrix)
        matrix.indices, matrix.indptr = sp.safely_cast_index_arrays(matrix, np.int32)
        self.adjacency = matrix
        self.directed = bool(directed)
        self.node_data = (
            pd.DataFrame(index=self.nodes) if node_data is None else node_data.set_axis(self.nodes)
        )
        self.source: str | None = None
        self.counts: EdgeCounts | None = None

    @classmethod
    def from_edges(
        cls,
        sources: Any,
        targets: Any,
        weights: Any = None,
        *,
        nodes: Any = None,
        directed: bool = False,
        node_data: pd.DataFrame | None = None,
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
                raise InputError(f"Edge {np.argmin(codes) % len(sources) + 1:,} lacks one of its ends.")
            ends = codes.reshape(2, -1)
            order = locate(nodes, range(len(nodes)))
            if (order < 0).any():
                order = pd.unique(ends.T.ravel())
            rows, columns = np.argsort(order).astype(np.int32)[ends]
            nodes = nodes[order].rename(None)
        return cls.from_positions(nodes, rows, columns, weights, directed=directed, node_data=node_data)

    @classmethod
    def from_positions(
        cls,
        nodes: Any,
        rows: np.ndarray,
        columns: np.ndarray,
        weights: Any = None,
        *,
        directed: bool = False,
        node_data: pd.DataFrame | None = None,
    ) -> "Graph":
        """Build a graph from edges given as positions in ``nodes``.

        Without weights, an edge has weight 1 however often it is listed. With weights, repeats add up
        and a weight of 0 is no edge. In an undirected graph (a, b) and (b, a) are one edge: their
        weights add up, unless every pair that is listed both ways has the same weight both ways.
        """
        nodes = as_ids(nodes)
        values = np.ones(len(rows)) if weights is None else np.asarray(weights, np.float64)
        _check_weights(nodes, rows, columns, values)
        matrix = sp.csr_array((values, (rows, columns)), shape=(len(nodes), len(nodes)))
        if weights is None:
            matrix.data[:] = 1
        graph = cls(matrix, nodes, directed, node_data)
        skipped = len(values) - int(np.count_nonzero(values))
        graph.counts = EdgeCounts(len(values), graph.n_edges, len(values) - graph.n_edges - skipped, skipped)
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

    def __repr__(self) -> str:
        kind = "directed" if self.directed else "undirected"
        return f"Graph({self.n_nodes:,} nodes, {self.n_edges:,} edges, {kind})"


def as_graph(graph: Any) -> Graph:
    """Return a `Graph` for a Graph, a networkx graph, a square matrix or a DataFrame of edges."""
    if isinstance(graph, Graph):
        return graph
    if sp.issparse(graph) or isinstance(graph, np.ndarray):
        return Graph(graph)
    if isinstance(graph, pd.DataFrame) and graph.shape[1] >= 2:
        return Graph.from_edges(graph.iloc[:, 0], graph.iloc[:, 1], graph.get("weight"))
    if hasattr(graph, "is_multigraph"):
        edges = list(graph.edges(data="weight", default=1))
        sources, targets, weights = ([edge[part] for edge in edges] for part in range(3))
        data = pd.DataFrame([attributes for _, attributes in graph.nodes(data=True)])
        return Graph.from_edges(
            sources, targets, weights, nodes=list(graph), directed=graph.is_directed(), node_data=data
        )
    raise InputError(
        f"Expected a Graph, a networkx graph, a SciPy matrix or a DataFrame of edges, not a "
        f"{type(graph).__name__}. Read a file with hoplearn.read_graph."
    )


def _usable(weights: np.ndarray) -> np.ndarray:
    return np.isfinite(weights) & (weights >= 0)


def _check_weights(nodes: pd.Index, rows: np.ndarray, columns: np.ndarray, weights: np.ndarray) -> None:
    if not (usable := _usable(weights)).all():
        edge = np.argmin(usable)
        raise InputError(
            f"The edge from {str(nodes[rows[edge]])!r} to {str(nodes[columns[edge]])!r} has weight "
            f"{weights[edge]}. Weights must be finite and not negative."
        )


def _undirected(matrix: sp.csr_array) -> sp.csr_array:
    mirror = matrix.T.tocsr()
    both_ways = matrix.multiply(mirror.astype(bool))
    if (both_ways != both_ways.T).nnz:
        return (matrix + mirror - sp.diags_array(matrix.diagonal())).tocsr()
    return matrix.maximum(mirror)
