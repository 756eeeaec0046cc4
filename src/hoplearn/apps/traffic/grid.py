"""Readings on an even grid of time."""

from dataclasses import dataclass, replace
from datetime import tzinfo
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hoplearn.apps.traffic.reading import TIME, read_series
from hoplearn.core.errors import InputError
from hoplearn.core.memory import require_memory
from hoplearn.core.notes import note
from hoplearn.core.wording import examples
from hoplearn.evaluation.dataset import Rows, as_marks
from hoplearn.graph.ids import locate
from hoplearn.graph.names import bare_key
from hoplearn.io.roles import find_cut
from hoplearn.io.schema import Names
from hoplearn.io.wild import describe_wild, find_wild

#: The time between rows or, where there are no timestamps, the difference between their numbers.
Step: TypeAlias = pd.Timedelta | float

_MAX_READING = 1e15
_MAX_STEP = pd.Timedelta(days=7)
_MAX_STEPS_PER_ROW = 20
_TIME_NAMES = set(map(bare_key, TIME.aliases))
_SCREENED_ROWS = 200
_MONDAY = pd.Timestamp("1970-01-05")


@dataclass(frozen=True)
class Readings:
    """Time x sensor, with NaN in the gaps. Times are as written, since people travel by the clock.

    Attributes
    ----------
    named
        Whether the sensors have ids of their own, rather than positions.
    start
        The first row's time, or its number where there are no timestamps.
    zone, utc_offset
        The zone of a DataFrame's index, and how far the last row's clock is ahead of UTC, if known.
    columns
        The names of the columns that the readings came from, by role.
    complete
        Whether every sensor had a column.
    first_test
        The row at which the test part of the user's split starts.
    """

    values: np.ndarray
    sensors: pd.Index
    named: bool
    start: pd.Timestamp | float
    step: Step
    zone: tzinfo | None
    utc_offset: pd.Timedelta | None
    columns: Names
    complete: bool = True
    first_test: int | None = None

    def __len__(self) -> int:
        return len(self.values)

    def time_index(self) -> int:
        """Return the first row's number in a count of steps: from a Monday midnight, if it has a date."""
        elapsed = self.start - _MONDAY if isinstance(self.start, pd.Timestamp) else self.start
        return round(elapsed / self.step)

    def times(self, rows: Rows) -> pd.Index:
        """Return the times of some rows, which may lie past the end."""
        times = self.start + pd.Index(rows, name="time") * self.step
        if self.zone is None:
            return times
        return times.tz_localize(self.zone, ambiguous=np.zeros(len(rows), bool), nonexistent="shift_forward")

    def filled_rows(self) -> Rows:
        """Return the rows that have any reading."""
        return np.flatnonzero(~np.isnan(self.values).all(axis=1))

    def constant_sensors(self) -> np.ndarray:
        """Mark the columns that always read the same, unless all do."""
        low, high = np.fmin.reduce(self.values), np.fmax.reduce(self.values)
        return (low == high) & (low < high).any()

    def calendar_columns(self) -> np.ndarray:
        """Mark the columns that vary with a part of the time alone, such as the hour, unless all do."""
        found, rows = np.zeros(len(self.sensors), bool), self.filled_rows()
        if not isinstance(self.start, pd.Timestamp):
            return found
        at = self.start + pd.Index(rows) * self.step
        clock, week = at - at.normalize(), at.isocalendar().week.to_numpy(int)
        of_week = at.day_of_week * 24 + at.hour
        for part in (clock, at.minute, at.hour, of_week, at.day_of_week, at.day, week, at.month, at.year):
            _, firsts, groups = np.unique(part, return_index=True, return_inverse=True)
            if 2 * len(firsts) <= len(rows):  # The last rows rule out most columns cheaply.
                twins, last = rows[firsts[groups]], slice(-_SCREENED_ROWS, None)
                is_suspect = (self.values[rows[last]] == self.values[twins[last]]).all(axis=0)
                for column in np.flatnonzero(is_suspect):
                    found[column] |= np.array_equal(self.values[rows, column], self.values[twins, column])
        found |= (self.values[rows] == at.day_of_year.to_numpy()[:, None]).all(axis=0)
        return found & ~self.constant_sensors() & ~found.all()

    def wild_cells(self) -> np.ndarray:
        """Mark each sensor's wild readings. Whether -1 is a sentinel, the sensors show together too."""
        wild = np.apply_along_axis(find_wild, 0, self.values)
        if (minus_one := self.values == -1).any():
            wild |= minus_one & find_wild(self.values.ravel()).reshape(wild.shape)
        return wild

    def without_wild(self, wild: np.ndarray) -> "Readings":
        """Return the readings with gaps in place of the marked ones, of which a note names the first."""
        if not wild.any():
            return self
        columns, times = np.flatnonzero(wild.any(axis=0)), self.times(np.arange(len(self)))
        at, sensors = columns[0], examples(self.sensors[columns], 8)
        cells = describe_wild(self.sensors[at], self.values[:, at], wild[:, at], times, "time")
        note(f"Outliers at {sensors}, treated as missing: {wild.sum():,}, such as {cells}.")
        return replace(self, values=np.where(wild, np.nan, self.values))

    def with_columns(self, kept: np.ndarray) -> "Readings":
        """Return the readings of some sensors."""
        return replace(self, values=self.values[:, kept], sensors=self.sensors[kept])

    def spanning(self, rows: Rows) -> "Readings":
        """Return the stretch of time from the first of some rows to the last."""
        first, last = int(rows.min()), int(rows.max())
        values, start = self.values[first : last + 1], self.start + first * self.step
        return replace(self, values=values, start=start, first_test=None)

    def origins(self, targets: Rows, window: int, horizon: int) -> Rows:
        """Return the rows to forecast from, so that every reading forecast lies in the rows `targets`."""
        origins = np.arange(window - 1, len(self) - horizon)

        def ahead(rows: Rows) -> np.ndarray:
            return np.searchsorted(rows, origins + horizon, "right") - np.searchsorted(rows, origins, "right")

        wanted = ahead(np.sort(targets))
        return origins[(wanted > 0) & (wanted == ahead(self.filled_rows()))]

    def for_sensors(self, sensors: pd.Index, named: bool) -> "Readings":
        """Return the readings with a fitted model's sensors as columns."""
        columns = locate(self.sensors, sensors)
        by_id = self.named and ((columns >= 0).any() if named else (columns >= 0).all())
        if not by_id and len(sensors) == len(self.sensors) and not (named and self.named):
            return self
        if not by_id:
            raise InputError(
                f"These {len(self.sensors):,} sensors ({examples(self.sensors[:3])}) are not the model's "
                f"{len(sensors):,} ({examples(sensors[:3])}). Name the columns as they were in training."
            )
        if np.array_equal(columns, np.arange(len(self.sensors))):
            return self
        if len(absent := sensors[columns < 0]):
            note(f"Sensors without readings, forecast from their seasonal profile: {examples(absent)}.")
        if len(unknown := self.sensors.delete(columns[columns >= 0])):
            note(f"Columns that are not the model's sensors, left out: {examples(unknown)}.")
        values = np.where(columns < 0, np.nan, self.values[:, columns])
        return replace(self, values=values, sensors=sensors, complete=absent.empty)


