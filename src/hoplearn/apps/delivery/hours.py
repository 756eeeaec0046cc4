"""Times and durations as planners write them, turned into minutes."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from hoplearn.core.errors import InputError
from hoplearn.io.clock import clock_times
from hoplearn.io.schema import Columns
from hoplearn.io.tables import Table, read_table
from hoplearn.io.times import looks_like_date, number_form
from hoplearn.io.values import MISSING, kind_of

DAY = 24 * 60
_MINUTE = pd.Timedelta(minutes=1)
_UNITS = {"min mins minutes": 1, "s sec secs seconds": 1 / 60, "h hr hrs hours": 60}
_MINUTES_PER = {word: minutes for names, minutes in _UNITS.items() for word in names.split()}
_NO_LIMIT = {*map(str.casefold, MISSING), "-", "any", "anytime", "any time", "all day", "inf", "nat"}
# What spreadsheets and pandas put before a time that has no date.
_NO_DATE = r"^(?:(?:1899-12-3[01]|1900-01-01|1970-01-01)[T ]|0 days )"
_TIME = r"\d+(?:[:.,h]\d+)*h? ?(?:[ap]\.?m\.?)?"
_RANGE = re.compile(rf"(?i)(?:(.+?)[ T])??({_TIME})? ?(?:[-–—~]|to|until) ?({_TIME})?")
_DATED_RANGE = re.compile(r"(.*\d:\d\d.*?)(?: [-–—] | to |/(?=\d{4}-))(.*\d:\d\d.*)")


def with_units(*names: str) -> tuple[str, ...]:
    """Return usual names of a column, each also with a unit of time after it."""
    return (*names, *(f"{name} {unit}" for name in names for unit in _MINUTES_PER))


def unit_of(name: str) -> float | None:
    """Return the minutes in the unit that ends a column's name, if one does."""
    return _MINUTES_PER.get(["", *re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)][-1].lower())


def written(minutes: np.ndarray, clock: str | None) -> pd.Series:
    """Return times in the form of the input. See `TimeReader.clock`."""
    if clock is None:
        return pd.Series(minutes)
    seconds = pd.Series(minutes * 60).round()
    if clock:
        return pd.Timestamp(clock) + pd.to_timedelta(seconds, unit="s")
    return seconds.map(lambda s: f"{s // 3600:02.0f}:{s // 60 % 60:02.0f}:{s % 60:02.0f}", na_action="ignore")


