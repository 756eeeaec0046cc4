from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from sklearn.base import clone

import hoplearn as hl
from hoplearn.apps.traffic.seasonality import find_period
from hoplearn.apps.traffic.task import TrafficTask
from hoplearn.evaluation.keys import is_known
from hoplearn.evaluation.protocol import run
from tests.apps.traffic.made_up import traffic

TABLE, ROADS = traffic(800)
ZONED = TABLE.tz_localize("Etc/GMT+8")


def quick(**settings):
    return hl.TrafficForecaster(**{"hidden": 8, "layers": 1, "epochs": 1, "random_state": 0} | settings)


def train_and_score(model, history, graph=None):
    task = TrafficTask()
    result = run(task, model, task.dataset(model, history, graph), refit=False)
    return result.model, result.report


@pytest.fixture(scope="module")
def scored():
    return train_and_score(quick(hidden=24, epochs=5), TABLE, ROADS)


@pytest.fixture(scope="module")
def zoned():
    return quick().fit(ZONED[100:400])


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
    assert "cover steps 1 to 3" in " ".join(report.notes)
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
    first, second = (train_and_score(quick(), table)[0] for table in (TABLE[:200], changed))
    pd.testing.assert_frame_equal(first.predict(TABLE), second.predict(TABLE))


def test_without_timestamps_any_history_finds_its_place_in_the_day(undated):
    values = TABLE.to_numpy()
    assert undated.period_ == 24
    expected = undated.predict(values[:707])
    for history in (values[451:707], values[601:707], pd.DataFrame(values)[695:707]):
        np.testing.assert_allclose(undated.predict(history), expected, atol=1e-3)
    np.testing.assert_allclose(undated.predict(values[695:707]), expected, atol=2)  # A step out, at worst.


def test_only_new_readings_are_scored(undated):
    assert hl.evaluate(undated, TABLE.to_numpy()).details["origins"] == 298
    stretches = np.r_[300:360, 20:80]
    for rows in (slice(0, 300), slice(100, 115), stretches):
        assert "too optimistic" in " ".join(hl.evaluate(undated, TABLE.to_numpy()[rows]).notes)


DISGUISES = {
    "as it was": lambda table: table,
    "newest first": lambda table: table[::-1],
    "two sensors in UTC, rounded": lambda table: table[["s4", "s1"]].tz_convert("UTC").round(),
    "one sensor an hour away": lambda table: table[["s2"]].tz_convert("Etc/GMT+9"),
    "one sensor without its zone": lambda table: table[["s2"]].tz_localize(None),
    "in UTC, without saying so": lambda table: table.tz_convert(None),
    "without times": lambda table: table.reset_index(drop=True),
    "without times, and corrected": lambda table: (
        table.to_numpy() + (np.arange(len(table)) % 15 == 14)[:, None]
    ),
}


@pytest.mark.parametrize("disguise", DISGUISES)
@given(st.integers(50, 380))
@example(86)  # The first row in common is a corrected one.
def test_no_forecast_of_a_training_row_is_scored(zoned, disguise, start):
    task = TrafficTask()
    data = task.dataset(zoned, DISGUISES[disguise](ZONED[start:440]))
    seen, rows = is_known(data.keys(), task.trained_keys(zoned)), start + data.rows
    assert seen[(rows >= 100) & (rows < 400)].all()
    assert not seen[rows > 400].any()


def test_some_sensors_without_times_are_forecast_but_not_scored(zoned):
    history = TABLE[["s1", "s2"]].reset_index(drop=True)
    assert zoned.predict(history).shape == (3, 6)
    with pytest.raises(hl.InputError, match="Give each sensor a column"):
        hl.evaluate(zoned, history)


def test_unseen_rows_keep_the_history_before_them(zoned):
    report = hl.evaluate(zoned, ZONED[300:410])
    np.testing.assert_allclose(report.predictions.truth[:, 0], TABLE[400:408])
    np.testing.assert_allclose(report.predictions.model[0], zoned.predict(ZONED[:400]), atol=1e-3)
    with pytest.raises(hl.InputError, match="3 times in a row that were not trained on"):
        hl.evaluate(zoned, ZONED[300:402])


def test_times_are_taken_as_written_and_another_zone_is_noted(zoned):
    with hl.collect_notes() as notes:
        expected = zoned.predict(ZONED[:500])
        assert not notes
        np.testing.assert_array_equal(zoned.predict(TABLE[:500].tz_localize("Etc/GMT+7")), expected)
    assert "another zone" in notes[0]


def test_the_order_of_sensors_changes_nothing():
    first, second = (quick().fit(table, ROADS) for table in (TABLE[:100], TABLE[99::-1].iloc[:, ::-1]))
    pd.testing.assert_frame_equal(first.predict(TABLE), second.predict(TABLE).iloc[:, ::-1], rtol=1e-6)


def test_constants_are_not_scored():
    padded, plain = TABLE[:100].assign(lanes=2), hl.evaluate(quick(), TABLE[:100])
    assert hl.evaluate(quick(), padded).metrics == pytest.approx(plain.metrics)
    model, report = hl.train(quick(), padded.to_numpy())
    assert report.baselines["last value"] == pytest.approx(plain.baselines["last value"])
    assert model.predict(padded.to_numpy()).shape == (3, 7)


def test_a_format_1_file_keeps_its_scores_rows_and_columns():
    model = hl.load(Path(__file__).parents[2] / "saved/format-1/traffic-command.hop")
    table = traffic(420, sensors=5)[0]
    assert model.columns_["value"] == ["mph"]
    assert hl.evaluate(model).metrics["rmse"] == pytest.approx(3.4884, abs=1e-4)
    assert hl.evaluate(model, table).details["scored_rows"] == 60
    assert hl.evaluate(model, table.mask(table > 66, -1).to_numpy()).details["scored_rows"] == 60


def test_counts_with_gaps_and_a_dead_sensor():
    random = np.random.default_rng(0)
    counts = pd.DataFrame(random.poisson((TABLE - 45).clip(0) * [0.1, 1, 10, 100, 1, 1]), TABLE.index)
    counts = counts.mask(random.random(counts.shape) < 0.15).drop(counts.index[100:140]).assign(dead=np.nan)
    model, report = hl.train(quick(epochs=3), counts)
    assert report.metrics["rmse"] < 0.7 * report.baselines["last value"]["rmse"]
    assert "without any reading: 'dead'" in report.notes[0]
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
        (TABLE, None, {"hidden": None}, "hidden must be a whole number"),
        (TABLE, None, {"learning_rate": None}, "learning_rate must be a finite number"),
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


@pytest.mark.parametrize(
    ("period", "rows"),
    [(288, 700), (288, 1000), (288, 1152), (288, 1714), (70, 1371), (140, 1371), (280, 1371)],
)
def test_the_day_in_los_angeles_has_its_exact_steps(shared, period, rows):
    speeds = pd.read_csv(shared / "data/los-loop/los_speed.csv").to_numpy()[:rows]
    resampled = speeds[np.arange(0, rows - 1, 288 / period).round().astype(int)]
    assert find_period((resampled - speeds.mean(axis=0)) / speeds.std(axis=0)) == period


def test_los_angeles(shared):
    history, roads = (
        hl.read_series(shared / "data/los-loop/los_speed.csv"),
        shared / "data/los-loop/los_adj.csv",
    )
    model = hl.TrafficForecaster(epochs=1, random_state=0).fit(history[:1612], hl.read_graph(roads))
    report = hl.evaluate(model, history)
    assert model.period_ == 288
    assert report.metrics["rmse"] < 4.95 < 5.5 < report.baselines["last value"]["rmse"]
