"""Points and arrows at places given in pixels, with names that do not cover each other."""

import altair as alt
import numpy as np
import pandas as pd
from rich.cells import cell_len

Size = tuple[int, int]

#: The width and height of a chart that stands alone.
LARGE = 760, 600
MAX_NAMES = 200

_MARGIN = 0.06
_ARROWHEAD = "M0,-1L0.6,1L-0.6,1Z"
_FONT_SIZE, _LONGEST = 10, 120
# Alignment and offset in pixels, in order of preference.
_SIDES = [("left", 9, 0), ("right", -9, 0), ("center", 0, -13), ("center", 0, 13)]


def canvas(points: pd.DataFrame, size: Size) -> alt.Chart:
    """Return a chart without axes, on which ``x`` and ``y`` are pixels from the lower left corner."""
    return alt.Chart(points, width=size[0], height=size[1]).encode(
        alt.X("x:Q", axis=None, scale=alt.Scale(domain=[0, size[0]], nice=False)),
        alt.Y("y:Q", axis=None, scale=alt.Scale(domain=[0, size[1]], nice=False)),
    )


def in_pixels(plane: np.ndarray, size: Size) -> np.ndarray:
    """Centre n x 2 positions on a canvas, and stretch them to fill it. A thin cloud stays thin."""
    low, extent = plane.min(axis=0), np.ptp(plane, axis=0)
    centred = (plane - low - extent / 2) / np.maximum(extent, 0.3 * extent.max() or 1)
    return ((0.5 + (1 - 2 * _MARGIN) * centred) * size).astype(float).round(1)


def segments(starts: np.ndarray, ends: np.ndarray) -> pd.DataFrame:
    """Return lines from ``x`` and ``y`` to ``x2`` and ``y2``."""
    return pd.DataFrame(np.hstack([starts, ends]).round(1), columns=["x", "y", "x2", "y2"])


def arrowheads(lines: pd.DataFrame, size: Size, color: str, area: float, at: float = 0.55) -> alt.Chart:
    """Draw a head on each of some `segments`, `at` this share of its length, where no name covers it."""
    across, up = lines["x2"] - lines["x"], lines["y2"] - lines["y"]
    angles = np.degrees(np.arctan2(across, up))
    heads = pd.DataFrame({"x": lines["x"] + at * across, "y": lines["y"] + at * up, "angle": angles})
    marks = canvas(heads.round(1), size).mark_point(shape=_ARROWHEAD, fill=color, size=area, stroke=None)
    return marks.encode(alt.Angle("angle:Q", scale=None), opacity=alt.value(1))


def name_layers(points: pd.DataFrame, size: Size) -> list[alt.Chart]:
    """Return text layers for the ``id`` of each point that has room for it. The first points choose first."""
    pixels = points[["x", "y"]].to_numpy(float) * [1, -1] + [0, size[1]]
    taken = np.hstack([pixels - 5, pixels + 5])  # Boxes: left, top, right, bottom.
    sides = np.full(len(points), -1)
    for point, name in enumerate(points["id"]):
        extent = np.array([min(0.6 * _FONT_SIZE * cell_len(name) + 4, _LONGEST), _FONT_SIZE])
        for side, (align, *offset) in enumerate(_SIDES):
            corner = pixels[point] + offset - extent * [{"left": 0, "center": 0.5, "right": 1}[align], 0.5]
            box = np.append(corner, corner + extent)
            covers = ((box[:2] < taken[:, 2:]) & (box[2:] > taken[:, :2])).all(axis=1).any()
            if not covers and (box[:2] >= 0).all() and (box[2:] <= size).all():
                sides[point], taken = side, np.vstack([taken, box])
                break
    placed = pd.DataFrame([_SIDES[side] for side in sides], points.index, ["align", "dx", "dy"])
    base = canvas(points[["id", "x", "y"]].join(placed)[sides >= 0], size).encode(text="id:N")
    place = {name: alt.ExprRef(f"datum.{name}") for name in placed}
    return outlined_text(base, **place, fontSize=_FONT_SIZE, limit=_LONGEST)


def outlined_text(base: alt.Chart, **font: object) -> list[alt.Chart]:
    """Return the layers of text with a white outline, which can be read on top of lines."""
    return [base.mark_text(**font | ink) for ink in ({"stroke": "white", "strokeWidth": 3}, {})]  # type: ignore[arg-type]
