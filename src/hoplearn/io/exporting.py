"""Graphs as GML, GraphML, GEXF, Pajek, Matrix Market and npz."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any

import numpy as np
import pandas as pd

from hoplearn.core.errors import InputError
from hoplearn.core.wording import shown
from hoplearn.graph.graph import Graph
from hoplearn.io.matrices import IDS_COMMENT

Writer = Callable[[Graph, IO[bytes]], None]
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_XML_TYPES = {"b": "boolean", "i": "long", "u": "long", "f": "double"}


def _lines(spell: Callable[[Graph], Iterable[str]]) -> Writer:
    return lambda graph, stream: stream.writelines(f"{line}\n".encode() for line in spell(graph))


def _quoted(text: object) -> str:
    """Quote a text in plain ASCII, with references that GML, Pajek and XML all understand."""
    return '"' + re.sub(r'[^ -~]|["&<>\\]', lambda match: f"&#{ord(match[0])};", str(text)) + '"'


def _xml(text: object) -> str:
    if _NOT_XML.search(str(text)):
        raise InputError(f"XML cannot hold the control character in {shown(text)}. Write GML or CSV.")
    return _quoted(str(text).lower() if isinstance(text, bool) else text)


def _edges(graph: Graph) -> Iterator[tuple[int, int, float]]:
    return zip(*(part.tolist() for part in graph.edge_arrays()), strict=True)


def _nodes(graph: Graph) -> Iterator[tuple[Any, list[tuple[int, Any]]]]:
    """Yield each node's id, with the number and the value of each attribute that it has."""
    columns = [column.tolist() for _, column in graph.node_data.items()]
    for node, *values in zip(graph.nodes, *columns, strict=True):
        yield node, [(at, value) for at, value in enumerate(values) if pd.isna(value) is not True]


def _attributes(graph: Graph) -> list[tuple[int, str, str]]:
    kinds = [_XML_TYPES.get(dtype.kind, "string") for dtype in graph.node_data.dtypes]
    return [(at, _xml(name), kinds[at]) for at, name in enumerate(graph.node_data.columns)]


def _gml(graph: Graph) -> Iterator[str]:
    # The id is kept as the label, so attributes with these two names take others.
    keys = [re.sub(r"\W", "_", str(name), flags=re.ASCII) for name in graph.node_data.columns]
    keys = [key if key[:1].isalpha() and key not in ("id", "label") else f"node_{key}" for key in keys]
    yield f"graph [\n  directed {int(graph.directed)}"
    for number, (node, values) in enumerate(_nodes(graph)):
        pairs = "".join(f" {keys[at]} {_gml_value(value)}" for at, value in values)
        yield f"  node [ id {number} label {_quoted(node)}{pairs} ]"
    weighted = graph.weighted
    for source, target, weight in _edges(graph):
        yield f"  edge [ source {source} target {target}{f' weight {_gml_value(weight)}' * weighted} ]"
    yield "]"


def _gml_value(value: Any) -> str:
    if isinstance(value, float):  # GML's real numbers have a point, also before an exponent.
        return re.sub(r"^(-?\d+)E", r"\1.0E", repr(value).upper())
    return str(int(value)) if isinstance(value, int) else _quoted(value)


def _graphml(graph: Graph) -> Iterator[str]:
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<graphml xmlns="http://graphml.graphdrawing.org/xmlns">'
    yield '<key id="weight" for="edge" attr.name="weight" attr.type="double"/>'
    for at, name, kind in _attributes(graph):
        yield f'<key id="d{at}" for="node" attr.name={name} attr.type="{kind}"/>'
    yield f'<graph edgedefault="{"directed" if graph.directed else "undirected"}">'
    ids = [_xml(node) for node in graph.nodes]
    for node, (_, values) in zip(ids, _nodes(graph), strict=True):
        data = "".join(f'<data key="d{at}">{_xml(value)[1:-1]}</data>' for at, value in values)
        yield f"<node id={node}>{data}</node>"
    for source, target, weight in _edges(graph):
        yield f'<edge source={ids[source]} target={ids[target]}><data key="weight">{weight}</data></edge>'
    yield "</graph>\n</graphml>"


def _gexf(graph: Graph) -> Iterator[str]:
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<gexf xmlns="http://www.gexf.net/1.2draft" version="1.2">'
    yield f'<graph defaultedgetype="{"directed" if graph.directed else "undirected"}">'
    yield '<attributes class="node">'
    for at, name, kind in _attributes(graph):
        yield f'<attribute id="{at}" title={name} type="{kind}"/>'
    yield "</attributes>\n<nodes>"
    ids = [_xml(node) for node in graph.nodes]
    for node, (_, values) in zip(ids, _nodes(graph), strict=True):
        data = "".join(f'<attvalue for="{at}" value={_xml(value)}/>' for at, value in values)
        yield f"<node id={node}><attvalues>{data}</attvalues></node>"
    yield "</nodes>\n<edges>"
    for number, (source, target, weight) in enumerate(_edges(graph)):
        yield f'<edge id="{number}" source={ids[source]} target={ids[target]} weight="{weight}"/>'
    yield "</edges>\n</graph>\n</gexf>"


def _pajek(graph: Graph) -> Iterator[str]:
    yield f"*Vertices {graph.n_nodes}"
    yield from (f"{number} {_quoted(node)}" for number, node in enumerate(graph.nodes, 1))
    yield "*Arcs" if graph.directed else "*Edges"
    yield from (f"{source + 1} {target + 1} {weight}" for source, target, weight in _edges(graph))


def _market(graph: Graph) -> Iterator[str]:
    yield f"%%MatrixMarket matrix coordinate real {'general' if graph.directed else 'symmetric'}"
    yield IDS_COMMENT + json.dumps(list(map(str, graph.nodes)))
    yield f"{graph.n_nodes} {graph.n_nodes} {graph.n_edges}"
    for source, target, weight in _edges(graph):
        row, column = (source, target) if graph.directed else (target, source)  # The lower half.
        yield f"{row + 1} {column + 1} {weight}"


def _npz(graph: Graph, stream: IO[bytes]) -> None:
    """Write what `scipy.sparse.load_npz` reads, with two arrays that it ignores."""
    matrix = graph.adjacency
    parts = {"data": matrix.data, "indices": matrix.indices, "indptr": matrix.indptr, "shape": matrix.shape}
    nodes = np.array(list(map(str, graph.nodes)))
    np.savez(stream, format=b"csr", _is_array=True, nodes=nodes, directed=graph.directed, **parts)


WRITERS: dict[str, Writer] = {
    ".gml": _lines(_gml),
    ".graphml": _lines(_graphml),
    ".gexf": _lines(_gexf),
    ".net": _lines(_pajek),
    ".mtx": _lines(_market),
    ".npz": _npz,
}
