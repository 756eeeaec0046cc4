"""Forecasting, beside the last value, the value one period earlier, and a ridge regression."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.typing import ArrayLike
from sklearn.base import clone

from hoplearn.apps.traffic.forecaster import TrafficForecaster
from hoplearn.apps.traffic.grid import Readings
from hoplearn.apps.traffic.timeline import Timeline
from hoplearn.core.errors import InputError, check_number
from hoplearn.core.notes import note
from hoplearn.core.report import LeadingCases, Predictions, Report
from hoplearn.core.wording import count, examples
from hoplearn.evaluation.comparison import compare
from hoplearn.evaluation.dataset import Dataset, Rows
from hoplearn.evaluation.keys import Keys
from hoplearn.evaluation.metrics import MAE, RMSE, Metric, rmse
from hoplearn.evaluation.splits import Split, split_by_time
from hoplearn.evaluation.task import Task

_MAX_FORECASTS = 20_000_000  # Origins x steps x sensors. Beyond that, origins are sampled.
_PERIOD_NAMES = {pd.Timedelta(days=1): "same time yesterday", pd.Timedelta(days=7): "same day last week"}


@dataclass(frozen=True)
class TimeSteps(Dataset):
    """Some rows of the readings. Every subset keeps all the readings, as the history before its rows."""

    per_row = ("rows", "row_keys")
    ordered = True

    rows: Rows
    row_keys: Keys
    readings: Readings
    roads: sp.csr_array | None = None

    def keys(self) -> Keys:
        return self.row_keys


@dataclass(kw_only=True)
class Backtest(Predictions):
    """Forecasts of origins x steps x sensors, with their interval and the time of each one's last step."""

    lower: np.ndarray
    upper: np.ndarray
    times: pd.Index
    sensors: pd.Index


@dataclass(frozen=True, kw_only=True)
class TrafficTask(Task[TrafficForecaster, TimeSteps]):
    """The last `test_share` of the times is held out. A forecast is scored only if all its steps are."""

    subject, unit = "Forecasts", "times"

    test_share: float = 0.2

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("test_share (--test-share)", self.test_share, above=0, below=1)
        if self.folds is not None:
            raise InputError("Forecasts are scored on the latest times, and not in folds. Set test_share.")

    def dataset(
        self, model: TrafficForecaster, history: object, graph: object = None, split: ArrayLike | None = None
    ) -> TimeSteps:
        if not model.__sklearn_is_fitted__():
            readings, roads = model.prepare(history, graph, self.test_share, split)
            if not (np.fmin.reduce(readings.values) < np.fmax.reduce(readings.values)).any():
                raise InputError(
                    "No reading ever changes, so there is nothing to forecast. Check the columns."
                )
            rows, keys = readings.filled_rows(), Timeline.of(readings).keys(readings.time_index())
            marks = _marks(readings, rows)
            return TimeSteps(rows, keys[rows], readings, roads, marks=marks, columns=readings.columns)
        readings = model.align(history, split)
        if (start := model.timeline_.place(readings)) is None and not readings.complete:
            raise InputError(
                "Without times that compare with those of training, only the readings of all the sensors "
                "show which rows were trained on. Give each sensor a column, empty if it has no readings."
            )
        if graph is not None:
            note("A fitted model uses the graph that it holds, and not the one given.")
        note(f"The first {count(model.window, 'step')} served only as history.")
        rows = readings.filled_rows()
        rows = rows[rows >= model.window]
        keys = Timeline.of(readings).keys(start)
        return TimeSteps(rows, keys[rows], readings, marks=_marks(readings, rows))

    def split(self, data: TimeSteps) -> list[Split]:
        return [split_by_time(len(data), self.test_share)]

    def fit(
        self, model: TrafficForecaster, train: TimeSteps, validation: TimeSteps | None
    ) -> TrafficForecaster:
        return model.fit_readings(train.readings.spanning(train.rows), train.roads)

    def predict(self, model: TrafficForecaster, test: TimeSteps) -> Backtest:
        readings, origins = test.readings, _origins(model, test)
        steps = origins[:, None] + np.arange(1, model.horizon + 1)
        truth, forecasts = readings.values[steps], model.backtest(readings, origins)
        if not model.named_sensors_ and (constant := readings.constant_sensors()).any():
            numbers = examples(np.flatnonzero(constant) + 1)
            note(f"Columns that never change, left out of the scores: {numbers}.")
            truth[..., constant] = np.nan
        parts = {}
        # What the graph adds shows only beside a second model that never saw it.
        if test.roads is not None and test.roads.nnz:
            trained_rows = readings.filled_rows()[0] + np.arange(len(model.timeline_.row_hashes))
            plain = clone(model).fit_readings(readings.spanning(trained_rows))
            parts["without the graph"] = plain.backtest(readings, origins).forecast
        return Backtest(
            truth,
            forecasts.forecast,
            _naive_forecasts(model, readings, steps) | {"ridge": forecasts.ridge},
            parts,
            lower=forecasts.lower,
            upper=forecasts.upper,
            times=readings.times(steps[:, -1]),
            sensors=readings.sensors,
        )

    def score(
        self, model: TrafficForecaster, test: TimeSteps, predictions: Predictions, title: str
    ) -> Report:
        assert isinstance(predictions, Backtest)
        truth, horizon = predictions.truth, model.horizon
        metrics = [RMSE, MAE, _at_last_step(RMSE, horizon), _at_last_step(MAE, horizon)]
        report = compare(f"{title} at {count(truth.shape[2], 'sensor')}", predictions, metrics)
        held = float(((predictions.lower <= truth) & (truth <= predictions.upper))[~np.isnan(truth)].mean())
        report.notes += [
            f"The columns RMSE and MAE cover steps 1 to {horizon}.",
            f"The {model.coverage:.0%} interval contained {held:.1%} of the readings.",
        ]
        report.details |= {
            "origins": len(truth),
            "horizon": horizon,
            "pooled_steps": [1, horizon],
            "period": model.period_,
            "interval": {"coverage": model.coverage, "held": held},
            "rmse_by_step": [rmse(truth[:, step], predictions.model[:, step]) for step in range(horizon)],
        }
        return report

    def leading_cases(
        self, model: TrafficForecaster, test: TimeSteps, predictions: Predictions
    ) -> LeadingCases:
        assert isinstance(predictions, Backtest)
        truth, forecasts = predictions.truth[:, -1], predictions.model[:, -1]
        table = pd.DataFrame({"sensor": predictions.sensors})
        for name, said in ({"RMSE": predictions.model} | predictions.baselines).items():
            table[name] = [rmse(predictions.truth[..., at], said[..., at]) for at in table.index]
        worst = np.nan_to_num(abs(forecasts - truth), nan=-1).argmax(axis=0), table.index
        table["worst time"] = predictions.times[worst[0]]
        table["forecast"], table["observed"] = forecasts[worst], truth[worst]
        return LeadingCases(
            "The sensors with the largest errors, beside the RMSE of each baseline. The last columns show "
            f"the worst forecast that was made {count(model.horizon, 'step')} ahead.",
            table.dropna(subset="RMSE").sort_values("RMSE", ascending=False, kind="stable"),
        )

    def trained_keys(self, model: TrafficForecaster) -> Keys:
        return model.timeline_.keys(model.timeline_.start)


