"""Policy iteration with discount 1: stochastic shortest paths (Bertsekas and Tsitsiklis, 1991).

It keeps to *proper* policies, under which every episode ends. Earning nothing for ever counts as ending.
"""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import breadth_first_order, connected_components

from hoplearn.core.compiled import kernel
from hoplearn.rl.solvers.bellman import SparseMDP, bellman_operator, restrict
from hoplearn.rl.solvers.iteration import Iterate, gauss_seidel_iteration, policy_values


class DivergenceError(ArithmeticError):
    """The totals of some states are infinite. The message says why."""

    def __init__(self, reason: str, states: np.ndarray) -> None:
        super().__init__(reason)
        self.states = states


def solve_undiscounted(mdp: SparseMDP, tolerance: float) -> Iterate:
    """Return the optimal values. Their bound is the residual times the longest expected episode."""
    mdp, original_pairs = with_stops(mdp)
    policy, values = routes(mdp, mdp.can_end), np.zeros(mdp.n_states)
    if (policy < 0).any():
        raise DivergenceError("an episode can never end", policy < 0)
    while True:
        values = policy_values(mdp, policy, values)
        better_values, better = gauss_seidel_iteration(mdp, values, policy)
        chain = restrict(mdp, better)
        if (trapped := routes(chain, chain.can_end) < 0).any():
            gaining = trapped & _recurrent(chain) & (chain.rewards > 0) & (better_values > values + tolerance)
            if gaining.any():
                raise DivergenceError("rewards can be collected forever", gaining)
            better[trapped] = policy[trapped]  # A gain made of rounding closed a cycle.
        if (better == policy).all():
            break
        values, policy = better_values, better
    low, high = bellman_operator(mdp, values, np.empty_like(values), better, 0, mdp.n_states)
    if (bound := max(high, -low)) > 0:
        steps = mdp._replace(rewards=np.ones(len(mdp.rewards)))
        guess = values / max(1, np.abs(values).max())  # It sets the order of the sweeps.
        bound *= policy_values(steps, policy, guess, 1e-9).max()
    return Iterate(values, original_pairs[policy], bound)


def routes(mdp: SparseMDP, goals: np.ndarray) -> np.ndarray:
    """Return for each state a pair that may bring it nearer to one of the marked pairs, or -1."""
    n_states, n_pairs = mdp.n_states, len(mdp.rewards)
    # Search backwards through a graph of pairs, states and one root: from a pair to its state, and from
    # a state to the pairs that lead there.
    owners, incoming = np.repeat(np.arange(n_states), np.diff(mdp.first_pair)), mdp.transitions().tocsc()
    targets = np.concatenate([n_pairs + owners, incoming.indices, np.flatnonzero(goals)])
    starts = np.concatenate([np.arange(n_pairs), n_pairs + incoming.indptr, [len(targets)]])
    graph = sp.csr_array((np.ones(len(targets)), targets, starts), shape=(len(starts) - 1,) * 2)
    _, parents = breadth_first_order(graph, n_pairs + n_states)
    return parents[n_pairs:-1].astype(np.int64).clip(-1)


def with_stops(mdp: SparseMDP) -> tuple[SparseMDP, np.ndarray]:
    """Give each state that can earn nothing for ever a pair that ends. Also return each pair's origin."""
    incoming, owners = mdp.transitions().tocsc(), np.repeat(np.arange(mdp.n_states), np.diff(mdp.first_pair))
    idle = np.flatnonzero(_idle_pairs(mdp.rewards == 0, owners, incoming.indptr, incoming.indices))
    states, first = np.unique(owners[idle], return_index=True)
    places = mdp.first_pair[states]
    stopping = mdp._replace(
        first_pair=mdp.first_pair + np.searchsorted(states, np.arange(mdp.n_states + 1)),
        first_outcome=np.insert(mdp.first_outcome, places, mdp.first_outcome[places]),
        rewards=np.insert(mdp.rewards, places, 0),
        can_end=np.insert(mdp.can_end, places, True),
    )
    return stopping, np.insert(np.arange(len(owners)), places, idle[first])


@kernel
def _idle_pairs(idle: np.ndarray, owners: np.ndarray, first: np.ndarray, incoming: np.ndarray) -> np.ndarray:
    """Unmark the pairs that may lead to a state with no marked pair, until none is left."""
    choices = np.bincount(owners, idle)
    lost = list(np.flatnonzero(choices == 0))
    while lost:
        state = lost.pop()
        for pair in incoming[first[state] : first[state + 1]]:
            if idle[pair]:
                idle[pair] = False
                choices[owners[pair]] -= 1
                if choices[owners[pair]] == 0:
                    lost.append(owners[pair])
    return idle


def _recurrent(chain: SparseMDP) -> np.ndarray:
    """Mark the states of the strongly connected components that no transition leaves."""
    edges = chain.transitions().tocoo()
    _, components = connected_components(edges, connection="strong")
    sources, targets = components[edges.row], components[edges.col]
    return ~np.isin(components, sources[sources != targets])
