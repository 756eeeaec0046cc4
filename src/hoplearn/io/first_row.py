"""Whether a table's first row names its columns.

The first rule that applies decides:

1. Two usual names make a header, and a known id makes data.
2. Words above numbers or dates make a header. So does an empty corner.
3. A row whose words come again further down is data, and so is a row with a number.
4. Words that appear nowhere else are a header if they are names such as "person", or are written unlike
   the cells below. They are data if they are written alike, and most other rows appear nowhere else too.

Anything else is in doubt.
"""

import re
from collections import Counter
from collections.abc import Sequence, Set
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hoplearn.graph import names
from hoplearn.io.grid import Grid
from hoplearn.io.values import MISSING, kind_of, looks_numeric

# Fewer rows than this do not show how a column's cells are written.
_MIN_ROWS = 8
_MAX_NAME_LENGTH = 60
_MAX_EDGE_COLUMNS = 6
_PLAIN_NAME = re.compile(r"[^\W\d]+(?: [a-z]+)*[ _]?\d?")
_THINGS = frozenset(name.removesuffix("s") for name in names.THINGS)
_PLAINEST_THINGS = frozenset(("user", "item", "person", "friend", "source", "sink"))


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


def telling_names(grid: Grid, expected: Set[str]) -> Set[str]:
    """Return the expected names, without such as node1 where node7 and node8 show that it is an id."""
    numbered = {cell for row in grid.sample()[:30] for cell in row[:2] if cell[-1:].isdecimal()}
    families = Counter(map(_pattern, numbered))
    return expected - {names.bare_key(cell) for cell in numbered if families[_pattern(cell)] > 2}


def is_header(grid: Grid, hints: Hints) -> bool | None:
    """Tell whether the first row names the columns. None means that it is in doubt."""
    first, *rest = grid.sample()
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
    has_corner = not first[0] and all(below[0]) and all(first[1 : grid.widths[0] - 1])
    is_pandas_default = first == list(map(str, range(len(first)))) and set(kinds[:2]) == {"text"}
    if has_corner or is_pandas_default:
        return True
    own = list(map(_kind_above, first, below))
    above_numbers = [first[at] for at, cells in enumerate(below) if own[at] == "text" and _are_numbers(cells)]
    has_numbers = any(kind in ("number", "date") and own[at] == kind for at, kind in enumerate(kinds))
    recurs = grid.holds(words[:8], 1)
    if above_numbers and recurs and not named and len(above_numbers) == 1:
        return False if grid.holds(above_numbers, 1) else None
    if above_numbers:
        # In x1,1 above 1,2, either x1 is an id among numbers, or 1 is the name of a column.
        may_be_numbered = named or "date" in kinds or hints.numeric_header or len(first) > _MAX_EDGE_COLUMNS
        return True if may_be_numbered or not has_numbers else None
    if recurs:
        return None if usual_names(first, hints.expected) > 1 else False
    if has_numbers:
        if hints.numeric_header:
            return named or _is_row_of_ids(first, rest)
        return named and not any(looks_numeric(cell) and not cell.isdecimal() for cell in first)
    return _are_words_a_header(first, rest, named, hints.ids)


def _are_words_a_header(
    first: list[str], rest: list[list[str]], named: bool, ids: pd.Index | None
) -> bool | None:
    """Judge words that appear nowhere else, above more words."""
    columns = [(cell, cells) for cell, *cells in zip(first, *rest, strict=True) if cell]
    if not named and all(_pattern(cell) in map(_pattern, cells) for cell, cells in columns):
        return False
    if len(columns) < 2:
        return named or None
    if ids is not None:
        known = ids.astype(str)
        for cell, cells in columns[:8]:
            if 2 * known.isin(cells).sum() > len(set(cells)):
                return cell not in known
    if named or (_are_things(first) and not _are_things(rest[0])):
        # Above other pairs of words, student,teacher may be a pair too.
        only_words = all(re.fullmatch(r"[a-z]{3,}", cell) for cell in (*first, *rest[0]))
        return None if only_words and not _PLAINEST_THINGS.issuperset(first[:2]) else True
    alike = [_style(cell) in map(_style, cells) for cell, cells in columns]
    plain = [len(cell) <= _MAX_NAME_LENGTH and bool(_PLAIN_NAME.fullmatch(cell)) for cell, _ in columns]
    if all(plain) and not any(alike) and len(rest) >= _MIN_ROWS:
        return True
    times = Counter(cell for row in rest for cell in row if cell)
    lone_rows = sum(all(times[cell] <= 1 for cell in row) for row in rest)
    like_ids = not any(plain) and (all(alike) or any(re.search(r"[@/]|\d\D|\d\d", cell) for cell in first))
    is_long = max(map(len, first)) > _MAX_NAME_LENGTH
    return False if like_ids or is_long or (all(alike) and 2 * lone_rows > len(rest)) else None


def _are_things(row: list[str]) -> bool:
    """Tell whether most cells are names such as "person" or "user a", and none is plainly an id."""
    cells = [cell for cell in row if cell]
    if any(re.search(r"[@/:]|\d\d", cell) or looks_numeric(cell) for cell in cells):
        return False
    words = [[word for word in names.words(cell) if len(word) > 2 or word == "id"] for cell in cells]
    stems = [[word.rstrip("0123456789").removesuffix("s") for word in own] for own in words]
    return 2 * sum(bool(own) and _THINGS.issuperset(own) for own in stems) > len(cells)


def _pattern(cell: str) -> str:
    """Return a cell without its numbering: ``u17`` and ``u3`` have one pattern, as have ``a`` and ``b``."""
    return "a" if len(cell) == 1 and cell.isalpha() else re.sub(r"\d+", "0", cell)


def _style(cell: str) -> str:
    """Return how a cell is written: ``Ann Lee`` gives ``Aa Aa``, and ``u17`` gives ``a0``."""
    marks = ("A" if c.isupper() else "a" if c.islower() else "0" if c.isdigit() else c for c in cell)
    return re.sub(r"(.)\1+", r"\1", re.sub(r"[^\WAa0_]", "x", "".join(marks)))


def _kind_above(cell: str, cells: Sequence[str]) -> str:
    """Return a cell's kind. The word "no" is a number among yes and no, but a name above digits."""
    return "text" if cell.lower() == "no" and cells[0].isdecimal() else kind_of([cell])


def _are_numbers(cells: Sequence[str]) -> bool:
    """Tell a column of numbers or dates from one of ids that are mostly, but not all, numbers."""
    strays = sum(kind_of([cell]) == "text" for cell in set(cells))
    return kind_of(cells) in ("number", "date") and strays <= (1 if len(cells) >= _MIN_ROWS else 0)


def _is_row_of_ids(first: list[str], rest: list[list[str]]) -> bool:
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
