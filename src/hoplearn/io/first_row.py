"""Weighing the evidence that a table's first row names its columns."""

import re
from collections import Counter
from collections.abc import Set
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hoplearn.graph.names import bare_key, key
from hoplearn.io.grid import Grid
from hoplearn.io.values import MISSING, kind_of, looks_numeric

# Words that head columns and are hardly anyone's id.
_HEADING = re.compile(
    r"(?i)(?:id|name|node|vertex|col|column|var|first|second|left|right|subject|predicate|object|relation"
    r"|person|people|user|member|friend|follows|follower|ego|alter|contact|caller|callee|employee|manager"
    r"|customer|client|supplier|buyer|seller|payer|payee|account|company|item|product|author|paper|actor"
    r"|movie|character|player|team|club|student|teacher|course|gene|protein|drug|disease|city|country"
    r"|station|airport|page|link|url|word|source|target|label|class|group|department|von|nach)s?"
    r"|源|源节点|目标|目标节点|起点|终点|节点|用户|标签|类别"
)
_ENOUGH_ROWS = 8


@dataclass
class Hints:
    """What the caller knows about the table that it expects."""

    expected: Set[str]
    ids: pd.Index | None
    numeric_header: bool
    ragged: bool | str


def sample_rows(grid: Grid) -> list[list[str]]:
    """Return the first rows; of a wide table, only the columns at each end."""
    columns = grid.columns if len(grid.columns) <= 64 else grid.columns[:48] + grid.columns[-16:]
    cells = [[cell.strip() for cell in column[:100].to_pylist()] for column in columns]
    return [list(row) for row in zip(*cells, strict=True)]


def usual_names(row: list[str], expected: Set[str]) -> int:
    """Count the expected names among a row's cells."""
    return len({key(cell) for cell in row if 0 < len(cell) < 80 and {key(cell), bare_key(cell)} & expected})


def telling_names(grid: Grid, expected: Set[str]) -> Set[str]:
    """Return the expected names, without such as node1 where node7 and node8 show that it is an id."""
    numbered = {cell for row in sample_rows(grid)[:30] for cell in row[:2] if cell[-1:].isdecimal()}
    families = Counter(_pattern(cell) for cell in numbered)
    return expected - {bare_key(cell) for cell in numbered if families[_pattern(cell)] > 2}


def is_header(grid: Grid, hints: Hints) -> bool | None:
    """Tell whether the first row names the columns. None means that it is in doubt."""
    first, *rest = sample_rows(grid)
    known = usual_names(first, hints.expected)
    words = [cell for cell in first if cell and not looks_numeric(cell)]
    spelled_out = usual_names([cell for cell in words if len(cell) > 1], hints.expected)
    if spelled_out > 1:
        return True
    if hints.ids is not None and hints.ids.astype(str).isin(first[:1]).any():
        return False
    if known == 1 and not spelled_out:
        known = 0  # One letter proves nothing.
    if not rest:
        return bool(known)
    below = list(zip(*rest, strict=True))
    kinds = [kind_of(cells) for cells in below]
    pairs = list(zip(first, kinds, below, strict=True))
    contrast = [
        cell
        for cell, kind, cells in pairs
        if kind != "text" and kind_of([cell]) == "text" and _is_pure(cells, kind)
    ]
    corner = not first[0] and all(below[0]) and all(first[1 : grid.widths[0] - 1])
    if corner or _is_counting(first, kinds):
        return True
    recurs = grid.holds(words[:8], 1)
    if not recurs and _are_headings(first) and not _is_like(first, below) and not _are_headings(rest[0]):
        return True
    numbers = any(kind in ("number", "date") and kind_of([cell]) == kind for cell, kind, _ in pairs)
    dated = "date" in kinds
    if contrast and numbers and not (known or recurs or dated or hints.numeric_header or len(first) > 6):
        return None  # Such as x1,1 above 1,2: an id among numbers, or a name among numbered ones.
    if contrast or known:
        if not recurs or (contrast and known) or len(contrast) > 1:
            return True
        return None if known > 1 or (contrast and not grid.holds(contrast, 1)) else False
    if recurs:
        return False
    if numbers:
        return hints.numeric_header and _is_row_of_ids(first, rest)
    if _is_like(first, below) or max(map(len, first)) > 60:
        return False
    return _are_words_a_header(first, rest, hints.ids)


def _are_headings(row: list[str]) -> bool:
    """Tell whether a row has no number, and most of its cells are words such as person or product."""
    cells = [cell for cell in row if cell]
    if any(looks_numeric(cell) or re.search(r"[@/:]|\d\d", cell) or len(cell) > 30 for cell in cells):
        return False
    # Marks as in "user a" and "item no" do not count. Every other word does: Kansas City is an id.
    words = [re.findall(r"[^\W\d_]{3,}|[^\x00-\x7f]+|(?i:id)", cell) for cell in cells]
    headings = [bool(found) and all(map(_HEADING.fullmatch, found)) for found in words]
    return len(cells) > 1 and 2 * sum(headings) > len(cells)


def _are_words_a_header(first: list[str], rest: list[list[str]], ids: pd.Index | None) -> bool | None:
    """Judge words that appear nowhere else, above more words."""
    columns = [(cell, cells) for cell, *cells in zip(first, *rest, strict=True) if cell]
    if len(columns) < 2:
        return None
    if ids is not None:
        texts = ids.astype(str)
        for cell, cells in columns[:8]:
            if 2 * texts.isin(cells).sum() > len(set(cells)):
                return cell not in texts
    alike = [_style(cell) in map(_style, cells) for cell, cells in columns]
    plain = [re.fullmatch(r"[^\W\d]+(?: [a-z]+)*[ _]?\d?", cell) is not None for cell, _ in columns]
    if all(plain) and not any(alike) and len(rest) >= _ENOUGH_ROWS:
        return True
    times = Counter(cell for row in rest for cell in row if cell)
    lone_rows = sum(all(times[cell] <= 1 for cell in row) for row in rest)
    if all(alike) and (2 * lone_rows > len(rest) or not any(plain)):
        return False  # Most rows appear nowhere else, or these are full names like the others.
    return False if not any(plain) and any(re.search(r"[@/]|\d\D|\d\d", cell) for cell in first) else None


def _is_like(first: list[str], below: list[tuple[str, ...]]) -> bool:
    """Tell whether each cell has the very pattern of an id below it, as names of columns seldom do."""
    return all(
        _pattern(cell) in map(_pattern, cells) for cell, cells in zip(first, below, strict=True) if cell
    )


def _pattern(cell: str) -> str:
    return "a" if len(cell) == 1 and cell.isalpha() else re.sub(r"\d+", "0", cell)


def _style(cell: str) -> str:
    """Return how a cell is written: ``Ann Lee`` gives ``Aa Aa``, and ``u17`` gives ``a0``."""
    marks = ("A" if c.isupper() else "a" if c.islower() else "0" if c.isdigit() else c for c in cell)
    return re.sub(r"(.)\1+", r"\1", re.sub(r"[^\WAa0_]", "x", "".join(marks)))


def _is_pure(cells: tuple[str, ...], kind: str) -> bool:
    """Tell a column of numbers or dates from one of ids that are mostly, but not all, numbers."""
    strays = sum(kind_of([cell]) == "text" for cell in set(cells))
    return kind != "empty" and strays <= 1


def _is_counting(first: list[str], kinds: list[str]) -> bool:
    """Recognise the header 0, 1, 2 that pandas writes, above columns of text."""
    return first == [str(number) for number in range(len(first))] and set(kinds[:2]) == {"text"}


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
