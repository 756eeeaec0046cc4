"""Telling a table's data from the totals and remarks below it."""

import numpy as np
import pyarrow as pa

from hoplearn.core.wording import shown
from hoplearn.graph.names import key
from hoplearn.io.grid import CellError, Grid, is_blank
from hoplearn.io.values import kind_of, looks_numeric, parse_numbers

TOTALS = {"total", "totals", "grandtotal", "sum", "summe", "gesamt", "totale", "totaal", "合计"}
_MOST_REMARKS = 5


def without_closing_notes(grid: Grid) -> Grid:
    """Drop a few sentences, each alone on its row, that an empty line sets off from the table's end."""
    for start in range(len(grid) - 1, max(0, len(grid) - 1 - _MOST_REMARKS), -1):
        cells = [cell for cell in grid.row(start) if cell]
        if len(cells) > 1 or " " not in cells[0]:
            break
        if grid.lines[start] - grid.lines[start - 1] > 1 and sum(map(bool, grid.row(start - 1))) > 1:
            return grid.take(slice(start), "closing remark")
    return grid


def without_totals(grid: Grid, totals: bool | None) -> Grid:
    """Drop, keep or ask about a last row that is labelled as totals."""
    if totals is False or len(grid) < 2:
        return grid
    last = grid.row(len(grid) - 1)
    label = next(cell for cell in last if cell)
    above = grid.take(slice(0, -1))
    if key(label) not in TOTALS:
        return grid
    if totals:
        return grid.take(slice(0, -1), "totals row")
    words = [cell for cell in last if kind_of([cell]) == "text"]
    if above.holds(words):
        return grid
    others = [(cell, column) for cell, column in zip(last, above.columns, strict=True)]
    gaps = any(not cell and not is_blank(column).all() for cell, column in others)
    if not gaps and len(words) == 1 and not any(_is_sum(cell, column) for cell, column in others):
        return grid
    raise grid.error(
        f"the last row ({shown(label)}) may be totals or data. "
        "Pass --totals to leave it out, or --no-totals to keep it.",
        -1,
    )


def _is_sum(cell: str, column: pa.ChunkedArray) -> bool:
    """Tell whether a cell is the sum, or the count, of the cells above it."""
    if not looks_numeric(cell) or cell == str(len(column)):
        return looks_numeric(cell)
    try:
        values = parse_numbers(pa.chunked_array([*column.chunks, pa.array([cell])]), True, None, None)
    except CellError:
        return True
    return bool(np.isclose(np.nansum(values[:-1]), values[-1], rtol=1e-2))
