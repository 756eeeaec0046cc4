"""A database's columns: from cells to ids, numbers, dates or text."""

import contextlib
from collections.abc import Mapping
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
from hoplearn.io.clock import clock_times
from hoplearn.io.codes import is_text, matches
from hoplearn.io.tables import Table, read_table
from hoplearn.io.values import MISSING, kind_of

Form = Literal["number", "date", "clock", "text"]
Tables = Mapping[str, pd.DataFrame | Table]
RawTables = dict[str, dict[str, "RawColumn"]]

# What databases write for a gap. NA is one only among numbers and dates: it may be an id or a country.
_NULLS = ("", "\\N", "NULL")
_NO_VALUE = (*MISSING, *map(str.upper, MISSING), "NaN", "NaT", "None", "0000-00-00", "0000-00-00 00:00:00")
_TIME_WORDS = {"date", "time", "timestamp", "datetime", "ts", "at", "created", "dob", "epoch", "unixtime"}
_DTYPES = {"number": "f8", "date": "M8[us]", "clock": "m8[us]"}
_MAX_STRAY_SHARE = 0.05
_ROWS_AT_ONCE = 2**16


def as_table(frame: pd.DataFrame, name: str) -> Table:
    """Return a DataFrame, even an empty one, as a table whose messages bear this name."""
    if not frame.shape[1] and frame.index.name is None:
        raise InputError("the table has no columns.", file=name)
    table = read_table(frame if len(frame) else frame.reindex([0])).take(slice(len(frame)))
    table.name = name
    return table


def raw_tables(tables: Tables) -> RawTables:
    """Return each table's columns by name."""
    if not isinstance(tables, Mapping) or not tables:
        raise InputError("Give the tables as a dictionary of DataFrames by name. read_database reads files.")
    raw: RawTables = {}
    for owner, given in tables.items():
        if not isinstance(owner, str) or not owner or not isinstance(given, pd.DataFrame | Table):
            raise InputError(f"A table must be a named DataFrame, not {owner!r}: {type(given).__name__}.")
        table, raw[owner] = as_table(given, owner) if isinstance(given, pd.DataFrame) else given, {}
        for position in range(table.width):
            column = RawColumn(table, position, owner)
            if not column.name and table.width > 1 and column.form == "whole" and column.is_unique:
                table.note("left out the column without a name, which numbers the rows.")
                continue
            column.name = column.name or (f"column_{position + 1}" if position else "id")
            if raw[owner].setdefault(column.name, column) is not column:
                raise table.error(f"two columns are named {column.name!r}. Rename one.")
    return raw


def settle_day_first(tables: RawTables, default: bool | None) -> bool | None:
    """Read dates such as 01/02/2024 as the tables' other dates show, or else by the default. Return how."""
    columns = [column for own in tables.values() for column in own.values()]
    shown = {column.table.options.get("day_first", column.day_first) for column in columns} - {None}
    day_first = shown.pop() if len(shown) == 1 else None if shown else default
    for column in columns:
        column.table.options = {"day_first": day_first, **column.table.options}
    return day_first


def hash_ids(ids: pd.Series | pd.Index) -> np.ndarray:
    """Return a uint64 for each id or text, and 0 for a gap. 7 and "7" have the same."""
    if isinstance(ids.array, pd.Categorical):
        return np.append(hash_ids(ids.array.categories), np.uint64(0))[ids.array.codes]
    ids, hashes = pd.Index(ids, copy=False), np.zeros(len(ids), np.uint64)
    for start in range(0, len(ids), _ROWS_AT_ONCE):
        part = ids[start : start + _ROWS_AT_ONCE]
        texts = spelled(part.dropna()).to_numpy(object)
        hashes[start : start + len(part)][part.notna()] = pd.util.hash_array(texts, categorize=False)
    return hashes


