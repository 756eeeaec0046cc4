"""A bandit's inputs as arrays, and choosing and learning for many rows at once."""

import zlib
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from hoplearn.core.errors import InputError
from hoplearn.core.threads import run_ranges, run_threads
from hoplearn.graph.ids import as_ids
from hoplearn.rl.bandits.kernels import LARGEST, deviations, learn_block
from hoplearn.rl.bandits.prior import rows_by_arm

_CELLS_AT_ONCE = 2**17


def as_vector(context: Any) -> np.ndarray | None:
    """Return a plain sequence of numbers as the kernels take it, and anything else as None."""
    if type(context) is not np.ndarray and not isinstance(context, list | tuple):
        return None
    try:
        vector = np.ascontiguousarray(context, float)
    except (TypeError, ValueError, OverflowError):
        return None
    return vector if vector.ndim == 1 else None


def listed_arms(available: Any) -> list[Any]:
    """Return the arms on offer as a list."""
    listed = (
        [available] if isinstance(available, str) or not isinstance(available, Iterable) else list(available)
    )
    if listed and isinstance(listed[0], bool | np.bool_):
        raise InputError("Give the available arms by name, not as a mask.")
    return listed


def as_rewards(rewards: Any, count: int) -> np.ndarray:
    """Return one finite float a row."""
    try:
        values = np.asarray(rewards, float)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"Rewards must be numbers ({error}).") from None
    if values.shape != (count,):
        raise InputError(f"There are {values.size:,} rewards for {count:,} arms. Give one for each row.")
    if not (usable := np.abs(values) < LARGEST).all():
        raise InputError(f"A reward must be a finite number, not {values[usable.argmin()]}.")
    return values


def allowed_arms(
    available: Any, rows: int, positions_of: Callable[[pd.Index], np.ndarray], arm_count: Callable[[], int]
) -> np.ndarray:
    """Return a rows x arms mask for None, for one list of arms, or for a list of arms for each row.

    `positions_of` may add arms, so they are counted after it has run.
    """
    if available is None:
        allowed = np.ones((1, arm_count()), bool)
    else:
        listed = listed_arms(available)
        each_row = bool(listed) and isinstance(listed[0], list | tuple | set | np.ndarray)
        if each_row and len(listed) != rows:
            raise InputError(f"There are {len(listed):,} lists of available arms for {rows:,} contexts.")
        offers = listed if each_row else [listed]
        arms = as_ids([arm for offer in offers for arm in offer])
        if arms.dtype == bool:
            raise InputError("Give the available arms by name, not as a mask.")
        positions = positions_of(arms)
        allowed = np.zeros((len(offers), arm_count()), bool)
        allowed[np.repeat(np.arange(len(offers)), list(map(len, offers))), positions] = True
    if not (some := allowed.any(axis=1)).all():
        raise InputError(f"No arm is available for row {some.argmin() + 1:,}. Name at least one.")
    return np.broadcast_to(allowed, (rows, allowed.shape[1]))


def best_columns(scores: np.ndarray, allowed: np.ndarray, first_row: int | None = None) -> np.ndarray:
    """Return each row's highest allowed column. Given the first row's number, ties take turns."""
    scores = np.where(allowed, scores, -np.inf)
    best = scores.argmax(axis=1)
    if first_row is not None:
        tied = scores == scores[np.arange(len(best)), best, None]
        rows = np.flatnonzero(tied.sum(axis=1) > 1)
        turns = (first_row + rows) % tied[rows].sum(axis=1)
        best[rows] = (tied[rows].cumsum(axis=1) > turns[:, None]).argmax(axis=1)
    return best


def best_arms(
    roots: np.ndarray, contexts: np.ndarray, allowed: np.ndarray, bonus: float, threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the allowed arm with the highest bound in each context, and its expected reward."""
    weights = np.ascontiguousarray(roots[:, :, -1])
    chosen, rewards = np.zeros(len(contexts), int), np.zeros(len(contexts))

    def choose(start: int, stop: int) -> None:
        bounds = expected = contexts[start:stop] @ weights
        if bonus:
            bounds = expected + bonus * deviations(roots, contexts[start:stop])
        chosen[start:stop] = best = best_columns(bounds, allowed[start:stop], start if bonus else None)
        rewards[start:stop] = expected[np.arange(len(best)), best]

    run_ranges(choose, len(contexts), threads, max(1, _CELLS_AT_ONCE // roots.shape[1]))
    return chosen, rewards


def learn_many(
    roots: np.ndarray,
    counts: np.ndarray,
    contexts: np.ndarray,
    arms: np.ndarray,
    rewards: np.ndarray,
    threads: int,
) -> None:
    """Add many observations. Arms are independent, so each may have a thread."""

    def learn(group: tuple[int, np.ndarray]) -> None:
        arm, rows = group
        learn_block(roots, counts, contexts.take(rows, axis=0), arm, rewards[rows])

    run_threads(learn, rows_by_arm(arms), threads if contexts.size > _CELLS_AT_ONCE else 1)


def checksum(arms: Any, rewards: np.ndarray) -> int:
    """Return a number that identifies a run of arms and rewards, however the arms are named."""
    pattern = pd.factorize(arms)[0].astype("<i4")
    return zlib.crc32(pattern.tobytes(), zlib.crc32(rewards.astype("<f8").tobytes()))
