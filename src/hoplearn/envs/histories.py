"""Reading one quantity over time, such as demand or a price, oldest first."""

import os
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from hoplearn.core.errors import InputError
from hoplearn.core.wording import examples

if TYPE_CHECKING:
    from hoplearn.io.tables import Table

_DATES = ("date", "day", "time", "timestamp", "datetime", "week", "month", "period")


class History(NamedTuple):
    """A quantity's values, its name, and its dates if it has any."""

    values: np.ndarray
    name: str
    dates: np.ndarray | None

    def labels(self) -> pd.Index:
        """Return the dates, or else the periods' numbers from 1."""
        if self.dates is None:
            return pd.RangeIndex(1, len(self.values) + 1, name="period")
        return pd.DatetimeIndex(self.dates, name="date")

    def part(self, rows: slice) -> "History":
        """Return some of the periods."""
        return History(self.values[rows], self.name, None if self.dates is None else self.dates[rows])


def read_history(
    source: Any, what: str, usual_names: tuple[str, ...], column: Any, **options: Any
) -> History:
    """Return a column of a file or a DataFrame, or a sequence of numbers, in order of date.

    ``what`` is "demand", which may be zero, or "price", which may not. The column is the one named,
    or else the first with one of the usual names, or else the only one besides the dates.
    """
    from hoplearn.io.tables import read_table

    if isinstance(source, dict) and set(source) == set(History._fields):
        return History(**source)
    allow_zero = what == "demand"
    if not isinstance(source, str | os.PathLike):
        source = pd.DataFrame(
            source if np.ndim(source) != 1 else {getattr(source, "name", None) or what: source}
        )
        source = source.reset_index(names="date") if isinstance(source.index, pd.DatetimeIndex) else source
    table = read_table(source, expect=[*usual_names, *_DATES, *([str(column)] if column else [])], **options)
    date_column = _date_column(table)
    at = _value_column(table, what, usual_names, date_column) if column is None else table.column(column)
    values, name = table.numbers(at), str(table.names[at]) if table.has_header else what
    if (wrong := ~np.isfinite(values) | (values < 0 if allow_zero else values <= 0)).any():
        row, bound = int(wrong.argmax()), "not negative" if allow_zero else "above zero"
        raise table.error(
            f"{name} is {values[row]:g}, but must be finite and {bound}. Correct or remove it.", row
        )
    if date_column is None:
        return History(values[::-1].copy() if _counts_down(table) else values, name, None)
    dates = table.dates(date_column)
    if dates.has_duplicates:
        row = int(dates.duplicated().argmax())
        raise table.error(f"{dates[row]} comes twice. Give one row a period, for one product.", row)
    order = dates.argsort()
    return History(values[order], name, dates.to_numpy()[order])


def _counts_down(table: "Table") -> bool:
    """Tell whether the periods are numbered from the newest to the oldest."""
    counter = table.find(*_DATES)
    if counter is None or table.kind(counter) != "number":
        return False
    return bool((np.diff(table.numbers(counter, missing=True)) < 0).all())


def _date_column(table: "Table") -> int | None:
    named = table.find("date", "datetime", "timestamp")
    if named is not None:
        return named
    return next((column for column in range(table.width) if table.kind(column) == "date"), None)


def _value_column(table: "Table", what: str, usual_names: tuple[str, ...], date_column: int | None) -> int:
    if (found := table.find(*usual_names)) is not None:
        return found
    others = [column for column in range(table.width) if column not in (date_column, table.find(*_DATES))]
    numeric = [column for column in others if table.kind(column) == "number"]
    if len(others) == 1 or (len(numeric) == 1 and not table.has_header):
        return (numeric or others)[0]
    raise table.error(
        f"There is no column named {what!r}. Choose one with --column: {examples(table.names, 12)}."
    )


def split_point(history: History, test_share: float, fewest: int) -> int:
    """Return how many periods come before the held-out ones."""
    count = round(len(history.values) * (1 - test_share))
    if count < fewest or count == len(history.values):
        raise InputError(
            f"{len(history.values):,} periods of {history.name} are too few: {fewest} are needed to learn "
            "from, and some more to score on. Use a longer history, or another test_share."
        )
    return count


def first_unseen(other: History, earlier: History) -> int:
    """Return the first period of another history that follows all that it repeats of the earlier part."""
    ours = theirs = np.arange(min(len(other.values), len(earlier.values)))
    if other.dates is not None and earlier.dates is not None:
        _, ours, theirs = np.intersect1d(earlier.dates, other.dates, return_indices=True)
    known, given = earlier.values[ours], other.values[theirs]
    # A later export may have a few corrections, and a dividend rescales all the adjusted prices before it.
    agree = np.isclose(known * given.sum(), given * known.sum(), rtol=0.01, atol=0)[known + given > 0]
    if not (known.any() and given.any() and agree.mean() > 0.9):
        return 0
    if theirs[-1] + 1 == len(other.values):
        raise InputError(f"The agent has learned from all these periods of {other.name}. Give later ones.")
    return int(theirs[-1]) + 1
