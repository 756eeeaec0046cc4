"""Sequences of API calls, held as one array of codes."""

import hashlib
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from hoplearn.core.compiled import kernel
from hoplearn.core.errors import InputError, examples
from hoplearn.core.streams import STEP, scramble

#: What stands between the calls of a sequence that is written as one text.
BETWEEN_CALLS = r"""(?:[\s,;|>\[\]'"]|->)+"""
_NUMBER = re.compile(r"[-+]?\d{1,18}(?:\.\d{0,30})?(?:[eE]\+?\d\d?)?")
_PADDING = {"", "nan", "na", "n/a", "#n/a", "null", "none", "<pad>", "-", "-1"}

ApiNames = Sequence[str] | Mapping[Any, str]


@dataclass(eq=False, repr=False)
class Traces:
    """The calls of several samples. It behaves like a list of lists of names.

    Attributes
    ----------
    names
        Each distinct API once: its name, or its id written out.
    codes
        Positions in `names`, trace after trace.
    starts
        Trace ``i`` is ``codes[starts[i]:starts[i + 1]]``.
    """

    names: list[str]
    codes: np.ndarray
    starts: np.ndarray

    @classmethod
    def from_codes(cls, tokens: Iterable[object], codes: np.ndarray, lengths: Any) -> "Traces":
        """Build traces from positions in `tokens`, dropping padding and merging spellings of one API."""
        spelled = [api_name(token) for token in tokens]
        merged, _ = pd.factorize(np.array([name.casefold() or None for name in spelled], object))
        first = np.unique(merged, return_index=True)[1][int((merged < 0).any()) :]
        codes = np.append(merged, -1).astype(np.int32)[codes]
        starts = np.append(0, np.cumsum(lengths, dtype=np.int64))
        if len(padding := np.flatnonzero(codes < 0)):
            codes, starts = codes[codes >= 0], starts - np.searchsorted(padding, starts)
        return cls([spelled[position] for position in first], codes, starts)

    @classmethod
    def joined(cls, parts: Sequence["Traces"]) -> "Traces":
        """Return the traces of all the parts, in order."""
        positions: dict[str, int] = {}
        codes = [
            np.array([positions.setdefault(name, len(positions)) for name in part.names], np.int32)[
                part.codes
            ]
            for part in parts
        ]
        return cls.from_codes(positions, np.concatenate(codes), np.concatenate([p.lengths for p in parts]))

    @property
    def lengths(self) -> np.ndarray:
        """The number of calls in each trace."""
        return np.diff(self.starts)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __iter__(self) -> Iterator[list[str]]:
        return (self[row] for row in range(len(self)))

    def __getitem__(self, rows: Any) -> Any:
        """Return one trace as a list of names, or for a slice, mask or positions, those traces."""
        if np.ndim(rows) == 0 and not isinstance(rows, slice):
            row = range(len(self))[rows]
            codes = self.codes[self.starts[row] : self.starts[row + 1]]
            return list(map(self.names.__getitem__, codes.data))  # No second list of millions of numbers.
        codes, starts = take_runs(self.codes[:, None], self.starts, np.arange(len(self))[rows])
        return Traces(self.names, codes[:, 0], starts)

    def __repr__(self) -> str:
        return f"<Traces: {len(self):,} sequences, {len(self.codes):,} calls>"

    def used_names(self) -> list[str]:
        """Return the names of the APIs that are really called."""
        return list(itertools.compress(self.names, np.bincount(self.codes, minlength=len(self.names))))

    def window(self, max_calls: int | None = None) -> "Traces":
        """Collapse consecutive repeats, then keep each trace's first `max_calls` calls."""
        return Traces(self.names, *_window(self.codes, self.starts, max_calls or len(self.codes)))

    def fingerprints(self) -> np.ndarray:
        """Return a 64-bit hash of each trace. Equal sequences get equal hashes, from whatever file."""
        digests = (
            hashlib.blake2b(name.casefold().encode(errors="replace"), digest_size=8) for name in self.names
        )
        return _fingerprints(
            np.frombuffer(b"".join(one.digest() for one in digests), "<u8"), self.codes, self.starts
        )

    def named(self, api_names: ApiNames | None) -> "Traces":
        """Replace the ids that `api_names` lists by their names."""
        if api_names is None:
            return self
        table = names_by_id(api_names)
        return self.from_codes([table.get(name, name) for name in self.names], self.codes, self.lengths)


