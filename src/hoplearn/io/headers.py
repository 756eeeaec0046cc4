"""Telling a table's data from the title and the header above it, and the remarks and totals below it."""

from collections import Counter
from collections.abc import Set
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from hoplearn.core.wording import count, shown
from hoplearn.graph.names import key
from hoplearn.io.first_row import Hints, is_header, telling_names, usual_names
from hoplearn.io.grid import Grid, as_mask, is_blank
from hoplearn.io.options import ReadOptions
from hoplearn.io.values import kind_of, looks_numeric

TOTALS = {"total", "totals", "grandtotal", "sum", "summe", "gesamt", "totale", "totaal", "合计"}
_MAX_TITLE_ROWS = 30
_MAX_HEADER_ROWS = 4
_MAX_REMARKS = 5


def split_header(grid: Grid, hints: Hints, options: ReadOptions) -> tuple[Grid, list[str] | None]:
    """Return the rows of data, and the names of the columns if the file gives them."""
    grid = grid.without(grid.blank_rows(), "empty row")
    if not len(grid):
        raise grid.error("the file holds no rows.")
    header = options.get("header")
    hints = replace(hints, expected=telling_names(grid, hints.expected))
    if start := _title_rows(grid, hints, header):
        grid.note(f"left out {count(start, 'title row')}: {grid.quote(0)}.")
        grid = grid.take(slice(start, None))
    if header is None:
        header = is_header(grid, hints)
        if header and _is_guess(grid, hints.expected):
            grid.note(f"took the first row as the header: {grid.quote(0)}. If not, pass --no-header.")
    if header is None:
        header = options.get("assume_header")
    if header is None:
        message = f"the first row ({grid.quote(0)}) may be a header or data. Pass --header or --no-header."
        raise grid.error(message, 0)
    if header:
        names, width = grid.row(0), int(grid.widths[0])
        grid, names = _with_further_header_rows(_without_repeats(grid.take(slice(1, None)), names), names)
        if _has_row_names(grid, names[:width]):
            names, width = ["", *names[:width]], width + 1
    else:
        names, width = _commented_names(grid, hints.expected), _usual_width(grid.widths)
    grid = _without_remarks(grid)
    if not hints.ragged or (header and hints.ragged == "headerless"):
        _refuse_long_rows(grid, width, header)
    return _without_totals(grid, options.get("totals")), names or None


def _is_guess(grid: Grid, expected: Set[str]) -> bool:
    """Tell whether a header has no usual name, or only one and nothing but words below."""
    first, *rest = grid.sample()
    known = usual_names([cell for cell in first if len(cell) > 1], expected)
    only_words = len(first) > 1 and all(kind_of([cell]) == "text" for row in rest[:1] for cell in row)
    return bool(first[0]) and (known == 0 or (known == 1 and only_words))


def _usual_width(widths: np.ndarray) -> int:
    """Return the commonest width of the rows that have several cells."""
    return int(np.bincount(widths)[2:].argmax()) + 2 if widths.max() > 1 else 1


def _title_rows(grid: Grid, hints: Hints, header: bool | None) -> int:
    """Count the rows at the top that do not have the table's shape."""
    expected = frozenset() if header is False else hints.expected
    rows = grid.sample()
    filled = [sum(map(bool, row)) for row in rows]
    usual = Counter(reversed([number for number in filled if number > 1] or [1])).most_common()[0][0]
    left = min(next((at for at, cell in enumerate(row) if cell), len(row)) for row in rows)
    lone = [usual > 1 and number == 1 and bool(row[left]) for number, row in zip(filled, rows, strict=True)]
    if grid.separator == " " and not hints.ragged and usual_names(rows[0], expected) < 2:
        lone[0] = lone[0] or _starts_with_sentence(grid, rows, filled)
    known = [0 if lone[at] else usual_names(row, expected) for at, row in enumerate(rows[:_MAX_TITLE_ROWS])]
    after_gaps = np.flatnonzero(np.diff(grid.lines[:_MAX_TITLE_ROWS]) > 1) + 1
    if known[best := int(np.argmax(known))]:
        above = zip(filled[:best], rows, strict=False)
        unlike = all(number != filled[best] or row[left].endswith(":") for number, row in above)
        if unlike or (known[best] > 1 and best in after_gaps):
            return best
        if header is None and usual_names([cell for cell in rows[best] if len(cell) > 1], expected) > 1:
            message = "this looks like a header, but the rows above it look like data. "
            raise grid.error(f"{message}Pass --skip-rows {grid.lines[best] - 1} or --no-header.", best)
    start = lone.index(False) if False in lone[:_MAX_TITLE_ROWS] else 0
    # A few short rows above an empty one are details of the export.
    end = int(after_gaps[0]) if len(after_gaps) and after_gaps[0] < 10 else 0
    return (
        end if end > start and max(filled[:end]) < usual and all(row[left] for row in rows[:end]) else start
    )


