"""What every graph format is read into, and how that becomes a `Graph`."""

import html
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from hoplearn.core.errors import InputError
from hoplearn.core.memory import require_memory
from hoplearn.core.notes import note
from hoplearn.core.wording import count, examples, shown
from hoplearn.graph import names
from hoplearn.graph.graph import BadWeight, EdgeData, Graph
from hoplearn.io.options import MAX_EDGES, MAX_NODES, MAX_UNLISTED_NODES
from hoplearn.io.sources import Source

Attributes = dict[str, Any]

_EDGE_IDS = ("id", "key")  # networkx numbers the parallel edges of a multigraph by "key".


@dataclass(frozen=True)
class Request:
    """What the caller of `read_graph` asked for."""

    directed: bool | None = None
    source: str | int | None = None
    target: str | int | None = None
    weight: str | int | None = None
    format: str | None = None
    node_id: str | None = None
    costs: bool = False
    columns: Mapping[str, Sequence[str]] | None = None
    edge_data: bool = False
    time: str | int | None = None
    two_mode: bool | None = None
    #: Whether a column under an unusual name may be taken as the weights.
    guesses_weights: bool = True

    @property
    def unweighted(self) -> bool:
        """Whether the file's weights are to be ignored."""
        return isinstance(self.weight, str) and self.weight.lower() == "none"


@dataclass
class Edges:
    """Edges as positions in `nodes`.

    `directed` is what the file says: one answer, one for each edge, or None for a matrix, which is
    directed unless it is symmetric.
    """

    nodes: pd.Index
    rows: np.ndarray
    columns: np.ndarray
    weights: np.ndarray | None
    directed: bool | np.ndarray | None = False
    node_data: pd.DataFrame | None = None
    edge_data: pd.DataFrame | None = None
    lines: np.ndarray | None = None
    skipped: int = 0
    positional: bool = False
    layout: str = ""
    roles: dict[str, str] = field(default_factory=dict)

    def in_two_modes(self, first_mode: int) -> "Edges":
        """Return undirected edges between the first `first_mode` nodes and the others."""
        modes = np.where(np.arange(len(self.nodes)) < first_mode, 1, 2)
        return replace(self, directed=False, positional=False, node_data=pd.DataFrame({"mode": modes}))

    def build(self, name: str, request: Request) -> Graph:
        """Return the graph, with the account of how it was read."""
        if not len(self.nodes):
            raise InputError("the graph has no nodes.", file=name)
        if len(self.nodes) > MAX_NODES or len(self.rows) > MAX_EDGES:
            raise InputError(f"over the limit of {MAX_NODES:,} nodes or {MAX_EDGES:,} edges.", file=name)
        order: slice | np.ndarray = slice(None)
        rows, columns, directed = self.rows, self.columns, self.directed
        if isinstance(directed, np.ndarray):
            both_ways = np.flatnonzero(~directed & (rows != columns))
            directed = bool(directed.any())
            if directed and len(both_ways) and request.directed is not False:
                order = np.append(np.arange(len(rows)), both_ways)
                rows, columns = np.append(rows, columns[both_ways]), np.append(columns, rows[both_ways])
                n_edges = count(len(both_ways), "undirected edge")
                note(f"replaced {n_edges} by two directed edges each, as the graph is directed.", file=name)
        weights = None if self.weights is None or request.unweighted else self.weights[order]
        directed = directed if request.directed is None else request.directed
        try:
            graph = Graph.from_positions(
                self.nodes,
                rows,
                columns,
                weights,
                directed=directed,
                node_data=self.node_data,
                costs=request.costs,
            )
        except BadWeight as error:
            line = None if self.lines is None else int(self.lines[order][error.edge])
            raise InputError(f"{error} To ignore them, pass --weight none.", file=name, line=line) from None
        counts = graph.counts
        assert counts is not None
        graph.counts = replace(counts, read=counts.read + self.skipped, skipped=counts.skipped + self.skipped)
        if counts.skipped:
            note(f"left out {count(counts.skipped, 'edge')} of weight 0.", file=name)
        if self.edge_data is not None:
            graph.edge_data = EdgeData(np.stack([self.rows, self.columns]), self.edge_data)
        graph.source, graph.positional = name, self.positional
        graph.reading = {"read_as": self.layout, "columns": self.roles}
        return graph.find_kinds() if request.two_mode is not False else graph


