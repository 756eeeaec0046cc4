"""A database's columns: from cells to ids, numbers, dates or text."""

import contextlib
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hoplearn.core.errors import InputError
from hoplearn.core.wording import count, examples
from hoplearn.graph.ids import spelled
from hoplearn.graph.names import words
from hoplearn.io.codes import is_text, matches
from hoplearn.io.tables import Table, read_table
from hoplearn.io.values import MISSING, kind_of

Form = Literal["number", "date", "text"]

#: What databases write for a gap. NA is not among them: it may be an id or a country.
_NULLS = ("", "\\N", "NULL")
_NO_VALUE = (*MISSING, "\\n", "nat", "0000-00-00", "0000-00-00 00:00:00")
_TIME_WORDS = {"date", "time", "timestamp", "datetime", "ts", "at", "created", "dob", "epoch", "unixtime"}
_MAX_STRAY_SHARE = 0.05
_ROWS_AT_ONCE = 2**18


def as_table(frame: pd.DataFrame, name: str) -> Table:
    """Return a DataFrame, even an empty one, as a table whose messages bear this name."""
    table = read_table(frame if len(frame) else frame.reindex([0])).take(slice(len(frame)))
    table.name = name
    return table


def hash_values(values: pd.Series | pd.Index) -> np.ndarray:
    """Return a uint64 for each id or text. Those that join, such as 7 and "7", have the same."""
    if isinstance(values.array, pd.Categorical):
        return np.append(hash_values(values.array.categories), np.uint64(0))[values.array.codes]
    values, hashes = pd.Index(values, copy=False), np.zeros(len(values), np.uint64)
    for start in range(0, len(values), _ROWS_AT_ONCE):
        part = values[start : start + _ROWS_AT_ONCE]
        texts = spelled(part.dropna()).to_numpy(object)
        hashes[start : start + len(part)][part.notna()] = pd.util.hash_array(texts, categorize=False)
    return hashes


