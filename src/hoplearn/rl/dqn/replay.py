"""The replay memory: recent steps, sampled as n-step transitions."""

from typing import NamedTuple

import numpy as np

from hoplearn.core.compiled import kernel
from hoplearn.core.streams import random_below, random_uniform
from hoplearn.envs.batch import Steps

# In place of an action, a row can say that its episode went no further, or that it ended there.
_OPEN, _TERMINAL = -1, -2
_FIELDS = ("features", "masks", "actions", "rewards", "explored")


class Transitions(NamedTuple):
    """A sample. The target of each is ``returns + discounts * value(next_features)``."""

    features: np.ndarray
    actions: np.ndarray
    returns: np.ndarray
    #: The discount raised to the number of steps summed, or 0 where the episode terminated.
    discounts: np.ndarray
    next_features: np.ndarray
    next_masks: np.ndarray


@kernel
def _append(
    memory: tuple[np.ndarray, ...],
    written: np.ndarray,
    lane: int,
    row: np.ndarray,
    mask: np.ndarray,
    end: int,
) -> None:
    features, masks, actions = memory[:3]
    place = written[lane] % len(actions)
    written[lane] += 1
    for column in range(len(row)):
        features[place, lane, column] = row[column]
    for action in range(len(mask)):
        masks[place, lane, action] = mask[action]
    actions[place, lane] = end


@kernel
def _add(
    memory: tuple[np.ndarray, ...],
    written: np.ndarray,
    taken: np.ndarray,
    greedy: np.ndarray,
    outcome: tuple[np.ndarray, ...],
    features: np.ndarray,
    masks: np.ndarray,
) -> None:
    actions, rewards, explored = memory[2:]
    paid, terminated, truncated, next_features, next_masks = outcome
    for lane in range(len(taken)):
        place = (written[lane] - 1) % len(actions)
        actions[place, lane], rewards[place, lane] = taken[lane], paid[lane]
        explored[place, lane] = taken[lane] != greedy[lane]
        end = _TERMINAL if terminated[lane] else _OPEN
        _append(memory, written, lane, next_features[lane], next_masks[lane], end)
        if terminated[lane] or truncated[lane]:
            _append(memory, written, lane, features[lane], masks[lane], _OPEN)


@kernel
def _sample(
    memory: tuple[np.ndarray, ...],
    written: np.ndarray,
    count: int,
    n_steps: tuple[int, int],
    discount: float,
    strictness: float,
    stream: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return each transition's first and last row, counted over all lanes, then its return and discount."""
    actions, rewards, explored = memory[2:]
    length, lanes = actions.shape
    filled = min(written.max(), length)
    rows, sums = np.empty((2, count), np.int64), np.empty((2, count), np.float32)
    for draw in range(count):
        while True:
            place, lane = random_below(stream, filled), random_below(stream, lanes)
            if place < written[lane] and actions[place, lane] >= 0:
                break
        rows[0, draw] = place * lanes + lane
        total, weight, first, changed = 0.0, 1.0, rewards[place, lane], False
        strict = random_uniform(stream) < strictness
        for taken in range(1, n_steps[1] + 1):
            total += weight * rewards[place, lane]
            changed |= rewards[place, lane] != first
            weight *= discount
            place = place + 1 if place + 1 < length else 0
            if actions[place, lane] < 0 or (changed and taken >= n_steps[0]):
                break
            if explored[place, lane] and strict:
                break
        rows[1, draw] = place * lanes + lane
        sums[0, draw], sums[1, draw] = total, 0.0 if actions[place, lane] == _TERMINAL else weight
    return rows, sums


class Replay:
    """A ring of observations for each copy of an environment.

    A step's successor is the next row of its lane, so each observation is stored once. An episode's
    last observation has a row of its own with no action, which no return can run past.

    Parameters
    ----------
    capacity
        Rows in all. The oldest are overwritten.
    features, masks
        Each copy's first observation and legal actions.
    """

    def __init__(self, capacity: int, features: np.ndarray, masks: np.ndarray) -> None:
        shape = (max(capacity // len(features), 4), len(features))
        self.features = np.zeros((*shape, features.shape[1]), np.float32)
        self.masks = np.zeros((*shape, masks.shape[1]), bool)
        self.actions = np.zeros(shape, np.int32)
        self.rewards = np.zeros(shape, np.float32)
        self.explored = np.zeros(shape, bool)
        self.written = np.zeros(len(features), np.int64)
        self._memory = tuple(getattr(self, name) for name in _FIELDS)
        self.begin(features, masks)

    def begin(self, features: np.ndarray, masks: np.ndarray) -> None:
        """Start an episode in every lane. Those under way count as cut short."""
        for lane in range(len(features)):
            _append(self._memory, self.written, lane, features[lane], masks[lane], _OPEN)

    def add(
        self, actions: np.ndarray, greedy: np.ndarray, steps: Steps, features: np.ndarray, masks: np.ndarray
    ) -> None:
        """Store a step of the first lanes. ``features`` and ``masks`` are those after any restart."""
        _add(self._memory, self.written, actions, greedy, steps[:5], features, masks)

    def sample(
        self,
        count: int,
        n_steps: tuple[int, int],
        discount: float,
        stream: np.ndarray,
        strictness: float = 0.0,
    ) -> Transitions:
        """Draw stored steps, each with a return over the following steps of its own episode.

        A return covers the first of ``n_steps``, and goes on towards the second for as long as the reward
        stays the same: where rewards say little, it has to look further to learn anything. A share
        ``strictness`` of returns stops before an exploring action, which the greedy policy would not take.
        """
        (first, last), sums = _sample(
            self._memory, self.written, count, n_steps, discount, strictness, stream
        )
        features, masks = (array.reshape(self.actions.size, -1) for array in (self.features, self.masks))
        actions = self.actions.take(first).astype(np.int64)
        following = features.take(last, axis=0), masks.take(last, axis=0)
        return Transitions(features.take(first, axis=0), actions, sums[0], sums[1], *following)

    def outcomes(self) -> tuple[np.ndarray, float]:
        """Return the rewards of the stored steps, and the share of them that terminated an episode."""
        is_written = np.arange(len(self.actions))[:, None] < self.written
        rewards = self.rewards[is_written & (self.actions >= 0)]
        return rewards, min(np.count_nonzero(self.actions == _TERMINAL) / len(rewards), 1)

    def state(self) -> dict[str, np.ndarray]:
        """Return a copy of the rows in use."""
        used = self.written.max()
        return {name: getattr(self, name)[:used].copy() for name in _FIELDS} | {
            "written": self.written.copy()
        }

    def restore(self, state: dict[str, np.ndarray]) -> None:
        """Take back the `state` of a memory of the same size."""
        self.written[:] = state["written"]
        for name in _FIELDS:
            getattr(self, name)[: self.written.max()] = state[name]
