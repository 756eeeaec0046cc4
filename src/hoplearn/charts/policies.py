"""Pictures of values and policies: by state, on a grid, and in a maze with an arrow out of each room."""

import math

import altair as alt
import numpy as np
import pandas as pd
from scipy.sparse.csgraph import dijkstra

from hoplearn.charts.canvas import arrowheads, canvas, in_pixels, name_layers, segments
from hoplearn.charts.naming import heading
from hoplearn.charts.theme import ALERT, FAINT, INK
from hoplearn.core.names import resolve
from hoplearn.envs.base import CompiledEnv
from hoplearn.envs.maze import Maze
from hoplearn.envs.table import TableEnv
from hoplearn.graph.layout import stress_layout
from hoplearn.rl.board import MAX_STATES, Board, decimals_for
from hoplearn.rl.policies import policy_frame
from hoplearn.rl.solvers import Solution

_MAX_BARS, _MAX_DOTS, _MAX_NAMED, _MAX_ROOMS = 40, 5_000, 60, 400
_SIZE = 560, 520
_MIN_CELL, _LETTER_WIDTH = 56, 9


def solution_chart(env: CompiledEnv, solution: Solution) -> alt.TopLevelMixin:
    """Draw a solution in the way that suits its environment."""
    if env.defaults.solution_chart is not None:
        return resolve(env.defaults.solution_chart)(env, solution)
    if isinstance(env, TableEnv) and env.mdp.n_states <= MAX_STATES:
        board = Board(env)
        if board.grid is not None and board.grid.size == env.mdp.n_states:
            cells = board.cells(solution.q_table, decimals_for(solution.values))
            return cells_chart(cells).properties(title="Value and best action of each state")
    return values_chart(policy_frame(env, solution.policy, solution.values))


def cells_chart(cells: pd.DataFrame) -> alt.TopLevelMixin:
    """Draw the `Board.cells`, coloured by value."""
    lines = cells["lines"].explode()
    width = max(_MIN_CELL, _LETTER_WIDTH * (lines.str.len().max() + 1))
    base = alt.Chart(cells).encode(alt.X("column:O", axis=None), alt.Y("row:O", axis=None))
    color = alt.Color(
        "value:Q", scale=alt.Scale(range=["#dfebf7", "#5fa8dc"], interpolate="rgb"), legend=None
    )
    layers = (
        base.mark_rect(color=FAINT, stroke="white"),
        base.mark_rect(stroke="white", invalid="filter").encode(color),
        base.mark_text(fontSize=15, lineHeight=16, dy=8 - 8 * len(lines) / len(cells)).encode(text="lines:N"),
    )
    return alt.layer(*layers).properties(width=alt.Step(width), height=alt.Step(_MIN_CELL))


def values_chart(table: pd.DataFrame) -> alt.Chart:
    """Draw each state's value, coloured by its best action. Of very many states, an even sample."""
    table = table.set_axis(["state", "action", "value"], axis=1).fillna({"action": "(ends)"})
    table = table.astype({"state": str, "action": str}).rename_axis("position").reset_index()
    chart = alt.Chart(
        table.iloc[:: math.ceil(len(table) / _MAX_DOTS)], title="Value and best action of each state"
    )
    chart = chart.encode(
        alt.Color("action:N", title="best action"), tooltip=["state:N", "action:N", "value:Q"]
    )
    if len(table) <= _MAX_BARS:
        return chart.mark_bar().encode(alt.X("value:Q"), alt.Y("state:N", sort=None))
    return chart.mark_circle(size=24).encode(alt.X("position:Q", title="state"), alt.Y("value:Q"))


def maze_chart(maze: Maze, solution: Solution) -> alt.TopLevelMixin:
    """Draw the rooms, coloured by value, with the best door of each. Of a large maze, those nearest a goal.

    A room whose action is -1 gets no arrow.
    """
    is_goal = np.isin(np.arange(maze.graph.n_nodes), maze.goals)
    distances = dijkstra(maze.graph.adjacency.T, indices=maze.goals, min_only=True)
    shown = np.lexsort((distances, ~is_goal))[:_MAX_ROOMS]
    doors = maze.graph.adjacency[shown][:, shown].tocoo()
    places = in_pixels(stress_layout((doors + doors.T).tocsr()), _SIZE)
    rooms = pd.DataFrame(places, shown, ["x", "y"]).assign(
        room=maze.graph.nodes[shown].astype(str), value=solution.values[shown], goal=is_goal[shown]
    )
    following = maze.next_rooms(shown, solution.policy[shown])
    moves = np.isin(following, shown) & (following != shown) & (solution.policy[shown] >= 0)
    routes = segments(places[moves], rooms.loc[following[moves], ["x", "y"]].to_numpy())
    size, ends = min(150, 16_000 / len(shown)), (alt.X2("x2:Q"), alt.Y2("y2:Q"))
    dots = canvas(rooms, _SIZE).mark_circle(size=size, opacity=1)
    layers = [
        canvas(segments(places[doors.row], places[doors.col]), _SIZE).mark_rule(color=FAINT).encode(*ends),
        canvas(routes, _SIZE).mark_rule(color=INK).encode(*ends),
        arrowheads(routes, _SIZE, INK, size),
        dots.encode(color="value:Q", tooltip=["room:N", "value:Q"]),
        canvas(rooms[rooms["goal"]], _SIZE).mark_point(size=2 * size, color=ALERT, strokeWidth=2, opacity=1),
    ]
    names = rooms["room"] + rooms["value"].map(" ({:z,.5g})".format)
    layers += name_layers(rooms.assign(id=names)[rooms["goal"] | (len(shown) <= _MAX_NAMED)], _SIZE)
    remark = "Goals have a ring."
    if len(shown) < len(is_goal):
        remark += f" The nearest {len(shown)} of {len(is_goal):,} rooms are shown."
    return alt.layer(*layers, title=heading("The best way from each room", remark, width=_SIZE[0]))
