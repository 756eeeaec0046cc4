"""Whether a table's first row names its columns.

The first rule that applies decides:

1. Two usual names make a header, and a known id makes data.
2. Words above numbers or dates make a header. So does an empty corner.
3. A row with a number is data, and so is a row whose words come again further down.
4. Words that appear nowhere else are a header if they are names such as "person" and the cells below are
   not, or if they are written unlike those cells. They are data if they are written alike, and most other
   rows appear nowhere else too.

Anything else is in doubt.
"""

import re
from collections import Counter
from collections.abc import Sequence, Set
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hoplearn.graph import names
from hoplearn.io.table import Table
from hoplearn.io.values import MISSING, kind_of, looks_numeric

Rows = list[list[str]]
# Fewer rows than this do not show how a column's cells are written.
_MIN_ROWS = 8
_MAX_NAME_LENGTH = 60
_MAX_EDGE_COLUMNS = 6
_PLAIN_NAME = re.compile(r"[^\W\d]+(?: [a-z]+)*[ _]?\d?")
_THINGS = frozenset(name.removesuffix("s") for name in names.THINGS)
_PLAINEST = frozenset(
    ("source", "target", "sink", "node", "label", "text", "user", "item", "person", "friend")
)


@dataclass(frozen=True)
class Hints:
    """What the caller knows about the table that it expects. See `hoplearn.io.tables.read_table`."""

    expected: Set[str] = frozenset()
    ids: pd.Index | None = None
    numeric_header: bool = False
    ragged: bool | str = False


def usual_names(row: Sequence[str], expected: Set[str]) -> int:
    """Count the expected names among a row's cells."""
    cells = (cell for cell in row if 0 < len(cell) <= _MAX_NAME_LENGTH)
    return len({names.key(cell) for cell in cells if {names.key(cell), names.bare_key(cell)} & expected})


def sample(table: Table) -> Rows:
    """Return the first rows; of a wide table, only the columns at each end."""
    columns = table.columns[:48] + table.columns[48:][-16:]
    cells = [[cell.strip() for cell in column[:100].to_pylist()] for column in columns]
    return [list(row) for row in zip(*cells, strict=True)]


def holds(table: Table, words: list[str], rows: slice = slice(1, None)) -> bool:
    """Tell whether any of some words is a cell below the first row, in the first columns or the last."""
    columns = table.columns[:8] + table.columns[8:][-1:] if words else []
    chunks = (chunk for column in columns for chunk in column[rows].chunks)
    return any(pc.any(pc.is_in(pc.utf8_trim_whitespace(chunk), pa.array(words))).as_py() for chunk in chunks)


def telling_names(rows: Rows, expected: Set[str]) -> Set[str]:
    """Return the expected names, without such as node1 where node7 and node8 show that it is an id."""
    numbered = {cell for row in rows[:30] for cell in row[:2] if cell[-1:].isdecimal()}
    families = Counter(map(_pattern, numbered))
    return expected - {names.bare_key(cell) for cell in numbered if families[_pattern(cell)] > 2}


def is_header(table: Table, hints: Hints) -> bool | None:
    """Tell whether the first row names the columns. None means that it is in doubt."""
    first, *rest = sample(table)
    words = [cell for cell in first if cell and not looks_numeric(cell)]
    spelled_out = usual_names([cell for cell in words if len(cell) > 1], hints.expected)
    if spelled_out > 1:
        return True
    if hints.ids is not None and hints.ids.astype(str).isin(first[:1]).any():
        return False
    named = spelled_out > 0 or usual_names(first, hints.expected) > 1  # One letter proves nothing.
    if not rest:
        return named
    below = list(zip(*rest, strict=True))
    kinds = [kind_of(cells) for cells in below]
    has_corner = not first[0] and all(below[0]) and all(first[1 : table.widths[0] - 1])
    is_pandas_default = first == list(map(str, range(len(first)))) and set(kinds[:2]) == {"text"}
    if has_corner or is_pandas_default:
        return True
    above_numbers = [cell for cell, cells in zip(first, below, strict=True) if _names_numbers(cell, cells)]
    numbers = [
        cell
        for cell, kind in zip(first, kinds, strict=True)
        if kind in ("number", "date") and kind_of([cell]) == kind and cell not in above_numbers
    ]
    recurs = holds(table, words[:8])
    if recurs and not named and len(above_numbers) == 1:
        return False if holds(table, above_numbers) else None
    if above_numbers:
        # In x1,1 above 1,2, either x1 is an id among numbers, or 1 is the name of a column.
        may_be_numbered = named or "date" in kinds or hints.numeric_header or len(first) > _MAX_EDGE_COLUMNS
        return True if may_be_numbered or not numbers else None
    if recurs:
        return None if usual_names(first, hints.expected) > 1 else False
    if numbers and hints.numeric_header:
        return named or _is_row_of_ids(first, rest)
    if numbers:  # In id,0,1 the numbers are names too. In source,river,3 the number is a weight.
        return named and all(map(str.isdecimal, numbers)) and (len(words) == 1 or len(numbers) > 1 or None)
    return _are_words_a_header(first, rest, named, hints.ids)


