"""A two-mode graph, or one with times, as the link model keeps it: a log, and what is known of its nodes."""

import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from hoplearn.core.errors import InputError
from hoplearn.core.notes import note
from hoplearn.core.packing import record
from hoplearn.core.wording import count, examples
from hoplearn.embed.base import unit_rows
from hoplearn.evaluation.edge_task import lists_pairs, pair_ends
from hoplearn.evaluation.features import FeaturesLike
from hoplearn.gcn.attributed import AttributedGraph
from hoplearn.gcn.links.item_weights import ItemWeights
from hoplearn.gcn.links.log import Log
from hoplearn.gcn.links.pair_features import feature_basis
from hoplearn.gcn.matching import with_isolated_nodes
from hoplearn.graph.conversion import as_graph
from hoplearn.graph.graph import Graph
from hoplearn.graph.ids import as_ids, locate, spelled
from hoplearn.graph.kinds import Kinds
from hoplearn.graph.names import find_name
from hoplearn.graph.operators import neighbour_matrix, normalize
from hoplearn.io.edges import frame_graph
from hoplearn.io.schema import Names

_ALIKE = 30
_MAX_COMPARISONS, _COMPARISONS_AT_ONCE = 2_000_000_000, 4_000_000


def is_log(graph: Graph) -> bool:
    """Tell whether a graph has two kinds of node, or times that differ."""
    if graph.time_error is not None:
        raise graph.time_error
    return graph.kinds is not None or _times(graph) is not None


