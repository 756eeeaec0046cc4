"""Writing tables and graphs, whole or not at all. Ids stay exact, and text stays text."""

import contextlib
import gzip
import os
import re
import sys
from collections.abc import Callable, Iterator
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from hoplearn.core.errors import InputError
from hoplearn.core.files import PathLike, replacing
from hoplearn.core.notes import note
from hoplearn.core.threads import resolve_jobs, run_threads
from hoplearn.core.wording import examples
from hoplearn.graph.conversion import as_graph
from hoplearn.graph.names import key
from hoplearn.io.codes import is_text
from hoplearn.io.exporting import KEEP_ATTRIBUTES, WRITERS
from hoplearn.io.headers import TOTALS
from hoplearn.io.sheets import as_cells
from hoplearn.io.sources import ending_of

_SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": "\t", "": ","}
_ONLY_READ = (".zip", ".bz2", ".xz")
_CELLS_AT_ONCE = 2**19
_MAX_SHEET_ROWS, _MAX_SHEET_COLUMNS, _MAX_SHEET_TEXT = 1_048_575, 16_384, 32_767


def check_table_path(path: PathLike | None, shape: tuple[int, int] = (0, 0)) -> None:
    """Refuse a name whose ending is not that of a table, or of one that holds this many rows and columns."""
    name = "" if path is None else os.fspath(path).lower()
    is_text_file = ending_of(name) in _SEPARATORS and not name.endswith(_ONLY_READ)
    if not is_text_file and not name.endswith((".parquet", ".xlsx")):
        raise InputError("a table's name must end in .csv, .tsv, .csv.gz, .parquet or .xlsx.", file=path)
    if name.endswith(".xlsx") and (shape[0] > _MAX_SHEET_ROWS or shape[1] > _MAX_SHEET_COLUMNS):
        limit = f"{_MAX_SHEET_ROWS:,} rows and {_MAX_SHEET_COLUMNS:,} columns"
        raise InputError(f"a sheet holds at most {limit}. Write CSV or Parquet.", file=path)


def write_table(
    frame: pd.DataFrame | pd.Series,
    path: PathLike | None,
    index: bool | None = None,
    n_jobs: int | None = None,
) -> None:
    """Write CSV, TSV (both also gzipped), Parquet or xlsx, as the name's ending says.

    Parameters
    ----------
    path
        None or ``"-"`` writes CSV to standard output.
    index
        Whether the index is the first column. By default it is, unless it only numbers the rows.
    """
    table = _as_arrow(pd.DataFrame(frame), index)
    check_table_path(path, table.shape)
    if path is None or os.fspath(path) == "-":
        _write_text(table, _print, ",", n_jobs)
    elif ending_of(path) == ".xlsx":
        _write_sheet(table, path)
    elif ending_of(path) == ".parquet":
        from pyarrow import parquet

        texts = [name for at, name in enumerate(table.column_names) if is_text(table[at])]
        with _writing(path) as stream:
            parquet.write_table(table, stream, use_dictionary=texts, write_statistics=texts)
    else:
        with _writing(path) as stream:
            _write_text(table, stream.write, _SEPARATORS[ending_of(path)], n_jobs)


def write_graph(graph: object, path: PathLike) -> None:
    """Write a graph in the format that the name's ending says; `read_graph` reads each back.

    GML (.gml), GraphML (.graphml) and GEXF (.gexf) keep the attributes of nodes. Pajek (.net), Matrix
    Market (.mtx), SciPy (.npz) and the tables of `write_table` keep ids, weights, direction and
    isolated nodes. Text formats may be gzipped.
    """
    graph = as_graph(graph)
    ids = graph.nodes.astype(str).str.strip().str.normalize("NFC")
    if not ids.is_unique or (ids == "").any():
        raise InputError(
            "some ids are empty, or the same as others, once they are written as text.", file=path
        )
    ending = ending_of(path)
    if ending not in (*WRITERS, *_SEPARATORS, ".parquet", ".xlsx") or str(path).lower().endswith(_ONLY_READ):
        raise InputError(
            f"a graph's name must end in .csv, .tsv, .parquet, .xlsx, {', '.join(WRITERS)}.", file=path
        )
    if len(names := graph.node_data.columns) and ending not in KEEP_ATTRIBUTES:
        note(f"left out the nodes' attributes ({examples(names)}). GraphML would keep them.", file=path)
    if ending in WRITERS:
        with _writing(path) as stream:
            WRITERS[ending](graph, stream)
        return
    edges = graph.to_edges().astype({"source": "str", "target": "str"})
    edges = edges if graph.weighted else edges.drop(columns="weight")
    linked = np.diff(graph.adjacency.indptr) + np.bincount(graph.adjacency.indices, minlength=graph.n_nodes)
    edges = pd.concat([edges, pd.DataFrame({"source": ids[linked == 0]})], ignore_index=True)
    if len(edges) > 1 and key(edges["source"].iloc[-1]) in TOTALS:  # Last, it would look like totals.
        edges = edges.sort_values("source", key=lambda ids: ~ids.map(key).isin(TOTALS), ignore_index=True)
    write_table(edges.assign(type="directed") if graph.directed else edges, path)


