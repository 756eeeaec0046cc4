import io

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import hoplearn as hl
from hoplearn.core.notes import collect_notes
from hoplearn.gcn.links.baselines import ease
from hoplearn.gcn.links.item_weights import near_counts
from hoplearn.gcn.links.log import Log
from hoplearn.gcn.links.signals import best_places
from tests.gcn.made_up import purchases

LOG = purchases()
LAST = LOG.groupby("user")["item"].last()


def quick(**settings):
    return hl.LinkPredictor(epochs=4, random_state=0, **settings)


@pytest.fixture(scope="module")
def trained():
    return hl.train(quick(), LOG)


@pytest.fixture
def model(trained):
    return trained[0]


@given(st.integers(1, 12), st.integers(1, 9), st.integers(0, 99))
def test_kernels_equal_dense_algebra(n_users, n_items, seed):
    random = np.random.default_rng(seed)
    taken, scales = random.random((n_users, n_items)) < 0.5, random.random(n_users) + 0.1
    rows = sp.csr_array(taken)
    counts = near_counts(rows.indptr, rows.indices, np.ones(21), scales, np.ones(n_items), n_items, 1)
    expected = taken.T * scales @ taken * (1 - np.eye(n_items))
    np.testing.assert_allclose(counts.toarray(), expected, rtol=1e-5)
    scores = random.random((3, n_items), np.float32)
    assert (best_places(scores, 1 + seed % n_items) == np.argsort(-scores)[:, : 1 + seed % n_items]).all()


@pytest.mark.parametrize("shape", [(8, 20), (20, 8)])
def test_ease_equals_its_closed_form(shape):
    taken = (np.random.default_rng(0).random(shape) < 0.7).astype(np.float32)
    inverse = np.linalg.inv(taken.T @ taken + 25 * np.sqrt(taken.sum(axis=1).mean()) * np.eye(shape[1]))
    expected = taken @ (np.eye(shape[1]) - inverse / inverse.diagonal())
    baseline = ease(sp.csr_array(taken))
    np.testing.assert_allclose(baseline.rows(np.arange(shape[0])), expected, atol=1e-5)
    np.testing.assert_allclose(
        baseline.pairs(np.array([[5, 2], [0, 7]])), expected[[5, 0], [2, 7]], atol=1e-5
    )


def test_recall_comes_first_and_the_order_of_purchases_counts(trained):
    report = trained[1]
    assert list(report.metrics) == ["recall_at_20", "ndcg_at_20", "roc_auc", "average_precision"]
    assert list(report.baselines) == ["popularity", "recent popularity", "EASE"]
    assert report.metrics["ndcg_at_20"] > 1.3 * report.baselines["EASE"]["ndcg_at_20"]
    assert any("latest 10%" in note for note in report.notes)


@pytest.mark.parametrize("timed", [False, True])
def test_random_purchases_score_at_chance(timed):
    rows = pd.DataFrame(
        np.random.default_rng(0).integers(150, size=(4000, 3)), columns=["user", "item", "time"]
    )
    report = hl.evaluate(quick(), rows if timed else rows.drop(columns="time"))
    assert report.metrics["roc_auc"] == pytest.approx(0.5, abs=0.06)


def test_users_get_new_items_with_the_ids_given_and_a_reason(model):
    table = model.suggest(k=5)
    assert table.merge(LOG, left_on=["source", "target"], right_on=["user", "item"]).empty
    assert table["target"].dtype == np.int64
    assert table.groupby("source")["score"].is_monotonic_decreasing.all()
    np.testing.assert_allclose(
        model.decision_function(table[["source", "target"]]), table["score"], atol=1e-3
    )
    following = table[table["target"].to_numpy() == (LAST[table["source"]].to_numpy() + 1) % 120]
    assert len(following) > 200
    assert (
        following["reason"] == "often follows " + (following["target"] - 1).mod(120).astype(str)
    ).mean() > 0.5
    assert model.suggest([]).empty
    assert model.decision_function([]).shape == (0,)
    assert len(model.suggest("7", k=10**6)) == 120 - LOG.query("user == 7")["item"].nunique()


def test_newcomers_need_no_training(model):
    assert model.suggest_from([30, 31, "unheard of"], k=1)["target"].tolist() == [32]
    more = pd.DataFrame({"user": "ann", "item": [30, 31], "time": [1_800_000_000, 1_800_000_001]})
    for rows in (more, pd.concat([LOG, more])):
        assert 32 in model.suggest("ann", 3, rows)["target"].tolist()
    assert {*model.similar([50], k=2)["target"]} <= {48, 49, 51, 52}


def test_an_unknown_user_gets_what_is_popular_now_and_is_flagged():
    craze = LOG.assign(item=LOG["item"].mask((LOG.index > 3700) & (LOG.index % 10 == 0), 500))
    table = quick().fit(craze).suggest(["stranger", 3], k=1)
    assert table["fallback"].tolist() == [True, False]
    assert table.iloc[0][["target", "reason"]].tolist() == [500, "popular now"]


