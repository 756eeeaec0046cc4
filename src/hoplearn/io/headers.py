"""Telling a table's data from the titles and the header above it, and the remarks and totals below it.

Rows at either end are left out only if they lack the table's shape, and a note quotes them.
"""

from collections.abc import Set
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from hoplearn.core.wording import count, shown
from hoplearn.graph.names import key
from hoplearn.io.first_row import Hints, holds, judge_first_row, sample, usual_names
from hoplearn.io.options import ReadOptions
from hoplearn.io.separators import BLANKS, usual_width
from hoplearn.io.table import Table
from hoplearn.io.values import kind_of, looks_numeric

TOTALS = {"total", "totals", "grandtotal", "sum", "summe", "gesamt", "totale", "totaal", "合计"}
_MAX_TITLE_ROWS = 30
_MAX_FURTHER_HEADER_ROWS = 3
_MAX_REMARKS = 5


def split_header(table: Table, hints: Hints, options: ReadOptions) -> Table:
    """Return the rows of data, with the names of the columns if the file gives them."""
    table = _without_empty_rows(table)
    if not len(table):
        raise table.error("the file holds no rows.")
    if start := _count_titles(table, hints, options.get("header")):
        table.note(f"left out {count(start, 'title row')}: {_quote(table, 0)}.")
        table = table.take(slice(start, None))
    if header := _has_header(table, hints, options):
        names, width = table.row(0), int(table.widths[0])
        table, names = _with_further_header_rows(_without_repeats(table.take(slice(1, None)), names), names)
        if _has_row_names(table, names[:width]):
            names, width = ["", *names[:-1]], width + 1
    else:  # Of two widths that are as common, the smaller: a longer row is refused, not padded.
        width = int(np.bincount(table.widths)[2:].argmax()) + 2 if table.widths.max() > 1 else 1
        names = _commented_names(table, hints.expected)
    table = _without_remarks(table)
    if not hints.ragged or (header and hints.ragged == "headerless"):
        _refuse_long_rows(table, width, header)
    return replace(_without_totals(table, options.get("totals")), names=names)


def _quote(table: Table, row: int) -> str:
    return shown((" " if table.separator == BLANKS else ", ").join(filter(None, table.row(row)[:30])))


def _without_empty_rows(table: Table) -> Table:
    empty = np.ones(len(table), bool)
    for column in range(table.width):
        if not (empty := empty & table.blank(column)).any():
            break
    return table.without(empty, "empty row")


def _count_titles(table: Table, hints: Hints, header: bool | None) -> int:
    """Count the rows of other sizes above the row with most usual names, or above an empty line."""
    rows = sample(table)
    sizes = [sum(map(bool, row)) for row in rows]
    usual = usual_width(sizes)
    left = next(at for at, cells in enumerate(zip(*rows, strict=True)) if any(cells))
    # One phrase at the left edge is a title wherever it stands. Blanks may have cut it into words.
    is_phrase = [size == 1 < usual and bool(row[left]) for size, row in zip(sizes, rows, strict=True)]
    n_names = [
        0 if header is False or is_phrase[at] else len(usual_names(row, hints.expected, rows[at + 1 :]))
        for at, row in enumerate(rows[:_MAX_TITLE_ROWS])
    ]
    is_phrase[0] |= table.separator == BLANKS and not hints.ragged and n_names[0] < 2 and _is_sentence(table)
    after_gaps = (np.flatnonzero(np.diff(table.lines[:_MAX_TITLE_ROWS]) > 1) + 1).tolist()
    if n_names[start := int(np.argmax(n_names))]:
        is_set_off = n_names[start] > 1 and start in after_gaps
        are_titles = all(sizes[at] != sizes[start] or rows[at][left].endswith(":") for at in range(start))
        if is_set_off or are_titles:
            return start
        if n_names[start] > 1 and header is None:
            message = "this looks like a header, but the rows above it look like data. "
            raise table.error(f"{message}Pass --skip-rows {table.lines[start] - 1} or --no-header.", start)
    start = after_gaps[0] if after_gaps else 0
    if start >= 10 or not all(sizes[at] < usual and rows[at][left] for at in range(start)):
        start = 0
    return max(start, is_phrase.index(False) if False in is_phrase[:_MAX_TITLE_ROWS] else 0)


def _is_sentence(table: Table) -> bool:
    """Tell a first row of many new words from one whose ids hold spaces, such as New York Boston."""
    first, *rest = [list(filter(None, row)) for row in sample(table)]
    if len(rest) < 2 or any(map(looks_numeric, first[:2])):
        return False
    widest = max(map(len, rest)) * (1 if any(map(looks_numeric, rest[-1])) else 2)
    return len(first) > widest and not holds(table, first[:1])