@record("interactions")
@dataclass(frozen=True)
class Interactions:
    """Events between nodes that are sorted by id.

    Attributes
    ----------
    kinds
        The names of the two kinds of node. A graph of one kind has none.
    sides
        For each kind: its ids, their own graph, and their features.
    weight_unit
        What the weights were divided by: their median in training.
    """

    kinds: tuple[str, ...]
    sides: tuple[AttributedGraph, ...]
    log: Log
    weight_unit: float

    @classmethod
    def of(
        cls, graph: Graph, features: FeaturesLike | None, side_graphs: tuple[object, object]
    ) -> tuple["Interactions", np.ndarray | None]:
        """Return a graph's events, with the features and the graphs of its kinds; and the events' marks."""
        names = () if graph.kinds is None else graph.kinds.names
        featured, features = _side_of(graph.kinds, features)
        sides = []
        for side, ids in enumerate(_ids_by_side(graph)):
            own = _side_graph(ids, side_graphs[side], names[side]) if names else _without_edges(graph)
            given = features if side == featured else None
            sides.append(AttributedGraph.join(with_isolated_nodes(own, given), given))
        positions = [side.positions for side in sides]
        log, marks = _events(graph, positions, (len(sides[0].nodes), len(sides[-1].nodes)))
        log = replace(log, times=None) if _times(graph) is None else log
        unit = float(np.quantile(log.weights, 0.5, method="lower")) if len(log) else 1.0
        log, order = _in_units(log, unit).in_order()
        return cls(names, tuple(sides), log, unit), None if marks is None else marks[order]

    def changed(self, graph: Graph | None, features: FeaturesLike | None) -> "Interactions":
        """Return these events with a graph's. Rows without a time are the latest, and copies count once."""
        ids_by_kind = {name: side.nodes for name, side in zip(self.kinds, self.sides, strict=False)}
        named = Kinds.of(ids_by_kind) if self.kinds else None
        featured, features = _side_of(named, features, [side.encoder is not None for side in self.sides])
        added = [side.nodes[:0] for side in self.sides] if graph is None else _ids_by_side(graph)
        sides = []
        for number, (side, ids) in enumerate(zip(self.sides, added, strict=True)):
            given = features if number == featured else None
            grown = with_isolated_nodes(_grown(side.adjacency, side.nodes, ids), given, side.nodes)
            sides.append(side.changed(grown, given))
        shape = len(sides[0].nodes), len(sides[-1].nodes)
        sources = sides[0].positions[self.log.sources].astype(np.int32)
        targets = sides[-1].positions[self.log.targets].astype(np.int32)
        log = replace(self.log, shape=shape, sources=sources, targets=targets)
        if graph is not None:
            positions = [locate(side.nodes, ids) for side, ids in zip(sides, added, strict=True)]
            log = log.joined(_in_units(_events(graph, positions, shape)[0], self.weight_unit))
            note(f"Added {count(len(log) - len(self.log), 'new row')} to the model's {len(self.log):,}.")
        return replace(self, sides=tuple(sides), log=log.in_order()[0])

    def read(self, given: object, columns: Names) -> Graph:
        """Return further rows, from a graph or from pairs, which need not show their kinds by themselves."""
        two_mode = bool(self.kinds)
        if isinstance(given, pd.DataFrame) and lists_pairs(given):
            graph = frame_graph(given, two_mode=two_mode, columns=columns)
        elif lists_pairs(given):
            graph = frame_graph(pd.DataFrame(dict(enumerate(pair_ends(given, {})))), two_mode=two_mode)
        else:
            graph = as_graph(given)
        if graph.time_error is not None:
            raise graph.time_error
        if not graph.n_nodes:
            raise InputError("There are no rows to add or to score.")
        if graph.kinds is None if two_mode else graph.kinds is not None and graph.kinds.share_ids:
            raise InputError(f"Read this graph like the training graph, with two_mode={two_mode}.")
        if not two_mode:
            graph = copy.copy(graph)
            graph.kinds = None
        return graph

    def located(self, graph: Graph) -> Log:
        """Return a graph's events between these nodes, with -1 for any other."""
        positions = [self.find(ids, -side) for side, ids in enumerate(_ids_by_side(graph))]
        return replace(_events(graph, positions, self.log.shape)[0], directed=self.log.directed)

    @property
    def sources(self) -> pd.Index:
        """The ids of the nodes that get suggestions."""
        return self.sides[0].nodes

    @property
    def targets(self) -> pd.Index:
        """The ids of the nodes that are suggested."""
        return self.sides[-1].nodes

    def find(self, ids: Any, side: int) -> np.ndarray:
        """Return the positions of sources (side 0) or targets (-1), or -1. One takes no pass over the ids."""
        nodes, ids = self.sides[side].nodes, as_ids(ids)
        if nodes.dtype.kind == ids.dtype.kind == "i":
            return nodes.get_indexer(ids)
        written = self._written[side]
        return written.get_indexer(spelled(ids).astype(object)) if written.is_unique else locate(nodes, ids)

    def side_weights(self, seed: int) -> ItemWeights:
        """Return what the graphs and the features of the nodes say, apart from any event."""
        of_targets, vectors = _side_weights(self.sides[-1], "linked", "alike", seed)
        of_sources = _side_weights(self.sides[0], "friends", "similar", seed)[0] if self.kinds else {}
        return ItemWeights(of_targets, of_sources, vectors)

    def summary(self) -> dict[str, object]:
        """Return facts for a model's summary."""
        sizes = {name: len(side.nodes) for name, side in zip(self.kinds, self.sides, strict=False)}
        encoders = [side.encoder.describe() for side in self.sides if side.encoder is not None]
        facts = {"nodes": sum(len(side.nodes) for side in self.sides), "kinds": sizes, "edges": len(self.log)}
        return facts | {"timed": self.log.times is not None, "features": encoders[0] if encoders else "none"}

    @cached_property
    def _written(self) -> list[pd.Index]:
        return [spelled(side.nodes).astype(object) for side in self.sides]


def _times(graph: Graph) -> np.ndarray | None:
    times = None if graph.log is None else graph.log.times
    return times if times is not None and len(times) and np.nanmin(times) < np.nanmax(times) else None


def _ids_by_side(graph: Graph) -> list[pd.Index]:
    return [graph.nodes] if graph.kinds is None else [graph.kinds.ids_of(side) for side in (0, 1)]


def _events(
    graph: Graph, positions: list[np.ndarray], shape: tuple[int, int]
) -> tuple[Log, np.ndarray | None]:
    """Return a graph's rows without loops, and their marks. `positions` are those of each kind's nodes."""
    if (rows := graph.log) is None:
        *ends, weights = graph.edge_arrays()
    else:
        ends, weights = list(rows.ends), np.ones(rows.ends.shape[1]) if rows.weights is None else rows.weights
    places, kinds = np.empty(graph.n_nodes, np.int32), graph.kinds
    for side, found in enumerate(positions):
        own = np.arange(graph.n_nodes) if kinds is None else kinds.rows(side)
        places[own] = found[: len(own)]
    times, marks = (None, None) if rows is None else (rows.times, rows.marks)
    directed = graph.directed or kinds is not None
    log = Log(shape, kinds is None, directed, places[ends[0]], places[ends[1]], weights, times)
    kept = ends[0] != ends[1]
    return (log, marks) if kept.all() else (log.take(kept), None if marks is None else marks[kept])


