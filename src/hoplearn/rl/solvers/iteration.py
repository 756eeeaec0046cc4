"""Finding a process's optimal values, with a bound on their error.

Where the chain mixes fast, a few rounds of modified policy iteration are enough. Otherwise, and
without a discount, policy iteration takes over, with a Krylov solver for each policy's values.
"""

import itertools
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import LinearOperator, bicgstab, splu

from hoplearn.core.threads import run_ranges
from hoplearn.rl.solvers import bellman
from hoplearn.rl.solvers.bellman import Process

_ROUNDING = 32 * np.finfo(float).eps
_OUTCOMES_A_THREAD = 100_000
_MOST_KRYLOV_STEPS = 150
# After this many rounds policies are evaluated in full, which guarantees an end.
_ROUGH_ROUNDS = 40
# A rough evaluation shrinks the residual by this factor.
_ROUGHLY, _MOST_SWEEPS = 0.02, 40
# A chain mixes fast if each sweep shrinks the spread of the changes by this factor.
_FAST_MIXING = 0.85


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
        return _undiscounted(process, tolerance)
    operator = _Operator(process, discount, threads)
    _modified_policy_iteration(operator, tolerance)
    if operator.bound > tolerance:
        _policy_iteration(operator, tolerance)
    return Result(operator.values + operator.middle, operator.pairs, operator.bound)


