"""An agent's estimated return beside the logged policy's, and how its caution was chosen."""

import altair as alt

from hoplearn.charts.curves import interval_chart, line_chart, panels
from hoplearn.charts.naming import heading
from hoplearn.core.report import Report
from hoplearn.rl.agent import Agent


def estimate_chart(agent: Agent, report: Report) -> alt.TopLevelMixin:
    """Draw each return with its interval, and the validation score of each policy that training tried."""
    if not report.metrics:
        return _caution_chart(agent)
    title = heading(report.title, "with 95% intervals")
    returns = interval_chart(report, "agent", "mean_return", "mean return", title)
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
