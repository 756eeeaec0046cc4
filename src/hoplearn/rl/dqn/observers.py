"""How a network meets an environment: its inputs, its default form, and the copies that it plays in."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from torch import nn

from hoplearn.core.errors import InputError
from hoplearn.core.packing import record
from hoplearn.envs.base import CompiledEnv
from hoplearn.envs.batch import CompiledCopies, Copies, make_copies
from hoplearn.envs.defaults import DQNConfig
from hoplearn.envs.images import image_axes
from hoplearn.envs.masks import legal_mask
from hoplearn.envs.record import EnvironmentRecord
from hoplearn.envs.resolve import as_compiled, is_built_in
from hoplearn.envs.spaces import Flattener, ObservationChecker
from hoplearn.rl.dqn.frames import Frames
from hoplearn.rl.dqn.networks import DenseQNetwork, QFunction
from hoplearn.rl.rollout import BatchPolicy


@record("network layout")
@dataclass(frozen=True)
class Layout:
    """The shape of a network's input for one observation, and the number of its outputs."""

    shape: tuple[int, ...]
    n_actions: int
    #: For graphs: whether output i is node i, and the first value of nodes that are Discrete.
    per_node: bool = False
    first_category: int | None = None
    #: For images.
    frames: Frames | None = None

    @property
    def n_features(self) -> int:
        """The size of the input."""
        return math.prod(self.shape)


class Encoded(NamedTuple):
    """One observation's features, which outputs are legal, and the action that each stands for."""

    features: np.ndarray
    legal: np.ndarray
    actions: np.ndarray


class Observer:
    """Serves any environment whose observations flatten to a row of numbers.

    Other kinds of observation have a subclass, which an environment can name in its `AgentDefaults`.
    """

    #: The features that the agent last acted on in this episode.
    acted_on: np.ndarray | None = None

    def __init__(self, environment: EnvironmentRecord, layout: Layout, levels: int) -> None:
        self.environment, self.layout, self.levels = environment, layout, levels
        self.heads = environment.heads(levels)

    @classmethod
    def measure(cls, env: gym.Env, config: DQNConfig) -> Layout:
        """Return the layout for an environment. Anyone's Box keeps its shape."""
        copies, space = make_copies(env, 1), env.observation_space
        if isinstance(copies.simulator, CompiledEnv) and image_axes(space) is None:
            shape = copies.features(np.arange(1)).shape[1:]
        elif isinstance(space, gym.spaces.Box) and space.shape:
            shape = space.shape
        else:
            shape = (gym.spaces.flatdim(space),)
        return Layout(shape, copies.simulator.n_actions)

    def n_statistics(self) -> int:
        """Return how many columns `Scaling` has: 0 if features are of order one already, 1 for an image."""
        if len(self.layout.shape) > 2:
            return 1
        is_scaled = self.environment.is_built_in or self.environment.observation_space.type == "Discrete"
        return 0 if is_scaled else self.layout.n_features

    def network(self, hidden: int) -> nn.Module:
        """Return the default network."""
        return DenseQNetwork(self.layout.n_features, self.layout.n_actions, hidden)

    def encode(self, observation: Any, action_mask: Any) -> Encoded:
        """Check and encode one of the environment's own observations."""
        features = self.features(self.checker(observation)[None], slice(0, 1))[0]
        return Encoded(features, self._legal(action_mask, observation), self._actions)

    def features(self, rows: np.ndarray, block: slice) -> np.ndarray:
        """Return the features of a block of rows of `hoplearn.envs.spaces.numbers`."""
        return self.featurize(rows[block])

    def batch_policy(self, env: gym.Env, function: QFunction) -> BatchPolicy | None:
        """Return a policy that plays the environment itself in many copies, if there can be one."""
        return BatchPolicy(function.greedy, self.copies)

    def copies(self, env: gym.Env, size: int) -> Copies:
        """Return copies of the environment itself."""
        return make_copies(env, size, self.levels)

    def practice_copies(self, env: gym.Env, size: int, training: bool) -> Copies:
        """Return copies of the problem to learn on, or else of that on which to choose among policies."""
        if not is_built_in(env) or (own := as_compiled(env)) is None:
            return self.copies(env, size)
        return CompiledCopies(own.for_training() if training else own.for_validation(), size)

    @cached_property
    def checker(self) -> ObservationChecker:
        """What turns observations into rows of numbers."""
        return ObservationChecker(self.environment.observation_space.build())

    @cached_property
    def featurize(self) -> Callable[[np.ndarray], np.ndarray]:
        """What turns those rows into features."""
        env = self.environment.rebuild().unwrapped if self.environment.is_built_in else None
        return env.features if isinstance(env, CompiledEnv) else Flattener(self.checker.space)

    @cached_property
    def _actions(self) -> np.ndarray:
        return self.heads.first_action + self.heads.values

    def _legal(self, action_mask: Any, observation: Any) -> np.ndarray:
        if action_mask is not None and not self.environment.n_actions:
            raise InputError("Continuous actions have no action_mask. Leave it out.")
        return legal_mask(action_mask, self.layout.n_actions, observation, self.heads.starts)
