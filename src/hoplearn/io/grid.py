"""A file's cells before any row is known to be a header."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hoplearn.core.errors import InputError
from hoplearn.core.notes import note
from hoplearn.core.wording import count, shown


class CellError(Exception):
    """A cell that cannot be read. The table adds the file, the line and the column."""

    def __init__(self, index: int, cause: str) -> None:
        super().__init__(cause)
        self.index = index


@dataclass(eq=False)
class Grid:
    """Columns of cells, with the line that each row starts on.

    `widths` counts the cells that each row really had; the rest are padding. `comments` are the lines above
    the table, and `layout` says in words how the file was split.
    """

    name: str
    columns: list[pa.ChunkedArray]
    lines: NDArray[np.integer]
    widths: NDArray[np.integer]
    layout: str
    separator: str | None = None
    comments: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.lines)

    def error(self, message: str, row: int | None = None) -> InputError:
        """Return an error that names the file and, if a row is given, its line."""
        return InputError(message, file=self.name, line=None if row is None else int(self.lines[row]))

    def note(self, sentence: str) -> None:
        """Note what was left out or assumed in this file."""
        note(sentence, file=self.name)

    def take(self, rows: slice | np.ndarray) -> Self:
        """Return the rows that a slice, a mask or some positions select."""
        if isinstance(rows, slice):
            columns = [column[rows] for column in self.columns]
        else:
            chosen = pa.array(np.flatnonzero(rows) if rows.dtype == bool else rows)
            columns = [column.take(chosen) for column in self.columns]
        return replace(self, columns=columns, lines=self.lines[rows], widths=self.widths[rows])

    def without(self, unwanted: NDArray[np.bool_], what: str) -> Self:
        """Leave out the marked rows, and count them in a note."""
        if not unwanted.any():
            return self
        self.note(f"left out {count(int(unwanted.sum()), what)}.")
        return self.take(~unwanted)

    def sample(self) -> list[list[str]]:
        """Return the first rows; of a wide table, only the columns at each end."""
        columns = self.columns if len(self.columns) <= 64 else self.columns[:48] + self.columns[-16:]
        cells = [[cell.strip() for cell in column[:100].to_pylist()] for column in columns]
        return [list(row) for row in zip(*cells, strict=True)]

    def quote(self, row: int) -> str:
        """Return the start of a row, for a message."""
        cells = (column[row].as_py().strip() for column in self.columns[:30])
        return shown((" " if self.separator == " " else ", ").join(filter(None, cells)))

    def row(self, row: int) -> list[str]:
        """Return one row's cells, without surrounding spaces."""
        return [str(column[row]).strip() for column in self.columns]

    def holds(self, words: list[str], start: int = 0) -> bool:
        """Tell whether any of some words is a cell, from a row on, in the first columns or the last."""
        wanted = pa.array(words, pa.string())
        columns = self.columns[:8] + self.columns[8:][-1:] if words else []
        chunks = (chunk for column in columns for chunk in column[start:].chunks)
        return any(pc.any(pc.is_in(pc.utf8_trim_whitespace(chunk), wanted)).as_py() for chunk in chunks)

    def blank_rows(self) -> NDArray[np.bool_]:
        """Mark the rows whose cells are all empty."""
        blank = np.ones(len(self), dtype=bool)
        for column in self.columns:
            if not blank.any():
                break
            blank &= is_blank(column)
        return blank


def is_text(column: pa.ChunkedArray) -> bool:
    """Tell whether a column holds text, and not the typed values of a DataFrame or Parquet file."""
    return bool(pa.types.is_string(column.type) or pa.types.is_large_string(column.type))


def is_blank(column: pa.ChunkedArray) -> NDArray[np.bool_]:
    """Mark the cells that hold nothing but spaces."""
    if not is_text(column):
        return as_mask(pc.is_null(column, nan_is_null=True))
    return as_mask(pc.utf8_is_space(column)) | (np.asarray(pc.binary_length(column)) == 0)


def is_empty(column: pa.ChunkedArray) -> bool:
    """Tell whether a whole column is blank. Its first cell usually settles that."""
    if len(column) and is_text(column) and column[0].as_py().strip():
        return False
    return bool(is_blank(column).all())


def as_mask(flags: pa.Array | pa.ChunkedArray) -> NDArray[np.bool_]:
    """Return Arrow's booleans as NumPy's."""
    return np.asarray(flags, dtype=bool)


def matches(cells: pa.Array | pa.ChunkedArray, pattern: str) -> NDArray[np.bool_]:
    """Mark the cells that match a regular expression from start to end."""
    return as_mask(pc.match_substring_regex(cells, f"^(?:{pattern})$"))
