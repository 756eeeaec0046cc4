"""How an agent learned, and how its episodes compare with other policies'."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from hoplearn.charts import business, routes
from hoplearn.charts.curves import panels
from hoplearn.core.report import Report

_AGENT, _TRAINING, _RANDOM = "#4c78a8", "#f2a950", "#888888"
_MOST_DOTS = 300


def agent_chart(report: Report, agents: Sequence[Any] = ()) -> alt.TopLevelMixin:
    """Draw what suits a report of `hoplearn.evaluate`, with the learning curves of these agents."""
    if "routes" in report.data and len(agents) > 1:
        return learning_chart([agent.history_ for agent in agents], "random instances", "% gain on savings")
    if "routes" in report.data:
        return routes.comparison_chart(report)
    own = business.CHARTS.get(report.details["environment"]) if "env" in report.data else None
    if own is not None and len(agents) <= 1:
        return own(report)
    if not agents:
        return episodes_chart(report)
    name = report.data.get("score_name", "return")
    random = report.baselines["random"].get(f"mean_{name}")
    return learning_chart([agent.history_ for agent in agents], report.details["environment"], name, random)


def learning_chart(
    histories: Sequence[pd.DataFrame], title: str, score: str = "return", random: float | None = None
) -> alt.TopLevelMixin:
    """Draw evaluation scores over training. Several histories give their median and range."""
    last = max(history["steps"].max() for history in histories)
    x = alt.X("steps:Q", title="steps", axis=alt.Axis(format="~s"), scale=alt.Scale(domain=[0, float(last)]))
    # Pipes run from none to ten thousand.
    scale = alt.Scale(type="symlog") if score == "pipes" else alt.Scale(zero=False)
    axis = alt.Axis(values=[0, 1, 10, 100, 1_000, 10_000]) if score == "pipes" else alt.Axis()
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


def episodes_chart(report: Report) -> alt.TopLevelMixin:
    """Draw each episode's score as a dot, and each policy's mean as a bar."""
    runs, random = report.data["episodes"], np.random.default_rng(0)
    dots = pd.concat(
        pd.DataFrame({"policy": name, "score": run.scores[:_MOST_DOTS]}) for name, run in runs.items()
    )
    dots["jitter"] = random.uniform(-1, 1, len(dots))
    means = pd.DataFrame({"policy": list(runs), "score": [run.scores.mean() for run in runs.values()]})
    x = alt.X("score:Q", title=report.data["score_name"], scale=alt.Scale(zero=False, padding=12))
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