@dataclass
class TimeReader:
    """Reads the times of one problem, which share a unit and a first day.

    Attributes
    ----------
    clock
        None if times are plain numbers, "" if they are times of day, or else the date of the first day.
    in_minutes
        Whether the unit is known to be minutes. Plain numbers may share any unit with the travel times.
    has_numbers
        Whether some times were plain numbers, which times of day cannot be compared with.
    """

    clock: str | None = None
    in_minutes: bool = False
    has_numbers: bool = False

    def windows(self, columns: Columns, opening: str, closing: str) -> np.ndarray:
        """Return each row's earliest and latest time, or NaN, from two roles or from the role "window"."""
        table, absent = columns.table, [""] * len(columns.table)
        if "window" in columns:
            at = columns["window"]
            pairs = [_split(table, row, cell) for row, cell in enumerate(_texts(table, at))]
            texts = [cell for cells in zip(*pairs, strict=True) for cell in cells]
        else:
            at = columns[closing if closing in columns else opening]
            sides = (
                _texts(table, columns[role]) if role in columns else absent for role in (opening, closing)
            )
            texts = [cell for cells in sides for cell in cells]
        twice = table.select([at]).take(np.tile(np.arange(len(table)), 2))
        opens, closes = self._times(twice, texts, np.arange(len(texts)) >= len(table)).reshape(2, -1)
        if (wrong := (closes < opens) | (opens < 0) | (closes < 0)).any():
            raise table.error(
                "these times are negative, or end before they start. Use the 24-hour clock or AM and PM, "
                "and add dates to times that pass midnight.",
                int(wrong.argmax()),
            )
        return np.column_stack([opens, closes])

    def durations(self, table: Table, column: int, is_shift: bool = False) -> np.ndarray:
        """Return a column of durations such as 15, 0:15, "15 min" or "1.5h", with NaN in its empty cells."""
        texts, name = pd.Series(_texts(table, column), dtype="str"), table.names[column]
        has_unit = texts.str.contains(r"[:a-df-zA-DF-Z]").to_numpy()
        minutes = _holding(table.select([column]), texts.mask(has_unit, "")).numbers(0, missing=True)
        unit, largest = unit_of(name), np.nanmax(minutes, initial=0)
        if unit is None and self.in_minutes and 0 < largest < (25 if is_shift else 1):
            if is_shift or largest > 0.05:
                raise table.error(f"the unit of {name!r} may be hours. Write it like 8h or 20min.")
            minutes = np.round(minutes * DAY * 60) / 60  # A spreadsheet's fractions of a day.
        spelled = texts[has_unit].str.lower().str.replace(r"^(\d+:\d\d)$", r"\1:00", regex=True)
        spelled = spelled.str.replace(r"(min|hr|sec)s\b", r"\1", regex=True)
        spelled = spelled.str.replace(r"(h ?\d+) ?m?$", r"\1min", regex=True)
        minutes *= self.unit(table, name)
        minutes[has_unit] = pd.to_timedelta(spelled, errors="coerce") / _MINUTE
        if (wrong := (texts != "").to_numpy() & ~(minutes >= 0)).any():
            row = int(wrong.argmax())
            raise table.error(f"{texts[row]!r} is not a duration. Write it like 15, 15min or 0:15.", row)
        self.in_minutes |= bool(has_unit.any())
        return minutes

    def unit(self, table: Table, name: str) -> float:
        """Return the minutes in the unit of a column of durations."""
        if (unit := unit_of(name) or 1) != 1 and self.has_numbers and not self.in_minutes:
            raise table.error(
                f"{name!r} is not in minutes, and the time windows have no unit. "
                "Write the unit in their header too, as in 'due (min)' or 'due (s)'."
            )
        return unit

    def option(self, flag: str, value: object, is_duration: bool = False) -> float:
        """Read the value of an option as if it were a cell."""
        table = replace(read_table(pd.DataFrame({flag: [str(value)]})), name=flag)
        try:
            if is_duration:
                return float(np.nan_to_num(self.durations(table, 0, flag == "--shift")[0], nan=np.inf))
            return float(np.nan_to_num(self.windows(Columns(table, {flag: [0]}, []), flag, "")[0, 0]))
        except InputError as error:
            raise InputError(f"{flag} {value}: {str(error).partition(': ')[2]}") from None

    def _times(self, column: Table, texts: list[str], closing: np.ndarray) -> np.ndarray:
        cells, minutes = pd.Series(texts, dtype="str"), np.full(len(texts), np.nan)
        if not (filled := (cells != "").to_numpy()).any():
            return minutes
        if all(kind_of([cell]) == "number" for cell in cells[filled].unique()):
            numbers = _holding(column, cells).take(filled)
            if (cells := self._as_text(numbers)) is None:
                self.has_numbers |= self.clock is None
                minutes[filled] = numbers.numbers(0) * (unit_of(column.names[0]) or 1)
                return minutes
            cells = cells.set_axis(np.flatnonzero(filled)).reindex(range(len(texts)), fill_value="")
        if self.has_numbers:
            raise column.error("these are times of day, and other times are plain numbers. Use one format.")
        self.clock, self.in_minutes = self.clock or "", True
        dated = cells.map(looks_like_date).to_numpy(bool)
        if dated.any():
            dates = _holding(column, cells).take(dated)
            # Times in several zones are all shown in the first one's.
            times = dates.dates(0) + (dates.dates(0, local=True)[0] - dates.dates(0)[0])
            self.clock = self.clock or str(times.min().date())
            whole_day = closing & ~cells.str.contains(":").to_numpy()
            minutes[dated] = (times - pd.Timestamp(self.clock)) / _MINUTE + DAY * whole_day[dated]
        if (undated := filled & ~dated).any():
            plain = cells.str.replace(r"(?i) ?([ap])\.?m\.?$", r" \1m", regex=True)
            plain = plain.str.replace(r"^(\d\d?)[.h](\d\d)\b", r"\1:\2", regex=True)
            plain = plain.str.replace(r"^(\d\d?)h?( [apAP]m)?$", r"\1:00\2", regex=True)
            minutes[undated] = clock_times(_holding(column, plain).take(undated), 0) / _MINUTE
            minutes[undated & closing & (minutes == 0)] = DAY
        return minutes

    def _as_text(self, column: Table) -> pd.Series | None:
        """Spell out numbers that stand for dates or times of day. Return None for plain numbers."""
        numbers, unit = column.numbers(0), unit_of(column.names[0])
        top, form = numbers.max(), number_form(numbers)
        if form and unit is None and (form != "serial" or (numbers % 1).any()):
            return pd.Series(column.dates(0).strftime("%Y-%m-%d %H:%M:%S"))
        is_whole_minutes = np.allclose(numbers * DAY, np.round(numbers * DAY), rtol=0, atol=0.1)
        self.in_minutes |= unit is not None
        if unit is not None or not self.in_minutes or top <= 0:
            return None
        if top <= 1 and is_whole_minutes:
            minutes, meaning = np.round(numbers * DAY), "fractions of a day"
        elif top <= 24 and not (numbers % 0.25).any():
            minutes, meaning = numbers * 60, "hours"
        elif top <= 2400 and np.isin(numbers % 100, (0, 15, 30, 45)).all() and _like_hhmm(numbers):
            minutes, meaning = numbers // 100 * 60 + numbers % 100, "hours and minutes, as in 0830"
        elif 24 < top <= 7 * DAY:
            return None
        else:
            raise column.error(
                f"the unit of {column.names[0]!r} is not clear. Write times like 08:30, "
                "or put the unit in the header, as in 'due (min)' or 'due (s)'."
            )
        column.note(f"read the times as {meaning}.")
        return written(minutes, "")