class RawColumn:
    """A column of the table `owner`, whose role is still open. Each reading of it is made at most once."""

    def __init__(self, table: Table, position: int, owner: str = "") -> None:
        self.table, self.name, self.owner = table.select([position]), table.names[position], owner
        self.cells = table.columns[position]
        if table.frame_columns and table.frame_columns[position].inferred_type == "mixed":
            self.table.frame_columns = None  # Lists and other objects are read as their text.

    def __str__(self) -> str:
        return f"{self.owner}.{self.name}"

    def __len__(self) -> int:
        return len(self.table)

    def __bool__(self) -> bool:
        return True

    @cached_property
    def gaps(self) -> np.ndarray:
        """Whether each cell is empty, or what a database writes for that."""
        return np.asarray(self.table.blank(0) | self._is_among(_NULLS))

    @cached_property
    def ids(self) -> pd.Index:
        """The cells as ids, for a key."""
        return _as_given(self.table.ids(0, missing=True))

    @cached_property
    def coded(self) -> pd.Categorical:
        """The cells as ids that repeat, for a link."""
        [codes], ids = self.table.codes([0])
        used = np.ones(len(ids), bool)
        used[codes[self.gaps & (codes >= 0)]] = False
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
        first = self.table.head(_ROWS_AT_ONCE)
        are_all_new = len(first.codes([0])[1]) == len(first) and not self.gaps.any()
        hashes = np.sort(hash_ids(self.ids if are_all_new else self.coded.categories))
        return np.append(hashes[:1], hashes[1:][hashes[1:] != hashes[:-1]])

    @property
    def is_unique(self) -> bool:
        """Whether every row has an id of its own."""
        return len(self.distinct) == len(self)

    def share_in(self, other: "RawColumn") -> float:
        """Return the share of this column's distinct ids that another holds too."""
        fewer, more = sorted([self.distinct, other.distinct], key=len)
        found = more[np.searchsorted(more, fewer).clip(max=len(more) - 1)] == fewer
        return float(found.sum() / max(1, len(self.distinct)))

    @property
    def day_first(self) -> bool | None:
        """Whether the day starts the cells, if they are dates that show it."""
        above_12, rest = r"(1[3-9]|[23]\d)", r"(/\d\d|[-/.]\d{4})\b.*"
        if matches(self._sample.cells(0), rf"\d\d?[-/.]\d\d?{rest}").any():
            for answer, start in ((True, rf"{above_12}[-/.]\d\d?"), (False, rf"\d\d?[-/.]{above_12}")):
                if matches(self.cells, start + rest).any():
                    return answer
        return None

    @cached_property
    def form(self) -> Form | Literal["whole", "empty"]:
        """What the `values` are."""
        if self.gaps.all():
            return "empty"
        if self._likely_form == "text":  # This spares a link the copy that its values would be.
            return "text"
        if self.values.dtype.kind in "if":
            return "number" if (self.values % 1 > 0).any() else "whole"
        return "date" if self.values.dtype.kind == "M" else "text"

    @cached_property
    def values(self) -> pd.Series:
        """The cells as numbers or dates if nearly all are such, and otherwise as text."""
        with contextlib.suppress(_MixedError):
            return self.read(self._likely_form, _MAX_STRAY_SHARE)
        return self.read("text")

    def read(self, form: Form, max_stray_share: float = 0) -> pd.Series:
        """Return the cells in a known form. A share of them that do not fit it become gaps, with a note."""
        if form == "text":
            texts = self.ids if self.ids.dtype == "str" else spelled(self.ids.astype(object))
            return pd.Series(texts.where(~self.gaps) if self.gaps.any() else texts, copy=False)
        try:
            return self._parsed(form, self._has_value)
        except InputError as error:
            [codes], written = self.table.codes([0])
            fits = [kind_of([cell]) == form and "inf" not in cell.lower() for cell in spelled(written)]
            stray = self._has_value & ~np.array(fits)[codes]
            if stray.sum() > max_stray_share * self._has_value.sum():
                raise _MixedError(str(error)) from None
        values = self._parsed(form, self._has_value & ~stray)
        self.table.note(
            f"left out {count(int(stray.sum()), 'cell')} of the column {self.name!r} that held no {form}: "
            f"{examples(written[np.unique(codes[stray])])}."
        )
        return values

    @cached_property
    def _has_value(self) -> np.ndarray:
        return np.asarray(~self.gaps & ~self._is_among(_NO_VALUE))

    @cached_property
    def _sample(self) -> Table:
        rows = np.flatnonzero(self._has_value)
        return self.table.take(rows[:: len(rows) // 199 + 1])

    def _is_among(self, texts: tuple[str, ...]) -> np.ndarray:
        if not is_text(self.cells):
            return np.zeros(len(self), bool)
        return np.asarray(pc.is_in(self.cells, pa.array(texts, self.cells.type)), bool)

    @cached_property
    def _likely_form(self) -> Form:
        kind, sample = self._sample.kind(0), self._sample.cells(0)
        is_named_time = not _TIME_WORDS.isdisjoint(words(self.name))
        if kind == "number" and is_named_time:
            with contextlib.suppress(InputError):  # Unix times and the like of 20240131.
                if isinstance(self._sample.times(0), pd.DatetimeIndex):
                    return "date"
        if self.table.frame_columns and self.table.frame_columns[0].dtype == "category" and kind != "date":
            return "text"
        if not is_text(self.cells):
            is_date = pa.types.is_timestamp(self.cells.type) or pa.types.is_date(self.cells.type)
            return "date" if is_date else "text" if pa.types.is_temporal(self.cells.type) else "number"
        if kind == "date":  # Not a version such as 1.2.3.
            return "date" if is_named_time or matches(sample, r".*(/|(19|20)\d\d).*").any() else "text"
        if kind != "number" or not matches(sample, r".*\d.*").any():
            return "text"
        # Numbers would spoil 007, and a long card number.
        has_fractions = matches(sample, r".*\d[.,]\d.*").any()
        is_code = not has_fractions and matches(self.cells, r" *(0\d+|\d{16,}) *").any()
        return "text" if is_code else "number"

    def _parsed(self, form: Form, rows: np.ndarray) -> pd.Series:
        table = self.table if rows.all() else self.table.take(rows)
        values = np.full(len(self), None, _DTYPES[form])
        if len(table):
            values[rows] = table.numbers(0) if form == "number" else _times(table, form)
        is_whole = form == "number" and ((values % 1 == 0) & (abs(values) < 2**53)).all()
        return pd.Series(values.astype(np.int64) if is_whole else values, copy=False)


class _MixedError(InputError):
    """Too many cells of a column do not fit its form."""


def _times(table: Table, form: Form) -> np.ndarray:
    cells = table.columns[0]
    if form == "clock":
        return np.asarray(cells if pa.types.is_duration(cells.type) else clock_times(table, 0))
    return table.dates(0).to_numpy()


def _as_given(ids: pd.Index) -> pd.Index:
    """Undo what pandas does to whole numbers beside a gap, in a DataFrame or in a file that it wrote."""
    ids = (pd.Index(np.asarray(ids)) if ids.dtype == "category" else ids).infer_objects()
    if ids.dtype.kind in "iuf" and not ids.hasnans and (abs(ids.to_numpy()) < 2**63).all():
        return ids if (ids.to_numpy() % 1).any() else ids.astype(np.int64)
    if ids.inferred_type != "string":
        return ids
    ids = ids.astype("str")
    are_floats = ids[:1].str.endswith((".0", ",0")).all() and ids.str.fullmatch(r"-?\d+[.,]0").all()
    return ids.str[:-2] if are_floats else ids
