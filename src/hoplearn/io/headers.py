"""Telling a table's data from the title and the header above it, and the remarks and totals below it."""

from collections import Counter
from collections.abc import Set
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from hoplearn.core.wording import count, shown
from hoplearn.graph.names import key
from hoplearn.io.first_row import Hints, holds, is_header, is_plain_header, sample, telling_names, usual_names
from hoplearn.io.options import ReadOptions
from hoplearn.io.table import Table
from hoplearn.io.values import kind_of, looks_numeric

TOTALS = {"total", "totals", "grandtotal", "sum", "summe", "gesamt", "totale", "totaal", "合计"}
_MAX_TITLE_ROWS = 30
_MAX_HEADER_ROWS = 4
_MAX_REMARKS = 5


def split_header(table: Table, hints: Hints, options: ReadOptions) -> Table:
    """Return the rows of data, with the names of the columns if the file gives them."""
    table = _without_empty_rows(table)
    if not len(table):
        raise table.error("the file holds no rows.")
    header = options.get("header")
    hints = replace(hints, expected=telling_names(sample(table), hints.expected))
    if start := _title_rows(table, hints, header):
        table.note(f"left out {count(start, 'title row')}: {_quote(table, 0)}.")
        table = table.take(slice(start, None))
    first = _quote(table, 0)
    if header is None and (header := is_header(table, hints)):
        if not is_plain_header(sample(table), hints.expected):
            table.note(f"took the first row as the header: {first}. If not, pass --no-header.")
    elif header is None and (header := options.get("assume_header")) is None:
        raise table.error(
            f"the first row ({first}) may be a header or data. Pass --header or --no-header.", 0
        )
    if header:
        names, width = table.row(0), int(table.widths[0])
        table, names = _with_further_header_rows(_without_repeats(table.take(slice(1, None)), names), names)
        if _has_row_names(table, names[:width]):
            names, width = ["", *names[:-1]], width + 1
    else:  # The commonest width among the rows that have several cells.
        width = int(np.bincount(table.widths)[2:].argmax()) + 2 if table.widths.max() > 1 else 1
        names = _commented_names(table, hints.expected)
    table = _without_remarks(table)
    if not hints.ragged or (header and hints.ragged == "headerless"):
        _refuse_long_rows(table, width, header)
    return replace(_without_totals(table, options.get("totals")), names=names)


def _quote(table: Table, row: int) -> str:
    cells = (column[row].as_py().strip() for column in table.columns[:30])
    return shown((" " if table.separator == " " else ", ").join(filter(None, cells)))


def _without_empty_rows(table: Table) -> Table:
    empty = np.ones(len(table), bool)
    for column in range(table.width):
        if not (empty := empty & table.blank(column)).any():
            break
    return table.without(empty, "empty row")


def _title_rows(table: Table, hints: Hints, header: bool | None) -> int:
    """Count the rows at the top that do not have the table's shape."""
    expected = frozenset() if header is False else hints.expected
    rows = sample(table)
    filled = [sum(map(bool, row)) for row in rows]
    usual = Counter(reversed([number for number in filled if number > 1] or [1])).most_common()[0][0]
    left = min(next((at for at, cell in enumerate(row) if cell), len(row)) for row in rows)
    lone = [usual > 1 and number == 1 and bool(row[left]) for number, row in zip(filled, rows, strict=True)]
    if table.separator == " " and not hints.ragged and usual_names(rows[0], expected) < 2:
        lone[0] = lone[0] or _starts_with_sentence(table, rows, filled)
    known = [0 if lone[at] else usual_names(row, expected) for at, row in enumerate(rows[:_MAX_TITLE_ROWS])]
    after_gaps = np.flatnonzero(np.diff(table.lines[:_MAX_TITLE_ROWS]) > 1) + 1
    if known[best := int(np.argmax(known))]:
        above = zip(filled[:best], rows, strict=False)
        unlike = all(number != filled[best] or row[left].endswith(":") for number, row in above)
        if unlike or (known[best] > 1 and best in after_gaps):
            return best
        if header is None and usual_names([cell for cell in rows[best] if len(cell) > 1], expected) > 1:
            message = "this looks like a header, but the rows above it look like data. "
            raise table.error(f"{message}Pass --skip-rows {table.lines[best] - 1} or --no-header.", best)
    start = lone.index(False) if False in lone[:_MAX_TITLE_ROWS] else 0
    # A few short rows above an empty one are details of the export.
    end = int(after_gaps[0]) if len(after_gaps) and after_gaps[0] < 10 else 0
    are_details = end > start and max(filled[:end]) < usual and all(row[left] for row in rows[:end])
    return end if are_details else start


def _starts_with_sentence(table: Table, rows: list[list[str]], filled: list[int]) -> bool:
    """Tell a title that blanks cut into words from a row whose ids hold spaces, such as New York Boston."""
    if len(rows) < 3 or filled[0] <= max(filled[1:]) or any(map(looks_numeric, rows[0][:2])):
        return False
    if any(map(looks_numeric, rows[-1])):
        return not holds(table, rows[0][:1])
    return filled[0] > 2 * max(filled[1:]) and not holds(table, [rows[0][0], rows[0][filled[0] - 1]])