@contextlib.contextmanager
def _writing(path: PathLike) -> Iterator[IO[bytes]]:
    with replacing(path) as temporary, temporary.open("wb") as stream:
        if os.fspath(path).lower().endswith(".gz"):
            with gzip.GzipFile("", "wb", 1, stream, mtime=0) as packed:
                yield packed  # type: ignore[misc]
        else:
            yield stream


def _as_arrow(frame: pd.DataFrame, index: bool | None) -> pa.Table:
    if index is None:
        index = not (isinstance(frame.index, pd.RangeIndex) and frame.index.name is None)
    if index:
        names = ["id" if name is None else name for name in frame.index.names]
        frame = frame.reset_index(names=names, allow_duplicates=True)
    return pa.table([as_cells(column) for _, column in frame.items()], names=list(map(str, frame.columns)))


def _print(block: bytes) -> None:
    """Write UTF-8 to standard output, whatever the locale. In a notebook it takes only text."""
    if hasattr(sys.stdout, "buffer"):
        sys.stdout.flush()
        sys.stdout.buffer.write(block)
    else:
        sys.stdout.write(bytes(block).decode())
    sys.stdout.flush()


def _write_text(
    table: pa.Table, write: Callable[[bytes], object], separator: str, n_jobs: int | None
) -> None:
    """Write with Arrow, on threads: pandas takes ten times as long for a table of vectors."""
    # Quotes also keep a leading # or % from being taken for a comment.
    awkward = rf'[{separator}"\r\n]|^[#%`]'
    texts = [column for column in table.columns if is_text(column)]
    quoted = any(pc.any(pc.match_substring_regex(column, awkward)).as_py() for column in texts)
    names = table.column_names
    header = ('"' + name.replace('"', '""') + '"' if re.search(awkward, name) else name for name in names)
    write(f"{separator.join(header)}\n".encode())
    table = pa.table([_readable_times(column) for column in table.columns], names=names)
    style = csv.WriteOptions(
        include_header=False, delimiter=separator, quoting_style="needed" if quoted else "none"
    )
    step, threads = max(1, _CELLS_AT_ONCE // max(1, table.num_columns)), resolve_jobs(n_jobs)

    def spell(start: int) -> pa.Buffer:
        sink = pa.BufferOutputStream()
        csv.write_csv(table.slice(start, step), sink, style)
        return sink.getvalue()

    starts = range(0, len(table), step)
    for first in range(0, len(starts), 4 * threads):
        for block in run_threads(spell, starts[first : first + 4 * threads], threads):
            write(block)


def _readable_times(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Spell times as pandas does, without the fractions that are all zero."""
    is_time = pa.types.is_timestamp(column.type) or pa.types.is_duration(column.type)
    return as_cells(column.to_pandas().astype("str")) if is_time else column


def _write_sheet(table: pa.Table, path: PathLike) -> None:
    from xlsxwriter.exceptions import XlsxFileError
    from xlsxwriter.worksheet import Worksheet

    lengths = (pc.max(pc.utf8_length(column)).as_py() or 0 for column in table.columns if is_text(column))
    if max(lengths, default=0) > _MAX_SHEET_TEXT:
        raise InputError(f"a cell holds at most {_MAX_SHEET_TEXT:,} characters. Write CSV.", file=path)
    cells = pd.concat([_sheet_cells(column) for column in table.columns], axis=1)
    try:
        with _writing(path) as stream, pd.ExcelWriter(stream, engine="xlsxwriter") as workbook:
            # Otherwise text such as =1+1 or {=2} would become a formula, and an address a link.
            workbook.book.add_worksheet("Sheet1").add_write_handler(str, Worksheet.write_string)
            cells.to_excel(workbook, header=table.column_names, index=False)
    except XlsxFileError as error:
        raise InputError(f"cannot be written: {error}.", file=path) from error


def _sheet_cells(column: pa.ChunkedArray) -> pd.Series:
    """Return a column as a sheet can hold it: a number there has 15 digits."""
    if column.type == pa.float32():
        return column.cast(pa.string()).cast(pa.float64()).to_pandas()
    if pa.types.is_integer(column.type) and (abs(column.to_pandas()) >= 1e15).any():
        column = column.cast(pa.string())
    return _readable_times(column).to_pandas()