class Records:
    """Nodes and edges that a file declares one by one, each with attributes."""

    def __init__(self, source: Source, request: Request) -> None:
        self.source, self.request = source, request
        self.nodes: dict[str, Attributes] = {}
        self.edges: list[tuple[str, str, Attributes, bool | None]] = []
        self.directed = False

    def add_node(self, node: object, attributes: Attributes, line: int | None = None) -> None:
        """Declare a node."""
        if node is None or not (node := clean_id(node)):
            raise self.source.error("a node has no id. Give it one.", line)
        if self.nodes.setdefault(node, attributes) is not attributes:
            raise self.source.error(f"two nodes have the id {shown(node)}. Give each its own.", line)

    def add_edge(
        self, source: Any, target: Any, attributes: Attributes, directed: bool | None, line: int | None = None
    ) -> None:
        """Declare an edge. With `directed` None, it follows the graph."""
        if source in (None, "") or target in (None, ""):
            raise self.source.error("an edge lacks its source or its target.", line)
        self.edges.append((source, target, attributes, directed))

    def build(self, layout: str, by_label: bool) -> Graph:
        """Return the graph. With `by_label`, labels are the ids wherever each node has its own."""
        declared = len(self.nodes)
        positions = {node: at for at, node in enumerate(self.nodes)}
        written = dict.fromkeys(end for edge in self.edges for end in edge[:2])
        found = {end: positions.setdefault(clean_id(end), len(positions)) for end in written}
        rows = np.array([found[edge[0]] for edge in self.edges], np.int64)
        columns = np.array([found[edge[1]] for edge in self.edges], np.int64)
        directed = np.array([self.directed if edge[3] is None else edge[3] for edge in self.edges], bool)
        attributes = [*self.nodes.values(), *[{}] * (len(positions) - declared)]
        edges = Edges(pd.Index(list(positions), dtype="str"), rows, columns, None, layout=layout)
        edges.directed = directed if len(directed) else self.directed
        if declared and len(positions) > declared:
            missing = examples(edges.nodes[declared:])
            self.source.note(f"added the nodes that edges name, but that are not declared: {missing}.")
        self._read_attributes(edges)
        edges.node_data = attribute_frame(attributes)
        name_nodes(edges, self.source, self.request.node_id, by_label)
        return edges.build(self.source.name, self.request)

    def _read_attributes(self, edges: Edges) -> None:
        """Give the edges their weights and, if they are asked for, their other attributes."""
        request = self.request
        present = list(dict.fromkeys(name for edge in self.edges for name in edge[2]))
        usual = ["weight", *names.COST, "value"] if request.costs else ["weight", "value"]
        at = names.find_name(present, usual if request.weight is None else [str(request.weight)])
        if at is None and request.weight is not None and not request.unweighted:
            message = f"no edge has the attribute {request.weight!r}. They have: {examples(present, 12)}."
            raise self.source.error(message)
        # Drawing programs give every edge a dozen attributes, such as graphics.fill.
        rest = [one for place, one in enumerate(present) if place != at and "." not in one]
        if request.edge_data and (kept := [one for one in rest if one not in _EDGE_IDS]):
            edges.edge_data = attribute_frame([edge[2] for edge in self.edges])[kept]
            rest = [one for one in rest if one in _EDGE_IDS]
        if rest:
            self.source.note(f"attributes of edges not used: {examples(rest, 8)}.")
        if at is None or request.unweighted:
            return
        name, weights = present[at], []
        for source, target, attributes, _ in self.edges:
            try:
                weights.append(float(attributes.get(name, 1)))
            except (ValueError, TypeError, OverflowError):
                raise self.source.error(
                    f"the edge from {shown(source)} to {shown(target)} has the {name} "
                    f"{shown(attributes[name])}, which is not a number. To ignore it, pass --weight none."
                ) from None
        edges.weights, edges.roles["weight"] = np.array(weights), name


def attribute_frame(attributes: list[Attributes]) -> pd.DataFrame:
    """Return a row per node or edge. Whole numbers stay whole beside gaps, and mixed columns become text."""
    present = list(dict.fromkeys(name for node in attributes for name in node))
    require_memory(8 * len(present) * len(attributes), "Holding the attributes", "Export fewer.")
    columns = {}
    for name in present:
        values = [node.get(name) for node in attributes]
        kinds = set(map(type, values))
        filled = kinds - {type(None)}
        if filled == {bool} or (filled == {int} and all(abs(one or 0) < 2**63 for one in values)):
            columns[name] = pd.array(values, None if filled != kinds else np.dtype(filled.pop()))
        elif filled <= {int, float} and filled != {int}:
            columns[name] = pd.array(values, np.dtype(float))
        else:
            columns[name] = pd.array([None if one is None else str(one) for one in values], "str")
    return pd.DataFrame(columns, index=pd.RangeIndex(len(attributes)))


def name_nodes(edges: Edges, source: Source, wanted: str | None, by_label: bool) -> None:
    """Take the ids from an attribute: the one wanted, else the label if no two nodes share one."""
    data = edges.node_data
    assert data is not None
    name = wanted or "label"
    if name == "id" or not (wanted or by_label):
        return
    if name not in data:
        if wanted:
            raise source.error(f"nodes have no attribute {name!r}. They have: {examples(['id', *data], 12)}.")
        return
    labels = pd.Index([clean_id(one) for one in data[name].astype(object).fillna("")], dtype="str")
    if labels.is_unique and (labels != "").all():
        edges.node_data = data.drop(columns=name)
        edges.nodes, edges.roles["id"] = labels, name
    elif wanted:
        raise source.error(f"the attribute {name!r} cannot be the id: it is missing or repeats.")
    else:
        source.note("some nodes' labels are missing or repeat, so the nodes keep the file's ids.")


def check_claim(source: Source, nodes: int, line: int | None = None) -> None:
    """Refuse a header that claims far more nodes than the file can describe."""
    if nodes > min(MAX_NODES, max(MAX_UNLISTED_NODES, len(source.data))):
        raise source.error(
            f"the header declares {nodes:,} nodes. The limit is {MAX_NODES:,}, or {MAX_UNLISTED_NODES:,} "
            "where the file has fewer bytes than nodes.",
            line,
        )


def clean_id(node: object) -> str:
    """Return an id without surrounding spaces, in Unicode's composed form."""
    return unicodedata.normalize("NFC", str(node).strip())


def as_number(text: str) -> int | float | str:
    """Return the number that a text spells, or the text if it is none or too long to hold exactly."""
    try:
        if text.lstrip("+-").isdecimal():
            return int(text) if len(text) < 19 else text
        return text if "_" in text else float(text)
    except ValueError:
        return text


def unescape(text: str) -> str:
    """Replace references such as ``&#233;`` and ``&amp;``, with which GML and Pajek spell characters."""

    def character(reference: re.Match[str]) -> str:
        """html.unescape drops control characters, and alone would also replace the &copy of an address."""
        code = int(reference[1] or 0)
        return chr(code) if 0 < code < 0xD800 else html.unescape(reference[0])

    return re.sub(r"&(?:#(\d{1,7})|#?\w{1,31});", character, text)
