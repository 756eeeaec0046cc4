import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone

import hoplearn as hl


def ridge(contexts, rewards, penalty=1.0):
    size = contexts.shape[1]
    stacked = np.vstack([contexts, penalty**0.5 * np.eye(size)])
    return np.linalg.lstsq(stacked, np.append(rewards, np.zeros(size)))[0]


def weights(bandit):
    return bandit.coef_.iloc[0].to_numpy()


def test_one_update_by_hand():
    bandit = hl.LinUCB(["a", "b"], alpha=2.0)
    bandit.update([1.0, 0.0], "a", 3.0)
    scores = bandit.scores([2.0, 0.0])
    assert scores.loc["a"].tolist() == pytest.approx([3, 2 * 2**0.5, 3 + 2 * 2**0.5])
    assert scores.loc["b"].tolist() == [0, 4, 4]
    assert (bandit.choose([2.0, 0.0]), bandit.choose([-2.0, 0.0])) == ("a", "b")


@pytest.mark.parametrize("scales", [[1, 1, 1, 1, 1], [1e6, 1e-3, 1, 1e3, 1]])
def test_after_100_000_updates_it_equals_batch_ridge(scales):
    random = np.random.default_rng(0)
    contexts = (random.normal(size=(100_000, 5)) + 3) * scales
    contexts[:, 4] = contexts[:, 2] + 1e-3 * contexts[:, 4]
    rewards = contexts @ (random.normal(size=5) / scales) + random.normal(size=100_000)
    online, batch = hl.LinUCB(["a"], regularization=1), hl.LinUCB(["a"], regularization=1)
    for context, reward in zip(contexts, rewards, strict=True):
        online.update(context, "a", reward)
    batch.update_many(contexts, ["a"] * len(rewards), rewards)
    for bandit in (online, batch):
        assert weights(bandit) == pytest.approx(ridge(contexts, rewards), rel=1e-6)


@given(st.integers(0, 1000), st.integers(1, 6), st.integers(1, 400), st.floats(0.1, 10))
def test_bounds_are_those_of_the_formula(seed, size, rows, penalty):
    random = np.random.default_rng(seed)
    contexts = random.normal(size=(rows, size)) * (random.random((rows, size)) < 0.7)
    arms, rewards, asked = (
        random.integers(2, size=rows),
        random.normal(size=rows),
        random.normal(size=(4, size)),
    )
    bandit = hl.LinUCB([0, 1, 2], alpha=0.5, regularization=penalty)
    bandit.update_many(contexts, arms, rewards)
    bounds = []
    for arm in range(3):
        own = contexts[arms == arm]
        spread = np.sum(asked @ np.linalg.inv(own.T @ own + penalty * np.eye(size)) * asked, axis=1)
        bounds.append(asked @ ridge(own, rewards[arms == arm], penalty) + 0.5 * np.sqrt(spread))
    bounds = np.transpose(bounds)
    assert bandit.scores(asked[0])["bound"].to_numpy() == pytest.approx(bounds[0])
    for chosen in (bandit.choose_many(asked), [bandit.choose(row) for row in asked]):
        assert bounds[range(4), chosen] == pytest.approx(bounds.max(axis=1))


def test_an_unavailable_arm_is_never_chosen():
    bandit = hl.LinUCB(["a", "b", "c"], alpha=0)
    bandit.update_many(np.ones((3, 1)), ["a", "b", "c"], [5, -9, -4])
    assert bandit.choose([1], available={"b", "c"}) == "c"
    assert bandit.choose([1], available="b") == "b"
    assert bandit.choose_many([[1], [1]], [["b"], ["b", "c"]]).tolist() == ["b", "c"]
    assert bandit.predict([[1], [1]], ["b", "c"]).tolist() == ["c", "c"]
    for choose in (lambda: bandit.choose([1], []), lambda: bandit.decisions([[1], [1]], [["a"], []])):
        with pytest.raises(hl.InputError, match="No arm is available"):
            choose()


def test_arms_may_come_later_and_score_finitely():
    bandit = hl.LinUCB([7])
    bandit.update([1, 2], "7", -1)
    assert bandit.choose([1, 2], [7, "new"]) == "new"
    bandit.update([1, 2], ("third", 3), 9)
    bandit.choose_many([[1, 2]], ["fourth", 7])
    assert (bandit.arms_, bandit.counts_.tolist()) == ([7, "new", ("third", 3), "fourth"], [1, 0, 1, 0])
    assert np.isfinite(bandit.scores([1, 2])).all(axis=None)


