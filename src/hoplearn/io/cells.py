"""Splitting a text table into cells.

Arrow's threaded CSV reader does it where all rows are equally wide and all quotes are closed. Any other text
is split into lines, and those at the separator. The csv module cannot serve there: it refuses ``"c" ,2`` if
strict, and otherwise lets an open quote swallow rows. Nor does it split at both tabs and spaces.
"""

import re
from collections.abc import Iterator, Set
from typing import Unpack

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv

from hoplearn.core.files import PathLike
from hoplearn.core.wording import count
from hoplearn.io import separators
from hoplearn.io.codes import matches
from hoplearn.io.options import MAX_COLUMNS, ReadOptions
from hoplearn.io.separators import BLANKS, NONE
from hoplearn.io.sources import Source, open_source
from hoplearn.io.table import Table

Lines = NDArray[np.int64]
_LINE = re.compile(rb"([^\r\n]*)(?:\r\n|\r|\n|\Z)")
_COMMENT = r"\s*(?:[#%]+(?:\s.*)?|```\w*\s*)"
_BLOCK = 2**24
# Unicode reserves this character for a program's own use. It stands in for a quoted cell.
_QUOTED = "\ufdd0"


def split_text(source: Source, expected: Set[str], options: ReadOptions) -> Table:
    """Split a text table into columns of cells, padding short rows with empty ones."""
    text = _Text(source, expected, options)
    if regular := text.columns():
        columns, lines = regular
        widths = np.broadcast_to(text.width, len(lines))
    else:
        rows, lines = text.rows()
        widths = np.asarray(pc.list_value_length(rows))
        widest = int(widths.max(initial=0))
        if widest * len(lines) > 10**7 + 20 * int(widths.sum()) or widest > MAX_COLUMNS:
            message = f"this row has {widest:,} cells, too many for this table. Check its separators."
            raise source.error(message, int(lines[widths.argmax()]))
        blocks = [_padded(block, widest) for block in rows.chunks]
        columns = [pa.chunked_array(chunks) for chunks in zip(*blocks, strict=True)]
    layout = f"{separators.describe(text.separator)} text ({source.encoding})"
    return Table(source.name, columns, lines, widths, layout, text.separator, text.comments)


def read_rows(path: PathLike | Source, **options: Unpack[ReadOptions]) -> tuple[pa.ListArray, Lines]:
    """Return a text file's rows, of any lengths, as lists of cells, and the line of each."""
    blocks, lines = _Text(open_source(path), frozenset(), options).rows()
    cells = blocks.combine_chunks()
    rows = pa.ListArray.from_arrays(cells.offsets, pc.utf8_trim_whitespace(cells.values))
    has_text = np.asarray(pc.binary_length(rows.values)) > 0
    filled = np.unique(np.asarray(pc.list_parent_indices(rows))[has_text])
    return rows.take(filled), lines[filled]


