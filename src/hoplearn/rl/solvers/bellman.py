"""The Bellman operator on a sparse process, and the walks over its graph that solvers need.

A policy is an array with the chosen *pair* of each state. `restrict` turns a process and a policy
into a process with one pair a state, so the same operator evaluates policies.
"""

from typing import Any, NamedTuple

import numpy as np

from hoplearn.core.compiled import kernel
from hoplearn.envs.kernels import lean_kernel
from hoplearn.envs.mdp import MDP

# Unsigned positions spare every access a check for a negative index.
_INDEX = np.uint32
_ONE = np.uint64(1)
_sweeping = lean_kernel(fastmath={"nnan", "nsz", "contract"})


class Process(NamedTuple):
    """An `MDP` as bare arrays. An outcome that ends the episode has weight 0."""

    first_pair: np.ndarray
    first_outcome: np.ndarray
    next_states: np.ndarray
    weights: np.ndarray
    rewards: np.ndarray


def as_process(mdp: MDP) -> Process:
    """Return the arrays of an MDP, shared with it where possible."""
    matrix = mdp.transitions
    weights = matrix.data * ~mdp.ends if mdp.ends.any() else matrix.data
    positions = (mdp.first_pair, matrix.indptr, matrix.indices)
    first_pair, first_outcome, next_states = (np.asarray(part, np.int32).view(_INDEX) for part in positions)
    return Process(first_pair, first_outcome, next_states, weights, mdp.rewards)


@kernel(inline="always")
def _outcomes(process: Process, pair: Any) -> range:
    return range(
        np.uint64(process.first_outcome[pair]), np.uint64(process.first_outcome[np.uint64(pair) + _ONE])
    )


@kernel(inline="always")
def _worth(process: Process, pair: Any, values: np.ndarray, discount: float) -> float:
    """Return r + discount * E[V(s')] for one pair."""
    total = 0.0
    for outcome in _outcomes(process, pair):
        total += process.weights[outcome] * values[process.next_states[outcome]]
    return process.rewards[pair] + discount * total


@kernel(inline="always")
def _best(process: Process, state: Any, values: np.ndarray, discount: float) -> tuple[float, Any]:
    """The Bellman operator at one state: the highest worth among its pairs, and that pair."""
    best, chosen = -np.inf, _ONE
    for pair in range(np.uint64(process.first_pair[state]), np.uint64(process.first_pair[state + _ONE])):
        value = _worth(process, pair, values, discount)
        chosen = np.uint64(pair) if value > best else chosen
        best = value if value > best else best
    return best, chosen


@_sweeping
def back_up(
    process: Process,
    values: np.ndarray,
    discount: float,
    out: np.ndarray,
    policy: np.ndarray,
    start: int,
    stop: int,
) -> tuple[float, float]:
    """Apply the operator to a range of states; return the smallest and the largest change.

    Where no state has a choice, ``policy`` is left as it is.
    """
    lowest, highest = np.inf, -np.inf
    one_pair_each = len(process.rewards) == len(values)
    for state in range(np.uint64(start), np.uint64(stop)):
        if one_pair_each:
            value = _worth(process, state, values, discount)
        else:
            value, policy[state] = _best(process, state, values, discount)
        out[state], change = value, value - values[state]
        lowest, highest = change if change < lowest else lowest, change if change > highest else highest
    return lowest, highest


@_sweeping
def improve(
    process: Process,
    values: np.ndarray,
    discount: float,
    policy: np.ndarray,
    margin: float,
    order: np.ndarray,
) -> None:
    """Apply the operator in place, in this order, wherever it gains more than ``margin``.

    Keeping the old action on a tie is what keeps an undiscounted policy out of idle circles.
    """
    for state in order:
        value, pair = _best(process, np.uint64(state), values, discount)
        if value > values[state] + margin:
            values[state], policy[state] = value, pair


@kernel
def action_values(process: Process, values: np.ndarray, discount: float) -> np.ndarray:
    """Return r + discount * E[V(s')] for every pair."""
    out = np.empty(len(process.rewards))
    for pair in range(len(out)):
        out[pair] = _worth(process, pair, values, discount)
    return out


def restrict(process: Process, pairs: np.ndarray) -> Process:
    """Return a copy with these pairs alone, one a state."""
    first_outcome = np.zeros(len(pairs) + 1, _INDEX)
    np.cumsum(process.first_outcome[1:][pairs] - process.first_outcome[pairs], out=first_outcome[1:])
    outcomes = np.empty(first_outcome[-1], _INDEX), np.empty(first_outcome[-1])
    chain = Process(np.arange(len(pairs) + 1, dtype=_INDEX), first_outcome, *outcomes, np.empty(len(pairs)))
    patch(chain, process, pairs, np.arange(len(pairs)))
    return chain


@lean_kernel
def patch(chain: Process, process: Process, pairs: np.ndarray, rows: np.ndarray) -> bool:
    """Copy the pairs of these rows into a chain. Return False at one that has another number of outcomes."""
    for row in rows:
        outcomes, at = _outcomes(process, pairs[row]), np.uint64(chain.first_outcome[row])
        if len(outcomes) != len(_outcomes(chain, row)):
            return False
        chain.rewards[row] = process.rewards[pairs[row]]
        for outcome in outcomes:
            chain.next_states[at], chain.weights[at] = process.next_states[outcome], process.weights[outcome]
            at += _ONE
    return True


