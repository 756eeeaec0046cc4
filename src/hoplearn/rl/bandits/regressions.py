"""The arms of a bandit, with one ridge regression each. Arms and features may be added at any time."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from hoplearn.core.errors import InputError
from hoplearn.core.memory import require_memory
from hoplearn.core.packing import record
from hoplearn.core.threads import resolve_jobs, run_threads
from hoplearn.graph.ids import as_ids, locate
from hoplearn.rl.bandits import kernels
from hoplearn.rl.bandits.prior import Prior

CELLS_AT_ONCE = 2**17


@record("arm regressions")
@dataclass
class Regressions:
    """Every arm's regression.

    Attributes
    ----------
    arms, counts
        The arms' names, and how many rewards each has received.
    roots, errors, moments
        What they have learned, as `hoplearn.rl.bandits.kernels` lays it out.
    arm_features
        A row for each arm, the columns of most variance first. An arm without features has zeros.
    prior
        What a new arm starts from.
    """

    arms: list[Any] = field(default_factory=list)
    counts: np.ndarray = field(default_factory=lambda: np.zeros(0))
    roots: np.ndarray = field(default_factory=lambda: np.zeros(0))
    errors: np.ndarray = field(default_factory=lambda: np.zeros(0))
    moments: np.ndarray = field(default_factory=lambda: np.zeros(0))
    arm_features: np.ndarray = field(default_factory=lambda: np.zeros((0, 0)))
    prior: Prior = field(default_factory=Prior)

    def __post_init__(self) -> None:
        # The kernels trust these shapes, so a file that lacks them must fail here.
        size, n_arms = len(self.prior.root), len(self.arms)
        self.roots = np.array(self.roots, float, order="C").reshape(size, n_arms, size + 1)
        self.moments = np.array(self.moments, float, order="C").reshape(n_arms, size + 1, size + 1)
        self.errors = np.array(self.errors, float, order="C").reshape(n_arms, 2)
        self.counts = np.array(self.counts, np.int64).reshape(n_arms)
        self.places = {arm: at for at, arm in enumerate(self.arms)}

    @property
    def weights(self) -> np.ndarray:
        """Features x arms."""
        return np.ascontiguousarray(self.roots[:, :, -1])

    def expected(self, contexts: np.ndarray, arms: np.ndarray) -> np.ndarray:
        """Return the expected reward of one arm in each context."""
        weights, step = self.weights.T.copy(), max(1, CELLS_AT_ONCE // len(self.roots))
        parts = (slice(start, start + step) for start in range(0, len(arms) + 1, step))
        return np.concatenate([np.vecdot(contexts[rows], weights[arms[rows]]) for rows in parts])

    def place(self, arm: Hashable) -> int:
        """Return the place of one arm, and add it if it is new."""
        if not isinstance(arm, Hashable):
            raise InputError(f"An arm's name must be text or a number, not a {type(arm).__name__}.")
        if arm not in self.places:
            self.places[arm] = int(self.locate(as_ids([arm]))[0])
        return self.places[arm]

    def locate(self, arms: pd.Index) -> np.ndarray:
        """Return the places of arms, and add those that are new."""
        codes, distinct = arms.factorize()
        if (codes < 0).any():
            raise InputError(f"The arm of row {codes.argmin() + 1:,} is missing.")
        places = locate(as_ids(self.arms), distinct) if self.arms else np.full(len(distinct), -1)
        if new := distinct[places < 0].tolist():
            _require_room(len(self.arms) + len(new), len(self.roots))
            places[places < 0] = np.arange(len(new)) + len(self.arms)
            self.counts, self.errors, self.moments, self.arm_features = (
                np.concatenate([part, np.zeros((len(new), *part.shape[1:]), part.dtype)])
                for part in (self.counts, self.errors, self.moments, self.arm_features)
            )
            self.roots = np.ascontiguousarray(np.concatenate([self.roots, self._untried(len(new))], axis=1))
            self.places |= {arm: at for at, arm in enumerate(new, len(self.arms))}
            self.arms += new
        return places[codes]

    def add_features(self, n_new: int) -> None:
        """Add features, which were zero in all that the arms have seen."""
        old, prior, size = self.roots, self.prior, len(self.roots)
        _require_room(len(self.arms), size + n_new)
        prior.weights = np.pad(prior.weights, [(0, 0), (0, n_new)])
        prior.root = np.pad(prior.root, (0, n_new))
        prior.root[size:, size:] = prior.deviation * np.eye(n_new)
        self.roots = self._untried(len(self.arms))
        self.roots[:size, :, [*range(size), -1]] = old
        new = [size] * n_new
        self.moments = np.ascontiguousarray(np.insert(np.insert(self.moments, new, 0, 1), new, 0, 2))

    def add_one(self, context: np.ndarray, length: int, arm: Hashable, reward: float) -> int:
        """Return the number of all rounds after this one, or 0 if its context, arm or reward does not fit."""
        try:
            place, reward = self.places[arm], float(reward)
        except (KeyError, TypeError, ValueError, OverflowError):
            return 0
        return kernels.learn(
            self.roots, self.errors, self.moments, self.counts, context, length, place, reward
        )

    def add(
        self,
        contexts: np.ndarray,
        arms: np.ndarray,
        rewards: np.ndarray,
        n_jobs: int | None,
        shares: np.ndarray | None,
    ) -> None:
        """Add many rounds. Arms are independent, so each may have a thread.

        Rounds that come with `shares` of a full round's weight count only after the next `solve`.
        """

        def add_to_arm(rows: np.ndarray) -> None:
            arm, rounds = int(arms[rows[0]]), np.empty((len(rows), len(self.roots) + 1))
            kernels.gather_rounds(contexts, rewards, rows, rounds)
            weights = np.ones(len(rows)) if shares is None else shares[rows]
            if weights[0] < 1:
                rounds *= np.sqrt(weights[:, None])
            moments = rounds.T @ rounds
            self.counts[arm] += len(rows)
            self.moments[arm] += moments
            self.errors[arm, 0] += weights.sum()
            if shares is None:
                self.errors[arm, 1] += kernels.learn_block(self.roots, arm, rounds, moments)

        # NumPy sorts short integers in linear time.
        order = np.argsort(arms.astype(np.min_scalar_type(len(self.arms))), kind="stable")
        groups = [rows for rows in np.split(order, np.bincount(arms).cumsum()) if len(rows)]
        run_threads(add_to_arm, groups, resolve_jobs(n_jobs) if contexts.size > CELLS_AT_ONCE else 1)

    def fade(self, share: float) -> None:
        """Keep this share of the weight of all rounds so far. That counts after the next `solve`."""
        self.moments *= share
        self.errors *= share

    def solve(self) -> None:
        """Compute every regression afresh from the prior and the moments."""
        # Rounding must not make a matrix indefinite.
        moments = self.moments * (1 + 1e-12 * np.eye(len(self.roots) + 1))
        shared, by_feature = self.prior.weights[0], self.prior.weights[1:]
        means = shared + self.arm_features[:, : len(by_feature)] @ by_feature
        roots, weights, self.errors[:, 1] = kernels.posterior(self.prior.root, means, moments)
        self.roots[:, :, :-1], self.roots[:, :, -1] = roots.transpose(2, 0, 1), weights.T

    def _untried(self, n_arms: int) -> np.ndarray:
        one = np.column_stack([self.prior.root.T, self.prior.weights[0]])
        return np.ascontiguousarray(np.repeat(one[:, None], n_arms, axis=1))


def _require_room(n_arms: int, n_features: int) -> None:
    job = f"A bandit with {n_arms:,} arms and {n_features:,} features"
    needed = 48 * n_arms * (n_features + 1) ** 2  # Two such arrays are kept, and solving takes four more.
    require_memory(needed, job, "Use fewer columns of context, or fewer arms.")
