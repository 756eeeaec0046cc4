"""Splitting a model's state into JSON and plain arrays, and joining it again.

Scalars and lists stay as they are. Anything else becomes ``{"type": ..., ...}``, and its numbers go
into arrays named after their place in the state. docs/model-files.md lists the types.
"""

import dataclasses
import json
import os
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse as sp

from hoplearn.core.errors import InputError

Arrays = dict[str, np.ndarray]
Class = TypeVar("Class", bound=type)

#: The dataclasses that a model file can hold, by the names that they have there.
RECORDS: dict[str, type[Any]] = {}

_MAX_IDS_IN_HEADER = 100  # More load faster from arrays.
_MAX_BYTES_IN_HEADER = 2**20  # For one value. A whole safetensors header holds 100 MB at most.


class Record(NamedTuple):
    """A record as a file holds it. Migrations write these, so they need not import its class."""

    name: str
    fields: dict[str, Any]


def record(name: str) -> Callable[[Class], Class]:
    """Let model files hold a dataclass of plain data, under a name that outlasts the class's own.

    The name and the fields are part of the file format: a change to them needs a migration. A class whose
    constructor does more than keep its fields is opened by its class method ``from_fields``.
    """

    def declare(cls: Class) -> Class:
        RECORDS[name] = cls
        return cls

    return declare


def saved_fields(cls: type) -> list[str]:
    """Return the fields of a record that files hold: all but those declared with ``compare=False``."""
    return [field.name for field in dataclasses.fields(cls) if field.compare]


def pack(value: Any, name: str, arrays: Arrays) -> Any:
    """Return ``value`` as JSON data, adding its arrays to ``arrays`` under names that start with ``name``."""

    def typed(kind: str, **parts: Any) -> dict[str, Any]:
        return {"type": kind} | {key: pack(part, f"{name}.{key}", arrays) for key, part in parts.items()}

    match value:
        case np.bool_() | np.integer() | np.floating() | np.str_():
            return value.item()
        case None | bool() | int() | float() | str():
            return value
        case list():
            return [pack(item, f"{name}.{position}", arrays) for position, item in enumerate(value)]
        case Record():
            return typed("record", record=value.name, fields=value.fields)
        case tuple():
            return typed("tuple", items=list(value))
        case dict() if all(isinstance(key, str) for key in value):
            items = {key: pack(item, f"{name}[{key!r}]", arrays) for key, item in value.items()}
            return {"type": "dict", "items": items}
        case dict():
            return typed("pairs", keys=list(value), values=list(value.values()))
        case os.PathLike():
            return os.fspath(value)
        case pd.Timestamp():
            return typed("timestamp", text=value.isoformat())
        case pd.Timedelta():
            return typed("timedelta", text=value.isoformat())
        case np.ndarray() if value.dtype.kind in "biuf":
            arrays[name] = value
            return {"type": "array", "name": name}
        case np.ndarray() if value.dtype.kind in "mM":
            return typed("times", ticks=value.view(np.int64), dtype=str(value.dtype))
        case np.ndarray():
            return typed(
                "objects", items=value.ravel().tolist(), shape=value.shape, text=value.dtype.kind == "U"
            )
        case pd.RangeIndex():
            return typed("range", start=value.start, stop=value.stop, step=value.step, label=value.name)
        case pd.CategoricalIndex():
            parts = {"codes": value.codes, "categories": value.categories, "ordered": value.ordered}
            return typed("categorical", **parts, label=value.name)
        case pd.DatetimeIndex() if value.tz is not None:
            return typed("zoned", utc=value.tz_convert(None), zone=str(value.tz))
        case pd.Index() if _is_compact_text(value):
            return typed("texts", **_text_parts(value))
        case pd.Index():
            return typed("index", values=value.to_numpy(), label=value.name)
        case pd.Series():
            return typed("series", values=pd.Index(value.to_numpy()), index=value.index, label=value.name)
        case pd.DataFrame():
            columns = [pd.Index(column.array, copy=False, tupleize_cols=False) for _, column in value.items()]
            return typed("frame", values=columns, index=value.index, columns=value.columns)
        case _ if sp.issparse(value):
            rows = sp.csr_array(value)
            return typed("csr", data=rows.data, indices=rows.indices, indptr=rows.indptr, shape=rows.shape)
        case _ if value is pd.NA or value is pd.NaT:
            return None
    for declared, cls in RECORDS.items():
        if type(value) is cls:
            fields = {field: getattr(value, field) for field in saved_fields(cls)}
            return pack(Record(declared, fields), name, arrays)
    raise InputError(
        f"A model file cannot hold a {type(value).__name__} (in {name}). Use text, numbers or tuples of them."
    )


