"""Adjacency matrices in tables, with names along the top, the side, both or neither.

A table is a matrix if its side repeats its header or has no name, or if the numbers within its margins form a
square. A square of up to six rows could be a list of edges too, so it must also look like a matrix.
"""

import numpy as np
import pandas as pd
import pyarrow as pa

from hoplearn.graph import names
from hoplearn.io.codes import as_index, clean, numbered
from hoplearn.io.first_row import MAX_EDGE_COLUMNS
from hoplearn.io.records import Edges
from hoplearn.io.tables import Table


def matrix_edges(table: Table, is_certain: bool) -> Edges | None:
    """Return the edges of a matrix, or None for a list of edges. The user may be certain of a matrix."""
    side = _repeating_column(table)
    # Single letters, such as u and v, may name nodes.
    has_ends = all(
        table.find(*(one for one in end if one[1:])) is not None for end in (names.SOURCE, names.TARGET)
    )
    if has_ends and side is None and not is_certain and not (len(table) > 3 and _has_no_loops(table)):
        return None
    side = 0 if side is None and _starts_with_names(table, is_certain) else side
    body = table.select([at for at in range(table.width) if at != side])
    top = as_index(clean(pa.array(body.names if table.has_header else body.row(0), pa.string())))
    if not table.has_header and len(body) == body.width + 1 and top.is_unique:
        body, table = body.take(slice(1, None)), table.take(slice(1, None))
    elif not table.has_header:
        top = None
    is_labelled = table.has_header and side is not None
    is_bare = side is None and (table.has_header or top is None)
    if is_certain or is_labelled or _is_matrix(body, is_bare):
        ids = None if side is None else table.ids(side)
        return _cells(body, ids if ids is None or top is None else ids.astype(str), top)
    return None


def _repeating_column(table: Table) -> int | None:
    """Return the column, first or last, that repeats the names of the others."""
    for at in (0, table.width - 1) if table.has_header and table.width == len(table) + 1 > 2 else ():
        others = table.names[:at] + table.names[at + 1 :]
        if set(map(str.casefold, others)) == set(map(str.casefold, table.text(at))):
            return at
    return None


def _starts_with_names(table: Table, is_certain: bool) -> bool:
    """Tell whether the first column may name a matrix's rows."""
    is_text, is_wide = table.kind(0) == "text", table.width > MAX_EDGE_COLUMNS
    if table.has_header:
        has_corner = table.width > 2 and not table.names[0] and table.kind(1) != "text"
        return (has_corner and (is_text or is_wide)) or (is_certain and len(table) != table.width)
    if table.width == len(table) + 1:
        return is_certain or is_text or _is_symmetric(table.select(range(1, table.width)))
    # Numbers along both margins are names if they count up or are large. Otherwise they are distances.
    top = pd.Index(table.row(0))
    is_numbering = is_wide and top[1:].is_unique and top[1:].str.isdecimal().all()
    if not (is_numbering and table.width == len(table) and all(top == table.text(0))):
        return False
    ids, cells = top[1:].astype(float), np.nan_to_num(table.head(3).matrix(missing=True)[1:, 1:])
    return bool((np.diff(ids) == 1).all() or np.median(ids) > 2 * cells.max())


def _is_matrix(body: Table, is_bare: bool) -> bool:
    """Tell whether numbers are a matrix, or ask. `is_bare` says that no cells were taken as names."""
    size = len(body)
    if body.width != size or size < 3 or any(body.kind(at) in ("text", "date") for at in range(3)):
        return False
    if size > MAX_EDGE_COLUMNS or _has_no_loops(body):
        return True
    if not is_bare or (cells := _square(body)) is None:
        return _is_symmetric(body)
    if np.isin(cells, (0, 1)).all() or (cells[:, :2] % 1).any():
        return True
    if _is_symmetric(body) or (cells == 0).sum() > size or (size == 3 and not cells[:, 2].all()):
        raise body.error("this may be a matrix or a list of edges. Pass --format matrix or --format edges.")
    return False


def _square(table: Table) -> np.ndarray | None:
    """Return a table's numbers if they form a square of three rows or more."""
    numeric = (table.kind(at) in ("number", "empty") for at in range(table.width))
    is_square = table.width == len(table) > 2 and all(numeric)
    return np.nan_to_num(table.matrix(missing=True)) if is_square else None


def _has_no_loops(table: Table) -> bool:
    """Tell a square with a diagonal of zeros. In a list of edges, it would end in a weight of zero."""
    return (cells := _square(table)) is not None and not cells.diagonal().any()


def _is_symmetric(table: Table) -> bool:
    return (cells := _square(table)) is not None and np.array_equal(cells, cells.T)


def _cells(table: Table, side: pd.Index | None, top: pd.Index | None) -> Edges:
    """Return a matrix's non-zero cells. It is directed unless it is symmetric, or one half is empty."""
    if any(ids is not None and (not ids.is_unique or "" in ids) for ids in (side, top)):
        raise table.error("a matrix's rows, and its columns, each need a name of their own.")
    cells = table.matrix(missing=True)
    gaps, is_square = np.isnan(cells), len(table) == table.width
    for at in np.flatnonzero(gaps.any(axis=0)).tolist():  # An empty cell is no edge, but NaN went wrong.
        if (wrong := np.char.lower(table.text(at).astype(str)) == "nan").any():
            message = f"the weight in column {table.names[at]!r} is NaN. Write 0 where there is no edge."
            raise table.error(message, int(wrong.argmax()))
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
