"""Whether a table's first row names its columns.

1. Two usual names, or an empty corner, make a header. A known id at the start makes data.
2. A word above numbers or dates is a sign of a header, and so is one usual name. A number among numbers, and
   a word that comes again below, are signs of data. Signs of both leave it in doubt, unless the numbers
   name columns (id,0,1) or two signs of a header outweigh a word that comes again.
3. Words that appear nowhere else are a header if they name things, as "person" does, or are written unlike
   the cells below. They are data if they are written alike, and are as rare as most other rows' cells.
"""

import re
from collections.abc import Sequence, Set
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hoplearn.graph import names
from hoplearn.io.table import Table
from hoplearn.io.values import MISSING, kind_of, looks_numeric

#: A "likely header" is quoted in a note.
Verdict = Literal["header", "likely header", "data", "in doubt"]
#: The first row's filled cells, each with the cells below it.
_Columns = list[tuple[str, Sequence[str]]]
#: A wider table is no list of edges, so its numbers are no ids or weights.
MAX_EDGE_COLUMNS = 6
# Fewer rows than this do not show how a column's cells are written.
_MIN_ROWS = 8
_MAX_NAME_LENGTH = 60
_THINGS = frozenset(name.removesuffix("s") for name in names.THINGS)


@dataclass(frozen=True)
class Hints:
    """What the caller knows about the table that it expects. See `hoplearn.io.tables.read_table`."""

    expected: Set[str] = frozenset()
    ids: pd.Index | None = None
    numeric_header: bool = False
    ragged: bool | str = False


def sample(table: Table) -> list[list[str]]:
    """Return the first rows; of a wide table, only the columns at each end."""
    columns = table.columns[:48] + table.columns[48:][-16:]
    cells = [[cell.strip() for cell in column[:100].to_pylist()] for column in columns]
    return [list(row) for row in zip(*cells, strict=True)]


def holds(table: Table, words: Sequence[str], rows: slice = slice(1, None)) -> bool:
    """Tell whether any of some words is a cell below the first row, in the first columns or the last."""
    columns = table.columns[:8] + table.columns[8:][-1:] if words else []
    chunks = (chunk for column in columns for chunk in column[rows].chunks)
    return any(pc.any(pc.is_in(pc.utf8_trim_whitespace(chunk), pa.array(words))).as_py() for chunk in chunks)


def usual_names(row: Sequence[str], expected: Set[str], below: Sequence[Sequence[str]] = ()) -> list[str]:
    """Return the expected names in a row. One letter is none, nor is node1,node2 above node7,node8."""
    cells = {names.key(cell): cell for cell in row if 1 < len(cell) <= _MAX_NAME_LENGTH}
    found = [cell for key, cell in cells.items() if {key, names.bare_key(cell)} & expected]
    if found and _are_numbered_like(list(zip(row[:2], zip(*below, strict=True), strict=False))):
        return [cell for cell in found if cell not in row[:2]]
    return found


def judge_first_row(table: Table, hints: Hints) -> Verdict:
    """Apply the rules above."""
    first, *rest = sample(table)
    columns: _Columns = [(cell, below) for cell, *below in zip(first, *rest, strict=True) if cell]
    named = usual_names(first, hints.expected, rest)
    if len(named) > 1:
        return "likely header" if _could_be_nouns(columns, table) else "header"
    if hints.ids is not None and first[0] in hints.ids.astype(str):
        return "data"
    if not rest:
        return "header" if named else "data"
    if not first[0] and all(row[0] for row in rest) and all(first[1 : table.widths[0] - 1]):
        return "header"

    misfits = [cell for cell, below in columns if _is_word_above_numbers(cell, below)]
    has_numbers = any(
        cell not in misfits and "text" != kind_of([cell]) == kind_of(below) for cell, below in columns
    )
    recurs = holds(table, [cell for cell, _ in columns if not looks_numeric(cell)][:8])
    if recurs and len(signs := named + misfits) == 1 and holds(table, signs):
        named = misfits = []  # The only sign of a header is itself a value.
    header: Verdict = "header" if named else "likely header"
    if _numbers_are_names(first, rest, hints, bool(named), bool(misfits)):
        return header
    if has_numbers or (recurs and len(named + misfits) < 2):
        return "in doubt" if named or misfits else "data"
    letters = {cell.lower() for cell in first if len(cell) == 1} & hints.expected  # Such as u and v.
    if misfits or len(named) + len(letters) >= min(2, len(first)):
        return header
    return _judge_words(columns, table, bool(named), hints.ids)


