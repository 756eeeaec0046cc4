"""Playing whole episodes with a fixed policy. Under one seed, every policy meets the same draws."""

import contextlib
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol, runtime_checkable

import gymnasium as gym
import numpy as np

from hoplearn.core.compiled import inner_kernel, kernel
from hoplearn.core.streams import random_legal, seed_stream
from hoplearn.core.threads import run_ranges
from hoplearn.envs.adapter import GymAdapter, Policy
from hoplearn.envs.base import CompiledEnv
from hoplearn.envs.batch import Copies, episode_seeds, make_copies
from hoplearn.envs.masks import legal_mask, legal_masks
from hoplearn.envs.resolve import simulator_for
from hoplearn.envs.simulator import Simulator
from hoplearn.envs.spaces import ObservationChecker
from hoplearn.rl.updates import greedy_actions, masked_argmax

_MAX_COPIES = 128
# Compiled episodes are handed to a thread in groups that can take about this many steps.
_STEPS_PER_CALL = 500_000


class Trajectory(NamedTuple):
    """The reward of each step of one episode, and a compiled environment's ``state`` after it."""

    rewards: np.ndarray
    states: np.ndarray


class Episodes(NamedTuple):
    """What some episodes brought, with an entry for each."""

    returns: np.ndarray
    #: What users count: pipes in FlappyBird, and otherwise the return.
    scores: np.ndarray
    lengths: np.ndarray
    #: Whether scoring stopped the episode, which would have gone on.
    capped: np.ndarray
    trajectories: list[Trajectory]


@dataclass
class TablePolicy:
    """The greedy policy of a table of action values, whose rows are ``discretize(bins, observation)``."""

    values: np.ndarray
    bins: np.ndarray
    discretize: Callable[[np.ndarray, np.ndarray], int]
    observation_space: gym.Space
    first_action: int = 0
    tie_break_action: int = -1
    #: For long episodes. The result does not depend on them.
    threads: int = 1

    @staticmethod
    def from_actions(env: CompiledEnv, actions: np.ndarray) -> "TablePolicy":
        """Return the rule that takes a given action in each of an environment's rows."""
        values = np.zeros((len(actions), env.n_actions))
        values[np.arange(len(actions)), actions] = 1
        return TablePolicy(values, env.discretizer().bins, env.functions.discretize, env.observation_space)

    def predict(self, observation: Any, action_mask: Any = None) -> Any:
        """Return the best legal action for one observation, or an array of them for a batch."""
        if (rows := self._check.batch(observation)) is not None:
            legal = legal_masks(action_mask, self.values.shape[1], self.observation_space, rows)
            values = self.values[[self._row(numbers) for numbers in rows]]
            return self.first_action + greedy_actions(values, legal, self.tie_break_action)
        values = self.values[self._row(self._check(observation))]
        legal = legal_mask(action_mask, len(values), observation)
        return self.first_action + masked_argmax(values, legal, self.tie_break_action)

    def _row(self, numbers: np.ndarray) -> int:
        return min(self.discretize(self.bins, numbers), len(self.values) - 1)

    @cached_property
    def _check(self) -> ObservationChecker:
        return ObservationChecker(self.observation_space)


@dataclass
class BatchPolicy:
    """A policy that is cheaper on many observations at once, such as a network's.

    Attributes
    ----------
    choose
        Maps rows of features and of masks to actions. Discrete ones are counted from 0.
    make_copies
        Returns up to a number of copies of an environment, with the features that `choose` takes.
    context
        Entered for the whole rollout.
    """

    choose: Callable[[np.ndarray, np.ndarray], np.ndarray]
    make_copies: Callable[[gym.Env, int], Copies] = make_copies
    context: Callable[[], contextlib.AbstractContextManager[object]] = contextlib.nullcontext


@runtime_checkable
class HasPolicy(Protocol):
    """An agent that has a faster form than its ``predict``."""

    def policy_for(self, env: gym.Env) -> Policy | BatchPolicy: ...


def rollout(
    env: gym.Env,
    policy: Policy | BatchPolicy | None,
    episodes: int,
    seed: int,
    max_steps: int | None = None,
    *,
    trajectories: bool = False,
) -> Episodes:
    """Play episodes: in compiled code where it can, side by side for a network, and otherwise step by step.

    Parameters
    ----------
    policy
        A fitted agent, a `TablePolicy`, a `BatchPolicy`, anything with ``predict(observation, action_mask)``,
        or None for the random policy.
    max_steps
        Where to stop an episode. Default: the environment's time limit, or else its cap.
    trajectories
        Whether to keep every step. A bare `BatchPolicy` cannot.

    Examples
    --------
    >>> from hoplearn.envs.corridor import Corridor
    >>> always_right = TablePolicy.from_actions(Corridor(), np.ones(6, int))
    >>> rollout(Corridor(), always_right, episodes=2, seed=0).lengths.tolist()
    [5, 5]
    """
    seeds = episode_seeds(seed, episodes)
    if isinstance(policy, HasPolicy):
        faster = policy.policy_for(env)
        policy = policy if trajectories and isinstance(faster, BatchPolicy) else faster
    if isinstance(policy, BatchPolicy):
        copies = policy.make_copies(env, min(episodes, _MAX_COPIES))
        with policy.context():
            return _play_batched(copies, policy, seeds, max_steps)
    simulator = simulator_for(env)
    if isinstance(simulator, CompiledEnv) and isinstance(policy, TablePolicy | None):
        return _play_compiled(simulator, policy, seeds, max_steps, trajectories)
    return _play_stepwise(env, simulator, policy, seeds, max_steps, trajectories)


