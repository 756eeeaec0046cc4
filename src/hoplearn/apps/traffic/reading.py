"""Reading a wide table, a long table or a NumPy file as time x sensor."""

import re
from dataclasses import replace
from typing import Unpack

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from hoplearn.core.memory import require_memory
from hoplearn.core.notes import note
from hoplearn.core.wording import count, examples
from hoplearn.graph import names
from hoplearn.io import roles
from hoplearn.io.clock import clock_times, is_clock
from hoplearn.io.kinds import are_year_and_period, check_sortable, is_time
from hoplearn.io.matrices import is_numpy, read_arrays
from hoplearn.io.options import ReadOptions
from hoplearn.io.schema import Columns, Given, Names, Role, expected_names, find_columns, note_unused, only
from hoplearn.io.sources import Source, open_source
from hoplearn.io.tables import Column, Table, TableSource, read_table
from hoplearn.io.times import are_steps, number_form
from hoplearn.io.wild import describe_wild, find_wild

_PLACES = ("station", "detector", "site", "location", "segment", "link", "road", "junction", "node")
_MEASURES = ("reading", "speed", "flow", "count", "volume", "vehicles", "traffic", "occupancy", "y")
_TIME_PARTS = (
    *("hour", "hr", "minute", "second", "weekday", "dow", "weekend", "is weekend", "quarter", "time of day"),
    *("hour of day", "day of week", "day of month", "day of year", "week of year"),
)
_ZONE = re.compile(r":\d\d(?:[.,]\d+)? ?(Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)$")
# Of a wide table, this many columns at each end may hold something other than readings.
_OUTER_COLUMNS = 8


def _sensor_column(table: Table, candidates: list[int]) -> int | None:
    return candidates[0] if len(candidates) == 2 or table.find("id") == candidates[0] else None


def _value_column(table: Table, candidates: list[int]) -> int | None:
    measures = [at for at in candidates if names.bare_key(table.names[at]) in _MEASURES]
    return only(table, measures or candidates)


TIME = roles.TIME.also("step", "timestep")
SENSOR = Role(
    "sensor",
    ("sensor id", *_PLACES, *(f"{place} id" for place in _PLACES), "unique id", "series", "variable"),
    "id",
    choose=_sensor_column,
)
VALUE = Role("value", (), "number", choose=_value_column)


def read_series(
    source: TableSource,
    *,
    time: Column | None = None,
    sensor: Column | None = None,
    value: Column | None = None,
    split: Column | None = None,
    missing: float | None = None,
    columns: Names | None = None,
    **options: Unpack[ReadOptions],
) -> pd.DataFrame:
    """Read a table with a column per sensor, or with a row per reading, as time x sensor.

    The times are those on the clock, as written. Where they have a zone, ``attrs["utc_offset"]`` holds the
    seconds by which the latest is ahead of UTC.

    Parameters
    ----------
    time, sensor, value
        Columns, by name or by number from 1. A table is long if it has a column of sensors, or if its times
        repeat. Without times, rows are taken to be evenly spaced. In a NumPy file of time x sensor x
        channel, `value` is the channel's number.
    split
        The column that says "test" for the latest rows. ``attrs["first_test"]`` is the first one's time.
    missing
        A reading that stands for a gap, such as 0 or -1. Empty cells always do.
    columns
        Names to look for first: ``attrs["columns"]`` of an earlier result.

    Examples
    --------
    >>> read_series(pd.DataFrame({"time": [0, 0, 1], "sensor": ["a", "b", "a"], "speed": [50, 60, 55]})).shape
    (2, 2)
    """
    source = source if isinstance(source, pd.DataFrame) else open_source(source)
    if isinstance(source, Source) and is_numpy(source):
        name, frame = source.name, _from_array(source, value or (columns or {}).get("value", [None])[0])
        frame = frame.mask(frame == missing)
    else:
        given = {"time": time, "sensor": sensor, "value": value, "split": split}
        expected = [*expected_names([TIME, SENSOR, VALUE, roles.SPLIT], given, columns), *_MEASURES]
        table = read_table(source, expected, numeric_header=True, **options)
        name, frame = table.name, _from_table(table, given, columns, missing)
    if gaps := int(frame.isna().to_numpy().sum()):
        note(f"{gaps:,} of {count(frame.size, 'reading')} missing.", file=name)
    return frame.rename_axis(index="time")


