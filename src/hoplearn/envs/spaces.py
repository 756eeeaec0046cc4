"""Gymnasium spaces as plain values, and their observations as flat rows of numbers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from gymnasium import spaces

from hoplearn.core.compiled import kernel
from hoplearn.core.errors import InputError
from hoplearn.core.packing import record

if TYPE_CHECKING:
    from hoplearn.io.tables import Table

MAX_LISTED = 1_000_000


@record("space")
@dataclass(frozen=True, eq=False)
class SpaceRecord:
    """A space as a model file holds it: the limits of its values, or its parts. Of others, only the type."""

    type: str
    low: np.ndarray = field(default_factory=lambda: np.empty(0))
    high: np.ndarray = field(default_factory=lambda: np.empty(0))
    parts: Sequence["SpaceRecord"] = ()
    keys: Sequence[str] = ()

    @staticmethod
    def of(space: spaces.Space) -> "SpaceRecord":
        """Describe a space."""
        match space:
            case spaces.Discrete():
                return SpaceRecord("Discrete", np.array(space.start), np.array(space.start + space.n - 1))
            case spaces.MultiDiscrete():
                return SpaceRecord("MultiDiscrete", space.start, space.start + space.nvec - 1)
            case spaces.MultiBinary():
                return SpaceRecord("MultiBinary", np.zeros(space.shape, int), np.ones(space.shape, int))
            case spaces.Box():
                return SpaceRecord("Box", space.low, space.high)
            case spaces.Tuple():
                return SpaceRecord("Tuple", parts=[*map(SpaceRecord.of, space)])
            case spaces.Dict():
                return SpaceRecord("Dict", parts=[*map(SpaceRecord.of, space.values())], keys=[*space.keys()])
        return SpaceRecord(type(space).__name__)

    def build(self) -> spaces.Space:
        """Undo `of`."""
        parts = [part.build() for part in self.parts]
        match self.type:
            case "Discrete":
                return spaces.Discrete(int(self.high - self.low + 1), start=int(self.low))
            case "MultiDiscrete":
                return spaces.MultiDiscrete(self.high - self.low + 1, start=self.low)
            case "MultiBinary":
                return spaces.MultiBinary(self.low.shape)
            case "Box":
                return spaces.Box(self.low, self.high, dtype=self.low.dtype.type)
            case "Tuple":
                return spaces.Tuple(parts)
            case "Dict":
                return spaces.Dict(list(zip(self.keys, parts, strict=True)))
        raise _unsupported(self.type)

    def key_order(self) -> list[str]:
        """Return the keys of every Dict in it, which decide the order of an observation's `numbers`."""
        return [*self.keys, *(key for part in self.parts for key in part.key_order())]

    def __str__(self) -> str:
        """Return the type and the sizes, which are all that an agent depends on."""
        sizes = [str(part) for part in self.parts]
        if self.type == "Dict":
            sizes = sorted(f"{key}: {size}" for key, size in zip(self.keys, sizes, strict=True))
        elif self.type in ("Box", "MultiBinary"):
            sizes = [str(size) for size in self.low.shape]
        elif self.type in ("Discrete", "MultiDiscrete"):
            sizes = [str((self.high - self.low + 1).tolist())]
            if self.low.any():
                sizes.append(f"start={self.low.tolist()}")
        return f"{self.type}({', '.join(sizes)})"

    def bounds(self) -> "Bounds":
        """Return the limits of each of an observation's `numbers`."""
        if self.parts:
            return Bounds(*map(np.concatenate, zip(*(part.bounds() for part in self.parts), strict=True)))
        if not self.low.size:
            raise _unsupported(self.type)
        whole = np.full(self.low.size, self.low.dtype.kind != "f")
        return Bounds(self.low.astype(float).ravel(), self.high.astype(float).ravel(), whole)


class Bounds(NamedTuple):
    """The lowest and the highest value of each field, and whether its values are whole."""

    low: np.ndarray
    high: np.ndarray
    whole: np.ndarray


