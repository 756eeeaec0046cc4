"""Many copies of an environment, stepped together for a network."""

import contextlib
from abc import ABC, abstractmethod
from copy import deepcopy
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from hoplearn.core.compiled import kernel
from hoplearn.core.streams import seed_stream
from hoplearn.envs.actions import ActionHeads
from hoplearn.envs.adapter import GymAdapter
from hoplearn.envs.base import CompiledEnv
from hoplearn.envs.copying import copies_play_alike
from hoplearn.envs.images import feature_type
from hoplearn.envs.resolve import as_compiled
from hoplearn.envs.simulator import Simulator
from hoplearn.envs.spaces import Flattener, bounds


class Outcomes(NamedTuple):
    """What a step brought in each of some copies."""

    rewards: np.ndarray
    shaped_rewards: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray


def episode_seeds(seed: int, count: int) -> np.ndarray:
    """Return the seeds of the first ``count`` episodes, which are the same for every policy."""
    return np.random.SeedSequence(seed).generate_state(count).astype(np.int64) >> 1


class Copies(ABC):
    """Episodes of one problem, side by side. Methods take the positions of some of them.

    Attributes
    ----------
    simulator : Simulator
        Says how long episodes may be, and how they are scored.
    masks : ndarray
        Copies x actions, true where an action is legal.
    arrays : dict
        Their whole state, so that training can resume in mid-episode. Empty if it cannot be read.
    """

    simulator: Simulator
    masks: np.ndarray
    arrays: dict[str, np.ndarray]

    def __len__(self) -> int:
        return len(self.masks)

    @abstractmethod
    def start(self, copies: np.ndarray, seeds: np.ndarray | None) -> None:
        """Begin episodes. Without seeds, their random streams go on."""

    @abstractmethod
    def step(self, copies: np.ndarray, actions: np.ndarray) -> Outcomes:
        """Take actions. Discrete ones are counted from 0."""

    @abstractmethod
    def features(self, copies: np.ndarray) -> np.ndarray:
        """Return what a network sees, as new rows of float32, or of bytes for an image."""


@kernel
def _start(kernels: Any, data: np.ndarray, arrays: Any, copies: np.ndarray, seeds: np.ndarray) -> None:
    states, rngs, observations, masks = arrays
    for position, copy in enumerate(copies):
        if len(seeds):
            states[copy] = 0
            seed_stream(rngs[copy], seeds[position], 0)
        kernels.reset(data, states[copy], rngs[copy])
        kernels.observe(data, states[copy], observations[copy], masks[copy])


@kernel
def _step(kernels: Any, data: np.ndarray, arrays: Any, copies: np.ndarray, actions: np.ndarray) -> Outcomes:
    states, rngs, observations, masks = arrays
    rewards, shaped = np.empty(len(copies)), np.empty(len(copies))
    terminated, truncated = np.empty(len(copies), np.bool_), np.empty(len(copies), np.bool_)
    for at, copy in enumerate(copies):
        outcome = kernels.step(data, states[copy], actions[at], rngs[copy])
        rewards[at], shaped[at], terminated[at], truncated[at] = outcome
        kernels.observe(data, states[copy], observations[copy], masks[copy])
    return Outcomes(rewards, shaped, terminated, truncated)


class CompiledCopies(Copies):
    """Copies of a compiled environment."""

    simulator: CompiledEnv

    def __init__(self, env: CompiledEnv, size: int) -> None:
        self.simulator, self.masks = env, np.ones((size, env.n_actions), dtype=bool)
        self.arrays = {
            "states": np.zeros((size, len(env.state))),
            "rngs": np.zeros((size, 1), np.uint64),
            "observations": np.zeros((size, env.observation_size)),
            "masks": self.masks,
        }
        # A plain tuple reaches a kernel several microseconds sooner than a named one.
        self._arrays = tuple(self.arrays.values())

    def start(self, copies: np.ndarray, seeds: np.ndarray | None) -> None:
        seeds = np.empty(0, np.int64) if seeds is None else seeds
        _start(self.simulator.kernels, self.simulator.data, self._arrays, copies, seeds)

    def step(self, copies: np.ndarray, actions: np.ndarray) -> Outcomes:
        return _step(self.simulator.kernels, self.simulator.data, self._arrays, copies, actions)

    def features(self, copies: np.ndarray) -> np.ndarray:
        return self.simulator.features(self.arrays["observations"].take(copies, axis=0))


