"""Telling a table's data from its title, its header and its totals."""

from collections import Counter
from collections.abc import Set
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from hoplearn.core.wording import count, shown
from hoplearn.io.first_row import Hints, is_header, sample_rows, telling_names, usual_names
from hoplearn.io.footers import without_closing_notes, without_totals
from hoplearn.io.grid import Grid, as_mask, is_blank
from hoplearn.io.options import ReadOptions
from hoplearn.io.values import kind_of, looks_numeric

_TITLE_ROWS = 30


def split_header(grid: Grid, hints: Hints, options: ReadOptions) -> tuple[Grid, list[str] | None]:
    """Return the rows of data, and the names of the columns if the file gives them."""
    grid = grid.take(~grid.blank_rows(), "empty row")
    if not len(grid):
        raise grid.error("the file holds no rows.")
    header = options.get("header")
    hints = replace(hints, expected=telling_names(grid, hints.expected))
    start = _first_row(grid, frozenset() if header is False else hints.expected, header, bool(hints.ragged))
    if start:
        grid = grid.take(slice(start, None), "title row")
    if header is None:
        header = is_header(grid, hints)
    if header is None:
        header = options.get("assume_header")
    if header is None:
        cells = ", ".join(shown(cell) for cell in grid.row(0)[:4] if cell)
        message = f"the first row ({cells}) may be a header or data. Pass --header or --no-header."
        raise grid.error(message, 0)
    if header:
        names, width = grid.row(0), int(grid.widths[0])
        grid = _without_repeats(grid.take(slice(1, None)), names)
        if len(grid) > 1 and set(grid.row(0)) <= {"", "-"} and not grid.holds(["-"], 1):
            grid = grid.take(slice(1, None), "units row")
        if _has_row_names(grid, names[:width]):
            names, width = ["", *names[:width]], width + 1
    else:
        names = _commented_names(grid, hints.expected)
        width = _usual(grid.widths)
    grid = without_closing_notes(grid)
    if not hints.ragged or (header and hints.ragged == "headerless"):
        _refuse_long_rows(grid, width, header)
    return without_totals(grid, options.get("totals")), names or None


def _usual(widths: np.ndarray) -> int:
    """Return the commonest width of the rows that have several cells."""
    return int(np.bincount(widths)[2:].argmax()) + 2 if widths.max() > 1 else 1


def _first_row(grid: Grid, expected: Set[str], header: bool | None, ragged: bool) -> int:
    """Return the position of the first row that is not a title."""
    rows = sample_rows(grid)
    filled = [sum(map(bool, row)) for row in rows]
    usual = Counter(reversed([number for number in filled if number > 1] or [1])).most_common()[0][0]
    left = min(next((i for i, cell in enumerate(row) if cell), len(row)) for row in rows)
    lone = [usual > 1 and n == 1 and bool(row[left]) for n, row in zip(filled, rows, strict=True)]
    if grid.separator == " " and len(rows) > 2 and filled[0] > max(filled[1:]) and not ragged:
        sentence = not any(map(looks_numeric, rows[0][:2]))
        lone[0] = sentence and usual_names(rows[0], expected) < 2
    known = [0 if lone[i] else usual_names(row, expected) for i, row in enumerate(rows[:_TITLE_ROWS])]
    gaps = np.flatnonzero(np.diff(grid.lines[:_TITLE_ROWS]) > 1) + 1
    best = int(np.argmax(known))
    if known[best]:
        above = zip(filled[:best], rows, strict=False)
        titled = all(n != filled[best] or row[left].endswith(":") for n, row in above)
        if titled or (known[best] > 1 and best in gaps):
            return best
        words = [cell for cell in rows[best] if len(cell) > 1]
        if usual_names(words, expected) > 1 and header is None:
            line = int(grid.lines[best])
            message = "this looks like a header, but the rows above it look like data. "
            raise grid.error(f"{message}Pass --skip-rows {line - 1} or --no-header.", best)
    start = lone.index(False) if False in lone[:_TITLE_ROWS] else 0
    # A few short rows above an empty one are details of the export.
    end = int(gaps[0]) if len(gaps) and gaps[0] < 10 else 0
    details = end > start and max(filled[:end]) < usual and all(row[left] for row in rows[:end])
    return end if details else start


def _commented_names(grid: Grid, expected: Set[str]) -> list[str]:
    """Return the names in a last comment such as ``# FromNodeId  ToNodeId``, if it has any."""
    for separator in (grid.separator, None) if grid.comments else ():
        names = [name.strip() for name in grid.comments[-1].lstrip("#% ").split(separator)]
        if len(names) == len(grid.columns) and usual_names(names, expected) > 1:
            return names
    return []


def _without_repeats(grid: Grid, names: list[str]) -> Grid:
    """Drop the copies of the header that joining several files leaves."""
    repeated = np.full(len(grid), sum(not looks_numeric(name) for name in names if name) > 1)
    for name, column in zip(names, grid.columns, strict=True):
        if not repeated.any():
            return grid
        repeated &= as_mask(pc.starts_with(column, name))
        repeated[repeated] = [cell.strip() == name for cell in column.filter(repeated).to_pylist()]
    return grid.take(~repeated, "repeated header")


def _has_row_names(grid: Grid, names: list[str]) -> bool:
    """Recognise R's header, which is one cell short because it does not name the rows' names."""
    if len(grid) < 2 or (grid.widths != len(names) + 1).any() or is_blank(grid.columns[-1]).all():
        return False
    first = [cell.strip() for cell in grid.columns[0][:100].to_pylist()]
    counting = [str(number + 1) for number in range(len(first))]
    numbers = kind_of(grid.row(0)[1:]) == "number" and len(names) > 3
    return (
        first == names[:100]
        or (first == counting and len(first) > 4)
        or (numbers and kind_of(first) != "number")
    )


def _refuse_long_rows(grid: Grid, width: int, header: bool) -> None:
    """Refuse cells beyond the table's edge: a separator inside a cell shifts the columns."""
    for column in grid.columns[width:]:
        filled = ~is_blank(column)
        if filled.any():
            row = int(filled.argmax())
            raise grid.error(
                f"this row has {count(int(grid.widths[row]), 'cell')}, but "
                f"{'the header has' if header else 'most rows have'} {width}. Put quotes round a "
                "cell that holds the separator, name every column, or pass --separator.",
                row,
            )
