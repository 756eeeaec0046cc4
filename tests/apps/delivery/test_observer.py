import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist

import hoplearn as hl
from hoplearn.apps.delivery import Delivery
from hoplearn.apps.delivery.batch import RandomDeliveries, Trips
from hoplearn.apps.delivery.environment import UnderWay
from hoplearn.apps.delivery.features import Column
from hoplearn.apps.delivery.fleet import Vehicle
from hoplearn.apps.delivery.held_karp import _span, held_karp
from hoplearn.apps.delivery.routes import Routes
from hoplearn.apps.delivery.savings import path_cost
from hoplearn.apps.delivery.stops import Stops
from hoplearn.apps.delivery.trip import Trip, by_savings, nearest_neighbour
from hoplearn.rl.rollout import BatchPolicy, rollout


def town(count):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(100 * random.random((count, 2)), columns=["x", "y"])
    return frame.assign(demand=[0, *random.integers(1, 25, count - 1)])


def tiny(data, steps):
    return hl.DQN(hidden=16, batch_size=32, random_state=0).fit("delivery", steps, data=data, capacity=80)


def test_training_never_sees_the_users_map_and_resumes_exactly():
    resumed = tiny(town(16).assign(x=np.arange(16)), 4_500).fit("delivery", 6_000, resume=True)
    np.testing.assert_equal(tiny(town(16), 6_000)._run.best.policy.network, resumed._run.best.policy.network)
    with pytest.raises(hl.InputError, match="environment that it began in"):
        resumed.fit("delivery", 7_000, resume=True, data=town(40))
    with pytest.raises(hl.InputError, match="target return does not apply"):
        hl.DQN().fit("delivery", target_return=0)


def test_the_bound_on_a_line_is_its_length():
    places = np.float32([1, 2, 4, 7])
    relaxed = held_karp(np.abs(places[:, None] - places), places, 9 - places)
    assert relaxed.bound == pytest.approx(9, abs=0.01)
    assert (relaxed.first_share.argmax(), relaxed.last_share.argmax()) == (0, 3)


@pytest.mark.parametrize("seed", range(4))
def test_the_bound_is_just_below_the_exact_optimum(seed):
    points, trips = np.random.default_rng(seed).integers(0, 12, (8, 2)), Trips.empty(1, 8)
    trips.begin(0, times := cdist(points, points), np.zeros(8), None)
    best = min(path_cost(times, np.array([0, *order, 0])) for order in itertools.permutations(range(1, 8)))
    assert 0.9 * best <= trips.estimates[0] * trips.legs[0] <= best * 1.0001


@given(st.integers(0, 999), st.integers(1, 160))
def test_the_spanning_tree_equals_scipys(seed, count):
    random = np.random.default_rng(seed)
    points, penalties = random.random((count, 2)), random.normal(0, 0.1, count).astype(np.float32)
    between = cdist(points, points).astype(np.float32)
    cost = _span(between, penalties, np.zeros(count, np.int32), np.empty((2, count), np.float32))
    tree = minimum_spanning_tree(np.triu(between + penalties + penalties[:, None] + 5.0, 1))
    assert cost == pytest.approx(tree.sum() - 5 * (count - 1), abs=2e-3)


def test_features_do_not_depend_on_units_or_the_order_of_stops():
    points, stops = np.random.default_rng(0).random((9, 2)), np.arange(9)
    order, trips = np.array([0, 3, 1, 2, 8, 7, 6, 5, 4]), Trips.empty(2, 9)
    trips.begin(0, cdist(points, points), np.zeros(9), UnderWay((stops != 0) & (stops != 3), 3, 0))
    trips.begin(1, 1024 * cdist(points[order], points[order]), np.zeros(9), UnderWay(stops > 1, 1, 0))
    np.testing.assert_allclose(trips.graphs[0], trips.graphs[1], atol=1e-3)
    assert trips.choices[0, 1:8].tolist() == order[trips.choices[1, 1:8]].tolist()


def test_features_by_hand():
    places, trips = np.array([0.0, 2, 5]), Trips.empty(1, 3)
    trips.begin(0, np.abs(places[:, None] - places), np.array([0, 0.7, 0.6]), None)
    depot, near, _ = trips.graphs[0, :3]
    time = 2 / trips.legs[0]
    assert trips.choices[0, :4].tolist() == [-1, 1, 2, -1]
    assert (depot[Column.IS_DEPOT], near[Column.IS_DEPOT], near[Column.LAST_VEHICLE]) == (1, 0, 0)
    assert near[Column.TIME] == pytest.approx(time / np.sqrt(1 + time / 2))
    assert near[[Column.DEMAND, Column.FITTING_SHARE]] == pytest.approx([2.1, 0])


def test_a_validation_score_is_the_percentage_gained_on_savings():
    copies = RandomDeliveries(Delivery().stops, 1, training=False)
    nearest = BatchPolicy(lambda _, masks: masks[:, 1].astype(int), lambda *_: copies)
    played = rollout(Delivery(), nearest, 1, 0)
    copies.start(np.arange(1), copies.arrays["seeds"].copy())
    times, shares, waiting = (copies.arrays[name][0].copy() for name in ("times", "shares", "waiting"))
    count = 1 + waiting.sum()
    stops = Stops(
        pd.RangeIndex(count), None, shares[:count], (Vehicle(capacity=1),), "plane", times[:count, :count]
    )
    ours, theirs = (rule(Trip(Routes(stops))).cost for rule in (nearest_neighbour, by_savings))
    assert played.scores[0] == pytest.approx(100 * (1 - ours / theirs), abs=3)
