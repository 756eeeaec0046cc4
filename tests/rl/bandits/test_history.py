from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hoplearn as hl
from hoplearn.rl.bandits import history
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
    return any("cannot recognise" in note for note in hl.evaluate_policy(bandit, log).notes)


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
        {"context": "none", "rate": 0.02, "n_arms": 1},
    ],
)
def test_a_new_log_of_repeating_rounds_is_new_and_a_slice_is_not(kind):
    old, new = (coin_flips(seed, 20_000, **kind) for seed in (0, 1))
    bandit = fitted(old)
    assert (recognised(bandit, new), recognised(bandit, old[5000:15_000])) == (0, 10_000)
    assert not cannot_tell(bandit, new)


def test_a_round_at_a_new_time_is_new_though_it_equals_an_old_one():
    log = coin_flips(0, 6000)[np.r_[:2000, 7, 2000:5000, 9, 5000:5998]]
    log.times = pd.date_range("2024-01-01", periods=6000, freq="min")
    assert recognised(fitted(log[:4000]), log[3000:]) == 1000


def test_equal_rounds_on_one_day_are_counted():
    log = coin_flips(0, context="category")
    log.times = pd.date_range("2024-01-01", periods=6).repeat(100)
    assert recognised(fitted(log[:450]), log[np.random.default_rng(0).permutation(600)]) == 450


@pytest.mark.parametrize("per_time", [None, 1, 100])
def test_an_export_with_rounded_contexts_is_recognised(per_time):
    log = coin_flips(0)
    if per_time:
        log.times = pd.date_range("2024-01-01", periods=600 // per_time).repeat(per_time)
    bandit = fitted(log[:450])
    log.contexts = log.contexts.round(6 if per_time == 100 else 1)
    assert recognised(bandit, log) == 450
    assert recognised(bandit, log[450:]) == 0
    if per_time:
        assert 448 <= recognised(bandit, log[np.random.default_rng(0).permutation(600)]) <= 450


def test_equal_rounds_marked_test_are_not_taken_for_those_marked_train():
    log = coin_flips(0, context="category")
    log.times = pd.date_range("2024-01-01", periods=6).repeat(100)
    _, report = hl.train(hl.LinUCB(), log, split=["test", "train", "train"] * 200)
    assert report.details["scored_rows"] == 200


def test_a_very_regular_log_is_not_taken_for_an_old_one():
    old, new = (coin_flips(seed, 20_000, 0.01, context="none", in_turn=True) for seed in (0, 1))
    assert recognised(fitted(old), new) == 0
    assert cannot_tell(fitted(old), new)
    assert "noise" in hl.train(hl.LinUCB(), old)[1].verdict


@pytest.mark.parametrize("context", ["numbers", "category", "none"])
def test_training_on_a_log_that_was_pasted_twice_names_no_winner(context):
    _, report = hl.train(hl.LinUCB(), coin_flips(0, context=context)[np.arange(1200) % 600])
    assert report.details["trained_on_rows"] == 360
    assert report.verdict.startswith("No winner can be named")


def test_more_columns_other_spellings_and_codes_as_numbers_hide_no_round():
    log = coin_flips(0)
    contexts = log.contexts.add_prefix("x").assign(zone=np.arange(600) % 7, town=["a", None] * 300)
    bandit = hl.LinUCB().fit(contexts.astype({"zone": str}).fillna(""), log.arms, log.rewards)
    other = contexts.rename(columns=str.upper).assign(late=1).iloc[:, ::-1]
    report = hl.evaluate_policy(bandit, hl.Log(other, log.arms.astype(str), log.rewards))
    assert report.details["trained_on_rows"] == 600
    assert "Context that this bandit does not use: 'late'." in report.notes


def test_batches_are_recognised_and_single_updates_name_no_winner():
    log, together, singly = coin_flips(0), hl.LinUCB(), hl.LinUCB()
    for part in (log[:200], log[200:400]):
        together.update_many(part.contexts, part.arms, part.rewards)
    assert recognised(together, log[::-1]) == 400
    for context, arm, reward in zip(log.contexts.to_numpy(), log.arms, log.rewards, strict=True):
        singly.update(context, arm, reward)
    assert cannot_tell(singly, log)
    assert hl.evaluate(singly, log).verdict.startswith("No winner can be named")


def test_a_bandit_that_learns_for_ever_forgets_and_says_so(monkeypatch):
    monkeypatch.setattr(history, "MAX_KEYS", 100)
    log = coin_flips(0)
    bandit = fitted(log[:300])
    assert not cannot_tell(bandit, log)
    bandit.update_many(log.contexts[300:400], log.arms[300:400], log.rewards[300:400])
    assert recognised(bandit, log) == 100
    assert cannot_tell(bandit, log)


@pytest.mark.parametrize("saved", [True, False], ids=["format 1", "a regular log"])
def test_a_log_without_keys_is_recognised_whole_and_no_part_of_it_wins(saved):
    log = hl.Log(*makers.log())
    log = log if saved else log[:12]
    bandit = hl.load(Path(makers.__file__).parents[1] / "format-1/linucb.hop") if saved else fitted(log)
    longer = log[np.append(np.arange(len(log)), np.arange(10))]
    assert recognised(bandit, longer) == len(log)
    assert not cannot_tell(bandit, longer)
    assert cannot_tell(bandit, log[1:])
    assert "the learned policy beats" not in hl.evaluate(bandit, log[1:]).verdict


@pytest.mark.parametrize(
    ("contexts", "arms", "message"),
    [
        (pd.DataFrame([["a", "b"]] * 20, columns=["x", "x"]), ["a"] * 20, "same name"),
        (pd.DataFrame({"x": [["a"]] * 20}), ["a"] * 20, "numbers or text"),
        (None, [None] * 20, "missing"),
    ],
)
def test_a_log_that_has_no_keys_gets_a_message(contexts, arms, message):
    with pytest.raises(hl.InputError, match=message):
        hl.train(hl.LinUCB(), contexts, arms, np.arange(20))


def test_a_bandit_is_not_scored_on_an_environment():
    with pytest.raises(hl.InputError, match="scored on a log"):
        hl.evaluate(hl.LinUCB(["a"]), "corridor")
