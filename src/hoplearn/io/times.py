"""Dates and times from cells, as people and programs write them. What could mean two things is refused."""

import contextlib
import re
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hoplearn.io.codes import CellError, is_text

NumberForm = Literal["calendar", "year last", "serial", "s", "ms", "us", "ns"]

_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_WEEKDAY = r"(?i:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +"
# A year, a month and perhaps a day: Chinese and Korean dates, 2023. 7. 14., 2023_07_14 and 2012M01.
_OTHER_YEAR_FIRST = (
    r"\d{4} ?[年년] ?\d\d? ?[月월](?: ?\d\d? ?[日号일])?|\d{4}\. \d\d?\. \d\d?\.?"
    r"|(?:19|20)\d\d(?:_[01]\d_[0-3]\d|M(?:1[0-2]|0?[1-9]))"
)
_DATE = re.compile(
    rf"(?:{_WEEKDAY})?(?:\d{{1,4}}([-/.])\d\d?\1\d{{1,4}}|\d{{4}}-\d\d|\d\d?[- ]{_MONTH}[-, ]+\d{{2,4}}"
    rf"|{_MONTH} +(?:\d\d?,? (?:[\d:]+ (?:\S+ )?)?)?\d{{4}}|{_OTHER_YEAR_FIRST}"
    rf"|\d\d{_MONTH}\d{{4}}(?::[\d:]+)?|\d{{8}}(?=[T ]\d\d:?\d\d))"
    r"(?:(?:[T ,]+|(?<=[日일]))\d.*)?"
)
_DAY_AND_MONTH = r"^(\d\d?)([-/.])(\d\d?)[-/.](\d{4}|\d\d)\b(.*)$"
_ZONE = r"(:\d\d(?:[.,]\d+)?) ?(?:Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)( \d{4})?$"
_CALENDAR = {8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
# Days since 1900, and seconds since 1970: from about 1970 to 2100.
_RANGES: dict[NumberForm, tuple[float, float]] = {
    "serial": (25_000, 73_100),
    "s": (1e8, 4.2e9),
    "ms": (1e11, 4.2e12),
    "us": (1e14, 4.2e15),
    "ns": (1e17, 4.2e18),
}
# Step numbers fill at least this share of their range. Dates such as 310124 leave most of it empty.
_MIN_STEPS_FILLED = 0.5
_NOT_A_DATE = "is not a date. Write it like 2024-01-31"


def looks_like_date(cell: str) -> bool:
    """Tell whether a cell is a written date, perhaps with a time of day. A bare number is not."""
    return _DATE.fullmatch(cell) is not None


def number_form(numbers: np.ndarray) -> NumberForm | None:
    """Tell how bare numbers spell times, if the first thousand all fit one form.

    They are "calendar" dates such as 20231201, perhaps with hours, minutes and seconds; the same with the
    "year last", such as 01122023; a spreadsheet's "serial" days; or Unix times in some unit.
    """
    first = numbers[:1000]
    if not len(first):
        return None
    if first.min() > 19_000_000 and _calendar_dates(first).notna().all():
        return "calendar"
    if _has_year_last(first):
        return "year last"
    fitting = (form for form, (low, high) in _RANGES.items() if low <= first.min() and first.max() <= high)
    return next(fitting, None)


def are_steps(numbers: np.ndarray) -> bool:
    """Tell whether numbers, in any order, count even steps of which most are present."""
    gaps = np.diff(np.unique(numbers))
    return not len(gaps) or bool(len(gaps) * gaps.min() >= _MIN_STEPS_FILLED * gaps.sum())


def parse_times(
    cells: pa.ChunkedArray, day_first: bool | None = None, local: bool = False
) -> pd.DatetimeIndex:
    """Return the times that text, numbers or typed cells stand for, without a zone.

    Parameters
    ----------
    day_first
        Whether 01/02/2024 is the first of February. By default other cells must show it.
    local
        Keep the time on the clock where a zone is given. By default it is turned into UTC.

    Examples
    --------
    >>> parse_times(pa.chunked_array([["2008年10月14日", "Tue, 14 Oct 2008 02:00 +0200"]])).unique().tolist()
    [Timestamp('2008-10-14 00:00:00')]
    """
    if is_text(cells):
        with contextlib.suppress(pa.ArrowInvalid):  # Arrow reads plain ISO times many times faster.
            cells = cells.cast(pa.timestamp("us"))
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        cells = pc.local_timestamp(cells) if local and pa.types.is_timestamp(cells.type) else cells
        times = pd.to_datetime(cells.to_pandas(date_as_object=False), utc=True)
    elif is_text(cells) or pa.types.is_temporal(cells.type):
        # Each distinct cell is parsed once.
        texts = pc.utf8_trim_whitespace(cells.cast(pa.large_string()).fill_null(""))
        distinct = texts.to_pandas().drop_duplicates()
        clocks = distinct.str.replace(_ZONE, r"\1\2", regex=True) if local else distinct
        written = _written_times(clocks, day_first)
        times = written.iloc[np.asarray(pc.index_in(texts, pa.array(distinct)))]
    else:
        times = _numbered_times(np.asarray(cells, dtype=np.float64), day_first)
    if times.isna().any():
        raise CellError(int(times.isna().argmax()), _NOT_A_DATE)
    return pd.DatetimeIndex(times).tz_localize(None).rename(None)


def _calendar_dates(numbers: np.ndarray) -> pd.DatetimeIndex:
    digits = len(f"{numbers[0]:.0f}")
    years = numbers / 10.0 ** (digits - 4)
    fitting = (years >= 1900) & (years < 2100) & (numbers % 1 == 0) & (digits in _CALENDAR)
    texts = pd.Index(np.where(fitting, numbers, 0).astype(np.int64)).astype("str")
    return pd.to_datetime(texts, format=_CALENDAR.get(digits, _CALENDAR[8]), errors="coerce")


def _date_digits(numbers: np.ndarray) -> int:
    """Return how many digits some dates have. A spreadsheet drops the zero at the start of 03012022."""
    digits = len(f"{numbers[:1000].max():.0f}")
    return digits + digits % 2


def _has_year_last(numbers: np.ndarray) -> bool:
    if (digits := _date_digits(numbers)) not in _CALENDAR or (numbers % 1).any():
        return False
    day_and_month, year = np.divmod(numbers // 10 ** (digits - 8), 10_000)
    low, high = np.sort(np.divmod(day_and_month, 100), axis=0)
    fitting = (low >= 1) & (low <= 12) & (high <= 31) & (year >= 1900) & (year < 2100)
    # Numbers that differ only in their last digits are counting.
    return bool(fitting.all() and (np.ptp(day_and_month) or (digits == 8 and not np.ptp(year))))


def _numbered_times(numbers: np.ndarray, day_first: bool | None) -> pd.DatetimeIndex:
    form = number_form(numbers)
    if form is None:
        # The cell to name is the first that does not fit the form of those above it.
        sizes = range(1, len(numbers[:1000]) + 1)
        raise CellError(next((size - 1 for size in sizes if not number_form(numbers[:size])), 0), _NOT_A_DATE)
    if form == "calendar":
        return _calendar_dates(numbers)
    if form == "year last":
        texts = pd.Series(numbers.astype(np.int64)).astype("str").str.zfill(_date_digits(numbers))
        texts = texts.str.replace(r"^(\d\d)(\d\d)(\d{4})", r"\1/\2/\3 ", regex=True).str.strip()
        return pd.DatetimeIndex(_written_times(texts, day_first))
    if (wrong := ~((numbers >= 0) & (numbers <= _RANGES[form][1]))).any():
        raise CellError(int(wrong.argmax()), _NOT_A_DATE)
    if form == "serial":
        return pd.to_datetime(numbers, unit="D", origin="1899-12-30").round("s")
    return pd.to_datetime(numbers if (numbers % 1).any() else numbers.astype(np.int64), unit=form)


def _written_times(texts: pd.Series, day_first: bool | None) -> pd.Series:
    if texts.str.match(_OTHER_YEAR_FIRST).any():
        texts = texts.str.replace(_OTHER_YEAR_FIRST, _with_dashes, regex=True)
        texts = texts.str.replace(r" +", " ", regex=True).str.strip()
    texts = texts.str.replace(r"^(\d\d)([A-Za-z]{3})(\d{4}):", r"\1 \2 \3 ", regex=True)  # As SAS writes it.
    texts = texts.str.replace(r"^(\d\d)(\d\d)((?:19|20)\d\d)[T ]", r"\1/\2/\3 ", regex=True)
    if texts.str.match(_DAY_AND_MONTH).any():
        texts = _year_first(texts, day_first)
    texts = texts.str.replace(r"(:\d\d),(\d)", r"\1.\2", regex=True)  # A comma before the milliseconds.
    times = pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce")
    if times.isna().any():
        # Without these checks the lenient parser would make a date of "may", and swap day and month.
        others = texts[times.isna()]
        others = others[others.map(looks_like_date) & ~others.str.match(r"\d{4}\D(?:1[3-9]|[2-9]\d)\D")]
        times = times.fillna(pd.to_datetime(others, format="mixed", utc=True, errors="coerce"))
    return times


def _with_dashes(date: re.Match[str]) -> str:
    year, month, day = [*re.findall(r"\d+", date[0]), "1"][:3]
    return f"{year}-{month:0>2}-{day:0>2} "


def _year_first(texts: pd.Series, day_first: bool | None) -> pd.Series:
    """Rewrite 31/01/2024 as 2024-01-31, with one order of day and month for the whole column."""
    parts = texts.str.extract(_DAY_AND_MONTH).dropna()
    first, second = parts[0].astype(int), parts[2].astype(int)
    if day_first is None:
        day_first = bool((first > 12).any() or not (second > 12).any())
        settled = (first > 12).any() or (second > 12).any() or (parts[1] == ".").all()
        if not settled and (first != second).any():
            cause = "may start with the day or the month. Pass --day-first or --month-first"
            raise CellError(int((first != second).idxmax()), cause)
    day, month = (parts[0], parts[2]) if day_first else (parts[2], parts[0])
    year = parts[3].astype(int)
    year += np.where(year < 69, 2000, np.where(year < 100, 1900, 0))
    rewritten = year.astype(str) + "-" + month.str.zfill(2) + "-" + day.str.zfill(2) + parts[4]
    return rewritten.reindex(texts.index).fillna(texts)
