"""Image observations: which they are, how they are shrunk, stacked and stored, and that they are learned."""

import gymnasium as gym
import numpy as np
import onnxruntime
import pytest
import torch
from gymnasium.spaces import Box, Discrete, MultiBinary
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

import hoplearn as hl
from hoplearn.core.streams import new_stream
from hoplearn.envs.batch import VectorEnv, make_copies
from hoplearn.envs.defaults import DQNConfig
from hoplearn.envs.flappy import FlappyBird
from hoplearn.envs.images import image_axes
from hoplearn.rl.dqn.frames import FrameCopies, Frames
from hoplearn.rl.dqn.images import ImageObserver
from hoplearn.rl.dqn.networks import ImageQNetwork
from hoplearn.rl.dqn.replay import Replay


class Drift(gym.Env):
    """A bar drifts around a ring of columns. Naming its direction pays, and only two frames can show it."""

    action_space = Discrete(2)

    def __init__(self, shape=(8, 8, 3), shows_direction=False):
        self.observation_space, self.shows_direction = Box(0, 255, shape, np.uint8), shows_direction

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.column, self.direction, self.left = *self.np_random.integers([8, 2]).tolist(), 6
        return self.picture(), {}

    def step(self, action):
        self.column, self.left = (self.column + 2 * self.direction - 1) % 8, self.left - 1
        return self.picture(), float(action == self.direction), self.left == 0, False, {}

    def picture(self):
        image = np.zeros(self.observation_space.shape, np.uint8)
        width = image.shape[1] // 8
        image[:, self.column * width :][:, :width] = 100 + 100 * self.direction * self.shows_direction
        return image


@pytest.mark.parametrize(
    ("space", "axes"),
    [
        (Box(0, 255, (210, 160, 3), np.uint8), (0, 1)),
        (Box(0, 255, (3, 64, 48), np.uint8), (1, 2)),
        (Box(0, 1, (8, 8, 12), bool), (0, 1)),
        (Box(0, 1, (12, 8, 8), np.float32), (1, 2)),
        (Box(0, 255, (4, 96, 96, 3), np.uint8), (1, 2)),
        (Box(0, 1, (84, 84), np.float32), (0, 1)),
        (MultiBinary((10, 10)), (0, 1)),
        (Box(0, 1, (20, 10), np.float32), None),
        (Box(-5, 5, (32, 32, 3), np.float32), None),
        (Box(0, 2048, (8, 8), np.int64), None),
        (Box(0, 1, (3, 3, 2), np.uint8), None),
    ],
)
def test_images_are_told_from_other_arrays(space, axes):
    assert image_axes(space) == axes


@given(st.integers(1, 9), st.integers(1, 9), st.integers(1, 4), st.booleans(), st.integers(0, 99))
def test_shrinking_averages_squares_and_puts_channels_first(height, width, factor, channels_last, seed):
    image = np.random.default_rng(seed).random((2, height + factor, width + factor))
    given = image.transpose(1, 2, 0) if channels_last else image
    frames = Frames(given.shape, 0 if channels_last else 1, factor, 255.0)
    shrunk = frames.shrunk(torch.tensor(given.ravel()[None])).numpy().reshape(frames.input_shape)
    for (channel, row, column), value in np.ndenumerate(shrunk):
        square = image[channel, row * factor :][:factor, column * factor :][:, :factor]
        assert value == pytest.approx(255 * square.mean(), abs=0.501)


@pytest.mark.parametrize("shape", [(1, 7, 7), (3, 7, 350), (9, 40, 60), (1, 1, 2500), (2, 2, 900)])
def test_the_network_takes_images_of_any_proportions(shape):
    assert ImageQNetwork(shape, 5, 8)(torch.zeros(2, *shape)).shape == (2, 5)


