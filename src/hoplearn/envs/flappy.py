"""FlappyBird, frame for frame as in the PyGame Learning Environment."""

import copy
from dataclasses import replace
from typing import Any, Self

import gymnasium as gym
import numpy as np

from hoplearn.core.compiled import lean_kernel
from hoplearn.core.errors import InputError
from hoplearn.core.streams import random_below, random_uniform
from hoplearn.envs.base import CompiledEnv
from hoplearn.envs.defaults import AgentDefaults, DQNConfig, TabularConfig
from hoplearn.envs.discretizer import Binning, Discretizer
from hoplearn.envs.kernels import Functions, Outcome
from hoplearn.envs.spaces import field_names

IDLE, FLAP = 0, 1
GAP, LOWEST_GAP, HIGHEST_GAP = 100, 25, 192
DEATH = -5.0
#: A pipe whose centre is here has its right edge at the bird's column.
_PASSED = 31

# `data`: the share of gaps drawn from the two extremes, which is 0 in the true game, then any recorded gaps.
_EXTREME_SHARE, _RECORDED = 0, 1
# The state: the bird, how many gaps were drawn, then the three pipes' centres and gap starts.
Y, VELOCITY, _MODE, _DRAWN, CENTRES, GAPS = 0, 1, 2, 3, 4, 7
_FRESH, _THRUST, _FREE = 0, 1, 2

# The pixels: a strip from just behind the bird, as so many rows and columns of cells of this size.
_ROWS, _COLUMNS, _CELL_HEIGHT, _CELL_WIDTH, _LEFT, _GROUND = 52, 16, 8, 12, 32, 404
_BIRD_SHADE, _PIPE_SHADE = 170, 85

# The table's bins: height above the gap's start, distance to the pipe, and velocity.
_BIN, _HIGHEST, _OFFSETS, _DISTANCES, _VELOCITIES = 4, -192, 112, 42, 19
_TAUGHT_VELOCITIES, _TAUGHT_PIXELS = (-15, -10, -5, 0, 5), (8, 20, 50, 125, 250)

# Steps cost almost nothing, a random flap is fatal, and the last deaths are rare.
_DEFAULTS = AgentDefaults(
    tabular=TabularConfig(steps=130_000_000, learning_rate=0.3, epsilon=0.0, backward=True),
    taught=TabularConfig(
        steps=2_000_000, learning_rate=0.1, epsilon=0.0, discretizer=Discretizer(np.ones(1), 6 * 6 * 6)
    ),
    tie_break_action=IDLE,
    dqn=DQNConfig(
        steps=6_000_000,
        target=250,
        n_envs=64,
        train_frequency=2_048,
        warm_up=8_192,
        schedule_half_life=300_000,
        hidden=64,
        batch_size=256,
        memory=1_000_000,
        learning_rate=(2e-3, 1e-4),
        updates_per_step=(1 / 64, 1 / 64),
        n_steps=(6, 3),
        epsilon=(0.001, 0.03),
        exploration_steps=20_000,
        max_exploration_length=1,
        target_rate=0.7,
        ema_rate=0.1,
        min_evaluation_gap=100_000,
        min_episodes=64,
        confirming_episodes=256,
    ),
)
# Frames cost far more than five numbers, so each step is learned from more often.
_PIXEL_DEFAULTS = AgentDefaults(
    algorithm="dqn",
    dqn=replace(
        _DEFAULTS.dqn,
        steps=280_000,
        n_envs=32,
        train_frequency=1_024,
        schedule_half_life=100_000,
        hidden=128,
        batch_size=64,
        memory=300_000,
        updates_per_step=(1 / 16, 1 / 16),
        min_evaluation_gap=40_000,
        min_episodes=16,
        confirming_episodes=32,
    ),
)


