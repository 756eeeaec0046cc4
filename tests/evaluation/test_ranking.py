import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import f1_score

from hoplearn.evaluation.intervals import Intervals
from hoplearn.evaluation.ranking import best_threshold
from hoplearn.evaluation.targets import encode_labels


def test_a_rare_class_is_scored_by_its_ranking_whatever_its_name():
    targets = encode_labels(["fraud"] * 2 + ["ok"] * 38, 40)
    risk = np.array([0.4, 0.1, 0.3] + [0.01] * 37)
    scores = {
        one.name: one.function(targets.values, np.column_stack([risk, 1 - risk])) for one in targets.metrics()
    }
    assert next(iter(scores)) == "average_precision"
    assert scores["average_precision"] == pytest.approx((1 + 2 / 3) / 2)
    assert (scores["precision_at_budget"], scores["recall_at_budget"], scores["lift"]) == (0.5, 0.5, 10)


def test_a_constant_score_has_no_lift():
    targets = encode_labels([1] * 3 + [0] * 97, 100)
    (lift,) = (one for one in targets.metrics() if one.name == "lift")
    assert lift.function(targets.values, np.full((100, 2), 0.5)) == pytest.approx(1)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.booleans(), st.integers(0, 5)), min_size=1, max_size=20))
def test_no_threshold_has_a_better_f1(rows):
    hits, scores = (np.array(column) for column in zip((True, 3), *rows, strict=True))
    best = max(f1_score(hits, scores >= cut) for cut in set(scores))
    assert f1_score(hits, scores >= best_threshold(hits, scores)) == pytest.approx(best)


def test_intervals_hold_small_and_large_values_alike():
    rng = np.random.default_rng(0)
    predicted = rng.uniform(1, 100, 8000)
    truth = predicted * rng.lognormal(0, 0.3, 8000)
    bounds = Intervals.fit(predicted[:4000], truth[:4000]).around(predicted[4000:])
    held = bounds["lower"].le(truth[4000:]) & bounds["upper"].ge(truth[4000:])
    assert held.groupby(predicted[4000:] > 50).mean().between(0.87, 0.93).all()
