"""Columns of Arrow cells: testing them, and numbering the distinct ids in them."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hoplearn.core.notes import note
from hoplearn.core.threads import resolve_jobs, run_ranges
from hoplearn.core.wording import examples

_CELLS_PER_THREAD = 500_000
_MAX_IDS_COMPARED = 100_000


class CellError(Exception):
    """A cell that cannot be read. The table adds the file, the line and the column."""

    def __init__(self, index: int, cause: str) -> None:
        super().__init__(cause)
        self.index = index


def is_text(column: pa.ChunkedArray) -> bool:
    """Tell whether a column holds text, and not the typed values of a DataFrame or Parquet file."""
    return bool(pa.types.is_string(column.type) or pa.types.is_large_string(column.type))


def matches(cells: pa.Array | pa.ChunkedArray, pattern: str) -> np.ndarray:
    """Mark the cells that match a regular expression from start to end."""
    return np.asarray(pc.match_substring_regex(cells, f"^(?:{pattern})$"), bool)


def clean(cells: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Return text without surrounding spaces, in Unicode's composed form."""
    cells = pc.utf8_trim_whitespace(cells)
    plain = pc.all(pc.string_is_ascii(cells)).as_py()
    return cells if plain else pc.utf8_normalize(cells, "NFC")


def as_index(texts: pa.Array | pa.ChunkedArray) -> pd.Index:
    """Return Arrow's text as pandas' own."""
    return pd.Index(pd.array(texts.cast(pa.large_string()), dtype="str"))


def numbered(count: int, first: int = 0, prefix: str = "") -> pd.Index:
    """Return the ids of nodes that a file only counts."""
    ids = as_index(pa.array(np.arange(first, first + count)))
    return prefix + ids if prefix else ids


def encode(columns: list[pa.ChunkedArray]) -> tuple[np.ndarray, pd.Index]:
    """Return each cell's code, one row per column, and the distinct ids. An empty cell has code -1."""
    cells = pa.chunked_array([chunk for column in columns for chunk in column.chunks], columns[0].type)
    # Each thread numbers a part. More parts than this would cost more to join than they save.
    threads = min(resolve_jobs(None), 4, 1 + len(cells) // _CELLS_PER_THREAD)

    def number(start: int, stop: int) -> pa.DictionaryArray:
        return cells[start:stop].dictionary_encode().combine_chunks()

    parts = run_ranges(number, len(cells), threads, len(cells) // threads + 1)
    written = clean(pa.chunked_array([part.dictionary for part in parts], cells.type))
    joined = pc.if_else(pc.equal(written, ""), None, written).dictionary_encode().combine_chunks()
    starts = np.cumsum([0, *(len(part.dictionary) for part in parts)])
    places = joined.indices.fill_null(-1)
    codes = [places[start:].take(part.indices) for start, part in zip(starts, parts, strict=False)]
    in_one_row = np.asarray(pa.chunked_array(codes, pa.int32()))
    return in_one_row.reshape(len(columns), -1), as_index(joined.dictionary)


def note_near_twins(ids: pd.Index, file: str) -> None:
    """Note ids that differ only in case, width, kind of space or a closing period."""
    if len(ids) > _MAX_IDS_COMPARED or ids.inferred_type != "string":
        return
    folded = as_index(pc.utf8_rtrim(pc.utf8_lower(pc.utf8_normalize(pa.array(ids), "NFKC")), "."))
    if not folded.is_unique:
        one, other = ids[folded == folded[folded.duplicated()][0]][:2]
        note(
            f"{one!r} and {other!r} differ only in case, spacing or punctuation, and are kept apart.",
            file=file,
        )


def note_damaged_numbers(ids: pd.Index, file: str) -> None:
    """Note ids that, among whole numbers, look like a spreadsheet's doing."""
    if len(ids) > _MAX_IDS_COMPARED or ids.inferred_type != "string":
        return
    odd = ids[~ids.str.isdecimal()]
    spoiled = r"\d+\.0|\d(?:[.,]\d+)?[eE]\+\d+|#[A-Z/0]+[!?]?|(?i:nan|na|n/a|null|none)"
    if 0 < len(odd) < len(ids) and odd.str.fullmatch(spoiled).all():
        note(f"most ids are whole numbers, but not {examples(odd)}. All ids are kept as written.", file=file)
