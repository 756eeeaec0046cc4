import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import hoplearn as hl
from hoplearn.apps.traffic import seasonality
from hoplearn.apps.traffic.grid import as_readings
from hoplearn.apps.traffic.network import RoadConvolution
from hoplearn.apps.traffic.roads import closest_neighbors, join_roads
from hoplearn.apps.traffic.timeline import Timeline, shared_offset
from tests.apps.traffic.made_up import traffic

TABLE, ROADS = traffic(100)


@given(st.sets(st.integers(1, 98), max_size=30), st.randoms())
def test_absent_rows_become_gaps_in_any_order(absent, random):
    rows = [row for row in range(100) if row not in absent]
    random.shuffle(rows)
    expected = TABLE.to_numpy(np.float32, copy=True)
    expected[list(absent)] = np.nan
    np.testing.assert_array_equal(as_readings(TABLE.iloc[rows]).values, expected)


def test_jittered_times_go_to_the_nearest_step():
    jitter = pd.to_timedelta(np.random.default_rng(0).integers(-20, 20, 100), "s")
    readings = as_readings(TABLE.set_axis(TABLE.index + jitter))
    assert readings.times(np.arange(100)).equals(TABLE.index)


def test_a_day_keeps_its_clock_when_summer_time_starts():
    times = pd.date_range("2024-03-30", periods=100, freq="h", tz="Europe/Berlin")
    readings = as_readings(pd.DataFrame({"hour": times.hour}, times))
    known = ~np.isnan(readings.values[:, 0])
    np.testing.assert_array_equal(
        readings.values[known, 0], (readings.time_index() + np.flatnonzero(known)) % 24
    )
    assert readings.times(np.array([len(readings)]))[0] == times[-1] + pd.Timedelta(hours=1)


def test_a_leftover_index_does_not_reorder_rows():
    np.testing.assert_allclose(as_readings(TABLE.set_axis(range(100, 0, -1))).values, TABLE)


def test_a_stray_time_is_named():
    with pytest.raises(hl.InputError, match="jump from 1970-01-01"):
        as_readings(TABLE.set_axis([pd.Timestamp(0), *TABLE.index[1:]]))


@pytest.mark.parametrize("period", [7, 24, 50])
def test_the_cycle_is_found_in_the_data(period):
    values = traffic(max(200, 6 * period), period=period, dated=False)[0].to_numpy()
    assert seasonality.find_period(values - values.mean(axis=0)) == period


@pytest.mark.parametrize("period", [70, 140, 280, 286, 288])
def test_a_period_is_not_rounded_to_a_usual_one(period):
    random = np.random.default_rng(0)
    waves = np.sin(2 * np.pi * np.arange(6 * period)[:, None] / period + random.random(4))
    assert seasonality.find_period(waves + 0.1 * random.normal(size=waves.shape)) == period


@pytest.mark.parametrize("seed", range(8))
def test_three_noisy_cycles_are_not_rounded_either(seed):
    assert (
        abs(seasonality.find_period(traffic(420, period=140, seed=seed, dated=False)[0].to_numpy()) - 140)
        <= 2
    )


@pytest.mark.parametrize("seed", range(3))
def test_four_noisy_days_of_five_minute_steps(seed):
    assert seasonality.find_period(traffic(4 * 288, period=288, seed=seed)[0].to_numpy()) == 288


def test_a_week_of_days_has_the_day_as_its_period():
    values = traffic(24 * 7 * 8, dated=False)[0].to_numpy() - 38
    weekend = np.arange(len(values))[:, None] // 24 % 7 >= 5
    assert seasonality.find_period(np.where(weekend, 0.4 * values, values)) == 24


def test_noise_has_no_cycle():
    assert seasonality.find_period(np.random.default_rng(0).normal(size=(500, 20))) == 1
    assert seasonality.find_period(np.zeros((50, 2))) == 1


def test_a_profile_leaves_out_its_own_day_and_knows_weekends():
    weekend = (np.arange(24 * 28) // 24 % 7 >= 5).astype(np.float32)[:, None]
    profile, by_row = seasonality.seasonal_profile(weekend, 0, 24)
    assert profile[:120, 0, 0].max() < 0.1 < 0.9 < profile[120:, 0, 0].min()
    weekend[30] = 1
    np.testing.assert_allclose(seasonality.seasonal_profile(weekend, 0, 24)[1][30], by_row[30], atol=1e-3)


def test_a_graph_joins_by_id_and_a_bare_matrix_by_position():
    readings = as_readings(TABLE.iloc[:, ::-1])
    with hl.collect_notes() as notes:
        roads = closest_neighbors(
            join_roads(pd.concat([ROADS[:2], ROADS[:1].assign(source="x")]), readings, False)
        )
    assert roads.toarray()[4].tolist() == [0, 0, 0, 0.5, 0, 0.5]
    assert len(notes) == 2
    numbered = as_readings(TABLE.set_axis([5, 4, 3, 2, 1, 0], axis=1))
    assert join_roads(np.diag([1.0, 0, 0, 0, 0], 1), numbered, False).toarray()[0, 1] == 1
    near, far = join_roads(ROADS[:2].assign(distance=[1.0, 9]), readings, True).toarray()[4, [5, 3]]
    assert near > 3 * far


def test_the_convolution_is_a_weighted_mean_of_neighbours():
    roads = closest_neighbors(join_roads(ROADS.assign(weight=range(1, 7)), as_readings(TABLE), False))
    layer, features = RoadConvolution(roads), torch.randn(6, 2, 3)
    torch.nn.init.zeros_(layer.log_weights)
    expected = np.einsum("ab,bij->aij", roads.toarray(), features)
    np.testing.assert_allclose(layer([features] * 2, layer.weights())[..., 3:].detach(), expected, atol=1e-6)


def test_unnamed_columns_match_a_graph_that_counts_from_one():
    edges = pd.DataFrame({"source": [1, 2], "target": [2, 3]})
    roads = join_roads(edges, as_readings(np.ones((5, 3))), distances=False)
    assert roads.toarray().tolist() == [[0, 1, 0], [1, 0, 1], [0, 1, 0]]


@pytest.mark.parametrize(
    ("start", "stop", "offset"), [(0, 30, -20), (25, 40, 5), (56, 80, 36), (60, 80, None)]
)
def test_shared_rows_place_a_file(start, stop, offset):
    values = np.random.default_rng(0).integers(50, size=(80, 3)) + np.array([0, 0, np.nan])
    known, given = (Timeline.of(as_readings(part)).row_hashes for part in (values[20:60], values[start:stop]))
    assert shared_offset(known, given) == offset
    assert shared_offset(np.zeros(40), np.zeros(10)) is None
