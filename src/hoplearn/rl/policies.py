"""Policies as tables for people: an action for each state, or for each row of a file."""

import math
from typing import TYPE_CHECKING, Any, Unpack

import gymnasium as gym
import numpy as np
import pandas as pd

from hoplearn.core.errors import InputError
from hoplearn.core.names import resolve
from hoplearn.core.notes import note
from hoplearn.envs.adapter import Policy
from hoplearn.envs.base import CompiledEnv
from hoplearn.envs.masks import KEY, allows_action, mask_fields, observes_mask
from hoplearn.envs.resolve import as_compiled
from hoplearn.envs.spaces import bounds, field_names, from_numbers, listed_observations, read_fields
from hoplearn.envs.wrappers import env_name
from hoplearn.rl.rollout import HasPolicy, TablePolicy
from hoplearn.rl.solvers import Solution
from hoplearn.rl.updates import greedy_actions

if TYPE_CHECKING:
    from hoplearn.io.options import ReadOptions
    from hoplearn.io.tables import TableSource
    from hoplearn.rl.agent import Agent  # It loads scikit-learn, which the solver does without.


def actions_by_row(agent: Policy, env: CompiledEnv) -> np.ndarray | None:
    """Return any agent's action in each of an environment's rows, or None if they cannot be listed."""
    observations = env.row_observations()
    if observations is None:
        return None
    legal, policy = env.row_masks(), agent.policy_for(env) if isinstance(agent, HasPolicy) else agent
    if isinstance(policy, TablePolicy) and policy.values.shape == legal.shape:
        return greedy_actions(policy.values, legal)
    return np.array([agent.predict(*row) for row in zip(observations, legal, strict=True)])


def policy_frame(env: CompiledEnv, actions: np.ndarray, values: np.ndarray | None = None) -> pd.DataFrame:
    """Return a policy by name, with a row per state. A state that ends the episode has no action."""
    columns = {env.action_title: env.name_actions(np.arange(len(actions)), actions)}
    if values is not None:
        columns["value"] = values
    return pd.DataFrame(columns, env.row_names()).reset_index()


def solution_table(env: CompiledEnv, solution: Solution, q_table: bool = False) -> pd.DataFrame:
    """Return the optimal policy and values by name, and optionally the value of every legal action."""
    table = policy_frame(env, solution.policy, solution.values)
    if not q_table:
        return table if (own := env.defaults.solution_table) is None else resolve(own)(env, solution, table)
    columns = [f"q_{action}" for action in env.action_names]
    return table.join(pd.DataFrame(solution.q_table, columns=columns).replace(-np.inf, np.nan))


def policy_table(agent: "Agent", env: Any = None) -> pd.DataFrame:
    """Return what an agent does in each state, by name: what to order at each stock level, for example."""
    if (table := listed_policy(agent, env)) is None:
        name = agent.environment_.name
        raise InputError(f"The states of {name} cannot be listed. Give a table of observations.")
    return table


def listed_policy(agent: "Agent", env: Any = None) -> pd.DataFrame | None:
    """Return the `policy_table`, or None if the states cannot be listed."""
    if agent._run.fields is not None:
        return resolve("rl.logs.answers:listed_actions")(agent, agent._run.fields)
    compiled, space = _compiled_form(agent, env), agent.environment_.observation_space.build()
    if compiled is not None and (actions := actions_by_row(agent, compiled)) is not None:
        return policy_frame(compiled, actions)
    if (table := listed_observations(space)) is None:
        return None
    if observes_mask(space):
        starts = agent.environment_.heads().starts  # Where no action is legal, none is taken.
        table = table[
            [allows_action(legal, starts) for legal in table.to_numpy()[:, mask_fields(space)] != 0]
        ]
    _note_missing_masks(agent)
    return _with_actions(table, agent.predict(table))


