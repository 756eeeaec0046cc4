"""A frame of a delivery under way."""

import itertools

import numpy as np
from PIL import Image, ImageDraw

from hoplearn.apps.delivery.stops import Stops

_SIZE, _MARGIN = 480, 20
_COLORS = ("#4c78a8", "#f58518", "#54a24b", "#e45756", "#b279a2", "#72b7b2", "#9d755d", "#eeca3b")


def draw(stops: Stops, path: list[int]) -> np.ndarray:
    """Return an RGB array with the stops, the depot as a square, and a colour for each vehicle."""
    points = stops.flat_map - (stops.flat_map.min(axis=0) + stops.flat_map.max(axis=0)) / 2
    points = _SIZE / 2 + points * (1, -1) * (_SIZE / 2 - _MARGIN) / (np.abs(points).max() or 1)
    image = Image.new("RGB", (_SIZE, _SIZE), "white")
    pen, colors, vehicle = ImageDraw.Draw(image), {}, -1
    for start, end in itertools.pairwise(path):
        vehicle += start == 0
        colors[end] = _COLORS[vehicle % len(_COLORS)]
        pen.line([*points[start], *points[end]], colors[end], width=2)
    for stop, (x, y) in enumerate(points[1:], start=1):
        pen.ellipse([x - 4, y - 4, x + 4, y + 4], colors.get(stop, "white"), colors.get(stop, "#555"))
    pen.rectangle([*(points[0] - 6), *(points[0] + 6)], "#222")
    return np.array(image)
