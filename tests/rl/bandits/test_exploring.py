"""The default bandit: its learned prior and bonus, forgetting, arms' features, positions and propensities."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hoplearn as hl
from tests.saved.makers import bandits as makers


def play(bandit, contexts, rewards):
    chosen = []
    for context, row in zip(contexts, rewards, strict=True):
        chosen.append(arm := bandit.choose(context))
        bandit.update(context, arm, row[arm])
    return np.array(chosen)


def clicks(rates, rounds, seed=0):
    random = np.random.default_rng(seed)
    return random.normal(size=(rounds, 3)), 1.0 * (random.random((rounds, len(rates))) < rates)


@pytest.mark.parametrize("settings", [{}, {"half_life": 500}, {"regularization": 2}])
def test_the_scale_of_the_rewards_changes_no_choice(settings):
    contexts, rewards = clicks([0.02, 0.05, 0.03, 0.02], 2000)
    choices = []
    for scale in (1, 50, 1e-7):
        bandit = hl.LinUCB(range(4), **settings)
        choices.append([*play(bandit, contexts, scale * rewards), *bandit.choose_many(contexts[:200])])
    assert choices[0] == choices[1] == choices[2]


@pytest.mark.parametrize("offset", [0, -1, 100])
def test_it_finds_the_best_arm_on_rare_clicks_among_useless_contexts(offset):
    shares = []
    for seed in range(3):
        contexts, rewards = clicks([0.01, 0.01, 0.03, 0.01], 10_000, seed)
        shares.append((play(hl.LinUCB(range(4)), 40 + 10 * contexts, rewards + offset)[5000:] == 2).mean())
    assert np.mean(shares) > 0.75


@pytest.mark.parametrize("reward", [0, 3])
def test_equal_rewards_leave_no_arm_untried(reward):
    chosen = play(hl.LinUCB(range(50)), np.ones((500, 1)), np.full((500, 50), reward))
    assert np.bincount(chosen, minlength=50).min() >= 5


def test_a_batch_shares_out_its_exploration():
    bandit = hl.LinUCB(["a", "b", "bad"])
    bandit.update_many(None, ["a"] * 50 + ["b"] * 40 + ["bad"] * 200, [1, 0] * 45 + [0] * 200)
    assert bandit.choose() == "b"
    shown = pd.Series(bandit.choose_many(np.empty((300, 0)))).value_counts()
    assert set(shown.index) == {"a", "b"} and shown.min() > 100


@given(
    st.integers(0, 99), st.integers(0, 300), st.sampled_from([None, 50, 700.5]), st.sampled_from([None, 1])
)
def test_batches_end_as_single_updates_do(seed, cut, half_life, alpha):
    random = np.random.default_rng(seed)
    contexts, arms, rewards = random.normal(size=(300, 2)), random.integers(2, size=300), random.random(300)
    singly, together = (hl.LinUCB([0, 1], alpha=alpha, half_life=half_life) for _ in "ab")
    for one_round in zip(contexts, arms, rewards, strict=True):
        singly.update(*one_round)
    for rows in (slice(cut), slice(cut, None)):
        together.update_many(contexts[rows], arms[rows], rewards[rows])
    np.testing.assert_allclose(together.scores([1, 2]), singly.scores([1, 2]), rtol=1e-6)


def test_a_reward_counts_half_after_a_half_life_and_the_penalty_stays():
    bandit = hl.LinUCB(["a", "b"], alpha=1, half_life=4)
    bandit.update([1], "a", 6)
    for _ in range(3):
        bandit.update([1], "b", 0)
    assert bandit.scores([1]).loc["a"].tolist()[:2] == pytest.approx([3 / 1.5, 1.5**-0.5])
    bandit.update_many(np.ones((9000, 1)), ["b"] * 9000, np.zeros(9000))
    assert bandit.scores([1]).loc["a"].tolist() == pytest.approx([0, 1, 1])


def test_forgetting_follows_a_change():
    contexts, rewards = clicks([0.3, 0.1, 0.1], 12_000)
    rewards[9000:, 2] = np.random.default_rng(1).random(3000) < 0.6
    assert (play(hl.LinUCB(range(3), half_life=400), contexts, rewards)[-1000:] == 2).mean() > 0.9
    arms = np.arange(12_000) % 3
    log = None, arms, np.where(np.arange(12_000) < 9000, arms == 0, arms == 2)
    assert (hl.LinUCB().fit(*log).choose(), hl.LinUCB(half_life=1000).fit(*log).choose()) == (0, 2)


def test_a_bandit_of_format_1_can_start_to_forget():
    file = Path(makers.__file__).parents[1] / "format-1/linucb.hop"
    kept, solved = hl.load(file), hl.load(file)
    solved.regressions_.solve()
    np.testing.assert_allclose(makers.ask(solved), makers.ask(kept), atol=1e-8)


@pytest.mark.parametrize("start", ["fit", "update_many"])
def test_a_new_arm_starts_from_its_features(start, tmp_path):
    random = np.random.default_rng(0)
    items = pd.DataFrame({"kind": random.choice(["hat", "shoe"], 60), "price": random.uniform(0, 90, 60)})
    phones, arms = random.random(6000) < 0.5, random.integers(50, size=6000)

    def rate(phone, arms):
        return (
            0.4 * (phone == (items["kind"].to_numpy()[arms] == "hat")) + items["price"].to_numpy()[arms] / 300
        )

    bandit, contexts = hl.LinUCB(arm_features=items[:50]), pd.DataFrame({"phone": phones})
    getattr(bandit, start)(contexts, arms, random.random(6000) < rate(phones, arms))
    bandit.save(tmp_path / "b.hop")
    bandit = hl.load(tmp_path / "b.hop")
    bandit.describe_arms(items[50:].to_dict("index"))
    for phone in (True, False):
        expected = bandit.scores({"phone": phone})["expected"]
        assert expected[50:].to_numpy() == pytest.approx(rate(phone, np.arange(50, 60)), abs=0.05)


def test_features_that_cannot_be_used_change_nothing():
    classic, described = hl.LinUCB(["a"], alpha=1), hl.LinUCB(arm_features={"a": {"price": 1}})
    for bandit, message in ((classic, "without an intercept"), (described, "and not 'size'")):
        bandit.update([1], "a", 1)
        with pytest.raises(hl.InputError, match=message):
            bandit.describe_arms({"b": {"size": 2}})
        assert bandit.arms_ == ["a"]
    with pytest.raises(hl.InputError, match="Name the arms alike"):
        described.fit(None, ["x", "y"], [0, 1])


@pytest.mark.parametrize("alpha", [None, 0, 0.1])
def test_positions_hold_different_available_arms_in_order(alpha):
    bandit = hl.LinUCB(alpha=alpha)
    bandit.update_many(np.ones((400, 1)), list("abcd") * 100, [1, 4, 3, 2] * 100)
    assert bandit.choose([1], positions=3) == list("bcd")
    assert bandit.choose([1], list("aac"), positions=3) == list("ca")
    for choose in (bandit.predict, bandit.choose_many):
        assert choose([[1], [1]], [list("abd"), ["c"]], positions=2).tolist() == [["b", "d"], ["c", None]]
    with pytest.raises(hl.InputError, match="positions"):
        bandit.choose([1], positions=0)


def test_propensities_are_the_frequencies_of_the_choices():
    bandit = hl.LinUCB(alpha=0.1, epsilon=0.4, random_state=0)
    bandit.update_many(np.ones((5, 1)), list("abcde"), [1, 4, 3, 2, 9])
    singly = zip(*(bandit.choose([1], list("abcd"), 2, propensity=True) for _ in range(4000)), strict=True)
    for arms, chances in (
        map(np.array, singly),
        bandit.choose_many(np.ones((4000, 1)), list("abcd"), 2, True),
    ):
        assert (arms[:, 0] != arms[:, 1]).all()
        for position in range(2):
            shown = pd.Series(chances[:, position]).groupby(arms[:, position])
            assert (shown.size() / 4000).to_numpy() == pytest.approx(shown.mean().to_numpy(), abs=0.025)
            assert shown.first().sum() == pytest.approx(1)


def test_its_own_log_gives_the_value_of_other_policies():
    errors, covered = [], []
    for seed in range(12):
        random = np.random.default_rng(seed)
        contexts, slopes = random.normal(size=(4000, 2)), random.normal(size=(2, 4))
        means = 1 / (1 + np.exp(1 + contexts @ slopes))
        rewards, logger, parts = (
            random.random(means.shape) < means,
            hl.LinUCB(range(4), epsilon=0.3, random_state=seed),
            [],
        )
        for rows in np.arange(4000).reshape(8, -1):
            arms, chances = logger.choose_many(contexts[rows], propensity=True)
            logger.update_many(contexts[rows], arms, earned := rewards[rows, arms])
            parts.append((arms, earned, chances))
        other = hl.LinUCB().fit(-contexts[:200], parts[0][0][:200], parts[0][1][:200])
        report = hl.evaluate_policy(other, hl.Log(contexts, *map(np.concatenate, zip(*parts, strict=True))))
        truth = means[np.arange(4000), other.predict(contexts)].mean()
        assert report.details["method"] == "doubly robust"
        errors.append(report.metrics["value"] - truth)
        covered.append(report.metrics["low"] <= truth <= report.metrics["high"])
    assert abs(np.mean(errors)) < 0.03 and np.mean(covered) >= 0.9


def test_each_loaded_bandit_draws_afresh_unless_it_is_given_a_seed(tmp_path):
    hl.LinUCB(range(9), epsilon=1, random_state=0).save(tmp_path / "b.hop")
    draws = [
        hl.load(tmp_path / "b.hop", **seed).choose_many(np.ones((30, 1)), propensity=True)[0].tolist()
        for seed in ({}, {}, {"random_state": 1}, {"random_state": 1})
    ]
    assert draws[0] != draws[1] and draws[2] == draws[3]
