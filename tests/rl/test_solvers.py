import itertools

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import hoplearn as hl
from hoplearn.rl.solvers.bellman import SparseMDP
from hoplearn.rl.solvers.iteration import bellman_update, policy_values, value_iteration


def random_problem(seed, n_states, n_actions, n_outcomes, reach=None):
    random, rows = np.random.default_rng(seed), n_states * n_actions
    jumps = random.integers(-(reach or n_states), (reach or n_states) + 1, (rows, n_outcomes))
    columns = (np.arange(rows)[:, None] // n_actions + jumps) % n_states
    layout = (
        random.dirichlet(np.ones(n_outcomes), rows).ravel(),
        columns.ravel(),
        np.arange(rows + 1) * n_outcomes,
    )
    return sp.csr_array(layout, (rows, n_states)), random.normal(size=(n_states, n_actions))


def values_of(policy, transitions, rewards, discount):
    states = np.arange(len(policy))
    chain = transitions.reshape(*rewards.shape, -1)[states, policy]
    return np.linalg.solve(np.eye(len(policy)) - discount * chain, rewards[states, policy])


@given(st.integers(0, 10**6), st.integers(1, 3), st.sampled_from([0, 0.5, 0.99, 0.9999]), st.booleans())
@settings(max_examples=100)
def test_values_equal_the_best_of_all_policies(seed, n_outcomes, discount, with_ending):
    transitions, rewards = random_problem(seed, 4, 3, n_outcomes)
    mask = (np.random.default_rng(seed).random((4, 3)) < 0.7) | (np.arange(3) == seed % 3)
    solution = hl.solve(
        hl.MDP(transitions, rewards, mask=mask, terminal=[0] if with_ending else None), discount
    )
    dense = transitions.toarray()
    if with_ending:
        dense[:3], rewards[0] = 0, 0
    every = [
        values_of(policy, dense, rewards, discount)
        for policy in itertools.product(*map(np.flatnonzero, mask))
    ]
    assert solution.error_bound <= 1e-6
    assert np.abs(solution.values - np.max(every, axis=0)).max() <= solution.error_bound + 1e-7
    np.testing.assert_allclose(solution.q_table.max(axis=1), solution.values, atol=2e-6)
    first_legal = mask.argmax(axis=1)
    shortfall = solution.mdp.start @ (
        np.max(every, axis=0) - values_of(first_legal, dense, rewards, discount)
    )
    assert solution.gap(first_legal) == pytest.approx(shortfall, abs=1e-4)


@given(st.integers(0, 10**6), st.integers(1, 2))
@settings(max_examples=200)
def test_without_a_discount_values_are_the_limit_or_are_diagnosed(seed, n_outcomes):
    transitions, rewards = random_problem(seed, 5, 2, n_outcomes)
    transitions.data[:] = 1 / n_outcomes
    # Many zeros make circles that pay nothing, on which naive policy iteration stalls.
    mdp = hl.MDP(transitions, np.where(abs(rewards) < 0.7, 0, rewards - 0.3), terminal=[0])
    limit = hl.solve(mdp, 1 - 1e-8, tolerance=1e-4).values
    if np.abs(limit).max() > 1e4:
        with pytest.raises(hl.InputError, match="diverge"):
            hl.solve(mdp, 1)
    else:
        solution = hl.solve(mdp, 1)
        np.testing.assert_allclose(solution.values, limit, atol=1e-3)
        assert solution.gap(solution.policy) == 0


@pytest.mark.parametrize(("n_outcomes", "reach"), [(4, None), (1, None), (3, 2)])
def test_a_large_sparse_problem_meets_the_bellman_equation_on_any_threads(n_outcomes, reach):
    transitions, rewards = random_problem(0, 60_000, 2, n_outcomes, reach)
    one, two = (hl.solve(hl.MDP(transitions, rewards), 0.95, n_jobs=jobs).values for jobs in (1, 2))
    backed_up = (rewards + 0.95 * (transitions @ one).reshape(-1, 2)).max(axis=1)
    assert np.abs(backed_up - one).max() < 2e-6
    assert one.tobytes() == two.tobytes()


def test_the_taught_problems():
    np.testing.assert_allclose(hl.solve("corridor").q_table[:5, 1], 0.9 ** np.arange(4, -1, -1))
    np.testing.assert_allclose(hl.solve("maze").values, [80, 100, 64, 80, 100, 0])
    np.testing.assert_allclose(hl.solve("maze", as_taught=True).values, [400, 500, 320, 400, 500, 500])
    assert hl.solve("CliffWalking-v1", 1).start_value == -13


def test_a_long_corridor_is_walked_towards_the_treasure():
    assert hl.solve("corridor", cells=1_000).policy[:-1].all()


def test_a_problem_without_a_model_is_refused():
    with pytest.raises(hl.InputError, match="no transition table"):
        hl.solve("CartPole-v1")


@pytest.mark.parametrize("discount", [0.9, 0.999])
@pytest.mark.parametrize("terminal", [None, [0]])
@pytest.mark.parametrize("n_outcomes", [1, 3])
def test_a_policys_values_are_those_of_a_dense_solve(discount, terminal, n_outcomes):
    transitions, rewards = random_problem(0, 200, 1, n_outcomes, reach=5)
    mdp = SparseMDP.of(hl.MDP(transitions, rewards, terminal=terminal), discount)
    values, dense = policy_values(mdp, np.arange(200), np.ones(200)), transitions.toarray()
    if terminal:
        dense[0], rewards[0] = 0, 0
    np.testing.assert_allclose(values, values_of(np.zeros(200, int), dense, rewards, discount), atol=1e-8)


def test_a_bellman_update_by_hand_and_its_fixed_point():
    mdp = SparseMDP.of(hl.MDP([[1, 0], [0, 1], [0, 1], [0, 1]], [[1, 5], [2, 2]]), 0.5)
    once = bellman_update(mdp, np.array([10.0, 0.0]), threads=1)
    assert (once.values.tolist(), once.policy.tolist()) == ([6, 2], [0, 2])
    assert (once.bound, once.offset) == (3, -1)  # The changes are -4 and 2.
    best = value_iteration(mdp, once, 1e-9, threads=1)
    np.testing.assert_allclose(best.values + best.offset, [7, 4], atol=1e-9)


@pytest.mark.parametrize("discount", [0.99, 1])
def test_a_corridor_of_shuffled_cells_has_its_known_values(discount):
    cells = np.arange(500)
    name = np.random.default_rng(0).permutation(501)
    moves = name[[np.maximum(cells - 1, 0), cells + 1]]
    mdp = hl.MDP.from_outcomes((name[cells], [[0], [1]], moves, 1.0, -1.0), range(501), ["left", "right"])
    expected = -np.cumsum(discount**cells)[::-1]
    np.testing.assert_allclose(hl.solve(mdp, discount).values[name[cells]], expected, atol=1e-6)


@pytest.mark.parametrize(
    ("reward", "reason"), [(1, "'a', rewards can be"), (-1, "'a', an episode can never")]
)
def test_divergence_names_the_state_and_the_reason(reward, reason):
    mask = [[True, reward > 0], [True, True]]
    mdp = hl.MDP([[1, 0], [0, 1], [0, 1], [0, 1]], [[reward, 0], [0, 0]], mask=mask, states=["a", "end"])
    with pytest.raises(hl.InputError, match=reason):
        hl.solve(mdp, 1)
