"""Temporally extended epsilon-greedy exploration (Dabney, Ostrovski and Barreto, 2021).

Single random actions cancel out, and seldom reach a distant reward. So a copy of the environment explores
for a heavy-tailed number of steps at a time, with one random policy. Some of these repeat one action. The
others are linear in the observation, which finds rhythms such as rocking a car out of a valley.
"""

import math
from typing import NamedTuple

import numpy as np
from gymnasium.spaces import Box

from hoplearn.core.compiled import kernel
from hoplearn.core.streams import new_stream, random_below, random_uniform
from hoplearn.envs.actions import ActionHeads
from hoplearn.envs.batch import Steps
from hoplearn.envs.defaults import DQNConfig
from hoplearn.rl.updates import head_argmax

# A random policy reads this many neighbouring features at most, so that drawing one is cheap.
_MAX_FEATURES = 16
_LINEAR_SHARE = 0.7
# Of the random policies for continuous actions, these use only the bounds. Gentle pushes do not get far.
_BANG_BANG_SHARE = 0.5
# While all steps explore, every other copy keeps its policy for this long.
_SEARCH_LENGTH = 200
# Where random play soon ends an episode, so would a long run, and the later states would seldom be seen.
# A run then takes at most this share of the steps that random play survives.
_SURVIVED_SHARE = 0.15


class _Options(NamedTuple):
    """Each copy's random policy: the steps that it has left, the first feature that it reads, its weights."""

    steps_left: np.ndarray
    first_feature: np.ndarray
    weights: np.ndarray
    rng: np.ndarray


@kernel
def _draw_policy(weights: np.ndarray, linear: bool, rng: np.ndarray) -> None:
    """Fill features x actions with weights, and a last row with each action's bias."""
    inputs = len(weights) - 1
    for row in range(len(weights)):
        size = 0.2 if row == inputs else linear / np.sqrt(inputs)
        for action in range(weights.shape[1]):
            weights[row, action] = size * (2 * random_uniform(rng) - 1)


@kernel
def _explore(
    greedy: np.ndarray,
    inputs: np.ndarray,
    masks: np.ndarray,
    starts: np.ndarray,
    inner: np.ndarray,
    options: _Options,
    chances: np.ndarray,
    longest: int,
) -> np.ndarray:
    actions, rng, n_features = greedy.copy(), options.rng, inputs.shape[1]
    for copy in range(len(actions)):
        weights = options.weights[copy]
        if options.steps_left[copy] == 0 and random_uniform(rng) < chances[copy]:
            length = int(min(1 / (1 - random_uniform(rng)), longest))
            if longest > 1 and chances[copy] == 1 and copy % 2:
                length = _SEARCH_LENGTH
            options.steps_left[copy], options.first_feature[copy] = length, random_below(rng, n_features)
            _draw_policy(weights, length > 1 and random_uniform(rng) < _LINEAR_SHARE, rng)
            if len(inner) and random_uniform(rng) < _BANG_BANG_SHARE:
                for choice in inner:
                    weights[-1, choice] = -np.inf
        if options.steps_left[copy]:
            options.steps_left[copy] -= 1
            values = weights[-1].copy()
            for row in range(len(weights) - 1):
                feature = inputs[copy, (options.first_feature[copy] + row) % n_features]
                for action in range(len(values)):
                    values[action] += feature * weights[row, action]
            for head in range(len(starts)):
                actions[copy, head] = head_argmax(values, masks[copy], starts, head)
    return actions


class Exploration:
    """Decides when each copy of an environment explores, and what it then does.

    Until two rewards or two returns have differed, there is nothing to exploit, and epsilon is 1. It then
    falls, more slowly the longer that search took, to a level that is each copy's own (Horgan et al., 2018).
    """

    def __init__(
        self, config: DQNConfig, heads: ActionHeads, copies: int, n_features: int, seed: int
    ) -> None:
        n_actions, (least, most) = len(heads.values), config.epsilon
        self._config, self._starts = config, heads.starts
        # The levels of a continuous action, but for its two bounds.
        ordered = heads.slices() if isinstance(heads.space, Box) else []
        self._inner = np.array(
            [at for head in ordered for at in range(head.start + 1, head.stop - 1)], np.int64
        )
        is_spread = copies > 1 and least != most
        self._floors = (
            np.geomspace(most, least, copies) if is_spread else np.full(copies, (least * most) ** 0.5)
        )
        weights = np.zeros((copies, min(n_features, _MAX_FEATURES) + 1, n_actions))
        self._options = _Options(
            np.zeros(copies, np.int64), np.zeros(copies, np.int64), weights, new_stream(seed, 1)
        )
        self._chances, self._longest = np.ones(copies), config.max_exploration_length
        # The first reward and the first return, and the step at which another was seen, or -1.
        self._first_outcomes, self._search_ended = np.full(2, np.nan), np.full(1, -1)
        self._warm_up_endings = np.zeros(1, np.int64)

    def epsilon(self, steps: int) -> np.ndarray:
        """Return the share of each copy's steps that explore, at this point of training."""
        ended = self._search_ended[0]
        if ended < 0 or steps < self._config.warm_up:
            return np.ones_like(self._floors)
        return np.maximum(self._floors, 1 - (steps - ended) / max(self._config.exploration_steps, ended))

    def schedule(self, steps: int) -> None:
        """Set the longest run of a random policy, and the chances of drawing one that give those shares."""
        epsilon, config = self.epsilon(steps), self._config
        if epsilon.min() < 1 and (endings := int(self._warm_up_endings[0])):
            survived = config.warm_up / endings
            self._longest = min(math.ceil(_SURVIVED_SHARE * survived), config.max_exploration_length)
        mean_length = (1 / np.arange(1, self._longest + 1)).sum()
        self._chances = epsilon / (epsilon + mean_length * (1 - epsilon))

    def perturbed(self, greedy: np.ndarray, inputs: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """Return the greedy actions, with other legal ones for the copies that explore."""
        policies = self._options, self._chances, self._longest
        return _explore(greedy, inputs, masks, self._starts, self._inner, *policies)

    def observe(self, outcome: Steps, steps: int) -> None:
        """End random policies with their episodes, and watch for the first outcome that differs."""
        if len(outcome.finished_returns):
            self._options.steps_left[np.flatnonzero(outcome.terminated | outcome.truncated)] = 0
        if steps <= self._config.warm_up:
            self._warm_up_endings += np.count_nonzero(outcome.terminated)
        if self._search_ended[0] < 0:
            for kind, values in enumerate((outcome.shaped_rewards, outcome.finished_returns)):
                if len(values) and np.isnan(self._first_outcomes[kind]):
                    self._first_outcomes[kind] = values[0]
                if (values != self._first_outcomes[kind]).any():
                    self._search_ended[0] = steps

    def skip_search(self) -> None:
        """Do without the search for a first reward, for an agent that has been trained before."""
        self._search_ended[0] = 0

    def arrays(self) -> dict[str, np.ndarray]:
        """Return the whole state."""
        return self._options._asdict() | {
            "first_outcomes": self._first_outcomes,
            "search_ended": self._search_ended,
            "warm_up_endings": self._warm_up_endings,
        }
