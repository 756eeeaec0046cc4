"""Graphs from tables: lists of edges and adjacency matrices."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from hoplearn.core.errors import InputError
from hoplearn.core.wording import count
from hoplearn.graph import names
from hoplearn.graph.graph import EdgeLog, Graph
from hoplearn.graph.ids import in_node_order
from hoplearn.graph.kinds import Kinds
from hoplearn.io import notations, roles, sheets
from hoplearn.io.adjacency import matrix_edges
from hoplearn.io.codes import note_damaged_numbers, note_near_twins
from hoplearn.io.edge_times import read_times
from hoplearn.io.ends import edge_columns
from hoplearn.io.first_row import MAX_EDGE_COLUMNS
from hoplearn.io.options import ReadOptions
from hoplearn.io.records import Edges, Request
from hoplearn.io.schema import Columns, Names, expected_names
from hoplearn.io.sources import Source
from hoplearn.io.tables import Table, read_table
from hoplearn.io.two_mode import find_user_and_item, is_two_mode, two_mode_ends
from hoplearn.io.wild import describe_wild, find_wild


def _read_edge_table(source: Source | pd.DataFrame, request: Request, options: ReadOptions) -> Table:
    """Read the table that holds a graph, or pairs of its nodes."""
    schema = [roles.SOURCE, roles.TARGET, roles.WEIGHT.also(*names.COST) if request.costs else roles.WEIGHT]
    schema += [roles.USER, roles.ITEM]
    given = {"source": request.source, "target": request.target, "weight": request.weight}
    if isinstance(source, Source) and not sheets.is_binary(source):
        source.to_utf8(options.get("encoding"))
        source = notations.plain_edges(source)
    table = read_table(source, expected_names(schema, given, request.columns), **options)
    return _without_commented_edges(table)


def table_graph(source: Source | pd.DataFrame, request: Request, options: ReadOptions) -> Graph:
    """Read a list of edges or an adjacency matrix, whichever the table is."""
    table = _read_edge_table(source, request, options)
    is_listed = request.format == "edges" or request.source is not None or request.target is not None
    is_matrix = request.format == "matrix"
    if (is_matrix or not is_listed) and (edges := matrix_edges(table, is_certain=is_matrix)) is not None:
        return edges.build(table.name, request)
    is_bare_file = isinstance(source, Source) and not table.has_header
    if is_bare_file and options.get("header", options.get("assume_header")) is None:
        _refuse_sizes(table)
    may_be_other = is_bare_file and not is_listed and request.weight is None
    if may_be_other and table.width > MAX_EDGE_COLUMNS:
        raise table.error(
            f"{count(len(table), 'row')} of {table.width:,} cells are neither a square matrix nor a "
            "usual list of edges. If the first two columns are edges, pass --format edges."
        )
    may_list_neighbours = may_be_other and table.width > 2
    return _listed_graph(table, request, source if isinstance(source, Source) else None, may_list_neighbours)


def frame_graph(
    frame: pd.DataFrame,
    costs: bool = False,
    edge_data: bool = False,
    two_mode: bool | None = None,
    columns: Names | None = None,
) -> Graph:
    """Read a DataFrame that is known to list edges. An index without a name is no column."""
    if frame.empty:
        return Graph.from_edges([], [])
    table = read_table(frame if any(frame.index.names) else frame.reset_index(drop=True))
    request = Request(costs=costs, columns=columns, edge_data=edge_data, two_mode=two_mode)
    graph = _listed_graph(table, replace(request, guesses_weights=False))
    graph.source = None
    return graph


def _listed_graph(
    table: Table, request: Request, file: Source | None = None, may_list_neighbours: bool = False
) -> Graph:
    try:
        time, times, time_error = *read_times(table, request), None
    except InputError as error:
        if request.time is not None:
            raise
        time, times, time_error = [], None, InputError(f"{error} To ignore the times, pass --time none.")
    found = edge_columns(table, request, with_split=True, time=time)
    if (marks := roles.read_marks(found)) is not None:
        table.note(f"the column {table.names[found['split']]!r} is a split. Only links and embed use it.")
    ends, nodes, kinds = _ends(found, request)
    edges = _listed_edges(found, request, ends, nodes)
    if may_list_neighbours:
        _refuse_neighbours(table, nodes)
    # The file's bytes and cells are several times the size of the graph.
    table.columns = []
    if file is not None:
        file.data = b""
    graph = edges.build(table.name, request)
    graph.columns, graph.kinds, graph.time_error = found.names(), kinds, time_error
    if times is not None or marks is not None:
        log = EdgeLog(ends, None, times, marks)
        log = replace(log.take(ends.min(axis=0) >= 0) if edges.skipped else log, weights=edges.weights)
        graph.log = log if log.weights is None or log.weights.all() else log.take(log.weights > 0)
    return graph


def _ends(found: Columns, request: Request) -> tuple[np.ndarray, pd.Index, Kinds | None]:
    """Return the positions of each row's two nodes, or -1; the nodes; and their kinds, if there are two."""
    table, columns, two_mode = found.table, [found["source"], found["target"]], request.two_mode
    if two_mode is None:
        are_user_and_item = set(columns) == set(find_user_and_item(table) or ())
        two_mode = are_user_and_item or _is_konect_two_mode(table) or None
    if not two_mode:
        ends, nodes = in_node_order(*table.codes(columns))
        is_open = two_mode is None and not (request.costs or request.edge_data)
        if not (is_open and is_two_mode(table, columns, ends, nodes)):
            return ends, nodes, None
    ends, kinds = two_mode_ends(table, columns)
    return ends, kinds.nodes, kinds