class GymCopies(Copies):
    """Copies of anyone's environment, made as they are needed. Unless they play alike, the original alone."""

    def __init__(self, env: gym.Env, size: int, levels: int = 0) -> None:
        bounds(env.observation_space)  # Refuses a space that has no flat form.
        size = size if size > 1 and copies_play_alike(env) else 1
        self._env, self._adapters = env, [GymAdapter(env if size == 1 else deepcopy(env))]
        self.simulator, self.arrays = self._adapters[0], {}
        self.masks = np.ones((size, len(ActionHeads(env.action_space, levels).values)), dtype=bool)
        self._width = gym.spaces.flatdim(env.observation_space)
        self._type = feature_type(env.observation_space)

    def start(self, copies: np.ndarray, seeds: np.ndarray | None) -> None:
        for position, copy in enumerate(copies.tolist()):
            while len(self._adapters) <= copy:
                self._adapters.append(GymAdapter(deepcopy(self._env)))
            self._adapters[copy].start(None if seeds is None else int(seeds[position]))
            self._adapters[copy].write_mask(self.masks[copy])

    def step(self, copies: np.ndarray, actions: np.ndarray) -> Outcomes:
        outcomes = []
        heads = self._adapters[0].heads
        own = (heads.first_action + actions).tolist() if heads.is_discrete else actions
        for copy, action in zip(copies.tolist(), own, strict=True):
            adapter = self._adapters[copy]
            outcomes.append(adapter.act(action))
            adapter.write_mask(self.masks[copy])
        rewards, terminated, truncated = map(np.array, zip(*outcomes, strict=True))
        return Outcomes(rewards, rewards, terminated, truncated)

    def features(self, copies: np.ndarray) -> np.ndarray:
        adapters, space = [self._adapters[copy] for copy in copies.tolist()], self.simulator.observation_space
        rows = [adapter.observation for adapter in adapters]
        with contextlib.suppress(TypeError, ValueError, LookupError), np.errstate(over="ignore"):
            if not isinstance(space, gym.spaces.Box):
                rows = [gym.spaces.flatten(space, row) for row in rows]
            features = np.array(rows, self._type).reshape(len(rows), self._width)
            if self._type.kind == "u" or np.isfinite(features).all():
                return features
        # Checking each observation is slower, so it only serves to name a faulty one.
        return Flattener(space)(np.array([adapter.numbers(adapter.observation) for adapter in adapters]))


def make_copies(env: gym.Env, size: int, levels: int = 0) -> Copies:
    """Return up to ``size`` copies, compiled if possible. Their masks suit `ActionHeads` with ``levels``."""
    compiled = as_compiled(env)
    return GymCopies(env, size, levels) if compiled is None else CompiledCopies(compiled, size)


class Steps(NamedTuple):
    """One step of training in each copy. The next features and masks are those before any restart."""

    shaped_rewards: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    next_features: np.ndarray
    next_masks: np.ndarray
    #: The true returns of the episodes that have just ended.
    finished_returns: np.ndarray


class VectorEnv:
    """Copies to train on. An episode restarts in the step that ends it, so no transition spans two."""

    def __init__(self, copies: Copies, seed: int) -> None:
        self.copies, self.masks, self.size = copies, copies.masks, len(copies)
        self._limit = copies.simulator.max_training_steps()
        self._all = np.arange(self.size)
        self._lengths, self._returns = np.zeros(self.size, np.int64), np.zeros(self.size)
        self.reset(seed)

    @property
    def unfinished_steps(self) -> int:
        """The steps of the episodes under way."""
        return int(self._lengths.sum())

    def reset(self, seed: int) -> None:
        """Begin a new episode in every copy."""
        self.copies.start(self._all, episode_seeds(seed, self.size))
        self.features = self.copies.features(self._all)
        self._lengths[:] = self._returns[:] = 0

    def step(self, actions: np.ndarray) -> Steps:
        """Step the first ``len(actions)`` copies."""
        count, copies = len(actions), self.copies
        rewards, shaped_rewards, terminated, truncated = copies.step(self._all[:count], actions)
        self._lengths[:count] += 1
        self._returns[:count] += rewards
        truncated = (truncated | (self._lengths[:count] >= self._limit)) & ~terminated
        ended = (terminated | truncated).nonzero()[0]
        self.features[:count] = next_features = copies.features(self._all[:count])
        next_masks, returns = self.masks[:count].copy(), self._returns[ended]
        if len(ended):
            copies.start(ended, None)
            self.features[ended] = copies.features(ended)
            self._lengths[ended] = self._returns[ended] = 0
        return Steps(shaped_rewards, terminated, truncated, next_features, next_masks, returns)

    def arrays(self) -> dict[str, np.ndarray]:
        """Return the whole state, or nothing if that of the copies cannot be read."""
        own = {"lengths": self._lengths, "returns": self._returns}
        return self.copies.arrays | own if self.copies.arrays else {}

    def refresh(self) -> None:
        """Observe again, after `arrays` have been written to."""
        self.features = self.copies.features(self._all)
