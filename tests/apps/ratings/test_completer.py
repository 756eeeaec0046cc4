import copy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline

import hoplearn as hl
from hoplearn.apps.ratings import completer
from hoplearn.apps.ratings.task import RatingTask
from tests.apps.ratings.made_up import ratings
from tests.gcn.made_up import purchases

TABLE, TRUTH, FRIENDS, SIMILAR = ratings()
ABSENT = [f"u{n}" for n in range(135, 150)]
SEEN = TABLE[~TABLE["user"].isin(ABSENT)]
PAIR = ["user", "item"]


def quick(**settings):
    return hl.RatingCompleter(**{"n_components": 4, "rank": 4, "epochs": 2, "random_state": 0} | settings)


def error(model, truth):
    return np.sqrt(np.mean((model.predict(truth.index) - truth) ** 2))


@pytest.fixture(scope="module")
def model():
    return quick(n_components=8, epochs=20).fit(SEEN[PAIR], SEEN["rating"], FRIENDS, SIMILAR)


def test_it_beats_the_biases(model):
    unseen = TRUTH.drop(ABSENT, level=0).drop(pd.MultiIndex.from_frame(SEEN[PAIR]))
    report = hl.evaluate(model, unseen.index, unseen)
    assert report.metrics["rmse"] < 0.25 < 0.6 < report.baselines["user and item biases"]["rmse"]
    assert list(report.parts) == ["without the side graphs", "without any graph"]
    assert [note[:26] for note in report.notes] == ["The top 20 recommendations"]
    assert "trained on 5 of these" in hl.evaluate(model, SEEN[PAIR][:5], SEEN["rating"][:5]).notes[0]


def test_a_user_known_only_from_the_graph_does_better_than_the_mean(model):
    truth = TRUTH.loc[ABSENT]
    report = hl.evaluate(model, truth.index, truth)
    assert report.metrics["rmse"] < 0.6 * report.baselines["mean rating"]["rmse"]
    assert report.metrics["rmse"] < 0.6 * report.parts["without the side graphs"]["rmse"]


def test_any_pair_gets_a_rating_and_fallbacks_are_flagged(model):
    pairs = [("u0", "i0"), ("u149", "i0"), ("new", "i0"), ("u0", "new"), ("new", 7)]
    flags = ["", "user from graph", "unknown user", "unknown item", "unknown user, unknown item"]
    assert model.fallbacks(pairs).tolist() == flags
    assert (np.abs(model.predict(pairs) - 3) < 2).all()
    np.testing.assert_allclose(model.predict(pairs), [model.predict([pair])[0] for pair in pairs], atol=1e-5)
    assert model.predict([]).shape == (0,)


def test_new_users_are_folded_in_from_a_few_ratings(model):
    truth = TRUTH[: 30 * 80].rename(lambda user: f"new {user}", level=0)
    first = truth.groupby(level=0).cumcount() < 8
    before, others = error(model, truth[~first]), model.predict(SEEN[PAIR])
    grown = copy.deepcopy(model).fold_in(
        [*truth.index[first], ("new u0", "no such item")], [*truth[first], 1]
    )
    assert error(grown, truth[~first]) < 0.7 * before
    assert grown.skipped_ == 1
    assert not set(grown.recommend("new u0")["item"]) & set(TRUTH["u0"].index[:8])
    np.testing.assert_allclose(grown.predict(SEEN[PAIR]), others, atol=1e-3)


def test_a_new_user_is_folded_in_from_friends(model):
    truth = pd.concat({"new": TRUTH["u0"]})
    friends = pd.DataFrame({"source": "new", "target": ["u0", "u3", "u6", "u9"]})
    assert error(copy.deepcopy(model).fold_in([], [], friends), truth) < 0.6 * error(model, truth)


def test_folding_in_equals_having_been_there(model):
    own = SEEN[SEEN["user"] == "u1"]
    twice = copy.deepcopy(model).fold_in(own[PAIR], own["rating"] * 0).fold_in(own[PAIR], own["rating"])
    np.testing.assert_allclose(twice.predict(TRUTH.index), model.predict(TRUTH.index), atol=1e-4)


