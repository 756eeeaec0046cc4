"""What an agent from a log does, as a table in the log's own names and labels."""

from typing import TYPE_CHECKING, Unpack

import pandas as pd

from hoplearn.envs.masks import KEY
from hoplearn.envs.spaces import listed_observations
from hoplearn.io.options import ReadOptions
from hoplearn.io.tables import TableSource, read_table
from hoplearn.rl.logs.columns import numbered, spread_vectors
from hoplearn.rl.logs.fields import Fields, choose_codes
from hoplearn.rl.logs.reading import frame_of

if TYPE_CHECKING:
    from hoplearn.rl.agent import Agent


def listed_actions(agent: "Agent", fields: Fields) -> pd.DataFrame | None:
    """Return the action in every state, or None if the states cannot be listed."""
    if (states := listed_observations(fields.spaces()[0])) is None:
        return None
    actions = fields.action_table(choose_codes(agent, states.to_numpy(float), None))
    return fields.labelled(states.set_axis(fields.names, axis=1)).join(actions)


def spread_frame(states: pd.DataFrame) -> pd.DataFrame:
    """Give each number in cells such as ``[0.1, 0.2]`` a column, as in reading the log."""
    return spread_vectors(read_table(states, assume_header=True)).to_frame()


def actions_in_table(
    agent: "Agent", fields: Fields, source: TableSource, **options: Unpack[ReadOptions]
) -> pd.DataFrame:
    """Return a table of states with the agent's actions. Any logged ones stay, as ``logged_action``."""
    written = read_table(source, [*fields.names, fields.names[0].removesuffix("_0")], **options)
    table = spread_vectors(written)
    is_named = table.has_header and not (fields.is_unnamed and table.width == len(fields.names))
    is_named |= table.find(fields.names[0]) is not None and table.has_header
    columns = [*map(table.column, fields.names)] if is_named else range(table.width)
    states = frame_of(table, columns, fields.states if len(columns) == len(fields.states) else ())
    rows, _ = fields.rows(
        states.set_axis(fields.names, axis=1) if len(columns) == len(fields.names) else states
    )
    masks = [*map(table.column, numbered(table, KEY))]
    actions = fields.action_table(
        choose_codes(agent, rows, fields.legal(table.matrix(masks)) if masks else None)
    )
    given = pd.DataFrame({name: written.text(column) for column, name in enumerate(written.names)})
    return given.rename(columns={name: f"logged_{name}" for name in actions}).join(actions)
