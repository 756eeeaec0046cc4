from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import is_classifier
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import hoplearn as hl
from tests.apps.text.made_up import documents

TEXTS, LABELS = documents()
NEW_TEXTS, NEW_LABELS = documents(seed=1)


def quick(**settings):
    return hl.TextClassifier(**{"n_components": 8, "random_state": 0} | settings)


@pytest.fixture(scope="module")
def model():
    return hl.TextClassifier(random_state=0).fit(TEXTS, LABELS)


@pytest.mark.parametrize("settings", [{}, {"epochs": 40}, {"hidden": 16}])
def test_the_model_and_its_graph_network_learn(settings):
    model = hl.TextClassifier(random_state=0, **settings).fit(TEXTS, LABELS)
    assert ("network" in model.blend_) == bool(settings)
    report = hl.evaluate(model, NEW_TEXTS, NEW_LABELS)
    assert report.metrics["accuracy"] > 0.93
    assert report.parts["graph network alone"]["accuracy"] > 0.9
    assert report.baselines["majority"]["accuracy"] < 0.6


def test_the_network_helps_where_words_are_rare_and_labels_noisy():
    """Words that occur together share what is known of them, which evens out wrong labels."""
    random = np.random.default_rng(0)
    topics = random.integers(4, size=900)
    words = np.array(["".join(word) for word in random.choice(list("abcdefghijklmnopqrstuvwxyz"), (600, 6))])
    texts = [" ".join(row) for row in words[150 * topics[:, None] + random.integers(150, size=(900, 6))]]
    noisy = np.where(random.random(400) < 0.5, random.integers(4, size=400), topics[:400])
    report = hl.evaluate(quick(epochs=10).fit(texts[:400], noisy), texts[400:], topics[400:])
    assert report.metrics["accuracy"] > report.parts["without the graph"]["accuracy"] + 0.02


def test_a_new_document_gets_the_same_answer_in_any_batch(model):
    together = model.predict_proba([*NEW_TEXTS[:5], "unheard-of words", "不好"])
    alone = np.vstack([model.predict_proba([text]) for text in NEW_TEXTS[:5]])
    np.testing.assert_allclose(alone, together[:5], atol=1e-6)


def test_texts_without_evidence_get_the_shares_of_the_classes(model):
    texts = ["", None, "  ", "000 999", "这是一个没有空格的句子", "\ud800"]
    shares = np.unique(LABELS, return_counts=True)[1] / len(LABELS)
    np.testing.assert_allclose(model.predict_proba(texts), np.tile(shares, (6, 1)))
    assert not model.predictions(texts)["evidence"].any()
    assert model.predict_proba([]).shape == (0, 3)


def test_chinese_needs_no_spaces():
    model = quick().fit(*documents(chinese=True))
    assert model.score(*documents(chinese=True, seed=1)) > 0.93
    assert model.leading_words(3)["word"].str.len().eq(2).all()


def test_dozens_of_unbalanced_classes():
    texts, labels = documents(1500, classes=40)
    model = quick().fit([*texts, "a lone example"], [*labels, "lone"])
    report = hl.evaluate(model, *documents(1000, classes=40, seed=1))
    assert report.metrics["macro_f1"] > max(0.85, report.baselines["TF-IDF SVM"]["macro_f1"] - 0.005)
    assert model.predict(["a lone example"]).tolist() == ["lone"]


def test_leading_words_belong_to_their_class(model):
    for label, word, _ in model.leading_words(5).itertuples(index=False):
        assert {name for text, name in zip(TEXTS, LABELS, strict=True) if word in text} == {label}


def test_saved_equals_loaded_and_threads_change_nothing(model, tmp_path):
    model.save(tmp_path / "text.hop")
    loaded = hl.load(tmp_path / "text.hop")
    np.testing.assert_array_equal(loaded.predict_proba(NEW_TEXTS), model.predict_proba(NEW_TEXTS))
    assert loaded.leading_words().to_numpy().tolist() == model.leading_words().to_numpy().tolist()
    threaded = hl.TextClassifier(random_state=0, n_jobs=3).fit(TEXTS, LABELS)
    spellings = (one.stack_.members["spelling"].linear.coefficients for one in (threaded, model))
    np.testing.assert_array_equal(*spellings)


