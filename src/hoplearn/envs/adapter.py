"""Anyone's Gymnasium environment behind the interface of a compiled one."""

import copy
import hashlib
import itertools
import math
import pickle
import weakref
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple, Protocol, Self

import gymnasium as gym
import numpy as np

from hoplearn.core.errors import InputError
from hoplearn.core.streams import new_stream, random_legal
from hoplearn.envs.discretizer import discretize
from hoplearn.envs.kernels import Functions, Outcome
from hoplearn.envs.simulator import Simulator
from hoplearn.envs.spaces import ObservationChecker
from hoplearn.envs.wrappers import env_name, time_limit

_TRACED_STEPS = 100
# By the id of each living environment, so that it is traced only once.
_copies_differ: dict[int, bool] = {}


class Policy(Protocol):
    """Anything that acts on an environment's own observations."""

    def predict(self, observation: Any, action_mask: Any = None) -> Any: ...


class Step(NamedTuple):
    """What a policy saw and did, and what came of it. The environment may reuse the observation's array."""

    observation: Any
    action: int
    reward: float
    terminated: bool
    truncated: bool


class GymAdapter(Simulator):
    """Plain Python in place of the four kernels, so that the same loops run uncompiled.

    Every call to a user's environment goes through here, and whatever it returns is checked.

    Attributes
    ----------
    observation
        The latest one, as the environment gave it.
    next_seed : int or None
        For the next episode that a loop starts. With None, the environment's random stream goes on.
    """

    data = np.empty(0)
    state = np.zeros(1)

    def __init__(self, env: gym.Env) -> None:
        actions: Any = env.action_space
        self.env, self.observation_space = env, env.observation_space
        self.functions = Functions(self._reset, self._step, self._observe, discretize)
        self.n_actions, self.first_action = int(actions.n), int(actions.start)
        self.time_limit = time_limit(env)
        self.next_seed: int | None = None
        self._ended = False

    def for_validation(self) -> Self:
        """Return a copy, so that validation does not break into a training episode, if there can be one."""
        spare = copy_env(self.env)
        return self if spare is None else type(self)(spare)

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

    def act(self, action: int) -> tuple[float, bool, bool]:
        """Take one of the environment's own actions. Return the reward, terminated and truncated."""
        self.observation, reward, terminated, truncated, self._info = self.env.step(action)
        try:
            if not math.isfinite(reward := float(reward)):
                raise ValueError
        except (TypeError, ValueError):
            raise InputError(
                f"{env_name(self.env)} gave the reward {reward!r:.80}. Rewards must be finite numbers."
            ) from None
        self._ended = bool(terminated or truncated)
        return reward, bool(terminated), bool(truncated)

    def action_mask(self) -> Any:
        """Return the legal actions as the environment marks them, or None if all are."""
        given = self._info.get("action_mask")
        if given is None:
            return None
        self.masked = True
        if np.shape(given) != (self.n_actions,):
            raise InputError(
                f"{env_name(self.env)} has {self.n_actions} actions, "
                f"but action_mask of shape {np.shape(given)}."
            )
        if np.count_nonzero(given):
            return given
        if not self._ended:
            raise InputError(f"{env_name(self.env)} allows no action, though its episode has not ended.")
        return None

    def write_mask(self, mask: np.ndarray) -> None:
        """Update an array of the legal actions, which starts out all true."""
        given = self.action_mask()
        if self.masked:
            mask[:] = True if given is None else given

    def play(self, policy: Policy | None, max_steps: int, seed: int) -> Iterator[Step]:
        """Play the episode that has been started. None plays at random, with draws from the seed."""
        rng, mask = new_stream(seed, 1), np.ones(self.n_actions, dtype=bool)
        for _ in range(max_steps):
            observation = self.observation
            if policy is None:
                self.write_mask(mask)
                action = self.first_action + random_legal(mask, rng)
            else:
                action = policy.predict(observation, action_mask=self.action_mask())
            reward, terminated, truncated = self.act(action)
            yield Step(observation, action, reward, terminated, truncated)
            if self._ended:
                return

    def random_steps(self, count: int, seed: int) -> Iterator[Step]:
        """Play this many steps at random, over as many episodes as that takes."""

        def episodes() -> Iterator[Step]:
            for episode_seed in itertools.count(seed):
                self.start(episode_seed)
                yield from self.play(None, self.max_scored_steps(), episode_seed)

        return itertools.islice(episodes(), count)

    def numbers(self, observation: Any) -> np.ndarray:
        """Return one of the environment's observations as a row, once it is known to fit its space."""
        try:
            return self._check(observation)
        except InputError:
            raise InputError(
                f"{env_name(self.env)} gave the observation {observation!r:.80}, which is not "
                f"finite or does not fit its observation space, {self.observation_space}."
            ) from None

    @cached_property
    def _check(self) -> ObservationChecker:
        return ObservationChecker(self.observation_space)

    def _reset(self, data: np.ndarray, state: np.ndarray, rng: np.ndarray) -> None:
        seed, self.next_seed = self.next_seed, None
        self.start(seed)

    def _step(self, data: np.ndarray, state: np.ndarray, action: int, rng: np.ndarray) -> Outcome:
        reward, terminated, truncated = self.act(self.first_action + action)
        return reward, reward, terminated, truncated

    def _observe(
        self, data: np.ndarray, state: np.ndarray, observation: np.ndarray, mask: np.ndarray
    ) -> None:
        observation[:] = self.numbers(self.observation)
        self.write_mask(mask)


def copy_env(env: gym.Env) -> gym.Env | None:
    """Return an independent copy, or None if there can be none. Nothing else copies a user's environment.

    An environment may hold a lock or a socket. Or it may ignore its seed, and draw from a generator or a
    list of its own: then every copy would play the same episodes.
    """
    try:
        made = copy.deepcopy(env)
    except (TypeError, AttributeError, RuntimeError, ValueError, copy.Error):
        return None
    inner = env.unwrapped
    if id(inner) not in _copies_differ:
        one, other = copy.deepcopy(env), copy.deepcopy(env)
        first = _trace(one)
        _copies_differ[id(inner)] = first == _trace(one) or first != _trace(other)
        weakref.finalize(inner, _copies_differ.pop, id(inner))
    return made if _copies_differ[id(inner)] else None


def _trace(env: gym.Env) -> list[bytes]:
    """Return what some steps of random play see and earn, under fixed seeds."""
    steps = GymAdapter(env).random_steps(_TRACED_STEPS, seed=0)
    return [hashlib.sha256(pickle.dumps(step)).digest() for step in steps]