def api_name(token: object) -> str:
    """Return an API's name, its id as plain digits (7, 7.0 and "007" alike), or "" for padding."""
    if not isinstance(token, str | Real):
        raise InputError(f"A call must be an API's name or id, not {examples([token])}.")
    text = str(token).strip()
    if _NUMBER.fullmatch(text) and (number := Decimal(text)) == int(number):
        text = str(int(number))
    elif not isinstance(token, str) and text != "nan":
        raise InputError(f"An API's id must be a whole number, not {text}.")
    return "" if text.casefold() in _PADDING else text


def names_by_id(api_names: ApiNames) -> dict[str, str]:
    """Return a table from ids, as text, to names. In a list, a name's id is its position."""
    if isinstance(api_names, str) or not isinstance(api_names, Iterable):
        raise InputError("api_names must be a list of names or a dict by id. read_api_names reads a file.")
    pairs = api_names.items() if hasattr(api_names, "items") else enumerate(api_names)
    return {api_name(number): str(name) for number, name in pairs}


def as_traces(sequences: Any) -> Traces:
    """Accept `Traces`, lists of names or ids, texts with a sequence each, or a padded matrix."""
    if isinstance(sequences, Traces):
        return sequences
    if hasattr(sequences, "__array__"):
        sequences = np.atleast_1d(sequences)
    if hasattr(sequences, "nnz"):
        raise InputError(
            "Expected a list of call sequences. A sparse matrix has lost the order of the calls."
        )
    if isinstance(sequences, str | bytes | Mapping) or not isinstance(sequences, Iterable):
        kind = type(sequences).__name__
        raise InputError(f"Expected a list of call sequences, not a {kind}. read_calls reads files.")
    if isinstance(sequences, np.ndarray) and sequences.ndim == 2 and sequences.shape[1] > 1:
        calls, lengths = sequences.ravel(), [sequences.shape[1]] * len(sequences)
    else:
        rows = _rows(list(sequences))
        lengths = [len(row) for row in rows]
        if rows and all(isinstance(row, np.ndarray) and row.ndim == 1 for row in rows):
            calls = np.concatenate(rows)
        else:
            calls = np.fromiter(itertools.chain.from_iterable(rows), object, sum(lengths))
    try:
        codes, tokens = pd.factorize(calls)
    except TypeError:
        raise InputError("A call must be an API's name or id, not a list or a record.") from None
    return Traces.from_codes(tokens.tolist(), codes, lengths)


def _rows(given: list[Any]) -> list[Any]:
    """Return each sample's calls as a sequence, splitting those that come as one text."""
    one_column = all(isinstance(row, np.ndarray) and row.shape == (1,) for row in given)
    if one_column and any(isinstance(row[0], str) and re.search(BETWEEN_CALLS, row[0]) for row in given):
        given = [row[0] for row in given]
    rows = [re.split(BETWEEN_CALLS, row) if isinstance(row, str) else row for row in given]
    words = all(
        isinstance(text, str) and text and len(row) == 1 for text, row in zip(given, rows, strict=True)
    )
    if (rows and words) or not all(hasattr(row, "__len__") for row in rows):
        raise InputError("Expected a list of call sequences, not one sequence. For one sample, pass [calls].")
    return rows


@kernel
def take_runs(table: np.ndarray, starts: np.ndarray, runs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the chosen runs of a table's rows, one after another, and where each now starts."""
    new_starts = np.zeros(len(runs) + 1, np.int64)
    new_starts[1:] = np.cumsum(starts[runs + 1] - starts[runs])
    width = table.shape[1]
    source, taken = np.ascontiguousarray(table).ravel(), np.empty(new_starts[-1] * width, table.dtype)
    for position, run in enumerate(runs):
        old, new = (
            source[starts[run] * width : starts[run + 1] * width],
            taken[new_starts[position] * width :],
        )
        for cell in range(len(old)):
            new[cell] = old[cell]
    return taken.reshape(new_starts[-1], width), new_starts


@kernel
def _window(codes: np.ndarray, starts: np.ndarray, limit: int) -> tuple[np.ndarray, np.ndarray]:
    kept, new_starts, size = np.empty(len(codes), np.int32), np.zeros(len(starts), np.int64), 0
    for trace in range(len(starts) - 1):
        previous = -1
        for code in codes[starts[trace] : starts[trace + 1]]:
            if size - new_starts[trace] == limit:
                break
            if code != previous:
                kept[size], previous = code, code
                size += 1
        new_starts[trace + 1] = size
    return kept[:size].copy(), new_starts


@kernel
def _fingerprints(hashes: np.ndarray, codes: np.ndarray, starts: np.ndarray) -> np.ndarray:
    result = np.zeros(len(starts) - 1, np.uint64)
    for trace in range(len(result)):
        for code in codes[starts[trace] : starts[trace + 1]]:
            result[trace] = scramble(result[trace] + STEP) ^ hashes[code]
    return result