def as_readings(
    history: object, missing: float | None = None, step: Step | None = None, split: ArrayLike | None = None
) -> Readings:
    """Return readings for an array or a DataFrame, wide or long. `step` is a fitted model's."""
    if isinstance(history, pd.Series):
        history = history.to_frame()
    if isinstance(history, pd.DataFrame) and _needs_reading(history):
        flat = history if isinstance(history.index, pd.RangeIndex) else history.reset_index()
        marked = flat if split is None else flat.assign(split=as_marks(split, len(flat)))
        history, split = read_series(marked), None
    try:
        table = history if isinstance(history, pd.DataFrame) else pd.DataFrame(np.asarray(history, float))
        values = table.to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"Expected a table of numbers, time x sensor ({error}).") from None
    if not values.size:
        raise InputError("Too few rows: there are no readings.")
    if missing is not None:
        values = np.where(values.astype(np.float32) == np.float32(missing), np.nan, values)
    if (huge := np.abs(values) > _MAX_READING).any():
        row, column = np.argwhere(huge)[0]
        raise InputError(
            f"Sensor {table.columns[column]} reads {values[row, column]} in row {row + 1:,}. "
            "Correct it or, if it means a missing reading, name it with --missing."
        )
    sensors, named = table.columns.to_flat_index(), not isinstance(table.columns, pd.RangeIndex)
    if not sensors.is_unique:
        raise InputError(f"Sensors must have unique names: {examples(sensors[sensors.duplicated()])} repeat.")
    start, step, rows = _grid(table.index, step)
    zone, seconds = getattr(table.index, "tz", None), table.attrs.get("utc_offset")  # From `read_series`.
    if zone is not None:
        seconds = table.index.max().utcoffset().total_seconds()
    offset = pd.Timedelta(seconds=seconds) if seconds is not None and isinstance(step, pd.Timedelta) else None
    columns = table.attrs.get("columns", {})
    marks = as_marks(split, len(rows))
    if marks is None and "first_test" in table.attrs:
        marks = _marks_from(table.index, table.attrs["first_test"])
    cut = find_cut(marks, pd.Index(rows))
    readings = Readings(_place(values, rows), sensors, named, start, step, zone, offset, columns)
    return readings if cut is None else replace(readings, first_test=int(rows[cut]))


