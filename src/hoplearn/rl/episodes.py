"""Playing whole episodes with a fixed policy. Under one seed, every policy meets the same draws."""

from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from hoplearn.core.compiled import kernel
from hoplearn.core.streams import new_stream, random_below
from hoplearn.core.threads import run_threads
from hoplearn.envs.base import CompiledEnv
from hoplearn.envs.batch import episode_seeds, make_copies
from hoplearn.envs.foreign import Foreign
from hoplearn.envs.kernels import lean_kernel

#: What a loop can run on: compiled kernels, or the same four functions in plain Python.
Rules = CompiledEnv | Foreign

_MOST_COPIES = 128
# Shorter episodes are not worth handing to another thread.
_LONG_EPISODE = 20_000


class Episodes(NamedTuple):
    """One entry an episode."""

    returns: np.ndarray
    #: What users count: pipes in FlappyBird, and otherwise the return.
    scores: np.ndarray
    lengths: np.ndarray
    #: Whether scoring stopped the episode, which would have gone on.
    capped: np.ndarray


@kernel(inline="always")
def best_legal(values: np.ndarray, row: int, mask: np.ndarray, favourite: int) -> int:
    """Return the legal action of highest value in a row. Ties go to ``favourite``, or else the first."""
    best = favourite if favourite >= 0 and mask[favourite] else -1
    for action in range(len(mask)):
        if mask[action] and (best < 0 or values[row, action] > values[row, best]):
            best = action
    return best


@kernel(inline="always")
def random_legal(mask: np.ndarray, rng: np.ndarray) -> int:
    """Return one of the legal actions, each as likely as the others."""
    count = 0
    for action in range(len(mask)):
        count += mask[action]
    rank, chosen = random_below(rng, count), 0
    for action in range(len(mask)):
        rank -= mask[action]
        chosen += rank >= 0
    return chosen


@lean_kernel
def _play(
    reset: Any, step: Any, observe: Any, locate: Any, arrays: Any, policy: Any, limit: int
) -> tuple[float, int, bool, bool]:
    """Play an episode greedily from a table, or at random if the table is empty."""
    data, state, observation, mask, rng, dice = arrays
    table, bins, favourite = policy
    reset(data, state, rng)
    total, length, terminated, truncated = 0.0, 0, False, False
    while length < limit and not (terminated or truncated):
        observe(data, state, observation, mask)
        if len(table):
            action = best_legal(table, locate(bins, observation), mask, favourite)
        else:
            action = random_legal(mask, dice)
        reward, _, terminated, truncated = step(data, state, action, rng)
        total += reward
        length += 1
    return total, length, terminated, truncated


@kernel
def _play_compiled(kernels: Any, arrays: Any, policy: Any, limit: int) -> tuple[float, int, bool, bool]:
    return _play(kernels.reset, kernels.step, kernels.observe, kernels.locate, arrays, policy, limit)


def run_table(
    rules: Rules,
    table: np.ndarray | None,
    bins: np.ndarray | None,
    seeds: np.ndarray,
    max_steps: int | None = None,
    threads: int = 1,
) -> Episodes:
    """Play an episode for each seed, greedily from a table of action values, or with None at random."""
    policy = (*((np.empty((0, 0)), np.empty(0)) if table is None else (table, bins)), rules.resting_action)
    limit = step_limit(rules, max_steps)

    def play(seed: int) -> tuple[float, int, bool, bool]:
        seen = (np.empty(rules.observation_size), np.ones(rules.n_actions, dtype=bool))
        arrays = (rules.data, np.zeros(len(rules.state)), *seen, new_stream(seed, 0), new_stream(seed, 1))
        if isinstance(rules, CompiledEnv):
            return _play_compiled(rules.kernels, arrays, policy, limit)
        rules.next_seed = seed
        return _play.py_func(*rules.functions, arrays, policy, limit)

    threads = threads if isinstance(rules, CompiledEnv) and limit >= _LONG_EPISODE else 1
    return _collect(rules, *zip(*run_threads(play, seeds.tolist(), threads), strict=True))


def run_episodes(
    env: gym.Env,
    policy: Callable[[np.ndarray, np.ndarray], np.ndarray],
    episodes: int,
    seed: int,
    max_steps: int | None = None,
) -> Episodes:
    """Play episodes side by side, for a policy that is cheaper on many observations at once.

    ``policy(features, masks)`` returns an action for each row, counted from 0.
    """
    copies = make_copies(env, min(episodes, _MOST_COPIES))
    limit, seeds = step_limit(copies.env, max_steps), episode_seeds(seed, episodes)
    returns, lengths, ends = np.zeros(episodes), np.full(episodes, limit), np.zeros((2, episodes), bool)
    for first in range(0, episodes, copies.size):
        live = np.arange(min(copies.size, episodes - first))
        copies.start(live, seeds[first + live])
        for length in range(1, limit + 1):
            actions = np.ascontiguousarray(policy(copies.features(live), copies.masks[live]), np.int64)
            pay, ended = copies.act(live, actions)
            returns[first + live] += pay[0]
            if np.count_nonzero(ended):
                ends[:, first + live] = ended
                over = ended.any(axis=0)
                lengths[first + live[over]] = length
                live = live[~over]
                if len(live) == 0:
                    break
    return _collect(copies.env, returns, lengths, *ends)


def run_agent(env: gym.Env, agent: Any, episodes: int, seed: int, max_steps: int | None = None) -> Episodes:
    """Play episodes one by one through Gymnasium's interface, for anything that has ``predict``."""
    rules = env.unwrapped if isinstance(env.unwrapped, CompiledEnv) else Foreign(env, numeric=False)
    results = []
    for episode_seed in episode_seeds(seed, episodes).tolist():
        steps = list(follow(env, agent, episode_seed, step_limit(rules, max_steps)))
        results.append((sum(step[0] for step in steps), len(steps), *steps[-1][1:]))
    return _collect(rules, *zip(*results, strict=True))


def follow(env: gym.Env, agent: Any, seed: int, limit: int) -> Any:
    """Reset the environment now, then yield ``(reward, terminated, truncated)`` for each step."""
    observation, info = env.reset(seed=seed)

    def steps(observation: Any, info: dict[str, Any]) -> Any:
        for _ in range(limit):
            action = agent.predict(observation, action_mask=info.get("action_mask"))
            observation, reward, terminated, truncated, info = env.step(action)
            yield float(reward), bool(terminated), bool(truncated)
            if terminated or truncated:
                return

    return steps(observation, info)


def step_limit(rules: Rules, max_steps: int | None = None) -> int:
    """Return the most steps that a scored episode may take."""
    if rules.time_limit is None:
        return max_steps or rules.cap
    return min(rules.time_limit, max_steps or rules.time_limit)


def _collect(rules: Rules, *columns: Any) -> Episodes:
    returns, lengths, terminated, truncated = map(np.asarray, columns)
    capped = ~(terminated | truncated | (lengths == rules.time_limit))
    return Episodes(returns, rules.scores(returns, terminated), lengths, capped)
