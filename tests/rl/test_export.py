"""Batches, and exported policies. One observation at a time through ``predict`` is the oracle."""

import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from gymnasium import spaces
from gymnasium.vector.utils import batch_space, iterate
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

import hoplearn as hl
from hoplearn.envs.discretizer import to_fields
from hoplearn.envs.resolve import make_env
from hoplearn.envs.spaces import Flattener, numbers

SAVED = Path(__file__).parents[1] / "saved" / "format-2"
MIXED = spaces.Dict(
    place=spaces.Tuple([spaces.Discrete(3, start=-1), spaces.MultiDiscrete([2, 3], start=[5, 0])]),
    level=spaces.Box(1e3, 2e3, (1,)),
    lights=spaces.MultiBinary(1),
    action_mask=spaces.MultiBinary(3),
)


class Noise(gym.Env):
    """Random observations and rewards, which give a policy that varies."""

    def __init__(self, observation_space, action_space):
        self.observation_space, self.action_space = observation_space, action_space

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(2**31)))
        return self.step(None)[0], {}

    def step(self, action):
        observation = self.observation_space.sample()
        if isinstance(observation, dict):
            observation["action_mask"][self.np_random.integers(3)] = 1
        return observation, self.np_random.normal(), False, self.np_random.random() < 0.02, {}


def dqn(**settings):
    return hl.DQN(hidden=16, batch_size=16, random_state=0, **settings)


def table(**settings):
    return hl.QLearning(random_state=0, **settings)


def convolutional(n_features, n_actions):
    return nn.Sequential(nn.Conv2d(1, 2, 2), nn.BatchNorm2d(2), nn.Flatten(), nn.Linear(8, n_actions))


def varied(agent):
    """Fill a table with random values and many ties, so that a wrong row or tie would show."""
    if isinstance(agent, hl.QLearning):
        values = agent._run.best.policy.dense
        values[:] = np.random.default_rng(0).choice([-np.inf, 0, 1], values.shape)
    return agent


def play(env, steps=200):
    """Return the observations and the masks of some random steps."""
    seen, ended = [], True
    env.action_space.seed(0)
    for seed in range(steps):
        if ended:
            observation, info = env.reset(seed=seed)
        seen.append((observation, info.get("action_mask")))
        observation, _, *ends, info = env.step(env.action_space.sample())
        ended = any(ends)
    observations, masks = zip(*seen, strict=True)
    return list(observations), None if masks[0] is None else np.array(masks, bool)


CASES = {
    "continuous": (dqn(), "Pendulum-v1", 2_304),
    "mixed": (dqn(), Noise(MIXED, spaces.Discrete(3, start=4)), 2_304),
    "image": (
        dqn(network=convolutional),
        Noise(spaces.Box(0, 255, (1, 3, 3), np.uint8), spaces.MultiDiscrete([[2, 4]], start=[[1, -2]])),
        2_304,
    ),
    "own features": (dqn(), "inventory", 16),
    "mixed table": (table(bins=3), Noise(MIXED, spaces.Discrete(3, start=4)), 500),
    "own bins": (table(), "flappy", 10),
    "masked table": (table(), "inventory", 10),
}


@pytest.mark.parametrize("case", CASES)
def test_a_batch_and_onnxruntime_give_the_same_actions(case, tmp_path, capfd):
    agent, env, steps = CASES[case]
    varied(agent.fit(env, steps)).export(path := tmp_path / "policy.onnx")
    assert capfd.readouterr() == ("", "") and hl.__path__[0].encode() not in path.read_bytes()
    space, session = make_env(env).observation_space, onnxruntime.InferenceSession(path)
    observations, masks = play(make_env(env))
    batch = np.array([numbers(space, one) for one in observations] if space is MIXED else observations)
    for legal in (None,) if masks is None else (None, masks):
        pairs = zip(observations, [None] * len(batch) if legal is None else legal, strict=True)
        expected = np.array([agent.predict(*pair) for pair in pairs])
        assert len(np.unique(expected)) > 1
        np.testing.assert_equal(agent.predict(observations, legal), expected)
        inputs = {"observation": batch} | ({} if legal is None else {"action_mask": legal})
        np.testing.assert_array_equal(session.run(["action"], inputs)[0], expected, strict=True)
    np.testing.assert_equal(session.run(None, {"observation": batch[:1]})[0], agent.predict(observations[:1]))


