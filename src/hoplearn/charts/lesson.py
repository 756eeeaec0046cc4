"""Watching a Q-table being learned, in the terminal or as a GIF."""

import sys
from collections.abc import Iterator
from typing import TextIO

import altair as alt
import gymnasium as gym
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from PIL import Image
from rich.cells import cell_len

from hoplearn.charts.policies import cells_chart, solution_chart
from hoplearn.charts.saving import chart_images
from hoplearn.core.errors import InputError, check_number
from hoplearn.core.files import PathLike
from hoplearn.core.progress import printable, progress
from hoplearn.core.wording import count
from hoplearn.envs.mdp import MDP
from hoplearn.envs.resolve import make_env
from hoplearn.envs.table import TableEnv
from hoplearn.rl.board import Board, best_actions, decimals_for
from hoplearn.rl.playing import print_frames, write_gif
from hoplearn.rl.solvers import Solution
from hoplearn.rl.tabular import QLearning

#: A terminal's backgrounds from the lowest value to the highest, of its 256 colours.
_SHADES = (255, 195, 153, 117, 111, 75)
_ALWAYS_SHOWN = 20


class Lesson:
    """A Q-table as it is learned: each state's highest value, and an arrow for its best action.

    Give it to `QLearning.fit` as the ``callback``, or `add` the tables of a loop of your own.

    Parameters
    ----------
    env
        As for ``fit``, with at most 1,024 discrete states.
    fps
        Frames per second.

    Examples
    --------
    >>> lesson = Lesson("corridor")
    >>> lesson.add([[0, 0], [0, 0], [0, 0], [0, 0.9], [0, 1], [0, 0]], "Two episodes")
    >>> lesson.print()
    Two episodes
      ·    ·    ·    →    →   end
    0.00 0.00 0.00 0.90 1.00   1
    <BLANKLINE>
    """

    def __init__(self, env: str | gym.Env | MDP, fps: float = 3) -> None:
        check_number("fps", fps, above=0)
        self._board, self.fps = Board(make_env(env)), fps
        self._frames: list[tuple[str, np.ndarray]] = []
        self._episodes = self._steps = 0

    @staticmethod
    def every(episodes: int) -> int:
        """Return the episodes until the next frame: one at first, then ever more."""
        return 1 if episodes < _ALWAYS_SHOWN else episodes // 4

    def __call__(self, agent: QLearning) -> None:
        """Keep the table of an agent in training."""
        if not isinstance(agent, QLearning):
            raise InputError("A lesson shows a Q-table, and a DQN has none. Use QLearning.")
        if agent.episodes_ <= self._episodes:  # Another run has begun.
            self._episodes = self._steps = 0
        episodes, steps = agent.episodes_ - self._episodes, agent.steps_ - self._steps
        length = count(steps, "step") if episodes == 1 else f"{steps / episodes:,.1f} steps on average"
        self.add(agent.q_table_, f"Episode {agent.episodes_:,}: {length}")
        self._episodes, self._steps = agent.episodes_, agent.steps_

    def add(self, table: ArrayLike, caption: str = "") -> None:
        """Keep a copy of a table, states x actions, as the next frame."""
        board, values = self._board, np.array(table, float)
        if values.shape != (shape := (len(board.states), len(board.actions))):
            raise InputError(f"The Q-table must be states x actions, {shape}, and not {values.shape}.")
        if (model := board.simulator.model()) is not None:
            values[~(model.mask | model.terminal[:, None])] = -np.inf
        self._frames.append((printable(caption), values))

    def print(self, file: TextIO | None = None) -> None:
        """Play the frames in place on a terminal. Anywhere else, print one after another."""
        frames, (low, high) = self._drawn(), self._range()
        width = max(cell_len(line) for _, _, cells in frames for line in cells["lines"].explode())

        def lines(cells: pd.DataFrame) -> Iterator[str]:
            for _, row in cells.groupby("row"):
                shades = np.interp(row["value"], (low, high), (0, len(_SHADES) - 1)).round()
                for texts in zip(*row["lines"], strict=True):
                    yield "".join(
                        _painted(text, width + 1, shade) for text, shade in zip(texts, shades, strict=True)
                    )

        texts = ("\n".join([caption, *lines(cells), " "]) for caption, _, cells in frames)
        print_frames(texts, file or sys.stdout, self.fps, wrap=False)

    def record(self, path: PathLike, verbose: bool = False) -> None:
        """Write the frames as a GIF."""
        frames = self._drawn()
        # Two marks without a size give every frame the same scale of colours.
        ends = pd.DataFrame({"value": self._range()})
        extremes = alt.Chart(ends).mark_circle(size=0).encode(color="value:Q")

        def charts() -> Iterator[alt.TopLevelMixin]:
            with progress("Drawing", len(frames), verbose) as bar:
                for caption, table, cells in frames:
                    chart = self._own_chart(table) or cells_chart(cells)
                    yield (chart + extremes).properties(title=caption)
                    bar.advance()

        images = chart_images(charts(), path)
        size = max(image.width for image in images), max(image.height for image in images)
        pages = [Image.new("RGB", size, "white") for _ in images]
        for page, image in zip(pages, images, strict=True):
            page.paste(image)
        write_gif(pages, path, self.fps)

    def _range(self) -> tuple[float, float]:
        values = np.concatenate([table.max(axis=1) for _, table in self._frames])
        finite = values[np.isfinite(values)]
        return finite.min(initial=0), finite.max(initial=0)

    def _drawn(self) -> list[tuple[str, np.ndarray, pd.DataFrame]]:
        """Return the frames with their cells, but not the later ones in which nothing visible changes."""
        if not self._frames:
            raise InputError("The lesson has no frames yet. Give it to fit as the callback, or add a table.")
        board, decimals = self._board, decimals_for(np.array(self._range()))
        frames = [
            (caption + board.remark(), table, board.cells(table, decimals)) for caption, table in self._frames
        ]
        lines = [cells["lines"].tolist() for _, _, cells in frames]
        return [
            frame
            for at, frame in enumerate(frames)
            if at < _ALWAYS_SHOWN or at == len(frames) - 1 or lines[at] != lines[at - 1]
        ]

    def _own_chart(self, table: np.ndarray) -> alt.TopLevelMixin | None:
        """Return the environment's own picture of a policy, such as a maze's, if it has one."""
        env = self._board.simulator
        if not isinstance(env, TableEnv) or env.defaults.solution_chart is None:
            return None
        policy = np.array([[*best_actions(values), -1][0] for values in table])
        return solution_chart(env, Solution(table.max(axis=1), policy, env.discount, np.inf, env.mdp))


def _painted(text: str, width: int, shade: float) -> str:
    spare = width - cell_len(text)
    centred = " " * (spare // 2) + text + " " * (spare - spare // 2)
    return centred if np.isnan(shade) else f"\x1b[38;5;16;48;5;{_SHADES[int(shade)]}m{centred}\x1b[0m"
