"""Lines over time, and scores beside their baselines."""

import altair as alt
import numpy as np
import pandas as pd

from hoplearn.charts.theme import BASELINE, LIGHT, MODEL
from hoplearn.core.report import Report

_MAX_POINTS = 1000


def line_chart(series: pd.DataFrame, title: str, x: str, y: str) -> alt.Chart:
    """Draw each column of ``series`` against its index, such as losses by epoch."""
    rows = np.unique(np.linspace(0, len(series) - 1, min(len(series), _MAX_POINTS)).astype(int))
    wide = series.iloc[rows].rename(columns=str).rename_axis(index="x", columns="line")
    long = wide.stack().rename("y").reset_index().dropna()
    return (
        alt.Chart(long, title=title)
        .mark_line(point=len(rows) <= 30)
        .encode(
            alt.X("x", title=x),
            alt.Y("y:Q", title=y, scale=alt.Scale(zero=False)),
            alt.Color("line:N", title=None, sort=list(wide.columns), legend=alt.Legend(orient="bottom")),
            tooltip=["line:N", alt.Tooltip("x", title=x), alt.Tooltip("y:Q", title=y, format=".4~g")],
        )
    )


def score_bars(report: Report, metric: str) -> alt.LayerChart:
    """Draw one score of a model, its parts and its baselines."""
    groups = {"model": {"hoplearn": report.metrics}, "part": report.parts, "baseline": report.baselines}
    rows = [
        {"name": name, "role": role, "score": scores[metric]}
        for role, group in groups.items()
        for name, scores in group.items()
        if metric in scores
    ]
    base = alt.Chart(pd.DataFrame(rows), title=report.title, height=28 * len(rows)).encode(
        alt.X("score:Q", title=metric.replace("_", " ")), alt.Y("name:N", title=None, sort=None)
    )
    colors = alt.Scale(domain=list(groups), range=[MODEL, LIGHT, BASELINE])
    bars = base.mark_bar().encode(alt.Color("role:N", scale=colors, legend=None))
    return bars + base.mark_text(align="left", dx=4).encode(alt.Text("score:Q", format=",.4~g"))


def panels(*charts: alt.TopLevelMixin, columns: int = 2) -> alt.ConcatChart:
    """Lay charts out in a grid, each with its own colours and legend."""
    return alt.concat(*charts, columns=columns).resolve_scale(color="independent", shape="independent")  # type: ignore[arg-type]


def separate_panels(chart: alt.TopLevelMixin) -> list[alt.TopLevelMixin]:
    """Undo `panels`, at any depth. Charts that were joined in another way stay together."""
    if not isinstance(chart, alt.ConcatChart):
        return [chart]
    # Altair moves data that all the parts share to their parent.
    parts = (one.properties(data=chart.data) if one.data is alt.Undefined else one for one in chart.concat)
    return [panel for part in parts for panel in separate_panels(part)]
