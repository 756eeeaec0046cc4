"""Splitting a text table into cells. Arrow's threaded reader does it wherever rows are regular."""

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

Rows = tuple[pa.ListArray, NDArray[np.int64]]
_LINE = re.compile(rb"([^\r\n]*)(?:\r\n|\r|\n|\Z)")
_PREAMBLE = re.compile(rb"(?:[\r\n]++|[#%]++(?: [^\r\n]*+)?[\r\n])*+")
_BREAK = r"\r\n|\r|\n"
_COMMENT = r"\s*(?:[#%]+(?:\s.*)?|```\w*\s*)"
_BLOCK = 2**24
# Unicode reserves these characters for a program's own use. They stand in for those inside quotes.
_STAND_INS = "\ufdd0\ufdd1\ufdd2\ufdd3\ufdd4"
_HIDDEN_BREAK = "\ufdd1\ufdd2?|\ufdd2"
_WAS_QUOTED = "\ufdd5"


class _Text:
    """A text table's bytes, with its separator and the place where its rows start."""

    def __init__(self, source: Source, expected: Set[str], options: ReadOptions) -> None:
        self.source, self.data = source, source.to_utf8(options.get("encoding"))
        self.start, self.line = 0, 1
        self.comments: list[str] = []
        while self.line <= (options.get("skip_rows") or 0) and self.start < len(self.data):
            self._advance()
        given = options.get("separator")
        if declared := re.fullmatch(rb'(?i)"?sep=(.)"?', self._peek()[1]):
            given = given or declared[1].decode()
            self._advance()
        first = self._peek(_PREAMBLE).end()
        sample = separators.sample_lines(self.data[first : first + 2**22])
        found = separators.named_separator(given) if given else separators.find_separator(sample, expected)
        self.separator, self.width = found, separators.usual_width(sample, found)
        while self.start < len(self.data) and self._is_preamble(line := self._peek()[1].decode().strip()):
            self.comments += [line] if line else []
            self._advance()
        self.mark = found
        if found == "::":  # Arrow splits at one character only.
            self.mark, self.data, self.start = "\x01", self.data[self.start :].replace(b"::", b"\x01"), 0
        self.is_strict = b'"' not in self.data or self._is_strict_csv()
        # A quote in tab-separated text is often just a quote.
        self.quoting = b'"' in self.data and (self.is_strict or found not in ("\t", "::"))

    def _peek(self, pattern: re.Pattern[bytes] = _LINE) -> re.Match[bytes]:
        match = pattern.match(self.data, self.start)
        assert match is not None
        return match

    def _advance(self) -> None:
        self.start, self.line = self._peek().end(), self.line + 1

    def _is_preamble(self, line: str) -> bool:
        """Tell a comment from a row whose first id starts with a hash or percent sign."""
        if not line or re.fullmatch(_COMMENT, line):
            return True
        return line[0] in "#%" and len(separators.split(line, self.separator)) != self.width

    def _is_strict_csv(self) -> bool:
        """Tell whether every quoted cell is closed. Arrow would swallow rows otherwise."""
        mark = f"\\x{ord(self.mark):02x}\\r\\n"
        cell = f'(?:"(?:[^"]|"")*"| *(?:[^ "{mark}][^{mark}]*)?)'
        ends = pa.py_buffer(np.array([self.start, len(self.data)], dtype=np.int64))
        whole = pa.Array.from_buffers(pa.large_binary(), 1, [None, ends, pa.py_buffer(self.data)])
        return bool(matches(whole, f"{cell}(?:[{mark}]{cell})*")[0])

    def regular_columns(self) -> tuple[list[pa.ChunkedArray], NDArray[np.int64]] | None:
        """Return the columns and the rows' lines, or None unless all rows are equally wide."""
        if self.separator in (BLANKS, NONE) or (self.quoting and not self.is_strict):
            return None
        names = [str(number) for number in range(self.width)]
        try:
            columns = csv.read_csv(
                pa.py_buffer(self.data)[self.start :],
                csv.ReadOptions(column_names=names, block_size=_BLOCK),
                csv.ParseOptions(
                    delimiter=self.mark,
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
            breaks = sum(np.asarray(pc.count_substring_regex(cells, _BREAK)) for cells in columns)
            lines[1:] += np.cumsum(breaks)[:-1]
        return columns, lines

    def blocks(self) -> tuple[list[pa.ListArray], NDArray[np.int64]]:
        """Return blocks of rows of any width, and the line of each row."""
        blocks = list(self._split(self._unquoted() if self.quoting else self.data[self.start :]))
        if not blocks:
            raise self.source.error("the file holds no rows.")
        return [cells for cells, _ in blocks], np.concatenate([lines for _, lines in blocks])

    def _split(self, data: bytes) -> Iterator[Rows]:
        start, line = 0, self.line
        while start < len(data):
            end = data.find(b"\n", start + _BLOCK) + 1 or len(data)
            block = data[start:end].replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            if self.separator == BLANKS and b" # " in block:  # A remark after the cells.
                block = re.sub(rb"(?<=[^\s#]) ++# [^\n]*", b"", block)
            texts = pc.split_pattern(pa.array([block.removesuffix(b"\n")], pa.string()), "\n").values
            if self.separator == BLANKS:
                cells = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(texts))
            else:
                cells = pc.split_pattern(texts, self.mark)
            lines = np.arange(line, line + len(cells) + 1)
            if self.quoting:
                lines[1:] += np.cumsum(pc.count_substring_regex(texts, _HIDDEN_BREAK))
            start, line = end, int(lines[-1])
            cells, lines = self._without_comments(cells, lines[:-1])
            yield self._restored(cells) if self.quoting else cells, lines

    def _unquoted(self) -> bytes:
        """Take the quotes off the cells that they wholly enclose, and hide the marks inside those.

        The csv module cannot serve: it refuses ``"c" ,2`` if strict, and otherwise drops the quotes of
        ``"Great" film`` and lets an open quote swallow rows. Nor does it split at both tabs and spaces.
        """
        text, hidden = self.data[self.start :].decode(), str.maketrans(f"{self.mark}\r\n \t", _STAND_INS)
        ends, padding = (r"\r\n \t", "") if self.mark == BLANKS else (rf"\r\n{re.escape(self.mark)}", " *+")

        def unquote(cell: re.Match[str]) -> str:
            if cell[1] is not None:
                return _WAS_QUOTED + cell[1].replace('""', '"').translate(hidden)
            if cell[0].count('"') % 2 and self.separator != NONE:
                above = re.split(_BREAK, text[: cell.start()])
                if not re.match(r"\s*[#%]+\s", above[-1]):
                    message = "a quoted cell is never closed. Add the closing quote, or double it."
                    raise self.source.error(message, self.line + len(above) - 1)
            return cell[0]

        quoted = rf'([^"]*+(?:""[^"]*+)*+)"{padding}(?![^{ends}])'
        return re.sub(rf'(?<![^{ends}]){padding}"(?:{quoted}|[^{ends}]*+)', unquote, text).encode()

    def _restored(self, rows: pa.ListArray) -> pa.ListArray:
        cells = rows.values
        for stand_in, character in zip(
            _STAND_INS + _WAS_QUOTED, [self.separator, *"\r\n \t", ""], strict=True
        ):
            cells = pc.replace_substring(cells, stand_in, character)
        return pa.ListArray.from_arrays(rows.offsets, cells)

    def note_comments(self) -> None:
        if self.comments:
            self.source.note(f"left out {count(len(self.comments), 'comment line')}.")

    def _without_comments(self, cells: pa.ListArray, lines: NDArray[np.int64]) -> Rows:
        """Drop comment lines among the rows. A full row is data, whatever it starts with."""
        first, widths = pc.list_element(cells, 0), np.asarray(pc.list_value_length(cells))
        comment = matches(first, _COMMENT)
        if self.separator not in (BLANKS, NONE):
            comment &= widths != self.width
        if self.width > 1:
            comment |= (widths == 1) & np.asarray(pc.starts_with(first, "#"), bool)
        self.comments += first.filter(pa.array(comment)).to_pylist()
        return (cells.filter(pa.array(~comment)), lines[~comment]) if comment.any() else (cells, lines)


def split_text(source: Source, expected: Set[str], options: ReadOptions) -> Table:
    """Split a text table into columns of cells, padding short rows with empty ones."""
    text = _Text(source, expected, options)
    if text.width > MAX_COLUMNS:
        raise source.error(f"{text.width:,} columns are over the limit of {MAX_COLUMNS:,}.", text.line)
    leading_comments = list(text.comments)
    if regular := text.regular_columns():
        columns, lines = regular
        widths = np.broadcast_to(text.width, len(lines))
    else:
        blocks, lines = text.blocks()
        widths = np.concatenate([np.asarray(pc.list_value_length(block)) for block in blocks])
        widest = int(widths.max(initial=0))
        if widest * len(lines) > 10**7 + 20 * int(widths.sum()) or widest > MAX_COLUMNS:
            message = f"this row has {widest:,} cells, far more than the others. Check its separators."
            raise source.error(message, int(lines[widths.argmax()]))
        by_block = [_columns(block, widest) for block in blocks]
        columns = [pa.chunked_array(chunks, pa.string()) for chunks in zip(*by_block, strict=True)]
    layout = f"{separators.describe(text.separator)} text ({source.encoding})"
    text.note_comments()
    return Table(source.name, columns, lines, widths, layout, text.separator, leading_comments)


def read_rows(path: PathLike | Source, **options: Unpack[ReadOptions]) -> Rows:
    """Return a text file's rows, of any lengths, as lists of cells, and the line of each."""
    text = _Text(open_source(path), frozenset(), options)
    blocks, lines = text.blocks()
    text.note_comments()
    cells = pa.concat_arrays(blocks)
    rows = pa.ListArray.from_arrays(cells.offsets, pc.utf8_trim_whitespace(cells.values))
    owners = np.asarray(pc.list_parent_indices(rows))
    filled = np.unique(owners[np.asarray(pc.binary_length(rows.values)) > 0])
    return rows.take(filled), lines[filled]


def _columns(rows: pa.ListArray, width: int) -> list[pa.Array]:
    """Turn rows into columns, with an empty cell where a row is short."""
    offsets = np.asarray(rows.offsets)
    values = pa.concat_arrays([rows.values, pa.array([""])])
    starts, stops = offsets[:-1], offsets[1:]
    return [
        values.take(np.where(starts + index < stops, starts + index, len(values) - 1))
        for index in range(width)
    ]
