import gymnasium as gym
import numpy as np
import pytest

import hoplearn as hl
from hoplearn.envs.resolve import make_env
from hoplearn.rl.rollout import BatchPolicy, TablePolicy, rollout


class OnlyPredict:
    """Hides an agent's faster forms."""

    def __init__(self, predict):
        self.predict = predict


def assert_same(one, other):
    for field in ("returns", "scores", "lengths", "capped"):
        np.testing.assert_allclose(getattr(one, field), getattr(other, field), err_msg=field)


@pytest.mark.parametrize("agent", [hl.QLearning(random_state=0), hl.DQN(hidden=8, random_state=0)])
@pytest.mark.parametrize("name", ["flappy", "pricing", "CartPole-v1"])
def test_an_agent_plays_the_same_in_its_fast_form_as_step_by_step(agent, name):
    agent, env = agent.fit(name, 2_400), make_env(name)
    assert_same(rollout(env, agent, 5, 7, 300), rollout(env, OnlyPredict(agent.predict), 5, 7, 300))


@pytest.mark.parametrize("name", ["flappy", "inventory", "maze"])
def test_the_random_policy_meets_the_same_draws_compiled_and_step_by_step(name):
    env = make_env(name)
    compiled, wrapped = (rollout(one, None, 3, 7, 50) for one in (env, gym.Wrapper(env)))
    assert (compiled.returns.tolist(), compiled.lengths.tolist()) == (
        wrapped.returns.tolist(),
        wrapped.lengths.tolist(),
    )


@pytest.mark.parametrize("agent", [hl.QLearning(random_state=0), hl.DQN(hidden=8, random_state=0)])
def test_trajectories_are_the_same_on_every_path(agent):
    agent, env = agent.fit("pricing", 500), make_env("pricing")
    fast, slow = (rollout(env, one, 3, 7, trajectories=True) for one in (agent, OnlyPredict(agent.predict)))
    np.testing.assert_equal([*map(tuple, fast.trajectories)], [*map(tuple, slow.trajectories)])
    assert [trajectory.rewards.sum() for trajectory in fast.trajectories] == pytest.approx(fast.returns)


def test_more_episodes_than_copies_keep_their_seeds():
    env, lowest = make_env("pricing"), BatchPolicy(lambda features, masks: np.zeros(len(features), int))
    rule = TablePolicy.from_actions(env, np.zeros(env.discretizer().n_states, int))
    assert_same(rollout(env, lowest, 300, 1), rollout(env, rule, 300, 1))


def test_a_trajectory_by_hand():
    env = make_env("corridor", cells=3)
    (trajectory,) = rollout(
        env, TablePolicy.from_actions(env, np.ones(3, int)), 1, 0, trajectories=True
    ).trajectories
    assert (trajectory.rewards.tolist(), trajectory.states.tolist()) == ([0, 1], [[1], [2]])


def test_a_cap_is_counted_and_a_time_limit_is_not():
    left, corridor = OnlyPredict(lambda observation, action_mask: 0), make_env("corridor")
    assert rollout(corridor, left, 2, 0, max_steps=9).capped.all()
    limited = rollout(gym.wrappers.TimeLimit(corridor, 4), left, 2, 0, max_steps=9)
    assert limited.lengths.tolist() == [4, 4] and not limited.capped.any()
