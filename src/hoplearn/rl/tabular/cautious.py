"""A Q-table from a log: value iteration on the logged steps, with a lower confidence bound on each value."""

import math
from typing import TYPE_CHECKING

import numpy as np
import scipy.sparse as sp

from hoplearn.envs.discretizer import Discretizer, field_sizes, to_fields
from hoplearn.rl.logs.learning import LogEnv, LogLearner
from hoplearn.rl.logs.steps import Steps
from hoplearn.rl.tabular.learner import SparseRows
from hoplearn.rl.updates import greedy_actions

if TYPE_CHECKING:
    from hoplearn.rl.logs.simulation import Choose

#: Standard errors that are taken off each value. The more, the closer a policy keeps to the logged one.
CAUTIONS = (0.0, 0.5, 1.0, 2.0, 4.0, 16.0)
_MAX_SWEEPS, _TOLERANCE = 1_000, 1e-7


class CautiousTable(LogLearner[SparseRows]):
    """Each of its steps solves the log at the next of the `CAUTIONS`. Unlogged actions are never chosen."""

    def __init__(self, env: LogEnv, discretizer: Discretizer, discount: float, seed: int) -> None:
        super().__init__(env, seed, len(CAUTIONS), first=1, gap=1)
        self._env, self._bins, self._discount = env, to_fields(discretizer.bins), discount
        self._shape = discretizer.n_states, len(env.fields.choices[0])
        self._caution = CAUTIONS[0]
        #: For states that the log lacks.
        self.usual_action = int(np.bincount(env.whole.choices[:, 0]).argmax())

    def learn(self, steps: int, episodes: int) -> None:
        self._caution = CAUTIONS[self.steps]
        self.steps += 1

    def policy(self) -> SparseRows:
        """Return the table of all episodes. Every state that it lacks is one in which it may get stuck."""
        return self._solve(self._env.whole)

    def chooser(self) -> "Choose":
        table, usual = self._solve(self._env.training).dense, self.usual_action
        return lambda states, masks: greedy_actions(table[self._rows(states)], masks, usual)[:, None]

    def diagnostics(self) -> dict[str, float]:
        return {"caution": self._caution}

    def _rows(self, states: np.ndarray) -> np.ndarray:
        places = [
            column.astype(int) if isinstance(bins, range) else np.searchsorted(bins, column, side="right")
            for bins, column in zip(self._bins, states.T, strict=True)
        ]
        return np.ravel_multi_index(places, field_sizes(self._bins))

    def _solve(self, steps: Steps) -> SparseRows:
        rows = steps.usable
        used, states = np.unique(self._rows(steps.states[rows]), return_inverse=True)
        shape, following = (len(used), self._shape[1]), self._rows(steps.next_states[rows])
        following = np.where(np.isin(following, used), np.searchsorted(used, following), len(used))
        pairs = np.ravel_multi_index((states, steps.choices[rows, 0]), shape)
        weights = self._discount * ~steps.terminated[rows]
        counts = np.bincount(pairs, minlength=math.prod(shape))
        rewards = np.bincount(pairs, steps.rewards[rows] / counts[pairs], len(counts))
        moves = sp.csr_array((weights / counts[pairs], (pairs, following)), (len(counts), len(used) + 1))
        penalties, values = np.where(counts, 0, np.inf), np.zeros(len(used) + 1)
        tie = _TOLERANCE * (np.abs(rewards).max() or 1)  # Of equal actions, the more usual one wins.
        for sweep in range(_MAX_SWEEPS):
            q_values = rewards + moves @ values
            if sweep % 10 == 0:
                errors = steps.rewards[rows] + weights * values[following] - q_values[pairs]
                noise = np.sqrt(errors @ errors / max(len(rows) - np.count_nonzero(counts), 1))
                penalties = np.where(counts, (self._caution * noise + tie) / np.sqrt(counts.clip(1)), np.inf)
            # The penalty decides only the choice. If it were carried back, ending early would look good.
            chosen = (q_values - penalties).reshape(shape).argmax(axis=1)
            best = q_values.reshape(shape)[np.arange(len(used)), chosen]
            values, before = np.append(best, best.min()), values  # An unknown state is as bad as the worst.
            if sweep > 10 and np.abs(values - before).max() <= _TOLERANCE * np.abs(values).max():
                break
        return SparseRows(self._shape[0], used.astype(np.int32), (q_values - penalties).reshape(shape))
