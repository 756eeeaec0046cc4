"""Policies as tables: one action for each row of an environment's view."""

from typing import Any

import gymnasium as gym
import numpy as np
import pandas as pd

from hoplearn.core.errors import InputError
from hoplearn.envs.base import CompiledEnv
from hoplearn.envs.batch import episode_seeds
from hoplearn.envs.maze import Maze
from hoplearn.envs.record import rebuild
from hoplearn.envs.resolve import as_compiled, env_name
from hoplearn.envs.spaces import build, field_names, from_numbers, listed_observations
from hoplearn.envs.table import TableEnv
from hoplearn.rl.episodes import Episodes, run_table
from hoplearn.rl.solvers import Solution


class Rule:
    """A fixed policy that plays like an agent: ``actions`` has one entry for each row of the view."""

    def __init__(self, env: CompiledEnv, actions: np.ndarray) -> None:
        self.actions = actions
        self._locate, self._bins = env.functions[3], env.view().bins

    def predict(self, observation: Any, action_mask: Any = None) -> int:
        """Return the action for one observation."""
        return int(self.actions[self._locate(self._bins, np.array(observation, float).ravel())])

    def run_episodes(
        self, env: CompiledEnv, episodes: int, seed: int, max_steps: int | None = None
    ) -> Episodes:
        """Play episodes in compiled code."""
        table = np.zeros((len(self.actions), env.n_actions))
        table[np.arange(len(table)), self.actions] = 1
        return run_table(env, table, self._bins, episode_seeds(seed, episodes), max_steps)


def actions_by_row(agent: Any, env: CompiledEnv) -> np.ndarray | None:
    """Return any agent's action in each row of the view, or None if the rows cannot be listed."""
    observations = env.row_observations()
    if observations is None:
        return None
    legal = env.row_masks()
    if hasattr(agent, "q_table_") and agent.q_table_.shape == legal.shape:
        # The least finite number keeps a legal action ahead of an illegal one, whatever the table says.
        return np.where(legal, np.nan_to_num(agent.q_table_), -np.inf).argmax(axis=1)
    return np.array([agent.predict(*row) for row in zip(observations, legal, strict=True)])


def policy_frame(env: CompiledEnv, actions: np.ndarray, values: np.ndarray | None = None) -> pd.DataFrame:
    """Return a policy by name, a row for each state. A state that ends the episode has no action."""
    names = np.fromiter(env.action_names, object)[actions]
    if isinstance(env, Maze):
        names = np.fromiter([*env.graph.nodes, None], object)[env.next_rooms(actions)]
    elif (model := env.model()) is not None:
        names[model.terminal] = None
    columns = {env.action_title: names} | ({} if values is None else {"value": values})
    return pd.DataFrame(columns, env.row_names()).reset_index()


def solution_table(env: CompiledEnv, solution: Solution, q_table: bool = False) -> pd.DataFrame:
    """Return the optimal policy and values by name, and optionally the value of every legal action."""
    table = policy_frame(env, solution.policy, solution.values)
    if not q_table:
        return table
    columns = [f"q_{action}" for action in env.action_names]
    return table.join(pd.DataFrame(solution.q_table, columns=columns).replace(-np.inf, np.nan))


def policy_table(agent: Any, env: Any = None) -> pd.DataFrame:
    """Return what an agent does in each state, by name: what to order at each stock level, for example."""
    recorded = agent.environment_
    space = build(recorded["observation_space"])
    compiled = None if env is None and recorded["origin"] == "user" else as_compiled(rebuild(recorded, env))
    if compiled is not None and (actions := actions_by_row(agent, compiled)) is not None:
        return policy_frame(compiled, actions)
    if (table := listed_observations(space)) is None:
        raise InputError(f"The states of {recorded['name']} cannot be listed. Give a table of observations.")
    return table.assign(action=[agent.predict(from_numbers(space, row)) for row in table.to_numpy()])


def check_listable(env: gym.Env) -> None:
    """Refuse an environment for which `policy_table` could not list the states."""
    compiled = as_compiled(env)
    rows = None if compiled is None else compiled.row_observations()
    if rows is None and listed_observations(env.observation_space) is None:
        raise InputError(
            f"The states of {env_name(env)} cannot be listed. Leave out --policy, and give "
            "`hoplearn predict` a table of observations."
        )


def actions_for(agent: Any, source: Any, **options: Any) -> pd.DataFrame:
    """Return a table of observations with the agent's action for each row.

    For a built-in environment the columns are found by name, and states may be given by name, as in
    `policy_table`. For any other, they are the observation's numbers: a Dict's by key, or else in order.
    """
    from hoplearn.io.tables import read_table

    recorded = agent.environment_
    space = build(recorded["observation_space"])
    env = None if recorded["origin"] == "user" else as_compiled(rebuild(recorded))
    names = field_names(space) if env is None else [*env.observation_names, "state"]
    table = read_table(source, expect=names, **options)
    rows = pd.DataFrame({str(table.names[column]): table.text(column) for column in range(table.width)})
    if env is not None:
        observations = env.observations_in(table)
    elif table.has_header and (isinstance(space, gym.spaces.Dict) or table.find(names[0]) is not None):
        at = table.locate({name: (name,) for name in names}, by_position=False)
        observations = table.matrix(at[name] for name in names)
    elif table.width == len(names):
        observations = table.matrix()
    else:
        raise table.error(
            f"An observation of {recorded['name']} has {len(names)} numbers, not {table.width}."
        )
    masks, bins = (env.row_masks(), env.view().bins) if env is not None and env.masked else (None, None)
    actions = []
    for row, numbers in enumerate(observations):
        mask = None if env is None or masks is None else masks[env.functions[3](bins, numbers.copy())]
        try:
            actions.append(agent.predict(from_numbers(space, numbers), mask))
        except InputError as error:
            raise table.error(str(error), row) from error
    if isinstance(env, TableEnv):  # Here an action's name can depend on the state.
        states, policy = observations[:, 0].astype(int), env.mdp.pair_actions[env.mdp.first_pair[:-1]]
        policy[states] = actions
        return rows.assign(
            **{env.action_title: policy_frame(env, policy)[env.action_title].to_numpy()[states]}
        )
    if env is None:
        return rows.assign(action=actions)
    return rows.assign(**{env.action_title: [env.action_names[action] for action in actions]})
