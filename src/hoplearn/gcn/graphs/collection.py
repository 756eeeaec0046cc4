"""Many graphs laid out as one disjoint graph, and the keys by which each is recognised."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import scipy.sparse as sp
from pandas.api.types import is_hashable

from hoplearn.core.compiled import kernel
from hoplearn.core.errors import InputError
from hoplearn.core.notes import note
from hoplearn.core.wording import examples
from hoplearn.evaluation.columns import plain_table
from hoplearn.evaluation.dataset import Rows
from hoplearn.evaluation.keys import Keys, combine, id_keys, number_keys, text_keys
from hoplearn.graph.conversion import as_graph
from hoplearn.graph.graph import EdgeData, Graph
from hoplearn.graph.operators import normalize, reordered

_WALK_STEPS = 4  # Out and back: closed walks of up to twice this length.
_MAX_WALK_WORK = 20_000
_REFINEMENTS = 3


@dataclass(frozen=True)
class Collection:
    """Graphs as the blocks of one adjacency matrix, which is symmetric and has no self-loops.

    Attributes
    ----------
    sizes
        The number of consecutive nodes in each graph.
    attributes
        Every node's attributes. One named "label" is a category, even when it is a number.
    structure
        Each node's degree, and the chances that a random walk is back at it after 2 to 8 steps: the
        random-walk encoding of Dwivedi et al. (2022).
    arrows
        What that matrix leaves out: each node's one-way edges out and in, counted, and its self-loop.
    edges
        The edges that have attributes, once each and in the order of their ends. The columns are named like
        "edge label". Two nodes may be joined by several edges that differ.
    """

    adjacency: sp.csr_array
    sizes: np.ndarray
    attributes: pd.DataFrame
    structure: np.ndarray
    arrows: np.ndarray
    edges: EdgeData

    @classmethod
    def of(cls, graphs: object) -> "Collection":
        """Join a list of graphs in any form."""
        listed = as_graphs(graphs)
        directed = sp.csr_array(sp.block_diag([graph.adjacency for graph in listed], format="csr"))
        loops = directed.diagonal()
        directed = (directed - sp.diags_array(loops)).tocsr()
        adjacency = directed.maximum(directed.T).tocsr()
        # Of a node's neighbours, those without an edge to it, and those without one from it.
        counts = np.bincount(directed.indices, minlength=len(loops)), np.diff(directed.indptr)
        one_way = [np.diff(adjacency.indptr) - count for count in counts]
        walk = normalize(adjacency, "symmetric")
        returns = _return_chances(walk.indptr, walk.indices, walk.data)
        degrees = np.log1p(np.column_stack([np.diff(adjacency.indptr), adjacency.sum(axis=1)]))
        return cls(
            adjacency.astype(np.float32),
            np.array([graph.n_nodes for graph in listed]),
            _joined_table([graph.node_data for graph in listed]),
            np.hstack([degrees / 2, 2 * returns]).astype(np.float32),
            np.log1p(np.column_stack([*one_way, loops > 0]), dtype=np.float32),
            _joined_edges(listed),
        )

    @cached_property
    def starts(self) -> np.ndarray:
        """Each graph's first node."""
        return self.sizes.cumsum() - self.sizes

    @cached_property
    def owners(self) -> np.ndarray:
        """Each node's graph."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    def blocks(self, matrix: sp.csr_array, chosen: Rows) -> tuple[Rows, sp.csr_array]:
        """Return some graphs' nodes, and their part of a matrix that is laid out like `adjacency`."""
        sizes = self.sizes[chosen]
        shifts = np.repeat(_shifts(self.starts[chosen], sizes), sizes)
        nodes = np.arange(len(shifts)) + shifts
        rows = matrix[nodes]
        columns = (rows.indices - np.repeat(shifts, np.diff(rows.indptr))).astype(rows.indices.dtype)
        return nodes, sp.csr_array((rows.data, columns, rows.indptr), shape=(len(nodes), len(nodes)))

    def edges_of(self, chosen: Rows) -> tuple[Rows, np.ndarray]:
        """Return some graphs' rows in `edges`, and their ends among the nodes that `blocks` returns."""
        starts, sizes, ends = self.starts[chosen], self.sizes[chosen], self.edges.ends
        firsts = np.searchsorted(ends[0], starts)
        counts = np.searchsorted(ends[0], starts + sizes) - firsts
        rows = np.arange(counts.sum()) + np.repeat(_shifts(firsts, counts), counts)
        return rows, ends.take(rows, axis=1) - np.repeat(_shifts(starts, sizes), counts)

    def take(self, chosen: Rows) -> "Collection":
        """Return some of the graphs."""
        (nodes, adjacency), (rows, ends) = self.blocks(self.adjacency, chosen), self.edges_of(chosen)
        edges = EdgeData(ends, self.edges.table.iloc[rows])
        return Collection(adjacency, self.sizes[chosen], *self._of_nodes(nodes), edges)

    def graph_attributes(self) -> pd.DataFrame:
        """Return a row per graph, of the nodes' and edges' attributes that are constant within each graph."""
        constant = {}
        for table, rows in ((self.attributes, slice(None)), (self.edges.table, self.edges.ends[0])):
            graphs, firsts, counts = np.unique(self.owners[rows], return_index=True, return_counts=True)
            for name, column in table.items():
                codes = pd.factorize(column)[0]
                if (codes == np.repeat(codes[firsts], counts)).all():
                    constant[name] = column.iloc[firsts].set_axis(graphs)
        return pd.DataFrame(constant, index=range(len(self.sizes)))

    def canonical(self) -> tuple["Collection", Keys]:
        """Return the graphs with their nodes sorted by colour, and a key for each graph.

        Colours start from a node's attributes and structure, and take in its edges and its neighbours'
        colours as in the Weisfeiler-Lehman test. So isomorphic graphs have the same key, whatever the order
        of their nodes and edges.
        """
        colours = number_keys(self.structure) + _row_keys(self.attributes)
        colours += number_keys(self.arrows) * self.arrows.any(axis=1)
        weights, ends, kinds = number_keys(self.adjacency.data), self.edges.ends, _row_keys(self.edges.table)
        for _ in range(_REFINEMENTS):
            sums = np.append(np.uint64(0), np.cumsum(combine(weights, colours[self.adjacency.indices])))
            around = np.diff(sums[self.adjacency.indptr])
            np.add.at(around, ends, combine(kinds, colours[ends[::-1]]))
            colours = combine(colours, around)
        order = np.lexsort((colours, self.owners))
        edges = _in_order(np.argsort(order)[ends], self.edges.table)
        keys = np.add.reduceat(colours, self.starts)
        return Collection(reordered(self.adjacency, order), self.sizes, *self._of_nodes(order), edges), keys

    def _of_nodes(self, nodes: Rows) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
        return self.attributes.iloc[nodes], self.structure[nodes], self.arrows[nodes]


