"""Looking through an environment's wrappers, for its name, time limit and published transition table."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.toy_text import CliffWalkingEnv, FrozenLakeEnv, TaxiEnv

from hoplearn.envs.base import BuiltInEnv, CompiledEnv
from hoplearn.envs.mdp import MDP

_PLAIN_WRAPPERS = (gym.wrappers.OrderEnforcing, gym.wrappers.PassiveEnvChecker, gym.wrappers.TimeLimit)


def layers(env: gym.Env) -> list[gym.Wrapper]:
    """Return the wrappers around an environment, outermost first."""
    return [env, *layers(env.env)] if isinstance(env, gym.Wrapper) else []


def env_name(env: gym.Env) -> str:
    """Return what to call an environment."""
    inner = env.unwrapped
    if isinstance(inner, BuiltInEnv) and type(inner).__module__.startswith("hoplearn.") and is_plain(inner):
        return inner.name
    return inner.spec.id if inner.spec else type(inner).__name__


def is_plain(env: gym.Env) -> bool:
    """Tell whether nothing but a time limit stands between an agent and the environment's own code."""
    patched = any({"step", "reset"} & set(vars(layer)) for layer in [*layers(env), env.unwrapped])
    masked = env.has_wrapper_attr("action_masks")
    return not (patched or masked) and all(type(layer) in _PLAIN_WRAPPERS for layer in layers(env))


def time_limits(env: gym.Env) -> list[int]:
    """Return the limits of Gymnasium's wrappers and of a built-in. Each counts the steps of its own layer."""
    limits = [layer._max_episode_steps for layer in layers(env) if isinstance(layer, gym.wrappers.TimeLimit)]
    inner = env.unwrapped
    return [*limits, inner.time_limit] if isinstance(inner, CompiledEnv) and inner.time_limit else limits


def time_limit(env: gym.Env) -> int | None:
    """Return the shortest of the `time_limits`. Episodes have it only if the environment `is_plain`."""
    return min(time_limits(env), default=None)


def has_table(env: gym.Env) -> bool:
    """Tell whether an environment publishes a transition table that is exactly the same problem.

    A table ``P`` is only a claim. It is trusted where the code that steps through it is known:
    Gymnasium's own ``step`` and ``reset``, with no wrapper or option that departs from the table.
    """
    inner: Any = env.unwrapped
    known = any(
        type(inner).step is base.step and type(inner).reset is base.reset
        for base in (CliffWalkingEnv, FrozenLakeEnv, TaxiEnv)
    )
    return known and "P" in vars(inner) and is_plain(env) and not getattr(inner, "fickle_passenger", False)


def published_table(env: gym.Env) -> MDP | None:
    """Return an environment's transition table as an `MDP`, if it `has_table`."""
    if not has_table(env):
        return None
    inner: Any = env.unwrapped
    states, actions = range(inner.observation_space.n), range(inner.action_space.n)
    outcomes = [
        (state, action, next_state, chance, reward, ends)
        for state in states
        for action in (np.flatnonzero(inner.action_mask(state)) if isinstance(inner, TaxiEnv) else actions)
        for chance, next_state, reward, ends in inner.P[state][action]
    ]
    *columns, ends = map(np.array, zip(*outcomes, strict=True))
    start = inner.initial_state_distrib
    return MDP.from_outcomes(columns, states, actions, ends=ends, start=start, time_limit=time_limit(env))