@pytest.mark.parametrize(
    ("env", "shape", "stacked", "count"),
    [
        (Drift(), (9, 8, 8), 3, 3),
        (Drift((64, 64)), (3, 32, 32), 3, 3),
        (Drift(shows_direction=True), (3, 8, 8), 1, 1),
        (Drift((8, 8, 5)), (5, 8, 8), 1, 1),
        (gym.wrappers.FrameStackObservation(Drift(), 2), (6, 8, 8), 1, 2),
        (gym.wrappers.FrameStackObservation(Drift((8, 8)), 4, padding_type="zero"), (4, 8, 8), 1, 1),
        (FlappyBird(pixels=True), (2, 52, 16), 1, 2),
    ],
)
def test_frames_are_stacked_only_where_needed(env, shape, stacked, count):
    layout = ImageObserver.measure(env, DQNConfig())
    assert (layout.shape, layout.frames.stacked, layout.frames.count) == (shape, stacked, count)


@pytest.mark.parametrize("capacity", [40, 1_000])
def test_the_memory_holds_each_frame_once_and_gives_back_the_stacks(capacity):
    envs = VectorEnv(FrameCopies(make_copies(Drift((8, 8)), 2), Frames((8, 8), 0, 1, 1.0, 3, 3)), seed=0)
    replay, actions, seen = (
        Replay(capacity, envs.features, envs.masks, frames=3),
        np.zeros((2, 1), int),
        set(),
    )
    for _ in range(28 if capacity < 100 else 100):
        before, steps = envs.features.copy(), envs.step(actions[:, 0])
        replay.add(actions, actions, steps, envs.features, envs.masks)
        seen |= {row.tobytes() for row in np.hstack([before, steps.next_features])}
    sample = replay.sample(500, (1, 1), 0.9, new_stream(0, 0), 0)
    assert {row.tobytes() for row in np.hstack([sample.features, sample.next_features])} <= seen
    assert replay.arrays(1)["features"].nbytes == 2 * 8 * 8


def test_motion_is_learned_and_every_way_of_acting_agrees(tmp_path):
    hl.DQN(0, random_state=0, hidden=32).fit(Drift((8, 8)), 4_000).save(tmp_path / "drift.hop")
    agent, env = hl.load(tmp_path / "drift.hop"), Drift((8, 8))
    assert hl.evaluate(agent, env, episodes=40).metrics["mean_return"] > 5  # One frame would earn 3.
    agent.export(tmp_path / "drift.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "drift.onnx")
    for seed in range(6):
        film = np.array([env.reset(seed=seed)[0], *(env.step(0)[0] for _ in range(5))])
        agent.start_episode()
        actions = [agent.predict(frame) for frame in film]
        assert actions[1:] == [env.direction] * 5
        assert agent.predict(film).tolist() == session.run(None, {"observation": film})[0].tolist() == actions


def test_an_own_network_sees_the_image_as_it_is_and_the_memory_holds_bytes():
    network = nn.Sequential(nn.Flatten(), nn.Linear(8 * 8 * 3, 2))
    agent = hl.DQN(network=network, random_state=0).fit(Drift(), 2_304)
    assert agent._run.checkpoint.learner.arrays["replay"]["features"].dtype == np.uint8
    assert agent.predict(Drift().reset(seed=0)[0]) in (0, 1)


def test_flappy_pixels_show_the_same_game():
    plain, drawn = FlappyBird(), FlappyBird(pixels=True)
    (numbers, _), (frames, _) = plain.reset(seed=3), drawn.reset(seed=3)
    for _ in range(150):
        action, earlier = int(numbers[0] + numbers[1] > numbers[3] + 65), frames[1]
        (numbers, *outcome), (frames, *same) = plain.step(action), drawn.step(action)
        assert outcome == same and not outcome[1] and frames in drawn.observation_space
        assert (frames[0] == earlier).all()
        if numbers[2] > 80:  # No pipe shares the bird's columns.
            bird = frames[1, :, 3].astype(float)
            assert bird @ (8 * np.arange(52) + 4) / bird.sum() == pytest.approx(numbers[0] + 12, abs=0.2)


def test_a_table_refuses_pixels():
    with pytest.raises(hl.InputError, match="Use a DQN"):
        hl.QLearning().fit("flappy", pixels=True)
