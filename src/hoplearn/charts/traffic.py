"""Forecasts with their interval, against what happened."""

import math
from collections.abc import Sequence

import altair as alt
import numpy as np
import pandas as pd

from hoplearn.apps.traffic import TrafficForecaster
from hoplearn.apps.traffic.task import Backtest
from hoplearn.charts.curves import line_chart, panels, score_bars
from hoplearn.core.progress import printable
from hoplearn.core.report import Report
from hoplearn.core.wording import count
from hoplearn.evaluation.comparison import Comparison
from hoplearn.evaluation.metrics import rmse
from hoplearn.graph.ids import locate_all

_SENSORS = 3
_MAX_TIMES = 600
_WIDTH = 860
_LINES = ("observed", "forecast")


def report_chart(
    model: TrafficForecaster, report: Report, sensors: Sequence[object] | None = None
) -> alt.ConcatChart:
    """Draw some sensors' forecasts at the last step over what happened, and the error at each step."""
    if not isinstance(report, Comparison) or not isinstance(backtest := report.predictions, Backtest):
        return panels(score_bars(report, "rmse"))
    latest, horizon, charts = slice(-_MAX_TIMES, None), model.horizon, []
    truth = backtest.truth
    lines = {"observed": truth, "forecast": backtest.model, "lower": backtest.lower, "upper": backtest.upper}
    for column in _choose(pd.DataFrame(truth[latest, -1], columns=backtest.sensors), sensors):
        rows = pd.DataFrame({name: values[latest, -1, column] for name, values in lines.items()})
        title = f"Sensor {printable(backtest.sensors[column])}, {count(horizon, 'step')} ahead"
        charts.append(_sensor_chart(rows.assign(time=backtest.times[latest]), title))
    contenders = {"hoplearn": backtest.model} | backtest.parts | backtest.baselines
    errors = {
        name: [rmse(truth[:, at], one[:, at]) for at in range(horizon)] for name, one in contenders.items()
    }
    steps = line_chart(
        pd.DataFrame(errors, range(1, horizon + 1)), "Error at each step", "steps ahead", "RMSE"
    )
    steps.encoding.x.axis = alt.Axis(values=list(range(1, horizon + 1, math.ceil(horizon / 12))), format="d")
    pooled = score_bars(report, "rmse").properties(title=f"Error pooled over steps 1 to {horizon}", width=280)
    return panels(alt.vconcat(*charts, spacing=16), panels(steps.properties(height=200), pooled), columns=1)


def forecast_chart(
    model: TrafficForecaster,
    history: object,
    forecasts: pd.DataFrame,
    sensors: Sequence[object] | None = None,
) -> alt.VConcatChart:
    """Draw some sensors' latest readings, and the rows of ``model.forecast(history)`` that follow them."""
    readings = model.align(history)
    rows = np.arange(len(readings))[-max(48, 6 * model.horizon) :]
    recent = pd.DataFrame(readings.values[rows], readings.times(rows), readings.sensors)
    charts = []
    for column in _choose(recent, sensors):
        past = pd.DataFrame({"time": recent.index, "observed": recent.iloc[:, column].to_numpy()})
        past.loc[len(past) - 1, ["forecast", "lower", "upper"]] = past["observed"].iloc[-1]
        ahead = forecasts.iloc[column :: recent.shape[1]][["time", "forecast", "lower", "upper"]]
        charts.append(_sensor_chart(pd.concat([past, ahead]), f"Sensor {printable(recent.columns[column])}"))
    return alt.vconcat(*charts, spacing=16)


def _choose(readings: pd.DataFrame, sensors: Sequence[object] | None) -> np.ndarray:
    """Return the columns of the sensors named, else of those that vary most."""
    if sensors:
        return locate_all(readings.columns, sensors, "the readings")
    return np.argsort(-readings.std().fillna(0).to_numpy(), kind="stable")[:_SENSORS]


def _sensor_chart(rows: pd.DataFrame, title: str) -> alt.LayerChart:
    x = alt.X("time:Q", title=None, scale=alt.Scale(zero=False, nice=False))
    if rows["time"].dtype.kind == "M":  # Shown as UTC, so that the viewer's own zone moves nothing.
        rows = rows.assign(time=rows["time"].dt.strftime("%Y-%m-%dT%H:%M:%SZ"))
        x = alt.X("time:T", title=None, scale=alt.Scale(type="utc"))
    base, scale = alt.Chart(rows), alt.Scale(zero=False)
    band = base.mark_area(color="#9ecae9", opacity=0.6).encode(
        x, alt.Y("lower:Q", title=None, scale=scale), y2="upper:Q"
    )
    colors = alt.Scale(domain=list(_LINES), range=["#333", "#2b7bc4"])
    lines = (
        base.transform_fold(list(_LINES), as_=["line", "reading"])
        .mark_line(strokeWidth=1.2)
        .encode(
            x,
            alt.Y("reading:Q", title=None, scale=scale),
            alt.Color("line:N", title=None, scale=colors, legend=alt.Legend(orient="top")),
            tooltip=[alt.Tooltip(f"{name}:Q", format=".4~g") for name in (*_LINES, "lower", "upper")],
        )
    )
    return alt.LayerChart(layer=[band, lines], title=title, width=_WIDTH, height=130)
