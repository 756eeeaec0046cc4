"""How an agent learned, and how it compares with other policies."""

import altair as alt
import numpy as np
import pandas as pd

from hoplearn.charts.curves import line_chart, panels, score_bars
from hoplearn.core.names import resolve
from hoplearn.core.report import Report
from hoplearn.rl.benchmark import AgentReport
from hoplearn.rl.rollout import Policy

# Positive scores that grow by more than this factor in training get a logarithmic axis.
_MAX_LINEAR_GROWTH = 100
_MIN_CORRELATION = 0.95


def report_chart(agent: Policy, report: Report) -> alt.TopLevelMixin:
    """Draw the environment's own picture, or else how the agent learned, or else its score."""
    if isinstance(report, AgentReport):
        benchmark = report.benchmark
        if benchmark.chart is not None and len(benchmark.trained) <= 1:
            return resolve(benchmark.chart)(agent, report)
        if benchmark.trained:
            return learning_chart(report)
    if "log_can_tell" in report.details:
        return resolve("charts.logs:estimate_chart")(agent, report)
    return score_bars(report)


def learning_chart(report: AgentReport) -> alt.TopLevelMixin:
    """Draw each seed's scores, its steps per episode if they say more, and any gap to the optimum."""
    agents, score = report.benchmark.trained, report.benchmark.score_name
    names = [f"seed {agent.random_state}" for agent in agents] if len(agents) > 1 else ["evaluation"]
    histories = (agent.history_.groupby("steps").last() for agent in agents)
    history = pd.concat(histories, axis=1, keys=names).sort_index().swaplevel(axis=1)
    scores = history["evaluation_score"]
    lines, low, high = scores.copy(), scores.min(axis=None), scores.max(axis=None)
    if len(agents) == 1 and score == "return":
        lines["training episodes"] = history["training_return"]
    lines["random policy"] = report.baselines["random"].get(f"mean_{score}", np.nan)
    title = f"Learning on {report.details['environment']}"
    curve = line_chart(lines.dropna(axis=1, how="all"), title, "steps", f"mean {score}")
    if low >= 0 and high > _MAX_LINEAR_GROWTH * max(low, 1):
        axis = alt.Axis(values=[0, *(10**power for power in range(10))])
        curve = curve.encode(alt.Y("y:Q", title=f"mean {score}", scale=alt.Scale(type="symlog"), axis=axis))
    charts = [curve]
    lengths = history.get("steps_per_episode", pd.DataFrame())
    if _varies(lengths) and not _follows(lengths, history["training_return"]):
        lengths = lengths.rename(columns={"evaluation": "training episodes"})
        steps = line_chart(lengths, title, "steps", "steps per episode")
        has_news = _varies(scores) or _varies(history["training_return"])
        charts = [curve, steps.properties(title="Length of the episodes")] if has_news else [steps]
    gaps = history.get("gap", pd.DataFrame()).replace(np.inf, np.nan)
    if gaps.any(axis=None):
        charts.append(line_chart(gaps, "Gap to the exact optimum", "steps", "value lost"))
    return panels(*charts) if len(charts) > 1 else charts[0]


def _varies(lines: pd.DataFrame) -> bool:
    return bool((lines.round(9).nunique() > 1).any())


def _follows(lengths: pd.DataFrame, returns: pd.DataFrame) -> bool:
    """Tell whether the returns already show the lengths, as where every step pays or costs the same."""
    return _varies(returns) and abs(lengths.stack().corr(returns.stack())) > _MIN_CORRELATION