def bounds(space: spaces.Space) -> Bounds:
    """Return the limits of each of an observation's `numbers`."""
    return SpaceRecord.of(space).bounds()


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
    pieces = np.split(row, np.cumsum([len(bounds(part).low) for part in parts])[:-1])
    values = tuple(map(from_numbers, parts, pieces))
    return dict(zip(space.keys(), values, strict=True)) if isinstance(space, spaces.Dict) else values


def batch_numbers(space: spaces.Space, given: Any) -> np.ndarray | None:
    """Return the `numbers` of a batch of observations as rows, or None if this is no batch.

    A batch is a list of observations or an array with one more axis. For a Tuple or a Dict, it may also
    be a tuple or a dict of batches, as Gymnasium's vector environments give.
    """
    if not isinstance(space, spaces.Tuple | spaces.Dict):
        array, shape = np.asarray(given, float), space.shape or ()
        is_batch = array.ndim > len(shape) and array.shape[1:] == shape
        return array.reshape(len(array), math.prod(shape)) if is_batch else None
    if isinstance(given, list | np.ndarray):
        return np.array([numbers(space, one) for one in given]).reshape(len(given), len(bounds(space).low))
    parts = space.items() if isinstance(space, spaces.Dict) else enumerate(space)
    columns = [rows for key, part in parts if (rows := batch_numbers(part, given[key])) is not None]
    return np.hstack(columns) if len(columns) == len(space) else None


class Flattener:
    """Turns rows of `numbers` into a network's float32 inputs, as ``gymnasium.spaces.flatten`` would.

    Attributes
    ----------
    fields, categories : ndarray
        For each input: the field that it reads, and the value that it flags, or NaN if it is a copy.
    """

    def __init__(self, space: spaces.Space) -> None:
        columns = self._columns(SpaceRecord.of(space))
        self.fields = np.repeat(np.arange(len(columns)), [*map(len, columns)])
        self.categories = np.concatenate(columns)
        self._is_copy = np.isnan(self.categories)
        self.has_categories = not self._is_copy.all()

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        if not self.has_categories:
            return rows.astype(np.float32)
        read = rows.take(self.fields, axis=1)
        return np.where(self._is_copy, read, read == self.categories).astype(np.float32)

    @classmethod
    def _columns(cls, space: SpaceRecord) -> list[np.ndarray]:
        if space.parts:
            return [column for part in space.parts for column in cls._columns(part)]
        if space.type in ("Discrete", "MultiDiscrete"):
            return [np.arange(low, high + 1) for low, high, _ in zip(*space.bounds(), strict=True)]
        return [np.full(1, np.nan)] * space.low.size


def tamed(rows: np.ndarray) -> np.ndarray:
    """Return observations with each wild number, such as a sensor's glitch, at its field's median.

    A number is wild if it lies 100 times as far from the median as 95% of its field's do.
    """
    middle = np.median(rows, axis=0)
    distances = np.abs(rows - middle)
    usual = np.quantile(distances, 0.95, axis=0)
    return np.where((distances > 100 * usual) & (usual > 0), middle, rows)


def field_names(space: spaces.Space, name: str = "") -> list[str]:
    """Name each of the `numbers`: by a Dict's keys, and otherwise by position."""
    if isinstance(space, spaces.Dict):
        prefix = f"{name}_" if name else ""
        return [inner for key, part in space.items() for inner in field_names(part, f"{prefix}{key}")]
    size = len(bounds(space).low)
    return [name or "state"] if size == 1 else [f"{name or 'field'}_{at}" for at in range(size)]


