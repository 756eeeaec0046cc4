"""The arms of a bandit, with one ridge regression each. Arms and features may be added at any time."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from hoplearn.core.errors import InputError
from hoplearn.core.memory import require_memory
from hoplearn.core.packing import record
from hoplearn.core.threads import run_ranges, run_threads
from hoplearn.graph.ids import as_ids, locate
from hoplearn.rl.bandits import kernels
from hoplearn.rl.bandits.prior import rows_by_arm

_CELLS_AT_ONCE = 2**17


@record("arm regressions")
@dataclass
class Regressions:
    """Every arm's regression.

    Attributes
    ----------
    arms, counts
        The arms' names, and how many rewards each has received.
    roots
        Their weights and uncertainties, as `hoplearn.rl.bandits.kernels` lays them out.
    prior_weights, prior_deviations
        What a new arm starts from, for each feature.
    """

    arms: list[Any] = field(default_factory=list)
    counts: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    roots: np.ndarray = field(default_factory=lambda: np.zeros(0))
    prior_weights: np.ndarray = field(default_factory=lambda: np.zeros(0))
    prior_deviations: np.ndarray = field(default_factory=lambda: np.zeros(0))

    def __post_init__(self) -> None:
        # The kernels trust these shapes, so a file that lacks them must fail here.
        size, n_arms = len(self.prior_weights), len(self.arms)
        self.roots = np.array(self.roots, float, order="C").reshape(size, n_arms, size + 1)
        self.counts = np.array(self.counts, np.int64).reshape(n_arms)
        self.positions = {arm: at for at, arm in enumerate(self.arms)}

    @property
    def weights(self) -> np.ndarray:
        """Features x arms."""
        return np.ascontiguousarray(self.roots[:, :, -1])

    def position(self, arm: Hashable) -> int:
        """Return the position of one arm, and add it if it is new."""
        if not isinstance(arm, Hashable):
            raise InputError(f"An arm's name must be text or a number, not a {type(arm).__name__}.")
        if arm not in self.positions:
            self.positions[arm] = int(self.locate(as_ids([arm]))[0])
        return self.positions[arm]

    def locate(self, arms: pd.Index) -> np.ndarray:
        """Return the positions of arms, and add those that are new."""
        codes, distinct = arms.factorize()
        if (codes < 0).any():
            raise InputError(f"The arm of row {codes.argmin() + 1:,} is missing.")
        positions = locate(as_ids(self.arms), distinct) if self.arms else np.full(len(distinct), -1)
        if new := distinct[positions < 0].tolist():
            require_room(len(self.arms) + len(new), len(self.roots))
            positions[positions < 0] = np.arange(len(new)) + len(self.arms)
            self.roots = np.ascontiguousarray(np.concatenate([self.roots, self._untried(len(new))], axis=1))
            self.counts = np.pad(self.counts, (0, len(new)))
            self.positions |= {arm: at for at, arm in enumerate(new, len(self.arms))}
            self.arms += new
        return positions[codes]

    def add_features(self, weights: np.ndarray, deviations: np.ndarray) -> None:
        """Add features with this prior. They were zero in all that the arms have seen."""
        old = self.roots
        require_room(len(self.arms), len(old) + len(weights))
        self.prior_weights = np.append(self.prior_weights, weights)
        self.prior_deviations = np.append(self.prior_deviations, deviations)
        self.roots = self._untried(len(self.arms))
        self.roots[: len(old), :, [*range(len(old)), -1]] = old

    def offered(self, available: Any) -> list[Any]:
        """Return the arms on offer as a list. None stands for all."""
        if available is None:
            listed = self.arms
        else:
            alone = isinstance(available, str) or not isinstance(available, Iterable)
            listed = [available] if alone else list(available)
            if listed and isinstance(listed[0], bool | np.bool_):
                raise InputError("Give the available arms by name, not as a mask.")
        if not listed:
            raise InputError("No arm is available. Name at least one.")
        return listed

    def mask(self, available: Any, n_rows: int) -> np.ndarray:
        """Return rows x arms, for None, for one list of arms, or for a list of arms for each row."""
        listed = self.offered(available)
        per_row = available is not None and isinstance(listed[0], list | tuple | set | np.ndarray)
        if per_row and len(listed) != n_rows:
            raise InputError(f"There are {len(listed):,} lists of available arms for {n_rows:,} contexts.")
        offers = listed if per_row else [listed]
        arms = self.offered(arm for offer in offers for arm in offer) if per_row else listed
        positions = self.locate(as_ids(arms))
        mask = np.zeros((len(offers), len(self.arms)), bool)
        mask[np.repeat(np.arange(len(offers)), list(map(len, offers))), positions] = True
        if not (some := mask.any(axis=1)).all():
            raise InputError(f"No arm is available for row {some.argmin() + 1:,}. Name at least one.")
        return np.broadcast_to(mask, (n_rows, len(self.arms)))

    def choose(
        self, contexts: np.ndarray, mask: np.ndarray, alpha: float, threads: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the available arm with the highest bound in each context, and its expected reward."""
        weights, chosen, rewards = self.weights, np.zeros(len(contexts), int), np.zeros(len(contexts))

        def choose_rows(start: int, stop: int) -> None:
            rows, expected = slice(start, stop), contexts[start:stop] @ weights
            if alpha:
                bounds = kernels.bounds_in_contexts(self.roots, contexts[rows], alpha)
                chosen[rows] = _taking_turns(np.where(mask[rows], bounds, -np.inf), start)
            else:
                chosen[rows] = best_available(expected, mask[rows])
            rewards[rows] = expected[np.arange(stop - start), chosen[rows]]

        run_ranges(choose_rows, len(contexts), threads, max(1, _CELLS_AT_ONCE // len(self.arms)))
        return chosen, rewards

    def learn(self, contexts: np.ndarray, arms: np.ndarray, rewards: np.ndarray, threads: int) -> None:
        """Add many rounds. Arms are independent, so each may have a thread."""

        def learn_arm(group: tuple[int, np.ndarray]) -> None:
            arm, rows = group
            kernels.learn_block(self.roots, contexts.take(rows, axis=0), arm, rewards[rows])
            self.counts[arm] += len(rows)

        run_threads(learn_arm, rows_by_arm(arms), threads if contexts.size > _CELLS_AT_ONCE else 1)

    def _untried(self, n_arms: int) -> np.ndarray:
        one = np.column_stack([np.diag(self.prior_deviations), self.prior_weights])
        return np.ascontiguousarray(np.repeat(one[:, None], n_arms, axis=1))


def require_room(n_arms: int, n_features: int) -> None:
    """Refuse a bandit that cannot fit in memory."""
    job = f"A bandit with {n_arms:,} arms and {n_features:,} features"
    needed = 8 * n_arms * n_features * (n_features + 1)
    require_memory(needed, job, "Use fewer columns of context, or fewer arms.")


def best_available(values: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return each row's first available arm of highest value."""
    return (values if mask.all() else np.where(mask, values, -np.inf)).argmax(axis=1)


def _taking_turns(bounds: np.ndarray, first_row: int) -> np.ndarray:
    """Return each row's best arm. Where several tie, the row's number picks among them."""
    rows, arms = np.nonzero(bounds == np.take_along_axis(bounds, bounds.argmax(axis=1)[:, None], axis=1))
    n_tied = np.bincount(rows)
    return arms[n_tied.cumsum() - n_tied + (first_row + np.arange(len(bounds))) % n_tied]
