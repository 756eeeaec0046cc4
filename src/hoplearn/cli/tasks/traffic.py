"""``train traffic``, and ``predict`` and ``evaluate`` for a traffic forecaster."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Group, Parameter

import hoplearn as hl
from hoplearn.cli.fitting import configure, open_model, train_and_save
from hoplearn.cli.options import Input, Options, Output, TrainingOptions
from hoplearn.cli.printing import draw, show_report, show_rows
from hoplearn.cli.reading import GraphReading, Reading
from hoplearn.core.report import Report


@Parameter(
    name="*", group=Group("Readings (in predict and evaluate, as in training unless given)", sort_key=6)
)
@dataclass(kw_only=True)
class SeriesOptions:
    """Options that say where a table has its readings.

    Parameters
    ----------
    time
        The column of times, by name or number.
    sensor
        The column of sensors, in a table with a row a reading.
    value
        The column of readings, in such a table.
    missing
        A reading that stands for a gap, such as 0 or -1.
    """

    time: str | None = None
    sensor: str | None = None
    value: str | None = None
    missing: Annotated[float | None, Parameter(allow_leading_hyphen=True)] = None

    def read(self, source: str, forecaster: Any, reading: Reading) -> Any:
        missing = forecaster.missing if self.missing is None else self.missing
        given: dict[str, Any] = vars(self) | {"missing": missing, "columns": forecaster.columns}
        return hl.read_series(source, **given, **reading.options())


def train(
    readings: Input,
    /,
    *,
    graph: str | None = None,
    output: Output = None,
    horizon: int | None = None,
    window: int | None = None,
    period: int | None = None,
    coverage: float | None = None,
    distances: bool = False,
    epochs: int | None = None,
    test_share: float = 0.2,
    show: list[str] | None = None,
    layout: SeriesOptions = SeriesOptions(),
    reading: GraphReading = GraphReading(),
    options: TrainingOptions = TrainingOptions(),
) -> None:
    """Forecast speeds or counts at the sensors of a road network.

    Parameters
    ----------
    readings
        A table with a row a time and a column a sensor, or with the columns time, sensor and value.
    graph
        The road graph: edges between sensors, or an adjacency matrix in the order of the columns.
    output
        Save the model, refitted on all the readings, to this file.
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
        The most epochs. Default: enough for six passes.
    test_share
        The last share of the times is held out.
    show
        A sensor to draw in --plot. May be repeated. Default: the three that vary most.
    """
    from hoplearn.apps.traffic import TrafficExperiment

    settings = {
        "horizon": horizon,
        "window": window,
        "period": period,
        "coverage": coverage,
        "epochs": epochs,
    }
    forecaster = configure(
        hl.TrafficForecaster(distances=distances, missing=layout.missing), options, **settings
    )
    history = layout.read(readings, forecaster, reading)
    forecaster.set_params(columns=history.attrs["columns"])
    roads = None if graph is None else reading.graph(graph, side=True, costs=distances)
    experiment = TrafficExperiment(history, roads, test_share)
    train_and_save(forecaster, experiment, output, options, lambda _, report: _chart(report, show))


def predict(
    model: Path,
    readings: Input,
    /,
    *,
    output: Output = None,
    show: list[str] | None = None,
    layout: SeriesOptions = SeriesOptions(),
    reading: Reading = Reading(),
    options: Options = Options(),
) -> None:
    """Forecast the readings that follow a file's last row, with an interval.

    Parameters
    ----------
    model
        A saved traffic forecaster.
    readings
        The latest readings, laid out as for training.
    output
        Write the table to this .csv, .tsv, .parquet or .xlsx file.
    show
        A sensor to draw in --plot. May be repeated.
    """
    forecaster = open_model(model, options)
    history = layout.read(readings, forecaster, reading)
    rows = forecaster.forecast(history)
    draw(lambda: _forecast_chart(forecaster.align(history)[0].to_frame(), rows, show), options)
    show_rows(rows, output, options)


def evaluate(
    model: Path,
    readings: Input | None = None,
    /,
    *,
    show: list[str] | None = None,
    layout: SeriesOptions = SeriesOptions(),
    reading: Reading = Reading(),
    options: Options = Options(),
) -> None:
    """Score a forecaster on readings after its training data, beside the baselines.

    Parameters
    ----------
    model
        A saved traffic forecaster.
    readings
        Laid out as for training. Rows that were trained on serve only as history. Default: the scores
        from training.
    show
        A sensor to draw in --plot. May be repeated.
    """
    from hoplearn.apps.traffic import evaluate_forecasts

    forecaster = open_model(model, options)
    history = None if readings is None else layout.read(readings, forecaster, reading)
    report = evaluate_forecasts(forecaster, history)
    draw(lambda: _chart(report, show), options)
    show_report(report, options)


def _chart(report: Report, sensors: list[str] | None) -> Any:
    from hoplearn.charts.traffic import backtest_chart

    return backtest_chart(report, sensors)


def _forecast_chart(history: Any, rows: Any, sensors: list[str] | None) -> Any:
    from hoplearn.charts.traffic import forecast_chart

    return forecast_chart(history, rows, sensors)
