"""Value iteration, modified policy iteration and policy iteration, with a discount below 1.

Puterman, *Markov Decision Processes* (1994), chapter 6, has all three and their error bounds.
"""

import itertools
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import LinearOperator, bicgstab, splu

from hoplearn.rl.solvers.bellman import (
    SparseMDP,
    bellman_operator,
    gauss_seidel_sweep,
    improve_policy,
    restrict,
    run_states,
)

# After this many rounds, policies are evaluated exactly, which guarantees an end.
_MAX_INEXACT_ROUNDS = 40
# An inexact evaluation shrinks the residual by this factor.
_INEXACT = 0.02
# Value iteration is worth going on with while each sweep shrinks the error bound by this factor.
_FAST_MIXING = 0.85
_MAX_SWEEPS = 40
_MAX_KRYLOV_STEPS = 150


class Iterate(NamedTuple):
    """Values and their greedy policy. Every optimal value is within `bound` of ``values + offset``."""

    values: np.ndarray
    policy: np.ndarray
    bound: float
    offset: float = 0.0


def bellman_update(mdp: SparseMDP, values: np.ndarray, threads: int) -> Iterate:
    """Apply the Bellman operator once. Its extreme changes bound the optimal values (MacQueen, 1966)."""
    size = mdp.n_states
    updated = np.empty(size)
    policy = np.empty(size, np.int64) if len(mdp.rewards) > size else mdp.first_pair[:-1]
    work = partial(bellman_operator, mdp, values, updated, policy)
    changes = list(itertools.chain(*run_states(work, mdp, threads)))
    if mdp.can_end.any():
        changes.append(0.0)  # The end of an episode is one more state, whose value never changes.
    low, high, horizon = min(changes), max(changes), mdp.discount / (1 - mdp.discount)
    return Iterate(updated, policy, horizon * (high - low) / 2, horizon * (high + low) / 2)


def value_iteration(mdp: SparseMDP, start: Iterate, tolerance: float, threads: int) -> Iterate:
    """Repeat the Bellman update until the bound meets the tolerance, or shrinks slowly (Bellman, 1957)."""
    current, expected_bound = start, 1.5 * start.bound
    while tolerance < current.bound <= expected_bound:
        current = bellman_update(mdp, current.values, threads)
        expected_bound *= _FAST_MIXING
    return current


def modified_policy_iteration(mdp: SparseMDP, tolerance: float, threads: int) -> Iterate:
    """Alternate a greedy update with some value iteration under its policy (Puterman and Shin, 1978).

    Where the chain mixes slowly, `policy_iteration` takes over.
    """
    best, share_changed = bellman_update(mdp, np.zeros(mdp.n_states), threads), 1.0
    for _ in range(_MAX_INEXACT_ROUNDS):
        if best.bound <= tolerance:
            break
        # A policy that is about to change is not worth evaluating well.
        enough = max(best.bound * min(share_changed, 0.25), tolerance)
        evaluated = value_iteration(restrict(mdp, best.policy, threads), best, enough, threads)
        before, best = best, bellman_update(mdp, evaluated.values, threads)
        if evaluated.bound > enough:
            break
        share_changed = np.count_nonzero(before.policy != best.policy) / mdp.n_states
    return best if best.bound <= tolerance else policy_iteration(mdp, best, tolerance, threads)


def policy_iteration(mdp: SparseMDP, best: Iterate, tolerance: float, threads: int) -> Iterate:
    """Alternate improving a policy and solving for its values (Howard, 1960), inexactly at first."""
    values, policy = best.values + best.offset, best.policy.copy()
    if mdp.can_end.any():
        lowest = np.full(mdp.n_states, min(mdp.rewards.min(), 0) / (1 - mdp.discount))
        values, policy = gauss_seidel_iteration(mdp, lowest, policy)
        best = bellman_update(mdp, values, threads)
    for round in itertools.count():
        exact, before = round >= _MAX_INEXACT_ROUNDS, policy.copy()
        if not exact:
            policy = best.policy.copy()
        improve_policy(mdp, values, policy, _rounding(values))
        values = policy_values(mdp, policy, values, 0 if exact else _INEXACT)
        best = bellman_update(mdp, values, threads)
        stable = round > _MAX_INEXACT_ROUNDS and (before == policy).all()
        if stable or best.bound <= max(tolerance, _rounding(values) / (1 - mdp.discount)):
            break
    return best


def gauss_seidel_iteration(
    mdp: SparseMDP, values: np.ndarray, policy: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Raise values that are below the optimum, by modified policy iteration with sweeps in place.

    Where values flow back from the end of an episode, this spares most of the linear solves.
    """
    values, policy = values.copy(), policy.copy()
    for _ in range(_MAX_INEXACT_ROUNDS):
        before = policy.copy()
        improve_policy(mdp, values, policy, 8 * _rounding(values))
        if (before == policy).all():
            break
        order = np.argsort(-values)
        chain = restrict(mdp, policy[order])
        enough = _INEXACT * gauss_seidel_sweep(chain, order, values)
        for _ in range(_MAX_SWEEPS):
            if gauss_seidel_sweep(chain, order, values) <= enough:
                break
    return values, policy


def policy_values(mdp: SparseMDP, policy: np.ndarray, guess: np.ndarray, reduction: float = 0) -> np.ndarray:
    """Solve V = r + discount * P V, until the residual shrinks by `reduction` or to rounding.

    Gauss-Seidel sweeps, from the highest value down, settle what flows one way. They precondition BiCGSTAB
    (van der Vorst, 1992), which is left with the cycles. Should that stall, sparse LU is used.
    """
    order, size = np.argsort(-guess), mdp.n_states
    chain, values = restrict(mdp, policy[order]), guess.copy()

    def residual(chain: SparseMDP, values: np.ndarray) -> np.ndarray:
        swept = values.copy()
        gauss_seidel_sweep(chain, order, swept)
        return np.subtract(values, swept, out=swept)

    unpaid = chain._replace(rewards=np.zeros(size))
    operator = LinearOperator((size, size), partial(residual, unpaid), dtype=float)
    enough = reduction * gauss_seidel_sweep(chain, order, values)
    for attempt in range(4):  # Each starts from the true residual, which the solver's own drifts from.
        left = residual(chain, values)
        scale = np.abs(left).max()
        if scale <= max(enough, _rounding(values)) or (attempt and reduction == _INEXACT):
            return values
        with np.errstate(all="ignore"):
            share = max(enough / scale / 2, 1e-10)
            error, status = bicgstab(operator, left / scale, rtol=share, maxiter=_MAX_KRYLOV_STEPS)
        if status > 0 or not np.isfinite(error).all():
            break
        values -= scale * error
    matrix = sp.eye_array(size) - mdp.discount * mdp.transitions()[policy]
    return splu(matrix.tocsc()).solve(mdp.rewards[policy])


def _rounding(values: np.ndarray) -> float:
    """Return the error that rounding alone can leave in a Bellman update."""
    return float(32 * np.finfo(float).eps * np.abs(values).max())
