"""Numbers and dates from cells, as people write them. What could mean two things is refused."""

import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hoplearn.io.grid import as_mask, is_text, matches

MISSING = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "-", "?")
_TRUTH = {"true": "1", "yes": "1", "false": "0", "no": "0"}
_NUMBER = r"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
_EXPONENT = r"(?:[eE][-+]?\d+)?"
_WITH_POINT = _NUMBER.format(mark=".", group=", '") + _EXPONENT
_WITH_COMMA = _NUMBER.format(mark=",", group=". '") + _EXPONENT
_ANY_NUMBER = re.compile(rf"[$€£¥]?\s?(?:{_WITH_POINT}|{_WITH_COMMA}|[-+]?(?i:inf))\s?[$€£¥]?")
# Accounts write -12 as (12) or 12-.
_ACCOUNTING = r"^(?:\(([\d.,$€£¥' ]+)\)|([\d.,' ]+)-)$"
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_ANY_DATE = re.compile(
    rf"(?:\d{{1,4}}([-/.])\d\d?\1\d{{1,4}}|\d{{4}}-\d\d|\d\d?[- ]{_MONTH}[-, ]+\d{{2,4}}"
    rf"|{_MONTH}\.? (?:\d\d?,? )?\d{{4}})(?:[T ,]+\d.*)?"
)
_DAY_AND_MONTH = r"^(\d\d?)([-/.])(\d\d?)[-/.](\d{4}|\d\d)\b(.*)$"


class CellError(Exception):
    """A cell that cannot be read. The table adds the file, the line and the column."""

    def __init__(self, index: int, cause: str) -> None:
        super().__init__(cause)
        self.index = index


def looks_numeric(cell: str) -> bool:
    """Tell whether a cell is a number in some spelling."""
    if cell.isdecimal():
        return True
    plain = unicodedata.normalize("NFKC", cell).replace("\u2212", "-").replace("\u2019", "'")
    return _ANY_NUMBER.fullmatch(re.sub(_ACCOUNTING, r"-\1\2", plain)) is not None


def kind_of(cells: Iterable[str]) -> str:
    """Return "number", "date", "text" or "empty". A few stray cells do not change the kind."""
    filled = {cell: times for cell, times in Counter(cells).items() if cell.lower() not in MISSING}
    if not filled:
        return "empty"
    most = 0.75 * sum(filled.values())
    if sum(times for cell, times in filled.items() if looks_numeric(cell) or cell.lower() in _TRUTH) >= most:
        return "number"
    return (
        "date"
        if sum(times for cell, times in filled.items() if _ANY_DATE.fullmatch(cell)) >= most
        else "text"
    )


def decimal_mark(cells: pa.Array) -> str | None:
    """Return the decimal mark that some cells prove, if they agree."""
    point, comma = matches(cells, _WITH_POINT), matches(cells, _WITH_COMMA)
    marks = ["."] * bool((point & ~comma).any()) + [","] * bool((comma & ~point).any())
    return marks[0] if len(marks) == 1 else None


def parse_numbers(
    cells: pa.ChunkedArray, missing: bool, decimal: str | None, likely: str | None
) -> NDArray[np.float64]:
    """Return finite numbers, and NaN for empty cells if `missing` allows them.

    `decimal` is the mark that the user named. `likely` is the one that other columns prove, or ";"
    where only the file's separator hints at decimal commas: 1,250 is then plain, and 1.250 doubtful.
    """
    numbers = None
    if not is_text(cells):
        if pa.types.is_temporal(cells.type):
            raise CellError(0, "is a date, not a number")
        numbers = cells.cast(pa.float64(), safe=False)
    elif decimal == "." or (decimal is None and likely not in (",", ";")):
        try:
            numbers = cells.cast(pa.float64())
        except pa.ArrowInvalid:
            numbers = None
    values = _spelled(cells, decimal, likely) if numbers is None else np.asarray(numbers)
    wrong = np.isinf(values) if missing else ~np.isfinite(values)
    if wrong.any():
        index = int(wrong.argmax())
        cause = "is not finite" if np.isinf(values[index]) else "is not a number"
        raise CellError(index, f"{cause}. Give a number there, or delete the row")
    return values


