"""GML, as Newman, igraph, networkx, yEd, Cytoscape and Gephi write it.

networkx refuses repeated edges, as in Newman's football.gml, and text that is not ASCII. It is also 4.5
times slower.
"""

import re

from hoplearn.core.wording import shown
from hoplearn.graph.graph import Graph
from hoplearn.io.options import MAX_NESTING
from hoplearn.io.records import Attributes, Records, Request, as_number, unescape
from hoplearn.io.sources import Source

_GAP = r"(?:\s++|#[^\r\n]*+)*+"
_START = rf'{_GAP}(?:(?P<close>\])|(?P<key>[^\s\[\]"]++)(?:{_GAP}(?P<open>\[)|'
_END = r")|(?P<stray>\S+)|\Z)"
_TOKEN = re.compile(_START + r'\s*+(?P<value>"[^"]*+"|[^\s\[\]"]++)' + _END)
# Gephi writes a pair a line, and neither quotes ids nor escapes quotes.
_GEPHI_TOKEN = re.compile(
    _START.replace(f"{_GAP}(?P<open>", r"[ \t]*+[\r\n]\s*+(?P<open>")
    + r' (?P<value>"[^"\r\n]*+[\r\n][^"]*+"(?=[\r\n])|[^\r\n]*+)'
    + _END
)
_IDS = ("id", "source", "target")


def read_gml(source: Source, request: Request) -> Graph:
    """Read the one graph in a GML file. Nested attributes are named like ``graphics.x``."""
    text = source.text()
    gephi = bool(re.search(r'Creator "Gephi"\s.*?[\r\n] *node\s*[\r\n]', text[:500], re.DOTALL))
    records = Records(source, request)
    path: list[str] = []
    record: Attributes = {}
    repeats: dict[str, list[str]] = {}
    renamed: dict[str, str] = {}
    graphs, line, counted = 0, 1, 0
    for token in (_GEPHI_TOKEN if gephi else _TOKEN).finditer(text):
        close, key, opened, value, stray = token.groups()
        if value is not None:
            if len(path) > 1:
                name = key if len(path) == 2 else ".".join([*path[2:], key])
                value = value.strip() if gephi and name in _IDS else _value(value, name in (*_IDS, "label"))
                if name in record:
                    repeats.setdefault(name, [str(record[name])]).append(str(value))
                record[name] = value
            elif path == ["graph"] and key == "directed":
                records.directed = value.strip(' "').lower() in ("1", "true")
            elif path == ["graph"] and key.startswith("nameOf_"):  # A name that GML cannot spell.
                renamed[key.removeprefix("nameOf_")] = str(_value(value, is_id=True))
            continue
        line, counted = line + text.count("\n", counted, token.end()), token.end()
        if opened:
            path.append(key if len(path) > 1 else key.lower())
            graphs += path == ["graph"]
            if len(path) > MAX_NESTING:
                raise source.error(f"brackets nest deeper than the limit of {MAX_NESTING}.", line)
            if graphs > 1:
                raise source.error("a second graph starts here. Put each in a file of its own.", line)
        elif close and path:
            if repeats and len(path) == 2:  # A key that repeats is a list.
                record |= {name: "|".join(values) for name, values in repeats.items()}
                repeats.clear()
            if path == ["graph", "node"]:
                records.add_node(record.pop("id", record.get("label")), record, line)
            elif path == ["graph", "edge"]:
                own = record.pop("directed", None)
                ends = record.pop("source", None), record.pop("target", None)
                records.add_edge(*ends, record, None if own is None else own in (1, "1", "true"), line)
            record = {} if len(path) <= 2 else record
            path.pop()
        elif close or stray:
            raise source.error(
                f"{shown(close or stray)} is out of place. GML has pairs of key and value.", line
            )
    if path or not graphs:
        cause = "a bracket is not closed: the file is incomplete" if path else "there is no `graph [` block"
        raise source.error(f"{cause}. Export it again.")
    graph = records.build("GML", by_label=True)
    graph.node_data = graph.node_data.rename(columns=renamed)
    return graph


def _value(written: str, is_id: bool) -> int | float | str:
    written = written.strip()
    if len(written) > 1 and written[0] == written[-1] == '"':
        return unescape(written[1:-1])
    return written if is_id else as_number(written)
