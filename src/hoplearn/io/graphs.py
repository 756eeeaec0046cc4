"""Reading a graph, whatever its format."""

import re
from functools import partial
from pathlib import Path
from typing import Unpack

import numpy as np
import pandas as pd

from hoplearn.core.errors import InputError, check_choice
from hoplearn.core.files import PathLike, expanded
from hoplearn.core.modelfile import is_model_file
from hoplearn.core.notes import collect_notes, note
from hoplearn.core.wording import count
from hoplearn.graph.graph import Graph
from hoplearn.io import datasets, matrices, notations, sheets
from hoplearn.io.edges import table_graph, table_pairs
from hoplearn.io.folders import GraphSet, LabelRequest, LabelsAs, read_collection
from hoplearn.io.gml import read_gml
from hoplearn.io.labels import read_labels
from hoplearn.io.markup import read_markup
from hoplearn.io.node_link import read_node_link
from hoplearn.io.options import ReadOptions
from hoplearn.io.pajek import read_pajek
from hoplearn.io.records import Request
from hoplearn.io.schema import Names
from hoplearn.io.sources import Source, open_source
from hoplearn.io.tables import Column, TableSource

_READERS = {
    "gml": read_gml,
    "graphml": read_markup,
    "gexf": read_markup,
    "pajek": read_pajek,
    "json": read_node_link,
    "mtx": matrices.matrix_graph,
}
FORMATS = ("edges", "matrix", "neighbours", "sif", *_READERS, "npz")
_ENDINGS = {f".{name}": name for name in (*_READERS, "sif")} | {".paj": "pajek", ".adjlist": "neighbours"}
_OPENINGS = {
    "graphml": r"<(?:\?xml|!--|!DOCTYPE|(?:\w+:)?graphml|gexf)",
    "pajek": r"(?i)(?:[%#][^\r\n]*+\s*+)*+\*(?:vertices|network)\b",
    "gml": r'(?:#[^\r\n]*+\s*+|(?!graph\b)\w++\s++(?:"[^"]*+"|[\d.]++)\s*+){0,20}+graph\s*\[',
    "json": r"""\[?\s*\{\s*(?:["']|\d+:)""",
}
_OTHER_FORMATS = {".mat": "MATLAB", ".pkl": "pickle", ".gpickle": "pickle", ".dot": "DOT"}


def read_graph(
    path: TableSource,
    directed: bool | None = None,
    *,
    source: Column | None = None,
    target: Column | None = None,
    weight: Column | None = None,
    time: Column | None = None,
    two_mode: bool | None = None,
    format: str | None = None,
    node_id: str | None = None,
    costs: bool = False,
    edge_data: bool = False,
    columns: Names | None = None,
    **options: Unpack[ReadOptions],
) -> Graph:
    """Read a list of edges, a matrix, GML, GraphML, GEXF, Pajek, SIF, JSON, Matrix Market or npz.

    Parameters
    ----------
    path
        A file, ``"-"`` for standard input, a DataFrame, or a name: ``karate``, ``les-miserables``,
        ``football``, ``dolphins`` or ``cora``.
    directed
        By default, as the file says. A list of edges that does not say is undirected.
    source, target, weight, time
        Columns, by name or by number from 1. `weight` may be an attribute of edges, and it and `time` may
        be ``"none"``.
    two_mode
        Whether the two columns of a list of edges hold different kinds of node, such as users and items.
    format
        One of `FORMATS`, where the content leaves it open.
    node_id
        The attribute of nodes to take as their id; ``"id"`` for the file's own.
    costs
        Weights are lengths: of repeated edges the shortest counts, and 0 is refused.
    edge_data
        Keep the edges' other attributes, which only models of whole graphs read.
    columns
        Names to look for first: an earlier graph's ``columns``.
    **options
        See `hoplearn.io.options.ReadOptions`.

    Returns
    -------
    Graph
        Its ``counts`` say what became of each row, and its ``reading`` how the file was understood.

    Examples
    --------
    >>> read_graph("karate")
    Graph(34 nodes, 78 edges, undirected)
    """
    if format is not None:
        check_choice("format (--format)", format, FORMATS)
    request = Request(
        directed, source, target, weight, format, node_id, costs, columns, edge_data, time, two_mode
    )
    with collect_notes() as notes:
        graph = _load(path, request, options)
        if (counts := graph.counts) and counts.kept != counts.read:
            note(
                f"{count(counts.read, 'edge')} read: {count(counts.kept, 'distinct pair')} of nodes, "
                f"{count(counts.merged, 'repeat')} of a pair, {counts.skipped:,} skipped.",
                file=graph.source,
            )
    about = f"{graph.source}: "
    own = [sentence.removeprefix(about) for sentence in notes if sentence.startswith(about)]
    graph.reading = {**graph.reading, "notes": own}
    if isinstance(path, pd.DataFrame):
        graph.source = None
    return graph