def as_graphs(graphs: object) -> list[Graph]:
    """Return a list of `Graph`s for a list of graphs in any form."""
    if (
        not isinstance(graphs, Iterable)
        or isinstance(graphs, str | pd.DataFrame)
        or hasattr(graphs, "is_multigraph")
    ):
        raise InputError(
            "Expected a list of graphs. Put one graph in a list; read a folder with read_graphs."
        )
    if not (listed := [as_graph(graph, uses_rest=True) for graph in graphs]):
        raise InputError("The list of graphs is empty.")
    if empty := [number for number, graph in enumerate(listed, 1) if not graph.n_nodes]:
        raise InputError(f"Graph {empty[0]:,} has no nodes. Leave it out.")
    return listed


def _joined_table(tables: list[pd.DataFrame]) -> pd.DataFrame:
    table = plain_table(pd.concat(tables, ignore_index=True))
    boxed = [name for name, dtype in table.dtypes.items() if dtype == np.dtype(object)]
    if nested := [name for name in boxed if not table[name].map(is_hashable).all()]:
        note(f"Attributes not used, as they are not numbers, text or vectors: {examples(nested, 8)}.")
        table = table.drop(columns=nested)
    return table.astype({"label": "category"}) if "label" in table else table


def _joined_edges(graphs: list[Graph]) -> EdgeData:
    starts = itertools.accumulate((graph.n_nodes for graph in graphs), initial=0)
    parts = [(graph.edge_data, at) for graph, at in zip(graphs, starts, strict=False) if graph.edge_data]
    if not parts:
        return EdgeData(np.empty((2, 0), np.intp), pd.DataFrame())
    ends = np.hstack([edges.ends.astype(np.intp) + start for edges, start in parts])
    table = _joined_table([edges.table for edges, _ in parts]).add_prefix("edge ")
    return _in_order(ends, table)


