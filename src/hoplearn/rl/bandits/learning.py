"""When a bandit estimates its prior again, and how it forgets.

Both happen at round numbers that are fixed in advance, so that a batch ends as single updates would. The
prior is estimated each time the rounds have doubled. Old rounds fade in eight steps per half-life.
"""

from dataclasses import dataclass

import numpy as np

from hoplearn.core.errors import check_number
from hoplearn.rl.bandits.prior import estimate_prior
from hoplearn.rl.bandits.regressions import Regressions

_FIRST_REFIT = 32
_STEPS_PER_HALF_LIFE = 8
_VALIDATION_SHARE = 0.2


@dataclass
class Learning:
    """Adds rounds to the regressions. `penalty` and `online` are for `estimate_prior`."""

    regressions: Regressions
    half_life: float | None
    penalty: float | None
    online: bool
    n_jobs: int | None

    def __post_init__(self) -> None:
        self._step, self._kept_per_step = 2**62, 1.0
        if self.half_life is not None:
            check_number("half_life", self.half_life, at_least=1, below=1e18)
            self._step = max(1, int(self.half_life / _STEPS_PER_HALF_LIFE))
            self._kept_per_step = 0.5 ** (self._step / self.half_life)

    def after_round(self, n_rounds: int) -> None:
        """Do what is due after a single update."""
        if self._last_refit(n_rounds) == n_rounds:
            self.regressions.fade(self._kept_per_step if n_rounds % self._step == 0 else 1)
            self.refit()

    def learn(self, contexts: np.ndarray, arms: np.ndarray, rewards: np.ndarray) -> None:
        """Add rounds in order. Only the last refit among them matters, so the others are passed over."""
        before = int(self.regressions.counts.sum())
        if cut := max(0, self._last_refit(before + len(arms)) - before):
            self._add_and_refit(contexts[:cut], arms[:cut], rewards[:cut])
        self.regressions.add(contexts[cut:], arms[cut:], rewards[cut:], self.n_jobs, None)

    def fit(self, contexts: np.ndarray, arms: np.ndarray, rewards: np.ndarray) -> float:
        """Add a whole log. Return the mean squared error on its last fifth, before that was learned."""
        cut = len(arms) - int(_VALIDATION_SHARE * len(arms))
        self._add_and_refit(contexts[:cut], arms[:cut], rewards[:cut])
        errors = self.regressions.expected(contexts[cut:], arms[cut:]) - rewards[cut:]
        self._add_and_refit(contexts[cut:], arms[cut:], rewards[cut:])
        return float(np.mean(errors**2)) if len(errors) else np.nan

    def refit(self) -> None:
        """Estimate the prior, if it is a learned one, and solve the regressions."""
        state = self.regressions
        if state.prior.learned and state.counts.any():
            state.prior = estimate_prior(state.moments, state.arm_features, self.penalty, self.online)
        state.solve()

    def _last_refit(self, n_rounds: int) -> int:
        doubles = self.regressions.prior.learned and n_rounds >= _FIRST_REFIT
        return max(n_rounds - n_rounds % self._step, 1 << n_rounds.bit_length() - 1 if doubles else 0)

    def _add_and_refit(self, contexts: np.ndarray, arms: np.ndarray, rewards: np.ndarray) -> None:
        before = int(self.regressions.counts.sum())
        steps = np.arange(before, before + len(arms) + 1) // self._step
        shares = (self._kept_per_step ** np.arange(steps[-1] - steps[0] + 1))[steps[-1] - steps]
        self.regressions.fade(shares[0])
        self.regressions.add(contexts, arms, rewards, self.n_jobs, shares)
        self.refit()
