"""Lines, bars and histograms, and grids of charts."""

import altair as alt
import numpy as np
import pandas as pd

from hoplearn.charts.naming import axis_for, heading, x_channel
from hoplearn.charts.theme import BASELINE, INK, LIGHT, MODEL, PANEL_HEIGHT, PANEL_WIDTH
from hoplearn.core.progress import printable
from hoplearn.core.report import OWN, Report
from hoplearn.core.wording import metric_name

_MAX_POINTS = 1000
_BINS = 30


def line_chart(series: pd.DataFrame, title: str, x: str, y: str) -> alt.Chart:
    """Draw each column of ``series`` against its index, which may hold numbers or times."""
    rows = np.unique(np.linspace(0, len(series) - 1, min(len(series), _MAX_POINTS)).astype(int))
    wide = series.iloc[rows].rename(columns=str).rename_axis(index="x", columns="line")
    long, across = x_channel(wide.stack().rename("y").reset_index().dropna(), "x", x)
    is_crowded = sum(len(name) + 5 for name in wide.columns) > 70
    legend = alt.Legend(orient="bottom", columns=2 if is_crowded else 0) if wide.shape[1] > 1 else None
    return (
        alt.Chart(long, title=heading(title) if title else alt.Undefined, width=PANEL_WIDTH)
        .mark_line(point=len(rows) <= 30)
        .encode(
            across,
            alt.Y("y:Q", title=y, scale=alt.Scale(zero=False), axis=axis_for(long["y"])),
            alt.Color("line:N", title=None, sort=list(wide.columns), legend=legend),
            tooltip=["line:N", alt.Tooltip("x", title=x), alt.Tooltip("y:Q", title=y, format=",.6~r")],
        )
    )


def learning_chart(history: pd.DataFrame, name: str, loss: str = "loss") -> alt.LayerChart:
    """Draw a model's ``history_``, and mark the epoch that validated best, which is the one kept.

    A validation score that is a negated `loss` is drawn as that loss. Any other has an axis of its own.
    """
    unit, scores = str(history.index.name), history["validation"].dropna()
    is_loss = bool((scores <= 0).all())
    lines = history.assign(validation=-history["validation"] if is_loss else history["validation"])
    lines = lines.rename(columns={"loss": "training loss"}).dropna(axis=1, how="all")
    lines = lines.rename(columns={"validation": f"validation {loss if is_loss else 'score'}"})
    curves = line_chart(lines, "", unit, loss if lines.shape[1] > 1 else lines.columns[0])
    title = f"Learning curve: {name}"
    if scores.empty:
        return alt.LayerChart(layer=[curves], title=heading(title, "There were too few labels to validate."))
    chosen = int(scores.idxmax())
    rule = alt.Chart(pd.DataFrame({"x": [chosen]})).mark_rule(color=INK, strokeDash=[4, 3]).encode(x="x:Q")
    layers = [curves.transform_filter(alt.datum.line != "validation score") + rule]
    if not is_loss:
        right = alt.Y("y:Q", title="validation score").scale(zero=False).axis(grid=False, orient="right")
        layers.append(curves.transform_filter(alt.datum.line == "validation score").encode(right))
    remark = f"The dashed line marks {unit} {chosen:,}, which validation chose."
    chart = alt.LayerChart(layer=layers, title=heading(title, remark), height=PANEL_HEIGHT)
    return chart.resolve_scale(y="independent")


def bar_chart(values: pd.Series, title: alt.Title, colors: list[str] | None = None) -> alt.LayerChart:
    """Draw a bar per value, under its name and number, so that long names have the chart's whole width."""
    rows = pd.DataFrame({"name": values.index.map(printable), "value": values.to_numpy(float)})
    largest = np.abs(rows["value"][np.isfinite(rows["value"])].to_numpy()).max(initial=0) or 1
    decimals = int(np.clip(3 - np.floor(np.log10(largest)), 0, 12))  # Four digits of the largest.
    texts = rows["value"].map(lambda value: "none" if np.isnan(value) else f"{value:z,.{decimals}f}")
    rows = rows.assign(number=texts, color=colors or MODEL, place=np.arange(len(rows)))
    base = alt.Chart(rows, width=PANEL_WIDTH, height=32 * len(rows)).encode(alt.Y("place:O", axis=None))
    bars = base.mark_bar(size=11, yOffset=7).encode(
        alt.X("value:Q", axis=None, scale=alt.Scale(nice=False)), alt.Color("color:N", scale=None)
    )
    names = base.mark_text(align="left", x=0, dy=-7, limit=PANEL_WIDTH + 40).encode(text="name:N")
    numbers = base.mark_text(align="left", x=PANEL_WIDTH + 6, dy=8).encode(text="number:N")
    return alt.LayerChart(layer=[bars.encode(tooltip=["name:N", "number:N"]), names, numbers], title=title)


