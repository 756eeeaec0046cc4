"""Graphs from tables: lists of edges and adjacency matrices."""

import itertools
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from hoplearn.core.errors import InputError
from hoplearn.core.wording import count
from hoplearn.graph import names
from hoplearn.graph.graph import Graph
from hoplearn.graph.ids import in_node_order
from hoplearn.io import notations, roles, sheets
from hoplearn.io.adjacency import MAX_UNNAMED_COLUMNS, matrix_edges
from hoplearn.io.codes import note_damaged_numbers, note_near_twins
from hoplearn.io.kinds import is_row_numbers, is_split
from hoplearn.io.options import ReadOptions
from hoplearn.io.records import Edges, Request
from hoplearn.io.schema import Columns, expected_names, find_columns
from hoplearn.io.sources import Source
from hoplearn.io.tables import Table, read_table

_MAX_CANDIDATES = 8


class MarkedGraph(Graph):
    """A graph of all of a table's edges. `marks` has each row's ``source``, ``target`` and ``split``."""

    def __init__(self, graph: Graph, marks: pd.DataFrame) -> None:
        vars(self).update(vars(graph))
        self.marks = marks


def _read_edge_table(source: Source | pd.DataFrame, request: Request, options: ReadOptions) -> Table:
    """Read the table that holds a graph, or pairs of its nodes."""
    schema = [roles.SOURCE, roles.TARGET, roles.WEIGHT.also(*names.COST) if request.costs else roles.WEIGHT]
    given = {"source": request.source, "target": request.target, "weight": request.weight}
    if isinstance(source, Source) and not (sheets.is_workbook(source) or sheets.is_parquet(source)):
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
    if may_be_other and table.width > MAX_UNNAMED_COLUMNS:
        raise table.error(
            f"{count(len(table), 'row')} of {table.width:,} cells are neither a square matrix nor a "
            "usual list of edges. If the first two columns are edges, pass --format edges."
        )
    found = _edge_columns(table, request, with_split=True)
    edges, marks = _listed_edges(found), _marks(found)
    if may_be_other and table.width > 2:
        _refuse_neighbours(table, edges.nodes)
    # The file's bytes and cells are several times the size of the graph.
    table.columns = []
    if isinstance(source, Source):
        source.data = b""
    graph = edges.build(table.name, request)
    graph.columns = found.names()
    return graph if marks is None else MarkedGraph(graph, marks)


def table_pairs(source: Source | pd.DataFrame, request: Request, options: ReadOptions) -> pd.DataFrame:
    """Read the two ends of each row, as the columns source and target."""
    found = _edge_columns(_read_edge_table(source, request, options), request)
    return pd.DataFrame({role: found.table.ids(found[role]) for role in ("source", "target")})


def _marks(found: Columns) -> pd.DataFrame | None:
    if (parts := roles.read_marks(found)) is None:
        return None
    table = found.table
    table.note(f"the column {table.names[found['split']]!r} is a split. Only links and embed follow it.")
    codes, ids = table.codes([found["source"], found["target"]])
    whole = codes.min(axis=0) >= 0
    sources, targets = codes[:, whole]
    return pd.DataFrame({"source": ids[sources], "target": ids[targets], "split": parts[whole]})


def _edge_columns(table: Table, request: Request, with_split: bool = False) -> Columns:
    """Find the "source" and the "target", and the "weight" and each edge's "direction" if there are any."""
    if table.width < 2:
        raise table.error("an edge needs two columns, and only one was found. Check the separator.")
    given = {"source": request.source, "target": request.target}
    usual = names.find_ends(table.names) if table.has_header else (None, None)
    earlier = {role: [table.names[at]] for role, at in zip(given, usual, strict=True) if at is not None}
    earlier |= {role: list(own) for role, own in (request.columns or {}).items() if table.find_all(*own)}
    order = [table.column(one) for one in given.values() if one is not None]
    if None in usual:
        order = list(dict.fromkeys([*order, *_likely_ends(table)]))

    def choose_end(table: Table, candidates: list[int]) -> int | None:
        about_edges = table.find_all(*names.NOT_ENDS) if table.width > 2 else []
        return next((at for at in (*order, *candidates) if at in candidates and at not in about_edges), None)

    def choose_weight(table: Table, candidates: list[int]) -> int | None:
        """Take the column after the ends. A header in usual English would name its weights so too."""
        third = max(order[:2], default=0) + 1
        is_usual = any(at is not None and table.names[at].isascii() for at in usual)
        is_other = is_usual or third in table.find_all(*names.NOT_ENDS, "id", "label")
        return third if third in candidates and not is_other and not _are_large(table, third) else None

    schema = [replace(role, aliases=(), choose=choose_end) for role in (roles.SOURCE, roles.TARGET)]
    if not request.unweighted:
        aliases = (*names.COST, *names.WEIGHT) if request.costs else names.WEIGHT
        schema.append(replace(roles.WEIGHT, aliases=aliases, choose=choose_weight))
        given["weight"] = request.weight
    if request.costs and request.weight is None and (cost := table.find(*names.COST)) is not None:
        earlier.setdefault("weight", [table.names[cost]])
    if with_split and table.width > 2 and _has_split(table, request):
        schema.append(replace(roles.SPLIT, choose=None))
    direction = next((at for at in table.find_all("type", "direction") if _holds_directions(table, at)), None)
    settled = {} if direction is None else {"direction": direction}
    return find_columns(table, schema, given, earlier, settled=settled)


