"""From a path or standard input to unpacked bytes, and from bytes to text."""

import bz2
import gzip
import io
import lzma
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import PurePath

from hoplearn.core.errors import InputError
from hoplearn.core.files import PathLike, check_piped_input, expanded, record_input
from hoplearn.core.memory import require_memory
from hoplearn.core.notes import note
from hoplearn.io.options import MAX_BYTES, MAX_PACKING

PACKED_ENDINGS = (".gz", ".bz2", ".xz", ".zip")
_OPENERS: dict[bytes, Callable[[io.BytesIO], io.BufferedIOBase]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ\x00": lzma.open,
}
_OPENERS |= {b"BZh%d1AY" % level: bz2.open for level in range(1, 10)}
# What the standard library's unpackers raise for a damaged, encrypted or unusual archive.
DAMAGED_ARCHIVE = (
    OSError,
    EOFError,
    ValueError,
    RuntimeError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
)
_ALWAYS_UNPACKED = 2**27


@dataclass
class Source:
    """A file's unpacked bytes, its name for messages, and the ending that tells its format."""

    name: str
    ending: str
    data: bytes
    encoding: str | None = None

    def error(self, message: str, line: int | None = None) -> InputError:
        """Return an error that names this file and, if given, the line."""
        return InputError(message, file=self.name, line=line)

    def note(self, sentence: str) -> None:
        """Note what was left out or assumed in this file."""
        note(sentence, file=self.name)

    def to_utf8(self, encoding: str | None = None) -> bytes:
        """Turn `data` into UTF-8, once, and return it."""
        if self.encoding is None:
            import chardet

            data = self.data
            if encoding is None:
                encoding = chardet.detect(data, max_bytes=len(data) or 1)["encoding"] or "utf-8"
                if not encoding.lower().startswith(("ascii", "utf")):
                    self.note(f"read as {encoding}. If letters look wrong, pass --encoding.")
            try:
                if not (encoding == "ascii" and data.isascii()):
                    self.data = data.decode(encoding).removeprefix("\ufeff").encode()
            except LookupError:
                raise InputError(f"{encoding!r} is not an encoding. Try utf-8 or cp1252.") from None
            except UnicodeError as error:
                line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
                message = f"this is not {encoding} text. Name the right encoding with --encoding."
                raise self.error(message, line) from None
            self.encoding = encoding
        return self.data

    def text(self, encoding: str | None = None) -> str:
        """Return the file as text."""
        return self.to_utf8(encoding).decode()


def ending_of(path: PathLike) -> str:
    """Return a path's ending in lower case, looking past that of a packed file."""
    name = PurePath(os.fspath(path).lower())
    return name.with_suffix("").suffix if name.suffix in PACKED_ENDINGS else name.suffix


def open_source(path: PathLike | Source) -> Source:
    """Read a file, or standard input for ``"-"``, and unpack it if it is packed."""
    if isinstance(path, Source):
        return path
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Expected the path of a file, not a {type(path).__name__}.")
    name = os.fspath(path)
    if name == "-":
        check_piped_input(data := sys.stdin.buffer.read())
        return _unpack(Source("standard input", "", data))
    file = expanded(name)
    try:
        if file.is_dir():
            raise InputError("this is a folder. Name a file in it.", file=name)
        if file.stat().st_size > MAX_BYTES:
            raise InputError(f"the file is over the limit of {MAX_BYTES >> 30} GB.", file=name)
        _require_room(name, 3 * file.stat().st_size)  # The bytes, their cells and the result.
        data = file.read_bytes()
        if file.is_fifo():
            check_piped_input(data)
    except FileNotFoundError:
        raise InputError("there is no such file. Check the name and the folder.", file=name) from None
    except OSError as error:
        raise InputError(f"the file cannot be read ({error.strerror}).", file=name) from None
    return _unpack(Source(name, ending_of(name), data))


def read_text(path: PathLike, encoding: str | None = None) -> str:
    """Return a file's text, with its line ends as they are."""
    return open_source(path).text(encoding)


def _unpack(source: Source) -> Source:
    """Unpack gzip, bzip2, xz or a zip of one file. Workbooks and npz files are only measured."""
    record_input(source.name, source.data)
    packed = io.BytesIO(source.data)
    try:
        if source.data.startswith(b"PK\x03\x04"):
            archive = zipfile.ZipFile(packed)
            members = [one for one in archive.infolist() if not re.search(r"^__MACOSX|/$", one.filename)]
            _check_unpacked(source, len(source.data), sum(member.file_size for member in members))
            if len(members) == 1 and not members[0].filename.endswith(".npy"):
                return Source(source.name, ending_of(members[0].filename), archive.read(members[0]))
        for magic, opener in _OPENERS.items():
            if source.data.startswith(magic):
                stream, unpacked = opener(packed), io.BytesIO()
                while block := stream.read(2**24):
                    unpacked.write(block)
                    _check_unpacked(source, packed.tell(), unpacked.tell())
                return Source(source.name, source.ending, unpacked.getvalue())
    except InputError:
        raise
    except DAMAGED_ARCHIVE as error:
        message = f"the compressed file is damaged or incomplete ({error}). Copy it again."
        raise source.error(message) from None
    return source


def _check_unpacked(source: Source, packed: int, size: int) -> None:
    if size > min(MAX_BYTES, max(_ALWAYS_UNPACKED, MAX_PACKING * packed)):
        raise source.error(
            f"unpacked, it is over the limit of {MAX_BYTES >> 30} GB or {MAX_PACKING} times its "
            "size. If you trust the file, unpack it yourself."
        )
    _require_room(source.name, size)


def _require_room(name: str, size: int) -> None:
    require_memory(size, f"Reading {name}", "Use a smaller file or a larger machine.")
