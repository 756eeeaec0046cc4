"""Finding a process's optimal values, with a bound on their error.

Where the chain mixes fast, a few rounds of modified policy iteration are enough. Otherwise, and
without a discount, policy iteration takes over, with a Krylov solver for each policy's values.
"""

import itertools
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import LinearOperator, bicgstab, splu

from hoplearn.core.threads import run_ranges
from hoplearn.rl import bellman
from hoplearn.rl.bellman import Process

_ROUNDING = 32 * np.finfo(float).eps
_OUTCOMES_A_THREAD = 100_000
_MOST_KRYLOV_STEPS = 150
# After this many rounds policies are evaluated in full, which guarantees an end.
_ROUGH_ROUNDS = 40


class Result(NamedTuple):
    """Values, the chosen pair of each state, and the most by which a value can be wrong."""

    values: np.ndarray
    pairs: np.ndarray
    bound: float


class DivergenceError(ArithmeticError):
    """Without a discount, the totals of some states are infinite."""

    def __init__(self, states: np.ndarray, gaining: bool) -> None:
        self.states, self.gaining = states, gaining


def optimise(process: Process, discount: float, tolerance: float, threads: int = 1) -> Result:
    """Return the optimal values and a policy that attains them."""
    if discount == 1:
        return _undiscounted(process, tolerance, threads)
    values = np.zeros(len(process.first_pair) - 1)
    leaks = len(_ending_pairs(process)) > 0
    result, values = _modified_policy_iteration(process, values, discount, tolerance, leaks, threads)
    pairs = result.pairs
    for round in itertools.count():
        margin = _ROUNDING * np.abs(values).max()
        if result.bound <= max(tolerance, margin / (1 - discount)):
            break
        before, order = pairs.copy(), bellman.successors_first(process, pairs)
        rough = round < _ROUGH_ROUNDS
        values = _evaluate(process, pairs, order, discount, values, 0.02 if rough else 0)
        _improve(process, values, discount, pairs, order, margin)
        result, _ = _step(process, values, discount, leaks, threads)
        if not rough and (before == pairs).all():
            break
    return result


def _step(
    process: Process, values: np.ndarray, discount: float, leaks: bool, threads: int
) -> tuple[Result, np.ndarray]:
    """Apply the operator once. Return MacQueen's estimate with its bound, and the plain new values."""
    out, pairs, low, high = _back_up(process, values, discount, threads)
    if leaks:  # The end of an episode is one more state, whose value never changes.
        low, high = min(low, 0), max(high, 0)
    horizon = discount / (1 - discount)
    return Result(out + horizon * (low + high) / 2, pairs, horizon * (high - low) / 2), out


