import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from hoplearn.core.streams import new_stream
from hoplearn.rl import updates

VALUES, LEGAL = np.array([2.0, 4.0, 9.0]), np.array([True, True, False])


@pytest.mark.parametrize(("terminated", "q", "sarsa", "double_q"), [(False, 5, 4, 2.5), (True, 3, 3, 3)])
def test_one_step_targets_by_hand(terminated, q, sarsa, double_q):
    assert updates.q_learning_target(3.0, VALUES, LEGAL, 0.5, terminated) == q
    assert updates.sarsa_target(3.0, VALUES, 0, 0.5, terminated) == sarsa
    assert updates.double_q_target(3.0, VALUES, np.array([7.0, -1, 8]), LEGAL, 0.5, terminated) == double_q


def test_n_step_returns_by_hand():
    rewards = np.array([4.0, 2.0, 8.0])
    assert updates.n_step_return(rewards, 0.5, False) == (7, 0.125)
    assert updates.n_step_return(rewards, 0.5, True) == (7, 0)


def test_double_dqn_targets_by_hand():
    online, target = np.array([[9.0, -2, -1]] * 2), np.array([[7.0, 6, -4], [7, 6, np.nan]])
    legal, returns, weights = np.array([[False, True, True]] * 2), np.array([3.0, 3]), np.array([0.25, 0])
    one_head = np.zeros(1, int)
    assert updates.double_dqn_targets(returns, weights, online, target, legal, one_head).tolist() == [2, 3]


def test_polyak_averaging_by_hand():
    assert updates.polyak_average(torch.tensor([4.0, 0]), torch.tensor([8.0, -4]), 0.25).tolist() == [5, -1]


@given(
    st.lists(st.tuples(st.sampled_from([-np.inf, -2.0, -1.0, 3.0]), st.booleans()), min_size=1, max_size=6),
    st.integers(-1, 5),
)
def test_masked_argmax_is_the_preferred_or_first_best_legal_action(actions, preferred):
    values, legal = map(np.array, zip(*actions, (-2.0, False), strict=True))
    legal[0] |= not legal.any()
    preferred = min(preferred, len(legal) - 1)
    best = np.flatnonzero(legal & (values == values[legal].max()))
    assert updates.masked_argmax(values, legal, preferred) == (preferred if preferred in best else best[0])
    assert updates.greedy_actions(values[None], legal[None]).tolist() == [best[0]]


@pytest.mark.parametrize(
    ("epsilon", "preferred", "shares"),
    [
        (0.3, -1, [0.45, 0.1, 0, 0.45]),
        (0.0, -1, [0.5, 0, 0, 0.5]),
        (0.0, 3, [0, 0, 0, 1]),
        (0.0, 2, [0.5, 0, 0, 0.5]),
    ],
)
def test_epsilon_greedy_shares(epsilon, preferred, shares):
    values, legal, rng = np.array([5.0, 1, 5, 5]), np.array([True, True, False, True]), new_stream(0, 0)
    actions = [updates.epsilon_greedy(values, legal, epsilon, preferred, rng) for _ in range(5_000)]
    np.testing.assert_allclose(np.bincount(actions, minlength=4) / 5_000, shares, atol=0.02)


@pytest.mark.parametrize(
    ("rewards", "ending", "offset"),
    [
        ([-100, -101, -103], None, -102),
        ([100, 101, 103], None, 100.5),
        ([-100, -101, -103], -5_000, -102),
        ([-100, -101, -103], -50, 0),  # Ending is a way out.
        ([100, 101, 103], 100, 0),
        ([0, 0, 1], None, 0),
        ([-1, -1, -1], None, 0),
    ],
)
def test_reward_offsets_by_hand(rewards, ending, offset):
    every = np.array(rewards if ending is None else [*rewards, ending], float)
    assert updates.reward_offset(every, np.arange(len(every)) >= len(rewards), horizon=10) == offset