def _marks_from(index: pd.Index, first_test: pd.Timestamp | float) -> np.ndarray | None:
    """Return the split that `read_series` found, unless the times have been replaced since."""
    if isinstance(index, pd.DatetimeIndex) != isinstance(first_test, pd.Timestamp):
        return None
    times = index.tz_localize(None) if isinstance(index, pd.DatetimeIndex) else index
    return np.where(times >= first_test, "test", "train")


def _needs_reading(table: pd.DataFrame) -> bool:
    """Tell a table with times or ids among its columns, or times as text, from a plain one."""
    if table.index.dtype.kind != "M" and not _TIME_NAMES.isdisjoint(map(bare_key, table.columns.tolist())):
        return True
    plain_index = table.index.dtype.kind in "iufM" or isinstance(table.index, pd.PeriodIndex)
    return not plain_index or any(dtype.kind not in "iufb" for dtype in table.dtypes.unique())


def _grid(index: pd.Index, trained_step: Step | None) -> tuple[pd.Timestamp | float, Step, np.ndarray]:
    """Return the first time, the usual step, and the row of the grid nearest to each time."""
    index = index.to_timestamp() if isinstance(index, pd.PeriodIndex) else index
    if index.hasnans:
        raise InputError(f"Row {index.isna().argmax() + 1:,} has no time. Fill it in, or delete the row.")
    if dated := isinstance(index, pd.DatetimeIndex):
        index = index.tz_localize(None)
    elif not (index.is_unique and index.is_monotonic_increasing):
        index = pd.RangeIndex(len(index))  # What is left of an index after joining or sorting tables.
    distinct = index.unique().sort_values()
    first, gaps = distinct[0], pd.Series(distinct[1:] - distinct[:-1])
    step = _time_step(gaps, trained_step) if dated else gaps.mode().get(0, 1)
    if dated and (distinct - first).to_series().mod(step).any():  # Jitter: go by whole steps of the clock.
        first = first.round(step)
    rows = np.rint((index - first) / step).to_numpy().astype(np.int64).clip(0)
    if rows.max() > _MAX_STEPS_PER_ROW * len(distinct) + 1000:
        widest = int(gaps.argmax())
        raise InputError(
            f"The times are mostly {step} apart, but jump from {distinct[widest]} to {distinct[widest + 1]}. "
            "Correct or remove the stray times, and check the order of day and month."
        )
    return first, step, rows


def _time_step(gaps: pd.Series, trained: Step | None) -> pd.Timedelta:
    """Return the step of a model's training data, if these gaps fit it, else the usual gap."""
    usual = gaps.mode().get(0, pd.Timedelta(days=1))
    if (gaps == usual).sum() < len(gaps) / 3:
        middle = gaps.median()
        usual = middle.round("min" if middle >= pd.Timedelta(seconds=50) else "s") or middle
    if isinstance(trained, pd.Timedelta):
        if len(gaps) > 2 and not 0.8 < usual / trained < 1.25:
            raise InputError(
                f"These readings are {usual} apart, and the model's were {trained}. Resample them."
            )
        return trained
    if usual > _MAX_STEP:
        raise InputError(
            f"The readings are {usual} apart, and the limit is a week. Check the order of day and month, "
            "or leave out the times if the rows are evenly spaced."
        )
    return usual


def _place(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Put each reading in its row; several in one row give their mean."""
    if np.array_equal(rows, np.arange(len(rows))):
        return values.astype(np.float32)
    steps = int(rows.max()) + 1
    if repeats := len(rows) - len(np.unique(rows)):
        note(f"Rows that fall on the same time step as another, averaged: {repeats:,}.")
    require_memory(24 * steps * values.shape[1], f"A grid of {steps:,} times", "Use a shorter span of time.")
    return pd.DataFrame(values).groupby(rows).mean().reindex(range(steps)).to_numpy(np.float32)
