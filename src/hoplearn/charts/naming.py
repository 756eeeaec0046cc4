"""Titles, names and axis labels that do not collide."""

import math
import re
import textwrap
from collections import Counter
from collections.abc import Collection

import altair as alt
import pandas as pd
from rich.cells import cell_len, chop_cells, set_cell_size

from hoplearn.charts.theme import PANEL_WIDTH
from hoplearn.core.progress import printable

# The mean width of a letter in pixels, in a title and in a subtitle.
_TITLE_LETTER, _SUBTITLE_LETTER = 8, 6
_MIN_SPAN_TO_ABBREVIATE = 50_000
_MAX_TICKS, _MAX_DATES = 6, 4


def heading(title: str, *remarks: str, width: float = PANEL_WIDTH) -> alt.Title:
    """Return a title with remarks below it, in lines about as long as the chart is wide."""

    def lines(text: str, letter: int) -> list[str]:
        length = int(width / letter) + 12
        return [part for line in textwrap.wrap(printable(text), length) for part in chop_cells(line, length)]

    subtitle = [line for remark in remarks for line in lines(remark, _SUBTITLE_LETTER)]
    text = lines(title, _TITLE_LETTER)
    return alt.Title(text if len(text) > 1 else "".join(text), subtitle=subtitle or alt.Undefined)


def in_order(names: Collection[str]) -> list[str]:
    """Sort names, with numbers by their value.

    Examples
    --------
    >>> in_order(["class 10", "class 9"]), in_order(["0.25", "-1", "0.5"])
    (['class 9', 'class 10'], ['-1', '0.25', '0.5'])
    """
    if pd.to_numeric(pd.Series(list(names)), errors="coerce").notna().all():
        return sorted(names, key=float)
    return sorted(names, key=lambda name: re.sub("[0-9]+", lambda digits: digits[0].zfill(20), name))


def short_names(names: Collection[str], length: int = 26) -> dict[str, str]:
    """Cut the middle out of long names. Names that would then be the same get a number at the end.

    Examples
    --------
    >>> list(short_names(["Garden > Tools", "Garden > Furniture > Tools", "Toys"], 12).values())
    ['Garden…Tools', 'Garden…Tools (2)', 'Toys']
    """
    short, seen = {}, Counter[str]()
    for name in names:
        text = name
        if cell_len(name) > length:
            end = set_cell_size(name[::-1], (length - 1) // 2)[::-1]
            text = f"{set_cell_size(name, length // 2).rstrip()}…{end.lstrip()}"
        seen[text] += 1
        short[name] = text if seen[text] == 1 else f"{text} ({seen[text]})"
    return short


def axis_for(values: pd.Series | pd.Index) -> alt.Axis:
    """Return an axis with few, short labels: dates to the precision needed, and 2.5M for 2,500,000."""
    values = values.dropna()
    if not len(values):
        return alt.Axis()
    span = values.max() - values.min()
    if values.dtype.kind == "M":
        days = span / pd.Timedelta(days=1)
        form = "%Y" if days > 2000 else "%Y-%m" if days > 180 else "%Y-%m-%d"
        date = f"utcFormat(datum.value, '{form}')"
        if days > 6 or (pd.DatetimeIndex(values).normalize() == values).all():
            return alt.Axis(labelExpr=date, tickCount=min(_MAX_DATES, math.ceil(days) or 1))
        clock = f"utcFormat(datum.value, '{'%H:%M' if days > 0.005 else '%H:%M:%S'}')"
        return alt.Axis(labelExpr=f"[{clock}, {date}]", tickCount=_MAX_DATES)  # On two lines.
    if span >= max(_MIN_SPAN_TO_ABBREVIATE, abs(values).max() / 1000):
        return alt.Axis(labelExpr="replace(format(datum.value, '~s'), 'G', 'B')", tickCount=_MAX_TICKS)
    is_whole = values.dtype.kind in "iu"
    return alt.Axis(tickCount=min(_MAX_TICKS, math.ceil(span) or 1) if is_whole else _MAX_TICKS)


def x_channel(rows: pd.DataFrame, column: str, title: str | None) -> tuple[pd.DataFrame, alt.X]:
    """Return the rows and the horizontal axis of a column of numbers or times.

    Times are given to the renderer as UTC, so that the viewer's own time zone moves nothing.
    """
    values = rows[column]
    if values.dtype.kind in "iuf":
        scale = alt.Scale(zero=False, nice=False)
        return rows, alt.X(f"{column}:Q", title=title, scale=scale, axis=axis_for(values))
    if values.dtype.kind != "M":
        return rows, alt.X(
            f"{column}:O", title=title, sort=None, axis=alt.Axis(labelAngle=0, labelOverlap=True)
        )
    rows = rows.assign(**{column: values.dt.strftime("%Y-%m-%dT%H:%M:%SZ")})
    return rows, alt.X(f"{column}:T", title=title, scale=alt.Scale(type="utc"), axis=axis_for(values))
