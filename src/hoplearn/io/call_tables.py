"""Tables of API calls: a call a column, a sequence a cell, or a call a row."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hoplearn.core.errors import InputError, examples
from hoplearn.graph.names import find_name, key
from hoplearn.io import sheets
from hoplearn.io.cells import read_rows
from hoplearn.io.codes import encode
from hoplearn.io.options import ReadOptions
from hoplearn.io.sources import open_source, tell
from hoplearn.io.tables import Column, TableSource, read_table
from hoplearn.io.traces import BETWEEN_CALLS, Traces

SAMPLE = (
    *("hash", "sha256", "sha1", "md5", "sample", "sample id", "report", "file", "file name", "file hash"),
    *("path", "id", "name", "task id"),
)
LABEL = (
    *("label", "malware", "class", "malicious", "is malware", "is malicious", "verdict", "family", "labels"),
    *("type", "category", "target", "y"),
)
CALLS = (
    *("calls", "api calls", "sequence", "api sequence", "call sequence", "apis", "trace", "api", "call"),
    "api name",
)
_ORDER = ("time", "timestamp", "order", "position", "step")
_EXPECTED = (*SAMPLE, *LABEL, *CALLS, "t 0", "t 1", "t 2")
# Rows with more cells than this are not padded to a rectangle.
_WIDEST_GRID = 2000


@dataclass
class _Cells:
    """Rows of any length. Row i is ``tokens[codes[starts[i]:starts[i + 1]]]``; -1 is an empty cell."""

    file: str
    header: list[str] | None
    tokens: np.ndarray
    codes: np.ndarray
    starts: np.ndarray
    lines: np.ndarray

    @property
    def widths(self) -> np.ndarray:
        return np.diff(self.starts)

    def column(self, at: int) -> np.ndarray:
        inside = at < self.widths
        return self.tokens[np.where(inside, self.codes[np.where(inside, self.starts[:-1] + at, 0)], -1)]

    def find(self, wanted: Column | None, usual: tuple[str, ...]) -> int | None:
        """Return the column that the user names or numbers, or else the one with a usual name."""
        found = find_name(self.header or [], usual if wanted is None else [str(wanted)])
        if found is not None or wanted is None:
            return found
        if str(wanted).isdecimal() and 1 <= int(wanted) <= self.widths.max():
            return int(wanted) - 1
        columns = f" The columns are {examples(self.header, 12)}." if self.header else " Give its number."
        raise InputError(f"there is no column {wanted!r}.{columns}", file=self.file)


def read_call_table(
    source: TableSource,
    sample: Column | None,
    label: Column | None,
    calls: Column | None,
    options: ReadOptions,
) -> tuple[pd.Index | None, Traces, np.ndarray | None]:
    """Return the ids, the calls and the labels ("" where empty); None for a column that is absent."""
    cells = _read_cells(source, options)
    id_at, label_at = cells.find(sample, SAMPLE), cells.find(label, LABEL)
    if cells.header is None:
        id_at, label_at = _unnamed_roles(cells, id_at, label_at)
    time_at = cells.find(None, _ORDER)
    traces = _traces(cells, _call_columns(cells, {id_at, label_at, time_at}, calls))
    _refuse_strays(cells, traces)
    ids, labels = (None if at is None else cells.column(at) for at in (id_at, label_at))
    times = None if time_at is None else cells.column(time_at)
    if ids is None and labels is None and traces.lengths.max() == 1 < len(traces):
        tell(cells.file, ["each row holds one call, so they were taken as one sample."])
        return None, _gathered(traces, np.zeros(len(traces), int), times), None
    if ids is None:
        return None, traces, labels
    if (blank := ids == "").any():
        raise InputError(
            "the sample's id is empty. Fill it in.", file=cells.file, line=int(cells.lines[blank.argmax()])
        )
    owners, distinct = pd.factorize(ids)
    if traces.lengths.max() > 1 or len(distinct) == len(ids):
        return pd.Index(ids), traces, labels
    if labels is not None:
        named = pd.Series(labels).replace("", None).groupby(owners)
        if (several := named.nunique().to_numpy() > 1).any():
            raise InputError(
                f"{examples(distinct[several])} have several labels. Keep one each.", file=cells.file
            )
        labels = named.first().fillna("").to_numpy(object)
    return pd.Index(distinct), _gathered(traces, owners, times), labels


def _gathered(calls: Traces, owners: np.ndarray, times: np.ndarray | None) -> Traces:
    """Join rows of one call into a trace for each owner: by time where every row has one, else as listed."""
    order = np.arange(len(owners))
    if times is not None:
        moments = pd.to_numeric(times, errors="coerce")
        if pd.isna(moments).any():  # CAPE writes a comma before the milliseconds.
            written = pd.Index(times).str.replace(",", ".")
            moments = pd.to_datetime(written, format="ISO8601", utc=True, errors="coerce")
        order = order if pd.isna(moments).any() else moments.argsort(kind="stable")
    joined = calls[order[np.argsort(owners[order], kind="stable")]]
    return Traces.from_codes(joined.names, joined.codes, np.bincount(owners, calls.lengths))


def _read_cells(source: TableSource, options: ReadOptions) -> _Cells:
    if not isinstance(source, pd.DataFrame):
        source = open_source(source)
        text = not sheets.is_parquet(source) and not sheets.is_workbook(source)
        if text and max(map(len, source.data.splitlines()), default=0) > 2 * _WIDEST_GRID:
            rows, lines = read_rows(source, **options)
            if pc.max(pc.list_value_length(rows)).as_py() > _WIDEST_GRID:
                return _ragged_cells(source.name, rows, lines, options.get("header"))
    table = read_table(source, _EXPECTED, numeric_header=True, ragged=True, **options)
    if table.find(*LABEL) == table.width - 1 and (short := table.grid.widths < table.width).any():
        message = "this row ends before the column of labels. Pad it with empty cells, or put the calls last."
        raise table.error(message, int(short.argmax()))
    order, numbered = np.arange(table.width), _numbered(table.names)
    order[sorted(numbered)] = numbered
    codes, tokens = encode([table.cells(at).cast(pa.string()) for at in order.tolist()])
    header = [table.names[at] for at in order] if table.has_header else None
    starts = np.arange(len(table) + 1) * table.width
    return _Cells(
        table.name, header, np.append(tokens.to_numpy(object), ""), codes.T.ravel(), starts, table.lines
    )


def _ragged_cells(file: str, rows: pa.ListArray, lines: np.ndarray, has_header: bool | None) -> _Cells:
    first = rows[0].values
    if has_header is None:
        has_header = find_name([*first[:5].to_pylist(), first[-1].as_py()], _EXPECTED) is not None
    header, rows, lines = first.to_pylist() if has_header else None, rows[has_header:], lines[has_header:]
    if not len(rows):
        raise InputError("there are no rows of data below the header.", file=file)
    codes, tokens = encode([pa.chunked_array([rows.flatten()])])
    starts = np.append(0, np.cumsum(pc.list_value_length(rows), dtype=np.int64))
    return _Cells(file, header, np.append(tokens.to_numpy(object), ""), codes[0], starts, lines)


def _unnamed_roles(cells: _Cells, id_at: int | None, label_at: int | None) -> tuple[int | None, int | None]:
    """Without a header, find ids and labels by their values: unlike calls, they stay in one column."""
    width, rows = int(cells.widths.max()), len(cells.lines)
    totals = dict(
        zip(cells.tokens, np.bincount(cells.codes + 1, minlength=len(cells.tokens))[1:], strict=False)
    )
    for at in sorted({0, 1, width - 1} - {id_at, label_at}) if width > 1 else ():
        values = Counter(cells.column(at))
        if "" in values or any(len(value.split()) > 3 or "," in value for value in values):
            continue
        apart = all(totals[value] == number for value, number in values.items())
        numbers = all(map(str.isdecimal, values))
        if at == 0 and id_at is None and apart and len(values) > 0.9 * rows > 2 and not numbers:
            id_at = at
            tell(cells.file, ["there is no header; column 1 was taken as the samples' ids."])
        elif label_at is None and rows >= 20 and set(values) == {"0", "1"} and (at or apart) and at != 1:
            label_at = at
            tell(cells.file, [f"there is no header; column {at + 1} was taken as the labels."])
        elif label_at is None and apart and {"benign", "goodware"} & set(map(key, values)):
            label_at = at
    return id_at, label_at


def _numbered(header: list[str]) -> list[int]:
    """Return the largest family of columns such as t_0, t_1, t_2, in the order of their numbers."""
    families: dict[str, list[tuple[int, int]]] = {}
    for at, name in enumerate(header):
        if name and (match := re.fullmatch(r"(?!sha\d)(\D*)(\d{1,9})", key(name))):
            families.setdefault(match[1], []).append((int(match[2]), at))
    largest = max(families.values(), key=len, default=[])
    return [at for _, at in sorted(largest)] if len(largest) > 1 else []


def _call_columns(cells: _Cells, taken: set[int | None], given: Column | None) -> np.ndarray:
    """Mark the columns that hold calls. Cells beyond the header continue the calls that come last in it."""
    width = int(cells.widths.max())
    header = ((cells.header or []) + [""] * width)[:width]
    free = [at for at, name in enumerate(header) if name and at not in taken]
    numbered = _numbered(header)
    if (named := cells.find(given, () if numbered else CALLS)) is not None:
        chosen = numbered[numbered.index(named) :] if named in numbered else [named]
    elif cells.header is None or numbered:
        chosen = numbered or [0]
    else:
        chosen = [
            at for at in free if any(re.search(r"\S[\s,;]+\S", cell) for cell in cells.column(at)[:20])
        ] or free
        if len(chosen) != 1:
            raise InputError(
                f"the calls were not found among the columns {examples(filter(None, header), 12)}. Name one "
                "column 'calls', number them as t_0, t_1 and so on, or pass --calls COLUMN.",
                file=cells.file,
            )
    mask = np.isin(np.arange(width), chosen)
    beyond = max((at + 1 for at, name in enumerate(header) if name), default=chosen[0])
    if beyond < width and cells.header and not mask[beyond - 1]:
        filled = [cells.column(at) != "" for at in range(beyond, min(width, beyond + 50))]
        row = int(np.any(filled, axis=0).argmax())
        message = "this row has more cells than the header. Put the calls last, or quote them as one cell."
        raise InputError(message, file=cells.file, line=int(cells.lines[row]))
    mask[beyond:] = True
    mask[[at for at in taken if at is not None and at < width]] = False
    if unused := [header[at] for at in free if not mask[at]]:
        tell(cells.file, [f"the columns {examples(unused)} are not used."])
    return mask


def _traces(cells: _Cells, columns: np.ndarray) -> Traces:
    """Return each row's calls. Where no row has more than one cell of them, that cell is a whole sequence."""
    kept = np.concatenate([columns[:width] for width in cells.widths.tolist()]) & (cells.codes >= 0)
    codes, lengths = cells.codes[kept], np.add.reduceat(kept, cells.starts[:-1], dtype=np.int64)
    used = np.bincount(codes, minlength=len(cells.tokens)) > 0
    tokens, codes = cells.tokens[used], (used.cumsum(dtype=np.int32) - 1)[codes]
    if lengths.max() > 1 and not any(token.startswith("[") for token in tokens):
        return Traces.from_codes(tokens, codes, lengths)
    pieces = pc.split_pattern_regex(pa.array(tokens, pa.large_string()), BETWEEN_CALLS)
    piece_codes, names = encode([pa.chunked_array([pieces.flatten()])])
    split = Traces.from_codes(names, piece_codes[0], np.asarray(pc.list_value_length(pieces)))[codes]
    return Traces(split.names, split.codes, split.starts[np.append(0, lengths.cumsum())])


def _refuse_strays(cells: _Cells, traces: Traces) -> None:
    """Refuse a few words among ids: they are a spreadsheet's errors or a column of something else."""
    words = np.array([not name.isdecimal() for name in traces.names], bool)
    if 0 < words.sum() < len(words) and (stray := words[traces.codes]).mean() < 0.5:
        row, word = np.searchsorted(traces.starts, stray.argmax(), "right") - 1, traces.codes[stray.argmax()]
        raise InputError(
            f"{examples([traces.names[word]])} stands among API ids. Correct it, or say what its column is "
            "with --sample or --label.",
            file=cells.file,
            line=int(cells.lines[row]),
        )
