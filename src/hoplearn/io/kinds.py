"""What a column's values show it to be. Each test looks at the first rows, and at all only if it must."""

import re
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hoplearn.core.errors import InputError
from hoplearn.graph import names
from hoplearn.io.tables import Table
from hoplearn.io.times import are_steps, number_form
from hoplearn.io.values import MISSING

#: An "id" is any value, and a "key" differs in every row. A "category" repeats.
Kind = Literal["id", "key", "category", "text", "number", "time", "split"]

_SPLIT_WORDS = {
    **dict.fromkeys(("train", "training", "训练", "训练集"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev", "验证", "验证集"), "validation"),
    **dict.fromkeys(("test", "testing", "holdout", "测试", "测试集"), "test"),
    **dict.fromkeys((*map(names.key, MISSING), "unused", "unlabelled", "unlabeled"), "none"),
}
# In fewer rows than this, a category may well not repeat.
_MIN_ROWS_TO_REPEAT = 20
_MAX_ROWS_TO_REPEAT = 100_000
_MAX_FRACTIONS, _MAX_WHOLE_NUMBERS = 10, 20
# From 1990 to 2040, in seconds since 1970.
_LIKELY_SECONDS = (6.3e8, 2.2e9)
_SMALL_NUMBER = re.compile(r"-?\d{1,7}(?:[.,]\d*)?")
_PER_SECOND: dict[str | None, float] = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


def fits(table: Table, column: int, kind: Kind) -> bool:
    """Tell whether a column's values can be of a kind. Any numbers can be times, such as steps."""
    match kind:
        case "number" | "text":
            return table.kind(column) == kind
        case "time":
            return table.kind(column) in ("date", "number")
        case "split":
            return is_split(table, column)
        case "key":
            return _is_distinct(table.head(), column) and _is_distinct(table, column)
        case "category":
            head = table.head(_MAX_ROWS_TO_REPEAT)
            repeats = len(head) < _MIN_ROWS_TO_REPEAT or len(head.codes([column])[1]) <= 0.9 * len(head)
            return repeats and not table.is_empty(column)
    return not table.is_empty(column)


def holds_numbers(labels: ArrayLike) -> bool:
    """Tell whether labels, as numbers or as text, are measurements and not classes.

    Measurements take over 10 values with fractions, or over 20 whole ones. Those are still classes if they
    count up from 0 or 1 without a gap, or are scattered codes that nearly all repeat.

    Examples
    --------
    >>> holds_numbers(np.arange(40)), holds_numbers(np.arange(18, 80)), holds_numbers(np.arange(40) ** 2)
    (False, True, True)
    """
    counts = pd.Series(np.asarray(labels, object).ravel()).value_counts()
    values = np.asarray(pd.to_numeric(counts.index.astype(str), errors="coerce"), float)
    if len(values) <= _MAX_FRACTIONS or not np.isfinite(values).all():
        return False
    if (values % 1).any():
        return True
    if len(values) <= _MAX_WHOLE_NUMBERS:
        return False
    return bool(values.min() not in (0, 1) if np.ptp(values) < len(values) else (counts == 1).mean() >= 0.1)


def is_time(table: Table, column: int) -> bool:
    """Tell whether a column's values alone show that they are times.

    Written dates do, and so do numbers such as 20231201. Unix times from 1990 to 2040 look like large ids
    or amounts, so under a header they count only if they are sorted, either way.
    """
    if _SMALL_NUMBER.fullmatch(str(table.columns[column][0])):
        return False  # This spares a wide table the tests below.
    if (kind := table.kind(column)) != "number":
        return kind == "date"
    numbers = _first_numbers(table, column)
    form = number_form(numbers)
    if form not in _PER_SECOND:
        return form == "calendar" or (form == "year last" and bool(np.ptp(numbers)))
    seconds, steps = numbers / _PER_SECOND[form], np.diff(numbers)
    is_sorted = steps.any() and ((steps >= 0).all() or (steps <= 0).all())
    is_likely = _LIKELY_SECONDS[0] < seconds.min() and seconds.max() < _LIKELY_SECONDS[1]
    return bool(is_likely and (is_sorted or not table.has_header))


def check_sortable(table: Table, column: int, times: pd.Index) -> None:
    """Refuse bare numbers that would reorder a series, unless they are steps or start with the year.

    Sorting dates such as 310124 or 012024 as numbers would scramble the rows.
    """
    if isinstance(times, pd.DatetimeIndex) or times.is_monotonic_increasing or times.is_monotonic_decreasing:
        return
    if not are_steps(times.to_numpy()) and not are_year_and_period(times.to_numpy()):
        directions = np.sign(np.diff(times))
        row = int((directions == -directions[directions != 0][0]).argmax()) + 1
        raise table.error(
            f"{table.text(column)[row]!r} in column {table.names[column]!r} is out of order, and is neither "
            "a step number nor a full date. Write dates like 2024-01-31, or number the steps.",
            row,
        )


def are_year_and_period(numbers: np.ndarray) -> bool:
    """Tell whether numbers are a year and then its month or week, such as 202401."""
    year, period = np.divmod(numbers, 100)
    return bool(((year >= 1900) & (year < 2100) & (period <= 53)).all())


def is_row_numbers(table: Table, column: int) -> bool:
    """Tell whether a column numbers the rows: distinct whole numbers under no name, or one like "index"."""
    if not table.has_header or names.bare_key(table.names[column]) not in map(names.key, names.ROW_NUMBER):
        return False
    numbers = _first_numbers(table, column)
    return bool(len(numbers) and (numbers % 1 == 0).all() and len(np.unique(numbers)) == len(numbers))


def split_part(word: object) -> str | None:
    """Return "train", "validation", "test" or "none" for a word that means one of them."""
    return _SPLIT_WORDS.get(names.key(word))


def is_split(table: Table, column: int) -> bool:
    """Tell whether a column holds only words such as train and test."""
    if table.kind(column) != "text" or not all(map(split_part, table.head().codes([column])[1])):
        return False
    parts = set(map(split_part, table.codes([column])[1][:50]))
    return None not in parts and parts != {"none"}


def _is_distinct(table: Table, column: int) -> bool:
    return len(table.codes([column])[1]) == len(table)


def _first_numbers(table: Table, column: int) -> np.ndarray:
    """Return a column's first numbers, or none if any of those cells is something else."""
    try:
        numbers = table.head().numbers(column, missing=True)
    except InputError:
        return np.zeros(0)
    return numbers[~np.isnan(numbers)]
