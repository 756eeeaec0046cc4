"""GraphML and GEXF, of any version, read as a stream.

networkx refuses GEXF 1.3, and is over twice as slow. Building an ElementTree first takes 60% longer.
"""

from typing import NoReturn
from xml.parsers import expat

from hoplearn.graph.graph import Graph
from hoplearn.io.options import MAX_NESTING
from hoplearn.io.records import Attributes, Records, Request, as_number, clean_id
from hoplearn.io.sources import Source

_FORMATS = {"graphml": "GraphML", "gexf": "GEXF"}
_NUMBERS = ("int", "integer", "long", "short", "byte", "float", "double")
_TRUTH = {"true": True, "1": True, "false": False, "0": False}
_DIRECTED = _TRUTH | {"directed": True, "undirected": False, "mutual": False}


def read_markup(source: Source, request: Request) -> Graph:
    """Read a GraphML or GEXF file. Nested graphs are flattened into one."""
    reader = _Reader(source, request)
    try:
        reader.parser.Parse(source.to_utf8().lstrip(), True)
    except expat.ExpatError as error:
        message = f"the XML is damaged or incomplete ({expat.ErrorString(error.code)}). Export it again."
        raise source.error(message, error.lineno) from None
    return reader.records.build(reader.format, by_label=False)


class _Reader:
    """The two formats differ in little but their words, so one pair of handlers serves both."""

    def __init__(self, source: Source, request: Request) -> None:
        self.records, self.format, self.depth, self.graphs = Records(source, request), "", 0, 0
        self.texts: list[str] = []
        #: The open graphs' directions, and the open nodes and edges, innermost last.
        self.directions = [False]
        self.owners: list[tuple[str, Attributes]] = []
        #: The name and the type that each key stands for, in nodes and in edges.
        self.meanings: dict[tuple[str, str], tuple[str, str]] = {}
        self.defaults: dict[str, Attributes] = {"node": {}, "edge": {}}
        #: The latest tag and key, and whether that is declared for nodes, edges or all.
        self.latest, self.key, self.domain = "", "", "node"
        self.parser = expat.ParserCreate("utf-8")
        self.parser.StartElementHandler, self.parser.EndElementHandler = self.start, self.end
        self.parser.CharacterDataHandler, self.parser.buffer_text = self.texts.append, True
        self.parser.EntityDeclHandler = self.parser.AttlistDeclHandler = self.refuse_declarations

    def refuse(self, message: str) -> NoReturn:
        raise self.records.source.error(message, self.parser.CurrentLineNumber)

    def refuse_declarations(self, *_: object) -> None:
        self.refuse("XML entities are not read, as they can fill the memory. Remove the DOCTYPE.")

    def start(self, name: str, given: dict[str, str]) -> None:
        tag, line = name.rpartition(":")[2], self.parser.CurrentLineNumber
        self.latest, self.depth = tag, self.depth + 1
        if self.depth > MAX_NESTING:
            self.refuse(f"elements nest deeper than the limit of {MAX_NESTING}.")
        match tag:
            case _ if self.depth == 1:
                self.format = _FORMATS.get(tag) or self.refuse(f"this XML is <{tag}>, not GraphML or GEXF.")
            case "edge":
                stated = given.get("directed") or given.get("type", "")
                own = _DIRECTED.get(stated.lower(), self.directions[-1])
                attributes = self.open(tag, given, "weight")
                self.records.add_edge(given.get("source"), given.get("target"), attributes, own, line)
            case "node":
                self.records.add_node(given.get("id"), self.open(tag, given, "label"), line)
            case "data" | "default" | "NodeLabel":
                self.key = given.get("key", self.key)
                self.texts.clear()
            case "attvalue" if self.owners:
                self.put(*self.owners[-1], given.get("for") or given.get("id", ""), given.get("value", ""))
            case "position" if self.owners and self.format == "GEXF":
                self.owners[-1][1].update({f"viz.{x}": as_number(given[x]) for x in "xyz" if x in given})
            case "attributes":
                self.domain = given.get("class", "node")
            case "key" | "attribute":
                self.declare(given)
            case "graph":
                self.open_graph(given.get("edgedefault") or given.get("defaultedgetype", ""))
            case "hyperedge":
                self.refuse("hyperedges are not supported. Make each a node, joined to its members.")

    def end(self, name: str) -> None:
        self.depth -= 1
        match name.rpartition(":")[2]:
            case "node" | "edge":
                self.owners.pop()
                self.texts.clear()
            case "data" if self.owners and self.latest == "data":  # Not a drawing, which has elements inside.
                self.put(*self.owners[-1], self.key, "".join(self.texts))
            case "default":
                for owner in self.declared_for():
                    self.put(owner, self.defaults[owner], self.key, "".join(self.texts))
            case "NodeLabel" if self.owners and (label := "".join(self.texts).strip()):
                self.owners[-1][1].setdefault("label", label)  # The text that yEd shows on a node.
            case "graph":
                self.directions.pop()

    def open(self, owner: str, given: dict[str, str], inline: str) -> Attributes:
        """Start the attributes of a node or an edge. GEXF writes one of them `inline`."""
        attributes = self.defaults[owner] | ({inline: given[inline]} if inline in given else {})
        self.owners.append((owner, attributes))
        return attributes

    def open_graph(self, direction: str) -> None:
        self.directions.append(_DIRECTED.get(direction.lower(), self.directions[-1]))
        if len(self.directions) == 2:
            self.records.directed, self.graphs = self.directions[-1], self.graphs + 1
        if self.graphs > 1:
            self.refuse("a second graph starts here. Put each in a file of its own.")

    def declare(self, given: dict[str, str]) -> None:
        self.key = given.get("id", "")
        self.domain = given.get("for", "all") if self.format == "GraphML" else self.domain
        name = given.get("attr.name") or given.get("title") or self.key
        for owner in self.declared_for():
            self.meanings[owner, self.key] = name, (given.get("attr.type") or given.get("type", "")).lower()

    def declared_for(self) -> list[str]:
        return [owner for owner in self.defaults if self.domain in (owner, "all")]

    def put(self, owner: str, attributes: Attributes, key: str, text: str) -> None:
        name, kind = self.meanings.get((owner, key), (key, ""))
        if word := text.strip():
            typed = as_number(word) if kind in _NUMBERS else clean_id(text)
            attributes[name] = _TRUTH.get(word.lower(), text) if kind == "boolean" else typed
