"""The Bellman operator on a sparse decision process.

A *pair* is a state with one of its legal actions, and a policy is an array with the chosen pair of each
state. `restrict` leaves one pair per state, so the same operator also evaluates policies.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from hoplearn.core.compiled import kernel
from hoplearn.core.threads import Result, run_ranges
from hoplearn.envs.mdp import MDP

# Unsigned positions spare every access a check for a negative index.
_index = np.uint64
_ONE = _index(1)
_FAST = {"nnan", "nsz", "contract"}
_MIN_OUTCOMES_PER_THREAD = 100_000


class SparseMDP(NamedTuple):
    """An `MDP` as the kernels take it: compressed rows of pairs per state, and of outcomes per pair.

    Outcomes that end the episode are left out, and `can_end` marks their pairs.
    """

    first_pair: np.ndarray
    first_outcome: np.ndarray
    next_states: np.ndarray
    probabilities: np.ndarray
    rewards: np.ndarray
    can_end: np.ndarray
    discount: float

    @classmethod
    def of(cls, mdp: MDP, discount: float) -> "SparseMDP":
        """Return the arrays of an MDP, shared with it where possible."""
        matrix, can_end = mdp.transitions, np.zeros(len(mdp.rewards), bool)
        if mdp.terminal.any() or mdp.ends.any() or not matrix.data.all():
            matrix = matrix.copy()
            matrix.data[mdp.ends] = 0
            matrix.eliminate_zeros()
            can_end = matrix @ np.ones(mdp.n_states) < 1 - 1e-13
        first_outcome = np.asarray(matrix.indptr, np.int32).view(np.uint32)
        next_states = np.asarray(matrix.indices, np.int32).view(np.uint32)
        return cls(mdp.first_pair, first_outcome, next_states, matrix.data, mdp.rewards, can_end, discount)

    @property
    def n_states(self) -> int:
        return len(self.first_pair) - 1

    def transitions(self) -> sp.csr_array:
        """Return the probabilities as a matrix of pairs x next states."""
        rows = self.probabilities, self.next_states.view(np.int32), self.first_outcome.view(np.int32)
        return sp.csr_array(rows, shape=(len(self.rewards), self.n_states))


def restrict(mdp: SparseMDP, policy: np.ndarray, threads: int = 1) -> SparseMDP:
    """Return the Markov chain that a policy makes. SciPy's indexing of rows takes three times as long."""
    first = np.zeros(len(policy) + 1, np.uint32)
    _count_outcomes(mdp.first_outcome, policy, first)
    outcomes = first, np.empty(first[-1], np.uint32), np.empty(first[-1])
    chain = SparseMDP(
        np.arange(len(first)), *outcomes, mdp.rewards[policy], mdp.can_end[policy], mdp.discount
    )
    run_states(partial(_copy_outcomes, mdp, policy, chain), chain, threads)
    return chain


def run_states(work: Callable[[int, int], Result], mdp: SparseMDP, threads: int) -> list[Result]:
    """Call ``work(start, stop)`` on one range of states per thread, with as many threads as pay."""
    threads = max(1, min(threads, len(mdp.next_states) // _MIN_OUTCOMES_PER_THREAD))
    return run_ranges(work, mdp.n_states, threads, mdp.n_states // threads + 1)


@kernel
def _count_outcomes(first_outcome: np.ndarray, policy: np.ndarray, first: np.ndarray) -> None:
    for row, pair in enumerate(policy):
        first[row + 1] = first[row] + first_outcome[pair + 1] - first_outcome[pair]


@kernel
def _copy_outcomes(mdp: SparseMDP, policy: np.ndarray, chain: SparseMDP, start: int, stop: int) -> None:
    at = _index(chain.first_outcome[start])
    for pair in policy[start:stop]:
        for outcome in range(_index(mdp.first_outcome[pair]), _index(mdp.first_outcome[pair + 1])):
            chain.next_states[at] = mdp.next_states[outcome]
            chain.probabilities[at] = mdp.probabilities[outcome]
            at += _ONE


@kernel(inline="always")
def q_value(mdp: SparseMDP, pair: _index, values: np.ndarray) -> float:
    """Return Q(s, a) = r(s, a) + discount * E[V(s')] for one pair."""
    expected = 0.0
    for outcome in range(_index(mdp.first_outcome[pair]), _index(mdp.first_outcome[pair + _ONE])):
        expected += mdp.probabilities[outcome] * values[mdp.next_states[outcome]]
    return mdp.rewards[pair] + mdp.discount * expected


@kernel(inline="always")
def _greedy(mdp: SparseMDP, state: _index, values: np.ndarray) -> tuple[float, _index]:
    """Return the highest Q-value in a state, and the first pair that has it."""
    best, chosen = -np.inf, _ONE
    for pair in range(_index(mdp.first_pair[state]), _index(mdp.first_pair[state + _ONE])):
        value = q_value(mdp, _index(pair), values)
        chosen = _index(pair) if value > best else chosen
        best = value if value > best else best
    return best, chosen


@kernel(fastmath=_FAST)
def bellman_operator(
    mdp: SparseMDP, values: np.ndarray, out: np.ndarray, policy: np.ndarray, start: int, stop: int
) -> tuple[float, float]:
    """Write max over a of Q(s, a) for a range of states, and return the lowest and highest change.

    The best pairs go into `policy`, unless no state has a choice.
    """
    lowest, highest = np.inf, -np.inf
    no_choice = len(mdp.rewards) == len(values)
    for state in range(_index(start), _index(stop)):
        if no_choice:
            value = q_value(mdp, state, values)
        else:
            value, policy[state] = _greedy(mdp, state, values)
        out[state], change = value, value - values[state]
        lowest, highest = change if change < lowest else lowest, change if change > highest else highest
    return lowest, highest


@kernel(fastmath=_FAST)
def improve_policy(mdp: SparseMDP, values: np.ndarray, policy: np.ndarray, margin: float) -> None:
    """Apply the operator in place wherever it gains more than `margin`: forwards, then backwards.

    So one call can carry a reward across many states. Keeping the old action on a tie keeps an
    undiscounted policy out of cycles that pay nothing.
    """
    for step in range(2 * len(values)):
        state = _index(min(step, 2 * len(values) - 1 - step))
        value, pair = _greedy(mdp, state, values)
        if value > values[state] + margin:
            values[state], policy[state] = value, pair


@kernel(fastmath=_FAST)
def gauss_seidel_sweep(chain: SparseMDP, order: np.ndarray, values: np.ndarray) -> float:
    """Update values in place, and return the largest change. The chain's row i is state ``order[i]``."""
    largest = 0.0
    for row in range(_index(len(order))):
        state, value = _index(order[row]), q_value(chain, row, values)
        change, values[state] = abs(value - values[state]), value
        largest = change if change > largest else largest
    return largest
