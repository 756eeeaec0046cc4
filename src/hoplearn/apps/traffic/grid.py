"""Readings on an even grid of time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import pandas as pd

from hoplearn.apps.traffic.reading import TIME, read_series
from hoplearn.core.errors import InputError
from hoplearn.core.memory import require_memory
from hoplearn.core.notes import note
from hoplearn.core.wording import examples
from hoplearn.evaluation.dataset import Rows
from hoplearn.graph.ids import locate
from hoplearn.graph.names import bare_key

#: The time between rows or, where there are no timestamps, the difference between their numbers.
Step: TypeAlias = pd.Timedelta | float

_MAX_READING = 1e15
_MAX_STEP = pd.Timedelta(days=7)
_MAX_STEPS_PER_ROW = 20
_TIME_NAMES = set(map(bare_key, TIME.aliases))
_MONDAY = pd.Timestamp("1970-01-05")


@dataclass(frozen=True)
class Readings:
    """Time x sensor, with NaN in the gaps.

    Attributes
    ----------
    named
        Whether the sensors have ids of their own, rather than positions.
    start
        The first row's time, or its number where there are no timestamps.
    utc_offset
        How far the last row's clock is ahead of UTC, if that is known.
    columns
        The names of the columns that the readings came from, by role.
    """

    values: np.ndarray
    sensors: pd.Index
    named: bool
    start: pd.Timestamp | float
    step: Step
    utc_offset: pd.Timedelta | None
    columns: Mapping[str, Sequence[str]]

    def __len__(self) -> int:
        return len(self.values)

    def time_index(self, shift: pd.Timedelta = pd.Timedelta(0)) -> int:
        """Return the first row's number in a count of steps: from a Monday midnight, if it has a date."""
        if isinstance(self.start, pd.Timestamp):
            return round((self.start.tz_localize(None) + shift - _MONDAY) / self.step)
        return round(self.start / self.step)

    def times(self, rows: Rows) -> pd.Index:
        """Return the times of some rows, which may lie past the end."""
        if not isinstance(self.start, pd.Timestamp):
            return pd.Index(self.start + self.step * rows, name="time")
        wall = pd.DatetimeIndex(self.start.tz_localize(None) + pd.Index(rows) * self.step, name="time")
        return wall.tz_localize(
            self.start.tz, ambiguous=np.zeros(len(rows), bool), nonexistent="shift_forward"
        )

    def filled_rows(self) -> Rows:
        """Return the rows that have any reading."""
        return np.flatnonzero(~np.isnan(self.values).all(axis=1))

    def constant_sensors(self) -> np.ndarray:
        """Mark the columns that always read the same, unless all do."""
        low, high = np.fmin.reduce(self.values), np.fmax.reduce(self.values)
        return (low == high) & (low < high).any()

    def only(self, rows: Rows) -> "Readings":
        """Return the stretch of time that some rows span, with gaps in place of the others."""
        first = rows.min()
        values = np.full((rows.max() + 1 - first, len(self.sensors)), np.nan, np.float32)
        values[rows - first] = self.values[rows]
        return replace(self, values=values, start=self.times(np.array([first]))[0])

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
        return replace(self, values=np.where(columns < 0, np.nan, self.values[:, columns]), sensors=sensors)


def as_readings(history: object, missing: float | None = None, step: Step | None = None) -> Readings:
    """Return readings for an array or a DataFrame, wide or long. `step` is a fitted model's."""
    if isinstance(history, pd.Series):
        history = history.to_frame()
    if isinstance(history, pd.DataFrame) and _needs_reading(history):
        history = read_series(history if isinstance(history.index, pd.RangeIndex) else history.reset_index())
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
        raise InputError(f"Sensor {table.columns[column]} reads {values[row, column]} in row {row + 1:,}.")
    if not table.columns.is_unique:
        raise InputError(
            f"Sensors must differ: {examples(table.columns[table.columns.duplicated()])} repeat."
        )
    start, step, rows = _grid(table.index, step)
    sensors, named = table.columns.to_flat_index(), not isinstance(table.columns, pd.RangeIndex)
    columns = table.attrs.get("columns", {})  # As `read_series` leaves them.
    return Readings(_place(values, rows), sensors, named, start, step, _utc_offset(table), columns)


