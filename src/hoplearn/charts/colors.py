"""Colours and shapes for classes, and a ramp of colours for measurements."""

import altair as alt
import numpy as np
import pandas as pd
from rich.cells import cell_len

from hoplearn.charts.naming import in_order, short_names
from hoplearn.charts.theme import FAINT, PALETTE
from hoplearn.core.progress import printable

MAX_CLASSES = 30
_MAX_NUMBERED_CLASSES = 20
_SHAPES = "circle", "triangle-up", "square", "cross"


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