class RawColumn:
    """A column whose role is still open. Each reading of it is made once, when it is asked for."""

    def __init__(self, table: Table, position: int) -> None:
        self.table, self.name = table.select([position]), table.names[position]

    @cached_property
    def gaps(self) -> np.ndarray:
        """Whether each cell is empty, or what a database writes for that."""
        return self.table.blank(0) | self._is_among(_NULLS)

    @cached_property
    def ids(self) -> pd.Index:
        """The cells as ids, for a key."""
        return _as_given(self.table.ids(0, missing=True))

    @cached_property
    def coded(self) -> pd.Categorical:
        """The cells as ids that repeat, for a link."""
        [codes], ids = self.table.codes([0])
        used = np.bincount(codes[~self.gaps], minlength=len(ids)) > 0
        ids, places = _as_given(ids[used]), np.arange(used.sum())
        if ids.dtype == object:  # 1 and "1" are one id.
            places = spelled(ids).factorize()[0]
            ids = ids[np.unique(places, return_index=True)[1]]
        renumbered = np.full(len(used) + 1, -1, np.int32)
        renumbered[:-1][used] = places
        return pd.Categorical.from_codes(renumbered[codes], ids.rename(None))

    @cached_property
    def distinct(self) -> np.ndarray:
        """The sorted hashes of the distinct ids."""
        # Numbering the cells takes far more memory than hashing them, and gains nothing if none repeats.
        sample = self.table.take(slice(50_000)).codes([0])[1]
        are_all_new = len(sample) == min(50_000, len(self.table)) and not self.gaps.any()
        hashes = np.sort(hash_values(self.ids if are_all_new else self.coded.categories))
        return hashes[np.append(True, hashes[1:] != hashes[:-1])[: len(hashes)]]

    @property
    def is_unique(self) -> bool:
        """Whether every row has an id of its own."""
        return len(self.distinct) == len(self.table)

    def share_in(self, other: "RawColumn") -> float:
        """Return the share of this column's distinct ids that another holds too."""
        fewer, more = sorted([self.distinct, other.distinct], key=len)
        found = more[np.searchsorted(more, fewer).clip(max=len(more) - 1)] == fewer
        return float(found.sum() / max(1, len(self.distinct)))

    @cached_property
    def form(self) -> Form | Literal["whole", "empty"]:
        """What the `values` are."""
        if self.gaps.all():
            return "empty"
        if self.values.dtype.kind in "if":
            return "number" if (self.values % 1 > 0).any() else "whole"
        return "date" if self.values.dtype.kind == "M" else "text"

    @cached_property
    def values(self) -> pd.Series:
        """The cells as numbers or dates if nearly all are such, and otherwise as text."""
        if self.gaps.all() and is_text(self.table.columns[0]):
            return self.read("text")
        filled = np.flatnonzero(~self.gaps & ~self._is_among(_NO_VALUE))
        sample = self.table.take(filled[:: len(filled) // 199 + 1])
        kind, is_named_time = sample.kind(0), bool(_TIME_WORDS.intersection(words(self.name)))
        if not is_text(self.table.columns[0]):
            kind = (
                "date"
                if pa.types.is_timestamp(self.table.columns[0].type)
                else kind.replace("empty", "number")
            )
        if kind == "number" and is_named_time and len(sample) and _spells_dates(sample):
            kind = "date"
        with contextlib.suppress(_MixedError):
            if kind == "number" and not self._is_code(sample):
                return self._parse("number", _MAX_STRAY_SHARE)
            if kind == "date" and (
                is_named_time or matches(sample.cells(0), r".*(19|2\d)\d\d.*|.*/.*").any()
            ):
                return self._parse("date", _MAX_STRAY_SHARE)
        return self.read("text")

    def read(self, form: Form, strict: bool = False) -> pd.Series:
        """Return the cells in a known form. Unless `strict`, a few that do not fit become gaps."""
        if form != "text":
            return self._parse(form, 0 if strict else 0.5)
        texts = self.table.ids(0, missing=True)
        texts = texts if texts.dtype == "str" else spelled(_as_given(texts).astype(object))
        return pd.Series(texts.where(~self.gaps) if self.gaps.any() else texts, copy=False)

    def _is_among(self, texts: tuple[str, ...]) -> np.ndarray:
        cells = self.table.columns[0]
        if not is_text(cells):
            return np.zeros(len(cells), bool)
        spellings = (
            texts if texts is _NULLS else [*texts, *map(str.upper, texts), "NaN", "NaT", "None", "Null"]
        )
        return np.asarray(pc.is_in(cells, pa.array(spellings, cells.type)), bool)

    def _is_code(self, sample: Table) -> bool:
        """Tell what numbers would spoil: 007, a long card number, yes and no, or a DataFrame's categories."""
        if self.table.frame_columns and isinstance(self.table.frame_columns[0], pd.CategoricalIndex):
            return True
        cells = self.table.columns[0]
        if not is_text(cells) or matches(sample.cells(0), r".*\d[.,]\d.*").any():
            return False
        return bool(
            matches(cells, r"\s*(0\d+|\d{16,})\s*").any() or not matches(sample.cells(0), r".*\d.*").any()
        )

    def _parse(self, form: Form, max_stray_share: float) -> pd.Series:
        filled = ~self.gaps & ~self._is_among(_NO_VALUE)
        try:
            return self._parse_rows(form, filled)
        except InputError as error:
            [codes], written = self.table.codes([0])
            fits = np.array(
                [kind_of([cell]) == form and "inf" not in cell.lower() for cell in spelled(written)]
            )
            stray = filled & ~fits[codes]
            if stray.sum() > max_stray_share * filled.sum():
                raise _MixedError(str(error)) from None
        values = self._parse_rows(form, filled & ~stray)
        self.table.note(
            f"left out {count(int(stray.sum()), 'cell')} of the column {self.name!r} that held no {form}: "
            f"{examples(written[np.unique(codes[stray])])}."
        )
        return values

    def _parse_rows(self, form: Form, rows: np.ndarray) -> pd.Series:
        table = self.table if rows.all() else self.table.take(rows)
        values = np.full(len(rows), None, "M8[us]" if form == "date" else float)
        if len(table):
            values[rows] = _dates(table) if form == "date" else table.numbers(0)
        is_whole = form == "number" and rows.all() and (values % 1 == 0).all() and (abs(values) < 2**53).all()
        return pd.Series(values.astype(np.int64) if is_whole else values, copy=False)


class _MixedError(InputError):
    """Too many cells of a column do not fit its form."""


def _dates(table: Table) -> np.ndarray:
    if is_text(cells := table.columns[0]):
        with contextlib.suppress(pa.ArrowInvalid):
            return np.asarray(cells.cast(pa.timestamp("us")))
    return table.dates(0).to_numpy()


def _spells_dates(numbers: Table) -> bool:
    """Tell Unix times and the like of 20240131 from steps and durations."""
    try:
        return isinstance(numbers.times(0), pd.DatetimeIndex)
    except InputError:
        return False


def _as_given(ids: pd.Index) -> pd.Index:
    """Undo what pandas does to whole numbers beside a gap, in a DataFrame or in a file that it wrote."""
    if isinstance(ids, pd.CategoricalIndex):
        ids = pd.Index(np.asarray(ids))
    ids = ids.infer_objects()
    if ids.dtype.kind in "iuf" and not ids.hasnans and (abs(ids.to_numpy()) < 2**63).all():
        return ids if (ids.to_numpy() % 1).any() else ids.astype(np.int64)
    if ids.inferred_type != "string":
        return ids
    ids = ids.astype("str")
    are_floats = ids[:1].str.endswith(".0").all() and ids.str.fullmatch(r"-?\d+\.0").all()
    return ids.str.removesuffix(".0") if are_floats else ids