def test_a_batch_shares_out_arms_that_tie():
    assert hl.LinUCB(list("abc"), alpha=1).choose_many(np.ones((4, 2))).tolist() == list("abca")


def test_categories_that_appear_later_equal_their_one_hot_columns():
    rows = [{"age": 0.3, "device": "phone"}, {"device": "desk", "age": 0.5}, {"age": 0.1, "device": "Phone "}]
    online, batch = hl.LinUCB(["a"], alpha=1), hl.LinUCB(["a"], alpha=1)
    for row, reward in zip(rows, [1, 0, 2], strict=True):
        online.update(row, "a", reward)
    batch.update_many(rows, ["a"] * 3, [1, 0, 2])
    expected = ridge(np.array([[0.3, 1, 0], [0.5, 0, 1], [0.1, 1, 0]]), [1, 0, 2])
    for bandit in (online, batch):
        assert weights(bandit) == pytest.approx(expected)
        assert list(bandit.coef_) == ["age", "device=phone", "device=desk"]


def test_it_learns_online():
    random, bandit, earned = np.random.default_rng(0), hl.LinUCB(["hats", "shoes", "socks"]), []
    for device in random.choice(["phone", "desk"], 600):
        arm = bandit.choose([device, 1.0])
        chance = 0.7 if arm == {"phone": "shoes", "desk": "socks"}[device] else 0.2
        bandit.update([device, 1.0], arm, random.random() < chance)
        earned.append(chance)
    assert np.mean(earned[300:]) > 0.65


def test_without_contexts_an_arm_has_its_mean():
    bandit = hl.LinUCB(["a", "b"], alpha=0)
    bandit.update(None, "b", 1)
    assert bandit.choose() == "b"
    assert hl.LinUCB().fit(None, list("abab"), [0, 1, 0, 1]).choose() == "b"


@pytest.mark.parametrize(
    ("context", "arm", "reward", "message"),
    [
        (np.array([1, np.nan]), "a", 1, "finite"),
        (np.array([1, 1e200]), "a", 1, "finite"),
        (np.ones(3), "a", 1, "3 values here, but had 2"),
        ([1, "x"], "a", 1, "finite number, not 'x'"),
        (np.ones(2), "a", np.inf, "finite"),
        (np.ones(2), "a", "much", "numbers"),
        (np.ones(2), "a", None, "finite"),
        (np.ones(2), None, 1, "missing"),
        (np.ones(2), ["a"], 1, "text or a number"),
        (np.ones((3, 2)), "a", 1, "update_many"),
        (np.ones((3, 2)), ["a", "a"], [1, 1], "3 contexts for 2"),
        (np.array([[1, 1], [1, np.nan]]), ["a", "a"], [1, 1], "row 2"),
    ],
)
def test_a_bad_update_changes_nothing(context, arm, reward, message):
    bandit = hl.LinUCB(["a"])
    bandit.update(np.ones(2), "a", 1)
    before = bandit.scores([1, 2])
    with pytest.raises(hl.InputError, match=message):
        (bandit.update_many if np.ndim(reward) else bandit.update)(context, arm, reward)
    pd.testing.assert_frame_equal(bandit.scores([1, 2]), before)


@pytest.mark.parametrize(
    "settings",
    [
        *({"alpha": -1}, {"alpha": "x"}, {"regularization": 0}, {"arms": [1, 1]}, {"half_life": 0}),
        *({"epsilon": 2}, {"arm_features": [1]}, {"arm_features": {}}, {"arm_features": {7: [1], "7": [2]}}),
    ],
)
def test_bad_settings(settings):
    with pytest.raises(hl.InputError):
        hl.LinUCB(**{"arms": ["a"]} | settings).choose([1.0])


def shop_log(rows=4000, seed=0):
    random = np.random.default_rng(seed)
    contexts = pd.DataFrame(
        {"income": random.normal(5e4, 1e4, rows), "device": random.choice(["phone", "desk"], rows)}
    )
    arms = random.choice(["cheap", "dear"], rows)
    rewards = (arms == "dear") == (contexts["income"] > 5e4)
    return contexts, arms, rewards * 1.0


