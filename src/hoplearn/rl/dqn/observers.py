"""How a network meets an environment: its inputs, its default form, and the episodes that score it."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np
from torch import nn

from hoplearn.envs.base import CompiledEnv
from hoplearn.envs.batch import Batch
from hoplearn.envs.record import featurizer
from hoplearn.envs.resolve import as_compiled, is_built_in
from hoplearn.rl.dqn.networks import DenseQNetwork
from hoplearn.rl.dqn.plan import Plan
from hoplearn.rl.episodes import Episodes, run_episodes
from hoplearn.rl.training import legal_mask

Policy = Callable[[np.ndarray, np.ndarray], np.ndarray]

# Its steps cost almost nothing, a random flap is fatal, and the last deaths are rare.
_FLAPPY = Plan(
    steps=6_000_000,
    n_envs=64,
    phase=2_048,
    warm_up=8_192,
    settling=300_000,
    hidden=64,
    batch_size=256,
    memory=1_000_000,
    learning_rate=(2e-3, 1e-4),
    updates_per_step=(1 / 64, 1 / 64),
    n_steps=(6, 3),
    epsilon=(0.001, 0.03),
    exploring=20_000,
    longest_burst=1,
    target_rate=0.7,
    average_rate=0.1,
    evaluation_gap=100_000,
    episodes=64,
    confirming=256,
)
# Validation games stop here, and an agent that never dies in them has nothing left to show.
_PIPES = 250


class Observer:
    """Serves any environment whose observations flatten to a row of numbers.

    Parameters
    ----------
    environment
        A record of the environment, from `hoplearn.envs.record.record`.
    """

    def __init__(self, environment: dict[str, Any]) -> None:
        self.environment = environment
        self._is_flappy = (environment["origin"], environment["name"]) == ("built-in", "flappy")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.environment,)  # What is cached cannot be pickled.

    def target(self, given: float | None, steps: int | None) -> float | None:
        """Return the score at which training stops. Steps that were asked for are all taken."""
        return _PIPES if self._is_flappy and given is None and steps is None else given

    def plan(self, env: gym.Env) -> Plan:
        """Return the default settings."""
        if self._is_flappy:
            return _FLAPPY
        # Compiled episodes are cheap, so more of them can steady the choice of the best agent.
        return Plan() if as_compiled(env) is None else replace(Plan(), episodes=32, confirming=128)

    def batch(self, env: gym.Env, size: int, seed: int) -> Any:
        """Return the copies of the environment to train on."""
        rules = _own_rules(env)
        return Batch(env if rules is None else rules.for_training(), size, seed)

    def layout(self, batch: Any) -> dict[str, Any]:
        """Return the shape of a network's input for one observation, and the number of its outputs."""
        space = self.environment["observation_space"]
        is_array = space["type"] == "Box" and space["low"].ndim > 1 and not batch.scaled
        shape = space["low"].shape if is_array else (batch.n_features,)
        return {"shape": tuple(shape), "n_actions": batch.n_actions}

    def network(self, layout: dict[str, Any], hidden: int) -> nn.Module:
        """Return the default network."""
        return DenseQNetwork(int(np.prod(layout["shape"])), layout["n_actions"], hidden)

    def encode(self, observation: Any, mask: Any, layout: dict[str, Any]) -> tuple[np.ndarray, ...]:
        """Return one observation's features, which outputs are legal, and the action that each stands for."""
        return self._featurize(observation), legal_mask(mask, len(self._actions)), self._actions

    def play(
        self,
        env: gym.Env,
        policy: Policy,
        layout: dict[str, Any],
        episodes: int,
        seed: int,
        limit: int | None,
    ) -> Episodes:
        """Play episodes of the environment itself."""
        return run_episodes(env, policy, episodes, seed, limit)

    def validate(
        self,
        env: gym.Env,
        policy: Policy,
        layout: dict[str, Any],
        episodes: int,
        seed: int,
        target: float | None,
    ) -> np.ndarray:
        """Return the scores of episodes that steer training."""
        limit, rules = None, _own_rules(env)
        env = env if rules is None else rules.for_validation()
        if self._is_flappy:
            pipes = _PIPES if target is None or target <= _PIPES else int(1.25 * target)
            limit = env.unwrapped.steps_for_score(pipes)  # type: ignore[attr-defined]
        return self.play(env, policy, layout, episodes, seed, limit).scores

    @cached_property
    def _featurize(self) -> Callable[[Any], np.ndarray]:
        return featurizer(self.environment)

    @cached_property
    def _actions(self) -> np.ndarray:
        return self.environment["first_action"] + np.arange(self.environment["n_actions"])


def _own_rules(env: gym.Env) -> CompiledEnv | None:
    return as_compiled(env) if is_built_in(env) else None
