"""Rows of cells, and their reading as ids, numbers or dates."""

import contextlib
import functools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import DTypeLike

from hoplearn.core.errors import InputError
from hoplearn.core.notes import note
from hoplearn.core.wording import count, examples, shown
from hoplearn.graph.ids import spelled_alike
from hoplearn.graph.names import bare_key, find_name, find_names, key
from hoplearn.io import times, values
from hoplearn.io.codes import CellError, as_index, clean, encode, is_text
from hoplearn.io.options import ReadOptions

Column = str | int
_CELLS_AT_ONCE = 2**22


@dataclass(eq=False, repr=False)
class Table:
    """Rows of cells that stay text until they are asked for as ids, numbers or dates.

    Columns are addressed by position, from 0. Errors name the file and the line.

    Attributes
    ----------
    lines, widths
        The line that each row starts on, and how many cells it really had. The rest are padding.
    layout, separator, comments
        How the file was split, in words; at which mark; and the comment lines above the table.
    names
        The header's cells, or "1", "2" and so on where there is none.
    places
        Each column's number in the file, from 1. Columns without a name or a value are left out.
    frame_columns
        A DataFrame's columns as they were given, so that ids keep their types.
    """

    name: str
    columns: list[pa.ChunkedArray]
    lines: np.ndarray
    widths: np.ndarray
    layout: str
    separator: str | None = None
    comments: list[str] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    has_header: bool = False
    places: list[int] = field(default_factory=list)
    options: ReadOptions = field(default_factory=ReadOptions)
    frame_columns: list[pd.Index] | None = None

    def __len__(self) -> int:
        return len(self.lines)

    def __repr__(self) -> str:
        return f"Table({self.name}: {count(len(self), 'row')} of {examples(self.names, 8)})"

    @property
    def width(self) -> int:
        """The number of columns."""
        return len(self.columns)

    def error(self, message: str, row: int | None = None) -> InputError:
        """Return an error that names the file and, if a row is given, its line."""
        return InputError(message, file=self.name, line=None if row is None else int(self.lines[row]))

    def note(self, sentence: str) -> None:
        """Note what was left out or assumed in this file."""
        note(sentence, file=self.name)

    def take(self, rows: slice | Sequence[int] | np.ndarray) -> Self:
        """Return the rows that a slice, a mask or some positions select."""
        rows = rows if isinstance(rows, slice) else np.arange(len(self))[np.asarray(rows)]
        return replace(
            self,
            columns=[one[rows] if isinstance(rows, slice) else one.take(rows) for one in self.columns],
            lines=self.lines[rows],
            widths=self.widths[rows],
            frame_columns=None if self.frame_columns is None else [one[rows] for one in self.frame_columns],
        )

    def without(self, unwanted: np.ndarray, what: str) -> Self:
        """Leave out the marked rows, and count them in a note."""
        if not unwanted.any():
            return self
        self.note(f"left out {count(int(unwanted.sum()), what)}.")
        return self.take(~unwanted)

    def row(self, row: int) -> list[str]:
        """Return one row's cells, without surrounding spaces."""
        return [str(column[row]).strip() for column in self.columns]

    def head(self, rows: int = 1000) -> Self:
        """Return the first rows, by which a column's values are judged."""
        return self.take(slice(rows))

    def select(self, columns: Sequence[int]) -> Self:
        """Return some columns, in the order given."""
        return replace(
            self,
            columns=[self.columns[at] for at in columns],
            names=[self.names[at] for at in columns],
            places=[self.places[at] for at in columns],
            frame_columns=None if self.frame_columns is None else [self.frame_columns[at] for at in columns],
        )

    def find(self, *names: str) -> int | None:
        """Return the column with the earliest of these names; case and punctuation do not count."""
        return find_name(self.names, names) if self.has_header else None

    def find_all(self, *names: str) -> list[int]:
        """Return every column with one of these names, in the order of the names."""
        return list(dict.fromkeys(find_names(self.names, names))) if self.has_header else []

    def column(self, wanted: Column) -> int:
        """Return the column that a user names, or numbers from 1."""
        if isinstance(wanted, str) and wanted in self.names:
            return self.names.index(wanted)
        found = self.find(wanted) if isinstance(wanted, str) and key(wanted) else None
        if found is None:
            found = next((at for at, place in enumerate(self.places) if str(place) == str(wanted)), None)
        if found is None:
            raise self.error(f"there is no column {wanted!r}. The columns are {examples(self.names, 12)}.")
        return found

    def cells(self, column: int) -> pa.ChunkedArray:
        """Return a column as Arrow text, as it was written."""
        cells = self.columns[column]
        return cells if is_text(cells) else cells.cast(pa.string()).fill_null("")

    def blank(self, column: int) -> np.ndarray:
        """Mark the rows in which a column is empty."""
        cells = self.columns[column]
        if not is_text(cells):
            return np.asarray(pc.is_null(cells, nan_is_null=True), bool)
        return np.asarray(pc.or_(pc.utf8_is_space(cells), pc.equal(pc.binary_length(cells), 0)), bool)

    def is_empty(self, column: int) -> bool:
        """Tell whether a whole column is blank. Its first cell usually settles that."""
        cells = self.columns[column]
        starts_filled = len(cells) and is_text(cells) and cells[0].as_py().strip()
        return not starts_filled and bool(self.blank(column).all())

    def text(self, column: int) -> np.ndarray:
        """Return a column as an array of str, without surrounding spaces."""
        return np.asarray(clean(self.cells(column)), dtype=object)

    def ids(self, column: int, missing: bool = False) -> pd.Index:
        """Return a column of ids: text exactly as written, or a DataFrame's values as they are."""
        if not missing and (blank := self.blank(column)).any():
            message = f"the column {self.names[column]!r} is empty here. Fill it in, or delete the row."
            raise self.error(message, int(blank.argmax()))
        return self.frame_columns[column] if self.frame_columns else as_index(clean(self.cells(column)))

    def codes(self, columns: Sequence[int]) -> tuple[np.ndarray, pd.Index]:
        """Number the ids that some columns share: codes (-1 if empty), one row per column, and the ids."""
        if self.frame_columns:
            first, *others = spelled_alike([self.frame_columns[at] for at in columns])
            codes, ids = first.append(others).factorize()
            return codes.reshape(len(columns), -1), ids
        cells = [self.cells(at) for at in columns]
        return encode([column.cast(cells[0].type) for column in cells])

    def kind(self, column: int) -> str:
        """Return "number", "date", "text" or "empty", judged by a column's first filled cells."""
        cells = self.columns[column]
        if not is_text(cells):
            typed = "date" if pa.types.is_temporal(cells.type) else "number"
            return "empty" if self.is_empty(column) else typed
        kind = values.kind_of(map(str.strip, cells[:200].to_pylist()))
        if kind == "empty":
            kind = values.kind_of(map(str.strip, cells.unique()[:200].to_pylist()))
        return kind

    def numbers(self, column: int, missing: bool = False) -> np.ndarray:
        """Return a column as finite floats; with `missing`, empty cells and NA become NaN."""
        return self.matrix([column], missing)[:, 0]

    def matrix(
        self, columns: Iterable[int] | None = None, missing: bool = False, dtype: DTypeLike = np.float64
    ) -> np.ndarray:
        """Return columns as a rows x columns array, like `numbers`."""
        columns = list(range(self.width) if columns is None else columns)
        result = np.empty((len(self), len(columns)), dtype)
        texts = all(self.columns[at].type == pa.string() for at in columns)
        step = max(1, _CELLS_AT_ONCE // max(1, len(self))) if texts else 1
        for start in range(0, len(columns) if len(self) else 0, step):
            group = columns[start : start + step]
            cells = pa.chunked_array([chunk for at in group for chunk in self.columns[at].chunks])
            with self._naming_cells(group):
                numbers = values.parse_numbers(cells, missing, self.options.get("decimal"), self._likely_mark)
            result[:, start : start + step] = numbers.reshape(len(group), -1).T
        return result

    def dates(self, column: int, local: bool = False) -> pd.DatetimeIndex:
        """Return a column as dates and times, by `hoplearn.io.times.parse_times`."""
        cells = self.columns[column]
        if self.kind(column) == "number":
            cells = pa.chunked_array([self.numbers(column)])
        with self._naming_cells([column]):
            return times.parse_times(cells, self.options.get("day_first"), local)

    def times(self, column: int, local: bool = False) -> pd.Index:
        """Return `dates`, or else plain numbers such as steps or years, as integers if they are whole."""
        if self.kind(column) == "number":
            numbers = self.numbers(column)
            form, whole = times.number_form(numbers), bool((numbers % 1 == 0).all())
            may_be_steps = form == "serial" and whole and not bare_key(self.names[column]).endswith("date")
            if form is None or may_be_steps:
                return pd.Index(numbers.astype(np.int64) if whole else numbers)
        return self.dates(column, local)

    def to_frame(self) -> pd.DataFrame:
        """Return every cell as text."""
        columns = {at: self.ids(at, missing=True) for at in range(self.width)}
        return pd.DataFrame(columns).set_axis(self.names, axis=1)

    @functools.cached_property
    def _likely_mark(self) -> str | None:
        """The decimal mark that the first rows prove; failing that, the separator."""
        if self.separator not in (";", "\t"):
            return None
        chunks = [chunk for column in self.columns[:50] for chunk in column[:200].chunks]
        mark = values.decimal_mark(pc.utf8_trim_whitespace(pa.chunked_array(chunks, pa.string())))
        return mark or self.separator

    @contextlib.contextmanager
    def _naming_cells(self, columns: list[int]) -> Iterator[None]:
        try:
            yield
        except CellError as fault:
            at, row = divmod(fault.index, len(self))
            cell = self.cells(columns[at])[row].as_py().strip()
            what = f"{shown(cell) if cell else 'the empty cell'} in column {self.names[columns[at]]!r}"
            raise self.error(f"{what} {fault}.", row) from None