def score_bars(report: Report, metric: str | None = None) -> alt.LayerChart:
    """Draw one score of a model, its parts and its baselines. By default it is the main score."""
    metric = metric or next(iter(report.metrics), "score")
    contenders = [(OWN, report.metrics, MODEL)]
    contenders += [(name, scores, LIGHT) for name, scores in report.parts.items()]
    contenders += [(f"{name} (baseline)", scores, BASELINE) for name, scores in report.baselines.items()]
    shown = [(name, scores[metric], color) for name, scores, color in contenders if metric in scores]
    rows, name = pd.DataFrame(shown, columns=["name", "score", "color"]), metric_name(metric)
    title = heading(name[0].upper() + name[1:], report.title)
    return bar_chart(rows.set_index("name")["score"], title, rows["color"].tolist())


def interval_chart(report: Report, name: str, metric: str, x: str, title: alt.Title) -> alt.LayerChart:
    """Draw a score of the model (under this `name`), its parts and its baselines, with its interval."""
    scores = {name: report.metrics} | report.parts | report.baselines
    rows = pd.DataFrame(scores).T.reset_index(names="policy")
    is_baseline = alt.FieldOneOfPredicate("policy", [*report.baselines])
    base = alt.Chart(rows, width=PANEL_WIDTH, height=50 * len(rows)).encode(
        alt.Y("policy:N", title=None, sort=None),
        color=alt.condition(is_baseline, alt.value(BASELINE), alt.value(MODEL)),
        tooltip=["policy:N", *(alt.Tooltip(f"{one}:Q", format=",.4~g") for one in report.metrics)],
    )
    scale, value = alt.Scale(zero=False, padding=24, nice=False), f"{metric}:Q"
    layers = [
        base.mark_rule(strokeWidth=3).encode(alt.X("low:Q", title=x, scale=scale), x2="high:Q"),
        base.mark_circle(size=110, opacity=1).encode(x=value),
        base.mark_text(dy=-13).encode(alt.Text(value, format=",.4~g"), x=value),
    ]
    return alt.LayerChart(layer=layers, title=title)


def histogram(values: pd.Series, title: str, x: str, y: str, groups: pd.Series | None = None) -> alt.Chart:
    """Count values in bins of equal width. Each of the `groups` has its own colour."""
    values = values[np.isfinite(values)]
    edges = np.histogram_bin_edges(values, _BINS)
    bins = np.searchsorted(edges[1:-1], values, side="right")
    rows = pd.DataFrame({"from": edges[bins], "to": edges[bins + 1]}, values.index)
    counts = rows.assign(group="" if groups is None else groups).value_counts().reset_index()
    legend = None if counts["group"].nunique() < 2 else alt.Legend(orient="bottom", title=None)
    return (
        alt.Chart(counts, title=heading(title), width=480)
        .mark_bar()
        .encode(
            alt.X("from:Q", bin="binned", title=x, axis=axis_for(values)),
            alt.X2("to:Q"),
            alt.Y("count:Q", title=y, stack=True, axis=axis_for(counts["count"])),
            alt.Color("group:N", sort=None, legend=legend),
            tooltip=["from:Q", "to:Q", "count:Q"],
        )
    )


def panels(*charts: alt.TopLevelMixin, columns: int | None = None) -> alt.ConcatChart:
    """Lay charts out in a grid, each with its own colours and legend."""
    grid = alt.concat(*charts, columns=columns or (2 if len(charts) <= 4 else 3))  # type: ignore[arg-type]
    return grid.resolve_scale(color="independent", fill="independent", shape="independent")


def separate_panels(chart: alt.TopLevelMixin) -> list[alt.TopLevelMixin]:
    """Undo `panels`, at any depth. Charts that were joined in another way stay together."""
    if not isinstance(chart, alt.ConcatChart):
        return [chart]
    # Altair moves data that all the parts share to their parent.
    parts = (one.properties(data=chart.data) if one.data is alt.Undefined else one for one in chart.concat)
    return [panel for part in parts for panel in separate_panels(part)]
