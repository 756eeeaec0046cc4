from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hoplearn as hl
from hoplearn.rl.bandits import linucb
from tests.saved.makers import bandits as makers


def coin_flips(seed, rows=600, rate=0.5, n_arms=2, context="numbers", in_turn=False):
    random = np.random.default_rng(seed)
    contexts = {
        "numbers": random.normal(size=(rows, 20)),
        "category": pd.DataFrame({"device": random.choice(["phone", "desk"], rows)}),
        "none": None,
    }[context]
    arms = np.arange(rows) % n_arms if in_turn else random.integers(n_arms, size=rows)
    return hl.Log(contexts, arms, random.random(rows) < rate)


def fitted(log):
    return hl.LinUCB().fit(log.contexts, log.arms, log.rewards, log.times)


def recognised(bandit, log):
    return hl.evaluate_policy(bandit, log).details["trained_on_rows"]


def cannot_tell(bandit, log):
    return any("cannot always tell" in note for note in hl.evaluate_policy(bandit, log).notes)


@pytest.mark.parametrize("context", ["numbers", "category", "none"])
def test_coin_flips_less_the_first_name_no_winner(context):
    log = coin_flips(0, context=context)
    report = hl.evaluate_policy(fitted(log), log[1:])
    assert report.verdict == "No winner can be named, as the model was trained on these rounds."
    assert recognised(fitted(log[:400]), log[200:]) == 200


def test_rounds_with_their_own_contexts_are_recognised_in_any_order():
    log = coin_flips(0)
    assert recognised(fitted(log[:400]), log[np.random.default_rng(0).permutation(600)]) == 400


@pytest.mark.parametrize(
    "kind",
    [
        {"context": "category", "rate": 0.01},
        {"context": "none", "rate": 0.002},
        {"context": "none", "rate": 0.01, "in_turn": True},
        {"context": "none", "rate": 0.02, "n_arms": 1},
    ],
)
def test_a_new_log_of_repeating_rounds_is_new_and_a_slice_is_not(kind):
    old, new = (coin_flips(seed, 20_000, **kind) for seed in (0, 1))
    bandit = fitted(old)
    assert (recognised(bandit, new), recognised(bandit, old[5000:15_000])) == (0, 10_000)
    assert not cannot_tell(bandit, new)


def test_equal_rounds_on_one_day_are_counted():
    log = coin_flips(0, context="category")
    log.times = pd.date_range("2024-01-01", periods=6).repeat(100)
    assert recognised(fitted(log[:450]), log[np.random.default_rng(0).permutation(600)]) == 450


def test_single_updates_are_recognised_after_features_were_added():
    log, bandit = coin_flips(0, 100), hl.LinUCB()
    for context, arm, reward in zip(log.contexts.to_numpy(), log.arms, log.rewards, strict=True):
        bandit.update(context, arm, reward)
    assert recognised(bandit, log[::-2]) == 50
    named, bandit = hl.Log(log.contexts.add_prefix("x"), log.arms, log.rewards), hl.LinUCB()
    bandit.update_many(named.contexts, named.arms, named.rewards)
    bandit.update({"late": 1.0}, "new", 0)
    assert recognised(bandit, named) == 100


def test_a_bandit_that_learns_for_ever_forgets_and_says_so(monkeypatch):
    monkeypatch.setattr(linucb, "MAX_REMEMBERED_ROUNDS", 100)
    log = coin_flips(0)
    bandit = fitted(log[:300])
    assert recognised(bandit, log) == 300
    for context, arm, reward in zip(log.contexts.to_numpy(), log.arms, log.rewards, strict=True):
        bandit.update(context, arm, reward)
    assert 90 <= len(bandit.row_keys_) <= 100
    assert cannot_tell(bandit, log)


def test_a_bandit_of_format_1_knows_its_log_at_the_start_of_another(tmp_path):
    hl.load(Path(makers.__file__).parents[1] / "format-1/linucb.hop").save(tmp_path / "b.hop")
    bandit, log = hl.load(tmp_path / "b.hop"), hl.Log(*makers.log())
    assert recognised(bandit, log[np.arange(150) % 120]) == 120
    assert cannot_tell(bandit, log[1:])
