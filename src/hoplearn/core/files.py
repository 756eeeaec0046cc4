"""Writing a file whole or not at all, and never over one that was read."""

import contextlib
import functools
import os
import secrets
import shutil
import sys
import tempfile
import zlib
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from hoplearn.core.errors import InputError

PathLike = str | os.PathLike[str]

_KEYED_BYTES = 2**20


class Identity(NamedTuple):
    """What tells a file from others under any of its names, and from a later one in its place."""

    device: int
    inode: int
    size: int
    modified: int


@dataclass
class _Guard:
    """The existing files that a command will replace, those that it tried to read, and its inputs' keys."""

    outputs: dict[Identity | None, Path] = field(default_factory=dict)
    read: set[Identity | None] = field(default_factory=set)
    input_keys: set[int] = field(default_factory=set)
    input_files: dict[str, int] = field(default_factory=dict)


_guards = [_Guard()]  # The last is in force. It is no context variable, as threads read files too.


def identity(path: PathLike | int) -> Identity | None:
    """Return the identity of a regular file, or None if there is none at this path or descriptor."""
    if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises on an overlong name.
        return None
    found = os.stat(path)  # noqa: PTH116
    return Identity(found.st_dev, found.st_ino, found.st_size, found.st_mtime_ns)


def expanded(path: PathLike) -> Path:
    """Return a path with ``~`` replaced by the home folder. A name such as ``~old.csv`` stays as it is."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 - Path.expanduser raises on such a name.


def real_path(path: PathLike) -> Path:
    """Return the place that a name stands for, through ``~`` and links."""
    return Path(os.path.realpath(expanded(path)))  # Path.resolve raises on a loop of links.


def is_stream(path: PathLike) -> bool:
    """Tell a pipe or a device such as /dev/null, which is written to and never replaced."""
    return Path(path).is_char_device() or Path(path).is_fifo()


def checkpoint_path(output: PathLike) -> Path:
    """Return where an unfinished run is kept, so that it never replaces a finished model at ``output``.

    Examples
    --------
    >>> checkpoint_path("pole.hop").name
    'pole.checkpoint.hop'
    """
    output = expanded(output)
    return output.with_name(f"{output.stem}.checkpoint{output.suffix}")


@contextlib.contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path with the same ending, which takes the place of ``path`` on success."""
    with _reporting_failure(path):
        if is_stream(path):
            yield Path(path)
            return
        target = real_path(path)
        if identity(target) in _guards[-1].read:  # The reader was refused, and went on without the file.
            raise _is_input(path)
        temporary = target.with_name(f".{secrets.token_hex(6)}{''.join(Path(path).suffixes[-2:])}")
        try:
            yield temporary
            if target.exists():
                shutil.copymode(target, temporary)
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)


def check_writable(path: PathLike) -> None:
    """Refuse now a path that `replacing` would refuse after the work."""
    target = real_path(path)
    with _reporting_failure(path):
        if is_stream(path):
            return
        if target.is_dir():
            raise InputError("is a folder. Name a file to write.", file=path)
        if not target.parent.is_dir():
            raise InputError(f"the folder {str(target.parent)!r} does not exist. Create it first.", file=path)
        if target.exists() and not os.access(target, os.W_OK):
            raise InputError("cannot be written: it is read-only.", file=path)
        tempfile.TemporaryFile(dir=target.parent).close()


@contextlib.contextmanager
def guarding(outputs: Iterable[Path]) -> Iterator[None]:
    """Inside this block, refuse to read any of the files that are about to be replaced.

    Python reports every file that it opens to an audit hook, so this holds for any reader, also one in a
    user's environment. Inputs are read before the work starts, so the refusal comes early.
    """
    existing = {identity(real_path(path)): path for path in outputs}
    existing.pop(None, None)
    if existing:
        _watch_opened_files()
    _guards.append(_Guard(existing))
    try:
        yield
    finally:
        _guards.pop()


def check_input(path: PathLike | int) -> None:
    """Refuse a guarded file. Call this where a library's native code or another process will open it."""
    guard = _guards[-1]
    if guard.outputs and (found := identity(path)) in guard.outputs:
        guard.read.add(found)
        raise _is_input(guard.outputs[found])


def check_piped_input(data: bytes) -> None:
    """Refuse the bytes of a guarded file. Through a pipe, they come without its name."""
    for found, output in _guards[-1].outputs.items():
        with guarding([]):
            if found and found.size == len(data) and real_path(output).read_bytes() == data:
                raise _is_input(output)


def record_input(name: str, data: bytes) -> None:
    """Remember a file that a command read, for `input_files` and `input_keys`."""
    if len(_guards) > 1 and data:
        record_file(name, len(data))
        _guards[-1].input_keys.add(_content_key(len(data), data[:_KEYED_BYTES]))


def record_file(name: PathLike, size: int) -> None:
    """Remember the name alone, where a library or another process reads the file."""
    if len(_guards) > 1:
        _guards[-1].input_files[os.fspath(name)] = size


def input_files() -> dict[str, int]:
    """Return the size in bytes of each file of data that the command has read, by name."""
    return _guards[-1].input_files


def input_keys() -> set[int]:
    """Return a key for each file that the command has read. It stays the same if the file is moved."""
    return _guards[-1].input_keys


def check_training_files(keys: Collection[int]) -> None:
    """Refuse to replace a file that has one of the `input_keys` from a model's training."""
    for found, output in _guards[-1].outputs.items():
        with guarding([]), contextlib.suppress(OSError), real_path(output).open("rb") as file:
            if found and _content_key(found.size, file.read(_KEYED_BYTES)) in keys:
                remedy = "Write to another file, or delete it first."
                raise InputError(f"holds data that the model was trained on. {remedy}", file=output)


def _content_key(size: int, start: bytes) -> int:
    return size % 2**31 << 32 | zlib.crc32(start)


@functools.cache  # A hook cannot be removed, so there is only ever one.
def _watch_opened_files() -> None:
    def audit(event: str, arguments: tuple) -> None:
        if event == "sqlite3.connect" or (event == "open" and not arguments[2] & os.O_WRONLY):
            check_input(arguments[0])

    sys.addaudithook(audit)


def _is_input(output: PathLike) -> InputError:
    return InputError("is an input of this command. Write to another file.", file=output)


@contextlib.contextmanager
def _reporting_failure(path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror or error}.", file=path) from error
