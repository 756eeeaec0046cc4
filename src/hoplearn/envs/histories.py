"""One quantity over time, such as demand or a price, and the environments that are made from it."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Self, Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from hoplearn.core.errors import InputError, check_number
from hoplearn.envs.base import CompiledEnv
from hoplearn.envs.overlap import learned_periods
from hoplearn.evaluation.dataset import as_marks
from hoplearn.graph import names
from hoplearn.io.kinds import are_year_and_period, check_sortable
from hoplearn.io.options import ReadOptions
from hoplearn.io.roles import SPLIT, TIME, find_cut, read_marks_in_time
from hoplearn.io.schema import Columns, Given, Names, Role, note_unused, read_columns
from hoplearn.io.sources import Source
from hoplearn.io.tables import Column, Table

_TIME = TIME.also(*names.PERIOD)


class Quantity(NamedTuple):
    """What a history measures: its name, the role of its column, and whether it may be zero.

    ``check(table, name, values, rows, keep_wild)`` names its wild values. `rows` has each one's place.
    """

    name: str
    role: Role
    allows_zero: bool
    check: Callable[[Table, str, np.ndarray, np.ndarray, bool], None]


@dataclass(frozen=True, eq=False)
class History:
    """A quantity's values, oldest first, with their name, their dates if any, and their file's columns.

    `first_test` is the period at which the test part of the user's split starts.
    """

    values: np.ndarray
    name: str
    dates: np.ndarray | None
    columns: Names = field(default_factory=dict)
    first_test: int | None = None

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, periods: slice | np.ndarray) -> Self:
        dates = None if self.dates is None else self.dates[periods]
        return replace(self, values=self.values[periods], dates=dates, first_test=None)

    def labels(self) -> pd.Index:
        """Return the dates, or else the periods' numbers from 1."""
        if self.dates is None:
            return pd.RangeIndex(1, len(self) + 1, name="period")
        return pd.DatetimeIndex(self.dates, name="date")

    def learned_from(self, learned: Self) -> NDArray[np.bool_]:
        """Mark the periods that repeat those of a learned history. See `learned_periods`."""
        return learned_periods(self, learned)

    def to_dict(self) -> dict[str, object]:
        """Return the history as a model file holds it, and as `read_history` takes it."""
        return {"values": self.values, "name": self.name, "dates": self.dates}


class HistoryEnv(CompiledEnv):
    """An environment that is made from the `earlier` part of a `history`. The rest is for back-tests."""

    quantity: ClassVar[Quantity]
    #: The first periods of a history only fill the agent's observation.
    warm_up: ClassVar[int] = 0
    reader_options: ClassVar[tuple[str, ...]] = ("time", "split", "keep_wild")

    history: History
    earlier: History

    @property
    def first_scored(self) -> int:
        """Where the back-test begins. If nothing is held out, it runs through the learned periods."""
        return len(self.earlier) if len(self.earlier) < len(self.history) else self.warm_up

    def later_names(self) -> list[str]:
        """Return the column names for which a later file is searched first."""
        return [self.history.name]

    def read(self, source: Any, column: Column | None = None, **options: Any) -> History:
        """Return the history in a file: the environment's own, or a later one to score on."""
        return read_history(source, self.quantity, column, **options)

    def on_whole_history(self) -> Self:
        """Return this problem with no period held out."""
        kept = {name: value for name, value in self.recipe.items() if name not in self.fitted_options}
        return type(self)(**{**kept, "test_share": 0})

    def _read(
        self, data: Any, column: Column | None, test_share: float, min_periods: int, **options: Any
    ) -> None:
        """Read the history, cut it, and begin the recipe."""
        check_number("test_share (--test-share)", test_share, at_least=0, below=1)
        self.history = history = self.read(data, column, **options)
        if history.first_test is not None:
            test_share = 1 - history.first_test / len(history)
        self.earlier = history[: round(len(history) * (1 - test_share))]
        if len(self.earlier) < min_periods or (test_share and len(self.earlier) == len(history)):
            raise InputError(
                f"{len(history):,} periods of {history.name} are too few: {min_periods} are needed to learn "
                "from, and some more to score on. Use a longer history, or change --test-share or --split."
            )
        self.recipe = {"data": history.to_dict(), "column": column, "test_share": test_share}


def read_history(
    source: Any,
    quantity: Quantity,
    column: Column | None = None,
    time: Column | None = None,
    remembered: Names | None = None,
    split: Column | ArrayLike | None = None,
    keep_wild: bool = False,
    **options: Unpack[ReadOptions],
) -> History:
    """Return a column of a file or a DataFrame, or a sequence of numbers, in order of time.

    Parameters
    ----------
    column, time
        The columns of the quantity and of the dates, where their names and values do not settle it.
    remembered
        The `History.columns` of the file that an agent was trained on.
    split
        A column, or a mark for each row, that says "test" for the latest rows.
    keep_wild
        Whether values that look like slips are true, and so are not to be refused.
    """
    if isinstance(source, dict) and set(source) == {"values", "name", "dates"}:
        return History(**source)
    given = {
        quantity.role.name: column,
        "time": time,
        "split": split if isinstance(split, str | int) else None,
    }
    columns = history_columns(source, quantity, given, remembered, **options)
    return history_in(columns, quantity, split, keep_wild, is_file(source))


