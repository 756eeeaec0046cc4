"""A table's columns as numbers and flags: amounts, dates, categories, codes and free text."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse as sp

from hoplearn.core.errors import InputError
from hoplearn.core.notes import note
from hoplearn.core.packing import record
from hoplearn.core.wording import examples, shown
from hoplearn.evaluation.ranges import known_as_column
from hoplearn.graph.names import words
from hoplearn.graph.operators import id_order
from hoplearn.io.codes import CellError
from hoplearn.io.times import looks_like_date, parse_times
from hoplearn.io.tokens import tokenize

MAX_CATEGORIES = 1000
MAX_WORDS = 2000
_BOXED_NUMBERS = ("integer", "floating", "mixed-integer-float", "boolean", "decimal", "empty")
_CODE_WORDS = {"id", "code", "type", "category", "kind", "group", "region", "zip", "postcode", "status"}
_MIN_ROWS_PER_CODE = 10
_MIN_ROWS_PER_WORD = 3
_MAX_SENTENCES_AS_CATEGORIES = 50
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_TIMES_OF_DAY = ("00:00 to 06:00", "06:00 to 12:00", "12:00 to 18:00", "18:00 to 24:00")


class Variable(NamedTuple):
    """A `column`'s number, or a flag that says that it is a `value` or has that value as a word."""

    column: str
    value: str = ""
    is_word: bool = False


@record("table encoder")
@dataclass(frozen=True)
class TableEncoder:
    """Which columns are numbers, and which of their values or words get a flag.

    Attributes
    ----------
    columns
        The names of those that are used, in the table's order. All other lists are sorted by name.
    numbers
        The numbers and the `dates`, which count in seconds.
    categories
        The values of each category. A code in digits is also a number. A date has weekdays and hours.
    words
        The words of each column of free text.

    Examples
    --------
    >>> table = pd.DataFrame({"age": [20, 40, 30, 35], "town": ["Bonn", "Bonn", "Lyon", "Lyon"]})
    >>> encoder = TableEncoder.fit(table)
    >>> encoder.numbers, encoder.flags_of(table).toarray()[0].tolist()
    (['age'], [1.0, 0.0])
    """

    columns: list[str]
    numbers: list[str]
    categories: dict[str, list[str]]
    dates: list[str] = field(default_factory=list)
    words: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def fit(cls, table: pd.DataFrame, title: str | None = None) -> "TableEncoder":
        """Find out what each column of a `plain_table` holds, and note those that are of no use."""
        encoder, unused = cls([], [], {}), []
        for name in table.columns[id_order(table.columns)]:
            column = table[name]
            if is_date := _holds_dates(column):
                encoder.dates.append(name)
            if is_date or column.dtype.kind in "biuf":
                encoder.numbers.append(name)
            if is_date:
                values = _cycles(_dates(column))
            elif column.dtype.kind in "biuf":
                values = _categories(column) if _holds_codes(column) else []
            elif _holds_free_text(column) and (found := _words(column)):
                encoder.words[name], values = found, []
            elif not (values := _categories(column)):
                unused.append(name)
            if values:
                encoder.categories[name] = values
        if unused:
            note(
                f"Features not used, as they are blank or their values never repeat: {examples(unused, 8)}.",
                file=title,
            )
        encoder.columns.extend(table.columns.drop(unused))
        return encoder

    @property
    def texts(self) -> list[str]:
        """The columns that must be read as text, whatever a few new rows hold."""
        return [name for name in self.columns if name not in self.numbers]

    @property
    def flags(self) -> list[Variable]:
        """What each column of `flags_of` stands for."""
        found = [Variable(name, value) for name, values in self.categories.items() for value in values]
        return found + [Variable(name, word, True) for name, listed in self.words.items() for word in listed]

    def numbers_of(self, table: pd.DataFrame) -> np.ndarray:
        """Return rows x `numbers`, with NaN for a gap."""
        if absent := [name for name in self.columns if name not in table.columns]:
            raise InputError(f"The features lack {examples(absent)}, which the model was trained on.")
        numeric = table[self.numbers]
        dated = [
            name for name in _other_columns(numeric) if name in self.dates or table[name].dtype.kind == "M"
        ]
        numeric = numeric.assign(**{name: _seconds(_dates(table[name])) for name in dated})
        if text := _other_columns(numeric):
            raise InputError(f"The feature {examples(text)} holds text, and held numbers in training.")
        exact = np.float32 if all(dtype == np.float32 for dtype in set(numeric.dtypes)) else np.float64
        return numeric.to_numpy(exact, na_value=np.nan)

    def flags_of(self, table: pd.DataFrame) -> sp.csr_array:
        """Return rows x `flags`. A new value sets no flag."""
        parts = [sp.csr_array((len(table), 0), dtype=np.float32)]
        for name, values in self.categories.items():
            if name in self.dates:
                days, hours = _cycle_codes(_dates(table[name]))
                parts.append(_one_hot(days, _WEEKDAYS, values) + _one_hot(hours, _TIMES_OF_DAY, values))
            else:
                parts.append(_one_hot(*_spelled(table[name]), values))
        for name, listed in self.words.items():
            codes, texts = _spelled(table[name])
            corpus = tokenize([*texts, ""])
            counts = corpus.count(pd.Index(listed).get_indexer(corpus.words)[corpus.tokens], len(listed))
            parts.append(counts.sign()[codes])
        return sp.hstack(parts, format="csr")

    def known_categories(self, flags: np.ndarray | sp.sparray) -> Iterator[tuple[str, np.ndarray]]:
        """Yield each category as a column with a gap wherever it is blank or new, for `TrainingRanges`."""
        start = 0
        for name, values in self.categories.items():
            if name not in self.numbers:
                yield name, known_as_column(flags[:, start : start + len(values)].sum(axis=1) > 0)
            start += len(values)


