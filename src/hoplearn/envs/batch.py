"""Many copies of an environment, stepped together for a network."""

from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from hoplearn.core.compiled import kernel
from hoplearn.core.streams import seed_stream
from hoplearn.envs.base import CompiledEnv
from hoplearn.envs.foreign import Foreign, copy_env
from hoplearn.envs.resolve import as_compiled, is_built_in
from hoplearn.envs.spaces import bounds

_REWARD, _SIGNAL = 0, 1
_TERMINATED, _TRUNCATED = 0, 1


class Steps(NamedTuple):
    """One step of each copy. The next features and masks are those before any restart."""

    rewards: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    next_features: np.ndarray
    next_masks: np.ndarray
    #: The true returns of the episodes that have just ended.
    finished_returns: np.ndarray


def episode_seeds(seed: int, count: int) -> np.ndarray:
    """Return the seeds of the first ``count`` episodes, which are the same for every policy."""
    return np.random.SeedSequence(seed).generate_state(count).astype(np.int64) >> 1


@kernel
def _start(
    kernels: Any, data: np.ndarray, arrays: tuple[np.ndarray, ...], copies: np.ndarray, seeds: np.ndarray
) -> None:
    states, streams, observations, masks = arrays
    for position, copy in enumerate(copies):
        if len(seeds):
            states[copy] = 0
            seed_stream(streams[copy], seeds[position], 0)
        kernels.reset(data, states[copy], streams[copy])
        kernels.observe(data, states[copy], observations[copy], masks[copy])


