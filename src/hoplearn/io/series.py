"""Readings over time at many sensors, from a wide or a long table."""

from typing import Unpack

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hoplearn.core.memory import require_memory
from hoplearn.core.wording import count, examples
from hoplearn.graph.names import key
from hoplearn.io.options import ReadOptions
from hoplearn.io.roles import Roles, role_names, spoken_names
from hoplearn.io.sources import tell
from hoplearn.io.tables import Column, Table, TableSource, read_table

TIME = ("timestamp", "datetime", "date_time", "date", "time", "step", "timestep", "ds", "时间", "日期")
_SENSOR = (
    *("sensor", "sensor id", "station", "station id", "detector", "detector id", "site", "site id"),
    *("location", "location id", "segment", "segment id", "link", "link id", "road", "road id"),
    *("junction", "node", "node id", "unique id", "series", "variable", "id"),
)
_VALUE = ("value", "reading", "speed", "flow", "count", "volume", "vehicles", "traffic", "occupancy", "y")
_CLOCK = r"\d{1,2}:\d\d(:\d\d(\.\d+)?)?( ?[AaPp][Mm])?"
_ZONE = r"(:\d\d(?:\.\d+)?) ?(?:Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)\s*$"
# Seconds since 1970, from 1990 to 2100; a thousand times as much for milliseconds.
_EPOCH_SECONDS = (6.3e8, 4.1e9)
_SPREADSHEET_DAYS = (32_000, 73_000)  # The same years, in days since 1900.


def read_series(
    source: TableSource,
    *,
    time: Column | None = None,
    sensor: Column | None = None,
    value: Column | None = None,
    missing: float | None = None,
    columns: Roles | None = None,
    **options: Unpack[ReadOptions],
) -> pd.DataFrame:
    """Read a table with a column a sensor, or with a row a reading, as time x sensor.

    Parameters
    ----------
    time, sensor, value
        Columns, by name or by number from 1. A table is long if it has a column of sensors. Without a
        column of times, rows are taken to be evenly spaced.
    missing
        A reading that stands for a gap, such as 0 or -1. Empty cells always do.
    columns
        Names to look for first: ``attrs["columns"]`` of an earlier result.

    Examples
    --------
    >>> read_series(pd.DataFrame({"time": [0, 0, 1], "sensor": ["a", "b", "a"], "speed": [50, 60, 55]})).shape
    (2, 2)
    """
    usual = {"time": TIME, "sensor": _SENSOR, "value": ()}
    roles = {role: (*(columns or {}).get(role, ()), *found) for role, found in usual.items()}
    expected = [*spoken_names(roles, time, sensor, value), *_VALUE]
    table = read_table(source, expected, numeric_header=True, **options)
    at = table.locate({}, roles, {"time": time, "sensor": sensor, "value": value})
    kinds = [table.kind(column) for column in range(min(table.width, 8))]
    if "time" not in at and "date" in kinds:
        at["time"] = kinds.index("date")
    times, used = _times(table, at["time"], kinds) if "time" in at else (None, [])
    free = [column for column in range(table.width) if column not in used]
    counters = [
        column for column in free[:2] if len(free) > 1 and sensor is None and _counts_rows(table, column)
    ]
    free = [column for column in free if column not in counters]
    at = {role: column for role, column in at.items() if column not in counters}
    if times is None and counters and "sensor" not in at:
        numbers = _times(table, counters[0], kinds)[0]
        times = numbers if numbers.is_monotonic_increasing and numbers.is_unique else None
    repeating = times is not None and times.nunique() <= len(times) / 1.5
    if "sensor" not in at and len(free) == 2 and (repeating or table.kind(free[0]) == "text"):
        at["sensor"] = free[0]
    if "sensor" in at:
        if "value" not in at:
            at["value"] = _value_column(table, [column for column in free if column != at["sensor"]])
        frame = _long(table, at, times, missing)
    else:
        frame = _wide(table, times, [at["value"]] if "value" in at else _without_words(table, free), missing)
    if "value" in at and roles["value"] and at["value"] != table.find(*roles["value"]):
        tell(table.name, [f"took {table.names[at['value']]!r} as the readings, not {roles['value'][0]!r}."])
    frame.attrs["columns"] = role_names(table, **{role: [column] for role, column in at.items()})
    if gaps := int(frame.isna().to_numpy().sum()):
        tell(table.name, [f"{gaps:,} of {count(frame.size, 'reading')} missing."])
    return frame