@_sweeping
def substitute(chain: Process, order: np.ndarray, values: np.ndarray, discount: float) -> float:
    """Do one Gauss-Seidel sweep in place, and return the largest change. Row i is state ``order[i]``."""
    largest = 0.0
    for row in range(np.uint64(len(order))):
        state, value = np.uint64(order[row]), _worth(chain, row, values, discount)
        change, values[state] = abs(value - values[state]), value
        largest = change if change > largest else largest
    return largest


@kernel(fastmath={"nnan", "nsz", "contract"})
def leap(process: Process, policy: np.ndarray, values: np.ndarray, discount: float, reduction: float) -> None:
    """Shrink the error of a policy's values by ``reduction``, in place. Pairs have one outcome at most.

    Each state's error is a known part, plus a weight times the error of a state further on. Putting
    in that state's own equation doubles the distance, so a few passes do the work of thousands of sweeps.
    """
    size = np.uint64(len(values))
    known, weights, ahead = np.empty(size), np.zeros(size), np.zeros(size, _INDEX)
    for state in range(size):
        known[state] = _worth(process, policy[state], values, discount) - values[state]
        for outcome in _outcomes(process, policy[state]):
            weights[state], ahead[state] = discount * process.weights[outcome], process.next_states[outcome]
    heaviest = discount
    while heaviest > reduction:
        heaviest = 0.0
        for state in range(size):
            later, weight = ahead[state], weights[state]
            known[state] += weight * known[later]
            weight *= weights[later]
            weights[state], ahead[state] = weight, ahead[later]
            heaviest = weight if weight > heaviest else heaviest
    for state in range(size):
        values[state] += known[state]


@kernel
def successors_first(process: Process, policy: np.ndarray) -> np.ndarray:
    """Order the states so that, circles apart, each comes after its likeliest successor."""
    order, seen, placed = np.empty(len(policy), np.int64), np.zeros(len(policy), np.bool_), 0
    for root in range(len(policy)):
        state, first = root, placed
        while not seen[state]:
            seen[state], order[placed] = True, state
            placed += 1
            here, heaviest = state, 0.0
            for outcome in range(
                process.first_outcome[policy[here]], process.first_outcome[policy[here] + 1]
            ):
                if process.weights[outcome] > heaviest and process.next_states[outcome] != here:
                    state, heaviest = process.next_states[outcome] + 0, process.weights[outcome]
        for step in range((placed - first) // 2):
            order[first + step], order[placed - 1 - step] = order[placed - 1 - step], order[first + step]
    return order


@kernel
def _predecessors(process: Process) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the pairs that can lead to each state, in compressed rows, and each pair's state."""
    n_states = len(process.first_pair) - 1
    first, owners = np.zeros(n_states + 2, np.int64), np.empty(len(process.rewards), np.int64)
    for outcome, state in enumerate(process.next_states):
        first[state + 2] += process.weights[outcome] > 0
    first = np.cumsum(first)
    pairs = np.empty(first[-1], _INDEX)
    for state in range(n_states):
        for pair in range(process.first_pair[state], process.first_pair[state + 1]):
            owners[pair] = state
            for outcome in range(process.first_outcome[pair], process.first_outcome[pair + 1]):
                if process.weights[outcome] > 0:
                    pairs[first[process.next_states[outcome] + 1]] = pair
                    first[process.next_states[outcome] + 1] += 1
    return first, pairs, owners


@kernel
def routes(process: Process, exits: np.ndarray) -> np.ndarray:
    """Return for each state a pair that may bring it nearer to an exit, or -1. ``exits`` lists pairs."""
    first, pairs, owners = _predecessors(process)
    policy = np.full(len(process.first_pair) - 1, -1)
    queue, head, tail = np.empty(len(policy), np.int64), 0, 0
    candidates = exits.astype(_INDEX)
    while True:
        for pair in candidates:
            if policy[owners[pair]] < 0:
                policy[owners[pair]], queue[tail] = pair, owners[pair]
                tail += 1
        if head == tail:
            return policy
        candidates = pairs[first[queue[head]] : first[queue[head] + 1]]
        head += 1


@kernel
def idle_pairs(process: Process) -> np.ndarray:
    """Mark the pairs from which it is possible never to be paid or charged again."""
    first, pairs, owners = _predecessors(process)
    idle = process.rewards == 0
    choices = np.zeros(len(process.first_pair) - 1, np.int64)
    for pair, state in enumerate(owners):
        choices[state] += idle[pair]
    lost = [state for state in range(len(choices)) if choices[state] == 0]
    while lost:
        state = lost.pop()
        for pair in pairs[first[state] : first[state + 1]]:
            if idle[pair]:
                idle[pair] = False
                choices[owners[pair]] -= 1
                if choices[owners[pair]] == 0:
                    lost.append(owners[pair])
    return idle