def _judge_words(columns: _Columns, table: Table, has_name: bool, ids: pd.Index | None) -> Verdict:
    """Judge a row of words that appear nowhere else, above more words."""
    first = [cell for cell, _ in columns]
    if _are_numbered_like(columns):
        return "data"
    if len(first) < 2:
        return "in doubt"
    for cell, below in columns[:8]:
        if ids is not None and 2 * ids.astype(str).isin(below).sum() > len(set(below)):
            return "data" if cell in ids.astype(str) else "likely header"
    n_things = sum(map(_names_a_thing, first))
    if has_name or 2 * n_things > len(first):
        return "in doubt" if _could_be_nouns(columns, table) else "likely header"
    if any(len(cell) > _MAX_NAME_LENGTH or re.search(r"[@/]|\d\D|\d\d", cell) for cell in first):
        return "data"
    alike = [_style(cell) in map(_style, below) for cell, below in columns]
    if not any(alike) and len(table) > _MIN_ROWS:
        return "likely header"
    are_full_names = all(" " in cell and cell.istitle() for cell in first)
    return "data" if all(alike) and not n_things and (are_full_names or _is_sparse(table)) else "in doubt"


def _could_be_nouns(columns: _Columns, table: Table) -> bool:
    """Tell whether names may be one more row of common nouns, as student,teacher above doctor,nurse."""
    words = [(cell, [one for one in below if len(one) > 2 and one.isalpha()]) for cell, below in columns]
    if not all(_style(cell) in map(_style, below) for cell, below in words):
        return False
    have_things = all(any(map(_names_a_thing, below)) for _, below in words[:2])
    return have_things or (words[0][0].islower() and _is_sparse(table))


def _is_sparse(table: Table) -> bool:
    """Tell whether most of the first rows hold only cells that appear nowhere else."""
    codes = table.head(100_000).codes(range(min(table.width, 8)))[0] + 1
    is_lone = (codes == 0) | (np.bincount(codes.ravel())[codes] == 1)
    return bool(is_lone[:, 1:100].all(axis=0).mean() > 0.5)


def _names_a_thing(cell: str) -> bool:
    """Tell a name such as "person", "user a" or "actor1" from an id."""
    words = {word.rstrip("0123456789") for word in names.words(cell) if len(word) > 2 or word == "id"}
    stems = {word.removesuffix("s") for word in words}
    return bool(stems) and stems <= _THINGS and not re.search(r"[@/:]|\d\d", cell)


def _is_word_above_numbers(cell: str, below: Sequence[str]) -> bool:
    """Tell whether a word stands above numbers or dates, and not above ids that are mostly numbers."""
    # The word "no" is a number among yes and no, but a name above digits.
    is_word = kind_of([cell]) == "text" or (cell.lower() == "no" and below[0].isdecimal())
    if not is_word or kind_of(below) not in ("number", "date"):
        return False
    return sum(kind_of([one]) == "text" for one in set(below)) <= (len(below) >= _MIN_ROWS)


def _numbers_are_names(
    first: list[str], rest: list[list[str]], hints: Hints, named: bool, has_misfit: bool
) -> bool:
    """Recognise columns that are named by numbers: sensors, years, or pandas' 0, 1, 2."""
    if has_misfit:
        is_series = hints.numeric_header or kind_of(rest[0][:1]) == "date"
        return named or is_series or len(first) > MAX_EDGE_COLUMNS
    cells = [cell for cell in first if looks_numeric(cell)]
    if 2 * len(cells) < len(first) or not all(cell.isdecimal() and len(cell) < 20 for cell in cells):
        return False
    are_positions = first == list(map(str, range(len(first))))
    if named or (are_positions and {kind_of([cell]) for cell in rest[0][:2]} == {"text"}):
        return True
    if not hints.numeric_header or len(set(cells)) < sum(map(bool, first)):
        return False
    # A row of nothing but numbers names the columns if it counts up, or is unlike the readings.
    numbers = np.array(cells, dtype=float)
    values = pd.Series([cell for row in rest for cell in row if cell.lower() not in MISSING], dtype="str")
    counts_up = len(cells) > 2 and numbers[0] <= 1 and (np.diff(numbers[:48]) == 1).all()
    are_fractions = values.str.isdecimal().mean() <= (0.1 if len(cells) > 2 else 0)
    largest = pd.to_numeric(values.str.replace(",", "."), errors="coerce").abs().max()
    return bool(counts_up or are_fractions or np.median(numbers) > 2 * largest)


def _are_numbered_like(columns: _Columns) -> bool:
    """Tell whether each cell differs from one below it only in its number or its letter, as u17 from u3."""

    def unnumbered(cell: str) -> str:
        return re.sub(r"\d+|(?<![^\W_])[a-zA-Z]$", lambda mark: _style(mark[0]), cell)

    return bool(columns) and all(
        unnumbered(cell) in (unnumbered(one) for one in below if one != cell) for cell, below in columns
    )


def _style(cell: str) -> str:
    """Return how a cell is written: ``Ann Lee`` gives ``Aa Aa``, and ``u17`` gives ``a0``."""
    marks = ("A" if c.isupper() else "a" if c.islower() else "0" if c.isdigit() else c for c in cell)
    return re.sub(r"(.)\1+", r"\1", re.sub(r"[^\WAa0_]", "x", "".join(marks)))