def _times(table: Table, column: int, kinds: list[str]) -> tuple[pd.Index, list[int]]:
    """Return each row's time, and the columns that gave it: a date may have its clock time beside it."""
    for clock in (at for at in range(len(kinds)) if kinds[at] != "number" and _is_clock(table, at)):
        day = (
            column
            if column != clock
            else next((at for at, kind in enumerate(kinds) if kind == "date"), clock)
        )
        if day != clock:
            return _local_times(table, day).normalize() + _clock_times(table, clock), [day, clock]
        elapsed = _clock_times(table, clock)  # With no date, each step back of the clock starts a day.
        days = np.append(0, elapsed[1:] < elapsed[:-1]).cumsum()
        return pd.Index((elapsed.total_seconds().to_numpy() + 86_400 * days).astype(np.int64)), [clock]
    if table.kind(column) != "number":
        return _local_times(table, column), [column]
    numbers = table.numbers(column)
    spelled_hours = 1.99e9 < numbers.min() < 2.1e9 and (numbers % 100 <= 24).all()  # Such as 2024013108.
    for unit, factor in () if spelled_hours else (("s", 1), ("ms", 1000)):
        if _EPOCH_SECONDS[0] < numbers.min() / factor and numbers.max() / factor < _EPOCH_SECONDS[1]:
            return pd.to_datetime(numbers, unit=unit), [column]
    serial = _SPREADSHEET_DAYS[0] < numbers.min() and numbers.max() < _SPREADSHEET_DAYS[1]
    if serial and ((numbers % 1).any() or key(table.names[column]) == "date"):
        return pd.to_datetime(numbers, unit="D", origin="1899-12-30").round("s"), [column]
    if key(table.names[column]) in ("date", "datetime", "timestamp") and numbers.min() > 19_000_000:
        return table.dates(column), [column]
    return pd.Index(numbers.astype(np.int64) if (numbers % 1 == 0).all() else numbers), [column]


def _local_times(table: Table, column: int) -> pd.DatetimeIndex:
    """Return times as they are written, without their zone: people travel by the clock on the wall."""
    part = table.select([column])
    cells = part.grid.columns[0]
    if pa.types.is_timestamp(cells.type):
        part.grid.columns[0] = pc.local_timestamp(cells)
    elif not pa.types.is_temporal(cells.type):
        part.grid.columns[0] = pc.replace_substring_regex(part.cells(0), _ZONE, r"\1")
    return part.dates(0)


def _without_words(table: Table, columns: list[int]) -> list[int]:
    """Leave out columns at either end that hold no number at all, such as the day of the week."""
    words = [
        column
        for column in dict.fromkeys(columns[:8] + columns[-8:])
        if table.kind(column) == "text"
        and not pc.any(pc.match_substring_regex(table.cells(column), r"\d")).as_py()
    ]
    if words and len(words) < len(columns):
        tell(table.name, [f"left out columns of words: {examples([table.names[at] for at in words])}."])
        return [column for column in columns if column not in words]
    return columns


def _counts_rows(table: Table, column: int) -> bool:
    """Recognise the row numbers that pandas, R and databases write."""
    name = key(table.names[column]) if table.has_header else None
    usual = name in ("id", "index", "unnamed0") or (name == "" and column == 0)
    return (
        usual
        and table.kind(column) == "number"
        and (name != "id" or table.ids(column, missing=True).is_unique)
    )


def _is_clock(table: Table, column: int) -> bool:
    return bool(pd.Series(table.take(slice(0, 5)).text(column), dtype="str").str.fullmatch(_CLOCK).all())