@lean_kernel
def _draw_gap(data: np.ndarray, state: np.ndarray, rng: np.ndarray) -> float:
    drawn = int(state[_DRAWN])
    state[_DRAWN] += 1
    if _RECORDED + drawn < len(data):
        return data[_RECORDED + drawn]
    if data[_EXTREME_SHARE] and random_uniform(rng) < data[_EXTREME_SHARE]:
        return float(HIGHEST_GAP if random_below(rng, 2) else LOWEST_GAP)
    return float(LOWEST_GAP + random_below(rng, HIGHEST_GAP - LOWEST_GAP + 1))


@lean_kernel
def _reset(data: np.ndarray, state: np.ndarray, rng: np.ndarray) -> None:
    # The velocity is left alone: the original game carries it into the next episode.
    state[Y], state[_MODE], state[_DRAWN] = 256, _FRESH, 0
    if data[_EXTREME_SHARE]:
        state[VELOCITY] = random_below(rng, _VELOCITIES) - 8
    for pipe in range(3):
        state[CENTRES + pipe] = 340 + 144 * pipe
        state[GAPS + pipe] = _draw_gap(data, state, rng)


@lean_kernel
def _step(data: np.ndarray, state: np.ndarray, action: int, rng: np.ndarray) -> Outcome:
    y, velocity, mode = state[Y], state[VELOCITY], state[_MODE]
    dead = y <= 0 or y >= 381
    points = 0.0
    for pipe in range(3):
        x, gap = state[CENTRES + pipe], state[GAPS + pipe]
        if _PASSED < x < 100:
            dead |= y <= gap or y > gap + 76
            points += 79 < x <= 83
        elif x < -52:
            x = 397.6
            state[GAPS + pipe] = _draw_gap(data, state, rng)
        state[CENTRES + pipe] = x - 4

    flap = action == FLAP and y > -48
    if mode == _THRUST:
        velocity, mode = 0.0 if flap else velocity, _FREE
    elif flap:
        velocity, mode = -8.0, _THRUST
    elif mode == _FRESH:
        velocity, mode = min(velocity + 1, 10) - 9, _THRUST
    else:
        velocity = min(velocity + 1, 10)
    state[Y], state[VELOCITY], state[_MODE] = y + velocity, velocity, mode
    # Staying alive is the whole task, and points would only add noise to its values.
    return points + DEATH * dead, -1.0 * dead, dead, False


@lean_kernel
def _observe(_: np.ndarray, state: np.ndarray, observation: np.ndarray, mask: np.ndarray) -> None:
    first, nearest = 0, np.inf
    for pipe in range(3):
        if _PASSED < state[CENTRES + pipe] < nearest:
            first, nearest = pipe, state[CENTRES + pipe]
    observation[0], observation[1] = state[Y], state[VELOCITY]
    for field, pipe in ((2, first), (5, (first + 1) % 3)):
        observation[field] = state[CENTRES + pipe] - _PASSED
        observation[field + 1] = state[GAPS + pipe]
        observation[field + 2] = state[GAPS + pipe] + GAP


@lean_kernel
def _paint(frame: np.ndarray, left: float, right: float, top: float, bottom: float, shade: int) -> None:
    """Brighten each cell by the share of it that a rectangle covers."""
    left, right = max((left - _LEFT) / _CELL_WIDTH, 0), min((right - _LEFT) / _CELL_WIDTH, _COLUMNS)
    top, bottom = max(top / _CELL_HEIGHT, 0), min(bottom / _CELL_HEIGHT, _ROWS)
    for column in range(int(left), int(np.ceil(right))):
        width = min(column + 1, right) - max(column, left)
        for row in range(int(top), int(np.ceil(bottom))):
            frame[row * _COLUMNS + column] += int(shade * width * (min(row + 1, bottom) - max(row, top)))


