"""The traffic forecaster: a ridge regression, corrected by a network that convolves over the roads."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch
from numpy.typing import ArrayLike

from hoplearn.apps.traffic import seasonality
from hoplearn.apps.traffic.grid import Readings, as_readings
from hoplearn.apps.traffic.network import TrafficNetwork, Windows
from hoplearn.apps.traffic.roads import closest_neighbors, join_roads
from hoplearn.apps.traffic.timeline import Timeline
from hoplearn.apps.traffic.training import Trainer
from hoplearn.core.errors import InputError, check_choice, check_count, check_number
from hoplearn.core.memory import require_memory
from hoplearn.core.model import Model, fitting
from hoplearn.core.notes import collect_notes, note
from hoplearn.core.seeds import RandomState
from hoplearn.core.wording import examples
from hoplearn.evaluation.ranges import TrainingRanges
from hoplearn.evaluation.scaling import Standardizer
from hoplearn.gcn.devices import running
from hoplearn.gcn.settings import check_settings, shared_seed
from hoplearn.gcn.training import rebuild_network, weights_of
from hoplearn.graph.operators import id_order, reordered

#: Horizon x sensor: a DataFrame for a history that is one.
Forecast: TypeAlias = pd.DataFrame | np.ndarray

_VALIDATION_SHARE = 0.15
_SHARED_VARIANCE = 0.25  # Of the typical sensor, added to each one's, so that no unit is near zero.


class Forecasts(NamedTuple):
    """Origins x steps x sensors, in the readings' units."""

    forecast: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    ridge: np.ndarray


