import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.toy_text import FrozenLakeEnv

from hoplearn.envs.resolve import as_compiled


class Windy(FrozenLakeEnv):
    def step(self, action):
        return super().step(0)


def patched():
    env = gym.make("FrozenLake-v1")
    env.unwrapped.reset = lambda **_: (3, {})
    return env


@pytest.mark.parametrize(
    "make",
    [
        lambda: gym.wrappers.TransformReward(gym.make("FrozenLake-v1"), lambda reward: -reward),
        lambda: gym.wrappers.TransformReward(gym.make("hoplearn.envs:hoplearn/Corridor-v0"), abs),
        lambda: gym.make("Taxi-v4", fickle_passenger=True),
        Windy,
        patched,
    ],
)
def test_a_table_that_is_not_the_whole_truth_is_not_used(make):
    assert as_compiled(make()) is None


def test_compiled_taxi_is_taxi():
    taxi = gym.make("Taxi-v4", max_episode_steps=50)
    compiled, random = as_compiled(taxi), np.random.default_rng(0)
    assert compiled.time_limit == 50
    np.testing.assert_allclose(compiled.model().start, taxi.unwrapped.initial_state_distrib)
    for seed in range(20):
        state, info = compiled.reset(seed=seed)
        taxi.reset()
        taxi.unwrapped.s, ended = state, False
        while not ended:
            action = random.choice(np.flatnonzero(info["action_mask"]))
            (*ours, info), (*theirs, their_info) = compiled.step(action), taxi.step(action)
            assert ours == theirs
            ended = any(ours[2:])
            assert ended or info["action_mask"].tolist() == their_info["action_mask"].tolist()


def test_outcomes_come_with_their_published_chances():
    compiled = as_compiled(gym.make("FrozenLake-v1", success_rate=0.6))
    compiled.reset(seed=0)
    states = []
    for _ in range(3_000):
        compiled.reset()
        states.append(compiled.step(1)[0])
    np.testing.assert_allclose(np.bincount(states) / 3_000, [0.2, 0.2, 0, 0, 0.6], atol=0.03)
