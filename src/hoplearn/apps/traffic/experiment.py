"""Scoring forecasts on readings that come after the training data."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from hoplearn.apps.protocol import refitted
from hoplearn.apps.traffic.forecaster import TrafficForecaster
from hoplearn.apps.traffic.readings import Readings, as_readings
from hoplearn.core.errors import InputError, check_number
from hoplearn.core.memory import require_memory
from hoplearn.core.regression import error_scores
from hoplearn.core.report import Report, Scores
from hoplearn.gcn.held_out import remember, remembered

_MOST_FORECASTS = 20_000_000  # Origins x steps x sensors. Beyond that, origins are sampled.


class TrafficExperiment:
    """Readings whose last ``test_share`` is set aside."""

    def __init__(self, history: Any, graph: Any = None, test_share: float = 0.2) -> None:
        check_number("test_share (--test-share)", test_share, above=0, below=1)
        self.readings, self.graph, self.test_share = as_readings(history), graph, test_share
        self.answered = np.flatnonzero(~np.isnan(self.readings.values).all(axis=1))
        self.kept = int(len(self.answered) * (1 - test_share))

    def fit(self, model: TrafficForecaster) -> TrafficForecaster:
        """Train on the earlier readings."""
        model.check_settings()
        model.check_length(len(self.answered), self.test_share)
        return model.fit(self.readings.head(self.answered[self.kept]), self.graph)

    def report(self, model: TrafficForecaster) -> Report:
        """Score the later readings. A second model is trained without the graph, to show what it adds."""
        parts = {}
        if model.roads_.nnz:
            parts["without the graph"] = clone(model).fit(self.readings.head(self.answered[self.kept]))
        report = evaluate_forecasts(model, self.readings, parts)
        report.notes += model.notes_
        return remember(model, report)

    def finish(self, model: TrafficForecaster) -> TrafficForecaster:
        """Train again on all the readings."""
        return refitted(model, self.readings, self.graph)


def evaluate_forecasts(
    model: TrafficForecaster, history: Any = None, parts: dict[str, TrafficForecaster] | None = None
) -> Report:
    """Forecast from each row after the training data, beside the last value, yesterday's and a ridge.

    ``rmse`` and ``mae`` pool steps 1 to h; ``rmse_at_step_h`` and ``mae_at_step_h`` take the last alone.
    Without a history, the model's held-out scores are repeated.
    """
    model._check_fitted()
    if history is None:
        return remembered(model)
    readings, notes = model.align(history)
    origins, seen = _origins(model, readings)
    if seen and model.held_out_ is not None:
        return remembered(model, "The model was trained on all of these readings.")
    notes += ["These readings were in the training data, so the scores are too good."] * seen
    steps = origins[:, None] + np.arange(1, model.horizon + 1)
    require_memory(80 * steps.size * len(readings.sensors), "Scoring", "Score a shorter span of time.")
    truth = readings.values[steps]
    if np.isnan(truth).all():
        raise InputError("There are no readings to score the forecasts against.")
    forecasts = model.backtest(readings, origins)
    latest = pd.DataFrame(readings.values).ffill().to_numpy()[origins][:, None]
    baselines = {
        "last value": np.where(np.isnan(latest), model.centre_, latest).repeat(model.horizon, axis=1)
    }
    if (period := model.period_) > 1:
        earlier = steps - period * -(-np.arange(1, model.horizon + 1) // period)
        repeated = np.where(earlier[..., None] < 0, np.nan, readings.values[earlier.clip(0)])
        baselines[_cycle_name(model)] = np.where(np.isnan(repeated), baselines["last value"], repeated)
    baselines["ridge"] = forecasts.ridge
    others = {name: part.backtest(readings, origins).forecast for name, part in (parts or {}).items()}
    by_step = {
        name: [error_scores(truth[:, step], values[:, step]) for step in range(model.horizon)]
        for name, values in ({"hoplearn": forecasts.forecast} | others | baselines).items()
    }
    inside = ((forecasts.lower <= truth) & (truth <= forecasts.upper))[~np.isnan(truth)].mean()
    notes.insert(0, f"The {model.coverage:.0%} interval held {inside:.1%} of the readings.")
    notes.insert(0, f"The columns rmse and mae are pooled over steps 1 to {model.horizon}.")

    def scores(name: str, values: np.ndarray) -> Scores:
        last = {f"{key}_at_step_{model.horizon}": value for key, value in by_step[name][-1].items()}
        return error_scores(truth, values) | last

    which = "times" if seen else "unseen times"
    curves = {name: [step["rmse"] for step in rows] for name, rows in by_step.items()}
    return Report(
        f"Forecasts for {len(readings.sensors):,} sensors, from {len(origins):,} {which}",
        scores("hoplearn", forecasts.forecast),
        baselines={name: scores(name, values) for name, values in baselines.items()},
        parts={name: scores(name, values) for name, values in others.items()},
        details={
            "horizon": model.horizon,
            "pooled_steps": [1, model.horizon],
            "period": model.period_,
            "interval": {"coverage": model.coverage, "held": float(inside)},
            "rmse_by_step": curves["hoplearn"],
        },
        notes=notes,
        data={
            "rmse_by_step": pd.DataFrame(curves, index=range(1, model.horizon + 1)),
            "times": readings.times(steps[:, -1]),
            "sensors": readings.sensors,
            "observed": truth[:, -1],
            **{name: getattr(forecasts, name)[:, -1] for name in ("forecast", "lower", "upper")},
        },
    )


def _origins(model: TrafficForecaster, readings: Readings) -> tuple[np.ndarray, bool]:
    """Return the rows to forecast from, and whether the model was trained on what follows them."""
    origins = np.arange(model.window - 1, len(readings) - model.horizon)
    if not len(origins):
        raise InputError(
            f"Too few rows: scoring needs {model.window + model.horizon}, and there are {len(readings)}."
        )
    seen = False
    if (tick := model.place(readings)) is not None:
        new = (tick + origins + 1 >= model.span_[1]) | (tick + origins + model.horizon < model.span_[0])
        origins, seen = (origins[new], False) if new.any() else (origins, True)
    most = max(1, _MOST_FORECASTS // (model.horizon * len(readings.sensors)))
    return np.sort(np.random.default_rng(0).permutation(origins)[:most]), seen


def _cycle_name(model: TrafficForecaster) -> str:
    if isinstance(model.step_, pd.Timedelta):
        names = {pd.Timedelta(days=1): "same time yesterday", pd.Timedelta(days=7): "same day last week"}
        return names.get(model.step_ * model.period_, f"{model.period_} steps earlier")
    return "same time yesterday" if model.period_ >= 24 else f"{model.period_} steps earlier"
