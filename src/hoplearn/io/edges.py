"""Graphs from tables: lists of edges, lists of neighbours and adjacency matrices."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hoplearn.core.errors import InputError
from hoplearn.core.wording import count, examples
from hoplearn.graph import names
from hoplearn.graph.graph import Graph
from hoplearn.graph.ids import in_node_order
from hoplearn.io import notations, sheets
from hoplearn.io.adjacency import MOST_UNNAMED_COLUMNS, is_matrix, matrix_edges
from hoplearn.io.cells import read_rows
from hoplearn.io.codes import damaged_numbers, encode, near_twins
from hoplearn.io.edge_columns import edge_columns
from hoplearn.io.first_row import Hints
from hoplearn.io.grid import as_mask
from hoplearn.io.options import ReadOptions
from hoplearn.io.records import Edges, Request
from hoplearn.io.sources import Source
from hoplearn.io.tables import Table, load_table


def load_edge_table(source: Source | pd.DataFrame, request: Request, options: ReadOptions) -> Table:
    """Read the table that holds a graph."""
    usual = [*names.SOURCE, *names.TARGET, *names.WEIGHT, *(names.COST if request.costs else ())]
    given = [name for name in (request.source, request.target, request.weight) if isinstance(name, str)]
    expected = {names.key(name) for name in usual + given if not name.isdecimal()}
    if isinstance(source, Source) and not (sheets.is_workbook(source) or sheets.is_parquet(source)):
        source.to_utf8(options.get("encoding"))
        source = notations.plain_edges(source)
    return load_table(source, Hints(expected, None, False, False), options)


def table_graph(source: Source | pd.DataFrame, request: Request, options: ReadOptions) -> Graph:
    """Read a list of edges or an adjacency matrix, whichever the table is."""
    table = load_edge_table(source, request, options)
    _drop_commented_edges(table)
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


def _listed_edges(table: Table, request: Request) -> Edges:
    if not table.has_header and table.width > MOST_UNNAMED_COLUMNS and request == Request(request.directed):
        raise table.error(
            f"{count(len(table), 'row')} of {table.width:,} cells are neither a square matrix nor a "
            "usual list of edges. If the first two columns are edges, pass --format edges."
        )
    at = edge_columns(table, request)
    ends, nodes = in_node_order(*table.codes([at["source"], at["target"]]))
    if not table.has_header and table.width > 2 and request == Request(request.directed):
        _refuse_neighbours(table, nodes)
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


def _refuse_neighbours(table: Table, nodes: pd.Index) -> None:
    """Ask about rows of several lengths whose third cells name nodes too."""
    ragged = table.kind(2) == "text" and table.blank(table.width - 1).any()
    if ragged and table.codes([2])[1].isin(nodes).mean() > 0.5:
        raise table.error("these may be lists of neighbours. Pass --format neighbours or --format edges.")


def _drop_commented_edges(table: Table) -> None:
    """Leave out rows such as ``#2 3`` where ids are otherwise numbers. Among names, ``#2`` is an id."""
    cells = table.cells(0)
    if table.grid.separator and pc.any(marked := pc.starts_with(cells, "#")).as_py():
        others = cells.filter(pc.invert(marked))
        if 2 * len(others) > len(cells) and pc.all(pc.utf8_is_decimal(others)).as_py():
            table.grid = table.grid.take(~as_mask(marked), "comment line")


def _refuse_sizes(table: Table) -> None:
    """Ask about a first row that gives the numbers of nodes and edges, as some programs write it."""
    if table.has_header or table.width < 2 or len(table) < 8:
        return
    nodes, edges = (table.take([0]).text(column)[0] for column in (0, 1))
    rest = table.take(slice(1, None))
    if edges == str(len(rest)) and nodes == str(len(rest.codes([0, 1])[1])):
        message = "this row may be an edge, or the numbers of nodes and edges. Pass --no-header or --header."
        raise table.error(message, 0)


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


def neighbour_graph(source: Source, request: Request, options: ReadOptions) -> Graph:
    """Read rows that each hold a node and then its neighbours."""
    if source.ending == ".adjlist":
        options["separator"] = options.get("separator") or "space"
    if notations.has_marked_lists(source, sure=True):
        cells = pa.array(notations.marked_lists(source), pa.list_(pa.string()))
    else:
        cells, _ = read_rows(notations.quoted_tuples(source), **options)
    codes, nodes = in_node_order(*encode([pa.chunked_array([cells.flatten()])]))
    widths = np.asarray(pc.list_value_length(cells))
    heads = np.repeat(np.cumsum(widths) - widths, widths)
    listed = (heads != np.arange(len(heads))) & (codes[0] >= 0) & (codes[0, heads] >= 0)
    edges = Edges(nodes, codes[0, heads[listed]], codes[0, listed], None, layout="lists of neighbours")
    return edges.build(source.name, request)
