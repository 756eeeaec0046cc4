import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from hoplearn.apps.delivery.environment import UnderWay
from hoplearn.apps.delivery.local_search import local_search
from hoplearn.apps.delivery.observer import drive
from hoplearn.apps.delivery.routing import FULL, nearest_neighbour, path_cost, savings
from hoplearn.apps.delivery.stops import Stops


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
    random = np.random.default_rng(seed)

    def at_random(graphs, masks):
        assert np.isfinite(graphs).all()
        return (masks * random.uniform(1, 2, masks.shape)).argmax(axis=1)

    stops = Stops(
        pd.RangeIndex(count), np.zeros((count, 2)), shares, 1 if heaviest else np.inf, given_times=times
    )
    driven = drive(at_random, stops, UnderWay(*state))
    for path in (nearest_neighbour(times, shares, *state), savings(times, shares, *state), driven):
        check(path, shares, *state)
        polished = local_search(times, shares, path, state[2])
        check(polished, shares, *state)
        assert path_cost(times, polished) <= path_cost(times, path)


@pytest.mark.parametrize("seed", range(4))
def test_local_search_meets_the_exact_optimum(seed):
    times, shares = instance(seed, 8)
    best = shortest_tour(times)
    assert path_cost(times, local_search(times, shares, np.array([*range(8), 0]))) == pytest.approx(best)
