"""How near a regressor's values are to the truth, and how wide their intervals are."""

import altair as alt
import numpy as np
import pandas as pd

from hoplearn.charts.naming import axis_for, heading, x_channel
from hoplearn.charts.theme import BASELINE, LIGHT
from hoplearn.evaluation.comparison import Comparison

_MAX_POINTS = 2000


def fit_chart(report: Comparison) -> alt.LayerChart:
    """Draw the true values against the predicted ones, with the line on which they agree."""
    points = pd.DataFrame({"true": report.predictions.truth, "predicted": report.predictions.model})
    ends = [float(points.min(axis=None)), float(points.max(axis=None))]
    scale = alt.Scale(domain=ends, nice=True, zero=False)
    axis = axis_for(points["true"])
    axes = alt.X("predicted:Q", scale=scale, axis=axis), alt.Y("true:Q", scale=scale, axis=axis)
    corners = pd.DataFrame({"true": ends, "predicted": ends})
    line = alt.Chart(corners).mark_line(color=BASELINE, strokeDash=[4, 3])
    dots = alt.Chart(_thinned(points)).mark_circle(opacity=0.5).encode(*axes, tooltip=list(points))
    title = heading("Predicted and true values", "A perfect prediction lies on the dashed line")
    return alt.LayerChart(layer=[dots, line.encode(*axes)], title=title)


def values_chart(rows: pd.DataFrame) -> alt.LayerChart:
    """Draw a table of predictions in the order of their ``value``, each from ``lower`` to ``upper``."""
    points = rows.filter(["value", "lower", "upper"]).sort_values("value")
    points["rank"] = np.arange(len(rows)) + 1
    points, x = x_channel(_thinned(points), "rank", "rows, sorted by value")
    base = alt.Chart(points, width=480).encode(x.scale(zero=False, nice=False, padding=8))
    y = alt.Y("value:Q", title="value", scale=alt.Scale(zero=False), axis=axis_for(points["value"]))
    layers, remark = [base.mark_circle().encode(y, tooltip=list(points.columns))], ""
    if "lower" in points and points["lower"].notna().any():
        layers.insert(0, base.mark_rule(color=LIGHT).encode(alt.Y("lower:Q", title="value"), alt.Y2("upper")))
        remark = "Each with its 90% interval"
    return alt.LayerChart(layer=layers, title=heading("Predicted values", remark))


def _thinned(points: pd.DataFrame) -> pd.DataFrame:
    return points.iloc[np.linspace(0, len(points) - 1, min(len(points), _MAX_POINTS)).astype(int)]
