"""Writing names beside points so that none covers another."""

import altair as alt
import numpy as np
import pandas as pd
from rich.cells import cell_len

#: The size of a chart of named points, and the padding of its scales, in pixels.
WIDTH, HEIGHT, MARGIN = 760, 600, 44
MAX_NAMES = 200

_FONT_SIZE, _LONGEST = 9, 120
# Alignment and offset in pixels, in order of preference.
_SIDES = [("left", 7, 0), ("right", -7, 0), ("center", 0, -11), ("center", 0, 11)]


def name_layers(base: alt.Chart, points: pd.DataFrame) -> list[alt.Chart]:
    """Return text layers for the ``id`` of each point at ``x`` and ``y`` that has room for it."""
    plane, size = points[["x", "y"]].to_numpy(float) * [1, -1], np.array([WIDTH, HEIGHT])
    pixels = MARGIN + (plane - plane.min(axis=0)) / np.maximum(np.ptp(plane, axis=0), 1e-9) * (
        size - 2 * MARGIN
    )
    taken = np.hstack([pixels - 3, pixels + 3])  # Boxes: left, top, right, bottom.
    sides = np.full(len(points), -1)
    for point, name in enumerate(points["id"]):
        width = min(0.56 * _FONT_SIZE * cell_len(name), _LONGEST)
        for side, (align, *offset) in enumerate(_SIDES):
            corner = (
                pixels[point]
                + offset
                - [width * {"left": 0, "center": 0.5, "right": 1}[align], _FONT_SIZE / 2]
            )
            box = np.append(corner, corner + np.array([width, _FONT_SIZE]))
            covers = ((box[:2] < taken[:, 2:]) & (box[2:] > taken[:, :2])).all(axis=1).any()
            if not covers and (box[:2] >= 0).all() and (box[2:] <= size).all():
                sides[point], taken = side, np.vstack([taken, box])
                break
    return [
        base.properties(data=points[sides == side])
        .mark_text(align=align, dx=dx, dy=dy, fontSize=_FONT_SIZE, limit=_LONGEST, color="#333")  # type: ignore[arg-type]
        .encode(text="id:N")
        for side, (align, dx, dy) in enumerate(_SIDES)
        if (sides == side).any()
    ]