def _has_header(table: Table, hints: Hints, options: ReadOptions) -> bool:
    if (header := options.get("header")) is not None:
        return header
    verdict = judge_first_row(table, hints)
    if verdict == "likely header":
        table.note(f"took the first row as the header: {_quote(table, 0)}. If not, pass --no-header.")
    if verdict != "in doubt":
        return verdict != "data"
    if (header := options.get("assume_header")) is None:
        message = f"the first row ({_quote(table, 0)}) may be a header or data. Pass --header or --no-header."
        raise table.error(message, 0)
    return header


def _with_further_header_rows(table: Table, names: list[str]) -> tuple[Table, list[str]]:
    """Take rows of words above columns of numbers, such as units or pandas' levels, into the header."""
    rows, levels = sample(table), [names]
    kinds = [kind_of([cell]) for cell in rows[-1]] if rows else []
    numeric = [at for at, kind in enumerate(kinds) if kind in ("number", "date")]
    for row in rows[: min(_MAX_FURTHER_HEADER_ROWS, len(rows) - 1)]:
        own = [kind_of([cell]) for cell in row]
        n_words = sum(own[at] == "text" for at in numeric)
        # Two columns of numbers may be the ends of edges, with some ids that are words.
        has_words = (len(numeric) > 2 or "date" in kinds) and 2 * n_words >= len(numeric)
        is_dashes = set(row) <= {"", "-"} and not holds(table, ["-"])
        # pandas names the first column on a row of its own.
        is_corner = len(levels) > 1 and bool(numeric) and not any(row[1:])
        if {"number", "date"} & {*own} or not (has_words or is_dashes or is_corner):
            break
        levels.append(table.row(len(levels) - 1))
    if not (depth := len(levels) - 1):
        return table, names
    corner = names[0] if any(levels[-1][1:]) else levels.pop()[0]
    joined = [" ".join(filter(None, cells)) for cells in zip(*levels, strict=True)]
    distinct = next((level for level in levels if len(set(level[1:])) == len(level) - 1), joined)
    table.note(f"took {count(depth, 'more row')} as part of the header: {_quote(table, 0)}.")
    return table.take(slice(depth, None)), [corner, *distinct[1:]]


def _commented_names(table: Table, expected: Set[str]) -> list[str]:
    """Return the names in a last comment such as ``# FromNodeId  ToNodeId``, if it has any."""
    for separator in (table.separator, None) if table.comments else ():
        names = [name.strip() for name in table.comments[-1].lstrip("#% ").split(separator)]
        if len(names) == table.width and len({*map(key, names)} & expected) > 1:
            return names
    return []


def _without_repeats(table: Table, names: list[str]) -> Table:
    """Drop the copies of the header that joining several files leaves."""
    repeated = np.full(len(table), sum(not looks_numeric(name) for name in names if name) > 1)
    for name, column in zip(names, table.columns, strict=True):
        if repeated.any():
            repeated &= np.asarray(pc.starts_with(column, name), bool)
            repeated[repeated] = [cell.strip() == name for cell in column.filter(repeated).to_pylist()]
    return table.without(repeated, "repeated header")


def _has_row_names(table: Table, names: list[str]) -> bool:
    """Recognise R's header, which is one cell short because it does not name the rows' names."""
    if len(table) < 2 or (table.widths != len(names) + 1).any() or table.is_empty(-1):
        return False
    first = table.head(100).text(0).tolist()
    counts = len(first) > 4 and first == [str(number + 1) for number in range(len(first))]
    labels_numbers = len(names) > 3 and kind_of(table.row(0)[1:]) == "number" != kind_of(first)
    return first == names[: len(first)] or counts or labels_numbers


def _refuse_long_rows(table: Table, width: int, header: bool) -> None:
    """Refuse cells beyond the table's edge: a separator inside a cell shifts the columns."""
    for column in range(width, table.width):
        if (filled := ~table.blank(column)).any():
            row = int(filled.argmax())
            title = "" if row or header else f" If it is a title, pass --skip-rows {table.lines[0]}."
            raise table.error(
                f"this row has {count(int(table.widths[row]), 'cell')}, but "
                f"{'the header has' if header else 'most rows have'} {width}. Put quotes around a cell that "
                f"holds the separator, name every column, or pass --separator.{title}",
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