def _like_hhmm(numbers: np.ndarray) -> bool:
    """Minutes since midnight would fall on quarters of an hour, and minutes since the start begin lower."""
    return bool(numbers[numbers > 0].min() >= 500 and (numbers % 15).any())


def _texts(table: Table, column: int) -> list[str]:
    """Return a column's cells, with an empty one wherever it sets no limit."""
    is_duration = pa.types.is_duration(table.columns[column].type)
    cells = map(str, table.columns[column].to_pandas()) if is_duration else table.text(column)
    return ["" if cell.casefold() in _NO_LIMIT else re.sub(_NO_DATE, "", cell) for cell in cells]


def _holding(column: Table, cells: pd.Series) -> Table:
    """Return a one-column table with other cells, so that errors still name its lines."""
    return replace(column, columns=[pa.chunked_array([cells.tolist()], pa.string())], frame_columns=None)


def _split(table: Table, row: int, cell: str) -> tuple[str, str]:
    """Return the two ends of a window such as "09:00-12:00", "1-3 PM" or "2024-05-01 9:00 to 12:00"."""
    if not cell:
        return "", ""
    if (both := _DATED_RANGE.fullmatch(cell)) and all(map(looks_like_date, both.groups())):
        return both[1], both[2]
    parts = _RANGE.fullmatch(cell)
    if parts is None or (parts[1] and (":" in parts[1] or not looks_like_date(parts[1]))):
        raise table.error(f"{cell!r} is not one time window. Write it like 09:00-12:00.", row)
    date, opens, closes = (part.strip() for part in parts.groups(""))
    if (half := re.search(r"(?i)[ap]\.?m\.?$", closes)) and opens[-1:].isdigit():
        first, last = (int(re.split(r"\D", end)[0]) for end in (opens, closes))
        opens += half[0] if first <= 12 and first % 12 <= last % 12 else ""
    return f"{date} {opens}".strip() if opens else "", f"{date} {closes}".strip() if closes else ""
