import numpy as np
import pytest

import hoplearn as hl
from hoplearn.rl.bandits.off_policy import doubly_robust, replay, value_metrics


def scores(rewards, evidence):
    return [metric.function(rewards, evidence) for metric in value_metrics(0, 1)]


def test_estimates_by_hand():
    weights, rewards = np.array([2.0, 0, 4, 0]), np.array([1.0, 1, 0, 0])
    value, _, _, size = scores(rewards, replay(weights, rewards))
    assert (value, size) == pytest.approx((1 / 3, 36 / 20))
    value, *_ = scores(rewards, doubly_robust(weights, np.full(4, 0.5), rewards - 0.25))
    assert value == pytest.approx(0.5 + (1.5 - 1) / 4)


def test_no_clicks_give_a_wide_interval_and_no_matches_the_widest():
    rewards = np.zeros(3000)
    _, low, high, _ = scores(rewards, replay(30.0 * (np.arange(3000) < 100), rewards))
    assert low == 0 and 0.025 < high < 0.05  # The exact binomial limit is 0.036.
    assert scores(rewards, replay(np.zeros(3000), rewards)) == [0, 0, 1, 0]


def test_what_the_log_never_tried_widens_the_interval():
    half, rewards = np.arange(10_000) % 2, np.full(10_000, 0.5)
    _, low, high, _ = scores(rewards, doubly_robust(1.0 * half, rewards, 0 * rewards))
    assert low < 0.27 and high > 0.73


def simulate(seed, rate, skew, told, rows=1500):
    random = np.random.default_rng(seed)
    contexts = random.normal(size=(rows, 2))
    means = 2 * rate / (1 + np.exp(contexts @ random.normal(size=(2, 4))))
    chances = np.exp(skew * contexts @ random.normal(size=(2, 4)))
    chances /= chances.sum(axis=1, keepdims=True)
    arms = (chances.cumsum(axis=1)[:, :-1] < random.random((rows, 1))).sum(axis=1)
    shown = np.arange(rows), arms
    return hl.Log(contexts, arms, random.random(rows) < means[shown], chances[shown] if told else None), means


@pytest.mark.parametrize(("rate", "skew", "told"), [(0.3, 1, True), (0.3, 0, False), (0.005, 0, True)])
def test_intervals_cover_the_truth(rate, skew, told):
    covered = []
    for seed in range(40):
        log, means = simulate(seed, rate, skew, told)
        early, late = log[:1050], log[1050:]
        bandit = hl.LinUCB().fit(early.contexts, early.arms, early.rewards)
        scores, chosen = hl.evaluate_policy(bandit, late).metrics, bandit.predict(late.contexts)
        covered.append(scores["low"] <= means[np.arange(-len(chosen), 0), chosen].mean() <= scores["high"])
    assert np.mean(covered) >= 0.9


@pytest.mark.parametrize(
    ("skew", "told", "method"),
    [(1, True, "doubly robust"), (0, False, "replay"), (1, False, "doubly robust, estimated propensities")],
)
def test_the_method_suits_the_log(skew, told, method):
    bandit, report = hl.train(hl.LinUCB(), simulate(1, 0.3, skew, told)[0])
    assert report.details["method"] == method
    for again in (report, hl.evaluate(bandit), hl.evaluate(bandit, simulate(1, 0.3, skew, told, 900)[0])):
        assert any("nothing but the logged context" in note for note in again.notes) != told


def test_rare_clicks_seldom_name_a_winner_among_equal_arms():
    verdicts = []
    for seed in range(40):
        random = np.random.default_rng(seed)
        arms, clicks = random.integers(20, size=3000), random.random(3000) < 0.01
        verdicts.append(hl.evaluate(hl.LinUCB(), random.normal(size=(3000, 2)), arms, clicks).verdict)
    assert sum("beats" in verdict for verdict in verdicts) <= 2


def test_a_withdrawn_arm_is_not_chosen():
    arms = np.append(np.arange(700) % 3, np.random.default_rng(0).integers(2, size=300))
    report = hl.evaluate(hl.LinUCB(), None, arms, arms / 2)
    assert report.metrics["value"] == pytest.approx(0.5)
    assert any("not available: '2'" in note for note in report.notes)
