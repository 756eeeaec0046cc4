import gymnasium as gym
import numpy as np
import pytest

from hoplearn.envs.batch import VectorEnv, make_copies
from hoplearn.envs.resolve import make_env


class Counter(gym.Env):
    observation_space, action_space = gym.spaces.Box(0, 3, (1,)), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.count = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.count += 1
        return np.full(1, self.count, np.float32), 1.0, self.count == 3, False, {}


@pytest.mark.parametrize("mode", gym.vector.AutoresetMode)
def test_no_transition_spans_two_episodes(mode):
    batch = VectorEnv(
        make_copies(make_env(gym.vector.SyncVectorEnv([Counter] * 2, autoreset_mode=mode)), 4), 0
    )
    for _ in range(10):
        before = batch.features.copy()
        steps = batch.step(np.zeros(4, int))
        assert (steps.next_features == before + 1).all()
        assert steps.finished_returns.tolist() == [3.0] * steps.terminated.sum()


def test_a_restored_batch_goes_on_identically():
    first, second = (VectorEnv(make_copies(make_env("flappy"), 8), seed) for seed in (0, 1))
    actions = np.random.default_rng(0).integers(2, size=(200, 8))
    for row in actions[:100]:
        first.step(row)
    for name, array in second.arrays().items():
        array[:] = first.arrays()[name]
    second.refresh()
    for row in actions[100:]:
        assert all(map(np.array_equal, first.step(row), second.step(row)))
