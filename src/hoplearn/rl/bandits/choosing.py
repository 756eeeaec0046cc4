"""From the arms' values to the arms shown: those on offer, several positions, and random choices."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from hoplearn.core.errors import InputError, check_count
from hoplearn.core.threads import resolve_jobs, run_ranges
from hoplearn.graph.ids import as_ids
from hoplearn.rl.bandits import kernels
from hoplearn.rl.bandits.regressions import CELLS_AT_ONCE, Regressions

# This many rows of a batch share out their exploration.
_ROWS_TOGETHER = 4096


def _offered_arms(regressions: Regressions, available: Any) -> list[Any]:
    """Return the arms on offer as a list. None stands for all."""
    if available is None:
        listed = regressions.arms
    else:
        alone = isinstance(available, str) or not isinstance(available, Iterable)
        listed = [available] if alone else list(available)
        if listed and isinstance(listed[0], bool | np.bool_):
            raise InputError("Give the available arms by name, not as a mask.")
    if not listed:
        raise InputError("No arm is available. Name at least one.")
    return listed


def offer_mask(regressions: Regressions, available: Any, n_rows: int) -> np.ndarray:
    """Return rows x arms, for None, for one list of arms, or for a list of arms for each row."""
    listed = _offered_arms(regressions, available)
    per_row = available is not None and isinstance(listed[0], list | tuple | set | np.ndarray)
    if per_row and len(listed) != n_rows:
        raise InputError(f"There are {len(listed):,} lists of available arms for {n_rows:,} contexts.")
    offers = listed if per_row else [listed]
    arms = _offered_arms(regressions, (arm for offer in offers for arm in offer)) if per_row else listed
    places = regressions.locate(as_ids(arms))
    mask = np.zeros((len(offers), len(regressions.arms)), bool)
    mask[np.repeat(np.arange(len(offers)), list(map(len, offers))), places] = True
    if not (some := mask.any(axis=1)).all():
        raise InputError(f"No arm is available for row {some.argmin() + 1:,}. Name at least one.")
    return np.broadcast_to(mask, (n_rows, len(regressions.arms)))


def choose_one(
    regressions: Regressions, context: np.ndarray, available: Any, positions: int | None, alpha: float
) -> tuple[list[Any], np.ndarray]:
    """Return the arms on offer, and one row with the places among them of those with the highest bounds."""
    offered = {regressions.place(arm): arm for arm in _offered_arms(regressions, available)}
    places, chosen = np.array([*offered]), _empty_positions(1, positions, len(offered))
    bounds = kernels.bounds_of_arms(regressions.roots, regressions.errors, context, alpha, places)
    kernels.fill_positions(bounds, 0, chosen[0])
    return [*offered.values()], chosen


def choose_rows(
    regressions: Regressions,
    contexts: np.ndarray,
    mask: np.ndarray,
    positions: int | None,
    alpha: float,
    n_jobs: int | None,
) -> np.ndarray:
    """Return rows x positions: the available arms of highest bound, and -1 where too few are on offer."""
    weights, chosen = regressions.weights, _empty_positions(len(contexts), positions, mask.shape[1])

    def choose(start: int, stop: int) -> None:
        rows, roots, errors = slice(start, stop), regressions.roots, regressions.errors
        if alpha == 0:
            chosen[rows] = best_available(contexts[rows] @ weights, mask[rows], chosen.shape[1])
        else:
            kernels.explore_rows(roots, errors, contexts[rows], mask[rows].copy(), alpha, start, chosen[rows])

    size = _ROWS_TOGETHER if np.isnan(alpha) else max(1, CELLS_AT_ONCE // mask.shape[1])
    run_ranges(choose, len(contexts), resolve_jobs(n_jobs), size)
    return chosen


def _empty_positions(n_rows: int, positions: int | None, n_arms: int) -> np.ndarray:
    if positions is not None:
        check_count("positions", positions)
    return np.empty((n_rows, min(positions or 1, n_arms)), np.int64)


def best_available(values: np.ndarray, mask: np.ndarray, positions: int = 1) -> np.ndarray:
    """Return rows x positions: the available arms of highest value, and -1 where too few are on offer."""
    values = values if mask.all() else np.where(mask, values, -np.inf)
    if positions == 1:
        return values.argmax(axis=1)[:, None]
    best = np.argsort(-values, axis=1, kind="stable")[:, :positions]
    return np.where(np.take_along_axis(mask, best, axis=1), best, -1)


def randomize(
    chosen: np.ndarray, mask: np.ndarray, epsilon: float, random: np.random.Generator
) -> np.ndarray:
    """Give each row, with the chance `epsilon`, different arms drawn at random instead (epsilon-greedy).

    Returns the propensities: the chance that each arm now in `chosen` had of being in its position.
    """
    preferred, rows = chosen.copy(), np.flatnonzero(random.random(len(chosen)) < epsilon)
    if len(rows):
        chosen[rows] = best_available(random.random((len(rows), mask.shape[1])), mask[rows], chosen.shape[1])
    chances = epsilon / mask.sum(axis=1, keepdims=True) + (1 - epsilon) * (chosen == preferred)
    return np.where(chosen >= 0, chances, np.nan)