def _clock_times(table: Table, column: int) -> pd.TimedeltaIndex:
    codes, written = pd.factorize(table.text(column))
    clock = pd.Series(written, dtype="str")
    dated = ("2000-01-01 " + clock).str.replace(r"^2000-01-01 24:", "2000-01-02 00:", regex=True)
    times = pd.to_datetime(dated.where(clock.str.fullmatch(_CLOCK)), format="mixed", errors="coerce")
    if times.isna().any():
        row = int(times.isna().to_numpy()[codes].argmax())
        raise table.error(f"{written[codes[row]]!r} is not a time of day. Write it like 08:30.", row)
    return pd.TimedeltaIndex(times - pd.Timestamp("2000-01-01"))[codes]


def _wide(table: Table, times: pd.Index | None, columns: list[int], missing: float | None) -> pd.DataFrame:
    if not columns:
        raise table.error("there are times, but no column of readings.")
    names = pd.Index([table.names[column] for column in columns])
    if "" in names:
        raise table.error(
            f"column {columns[names.tolist().index('')] + 1} has readings but no name. Name its sensor."
        )
    if not names.is_unique:
        raise table.error(
            f"the sensors {examples(names[names.duplicated()].unique())} have two columns each."
        )
    values = _readings(table, columns, missing)
    if times is not None and not times.is_unique:
        if times.nunique() <= len(times) / 1.5:
            raise table.error(
                f"the time {times[times.duplicated()][0]} and most others repeat. If a row is one sensor's "
                "reading, name the columns with --sensor and --value.",
                int(times.duplicated().argmax()),
            )
        tell(
            table.name, [f"averaged {count(int(times.duplicated().sum()), 'row')} of a time already listed."]
        )
        return _wide_frame(values, times, names if table.has_header else None).groupby(level=0).mean()
    return _wide_frame(values, times, names if table.has_header else None).sort_index()


def _wide_frame(values: np.ndarray, times: pd.Index | None, names: pd.Index | None) -> pd.DataFrame:
    return pd.DataFrame(values, times, names, copy=False).rename_axis(index="time")


def _value_column(table: Table, free: list[int]) -> int:
    named = [column for column in free if table.has_header and key(table.names[column]) in map(key, _VALUE)]
    choices = named or [at for at in free if table.kind(at) == "number"]
    if len(choices) != 1:
        found = (
            f"may be in any of {examples([table.names[at] for at in choices], 8)}"
            if choices
            else "were not found"
        )
        raise table.error(f"the readings {found}. Name their column with --value.")
    return choices[0]


def _long(table: Table, at: dict[str, int], times: pd.Index | None, missing: float | None) -> pd.DataFrame:
    columns, sensors = table.ids(at["sensor"]).factorize()
    if times is None:
        times = pd.Index(pd.Series(columns).groupby(columns).cumcount())
        if np.ptp(np.bincount(columns)):
            raise table.error(
                "the sensors differ in their numbers of rows. Name a column of times with --time."
            )
    rows, distinct = times.factorize(sort=True)
    size = len(distinct) * len(sensors)
    require_memory(24 * size, f"{len(distinct):,} times x {len(sensors):,} sensors", "Round the times first.")
    values = _readings(table, [at["value"]], missing)[:, 0]
    cells = (rows * len(sensors) + columns)[~np.isnan(values)]
    counts = np.bincount(cells, minlength=size)
    with np.errstate(invalid="ignore"):
        means = np.bincount(cells, values[~np.isnan(values)], size) / counts
    if repeats := len(cells) - np.count_nonzero(counts):
        tell(table.name, [f"averaged {count(int(repeats), 'reading')} of a sensor and time already listed."])
    frame = _wide_frame(means.reshape(len(distinct), -1), distinct, sensors)
    # Numbered sensors go in their order, which an adjacency matrix without names follows.
    numbers = pd.to_numeric(sensors, errors="coerce")
    counted = numbers.min() in (0, 1) and numbers.max() - numbers.min() == len(sensors) - 1
    return frame.iloc[:, np.argsort(numbers)] if counted else frame


def _readings(table: Table, columns: list[int], missing: float | None) -> np.ndarray:
    values = table.matrix(columns, missing=True)
    if missing is not None:
        values[values == missing] = np.nan
    return values