def _from_array(source: Source, channel: Column | None) -> pd.DataFrame:
    arrays = [one for one in read_arrays(source).values() if one.ndim in (2, 3) and one.dtype.kind in "biuf"]
    if len(arrays) != 1:
        raise source.error(f"it holds {len(arrays)} arrays of time x sensor (x channel). Save just one.")
    cube, number = np.atleast_3d(arrays[0]), str(channel or 1)
    if not number.isdecimal() or not 1 <= int(number) <= cube.shape[2]:
        raise source.error(f"--value must be the number of a channel, from 1 to {cube.shape[2]}.")
    if channel is None and cube.shape[2] > 1:
        note(f"took the first of {cube.shape[2]} channels. For another, pass --value.", file=source.name)
    frame = pd.DataFrame(cube[..., int(number) - 1], dtype=float)
    frame.attrs["columns"] = {} if channel is None else {"value": [number]}
    return frame


def _from_table(table: Table, given: Given, remembered: Names | None, missing: float | None) -> pd.DataFrame:
    schema = [TIME, roles.SPLIT, *(replace(role, required=False, choose=None) for role in (SENSOR, VALUE))]
    found = find_columns(table, schema, given, remembered, uses_rest=True)
    times, used = _times(found)
    named, rest = found.names(), [at for at in found.rest if at not in used]
    if times is None:
        is_long = len(rest) == 2 and table.kind(rest[0]) == "text"
    else:
        is_long = times.nunique() <= len(times) / 1.5
    if is_long or "sensor" in found:
        known = [role for role in ("sensor", "value") if role in found]
        others = table.select([found[role] for role in known] + rest)
        long = find_columns(others, [SENSOR, VALUE], settled={role: at for at, role in enumerate(known)})
        times = _count_rows(long) if times is None else times
        frame, named = _long(long, times, missing), named | long.names()
    else:
        sensors = found.positions.get("value") or _without_labels(table, rest)
        note_unused(table, sorted({*rest} - {*sensors}))
        frame = _wide(table, sensors, times, missing)
    frame.attrs["columns"] = named
    times = pd.RangeIndex(len(table)) if times is None else times
    if (row := roles.find_cut(roles.read_marks_in_time(found), times)) is not None:
        frame.attrs["first_test"] = times[row]
    if isinstance(times, pd.DatetimeIndex):
        frame.attrs["utc_offset"] = _utc_offset(table.take([times.argmax()]), used[0])
    return frame


def _times(found: Columns) -> tuple[pd.Index | None, list[int]]:
    """Return each row's time, and the columns that gave it: a date may have its clock time beside it."""
    table, outer = found.table, range(min(found.table.width, _OUTER_COLUMNS))
    clocks = [at for at in outer if is_clock(table, at)][:1]
    # A column with a time's name and other values is read too, so that the error names the cell.
    day = found["time"] if "time" in found else table.find(*TIME.aliases)
    if day in clocks:
        day = next((at for at in outer if table.kind(at) == "date"), None)
    days = [] if day is None else [day]
    times = table.times(days[0], local=True) if days else None
    if times is not None and not isinstance(times, pd.DatetimeIndex):
        _check_steps(table, days[0], times)
    if not clocks or (times is not None and not isinstance(times, pd.DatetimeIndex)):
        return times, days
    elapsed = clock_times(table, clocks[0])
    if times is not None:
        return times.normalize() + elapsed, days + clocks
    midnights = np.append(0, elapsed[1:] < elapsed[:-1]).cumsum()  # Each step back of the clock starts a day.
    return pd.Index((elapsed.total_seconds().to_numpy() + 86_400 * midnights).astype(np.int64)), clocks


def _check_steps(table: Table, column: int, times: pd.Index) -> None:
    """Refuse numbers such as 0830 and 202401, whose differences are not spans of time."""
    numbers, gaps = times.to_numpy(), np.diff(np.unique(times))
    fit_clock = numbers.max() <= 2400 and gaps.sum() > 100 and (numbers % 100 < 60).all()
    are_clock_times = fit_clock and (gaps.min() < 40 or (np.abs(np.diff(numbers)) == 2300).any())
    if are_clock_times or (are_year_and_period(numbers) and not are_steps(numbers)):
        raise table.error(
            f"the numbers in column {table.names[column]!r} are times without separators, and not steps. "
            "Write them like 08:30 or 2024-01-31, or number the steps."
        )
    check_sortable(table, column, times)


