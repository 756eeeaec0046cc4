"""Anyone's Gymnasium environment behind the interface of a compiled one."""

import copy
import hashlib
import math
import pickle
import weakref
from typing import Any

import gymnasium as gym
import numpy as np

from hoplearn.core.errors import InputError
from hoplearn.envs import grid
from hoplearn.envs.base import DEFAULT_CAP
from hoplearn.envs.kernels import Outcome
from hoplearn.envs.published import time_limit
from hoplearn.envs.resolve import env_name
from hoplearn.envs.spaces import ObservationChecker, bounds

_SAMPLED_STEPS, _TRACED_STEPS = 5_000, 100
# By the id of each living environment, so that it is traced only once.
_copies_differ: dict[int, bool] = {}


class Foreign:
    """Plain Python in place of the four kernels, so that the same loops run uncompiled.

    Parameters
    ----------
    env
        Its actions are Discrete.
    numeric
        Whether `observe` writes observations. Without, any observation space will do.
    """

    data = np.empty(0)
    state = np.zeros(1)
    cap = DEFAULT_CAP
    training_limit = None
    resting_action = -1
    learning: dict[str, Any] = {}
    taught: dict[str, Any] = {}

    def __init__(self, env: gym.Env, numeric: bool = True) -> None:
        actions: Any = env.action_space
        self.env = env
        self.functions = (self.reset, self.step, self.observe, grid.locate)
        self.n_actions, self._first_action = int(actions.n), int(actions.start)
        self.observation_size, self._states = 0, range(0)
        if numeric:
            low, high, whole = bounds(env.observation_space)
            self.observation_size, self._check = len(low), ObservationChecker(env.observation_space)
            if whole.tolist() == [True]:
                self._states = range(int(low[0]), int(high[0]) + 1)
        self.time_limit = time_limit(env)
        self.masked = False
        #: The seed of the next episode. With None, the environment's random stream goes on.
        self.next_seed: int | None = None
        self._ended = False

    def start(self, seed: int | None) -> None:
        """Begin an episode."""
        first = self.env.reset(seed=seed)
        if not (isinstance(first, tuple | list) and len(first) == 2 and isinstance(first[1], dict)):
            raise InputError(
                f"The reset of {env_name(self.env)} gave {first!r:.80}. In Gymnasium, reset returns "
                "(observation, info), and step returns (observation, reward, terminated, truncated, info)."
            )
        self.observation, self._info = first
        self._ended = False

    def reset(self, data: np.ndarray, state: np.ndarray, rng: np.ndarray) -> None:
        """Begin an episode, using up `next_seed`."""
        seed, self.next_seed = self.next_seed, None
        self.start(seed)

    def step(self, data: Any, state: Any, action: int, rng: Any) -> Outcome:
        """Act once."""
        self.observation, reward, terminated, truncated, self._info = self.env.step(
            self._first_action + action
        )
        try:
            if not math.isfinite(reward := float(reward)):
                raise ValueError
        except (TypeError, ValueError):
            raise InputError(
                f"{env_name(self.env)} gave the reward {reward!r:.80}. Rewards must be finite numbers."
            ) from None
        self._ended = bool(terminated or truncated)
        return reward, reward, bool(terminated), bool(truncated)

    def observe(self, data: Any, state: Any, observation: np.ndarray, mask: np.ndarray) -> None:
        """Write the observation and the legal actions."""
        if type(self.observation) is int and self.observation in self._states:
            observation[0] = self.observation
        elif self.observation_size:
            try:
                observation[:] = self._check(self.observation)
            except InputError:
                raise self._bad_observation() from None
        self.write_mask(mask)

    def write(self, values: Any, row: np.ndarray) -> None:
        """Copy an observation's numbers, once they are known to be finite and of the declared size."""
        if values.size != row.size or not math.isfinite(values.sum()):
            raise self._bad_observation()
        row[:] = values

    def write_mask(self, mask: np.ndarray) -> None:
        """Write the legal actions."""
        given = self._info.get("action_mask")
        if given is None:
            if self.masked:
                mask[:] = True
            return
        self.masked = True
        if np.shape(given) != mask.shape:
            raise InputError(
                f"{env_name(self.env)} has {len(mask)} actions, but action_mask of shape {np.shape(given)}."
            )
        mask[:] = given
        if not np.count_nonzero(mask):
            if not self._ended:
                raise InputError(f"{env_name(self.env)} allows no action, though its episode has not ended.")
            mask[:] = True

    def sample(self, seed: int) -> np.ndarray:
        """Return the observations that a random policy meets, as rows."""
        random = np.random.default_rng(seed)
        rows, mask = np.empty((_SAMPLED_STEPS, self.observation_size)), np.ones(self.n_actions, dtype=bool)
        self.start(seed)
        for row in rows:
            if self._ended:
                self.start(None)
            self.observe(None, None, row, mask)
            legal = np.flatnonzero(mask)
            self.step(None, None, int(legal[random.integers(len(legal))]), None)
        return rows

    def trace(self) -> list[bytes]:
        """Return what some steps of random play see and earn, under fixed seeds."""
        random, mask, seen = np.random.default_rng(0), np.ones(self.n_actions, dtype=bool), []
        for step in range(_TRACED_STEPS):
            if step == 0 or self._ended:
                self.start(step)
            self.write_mask(mask)
            observed = pickle.dumps(self.observation)
            outcome = self.step(None, None, int(random.choice(np.flatnonzero(mask))), None)
            seen.append(hashlib.sha256(observed + repr(outcome).encode()).digest())
        return seen

    def scores(self, returns: np.ndarray, terminated: np.ndarray) -> np.ndarray:
        """Return each episode's score, which is its return."""
        return returns

    def model(self) -> None:
        """No model is known."""

    def _bad_observation(self) -> InputError:
        return InputError(
            f"{env_name(self.env)} gave the observation {self.observation!r:.80}, which is not "
            f"finite or does not fit its observation space, {self.env.observation_space}."
        )


def copy_env(env: gym.Env) -> gym.Env | None:
    """Return an independent copy, or None if there can be none.

    An environment may hold a lock or a socket. Or it may ignore its seed, and draw from a generator or a
    list of its own: then every copy would play the same episodes.
    """
    try:
        made = copy.deepcopy(env)
    except (TypeError, AttributeError, RuntimeError, ValueError, copy.Error):
        return None
    inner = env.unwrapped
    if id(inner) not in _copies_differ:
        one, other = (Foreign(copy.deepcopy(env), numeric=False) for _ in range(2))
        first = one.trace()
        _copies_differ[id(inner)] = first == one.trace() or first != other.trace()
        weakref.finalize(inner, _copies_differ.pop, id(inner))
    return made if _copies_differ[id(inner)] else None