class _Text:
    """A text table's bytes, its separator and usual width, and the comments above its first row."""

    def __init__(self, source: Source, expected: Set[str], options: ReadOptions) -> None:
        self.source, self.data = source, source.to_utf8(options.get("encoding"))
        self.start, self.line = 0, 1
        self.comments: list[str] = []
        given = options.get("separator")
        for line in self._leading_lines():
            if self.line <= (options.get("skip_rows") or 0) or not line.strip():
                continue
            if declared := re.fullmatch(r'(?i)"?sep=(.)"?', line):  # Excel's hint.
                given = given or declared[1]
            elif re.fullmatch(_COMMENT, line):
                self.comments.append(line.strip())
            else:
                break
        sample = separators.sample_lines(self.data[self.start : self.start + 2**22])
        found = separators.named_separator(given) if given else separators.find_separator(sample, expected)
        self.separator = found
        self.width = separators.usual_width([len(separators.split(line, found)) for line in sample])
        for line in map(str.strip, self._leading_lines()):
            is_row = len(separators.split(line, found)) == self.width and not re.fullmatch(_COMMENT, line)
            if line and (is_row or line[0] not in "#%"):  # A full row such as #MeToo,news is no comment.
                break
            self.comments += [line] if line else []
        self.is_strict = b'"' not in self.data or self._is_strict_csv()
        # A quote in tab-separated text is often just a quote.
        self.quoting = b'"' in self.data and (self.is_strict or found not in ("\t", "::"))

    def _leading_lines(self) -> Iterator[str]:
        """Yield lines from `start`, which moves past each when the next is asked for."""
        for line in _LINE.finditer(self.data, self.start):
            yield line[1].decode()
            self.start, self.line = line.end(), self.line + 1

    def _is_strict_csv(self) -> bool:
        mark = f"\\x{ord(self.separator[0]):02x}\\r\\n"
        cell = f'(?:"(?:[^"]|"")*"| *(?:[^ "{mark}][^{mark}]*)?)'
        ends = pa.py_buffer(np.array([self.start, len(self.data)], dtype=np.int64))
        whole = pa.Array.from_buffers(pa.large_binary(), 1, [None, ends, pa.py_buffer(self.data)])
        return bool(matches(whole, f"{cell}(?:[{mark}]{cell})*")[0])

    def columns(self) -> tuple[list[pa.ChunkedArray], Lines] | None:
        """Return the columns and each row's line, or None if the text is not regular."""
        is_csv = self.separator not in (BLANKS, NONE, "::") and (self.is_strict or not self.quoting)
        if not is_csv or self.width > MAX_COLUMNS:
            return None
        names = [str(number) for number in range(self.width)]
        try:
            columns = csv.read_csv(
                pa.py_buffer(self.data)[self.start :],
                csv.ReadOptions(column_names=names, block_size=_BLOCK),
                csv.ParseOptions(
                    delimiter=self.separator,
                    quote_char='"' if self.quoting else False,
                    newlines_in_values=self.quoting,
                    ignore_empty_lines=False,
                ),
                csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
            ).columns
        except pa.ArrowInvalid:
            return None
        lines = np.arange(self.line, self.line + len(columns[0]))
        if self.quoting and self.data.count(b"\n", self.start, -1) + 1 != len(lines):
            lines[1:] += np.cumsum(sum(map(_count_breaks, columns)))[:-1]
        self._note_comments(0)
        return columns, lines

    def rows(self) -> tuple[pa.ChunkedArray, Lines]:
        """Return rows of any width, and the line of each."""
        data = self.data[self.start :]
        if self.separator == BLANKS and b" # " in data:  # A remark after the cells.
            data = re.sub(rb'("[^"]*+")|(?<=[^\s#]) ++# [^\r\n]*', rb"\1", data)
        data, quoted = self._without_quoted(data) if self.quoting else (data, [])
        blocks, kept, lines, line = [], [], [], self.line
        for rows in self._split(data):
            kept.append(~self._are_comments(rows))
            starts = np.arange(line, line + len(rows) + 1)
            if self.quoting:
                stand_ins = pc.equal(rows.values, _QUOTED)
                is_open = matches(rows.values, r' *"[^"]*(?:"[^"]*"[^"]*)*') & (self.separator != NONE)
                own, quoted = quoted[: stand_ins.true_count], quoted[stand_ins.true_count :]
                cells = pc.replace_with_mask(rows.values, stand_ins, pa.array(own, pa.string()))
                owners = np.asarray(pc.list_parent_indices(rows))
                starts[1:] += np.bincount(owners, _count_breaks(cells), len(rows)).cumsum().astype(np.int64)
                if len(unclosed := owners[is_open & kept[-1][owners]]):
                    message = "a quoted cell is never closed. Add the closing quote, or double it."
                    raise self.source.error(message, int(starts[unclosed[0]]))
                rows = pa.ListArray.from_arrays(rows.offsets, cells)
            blocks.append(rows if kept[-1].all() else rows.filter(kept[-1]))
            lines.append(starts[:-1][kept[-1]])
            line = int(starts[-1])
        if not blocks:
            raise self.source.error("the file holds no rows.")
        self._note_comments(sum(int((~mask).sum()) for mask in kept))
        return pa.chunked_array(blocks), np.concatenate(lines)

    def _without_quoted(self, data: bytes) -> tuple[bytes, list[str]]:
        """Return the text with a stand-in for each cell that quotes wholly enclose, and those cells."""
        ends = r"\s" if self.separator == BLANKS else rf"\r\n{re.escape(self.separator)}"
        padding = "" if self.separator == BLANKS else " *+"
        cell = rf'(?<![^{ends}]){padding}"([^"]*+(?:""[^"]*+)*+)"{padding}(?![^{ends}])'
        parts = re.split(cell, data.decode().replace(_QUOTED, "\ufffd"))
        return _QUOTED.join(parts[::2]).encode(), [part.replace('""', '"') for part in parts[1::2]]

    def _split(self, data: bytes) -> Iterator[pa.ListArray]:
        start = 0
        while start < len(data):
            end = data.find(b"\n", start + _BLOCK) + 1 or len(data)
            block, start = data[start:end].replace(b"\r\n", b"\n").replace(b"\r", b"\n"), end
            lines = pc.split_pattern(pa.array([block.removesuffix(b"\n")], pa.string()), "\n").values
            if self.separator == BLANKS:
                yield pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines))
            else:
                yield pc.split_pattern(lines, self.separator)

    def _are_comments(self, rows: pa.ListArray) -> NDArray[np.bool_]:
        """Mark the comment lines among the rows. A full row is data, whatever it starts with."""
        first, widths = pc.list_element(rows, 0), np.asarray(pc.list_value_length(rows))
        is_full = (widths == self.width) & (self.separator not in (BLANKS, NONE))
        is_tag = (widths == 1) & (self.width > 1) & np.asarray(pc.starts_with(first, "#"), bool)
        return is_tag | (matches(first, _COMMENT) & ~is_full)

    def _note_comments(self, n_among_rows: int) -> None:
        if number := len(self.comments) + n_among_rows:
            self.source.note(f"left out {count(number, 'comment line')}.")


def _count_breaks(cells: pa.Array | pa.ChunkedArray) -> np.ndarray:
    return np.asarray(pc.count_substring_regex(cells, r"\r\n|\r|\n"))


def _padded(rows: pa.ListArray, width: int) -> list[pa.Array]:
    """Turn rows into columns, with an empty cell where a row is short."""
    offsets, cells = np.asarray(rows.offsets), pa.concat_arrays([rows.values, pa.array([""])])
    starts, stops = offsets[:-1], offsets[1:]
    return [cells.take(np.where(starts + at < stops, starts + at, len(cells) - 1)) for at in range(width)]
