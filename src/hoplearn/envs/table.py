"""Any finite decision process as a compiled environment."""

from typing import TYPE_CHECKING, Any, ClassVar

import gymnasium as gym
import numpy as np
import pandas as pd

from hoplearn.core.compiled import kernel, lean_kernel
from hoplearn.core.memory import require_memory
from hoplearn.core.streams import random_uniform
from hoplearn.envs.base import CompiledEnv
from hoplearn.envs.defaults import AgentDefaults
from hoplearn.envs.kernels import Functions, Outcome
from hoplearn.envs.mdp import MDP
from hoplearn.envs.transitions import ROLES, read_mdp
from hoplearn.graph.ids import locate_all

if TYPE_CHECKING:
    from hoplearn.io.tables import Table

# `data` holds a header, then where the outcomes of each row s * A + a begin, then the outcomes,
# four numbers each. The start distribution is one more row, after the last.
_N_ACTIONS, _START_ROW, _MASKED, _PENALTY, _ROWS = range(5)
_CUMULATIVE, _NEXT, _REWARD, _ENDS, _WIDTH = range(5)


@kernel(inline="always")
def _draw(data: np.ndarray, first: int, stop: int, rng: np.ndarray) -> int:
    """Draw an outcome. `draw_discrete` would need them in separate blocks, which made steps 15% slower."""
    count = (stop - first) // _WIDTH
    if count > 1:
        chance = random_uniform(rng)
        while count > 1:  # A binary search without a branch to mispredict.
            half = count // 2
            first += _WIDTH * half * (data[first + _WIDTH * (half - 1) + _CUMULATIVE] <= chance)
            count -= half
    return first


@lean_kernel
def _reset(data: np.ndarray, state: np.ndarray, rng: np.ndarray) -> None:
    row = _ROWS + int(data[_START_ROW])
    state[0] = data[_draw(data, int(data[row]), int(data[row + 1]), rng) + _NEXT]


@lean_kernel
def _step(data: np.ndarray, state: np.ndarray, action: int, rng: np.ndarray) -> Outcome:
    row = _ROWS + int(state[0] * data[_N_ACTIONS]) + action
    first, stop = int(data[row]), int(data[row + 1])
    if first == stop:
        return data[_PENALTY], data[_PENALTY], False, False
    outcome = _draw(data, first, stop, rng)
    state[0] = data[outcome + _NEXT]
    return data[outcome + _REWARD], data[outcome + _REWARD], data[outcome + _ENDS] != 0, False


@lean_kernel
def _observe(data: np.ndarray, state: np.ndarray, observation: np.ndarray, mask: np.ndarray) -> None:
    observation[0] = state[0]
    if data[_MASKED]:
        row = np.uint64(_ROWS + int(state[0] * data[_N_ACTIONS]))
        for action in range(len(mask)):
            mask[action] = data[row + np.uint64(action + 1)] > data[row + np.uint64(action)]


@kernel
def _discretize(bins: np.ndarray, observation: np.ndarray) -> int:
    return int(observation[0])


class TableEnv(CompiledEnv):
    """An `MDP` as an environment. The observation is the state's position.

    An illegal action leaves the state as it is, and pays the lowest reward there is, or nothing.

    Parameters
    ----------
    data
        An `MDP`, or a table of transitions with the columns state, action, next_state,
        probability and reward (see `hoplearn.envs.transitions.read_mdp`).
    **options
        For reading that table.
    """

    name = "mdp"
    defaults = AgentDefaults(describes_others=True)
    reader_options: ClassVar[tuple[str, ...]] = ("goal", "start", *ROLES)
    functions = Functions(_reset, _step, _observe, _discretize)

    def __init__(self, data: Any = None, render_mode: str | None = None, **options: Any) -> None:
        if isinstance(data, dict):
            data = MDP.from_dict(data)
        mdp = data if isinstance(data, MDP) and not options else read_mdp(data, **options)
        self.mdp, self.discount, self.time_limit = mdp, mdp.discount, mdp.time_limit
        self.masked = bool((np.diff(mdp.first_pair)[~mdp.terminal] < mdp.n_actions).any())
        self.training_limit = min(max(100, 10 * mdp.n_states), 100_000)
        self.cap = max(self.training_limit, 1_000)
        self.observation_names = ["state"]
        self.recipe = {"data": mdp.to_dict()}
        space: gym.Space = gym.spaces.Discrete(mdp.n_states)
        super().__init__(1, space, list(mdp.actions), render_mode)

    def model(self) -> MDP:
        """Return the process."""
        return self.mdp

    def row_observations(self) -> np.ndarray:
        """Return every state's position."""
        return np.arange(self.mdp.n_states)

    def row_names(self) -> pd.Index:
        """Return the names of the states."""
        return self.mdp.states.rename("state")

    def observations_in(self, table: "Table") -> np.ndarray:
        """Return the positions of the states that a user's table names."""
        from hoplearn.io.schema import Role, find_columns

        names = table.ids(find_columns(table, [Role("state", tuple(self.observation_names), "id")])["state"])
        return locate_all(self.mdp.states, names, "the list of states")[:, None].astype(float)

    def render(self) -> Any:
        """Return the name of the current state."""
        return str(self.mdp.states[int(self.state[0])])

    def _lay_out(self) -> np.ndarray:
        mdp, matrix = self.mdp, self.mdp.transitions
        n_rows = mdp.n_states * mdp.n_actions
        require_memory(24 * n_rows + 100 * matrix.nnz, f"Simulating {mdp!r}", "Solve it exactly instead.")
        sizes, starts = np.diff(matrix.indptr), np.flatnonzero(mdp.start)
        counts = np.zeros(n_rows + 2)
        counts[1 + mdp.pair_states * mdp.n_actions + mdp.pair_actions] = sizes
        counts[-1] = len(starts)
        rewards = np.repeat(mdp.rewards, sizes) if mdp.outcome_rewards is None else mdp.outcome_rewards
        running = np.cumsum(matrix.data)
        cumulative = running - np.repeat(np.append(0, running)[matrix.indptr[:-1]], sizes)
        parts = (
            [mdp.n_actions, n_rows, self.masked, min(mdp.rewards.min(), 0)],
            _ROWS + len(counts) + _WIDTH * np.cumsum(counts),
            np.column_stack([cumulative, matrix.indices, rewards, mdp.ends]),
            np.column_stack([np.cumsum(mdp.start[starts]), starts, np.zeros((len(starts), 2))]),
        )
        return np.concatenate(parts, axis=None, dtype=float)
