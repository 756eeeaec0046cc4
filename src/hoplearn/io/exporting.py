"""Graphs as GML, GraphML and GEXF (by networkx), Matrix Market and npz (by SciPy and NumPy), and Pajek."""

import json
import re
from collections.abc import Callable
from typing import IO

import numpy as np
import pandas as pd

from hoplearn.core.errors import InputError
from hoplearn.core.notes import note
from hoplearn.core.wording import shown
from hoplearn.graph.graph import Graph
from hoplearn.io.matrices import IDS_COMMENT

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# networkx gives attributes with these names a meaning of their own.
_GML_KEYS = ("id", "label")
_GEXF_KEYS = ("id", "key", "pid", "start", "end", "parents", "spells", "slices", "viz")
_MAX_COMMENT_LENGTH = 1000  # Matrix Market allows lines of 1,024 characters.


def _gml(graph: Graph, stream: IO[bytes]) -> None:
    import networkx

    def spell(name: str) -> str:
        """GML's keys hold only ASCII letters, digits and underscores, and start with a letter."""
        key = re.sub(r"\W", lambda it: "_" if it[0].isascii() else f"u{ord(it[0]):04x}", name, flags=re.ASCII)
        return key if key[:1].isalpha() and key not in _GML_KEYS else f"node_{key}"

    networkx.write_gml(_as_text(graph, spell).to_networkx(), stream)


def _graphml(graph: Graph, stream: IO[bytes]) -> None:
    import networkx

    networkx.write_graphml(_checked_for_xml(_as_text(graph, str)).to_networkx(), stream, prettyprint=False)


def _gexf(graph: Graph, stream: IO[bytes]) -> None:
    import networkx

    graph = _as_text(graph, lambda name: f"node_{name}" if name in _GEXF_KEYS else name)
    networkx.write_gexf(_checked_for_xml(graph).to_networkx(), stream, prettyprint=False)


def _as_text(graph: Graph, spell: Callable[[str], str]) -> Graph:
    """Return the graph with ids as text, and attributes as text or numbers under distinct, legal names."""
    columns: dict[str, pd.Series] = {}
    for name, values in graph.node_data.items():
        key = spell(str(name))
        while key in columns:
            key += "_"
        if key != str(name):
            note(f"the format does not allow the attribute {shown(name)}, so it is written as {key!r}.")
        columns[key] = values if values.dtype.kind in "biuf" else values.map(str, na_action="ignore")
    nodes = pd.Index(list(map(str, graph.nodes)), dtype="str")
    return Graph.trusted(graph.adjacency, nodes, graph.directed, pd.DataFrame(columns, graph.nodes))


def _checked_for_xml(graph: Graph) -> Graph:
    texts = graph.node_data.select_dtypes(exclude=["number", "bool"]).to_numpy().ravel()
    for text in (*graph.nodes, *graph.node_data.columns, *texts):
        if _NOT_XML.search(str(text)):
            raise InputError(f"XML cannot hold the control character in {shown(text)}. Write GML or CSV.")
    return graph


def _pajek(graph: Graph, stream: IO[bytes]) -> None:
    """Write by hand: networkx escapes neither quotes nor line breaks, and gives every node a place."""
    ids = (re.sub(r'["&\\\x00-\x1f]', lambda it: f"&#{ord(it[0])};", str(node)) for node in graph.nodes)
    edges = zip(*(part.tolist() for part in graph.edge_arrays()), strict=True)
    stream.write(f"*Vertices {graph.n_nodes}\n".encode())
    stream.writelines(f'{number} "{node}"\n'.encode() for number, node in enumerate(ids, 1))
    stream.write(b"*Arcs\n" if graph.directed else b"*Edges\n")
    stream.writelines(f"{source + 1} {target + 1} {weight}\n".encode() for source, target, weight in edges)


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


WRITERS: dict[str, Callable[[Graph, IO[bytes]], None]] = {
    ".gml": _gml,
    ".graphml": _graphml,
    ".gexf": _gexf,
    ".net": _pajek,
    ".mtx": _market,
    ".npz": _npz,
}
