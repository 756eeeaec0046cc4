import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hoplearn.core.streams import new_stream
from hoplearn.envs.batch import Steps
from hoplearn.rl.dqn.replay import Replay

MASKS = np.ones((1, 2), bool)


def fill(script, capacity=1000):
    """Store (reward, ending) steps, the negative ones as exploring. A row holds its episode and step."""
    episode = step = 0
    replay = Replay(capacity, np.zeros((1, 2), np.float32), MASKS)
    for reward, ending in script:
        step += 1
        following = np.array([[episode, step]], np.float32)
        if ending:
            episode, step = episode + 1, 0
        ends = np.array([ending == "terminated"]), np.array([ending == "truncated"])
        outcome = Steps(np.array([float(reward)]), *ends, following, MASKS, np.empty(0))
        replay.add(
            np.array([[1]]),
            np.array([[int(reward >= 0)]]),
            outcome,
            np.array([[episode, step]], np.float32),
            MASKS,
        )
    return replay


def first_transition(replay, n_steps, trace_cut_probability=0.0):
    sample = replay.sample(200, n_steps, 0.5, new_stream(0, 0), trace_cut_probability)
    at = np.flatnonzero(~sample.features.any(axis=1))[0]
    return sample.returns[at], sample.weights[at], sample.next_features[at, 1]


@pytest.mark.parametrize(("ending", "discount"), [("terminated", 0), ("truncated", 0.25)])
def test_only_termination_drops_the_future(ending, discount):
    replay = fill([(4, None), (2, ending), (100, None)])
    assert first_transition(replay, (3, 3)) == (5, discount, 2)


def test_returns_grow_longer_while_the_reward_is_constant():
    assert first_transition(fill([(1, None)] * 9), (2, 4)) == (1.875, 0.0625, 4)
    assert first_transition(fill([(0, None), (0, None), (8, None), (0, None)]), (2, 4)) == (2, 0.125, 3)
    assert first_transition(fill([(2, None), (4, None), (8, None), (0, None)]), (2, 4)) == (4, 0.25, 2)


def test_a_cut_return_stops_before_an_exploring_action():
    replay = fill([(4, None), (2, None), (-8, None)])
    assert first_transition(replay, (3, 3)) == (3, 0.125, 3)
    assert first_transition(replay, (3, 3), trace_cut_probability=1.0) == (5, 0.25, 2)


@given(
    st.lists(st.sampled_from([None, None, None, "terminated", "truncated"]), min_size=1, max_size=60),
    st.integers(1, 40),
    st.integers(1, 6),
)
def test_no_transition_spans_two_episodes_or_the_seam_of_the_ring(endings, capacity, n_steps):
    replay = fill([(1, ending) for ending in endings], capacity)
    sample = replay.sample(100, (n_steps, n_steps), 1.0, new_stream(0, 0), 0.0)
    assert (sample.features[:, 0] == sample.next_features[:, 0]).all()
    assert (sample.next_features[:, 1] - sample.features[:, 1] == sample.returns).all()
    assert (sample.returns <= n_steps).all() and (sample.actions == 1).all()


def test_a_restored_memory_gives_the_same_samples():
    replay, other = fill([(step, None) for step in range(30)], 8), fill([], 8)
    for name, array in other.arrays(8).items():
        array[:] = replay.arrays(8)[name]
    np.testing.assert_equal(
        *(tuple(one.sample(20, (2, 2), 0.9, new_stream(1, 0), 0.0)) for one in (replay, other))
    )
    assert sorted(other.outcomes()[0]) == list(range(23, 30))


def test_outcomes_pair_each_reward_with_its_own_ending():
    rewards, terminated = fill([(1, None), (2, "terminated"), (3, "truncated"), (4, None)]).outcomes()
    assert (rewards.tolist(), terminated.tolist()) == ([1, 2, 3, 4], [False, True, False, False])
