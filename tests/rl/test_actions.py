"""Actions with several dimensions, and continuous ones."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import hoplearn as hl
from hoplearn.core.streams import new_stream
from hoplearn.envs.actions import ActionHeads
from hoplearn.rl.updates import double_dqn_targets

SPACES = [
    spaces.Box(np.float32([-2, 10]), np.float32([2, 10.5])),
    spaces.Box(0, 1, (2, 2), np.float64),
    spaces.Box(-1, 1, ()),
    spaces.Box(-3, 100, (2,), np.int16),
    spaces.MultiDiscrete([2, 5, 1], start=[-1, 3, 0]),
    spaces.MultiDiscrete([[2, 3], [4, 2]]),
    spaces.MultiBinary(3),
]


class Aim(gym.Env):
    """One step, which costs the distance of the action from a point that is observed. It checks actions."""

    def __init__(self, action_space, mask=None):
        self.action_space, self.mask = action_space, mask
        self.heads = ActionHeads(action_space, 2)
        self.observation_space = spaces.Box(-np.inf, np.inf, (len(self.heads),))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        rng, legal = new_stream(int(self.np_random.integers(2**31)), 0), np.ones(len(self.heads.values), bool)
        self.point = np.float32(self.heads.sample(legal, rng)).ravel()
        return self.point, {} if self.mask is None else {"action_mask": self.mask}

    def step(self, action):
        assert self.action_space.contains(np.asarray(action)) and action.dtype == self.action_space.dtype
        assert self.mask is None or all(legal[one] for legal, one in zip(self.mask, action, strict=True))
        return self.point, -np.abs(np.ravel(action) - self.point).mean(), True, False, {}


def small(**settings):
    return hl.DQN(**{"hidden": 32, "batch_size": 64, "random_state": 0} | settings)


def test_the_target_is_the_mean_over_heads_of_the_value_of_each_best_legal_choice():
    online, target = np.float32([[1, 2, 9, 5, 4]]), np.float32([[10, 20, 30, 40, 50]])
    legal, one = np.array([[True, True, False, True, True]]), np.ones(1, np.float32)
    assert double_dqn_targets(one, one / 2, online, target, legal, np.array([0, 2])) == 1 + (20 + 40) / 4


@pytest.mark.parametrize("space", SPACES, ids=str)
def test_every_action_lies_in_its_space_from_training_to_resuming(space, tmp_path):
    env = Aim(space)
    small().fit(env, 2_304).save(tmp_path / "a.hop", resumable=True)
    agent = hl.load(tmp_path / "a.hop").fit(env, 2_560, resume=True)
    points = np.array([env.reset(seed=seed)[0] for seed in range(5)])
    actions = agent.predict(points)
    assert actions.shape == (5, *space.shape) and actions.dtype == space.dtype
    np.testing.assert_equal(actions, [agent.predict(point) for point in points])
    assert space.contains(agent.predict(points[0]))
    assert hl.evaluate(agent, env, episodes=6).baselines["random"]["mean_return"] < 0


def test_the_cost_is_linear_in_the_dimensions():
    env = Aim(spaces.MultiDiscrete([3] * 12))  # 531,441 combinations.
    agent = small(hidden=96).fit(env, 12_000)
    report = hl.evaluate(agent, env, episodes=50)
    assert len(agent.q_values(env.reset()[0])) == 36
    assert report.metrics["mean_return"] > 0.5 * report.baselines["random"]["mean_return"]


def test_a_continuous_action_takes_values_between_its_bounds():
    env = Aim(spaces.Box(-1, 1, (1,)))
    agent, points = small().fit(env, 8_000), np.linspace(-1, 1, 41)[:, None]
    assert np.abs(agent.predict(points) - points).mean() < 0.15  # Three values could not get under 0.24.
    values = agent.q_values([0.5])
    assert values.idxmax() == (0, agent.predict([0.5])[0]) and values.max() == pytest.approx(0, abs=0.15)
    with pytest.raises(hl.InputError, match="no action_mask"):
        agent.predict([0.5], [1] * len(values))


def test_each_dimension_keeps_to_its_own_mask():
    mask = (np.int8([0, 1]), np.int8([1, 0, 1]))
    env = Aim(spaces.MultiDiscrete([2, 3]), mask)
    agent = small().fit(env, 4_400)
    hl.evaluate(agent, env, episodes=20)
    assert agent.predict([0, 2], mask).tolist() == agent.predict([0, 2], [0, 1, 1, 0, 1]).tolist() == [1, 2]
    with pytest.raises(hl.InputError, match="in each dimension"):
        agent.predict([0, 2], [0, 0, 1, 1, 1])


def test_graph_observations_take_continuous_actions():
    graph = spaces.GraphInstance(np.ones((2, 1), np.float32), None, np.array([[0, 1]]))
    space = spaces.Graph(spaces.Box(0, 1, (1,)), None)
    env = gym.wrappers.TransformObservation(Aim(spaces.Box(-1, 1, (2,))), lambda _: graph, space)
    assert small(hidden=4).fit(env, 2_304).predict([graph] * 3).shape == (3, 2)


def test_a_pendulum_is_swung_up(tmp_path):
    hl.DQN(random_state=0).fit("Pendulum-v1", 16_000).save(tmp_path / "a.hop")
    assert hl.evaluate(hl.load(tmp_path / "a.hop"), episodes=30).metrics["mean_return"] > -250


@pytest.mark.parametrize(
    ("agent", "space", "message"),
    [
        (hl.QLearning(), SPACES[0], "Use a DQN"),
        (small(), spaces.Box(-np.inf, np.inf, (1,)), "no bounds"),
        (small(), spaces.Tuple([spaces.Discrete(2)] * 2), "type Tuple"),
        (small(action_levels=1), SPACES[0], "action_levels"),
    ],
)
def test_other_actions_are_refused(agent, space, message):
    env = Aim(SPACES[0])
    env.action_space = space
    with pytest.raises(hl.InputError, match=message):
        agent.fit(env, 100)


def test_an_environment_with_other_bounds_is_refused():
    agent = small().fit(Aim(spaces.Box(-1, 1, (1,))), 100)
    with pytest.raises(hl.InputError, match=r"Wrong environment.*from \[-2\] to \[2\]"):
        hl.evaluate(agent, Aim(spaces.Box(-2, 2, (1,))))