def _marks(readings: Readings, rows: Rows) -> np.ndarray | None:
    return None if readings.first_test is None else np.where(rows >= readings.first_test, "test", "train")


def _origins(model: TrafficForecaster, test: TimeSteps) -> Rows:
    origins = test.readings.origins(test.rows, model.window, model.horizon)
    if not len(origins):
        raise InputError(
            f"Too few rows: scoring needs {model.horizon} times in a row that were not trained on, after "
            f"{model.window} steps of history."
        )
    if len(origins) > (size := max(1, _MAX_FORECASTS // (model.horizon * len(model.sensors_)))):
        note(f"Forecasts were made from a sample of {size:,} of the {len(origins):,} times.")
        return np.sort(np.random.default_rng(0).choice(origins, size, replace=False))
    return origins


def _naive_forecasts(
    model: TrafficForecaster, readings: Readings, steps: np.ndarray
) -> dict[str, np.ndarray]:
    """Return the last value and, with a cycle, the latest one at the same phase (the seasonal naive one)."""
    latest = pd.DataFrame(readings.values).ffill().to_numpy()[steps[:, :1] - 1]
    means = model.restore(np.zeros(len(readings.sensors), np.float32))
    last = np.where(np.isnan(latest), means, latest).repeat(model.horizon, axis=1)
    if (period := model.period_) == 1:
        return {"last value": last}
    earlier = steps - period * (np.arange(model.horizon) // period + 1)
    repeated = np.where(earlier[..., None] < 0, np.nan, readings.values[earlier.clip(0)])
    name, step = f"{period} steps earlier", model.timeline_.step
    if isinstance(step, pd.Timedelta):
        name = _PERIOD_NAMES.get(step * period, name)
    elif period >= 24:
        name = "same time yesterday"
    return {"last value": last, name: np.where(np.isnan(repeated), last, repeated)}


def _at_last_step(metric: Metric, horizon: int) -> Metric:
    return Metric(
        f"{metric.name}_at_step_{horizon}",
        lambda truth, predicted: metric.function(truth[:, -1], predicted[:, -1]),
        higher_is_better=False,
    )
