"""A finite Markov decision process, held sparsely."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp

from hoplearn.core.errors import InputError, check_count, check_number
from hoplearn.graph.ids import as_ids, locate_all

# Wide enough for thirds written with three decimals. Rows are then scaled to sum to 1 exactly.
_SUM_TOLERANCE = 1.001e-3
# What a model file holds of a process.
_FIELDS = (
    *("states", "actions", "first_pair", "pair_actions", "transitions", "rewards", "outcome_rewards"),
    *("ends", "terminal", "start", "discount", "time_limit"),
)


class PairError(InputError):
    """A fault in one action of one state. It carries their positions, so that a reader can name the line."""

    def __init__(self, message: str, state: int, action: int) -> None:
        super().__init__(message)
        self.state, self.action = state, action


class MDP:
    """A finite Markov decision process, for `hoplearn.solve` or to train an agent on.

    Parameters
    ----------
    transitions
        (S * A) x S, sparse or dense: row ``s * A + a`` holds the chances of the next states after
        action a in state s. A dense S x A x S array will do too.
    rewards
        S x A expected rewards. Minus infinity marks an illegal action.
    mask
        S x A, true where an action is legal. The rows of illegal actions are ignored.
    states, actions
        Names. By default 0 to S - 1 and 0 to A - 1.
    terminal
        States that end an episode: their names, or S booleans. A state that only leads to itself,
        for no reward, is terminal in any case.
    start
        The name of the first state, or S probabilities. By default any state that is not terminal.
    discount
        What solvers and agents use unless given another.
    time_limit
        Steps after which an agent's episode is cut short. The solver ignores it.

    Attributes
    ----------
    first_pair, pair_actions : ndarray
        Only legal (state, action) pairs are kept. Those of state s are ``first_pair[s]`` up to
        ``first_pair[s + 1]``.
    transitions : scipy.sparse.csr_array
        Pairs x states. Its stored entries are the *outcomes*.
    rewards : ndarray
        The expected reward of each pair.
    outcome_rewards : ndarray or None
        The reward of each outcome, where it is known.
    ends : ndarray
        Whether each outcome ends the episode.

    Examples
    --------
    >>> MDP([[1, 0], [0, 1], [0, 1], [0, 1]], [[0, 5], [0, 0]], states=["home", "done"])
    MDP(2 states, 2 actions, 4 outcomes)
    """

    def __init__(
        self,
        transitions: Any,
        rewards: Any,
        *,
        mask: Any = None,
        states: Sequence[Any] | None = None,
        actions: Sequence[Any] | None = None,
        terminal: Any = None,
        start: Any = None,
        discount: float = 0.99,
        time_limit: int | None = None,
    ) -> None:
        matrix, table, legal = _check_shapes(transitions, rewards, mask)
        self.states = _names(states, len(table), "states")
        self.actions = _names(actions, table.shape[1], "actions")
        self.terminal = self._select(terminal)
        legal[self.terminal & ~legal.any(axis=1), 0] = True
        pairs = np.flatnonzero(legal)
        self.first_pair = np.append(0, np.cumsum(np.count_nonzero(legal, axis=1)))
        self.pair_actions = pairs % self.n_actions
        self.transitions = matrix if len(pairs) == legal.size else matrix[pairs]
        self.rewards = table.ravel()[pairs]
        self.outcome_rewards: np.ndarray | None = None
        self.ends = np.zeros(self.transitions.nnz, dtype=bool)
        self._finish(start, discount, time_limit)

    @classmethod
    def from_outcomes(
        cls,
        outcomes: Sequence[Any],
        states: Sequence[Any],
        actions: Sequence[Any],
        *,
        ends: Any = False,
        terminal: Any = None,
        start: Any = None,
        discount: float = 0.99,
        time_limit: int | None = None,
    ) -> Self:
        """Build a process from a list of everything that can happen.

        Parameters
        ----------
        outcomes
            Five columns: state, action and next state (as positions in ``states`` and
            ``actions``), probability and reward. An action that is not listed for a state is
            illegal there, and a state that lists no action is terminal.
        ends
            Whether each outcome ends the episode, whatever its next state.
        """
        mdp = cls.__new__(cls)
        mdp.states, mdp.actions = as_ids(states), as_ids(actions)
        columns = [column.ravel() for column in np.broadcast_arrays(*outcomes, ends)]
        idle = np.flatnonzero(np.bincount(columns[0], minlength=mdp.n_states) == 0)
        mdp.terminal = mdp._select(terminal)
        mdp.terminal[idle] = True
        loops = np.broadcast_arrays(idle, 0, idle, 1.0, 0.0, True)
        keys = np.append(columns[0], idle) * mdp.n_actions + np.append(columns[1], loops[1])
        order = np.argsort(keys, kind="stable")
        keys = keys[order]
        next_states, chances, mdp.outcome_rewards, mdp.ends = (
            np.append(column, loop)[order] for column, loop in zip(columns[2:], loops[2:], strict=True)
        )
        firsts = np.flatnonzero(np.diff(keys, prepend=-1))
        pair_states, mdp.pair_actions = np.divmod(keys[firsts], mdp.n_actions)
        mdp.first_pair = np.searchsorted(pair_states, np.arange(mdp.n_states + 1))
        layout = (chances, next_states, np.append(firsts, len(keys)))
        mdp.transitions = sp.csr_array(layout, shape=(len(firsts), mdp.n_states))
        with np.errstate(invalid="ignore"):
            totals = np.add.reduceat(chances * mdp.outcome_rewards, firsts)
            mdp.rewards = totals / np.add.reduceat(chances, firsts)
        mdp._finish(start, discount, time_limit)
        return mdp

    @property
    def n_states(self) -> int:
        """The number of states."""
        return len(self.states)

    @property
    def n_actions(self) -> int:
        """The number of actions."""
        return len(self.actions)

    @property
    def pair_states(self) -> np.ndarray:
        """The state of each legal pair."""
        return np.repeat(np.arange(self.n_states), np.diff(self.first_pair))

    @property
    def mask(self) -> np.ndarray:
        """S x A, true where an action is legal."""
        legal = np.zeros((self.n_states, self.n_actions), dtype=bool)
        legal[self.pair_states, self.pair_actions] = True
        return legal

    def to_dict(self) -> dict[str, Any]:
        """Return the process as values that a model file can hold."""
        return {name: getattr(self, name) for name in _FIELDS}

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        """Undo `to_dict`."""
        mdp = cls.__new__(cls)
        for name in _FIELDS:
            setattr(mdp, name, fields[name])
        return mdp

    def __repr__(self) -> str:
        return f"MDP({self.n_states:,} states, {self.n_actions:,} actions, {self.transitions.nnz:,} outcomes)"

    def _finish(self, start: Any, discount: float, time_limit: int | None) -> None:
        check_number("discount", discount, at_least=0, at_most=1)
        if time_limit is not None:
            check_count("time_limit", time_limit)
        self.discount, self.time_limit = discount, time_limit
        if (stuck := np.diff(self.first_pair) == 0).any():
            raise InputError(
                f"State {str(self.states[stuck.argmax()])!r} has no legal action. "
                "Give it one, or list it as terminal."
            )
        matrix, owners = self.transitions, self.pair_states
        matrix.indices, matrix.indptr = sp.safely_cast_index_arrays(matrix, np.int32)
        sizes = np.diff(matrix.indptr)
        sources = np.repeat(owners.astype(np.int32), sizes)
        # Whatever was given for a terminal state, it only leads to itself, for no reward.
        ended = np.repeat(self.terminal[owners], sizes)
        matrix.indices[ended], matrix.data[ended] = sources[ended], 1
        self.rewards[self.terminal[owners]] = 0
        matrix.data /= np.repeat(self._checked_totals(), sizes)
        active = np.logical_or.reduceat(self.rewards != 0, self.first_pair[:-1])
        if not active.all():
            active[sources[(matrix.indices != sources) & (matrix.data > 0)]] = True
            self.ends |= ~active[matrix.indices]
            if self.outcome_rewards is not None:
                self.outcome_rewards[~active[sources]] = 0
        self.terminal = ~active
        self.start = self._start_chances(start)

    def _checked_totals(self) -> np.ndarray:
        """Return the sum of each pair's probabilities, or raise for the first pair with a fault."""
        matrix = self.transitions
        matrix.data[matrix.data < 0] = np.nan
        totals = matrix @ np.ones(self.n_states)
        sound = (abs(totals - 1) <= _SUM_TOLERANCE) & np.isfinite(self.rewards)
        if (sound := sound | self.terminal[self.pair_states]).all():
            return totals
        pair = sound.argmin()
        state, action, total = self.pair_states[pair], self.pair_actions[pair], totals[pair]
        place = f"state {str(self.states[state])!r}, action {str(self.actions[action])!r}"
        message = f"The reward of {place} is {self.rewards[pair]}. Rewards must be finite, and not NaN."
        if np.isnan(total):
            message = f"A probability of {place} is negative or not a number. Use 0 to 1."
        elif abs(total - 1) > _SUM_TOLERANCE:
            remedy = "Correct them" if total else "Give the action outcomes, or mask it as illegal"
            message = f"The probabilities of {place} sum to {total:.6g}, not to 1. {remedy}."
        raise PairError(message, state, action)

    def _select(self, chosen: Any) -> np.ndarray:
        if np.asarray(chosen).dtype == bool and np.shape(chosen) == (self.n_states,):
            return np.array(chosen)
        selected = np.zeros(self.n_states, dtype=bool)
        if chosen is not None:
            selected[locate_all(self.states, chosen, "the list of states")] = True
        return selected

    def _start_chances(self, start: Any) -> np.ndarray:
        if start is None:
            chances = ~self.terminal | self.terminal.all()
        elif np.ndim(start) == 0 or isinstance(start, tuple):
            chances = self._select([start])
        else:
            chances = np.asarray(start, dtype=float)
            if chances.shape != (self.n_states,) or (chances < 0).any() or not np.isclose(chances.sum(), 1):
                raise InputError(f"start must be a state, or {self.n_states:,} probabilities that sum to 1.")
        return chances / chances.sum()


