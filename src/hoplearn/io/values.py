"""Numbers from cells, as people write them. What could mean two things is refused."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hoplearn.io.codes import CellError, is_text, matches
from hoplearn.io.times import looks_like_date

#: The cells that stand for a missing value, in lower case. Databases write \N.
MISSING = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "\\n", "none", "-", "?")
_TRUTH = {"true": "1", "yes": "1", "false": "0", "no": "0"}
_NUMBER = r"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
_EXPONENT = r"(?:[eE][-+]?\d+)?"
_WITH_POINT = _NUMBER.format(mark=".", group=", '") + _EXPONENT
_WITH_COMMA = _NUMBER.format(mark=",", group=". '") + _EXPONENT
_ANY_NUMBER = re.compile(rf"[$€£¥]?\s?(?:{_WITH_POINT}|{_WITH_COMMA}|[-+]?(?i:inf))\s?[$€£¥]?")
# Accounts write -12 as (12) or 12-.
_ACCOUNTING = r"^(?:\(([\d.,$€£¥' ]+)\)|([\d.,' ]+)-)$"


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
    dates = sum(times for cell, times in filled.items() if looks_like_date(cell))
    return "date" if dates >= most else "text"


def decimal_mark(cells: pa.Array) -> str | None:
    """Return the decimal mark that some cells prove, if they agree."""
    point, comma = matches(cells, _WITH_POINT), matches(cells, _WITH_COMMA)
    proves_point, proves_comma = (point & ~comma).any(), (comma & ~point).any()
    return None if proves_point == proves_comma else "." if proves_point else ","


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
    absent = np.asarray(pc.is_in(texts, pa.array(MISSING, texts.type)), bool)
    point, comma = matches(texts, _WITH_POINT), matches(texts, _WITH_COMMA)

    def refuse(wrong: NDArray[np.bool_], cause: str) -> None:
        if wrong.any():
            raise CellError(int(wrong[codes].argmax()), cause)

    refuse(~(point | comma | absent), "is not a number. Give a plain, finite number there")
    if decimal is None:
        decimal = ("." if point[(point != comma).argmax()] else ",") if (point != comma).any() else likely
    if decimal not in (".", ","):  # Nothing proves the mark, so each number is whole or is like 1,250.
        dotted = matches(texts, r".*\..*")
        decimal = "," if likely == ";" and not dotted.any() else "."
        doubtful = (matches(texts, ".*,.*") & (decimal == ".")) | (dotted & (likely == ";"))
        refuse(doubtful, "may hold thousands or decimals. Name the decimal mark with --decimal")
    fits = point if decimal == "." else comma
    refuse(~(fits | absent), f"does not fit the decimal mark {decimal!r} of the other numbers")
    texts = pc.replace_substring_regex(texts, "[, '+]" if decimal == "." else "[. '+]", "")
    texts = pc.if_else(pa.array(absent), "nan", pc.replace_substring(texts, ",", "."))
    return np.asarray(texts.cast(pa.float64()))[codes]