def read_fields(table: "Table", names: Sequence[str], by_name: bool = True) -> np.ndarray:
    """Return the `numbers` of the observations in a user's table, from columns of these names or in order."""
    from hoplearn.io.schema import Role, find_columns

    if by_name and table.has_header:
        columns = find_columns(table, [Role(name, (), "number", False, choose=None) for name in names])
        if absent := [name for name in names if name not in columns]:
            raise table.error(f"there is no column {absent[0]!r}. An observation has {', '.join(names)}.")
        return table.matrix(columns[name] for name in names)
    if table.width != len(names):
        raise table.error(f"an observation has {len(names)} numbers, not {table.width}.")
    return table.matrix()


def listed_observations(space: spaces.Space) -> pd.DataFrame | None:
    """Return the `numbers` of every observation, the last varying fastest, or None if there are too many."""
    low, high, whole = bounds(space)
    if not whole.all() or np.log(high - low + 1).sum() > np.log(MAX_LISTED + 0.5):
        return None
    rows = np.indices((high - low + 1).astype(int)).reshape(len(low), -1).T + low.astype(int)
    return pd.DataFrame(rows, columns=field_names(space))


class ObservationChecker:
    """Turn a caller's observation into `numbers`, refusing one that the space cannot hold."""

    def __init__(self, space: spaces.Space) -> None:
        self.space, self._shape = space, space.shape
        low, high, whole = bounds(space)
        self._whole = whole
        # Many environments overshoot the bounds of their continuous fields, so those may.
        largest = float(np.finfo(np.float32).max)
        self._low, self._high = np.where(whole, low, -largest), np.where(whole, high, largest)

    def __call__(self, observation: Any) -> np.ndarray:
        try:
            row = numbers(self.space, observation)
        except (TypeError, ValueError, KeyError, IndexError):
            row = np.empty(0)
        if row.size != len(self._low) or not _fits(row, self._low, self._high, self._whole):
            raise InputError(
                f"This agent takes one finite observation from {SpaceRecord.of(self.space)}, "
                f"and got {observation!r:.80}. Pass what its own environment's reset or step gave."
            )
        return row

    def batch(self, given: Any) -> np.ndarray | None:
        """Return a row for each observation of a batch, or None if this is no batch. See `batch_numbers`.

        A DataFrame has the `numbers` as columns: by their `field_names` if it has those, or else in order.
        """
        if isinstance(given, int) or (isinstance(given, np.ndarray) and given.shape == self._shape):
            return None
        rows: np.ndarray | None
        if isinstance(given, pd.DataFrame):
            rows = self._from_frame(given)
        else:
            try:
                if (rows := batch_numbers(self.space, given)) is None:
                    return None
            except (TypeError, ValueError, LookupError):
                return None
        fits = (self._low <= rows) & (rows <= self._high) & (~self._whole | (rows == np.floor(rows)))
        if not fits.all():
            at = fits.all(axis=1).argmin()
            raise InputError(
                f"Observation {at} of the batch is not a finite one from {SpaceRecord.of(self.space)}: "
                f"{rows[at].tolist()!r:.80}."
            )
        return rows

    def _from_frame(self, frame: pd.DataFrame) -> np.ndarray:
        names = field_names(self.space)
        if [*frame] != names and set(names) <= set(frame):
            frame = frame[names]
        # A Dict is read by key only.
        if frame.shape[1] != len(names) or (isinstance(self.space, spaces.Dict) and [*frame] != names):
            raise InputError(f"A table of observations needs the columns {', '.join(names)}.")
        try:
            return np.ascontiguousarray(frame.to_numpy(float, na_value=np.nan))
        except (TypeError, ValueError) as error:
            raise InputError(f"A table of observations holds numbers only: {error}.") from error


@kernel
def _fits(row: np.ndarray, low: np.ndarray, high: np.ndarray, whole: np.ndarray) -> bool:
    for at, value in enumerate(row):
        if not low[at] <= value <= high[at] or (whole[at] and value % 1):
            return False
    return True


def _unsupported(kind: str) -> InputError:
    return InputError(
        f"Observations of type {kind} are not supported here. Wrap the environment so that it "
        "gives Discrete, MultiDiscrete, MultiBinary or Box observations, or a Tuple or Dict of them."
    )