def test_recommendations_are_the_best_unseen_items(model, monkeypatch):
    best = model.recommend(["u0", "u149", "stranger"], k=5, by="rating")
    for user, rows in best.groupby("user"):
        unseen = [item for item in model.items_ if item not in set(SEEN["item"][SEEN["user"] == user])]
        scores = pd.Series(model.predict([(user, item) for item in unseen]), unseen).nlargest(5)
        assert rows["item"].tolist() == scores.index.tolist()
        assert rows["rank"].tolist() == [1, 2, 3, 4, 5]
    assert len(model.recommend("u0", k=1000)) == 80 - (SEEN["user"] == "u0").sum()
    assert len(model.recommend(k=2)) == 300
    monkeypatch.setattr(completer, "_SHORTLIST", 20)
    assert model.recommend("u0", k=3, by="rating")["item"].tolist() == best["item"][:3].tolist()


def test_recommendations_beat_popularity_on_later_well_rated_items():
    log = purchases(300, 120, 5000).drop_duplicates(["user", "item"])
    with hl.collect_notes() as notes:
        report = hl.evaluate(quick(), log, 1 + log["item"] % 5, top=10)
    assert any("latest 10%" in note for note in notes)
    assert report.metrics["recall_at_10"] > 2 * report.baselines["popularity"]["recall_at_10"]
    best = quick().fit(log, 1 + log["item"] % 5).recommend(k=3)
    assert (1 + best["item"] % 5 >= 3).mean() > 0.95


def test_saved_equals_loaded(model, tmp_path):
    model.save(tmp_path / "ratings.hop")
    np.testing.assert_array_equal(
        hl.load(tmp_path / "ratings.hop").predict(TRUTH.index), model.predict(TRUTH.index)
    )


def test_threads_change_no_table():
    first, second = (quick(n_jobs=jobs).fit(SEEN[PAIR], SEEN["rating"], FRIENDS) for jobs in (1, 3))
    np.testing.assert_array_equal(
        first.features_.users.vectors["factors"], second.features_.users.vectors["factors"]
    )
    np.testing.assert_allclose(first.predict(TRUTH.index), second.predict(TRUTH.index), atol=1e-3)


def test_any_scale_and_ids_of_any_type():
    numbers = SEEN[PAIR].map(lambda name: int(name[1:])).to_numpy()
    first = quick().fit(SEEN[PAIR], SEEN["rating"]).predict(SEEN[PAIR])
    second = quick().fit(numbers, SEEN["rating"] * -250 + 750).predict(numbers.astype(str))
    assert np.corrcoef(first, second)[0, 1] < -0.98
    assert abs(second.mean() - (first.mean() * -250 + 750)) < 25


@pytest.mark.parametrize(
    ("pairs", "values"),
    [
        ([("a", item) for item in range(10)], range(10)),
        ([(user, "x") for user in range(10)], range(10)),
        ([(n, n) for n in range(12)], [0] * 12),
        ([(n % 5, n % 3) for n in range(45)], [n % 3 - 1 for n in range(45)]),
    ],
)
def test_degenerate_tables_give_finite_ratings(pairs, values):
    model = quick().fit(pairs, values)
    assert np.isfinite([*model.predict([*pairs, ("?", "?")]), model.validation_score_]).all()


def test_the_ratings_of_a_pair_stay_together():
    task, doubled = RatingTask(), pd.concat([SEEN, SEEN])
    data = task.dataset(quick(), doubled[PAIR], doubled["rating"])
    np.testing.assert_array_equal(*np.isin(range(len(doubled)), task.split(data)[0].test).reshape(2, -1))


def test_the_refit_takes_all_but_the_test_rows():
    split = np.resize(["train", "train", "validation", "test", "none"], len(SEEN))
    model, _ = hl.train(quick(), SEEN[PAIR], SEEN["rating"], split=split)
    report = hl.evaluate(model, SEEN[PAIR], SEEN["rating"])
    assert report.details["scored_rows"] == (split == "test").sum()


