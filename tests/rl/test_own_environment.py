"""A user's environment is taken as it is: its limits, its masks, its keys and its faults."""

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium.envs.toy_text import FrozenLakeEnv
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete
from sklearn.base import clone

import hoplearn as hl
from hoplearn.envs.batch import VectorEnv, make_copies
from hoplearn.envs.resolve import as_compiled, defaults_for
from hoplearn.rl.policies import actions_for, policy_table
from hoplearn.rl.rollout import rollout

TABLE, NETWORK = hl.QLearning(0.5, random_state=0), hl.DQN(0.5, hidden=16, batch_size=32, random_state=0)
AGENTS = pytest.mark.parametrize("agent", [TABLE, NETWORK], ids=["table", "network"])


class Shift(gym.Env):
    """Pays 1 for each of `length` steps."""

    observation_space, action_space = Discrete(1), Discrete(2)
    time_limit = 8  # Hours, say.

    def __init__(self, length=32):
        self.length = length

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return 0, {}

    def step(self, action):
        self.steps += 1
        return 0, self.pay(action), self.steps == self.length, False, {}

    def pay(self, action):
        return 1.0


class Slowed(gym.Wrapper):
    """Takes one inner step for four of its own."""

    def reset(self, **options):
        self.count = 0
        return super().reset(**options)

    def step(self, action):
        self.count += 1
        return (0, 1.0, False, False, {}) if self.count % 4 else super().step(action)


@pytest.mark.parametrize(
    ("env", "length", "capped"),
    [
        (Shift(), 32, False),
        (Slowed(gym.wrappers.TimeLimit(Shift(), 8)), 32, False),
        (gym.wrappers.TimeLimit(Shift(0), 10_050), 10_050, False),
        (Shift(0), 10_000, True),
    ],
)
def test_only_the_environments_signals_or_the_counted_cap_end_an_episode(env, length, capped):
    played = rollout(env, None, 1, 0)
    assert (played.lengths[0], played.capped[0]) == (length, capped)


@AGENTS
def test_training_and_validation_play_whole_episodes(agent):
    agent = clone(agent).fit(Shift(), 1_024)
    assert agent.history_[["training_return", "evaluation_score"]].iloc[-1].tolist() == [32, 32]


def test_no_cap_cuts_a_training_episode():
    batch = VectorEnv(make_copies(Shift(10_001), 1), 0)
    ends = [batch.step(np.zeros(1, int)).finished_returns for _ in range(10_001)]
    assert np.concatenate(ends).tolist() == [10_001]


def test_a_table_is_validated_on_the_whole_of_a_long_episode():
    assert clone(TABLE).fit(Shift(1_100), 10).validation_score_ == 1_100


class Doors(gym.Env):
    """Door k pays k. One is locked at random, which only the mask tells."""

    action_space = Discrete(3)

    def __init__(self, place):
        self.place = place
        self.observation_space = Dict(room=Discrete(1))
        if place == "observation":
            self.observation_space["action_mask"] = MultiBinary(3)
        if place == "method":
            self.action_masks = self.open_doors

    def open_doors(self):
        return [door != self.locked for door in range(3)]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.locked = self.np_random.integers(3)
        mask = {"action_mask": np.array(self.open_doors(), np.int8)}
        return {"room": 0} | (
            mask if self.place == "observation" else {}
        ), mask if self.place == "info" else {}

    def step(self, action):
        assert action != self.locked
        observation, info = self.reset()
        return observation, float(action), False, False, info


@AGENTS
@pytest.mark.parametrize(
    ("place", "wrapper"),
    [
        ("info", gym.Wrapper),
        ("method", gym.Wrapper),
        ("observation", gym.Wrapper),
        ("observation", lambda env: gym.wrappers.FilterObservation(env, ["room"])),
    ],
)
def test_masks_are_followed_from_any_place_and_through_wrappers(agent, place, wrapper):
    env = gym.wrappers.TimeLimit(wrapper(Doors(place)), 30)
    report = hl.evaluate(clone(agent).fit(env, 2_800), env, episodes=10)
    assert report.metrics["mean_return"] == pytest.approx(30 * 5 / 3, rel=0.06)
    assert "step" not in vars(env.unwrapped)


