"""How an agent learned, and how its episodes compare with other policies'."""

from collections.abc import Sequence

import altair as alt
import numpy as np
import pandas as pd

from hoplearn.charts.curves import panels, score_bars
from hoplearn.core.report import Report
from hoplearn.envs.defaults import imported
from hoplearn.rl.benchmark import AgentReport
from hoplearn.rl.rollout import Policy

_AGENT, _TRAINING, _RANDOM = "#4c78a8", "#f2a950", "#888888"
_MAX_DOTS = 300
# Positive scores that grow by more than this factor in training get a logarithmic axis.
_MAX_LINEAR_GROWTH = 100


def report_chart(agent: Policy, report: Report) -> alt.TopLevelMixin:
    """Draw the environment's own picture, or else how the agent learned, or else its episodes."""
    if not isinstance(report, AgentReport):
        return score_bars(report, next(iter(report.metrics)))
    benchmark, name = report.benchmark, str(report.details["environment"])
    histories = [] if benchmark.training is None else [one.history_ for one in benchmark.training.agents]
    if benchmark.chart is not None and len(histories) <= 1:
        return imported(benchmark.chart)(agent, report)
    if not histories:
        return episodes_chart(report)
    random = report.baselines["random"].get(f"mean_{benchmark.score_name}")
    return learning_chart(histories, name, benchmark.score_name, random)


def learning_chart(
    histories: Sequence[pd.DataFrame], title: str, score: str = "return", random: float | None = None
) -> alt.TopLevelMixin:
    """Draw evaluation scores over training. Several histories give their median and range."""
    last = max(history["steps"].max() for history in histories)
    x = alt.X("steps:Q", title="steps", axis=alt.Axis(format="~s"), scale=alt.Scale(domain=[0, float(last)]))
    scale, axis = alt.Scale(zero=False), alt.Axis()
    scores = pd.concat(histories)["evaluation_score"]
    if scores.min() >= 0 and scores.max() > _MAX_LINEAR_GROWTH * max(scores.min(), 1):
        scale, axis = alt.Scale(type="symlog"), alt.Axis(values=[0, *(10**power for power in range(10))])
    y = alt.Y("score:Q", title=f"mean {score}", scale=scale, axis=axis)
    layers, lines = [], {}
    if len(histories) == 1:
        history = histories[0].set_index("steps")
        lines["evaluation"] = (history["evaluation_score"], _AGENT)
        if score == "return":
            lines["training episodes"] = (history["training_return"], _TRAINING)
    else:
        seeds = _aligned(histories)
        band = pd.DataFrame({"score": seeds.min(axis=1), "top": seeds.max(axis=1)}).reset_index()
        layers.append(alt.Chart(band).mark_area(opacity=0.15, color=_AGENT).encode(x, y, y2="top:Q"))
        each = pd.concat(dict(enumerate(histories)), names=["seed"]).reset_index("seed")
        each = each.rename(columns={"evaluation_score": "score"})[["seed", "steps", "score"]]
        thin = alt.Chart(each).mark_line(strokeWidth=1, opacity=0.4, color=_AGENT)
        layers.append(thin.encode(x, y, detail="seed:N"))
        lines[f"median of {len(histories)} seeds"] = (seeds.median(axis=1), _AGENT)
    if random is not None:
        lines["random policy"] = (pd.Series(random, [0, last]), _RANDOM)
    rows = pd.concat({name: line for name, (line, _) in lines.items()}, names=["line", "steps"])
    colors = alt.Scale(domain=list(lines), range=[color for _, color in lines.values()])
    color = alt.Color("line:N", title=None, scale=colors, legend=alt.Legend(orient="bottom"))
    main = alt.Chart(rows.dropna().rename("score").reset_index()).mark_line(point=alt.OverlayMarkDef(size=16))
    layers.append(main.encode(x, y, color, tooltip=["line:N", "steps:Q", "score:Q"]))
    curve = alt.layer(*layers, title=f"Learning on {title}")
    gaps = histories[0].get("gap", pd.Series()).replace(np.inf, np.nan).dropna()
    if len(histories) > 1 or not gaps.any():
        return curve
    gap = alt.Chart(histories[0].loc[gaps.index, ["steps", "gap"]], title="Gap to the exact optimum")
    return panels(curve, gap.mark_line(point=True).encode(x, alt.Y("gap:Q", title="value lost")))


def episodes_chart(report: AgentReport) -> alt.TopLevelMixin:
    """Draw each episode's score as a dot, and each policy's mean as a bar."""
    runs = {"agent": report.predictions.model, **report.predictions.baselines}
    dots = pd.concat(
        pd.DataFrame({"policy": name, "score": run["score"][:_MAX_DOTS]}) for name, run in runs.items()
    )
    dots["jitter"] = np.random.default_rng(0).uniform(-1, 1, len(dots))
    means = pd.DataFrame({"policy": list(runs), "score": [run["score"].mean() for run in runs.values()]})
    x = alt.X("score:Q", title=report.benchmark.score_name, scale=alt.Scale(zero=False, padding=12))
    y = alt.Y("policy:N", title=None, sort=list(runs))
    jitter = alt.YOffset("jitter:Q", scale=alt.Scale(domain=[-2, 2]))
    points = alt.Chart(dots).mark_circle(opacity=0.4, color=_AGENT).encode(x, y, jitter, tooltip="score:Q")
    bars = alt.Chart(means).mark_tick(color="black", thickness=2, size=40).encode(x, y, tooltip="score:Q")
    title = alt.Title(report.title, subtitle="A dot is an episode, and a bar the mean")
    return alt.layer(points, bars, title=title).properties(height=60 * len(runs))


def _aligned(histories: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Return steps x seeds. A seed that has stopped keeps its last score."""
    steps = np.unique(np.concatenate([history["steps"] for history in histories]))
    columns = [np.interp(steps, history["steps"], history["evaluation_score"]) for history in histories]
    return pd.DataFrame(np.transpose(columns), pd.Index(steps, name="steps"))
