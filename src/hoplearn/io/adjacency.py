"""Adjacency matrices in tables, with names along the top, the side, both or neither.

A table is a matrix if its rows repeat the names of its columns, if its corner is empty, or if its numbers
form a square. A square of up to six rows could be a list of edges too, and must look like a matrix.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from hoplearn.graph import names
from hoplearn.io.codes import as_index, clean, numbered
from hoplearn.io.records import Edges
from hoplearn.io.tables import Table

#: A wider table without a header is no list of edges.
MAX_UNNAMED_COLUMNS = 6


@dataclass
class Matrix:
    """The part of a table that holds a matrix's numbers, and the names beside and above it."""

    body: Table
    rows: pd.Index | None = None
    columns: pd.Index | None = None


def find_matrix(table: Table, is_certain: bool) -> Matrix | None:
    """Return the matrix in a table, or None for a list of edges. The user may be certain of a matrix."""
    height, width = len(table), table.width
    if table.has_header and not is_certain and _has_named_ends(table):
        is_square = width == height > 3 and _has_no_loops(table)
        if not is_square and (height < 4 or _names_column(table) is None):
            return None
    if table.has_header:
        side = _names_column(table)
        is_labelled = width > 2 and table.kind(1) != "text" and (table.kind(0) == "text" or _is_large(table))
        if side is not None or (is_labelled and not table.names[0]) or (is_certain and height != width):
            body = table.select([at for at in range(width) if at != (side or 0)])
            return Matrix(body, table.ids(side or 0).astype(str), _as_names(body.names))
        matrix = Matrix(table, None, _as_names(table.names))
    elif width == height + 1 and (is_certain or table.kind(0) == "text"):
        matrix = Matrix(table.select(range(1, width)), table.ids(0))
    elif width == height - 1 and _as_names(table.row(0)).is_unique:
        matrix = Matrix(table.take(slice(1, None)), None, _as_names(table.row(0)))
    elif width == height and _has_numbered_margins(table):
        return Matrix(table.take(slice(1, None)).select(range(1, width)), _as_names(table.row(0))[1:])
    else:
        matrix = Matrix(table)
    return matrix if is_certain or _looks_square(matrix.body, is_whole=matrix.body is table) else None


def _looks_square(body: Table, is_whole: bool) -> bool:
    """Tell whether a table's numbers are a matrix, or ask. `is_whole` says that no names were cut off."""
    size = len(body)
    if body.width != size or size < 3 or any(body.kind(at) in ("text", "date") for at in range(3)):
        return False
    if _is_large(body) or _has_no_loops(body):
        return True
    if not is_whole or any(body.kind(at) in ("text", "date") for at in range(size)):
        return False
    cells = np.nan_to_num(body.matrix(missing=True))
    if np.isin(cells, (0, 1)).all() or (cells[:, :2] % 1).any():
        return True
    if (cells == cells.T).all() or (cells == 0).sum() > size or (size == 3 and not cells[:, 2].all()):
        raise body.error("this may be a matrix or a list of edges. Pass --format matrix or --format edges.")
    return False


def _is_large(table: Table) -> bool:
    return table.width > MAX_UNNAMED_COLUMNS


def _has_no_loops(square: Table) -> bool:
    """Tell whether the diagonal is zero. In a list of edges, it would end in a weight of zero."""
    numeric = all(square.kind(column) in ("number", "empty") for column in range(square.width))
    return numeric and not np.nan_to_num(square.matrix(missing=True)).diagonal().any()


def _has_named_ends(table: Table) -> bool:
    """Tell whether two columns are called source and target, or the like. Letters may name nodes."""
    letters = all(len(name) <= 1 for name in table.names) and _is_large(table)
    return None not in (table.find(*names.SOURCE), table.find(*names.TARGET)) and not letters


def _names_column(table: Table) -> int | None:
    """Return the column, first or last, that repeats the names of the others."""
    if table.width == len(table) + 1 > 2:
        for column, others in ((0, table.names[1:]), (table.width - 1, table.names[:-1])):
            if {name.casefold() for name in others} == {name.casefold() for name in table.text(column)}:
                return column
    return None


def _has_numbered_margins(table: Table) -> bool:
    """Recognise numbers as names, in both the first row and the first column, with a filled corner."""
    top = _as_names(table.row(0))[1:]
    return _is_large(table) and top.is_unique and top.str.isdecimal().all() and all(top == table.text(0)[1:])


def _as_names(cells: list[str]) -> pd.Index:
    return as_index(clean(pa.array(cells, pa.string())))


def matrix_edges(matrix: Matrix) -> Edges:
    """Return a matrix's non-zero cells. It is directed unless it is symmetric, or one half is empty."""
    table, side, top = matrix.body, matrix.rows, matrix.columns
    if any(ids is not None and (not ids.is_unique or "" in ids) for ids in (side, top)):
        raise table.error("a matrix's rows, and its columns, each need a name of their own.")
    cells = table.matrix(missing=True)
    gaps, is_square = np.isnan(cells), len(table) == table.width
    _refuse_nan(table, gaps)
    rows, columns = np.nonzero(~gaps & (cells != 0))
    unnamed = numbered(len(table)) if table.frame_columns is None else pd.RangeIndex(len(table))
    nodes = next(ids for ids in (side, top, unnamed) if ids is not None)
    edges = Edges(nodes, rows, columns, cells[rows, columns], None, lines=table.lines[rows])
    edges.positional, edges.layout = nodes is unnamed, f"adjacency matrix, {table.layout}"
    if side is not None and top is not None:
        folded = side.str.casefold()
        if folded.is_unique and set(folded) == set(top.str.casefold()):
            top = side[folded.get_indexer(top.str.casefold())]
        edges.nodes = side.append(top).unique()
        edges.columns = edges.nodes.get_indexer(top)[columns]
        if len(edges.nodes) == sum(cells.shape):
            table.note("rows and columns have different names, and are read as two kinds of node.")
            return edges.in_two_modes(len(side))
    elif not is_square:
        raise table.error(f"a matrix without names must be square, not {len(table):,} x {table.width:,}.")
    if is_square and any(half[np.triu_indices(len(cells), 1)].all() for half in (gaps, gaps.T)):
        edges.directed = False
    return edges


def _refuse_nan(table: Table, gaps: np.ndarray) -> None:
    """An empty cell or a dash is no edge, but NaN is a weight that went wrong."""
    for column in np.flatnonzero(gaps.any(axis=0)).tolist():
        wrong = np.char.lower(table.text(column).astype(str)) == "nan"
        if wrong.any():
            message = f"the weight in column {table.names[column]!r} is NaN. Write 0 where there is no edge."
            raise table.error(message, int(wrong.argmax()))