@dataclass(repr=False, eq=False)
class TrafficForecaster(Model):
    """Forecast every sensor's next readings, with an interval.

    A ridge regression forecasts from a sensor's last ``window`` readings, its neighbours' and its seasonal
    profile. A residual network corrects it, with two graph convolutions that learn a weight for each road.
    The last 15% of the history chooses the epoch, weighs the correction and calibrates the interval, and is
    then trained on too.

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
        A reading that stands for a gap, such as 0 or -1, in training and afterwards. Wild readings, such
        as 65535 among speeds, are gaps anyway.
    hidden, layers, epochs, learning_rate
        Of the network. An epoch has 400 steps at most; by default they make three to six passes.
    random_state, n_jobs, device, verbose
        As for every model.

    Attributes
    ----------
    sensors_ : pandas.Index
    period_ : int
    shrinkage_ : float
        The weight of the network's correction, from 0 to 1.
    history_ : pandas.DataFrame
        The network's loss and validation score by epoch.
    validation_score_ : float
        Minus the RMSE on the last 15%, pooled over the steps.

    Examples
    --------
    >>> history = np.sin(np.arange(200)[:, None] * np.pi / 12 + np.arange(3))
    >>> TrafficForecaster(horizon=2, epochs=2).fit(history, graph=np.ones((3, 3))).predict(history).shape
    (2, 3)
    """

    kind = "traffic"
    default_grid = {"window": [12, 24], "hidden": [48, 96], "learning_rate": [0.004, 0.008, 0.016]}
    # All but the sensors, the timeline and the ranges have their sensors in `sensor_order_`.
    _saved = (
        *("sensors_", "named_sensors_", "timeline_", "sensor_order_", "roads_", "standardizer_"),
        *("non_negative_", "period_", "seasonal_profile_", "weights_", "shrinkage_", "conformal_scale_"),
        *("ranges_", "history_", "validation_score_"),
    )

    horizon: int = 3
    window: int = 12
    period: int | None = None
    coverage: float = 0.9
    distances: bool = False
    missing: float | None = None
    hidden: int = 48
    layers: int = 3
    epochs: int | None = None
    learning_rate: float = 0.008
    random_state: RandomState = None
    n_jobs: int | None = None
    device: str | None = None
    verbose: bool = False

    @fitting
    def fit(self, history: object, graph: object = None) -> Self:
        """Learn from time x sensor readings, with NaN in the gaps, and the road graph.

        A DataFrame may have timestamps, and may be long. Its constant columns are not sensors. A graph joins
        the sensors by id, and an adjacency matrix without names by position. Rows that a split marks
        as test are left out.
        """
        readings, roads = self.prepare(history, graph)
        if readings.first_test is not None:
            readings = readings.spanning(np.arange(readings.first_test))
        return self.fit_readings(readings, roads)

    def prepare(
        self, history: object, graph: object, test_share: float = 0, split: ArrayLike | None = None
    ) -> tuple[Readings, sp.csr_array]:
        """Check the settings and the arguments of `fit`; return the sensors' readings and their roads."""
        self._check_settings()
        readings = as_readings(history, self.missing, split=split)
        if readings.first_test is None:
            self._check_length(len(readings.filled_rows()), test_share)
        elif readings.first_test == 0:
            raise InputError("The split marks every row as test. Mark the earlier rows as train.")
        if readings.named and (calendar := readings.calendar_columns()).any():
            note(f"Columns that follow the calendar, left out: {examples(readings.sensors[calendar], 12)}.")
            readings = readings.with_columns(~calendar)
        readings = readings.without_wild(readings.wild_cells())
        roads, constant = join_roads(graph, readings, self.distances), readings.constant_sensors()
        if len(dead := readings.sensors[np.isnan(readings.values).all(axis=0)]):
            note(f"Sensors without any reading: {examples(dead)}.")
        if readings.named and constant.any():  # Without names, the positions of the others must not move.
            note(f"Columns that never change, left out: {examples(readings.sensors[constant], 12)}.")
            kept = np.flatnonzero(~constant)
            readings, roads = readings.with_columns(kept), roads[kept][:, kept]
        return readings, roads

    @fitting
    def fit_readings(self, readings: Readings, roads: sp.csr_array | None = None) -> Self:
        """Like `fit`, for what `prepare` returns."""
        self._check_settings()
        require_memory(80 * readings.values.size, "Training on these readings", "Use a shorter span of time.")
        rows = readings.filled_rows()
        early, late = np.split(rows, [-max(int(_VALIDATION_SHARE * len(rows)), self.horizon + 2)])
        origins, validation = (readings.origins(part, self.window, self.horizon) for part in (early, late))
        if not len(origins) or not len(validation):
            raise InputError("Too few rows: the readings are too few, or lie too far apart, to train on.")
        self.sensors_, self.named_sensors_, self.columns_ = readings.sensors, readings.named, readings.columns
        self.timeline_, self.sensor_order_ = Timeline.of(readings), id_order(readings.sensors)
        roads = join_roads(None, readings, self.distances) if roads is None else roads
        self.roads_ = closest_neighbors(reordered(roads, self.sensor_order_))
        self.standardizer_ = _fit_standardizer(readings.values[:, self.sensor_order_], late[0])
        columns = zip(self.sensors_.astype(str), readings.values.T, strict=True)
        self.ranges_: TrainingRanges | None = TrainingRanges.fit(columns, tail=0)
        self.non_negative_ = bool(np.nanmin(readings.values) >= 0)
        values = self._standardize(readings.values)
        self.period_ = self._choose_period(values[: late[0]])
        with running(self.device, self.n_jobs, shared_seed(self.random_state)) as device:
            self._network = self._new_network().to(device)
            trainer = self._trainer(values, late[0], device)
            trainer.fit_ridge(origins)
            epochs = self.epochs or trainer.default_epochs(origins)
            history = trainer.train(origins, validation, epochs, self.learning_rate, self.verbose)
            self.shrinkage_, self.conformal_scale_, error = trainer.calibrate(validation)
            # The latest readings say most about what comes next, so they count twice.
            origins = np.append(readings.origins(rows, self.window, self.horizon), validation)
            trainer = self._trainer(values, len(values), device)
            trainer.catch_up(origins, history.best_epoch, self.learning_rate, self.verbose)
        self.weights_ = weights_of(self._network.cpu())
        self.history_, self.validation_score_ = history.to_frame(), -error
        return self

    def summary(self) -> dict[str, object]:
        return {
            "sensors": self.sensors_.astype(str).tolist(),
            "time_step": str(self.timeline_.step),
            "steps_per_cycle": self.period_,
            "validation_score": self.validation_score_,
        }

    def predict(self, history: object) -> Forecast:
        """Return horizon x sensor: the readings that follow ``history``, as a DataFrame if it is one."""
        return self.predict_interval(history)[0]

    def predict_interval(self, history: object) -> tuple[Forecast, Forecast, Forecast]:
        """Return the forecast and the lower and upper ends of its interval, each like `predict`."""
        with collect_notes(self.verbose):
            readings = self.align(history)
            if np.isnan(readings.values[-self.window :]).all():
                raise InputError(
                    f"There is no reading in the last {self.window} steps. Delete the empty rows at the end."
                )
            forecasts = self.backtest(readings, np.array([len(readings) - 1]))
        parts = forecasts.forecast[0], forecasts.lower[0], forecasts.upper[0]
        if not isinstance(history, pd.DataFrame | pd.Series):
            return parts
        times = readings.times(len(readings) + np.arange(self.horizon))
        forecast, lower, upper = (pd.DataFrame(part, times, readings.sensors) for part in parts)
        return forecast, lower, upper

    def forecast(self, history: object) -> pd.DataFrame:
        """Return a row per step and sensor: time, step, sensor, forecast, lower and upper."""
        table = history if isinstance(history, pd.DataFrame | pd.Series) else pd.DataFrame(history)
        forecast, lower, upper = map(pd.DataFrame, self.predict_interval(table))
        steps, sensors = np.indices(forecast.shape).reshape(2, -1)
        places = {"time": forecast.index[steps], "step": steps + 1, "sensor": forecast.columns[sensors]}
        parts = {"forecast": forecast, "lower": lower, "upper": upper}
        return pd.DataFrame(places | {name: part.to_numpy().ravel() for name, part in parts.items()})

    def align(self, history: object, split: ArrayLike | None = None) -> Readings:
        """Return a history on this model's grid of time, with its sensors, and without wild readings."""
        self._check_fitted()
        readings = as_readings(history, self.missing, self.timeline_.step, split)
        if len(readings) < self.window:
            raise InputError(
                f"Too few rows: a forecast looks back {self.window} steps, and there are {len(readings)}."
            )
        readings, ranges = readings.for_sensors(self.sensors_, self.named_sensors_), self.ranges_
        if ranges is None:  # Format 1 did not record them.
            return readings
        (low, high), wild = ranges.limits.T, np.zeros(readings.values.shape, bool)
        for at in np.flatnonzero(((readings.values < low) | (readings.values > high)).any(axis=0)).tolist():
            wild[:, at] = ranges.find_wild(at, readings.values[:, at])
        readings = readings.without_wild(wild)
        latest = readings.values[-self.window :]
        unusual = np.flatnonzero(~((low <= latest) & (latest <= high)).all(axis=0))
        ranges.check((ranges.names[at], latest[:, at]) for at in unusual)
        return readings

    def backtest(self, readings: Readings, origins: np.ndarray) -> Forecasts:
        """Forecast from each of the ascending rows `origins`, with the readings up to that row."""
        start, profile, stop = self.timeline_.place(readings), self.seasonal_profile_, origins[-1] + 1
        if start is not None:
            start += self.timeline_.zone_shift(readings)
        else:
            first = max(0, stop - 7 * len(profile))
            start = seasonality.match_phase(self._standardize(readings.values[first:stop]), profile) - first
            if self.period_ > 1:
                note("The time of day was estimated by matching the readings to the seasonal profile.")
        first = max(0, origins[0] + 1 - 2 * self.window)
        values = self._standardize(readings.values[first:stop])
        profile = profile[np.arange(start + first, start + stop + self.horizon) % len(profile)]
        # One forecast is done before a second thread would have started.
        with running(self.device, 1 if len(origins) == 1 else self.n_jobs) as device:
            windows = Windows(values, profile, start + first, self.period_, self.window, device)
            outputs = self._network.to(device).predict(windows, origins - first)
        forecast, scale = outputs.ridge + self.shrinkage_ * outputs.correction, self.conformal_scale_[:, None]
        parts = forecast, forecast - scale * outputs.below, forecast + scale * outputs.above, outputs.ridge
        return Forecasts._make(map(self.restore, parts))

    def restore(self, values: np.ndarray) -> np.ndarray:
        """Turn the network's standardised values into readings, in the order of `sensors_`."""
        readings = self.standardizer_.inverse_transform(values)[..., np.argsort(self.sensor_order_)]
        return readings.clip(0) if self.non_negative_ else readings

    def _standardize(self, readings: np.ndarray) -> np.ndarray:
        return self.standardizer_.transform(readings[:, self.sensor_order_])

    @cached_property
    def _network(self) -> TrafficNetwork:
        return rebuild_network(self._new_network, self.weights_)

    def _new_network(self) -> TrafficNetwork:
        return TrafficNetwork(self.roads_, self.window, self.horizon, self.hidden, self.layers)

    def _trainer(self, values: np.ndarray, n_known: int, device: torch.device) -> Trainer:
        """Return a trainer whose seasonal profile comes from the first `n_known` rows alone."""
        start = self.timeline_.start
        self.seasonal_profile_, by_row = seasonality.seasonal_profile(values[:n_known], start, self.period_)
        later = np.arange(start + n_known, start + len(values) + self.horizon) % len(self.seasonal_profile_)
        profile = np.concatenate([by_row, self.seasonal_profile_[later]])
        windows = Windows(values, profile, start, self.period_, self.window, device)
        return Trainer(self._network, windows, 1 / self.standardizer_.scales, self.coverage)

    def _choose_period(self, values: np.ndarray) -> int:
        step = self.timeline_.step
        period = self.period or (seasonality.period_of(step) if isinstance(step, pd.Timedelta) else None)
        if period is None:
            period = seasonality.find_period(values)
            if period > 1:
                note(f"The readings seem to repeat every {period:,} steps. Change that with --period.")
        if 1.5 * period <= len(values):
            return period
        note(f"There are too few readings to learn a cycle of {period:,} steps.")
        return 1

    def _check_settings(self) -> None:
        check_settings(self)
        for name in ("horizon", "window"):
            check_count(name, getattr(self, name), at_most=2048)
        for name in ("hidden", "layers"):  # Unlike other models, this one has no default for None.
            check_count(name, getattr(self, name))
        check_number("learning_rate", self.learning_rate)
        check_number("coverage", self.coverage, above=0, below=1)
        check_choice("distances", self.distances, (False, True))
        if self.missing is not None:
            check_number("missing", self.missing)
        if self.period is not None:
            check_count("period", self.period)

    def _check_length(self, rows: int, test_share: float) -> None:
        needed = (self.window + 3 * self.horizon + 15) / (1 - test_share)
        needed = math.ceil(max(needed, self.horizon / test_share) + 1 if test_share else needed)
        if rows < needed:
            raise InputError(
                f"Too few rows: {rows:,} times with readings, where a window of {self.window} and a horizon "
                f"of {self.horizon} need {needed:,}. Rows must be times, and columns sensors."
            )


def _fit_standardizer(values: np.ndarray, n_known: int) -> Standardizer:
    """Standardise each sensor by its first rows. One without readings there is centred on its later ones."""
    early = pd.DataFrame(values[:n_known], dtype=np.float64)
    centers, deviations = early.mean().fillna(pd.DataFrame(values).mean()), early.std().fillna(0).to_numpy()
    typical = np.median(deviations[deviations > 0]) if deviations.any() else 1.0
    scales = 1 / np.sqrt(deviations**2 + _SHARED_VARIANCE * typical**2)
    return Standardizer(centers.fillna(centers.mean()).to_numpy(np.float32), scales.astype(np.float32))
