"""Environments that observe an image, for a DQN with convolutions."""

from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from torch import nn

from hoplearn.envs.actions import ActionHeads
from hoplearn.envs.batch import Copies, make_copies
from hoplearn.envs.defaults import DQNConfig
from hoplearn.rl.dqn.frames import FrameCopies, Frames, choose_frames
from hoplearn.rl.dqn.networks import ImageQNetwork
from hoplearn.rl.dqn.observers import Encoded, Layout, Observer


class ImageObserver(Observer):
    """Where frames are stacked, it remembers those that were acted on, and takes a batch as one episode."""

    @classmethod
    def measure(cls, env: gym.Env, config: DQNConfig) -> Layout:
        copy = make_copies(env, 1)
        frames = choose_frames(env.observation_space, copy, ActionHeads(env.action_space), config.frames)
        return Layout(frames.input_shape, copy.simulator.n_actions, frames=frames)

    @cached_property
    def frames(self) -> Frames:
        """How observations become inputs."""
        assert self.layout.frames is not None
        return self.layout.frames

    def network(self, hidden: int) -> nn.Module:
        return ImageQNetwork(self.frames.input_shape, self.layout.n_actions, hidden)

    def encode(self, observation: Any, action_mask: Any) -> Encoded:
        encoded = super().encode(observation, action_mask)
        if self.acted_on is not None:
            width = len(encoded.features) // self.frames.stacked
            encoded.features[:-width] = self.acted_on[width:]
        return encoded

    def features(self, rows: np.ndarray, block: slice) -> np.ndarray:
        first = max(block.start - self.frames.stacked + 1, 0)
        frames = self.frames.shrunk(torch.from_numpy(rows[first : block.stop]))
        return self.frames.in_sequence(frames)[block.start - first :].numpy()

    def practice_copies(self, env: gym.Env, size: int, training: bool) -> Copies:
        copies = super().practice_copies(env, size, training)
        return copies if isinstance(copies, FrameCopies) else FrameCopies(copies, self.frames)

    def copies(self, env: gym.Env, size: int) -> Copies:
        return FrameCopies(super().copies(env, size), self.frames)
