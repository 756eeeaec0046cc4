"""Points at places given in pixels, with their colours, and with names that do not cover each other."""

import altair as alt
import numpy as np
import pandas as pd
from rich.cells import cell_len

from hoplearn.charts.naming import in_order, short_names
from hoplearn.charts.theme import FAINT, PALETTE
from hoplearn.core.progress import printable

Size = tuple[int, int]

#: The width and height of a chart that stands alone.
LARGE = 760, 600
MAX_NAMES, MAX_CLASSES = 200, 30

_MARGIN = 0.06
_MAX_NUMBERED_CLASSES = 20
_SHAPES = "circle", "triangle-up", "square", "cross"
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


def are_measurements(values: pd.Series) -> bool:
    """Tell numbers that get a ramp of colours from classes."""
    is_numeric = pd.to_numeric(values, errors="coerce").count() == values.count()
    return bool(is_numeric and values.dtype != "category" and values.nunique() > _MAX_NUMBERED_CLASSES)


def color_channels(values: pd.Series, below: bool = False) -> tuple[np.ndarray, list[alt.Color | alt.Shape]]:
    """Return a ``color`` column and its encodings. Where there are more classes than colours, shapes differ.

    The legend is at the right, or `below`.
    """
    title, numbers = printable(values.name or "class"), pd.to_numeric(values, errors="coerce")
    if are_measurements(values):
        return numbers.to_numpy(float), [alt.Color("color:Q", title=title)]
    names = values.convert_dtypes().astype(object).map(printable, na_action="ignore")
    common = names.value_counts().index
    short = short_names(in_order(common[:MAX_CLASSES]))
    names, shown = names.map(short).fillna("(other)").where(names.notna(), "(none)"), list(short.values())
    rest = [name for name in ("(other)", "(none)") if name not in shown and (names == name).any()]
    shapes, colors = np.divmod(np.arange(len(shown)), len(PALETTE))
    legend = alt.Legend(symbolLimit=0, symbolOpacity=1, symbolSize=70)
    if below:
        legend.orient, legend.columns = "bottom", 70 // (5 + max(map(cell_len, shown + rest)))
    fills = alt.Scale(domain=shown + rest, range=[*(PALETTE[at] for at in colors), *[FAINT] * len(rest)])
    marks = alt.Scale(domain=shown + rest, range=[*(_SHAPES[at] for at in shapes), *_SHAPES[: len(rest)]])
    return names.to_numpy(), [
        alt.Color("color:N", title=title, scale=fills, legend=legend),
        alt.Shape("color:N", title=title, scale=marks, legend=legend),
    ]
