"""Turning what a user calls an environment into one, compiled where that is exact."""

import copy
import difflib
import inspect
from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from hoplearn.core.errors import InputError
from hoplearn.core.names import resolve
from hoplearn.core.notes import note
from hoplearn.envs import BUILT_IN
from hoplearn.envs.actions import check_action_space
from hoplearn.envs.adapter import GymAdapter
from hoplearn.envs.base import BuiltInEnv, CompiledEnv
from hoplearn.envs.defaults import COMPILED_DQN, AgentDefaults, DQNConfig
from hoplearn.envs.discretizer import MAX_TABLE_VALUES
from hoplearn.envs.images import image_axes
from hoplearn.envs.mdp import MDP
from hoplearn.envs.simulator import Simulator
from hoplearn.envs.spaces import bounds
from hoplearn.envs.table import TableEnv
from hoplearn.envs.wrappers import env_name, has_table, is_plain, published_table, time_limit

# The default budget tries each value of such a table 20 times. A network also serves states that are rare.
_MAX_DEFAULT_TABLE = 25_000
_GRAPH_DQN = DQNConfig(steps=200_000, hidden=48, batch_size=64, updates_per_step=(1 / 16, 1 / 16))
_IMAGE_DQN = DQNConfig(
    n_envs=32,
    train_frequency=512,
    schedule_half_life=50_000,
    hidden=128,
    batch_size=64,
    learning_rate=(1e-3, 3e-4),
    updates_per_step=(1 / 12, 1 / 16),
    n_steps=(3, 3),
    epsilon=(0.003, 0.1),
    min_evaluation_gap=25_000,
)


class SpacesOnly(gym.Env):
    """Stands for a process that cannot be played, such as that behind a log. It brings its own defaults."""

    defaults: AgentDefaults


def make_env(env: Any, **options: Any) -> gym.Env:
    """Return the environment that ``env`` stands for.

    Parameters
    ----------
    env
        A built-in name, a Gymnasium id, ``"package:Id"``, a ``gym.Env`` or an `MDP`.
    **options
        For the environment's constructor, such as ``data``.
    """
    if isinstance(env, gym.vector.VectorEnv):
        env = _one_of(env)
    if isinstance(env, MDP):
        env = _construct(TableEnv, {"data": env, **options})
    elif isinstance(env, str) and (built_in := built_in_class(env)):
        env = _construct(built_in, options)
    elif isinstance(env, str | gym.envs.registration.EnvSpec):
        env = _from_registry(env, options)
    elif not isinstance(env, gym.Env):
        raise InputError(
            f"Expected a built-in name ({', '.join(BUILT_IN)}), a Gymnasium id, a gym.Env or an MDP, "
            f"not a {type(env).__name__}."
        )
    elif options:
        raise InputError(f"{next(iter(options))!r} cannot be given to an environment that is already made.")
    check_action_space(env.action_space, env_name(env))
    return env


def built_in_class(name: str) -> type[BuiltInEnv] | None:
    """Return the class behind a built-in name, or None for any other name."""
    return resolve(BUILT_IN[name]) if name in BUILT_IN else None


def is_built_in(env: gym.Env) -> bool:
    """Tell whether this is one of hoplearn's own environments, unchanged but for a time limit."""
    return type(env.unwrapped) is built_in_class(str(getattr(env.unwrapped, "name", ""))) and is_plain(env)


def as_compiled(env: gym.Env) -> CompiledEnv | None:
    """Return exactly the same problem in compiled form, or None if it has none."""
    if not isinstance(env.unwrapped, CompiledEnv):
        table = published_table(env)
        if table is None:
            return None
        compiled: CompiledEnv = TableEnv(table)
        compiled.training_limit = compiled.cap = Simulator.cap
        return compiled
    if not is_built_in(env):
        return None
    compiled = env.unwrapped
    if env is not compiled:
        compiled = copy.copy(compiled)
        compiled.time_limit = time_limit(env)
    return compiled


