"""``train traffic``, and ``predict`` and ``evaluate`` for a traffic forecaster."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import hoplearn as hl
from hoplearn.cli.fitting import configure, open_model, train_and_save
from hoplearn.cli.options import Input, Options, Output, TrainingOptions
from hoplearn.cli.printing import draw, show_report, show_rows
from hoplearn.cli.reading import GraphReading, Reading
from hoplearn.core.scores import Report

Missing = Annotated[float | None, Parameter(allow_leading_hyphen=True)]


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
    test_share: float = 0.2,
    time: str | None = None,
    sensor: str | None = None,
    value: str | None = None,
    missing: Missing = None,
    show: list[str] | None = None,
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
    test_share
        The last share of the times is held out.
    time
        The column of times, by name or number.
    sensor
        The column of sensors, in a table with a row a reading.
    value
        The column of readings, in such a table.
    missing
        A reading that stands for a gap, such as 0 or -1.
    show
        A sensor to draw in --plot. May be repeated. Default: the three that vary most.
    """
    from hoplearn.apps.traffic import TrafficExperiment

    settings = {"horizon": horizon, "window": window, "period": period, "coverage": coverage}
    forecaster = configure(hl.TrafficForecaster(distances=distances, missing=missing), options, **settings)
    history = hl.read_series(
        readings, time=time, sensor=sensor, value=value, missing=missing, **reading.options()
    )
    roads = None if graph is None else reading.graph(graph, side=True, costs=distances)
    experiment = TrafficExperiment(history, roads, test_share)
    train_and_save(forecaster, experiment, output, options, lambda _, report: _chart(report, show))


def predict(
    model: Path,
    readings: Input,
    /,
    *,
    output: Output = None,
    time: str | None = None,
    sensor: str | None = None,
    value: str | None = None,
    missing: Missing = None,
    show: list[str] | None = None,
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
    time
        The column of times, by name or number.
    sensor
        The column of sensors, in a table with a row a reading.
    value
        The column of readings, in such a table.
    missing
        A reading that stands for a gap, such as 0 or -1. Default: as in training.
    show
        A sensor to draw in --plot. May be repeated.
    """
    forecaster = open_model(model, options)
    missing = forecaster.missing if missing is None else missing
    history = hl.read_series(
        readings, time=time, sensor=sensor, value=value, missing=missing, **reading.options()
    )
    rows = forecaster.forecast(history)
    draw(lambda: _forecast_chart(forecaster.align(history)[0].to_frame(), rows, show), options)
    show_rows(rows, output, options)


def evaluate(
    model: Path,
    readings: Input,
    /,
    *,
    time: str | None = None,
    sensor: str | None = None,
    value: str | None = None,
    missing: Missing = None,
    show: list[str] | None = None,
    reading: Reading = Reading(),
    options: Options = Options(),
) -> None:
    """Score a forecaster on readings after its training data, beside the baselines.

    Parameters
    ----------
    model
        A saved traffic forecaster.
    readings
        Laid out as for training. Rows that were trained on serve only as history.
    time
        The column of times, by name or number.
    sensor
        The column of sensors, in a table with a row a reading.
    value
        The column of readings, in such a table.
    missing
        A reading that stands for a gap, such as 0 or -1. Default: as in training.
    show
        A sensor to draw in --plot. May be repeated.
    """
    from hoplearn.apps.traffic import evaluate_forecasts

    forecaster = open_model(model, options)
    missing = forecaster.missing if missing is None else missing
    history = hl.read_series(
        readings, time=time, sensor=sensor, value=value, missing=missing, **reading.options()
    )
    report = evaluate_forecasts(forecaster, history)
    draw(lambda: _chart(report, show), options)
    show_report(report, options)


def _chart(report: Report, sensors: list[str] | None) -> Any:
    from hoplearn.charts.traffic import backtest_chart

    return backtest_chart(report, sensors)


def _forecast_chart(history: Any, rows: Any, sensors: list[str] | None) -> Any:
    from hoplearn.charts.traffic import forecast_chart

    return forecast_chart(history, rows, sensors)
