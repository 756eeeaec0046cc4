"""Vectors by id: as a table, or in word2vec's text format."""

import io
import re
from pathlib import Path
from typing import Unpack

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from hoplearn.core.errors import InputError
from hoplearn.core.files import PathLike, expanded, replacing
from hoplearn.core.wording import examples
from hoplearn.graph.kinds import Kinds
from hoplearn.io.id_columns import id_column
from hoplearn.io.options import ReadOptions
from hoplearn.io.schema import find_columns, note_unused
from hoplearn.io.sources import Source, ending_of, open_source
from hoplearn.io.tables import read_table
from hoplearn.io.values import looks_numeric
from hoplearn.io.writing import check_table_path, write_table

WORD2VEC_ENDINGS = (".txt", ".emb", ".vec", ".w2v")

_WORD2VEC_START = re.compile(rb"(\d+) (\d+) ?\r?\n([^\n]*)")


def vector_table(vectors: pd.DataFrame) -> pd.DataFrame:
    """Return vectors as the columns ``id``, ``dim_0``, ``dim_1`` and so on, and any ``kind``."""
    if len(broken := vectors.index[~np.isfinite(vectors).all(axis=1)]):
        raise InputError(f"The vectors of {examples(broken)} are not finite numbers, so none was written.")
    names = [f"dim_{number}" for number in range(vectors.shape[1])]
    if Kinds.from_index(vectors.index) is None:
        return vectors.set_axis(names, axis=1).rename_axis("id").reset_index()
    return vectors.set_axis(names, axis=1).reset_index()[["id", *names, "kind"]]


def check_vector_path(path: PathLike, ids: pd.Index) -> None:
    """Refuse a file whose format is unknown, or cannot hold these ids."""
    if Path(path).suffix.lower() not in WORD2VEC_ENDINGS:
        check_table_path(path, (len(ids), 0))
    elif len(spaced := ids[ids.astype("str").str.contains(r"\s|^$")]):
        raise InputError(
            f"word2vec text cannot hold ids with spaces, such as {examples(spaced)}. Write .csv or .parquet.",
            file=path,
        )


def write_vectors(vectors: pd.DataFrame, path: PathLike) -> None:
    """Write vectors indexed by id: as word2vec text to .txt, .emb, .vec or .w2v, and otherwise as a table."""
    kinds = Kinds.from_index(vectors.index)
    ids = vectors.index if kinds is None else kinds.nodes
    check_vector_path(path, ids)
    table = vector_table(vectors)
    if Path(path).suffix.lower() not in WORD2VEC_ENDINGS:
        write_table(table, path)
        return
    with replacing(path) as temporary, temporary.open("wb") as stream:
        stream.write(f"{len(vectors)} {vectors.shape[1]}\n".encode())
        plain = pyarrow.csv.WriteOptions(include_header=False, delimiter=" ")
        # Arrow spells 1.0 as 1, and a first row of whole numbers could pass for an edge.
        for name, first in zip(ids[:1], vectors.head(1).to_numpy(), strict=True):
            spelled = " ".join(np.format_float_positional(number, trim="0") for number in first)
            stream.write(f"{name} {spelled}\n".encode())
        for start in range(1, len(vectors), 8192):
            part, numbers = vectors.iloc[start : start + 8192], io.BytesIO()
            columns = pa.table(list(part.to_numpy().T), names=list(map(str, part)))
            pyarrow.csv.write_csv(columns, numbers, plain)
            lines = zip(ids[start : start + 8192], numbers.getvalue().splitlines(keepends=True), strict=True)
            stream.writelines(f"{name} ".encode() + line for name, line in lines)


def holds_vectors(path: PathLike) -> bool:
    """Tell whether a file is one that `write_vectors` wrote, and so no graph."""
    if not (path := expanded(path)).is_file():
        return False
    with path.open("rb") as stream:
        start = stream.read(100_000)
    if ending_of(path) in (".parquet", ".xlsx") or ending_of(path) != path.suffix.lower():
        return read_table(path, expect=("id",), assume_header=True).find("dim_0") is not None
    header = re.search(rb"(?i)\bdim[ _]?0\b", start[:2000].replace(b"\0", b""))  # Zero bytes: UTF-16.
    return header is not None or _word2vec_shape(start) is not None


def read_vectors(path: PathLike, **options: Unpack[ReadOptions]) -> pd.DataFrame:
    """Read word2vec text, or a table of an id column and numbers, as float32 vectors indexed by id."""
    source = open_source(path)
    if (shape := _word2vec_shape(source.data)) is None:
        return _read_vector_table(source, options)
    size, dimensions = shape
    lines = [line.rstrip() for line in source.to_utf8(options.get("encoding")).splitlines()[1:]]
    # Spaces inside an id are masked, so that Arrow splits only the numbers off.
    text = b"\n".join(line.replace(b" ", b"\0", max(0, line.count(b" ") - dimensions)) for line in lines)
    names = [str(number) for number in range(dimensions + 1)]
    try:
        rows = pyarrow.csv.read_csv(
            pa.py_buffer(text),
            pyarrow.csv.ReadOptions(column_names=names),
            pyarrow.csv.ParseOptions(delimiter=" ", quote_char=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.float32()) | {"0": pa.string()}),
        ).to_pandas()
    except pa.ArrowInvalid as error:
        message = f"each line must hold an id and {dimensions} numbers ({str(error)[:100]})."
        raise source.error(message) from None
    if len(rows) != size:
        raise source.error(f"declares {size:,} vectors, but holds {len(rows):,}. Copy it again.", 1)
    ids = rows.pop("0").str.replace("\0", " ").rename(None)
    return rows.set_axis(ids).set_axis(range(dimensions), axis=1)


def _read_vector_table(source: Source, options: ReadOptions) -> pd.DataFrame:
    options.setdefault("assume_header", True)
    table = read_table(source, expect=("id", "node", "dim_0"), numeric_header=True, **options)
    named = table.find_all(*(f"dim_{number}" for number in range(table.width)))
    key = id_column(table, None, named)
    settled, ids = {"node": key}, table.ids(key)
    if named and (kind := table.find("kind")) is not None and len(table.codes([kind])[1]) == 2:
        settled["kind"], ids = kind, pd.MultiIndex.from_arrays([table.ids(kind), ids], names=["kind", "id"])
    rest = find_columns(table, [], uses_rest=True, settled=settled).rest
    note_unused(table, sorted({*rest} - {*named}) if named else [])
    return pd.DataFrame(table.matrix(named or rest, dtype=np.float32), index=ids, copy=False)


def _word2vec_shape(content: bytes) -> tuple[int, int] | None:
    """Return the counts on the first line, if the second is an id and a vector of that size, and no edge."""
    start = _WORD2VEC_START.match(content)
    if start is None:
        return None
    dimensions, cells = int(start[2]), start[3].decode(errors="ignore").split()
    id_words = cells[: len(cells) - dimensions]
    fits = bool(id_words) and not any(map(looks_numeric, id_words[1:])) and 0 < dimensions < len(cells)
    return (int(start[1]), dimensions) if fits and (dimensions > 2 or b"." in start[3]) else None
