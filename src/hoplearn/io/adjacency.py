"""Adjacency matrices in tables, with names along the top, the side, both or neither."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from hoplearn.graph import names
from hoplearn.io.codes import encode, numbered
from hoplearn.io.records import Edges
from hoplearn.io.tables import Table

#: A wider table without a header is no list of edges.
MOST_UNNAMED_COLUMNS = 6


def is_matrix(table: Table) -> bool:
    """Tell an adjacency matrix from a list of edges."""
    size = len(table)
    if table.has_header:
        if _has_named_ends(table) and (size < 4 or (table.width == size and not _has_no_loops(table))):
            return False
        if table.width > 2 and not table.names[0] and table.kind(1) != "text" and _names_rows(table):
            return True
        if table.width == size + 1 > 2 and _names_column(table) is not None:
            return True
    elif table.width == size + 1 > 3 and table.kind(0) == "text":
        return size > MOST_UNNAMED_COLUMNS or _has_no_loops(table.select(range(1, table.width)))
    elif table.width == size - 1 > 2 and len(set(_top_row(table))) == table.width:
        return size > MOST_UNNAMED_COLUMNS + 1 or _has_no_loops(table.take(slice(1, None)))
    if table.width == size and size > 2 and _has_numbered_margins(table):
        return True
    if table.width != size or size < 3 or any(table.kind(at) in ("text", "date") for at in range(3)):
        return False
    if size > MOST_UNNAMED_COLUMNS:
        return True
    cells = np.nan_to_num(table.matrix(missing=True))
    if _has_no_loops(table) or np.isin(cells, (0, 1)).all() or (cells[:, :2] % 1).any():
        return True
    if (cells == cells.T).all() or (cells == 0).sum() > size:
        raise table.error("this may be a matrix or a list of edges. Pass --format matrix or --format edges.")
    return False


def _has_named_ends(table: Table) -> bool:
    """Tell whether two columns are called source and target, or the like. Letters may name nodes."""
    ends = table.find(*names.SOURCE), table.find(*names.TARGET)
    letters = all(len(name) <= 1 for name in table.names) and table.width > MOST_UNNAMED_COLUMNS
    return None not in ends and not letters


def _top_row(table: Table) -> list[str]:
    return [table.cells(column)[0].as_py().strip() for column in range(table.width)]


def _has_no_loops(square: Table) -> bool:
    """Tell whether the diagonal is zero. In a list of edges, it would end in a weight of zero."""
    numeric = all(square.kind(column) in ("number", "empty") for column in range(square.width))
    return numeric and not np.nan_to_num(square.matrix(missing=True)).diagonal().any()


def _names_column(table: Table) -> int | None:
    """Return the column, first or last, that repeats the names of the others."""
    for column, others in ((0, table.names[1:]), (table.width - 1, table.names[:-1])):
        if {name.casefold() for name in others} == {name.casefold() for name in table.text(column)}:
            return column
    return None


def _names_rows(table: Table) -> bool:
    """Tell a matrix with an empty corner from a list of edges that has its rows numbered."""
    return not _has_named_ends(table) and (table.kind(0) == "text" or table.width > MOST_UNNAMED_COLUMNS)


def _has_numbered_margins(table: Table) -> bool:
    """Recognise numbers as names, in both the first row and the first column, with a filled corner."""
    if table.has_header or len(table) <= MOST_UNNAMED_COLUMNS:
        return False
    top = _top_row(table)[1:]
    return len(set(top)) == len(top) and all(map(str.isdecimal, top)) and top == list(table.text(0)[1:])


@dataclass
class _Margins:
    """A matrix's names, and the part of the table that holds its numbers."""

    rows: pd.Index | None
    columns: pd.Index | None
    body: Table
    first: int


def _margins(table: Table) -> _Margins:
    if table.has_header and table.width == len(table) + 1 and _names_column(table):
        table = table.select([table.width - 1, *range(table.width - 1)])
    top = pd.Index(encode([pa.chunked_array([table.names])])[1]) if table.has_header else None
    if (table.has_header and len(table) != table.width) or (table.has_header and not table.names[0]):
        top = encode([pa.chunked_array([table.names[1:]])])[1]
        side = table.ids(0).astype(str)
        spelled = dict(zip(side.str.casefold(), side, strict=True))
        if len(spelled) == len(side) and set(top.str.casefold()) == set(spelled):
            top = pd.Index(top.str.casefold().map(spelled), dtype="str")
        return _Margins(side, top, table, 1)
    if top is not None:
        return _Margins(None, top, table, 0)
    if table.width == len(table) + 1:
        return _Margins(table.ids(0), None, table, 1)
    if table.width == len(table) - 1:
        return _Margins(None, pd.Index(_top_row(table), dtype="str"), table.take(slice(1, None)), 0)
    if _has_numbered_margins(table):
        body = table.take(slice(1, None))
        return _Margins(body.ids(0), body.ids(0), body, 1)
    return _Margins(None, None, table, 0)


def matrix_edges(table: Table) -> Edges:
    """Return a matrix's non-zero cells. It is directed unless it is symmetric, or one half is empty."""
    margins = _margins(table)
    body = margins.body
    cells = body.matrix(range(margins.first, body.width), missing=True)
    for ids, size in ((margins.rows, len(cells)), (margins.columns, cells.shape[1])):
        if ids is not None and (len(ids) != size or not ids.is_unique):
            raise table.error("a matrix's rows, and its columns, each need a name of their own.")
    gaps = np.isnan(cells)
    _refuse_nan(body, gaps, margins.first)
    rows, columns = np.nonzero(~gaps & (cells != 0))
    named = margins.rows if margins.rows is not None else margins.columns
    edges = Edges(numbered(len(cells)) if named is None else named, rows, columns, cells[rows, columns])
    edges.lines, edges.positional = body.lines[rows], named is None
    edges.layout = f"adjacency matrix, {table.layout}"
    if margins.rows is not None and margins.columns is not None:
        edges.nodes = margins.rows.append(margins.columns).unique()
        edges.columns = edges.nodes.get_indexer(margins.columns)[columns]
        if len(edges.nodes) == sum(cells.shape):
            edges.node_data = pd.DataFrame({"mode": np.repeat([1, 2], cells.shape)})
            edges.notes.append("rows and columns have different names, and are read as two kinds of node.")
            return edges
    elif len(cells) != cells.shape[1]:
        raise table.error(f"a matrix without names must be square, not {len(cells):,} x {cells.shape[1]:,}.")
    half_filled = len(cells) == cells.shape[1] and any(
        gaps[half].all() for half in (np.triu_indices(len(cells), 1), np.tril_indices(len(cells), -1))
    )
    edges.directed = False if half_filled else None
    return edges


def _refuse_nan(table: Table, gaps: np.ndarray, first: int) -> None:
    """An empty cell or a dash is no edge, but NaN is a weight that went wrong."""
    for column in (np.flatnonzero(gaps.any(axis=0)) + first).tolist():
        wrong = np.char.lower(table.text(column).astype(str)) == "nan"
        if wrong.any():
            message = f"the weight in column {table.names[column]!r} is NaN. Write 0 where there is no edge."
            raise table.error(message, int(wrong.argmax()))