def test_scikit_learn_tools():
    numbers = pd.factorize(LABELS)[0]
    assert is_classifier(quick())
    pipeline = make_pipeline(FunctionTransformer(lambda table: table[["body"]]), quick())
    assert cross_val_score(pipeline, pd.DataFrame({"body": TEXTS}), numbers, cv=2).min() > 0.8
    search = GridSearchCV(quick(), {"window": [3, 9]}, cv=2, scoring="neg_log_loss").fit(TEXTS, numbers)
    assert search.predict(TEXTS[:2]).dtype.kind == "i"


def test_the_refit_takes_all_but_the_rows_marked_test():
    model, report = hl.train(quick(), TEXTS, LABELS, split=np.repeat(["train", "validation", "test"], 80))
    assert (model.class_counts_.sum(), report.details["texts"]) == (160, 80)


def test_copies_under_other_ticket_numbers_do_not_raise_the_score():
    texts = [f"Ticket {1000 * copy + at}: {text}" for copy in range(4) for at, text in enumerate(TEXTS)]
    labels = np.tile(np.random.default_rng(0).integers(2, size=len(TEXTS)), 4)
    assert hl.evaluate(quick(), texts, labels).metrics["accuracy"] < 0.7


@pytest.mark.parametrize("texts", [["a", "b"], ["same", "same"], ["", "好"], ["!", "? ?"]])
def test_the_smallest_corpora(texts):
    assert np.isfinite(quick().fit(texts, [0, 1]).predict_proba([*texts, "c"])).all()


@pytest.mark.parametrize(
    ("texts", "labels", "settings", "message"),
    [
        ("one text", ["a"], {}, "list of texts"),
        (np.array("one text"), ["a"], {}, "list of texts"),
        (["a", 3], ["a", "b"], {}, "Text 2 has the type int"),
        (["a", "b"], ["a"], {}, "Give one per row"),
        (["a", "b"], ["a", None], {}, "Row 2 has no label"),
        (["a", "b"], ["a", "a"], {}, "two classes"),
        (["", " "], ["a", "b"], {}, "Every text is empty"),
        (TEXTS, range(240), {}, "right column holds the labels"),
        (TEXTS, LABELS, {"window": 1}, "window must be at least 2"),
        (TEXTS, LABELS, {"device": "tpu", "epochs": 2}, "device must be"),
        (TEXTS, LABELS, {"epochs": 0}, "epochs must be"),
        (pd.DataFrame({"a": TEXTS, "b": TEXTS}), LABELS, {}, "one column of texts"),
    ],
)
def test_bad_input_is_named(texts, labels, settings, message):
    with pytest.raises(hl.InputError, match=message):
        quick(**settings).fit(texts, labels)


def test_movie_reviews(shared):
    rows = hl.read_texts(shared / "data/mr/corpus/mr.txt", labels=shared / "data/mr/mr.txt")
    report = hl.evaluate(hl.TextClassifier(random_state=0), rows["text"], rows["label"], rows["split"])
    assert report.details["scored_rows"] + report.details["trained_on_rows"] == 3554
    assert report.metrics["accuracy"] > max(0.775, report.baselines["TF-IDF SVM"]["accuracy"])


def test_a_released_model_keeps_its_rows_columns_scores_and_members():
    model = hl.load(Path(__file__).parents[2] / "saved/format-1/text-scored.hop")
    report = hl.evaluate(model, *documents(30, length=5))
    assert ("trained on all 30" in report.notes[-1], report.metrics) == (True, model.report_.metrics)
    assert (model.columns_["text"], "words" in model.blend_) == (["subject"], True)