def check_listable(env: gym.Env) -> None:
    """Refuse an environment for which `policy_table` could not list the states."""
    compiled = as_compiled(env)
    rows = None if compiled is None else compiled.row_observations()
    if rows is None and listed_observations(env.observation_space) is None:
        raise InputError(
            f"The states of {env_name(env)} cannot be listed. Leave out --policy, and give "
            "`hoplearn predict` a table of observations."
        )


def actions_for(agent: "Agent", source: "TableSource", **options: Unpack["ReadOptions"]) -> pd.DataFrame:
    """Return a table of observations with the agent's action for each row.

    For a built-in environment the columns are found by name, and states may be given by name, as in
    `policy_table`. For any other, they are the observation's numbers: a Dict's by key, or else in order.
    The columns ``action_mask_0``, ``action_mask_1`` and so on mark the legal actions.
    """
    from hoplearn.evaluation.ranges import TrainingRanges
    from hoplearn.io.tables import read_table

    if agent._run.fields is not None:
        return resolve("rl.logs.answers:actions_in_table")(agent, agent._run.fields, source, **options)
    env, space = _compiled_form(agent), agent.environment_.observation_space.build()
    names = field_names(space) if env is None else [*env.observation_names, "state"]
    table = read_table(source, expect=names, **options)
    masks = None
    if env is None:
        fields, ranges = table, agent._run.ranges
        mask_names = [f"{KEY}_{action}" for action in range(agent.environment_.n_actions)]
        if mask_names and mask_names[0] not in names and (marks := table.find_all(*mask_names)):
            masks = read_fields(table.select(marks), mask_names)
            fields = table.select([column for column in range(table.width) if column not in marks])
        else:
            _note_missing_masks(agent)
        by_name = isinstance(space, gym.spaces.Dict) or table.find(names[0]) is not None
        observations = read_fields(fields, names, by_name)
    else:
        names, (low, high, _) = env.observation_names, bounds(space)
        ranges = TrainingRanges.fit(zip(names, np.linspace(low, high, 1_000).T, strict=True), tail=0)
        observations, bins = np.ascontiguousarray(env.observations_in(table)), env.discretizer().bins
        rows = np.array([env.functions.discretize(bins, numbers) for numbers in observations], int)
        if env.masked:
            masks = env.row_masks().take(rows, axis=0, mode="clip")
    try:
        actions = agent.predict(pd.DataFrame(observations, columns=field_names(space)), masks)
    except InputError:
        for at, numbers in enumerate(observations):  # Asking row by row finds the line to name.
            try:
                agent.predict(from_numbers(space, numbers), None if masks is None else masks[at])
            except InputError as error:
                raise table.error(str(error), at) from error
        raise
    if ranges is not None:
        ranges.check(zip(names, observations.T, strict=True), pd.RangeIndex(1, len(table) + 1))
    frame = pd.DataFrame({str(name): table.text(column) for column, name in enumerate(table.names)})
    if env is None:
        return _with_actions(frame, actions)
    return frame.assign(**{env.action_title: env.name_actions(rows, actions).tolist()})


def _with_actions(table: pd.DataFrame, actions: np.ndarray) -> pd.DataFrame:
    """Add the column ``action`` or, for several dimensions, ``action_0``, ``action_1`` and so on."""
    columns = actions.reshape(len(actions), math.prod(actions.shape[1:])).T
    if len(columns) == 1:
        return table.assign(action=columns[0])
    return table.assign(**{f"action_{at}": column for at, column in enumerate(columns)})


def _note_missing_masks(agent: "Agent") -> None:
    if agent._run.masked and not observes_mask(agent.environment_.observation_space.build()):
        note(
            "The environment forbids some actions, and the observations do not show which. To get only legal "
            f"actions, give a table of observations with the columns {KEY}_0, {KEY}_1 and so on."
        )


def _compiled_form(agent: "Agent", env: Any = None) -> CompiledEnv | None:
    recorded = agent.environment_
    return None if env is None and recorded.origin == "user" else as_compiled(recorded.rebuild(env))