def test_folded_in_ratings_count_as_trained_on(model):
    truth = pd.concat({"new": TRUTH["u0"]})
    grown = copy.deepcopy(model).fold_in(truth.index[:8], truth[:8])
    assert hl.evaluate(grown, truth.index, truth).details["trained_on_rows"] == 8


def test_folds_score_every_rating_once():
    report = hl.evaluate(quick(), SEEN[PAIR], SEEN["rating"], folds=2)
    assert report.details["scored_rows"] == len(SEEN)
    assert report.metrics["rmse"] < report.baselines["mean rating"]["rmse"]


@settings(max_examples=3)
@given(st.integers(0, 1000))
def test_the_order_of_ratings_and_edges_changes_nothing(seed):
    rows = pd.concat([SEEN, SEEN[:50].assign(rating=1.5)])
    first, second = (
        quick().fit(table[PAIR], table["rating"], FRIENDS.sample(frac=1, random_state=order))
        for order in (seed, seed + 1)
        for table in [rows.sample(frac=1, random_state=order)]
    )
    pd.testing.assert_frame_equal(first.recommend(k=2), second.recommend(k=2), check_exact=True)


def test_tables_that_do_not_fit_together_are_refused(model):
    with pytest.raises(ValueError, match="do not fit together"):
        replace(model.features_, ratings=model.features_.ratings[:5])


def test_a_format_1_file_keeps_its_scores_rows_and_columns():
    model = hl.load(Path(__file__).parents[2] / "saved/format-1/ratings-command.hop")
    table = ratings(36, 24, share=0.5)[0]
    assert model.columns_ == {"user": ["reader"], "item": ["title"], "rating": ["mark"]}
    assert hl.evaluate(model).metrics["rmse"] == pytest.approx(0.3477, abs=1e-4)
    assert hl.evaluate(model, table[PAIR], table["rating"]).details["scored_rows"] == 30


def test_scikit_learn_tools():
    folds, data = KFold(2, shuffle=True, random_state=0), (SEEN[PAIR], SEEN["rating"])
    assert cross_val_score(make_pipeline(quick()), *data, cv=folds).min() > 0.25
    search = GridSearchCV(quick(), {"rank": [4]}, cv=folds).fit(*data, user_graph=hl.as_graph(FRIENDS))
    assert "u149" in search.best_estimator_.users_


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((SEEN[PAIR][:4], [1, 2, 3, 4]), "Too few rows: 4"),
        ((["a", "b"], [1, 2]), "n x 2"),
        (([("a", None)], [1]), "Pair 1 lacks"),
        (([("a", "b")], [np.nan]), "Rating 1 is nan"),
        (([("a", "b")], ["good"]), "must be numbers"),
        ((SEEN[PAIR], SEEN["rating"], SIMILAR), "No id in the user graph"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(hl.InputError, match=message):
        quick().fit(*arguments)


@pytest.mark.parametrize("name", ["hidden", "epochs"])
def test_a_size_of_none_is_refused(name):
    with pytest.raises(hl.InputError, match=f"{name} must be a whole number"):
        quick(**{name: None}).fit(SEEN[PAIR], SEEN["rating"])


def test_flixster(shared):
    rows = hl.read_ratings(shared / "data/flixster/ratings.csv")
    graphs = (hl.read_graph(shared / f"data/flixster/{side}_graph.csv") for side in PAIR)
    report = hl.evaluate(
        hl.RatingCompleter(random_state=0), rows[PAIR], rows["rating"], *graphs, rows["split"]
    )
    assert report.metrics["rmse"] < 0.87
    assert report.metrics["rmse"] < report.parts["without any graph"]["rmse"]
    assert sum(report.details["fallbacks"].values()) == 47


@pytest.mark.parametrize(
    "header",
    [("movieId", "user_id"), ("item_id:token", "user_id:token"), ("物品", "用户"), ("title", "user")],
)
def test_columns_are_found_by_their_usual_names(model, header):
    turned = SEEN[["item", "user"]][:5].set_axis(header, axis=1)
    np.testing.assert_array_equal(model.predict(turned), model.predict(SEEN[PAIR][:5]))
