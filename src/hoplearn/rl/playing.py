"""Watching an agent: in the terminal, in a window, or as a GIF."""

import itertools
import os
import re
import sys
import time
from collections.abc import Iterable, Iterator
from typing import Any, TextIO

import gymnasium as gym
import numpy as np
from PIL import Image
from rich.cells import cell_len
from rich.console import Console
from rich.live import Live
from rich.text import Text

from hoplearn.core.errors import InputError, check_count
from hoplearn.core.files import PathLike, replacing
from hoplearn.core.glyphs import GLYPH_SIZE, glyph, warn_of_boxes
from hoplearn.core.memory import require_memory
from hoplearn.core.progress import printable
from hoplearn.envs.adapter import GymAdapter, Policy
from hoplearn.envs.base import BuiltInEnv
from hoplearn.envs.resolve import simulator_for
from hoplearn.envs.wrappers import env_name
from hoplearn.rl.agent import environment_for

_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
_MARGIN = 16
_INSTALL = 'Install hoplearn with its "play" extra, which brings pygame.'


class Game:
    """One episode of an agent, as frames: RGB arrays, or text.

    Parameters
    ----------
    agent, env
        As for `hoplearn.evaluate`.
    text
        Whether to prefer text, where the environment can be drawn either way.

    Attributes
    ----------
    scores : dict
        The steps, return and score so far.
    ended : bool
        Whether the episode has ended.
    """

    def __init__(
        self,
        agent: Policy,
        env: Any = None,
        seed: int = 0,
        max_steps: int = 600,
        text: bool = False,
        **options: Any,
    ) -> None:
        check_count("max_steps", max_steps)
        check_count("seed", seed, at_least=0)
        made = environment_for(agent, env, **options)
        modes = [mode for mode in ("rgb_array", "ansi") if mode in made.metadata.get("render_modes", ())]
        if not modes:
            raise InputError(
                f"{env_name(made)} cannot be drawn: it has no render mode 'rgb_array' or 'ansi'."
            )
        if made.render_mode not in modes:
            if isinstance(env, gym.Env):
                raise InputError(f"Make the environment with render_mode={modes[0]!r}.")
            if isinstance(made.unwrapped, BuiltInEnv):  # No need to read its file a second time.
                made.unwrapped.render_mode = modes[0]
            else:
                made = environment_for(agent, env, render_mode=modes[-1 if text else 0], **options)
        self.env, self.is_text = made, made.render_mode == "ansi"
        self.fps = made.metadata.get("render_fps") or 30
        self.max_steps = max_steps
        adapter = GymAdapter(made)
        adapter.start(seed)
        self._steps = adapter.play(agent, max_steps, seed)
        self.scores: dict[str, Any] = {"steps": 0, "return": 0.0}
        self.ended = False

    def __iter__(self) -> Iterator[Any]:
        simulator, scores = simulator_for(self.env), self.scores
        try:
            yield self._frame()
            for step in self._steps:
                scores["steps"] += 1
                scores["return"] += step.reward
                scores[simulator.score_name] = float(
                    simulator.scores(scores["return"], np.array(step.terminated))
                )
                self.ended = step.terminated or step.truncated
                yield self._frame()
        except gym.error.DependencyNotInstalled as error:
            raise InputError(f"{env_name(self.env)} cannot be drawn: {error}") from error

    def record(self, path: PathLike) -> None:
        """Write the episode as a GIF."""
        frames = iter(_text_images(list(self), path) if self.is_text else map(Image.fromarray, self))
        first = next(frames)
        require_memory(2 * first.width * first.height * self.max_steps, "This GIF", "Lower --max-steps.")
        write_gif(itertools.chain([first], frames), path, self.fps)

    def print(self, file: TextIO) -> None:
        """Show the episode as text."""
        print_frames(self, file, self.fps)

    def show(self) -> None:
        """Play in a window, until the episode ends or the window is closed."""
        if not has_display():
            raise InputError("There is no display to open a window on. Record instead: --record game.gif")
        os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
        try:
            import pygame
        except ImportError:
            raise InputError(f"A window needs pygame. {_INSTALL} Or record: --record game.gif") from None
        screen, clock = None, pygame.time.Clock()
        try:
            pygame.display.init()
            pygame.display.set_caption(env_name(self.env))
            for frame in self:
                picture = pygame.surfarray.make_surface(np.swapaxes(frame, 0, 1))
                screen = screen or pygame.display.set_mode(picture.get_size())
                screen.blit(picture, (0, 0))
                pygame.display.flip()
                clock.tick(self.fps)
                if pygame.event.get(pygame.QUIT) or pygame.key.get_pressed()[pygame.K_ESCAPE]:
                    break
        except pygame.error as error:
            raise InputError(
                f"No window can be opened: {error}. Record instead: --record game.gif"
            ) from error
        finally:
            pygame.display.quit()

    def _frame(self) -> Any:
        frame: Any = self.env.render()
        if self.is_text and isinstance(frame, str):
            return frame
        if not self.is_text and np.ndim(frame) in (2, 3):
            pixels = np.asarray(frame)
            in_shares = pixels.dtype.kind in "bf" and pixels.max() <= 1
            return (255 * pixels if in_shares else pixels).astype(np.uint8, copy=False)
        raise InputError(
            f"The render of {env_name(self.env)} gave {frame!r:.60}. In the mode {self.env.render_mode!r} it "
            f"must return {'text' if self.is_text else 'an array of pixels'}."
        )