@AGENTS
def test_predict_follows_the_mask_of_an_observation(agent):
    agent = clone(agent).fit(gym.wrappers.TimeLimit(Doors("observation"), 5), 100)
    table = policy_table(agent)
    assert len(table) == 7 and all(row[f"action_mask_{row.action}"] for _, row in table.iterrows())


def test_a_table_of_observations_may_bring_masks():
    agent = clone(TABLE).fit(gym.wrappers.TimeLimit(Doors("method"), 5), 500)
    rows = pd.DataFrame(
        {"room": 0, "action_mask_0": 1, "action_mask_1": [1, 1, 0], "action_mask_2": [1, 0, 0]}
    )
    assert actions_for(agent, rows)["action"].tolist() == [2, 1, 0]
    with hl.collect_notes() as notes:
        actions_for(agent, rows[["room"]])
    assert "forbids some actions" in notes[-1]


def test_a_published_table_does_not_hide_a_mask():
    class Fenced(FrozenLakeEnv):
        def action_masks(self):
            return [True, True, True, False]

    assert as_compiled(Fenced()) is None


class Signs(gym.Env):
    """Pays for naming the sign of `signal`. `glitch(steps)` may replace that number or the reward."""

    action_space = Discrete(2)

    def __init__(self, keys=("noise", "signal"), glitch=lambda steps: {}):
        self.observation_space = Dict([(key, Box(-np.inf, np.inf, (1,))) for key in keys])
        self.glitch, self.steps = glitch, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.signal, noise = self.np_random.normal(size=2)
        shown = self.glitch(self.steps).get("signal", self.signal)
        return {"signal": np.array([shown]), "noise": np.array([noise])}, {}

    def step(self, action):
        self.steps += 1
        reward = self.glitch(self.steps).get("reward", float(action == (self.signal > 0)))
        return self.reset()[0], reward, False, True, {}


def accuracy(agent, env):
    return hl.evaluate(agent, env).metrics["mean_return"]


@AGENTS
def test_dict_observations_are_read_by_key(agent):
    agent, reordered = clone(agent).fit(Signs(), 5_000), Signs(("signal", "noise"))
    assert accuracy(agent, reordered) == accuracy(agent, Signs()) > 0.85
    assert accuracy(agent.fit(reordered, 5_300, resume=True), Signs()) > 0.85
    assert agent.environment_.observation_space.keys == ["noise", "signal"]
    with hl.collect_notes() as notes:
        actions_for(agent, pd.DataFrame({"signal": [1, 5_000, -1], "noise": 0.5}))
    assert "'signal' is 5000 in row 2" in notes[-1]


@AGENTS
@pytest.mark.parametrize(
    "glitch",
    [
        lambda steps: {"signal": 1e12} if steps % 100 == 50 else {},
        lambda steps: {"reward": -1e9} if steps in (1_000, 3_000) else {},
    ],
)
def test_a_glitch_does_not_spoil_an_agent(agent, glitch):
    agent = clone(agent).set_params(bins=4) if agent is TABLE else clone(agent)
    assert accuracy(agent.fit(Signs(glitch=glitch), 5_000), Signs()) > 0.85


@AGENTS
@pytest.mark.parametrize(
    "fault", [{"reward": np.inf}, {"reward": -1e30}, {"signal": np.nan}, {"signal": 1e200}], ids=str
)
def test_a_number_that_cannot_be_true_stops_the_run(agent, fault):
    with pytest.raises(hl.InputError, match="Signs gave the"):
        clone(agent).fit(Signs(glitch=lambda steps: fault if steps > 900 else {}), 2_000)


def test_a_network_refuses_rewards_that_it_cannot_tell_apart():
    with pytest.raises(hl.InputError, match=r"1e\+09 far exceed"):
        clone(NETWORK).fit(Signs(glitch=lambda steps: {} if steps % 300 else {"reward": 1e9}), 3_000)


@pytest.mark.parametrize(
    ("space", "algorithm"),
    [
        (MultiBinary(20), "dqn"),
        (MultiDiscrete([30] * 4), "dqn"),
        (MultiBinary(8), "q"),
        (MultiDiscrete([50, 50]), "q"),
        (Discrete(1_000_000), "q"),
    ],
)
def test_the_size_of_the_problem_chooses_the_algorithm(space, algorithm):
    env = Shift()
    env.observation_space = space
    assert defaults_for(env).algorithm == algorithm
