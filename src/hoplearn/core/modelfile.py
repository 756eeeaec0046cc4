"""The model file: one safetensors file of arrays, with a JSON header. Reading one runs no code."""

import json
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from hoplearn.core.errors import InputError
from hoplearn.core.files import PathLike, replacing

FORMAT = 1

# One key holds the whole header: safetensors writes several keys in an order that varies by run.
_KEY = "hoplearn"


def write_model_file(path: PathLike, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    """Write a header and arrays, whole or not at all."""
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    header = {"format": FORMAT, **header}
    header["checksum"] = _checksum(header, arrays)
    with replacing(path) as temporary:
        temporary.write_bytes(safetensors.numpy.save(arrays, metadata={_KEY: json.dumps(header)}))


def is_model_file(path: PathLike) -> bool:
    """Tell a model file, even a damaged one, from any other by its name or its first bytes."""
    path = Path(path)
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        return path.suffix.lower() == ".hop" or stream.read(64)[8:].startswith(b'{"__metadata__"')


def read_header(path: PathLike) -> dict[str, Any]:
    """Return ``format``, ``kind``, ``parameters`` and ``state``, without reading the arrays."""
    if not Path(path).is_file():
        raise InputError("no such model file.", file=path)
    try:
        with safetensors.safe_open(path, framework="numpy") as stored:
            header = json.loads(stored.metadata()[_KEY])
        newer = header["format"] > FORMAT
        if not newer and not isinstance(header["kind"], str):
            raise TypeError("the kind is not text")
    except Exception as error:  # safetensors reports faults in several classes, Exception itself among them.
        raise damaged(path) from error
    if newer:
        raise InputError(
            f"saved in format {header['format']} by a newer hoplearn; this one reads format {FORMAT}. "
            "Upgrade hoplearn.",
            file=path,
        )
    return header


def read_model_file(path: PathLike) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Return the header and the arrays, once their checksum holds."""
    header = read_header(path)
    try:
        arrays = safetensors.numpy.load_file(path)
    except Exception as error:
        raise damaged(path) from error
    if header.pop("checksum", None) != _checksum(header, arrays):
        raise damaged(path)
    return header, arrays


def damaged(path: PathLike) -> InputError:
    """Return the error for a file that cannot be trusted."""
    return InputError("not a hoplearn model, or damaged. Copy it again, or train it again.", file=path)


def _checksum(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> int:
    total = zlib.crc32(json.dumps(header, sort_keys=True).encode())
    for name, array in sorted(arrays.items()):
        total = zlib.crc32(f"{name}{array.dtype}{array.shape}".encode(), total)
        total = zlib.crc32(array.reshape(-1).view(np.uint8).data, total)
    return total