def _in_units(log: Log, unit: float) -> Log:
    with np.errstate(over="ignore"):
        return replace(log, weights=(log.weights / unit).clip(1e-3, 1e3).astype(np.float32))


def _side_of(
    kinds: Kinds | None, features: FeaturesLike | None, fitted: list[bool] | None = None
) -> tuple[int, FeaturesLike | None]:
    """Tell which kind of node some features describe, and index them by its ids."""
    if kinds is None or features is None:
        return 0, features
    if not isinstance(features, pd.DataFrame | pd.Series):
        raise InputError(
            "With two kinds of node, features need ids. Give a table with the users' or items' ids."
        )
    table = pd.DataFrame(features)
    usual = [f"{name}{ending}" for name in kinds.names[::-1] for ending in (" id", "")]
    if table.index.name is None and (at := find_name(list(table.columns), [*usual, "id"])) is not None:
        table = table.set_index(table.columns[at])
    return fitted.index(True) if fitted and any(fitted) else kinds.side_of(table.index), table


def _without_edges(graph: Graph) -> Graph:
    """Keep the rest of a graph, which tells how the rows of a feature matrix are ordered."""
    bare = copy.copy(graph)
    bare.adjacency = sp.csr_array(graph.adjacency.shape)
    return bare


def _grown(adjacency: sp.csr_array, nodes: pd.Index, ids: pd.Index) -> Graph:
    """Return a graph with those of some ids that it lacks as further nodes."""
    new = ids[locate(nodes, ids) < 0]
    nodes, adjacency = nodes.append(new) if len(new) else nodes, adjacency.astype(float)
    adjacency.resize(len(nodes), len(nodes))
    return Graph.trusted(adjacency, nodes, directed=False)


def _side_graph(ids: pd.Index, given: object, name: str) -> Graph:
    """Return one kind's own graph: on these ids, in this order, and then on any others that it has."""
    if given is None:
        return Graph.trusted(sp.csr_array((len(ids), len(ids))), ids, directed=False)
    graph = as_graph(given)
    if not (shared := np.count_nonzero(locate(ids, graph.nodes) >= 0)):
        raise InputError(
            f"No id in the {name} graph is in the log. Its ids look like {examples(graph.nodes[:3])}, and "
            f"the log's like {examples(ids[:3])}.",
            file=graph.source,
        )
    note(f"The {name} graph has {graph.n_nodes:,} nodes, with {shared:,} of the log's {len(ids):,} ids.")
    nodes = _grown(sp.csr_array((len(ids), len(ids))), ids, graph.nodes).nodes
    edges, rows = graph.adjacency.maximum(graph.adjacency.T).tocoo(), locate(nodes, graph.nodes)
    adjacency = sp.csr_array((edges.data, (rows[edges.row], rows[edges.col])), (len(nodes), len(nodes)))
    return Graph.trusted(adjacency, nodes, directed=False)


def _side_weights(
    side: AttributedGraph, by_edges: str, by_features: str, seed: int
) -> tuple[dict[str, sp.csr_array], np.ndarray | None]:
    """Return the weights between one kind's nodes, under these names, and their features as unit vectors."""
    weights = {}
    if side.adjacency.nnz:
        weights[by_edges] = normalize(side.undirected(), "symmetric").astype(np.float32)
    if side.features is None:
        return weights, None
    basis = feature_basis(side.features, seed)
    dense = side.features if basis is None else side.features @ basis
    dense = np.asarray(dense if isinstance(dense, np.ndarray) else dense.toarray(), np.float32)
    vectors = unit_rows(dense - dense.mean(axis=0))
    return weights | {by_features: _nearest(vectors, seed)}, vectors


def _nearest(vectors: np.ndarray, seed: int) -> sp.csr_array:
    """Join each unit vector to its nearest, among all or, if there are very many, among a random sample."""
    pool = np.random.default_rng(seed).permutation(len(vectors))[: _MAX_COMPARISONS // len(vectors)]
    size, step, parts = min(_ALIKE + 1, len(pool)), max(1, _COMPARISONS_AT_ONCE // len(pool)), []
    for start in range(0, len(vectors), step):
        cosines = vectors[start : start + step] @ vectors[pool].T
        best = np.argpartition(-cosines, size - 1, axis=1)[:, :size]
        parts.append((pool[best], np.take_along_axis(cosines, best, axis=1).clip(0) ** 2))
    near, weights = map(np.concatenate, zip(*parts, strict=True))
    return neighbour_matrix(near, weights * (near != np.arange(len(near))[:, None]))