def test_recent_popularity_counts_a_pair_once_unless_repeats_are_wanted():
    users = np.append(np.arange(100), np.zeros(100, int))
    log = Log((100, 2), False, True, users, np.arange(200) // 100, np.ones(200), np.arange(200.0) % 100)
    log = log.in_order()[0].take(slice(199))
    assert log.popular_now().argmax() == 0
    assert log.popular_now(repeats=True)[1] > 10 * log.popular_now()[1]


def test_notes_explain_an_item_asked_as_a_user_and_an_empty_list(model):
    named = quick().fit(LOG.assign(item="i" + LOG["item"].astype(str)))
    with collect_notes() as notes:
        named.suggest(["i1"])
        assert model.suggest([3], allowed=[LAST[3]]).empty
        assert model.suggest_from(["nothing"])["fallback"].all()
    starts = ["Unknown ids", "These ids are items", "Ids without suggestions", "Left out the ids"]
    assert all(note.startswith(start) for note, start in zip(notes, starts, strict=True))


def test_a_log_of_repeats_points_to_the_option():
    again = LOG[:1000].sample(2000, replace=True, random_state=0).assign(time=np.arange(2000))
    assert any("unless you pass --repeats" in note for note in hl.evaluate(quick(), again).notes)


def test_allowed_and_excluded_items(model):
    table = model.suggest([3, "stranger"], 5, allowed=[1, 2, "3"], excluded=[2], repeats=True)
    assert table.groupby("source", sort=False)["target"].agg(set).tolist() == [{1, 3}] * 2
    with pytest.raises(hl.InputError, match="None of the allowed"):
        model.suggest([3], allowed=["x"])


def test_repeats_are_suggested_on_request():
    habits = LOG.assign(item=LOG["item"].mask(LOG.index % 2 == 0, LOG["user"] % 120))
    model, report = hl.train(quick(repeats=True), habits, k=1)
    assert report.metrics["ndcg_at_1"] > 0.5
    assert (model.suggest(range(100), 1)["target"] == np.arange(100)).mean() > 0.8
    assert (model.suggest(range(100), 1, repeats=False)["target"] == np.arange(100)).mean() < 0.05


@pytest.mark.parametrize("help_", ["features", "user_graph", "item_graph"])
def test_side_graphs_and_features_help_where_histories_are_short(help_):
    random = np.random.default_rng(0)
    users = random.integers(600, size=1500)
    rows = pd.DataFrame({"user": users, "item": users % 20 + 20 * random.integers(25, size=1500)})
    sides = {
        "features": pd.DataFrame({"item": range(500), "shelf": [f"s{item % 20}" for item in range(500)]}),
        "user_graph": pd.DataFrame([(a, b) for a in range(600) for b in range(a + 20, 600, 20)]),
        "item_graph": pd.DataFrame([(a, b) for a in range(500) for b in range(a + 20, 500, 20)]),
    }
    alone, helped = (hl.evaluate(quick(), rows, **more) for more in ({}, {help_: sides[help_]}))
    assert helped.metrics["recall_at_20"] > alone.metrics["recall_at_20"] + 0.05


def test_a_new_item_is_suggested_by_its_features():
    random = np.random.default_rng(0)
    users = random.integers(200, size=800)
    rows = pd.DataFrame({"user": users, "item": users % 10 + 10 * random.integers(20, size=800)})
    model = quick().fit(
        rows, pd.DataFrame({"item": range(200), "shelf": [f"s{one % 10}" for one in range(200)]})
    )
    new = pd.DataFrame({"item": [998, 999], "shelf": ["s3", "s4"]})
    assert model.suggest([3, 4], 1, features=new, allowed=[998, 999])["target"].tolist() == [998, 999]


def test_contacts_follow_recent_activity_and_never_the_node_itself():
    random, times = np.random.default_rng(0), np.arange(3000)
    ends = times // 20 + random.integers(40, size=(2, 3000))
    model, report = hl.train(quick(), pd.DataFrame({"source": ends[0], "target": ends[1], "time": times}))
    assert report.metrics["recall_at_20"] > report.baselines["popularity"]["recall_at_20"] + 0.3
    assert model.suggest(k=30).query("source == target").empty


def test_citations_whose_later_sources_are_all_new_can_be_scored():
    papers = np.arange(30, 330).repeat(5)
    cited = papers - 3 * np.random.default_rng(0).integers(1, 10, len(papers))
    report = hl.evaluate(
        quick(), pd.DataFrame({"citing": papers, "cited": cited, "year": 1990 + papers // 30})
    )
    assert report.metrics["recall_at_20"] > report.baselines["recent popularity"]["recall_at_20"] + 0.3


def test_threads_change_no_suggestion(model):
    pd.testing.assert_frame_equal(quick(n_jobs=3).fit(LOG).suggest(k=3), model.suggest(k=3))


def test_a_log_without_anything_to_predict_is_refused():
    with pytest.raises(hl.InputError, match="Too few edges"):
        quick().fit(pd.DataFrame({"user": range(50), "item": range(50)}))


def test_serving_by_command(cli, model, tmp_path):
    def table(*words):
        outcome = cli("predict", "shop.hop", *words)
        assert outcome.status == 0, outcome.err
        return pd.read_csv(io.StringIO(outcome.out))

    model.save("shop.hop")
    (tmp_path / "few.txt").write_text("32\n33\n")
    (tmp_path / "new.csv").write_text("user,item\nann,31\n")
    assert table("--node", 15, "-k", 4)["target"].tolist() == model.suggest(15, 4)["target"].tolist()
    assert table("--taken", 30, "--taken", 31, "-k", 1)["target"].tolist() == [32]
    assert {32, 33}.isdisjoint(table("--taken", 31, "--exclude", "few.txt")["target"])
    assert {*table("--similar", 31, "--allow", "few.txt")["target"]} == {32, 33}
    assert not table("--node", "ann", "--graph", "new.csv")["fallback"].any()