def pack_apart(value: object, name: str, arrays: Arrays) -> object:
    """Do as `pack`, and move the JSON too into an array if it is long."""
    packed = pack(value, name, arrays)
    if len(text := json.dumps(packed, separators=(",", ":"))) <= _MAX_BYTES_IN_HEADER:
        return packed
    arrays[f"{name}:json"] = np.frombuffer(text.encode(), np.uint8)
    return {"type": "json", "name": f"{name}:json"}


def _is_compact_text(values: pd.Index) -> bool:
    """Tell whether texts go into arrays. In a JSON list, blank or no values would lose their type."""
    if values.dtype == "str" and values.isna().all():
        return True
    return len(values) > _MAX_IDS_IN_HEADER and values.inferred_type == "string"


def _text_parts(values: pd.Index) -> dict[str, Any]:
    """Return the arguments of `_texts`."""
    column = pa.chunked_array(values.astype("str").to_series(index=range(len(values))))
    texts = column.cast(pa.large_string()).fill_null("")
    _, offsets, data = pa.concat_arrays([pa.array([], texts.type), *texts.chunks]).buffers()
    starts = np.frombuffer(offsets, np.int64, len(values) + 1)
    gaps = {"filled": np.packbits(values.notna(), bitorder="little")} if values.hasnans else {}
    return {"starts": starts, "utf8": np.frombuffer(data, np.uint8), "label": values.name, **gaps}


def unpack(packed: Any, arrays: Arrays) -> Any:
    """Undo `pack` and `pack_apart`."""
    if isinstance(packed, list):
        return [unpack(item, arrays) for item in packed]
    if not isinstance(packed, dict):
        return packed
    if packed["type"] == "array":
        return arrays[packed["name"]]
    if packed["type"] == "json":
        return unpack(json.loads(arrays[packed["name"]].tobytes()), arrays)
    if packed["type"] == "dict":
        return {key: unpack(item, arrays) for key, item in packed["items"].items()}
    parts = {key: unpack(part, arrays) for key, part in packed.items()}
    return _BUILDERS[parts.pop("type")](**parts)


def _objects(items: list[Any], shape: tuple[int, ...], text: bool) -> np.ndarray:
    return (np.array(items, str) if text else np.fromiter(items, object, len(items))).reshape(shape)


def _texts(starts: np.ndarray, utf8: np.ndarray, label: Any, filled: np.ndarray | None = None) -> pd.Index:
    buffers = (pa.py_buffer(array) for array in (starts, utf8, filled) if array is not None)
    texts = pa.LargeStringArray.from_buffers(len(starts) - 1, *buffers)
    texts.validate(full=True)
    return pd.Index(pd.array(texts, dtype="str"), name=label)


def _frame(values: list[pd.Index], index: pd.Index, columns: pd.Index) -> pd.DataFrame:
    return pd.DataFrame(dict(enumerate(values)), index=index, copy=False).set_axis(columns, axis=1)


def _csr(data: np.ndarray, indices: np.ndarray, indptr: np.ndarray, shape: tuple[int, int]) -> sp.csr_array:
    matrix = sp.csr_array((data, indices, indptr), shape=shape)
    matrix.check_format(full_check=True)  # Kernels trust these indices.
    return matrix


_BUILDERS: dict[str, Callable[..., object]] = {
    "record": lambda record, fields: getattr(RECORDS[record], "from_fields", RECORDS[record])(**fields),
    "tuple": lambda items: tuple(items),
    "pairs": lambda keys, values: dict(zip(keys, values, strict=True)),
    "timestamp": lambda text: pd.Timestamp(text),
    "timedelta": lambda text: pd.Timedelta(text),
    "times": lambda ticks, dtype: ticks.view(dtype),
    "objects": _objects,
    "texts": _texts,
    "range": lambda start, stop, step, label: pd.RangeIndex(start, stop, step, name=label),
    "categorical": lambda codes, categories, ordered, label: pd.CategoricalIndex(
        pd.Categorical.from_codes(codes, categories, ordered), name=label
    ),
    "zoned": lambda utc, zone: utc.tz_localize("UTC").tz_convert(zone),
    "index": lambda values, label: pd.Index(values, name=label, tupleize_cols=False),
    "series": lambda values, index, label: pd.Series(values, index=index, name=label),
    "frame": _frame,
    "csr": _csr,
}