def _utc_offset(row: Table, column: int) -> float | None:
    """Return the seconds by which a time is ahead of UTC, or None if it does not say. Unix times are UTC."""
    if row.kind(column) == "number":
        return 0.0 if number_form(row.numbers(column)) in ("s", "ms", "us", "ns") else None
    zone = _ZONE.search(row.text(column)[0])
    return None if zone is None else pd.Timestamp(f"2000-01-01 00:00:00{zone[1]}").utcoffset().total_seconds()


def _without_labels(table: Table, columns: list[int]) -> list[int]:
    """Leave out further columns of times, and columns without any number, such as the day of the week."""
    outer = {*columns[:_OUTER_COLUMNS], *columns[-_OUTER_COLUMNS:]}
    usual = (*TIME.aliases, *names.PERIOD, *_TIME_PARTS)

    def is_label(at: int) -> bool:
        if is_time(table, at) or names.find_name([table.names[at]], usual) is not None:
            return True
        digits = table.kind(at) != "text" or pc.any(pc.match_substring_regex(table.cells(at), r"\d")).as_py()
        return not digits

    return [at for at in columns if at not in outer or not is_label(at)]


def _wide(table: Table, columns: list[int], times: pd.Index | None, missing: float | None) -> pd.DataFrame:
    if not columns:
        raise table.error("there is no column of readings. Name one with --value.")
    sensors = pd.Index([table.names[at] for at in columns])
    if "" in sensors:
        at = columns[sensors.tolist().index("")]
        raise table.error(f"column {at + 1} has readings but no name. Name its sensor.")
    if len(twice := sensors[sensors.duplicated()].unique()):
        raise table.error(f"the sensors {examples(twice)} have two columns each.")
    values = _with_gaps(table.matrix(columns, missing=True), missing)
    _note_wild(table, values, sensors, np.broadcast_to(table.lines[:, None], values.shape))
    frame = pd.DataFrame(values, times, sensors if table.has_header else None, copy=False)
    if repeats := int(frame.index.duplicated().sum()):
        note(f"averaged {count(repeats, 'row')} of a time already listed.", file=table.name)
        return frame.groupby(level=0).mean()
    return frame.sort_index()


def _count_rows(found: Columns) -> pd.Index:
    """Return each row's number among those of its sensor, in place of a time."""
    sensors = found.table.ids(found["sensor"]).factorize()[0]
    if np.ptp(np.bincount(sensors)):
        raise found.table.error("the sensors differ in their numbers of rows. Name the times with --time.")
    return pd.Index(pd.Series(sensors).groupby(sensors).cumcount())


def _long(found: Columns, times: pd.Index, missing: float | None) -> pd.DataFrame:
    table = found.table
    columns, sensors = table.ids(found["sensor"]).factorize()
    rows, distinct = times.factorize(sort=True)
    size = len(distinct) * len(sensors)
    require_memory(24 * size, f"{len(distinct):,} times x {len(sensors):,} sensors", "Round the times first.")
    values = _with_gaps(table.numbers(found["value"], missing=True), missing)
    cells = (rows * len(sensors) + columns)[~np.isnan(values)]
    counts = np.bincount(cells, minlength=size)
    means = np.bincount(cells, values[~np.isnan(values)], size) / _with_gaps(counts, 0)
    if repeats := len(cells) - int(np.count_nonzero(counts)):
        note(f"averaged {count(repeats, 'reading')} of a sensor and time already listed.", file=table.name)
    frame = pd.DataFrame(means.reshape(len(distinct), -1), distinct, sensors, copy=False)
    lines = np.zeros(frame.shape, table.lines.dtype)
    lines[rows, columns] = table.lines
    _note_wild(table, frame.to_numpy(), sensors, lines)
    # Numbered sensors go in their order, which an adjacency matrix without names follows.
    numbers = pd.to_numeric(sensors, errors="coerce")
    counted = numbers.min() in (0, 1) and numbers.max() - numbers.min() == len(sensors) - 1
    return frame.iloc[:, np.argsort(numbers)] if counted else frame


def _note_wild(table: Table, values: np.ndarray, sensors: pd.Index, lines: np.ndarray) -> None:
    """Give the line of the first wild reading. The forecaster decides what becomes of it."""
    for at, sensor in enumerate(sensors):
        if (wild := find_wild(values[:, at])).any():
            cells = describe_wild(sensor, values[:, at], wild, lines[:, at], "line")
            table.note(f"a likely outlier: {cells}.")
            return


def _with_gaps(values: np.ndarray, missing: float | None) -> np.ndarray:
    return values if missing is None else np.where(values == missing, np.nan, values)
