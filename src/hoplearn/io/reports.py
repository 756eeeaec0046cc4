"""The API calls in Cuckoo and CAPE reports. Nothing that a report names is ever opened."""

import codecs
import contextlib
import gzip
import itertools
import json
import zlib
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from hoplearn.core.errors import InputError, check_count
from hoplearn.core.files import PathLike
from hoplearn.io.json_fields import EACH, scan, tag_of
from hoplearn.io.options import MAX_BYTES
from hoplearn.io.traces import Traces

_BLOCK = 2**20
MOST_APIS = 100_000
_PROCESS = ("behavior", "processes", EACH)
_ALIASES = ("sha256", "sha1", "md5", "name")
_PATHS = [
    (*_PROCESS, "calls", EACH, "api"),
    _PROCESS,
    (*_PROCESS, "track"),
    (*_PROCESS, "first_seen"),
    *(("target", "file", name) for name in _ALIASES),
    # A run that failed has no "behavior", but is still a report.
    *((name,) for name in ("behavior", "signatures", "debug")),
    ("info", "id"),
]
_CALL, _NEW_PROCESS, _TRACK, _FIRST_SEEN, *_OTHERS = map(tag_of, range(len(_PATHS)))


class NotAReport(InputError):
    """Sound JSON of another kind, such as the task.json that sandboxes keep beside a report."""


@dataclass
class _Process:
    calls: array = field(default_factory=lambda: array("i"))
    tracked: bool = True
    first_seen: object = None


@dataclass
class SandboxRun:
    """One report's calls, and the hashes and the name that it gives for its sample."""

    trace: Traces
    aliases: list[str]


def read_report(path: PathLike, *, collapse: bool = False, max_calls: int | None = None) -> list[str]:
    """Return the names of the APIs called in a Cuckoo or CAPE report, which may be gzipped.

    Processes come in order of ``first_seen``, each with all its calls in the order of the file. Those
    with ``"track": false`` and calls without a name are left out. CAPE's ``repeated`` is not expanded.

    Parameters
    ----------
    collapse
        Count consecutive calls of one API once, as the models do.
    max_calls
        Keep only so many calls, after collapsing.

    Raises
    ------
    InputError
        If the file is cut short, damaged or no report. A report without calls gives an empty list.
    """
    return read_run(path, collapse, max_calls).trace[0]


def read_run(path: PathLike, collapse: bool, max_calls: int | None) -> SandboxRun:
    """Read a report as `read_report` does, in one pass that keeps four bytes a call."""
    if max_calls is not None:
        check_count("max_calls", max_calls)
    processes: list[_Process] = []
    names: dict[str, int] = {}
    codes: dict[bytes, int] = {}
    facts: dict[bytes, bytes] = {}
    # One more than is asked for, as a process's first call may repeat the last of the one before.
    calls, room = array("i"), np.inf if max_calls is None else max_calls + 1
    for line in itertools.chain.from_iterable(scan(_blocks(path), _PATHS, path)):
        code = codes.get(line)
        if code is None and line.startswith(_CALL):
            name = _value(line)
            code = codes[line] = names.setdefault(name, len(names)) if isinstance(name, str) and name else -1
            if len(codes) > MOST_APIS:
                raise InputError(f"it names over {MOST_APIS:,} distinct APIs, which is the limit.", file=path)
        if code is not None:
            if code >= 0 and len(calls) < room and not (collapse and calls and calls[-1] == code):
                calls.append(code)
        elif line.startswith(_NEW_PROCESS):
            processes.append(_Process())
            calls = processes[-1].calls
        elif line.startswith(_TRACK):
            processes[-1].tracked = _value(line) is not False
        elif line.startswith(_FIRST_SEEN):
            processes[-1].first_seen = _value(line)
        else:
            facts[line[:1]] = line
    if not facts:
        raise NotAReport('this is not a Cuckoo or CAPE report: it has no "behavior" section.', file=path)
    joined = np.frombuffer(b"".join(process.calls for process in _in_order(processes)), np.int32)
    del processes, calls
    trace = Traces.from_codes(names, joined, [len(joined)])
    if collapse:
        trace = trace.window(max_calls)
    elif max_calls is not None and max_calls < len(trace.codes):
        trace = Traces(trace.names, trace.codes[:max_calls], np.array([0, max_calls]))
    aliases = [_value(facts[tag]) for tag in _OTHERS[: len(_ALIASES)] if tag in facts]
    return SandboxRun(trace, [alias for alias in aliases if isinstance(alias, str)])


def _in_order(processes: list[_Process]) -> list[_Process]:
    """Return the tracked processes by starting time: seconds in Cuckoo, an ISO date in CAPE."""
    counted = [process for process in processes if process.tracked and process.calls]
    with contextlib.suppress(TypeError):  # A time is missing, so the file's own order stands.
        return sorted(counted, key=lambda process: process.first_seen)  # type: ignore[arg-type, return-value]
    return counted


def _value(line: bytes) -> object:
    """Decode a line's text, number or truth value; anything else is None."""
    try:
        return json.loads(line[1:].decode(errors="replace"), strict=False)
    except ValueError:
        return None


def _blocks(path: PathLike) -> Iterator[bytes]:
    """Yield a file's text in UTF-8, unpacked if it is gzipped."""
    try:
        with Path(path).expanduser().open("rb") as file:
            stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
            first = stream.read(_BLOCK)
            blocks = itertools.chain([first], iter(lambda: stream.read(_BLOCK), b""))
            if (encoding := json.detect_encoding(first)) != "utf-8":
                blocks = map(str.encode, codecs.iterdecode(blocks, encoding, "replace"))  # type: ignore[assignment]
            for number, block in enumerate(blocks):
                if number * _BLOCK > MAX_BYTES:
                    raise InputError(f"the report is over the limit of {MAX_BYTES >> 30} GB.", file=path)
                yield block
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError("the gzip file is damaged or cut short. Copy it again.", file=path) from None
    except OSError as error:
        raise InputError(f"the report cannot be read ({error.strerror}).", file=path) from None
