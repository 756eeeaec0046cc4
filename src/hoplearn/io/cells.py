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
from hoplearn.io import separators
from hoplearn.io.grid import Grid, as_mask, matches
from hoplearn.io.options import MAX_COLUMNS, ReadOptions
from hoplearn.io.separators import BLANKS, NONE
from hoplearn.io.sources import Source, open_source

Rows = tuple[pa.ListArray, NDArray[np.int64]]
_LINE = re.compile(rb"([^\r\n]*)(?:\r\n|\r|\n|\Z)")
_PREAMBLE = re.compile(rb"(?:[\r\n]++|[#%]++(?: [^\r\n]*+)?[\r\n])*+")
_BREAK = r"\r\n|\r|\n"
_COMMENT = r"\s*(?:[#%]+(?:\s.*)?|```\w*\s*)"
_BLOCK = 2**24


class _Text:
    """A text table's bytes, with its separator and the place where its rows start."""

    def __init__(self, source: Source, expected: Set[str], options: ReadOptions) -> None:
        self.source = source
        self.data = source.to_utf8(options.get("encoding"))
        self.start, self.line = 0, 1
        self.comments: list[str] = []
        while self.line <= (options.get("skip_rows") or 0) and self.start < len(self.data):
            self.advance()
        given = options.get("separator")
        if declared := re.fullmatch(r'"?sep=(.)"?', self.peek(), re.IGNORECASE):
            given = given or declared[1]
            self.advance()
        first = _PREAMBLE.match(self.data, self.start).end()  # type: ignore[union-attr]
        sample = separators.sample_lines(self.data[first : first + 2**22])
        self.separator = (
            separators.named_separator(given) if given else separators.find_separator(sample, expected)
        )
        self.width = separators.usual_width(sample, self.separator)
        # A quote in tab-separated text is often just a quote.
        self.plain_quotes = b'"' not in self.data or self._is_strict_csv()
        self.quoting = b'"' in self.data and (self.plain_quotes or self.separator != "\t")
        while self.start < len(self.data) and self._is_preamble(line := self.peek().strip()):
            self.comments += [line] if line else []
            self.advance()

    def peek(self) -> str:
        return self._match()[1].decode()

    def advance(self) -> None:
        self.start, self.line = self._match().end(), self.line + 1

    def _match(self) -> re.Match[bytes]:
        match = _LINE.match(self.data, self.start)
        assert match is not None
        return match

    def _is_preamble(self, line: str) -> bool:
        """Tell a comment from a row whose first id starts with a hash or percent sign."""
        if not line or re.fullmatch(_COMMENT, line):
            return True
        return line[0] in "#%" and separators.cell_count(line, self.separator) != self.width

    def _is_strict_csv(self) -> bool:
        """Tell whether every quoted cell is closed. Arrow would swallow rows otherwise."""
        mark = f"\\x{ord(self.separator):02x}\\r\\n"
        cell = f'(?:"(?:[^"]|"")*"| *(?:[^ "{mark}][^{mark}]*)?)'
        ends = pa.py_buffer(np.array([self.start, len(self.data)], dtype=np.int64))
        whole = pa.Array.from_buffers(pa.large_binary(), 1, [None, ends, pa.py_buffer(self.data)])
        return bool(matches(whole, f"{cell}(?:[{mark}]{cell})*")[0])

    def regular_columns(self) -> tuple[list[pa.ChunkedArray], NDArray[np.int64]] | None:
        """Return the columns and the rows' lines, or None unless all rows are equally wide."""
        if self.separator in (BLANKS, NONE) or (self.quoting and not self.plain_quotes):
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
            breaks = sum(np.asarray(pc.count_substring_regex(cells, _BREAK)) for cells in columns)
            lines[1:] += np.cumsum(breaks)[:-1]
        return columns, lines

    def rows(self, stop: int | None = None) -> Iterator[Rows]:
        """Yield blocks of rows of any width, with their lines."""
        stop = len(self.data) if stop is None else stop
        if self.quoting:
            yield from self._quoted_rows(self.data[self.start : stop].decode())
            return
        start, line = self.start, self.line
        while start < stop:
            end = self.data.find(b"\n", start + _BLOCK, stop) + 1 or stop
            block = self.data[start:end].replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            if self.separator == BLANKS and b" # " in block:  # A remark after the cells.
                block = re.sub(rb"(?<=[^\s#]) ++# [^\n]*", b"", block)
            texts = pc.split_pattern(pa.array([block.removesuffix(b"\n")], pa.string()), "\n").values
            if self.separator == BLANKS:
                cells = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(texts))
            else:
                cells = pc.split_pattern(texts, self.separator)
            yield cells, np.arange(line, line + len(cells))
            start, line = end, line + len(cells)

    def _quoted_rows(self, text: str) -> Iterator[Rows]:
        """Split rows in which a cell counts as quoted only if the quotes enclose all of it."""
        mark = r" \t" if self.separator == BLANKS else re.escape(self.separator)
        padding = r"[ \t]*+" if self.separator == BLANKS else " *+"
        tokens = re.compile(
            rf'{padding}(?:"([^"]*+(?:""[^"]*+)*+)"(?={padding}(?:[\r\n]|\Z)| *[{mark}])'
            rf"|([^{mark}\r\n]*+)){padding}({_BREAK}|\Z|[{mark}]?)"
        )
        rows: list[list[str]] = []
        row: list[str] = []
        line = self.line
        lines = [line]
        for token in tokens.finditer(text):
            quoted, bare, end = token.groups()
            if quoted is not None:
                row.append(quoted.replace('""', '"'))
                line += len(re.findall(_BREAK, quoted)) if not quoted.isprintable() else 0
            elif bare.startswith('"') and bare.count('"') % 2 and self.separator != NONE:
                if not (row and re.fullmatch(_COMMENT, row[0])):
                    message = "a quoted cell is never closed. Add the closing quote, or double it."
                    raise self.source.error(message, line)
            else:
                row.append(bare)
            last = token.end() == len(text) and (not end or end in "\r\n")
            if last or end in ("\r\n", "\r", "\n"):
                rows.append(row)
                row, line = [], line + 1
                if last or len(rows) == 100_000:
                    yield pa.array(rows, pa.list_(pa.string())), np.array(lines)
                    rows, lines = [], []
                if last:
                    return
                lines.append(line)

    def without_comments(self, block: Rows) -> Rows:
        """Drop comment lines among the rows. A full row is data, whatever it starts with."""
        cells, lines = block
        first, widths = pc.list_element(cells, 0), np.asarray(pc.list_value_length(cells))
        comment = matches(first, _COMMENT)
        if self.separator not in (BLANKS, NONE):
            comment &= widths != self.width
        if self.width > 1:
            comment |= (widths == 1) & as_mask(pc.starts_with(first, "#"))
        self.comments += first.filter(pa.array(comment)).to_pylist()
        return (cells.filter(pa.array(~comment)), lines[~comment]) if comment.any() else block