def simulator_for(env: gym.Env) -> CompiledEnv | GymAdapter:
    """Return the compiled form of an environment if it has one, and otherwise an adapter."""
    return as_compiled(env) or GymAdapter(env)


def defaults_for(env: gym.Env) -> AgentDefaults:
    """Return a built-in environment's own defaults, and for any other those that suit its observations."""
    if isinstance(env.unwrapped, BuiltInEnv) and is_built_in(env):
        return env.unwrapped.defaults
    if isinstance(env, SpacesOnly):
        return env.defaults
    if isinstance(env.observation_space, gym.spaces.Graph):
        return AgentDefaults("dqn", dqn=_GRAPH_DQN)
    if image_axes(env.observation_space) is not None:
        return AgentDefaults("dqn", dqn=_IMAGE_DQN)
    low, high, whole = bounds(env.observation_space)
    if not isinstance(env.action_space, gym.spaces.Discrete):
        return AgentDefaults("dqn")
    log_values = np.log(high - low + 1).sum() + np.log(gym.spaces.flatdim(env.action_space))
    # States that are only numbered have nothing in common for a network to learn.
    most = MAX_TABLE_VALUES if isinstance(env.observation_space, gym.spaces.Discrete) else _MAX_DEFAULT_TABLE
    fits_table = whole.all() and log_values <= np.log(most + 0.5)
    return AgentDefaults("q" if fits_table else "dqn", dqn=COMPILED_DQN if has_table(env) else DQNConfig())


def taught_options(env: object) -> Mapping[str, object]:
    """Return the options that make a built-in name the problem of the tutorials."""
    built_in = built_in_class(env) if isinstance(env, str) else None
    return {} if built_in is None else built_in.defaults.taught_options


def default_discount(env: gym.Env) -> float:
    """Return a built-in environment's own discount, and 0.99 for any other."""
    return env.unwrapped.discount if isinstance(env.unwrapped, BuiltInEnv) else BuiltInEnv.discount


def _one_of(batch: gym.vector.VectorEnv) -> Any:
    # Episodes are restarted here, so that no reset mode can join two of them.
    if not isinstance(batch, gym.vector.SyncVectorEnv | gym.vector.AsyncVectorEnv):
        raise InputError("This vector environment cannot be split up. Pass one environment, or its id.")
    if batch.num_envs > 1:
        note(f"Only the first of the vector's {batch.num_envs} environments is played.")
    return batch.envs[0] if isinstance(batch, gym.vector.SyncVectorEnv) else batch.env_fns[0]()


def _construct(built_in: type[BuiltInEnv], options: dict[str, Any]) -> gym.Env:
    parameters = inspect.signature(built_in).parameters
    known = [key for key, parameter in parameters.items() if parameter.kind != parameter.VAR_KEYWORD]
    unknown = options.keys() - {*known, *built_in.reader_options}
    if unknown and len(known) < len(parameters):  # The rest is for reading its file.
        from hoplearn.io.options import ReadOptions

        unknown -= ReadOptions.__annotations__.keys()
    if unknown:
        takes = ", ".join(key for key in known if key != "render_mode") or "none"
        raise InputError(f"{built_in.name} has no option {min(unknown)!r}. Its options: {takes}.")
    return built_in(**options)


def _from_registry(name: Any, options: dict[str, Any]) -> gym.Env:
    try:
        return gym.make(name, **{"disable_env_checker": True} | options)
    except (gym.error.Error, ImportError, TypeError, ValueError, LookupError, OSError) as error:
        if isinstance(error, InputError):
            raise
        near = difflib.get_close_matches(str(name).lower(), BUILT_IN, n=1)
        hint = f"Did you mean {near[0]!r}?" if near else f"The built-in names are {', '.join(BUILT_IN)}."
        hint = hint if isinstance(error, gym.error.UnregisteredEnv) else ""
        cause = str(error).split("\n")[0].rstrip(". ")
        if isinstance(error, KeyError):
            cause = f"it does not know {cause}"
        raise InputError(f"The environment {name!r} cannot be made: {cause}. {hint}".rstrip()) from error
