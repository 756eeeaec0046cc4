"""A bandit's estimated value beside its baselines', and what it would show."""

import altair as alt
import pandas as pd

from hoplearn.charts.curves import interval_chart, panels
from hoplearn.charts.naming import heading
from hoplearn.charts.theme import BASELINE, MODEL
from hoplearn.core.progress import printable
from hoplearn.core.report import Report
from hoplearn.evaluation.comparison import Comparison
from hoplearn.rl.bandits import LinUCB
from hoplearn.rl.bandits.task import PolicyPredictions

_MAX_ARMS = 12


def report_chart(model: LinUCB, report: Report) -> alt.TopLevelMixin:
    """Draw each policy's value with its interval, and the share of the arms that are shown most."""
    title = heading("Estimated value", report.title)
    values = interval_chart(report, "LinUCB", "value", "mean reward", title)
    if isinstance(report, Comparison) and isinstance(report.predictions, PolicyPredictions):
        return panels(values, share_chart(report.predictions.shares[["logging policy", "LinUCB"]]))
    return values


def choices_chart(choices: pd.DataFrame) -> alt.Chart:
    """Draw the result of ``LinUCB.decisions``."""
    return share_chart(choices["arm"].value_counts(normalize=True).to_frame("LinUCB"))


def share_chart(shares: pd.DataFrame) -> alt.Chart:
    """Draw how often each policy, a column, shows the arms that the last one shows most."""
    top = shares.sort_values(list(shares.columns[::-1]), ascending=False).head(_MAX_ARMS)
    long = (
        top.rename(index=printable)
        .rename_axis(index="arm", columns="policy")
        .stack()
        .reset_index(name="share")
    )
    colors = alt.Scale(domain=list(shares.columns[::-1]), range=[MODEL, BASELINE])
    title = alt.Title("Arms shown", subtitle=f"{len(top)} of {len(shares):,} arms")
    return (
        alt.Chart(long, title=title, width=280, height=max(100, 26 * len(top)))
        .mark_bar()
        .encode(
            alt.X("share:Q", title="share of rows", axis=alt.Axis(format="%")),
            alt.Y("arm:N", title=None, sort=None),
            alt.Color("policy:N", title=None, scale=colors, legend=alt.Legend(orient="bottom")),
            yOffset="policy:N",
            tooltip=["arm:N", "policy:N", alt.Tooltip("share:Q", format=".1%")],
        )
    )
