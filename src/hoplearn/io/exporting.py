"""Graphs as Matrix Market (by SciPy), npz, GML, GraphML, GEXF and Pajek.

The last four are written here. For 88,000 edges networkx takes 1.25 s (GraphML) and 0.75 s (GEXF), against
0.05 s. Its GML also turns large integers into text, its GEXF misreads attributes such as "start", and its
Pajek escapes no quotes.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import IO

import numpy as np
import pandas as pd

from hoplearn.core.errors import InputError
from hoplearn.core.notes import note
from hoplearn.core.wording import shown
from hoplearn.graph.graph import Graph
from hoplearn.io.matrices import IDS_COMMENT

Writer = Callable[[Graph, IO[bytes]], None]
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# Few programs undo references in Pajek, so only what would be misread becomes one.
_NOT_PAJEK = r'["\x00-\x1f]|\\(?=\\|$)|&(?=#?\w+;)'
_XML_TYPES = {"b": "boolean", "i": "long", "u": "long", "f": "double"}
_MAX_COMMENT_LENGTH = 1000  # Matrix Market allows lines of 1,024 characters.


def _gml(graph: Graph) -> Iterator[str]:
    keys = _gml_keys(list(map(str, graph.node_data)))
    yield f"graph [\n  directed {graph.directed:d}"
    for key, name in zip(keys, map(str, graph.node_data), strict=True):
        if key != name:
            note(f"GML does not allow the attribute {shown(name)}, so other programs will see it as {key!r}.")
            yield f"  nameOf_{key} {_gml_value(name)}"
    for number, (node, values) in enumerate(zip(graph.nodes, _values(graph, _gml_value), strict=True)):
        data = "".join(f"    {keys[at]} {value}\n" for at, value in values.items())
        yield f"  node [\n    id {number}\n    label {_gml_value(str(node))}\n{data}  ]"
    for source, target, weight in _edges(graph):
        yield f"  edge [\n    source {source}\n    target {target}\n    weight {_gml_value(weight)}\n  ]"
    yield "]"


def _gml_keys(names: list[str]) -> list[str]:
    """Return distinct keys of ASCII letters, digits and underscores. The node's id has taken two."""
    keys: list[str] = []
    for name in names:
        key = re.sub(r"(?a)\W", lambda it: "_" if it[0].isascii() else f"u{ord(it[0]):04x}", name)
        key = key if key[:1].isalpha() and key not in ("id", "label") else f"node_{key}"
        while key in keys or (key != name and key in names):
            key += "_"
        keys.append(key)
    return keys


def _gml_value(value: object) -> str:
    if isinstance(value, int):
        return f"{value:d}"
    if isinstance(value, float):  # A real number needs a point, also before an exponent.
        return re.sub(r"^(-?\d+)E", r"\1.E", str(value).upper())
    return '"' + _escaped(str(value), r'["&]|[^ -~]') + '"'


def _graphml(graph: Graph) -> Iterator[str]:
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<graphml xmlns="http://graphml.graphdrawing.org/xmlns">'
    yield '<key id="weight" for="edge" attr.name="weight" attr.type="double"/>'
    for at, (name, kind) in enumerate(_attributes(graph)):
        yield f'<key id="d{at}" for="node" attr.name="{name}" attr.type="{kind}"/>'
    yield f'<graph edgedefault="{"directed" if graph.directed else "undirected"}">'
    ids = list(map(_xml, graph.nodes))
    for node, values in zip(ids, _values(graph, _xml), strict=True):
        data = "".join(f'<data key="d{at}">{value}</data>' for at, value in values.items())
        yield f'<node id="{node}">{data}</node>'
    for source, target, weight in _edges(graph):
        yield f'<edge source="{ids[source]}" target="{ids[target]}"><data key="weight">{weight}</data></edge>'
    yield "</graph>\n</graphml>"