def _check_shapes(transitions: Any, rewards: Any, mask: Any) -> tuple[sp.csr_array, np.ndarray, np.ndarray]:
    try:
        table = np.asarray(rewards.toarray() if sp.issparse(rewards) else rewards, dtype=float)
        matrix = transitions if sp.issparse(transitions) else np.asarray(transitions, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"transitions and rewards must be matrices of numbers: {error}.") from error
    if table.ndim != 2 or table.size == 0:
        raise InputError(f"rewards must be states x actions, not of shape {table.shape}.")
    shape = (table.size, len(table))
    if matrix.shape not in (shape, (*table.shape, len(table))):
        raise InputError(
            f"With rewards of shape {table.shape}, transitions must have shape {shape}, not "
            f"{matrix.shape}: row s * A + a is state s with action a."
        )
    legal = table != -np.inf
    if mask is not None:
        if np.shape(mask) != table.shape:
            raise InputError(f"mask must have the shape of rewards, {table.shape}, not {np.shape(mask)}.")
        legal &= np.asarray(mask, dtype=bool)
    return sp.csr_array(matrix.reshape(shape), dtype=float, copy=True), table, legal


def _names(names: Sequence[Any] | None, count: int, what: str) -> pd.Index:
    index = as_ids(range(count) if names is None else names)
    if len(index) != count or not index.is_unique:
        raise InputError(f"{what} must be {count:,} different names.")
    return index
