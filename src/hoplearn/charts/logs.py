"""An agent's estimated return beside the logged policy's, and how its caution was chosen."""

import altair as alt
import pandas as pd

from hoplearn.charts.curves import line_chart, panels
from hoplearn.charts.theme import BASELINE, MODEL, PANEL_WIDTH
from hoplearn.core.report import Report
from hoplearn.rl.agent import Agent


def estimate_chart(agent: Agent, report: Report) -> alt.TopLevelMixin:
    """Draw each return with its interval, and the validation score of each policy that training tried."""
    if not report.metrics:
        return _caution_chart(agent)
    rows = pd.DataFrame({"agent": report.metrics} | report.parts | report.baselines).T.reset_index(
        names="policy"
    )
    base = alt.Chart(rows, width=PANEL_WIDTH, height=60 * len(rows)).encode(
        alt.Y("policy:N", title=None, sort=None),
        color=alt.condition(
            alt.FieldOneOfPredicate("policy", [*report.baselines]), alt.value(BASELINE), alt.value(MODEL)
        ),
        tooltip=["policy:N", *(alt.Tooltip(f"{name}:Q", format=",.4~g") for name in report.metrics)],
    )
    scale = alt.Scale(zero=False, padding=24, nice=False)
    returns = alt.layer(
        base.mark_rule(strokeWidth=3).encode(alt.X("low:Q", title="mean return", scale=scale), x2="high:Q"),
        base.mark_circle(size=110, opacity=1).encode(x="mean_return:Q"),
        base.mark_text(dy=-13).encode(alt.Text("mean_return:Q", format=",.4~g"), x="mean_return:Q"),
        title=alt.Title(report.title, subtitle="with 95% intervals"),
    )
    return panels(returns, _caution_chart(agent))


def _caution_chart(agent: Agent) -> alt.TopLevelMixin:
    scores = agent.history_.groupby("caution")["evaluation_score"].max().to_frame("validation episodes")
    tried = line_chart(
        scores, "Choosing how cautious to be", "caution", "estimated return minus a risk penalty"
    )
    axis = alt.Axis(values=[float(f"{caution:.2g}") for caution in scores.index], format="~g")
    scale = alt.Scale(type="symlog", constant=scores.index[scores.index > 0].min(), padding=12, nice=False)
    return tried.encode(
        alt.X("x:Q", title="caution (higher keeps closer to the log)", scale=scale, axis=axis)
    )
