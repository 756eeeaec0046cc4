"""How near a regressor's values are to the truth, and how wide their intervals are."""

import altair as alt
import numpy as np
import pandas as pd

from hoplearn.evaluation.comparison import Comparison

_MAX_POINTS = 2000


def fit_chart(report: Comparison) -> alt.LayerChart:
    """Draw the true values against the predicted ones, with the line on which they agree."""
    points = pd.DataFrame({"true": report.predictions.truth, "predicted": report.predictions.model})
    ends = [float(points.min(axis=None)), float(points.max(axis=None))]
    scale = alt.Scale(domain=ends, nice=True, zero=False)
    axes = alt.X("predicted:Q", scale=scale), alt.Y("true:Q", scale=scale)
    line = alt.Chart(pd.DataFrame({"true": ends, "predicted": ends})).mark_line(color="#bab0ac").encode(*axes)
    dots = (
        alt.Chart(_thinned(points)).mark_circle(opacity=0.6).encode(*axes, tooltip=["true:Q", "predicted:Q"])
    )
    return alt.LayerChart(layer=[line, dots], title="True and predicted values", width=300, height=300)


def values_chart(rows: pd.DataFrame) -> alt.LayerChart:
    """Draw a table of predictions in the order of their ``value``, each from ``lower`` to ``upper``."""
    points = (
        rows.filter(["value", "lower", "upper"]).sort_values("value").assign(rank=np.arange(len(rows)) + 1)
    )
    base = alt.Chart(_thinned(points)).encode(alt.X("rank:Q", axis=alt.Axis(tickMinStep=1)))
    scale = alt.Scale(zero=False)
    ranges = base.mark_rule(color="#9ecae9").encode(
        alt.Y("lower:Q", title="value", scale=scale), alt.Y2("upper")
    )
    dots = base.mark_circle().encode(alt.Y("value:Q", scale=scale), tooltip=list(points.columns))
    layers = [ranges, dots] if "lower" in points else [dots]
    return alt.LayerChart(layer=layers, title="Predicted values, with 90% intervals")


def _thinned(points: pd.DataFrame) -> pd.DataFrame:
    return points.iloc[np.linspace(0, len(points) - 1, min(len(points), _MAX_POINTS)).astype(int)]
