"""Labels on one kind of a two-mode graph whose kinds share ids, as user 7 and movie 7 do.

The labelled kind keeps its ids and is answered for. Only the other has names such as ``movie:7``.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from hoplearn.core.errors import InputError
from hoplearn.gcn.attributed import AttributedGraph
from hoplearn.graph.graph import Graph
from hoplearn.graph.ids import locate, spelled
from hoplearn.graph.kinds import Kinds


def unlabelled_kind(graph: Graph, ids: pd.Index, table: str | None) -> str | None:
    """Return the kind that labelled ids are not, if the graph's names for its nodes do not match them."""
    if graph.kinds is None and table is not None:
        raise InputError("--table names a kind of node, but this graph has only one kind.")
    if graph.kinds is None or not graph.kinds.share_ids or (locate(graph.nodes, ids) >= 0).any():
        return None
    return graph.kinds.names[1 - graph.kinds.side_of(ids, table)]


def marked_kind(fitted: AttributedGraph) -> str | None:
    """Return the kind that a model's graph is `not_answering_for`, if there is one."""
    others = fitted.nodes.delete(fitted.positions)
    return str(others[0]).partition(":")[0] if len(others) else None


def with_marked_kind(graph: Graph, other: str | None) -> Graph:
    """Return a graph in which only the ids of the `other` kind bear its name."""
    if other is None:
        return graph
    if (kinds := graph.kinds) is None or other not in kinds.names:
        raise InputError(f"The model's graph has two kinds of node, and this graph lacks the kind {other}.")
    return Graph.trusted(graph.adjacency, _names(kinds, other), graph.directed)


def not_answering_for(graph: AttributedGraph, other: str | None) -> AttributedGraph:
    """Return a graph whose `given_nodes` lack a marked kind."""
    if other is None:
        return graph
    return replace(graph, positions=graph.positions[~spelled(graph.given_nodes).str.startswith(f"{other}:")])


def _names(kinds: Kinds, other: str) -> pd.Index:
    is_other = kinds.sides == kinds.names.index(other)
    marked = np.asarray(f"{other}:" + spelled(kinds.ids), object)
    return pd.Index(np.where(is_other, marked, np.asarray(kinds.ids, object))).infer_objects()
