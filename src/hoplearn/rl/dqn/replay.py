"""The replay memory (Lin, 1992): recent steps, sampled as n-step transitions."""

from typing import NamedTuple

import numpy as np

from hoplearn.core.compiled import kernel
from hoplearn.core.memory import require_memory
from hoplearn.core.streams import random_below, random_uniform
from hoplearn.envs.batch import Steps
from hoplearn.rl.updates import n_step_return

# In place of an action's first head, a row can say that its episode went no further, or that it ended there.
_OPEN, _TERMINAL = -1, -2


class Sample(NamedTuple):
    """Stored steps. The target of each is ``returns + weights * value(next_features)``."""

    features: np.ndarray
    actions: np.ndarray
    returns: np.ndarray
    weights: np.ndarray
    next_features: np.ndarray
    next_masks: np.ndarray


class _Rings(NamedTuple):
    """Arrays of rows x copies (x heads, for actions), and how many rows each copy has written in all."""

    features: np.ndarray
    masks: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    explored: np.ndarray
    written: np.ndarray


@kernel
def _append(rings: _Rings, copy: int, features: np.ndarray, mask: np.ndarray, end: int) -> None:
    row = rings.written[copy] % len(rings.actions)
    rings.written[copy] += 1
    latest = features[-rings.features.shape[2] :]
    for column in range(len(latest)):
        rings.features[row, copy, column] = latest[column]
    for action in range(len(mask)):
        rings.masks[row, copy, action] = mask[action]
    rings.actions[row, copy, 0] = end


@kernel
def _add(
    rings: _Rings,
    actions: np.ndarray,
    greedy: np.ndarray,
    steps: Steps,
    features: np.ndarray,
    masks: np.ndarray,
) -> None:
    for copy in range(len(actions)):
        row = (rings.written[copy] - 1) % len(rings.actions)
        rings.rewards[row, copy], rings.explored[row, copy] = steps.shaped_rewards[copy], False
        for head in range(actions.shape[1]):
            rings.actions[row, copy, head] = actions[copy, head]
            rings.explored[row, copy] |= actions[copy, head] != greedy[copy, head]
        end = _TERMINAL if steps.terminated[copy] else _OPEN
        _append(rings, copy, steps.next_features[copy], steps.next_masks[copy], end)
        if steps.terminated[copy] or steps.truncated[copy]:
            _append(rings, copy, features[copy], masks[copy], np.int64(_OPEN))


