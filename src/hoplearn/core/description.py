"""What a model file holds, told without building the model."""

from pathlib import Path
from typing import Any

from hoplearn.core.files import PathLike
from hoplearn.core.modelfile import damaged, read_model_file
from hoplearn.core.packing import unpack

_MOST_NAMES = 50


def describe_model(path: PathLike) -> dict[str, Any]:
    """Return a model's kind, its parameters and the small facts that it learned."""
    header, arrays = read_model_file(path)
    try:
        parameters = {name: _brief(unpack(value, arrays)) for name, value in header["parameters"].items()}
        state = {name: unpack(value, arrays) for name, value in header["state"].items() if name[0] != "_"}
    except Exception as error:  # The checksum held, but the content is not what hoplearn writes.
        raise damaged(path) from error
    facts = {"kind": header["kind"], "format": header["format"], "bytes": Path(path).stat().st_size}
    learned = {name.rstrip("_"): _brief(value) for name, value in state.items() if name.endswith("_")}
    return facts | {"parameters": parameters} | {name: learned[name] for name in learned if name not in facts}


def _brief(value: Any) -> Any:
    """Keep plain values and short lists; of anything larger, give the size."""
    if isinstance(value, dict):
        plain = {key: item for key, item in value.items() if isinstance(item, str | int | float)}
        return plain if 0 < len(plain) <= 12 else f"{len(value):,} entries"
    shape: tuple[int, ...] = (len(value),) if isinstance(value, list | tuple) else getattr(value, "shape", ())
    if len(shape) == 1 and shape[0] <= _MOST_NAMES:
        items = value.tolist() if hasattr(value, "tolist") else list(value)
        if all(isinstance(item, str | int) for item in items) or len(items) < 5:
            return list(map(_brief, items))
    return " x ".join(f"{size:,}" for size in shape) + " values" if shape else value