def is_plain_header(rows: Rows, expected: Set[str]) -> bool:
    """Tell whether a header's usual names leave no doubt, so that it need not be quoted."""
    first, *rest = rows
    known = usual_names([cell for cell in first if len(cell) > 1], expected)
    if known > 1:
        return not _are_words_among_words(first, rest) or (_is_plainest(first) and not _has_things(rest))
    above_numbers = any(map(_names_numbers, first, zip(*rest, strict=True)))
    return not first[0] or (known == 1 and (above_numbers or len(first) == 1))


def _are_words_a_header(first: list[str], rest: Rows, named: bool, ids: pd.Index | None) -> bool | None:
    """Apply rule 4."""
    columns = [(cell, cells) for cell, *cells in zip(first, *rest, strict=True) if cell]
    if not named and all(_pattern(cell) in map(_pattern, cells) for cell, cells in columns):
        return False
    if len(columns) < 2:
        return named or None
    for cell, cells in columns[:8]:
        if ids is not None and 2 * ids.astype(str).isin(cells).sum() > len(set(cells)):
            return cell not in ids.astype(str)
    times = Counter(cell for row in rest for cell in row if cell)
    is_sparse = 2 * sum(all(times[cell] <= 1 for cell in row) for row in rest) > len(rest)
    if named or (_are_things(first) and not _are_things(rest[0])):
        # Above doctor,nurse and cat,dog, the row student,teacher may be a pair too.
        is_plain = _is_plainest(first) or not _are_words_among_words(first, rest)
        return True if is_plain or not (_has_things(rest) or (is_sparse and first[0].islower())) else None
    alike = [_style(cell) in map(_style, cells) for cell, cells in columns]
    plain = [len(cell) <= _MAX_NAME_LENGTH and bool(_PLAIN_NAME.fullmatch(cell)) for cell, _ in columns]
    if all(plain) and not any(alike) and len(rest) >= _MIN_ROWS:
        return True
    like_ids = not any(plain) and (all(alike) or any(re.search(r"[@/]|\d\D|\d\d", cell) for cell in first))
    is_long = max(map(len, first)) > _MAX_NAME_LENGTH
    return False if like_ids or is_long or (all(alike) and is_sparse) else None


def _are_words_among_words(first: list[str], rest: Rows) -> bool:
    """Tell whether each cell is one word, and some below it are words in the same case."""
    return all(
        len(cell) > 2 and cell.isalpha() and _style(cell) in (_style(one) for one in cells if len(one) > 2)
        for cell, *cells in zip(first, *rest, strict=True)
    )


def _is_plainest(row: list[str]) -> bool:
    return _PLAINEST.issuperset(map(str.lower, row[:2]))


def _has_things(rows: Rows) -> bool:
    """Tell a list of common nouns: names such as "person" stand in both of its first columns."""
    return all(any(_are_things([row[at]]) for row in rows) for at in (0, 1))


def _are_things(row: list[str]) -> bool:
    """Tell whether most cells are names such as "person" or "user a", and none is plainly an id."""
    cells = [cell for cell in row if cell]
    if any(re.search(r"[@/:]|\d\d", cell) or looks_numeric(cell) for cell in cells):
        return False
    words = [[word for word in names.words(cell) if len(word) > 2 or word == "id"] for cell in cells]
    stems = [{word.rstrip("0123456789").removesuffix("s") for word in own} for own in words]
    return 2 * sum(bool(own) and own <= _THINGS for own in stems) > len(cells)


def _pattern(cell: str) -> str:
    """Return a cell without its numbering: ``u17`` and ``u3`` have one pattern, as have ``a`` and ``b``."""
    return "a" if len(cell) == 1 and cell.isalpha() else re.sub(r"\d+", "0", cell)


def _style(cell: str) -> str:
    """Return how a cell is written: ``Ann Lee`` gives ``Aa Aa``, and ``u17`` gives ``a0``."""
    marks = ("A" if c.isupper() else "a" if c.islower() else "0" if c.isdigit() else c for c in cell)
    return re.sub(r"(.)\1+", r"\1", re.sub(r"[^\WAa0_]", "x", "".join(marks)))


def _names_numbers(cell: str, cells: Sequence[str]) -> bool:
    """Tell whether a word stands above numbers or dates, and not above ids that are mostly numbers."""
    # The word "no" is a number among yes and no, but a name above digits.
    is_word = kind_of([cell]) == "text" or (cell.lower() == "no" and cells[0].isdecimal())
    if not is_word or kind_of(cells) not in ("number", "date"):
        return False
    return sum(kind_of([one]) == "text" for one in set(cells)) <= (1 if len(cells) >= _MIN_ROWS else 0)


def _is_row_of_ids(first: list[str], rest: Rows) -> bool:
    """Recognise whole numbers that name columns: they count up, or are unlike the values."""
    cells = [cell for cell in first if cell]
    if not all(cell.isdecimal() and len(cell) < 20 for cell in cells) or len(set(cells)) < len(cells):
        return False
    numbers = np.array(cells, dtype=float)
    values = [cell for row in rest for cell in row if cell.lower() not in MISSING]
    if len(numbers) > 2 and numbers[0] <= 1 and (np.diff(numbers[:48]) == 1).all():
        return True
    whole = [float(cell) for cell in values if cell.isdecimal()]
    if len(whole) < 0.1 * len(values) and (len(numbers) > 2 or not whole):
        return True
    parsed = pd.to_numeric(pd.Series(values).str.replace(",", "."), errors="coerce")
    return bool(np.median(numbers) > 2 * parsed.abs().max())