def _is_konect_two_mode(table: Table) -> bool:
    return bool(re.match(r"% bip\b", "\n".join(table.comments)))


def table_pairs(source: Source | pd.DataFrame, request: Request, options: ReadOptions) -> pd.DataFrame:
    """Read the two ends of each row, as the columns source and target."""
    found = edge_columns(_read_edge_table(source, request, options), request)
    return pd.DataFrame({role: found.table.ids(found[role]) for role in ("source", "target")})


def _listed_edges(found: Columns, request: Request, ends: np.ndarray, nodes: pd.Index) -> Edges:
    table = rows = found.table
    note_near_twins(nodes, table.name)
    note_damaged_numbers(nodes, table.name)
    weighted = "weight" in found and not table.is_empty(found["weight"])
    if ends.min() < 0:
        _account_for_gaps(found, ends)
        whole = ends.min(axis=0) >= 0
        rows, ends = table.take(whole), ends[:, whole]
    weights = _weights(rows, found["weight"], nodes, ends) if weighted else None
    edges = Edges(nodes, ends[0], ends[1], weights, lines=rows.lines, skipped=len(table) - len(rows))
    if request.edge_data and found.rest:
        edges.edge_data = pd.DataFrame({table.names[at]: _attribute(rows, at) for at in found.rest})
    edges.layout = f"list of edges, {table.layout}"
    edges.roles = {role: table.names[at] for role, (at,) in sorted(found.positions.items())}
    if _is_konect_two_mode(table):  # As in a two-mode Pajek file.
        edges.node_data = pd.DataFrame({"mode": 1 + np.isin(np.arange(len(nodes)), ends[1])})
    edges.directed = bool(re.search(r"(?m)^(% asym\b|# Directed graph)", "\n".join(table.comments)))
    if "direction" in found:
        codes, words = rows.codes([found["direction"]])
        edges.directed = np.append(words.astype(str).str.lower() == "directed", False)[codes[0]]
    return edges


def _attribute(table: Table, column: int) -> pd.Series:
    """Return numbers or text. Whole numbers stay whole, to match the same category in a file with text."""
    if table.kind(column) == "number":
        return pd.Series(table.numbers(column, missing=True)).convert_dtypes()
    return pd.Series(table.text(column), dtype=object).mask(table.blank(column))


def _refuse_neighbours(table: Table, nodes: pd.Index) -> None:
    """Ask about rows of several lengths whose third cells name nodes too."""
    ragged = table.kind(2) == "text" and table.blank(table.width - 1).any()
    if ragged and table.codes([2])[1].isin(nodes).mean() > 0.5:
        raise table.error(
            "each row may be a node and its neighbours (an adjacency list), or one edge. "
            "Pass --format neighbours or --format edges."
        )


def _without_commented_edges(table: Table) -> Table:
    """Leave out rows such as ``#2 3`` where ids are otherwise numbers. Among names, ``#2`` is an id."""
    if table.separator and pc.any(marked := pc.starts_with(table.cells(0), "#")).as_py():
        others = table.cells(0).filter(pc.invert(marked))
        if 2 * len(others) > len(table) and pc.all(pc.utf8_is_decimal(others)).as_py():
            return table.without(np.asarray(marked, bool), "commented edge")
    return table


def _refuse_sizes(table: Table) -> None:
    """Ask about a first row that gives the numbers of nodes and edges, as some programs write it."""
    if table.width < 2 or len(table) < 8:
        return
    nodes, edges = (table.head(1).text(column)[0] for column in (0, 1))
    rest = table.take(slice(1, None))
    if edges == str(len(rest)) and nodes == str(len(rest.codes([0, 1])[1])):
        message = "this row may be an edge, or the numbers of nodes and edges. Pass --no-header or --header."
        raise table.error(message, 0)


def _account_for_gaps(found: Columns, ends: np.ndarray) -> None:
    """Note the rows without two ends. One that names a single node keeps that node."""
    table, named = found.table, (ends >= 0).sum(axis=0)
    if "weight" in found and (lost := (named == 1) & ~table.blank(found["weight"])).any():
        message = "this edge has no source or no target. Fill it in, or delete the row."
        raise table.error(message, int(lost.argmax()))
    for rows, words in ((named == 1, "one id only, read as a node"), (named == 0, "no ids, left out")):
        if rows.any():
            number, line = count(int(rows.sum()), "row"), table.lines[rows.argmax()]
            table.note(f"{number} with {words} (the first on line {line}).")


def _weights(table: Table, column: int, nodes: pd.Index, ends: np.ndarray) -> np.ndarray:
    try:
        weights = table.numbers(column)
    except InputError as error:
        source, target = nodes[ends[:, int(np.argmax(table.lines == error.line))]]
        cause = str(error).partition(f"line {error.line}: ")[2]
        edge = f"It is the weight of the edge from {str(source)!r} to {str(target)!r}"
        message = f"{cause} {edge}; --weight none ignores weights."
        raise InputError(message, file=error.file, line=error.line) from None
    if (wild := find_wild(weights, amounts=True)).any():
        outlier = describe_wild(table.names[column], weights, wild, table.lines, "line")
        table.note(f"a weight is an outlier: {outlier}.")
    return weights
