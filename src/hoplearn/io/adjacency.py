"""Adjacency matrices in tables, with names along the top, the side, both or neither.

A table is a matrix if its rows repeat the names of its columns, if its corner is empty, or if its numbers
form a square. A square of up to six rows could be a list of edges too, and must look like a matrix.
"""

import numpy as np
import pandas as pd
import pyarrow as pa

from hoplearn.graph import names
from hoplearn.io.codes import as_index, clean, numbered
from hoplearn.io.records import Edges
from hoplearn.io.tables import Table

#: A wider table without a header is no list of edges.
MAX_UNNAMED_COLUMNS = 6


def matrix_edges(table: Table, is_certain: bool) -> Edges | None:
    """Return the edges of a matrix, or None for a list of edges. The user may be certain of a matrix."""
    height, width = len(table), table.width
    side, top = None, as_index(clean(pa.array(table.names if table.has_header else table.row(0))))
    if table.has_header:
        side = _names_column(table)
        is_square = height > 3 and (side is not None or (width == height and _has_no_loops(table)))
        if _has_named_ends(table) and not (is_certain or is_square):
            return None
        is_labelled = width > 2 and table.kind(1) != "text" and (table.kind(0) == "text" or _is_large(table))
        if side is not None or (is_labelled and not top[0]) or (is_certain and height != width):
            body = table.select([at for at in range(width) if at != (side or 0)])
            return _cells(body, table.ids(side or 0).astype(str), top.delete(side or 0))
        body = table
    elif width == height + 1 and (is_certain or table.kind(0) == "text"):
        body, side, top = table.select(range(1, width)), table.ids(0), None
    elif width == height - 1 and top.is_unique:
        body = table.take(slice(1, None))
    elif width == height and _has_numbered_margins(table, top):
        return _cells(table.take(slice(1, None)).select(range(1, width)), top[1:], None)
    else:
        body, top = table, None
    return _cells(body, side, top) if is_certain or _looks_square(body, is_whole=body is table) else None


def _looks_square(body: Table, is_whole: bool) -> bool:
    """Tell whether a table's numbers are a matrix, or ask. `is_whole` says that no names were cut off."""
    size = len(body)
    if body.width != size or size < 3 or any(body.kind(at) in ("text", "date") for at in range(3)):
        return False
    if _is_large(body) or _has_no_loops(body):
        return True
    if not is_whole or not _is_numeric(body):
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
    return _is_numeric(square) and not np.nan_to_num(square.matrix(missing=True)).diagonal().any()


def _is_numeric(table: Table) -> bool:
    return all(table.kind(column) in ("number", "empty") for column in range(table.width))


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


def _has_numbered_margins(table: Table, top: pd.Index) -> bool:
    """Tell numbers that name the rows and columns from the first distances in a symmetric matrix."""
    if not (
        _is_large(table) and top[1:].is_unique and top[1:].str.isdecimal().all() and all(top == table.text(0))
    ):
        return False
    ids, second = top[1:].astype(float), np.nan_to_num(table.head(3).matrix(missing=True)[1:, 1:])
    return bool((np.diff(ids) == 1).all() or np.median(ids) > 2 * second.max())


def _cells(table: Table, side: pd.Index | None, top: pd.Index | None) -> Edges:
    """Return a matrix's non-zero cells. It is directed unless it is symmetric, or one half is empty."""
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
