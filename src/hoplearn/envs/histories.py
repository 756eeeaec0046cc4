"""One quantity over time, such as demand or a price: reading it, and recognising its periods again."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Self, Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from hoplearn.core.errors import InputError, check_number
from hoplearn.envs.base import CompiledEnv
from hoplearn.evaluation.dataset import as_marks
from hoplearn.evaluation.keys import is_known, number_keys, window_keys
from hoplearn.graph import names
from hoplearn.io.kinds import are_year_and_period, check_sortable
from hoplearn.io.options import ReadOptions
from hoplearn.io.roles import SPLIT, TIME, find_cut, read_marks_in_time
from hoplearn.io.schema import Columns, Given, Names, Role, note_unused, read_columns
from hoplearn.io.sources import Source
from hoplearn.io.tables import Column, Table

_TIME = TIME.also(*names.PERIOD)
# Prices that are rounded to cents after an adjustment move by up to this share.
_MAX_ROUNDING = 0.005
# Unrelated series agree on at most half of their changes, where both are mostly zeros.
_MIN_AGREEMENT = 0.75
# An overlap of two series is no accident if its chance is below this.
_MAX_CHANCE = 1e-5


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

    Text under a name such as "week" is only a label, unless it holds years that go back.
    """
    table = columns.table
    for at in table.find_all(*_TIME.aliases):
        if at in columns.rest and not table.is_empty(at):
            years = pd.Series(table.text(at)).str.extract(r"((?:19|20)\d\d)")[0].dropna()
            if at in table.find_all(*names.TIME) or not years.is_monotonic_increasing:
                return at
    return None


def learned_periods(history: History, learned: History) -> NDArray[np.bool_]:
    """Mark the periods of a history that repeat a learned one, in any unit and under any dates.

    A date alone does not identify a period, as another product has the same dates. Nor does a value,
    as it recurs by chance. So shared dates count where the two series move alike on them, and values
    count where a long window of them is the same or, without dates, where one series continues the other.

    Examples
    --------
    >>> demand = History(np.random.default_rng(0).poisson(0.3, 400), "demand", None)
    >>> int(learned_periods(demand[200:], demand[:300]).sum())
    100
    """
    values = history.values
    found = _in_known_window(values, learned.values) | _in_known_window(values, learned.values[::-1])
    if not found.any():
        found = _in_known_window(_ratios(values), _ratios(learned.values))
        start = int(np.argmax(values > 0)) + 1  # Up to here, there is nothing to divide by.
        found[:start] = found[start : start + 1].any()
    if history.dates is not None and learned.dates is not None:
        _, ours, theirs = np.intersect1d(learned.dates, history.dates, return_indices=True)
        found[theirs] |= _move_alike(learned.values[ours], values[theirs])
    else:
        found[_overlap(values, learned.values)] = True
        if len(history) >= len(learned):  # Perhaps a longer export of the same file, with corrections.
            found[: len(learned)] |= _move_alike(learned.values, values[: len(learned)])
    # A period between two learned ones was learned too, even if its value has been corrected since.
    return np.maximum.accumulate(found) & np.maximum.accumulate(found[::-1])[::-1]


def _in_known_window(series: np.ndarray, known: np.ndarray) -> NDArray[np.bool_]:
    """Match windows that are over twice as long as any which the known series repeats by itself."""
    keys, changes = number_keys(known), 2
    while True:
        starting, ending = window_keys(keys, changes).T
        if pd.Index(starting[starting != ending]).is_unique:  # Equal keys mark the ends of the series.
            break
        changes += changes // 2
    changes = 2 * changes + 2
    if changes > np.count_nonzero(np.diff(known)):  # A standing order, say, is the same in every year.
        return np.zeros(len(series), bool)
    return is_known(window_keys(number_keys(series), changes), window_keys(keys, changes))


def _overlap(series: np.ndarray, known: np.ndarray) -> slice:
    """Return where a series coincides exactly with a known one. Sales may be too rare to fill windows."""
    shares, start = pd.Series(known).value_counts(normalize=True), _start_within(series, known)
    for part in (slice(len(known) - _start_within(known, series)), slice(start, start + len(known))):
        shared = series[part]
        is_rare = shares[shared].prod() < _MAX_CHANCE and known.tobytes().count(shared.tobytes()) == 1
        if is_rare or len(shared) == len(series):
            return part
    return slice(0)


def _start_within(outer: np.ndarray, inner: np.ndarray) -> int:
    """Return the first period from which `outer` equals `inner`, until either ends."""
    text, prefix, size = outer.tobytes(), memoryview(inner.tobytes()), outer.itemsize
    starts = range(0, len(text) + 1, size)
    return next(at for at in starts if text.startswith(prefix[: len(text) - at], at)) // size


def _ratios(values: np.ndarray) -> np.ndarray:
    """Return each value over the last one that was not zero. A change of unit leaves these as they are."""
    return np.nan_to_num(values / pd.Series(values).where(values > 0).ffill().shift().to_numpy())


def _move_alike(first: np.ndarray, second: np.ndarray) -> bool:
    """Tell whether two series are one, but for a few corrections, or an adjustment for a dividend."""
    changed = (np.diff(first) != 0) | (np.diff(second) != 0)
    if not changed.any():
        return np.array_equal(first, second)
    ours, theirs = (_ratios(series)[1:][changed] for series in (first, second))
    return bool(np.mean(np.abs(ours - theirs) <= min(_MAX_ROUNDING, ours.std() / 4)) > _MIN_AGREEMENT)