@inner_kernel
def _episode(
    reset: Any, step: Any, observe: Any, discretize: Any, arrays: Any, table: Any, limit: int
) -> tuple[float, int, bool, bool]:
    """Play greedily from a table, or at random if it is empty. Fill in the log unless that is empty."""
    data, state, observation, mask, rng, policy_rng, log = arrays
    values, bins, tie_break_action = table
    reset(data, state, rng)
    total, length, terminated, truncated = 0.0, 0, False, False
    while length < limit and not (terminated or truncated):
        observe(data, state, observation, mask)
        if len(values):
            action = masked_argmax(values[discretize(bins, observation)], mask, tie_break_action)
        else:
            action = random_legal(mask, policy_rng)
        reward, _, terminated, truncated = step(data, state, action, rng)
        if len(log):
            log[length, 0] = reward
            for field, value in enumerate(state):
                log[length, 1 + field] = value
        total += reward
        length += 1
    return total, length, terminated, truncated


@kernel
def _episodes(
    kernels: Any,
    buffers: Any,
    table: Any,
    seeds: np.ndarray,
    limit: int,
    logs: np.ndarray,
    results: np.ndarray,
) -> None:
    data, state, observation, mask, rngs = buffers
    for at, seed in enumerate(seeds):
        state[:], mask[:] = 0, True
        for key in range(len(rngs)):
            seed_stream(rngs[key], seed, key)
        arrays = data, state, observation, mask, rngs[0], rngs[1], logs[at]
        result = _episode(
            kernels.reset, kernels.step, kernels.observe, kernels.discretize, arrays, table, limit
        )
        results[at, 0], results[at, 1], results[at, 2], results[at, 3] = result


def _play_compiled(
    env: CompiledEnv, policy: TablePolicy | None, seeds: np.ndarray, max_steps: int | None, keep: bool
) -> Episodes:
    limit, results = env.max_scored_steps(max_steps), np.empty((len(seeds), 4))
    table, threads = (np.empty((0, 0)), np.empty(0), -1), 1
    if policy is not None:
        table, threads = (policy.values, policy.bins, policy.tie_break_action), policy.threads
    kernels, data = env.kernels, env.data
    logs = np.empty((len(seeds), limit if keep else 0, 1 + len(env.state)))

    def play(start: int, stop: int) -> None:
        state, observation, mask = (
            np.empty(len(env.state)),
            np.empty(env.observation_size),
            np.empty(env.n_actions, bool),
        )
        buffers, part = (data, state, observation, mask, np.empty((2, 1), np.uint64)), slice(start, stop)
        _episodes(kernels, buffers, table, seeds[part], limit, logs[part], results[part])

    run_ranges(play, len(seeds), threads, math.ceil(_STEPS_PER_CALL / limit))
    return _collect(env, results, logs if keep else [])


def _play_batched(copies: Copies, policy: BatchPolicy, seeds: np.ndarray, max_steps: int | None) -> Episodes:
    limit, count = copies.simulator.max_scored_steps(max_steps), len(seeds)
    returns, lengths = np.zeros(count), np.full(count, limit)
    terminated, truncated = np.zeros(count, bool), np.zeros(count, bool)
    for first in range(0, count, len(copies)):
        live = np.arange(min(len(copies), count - first))
        copies.start(live, seeds[first + live])
        for length in range(1, limit + 1):
            outcomes = copies.step(live, policy.choose(copies.features(live), copies.masks[live]))
            returns[first + live] += outcomes.rewards
            if np.count_nonzero(ended := outcomes.terminated | outcomes.truncated):
                terminated[first + live], truncated[first + live] = outcomes.terminated, outcomes.truncated
                lengths[first + live[ended]] = length
                live = live[~ended]
                if len(live) == 0:
                    break
    return _collect(copies.simulator, np.column_stack([returns, lengths, terminated, truncated]), [])


def _play_stepwise(
    env: gym.Env,
    simulator: Simulator,
    policy: Policy | None,
    seeds: np.ndarray,
    max_steps: int | None,
    keep: bool,
) -> Episodes:
    adapter, limit = GymAdapter(env), simulator.max_scored_steps(max_steps)
    results, logs = [], []
    for seed in seeds.tolist():
        adapter.start(seed)
        rewards, states = [], []
        for step in adapter.play(policy, limit, seed):
            rewards.append(step.reward)
            if keep:
                states.append(simulator.state.copy())
        results.append((sum(rewards), len(rewards), step.terminated, step.truncated))
        if keep:
            logs.append(np.column_stack([rewards, states]))
    return _collect(simulator, np.array(results, float), logs)


def _collect(simulator: Simulator, results: np.ndarray, logs: Iterable[np.ndarray]) -> Episodes:
    """Take rows of return, length, terminated and truncated, and logs with rows of reward and state."""
    returns, lengths = results[:, 0].copy(), results[:, 1].astype(int)
    terminated, truncated = results[:, 2] > 0, results[:, 3] > 0
    capped = ~(terminated | truncated | (lengths == simulator.time_limit))
    trajectories = [
        Trajectory(log[:length, 0], log[:length, 1:]) for log, length in zip(logs, lengths, strict=False)
    ]
    return Episodes(returns, simulator.scores(returns, terminated), lengths, capped, trajectories)
