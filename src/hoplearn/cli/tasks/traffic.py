"""The commands' arguments for traffic forecasts."""

from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

import hoplearn as hl
from hoplearn.cli import commands
from hoplearn.cli.commands import Answers
from hoplearn.cli.options import Input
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
        The column of times, by name or number. A saved model remembers it, and the next three options.
    sensor
        The column of sensors, in a table with a row per reading.
    value
        The column of readings in such a table, or the channel of a NumPy file.
    missing
        A reading that stands for a gap, such as 0 or -1.
    split
        The column that marks the latest rows as test.
    shown
        A sensor to draw in --plot. May be repeated. Default: the three that vary most.
    """

    time: str | None = None
    sensor: str | None = None
    value: str | None = None
    missing: Annotated[float | None, Parameter(allow_leading_hyphen=True)] = None
    split: str | None = None
    shown: Annotated[list[str] | None, Parameter(name="--show")] = None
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
        Steps to forecast. Default: 3.
    window
        Steps that a forecast looks back. Default: 12.
    period
        Steps in a day; 1 for no cycle. Default: from the timestamps, or found in the data.
    coverage
        The share of readings that the interval should hold. Default: 0.9.
    distances
        The graph's weights are lengths, so that a small one means close.
    epochs
        The max number of epochs. Default: enough for six passes.
    test_share
        The last share of the times is held out.
    """

    name = "traffic"
    readings: Input
    _: KW_ONLY
    graph: str | None = None
    horizon: int | None = None
    window: int | None = None
    period: int | None = None
    coverage: float | None = None
    distances: bool = False
    epochs: int | None = None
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
    """Score a forecaster on readings that it has not seen, beside the baselines.

    Parameters
    ----------
    readings
        Laid out as for training. Rows that were trained on serve only as history. Default: the scores
        from training.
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
        The latest readings, laid out as for training.
    """

    readings: Input

    def answer(self, model: "hl.TrafficForecaster") -> Answers:
        history = self._read(self.readings, model)
        rows = model.forecast(history)
        return Answers(rows, chart("traffic:forecast_chart", model, history, rows, self.shown))
