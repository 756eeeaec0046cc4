"""What a saved agent remembers of its environment, and making that environment again."""

import zlib
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

from hoplearn.core.errors import InputError
from hoplearn.core.packing import Arrays, pack
from hoplearn.core.wording import examples
from hoplearn.envs.base import CompiledEnv
from hoplearn.envs.published import is_plain, published_table, time_limit
from hoplearn.envs.resolve import NAMES, env_name, is_built_in, make_env
from hoplearn.envs.spaces import ObservationChecker, build, describe, from_numbers, outline

Record = dict[str, Any]


def record(env: gym.Env) -> Record:
    """Describe an environment in values that a model file can hold.

    ``origin`` is "built-in" or "gymnasium" where `rebuild` can make it from ``options``, and "user"
    where its owner has to name it again. A user's options may be private, so only checksums are kept.
    """
    inner: Any = env.unwrapped
    actions: Any = env.action_space
    origin, options = "user", {}
    if is_built_in(env):
        origin, options = "built-in", inner.recipe
    elif inner.spec:
        options = {key: value for key, value in inner.spec.kwargs.items() if key != "render_mode"}
        if is_plain(env) and _ships_with_gymnasium(inner.spec.id) and _is_plain_data(options):
            origin = "gymnasium"
        else:
            options = {
                key: zlib.crc32(repr(value).encode())
                for key, value in options.items()
                if _is_plain_data(value)
            }
    return {
        "name": env_name(env),
        "origin": origin,
        "class": type(inner).__name__,
        "options": options,
        "time_limit": time_limit(env),
        "observation_space": describe(env.observation_space),
        "n_actions": int(actions.n),
        "first_action": int(actions.start),
        "table": _table_checksum(env),
    }


def rebuild(recorded: Record, env: Any = None, render_mode: str | None = None, **options: Any) -> gym.Env:
    """Return the recorded environment, or ``env`` once it is known to suit the agent.

    No name from a record is ever imported: only hoplearn's and Gymnasium's own environments are made.
    ``options`` replace the recorded ones.
    """
    name, origin = recorded["name"], recorded["origin"]
    if render_mode is not None:
        options["render_mode"] = render_mode
    if env is not None and not (isinstance(env, str) and env == name and origin == "built-in"):
        return _check_suits(recorded, make_env(env, **options))
    if origin == "built-in" and name in NAMES:
        # A new table of sales takes the place of the curve that was fitted to the old one.
        kept = {
            key: value
            for key, value in recorded["options"].items()
            if key != "curve" or "data" not in options
        }
        made = make_env(name, **kept | options)
        if recorded["time_limit"] not in (None, time_limit(made)):
            made = gym.wrappers.TimeLimit(made, recorded["time_limit"])
        return _check_suits(recorded, made)
    if origin == "gymnasium" and _ships_with_gymnasium(name):
        made = make_env(
            name, **{"max_episode_steps": recorded["time_limit"] or -1} | recorded["options"] | options
        )
        if options.keys() - {"render_mode"} or _table_checksum(made) == recorded["table"]:
            return _check_suits(recorded, made)
    raise InputError(
        f"This agent was trained on your own environment, {name!r}, which a model file cannot hold. "
        "Name it again: --env package:Id, or env= in Python."
    )


def rebuild_to_resume(recorded: Record, env: Any, **options: Any) -> gym.Env:
    """Like `rebuild`, for training that goes on. What was learned holds for the same problem only."""
    remembered = recorded["origin"] == "gymnasium" and isinstance(env, str) and env == recorded["name"]
    made = rebuild(recorded, None if remembered else env, **options)
    if changed := changed_options(recorded, made):
        raise InputError(
            f"Training can only go on in the environment that it began in, and that {recorded['name']} had "
            f"another {examples(changed)}. Give the same options, or train a new agent."
        )
    return made


def changed_options(recorded: Record, env: gym.Env) -> list[str]:
    """Return the options in which another instance of the recorded environment differs from it."""
    given = record(env)
    if (recorded["name"], recorded["origin"]) != (given["name"], given["origin"]):
        return []
    before, now = ({"time limit": one["time_limit"]} | one["options"] for one in (recorded, given))
    return [name for name in before | now if _packed(before.get(name)) != _packed(now.get(name))]


def featurizer(recorded: Record) -> Callable[[Any], np.ndarray]:
    """Return the function from one observation to a network's float32 inputs."""
    space = build(recorded["observation_space"])
    check = ObservationChecker(space)
    if recorded["origin"] == "built-in" and isinstance(env := rebuild(recorded).unwrapped, CompiledEnv):
        return lambda observation: env.features(check(observation)[None])[0]

    def flatten(observation: Any) -> np.ndarray:
        observation = from_numbers(space, check(observation))  # So that 2.0 is a Discrete 2.
        return np.asarray(gym.spaces.flatten(space, observation), dtype=np.float32)

    return flatten


def _check_suits(recorded: Record, env: gym.Env) -> gym.Env:
    given = record(env)
    # An MDP may describe another environment, so only two known ones of the same sort are compared closely.
    known = "user" not in (recorded["origin"], given["origin"])
    known &= (recorded["name"] == "mdp") == (given["name"] == "mdp")
    shapes = [
        f"{outline(one['observation_space'])} observations and {one['n_actions']} actions"
        + (f" from {one['first_action']}" if one["first_action"] else "")
        for one in (recorded, given)
    ]
    any_size = recorded["observation_space"]["type"] == given["observation_space"]["type"] == "Graph"
    if (shapes[0] != shapes[1] and not any_size) or (known and recorded["class"] != given["class"]):
        raise InputError(
            f"Wrong environment: this agent was trained on {recorded['name']}, with {shapes[0]}, and "
            f"{given['name']} has {shapes[1]}. Use the agent's own, or train a new agent."
        )
    if known and recorded["origin"] == "built-in" and recorded["table"] != given["table"]:
        raise InputError(
            f"Wrong environment: this {given['name']} has other states or actions than the one that the "
            "agent was trained on, or has them in another order. Use the agent's own, or train a new agent."
        )
    return env


def _packed(value: Any) -> tuple[Any, dict[str, bytes]]:
    arrays: Arrays = {}
    return pack(value, "", arrays), {name: array.tobytes() for name, array in arrays.items()}


def _ships_with_gymnasium(name: str) -> bool:
    entry_point = getattr(gym.registry.get(name), "entry_point", None)
    return isinstance(entry_point, str) and entry_point.startswith("gymnasium.envs.")


def _is_plain_data(value: Any) -> bool:
    if isinstance(value, dict | list | tuple):
        return all(map(_is_plain_data, value.values() if isinstance(value, dict) else value))
    return value is None or isinstance(value, str | int | float)


def _table_checksum(env: gym.Env) -> int | None:
    """Identify a built-in table by its names, and a published one, which can be edited, by its content."""
    inner = env.unwrapped
    if isinstance(inner, CompiledEnv) and is_built_in(env) and (rows := inner.row_names()) is not None:
        return zlib.crc32("\n".join(map(str, [*rows.tolist(), *inner.action_names])).encode())
    if mdp := published_table(env):
        parts = (mdp.transitions.indices, mdp.transitions.data, mdp.rewards, mdp.ends, mdp.start)
        return zlib.crc32(np.concatenate(parts, dtype=float).round(9).tobytes())
    return None