def _back_up(
    process: Process, values: np.ndarray, discount: float, threads: int
) -> tuple[np.ndarray, np.ndarray, float, float]:
    out, pairs = np.empty(len(values)), np.empty(len(values), np.int64)
    threads = max(min(threads, len(process.weights) // _OUTCOMES_A_THREAD), 1)

    def work(start: int, stop: int) -> tuple[float, float]:
        return bellman.back_up(process, values, discount, out, pairs, start, stop)

    lows, highs = zip(*run_ranges(work, len(values), threads, -(-len(values) // threads)), strict=True)
    return out, pairs, min(lows), max(highs)


def _modified_policy_iteration(
    process: Process, values: np.ndarray, discount: float, tolerance: float, leaks: bool, threads: int
) -> tuple[Result, np.ndarray]:
    """Iterate until the bound is met, or until progress shows that the chain mixes slowly."""
    horizon, previous = discount / (1 - discount), None
    for _ in range(_ROUGH_ROUNDS):
        result, values = _step(process, values, discount, leaks, threads)
        if result.bound <= tolerance:
            break
        # A policy that is about to change is not worth evaluating well.
        changed = 1.0 if previous is None else np.count_nonzero(previous != result.pairs) / len(values)
        goal = max(result.bound * min(changed, 0.2), tolerance / 2)
        chain, previous = bellman.restrict(process, result.pairs), result.pairs
        for sweep in itertools.count(1):
            values, _, low, high = _back_up(chain, values, discount, threads)
            bound = horizon * (max(high, 0) - min(low, 0) if leaks else high - low) / 2
            if bound <= goal:
                break
            if bound > 2 * result.bound * 0.85**sweep:
                return result, values
    return result, values


def _evaluate(
    process: Process,
    pairs: np.ndarray,
    order: np.ndarray,
    discount: float,
    guess: np.ndarray,
    reduction: float = 0,
) -> np.ndarray:
    """Solve V = r + discount * P V, until the residual shrinks by ``reduction`` or to rounding."""
    chain, size = bellman.restrict(process, pairs[order]), len(pairs)
    nothing = np.zeros(size)

    def sweep(values: np.ndarray, rewards: np.ndarray) -> np.ndarray:
        values = values.copy()
        bellman.substitute(chain, order, rewards, values, discount)
        return values

    def solved(values: np.ndarray, target: float) -> bool:
        error = np.abs(sweep(values, chain.rewards) - values).max()
        return bool(error <= max(target, _ROUNDING * np.abs(values).max()))

    # Gauss-Seidel along the policy settles whatever flows one way; BiCGSTAB is left with the circles.
    operator = LinearOperator((size, size), lambda values: values - sweep(values, nothing), dtype=float)
    values = sweep(guess, chain.rewards)
    target = reduction * np.abs(values - guess).max()
    for _ in range(3):  # Each pass starts from the true residual, which the solver's own drifts from.
        if solved(values, target):
            return values
        residual = sweep(values, chain.rewards) - values
        scale = np.abs(residual).max()
        enough = max(target / scale / 2, 1e-10)
        with np.errstate(all="ignore"):
            change, status = bicgstab(operator, residual / scale, rtol=enough, maxiter=_MOST_KRYLOV_STEPS)
        if status > 0 or not np.isfinite(change).all():
            break
        values = values + scale * change
    else:
        if solved(values, target):
            return values
    matrix = sp.eye_array(size) - discount * _matrix(bellman.restrict(process, pairs))
    return splu(matrix.tocsc()).solve(process.rewards[pairs])


def _improve(
    process: Process, values: np.ndarray, discount: float, pairs: np.ndarray, order: np.ndarray, margin: float
) -> None:
    # Along the policy and in both directions of the numbering, one of which usually suits the problem.
    forwards = np.arange(len(values))
    for states in (order, forwards, forwards[::-1].copy()):
        bellman.improve(process, values, discount, pairs, states, margin)


def _undiscounted(process: Process, tolerance: float, threads: int) -> Result:
    """Policy iteration among the policies that end. Idling for ever counts as ending with nothing."""
    process, original = with_stops(process)
    pairs = bellman.routes(process, _ending_pairs(process))
    if (pairs < 0).any():
        raise DivergenceError(np.flatnonzero(pairs < 0), gaining=False)
    values = np.zeros(len(pairs))
    while True:
        before, order = pairs.copy(), bellman.successors_first(process, pairs)
        values = _evaluate(process, pairs, order, 1.0, values)
        better = values.copy()
        _improve(process, better, 1.0, pairs, order, 8 * _ROUNDING * np.abs(values).max())
        trapped = never_ending(bellman.restrict(process, pairs))
        if trapped.any():
            _check_bounded(process, pairs, trapped, better - values > tolerance)
            pairs[trapped] = before[trapped]  # A gain made of rounding closed a circle.
        if (before == pairs).all():
            break
        values = better
    _, _, low, high = _back_up(process, values, 1.0, threads)
    bound = max(high, -low)
    if bound > 0:
        steps = process._replace(rewards=np.ones(len(process.rewards)))
        bound *= _evaluate(steps, pairs, order, 1.0, np.zeros(len(pairs)), 1e-9).max()
    return Result(values, original[pairs], bound)


def with_stops(process: Process) -> tuple[Process, np.ndarray]:
    """Give each state that can idle for ever a first pair that just ends. Also return every pair's origin."""
    idle = np.flatnonzero(bellman.idle_pairs(process))
    states, first = np.unique(np.searchsorted(process.first_pair, idle, "right") - 1, return_index=True)
    places = process.first_pair[states].astype(np.int64)
    added = np.searchsorted(states, np.arange(len(process.first_pair)))
    stopping = process._replace(
        first_pair=(process.first_pair + added).astype(process.first_pair.dtype),
        first_outcome=np.insert(process.first_outcome, places, process.first_outcome[places]),
        rewards=np.insert(process.rewards, places, 0),
    )
    return stopping, np.insert(np.arange(len(process.rewards)), places, idle[first])


def never_ending(process: Process) -> np.ndarray:
    """Mark the states from which no ending can be reached."""
    return bellman.routes(process, _ending_pairs(process)) < 0


def _ending_pairs(process: Process) -> np.ndarray:
    empty = process.first_outcome[1:] == process.first_outcome[:-1]
    if process.weights.all():
        return np.flatnonzero(empty)
    ones = np.ones(len(process.first_pair) - 1)
    staying = bellman.action_values(process._replace(rewards=np.zeros(len(empty))), ones, 1.0)
    return np.flatnonzero(staying < 1 - 1e-13)


def _check_bounded(process: Process, pairs: np.ndarray, trapped: np.ndarray, rose: np.ndarray) -> None:
    """Raise if an improvement has closed a circle that pays, since it pays for ever."""
    edges = _matrix(bellman.restrict(process, pairs)).tocoo()
    labels = connected_components(edges, connection="strong")[1]
    open_labels = labels[edges.row][labels[edges.row] != labels[edges.col]]
    gaining = trapped & rose & ~np.isin(labels, open_labels) & (process.rewards[pairs] > 0)
    if gaining.any():
        raise DivergenceError(np.flatnonzero(gaining), gaining=True)


def _matrix(chain: Process) -> sp.csr_array:
    size = len(chain.rewards)
    layout = (chain.weights, chain.next_states.view(np.int32), chain.first_outcome.view(np.int32))
    matrix = sp.csr_array(layout, shape=(size, size))
    matrix.eliminate_zeros()
    return matrix
