import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import hoplearn as hl
from hoplearn.apps.traffic import TrafficExperiment, evaluate_forecasts
from tests.apps.traffic.made_up import traffic

TABLE, ROADS = traffic(800)


def quick(**settings):
    return hl.TrafficForecaster(**{"hidden": 8, "layers": 1, "epochs": 1, "random_state": 0} | settings)


@pytest.fixture(scope="module")
def scored():
    experiment = TrafficExperiment(TABLE, ROADS)
    model = experiment.fit(quick(hidden=24, epochs=5))
    return model, experiment.report(model)


@pytest.fixture(scope="module")
def undated():
    return quick().fit(TABLE[:500].to_numpy(), graph=np.roll(np.eye(6), 1, axis=1))


def test_the_graph_helps_and_the_baselines_lose(scored):
    report = scored[1]
    assert list(report.baselines) == ["last value", "same time yesterday", "ridge"]
    assert report.metrics["rmse"] < 0.95 * report.parts["without the graph"]["rmse"]
    assert report.metrics["rmse"] < 0.95 * min(scores["rmse"] for scores in report.baselines.values())
    assert 0.84 < report.details["interval"]["held"] < 0.95


def test_errors_are_given_at_the_last_step_and_pooled(scored):
    model, report = scored
    errors = np.stack([model.predict(TABLE[:end]) - TABLE[end : end + 3] for end in range(640, 798)])
    assert report.metrics["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)), rel=1e-4)
    assert report.metrics["rmse_at_step_3"] == pytest.approx(np.sqrt(np.mean(errors[:, 2] ** 2)), rel=1e-4)
    assert "pooled over steps 1 to 3" in report.notes[0]
    for name, lag in (("last value", 3), ("same time yesterday", 24)):
        expected = TABLE.diff(lag)[642:].abs().to_numpy().mean()
        assert report.baselines[name]["mae_at_step_3"] == pytest.approx(expected, rel=1e-4)


def test_a_forecast_carries_on_the_times_and_follows_the_ids(scored):
    forecast, lower, upper = scored[0].predict_interval(TABLE[:700])
    assert forecast.index.equals(TABLE.index[700:703])
    assert ((lower < forecast) & (forecast < upper)).all(axis=None)
    long = TABLE[688:700].stack().rename_axis(["time", "sensor"]).rename("speed").reset_index()
    for history in (TABLE.iloc[688:700, ::-1].assign(other=1), long.sample(frac=1, random_state=0)):
        pd.testing.assert_frame_equal(scored[0].predict(history), forecast)


def test_later_readings_change_nothing_in_training():
    changed = pd.concat([TABLE[:160], TABLE[160:200] * 3])
    first, second = (TrafficExperiment(table, ROADS).fit(quick()) for table in (TABLE[:200], changed))
    pd.testing.assert_frame_equal(first.predict(TABLE), second.predict(TABLE))


def test_without_timestamps_any_history_finds_its_place_in_the_day(undated):
    values = TABLE.to_numpy()
    assert undated.period_ == 24
    expected = undated.predict(values[:707])
    for history in (values[451:707], values[601:707], pd.DataFrame(values)[695:707]):
        np.testing.assert_allclose(undated.predict(history), expected, atol=1e-3)
    np.testing.assert_allclose(undated.predict(values[695:707]), expected, atol=2)  # A step out, at worst.


def test_only_new_readings_are_scored(undated):
    assert "from 298 unseen times" in evaluate_forecasts(undated, TABLE.to_numpy()).title
    for rows in (slice(0, 300), slice(100, 200)):
        assert "too good" in evaluate_forecasts(undated, TABLE[rows].to_numpy()).notes[-1]


def test_counts_with_gaps_and_a_dead_sensor():
    random = np.random.default_rng(0)
    counts = pd.DataFrame(random.poisson((TABLE - 45).clip(0) * [0.1, 1, 10, 100, 1, 1]), TABLE.index)
    counts = counts.mask(random.random(counts.shape) < 0.15).drop(counts.index[100:140]).assign(dead=np.nan)
    experiment = TrafficExperiment(counts)
    model = experiment.fit(quick(epochs=3))
    report = experiment.report(model)
    assert report.metrics["rmse"] < 0.7 * report.baselines["last value"]["rmse"]
    assert "without any reading: 'dead'" in report.notes[-1]
    assert (model.forecast(counts.iloc[:, 1:])[["forecast", "lower"]] >= 0).all(axis=None)


def test_a_reading_that_stands_for_a_gap_is_remembered():
    gaps = TABLE[:100].mask(TABLE[:100] > 60)
    marked, plain = quick(missing=-1).fit(gaps.fillna(-1)), quick().fit(gaps)
    pd.testing.assert_frame_equal(marked.predict(gaps.fillna(-1)), plain.predict(gaps))


@pytest.mark.parametrize("values", [np.zeros((40, 2)), np.arange(40.0) - 20])
def test_the_shortest_and_dullest_series(values):
    assert np.isfinite(quick().fit(values).predict_interval(values)).all()


def test_saved_equals_loaded(scored, undated, tmp_path):
    for model, history in ((scored[0], TABLE), (undated, TABLE.to_numpy())):
        model.save(tmp_path / "traffic.hop")
        loaded = hl.load(tmp_path / "traffic.hop")
        pd.testing.assert_frame_equal(loaded.forecast(history), model.forecast(history))
        assert clone(loaded).get_params() == model.get_params()


@pytest.mark.parametrize(
    ("history", "graph", "settings", "message"),
    [
        (TABLE[:30], None, {}, "Too few rows: 30"),
        (TABLE, ROADS + "x", {}, "No sensor is in the graph"),
        (TABLE, np.ones((5, 5)), {}, "5 rows and no names"),
        (TABLE.replace(TABLE.iloc[4, 1], np.inf), None, {}, "reads inf"),
        ([["a", "b"]], None, {}, "table of numbers"),
        (TABLE, None, {"horizon": 0}, "horizon must be at least 1"),
        (TABLE, None, {"coverage": 90}, "coverage must be below 1"),
    ],
)
def test_bad_training_input_is_named(history, graph, settings, message):
    with pytest.raises(hl.InputError, match=message):
        quick(**settings).fit(history, graph)


@pytest.mark.parametrize(
    ("history", "message"),
    [
        (TABLE[:5], "looks back 12 steps"),
        (TABLE.add_prefix("x"), "are not the model's"),
        (TABLE[::2], "Resample them"),
        (TABLE * np.nan, "no reading in the last 12"),
    ],
)
def test_a_bad_history_is_named(scored, history, message):
    with pytest.raises(hl.InputError, match=message):
        scored[0].predict(history)


def test_los_angeles(shared):
    history, roads = (
        hl.read_series(shared / "data/los-loop/los_speed.csv"),
        shared / "data/los-loop/los_adj.csv",
    )
    model = TrafficExperiment(history, hl.read_graph(roads)).fit(
        hl.TrafficForecaster(epochs=1, random_state=0)
    )
    report = evaluate_forecasts(model, history)
    assert model.period_ == 288
    assert report.metrics["rmse"] < 4.95 < 5.5 < report.baselines["last value"]["rmse"]
