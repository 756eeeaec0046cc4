"""One reader for every table: text, workbooks, Parquet files and DataFrames."""

from collections.abc import Iterable
from typing import Literal, TypeAlias, Unpack

import pandas as pd

from hoplearn.core.errors import check_choice, check_count
from hoplearn.core.files import PathLike
from hoplearn.graph.names import key
from hoplearn.io import sheets
from hoplearn.io.cells import split_text
from hoplearn.io.first_row import Hints
from hoplearn.io.headers import split_header
from hoplearn.io.options import ReadOptions
from hoplearn.io.sources import Source, open_source
from hoplearn.io.table import Column, Table

__all__ = ["Column", "Table", "TableSource", "read_table"]

TableSource: TypeAlias = PathLike | Source | pd.DataFrame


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
    if isinstance(source, pd.DataFrame):
        table = sheets.split_frame(source, "the DataFrame")
    elif sheets.is_parquet(source := open_source(source)):
        table = sheets.read_parquet(source)
    else:
        split = sheets.read_sheet if sheets.is_workbook(source) else split_text
        table = split_header(split(source, hints.expected, options), hints, options)
    table.has_header, table.options = bool(table.names), options
    table.layout += ", with a header" if table.has_header else ", no header"
    table.places = list(range(1, table.width + 1))
    table.names = table.names or list(map(str, table.places))
    named = [table.has_header and name != "" for name in table.names]
    kept = [at for at in range(table.width) if named[at] or not table.is_empty(at)]
    if not len(table) or not kept:
        raise table.error("there are no rows of data" + (" below the header." if table.has_header else "."))
    return table.select(kept)


def _check(options: ReadOptions) -> None:
    for name in options:
        check_choice("An option for reading", name, ReadOptions.__annotations__)
    if options.get("decimal") is not None:
        check_choice("decimal (--decimal)", options["decimal"], ".,")
    if options.get("skip_rows") is not None:
        check_count("skip_rows (--skip-rows)", options["skip_rows"], at_least=0)
