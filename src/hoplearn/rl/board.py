"""Where each state of a small world is drawn, and which way each action points.

Both are found from the world's moves, so any grid is drawn as one, whatever its order of actions.
"""

from functools import cached_property
from typing import cast

import gymnasium as gym
import numpy as np
import pandas as pd

from hoplearn.core.errors import InputError
from hoplearn.core.progress import printable
from hoplearn.envs.adapter import GymAdapter
from hoplearn.envs.discretizer import discretize, from_space
from hoplearn.envs.mdp import MDP
from hoplearn.envs.resolve import simulator_for
from hoplearn.envs.spaces import listed_observations
from hoplearn.envs.table import TableEnv
from hoplearn.envs.wrappers import env_name

MAX_STATES = 1_024
_MAX_LISTED, _CORRIDOR_COLUMNS, _LIST_WIDTH = 60, 12, 72
_SAMPLED_EPISODES, _SAMPLED_LENGTH = 300, 100
#: Each arrow's step, down and to the right.
_STEPS = {"←": (0, -1), "↑": (-1, 0), "→": (0, 1), "↓": (1, 0)}
_MOVE = ["state", "action", "next_state", "weight", "reward", "ends"]


class Board:
    """The states of an environment, on their grid if they have one, and otherwise in a list.

    An environment without a known model is played at random, when it is first drawn.
    """

    def __init__(self, env: gym.Env) -> None:
        self.simulator = simulator = simulator_for(env)
        self.states, self.actions = pd.Index([]), pd.RangeIndex(simulator.n_actions) + simulator.first_action
        if isinstance(simulator, TableEnv):
            self.states, self.actions = simulator.mdp.states, simulator.mdp.actions
        elif isinstance(simulator, GymAdapter):
            listed = listed_observations(env.observation_space)
            if listed is not None:
                self.states = listed.set_index(list(listed)).index.to_flat_index()
        if not 0 < len(self.states) <= MAX_STATES:
            raise InputError(
                f"The table of {env_name(env)} cannot be watched. That works for corridor, maze, mdp and "
                f"Gymnasium environments such as FrozenLake-v1, with at most {MAX_STATES:,} discrete states."
            )

    def cells(self, table: np.ndarray, decimals: int) -> pd.DataFrame:
        """Return the ``row``, ``column``, ``value`` and ``lines`` of text of each state that is shown."""
        moves, on_grid, cells = self._moves, self.grid is not None, []
        prizes = moves[moves["ends"]].groupby("next_state")["reward"].max()
        in_play = self._starts | set(moves["next_state"][~moves["ends"]])
        is_known = isinstance(self.simulator, TableEnv)  # Random play may have missed a state.
        for place, state in enumerate(self._shown):
            value, lines = np.nan, ["", ""]  # Such as a wall, or a cliff.
            if state in in_play or (not is_known and table[state].any()):
                value = table[state].max()
                lines = [self._mark(table[state]), f"{value:z.{decimals}f}"]
            elif state in prizes.index:
                lines = ["end", f"{prizes[state]:z.3g}" if on_grid else ""]
            name = [] if on_grid else [self._name(state)]
            cells.append((*divmod(place, self._columns), value, name + lines))
        return pd.DataFrame(cells, columns=["row", "column", "value", "lines"])

    def remark(self) -> str:
        """Say which states are shown, unless all are."""
        shown, count = len(self._shown), len(self.states)
        return "" if shown == count else f" ({shown} of {count:,} states)"

    @cached_property
    def grid(self) -> np.ndarray | None:
        """The state in each row and column, if most moves lead to a neighbouring cell.

        States are numbered row by row. Where a cell has several, as when something can be carried, this is
        the layer that holds the start.
        """
        count, simulator = len(self.states), self.simulator
        is_numbered = list(map(str, self.states)) == list(map(str, range(count)))
        if isinstance(simulator, TableEnv) and (simulator.defaults.solution_chart or not is_numbered):
            return None  # It has a picture of its own, or names that a grid would hide.
        moves = self._moves.query("state != next_state")
        best, most = None, moves["weight"].sum() / 2
        for layers in _divisors(count):
            for height in _divisors(count // layers):
                numbered = np.arange(count).reshape(height, -1, layers)
                before = np.unravel_index(moves["state"], numbered.shape)
                after = np.unravel_index(moves["next_state"], numbered.shape)
                down, right, across = np.subtract(after, before)
                if (weight := moves["weight"][(abs(down) + abs(right) == 1) & (across == 0)].sum()) > most:
                    best, most = numbered[:, :, min(self._starts) % layers], weight
        return best

    @cached_property
    def _shown(self) -> np.ndarray:
        if self.grid is not None:
            return self.grid.ravel()
        return np.union1d(self._moves["state"], self._moves["next_state"])[:_MAX_LISTED]

    @cached_property
    def _columns(self) -> int:
        if self.grid is None:
            texts = [*map(self._name, self._shown), *(f"→ {action}" for action in self.actions)]
            return max(_LIST_WIDTH // (1 + max(map(len, texts))), 1)
        return _CORRIDOR_COLUMNS if len(self.grid) == 1 else self.grid.shape[1]

    def _name(self, state: int) -> str:
        """A bare number would look like a value."""
        name, noun = self.states[state], getattr(self.simulator, "observation_names", ["state"])[0]
        return printable(f"{noun} {name}" if str(name).isdigit() else name)

    def _mark(self, values: np.ndarray) -> str:
        """Return the best actions, or a dot while nothing is learned."""
        if len(best := best_actions(values)) == 0:
            return "·"
        names = [printable(self.actions[action]) for action in best]
        if self.grid is None:
            return f"→ {names[0]}"
        return "".join(self._arrows.get(action, name) for action, name in zip(best, names, strict=True))

    @cached_property
    def _arrows(self) -> dict[int, str]:
        """The way that each action mostly leads, where there is room to go. Slips to either side cancel."""
        assert self.grid is not None
        moves, (height, width) = self._moves, self.grid.shape
        layers = len(self.states) // self.grid.size
        row, column = np.divmod(moves["state"] // layers, width)
        chances = {}
        for arrow, (down, right) in _STEPS.items():
            has_room = (row + down).between(0, height - 1) & (column + right).between(0, width - 1)
            went = moves["next_state"] - moves["state"] == (down * width + right) * layers
            totals = moves.assign(went=went * moves["weight"])[has_room].groupby("action").sum()
            chances[arrow] = totals["went"] / totals["weight"]
        ahead = pd.DataFrame(chances).fillna(0)
        lead = (ahead - np.roll(ahead, 2, axis=1)).clip(lower=0)
        is_clear = (lead.max(axis=1) > 0.1) & (lead.max(axis=1) > 2 / 3 * lead.sum(axis=1))
        return lead[is_clear].idxmax(axis=1).to_dict()

    @cached_property
    def _starts(self) -> set[int]:
        model = self.simulator.model()
        return set(self._moves["state"] if model is None else np.flatnonzero(model.start))

    @cached_property
    def _moves(self) -> pd.DataFrame:
        simulator = self.simulator
        if isinstance(simulator, GymAdapter):
            return _played_moves(simulator)
        return _known_moves(cast(TableEnv, simulator).mdp)


def best_actions(values: np.ndarray) -> np.ndarray:
    """Return the legal actions of highest value in one state, or none while all are still 0."""
    return np.flatnonzero((values == values.max()) & values[values > -np.inf].any())


def decimals_for(values: np.ndarray) -> int:
    """Return the decimals that show three digits of the largest value."""
    largest = np.abs(values[np.isfinite(values)]).max(initial=0) or 1
    return int(np.clip(2 - np.floor(np.log10(largest)), 0, 6))


def _divisors(number: int) -> list[int]:
    return [divisor for divisor in range(1, number + 1) if number % divisor == 0]


def _known_moves(mdp: MDP) -> pd.DataFrame:
    matrix = mdp.transitions
    pairs = np.repeat(np.arange(len(mdp.rewards)), np.diff(matrix.indptr))
    states = mdp.pair_states[pairs]
    rewards = mdp.rewards[pairs] if mdp.outcome_rewards is None else mdp.outcome_rewards
    columns = states, mdp.pair_actions[pairs], matrix.indices, matrix.data, rewards, mdp.ends
    return pd.DataFrame(dict(zip(_MOVE, columns, strict=True)))[~mdp.terminal[states] & (matrix.data > 0)]


def _played_moves(adapter: GymAdapter) -> pd.DataFrame:
    bins, moves = from_space(adapter.observation_space).bins, []
    for seed in range(_SAMPLED_EPISODES):
        adapter.start(seed)
        state = discretize(bins, adapter.numbers(adapter.observation))
        for step in adapter.play(None, _SAMPLED_LENGTH, seed):
            next_state = discretize(bins, adapter.numbers(adapter.observation))
            action = step.action - adapter.first_action
            moves.append((state, action, next_state, 1.0, step.reward, step.terminated))
            state = next_state
    return pd.DataFrame(moves, columns=_MOVE)