@kernel
def _sample(
    rings: _Rings,
    count: int,
    n_steps: tuple[int, int],
    discount: float,
    cut_probability: float,
    rng: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return each transition's first and last row, counted over all copies, and its return and weight."""
    (length, copies), (min_steps, max_steps) = rings.rewards.shape, n_steps
    filled, rewards = min(max(rings.written), length), np.empty(max_steps)
    first, last = np.empty(count, np.int64), np.empty(count, np.int64)
    returns, weights = np.empty(count, np.float32), np.empty(count, np.float32)
    for draw in range(count):
        while True:
            row, copy = random_below(rng, filled), random_below(rng, copies)
            if row < rings.written[copy] and rings.actions[row, copy, 0] >= 0:
                break
        first[draw], changed, cuts = row * copies + copy, False, random_uniform(rng) < cut_probability
        for taken in range(1, max_steps + 1):
            rewards[taken - 1] = rings.rewards[row, copy]
            changed |= rewards[taken - 1] != rewards[0]
            row = row + 1 if row + 1 < length else 0
            is_cut = cuts and rings.explored[row, copy]
            if rings.actions[row, copy, 0] < 0 or (changed and taken >= min_steps) or is_cut:
                break
        last[draw], terminated = row * copies + copy, rings.actions[row, copy, 0] == _TERMINAL
        returns[draw], weights[draw] = n_step_return(rewards[:taken], discount, terminated)
    return first, last, returns, weights


class Replay:
    """A ring of observations for each copy of an environment.

    A step's successor is the next row of its ring, so each observation is stored once. An episode's
    last observation has a row of its own with no action, which no return can run past.

    Parameters
    ----------
    capacity
        Rows in all. The oldest are overwritten.
    features, masks
        Each copy's first observation and legal actions.
    heads
        The dimensions of an action.
    frames
        How many frames an observation stacks, oldest first. Only the latest is stored, as the others are
        in the rows before it.
    """

    def __init__(
        self, capacity: int, features: np.ndarray, masks: np.ndarray, heads: int = 1, frames: int = 1
    ) -> None:
        self._frames, width = frames, features.shape[1] // frames
        require_memory(2 * capacity * width * features.itemsize, "The replay memory", "Set a smaller memory.")
        shape = (max(capacity // len(features), 4), len(features))
        self._rings = _Rings(
            features=np.zeros((*shape, width), features.dtype),
            masks=np.zeros((*shape, masks.shape[1]), bool),
            actions=np.full((*shape, heads), _OPEN, np.int32),
            rewards=np.zeros(shape, np.float32),
            explored=np.zeros(shape, bool),
            written=np.zeros(len(features), np.int64),
        )
        self.begin(features, masks)

    def begin(self, features: np.ndarray, masks: np.ndarray) -> None:
        """Start an episode in every ring. Those under way count as cut short."""
        for copy in range(len(features)):
            _append(self._rings, copy, features[copy], masks[copy], _OPEN)

    def add(
        self, actions: np.ndarray, greedy: np.ndarray, steps: Steps, features: np.ndarray, masks: np.ndarray
    ) -> None:
        """Store a step of the first copies. ``features`` and ``masks`` are those after any restart."""
        _add(self._rings, actions, greedy, steps, features, masks)

    def sample(
        self,
        count: int,
        n_steps: tuple[int, int],
        discount: float,
        rng: np.ndarray,
        trace_cut_probability: float,
    ) -> Sample:
        """Draw stored steps, each with a return over the following steps of its own episode.

        A return covers the first of ``n_steps``, and goes on towards the second for as long as the reward
        stays the same: where rewards say little, it has to look further to learn anything. With some
        probability it stops before an exploring action, as in Q(lambda) (Watkins, 1989).
        """
        rings = self._rings
        first, last, returns, weights = _sample(rings, count, n_steps, discount, trace_cut_probability, rng)
        masks, actions = (array.reshape(rings.rewards.size, -1) for array in (rings.masks, rings.actions))
        actions, next_masks = actions.take(first, axis=0).astype(np.int64), masks.take(last, axis=0)
        return Sample(self._features(first), actions, returns, weights, self._features(last), next_masks)

    def _features(self, rows: np.ndarray) -> np.ndarray:
        """Return the observations in some rows. An episode's first frame stands in for any before it."""
        rings, stack = self._rings, [rows]
        for _ in range(self._frames - 1):
            before = (stack[0] - len(rings.written)) % rings.rewards.size
            is_step = rings.actions.reshape(rings.rewards.size, -1)[before, 0] >= 0
            stack.insert(0, np.where(is_step, before, stack[0]))
        frames = rings.features.reshape(rings.rewards.size, -1).take(np.transpose(stack), axis=0)
        return frames.reshape(len(rows), -1)

    def outcomes(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the rewards of the stored steps, and whether each terminated an episode."""
        rings, actions = self._rings, self._rings.actions[:, :, 0]
        is_step = (np.arange(len(actions))[:, None] < rings.written) & (actions >= 0)
        return rings.rewards[is_step], np.roll(actions, -1, axis=0)[is_step] == _TERMINAL

    def rows_in_use(self) -> int:
        """Return how many rows of the rings have been written to."""
        return min(int(self._rings.written.max()), len(self._rings.actions))

    def arrays(self, rows: int) -> dict[str, np.ndarray]:
        """Return the whole state, with only the first rows of the rings."""
        return {
            name: array if name == "written" else array[:rows]
            for name, array in self._rings._asdict().items()
        }
