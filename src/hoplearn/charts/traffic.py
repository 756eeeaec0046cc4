"""Forecasts with their interval, against what happened."""

from collections.abc import Sequence

import altair as alt
import numpy as np
import pandas as pd

from hoplearn.apps.traffic import TrafficForecaster
from hoplearn.apps.traffic.task import Backtest
from hoplearn.charts.curves import learning_chart, line_chart, panels, score_bars
from hoplearn.charts.naming import axis_for, heading, x_channel
from hoplearn.charts.theme import INK, LIGHT, MODEL
from hoplearn.core.report import OWN, Report
from hoplearn.core.wording import count
from hoplearn.evaluation.comparison import Comparison
from hoplearn.evaluation.metrics import rmse
from hoplearn.graph.ids import locate_all

_SENSORS = 3
_MAX_TIMES = 300
_WIDTH = 460
_LINES = ("observed", "forecast")


def report_chart(
    model: TrafficForecaster, report: Report, sensors: Sequence[object] | None = None
) -> alt.ConcatChart:
    """Draw some sensors' forecasts at the last step over what happened, and the error at each step."""
    if not isinstance(report, Comparison) or not isinstance(backtest := report.predictions, Backtest):
        return panels(score_bars(report, "rmse"))
    latest, horizon, charts = slice(-_MAX_TIMES, None), model.horizon, list[alt.TopLevelMixin]()
    truth = backtest.truth
    lines = {"observed": truth, "forecast": backtest.model, "lower": backtest.lower, "upper": backtest.upper}
    for column in _choose(pd.DataFrame(truth[latest, -1], columns=backtest.sensors), sensors):
        rows = pd.DataFrame({name: values[latest, -1, column] for name, values in lines.items()})
        title = f"Sensor {backtest.sensors[column]}, {count(horizon, 'step')} ahead"
        charts.append(_sensor_chart(rows.assign(time=backtest.times[latest]), title, model.coverage))
    contenders = {OWN: backtest.model} | backtest.parts | backtest.baselines
    errors = {
        name: [rmse(truth[:, at], one[:, at]) for at in range(horizon)] for name, one in contenders.items()
    }
    if horizon > 1:
        by_step = pd.DataFrame(errors, range(1, horizon + 1))
        charts.append(line_chart(by_step, "RMSE at each step", "steps ahead", "RMSE"))
    pooled = heading(f"RMSE pooled over steps 1 to {horizon}")
    charts.append(score_bars(report, "rmse").properties(title=pooled))
    if len(model.history_):
        charts.append(learning_chart(model.history_[["validation"]], "network", "RMSE"))
    return panels(*charts)


def forecast_chart(
    model: TrafficForecaster,
    history: object,
    forecasts: pd.DataFrame,
    sensors: Sequence[object] | None = None,
) -> alt.ConcatChart:
    """Draw some sensors' latest readings, and the rows of ``model.forecast(history)`` that follow them."""
    readings = model.align(history)
    rows = np.arange(len(readings))[-max(48, 6 * model.horizon) :]
    recent = pd.DataFrame(readings.values[rows], readings.times(rows), readings.sensors)
    charts = []
    for column in _choose(recent, sensors):
        past = pd.DataFrame({"time": recent.index, "observed": recent.iloc[:, column].to_numpy()})
        past.loc[len(past) - 1, ["forecast", "lower", "upper"]] = past["observed"].iloc[-1]
        ahead = forecasts.iloc[column :: recent.shape[1]][["time", "forecast", "lower", "upper"]]
        charts.append(
            _sensor_chart(pd.concat([past, ahead]), f"Sensor {recent.columns[column]}", model.coverage)
        )
    return panels(*charts, columns=1)


def _choose(readings: pd.DataFrame, sensors: Sequence[object] | None) -> np.ndarray:
    """Return the columns of the sensors named, else of those that vary most."""
    if sensors:
        return locate_all(readings.columns, sensors, "the readings")
    return np.argsort(-readings.std().fillna(0).to_numpy(), kind="stable")[:_SENSORS]


def _sensor_chart(rows: pd.DataFrame, title: str, coverage: float) -> alt.LayerChart:
    rows, x = x_channel(rows, "time", None if rows["time"].dtype.kind == "M" else "step")
    base, scale = alt.Chart(rows), alt.Scale(zero=False)
    y = alt.Y("lower:Q", title="reading", scale=scale, axis=axis_for(rows["observed"]))
    band = base.mark_area(color=LIGHT, opacity=0.6).encode(x, y, y2="upper:Q")
    colors = alt.Scale(domain=list(_LINES), range=[INK, MODEL])
    lines = (
        base.transform_fold(list(_LINES), as_=["line", "reading"])
        .mark_line(strokeWidth=1.2)
        .encode(
            x,
            alt.Y("reading:Q", title="reading", scale=scale),
            alt.Color("line:N", title=None, scale=colors, legend=alt.Legend(orient="bottom")),
            tooltip=[alt.Tooltip(f"{name}:Q", format=".4~g") for name in (*_LINES, "lower", "upper")],
        )
    )
    remark = f"The band is the forecast's {coverage:.0%} interval"
    return alt.LayerChart(layer=[band, lines], title=heading(title, remark), width=_WIDTH, height=180)
