"""Taking a policy out of hoplearn: as an ONNX model, or as a table."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np
import pandas as pd

from hoplearn.core.errors import InputError
from hoplearn.core.files import PathLike
from hoplearn.envs.base import CompiledEnv
from hoplearn.envs.discretizer import Binning, field_sizes, to_fields
from hoplearn.envs.spaces import MAX_LISTED, field_names
from hoplearn.io.writing import check_table_path, write_table
from hoplearn.rl.agent import Agent
from hoplearn.rl.policies import listed_policy
from hoplearn.rl.rollout import TablePolicy
from hoplearn.rl.updates import greedy_actions

if TYPE_CHECKING:
    from hoplearn.rl.dqn.agent import DQN


def export(agent: Agent, path: PathLike) -> None:
    """See `hoplearn.rl.agent.Agent.export`."""
    recorded, table, fields = agent.environment_, agent._table_policy(), agent._run.fields
    if recorded.observation_space.type == "Graph":
        raise InputError(
            f"An agent for {recorded.name} cannot be exported, as its observations are of type Graph. "
            "Use its predict."
        )
    if Path(path).suffix.lower() == ".onnx":
        from hoplearn.rl import onnx  # It loads PyTorch, which a table does without.

        values: onnx.TableValues | onnx.NetworkValues
        if table is None:
            values = onnx.NetworkValues(cast("DQN", agent))
        else:
            values = onnx.TableValues(table, _binning(agent, table))
        onnx.write_policy(values, recorded, agent._run.masked, path, fields)
        return
    try:
        check_table_path(path)
    except InputError as error:
        raise InputError(
            "name a .onnx file, or a table: .csv, .tsv, .parquet or .xlsx.", file=path
        ) from error
    rows = listed_policy(agent)
    if rows is None and table is not None and len(table.values) <= MAX_LISTED:
        rows = _binned_policy(table, _binning(agent, table))
        if fields is not None:
            rows = fields.labelled(rows.rename(columns={"action": fields.actions[0].name}))
    if rows is None:
        raise InputError(f"The states of {recorded.name} cannot be listed in a table. Name a .onnx file.")
    write_table(rows, path, index=False)


def _binning(agent: Agent, table: TablePolicy) -> Binning:
    env = agent.environment_.rebuild().unwrapped if agent.environment_.is_built_in else None
    if isinstance(env, CompiledEnv):
        return env.binning(table.bins)
    names = field_names(table.observation_space) if agent._run.fields is None else agent._run.fields.names
    return Binning(names, to_fields(table.bins))


def _binned_policy(table: TablePolicy, binning: Binning) -> pd.DataFrame:
    """Return the action in each combination of bins. A bin includes its lower end, and not its upper one."""
    sizes = field_sizes(binning.fields)
    places, columns = np.unravel_index(np.arange(math.prod(sizes)), sizes), {}
    for name, field, place in zip(binning.names, binning.fields, places, strict=True):
        if isinstance(field, range):
            columns[name] = field.start + place
        else:
            ends = np.concatenate([[-np.inf], field, [np.inf]])
            columns |= {f"{name}_from": ends[place], f"{name}_to": ends[place + 1]}
    actions = greedy_actions(table.values, np.ones(table.values.shape, bool), table.tie_break_action)
    return pd.DataFrame(columns).assign(action=table.first_action + actions)
