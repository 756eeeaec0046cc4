"""Graphs from tables: lists of edges, lists of neighbours and adjacency matrices."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hoplearn.core.errors import InputError, examples
from hoplearn.graph import names
from hoplearn.graph.graph import Graph
from hoplearn.graph.ids import in_node_order
from hoplearn.io.adjacency import MOST_UNNAMED_COLUMNS, is_matrix, matrix_edges
from hoplearn.io.cells import read_rows
from hoplearn.io.codes import damaged_numbers, encode, near_twins
from hoplearn.io.grid import count
from hoplearn.io.headers import Hints
from hoplearn.io.options import ReadOptions
from hoplearn.io.records import Edges, Request
from hoplearn.io.sources import Source
from hoplearn.io.tables import Table, load_table

_NOT_ENDS = ("time", "timestamp", "date", "year", "edge id", "index", "row", "type", "relation", "key")


def load_edge_table(source: Source | pd.DataFrame, request: Request, options: ReadOptions) -> Table:
    """Read the table that holds a graph."""
    usual = [*names.SOURCE, *names.TARGET, *names.WEIGHT, *(names.COST if request.costs else ())]
    given = [name for name in (request.source, request.target, request.weight) if isinstance(name, str)]
    expected = {names.key(name) for name in usual + given if not name.isdecimal()}
    if isinstance(source, Source) and re.match(rb"(#.*\n)*\S+ \S+ \{.*\}\r?\n", source.data[:4096]):
        source = _without_dictionaries(source, options)
    return load_table(source, Hints(expected, None, False, False), options)


def table_graph(source: Source | pd.DataFrame, request: Request, options: ReadOptions) -> Graph:
    """Read a list of edges or an adjacency matrix, whichever the table is."""
    table = load_edge_table(source, request, options)
    ends_named = request.source is not None or request.target is not None
    as_matrix = request.format == "matrix" or (not request.format and not ends_named and is_matrix(table))
    if not as_matrix and options.get("header", options.get("assume_header")) is None:
        _refuse_sizes(table)
    edges = matrix_edges(table) if as_matrix else _listed_edges(table, request)
    edges.notes[:0] = table.notes
    # The file's bytes and cells are several times the size of the graph.
    table.grid.columns = []
    if isinstance(source, Source):
        source.data = b""
    return edges.build(table.name, request)


def end_columns(table: Table, request: Request) -> dict[str, int]:
    """Find the columns of the two ends, and of the weight if it is named."""
    if table.width < 2:
        raise table.error("an edge needs two columns, and only one was found. Check the separator.")
    given = {"source": request.source, "target": request.target, "weight": request.weight}
    if request.unweighted:
        del given["weight"]
    at = {role: table.column(wanted) for role, wanted in given.items() if wanted is not None}
    if len(set(at.values())) < len(at):
        raise table.error("one column is named for two roles. Give each its own.")
    weight = table.find(*(names.COST if request.costs else ()), *names.WEIGHT)
    usual = (*(names.find_ends(table.names) if table.has_header else (None, None)), weight)
    for role, column in zip(("source", "target", "weight"), usual, strict=True):
        if column is not None and column not in at.values():
            at.setdefault(role, column)
    if lacking := [role for role in ("source", "target") if role not in at]:
        spare = [column for column in table.spare(at, len(lacking)) if not _is_about_edges(table, column)]
        if len(spare) < len(lacking):
            spare = list(table.spare(at, len(lacking))) if len(lacking) == table.width == 2 else []
        if len(spare) < len(lacking):
            message = f"no column was found for the {lacking[-1]} among {examples(table.names, 12)}."
            raise table.error(f"{message} Name it with --{lacking[-1]}.")
        at |= zip(lacking, spare, strict=False)
    return {role: at[role] for role in given if role in at}


def _is_about_edges(table: Table, column: int) -> bool:
    """Tell a column that dates or numbers the edges from one that holds an end."""
    name = names.bare_key(table.names[column])
    if name == "id":
        return table.width > 2 and len(table.codes([column])[1]) == len(table)
    return name in map(names.key, _NOT_ENDS) or (table.has_header and table.kind(column) == "date")


def _listed_edges(table: Table, request: Request) -> Edges:
    if not table.has_header and table.width > MOST_UNNAMED_COLUMNS and request == Request(request.directed):
        raise table.error(
            f"{count(len(table), 'row')} of {table.width:,} cells are neither a square matrix nor a "
            "usual list of edges. If the first two columns are edges, pass --format edges."
        )
    at = end_columns(table, request)
    by_position = request.source is None and request.target is None and not table.has_header
    if by_position and _is_triples(table):
        at["target"] = 2
    if request.weight is None and "weight" not in at and (third := _third_column(table, at)) is not None:
        at["weight"] = third
    if request.weight is None and "weight" in at and table.blank(at["weight"]).all():
        del at["weight"]
    ends, nodes = in_node_order(*table.codes([at["source"], at["target"]]))
    notes = near_twins(nodes) + damaged_numbers(nodes)
    whole = (ends >= 0).all(axis=0)
    rows = table
    if not whole.all():
        notes += _incomplete(table, at, ends)
        rows, ends = table.take(whole), ends[:, whole]
    weights = _weights(rows, at["weight"], nodes, ends) if "weight" in at else None
    comments = "\n".join(table.grid.comments)
    edges = Edges(nodes, ends[0], ends[1], weights, lines=rows.lines, notes=notes)
    edges.skipped = len(table) - len(rows)
    edges.directed = bool(re.search(r"(?m)^(% asym\b|# Directed graph)", comments))
    if (column := table.find("type", "direction")) is not None and column not in at.values():
        codes, kinds = rows.codes([column])
        if len(kinds) and (words := kinds.astype(str).str.lower()).isin(["directed", "undirected"]).all():
            edges.directed, at["direction"] = np.append(words == "directed", False)[codes[0]], column
    if re.match(r"% bip\b", comments):
        edges = _two_modes(edges)
    edges.layout = f"list of edges, {table.layout}"
    edges.roles = {role: table.names[column] for role, column in at.items()}
    if (
        table.has_header
        and table.width > 2
        and request.source is None
        and None in names.find_ends(table.names)
    ):
        taken = ", ".join(f"{name!r} as {role}" for role, name in edges.roles.items())
        notes.append(f"by position, took {taken}. --source, --target and --weight name others.")
    if unused := [name for column, name in enumerate(table.names) if column not in at.values() and name]:
        hint = "" if "weight" in at or request.weight else " If one holds weights, name it with --weight."
        notes.append(f"{count(len(unused), 'column')} not used: {examples(unused, 5)}.{hint}")
    return edges


def _is_triples(table: Table) -> bool:
    """Recognise rows such as ``Ann knows Bob``: only the third column shares ids with the first."""
    if table.width < 3 or table.kind(1) != "text":
        return False
    first, middle, last = (set(table.take(slice(0, 5000)).text(column)) for column in range(3))
    return bool(first & last) and not middle & (first | last) and len(middle) < len(last)


def _refuse_sizes(table: Table) -> None:
    """Ask about a first row that gives the numbers of nodes and edges, as some programs write it."""
    if table.has_header or table.width < 2 or len(table) < 8:
        return
    nodes, edges = (table.take([0]).text(column)[0] for column in (0, 1))
    rest = table.take(slice(1, None))
    if edges == str(len(rest)) and nodes == str(len(rest.codes([0, 1])[1])):
        message = "this row may be an edge, or the numbers of nodes and edges. Pass --no-header or --header."
        raise table.error(message, 0)


def _third_column(table: Table, at: dict[str, int]) -> int | None:
    """Return the column after the ends, if it holds numbers and no name says otherwise."""
    third = max(at.values()) + 1
    if third >= table.width or table.find(*_NOT_ENDS, "id", "label") == third:
        return None
    if table.has_header and names.find_ends(table.names) != (None, None):
        return None  # A header with usual names would have one for weights too.
    first = table.take(slice(0, 200)).text(third)
    if table.kind(third) != "number" or all(re.fullmatch(r"\d{9,}", cell) for cell in first):
        return None  # Such large whole numbers are the times of edges.
    return third


def _incomplete(table: Table, at: dict[str, int], ends: np.ndarray) -> list[str]:
    """Account for rows without two ends. One that names a single node keeps that node."""
    named = (ends >= 0).sum(axis=0)
    if "weight" in at and (lost := (named == 1) & ~table.blank(at["weight"])).any():
        raise table.error(
            "this edge lacks one of its ends. Fill it in, or delete the row.", int(lost.argmax())
        )
    return [
        f"{count(int(rows.sum()), 'row')} with {words} (the first on line {table.lines[rows.argmax()]})."
        for rows, words in ((named == 1, "one id only, read as a node"), (named == 0, "no ids, left out"))
        if rows.any()
    ]


def _weights(table: Table, column: int, nodes: pd.Index, ends: np.ndarray) -> np.ndarray:
    try:
        return table.numbers(column)
    except InputError as error:
        source, target = nodes[ends[:, int(np.argmax(table.lines == error.line))]]
        cause = str(error).partition(f"line {error.line}: ")[2]
        edge = f"It is the weight of the edge from {str(source)!r} to {str(target)!r}"
        message = f"{cause} {edge}; --weight none ignores weights."
        raise InputError(message, file=error.file, line=error.line) from None


def _two_modes(edges: Edges) -> Edges:
    """KONECT numbers each side of a two-mode graph from 1, so the same id is two nodes."""
    (rows, left), (columns, right) = pd.factorize(edges.rows), pd.factorize(edges.columns)
    nodes = ("left:" + edges.nodes[left]).append("right:" + edges.nodes[right])
    data = pd.DataFrame({"mode": np.repeat([1, 2], [len(left), len(right)])})
    return replace(edges, nodes=nodes, rows=rows, columns=columns + len(left), node_data=data)


def _without_dictionaries(source: Source, options: ReadOptions) -> Source:
    """Rewrite networkx's rows, ``a b {'weight': 2}``, as plain ones."""
    data = source.to_utf8(options.get("encoding"))
    default = b" 1" if b"'weight': " in data else b""

    def plain(dictionary: re.Match[bytes]) -> bytes:
        weight = re.search(rb"'weight': (?:np\.\w+\()?([^,})]+)", dictionary[0])
        return b" " + weight[1] if weight else default

    return replace(source, data=re.sub(rb" \{[^\r\n]*", plain, data))


def neighbour_graph(source: Source, request: Request, options: ReadOptions) -> Graph:
    """Read rows that each hold a node and then its neighbours."""
    if source.ending == ".adjlist":
        options["separator"] = options.get("separator") or "space"
    cells, _ = read_rows(source, **options)
    codes, nodes = in_node_order(*encode([pa.chunked_array([cells.flatten()])]))
    widths = np.asarray(pc.list_value_length(cells))
    heads = np.repeat(np.cumsum(widths) - widths, widths)
    listed = (heads != np.arange(len(heads))) & (codes[0] >= 0) & (codes[0, heads] >= 0)
    edges = Edges(nodes, codes[0, heads[listed]], codes[0, listed], None, layout="lists of neighbours")
    return edges.build(source.name, request)