def _spelled(cells: pa.ChunkedArray, decimal: str | None, likely: str | None) -> NDArray[np.float64]:
    """Read each distinct spelling once."""
    encoded = cells.dictionary_encode().combine_chunks()
    codes = np.asarray(encoded.indices)
    texts = pc.utf8_lower(pc.utf8_normalize(encoded.dictionary, "NFKC"))
    texts = pc.utf8_trim_whitespace(pc.replace_substring_regex(texts, "[$€£¥]", ""))
    texts = pc.replace_substring(pc.replace_substring(texts, "\u2212", "-"), "\u2019", "'")
    texts = pc.replace_substring_regex(texts, _ACCOUNTING, r"-\1\2")
    for word, digit in _TRUTH.items():
        texts = pc.if_else(pc.equal(texts, word), digit, texts)
    absent = as_mask(pc.is_in(texts, pa.array(MISSING, texts.type)))
    point, comma = matches(texts, _WITH_POINT), matches(texts, _WITH_COMMA)

    def refuse(wrong: NDArray[np.bool_], cause: str) -> None:
        if wrong.any():
            raise CellError(int(wrong[codes].argmax()), cause)

    refuse(~(point | comma | absent), "is not a number. Give a plain, finite number there")
    if decimal is None and (point != comma).any():
        decimal = "." if point[(point != comma).argmax()] else ","
    elif decimal is None and likely in (".", ","):
        decimal = likely
    elif decimal is None:
        dotted, with_comma = matches(texts, r".*\..*"), matches(texts, ".*,.*")
        decimal = "," if with_comma.any() else "."
        if likely == ";" and not dotted.any():
            doubtful = dotted
        else:
            beside_whole = likely == ";" and bool((point & ~dotted).any())
            doubtful = with_comma | (dotted & beside_whole)
        refuse(doubtful, "may hold thousands or decimals. Name the decimal mark with --decimal")
    fits = point if decimal == "." else comma
    refuse(~(fits | absent), f"does not fit the decimal mark {decimal!r} of the other numbers")
    texts = pc.replace_substring_regex(texts, "[, '+]" if decimal == "." else "[. '+]", "")
    texts = pc.if_else(pa.array(absent), "nan", pc.replace_substring(texts, ",", "."))
    return np.asarray(texts.cast(pa.float64()))[codes]


def parse_dates(cells: pa.ChunkedArray, day_first: bool | None) -> pd.DatetimeIndex:
    """Return times without a zone; those that have one are first turned into UTC."""
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        dates = pd.to_datetime(cells.to_pandas(date_as_object=False), utc=True)
    else:
        texts = pc.utf8_trim_whitespace(cells.cast(pa.large_string()).fill_null("")).to_pandas()
        dates = _written_dates(texts, day_first)
    if dates.isna().any():
        raise CellError(int(dates.isna().argmax()), "is not a date. Write it like 2024-01-31")
    return pd.DatetimeIndex(dates).tz_localize(None).rename(None)


def _written_dates(texts: pd.Series, day_first: bool | None) -> pd.Series:
    if texts.str.fullmatch(r"\d{5}(?:[.,]\d+)?").all():
        days = texts.str.replace(",", ".").astype(float)
        return pd.to_datetime(days, unit="D", origin="1899-12-30", utc=True).dt.round("s")
    for pattern, unit in ((r"\d{9,10}(?:\.\d+)?", "s"), (r"\d{12,13}", "ms")):
        if texts.str.fullmatch(pattern).all():
            return pd.to_datetime(texts.astype(float), unit=unit, utc=True, errors="coerce")
    if texts.str.match(_DAY_AND_MONTH).any():
        texts = _year_first(texts, day_first)
    dates = pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce")
    others = dates.isna()
    if others.any():
        # Without this check the lenient parser would make a date of "may" or "12".
        written = texts.where(others & texts.map(lambda text: bool(_ANY_DATE.fullmatch(text))))
        written = written.mask(written.str.match(r"\d{4}\D(?:1[3-9]|[2-9]\d)\D", na=False))
        with warnings.catch_warnings(action="ignore"):
            dates = dates.fillna(pd.to_datetime(written, format="mixed", utc=True, errors="coerce"))
    return dates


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