@lean_kernel
def _observe_pixels(_: np.ndarray, state: np.ndarray, observation: np.ndarray, mask: np.ndarray) -> None:
    observation[:] = 0
    for newest in range(2):
        frame = observation[newest * _ROWS * _COLUMNS :]
        ago = not newest and state[_MODE] != _FRESH
        y = state[Y] - ago * state[VELOCITY]
        _paint(frame, 40, 74, y, y + 24, _BIRD_SHADE)
        for pipe in range(3):
            x, gap = state[CENTRES + pipe] + 4 * ago, state[GAPS + pipe]
            _paint(frame, x - 26, x + 26, 0, gap, _PIPE_SHADE)
            _paint(frame, x - 26, x + 26, gap + GAP, _GROUND, _PIPE_SHADE)


@lean_kernel
def _discretize(bins: np.ndarray, observation: np.ndarray) -> int:
    offset, velocity, distance = observation[0] - observation[3], observation[1], observation[2]
    if bins[0]:  # As taught.
        bucket = 0
        for edge in range(5):
            bucket += 36 * (offset >= _TAUGHT_PIXELS[edge]) + 6 * (distance >= _TAUGHT_PIXELS[edge])
            bucket += velocity >= _TAUGHT_VELOCITIES[edge]
        return bucket
    # Less one, so that the safe heights 1 to 76 fill whole bins.
    row = min(max(int(offset - 1 - _HIGHEST) // _BIN, 0), _OFFSETS - 1)
    column = min(max(int(distance) // _BIN, 0), _DISTANCES - 1)
    return (column * _OFFSETS + row) * _VELOCITIES + min(max(int(velocity) + 8, 0), _VELOCITIES - 1)


def _frames_for(pipes: int) -> int:
    """Return the frame in which a living bird earns this many points."""
    rounds, extra = divmod(pipes - 1, 3)
    return 66 + 113 * rounds + 36 * extra


class FlappyBird(CompiledEnv):
    """Fly through the gaps of an endless row of pipes.

    Action 0 idles and 1 flaps. A pipe pays 1 and dying costs 5; the score is the number of pipes.
    The observation is a float array of the fields in `observation_names`, in pixels, with y
    growing downwards. There is no time limit: scoring stops a game at 10,000 pipes.

    With ``pixels=True`` it is the last two frames, oldest first, as bytes of shape (2, 52, 16). A frame shows
    the 192 pixels from just behind the bird in shades of grey, with the bird brighter than the pipes.

    As in the original, the velocity carries over into the next episode, but a seeded reset
    zeroes it. ``reset(options={"gaps": [...], "velocity": v})`` replays a recorded game.

    Agents learn from deaths alone, in short episodes. Tables see the height relative to the gap
    and the distance to it in bins of 4 pixels, and the exact velocity; networks see five scaled
    features. Scores always come from the true game.

    Examples
    --------
    >>> observation, _ = FlappyBird().reset(options={"gaps": [50, 60, 70]})
    >>> observation.tolist()
    [256.0, 0.0, 309.0, 50.0, 150.0, 453.0, 60.0, 160.0]
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 30}
    name = "flappy"
    functions = Functions(_reset, _step, _observe, _discretize)
    defaults = _DEFAULTS
    cap = _frames_for(10_000)
    training_limit = 1_000
    score_name = "pipes"

    def __init__(self, render_mode: str | None = None, pixels: bool = False) -> None:
        pipe_low = [0, LOWEST_GAP, LOWEST_GAP + GAP]
        pipe_high = [453, HIGHEST_GAP, HIGHEST_GAP + GAP]
        low, high = [-512, -512, *pipe_low * 2], [512, 10, *pipe_high * 2]
        space: gym.Space = gym.spaces.Box(np.array(low), np.array(high), dtype=np.float64)
        if pixels:
            space = gym.spaces.Box(0, 255, (2, _ROWS, _COLUMNS), np.uint8)
            self.functions, self.defaults = self.functions._replace(observe=_observe_pixels), _PIXEL_DEFAULTS
        super().__init__(GAPS + 3, space, ["idle", "flap"], render_mode)
        self.pixels, self.recipe = pixels, {"pixels": True} if pixels else {}
        self.observation_names = ["player_y", "player_vel"] + [
            f"{pipe}_pipe_{field}"
            for pipe in ("next", "next_next")
            for field in ("dist_to_player", "top_y", "bottom_y")
        ]
        if pixels:
            self.observation_names = field_names(space)

    def for_training(self) -> Self:
        """Return the game with every opening velocity, and many more of the steepest climbs and dives."""
        env = copy.copy(self)
        env.data = np.array([0.3])
        return env

    def discretizer(self) -> Discretizer:
        """Return the 4-pixel bins."""
        if self.pixels:
            raise InputError("A table cannot learn from pixels. Use a DQN (--algorithm dqn).")
        return Discretizer(np.zeros(1), _OFFSETS * _DISTANCES * _VELOCITIES)

    def binning(self, bins: np.ndarray) -> Binning:
        """Return the edges that the kernel applies."""
        y, velocity, distance, top = np.eye(self.observation_size)[:4]
        if bins[0]:
            pixels, speeds = np.array(_TAUGHT_PIXELS, float), np.array(_TAUGHT_VELOCITIES, float)
            weights = np.column_stack([y - top, distance, velocity])
            return Binning(["below_gap_top", "distance", "velocity"], [pixels, pixels, speeds], weights)
        distances, offsets = _BIN * np.arange(1.0, _DISTANCES), 1 + _HIGHEST + _BIN * np.arange(1.0, _OFFSETS)
        weights, speeds = np.column_stack([distance, y - top, velocity]), np.arange(1.0, _VELOCITIES) - 8
        return Binning(["distance", "below_gap_top", "velocity"], [distances, offsets, speeds], weights)

    def features(self, observations: np.ndarray) -> np.ndarray:
        """Return height in each of the two gaps, velocity, distance and altitude, scaled; or the pixels."""
        if self.pixels:
            return observations.astype(np.uint8)
        return (observations @ _FEATURE_WEIGHTS + _FEATURE_SHIFTS).astype(np.float32)

    def scores(self, returns: np.ndarray, terminated: np.ndarray) -> np.ndarray:
        """Return the pipes passed in each game."""
        return returns - DEATH * terminated

    def steps_for_score(self, score: float) -> int:
        """Return the frame in which a living bird has passed this many pipes."""
        return _frames_for(int(score))

    def render(self) -> Any:
        """Return a picture of the game, as an RGB array."""
        from hoplearn.envs.flappy_picture import draw

        pipes = zip(self.state[CENTRES:GAPS], self.state[GAPS:], strict=True)
        score = sum(max((self._elapsed - _frames_for(pipe)) // 113 + 1, 0) for pipe in (1, 2, 3))
        return draw(self.state[Y], self.state[VELOCITY], pipes, GAP, score)

    def _lay_out(self) -> np.ndarray:
        return np.zeros(1)

    def _prepare(self, options: dict[str, Any]) -> np.ndarray:
        self.state[VELOCITY] = options.get("velocity", self.state[VELOCITY])
        gaps = np.array(options.get("gaps", []), dtype=float)
        if gaps.ndim != 1 or not ((gaps >= LOWEST_GAP) & (gaps <= HIGHEST_GAP)).all():
            raise InputError(f"gaps must be a list of numbers from {LOWEST_GAP} to {HIGHEST_GAP}.")
        return np.append(self.data, gaps)


# One product gives all five features, which matters at a few microseconds per batch.
_FEATURE_WEIGHTS = np.zeros((8, 5))
_FEATURE_WEIGHTS[[0, 3], 0] = 1 / 50, -1 / 50
_FEATURE_WEIGHTS[[0, 6], 3] = 1 / 100, -1 / 100
_FEATURE_WEIGHTS[1, 1], _FEATURE_WEIGHTS[2, 2], _FEATURE_WEIGHTS[0, 4] = 1 / 8, 1 / 72, 1 / 100
_FEATURE_SHIFTS = np.array([-38 / 50, 0, -1, -38 / 100, -1.5])
