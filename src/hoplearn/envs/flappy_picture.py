"""Drawing FlappyBird from plain shapes."""

from collections.abc import Iterable
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

_WIDTH, _HEIGHT, _GROUND, _COLUMN, _HALF_PIPE = 288, 512, 404, 57, 26
_SKY, _HILLS, _EARTH, _GRASS = "#bfe3f2", "#a5d4c6", "#dcc9a0", "#7cb06a"
_PIPE, _SHINE, _INK = "#3f9d7b", "#6cc3a0", "#23413a"
_BIRD, _WING, _BEAK = "#f6c945", "#e9a23b", "#e4572e"


def draw(y: float, velocity: float, pipes: Iterable[tuple[float, float]], gap: int, score: int) -> np.ndarray:
    """Return one frame. ``pipes`` holds each pair's centre and the top of its gap."""
    image = _backdrop().copy()
    pen = ImageDraw.Draw(image)
    for centre, top in pipes:
        left, right = round(centre) - _HALF_PIPE, round(centre) + _HALF_PIPE
        for upper, lower, rim in ((-2, top, top - 14), (top + gap, _GROUND, top + gap)):
            pen.rectangle((left + 3, upper, right - 3, lower), _PIPE, _INK, 2)
            pen.rectangle((left + 9, upper + 2, left + 14, lower - 2), _SHINE)
            pen.rectangle((left, rim, right, rim + 14), _PIPE, _INK, 2)
    # The rules end a pipe's reach at the bird's column, so the bird is drawn about that column.
    x, wing = _COLUMN - 17, 21 if velocity < 0 else 4
    pen.ellipse((x, y, x + 29, y + 23), _BIRD, _INK, 2)
    pen.polygon([(x + 27, y + 9), (x + 35, y + 13), (x + 27, y + 17)], _BEAK, _INK)
    pen.polygon([(x + 15, y + 12), (x + 3, y + 12), (x + 1, y + wing)], _WING, _INK)
    pen.ellipse((x + 19, y + 6, x + 23, y + 10), _INK)
    pen.text((_WIDTH / 2, (_GROUND + _HEIGHT) / 2 + 4), f"{score:,}", _INK, _font(), anchor="mm")
    return np.array(image)


@cache
def _backdrop() -> Image.Image:
    image = Image.new("RGB", (_WIDTH, _HEIGHT), _SKY)
    pen = ImageDraw.Draw(image)
    for left, height in ((-60, 60), (60, 85), (190, 50)):
        pen.ellipse((left, _GROUND - height, left + 170, _GROUND + height), _HILLS)
    pen.rectangle((0, _GROUND, _WIDTH, _HEIGHT), _EARTH)
    pen.rectangle((0, _GROUND, _WIDTH, _GROUND + 10), _GRASS)
    return image


@cache
def _font() -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(44)
