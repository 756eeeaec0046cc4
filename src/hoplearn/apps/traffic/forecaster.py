"""The traffic forecaster: graph convolution over a window of readings, beside each sensor's usual day."""

import math
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import torch

from hoplearn.apps.traffic import cycles
from hoplearn.apps.traffic.fitting import Trainer, run
from hoplearn.apps.traffic.network import TrafficNetwork, Windows
from hoplearn.apps.traffic.readings import Readings, as_readings, join_roads, select_sensors, shared_offset
from hoplearn.core.errors import InputError, check_choice, check_count, check_number
from hoplearn.core.memory import require_memory
from hoplearn.core.model import Model
from hoplearn.core.progress import announce
from hoplearn.core.seeds import RandomState
from hoplearn.core.wording import examples
from hoplearn.gcn.devices import running
from hoplearn.gcn.settings import check_settings, shared_seed
from hoplearn.gcn.training import load_weights, weights_of

_VALIDATION_SHARE = 0.15
_SHARED_VARIANCE = 0.25  # Of the typical sensor, added to each one's, so that no unit is near zero.


class Forecasts(NamedTuple):
    """Origins x steps x sensors, in the readings' units."""

    forecast: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    ridge: np.ndarray


class TrafficForecaster(Model):
    """Forecast every sensor's next readings, with an interval.

    Each sensor's last ``window`` readings and its usual values at that time of day go through residual
    layers. Two graph convolutions, with a learned weight for each road, bring in its neighbours. The result
    corrects a ridge regression. The last 15% of the history chooses the epoch and calibrates the interval,
    and is then trained on too.

    Parameters
    ----------
    horizon
        Steps to forecast.
    window
        Steps that a forecast looks back.
    period
        Steps in a day, or in another cycle; 1 for none. By default from the timestamps, or found in the data.
    coverage
        The share of readings that the interval should hold.
    distances
        Whether the graph's weights are lengths, so that a small one means close.
    missing
        A reading that stands for a gap, such as 0 or -1, in training and afterwards.
    hidden, layers, epochs, learning_rate
        Of the network. An epoch has 400 steps at most; by default there are enough for six passes.
    columns
        The training file's column names by role, which the commands look for first in later files.
    random_state, n_jobs, device, verbose
        As for every model.

    Attributes
    ----------
    sensors_ : pandas.Index
    period_ : int
    validation_score_ : float
        Minus the RMSE on the last 15%, pooled over the steps.

    Examples
    --------
    >>> history = np.sin(np.arange(200)[:, None] * np.pi / 12 + np.arange(3))
    >>> TrafficForecaster(horizon=2, epochs=2).fit(history, graph=np.ones((3, 3))).predict(history).shape
    (2, 3)
    """

    kind = "traffic"
    default_grid = {"window": [12, 24], "hidden": [48, 96], "learning_rate": [0.002, 0.004, 0.008]}
    _saved = (
        *("sensors_", "named_", "step_", "period_", "span_", "fingerprints_", "roads_"),
        *("centre_", "scale_", "floor_", "usual_", "network_", "trust_", "widening_"),
        *("validation_score_", "held_out_"),
    )

    def __init__(
        self,
        horizon: int = 3,
        window: int = 12,
        period: int | None = None,
        coverage: float = 0.9,
        distances: bool = False,
        missing: float | None = None,
        hidden: int = 48,
        layers: int = 3,
        epochs: int | None = None,
        learning_rate: float = 0.004,
        columns: dict[str, list[str]] | None = None,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        device: str | None = None,
        verbose: bool = False,
    ) -> None:
        self.horizon = horizon
        self.window = window
        self.period = period
        self.coverage = coverage
        self.distances = distances
        self.missing = missing
        self.hidden = hidden
        self.layers = layers
        self.epochs = epochs
        self.learning_rate = learning_rate
        self.columns = columns
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device
        self.verbose = verbose

    def fit(self, history: Any, graph: Any = None) -> Self:
        """Learn from time x sensor readings, with NaN in the gaps, and the road graph.

        A DataFrame may have timestamps, and may be long. A graph joins the sensors by id, and an adjacency
        matrix without names by position.
        """
        self.check_settings()
        readings = as_readings(history).without(self.missing)
        cut = self._check_rows(readings)
        roads, notes = join_roads(graph, readings, self.distances)
        dead = readings.sensors[np.isnan(readings.values).all(axis=0)]
        self.notes_ = notes + [f"Sensors without any reading: {examples(dead)}."] * bool(len(dead))
        self.sensors_, self.named_, self.roads_ = readings.sensors, readings.named, roads
        self.step_, self.span_ = readings.step, (readings.tick, readings.tick + len(readings))
        self.fingerprints_ = readings.fingerprints()
        self._fit_scale(readings.values[:cut], readings.values)
        values = (readings.values - self.centre_) / self.scale_
        from_clock = cycles.period_of(readings.step) if readings.dated else None
        period = self.period or from_clock or cycles.find_period(values[:cut])
        self.period_ = period if 1.5 * period <= cut else 1
        with running(self.device, self.n_jobs, shared_seed(self.random_state)) as device:
            self.network_ = self._new_network().to(device)
            trainer = self._trainer(values, cut, device)
            origins, validation = trainer.origins(0, cut), trainer.origins(cut, len(values))
            if not len(origins) or not len(validation):
                raise InputError("Too few rows: the readings lie too far apart to train on.")
            trainer.fit_ridge(origins)
            epochs = self.epochs or trainer.usual_epochs(origins)
            learning = trainer.train(origins, validation, epochs, self.learning_rate, self.verbose)
            self.trust_, self.widening_, error = trainer.calibrate(validation)
            # The latest readings say most about what comes next.
            trainer = self._trainer(values, len(values), device)
            epochs = max(1, learning.best_epoch // 3)
            trainer.train(trainer.origins(0, len(values)), None, epochs, self.learning_rate / 3, self.verbose)
        self.network_.cpu()
        self.history_, self.validation_score_ = learning.to_frame(), -error
        self.held_out_: dict[str, Any] | None = None
        return self

    def predict(self, history: Any) -> Any:
        """Return horizon x sensor: the readings that follow ``history``, as a DataFrame if it is one."""
        return self.predict_interval(history)[0]

    def predict_interval(self, history: Any) -> tuple[Any, Any, Any]:
        """Return the forecast and the lower and upper ends of its interval, each like `predict`."""
        readings, notes = self.align(history)
        if np.isnan(readings.values[-self.window :]).all():
            raise InputError(
                f"There is no reading in the last {self.window} steps. Delete the empty rows at the end."
            )
        announce("\n".join(notes), self.verbose and bool(notes))
        forecasts = self.backtest(readings, np.array([len(readings) - 1]))
        parts = forecasts.forecast[0], forecasts.lower[0], forecasts.upper[0]
        if not isinstance(history, pd.DataFrame | pd.Series):
            return parts
        times = readings.times(len(readings) + np.arange(self.horizon))
        forecast, lower, upper = (pd.DataFrame(part, times, readings.sensors) for part in parts)
        return forecast, lower, upper

    def forecast(self, history: Any) -> pd.DataFrame:
        """Return a row a step and sensor: time, step, sensor, forecast, lower and upper."""
        table = history if isinstance(history, pd.DataFrame | pd.Series) else pd.DataFrame(history)
        parts = self.predict_interval(table)
        times, sensors = parts[0].index, parts[0].columns
        steps = np.arange(len(times)).repeat(len(sensors))
        places = {"time": times[steps], "step": steps + 1, "sensor": np.tile(sensors.to_numpy(), len(times))}
        names = ("forecast", "lower", "upper")
        return pd.DataFrame(
            places | {name: part.to_numpy().ravel() for name, part in zip(names, parts, strict=True)}
        )

    def align(self, history: Any) -> tuple[Readings, list[str]]:
        """Return a history on this model's grid and sensors, with notes on the sensors that did not match."""
        self._check_fitted()
        readings, notes = select_sensors(
            as_readings(history, self.step_).without(self.missing), self.sensors_, self.named_
        )
        if len(readings) < self.window:
            raise InputError(
                f"Too few rows: a forecast looks back {self.window} steps, and there are {len(readings)}."
            )
        return readings, notes

    def place(self, readings: Readings) -> int | None:
        """Return the first row's tick on the clock of the training data, if the readings show it.

        Timestamps show it, as do rows in common with the training data.
        """
        if readings.dated and isinstance(self.step_, pd.Timedelta):
            return readings.tick
        if (offset := shared_offset(self.fingerprints_, readings.fingerprints())) is not None:
            return self.span_[0] + offset
        # Rows numbered from 0 or 1 may be any file's; other numbers carry on those of the training data.
        numbered = not readings.dated and readings.step == self.step_ and readings.start not in (0, 1)
        return readings.tick if numbered else None

    def backtest(self, readings: Readings, origins: np.ndarray) -> Forecasts:
        """Forecast from each of the ascending rows ``origins``, with the readings up to that row."""
        tick, cycle = self.place(readings), len(self.usual_)
        if tick is None:
            recent = slice(max(0, origins[-1] + 1 - 7 * cycle), origins[-1] + 1)
            tick = (
                cycles.match_phase((readings.values[recent] - self.centre_) / self.scale_, self.usual_)
                - recent.start
            )
        first = max(0, origins[0] + 1 - 2 * self.window)
        values = (readings.values[first : origins[-1] + 1] - self.centre_) / self.scale_
        usual = self.usual_[(tick + first + np.arange(len(values) + self.horizon)) % cycle]
        # One forecast is done before a second thread would have started.
        with running(self.device, 1 if len(origins) == 1 else self.n_jobs) as device:
            windows = Windows(values, usual, tick + first, self.period_, self.window, device)
            outputs = run(self.network_.to(device), windows, origins - first)
            forecast, reach, ridge = (output.movedim(-3, -1).cpu().numpy() for output in outputs)
        forecast = ridge + self.trust_ * (forecast - ridge)
        below, above = reach * self.widening_[:, None]
        parts = forecast, forecast - below, forecast + above, ridge
        return Forecasts(*(np.maximum(self.centre_ + self.scale_ * part, self.floor_) for part in parts))

    def check_settings(self) -> None:
        """Raise `InputError` for a parameter that is out of range."""
        check_settings(self)
        for name in ("horizon", "window"):
            check_count(name, getattr(self, name), at_most=2048)
        check_number("coverage", self.coverage, above=0, below=1)
        check_choice("distances", self.distances, (False, True))
        if self.missing is not None:
            check_number("missing", self.missing)
        if self.period is not None:
            check_count("period", self.period)

    def check_length(self, rows: int, test_share: float = 0.0) -> None:
        """Raise `InputError` unless this many rows are enough to train on, with a share held out."""
        needed = (self.window + 3 * self.horizon + 15) / (1 - test_share)
        needed = math.ceil(max(needed, self.horizon / test_share) + 1 if test_share else needed)
        if rows < needed:
            raise InputError(
                f"Too few rows: {rows:,} times with readings, where a window of {self.window} and a horizon "
                f"of {self.horizon} need {needed:,}. Rows must be times, and columns sensors."
            )

    def _check_rows(self, readings: Readings) -> int:
        """Return the first row of the validation part, which has its share of the rows with readings."""
        answered = np.flatnonzero(~np.isnan(readings.values).all(axis=1))
        self.check_length(len(answered))
        require_memory(80 * readings.values.size, "Training on these readings", "Use a shorter span of time.")
        return int(answered[-max(int(_VALIDATION_SHARE * len(answered)), self.horizon + 2)])

    def _fit_scale(self, training: np.ndarray, everything: np.ndarray) -> None:
        table, later = pd.DataFrame(training).astype(np.float64), pd.DataFrame(everything)
        centre = table.mean().fillna(later.mean())
        spread = table.std().fillna(0).to_numpy()
        typical = float(np.median(spread[spread > 0])) if spread.any() else 1.0
        self.centre_ = centre.fillna(centre.mean()).to_numpy(np.float32)
        self.scale_ = np.sqrt(spread**2 + typical**2 * _SHARED_VARIANCE).astype(np.float32)
        self.floor_ = 0.0 if np.nanmin(everything) >= 0 else -np.inf

    def _new_network(self) -> TrafficNetwork:
        return TrafficNetwork(self.roads_, self.window, self.horizon, self.hidden, self.layers)

    def _trainer(self, values: np.ndarray, known: int, device: torch.device) -> Trainer:
        """Return a trainer whose usual values come from the first ``known`` rows alone."""
        tick = self.span_[0]
        self.usual_, by_row = cycles.usual_values(values[:known], tick, self.period_)
        later = self.usual_[(tick + np.arange(known, len(values) + self.horizon)) % len(self.usual_)]
        windows = Windows(values, np.concatenate([by_row, later]), tick, self.period_, self.window, device)
        return Trainer(self.network_, windows, self.scale_, self.coverage)

    def _state(self) -> dict[str, Any]:
        floor = None if np.isinf(self.floor_) else self.floor_
        return super()._state() | {"network_": weights_of(self.network_), "floor_": floor}

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        self.floor_ = -np.inf if state["floor_"] is None else state["floor_"]
        with running(seed=0):
            self.network_ = self._new_network()
        load_weights(self.network_, state["network_"])