def is_file(source: object) -> bool:
    """Tell a file from a DataFrame or a sequence."""
    return isinstance(source, str | os.PathLike | Source)


def history_columns(
    source: Any,
    quantity: Quantity,
    given: Given,
    remembered: Names | None,
    *others: Role,
    uses_rest: bool = False,
    **options: Unpack[ReadOptions],
) -> Columns:
    """Find the quantity, the time, the split and any other roles in a file, a DataFrame or a sequence."""
    if not is_file(source):
        name = getattr(source, "name", None) or quantity.name
        source = pd.DataFrame({name: source} if np.ndim(source) == 1 else source)
        source = source.reset_index(names="date") if isinstance(source.index, pd.DatetimeIndex) else source
    schema = [quantity.role, _TIME, SPLIT, *others]
    return read_columns(source, schema, given, remembered, uses_rest=uses_rest, **options)


def history_in(
    columns: Columns, quantity: Quantity, split: Column | ArrayLike | None, keep_wild: bool, from_file: bool
) -> History:
    """Return the history in a table with one row per period."""
    table, at = columns.table, columns[quantity.role.name]
    values, name = table.numbers(at), table.names[at] if table.has_header else quantity.name
    if (wrong := values < 0 if quantity.allows_zero else values <= 0).any():
        row, bound = int(wrong.argmax()), "0 or more" if quantity.allows_zero else "above 0"
        raise table.error(f"{name} is {values[row]:g}, but must be {bound}. Correct or remove it.", row)
    times = _times(columns)
    if times is None and from_file:
        table.note("with no dates, the rows are taken as oldest first. --time names a column of dates.")
    dates = times.to_numpy() if isinstance(times, pd.DatetimeIndex) else None
    times = pd.RangeIndex(len(values)) if times is None else times
    order = times.argsort()
    quantity.check(table, name, values[order], order, keep_wild)
    marks = split_marks(columns, split)
    first_test = find_cut(None if marks is None else marks[order], times[order])
    return replace(History(values, name, dates, columns.names())[order], first_test=first_test)


def split_marks(columns: Columns, split: Column | ArrayLike | None) -> np.ndarray | None:
    """Return each row's part of the user's split: from its column, or as they were given."""
    is_column = split is None or isinstance(split, str | int)
    return read_marks_in_time(columns) if is_column else as_marks(split, len(columns.table))


def _times(columns: Columns) -> pd.Index | None:
    """Return the dates, or the periods' numbers, if they put the rows in order."""
    table, at = columns.table, columns["time"] if "time" in columns else _unreadable_time(columns)
    if at is None:
        return None
    times = table.times(at)
    if isinstance(times, pd.DatetimeIndex):
        if (
            local := table.dates(at, local=True)
        ).is_normalized:  # In UTC, a day in Tokyo starts the day before.
            times = local
        if times.has_duplicates:
            row = int(times.duplicated().argmax())
            raise table.error(f"{times[row]} appears twice. Give one row per period, for one product.", row)
        return times
    if times.is_unique and are_year_and_period(times.to_numpy()):
        return times
    falls, rises = np.count_nonzero(np.diff(times) < 0), np.count_nonzero(np.diff(times) > 0)
    if falls > 2 * rises > 0 and (times.has_duplicates or rises == 1):
        raise table.error(
            f"the numbers in column {table.names[at]!r} mostly fall, but start again. "
            "Write dates like 2024-01-31, or put the oldest row first."
        )
    if times.has_duplicates or (falls == 1 and rises):  # Weeks that start again at 1.
        note_unused(table, [at])
        return None
    check_sortable(table, at, times)
    return times


def _unreadable_time(columns: Columns) -> int | None:
    """Return a column that is meant to give the order, so that reading it names the cell that is no date.

    Text under a name such as "week" is only a label, unless it holds years or weeks that go back.
    """
    table = columns.table
    for at in table.find_all(*_TIME.aliases):
        if at in columns.rest and not table.is_empty(at):
            parts = pd.Series(table.text(at)).str.extract(r"((?:19|20)\d\d)(?:\W?[A-Z]{1,2}(\d\d?))?")
            year, within = parts.astype(float).T.to_numpy()  # As in 2024-W09 and 2024Q3.
            order = pd.Series(100 * year + np.nan_to_num(within)).dropna()
            if at in table.find_all(*names.TIME) or not order.is_monotonic_increasing:
                return at
    return None
