"""Vectors by id: as a table, or in word2vec's text format."""

import io
import re
from pathlib import Path
from typing import Unpack

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from hoplearn.core.errors import InputError
from hoplearn.core.files import PathLike, replacing
from hoplearn.core.wording import examples
from hoplearn.io.options import ReadOptions
from hoplearn.io.sources import Source, ending_of, open_source
from hoplearn.io.tables import read_table
from hoplearn.io.writing import check_table_path, write_table

WORD2VEC_ENDINGS = (".txt", ".emb", ".vec", ".w2v")

_WORD2VEC_START = re.compile(rb"(\d+) (\d+) ?\r?\n([^\n]*)")


def vector_table(vectors: pd.DataFrame) -> pd.DataFrame:
    """Return vectors as the columns ``id``, ``dim_0``, ``dim_1`` and so on."""
    names = [f"dim_{number}" for number in range(vectors.shape[1])]
    return vectors.set_axis(names, axis=1).rename_axis("id").reset_index()


def check_vector_path(path: PathLike, ids: pd.Index) -> None:
    """Refuse a file whose format is unknown, or cannot hold these ids."""
    if Path(path).suffix.lower() not in WORD2VEC_ENDINGS:
        check_table_path(path)
    elif len(spaced := ids[ids.astype("str").str.contains(r"\s|^$")]):
        raise InputError(
            f"word2vec text cannot hold ids with spaces, such as {examples(spaced)}. Write .csv or .parquet.",
            file=path,
        )


def write_vectors(vectors: pd.DataFrame, path: PathLike) -> None:
    """Write vectors indexed by id: as word2vec text to .txt, .emb, .vec or .w2v, and otherwise as a table."""
    check_vector_path(path, vectors.index)
    if Path(path).suffix.lower() not in WORD2VEC_ENDINGS:
        write_table(vector_table(vectors), path)
        return
    with replacing(path) as temporary, temporary.open("wb") as stream:
        stream.write(f"{len(vectors)} {vectors.shape[1]}\n".encode())
        plain = pyarrow.csv.WriteOptions(include_header=False, delimiter=" ")
        for start in range(0, len(vectors), 8192):
            part, numbers = vectors.iloc[start : start + 8192], io.BytesIO()
            pyarrow.csv.write_csv(
                pa.table(list(part.to_numpy().T), names=list(map(str, part))), numbers, plain
            )
            lines = zip(part.index, numbers.getvalue().splitlines(keepends=True), strict=True)
            stream.writelines(f"{name} ".encode() + line for name, line in lines)


def holds_vectors(path: PathLike) -> bool:
    """Tell whether a file is one that `write_vectors` wrote, and so no graph."""
    if not Path(path).is_file():
        return False
    with Path(path).open("rb") as stream:
        start = stream.read(100_000)
    if ending_of(path) in (".parquet", ".xlsx") or ending_of(path) != Path(path).suffix.lower():
        return read_table(path, expect=("id",), assume_header=True).find("dim_0") is not None
    header = re.search(rb"(?i)\bdim[ _]?0\b", start[:2000].replace(b"\0", b""))  # Zero bytes: UTF-16.
    return header is not None or _word2vec_shape(start) is not None


def read_vectors(path: PathLike, **options: Unpack[ReadOptions]) -> pd.DataFrame:
    """Read word2vec text, or a table of an id column and numbers, as float32 vectors indexed by id."""
    source = open_source(path)
    if (shape := _word2vec_shape(source.data)) is None:
        return _read_vector_table(source, options)
    names = [str(number) for number in range(shape[1] + 1)]
    try:
        rows = pyarrow.csv.read_csv(
            pa.py_buffer(source.to_utf8(options.get("encoding")).replace(b" \n", b"\n")),
            pyarrow.csv.ReadOptions(skip_rows=1, column_names=names),
            pyarrow.csv.ParseOptions(delimiter=" ", quote_char=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.float32()) | {"0": pa.string()}),
        )
    except pa.ArrowInvalid as error:
        raise source.error(
            f"each line must hold an id and {shape[1]} numbers ({str(error)[:100]})."
        ) from error
    if len(rows) != shape[0]:
        raise source.error(f"promises {shape[0]:,} vectors and holds {len(rows):,}. Copy it again.", 1)
    return rows.to_pandas().set_index("0").rename_axis(None).set_axis(range(shape[1]), axis=1)


def _read_vector_table(source: Source, options: ReadOptions) -> pd.DataFrame:
    options.setdefault("assume_header", True)
    table = read_table(source, expect=("id", "node", "dim_0"), numeric_header=True, **options)
    found = (table.find(f"dim_{number}") for number in range(table.width))
    named = [column for column in found if column is not None]
    key = table.locate({"id": ("id", "node", "name")}, by_position=not named)["id"]
    columns = named or [column for column in range(table.width) if column != key]
    return pd.DataFrame(table.matrix(columns, dtype=np.float32), index=table.ids(key), copy=False)


def _word2vec_shape(content: bytes) -> tuple[int, int] | None:
    """Return the counts on the first line, if the second is a vector of that size and no edge."""
    start = _WORD2VEC_START.match(content)
    if start and len(start[3].split()) == int(start[2]) + 1 and (int(start[2]) > 2 or b"." in start[3]):
        return int(start[1]), int(start[2])
    return None