def _in_order(ends: np.ndarray, table: pd.DataFrame) -> EdgeData:
    """Sort edges, and leave out loops, blank rows and repeats, such as an edge that is listed both ways."""
    records = np.vstack([np.sort(ends, axis=0), _row_keys(table).view(np.int64)])
    rows = np.lexsort(records[::-1])
    is_new = np.diff(records[:, rows], prepend=-1).any(axis=0)
    rows = rows[is_new & ((ends[0] != ends[1]) & table.notna().to_numpy().any(axis=1))[rows]]
    return EdgeData(records[:2].take(rows, axis=1), table.iloc[rows])


def _row_keys(table: pd.DataFrame) -> Keys:
    """Return a key for each row, to which a gap adds nothing."""
    keys = np.zeros(len(table), np.uint64)
    for name, column in table.items():
        if column.dtype.kind in "biuf":
            values = number_keys(column.to_numpy(float, na_value=np.nan))
        else:
            codes, words = pd.factorize(column)
            values = np.append(id_keys(pd.Index(np.asarray(words))), np.uint64(0))[codes]
        keys += combine(text_keys([str(name)]), values) * column.notna().to_numpy()
    return keys


def _shifts(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Return how far each of some ranges moves back when they are laid end to end."""
    return starts - (lengths.cumsum() - lengths)


@kernel
def _return_chances(indptr: np.ndarray, indices: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the diagonals of the powers 2 to 8 of a symmetric matrix. They tell rings of each size apart.

    With v(k) the walk from a node after k steps, power j + k is v(j) . v(k). In a large dense graph,
    the walk stops before a step that would cost too much, and the higher powers stay 0.
    """
    nodes = len(indptr) - 1
    chances = np.zeros((nodes, 2 * _WALK_STEPS - 1))
    mass, reached = np.zeros((2, nodes)), np.empty((2, nodes), np.int64)
    for node in range(nodes):
        now, count = 0, 1
        mass[0, node], reached[0, 0] = 1, node
        for step in range(_WALK_STEPS):
            work = 0
            for source in reached[now, :count]:
                work += indptr[source + 1] - indptr[source]
            if step and work > _MAX_WALK_WORK:
                break
            following, found = 1 - now, 0
            for source in reached[now, :count]:
                for entry in range(indptr[source], indptr[source + 1]):
                    target = indices[entry]
                    if mass[following, target] == 0:
                        reached[following, found] = target
                        found += 1
                    mass[following, target] += max(mass[now, source] * values[entry], 1e-300)
            for target in reached[following, :found]:
                chances[node, 2 * step] += mass[following, target] ** 2
                if step:
                    chances[node, 2 * step - 1] += mass[following, target] * mass[now, target]
            for source in reached[now, :count]:
                mass[now, source] = 0
            now, count = following, found
        for source in reached[now, :count]:
            mass[now, source] = 0
    return chances
