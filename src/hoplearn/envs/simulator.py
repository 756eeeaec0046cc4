"""What agents train on and are scored on: a compiled environment, or anyone's behind an adapter."""

from typing import TYPE_CHECKING, Self

import gymnasium as gym
import numpy as np

from hoplearn.envs.kernels import Functions

if TYPE_CHECKING:
    from hoplearn.envs.mdp import MDP


class Simulator:
    """An environment as loops see it: four functions over arrays (see `hoplearn.envs.kernels`).

    Attributes
    ----------
    data, state : ndarray
        The problem, and one episode of it.
    n_actions : int
        The length of a mask: the choices of all dimensions of an action, or 0 for a ``Box``.
    first_action : int
        The environment's own number for action 0.
    masked : bool
        Whether some actions can be illegal.
    time_limit : int or None
        Steps after which an episode is truncated.
    cap : int
        Steps at which scoring stops an episode that has no time limit.
    training_limit : int or None
        A shorter limit for training episodes.
    """

    functions: Functions
    data: np.ndarray
    state: np.ndarray
    observation_space: gym.Space
    n_actions: int
    first_action = 0
    masked = False
    time_limit: int | None = None
    cap = 10_000
    training_limit: int | None = None
    score_name = "return"

    def scores(self, returns: np.ndarray, terminated: np.ndarray) -> np.ndarray:
        """Return what users count in each episode: its return, unless `score_name` says else."""
        return returns

    def steps_for_score(self, score: float) -> int | None:
        """Return the steps in which an episode reaches a score, if scores only measure survival."""
        return None

    def model(self) -> "MDP | None":
        """Return the exact model, with states numbered as the rows of a Q-table, if it is known."""
        return None

    def for_training(self) -> Self:
        """Return the problem to learn on: this one, unless its episodes should start elsewhere."""
        return self

    def for_validation(self) -> Self:
        """Return the problem on which to choose among policies: this one, unless it replays fixed data."""
        return self

    def max_scored_steps(self, max_steps: int | None = None) -> int:
        """Return the most steps of a scored episode. A user's ``max_steps`` replaces the cap."""
        if self.time_limit is None:
            return max_steps or self.cap
        return min(self.time_limit, max_steps or self.time_limit)

    def max_training_steps(self) -> int:
        """Return the most steps of a training episode."""
        limit = self.max_scored_steps()
        return min(limit, self.training_limit or limit)
