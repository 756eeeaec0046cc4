"""Predicted ratings against those given."""

import altair as alt
import numpy as np
import pandas as pd

from hoplearn.charts.curves import histogram, panels, score_bars
from hoplearn.charts.naming import heading
from hoplearn.charts.theme import BASELINE, LIGHT
from hoplearn.core.report import Report
from hoplearn.evaluation.comparison import Comparison

_GROUPS = 12


def report_chart(model: object, report: Report) -> alt.ConcatChart:
    """Draw what users gave at each level of prediction, beside the errors of the model and its rivals."""
    if not isinstance(report, Comparison) or "rmse" not in report.metrics:
        return panels(score_bars(report))
    rows = report.predictions
    return panels(_calibration(rows.truth, rows.model), score_bars(report, "rmse"))


def predicted_ratings_chart(rows: pd.DataFrame) -> alt.Chart:
    """Draw a histogram of the column ``rating``, with the fallbacks in their own colours."""
    kinds = ("fallback: " + rows["fallback"]).replace("fallback: ", "known user and item")
    return histogram(rows["rating"], "Predicted ratings", "rating", "pairs", kinds)


def _calibration(truth: np.ndarray, predicted: np.ndarray) -> alt.LayerChart:
    parts = np.array_split(np.argsort(predicted), int(np.clip(len(truth) // 20, 1, _GROUPS)))
    groups = pd.DataFrame(
        [
            [predicted[part].mean(), truth[part].mean(), *np.quantile(truth[part], [0.25, 0.75]), len(part)]
            for part in parts
        ],
        columns=["predicted", "given", "low", "high", "ratings"],
    )
    ends = [float(truth.min()), float(truth.max())]
    scale = alt.Scale(domain=ends)
    x = alt.X("predicted:Q", title="predicted rating", scale=scale)
    y = alt.Y("given:Q", title="true rating", scale=scale)
    base, corners = alt.Chart(groups), alt.Chart(pd.DataFrame({"predicted": ends, "given": ends}))
    diagonal = corners.mark_line(color=BASELINE, strokeDash=[4, 4]).encode(x, y)
    low = alt.Y("low:Q", title="true rating")
    spread = base.mark_rule(color=LIGHT, strokeWidth=4).encode(x, low, y2="high:Q")
    hints = [alt.Tooltip(f"{name}:Q", format=".4~g") for name in ("predicted", "given", "ratings")]
    means = base.mark_circle(size=60, opacity=1).encode(x, y, tooltip=hints)
    title = heading(
        "Predicted and true ratings", "For each group of similar predictions: the mean and the quartiles"
    )
    return alt.LayerChart(layer=[diagonal, spread, means], title=title)