def _gexf(graph: Graph) -> Iterator[str]:
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<gexf xmlns="http://www.gexf.net/1.2draft" version="1.2">'
    yield f'<graph defaultedgetype="{"directed" if graph.directed else "undirected"}">'
    yield '<attributes class="node">'
    for at, (name, kind) in enumerate(_attributes(graph)):
        yield f'<attribute id="{at}" title="{name}" type="{kind}"/>'
    yield "</attributes>\n<nodes>"
    ids = list(map(_xml, graph.nodes))
    label_at = next((at for at, name in enumerate(graph.node_data) if name == "label"), -1)
    for node, values in zip(ids, _values(graph, _xml), strict=True):
        label = f' label="{values[label_at]}"' if label_at in values else ""
        data = "".join(f'<attvalue for="{at}" value="{value}"/>' for at, value in values.items())
        yield f'<node id="{node}"{label}><attvalues>{data}</attvalues></node>'
    yield "</nodes>\n<edges>"
    for number, (source, target, weight) in enumerate(_edges(graph)):
        yield f'<edge id="{number}" source="{ids[source]}" target="{ids[target]}" weight="{weight}"/>'
    yield "</edges>\n</graph>\n</gexf>"


def _pajek(graph: Graph) -> Iterator[str]:
    yield f"*Vertices {graph.n_nodes}"
    for number, node in enumerate(graph.nodes, 1):
        yield f'{number} "{_escaped(str(node), _NOT_PAJEK)}"'
    yield "*Arcs" if graph.directed else "*Edges"
    yield from (f"{source + 1} {target + 1} {weight}" for source, target, weight in _edges(graph))


def _edges(graph: Graph) -> Iterator[tuple[int, int, float]]:
    return zip(*(part.tolist() for part in graph.edge_arrays()), strict=True)


def _attributes(graph: Graph) -> list[tuple[str, str]]:
    """Return the name and the XML type of each attribute."""
    return [(_xml(name), _XML_TYPES.get(one.dtype.kind, "string")) for name, one in graph.node_data.items()]


def _values(graph: Graph, spell: Callable[[object], str]) -> Iterator[dict[int, str]]:
    """Yield the attributes that each node has, by number."""
    for _, *values in graph.node_data.astype(object).itertuples(name=None):
        yield {at: spell(value) for at, value in enumerate(values) if pd.isna(value) is not True}


def _escaped(text: str, unsafe: str) -> str:
    return re.sub(unsafe, lambda match: f"&#{ord(match[0])};", text)


def _xml(value: object) -> str:
    if _NOT_XML.search(str(value)):
        raise InputError(f"XML cannot hold the control character in {shown(value)}. Write GML or CSV.")
    return str(value).lower() if isinstance(value, bool) else _escaped(str(value), '["&<>\t\r\n]')


def _lines(spell: Callable[[Graph], Iterable[str]]) -> Writer:
    return lambda graph, stream: stream.writelines(f"{line}\n".encode() for line in spell(graph))


def _market(graph: Graph, stream: IO[bytes]) -> None:
    from scipy.io import mmwrite

    ids, step = json.dumps(list(map(str, graph.nodes))), _MAX_COMMENT_LENGTH
    comment = "\n".join(IDS_COMMENT + ids[start : start + step] for start in range(0, len(ids), step))
    mmwrite(stream, graph.adjacency, comment, symmetry="general" if graph.directed else "symmetric")


def _npz(graph: Graph, stream: IO[bytes]) -> None:
    """Write what `scipy.sparse.load_npz` reads, with two arrays that it ignores."""
    matrix = graph.adjacency
    parts = {"data": matrix.data, "indices": matrix.indices, "indptr": matrix.indptr, "shape": matrix.shape}
    nodes = np.array(list(map(str, graph.nodes)))
    np.savez(stream, format=b"csr", _is_array=True, nodes=nodes, directed=graph.directed, **parts)


KEEP_ATTRIBUTES = (".gml", ".graphml", ".gexf")
WRITERS: dict[str, Writer] = {
    ".gml": _lines(_gml),
    ".graphml": _lines(_graphml),
    ".gexf": _lines(_gexf),
    ".net": _lines(_pajek),
    ".mtx": _market,
    ".npz": _npz,
}
