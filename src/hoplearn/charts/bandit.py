"""A bandit's estimated value beside its baselines', and what it would show."""

import altair as alt
import pandas as pd

from hoplearn.charts.curves import panels
from hoplearn.charts.theme import BASELINE, MODEL, PANEL_WIDTH
from hoplearn.core.progress import printable
from hoplearn.core.report import Report
from hoplearn.evaluation.comparison import Comparison
from hoplearn.rl.bandits import LinUCB
from hoplearn.rl.bandits.task import PolicyPredictions

_MAX_ARMS = 12


def report_chart(model: LinUCB, report: Report) -> alt.TopLevelMixin:
    """Draw each policy's value with its interval, and the share of the arms that are shown most."""
    estimates = pd.DataFrame({"LinUCB": report.metrics} | report.baselines).T.reset_index(names="policy")
    base = alt.Chart(estimates, width=PANEL_WIDTH, height=44 * len(estimates)).encode(
        alt.Y("policy:N", title=None, sort=None),
        color=alt.condition(alt.datum.policy == "LinUCB", alt.value(MODEL), alt.value(BASELINE)),
        tooltip=["policy:N", *(alt.Tooltip(f"{name}:Q", format=",.4~g") for name in report.metrics)],
    )
    scale = alt.Scale(zero=False, padding=24, nice=False)
    values = alt.layer(
        base.mark_rule(strokeWidth=3).encode(alt.X("low:Q", title="mean reward", scale=scale), x2="high:Q"),
        base.mark_circle(size=110, opacity=1).encode(x="value:Q"),
        base.mark_text(dy=-13).encode(alt.Text("value:Q", format=",.3~g"), x="value:Q"),
        title=alt.Title("Estimated value", subtitle=report.title),
    )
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