def _needs_reading(table: pd.DataFrame) -> bool:
    """Tell a table with times or ids among its columns, or times as text, from a plain one."""
    plain_index = table.index.dtype.kind in "iufM" or isinstance(table.index, pd.PeriodIndex)
    plain_columns = all(dtype.kind in "iufb" for dtype in table.dtypes.unique())
    timed = table.index.dtype.kind != "M" and not _TIME_NAMES.isdisjoint(
        map(bare_key, table.columns.tolist())
    )
    return timed or not plain_index or not plain_columns


def _utc_offset(table: pd.DataFrame) -> pd.Timedelta | None:
    if getattr(table.index, "tz", None) is not None:
        return pd.Timedelta(table.index.max().utcoffset())
    seconds = table.attrs.get("utc_offset") if table.index.dtype.kind == "M" else None
    return None if seconds is None else pd.Timedelta(seconds=seconds)


def _grid(index: pd.Index, step: Step | None) -> tuple[pd.Timestamp | float, Step, np.ndarray]:
    """Return the first time, the usual step, and the row of the grid nearest to each time."""
    index = index.to_timestamp() if isinstance(index, pd.PeriodIndex) else index
    if index.hasnans:
        raise InputError(f"Row {index.isna().argmax() + 1:,} has no time. Fill it in, or delete the row.")
    dated = isinstance(index, pd.DatetimeIndex)
    if not dated and not (index.is_unique and index.is_monotonic_increasing):
        index = pd.RangeIndex(len(index))  # What is left of an index after joining or sorting tables.
    wall = index.tz_localize(None) if dated else index  # People travel by the clock on the wall.
    distinct = wall.unique().sort_values()
    gaps = pd.Series(distinct[1:] - distinct[:-1])
    step = _choose_step(gaps, dated, step)
    first = distinct[0]
    if dated and (distinct - first).to_series().mod(step).any():  # Jitter: go by whole steps of the clock.
        first = first.round(step)
    rows = np.rint((wall - first) / step).to_numpy().astype(np.int64).clip(0)
    if rows.max() > _MAX_STEPS_PER_ROW * len(distinct) + 1000:
        widest = int(gaps.argmax())
        raise InputError(
            f"The times are mostly {step} apart, but jump from {distinct[widest]} to {distinct[widest + 1]}. "
            "Correct or remove the stray times, and check the order of day and month."
        )
    if dated:
        first = first.tz_localize(index.tz, ambiguous=False, nonexistent="shift_forward")
    return first, step, rows


def _choose_step(gaps: pd.Series, dated: bool, trained: Step | None) -> Step:
    """Return the step of the model's training data, if these times fit it, else their own."""
    own = _usual_step(gaps, dated) if len(gaps) else pd.Timedelta(days=1) if dated else 1
    if trained is None or dated != isinstance(trained, pd.Timedelta):
        if dated and own > _MAX_STEP:
            raise InputError(
                f"The readings are {own} apart, and the limit is a week. Check the order of day and month, "
                "or leave out the times if the rows are evenly spaced."
            )
        return own
    if dated and len(gaps) > 2 and not 0.8 < own / trained < 1.25:
        raise InputError(f"These readings are {own} apart, and the model's were {trained}. Resample them.")
    return trained if dated else own


def _usual_step(gaps: pd.Series, dated: bool) -> Step:
    counts = gaps.value_counts()
    if counts.iloc[0] >= len(gaps) / 3 or not dated:
        return counts.index[counts == counts.iloc[0]].min()
    middle = gaps.median()
    return middle.round("min" if middle >= pd.Timedelta(seconds=50) else "s") or middle


def _place(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Put each reading in its row; several in one row give their mean."""
    if np.array_equal(rows, np.arange(len(rows))):
        return values.astype(np.float32)
    steps = int(rows.max()) + 1
    if repeats := len(rows) - len(np.unique(rows)):
        note(f"Rows that fall on the same step of time as another, averaged: {repeats:,}.")
    require_memory(24 * steps * values.shape[1], f"A grid of {steps:,} times", "Use a shorter span of time.")
    return pd.DataFrame(values).groupby(rows).mean().reindex(range(steps)).to_numpy(np.float32)
