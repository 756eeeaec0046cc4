"""One reader for every table: text, workbooks, Parquet files and DataFrames."""

import contextlib
import functools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self, TypeAlias, Unpack

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import DTypeLike

from hoplearn.core.errors import check_choice, check_count
from hoplearn.core.files import PathLike
from hoplearn.core.wording import count, examples, shown
from hoplearn.graph.names import bare_key, find_name, find_names, key
from hoplearn.io import sheets, times, values
from hoplearn.io.cells import split_text
from hoplearn.io.codes import as_index, clean, encode
from hoplearn.io.first_row import Hints
from hoplearn.io.grid import CellError, Grid, is_blank, is_empty, is_text
from hoplearn.io.headers import split_header
from hoplearn.io.options import ReadOptions
from hoplearn.io.sources import Source, open_source

TableSource: TypeAlias = PathLike | Source | pd.DataFrame
Column = str | int
_CELLS_AT_ONCE = 2**22


@dataclass(eq=False, repr=False, kw_only=True)
class Table(Grid):
    """Rows of cells that stay text until they are asked for as ids, numbers or dates.

    Columns are addressed by position, from 0. Errors name the file and the line.

    Attributes
    ----------
    names
        The header's cells, or "1", "2" and so on where there is none.
    places
        Each column's number in the file, from 1. Columns without a name or a value are left out.
    frame_columns
        A DataFrame's columns as they were given, so that ids keep their types.
    """

    names: list[str]
    has_header: bool
    places: list[int]
    options: ReadOptions
    frame_columns: list[pd.Index] | None = None

    def __repr__(self) -> str:
        return f"Table({self.name}: {count(len(self), 'row')} of {examples(self.names, 8)})"

    @property
    def width(self) -> int:
        """The number of columns."""
        return len(self.names)

    def take(self, rows: slice | Sequence[int] | np.ndarray) -> Self:
        """Return the rows that a slice, a mask or some positions select."""
        rows = rows if isinstance(rows, slice) else np.asarray(rows)
        given = None if self.frame_columns is None else [one[rows] for one in self.frame_columns]
        return replace(super().take(rows), frame_columns=given)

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
        return is_blank(self.columns[column])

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
            first, *others = (self.frame_columns[at] for at in columns)
            others = [_spelled_like(other, first) for other in others]
            codes, ids = _spelled_like(first, others[0] if others else first).append(others).factorize()
            return codes.reshape(len(columns), -1), ids
        cells = [self.cells(at) for at in columns]
        return encode([column.cast(cells[0].type) for column in cells])

    def kind(self, column: int) -> str:
        """Return "number", "date", "text" or "empty", judged by a column's first filled cells."""
        cells = self.columns[column]
        if not is_text(cells):
            return "empty" if is_empty(cells) else "date" if pa.types.is_temporal(cells.type) else "number"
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


def read_table(
    source: TableSource,
    expect: Iterable[str] = (),
    *,
    ids: pd.Index | None = None,
    numeric_header: bool = False,
    ragged: bool | Literal["headerless"] = False,
    **options: Unpack[ReadOptions],
) -> Table:
    """Read a CSV, TSV, space-separated, xlsx or Parquet file, plain or packed, or a DataFrame.

    Parameters
    ----------
    source
        A path, ``"-"`` for standard input, or a DataFrame.
    expect
        Usual names of the columns. They identify the header, and a workbook's sheet.
    ids
        Known ids. A first row that starts with one is data.
    numeric_header
        Whether a row of whole numbers, such as sensors' ids, may be the header.
    ragged
        Whether rows may be longer than the header, or than most rows. Short rows are always padded.
    **options
        See `hoplearn.io.options.ReadOptions`.

    Examples
    --------
    >>> table = read_table(pd.DataFrame({"Price ($)": ["1,5", "2"]}))
    >>> table.numbers(table.find("price")).tolist()
    [1.5, 2.0]
    """
    _check(options)
    hints = Hints({key(name) for name in expect}, ids, numeric_header, ragged)
    names: list[str] | None
    given = None
    if isinstance(source, pd.DataFrame):
        grid, names, given = sheets.split_frame(source, "the DataFrame")
        names = None if names == [str(at) for at in range(len(names))] else names
    elif sheets.is_parquet(source := open_source(source)):
        grid, names = sheets.read_parquet(source)
    else:
        split = sheets.read_sheet if sheets.is_workbook(source) else split_text
        grid, names = split_header(split(source, hints.expected, options), hints, options)
    grid.layout += ", with a header" if names else ", no header"
    width = len(grid.columns)
    table = Table(
        **vars(grid),
        names=[*names, *[""] * width][:width] if names else [str(at + 1) for at in range(width)],
        has_header=bool(names),
        places=list(range(1, width + 1)),
        options=options,
        frame_columns=given,
    )
    kept = [at for at in range(width) if (names and table.names[at]) or not is_empty(grid.columns[at])]
    if not len(table) or not kept:
        raise table.error("there are no rows of data" + (" below the header." if names else "."))
    return table.select(kept)


def read_ids(*arguments: Any, **options: Any) -> pd.Index:  # TRANSITIONAL
    """Call `hoplearn.io.id_columns.read_ids`."""
    from hoplearn.io import id_columns

    return id_columns.read_ids(*arguments, **options)


def _spelled_like(ids: pd.Index, other: pd.Index) -> pd.Index:
    """Turn whole numbers into text if another column has them so: pandas types each column by itself."""
    if ids.dtype.kind in "iu" and other.inferred_type == "string" and ids.astype("str").isin(other).any():
        return ids.astype("str")
    return ids


def _check(options: ReadOptions) -> None:
    for name in options:
        check_choice("An option for reading", name, ReadOptions.__annotations__)
    if options.get("decimal") is not None:
        check_choice("decimal (--decimal)", options["decimal"], ".,")
    if options.get("skip_rows") is not None:
        check_count("skip_rows (--skip-rows)", options["skip_rows"], at_least=0)
