"""GraphML and GEXF, of any version, read as a stream.

networkx refuses GEXF 1.3, and is over twice as slow.
"""

from collections.abc import Callable
from xml.parsers import expat

from hoplearn.graph.graph import Graph
from hoplearn.io.options import MAX_NESTING
from hoplearn.io.records import Attributes, Records, Request, as_number, clean_id
from hoplearn.io.sources import Source

#: What to do when an element closes.
Closer = Callable[[], object]
_NUMBERS = ("int", "integer", "long", "short", "byte", "float", "double")
_TRUTH = {"true": True, "1": True, "false": False, "0": False}
_DIRECTED = _TRUTH | {"directed": True, "undirected": False, "mutual": False}


def read_markup(source: Source, request: Request) -> Graph:
    """Read a GraphML or GEXF file. Nested graphs are flattened into one."""
    reader = _Reader(source, request)
    try:
        reader.parser.Parse(source.to_utf8().lstrip(), True)
    except expat.ExpatError as error:
        message = f"the XML is damaged or cut short ({expat.ErrorString(error.code)}). Export it again."
        raise source.error(message, error.lineno) from None
    return reader.records.build(reader.format, by_label=False)


class _Reader:
    """The two formats differ in little but their words, so one set of handlers serves both."""

    def __init__(self, source: Source, request: Request) -> None:
        self.source, self.records, self.format = source, Records(source, request), ""
        self.parser = expat.ParserCreate("utf-8")
        self.parser.buffer_text = True
        self.parser.StartElementHandler, self.parser.EndElementHandler = self.start, self.end
        self.parser.EntityDeclHandler = self.parser.AttlistDeclHandler = self.refuse_declarations
        self.texts: list[str] = []
        self.parser.CharacterDataHandler = self.texts.append
        self.closers: list[Closer | None] = []
        #: The open nodes and edges, innermost last.
        self.owners: list[tuple[str, Attributes]] = []
        self.keys: dict[tuple[str, str], tuple[str, str]] = {}
        self.defaults: dict[str, Attributes] = {"node": {}, "edge": {}}
        self.declaring: list[tuple[str, str]] = []
        self.domain = "node"
        self.directions: list[bool] = []
        self.graphs = 0
        self.labelling = False

    def refuse(self, message: str) -> None:
        raise self.source.error(message, self.parser.CurrentLineNumber)

    def refuse_declarations(self, *_: object) -> None:
        self.refuse(
            "XML entities and declarations are not read, as they can fill the memory. Remove the DOCTYPE."
        )

    def start(self, name: str, given: dict[str, str]) -> None:
        tag = name.rpartition(":")[2]
        if not self.closers:
            self.format = {"graphml": "GraphML", "gexf": "GEXF"}.get(tag, "")
            if not self.format:
                self.refuse(f"this XML is <{tag}>, not GraphML or GEXF.")
        elif len(self.closers) >= MAX_NESTING:
            self.refuse(f"elements nest deeper than the limit of {MAX_NESTING}.")
        if self.labelling:
            self.end_label()
        self.texts.clear()
        opener = _OPENERS.get(tag)
        self.closers.append(None if opener is None else opener(self, given))

    def end(self, _: str) -> None:
        if closer := self.closers.pop():
            closer()
        self.texts.clear()

    def graph(self, given: dict[str, str]) -> Closer:
        default = given.get("edgedefault") or given.get("defaultedgetype") or ""
        self.directions.append(_DIRECTED.get(default.lower(), self.records.directed))
        if len(self.directions) == 1:
            self.records.directed, self.graphs = self.directions[0], self.graphs + 1
            if self.graphs > 1:
                self.refuse("a second graph starts here. Put each in a file of its own.")
        return self.directions.pop

    def node(self, given: dict[str, str]) -> Closer:
        attributes = self.defaults["node"] | {name: given[name] for name in ("label",) if name in given}
        self.records.add_node(given.get("id"), attributes, self.parser.CurrentLineNumber)
        self.owners.append(("node", attributes))
        return self.owners.pop

    def edge(self, given: dict[str, str]) -> Closer:
        attributes = self.defaults["edge"] | {name: given[name] for name in ("weight",) if name in given}
        own = _DIRECTED.get((given.get("directed") or given.get("type") or "").lower())
        directed = self.directions[-1] if own is None and self.directions else own
        line = self.parser.CurrentLineNumber
        self.records.add_edge(given.get("source"), given.get("target"), attributes, directed, line)
        self.owners.append(("edge", attributes))
        return self.owners.pop

    def hyperedge(self, _: dict[str, str]) -> None:
        self.refuse("hyperedges are not supported. Make each a node, joined to its members.")

    def attributes(self, given: dict[str, str]) -> None:
        self.domain = given.get("class", "node")

    def key(self, given: dict[str, str]) -> Closer:
        domain = given.get("for", "all") if self.format == "GraphML" else self.domain
        key = given.get("id", "")
        name = given.get("attr.name") or given.get("title") or key
        kind = (given.get("attr.type") or given.get("type") or "").lower()
        self.declaring += [(owner, key) for owner in self.defaults if domain in (owner, "all")]
        self.keys |= dict.fromkeys(self.declaring, (name, kind))
        return self.declaring.clear

    def default(self, _: dict[str, str]) -> Closer:
        def keep() -> None:
            for owner, key in self.declaring:
                self.put((owner, self.defaults[owner]), key, self.text())

        return keep

    def data(self, given: dict[str, str]) -> Closer | None:
        return (lambda: self.put(self.owners[-1], given.get("key", ""), self.text())) if self.owners else None

    def attvalue(self, given: dict[str, str]) -> None:
        if self.owners:
            self.put(self.owners[-1], given.get("for") or given.get("id", ""), given.get("value", ""))

    def drawn_label(self, _: dict[str, str]) -> Closer | None:
        """Keep the text that yEd shows on a node. It comes before the label's own children."""
        self.labelling = bool(self.owners)
        return self.end_label

    def end_label(self) -> None:
        if self.labelling and self.text().strip():
            self.owners[-1][1].setdefault("label", self.text().strip())
        self.labelling = False

    def position(self, given: dict[str, str]) -> None:
        if self.owners and self.format == "GEXF":
            self.owners[-1][1].update(
                {f"viz.{axis}": as_number(given[axis]) for axis in "xyz" if axis in given}
            )

    def text(self) -> str:
        return "".join(self.texts)

    def put(self, owner: tuple[str, Attributes], key: str, text: str) -> None:
        name, kind = self.keys.get((owner[0], key), (key, ""))
        if word := text.strip():
            typed = as_number(word) if kind in _NUMBERS else clean_id(text)
            owner[1][name] = _TRUTH.get(word.lower(), text) if kind == "boolean" else typed


_OPENERS: dict[str, Callable[[_Reader, dict[str, str]], Closer | None]] = {
    "graph": _Reader.graph,
    "node": _Reader.node,
    "edge": _Reader.edge,
    "hyperedge": _Reader.hyperedge,
    "attributes": _Reader.attributes,
    "key": _Reader.key,
    "attribute": _Reader.key,
    "default": _Reader.default,
    "data": _Reader.data,
    "attvalue": _Reader.attvalue,
    "NodeLabel": _Reader.drawn_label,
    "position": _Reader.position,
}