def _with_further_header_rows(table: Table, names: list[str]) -> tuple[Table, list[str]]:
    """Take rows of words above columns of numbers, such as units or pandas' levels, into the header."""
    rows = sample(table)
    kinds = [kind_of([cell]) for cell in rows[-1]] if rows else []
    numeric = [at for at, kind in enumerate(kinds) if kind in ("number", "date")]
    depth = int(len(rows) > 1 and set(rows[0]) <= {"", "-"} and not holds(table, ["-"]))  # No units.
    # Two columns of numbers may be the ends of edges, with some ids that are words.
    for row in rows[depth : _MAX_HEADER_ROWS - 1] if len(numeric) > 2 or "date" in kinds else ():
        own = [kind_of([cell]) for cell in row]
        is_words = 2 * sum(own[at] == "text" for at in numeric) >= len(numeric)
        if {"number", "date"} & {*own} or not (is_words or (depth and not any(row[1:]))):
            break
        depth += 1
    if not depth:
        return table, names
    levels = [names, *(table.row(at) for at in range(depth))]
    # pandas names the first column in a row of its own.
    corner = levels.pop()[0] if not any(levels[-1][1:]) else names[0]
    joined = [" ".join(filter(None, cells)) for cells in zip(*levels, strict=True)]
    distinct = next((level for level in levels if len(set(level[1:])) == len(level) - 1), joined)
    table.note(f"took {count(depth, 'more row')} as part of the header: {_quote(table, 0)}.")
    return table.take(slice(depth, None)), [corner, *distinct[1:]]


def _commented_names(table: Table, expected: Set[str]) -> list[str]:
    """Return the names in a last comment such as ``# FromNodeId  ToNodeId``, if it has any."""
    for separator in (table.separator, None) if table.comments else ():
        names = [name.strip() for name in table.comments[-1].lstrip("#% ").split(separator)]
        if len(names) == table.width and usual_names(names, expected) > 1:
            return names
    return []


def _without_repeats(table: Table, names: list[str]) -> Table:
    """Drop the copies of the header that joining several files leaves."""
    repeated = np.full(len(table), sum(not looks_numeric(name) for name in names if name) > 1)
    for name, column in zip(names, table.columns, strict=True):
        if not repeated.any():
            return table
        repeated &= np.asarray(pc.starts_with(column, name), bool)
        repeated[repeated] = [cell.strip() == name for cell in column.filter(repeated).to_pylist()]
    return table.without(repeated, "repeated header")


def _has_row_names(table: Table, names: list[str]) -> bool:
    """Recognise R's header, which is one cell short because it does not name the rows' names."""
    if len(table) < 2 or (table.widths != len(names) + 1).any() or table.is_empty(-1):
        return False
    first = [row[0] for row in sample(table)]
    counts = len(first) > 4 and first == [str(number + 1) for number in range(len(first))]
    labels_numbers = len(names) > 3 and kind_of(table.row(0)[1:]) == "number" != kind_of(first)
    return first == names[: len(first)] or counts or labels_numbers


def _refuse_long_rows(table: Table, width: int, header: bool) -> None:
    """Refuse cells beyond the table's edge: a separator inside a cell shifts the columns."""
    for column in range(width, table.width):
        if (filled := ~table.blank(column)).any():
            row = int(filled.argmax())
            title = (
                f" If it is a title, pass --skip-rows {table.lines[0]}." if row == 0 and not header else ""
            )
            raise table.error(
                f"this row has {count(int(table.widths[row]), 'cell')}, but "
                f"{'the header has' if header else 'most rows have'} {width}. Put quotes round a "
                f"cell that holds the separator, name every column, or pass --separator.{title}",
                row,
            )


def _without_remarks(table: Table) -> Table:
    """Drop a few sentences, each alone on its row, that an empty line sets off from the table's end."""
    for start in range(len(table) - 1, max(0, len(table) - 1 - _MAX_REMARKS), -1):
        cells = [cell for cell in table.row(start) if cell]
        if len(cells) > 1 or " " not in cells[0]:
            break
        if table.lines[start] - table.lines[start - 1] > 1 and sum(map(bool, table.row(start - 1))) > 1:
            table.note(f"left out {count(len(table) - start, 'closing remark')}: {_quote(table, start)}.")
            return table.take(slice(start))
    return table


def _without_totals(table: Table, totals: bool | None) -> Table:
    """Drop, keep or ask about a last row that is labelled as totals."""
    cells = [cell for cell in table.row(len(table) - 1) if cell] if len(table) > 1 else [""]
    if totals is False or key(cells[0]) not in TOTALS:
        return table
    if totals:
        return table.without(table.lines == table.lines[-1], "totals row")
    if holds(table, [cell for cell in cells if kind_of([cell]) == "text"], slice(0, -1)):
        return table
    raise table.error(
        f"the last row ({shown(cells[0])}) may be totals or data. "
        "Pass --totals to leave it out, or --no-totals to keep it.",
        -1,
    )
