"""The commands' arguments for traffic forecasts."""

from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

import hoplearn as hl
from hoplearn.cli import commands
from hoplearn.cli.commands import Answers
from hoplearn.cli.options import Column, File, Input, Setting
from hoplearn.cli.printing import chart, draw, show_report
from hoplearn.cli.reading import GraphReading, Reading
from hoplearn.cli.running import Command
from hoplearn.cli.settings import configure

if TYPE_CHECKING:
    import pandas as pd

    from hoplearn.apps.traffic.task import TimeSteps, TrafficTask
    from hoplearn.core.report import Report


@dataclass(kw_only=True)
class _Series(Command):
    """
    Parameters
    ----------
    time
        The column of times.
    sensor
        The column of sensors, in a table with a row per reading.
    value
        The column of readings in such a table, or the channel of a NumPy file.
    missing
        A value that means a missing reading, such as 0 or -1. The saved model remembers it.
    split
        The column that marks the latest rows as test.
    shown
        A sensor to draw in --plot. May be repeated. Default: the three that vary most.
    """

    time: Column = None
    sensor: Column = None
    value: Column = None
    missing: Annotated[float | None, Parameter(allow_leading_hyphen=True)] = None
    split: Column = None
    shown: Annotated[list[str] | None, Parameter(name="--show", metavar="SENSOR")] = None
    reading: Reading = field(default_factory=Reading)

    def show(self, model: "hl.TrafficForecaster", report: "Report") -> None:
        show_report(report, self.options)
        report.page.chart = chart("traffic:report_chart", model, report, self.shown)
        draw(report.page.chart, self.options)

    def _read(self, source: str, model: "hl.TrafficForecaster") -> "pd.DataFrame":
        return hl.read_series(
            source,
            time=self.time,
            sensor=self.sensor,
            value=self.value,
            split=self.split,
            missing=model.missing if self.missing is None else self.missing,
            columns=model.columns_,
            **self.reading.options(),
        )


@dataclass
class Train(_Series, commands.Train):
    """Forecast speeds or counts at the sensors of a road network.

    Parameters
    ----------
    readings
        A table with a row per time and a column per sensor, or with the columns time, sensor and value.
    graph
        The road graph: edges between sensors, or an adjacency matrix in the order of the columns.
    horizon
        The number of time steps to forecast. Default: 3.
    window
        The number of past time steps that a forecast uses. Default: 12.
    period
        The number of time steps per day, or 1 for no daily cycle. Default: detected.
    coverage
        The fraction of the readings that the prediction interval should contain. Default: 0.9.
    distances
        Read the graph's weights as distances, and not as similarities.
    epochs
        The max number of epochs. Default: enough for three to six passes over the data.
    test_share
        The fraction of the time steps, at the end, to hold out for testing.
    """

    name = "traffic"
    unused = "--cluster --two-mode"
    readings: Input
    _: KW_ONLY
    graph: File = None
    horizon: int | None = None
    window: Setting[int | None] = None
    period: Setting[int | None] = None
    coverage: float | None = None
    distances: bool = False
    epochs: Setting[int | None] = None
    test_share: float = 0.2
    reading: GraphReading = field(default_factory=GraphReading)

    def task_settings(self) -> dict[str, object]:
        return {"test_share": self.test_share}

    def estimator(self) -> "hl.TrafficForecaster":
        names = ("horizon", "window", "period", "coverage", "distances", "missing", "epochs")
        chosen = {name: getattr(self, name) for name in names}
        return configure(hl.TrafficForecaster(), self.options, **chosen)

    def read(self, model: "hl.TrafficForecaster", task: "TrafficTask") -> "TimeSteps":
        history = self._read(self.readings, model)
        if self.graph is None:
            return task.dataset(model, history)
        return task.dataset(model, history, self.reading.graph(self.graph, side=True, costs=model.distances))


@dataclass
class Evaluate(_Series, commands.Evaluate):
    """Score a forecaster and its baselines on readings that it has not seen.

    Parameters
    ----------
    readings
        A table like the training table. Rows that were trained on serve only as history. With no input, the
        scores from training are shown.
    """

    name = "traffic"
    readings: Input | None = None

    def read(self, model: "hl.TrafficForecaster", task: "TrafficTask") -> "TimeSteps | None":
        return None if self.readings is None else task.dataset(model, self._read(self.readings, model))


@dataclass
class Predict(_Series, commands.Predict):
    """Forecast the readings that follow a file's last row, with an interval.

    Parameters
    ----------
    readings
        The latest readings, in a table like the training table.
    """

    unused = "--cluster --split"
    readings: Input

    def answer(self, model: "hl.TrafficForecaster") -> Answers:
        history = self._read(self.readings, model)
        rows = model.forecast(history)
        return Answers(rows, chart("traffic:forecast_chart", model, history, rows, self.shown))
