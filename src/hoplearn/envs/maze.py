"""Rooms joined by doors: the classic six, or any graph with goal nodes."""

import os
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.sparse.csgraph import dijkstra

from hoplearn.core.errors import InputError
from hoplearn.core.progress import printable
from hoplearn.core.wording import examples
from hoplearn.envs.defaults import AgentDefaults, TabularConfig
from hoplearn.envs.mdp import MDP
from hoplearn.envs.table import TableEnv
from hoplearn.envs.transitions import check_spellings
from hoplearn.graph.conversion import as_graph
from hoplearn.graph.graph import Graph
from hoplearn.graph.ids import locate_all

_DOORS, _OUTSIDE, _PRIZE = ((0, 4), (1, 3), (1, 5), (2, 3), (3, 4), (4, 5)), 5, 100.0
#: Up to this many rooms an action is the room to enter. Beyond, a table of rooms x rooms is waste.
MAX_ROOMS_AS_ACTIONS = 200
_MAX_ROOMS_DRAWN = 12


class Maze(TableEnv):
    """Find the way from a random room to a goal.

    Without ``data`` this is the classic house: rooms 0 to 4, and the outside, 5, which pays 100 to
    enter, with discount 0.8. With ``data``, any graph is the maze: each move costs its edge's
    weight and nothing is discounted, so a room's value is minus its distance to the nearest goal.

    The observation is the room's position in ``graph.nodes``, and the action is the position of the
    room to enter. In a maze of over 200 rooms, action k takes the room's k-th door instead.
    ``info["action_mask"]`` marks the doors that exist.

    Parameters
    ----------
    data
        A graph file, or a graph in any form.
    goal
        The node or nodes to reach.
    start
        The first room. By default a random one.
    as_taught
        In the classic house, the outside leads to itself and pays for ever.
    **options
        For `hoplearn.read_graph`.
    """

    name = "maze"
    action_title = "next_room"
    reader_options = ("directed", "source", "target", "weight", "format", "node_id")
    defaults = AgentDefaults(
        taught=TabularConfig(steps=6 * 1_000, learning_rate=1.0, epsilon=1.0, sweep=True),
        taught_options={"as_taught": True},
        solution_chart="charts.policies:maze_chart",
    )

    def __init__(
        self,
        data: Any = None,
        goal: Any = None,
        start: Any = None,
        as_taught: bool = False,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        if data is None and options:
            raise InputError(f"The built-in maze has no option {next(iter(options))!r}.")
        if data is not None and as_taught:
            raise InputError("--as-taught applies only to the built-in maze. Do not give it with --data.")
        self.graph = graph = _read(data, options)
        if goal is None and data is not None:
            raise InputError(f"A maze needs a goal (--goal): a node such as {examples(graph.nodes[:3])}.")
        self.goals = locate_all(graph.nodes, _OUTSIDE if goal is None else goal, "the maze")
        _check_reachable(graph, self.goals)
        super().__init__(self._process(data is None, as_taught, start), render_mode)
        self.observation_names = ["room"]
        stored = {"adjacency": graph.adjacency, "nodes": graph.nodes, "directed": graph.directed}
        self.recipe = {"goal": graph.nodes[self.goals], "start": start, "as_taught": as_taught}
        self.recipe["data"] = None if data is None else stored
        self._path: list[int] = []

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        """Start in a random room."""
        room, info = super().reset(seed=seed, options=options)
        self._path = [room]
        return room, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Go through a door."""
        result = super().step(action)
        self._path = [*self._path[1 - _MAX_ROOMS_DRAWN :], result[0]]
        return result

    def render(self) -> Any:
        """Return the last rooms visited, the current one in brackets."""
        *before, here = (printable(room) for room in self.graph.nodes[self._path])
        return " -> ".join([*before, f"[{here}]"])

    def next_rooms(self, rooms: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """Return the position of the room that each of some legal actions leads to, or -1 at an ending."""
        mdp, entered = self.mdp, actions
        if mdp.n_states > MAX_ROOMS_AS_ACTIONS:
            entered = mdp.transitions.indices.take(mdp.first_pair[rooms] + actions, mode="clip")
        return np.where(mdp.terminal[rooms], -1, entered)

    def name_actions(self, rows: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """Return the rooms that the actions lead to, as a large maze's doors have only numbers."""
        return np.fromiter([*self.graph.nodes, None], object)[self.next_rooms(rows, actions)]

    def _process(self, classic: bool, as_taught: bool, start: Any) -> MDP:
        doors, rooms = self.graph.adjacency, self.graph.nodes
        if as_taught:
            doors = doors + sp.csr_array((np.ones(len(self.goals)), (self.goals, self.goals)), doors.shape)
        sources = np.repeat(np.arange(len(rooms)), np.diff(doors.indptr))
        rewards = _PRIZE * np.isin(doors.indices, self.goals) if classic else -doors.data
        actions, names = doors.indices, rooms
        if len(rooms) > MAX_ROOMS_AS_ACTIONS:
            actions = np.arange(doors.nnz) - doors.indptr[sources]
            names = pd.Index([f"door {door}" for door in range(actions.max() + 1)])
        return MDP.from_outcomes(
            (sources, actions, doors.indices, 1.0, rewards),
            rooms,
            names,
            terminal=None if as_taught else rooms[self.goals],
            start=start,
            discount=0.8 if classic else 1.0,
            time_limit=20 if as_taught else None,
        )


def _read(data: Any, options: dict[str, Any]) -> Graph:
    if data is None:
        return Graph.from_edges(*zip(*_DOORS, strict=True))
    if isinstance(data, dict):
        return Graph(**data)
    if isinstance(data, str | os.PathLike | pd.DataFrame):
        from hoplearn.io.graphs import read_graph

        graph = read_graph(data, costs=True, **options)
        check_spellings(graph.nodes, "rooms", graph.source)
        return graph
    return as_graph(data, costs=True)


def _check_reachable(graph: Graph, goals: np.ndarray) -> None:
    if len(goals) in (0, graph.n_nodes):
        raise InputError("A maze needs at least one goal, and one room that is not a goal.")
    moves = dijkstra(graph.adjacency.T, indices=goals, unweighted=True, min_only=True)
    if np.isinf(moves).any():
        raise InputError(
            f"The goal {examples(graph.nodes[goals])} is unreachable from "
            f"{examples(graph.nodes[np.isinf(moves)])}. Add the missing edges, or remove those rooms.",
            file=graph.source,
        )
