import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist

from hoplearn.apps.delivery.batch import Trips
from hoplearn.apps.delivery.polishing import polish
from hoplearn.apps.delivery.routing import FULL, nearest_neighbour, path_cost, savings
from hoplearn.apps.delivery.view import _span


def instance(seed, count, heaviest=0.0, one_way=False):
    random = np.random.default_rng(seed)
    points = random.integers(0, 12, (count, 2))  # Some stops share a place.
    times = cdist(points, points) * (1 + one_way * random.random((count, count)))
    return times, np.append(0, heaviest * random.random(count - 1))


def start(count):
    return np.arange(count) > 0, 0, 0.0


def check(path, shares, waiting, place, load):
    assert path[0] == place and path[-1] == 0
    assert sorted(path[1:][path[1:] > 0]) == np.flatnonzero(waiting).tolist()
    assert shares.any() or (path[1:] == 0).sum() == 1
    for before, stop in itertools.pairwise(path):
        load = load + shares[stop] if stop else 0
        assert load <= FULL and (before or stop)


def shortest_tour(times):
    return min(
        path_cost(times, np.array([0, *order, 0])) for order in itertools.permutations(range(1, len(times)))
    )


def test_the_rules_by_hand():
    points = np.array([[0, 0], [1, 0], [10, 0], [10, 1.5]])
    times, shares = cdist(points, points), np.array([0, 0.5, 0.5, 0.5])
    assert nearest_neighbour(times, shares, *start(4)).tolist() == [0, 1, 2, 0, 3, 0]
    assert savings(times, shares, *start(4)).tolist() == [0, 1, 0, 2, 3, 0]


def test_demands_that_add_up_exactly_share_a_vehicle():
    times, _ = instance(0, 11)
    shares = np.append(0, np.full(10, 0.7 / 7))
    for rule in (nearest_neighbour, savings):
        assert len(rule(times, shares, *start(11))) == 12


@given(st.integers(0, 999), st.integers(2, 14), st.sampled_from([0, 0.3, 1]), st.booleans(), st.booleans())
def test_every_method_serves_each_stop_once_within_capacity(seed, count, heaviest, one_way, under_way):
    times, shares = instance(seed, count, heaviest, one_way)
    state = (np.arange(count) > 1, 1, shares[1]) if under_way else start(count)
    trip, random = Trips(1, count), np.random.default_rng(seed)
    trip.begin(0, times, shares, state)

    def at_random(graphs, masks):
        assert np.isfinite(graphs).all()
        return (masks * random.uniform(1, 2, masks.shape)).argmax(axis=1)

    costs, paths = trip.complete(at_random)
    assert costs[0] == pytest.approx(path_cost(times, paths[0]))
    for path in (nearest_neighbour(times, shares, *state), savings(times, shares, *state), paths[0]):
        check(path, shares, *state)
        polished = polish(times, shares, path, state[2])
        check(polished, shares, *state)
        assert path_cost(times, polished) <= path_cost(times, path)


@pytest.mark.parametrize("seed", range(4))
def test_the_bound_and_polishing_meet_the_exact_optimum(seed):
    times, shares = instance(seed, 8)
    best, trip = shortest_tour(times), Trips(1, 8)
    trip.begin(0, times, shares)
    assert 0.9 * best <= trip.estimates[0] * trip.legs[0] <= best * 1.0001
    assert path_cost(times, polish(times, shares, np.array([*range(8), 0]))) == pytest.approx(best)


@given(st.integers(0, 999), st.integers(1, 160))
def test_the_spanning_tree_equals_scipys(seed, count):
    random = np.random.default_rng(seed)
    points, tolls = random.random((count, 2)), random.normal(0, 0.1, count).astype(np.float32)
    between = cdist(points, points).astype(np.float32)
    cost = _span(between, tolls, np.zeros(count, np.int32), np.empty((2, count), np.float32))
    tree = minimum_spanning_tree(np.triu(between + tolls + tolls[:, None] + 5.0, 1))
    assert cost == pytest.approx(tree.sum() - 5 * (count - 1), abs=2e-3)


def test_the_view_does_not_depend_on_units_or_the_order_of_stops():
    points = np.random.default_rng(0).random((9, 2))
    order, trips = np.array([0, 3, 1, 2, 8, 7, 6, 5, 4]), Trips(2, 9)
    trips.begin(0, cdist(points, points), np.zeros(9), ((np.arange(9) != 0) & (np.arange(9) != 3), 3, 0))
    trips.begin(1, 1024 * cdist(points[order], points[order]), np.zeros(9), (np.arange(9) > 1, 1, 0))
    np.testing.assert_allclose(trips.graphs[0], trips.graphs[1], atol=1e-3)
    assert trips.choices[0, 1:8].tolist() == order[trips.choices[1, 1:8]].tolist()