def write_gif(frames: Iterable[Image.Image], path: PathLike, fps: float) -> None:
    """Write pictures of one size as a GIF, which rests a moment on the last."""
    first, *rest = (frame.quantize(method=Image.Quantize.FASTOCTREE) for frame in frames)
    # Viewers slow down any frame that is shorter than 20 ms.
    durations = [max(round(1000 / fps), 20)] * len(rest) + [1000]
    with replacing(path) as file:
        first.save(file, "GIF", append_images=rest, duration=durations, loop=0, optimize=False, save_all=True)


def print_frames(frames: Iterable[str], file: TextIO, fps: float, wrap: bool = True) -> None:
    """Animate text in place on a terminal. Anywhere else, print one frame after another, without colours."""
    if not file.isatty():
        for frame in frames:
            print(*map(str.rstrip, _lines(frame, keep_colours=False)), sep="\n", file=file, flush=True)
        return
    with Live(console=Console(file=file), auto_refresh=False) as screen:
        for frame in frames:
            text = "\n".join(_lines(frame, keep_colours=True))
            screen.update(
                Text.from_ansi(text, no_wrap=not wrap, overflow="fold" if wrap else "ellipsis"), refresh=True
            )
            time.sleep(1 / fps)


def has_display() -> bool:
    """Tell whether a window could be seen. On Linux, SDL would otherwise draw into nothing."""
    return sys.platform != "linux" or any(
        map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER"))
    )


def _lines(frame: str, keep_colours: bool) -> list[str]:
    """Split a frame into lines, with every control character but those of colours spelled out."""
    lines = []
    for line in frame.rstrip("\n").split("\n"):
        colours = _COLOURS.findall(line) if keep_colours else []
        pieces = itertools.zip_longest(map(printable, _COLOURS.split(line)), colours, fillvalue="")
        lines.append("".join(itertools.chain.from_iterable(pieces)))
    return lines


def _text_images(frames: list[str], path: PathLike) -> Iterable[Image.Image]:
    """Draw text in the cells of a terminal, where a Chinese character takes two."""
    pages = [[line[:200] for line in _lines(frame, keep_colours=False)] for frame in frames]
    warn_of_boxes("".join(itertools.chain.from_iterable(pages)), path)
    cell_width, line_height = GLYPH_SIZE[0] // 2, GLYPH_SIZE[1]
    width = max(cell_len(line) for page in pages for line in page) * cell_width + 2 * _MARGIN
    for page in pages:
        image = Image.new("RGB", (width, max(map(len, pages)) * line_height + 2 * _MARGIN), "white")
        for row, line in enumerate(page):
            for letter, end in zip(line, itertools.accumulate(map(cell_len, line)), strict=True):
                left = _MARGIN + round((end - cell_len(letter) / 2 - 1) * cell_width)
                image.paste("black", (left, _MARGIN + row * line_height), glyph(letter))
        yield image