class _Operator:
    """Applies the Bellman operator to `values`, on threads, and keeps MacQueen's bounds.

    After `apply`, every optimal value is within `bound` of ``values + middle``.
    """

    def __init__(self, process: Process, discount: float, threads: int) -> None:
        self.process, self.discount, self._threads = process, discount, threads
        size = len(process.first_pair) - 1
        self.values, self._spare = np.zeros(size), np.empty(size)
        self.pairs = process.first_pair[:-1].astype(np.int64)
        self.middle, self.bound = 0.0, np.inf
        self.leaks = len(_ending_pairs(process)) > 0

    def apply(self) -> None:
        low, high = self.sweep(self.process)
        horizon = self.discount / (1 - self.discount)
        self.middle, self.bound = horizon * (low + high) / 2, horizon * (high - low) / 2

    def sweep(self, process: Process) -> tuple[float, float]:
        """Back up every state under the process or one of its chains; return the extreme changes."""
        size = len(self.values)
        threads = max(min(self._threads, len(process.weights) // _OUTCOMES_A_THREAD), 1)
        work = partial(bellman.back_up, process, self.values, self.discount, self._spare, self.pairs)
        changes = list(itertools.chain(*run_ranges(work, size, threads, -(-size // threads))))
        self.values, self._spare = self._spare, self.values
        changes += [0.0] * self.leaks  # The end of an episode is one more state, whose value never changes.
        return min(changes), max(changes)


def _modified_policy_iteration(operator: _Operator, tolerance: float) -> None:
    """Iterate until the bound is met, or until progress shows that the chain mixes slowly."""
    operator.apply()
    chain, share_changed = bellman.restrict(operator.process, operator.pairs), 1.0
    for _ in range(_ROUGH_ROUNDS):
        if operator.bound <= tolerance:
            return
        # A policy that is about to change is not worth evaluating well.
        reduction = max(min(share_changed / 2, 0.2) ** 1.5, tolerance / operator.bound)
        first = 2 * operator.bound * (1 - operator.discount) / operator.discount
        for sweep in itertools.count(1):
            low, high = operator.sweep(chain)
            if high - low <= first * reduction:
                break
            if high - low > 1.5 * first * _FAST_MIXING**sweep:
                return
        before = operator.pairs.copy()
        operator.apply()
        changed = np.flatnonzero(before != operator.pairs)
        if not bellman.patch(chain, operator.process, operator.pairs, changed):
            chain = bellman.restrict(operator.process, operator.pairs)
        share_changed = len(changed) / len(before)


def _policy_iteration(operator: _Operator, tolerance: float) -> None:
    """Improve and evaluate in place, so that one sweep can carry news across many states."""
    process, discount, pairs = operator.process, operator.discount, operator.pairs.copy()
    # Values that flow from an ending need only plain sweeps, if they start from below.
    flowing, values = operator.leaks, operator.values + operator.middle
    if flowing:
        values[:] = min(process.rewards.min(), 0) / (1 - discount)
    deterministic = np.diff(process.first_outcome).max() <= 1
    for round in itertools.count():
        margin, before, rough = _ROUNDING * np.abs(values).max(), pairs.copy(), round < _ROUGH_ROUNDS
        if rough and not flowing:
            pairs[:] = operator.pairs
        _improve(process, values, discount, pairs, margin)
        if flowing and rough:
            flowing = _sweep_policy(process, values, discount, pairs) < 0.2 or round < 2
        elif deterministic and rough:
            bellman.leap(process, pairs, values, discount, _ROUGHLY**2)
        else:
            values = _evaluate(process, pairs, discount, values, _ROUGHLY * rough)
        operator.values[:] = values
        operator.apply()
        settled = round > _ROUGH_ROUNDS and (before == pairs).all()
        rounding = _ROUNDING * np.abs(values).max() / (1 - discount)
        if operator.bound <= max(tolerance, rounding) or settled:
            return


def _evaluate(
    process: Process,
    pairs: np.ndarray,
    discount: float,
    guess: np.ndarray,
    reduction: float = 0,
) -> np.ndarray:
    """Solve V = r + discount * P V, until the residual shrinks by ``reduction`` or to rounding."""
    order = bellman.successors_first(process, pairs)
    chain, size = bellman.restrict(process, pairs[order]), len(pairs)
    unpaid = chain._replace(rewards=np.zeros(size))

    def change(values: np.ndarray, chain: Process) -> np.ndarray:
        swept = values.copy()
        bellman.substitute(chain, order, swept, discount)
        return np.subtract(values, swept, out=swept)

    # Gauss-Seidel along the policy settles whatever flows one way; BiCGSTAB is left with the circles.
    operator = LinearOperator((size, size), partial(change, chain=unpaid), dtype=float)
    values = guess.copy()
    target = reduction * bellman.substitute(chain, order, values, discount)
    for attempt in range(4):  # Each starts from the true residual, which the solver's own drifts from.
        residual = change(values, chain)
        scale = np.abs(residual).max()
        if scale <= max(target, _ROUNDING * np.abs(values).max()) or (attempt and reduction == _ROUGHLY):
            return values
        with np.errstate(all="ignore"):
            enough = max(target / scale / 2, 1e-10)
            error, status = bicgstab(operator, residual / scale, rtol=enough, maxiter=_MOST_KRYLOV_STEPS)
        if status > 0 or not np.isfinite(error).all():
            break
        values -= scale * error
    matrix = sp.eye_array(size) - discount * _matrix(bellman.restrict(process, pairs))
    return splu(matrix.tocsc()).solve(process.rewards[pairs])


def _improve(process: Process, values: np.ndarray, discount: float, pairs: np.ndarray, margin: float) -> None:
    # In both directions of the numbering, one of which usually suits the problem.
    forwards = np.arange(len(values))
    for order in (forwards, forwards[::-1].copy()):
        bellman.improve(process, values, discount, pairs, margin, order)


def _sweep_policy(process: Process, values: np.ndarray, discount: float, pairs: np.ndarray) -> float:
    """Move values towards the policy's, in place. Return the factor by which their changes shrank."""
    order = bellman.successors_first(process, pairs)
    chain = bellman.restrict(process, pairs[order])
    first = bellman.substitute(chain, order, values, discount)
    for _ in range(_MOST_SWEEPS):
        if (last := bellman.substitute(chain, order, values, discount)) <= first * _ROUGHLY:
            break
    return last / first if first else 0.0


def _undiscounted(process: Process, tolerance: float) -> Result:
    """Policy iteration among the policies that end. Idling for ever counts as ending with nothing."""
    process, original = with_stops(process)
    pairs = bellman.routes(process, _ending_pairs(process))
    if (pairs < 0).any():
        raise DivergenceError(np.flatnonzero(pairs < 0), gaining=False)
    values = np.zeros(len(pairs))
    while True:
        before = pairs.copy()
        values = _evaluate(process, pairs, 1.0, values)
        better = values.copy()
        for _ in range(_ROUGH_ROUNDS):  # Cheap rounds, while they last, spare most exact evaluations.
            latest = pairs.copy()
            _improve(process, better, 1.0, pairs, 8 * _ROUNDING * np.abs(better).max())
            if (latest == pairs).all():
                break
            _sweep_policy(process, better, 1.0, pairs)
        trapped = never_ending(bellman.restrict(process, pairs))
        if trapped.any():
            _check_bounded(process, pairs, trapped, better - values > tolerance)
            pairs[trapped] = before[trapped]  # A gain made of rounding closed a circle.
        if (before == pairs).all():
            break
        values = better
    low, high = bellman.back_up(process, values, 1.0, np.empty(len(values)), pairs.copy(), 0, len(values))
    bound = max(high, -low)
    if bound > 0:
        steps = process._replace(rewards=np.ones(len(process.rewards)))
        bound *= _evaluate(steps, pairs, 1.0, np.zeros(len(pairs)), 1e-9).max()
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