@pytest.mark.parametrize("taught", [False, True])
def test_a_table_of_bins_holds_the_policy(taught, tmp_path):
    agent = varied(table(as_taught=taught).fit("flappy", 10))
    agent.export(tmp_path / "policy.parquet")
    rows = pd.read_parquet(tmp_path / "policy.parquet")
    for observation in play(make_env("flappy"), 60)[0]:
        y, velocity, distance, top = observation[:4]
        fields = {"below_gap_top": y - top, "velocity": velocity, "distance": distance}
        found = np.all(
            [(rows[f"{name}_from"] <= at) & (at < rows[f"{name}_to"]) for name, at in fields.items()], 0
        )
        assert rows["action"][found].tolist() == [agent.predict(observation)]


def test_listed_states_have_a_column_for_each_dimension_of_the_action(tmp_path):
    agent = dqn().fit(Noise(spaces.Discrete(4), spaces.MultiBinary(2)), 100)
    agent.export(tmp_path / "policy.csv")
    rows = pd.read_csv(tmp_path / "policy.csv", index_col="state")
    np.testing.assert_equal(rows[["action_0", "action_1"]].to_numpy(), agent.predict(range(4)))


@pytest.mark.parametrize(
    ("agent", "name", "message"),
    [
        ("dqn-delivery", "a.onnx", "type Graph"),
        ("dqn", "a.csv", "Name a .onnx"),
        ("dqn-maze", "a.pt", ".onnx"),
    ],
)
def test_what_cannot_be_exported_is_refused_and_nothing_is_written(agent, name, message, tmp_path):
    with pytest.raises(hl.InputError, match=message):
        hl.load(SAVED / f"{agent}.hop").export(tmp_path / name)
    assert not [*tmp_path.iterdir()]


def test_a_network_that_pytorch_cannot_export_is_refused(tmp_path, capfd):
    class Branching(nn.Linear):
        def forward(self, inputs):
            return super().forward(inputs if inputs.sum() > 0 else -inputs)

    with pytest.raises(hl.InputError, match="cannot export this network"):
        dqn(network=Branching(4, 2)).fit("CartPole-v1", 16).export(tmp_path / "a.onnx")
    assert capfd.readouterr() == ("", "") and not [*tmp_path.iterdir()]


def test_the_missing_extra_is_named(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    with pytest.raises(hl.InputError, match='"onnx" extra'):
        table().fit("corridor", 100).export(tmp_path / "a.onnx")


@pytest.mark.parametrize("make", [dqn, table])
def test_every_form_of_a_batch_agrees(make):
    agent, space = make().fit("Blackjack-v1", 2_304), gym.make("Blackjack-v1").observation_space
    batched = batch_space(space, 3)
    batched.seed(0)
    ones = [*iterate(batched, columns := batched.sample())]
    frame = pd.DataFrame(ones, columns=["field_0", "field_1", "field_2"]).iloc[:, ::-1]
    for batch in (columns, ones, np.array(ones), frame):
        assert agent.predict(batch).tolist() == [*map(agent.predict, ones)]
    assert agent.predict([]).shape == (0,) and agent.predict(ones, [0, 1]).tolist() == [1, 1, 1]
    for bad, message in ((([*ones, (99, 1, 0)],), "Observation 3"), ((ones, [[1, 1]] * 2), "shape")):
        with pytest.raises(hl.InputError, match=message):
            agent.predict(*bad)


@given(st.integers(0, 1_000))
def test_features_are_flattened_as_by_gymnasium(seed):
    MIXED.seed(seed)
    one = MIXED.sample()
    np.testing.assert_equal(Flattener(MIXED)(numbers(MIXED, one)[None])[0], spaces.flatten(MIXED, one))


def test_bins_are_read_back():
    first, second, third = to_fields(np.array([3, np.nan, 0.5, 0.7, 2, -1, 1, np.nan]))
    assert (first.tolist(), second, third.tolist()) == ([0.5, 0.7], range(-1, 1), [])
