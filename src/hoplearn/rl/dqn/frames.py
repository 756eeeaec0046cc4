"""Images as a network takes them: shrunk, as bytes, and stacked where one frame does not show motion."""

import math
from dataclasses import dataclass, replace

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from hoplearn.core.packing import record
from hoplearn.core.streams import new_stream
from hoplearn.envs.actions import ActionHeads
from hoplearn.envs.batch import Copies, Outcomes, VectorEnv
from hoplearn.envs.images import image_axes
from hoplearn.envs.spaces import bounds

_MAX_PIXELS = 2_500
_STACKED_FRAMES = 3
_PROBED_STEPS = 2_000


@record("frames")
@dataclass(frozen=True)
class Frames:
    """How observations become a network's input.

    Attributes
    ----------
    shape, height_axis
        Of an observation. The width's axis follows the height's, and all others are channels.
    factor
        Each square of this many pixels per side is averaged into one.
    gain
        What brings the brightest value to 255.
    stacked
        How many of the latest observations make one input, oldest first.
    count
        The frames in one input, whether the agent or the environment stacks them.
    """

    shape: tuple[int, ...]
    height_axis: int
    factor: int
    gain: float
    stacked: int = 1
    count: int = 1

    @property
    def input_shape(self) -> tuple[int, int, int]:
        """Channels x height x width."""
        height, width = self.shape[self.height_axis : self.height_axis + 2]
        channels = self.stacked * math.prod(self.shape) // (height * width)
        return channels, math.ceil(height / self.factor), math.ceil(width / self.factor)

    def shrunk(self, rows: Tensor) -> Tensor:
        """Map flat observations to flat bytes, with the channels first."""
        sides = self.height_axis + 1, self.height_axis + 2
        images = rows.reshape(-1, *self.shape).movedim(sides, (-2, -1))
        images = images.reshape(images.shape[0], -1, *images.shape[-2:]).float()
        if self.factor > 1:
            images = avg_pool2d(images, self.factor, ceil_mode=True)
        return (images * self.gain).round().clamp(0, 255).to(torch.uint8).flatten(1)

    def in_sequence(self, frames: Tensor) -> Tensor:
        """Stack each of an episode's `shrunk` frames on those before it. The first fills any gap."""
        earlier = torch.arange(frames.shape[0])[:, None] - torch.arange(self.stacked - 1, -1, -1)
        return frames[earlier.clamp(min=0)].flatten(1)


class FrameCopies(Copies):
    """Copies of an environment whose features are its `Frames`."""

    def __init__(self, copies: Copies, frames: Frames) -> None:
        self._copies, self._frames = copies, frames
        self.simulator, self.masks = copies.simulator, copies.masks
        width = math.prod(frames.input_shape) // frames.stacked
        self._stacks = np.zeros((len(copies), frames.stacked, width), np.uint8)
        self.arrays = copies.arrays and copies.arrays | {"stacks": self._stacks}

    def start(self, copies: np.ndarray, seeds: np.ndarray | None) -> None:
        self._copies.start(copies, seeds)
        self._stacks[copies] = self._latest(copies)[:, None]

    def step(self, copies: np.ndarray, actions: np.ndarray) -> Outcomes:
        outcomes = self._copies.step(copies, actions)
        self._stacks[copies, :-1] = self._stacks[copies, 1:]
        self._stacks[copies, -1] = self._latest(copies)
        return outcomes

    def features(self, copies: np.ndarray) -> np.ndarray:
        return self._stacks[copies].reshape(len(copies), -1)

    def _latest(self, copies: np.ndarray) -> np.ndarray:
        return self._frames.shrunk(torch.from_numpy(self._copies.features(copies))).numpy()


def choose_frames(space: gym.Space, copy: Copies, heads: ActionHeads, stacked: int) -> Frames:
    """Return the frames for a space of images. If ``stacked`` is 0, random play in a copy decides."""
    axes, shape = image_axes(space), space.shape
    assert axes is not None and shape is not None
    pixels = shape[axes[0]] * shape[axes[1]]
    factor = min(math.ceil(math.sqrt(pixels / _MAX_PIXELS)), shape[axes[0]], shape[axes[1]])
    frames = Frames(shape, axes[0], factor, 255 / float(bounds(space).high.max()))
    may_be_stack, is_picture = axes[0] > 0 and shape[0] > 1, frames.input_shape[0] in (1, 3)
    if not stacked and (may_be_stack or is_picture):
        play = _RandomPlay.of(FrameCopies(copy, frames), heads)
        if may_be_stack and play.is_stack(shape[0]):
            return replace(frames, count=shape[0])
        stacked = _STACKED_FRAMES if is_picture and not play.one_frame_suffices() else 1
    return replace(frames, stacked=stacked or 1, count=stacked or 1)


@dataclass
class _RandomPlay:
    """For each step: the frame, the action, the next frame, and whether the episode began there."""

    frames: np.ndarray
    actions: np.ndarray
    next_frames: np.ndarray
    begins: np.ndarray

    @staticmethod
    def of(copy: Copies, heads: ActionHeads) -> "_RandomPlay":
        env, rng, steps, begins = VectorEnv(copy, seed=0), new_stream(0, 1), [], True
        for _ in range(_PROBED_STEPS):
            frame, action = env.features[0].copy(), heads.sample(env.masks[0], rng)
            outcome = env.step(np.array([action]) - heads.first_action)
            steps.append((frame, action, outcome.next_features[0], begins))
            begins = len(outcome.finished_returns) > 0
        return _RandomPlay(*map(np.array, zip(*steps, strict=True)))

    def is_stack(self, count: int) -> bool:
        """Tell whether each observation is the latest ``count`` frames, with the first repeated."""
        before, after = (rows.reshape(len(rows), count, -1) for rows in (self.frames, self.next_frames))
        first = before[self.begins]
        shifts = np.array_equal(before[:, 1:], after[:, :-1]) and not np.array_equal(before, after)
        return shifts and bool((first == first[:, :1]).all())

    def one_frame_suffices(self) -> bool:
        """Tell whether frames recur often, and the frame before does not help to foretell the frame after."""
        by_one: dict[tuple[bytes, ...], bytes] = {}
        by_two: dict[tuple[bytes, ...], bytes] = {}
        gains, earlier = [], b""
        for frame, action, after, begins in zip(*vars(self).values(), strict=True):
            one, after = (frame.tobytes(), action.tobytes()), after.tobytes()
            two = b"" if begins else earlier, *one
            if two in by_two:
                gains.append((by_two[two] == after) - (by_one[one] == after))
            by_one[one], by_two[two], earlier = after, after, one[0]
        # A sign test, at three standard errors.
        return 4 * len(gains) > len(self.frames) and sum(gains) <= 3 * math.sqrt(np.count_nonzero(gains))