def split_text(source: Source, expected: Set[str], options: ReadOptions) -> Grid:
    """Split a text table into columns of cells, padding short rows with empty ones."""
    text = _Text(source, expected, options)
    _check_width(source, text.width, text.line)
    leading_comments = list(text.comments)
    blocks: list[Rows] = []
    regular = text.regular_columns()
    if regular is None:
        blocks, regular = _title_then_regular(text)
    blocks = [text.without_comments(block) for block in blocks]
    widths = [np.asarray(pc.list_value_length(cells)) for cells, _ in blocks]
    lines = [lines for _, lines in blocks]
    if regular is not None:
        widths.append(np.full(len(regular[1]), text.width, dtype=np.int32))
        lines.append(regular[1])
    if not sum(map(len, lines)):
        raise source.error("the file holds no rows.")
    all_widths, all_lines = (
        parts[0] if len(parts) == 1 else np.concatenate(parts) for parts in (widths, lines)
    )
    widest = int(all_widths.max())
    if widest * len(all_lines) > 10**7 + 20 * int(all_widths.sum()) or widest > MAX_COLUMNS:
        message = f"this row has {widest:,} cells, far more than the others. Check its separators."
        raise source.error(message, int(all_lines[all_widths.argmax()]))
    chunks = [_columns(cells, widest) for cells, _ in blocks]
    columns = []
    for index in range(widest):
        parts = [block[index] for block in chunks]
        if regular is not None:
            padded = index >= text.width
            parts += [pa.repeat("", len(regular[1]))] if padded else regular[0][index].chunks
        columns.append(pa.chunked_array(parts, pa.string()))
    layout = f"{separators.describe(text.separator)} text ({source.encoding})"
    skipped = {"comment line": len(text.comments)} if text.comments else {}
    return Grid(
        source.name, columns, all_lines, all_widths, layout, text.separator, leading_comments, skipped
    )


def read_rows(path: PathLike | Source, **options: Unpack[ReadOptions]) -> Rows:
    """Return a text file's rows, of any lengths, as lists of cells, and the line of each."""
    text = _Text(open_source(path), frozenset(), options)
    blocks = [text.without_comments(block) for block in text.rows()]
    if not blocks:
        raise text.source.error("the file holds no rows.")
    cells = pa.concat_arrays([cells for cells, _ in blocks])
    rows = pa.ListArray.from_arrays(cells.offsets, pc.utf8_trim_whitespace(cells.values))
    owners = np.asarray(pc.list_parent_indices(rows))
    filled = np.unique(owners[np.asarray(pc.binary_length(rows.values)) > 0])
    return rows.take(filled), np.concatenate([lines for _, lines in blocks])[filled]


def _title_then_regular(
    text: _Text,
) -> tuple[list[Rows], tuple[list[pa.ChunkedArray], NDArray[np.int64]] | None]:
    """Keep the fast reader for a table whose only irregular lines are a title."""
    start, line = text.start, text.line
    while text.line < line + 30 and text.start < len(text.data) and '"' not in text.peek():
        if separators.cell_count(text.peek(), text.separator) == text.width:
            break
        text.advance()
    stop = text.start
    regular = text.regular_columns() if stop > start else None
    text.start, text.line = start, line
    return list(text.rows(stop if regular else None)), regular


def _columns(rows: pa.ListArray, width: int) -> list[pa.Array]:
    """Turn rows into columns, with an empty cell where a row is short."""
    offsets = np.asarray(rows.offsets)
    values = pa.concat_arrays([rows.values, pa.array([""])])
    starts, stops = offsets[:-1], offsets[1:]
    return [
        values.take(np.where(starts + index < stops, starts + index, len(values) - 1))
        for index in range(width)
    ]


def _check_width(source: Source, width: int, line: int) -> None:
    if width > MAX_COLUMNS:
        raise source.error(f"{width:,} columns are over the limit of {MAX_COLUMNS:,}.", line)