def plain_table(table: pd.DataFrame) -> pd.DataFrame:
    """Name columns by text, spread vectors over columns, and unbox numbers and durations."""
    table = table.rename(columns=str)
    if not table.columns.is_unique:
        raise InputError(
            f"Feature names must be unique: {examples(table.columns[table.columns.duplicated()])}."
        )
    for name in _other_columns(table):
        column = table[name]
        if column.dtype.kind == "m":
            table[name] = column.dt.total_seconds()
        elif column.dtype != object:
            continue
        elif len(filled := column.dropna()) and np.ndim(filled.iloc[0]) == 1:
            vectors = pd.DataFrame([list(cell) if np.ndim(cell) else [] for cell in column], table.index)
            table = pd.concat([table.drop(columns=name), vectors.add_prefix(f"{name}_")], axis=1)
        elif pd.api.types.infer_dtype(filled) in _BOXED_NUMBERS:
            table[name] = pd.to_numeric(column).astype(float)
    return table


def _other_columns(table: pd.DataFrame) -> list[str]:
    return [str(name) for name, dtype in table.dtypes.items() if dtype.kind not in "biuf"]


def _spelled(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Return each row's code, or -1 for a gap, and the texts that they stand for, with 7 and 7.0 alike."""
    codes, values = pd.factorize(column)
    return codes, pd.Series(np.asarray(values, object)).convert_dtypes().astype(str).tolist()


def _counts(column: pd.Series) -> pd.Series:
    codes, texts = _spelled(column)
    return pd.Series(np.bincount(codes[codes >= 0]), pd.Index(texts, dtype="str")).groupby(level=0).sum()


def _one_hot(codes: np.ndarray, texts: list[str] | tuple[str, ...], values: list[str]) -> sp.csr_array:
    columns = np.append(pd.Index(values, dtype=object).get_indexer(list(texts)), -1).astype(np.int32)[codes]
    known = columns >= 0
    starts = np.append(0, known.cumsum()).astype(np.int32)
    ones = np.ones(starts[-1], np.float32)
    return sp.csr_array((ones, columns[known], starts), shape=(len(codes), len(values)))


def _categories(column: pd.Series) -> list[str]:
    """Return the commonest values. One that occurs once is a name, and teaches nothing."""
    counts = _counts(column)
    counts = counts[counts > 1]
    if len(counts) > MAX_CATEGORIES:
        kept = f"The {MAX_CATEGORIES:,} most frequent are kept."
        note(f"The feature {column.name!r} has {len(counts):,} values. {kept}")
    return sorted(counts.nlargest(MAX_CATEGORIES).index)


def _holds_codes(column: pd.Series) -> bool:
    """Tell whole numbers that repeat and are named as codes, or leave most of their range unused."""
    values = column.to_numpy(float, na_value=np.nan)
    distinct = pd.unique(values[np.isfinite(values)])
    if not 2 < len(distinct) <= MAX_CATEGORIES or (distinct % 1).any():
        return False
    steps = np.diff(np.sort(distinct)).clip(max=2**53).astype(np.int64)
    scattered = np.median(steps) >= 3 * np.gcd.reduce(steps)
    named = bool(_CODE_WORDS.intersection(words(str(column.name))[-1:]))
    return (named or scattered) and len(values) >= _MIN_ROWS_PER_CODE * len(distinct)


def _holds_free_text(column: pd.Series) -> bool:
    """Tell texts that categories would mostly miss, or that are many and as long as sentences."""
    counts = _counts(column)
    if counts[counts > 1].nlargest(MAX_CATEGORIES).sum() < counts.sum() / 2:
        return True
    return len(counts) > _MAX_SENTENCES_AS_CATEGORIES and counts.index.str.count(" ").to_numpy().mean() >= 3


def _words(column: pd.Series) -> list[str]:
    """Return the commonest words, apart from punctuation and those that are in every text."""
    texts = _counts(column)
    corpus = tokenize(texts.index.tolist())
    rows = texts.to_numpy() @ corpus.count(corpus.tokens, len(corpus.words)).sign()
    telling = (rows >= _MIN_ROWS_PER_WORD) & (rows < texts.sum()) & corpus.words.str.contains(r"\w")
    return sorted(pd.Series(rows, corpus.words)[telling].sort_index().nlargest(MAX_WORDS).index)


def _holds_dates(column: pd.Series) -> bool:
    if column.dtype.kind in "Mbiuf":
        return column.dtype.kind == "M"
    filled = column.dropna()
    return len(filled) > 0 and all(looks_like_date(str(cell)) for cell in filled)


def _dates(column: pd.Series) -> pd.DatetimeIndex:
    if column.dtype.kind == "M" or column.isna().all():
        return pd.DatetimeIndex(column)
    codes, texts = _spelled(column)
    try:
        return parse_times(pa.chunked_array([texts])).take(codes, fill_value=pd.NaT)
    except CellError as error:
        raise InputError(f"In the feature {column.name!r}, {shown(texts[error.index])} {error}.") from None


def _seconds(dates: pd.DatetimeIndex) -> np.ndarray:
    return (dates - pd.Timestamp(0, unit="s", tz=dates.tz)).total_seconds().to_numpy()


def _cycle_codes(dates: pd.DatetimeIndex) -> list[np.ndarray]:
    return [np.nan_to_num(part, nan=-1).astype(np.int8) for part in (dates.day_of_week, dates.hour // 6)]


def _cycles(dates: pd.DatetimeIndex) -> list[str]:
    """Return the weekdays, and the times of day, if the dates differ in them and repeat them."""
    found = [np.unique(codes[codes >= 0]) for codes in _cycle_codes(dates)]
    listed, max_codes = zip((_WEEKDAYS, _TIMES_OF_DAY), found, strict=True), len(dates) / _MIN_ROWS_PER_CODE
    return [names[code] for names, codes in listed if 1 < len(codes) <= max_codes for code in codes]
