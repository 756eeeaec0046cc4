"""Forecasts with their interval, against what happened."""

from collections.abc import Sequence

import altair as alt
import numpy as np
import pandas as pd

from hoplearn.charts.curves import line_chart, panels, score_bars
from hoplearn.core.progress import printable
from hoplearn.core.report import Report
from hoplearn.graph.ids import locate_all

_SENSORS = 3
_MOST_TIMES = 600
_WIDTH = 860
_LINES = ("observed", "forecast")


def backtest_chart(report: Report, sensors: Sequence[object] | None = None) -> alt.ConcatChart:
    """Draw some sensors' forecasts at the last step over what happened, and the error at each step."""
    if not report.data:
        return panels(score_bars(report, "rmse"))
    data, horizon = report.data, report.details["horizon"]
    latest = slice(-_MOST_TIMES, None)
    charts = []
    for column in _choose(pd.DataFrame(data["observed"][latest], columns=data["sensors"]), sensors):
        lines = {name: data[name][latest, column] for name in (*_LINES, "lower", "upper")}
        title = f"Sensor {printable(data['sensors'][column])}, {horizon} step{'s' * (horizon > 1)} ahead"
        charts.append(_sensor_chart(pd.DataFrame({"time": data["times"][latest], **lines}), title))
    steps = line_chart(data["rmse_by_step"], "Error at each step", "steps ahead", "RMSE").properties(
        height=200
    )
    steps.encoding.x.axis = alt.Axis(values=list(range(1, horizon + 1, -(-horizon // 12))), format="d")
    pooled = score_bars(report, "rmse").properties(title=f"Error pooled over steps 1 to {horizon}", width=280)
    return panels(alt.vconcat(*charts, spacing=16), panels(steps, pooled), columns=1)


def forecast_chart(
    history: pd.DataFrame, forecasts: pd.DataFrame, sensors: Sequence[object] | None = None
) -> alt.VConcatChart:
    """Draw some sensors' latest readings, and the rows of ``TrafficForecaster.forecast`` that follow them."""
    recent = history.iloc[-max(48, 6 * int(forecasts["step"].max())) :]
    charts = []
    for column in _choose(recent, sensors):
        past = pd.DataFrame({"time": recent.index, "observed": recent.iloc[:, column].to_numpy()})
        past.loc[len(past) - 1, ["forecast", "lower", "upper"]] = past["observed"].iloc[-1]
        ahead = forecasts.iloc[column :: history.shape[1]][["time", "forecast", "lower", "upper"]]
        charts.append(_sensor_chart(pd.concat([past, ahead]), f"Sensor {printable(history.columns[column])}"))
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
