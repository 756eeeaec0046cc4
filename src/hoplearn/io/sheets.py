"""Cells from workbooks, Parquet files and DataFrames."""

import contextlib
import datetime
import io
from collections.abc import Set
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from hoplearn.core.errors import InputError
from hoplearn.core.wording import examples
from hoplearn.io.codes import is_text
from hoplearn.io.first_row import usual_names
from hoplearn.io.options import MAX_BYTES, ReadOptions
from hoplearn.io.sources import Source
from hoplearn.io.table import Table

_MAX_SHEET_CELLS = 50_000_000


def is_binary(source: Source) -> bool:
    """Tell whether a table is a workbook or a Parquet file, and so no text."""
    return is_workbook(source) or is_parquet(source)


def is_workbook(source: Source) -> bool:
    """Tell whether the bytes are those of an xlsx, ods or xls file."""
    return source.data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))


def is_parquet(source: Source) -> bool:
    """Tell whether the bytes are those of a Parquet file. A text may start with PAR1 too."""
    return source.data.startswith(b"PAR1") and b"\0" in source.data


def read_sheet(source: Source, expected: Set[str], options: ReadOptions) -> Table:
    """Return the sheet asked for; else the first visible one with most usual names, or the largest."""
    sheets = _load_sheets(source, options.get("sheet"))

    def promise(name: str) -> tuple[int, int]:
        rows = sheets[name]
        known = max((len(usual_names(list(map(str, row)), expected)) for row in rows[:30]), default=0)
        return known, 0 if known else sum(map(len, rows))

    name = max(sheets, key=promise)
    first = options.get("skip_rows") or 0
    rows = sheets[name][first:]
    if not rows or not rows[0]:
        raise source.error(f"the sheet {name!r} holds no rows. Name another with --sheet.")
    columns = [pa.chunked_array([list(map(_as_typed, cells))]) for cells in zip(*rows, strict=True)]
    lines = np.arange(len(rows)) + first + 1
    if others := [other for other, content in sheets.items() if content and other != name]:
        source.note(f"read the sheet {name!r}, and not {examples(others)}. To read another, pass --sheet.")
    return Table(source.name, columns, lines, np.full(len(rows), len(columns)), f"sheet {name!r}")


def visible_sheets(source: Source) -> list[str]:
    """Return the names of a workbook's visible sheets, or none if it is damaged. Reading it says why."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    with contextlib.suppress(CalamineError):
        found = CalamineWorkbook.from_filelike(io.BytesIO(source.data)).sheets_metadata
        return [sheet.name for sheet in found if sheet.visible == SheetVisibleEnum.Visible]
    return []


def _load_sheets(source: Source, wanted: str | int | None) -> dict[str, list[list[Any]]]:
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(source.data))
        names = workbook.sheet_names
        visible = [one.name for one in workbook.sheets_metadata if one.visible == SheetVisibleEnum.Visible]
        if wanted is not None:
            numbered = {str(number): name for number, name in enumerate(names, 1)}
            found = (numbered | {name.casefold(): name for name in names}).get(str(wanted).casefold())
            if found is None:
                raise source.error(f"there is no sheet {wanted!r}. It has: {', '.join(names)}.")
            visible = [found]
        sheets = {}
        for name in visible or names:
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
            height, width = sheet.end or (0, 0)
            if height * width > _MAX_SHEET_CELLS:
                raise source.error(f"the sheet {name!r} is over the limit of {_MAX_SHEET_CELLS:,} cells.")
            sheets[name] = sheet.to_python(skip_empty_area=False)
    except (InputError, KeyboardInterrupt):
        raise
    except BaseException as error:  # A panic in the library is not an Exception.
        message = f"this is not a workbook that can be read ({error}). If it is a zip of several "
        raise source.error(message + "files, unpack it and name one.") from None
    if not sheets:
        raise source.error("the workbook has no sheets.")
    return sheets


def _as_typed(value: object) -> str:
    """Return a sheet's value as its user typed it: the id 7 is stored as 7.0."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e19:
        return str(int(value))
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return str(value)


def read_parquet(source: Source) -> Table:
    """Return a Parquet file's columns, with a stored index first."""
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(pa.BufferReader(source.data))
        if file.metadata.num_rows * file.metadata.num_columns > MAX_BYTES // 8:
            raise source.error(f"unpacked, it is over the limit of {MAX_BYTES >> 30} GB.")
        table = file.read()
        table.validate(full=True)
        frame = table.to_pandas(types_mapper=pd.ArrowDtype)
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
        raise source.error(f"the Parquet file is damaged or incomplete ({error}).") from None
    cells = split_frame(frame, source.name)
    return replace(cells, layout="Parquet", frame_columns=None)


def split_frame(frame: pd.DataFrame, name: str) -> Table:
    """Return a DataFrame's columns as cells. The index counts as one unless it only numbers the rows."""
    names = ["" if str(name).startswith("Unnamed: ") else str(name) for name in frame.columns]
    given = [pd.Index(column.array, tupleize_cols=False) for _, column in frame.items()]
    for level in reversed(range(frame.index.nlevels)):
        index = frame.index.get_level_values(level)
        repeated = index.name is not None and str(index.name) in names
        if not repeated and (index.name is not None or index.dtype.kind not in "iu"):
            names.insert(0, "" if index.name is None else str(index.name))
            given.insert(0, index)
    columns = [as_cells(values) for values in given]
    lines, widths = np.arange(len(frame)) + 1, np.full(len(frame), len(columns))
    names = [] if names == [str(at) for at in range(len(names))] else names
    return Table(name, columns, lines, widths, "DataFrame", names=names, frame_columns=given)


def as_cells(values: pd.Index | pd.Series) -> pa.ChunkedArray:
    """Keep numbers and times as they are, and turn anything else into text."""
    try:
        array = pa.array(values, from_pandas=True)
        column = array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        if is_text(column):
            return column.fill_null("")
        if pa.types.is_primitive(column.type) and not pa.types.is_null(column.type):
            return column
    except (pa.ArrowException, OverflowError):
        pass
    return pa.chunked_array([[_as_text(value) for value in values]], pa.large_string())


def _as_text(value: Any) -> str:
    if isinstance(value, list | tuple | np.ndarray | set):
        return "|".join(map(str, value))
    return "" if pd.isna(value) is True else str(value)
