"""The model file: one safetensors file of arrays, with a JSON header. Reading one runs no code."""

import contextlib
import json
import os
import zlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

import numpy as np
import safetensors
import safetensors.numpy

from hoplearn.core.errors import InputError
from hoplearn.core.files import PathLike, check_input, real_path, replacing
from hoplearn.core.packing import Arrays, pack_apart, unpack

FORMAT = 2

# One key holds the whole header: safetensors writes several keys in an order that varies by run.
_KEY = "hoplearn"


@dataclass
class Contents:
    """What a model file holds. docs/model-files.md declares the layout.

    Attributes
    ----------
    parameters
        The constructor's arguments.
    state
        What the model learned.
    training
        Its row keys, column names, notes and report.
    summary
        Facts for ``hoplearn info``.
    """

    kind: str
    parameters: dict[str, Any] = field(default_factory=dict)
    state: dict[str, Any] = field(default_factory=dict)
    training: dict[str, Any] = field(default_factory=dict)
    summary: dict[str, Any] = field(default_factory=dict)

    def packed(self) -> tuple[dict[str, Any], Arrays]:
        """Return the header and the arrays."""
        arrays: Arrays = {}
        header: dict[str, Any] = {"kind": self.kind}
        for section in SECTIONS:
            items = getattr(self, section).items()
            header[section] = {name: pack_apart(value, f"{section}.{name}", arrays) for name, value in items}
        return header, arrays

    @classmethod
    def unpacked(cls, header: dict[str, Any], arrays: Arrays, sections: Collection[str]) -> "Contents":
        """Undo `packed`, for some of the sections."""
        contents = cls(header["kind"])
        for section in sections:
            items = header.get(section, {}).items()
            setattr(contents, section, {name: unpack(value, arrays) for name, value in items})
        return contents


SECTIONS = tuple(section.name for section in fields(Contents)[1:])


class Version(NamedTuple):
    """The format of a file, and the kind of model in it."""

    format: int
    kind: str


def write_model_file(path: PathLike, contents: Contents) -> None:
    """Write a model file, whole or not at all."""
    header, arrays = contents.packed()
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    header = {"format": FORMAT, **header}
    header["checksum"] = _checksum(header, arrays)
    with replacing(path) as temporary:
        temporary.write_bytes(safetensors.numpy.save(arrays, metadata={_KEY: json.dumps(header)}))


def is_model_file(path: PathLike) -> bool:
    """Tell a model file, even a damaged one, from any other by its name or its first bytes."""
    file = real_path(path)
    if not os.path.isfile(file):  # noqa: PTH113 - Path.is_file raises on an overlong name.
        return False
    with file.open("rb") as stream:
        return os.fspath(path).lower().endswith(".hop") or stream.read(64)[8:].startswith(b'{"__metadata__"')


def read_version(path: PathLike) -> Version:
    """Return a file's format and kind, without reading its arrays."""
    header = _read_header(path)
    return Version(header["format"], header["kind"])


def read_model_file(path: PathLike, sections: Collection[str] = SECTIONS) -> Contents:
    """Return a file's contents as they were written, once its checksum holds."""
    header = _read_header(path)
    with refusing_damage(path):
        arrays = safetensors.numpy.load_file(real_path(path))
        if header.pop("checksum") != _checksum(header, arrays):
            raise ValueError("the checksum does not hold")
        return Contents.unpacked(header, arrays, sections)


@contextlib.contextmanager
def refusing_damage(path: PathLike) -> Iterator[None]:
    """Report any failure to make sense of a model file as damage to it."""
    try:
        yield
    except (InputError, ImportError, MemoryError):
        raise
    except Exception as error:  # safetensors reports faults in several classes, Exception itself among them.
        message = "not a hoplearn model, or damaged. Copy it again, or train it again."
        raise InputError(message, file=path) from error


def _read_header(path: PathLike) -> dict[str, Any]:
    file = real_path(path)
    if not os.path.isfile(file):  # noqa: PTH113
        raise InputError("no such model file.", file=path)
    check_input(file)
    with refusing_damage(path), safetensors.safe_open(file, framework="numpy") as stored:
        header: dict[str, Any] = json.loads(stored.metadata()[_KEY])
        if header["format"] > FORMAT:
            raise InputError(
                f"saved in format {header['format']} by a newer hoplearn; this one reads formats up to "
                f"{FORMAT}. Upgrade hoplearn.",
                file=path,
            )
        if not isinstance(header["kind"], str):
            raise TypeError("the kind is not text")
    return header


def _checksum(header: dict[str, Any], arrays: Arrays) -> int:
    total = zlib.crc32(json.dumps(header, sort_keys=True).encode())
    for name, array in sorted(arrays.items()):
        total = zlib.crc32(f"{name}{array.dtype}{array.shape}".encode(), total)
        total = zlib.crc32(array.reshape(-1).view(np.uint8).data, total)
    return total
