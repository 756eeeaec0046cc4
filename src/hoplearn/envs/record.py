"""What a saved agent remembers of its environment, and making that environment again."""

import zlib
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import gymnasium as gym
import numpy as np

from hoplearn.core.errors import InputError
from hoplearn.core.packing import Arrays, pack, record
from hoplearn.core.wording import examples
from hoplearn.envs.actions import ActionHeads
from hoplearn.envs.base import BuiltInEnv, CompiledEnv
from hoplearn.envs.copying import is_as_made
from hoplearn.envs.defaults import AgentDefaults
from hoplearn.envs.resolve import built_in_class, is_built_in, make_env
from hoplearn.envs.spaces import SpaceRecord
from hoplearn.envs.wrappers import env_name, has_table, is_plain, published_table, time_limit

Origin = Literal["built-in", "gymnasium", "user"]


@record("environment")
@dataclass(frozen=True, eq=False)
class EnvironmentRecord:
    """An environment, in values that a model file can hold.

    Attributes
    ----------
    origin
        "built-in" or "gymnasium" where `rebuild` can make it, and "user" where its owner names it again.
    options
        The constructor's arguments. A user's may be private, so only their checksums are kept.
    n_actions, first_action
        As in a `hoplearn.envs.simulator.Simulator`.
    action_space
        Unless it is Discrete, which those two describe.
    table_checksum
        Of the names of a built-in's states and actions, or of a published transition table.
    """

    name: str
    origin: Origin
    class_name: str
    options: dict[str, Any]
    time_limit: int | None
    observation_space: SpaceRecord
    n_actions: int
    first_action: int
    table_checksum: int | None
    action_space: SpaceRecord | None = None

    @staticmethod
    def of(env: gym.Env) -> "EnvironmentRecord":
        """Describe an environment."""
        heads = ActionHeads(env.action_space)
        origin, options = _origin_and_options(env)
        return EnvironmentRecord(
            name=env_name(env),
            origin=origin,
            class_name=type(env.unwrapped).__name__,
            options=options,
            time_limit=time_limit(env),
            observation_space=SpaceRecord.of(env.observation_space),
            n_actions=len(heads.values),
            first_action=heads.first_action,
            table_checksum=_table_checksum(env),
            action_space=None if heads.is_discrete else SpaceRecord.of(env.action_space),
        )

    def heads(self, levels: int = 0) -> ActionHeads:
        """Return the heads of its actions."""
        if self.action_space is None:
            return ActionHeads(gym.spaces.Discrete(self.n_actions, start=self.first_action))
        return ActionHeads(self.action_space.build(), levels)

    def actions_in_words(self) -> str:
        """Return all that an agent depends on in its actions."""
        if (space := self.action_space) is None:
            return f"{self.n_actions} actions" + (f" from {self.first_action}" if self.first_action else "")
        if space.type != "Box":
            return f"{space} actions"
        low, high = (", ".join(f"{end:g}" for end in ends.ravel()) for ends in (space.low, space.high))
        return f"{space} actions from [{low}] to [{high}]"

    @property
    def built_in(self) -> type[BuiltInEnv] | None:
        """The environment's class, if it is one of hoplearn's own."""
        return built_in_class(self.name) if self.origin == "built-in" else None

    @property
    def defaults(self) -> AgentDefaults:
        """Those of a built-in environment's class, and otherwise the general ones."""
        return AgentDefaults() if self.built_in is None else self.built_in.defaults

    @property
    def is_built_in(self) -> bool:
        """Whether it is one of hoplearn's own."""
        return self.origin == "built-in"

    def rebuild(self, env: Any = None, **options: Any) -> gym.Env:
        """Return the recorded environment, or ``env`` once it is known to suit the agent.

        No name from a record is ever imported: only hoplearn's and Gymnasium's own environments are made.
        ``options`` replace the recorded ones.
        """
        if env is not None and not (isinstance(env, str) and env == self.name and self.is_built_in):
            return self._check_suits(make_env(env, **options))
        if self.built_in is not None:
            outdated = self.built_in.fitted_options if "data" in options else ()
            kept = {name: value for name, value in self.options.items() if name not in outdated}
            made = make_env(self.name, **kept | options)
            if self.time_limit is not None and self.time_limit != time_limit(made):
                made = gym.wrappers.TimeLimit(made, self.time_limit)
            return self._check_suits(made)
        if self.origin == "gymnasium" and _ships_with_gymnasium(self.name):
            made = make_env(
                self.name, **{"max_episode_steps": self.time_limit or -1} | self.options | options
            )
            if options.keys() - {"render_mode"} or _table_checksum(made) == self.table_checksum:
                return self._check_suits(made)
        raise InputError(
            f"This agent was trained on your own environment, {self.name!r}, which a model file cannot hold. "
            "Name it again: --env package:Id, or env= in Python."
        )

    def rebuild_to_resume(self, env: Any, **options: Any) -> gym.Env:
        """Like `rebuild`, for training that goes on. What was learned holds for the same problem only."""
        remembered = self.origin == "gymnasium" and isinstance(env, str) and env == self.name
        made = self.rebuild(None if remembered else env, **options)
        if changed := self.changed_options(made):
            raise InputError(
                f"Training can only continue in the environment that it began in, and that {self.name} had "
                f"another {examples(changed)}. Give the same options, or train a new agent."
            )
        return made

    def changed_options(self, env: gym.Env) -> list[str]:
        """Return the options in which another instance of the recorded environment differs from it."""
        given = EnvironmentRecord.of(env)
        if (self.name, self.origin) != (given.name, given.origin):
            return []
        before, now = ({"time limit": one.time_limit} | one.options for one in (self, given))
        return [name for name in before | now if _packed(before.get(name)) != _packed(now.get(name))]

    def _spaces(self) -> str:
        return f"{self.observation_space} observations and {self.actions_in_words()}"

    def _check_suits(self, env: gym.Env) -> gym.Env:
        given = EnvironmentRecord.of(env)
        # An MDP may describe another environment, so only two known ones of one sort are compared closely.
        same_sort = self.defaults.describes_others == given.defaults.describes_others
        known = same_sort and "user" not in (self.origin, given.origin)
        any_size = self.observation_space.type == given.observation_space.type == "Graph"
        any_size &= self.action_space is given.action_space is None
        has_other_spaces = self._spaces() != given._spaces() and not any_size
        if has_other_spaces or (known and self.class_name != given.class_name):
            raise InputError(
                f"Wrong environment: this agent was trained on {self.name}, with {self._spaces()}, and "
                f"{given.name} has {given._spaces()}. Use the agent's own, or train a new agent."
            )
        if known and self.is_built_in and self.table_checksum != given.table_checksum:
            raise InputError(
                f"Wrong environment: this {given.name} has other states or actions than the one that "
                "the agent was trained on, or has them in another order. Use the agent's own, or train a "
                "new agent."
            )
        if self.observation_space.key_order() != given.observation_space.key_order():
            env = gym.Wrapper(env)  # Equal Dict spaces may list their keys in another order.
            env.observation_space = self.observation_space.build()
        return env


def _origin_and_options(env: gym.Env) -> tuple[Origin, dict[str, Any]]:
    inner = env.unwrapped
    if isinstance(inner, BuiltInEnv) and is_built_in(env):
        return "built-in", inner.recipe
    if inner.spec is None:
        return "user", {}
    options = {name: value for name, value in inner.spec.kwargs.items() if name != "render_mode"}
    is_stock = is_plain(env) and _ships_with_gymnasium(inner.spec.id) and _is_plain_data(options)
    # A published table is known by its checksum. Any other attribute may have been set since it was made.
    if is_stock and (has_table(env) or is_as_made(env, partial(make_env, inner.spec.id, **options))):
        return "gymnasium", options
    texts = {name: repr(value) for name, value in options.items() if _is_plain_data(value)}
    return "user", {name: zlib.crc32(text.encode()) for name, text in texts.items()}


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
