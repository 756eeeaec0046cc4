"""Gymnasium spaces as plain values, and their observations as flat rows of numbers."""

from typing import Any

import numpy as np
import pandas as pd
from gymnasium import spaces

from hoplearn.core.compiled import kernel
from hoplearn.core.errors import InputError

_MOST_LISTED = 1_000_000


def describe(space: spaces.Space) -> dict[str, Any]:
    """Return a description of `space` that a model file can hold."""
    match space:
        case spaces.Discrete():
            return {"type": "Discrete", "n": int(space.n), "start": int(space.start)}
        case spaces.MultiDiscrete():
            return {"type": "MultiDiscrete", "n": space.nvec, "start": space.start}
        case spaces.MultiBinary():
            return {"type": "MultiBinary", "shape": list(space.shape)}
        case spaces.Box():
            return {"type": "Box", "low": space.low, "high": space.high}
        case spaces.Tuple():
            return {"type": "Tuple", "parts": [describe(part) for part in space]}
        case spaces.Dict():
            parts = [describe(part) for part in space.values()]
            return {"type": "Dict", "keys": list(space.keys()), "parts": parts}
    return {"type": type(space).__name__}


def build(description: dict[str, Any]) -> spaces.Space:
    """Return the space that `describe` described."""
    parts = [build(part) for part in description.get("parts", [])]
    match description["type"]:
        case "Discrete":
            return spaces.Discrete(description["n"], start=description["start"])
        case "MultiDiscrete":
            return spaces.MultiDiscrete(description["n"], start=description["start"])
        case "MultiBinary":
            return spaces.MultiBinary(description["shape"])
        case "Box":
            low = description["low"]
            return spaces.Box(low, description["high"], dtype=low.dtype)
        case "Tuple":
            return spaces.Tuple(parts)
        case "Dict":
            return spaces.Dict(list(zip(description["keys"], parts, strict=True)))
    raise _unsupported(description["type"])


def outline(description: dict[str, Any]) -> str:
    """Return the type and sizes of a described space: what an agent depends on."""
    kind = description["type"]
    parts = [outline(part) for part in description.get("parts", [])]
    if "keys" in description:
        parts = sorted(map("{}: {}".format, description["keys"], parts))
    if "n" in description:
        parts = [str(np.asarray(description["n"]).tolist())]
        if np.any(description["start"]):
            parts.append(f"start={np.asarray(description['start']).tolist()}")
    if kind in ("Box", "MultiBinary"):
        parts = [str(size) for size in description.get("shape") or description["low"].shape]
    return f"{kind}({', '.join(parts)})"


def bounds(space: spaces.Space) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the lowest and highest value of each number of `numbers`, and whether it is whole."""
    match space:
        case spaces.Tuple() | spaces.Dict():
            parts = space.values() if isinstance(space, spaces.Dict) else space
            low, high, whole = map(np.concatenate, zip(*map(bounds, parts), strict=True))
            return low, high, whole
        case spaces.Discrete():
            low, high = np.asarray(space.start), np.asarray(space.start + space.n - 1)
        case spaces.MultiDiscrete():
            low, high = space.start, space.start + space.nvec - 1
        case spaces.MultiBinary():
            low, high = np.zeros(space.shape), np.ones(space.shape)
        case spaces.Box():
            low, high = space.low, space.high
        case _:
            raise _unsupported(type(space).__name__)
    whole = np.full(low.size, np.dtype(space.dtype).kind != "f")
    return low.astype(float).ravel(), high.astype(float).ravel(), whole


def numbers(space: spaces.Space, observation: Any) -> np.ndarray:
    """Return an observation as a flat float64 array, with one number for a discrete part."""
    if isinstance(space, spaces.Tuple):
        parts = [numbers(*pair) for pair in zip(space.spaces, observation, strict=True)]
    elif isinstance(space, spaces.Dict):
        parts = [numbers(part, observation[key]) for key, part in space.items()]
    else:
        return np.array(observation, dtype=float).ravel()
    return np.concatenate(parts)


def from_numbers(space: spaces.Space, row: np.ndarray) -> Any:
    """Undo `numbers`."""
    if not isinstance(space, spaces.Tuple | spaces.Dict):
        is_whole = not isinstance(space, spaces.Box) and not (row % 1).any()
        return (row.astype(int) if is_whole else row).reshape(space.shape or ())
    parts = list(space.values() if isinstance(space, spaces.Dict) else space)
    pieces = np.split(row, np.cumsum([len(bounds(part)[0]) for part in parts])[:-1])
    values = tuple(map(from_numbers, parts, pieces))
    return dict(zip(space.keys(), values, strict=True)) if isinstance(space, spaces.Dict) else values


def field_names(space: spaces.Space, name: str = "") -> list[str]:
    """Name each of the `numbers`: by a Dict's keys, and otherwise by position."""
    if isinstance(space, spaces.Dict):
        return [
            field
            for key, part in space.items()
            for field in field_names(part, f"{name}_{key}" if name else str(key))
        ]
    size = len(bounds(space)[0])
    return [name or "state"] if size == 1 else [f"{name or 'field'}_{at}" for at in range(size)]


def listed_observations(space: spaces.Space) -> pd.DataFrame | None:
    """Return the `numbers` of every observation, the last varying fastest, or None if there are too many."""
    low, high, whole = bounds(space)
    if not whole.all() or np.log(high - low + 1).sum() > np.log(_MOST_LISTED + 0.5):
        return None
    rows = np.indices((high - low + 1).astype(int)).reshape(len(low), -1).T + low.astype(int)
    return pd.DataFrame(rows, columns=field_names(space))


class ObservationChecker:
    """Turn a caller's observation into `numbers`, refusing one that the space cannot hold."""

    def __init__(self, space: spaces.Space) -> None:
        self.space = space
        low, high, whole = bounds(space)
        self._whole = whole
        # Many environments overshoot the bounds of their continuous fields, so those may.
        largest = np.finfo(float).max
        self._low, self._high = np.where(whole, low, -largest), np.where(whole, high, largest)

    def __call__(self, observation: Any) -> np.ndarray:
        try:
            row = numbers(self.space, observation)
        except (TypeError, ValueError, KeyError, IndexError):
            row = np.empty(0)
        if row.size != len(self._low) or not _fits(row, self._low, self._high, self._whole):
            raise InputError(
                f"This agent takes one finite observation from {outline(describe(self.space))}, "
                f"and got {observation!r:.80}. Pass what its own environment's reset or step gave."
            )
        return row


@kernel
def _fits(row: np.ndarray, low: np.ndarray, high: np.ndarray, whole: np.ndarray) -> bool:
    for field, value in enumerate(row):
        if not low[field] <= value <= high[field] or (whole[field] and value % 1):
            return False
    return True


def _unsupported(kind: str) -> InputError:
    return InputError(
        f"Observations of type {kind} are not supported here. Wrap the environment so that it "
        "gives Discrete, MultiDiscrete, MultiBinary or Box observations, or a Tuple or Dict of them."
    )
