"""Anyone's Gymnasium environment behind the interface of a compiled one."""

import itertools
import sys
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import gymnasium as gym
import numpy as np

from hoplearn.core.errors import InputError
from hoplearn.core.streams import new_stream
from hoplearn.envs.actions import ActionHeads
from hoplearn.envs.discretizer import discretize
from hoplearn.envs.kernels import Functions, Outcome
from hoplearn.envs.masks import MaskReader, allows_action
from hoplearn.envs.simulator import Simulator
from hoplearn.envs.spaces import ObservationChecker, numbers
from hoplearn.envs.wrappers import env_name, time_limits

#: A reward beyond this is a sentinel or an overflow: beside it, a float cannot tell 0 from 0.1.
_MAX_REWARD = 1e15
#: Each gap between two sampled observations is this much longer than the last.
_SAMPLE_THINNING = 1.005


class Policy(Protocol):
    """Anything that acts on an environment's own observations. A method ``start_episode`` is optional."""

    def predict(self, observation: Any, action_mask: Any = None) -> Any: ...


class Step(NamedTuple):
    """What a policy saw and did, and what came of it. The environment may reuse the observation's array."""

    observation: Any
    action: Any
    reward: float
    terminated: bool
    truncated: bool


class GymAdapter(Simulator):
    """Plain Python in place of the four kernels, so that the same loops run uncompiled.

    Every call to a user's environment goes through here, and whatever it returns is checked. It has no
    `time_limit`: only the environment's own ``terminated`` and ``truncated`` end an episode, but for
    the cap in scoring.

    Attributes
    ----------
    observation
        The latest one, as the environment gave it.
    next_seed : int or None
        For the next episode that a loop starts. With None, the environment's random stream goes on.
    sample : list or None
        Set it to a list, to gather the `numbers` of some of the observations that are acted on.
    """

    data = np.empty(0)
    state = np.zeros(1)

    def __init__(self, env: gym.Env) -> None:
        self.env, self.observation_space = env, env.observation_space
        self.heads = ActionHeads(env.action_space)
        self.functions = Functions(self._reset, self._step, self._observe, discretize)
        self.n_actions, self.first_action = len(self.heads.values), self.heads.first_action
        self.cap = max([self.cap, *time_limits(env)])
        self.next_seed: int | None = None
        self.sample: list[np.ndarray] | None = None
        self._until_sampled = 0.0
        self._masks = MaskReader(env, self.n_actions)
        self._terminated = self._ended = False

    def max_training_steps(self) -> int:
        """Return no limit. A cap would hide the rest of a long episode, and no report would count it."""
        return sys.maxsize

    def start(self, seed: int | None) -> None:
        """Begin an episode."""
        first = self._masks.reset(seed=seed)
        if not (isinstance(first, tuple | list) and len(first) == 2 and isinstance(first[1], dict)):
            raise InputError(
                f"The reset of {env_name(self.env)} gave {first!r:.80}. In Gymnasium, reset returns "
                "(observation, info), and step returns (observation, reward, terminated, truncated, info)."
            )
        self.observation, self._info = first
        self._terminated = self._ended = False

    def act(self, action: Any) -> tuple[float, bool, bool]:
        """Take one of the environment's own actions. Return the reward, terminated and truncated."""
        if self.sample is not None:
            self._until_sampled -= 1
            if self._until_sampled < 0:
                self.sample.append(numbers(self.observation_space, self.observation))
                self._until_sampled += _SAMPLE_THINNING ** len(self.sample)
        self.observation, reward, terminated, truncated, self._info = self._masks.step(action)
        try:
            if not abs(reward := float(reward)) < _MAX_REWARD:
                raise ValueError
        except (TypeError, ValueError, OverflowError):
            raise InputError(
                f"{env_name(self.env)} gave the reward {reward!r:.80} for action {action}. Rewards must be "
                f"finite numbers, smaller than {_MAX_REWARD:.0e}."
            ) from None
        self._terminated, self._ended = bool(terminated), bool(terminated or truncated)
        return reward, self._terminated, bool(truncated)

    def action_mask(self) -> np.ndarray | None:
        """Return the legal actions, or None if all are or if no action can follow."""
        given = None if self._terminated else self._masks.read(self.observation, self._info)
        if given is None:
            return None
        self.masked = True
        if allows_action(given, self.heads.starts):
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
        if start_episode := getattr(policy, "start_episode", None):
            start_episode()
        for _ in range(max_steps):
            observation = self.observation
            if policy is None:
                self.write_mask(mask)
                action = self.heads.sample(mask, rng)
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