def _starts_with_sentence(grid: Grid, rows: list[list[str]], filled: list[int]) -> bool:
    """Tell a title that blanks cut into words from a row whose ids hold spaces, such as New York Boston."""
    if len(rows) < 3 or filled[0] <= max(filled[1:]) or any(map(looks_numeric, rows[0][:2])):
        return False
    if any(map(looks_numeric, rows[-1])):
        return not grid.holds(rows[0][:1], 1)
    return filled[0] > 2 * max(filled[1:]) and not grid.holds([rows[0][0], rows[0][filled[0] - 1]], 1)


def _with_further_header_rows(grid: Grid, names: list[str]) -> tuple[Grid, list[str]]:
    """Take rows of words above columns of numbers, such as units or pandas' levels, into the header."""
    rows = grid.sample()
    kinds = [kind_of([cell]) for cell in rows[-1]] if rows else []
    numeric = [at for at, kind in enumerate(kinds) if kind in ("number", "date")]
    depth = int(len(rows) > 1 and set(rows[0]) <= {"", "-"} and not grid.holds(["-"], 1))  # No units.
    # Two columns of numbers may be the ends of edges, with some ids that are words.
    for row in rows[depth : _MAX_HEADER_ROWS - 1] if len(numeric) > 2 or "date" in kinds else ():
        own = [kind_of([cell]) for cell in row]
        is_words = 2 * sum(own[at] == "text" for at in numeric) >= len(numeric)
        if {"number", "date"} & {*own} or not (is_words or (depth and not any(row[1:]))):
            break
        depth += 1
    if not depth:
        return grid, names
    levels = [names, *(grid.row(at) for at in range(depth))]
    # pandas names the first column in a row of its own.
    corner = levels.pop()[0] if not any(levels[-1][1:]) else names[0]
    joined = [" ".join(filter(None, cells)) for cells in zip(*levels, strict=True)]
    distinct = next((level for level in levels if len(set(level[1:])) == len(level) - 1), joined)
    grid.note(f"took {count(depth, 'more row')} as part of the header: {grid.quote(0)}.")
    return grid.take(slice(depth, None)), [corner, *distinct[1:]]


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
    return grid.without(repeated, "repeated header")


def _has_row_names(grid: Grid, names: list[str]) -> bool:
    """Recognise R's header, which is one cell short because it does not name the rows' names."""
    if len(grid) < 2 or (grid.widths != len(names) + 1).any() or is_blank(grid.columns[-1]).all():
        return False
    first = [row[0] for row in grid.sample()]
    counts = len(first) > 4 and first == [str(number + 1) for number in range(len(first))]
    labels_numbers = len(names) > 3 and kind_of(grid.row(0)[1:]) == "number" != kind_of(first)
    return first == names[: len(first)] or counts or labels_numbers


def _refuse_long_rows(grid: Grid, width: int, header: bool) -> None:
    """Refuse cells beyond the table's edge: a separator inside a cell shifts the columns."""
    for column in grid.columns[width:]:
        if (filled := ~is_blank(column)).any():
            row = int(filled.argmax())
            title = f" If it is a title, pass --skip-rows {grid.lines[0]}." if row == 0 and not header else ""
            raise grid.error(
                f"this row has {count(int(grid.widths[row]), 'cell')}, but "
                f"{'the header has' if header else 'most rows have'} {width}. Put quotes round a "
                f"cell that holds the separator, name every column, or pass --separator.{title}",
                row,
            )


def _without_remarks(grid: Grid) -> Grid:
    """Drop a few sentences, each alone on its row, that an empty line sets off from the table's end."""
    for start in range(len(grid) - 1, max(0, len(grid) - 1 - _MAX_REMARKS), -1):
        cells = [cell for cell in grid.row(start) if cell]
        if len(cells) > 1 or " " not in cells[0]:
            break
        if grid.lines[start] - grid.lines[start - 1] > 1 and sum(map(bool, grid.row(start - 1))) > 1:
            grid.note(f"left out {count(len(grid) - start, 'closing remark')}: {grid.quote(start)}.")
            return grid.take(slice(start))
    return grid


def _without_totals(grid: Grid, totals: bool | None) -> Grid:
    """Drop, keep or ask about a last row that is labelled as totals."""
    cells = [cell for cell in grid.row(len(grid) - 1) if cell] if len(grid) > 1 else [""]
    if totals is False or key(cells[0]) not in TOTALS:
        return grid
    if totals:
        return grid.without(grid.lines == grid.lines[-1], "totals row")
    if grid.take(slice(0, -1)).holds([cell for cell in cells if kind_of([cell]) == "text"]):
        return grid
    raise grid.error(
        f"the last row ({shown(cells[0])}) may be totals or data. "
        "Pass --totals to leave it out, or --no-totals to keep it.",
        -1,
    )