def _load(path: TableSource, request: Request, options: ReadOptions) -> Graph:
    if isinstance(path, pd.DataFrame):
        return table_graph(path, request, options)
    if name := datasets.dataset_name(path):
        return _named_graph(name, request)
    if isinstance(path, str | Path) and len(str(path)) < 4096:
        _refuse_others(path)
    file = open_source(path)
    if request.format == "npz" or matrices.is_numpy(file):
        return matrices.matrix_graph(file, request)
    if sheets.is_binary(file):
        return table_graph(file, request, options)
    file.to_utf8(options.get("encoding"))
    kind = request.format or _format_of(file)
    if kind in _READERS:
        return _READERS[kind](file, request)
    if kind in ("neighbours", "sif"):
        return notations.neighbour_graph(file, request, options, is_sif=kind == "sif")
    return table_graph(file, request, options)


def read_graphs(path: PathLike, **options: Unpack[ReadOptions]) -> tuple[list[Graph], np.ndarray | None]:
    """Read many graphs, and their classes or numbers if they have any.

    Parameters
    ----------
    path
        A folder in the TU format (``NAME_A.txt``, ``NAME_graph_indicator.txt`` and so on), or a zip of
        one; a folder of graph files, with a table ``labels.csv`` of file and label, or with a subfolder
        for each class; or a single graph file.

    Returns
    -------
    graphs : list of Graph
    labels : numpy.ndarray or None
        Classes, or floats where the folder holds numbers: a column for each, if there are several.
    """
    found = read_graph_set(path, **options)
    if found.split is not None:
        note("read_graphs does not return the split; hoplearn.io.graphs.read_graph_set does.", file=path)
    return found.graphs, found.classes


def read_graph_set(
    path: PathLike,
    *,
    file: Column | None = None,
    label: Column | None = None,
    split: Column | None = None,
    labels_as: LabelsAs = None,
    columns: Names | None = None,
    **options: Unpack[ReadOptions],
) -> GraphSet:
    """Read what `read_graphs` does, and the split: a column of ``labels.csv``, or folders train and test.

    Parameters
    ----------
    file, label, split
        The columns of ``labels.csv``, by name or by number from 1. `label` may also number a column of
        ``NAME_graph_attributes.txt``.
    labels_as
        "classes", "numbers" or "nothing". By default, the folder's files and their values decide.
    columns
        Names to look for first: a model's ``columns_``.
    """
    check_choice("labels_as", labels_as, (None, "classes", "numbers", "nothing"))
    wanted = LabelRequest({"id": file, "label": label, "split": split}, columns or {}, labels_as)
    return read_collection(expanded(path), partial(read_graph, edge_data=True, **options), wanted, options)


def read_pairs(
    path: TableSource,
    *,
    source: Column | None = None,
    target: Column | None = None,
    columns: Names | None = None,
    **options: Unpack[ReadOptions],
) -> pd.DataFrame:
    """Read pairs of ids, in their order and with their repeats, as the columns source and target."""
    request = Request(source=source, target=target, weight="none", columns=columns)
    options["assume_header"] = options.get("assume_header") or False
    return table_pairs(path if isinstance(path, pd.DataFrame) else open_source(path), request, options)


def _format_of(file: Source) -> str | None:
    start = file.data[:20_000].decode(errors="ignore").lstrip()
    if matrices.is_market(file):
        return "mtx"
    found = next((kind for kind, opening in _OPENINGS.items() if re.match(opening, start)), None)
    return found or _ENDINGS.get(file.ending) or ("neighbours" if notations.has_marked_lists(file) else None)


def _refuse_others(path: str | Path) -> None:
    try:
        folder, model = Path(path).is_dir(), is_model_file(path)
    except OSError:
        return  # Opening the file gives the cause.
    if folder:
        raise InputError("this is a folder. Name one graph's file, or use read_graphs.", file=path)
    if model:
        raise InputError("this is a saved model, not a graph.", file=path)
    if kind := _OTHER_FORMATS.get(Path(path).suffix.lower()):
        raise InputError(f"{kind} files are not read. Export GraphML, npz or a list of edges.", file=path)


def _named_graph(name: str, request: Request) -> Graph:
    if name in datasets.BUNDLED:
        graph = datasets.bundled(name)
        graph.directed = bool(request.directed)
        if request.unweighted:
            graph.adjacency.data[:] = 1
        return graph
    edges, *others = datasets.fetch(name)
    if others:  # A citation lists the cited paper first.
        graph = _load(edges, Request(request.directed, source=2, target=1), {})
        graph.node_data["label"] = read_labels(others[0]).classes
    else:
        graph = _load(edges, request, {})
    graph.source, graph.reading = name, {**graph.reading, "credit": datasets.DOWNLOADS[name].credit}
    return graph
