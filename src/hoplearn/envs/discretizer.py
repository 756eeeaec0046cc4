"""Bins that map an observation to a row of a Q-table."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from hoplearn.core.compiled import kernel
from hoplearn.core.errors import InputError
from hoplearn.envs.spaces import bounds, tamed

#: The most values that a Q-table may hold.
MAX_TABLE_VALUES = 50_000_000
#: Automatic bins aim at this many combinations of the continuous fields.
_TARGET_STATES = 12_000
_MAX_BINS = 24
#: A declared bound beyond this stands for "unbounded".
_HUGE = 1e6
#: A whole-numbered field with a wider range is a count or a measure, and is binned too.
_MAX_WHOLE_VALUES = 1e9

Bins = int | Sequence[int | Sequence[float]] | None


class Discretizer(NamedTuple):
    """How a table sees observations: the numbers that ``discretize`` reads, and how many rows there are."""

    bins: np.ndarray
    n_states: int


class Binning(NamedTuple):
    """A table's bins in plain terms, for export. The ``fields`` are those that `from_fields` takes."""

    names: Sequence[str]
    fields: Sequence[range | np.ndarray]
    #: An observation's numbers x the fields, unless those are the numbers themselves.
    weights: np.ndarray | None = None


@kernel
def discretize(bins: np.ndarray, observation: np.ndarray) -> int:
    """Return the row of an observation; the last field varies fastest.

    For each field `bins` holds its number of bins, then its lowest whole value, or else NaN
    and its inner edges.
    """
    state_index = position = 0
    for field in range(len(observation)):
        count, lowest = int(bins[position]), bins[position + 1]
        position += 2
        if np.isnan(lowest):
            index = 0
            for edge in range(count - 1):
                index += observation[field] >= bins[position + edge]
            position += count - 1
        else:
            index = min(max(int(observation[field] - lowest), 0), count - 1)
        state_index = state_index * count + index
    return state_index


def field_sizes(fields: Sequence[range | np.ndarray]) -> list[int]:
    """Return the number of bins of each field: a range of whole values, or an array of inner edges."""
    return [len(field) + (not isinstance(field, range)) for field in fields]


def from_fields(fields: Sequence[range | np.ndarray]) -> Discretizer:
    """Return the bins with, for each field, a range of whole values or an array of inner edges."""
    parts = [
        [len(field), field.start] if isinstance(field, range) else [len(field) + 1, np.nan, *field]
        for field in fields
    ]
    return Discretizer(np.concatenate(parts, dtype=float), math.prod(int(part[0]) for part in parts))


def to_fields(bins: np.ndarray) -> list[range | np.ndarray]:
    """Undo `from_fields`."""
    fields: list[range | np.ndarray] = []
    while len(bins):
        count, lowest = int(bins[0]), bins[1]
        end = count + 1 if np.isnan(lowest) else 2
        fields.append(bins[2:end] if np.isnan(lowest) else range(int(lowest), int(lowest) + count))
        bins = bins[end:]
    return fields


def from_space(
    space: spaces.Space, bins: Bins = None, sample: Callable[[], np.ndarray] | None = None
) -> Discretizer:
    """Return bins for any space: one for each discrete value, and equal ones for the rest.

    Parameters
    ----------
    space : gymnasium.Space
    bins : int or sequence, optional
        The number of equal bins for every continuous field, or for each in turn a number or a
        list of inner edges.
    sample : callable, optional
        Returns observations as rows, to give unbounded fields a range.
    """
    low, high, whole = bounds(space)
    continuous = np.flatnonzero(~whole | (high - low > _MAX_WHOLE_VALUES))
    fields: list[Any] = [
        None if field in continuous else range(int(low[field]), int(high[field]) + 1)
        for field in range(len(low))
    ]
    seen = None
    for field, choice in zip(continuous, _per_field(bins, len(continuous)), strict=True):
        if np.ndim(choice):
            fields[field] = np.asarray(choice, dtype=float)
            continue
        ends = np.array([low[field], high[field]])
        if sample is not None and (abs(ends) >= _HUGE).any():
            seen = tamed(sample()) if seen is None else seen
            ends = np.where(abs(ends) < _HUGE, ends, np.quantile(seen[:, field], [0.002, 0.998]))
        fields[field] = np.linspace(ends[0], ends[1], choice + 1)[1:-1]
    return from_fields(fields)


def _per_field(bins: Any, n_fields: int) -> list[Any]:
    if n_fields == 0:
        return []
    if bins is None:
        # An even number puts an edge at the middle, where the best action often changes.
        bins = min(max(2 * int(_TARGET_STATES ** (1 / n_fields) / 2), 2), _MAX_BINS)
    choices = [bins] * n_fields if np.isscalar(bins) else list(bins)
    if len(choices) != n_fields or not all(map(_is_valid, choices)):
        raise InputError(
            f"bins={bins!r} does not fit the {n_fields} continuous fields of the observation. Give one whole "
            "number above 0, or for each field a number or a list of bin edges in ascending order."
        )
    return choices


def _is_valid(choice: Any) -> bool:
    if np.ndim(choice):
        return bool(np.isfinite(choice).all() and (np.diff(choice) > 0).all())
    return isinstance(choice, int | np.integer) and bool(choice > 0)