def test_fit_copes_with_scales_gaps_and_unseen_values():
    bandit = clone(hl.LinUCB()).fit(*shop_log())
    asked = pd.DataFrame({"Device": ["tv", None, "desk"], "income": [8e4, 2e4, np.nan], "more": 1})
    with hl.collect_notes() as notes:
        decisions = bandit.decisions(asked)
    assert notes == ["The context 'device' has rare or unseen values, which count as missing."]
    assert decisions["arm"][:2].tolist() == ["dear", "cheap"]
    singly = [bandit.scores(row)["expected"].max() for row in asked.to_dict("records")]
    assert decisions["expected_reward"].tolist() == pytest.approx(singly)
    with pytest.raises(hl.InputError, match="lacks 'income'"):
        bandit.choose({"device": "tv"})


def test_where_the_context_is_noise_fit_keeps_to_the_best_arm():
    random = np.random.default_rng(0)
    contexts, arms = random.normal(size=(3000, 30)), random.integers(5, size=3000)
    bandit = hl.LinUCB().fit(contexts, arms, random.random(3000) < 0.1 + 0.08 * (arms == 3))
    assert (bandit.predict(contexts) == 3).mean() > 0.95


def test_a_saved_bandit_goes_on_as_the_original(tmp_path):
    context = {"income": 6e4, "device": "desk"}
    for bandit in (hl.LinUCB(range(2)), hl.LinUCB().fit(*shop_log(200))):
        bandit.save(tmp_path / "b.hop")
        copies = [bandit, hl.load(tmp_path / "b.hop"), pickle.loads(pickle.dumps(bandit))]
        for copy in copies:
            copy.update(context, "new", 1)
        assert all(copy.scores(context).equals(bandit.scores(context)) for copy in copies)


def test_threads_lose_no_update():
    contexts, bandit = np.random.default_rng(0).normal(size=(2000, 30)), hl.LinUCB(["a"], alpha=1)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda context: bandit.update(context, "a", context[0]), contexts))
    assert weights(bandit) == pytest.approx(ridge(contexts, contexts[:, 0]))


def test_a_bandit_of_plain_vectors_takes_a_table_by_position():
    bandit = hl.LinUCB(["a", "b"], alpha=0.1)
    bandit.update_many(np.eye(2), ["a", "b"], [1, 1])
    table = pd.DataFrame({"x": [0, 1], "y": [1, 0]})
    assert (bandit.choose_many(table).tolist(), bandit.choose(table.iloc[0])) == (["b", "a"], "b")
    assert bandit.summary()["context_numbers"] == ["0", "1"]


def test_a_refused_log_erases_nothing():
    bandit = hl.LinUCB(["a", "b"])
    bandit.update([1, 2], "a", 1)
    with pytest.raises(hl.InputError):
        bandit.fit([[1, 2]], ["a"], [np.nan])
    assert bandit.counts_.tolist() == [1, 0]


def test_a_batch_may_leave_out_names_as_single_contexts_may():
    contexts, singly, together = [{"x": 1}, {"y": 2, "z": "on"}], hl.LinUCB(), hl.LinUCB()
    for context in contexts:
        singly.update(context, "a", 1)
    together.update_many(contexts, ["a", "a"], [1, 1])
    np.testing.assert_allclose(weights(singly), weights(together))


@given(
    st.lists(st.dictionaries(st.sampled_from("xy"), st.floats(-9, 9)), max_size=5),
    st.lists(st.sampled_from(["a", "007", 7, ("b", 1)]), min_size=5, max_size=5),
)
def test_any_online_bandit_comes_back_from_its_file(tmp_path, contexts, arms):
    bandit = hl.LinUCB(["a"])
    for context, arm in zip(contexts, arms, strict=False):
        bandit.update(context, arm, 1)
    bandit.save(tmp_path / "b.hop")
    loaded = hl.load(tmp_path / "b.hop")
    assert (loaded.arms_, loaded.row_keys_.tolist()) == (bandit.arms_, bandit.row_keys_.tolist())
    pd.testing.assert_frame_equal(loaded.scores({"x": 1, "z": "on"}), bandit.scores({"x": 1, "z": "on"}))


def test_the_report_tells_which_context_favours_each_arm_that_is_chosen():
    contexts, arms, rewards = shop_log()
    arms[::10], rewards[::10] = "bad", 0
    table = hl.train(hl.LinUCB(), contexts, arms, rewards - (arms == "bad"))[1].page.cases().rows
    favouring = dict(zip(table["arm"], table["context that favours it most"], strict=True))
    assert favouring == {"cheap": "low income", "dear": "high income", "bad": ""}
