"""A corridor with a treasure at its right end."""

from dataclasses import replace
from typing import Any

import numpy as np

from hoplearn.core.errors import check_count
from hoplearn.envs.defaults import AgentDefaults, TabularConfig
from hoplearn.envs.mdp import MDP
from hoplearn.envs.table import TableEnv


class Corridor(TableEnv):
    """Walk from the left end of a corridor to the treasure at the right, which pays 1.

    The observation is the cell; action 0 goes left and 1 right. The discount is 0.9, so with six
    cells Q(s, right) = 0.9^(4 - s).

    Parameters
    ----------
    cells
        The corridor's length, the treasure's cell included.

    Examples
    --------
    >>> corridor = Corridor(render_mode="ansi")
    >>> _ = corridor.reset()
    >>> corridor.render()
    'o----T'
    """

    name = "corridor"
    reader_options = ()
    defaults = AgentDefaults(taught=TabularConfig(episodes=15, learning_rate=0.1, epsilon=0.1))

    def __init__(self, cells: int = 6, render_mode: str | None = None) -> None:
        check_count("cells", cells, at_least=2, at_most=1_000_000)
        cell, action = np.indices((cells - 1, 2))
        next_cell = np.maximum(cell + 2 * action - 1, 0)
        outcomes = (cell, action, next_cell, 1.0, next_cell == cells - 1)
        mdp = MDP.from_outcomes(outcomes, range(cells), ["left", "right"], start=0, discount=0.9)
        super().__init__(mdp, render_mode)
        self.recipe = {"cells": cells}
        self.observation_names = ["cell"]
        # Until it finds the treasure an agent walks at random, which takes about cells^2 steps.
        self.training_limit = self.cap = max(1_000, 10 * cells**2)
        steps = min(max(200_000, 100 * cells**2), 200_000_000)
        self.defaults = replace(self.defaults, tabular=TabularConfig(steps=steps))

    def render(self) -> Any:
        """Return the corridor as text: o is the agent and T the treasure."""
        cells = ["-"] * (self.mdp.n_states - 1) + ["T"]
        cells[int(self.state[0])] = "o"
        return "".join(cells)
