"""GraphML and GEXF, of any version. The two differ in little but their words.

networkx refuses GEXF 1.3, and is over twice as slow.
"""

from collections.abc import Iterator
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from hoplearn.core.memory import require_memory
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
    root = _parse(source)
    if root.tag not in _FORMATS:
        raise source.error(f"this XML is <{root.tag}>, not GraphML or GEXF.")
    if len(root.findall("graph")) > 1:
        raise source.error("there is a second graph. Put each in a file of its own.")
    if next(root.iter("hyperedge"), None) is not None:
        raise source.error("hyperedges are not supported. Make each a node, joined to its members.")
    records, node_keys, edge_keys = Records(source, request), _Keys(root, "node"), _Keys(root, "edge")
    records.directed = any(_direction(graph, False) for graph in root.findall("graph"))
    for element, directed in _members(root, False):
        if element.tag == "node":
            records.add_node(element.get("id"), node_keys.read(element, "label") | _drawing(element))
        else:
            own = _DIRECTED.get((element.get("directed") or element.get("type", "")).lower(), directed)
            records.add_edge(
                element.get("source"), element.get("target"), edge_keys.read(element, "weight"), own
            )
    root.clear()
    return records.build(_FORMATS[root.tag], by_label=False)


def _parse(source: Source) -> Element:
    """Return the tree, without the prefixes of tags. ElementTree's own parser would expand entities."""

    def refuse(*_: object) -> None:
        message = (
            "XML entities and declarations are not read, as they can fill the memory. Remove the DOCTYPE."
        )
        raise source.error(message, parser.CurrentLineNumber)

    require_memory(15 * len(source.data), f"Reading {source.name}", "Export a list of edges.")
    parser, builder = expat.ParserCreate("utf-8"), TreeBuilder()
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler, parser.buffer_text = builder.data, True
    parser.EntityDeclHandler = parser.AttlistDeclHandler = refuse
    try:
        parser.Parse(source.to_utf8().lstrip(), True)
    except expat.ExpatError as error:
        message = f"the XML is damaged or cut short ({expat.ErrorString(error.code)}). Export it again."
        raise source.error(message, error.lineno) from None
    level = [root := builder.close()]
    for _ in range(MAX_NESTING):
        for element in level:
            if ":" in element.tag:
                element.tag = element.tag.rpartition(":")[2]
        level = [child for element in level for child in element]
    if level:
        raise source.error(f"elements nest deeper than the limit of {MAX_NESTING}.")
    return root


def _members(parent: Element, directed: bool) -> Iterator[tuple[Element, bool]]:
    """Yield the nodes and edges at any depth, each with the direction of the graph around it."""
    for element in parent:
        if element.tag in ("node", "edge"):
            yield element, directed
        if len(element) > 1 or (len(element) and element[0].tag != "data"):
            yield from _members(element, _direction(element, directed))


def _direction(graph: Element, outer: bool) -> bool:
    return _DIRECTED.get((graph.get("edgedefault") or graph.get("defaultedgetype", "")).lower(), outer)


def _drawing(node: Element) -> Attributes:
    """Return where Gephi draws a node."""
    position = node.find("position")
    given = {} if position is None else position.attrib
    return {f"viz.{axis}": as_number(given[axis]) for axis in "xyz" if axis in given}


class _Keys:
    """The attributes that a file declares for its nodes, or for its edges."""

    def __init__(self, root: Element, owner: str) -> None:
        keys = [key for key in root.findall("key") if key.get("for", "all") in (owner, "all")]
        for group in root.findall("graph/attributes"):
            keys += list(group) if group.get("class", "node") == owner else []
        self.meanings: dict[str, tuple[str, str]] = {}
        self.defaults: Attributes = {}
        for key in keys:
            name = key.get("attr.name") or key.get("title") or key.get("id", "")
            self.meanings[key.get("id", "")] = name, (key.get("attr.type") or key.get("type", "")).lower()
            self._put(self.defaults, key.get("id", ""), key.findtext("default", ""))

    def read(self, element: Element, inline: str) -> Attributes:
        """Return an element's attributes. GEXF writes one of them `inline`."""
        attributes = self.defaults | ({inline: element.get(inline)} if inline in element.attrib else {})
        for child in element:
            if child.tag == "attvalues":
                for one in child:
                    self._put(attributes, one.get("for") or one.get("id", ""), one.get("value", ""))
            elif child.tag == "data" and not len(child):
                self._put(attributes, child.get("key", ""), child.text or "")
            elif child.tag == "data":  # yEd's drawing, with the text that it shows on a node.
                for label in child.iter("NodeLabel"):
                    if text := (label.text or "").strip():
                        attributes.setdefault("label", text)
        return attributes

    def _put(self, attributes: Attributes, key: str, text: str) -> None:
        name, kind = self.meanings.get(key, (key, ""))
        if word := text.strip():
            typed = as_number(word) if kind in _NUMBERS else clean_id(text)
            attributes[name] = _TRUTH.get(word.lower(), text) if kind == "boolean" else typed