def _has_split(table: Table, request: Request) -> bool:
    """Under its usual names, a split must have a split's words. Other values may describe the edges."""
    if table.find_all(*(request.columns or {}).get("split", ())):
        return True
    return any(is_split(table, at) for at in table.find_all(*names.SPLIT))


def _likely_ends(table: Table) -> list[int]:
    """Return the first two columns, unless they share no id and another pair plainly holds the ends.

    Amounts can equal ids by chance, so numbers count only under a name that ends in "id".
    """
    if table.width == 2:
        return [0, 1]
    head, other = table.head(5000), table.find_all(*names.NOT_ENDS, *names.WEIGHT)
    columns = [at for at in range(min(table.width, _MAX_CANDIDATES)) if at not in other]
    plain = [at for at in columns if not is_row_numbers(table, at) and table.kind(at) != "date"]
    columns = plain if len(plain) > 1 else columns
    cells = {at: head.text(at) for at in columns}
    ids = {at: set(texts) - {""} for at, texts in cells.items()}
    first = columns[:2]
    if len(columns) < 3 or ids[first[0]] & ids[first[1]]:
        return first
    usable = [at for at in columns if table.kind(at) == "text" or names.key(table.names[at]).endswith("id")]

    def describes(column: int, pair: tuple[int, int]) -> bool:
        """Tell an amount, a kind of edge as in ``Ann knows Bob``, or a second name for the first end."""
        is_kind = len(ids[column]) < min(len(ids[end]) for end in pair)
        together = len(set(zip(cells[column], cells[pair[0]], strict=True)))
        is_alias = table.has_header and together == len(ids[column]) == len(ids[pair[0]])
        return column not in usable or is_kind or is_alias

    for pair in itertools.combinations(usable, 2):
        replaced = [at for at in first if at not in pair]
        if len(replaced) == 1 and ids[pair[0]] & ids[pair[1]] and describes(replaced[0], pair):
            return list(pair)
    # One word in every row, between two columns of words, is the kind of edge.
    are_words = all(table.kind(at) == "text" for at in columns[:3]) and len(ids[columns[2]]) > 1
    return [first[0], columns[2]] if are_words and len(table.codes([first[1]])[1]) == 1 else first


def _are_large(table: Table, column: int) -> bool:
    """Tell whole numbers of nine digits or more, which are the times of edges, from weights."""
    return all(cell.isdecimal() and len(cell) > 8 for cell in table.head(200).text(column))


def _holds_directions(table: Table, column: int) -> bool:
    words = table.codes([column])[1]
    return len(words) > 0 and bool(words.astype(str).str.lower().isin(["directed", "undirected"]).all())


def _listed_edges(found: Columns) -> Edges:
    table = rows = found.table
    ends, nodes = in_node_order(*table.codes([found["source"], found["target"]]))
    note_near_twins(nodes, table.name)
    note_damaged_numbers(nodes, table.name)
    weighted = "weight" in found and not table.is_empty(found["weight"])
    if ends.min() < 0:
        _account_for_gaps(found, ends)
        whole = ends.min(axis=0) >= 0
        rows, ends = table.take(whole), ends[:, whole]
    weights = _weights(rows, found["weight"], nodes, ends) if weighted else None
    edges = Edges(nodes, ends[0], ends[1], weights, lines=rows.lines, skipped=len(table) - len(rows))
    edges.layout = f"list of edges, {table.layout}"
    edges.roles = {role: table.names[at] for role, (at,) in sorted(found.positions.items())}
    comments = "\n".join(table.comments)
    if re.match(r"% bip\b", comments):
        return _two_modes(edges)
    edges.directed = bool(re.search(r"(?m)^(% asym\b|# Directed graph)", comments))
    if "direction" in found:
        codes, words = rows.codes([found["direction"]])
        edges.directed = np.append(words.astype(str).str.lower() == "directed", False)[codes[0]]
    return edges


def _refuse_neighbours(table: Table, nodes: pd.Index) -> None:
    """Ask about rows of several lengths whose third cells name nodes too."""
    ragged = table.kind(2) == "text" and table.blank(table.width - 1).any()
    if ragged and table.codes([2])[1].isin(nodes).mean() > 0.5:
        raise table.error("these may be lists of neighbours. Pass --format neighbours or --format edges.")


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
        message = "this edge lacks one of its ends. Fill it in, or delete the row."
        raise table.error(message, int(lost.argmax()))
    for rows, words in ((named == 1, "one id only, read as a node"), (named == 0, "no ids, left out")):
        if rows.any():
            number, line = count(int(rows.sum()), "row"), table.lines[rows.argmax()]
            table.note(f"{number} with {words} (the first on line {line}).")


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
    return replace(edges, nodes=nodes, rows=rows, columns=columns + len(left)).in_two_modes(len(left))