@kernel
def _act(
    kernels: Any, data: np.ndarray, arrays: tuple[np.ndarray, ...], copies: np.ndarray, actions: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    states, streams, observations, masks = arrays
    pay, ends = np.empty((2, len(copies))), np.empty((2, len(copies)), np.bool_)
    for at, copy in enumerate(copies):
        outcome = kernels.step(data, states[copy], actions[at], streams[copy])
        pay[_REWARD, at], pay[_SIGNAL, at], ends[_TERMINATED, at], ends[_TRUNCATED, at] = outcome
        kernels.observe(data, states[copy], observations[copy], masks[copy])
    return pay, ends


class CompiledCopies:
    """Copies of compiled rules. All their state, random streams included, is in `arrays`."""

    def __init__(self, env: CompiledEnv, size: int) -> None:
        self.env, self.size = env, size
        self.masks = np.ones((size, env.n_actions), dtype=bool)
        self._observations = np.zeros((size, env.observation_size))
        states, streams = np.zeros((size, len(env.state))), np.zeros((size, 1), np.uint64)
        self.arrays = (states, streams, self._observations, self.masks)
        self._rules = (env.kernels, env.data, self.arrays)

    def start(self, copies: np.ndarray, seeds: np.ndarray) -> None:
        """Begin an episode in these copies. Without seeds, their random streams go on."""
        _start(*self._rules, copies, seeds)

    def act(self, copies: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Step these copies. Return rewards over learning signals, and terminated over truncated."""
        return _act(*self._rules, copies, actions)

    def features(self, copies: np.ndarray | slice) -> np.ndarray:
        """Return what a network sees of these copies, as a new array."""
        return self.env.features(self._observations[copies])


class ForeignCopies:
    """Deep copies of anyone's environment, or the environment alone if `copy_env` gives none."""

    arrays = ()

    def __init__(self, env: gym.Env, size: int) -> None:
        bounds(env.observation_space)  # Refuses a space that has no flat form.
        first = copy_env(env)
        envs = [env] if first is None else [first, *(copy_env(env) for _ in range(size - 1))]
        self._envs = [Foreign(one, numeric=False) for one in envs]  # type: ignore[arg-type]
        self.env, self.size = self._envs[0], len(envs)
        self._space = env.observation_space
        self._is_box = isinstance(self._space, gym.spaces.Box)
        self.masks = np.ones((self.size, self.env.n_actions), dtype=bool)
        self._features = np.zeros((self.size, gym.spaces.flatdim(self._space)), np.float32)

    def start(self, copies: np.ndarray, seeds: np.ndarray) -> None:
        """Begin an episode in these copies. Without seeds, their random streams go on."""
        for position, copy in enumerate(copies.tolist()):
            self._envs[copy].start(int(seeds[position]) if len(seeds) else None)
        self._observe(copies)

    def act(self, copies: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Step these copies. Return rewards over learning signals, and terminated over truncated."""
        pairs = zip(copies.tolist(), actions.tolist(), strict=True)
        outcomes = np.array([self._envs[copy].step(None, None, action, None) for copy, action in pairs]).T
        self._observe(copies)
        return outcomes[:2], outcomes[2:] != 0

    def features(self, copies: np.ndarray | slice) -> np.ndarray:
        """Return what a network sees of these copies, as a new array."""
        return self._features[copies].copy()

    def _observe(self, copies: np.ndarray) -> None:
        rows = []
        for copy in copies.tolist():
            env = self._envs[copy]
            rows.append(env.observation if self._is_box else gym.spaces.flatten(self._space, env.observation))
            env.write_mask(self.masks[copy])
        try:
            self._features[copies] = np.array(rows).reshape(len(rows), self._features.shape[1])
            if np.isfinite(self._features).all():
                return
        except ValueError:
            pass
        for copy, row in zip(copies, rows, strict=True):  # One at a time, to name the faulty one.
            self._envs[copy].write(np.asarray(row, np.float32).ravel(), self._features[copy])


def make_copies(env: gym.Env, size: int) -> CompiledCopies | ForeignCopies:
    """Return up to ``size`` copies of an environment, compiled if possible."""
    compiled = as_compiled(env)
    return ForeignCopies(env, size) if compiled is None else CompiledCopies(compiled, size)


class Batch:
    """Copies of an environment whose episodes restart in the step that ends them.

    Attributes
    ----------
    features : ndarray
        size x n_features, float32: a built-in environment's learning view, or the flattened observation.
    masks : ndarray
        size x n_actions, true where an action is legal.
    scaled : bool
        Whether the features are already of order one.
    """

    def __init__(self, env: gym.Env, size: int, seed: int, learning: bool = True) -> None:
        self._copies = copies = make_copies(env, size)
        rules = copies.env
        self.size, self.n_actions, self.masks = copies.size, rules.n_actions, copies.masks
        self.scaled = is_built_in(env) or isinstance(env.observation_space, gym.spaces.Discrete)
        self._limit = min(rules.time_limit or rules.cap, (learning and rules.training_limit) or 2**62)
        self._pay_row = _SIGNAL if learning else _REWARD
        self._all = np.arange(self.size)
        self._lengths, self._returns = np.zeros(self.size, np.int64), np.zeros(self.size)
        copies.start(self._all, episode_seeds(seed, self.size))
        self.features = copies.features(slice(None))
        self.n_features = self.features.shape[1]

    def step(self, actions: np.ndarray) -> Steps:
        """Step the first ``len(actions)`` copies, with actions counted from 0."""
        count, copies = len(actions), self._copies
        pay, (terminated, truncated) = copies.act(self._all[:count], np.ascontiguousarray(actions, np.int64))
        self._lengths[:count] += 1
        self._returns[:count] += pay[_REWARD]
        truncated = (truncated | (self._lengths[:count] >= self._limit)) & ~terminated
        ended = (terminated | truncated).nonzero()[0]
        self.features[:count] = following = copies.features(slice(count))
        masks, returns = self.masks[:count].copy(), self._returns[ended]
        if len(ended):
            copies.start(ended, self._all[:0])
            self.features[ended] = copies.features(ended)
            self._lengths[ended] = self._returns[ended] = 0
        return Steps(pay[self._pay_row], terminated, truncated, following, masks, returns)

    def state(self) -> dict[str, np.ndarray]:
        """Return a copy of everything that compiled copies remember; nothing for foreign ones."""
        return {name: array.copy() for name, array in self._arrays().items()}

    def restore(self, state: dict[str, np.ndarray]) -> None:
        """Go on from `state`. Foreign copies stay at the start of the episodes that they are in."""
        for name, array in self._arrays().items():
            array[:] = state[name]
        self.features[:] = self._copies.features(slice(None))

    def _arrays(self) -> dict[str, np.ndarray]:
        names = ("states", "streams", "observations", "masks", "lengths", "returns")
        arrays = self._copies.arrays
        return dict(zip(names, (*arrays, self._lengths, self._returns), strict=True)) if arrays else {}
