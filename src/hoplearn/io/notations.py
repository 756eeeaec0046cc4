"""Graphs as programs print them: networkx's tuples and dictionaries, and lists of neighbours."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hoplearn.graph.graph import Graph
from hoplearn.graph.ids import in_node_order
from hoplearn.io.cells import read_rows
from hoplearn.io.codes import encode
from hoplearn.io.options import ReadOptions
from hoplearn.io.records import Edges, Request
from hoplearn.io.separators import sample_lines
from hoplearn.io.sources import Source

_TUPLE = r"\((?:[^()\r\n]++|\((?:[^()\r\n]++|\([^()\r\n]*+\))*+\))*+\)"
_QUOTED = r'"[^"\r\n]*+"'
_WHOLE_ID = rf"{_TUPLE}|{_QUOTED}|'[^'\r\n]*+'"
_LIST = re.compile(rf"\s*+({_WHOLE_ID}|[^,;\t]+?)\s*(?::(?=\s|$)|->|:(?=[^:]*$))(.*)")
_NEIGHBOUR = {
    True: re.compile(rf"(?:{_WHOLE_ID})(?![^\s,;])|[^\s,;][^,;\t]*"),
    False: re.compile(rf"(?:{_WHOLE_ID})(?!\S)|\S+"),
}
_WEIGHTED = re.compile(r"\(?'?(.+?)'?\s*[:=(,]\s*[\d.]+\)?")


def neighbour_graph(source: Source, request: Request, options: ReadOptions, is_sif: bool = False) -> Graph:
    """Read rows that each hold a node and then its neighbours. In Cytoscape's SIF, a kind lies between."""
    if is_sif or source.ending == ".adjlist":
        separator = "tab" if is_sif and b"\t" in source.data else "space"
        options = {**options, "separator": options.get("separator") or separator}
    if not is_sif and has_marked_lists(source, sure=True):
        rows = pa.array(_marked_lists(source), pa.list_(pa.string()))
    else:
        rows, _ = read_rows(_quoted_tuples(source), **options)
    widths = np.asarray(pc.list_value_length(rows))
    places = np.arange(widths.sum()) - np.repeat(np.cumsum(widths) - widths, widths)
    cells = rows.flatten()
    if is_sif:
        source.note("the kinds of edge, in the second column, are not used.")
        cells = pc.if_else(pa.array(places == 1), "", cells)
    (codes,), nodes = in_node_order(*encode([pa.chunked_array([cells])]))
    heads = codes[np.arange(len(codes)) - places]
    listed = (places > 0) & (codes >= 0) & (heads >= 0)
    edges = Edges(
        nodes, heads[listed], codes[listed], None, layout="SIF" if is_sif else "lists of neighbours"
    )
    return edges.build(source.name, request)


def plain_edges(source: Source) -> Source:
    """Rewrite networkx's rows, such as ``(0, 1) (0, 2) {'weight': 2}``, as those of a usual table."""
    lines = sample_lines(source.data)
    if not lines or not (attributes := re.search(r"\S([ ,;\t])\{(?:'.*)?\}$", lines[0])):
        return _quoted_tuples(source)
    mark, weighted = attributes[1].encode(), b"'weight': " in source.data
    if mark == b" " and len(re.sub(_TUPLE, "t", lines[0][: attributes.start(1)]).split()) > 2:
        raise source.error("ids hold spaces, so the columns are ambiguous. Write it with delimiter='\\t'.")

    def weight(dictionary: re.Match[bytes]) -> bytes:
        found = re.search(rb"'weight': (?:np\.\w+\()?([^,})]+)", dictionary[0])
        return mark + (found[1] if found else b"1") if weighted else b""

    return _quoted_tuples(replace(source, data=re.sub(mark + rb"\{[^\r\n]*", weight, source.data)))


def _quoted_tuples(source: Source) -> Source:
    """Put quotes round each cell that is a tuple, so that it stays one id."""
    lines = [line for line in sample_lines(source.data) if re.search(r"\([^()]*,", line)]
    if lines and all(re.fullmatch(_TUPLE + r",?\s*", line) for line in lines) and len(lines) > 1:
        raise source.error("each row is one tuple. Write an edge as two cells, without the brackets.")
    bare = re.sub(_TUPLE, "", lines[0]) if lines else ""
    mark = next((mark for mark in "\t;, " if mark in bare), None)
    if mark is None:
        return source
    cell = rf"{_QUOTED}|(?<![^\r\n{mark}]) ?({_TUPLE})(?![^\r\n{mark}])".encode()
    data = re.sub(cell, lambda it: b'"%s"' % it[1].replace(b'"', b'""') if it[1] else it[0], source.data)
    return replace(source, data=data)


def has_marked_lists(source: Source, sure: bool = False) -> bool:
    """Tell rows such as ``a: b c`` from edges between ids such as ``user:1`` or ``Alien: Covenant``.

    `sure` says that the rows are known to be lists of neighbours, with a mark or without.
    """
    sample = sample_lines(source.data)
    lines = [line.strip() for line in sample if _LIST.fullmatch(line)]
    if len(lines) <= 0.6 * len(sample) or "::" in lines[0]:
        return False
    rows = _split(lines)
    if any(re.search(r": \D", name) for row in rows for name in row[1:]):
        return False
    heads = {row[0] for row in rows}
    varied = sure or len({len(row) for row in rows}) > 1
    shared = bool(heads & {name for row in rows for name in row[1:]})
    if not all(re.search(r":(?:\s|$)|->", line) for line in lines):
        return varied and shared and len(heads) == len(rows)
    if not varied and all(len(line.split()) > 2 and line.split()[1] == "->" for line in lines):
        return "," in lines[0]  # Otherwise the arrows are a column in a list of edges.
    return varied or shared or not any(re.search(r"[,;]|[^:]\t", line) for line in lines)


def _marked_lists(source: Source) -> list[list[str]]:
    """Return each row's node, and then its neighbours."""
    lines = []
    for number, line in enumerate(re.split(r"\r\n|\r|\n", source.data.decode()), 1):
        if (line := line.strip()) and not re.match(r"[#%]+(?:\s|$)", line):
            if not _LIST.fullmatch(line):
                raise source.error("this row is not of the form NODE: NEIGHBOURS, like the others.", number)
            lines.append(line)
    header = re.search(r"(?i)[:>]\s*(?:neighbou?rs?|targets?|friends|links)$", lines[0])
    rows = _split(lines[bool(header) :])
    heads = {row[0] for row in rows}
    for name in (name for row in rows[:200] for name in row[1:] if name not in heads):
        if (found := _WEIGHTED.fullmatch(name)) and found[1] in heads:
            raise source.error(f"the neighbour {name!r} has a weight. Write rows of source, target, weight.")
    return rows


def _split(lines: list[str]) -> list[list[str]]:
    parts = [(found[1], found[2].strip()) for line in lines if (found := _LIST.fullmatch(line))]
    parts = [(head, re.sub(r"^\[(.*)\],?$|^\{(.*)\},?$", r"\1\2", rest)) for head, rest in parts]
    # Where commas part the neighbours, spaces belong to their names.
    commas = any(re.search(r"[,;\t]", re.sub(_WHOLE_ID, "", rest)) for _, rest in parts)
    commas = commas or any(" " in head and not re.fullmatch(_WHOLE_ID, head) for head, _ in parts)
    rows = ([head, *_NEIGHBOUR[commas].findall(rest)] for head, rest in parts)
    return [[name[1:-1] if name[0] == name[-1] in "'\"" else name.strip() for name in row] for row in rows]
