import numpy as np
import pandas as pd
import pytest

import hoplearn as hl
from hoplearn.apps.delivery import Delivery
from hoplearn.apps.delivery.batch import RandomDeliveries, Trips
from hoplearn.apps.delivery.features import Column
from hoplearn.apps.delivery.held_karp import held_karp
from hoplearn.apps.delivery.routing import nearest_neighbour, path_cost, savings
from hoplearn.rl.rollout import BatchPolicy, rollout


def town(count):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(100 * random.random((count, 2)), columns=["x", "y"])
    return frame.assign(demand=[0, *random.integers(1, 25, count - 1)])


def tiny(data, steps):
    return hl.DQN(hidden=16, batch_size=32, random_state=0).fit("delivery", steps, data=data, capacity=80)


def test_training_never_sees_the_users_map_and_resumes_exactly():
    resumed = tiny(town(16).assign(x=np.arange(16)), 4_500).fit("delivery", 6_000, resume=True)
    np.testing.assert_equal(tiny(town(16), 6_000)._best.policy.network, resumed._best.policy.network)
    with pytest.raises(hl.InputError, match="environment that it began in"):
        resumed.fit("delivery", 7_000, resume=True, data=town(40))
    with pytest.raises(hl.InputError, match="takes no target"):
        hl.DQN().fit("delivery", target_return=0)


def test_the_bound_on_a_line_is_its_length():
    places = np.float32([1, 2, 4, 7])
    relaxed = held_karp(np.abs(places[:, None] - places), places, 9 - places)
    assert relaxed.bound == pytest.approx(9, abs=0.01)
    assert (relaxed.first_share.argmax(), relaxed.last_share.argmax()) == (0, 3)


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
    problem = *(copies.arrays[name][0] for name in ("times", "shares", "waiting")), 0, 0.0
    ours, theirs = (path_cost(problem[0], rule(*problem)) for rule in (nearest_neighbour, savings))
    assert played.scores[0] == pytest.approx(100 * (1 - ours / theirs), abs=3)
