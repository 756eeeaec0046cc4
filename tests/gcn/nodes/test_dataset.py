import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import hoplearn as hl
from hoplearn.evaluation.targets import Classes
from hoplearn.gcn.nodes.joining import Given
from tests.gcn.made_up import network

GRAPH, LABELS, FEATURES = network(120)
FEATURES = FEATURES.add_prefix("f_")
CODES = LABELS.map({"red": 7, "green": 0, "blue": -1})
IS_RED = (LABELS == "red").map({True: "yes", False: "no"})
SETS = LABELS.map(lambda name: [name, "warm"] if name == "red" else [name])


def used(labels, extra, split=None, keep_copies=False):
    """Return the extra columns that stay among the features, and the notes."""
    with hl.collect_notes() as notes:
        data = Given(GRAPH, labels, FEATURES.join(extra), split=split).for_training(Classes, keep_copies)
    return data.graph.encoder.columns[6:], " ".join(notes)


@pytest.mark.parametrize(
    ("labels", "copy"),
    [
        (LABELS, LABELS.to_frame("category")),
        (LABELS[:40], CODES[:60].to_frame("y")),
        (LABELS, CODES.mask(FEATURES["f_z"] > 1).to_frame("y")),
        (LABELS, pd.get_dummies(LABELS, drop_first=True)),
        (IS_RED, (LABELS == "red").astype(int).to_frame("is_fraud")),
        (IS_RED, IS_RED.where(IS_RED == "yes").to_frame("flagged")),
        (SETS, (LABELS == "blue").to_frame("cold")),
        (SETS, SETS.str.join("|").to_frame("topics")),
        (LABELS, CODES.mask(LABELS.index == "n5", 7 - CODES).to_frame("y")),
        (IS_RED, ((LABELS == "red") ^ (LABELS.index == "n5")).astype(int).to_frame("y")),
        (LABELS, (LABELS + (FEATURES["f_z"] > 0).astype(str)).to_frame("shade")),
    ],
    ids=[
        "renamed",
        "recoded",
        "gaps",
        "one-hot",
        "flag",
        "yes or blank",
        "one of several",
        "joined",
        "one wrong",
        "one wrong flag",
        "subclasses",
    ],
)
def test_a_copy_of_the_classes_is_left_out(labels, copy):
    columns, notes = used(labels, copy)
    assert not columns
    assert "copy of the classes" in notes and repr(copy.columns[0]) in notes


def test_strong_features_ids_and_chance_matches_stay():
    honest = pd.DataFrame(
        {
            "amount": 100 * CODES + FEATURES["f_z"],
            "guess": CODES.mask(np.arange(120) % 20 == 0, CODES.map({7: 0, 0: -1, -1: 7})),
            "legs": 10 * CODES + np.arange(120) % 7,
            "household": LABELS + (LABELS.groupby(LABELS).cumcount() // 2).astype(str),
            "warm": LABELS == "red",
            "number": np.arange(120),
        }
    )
    assert used(LABELS, honest) == (list(honest), "")
    assert used(LABELS[:20], (LABELS + (FEATURES["f_z"] > 0).astype(str)).to_frame("shade"))[0] == ["shade"]
    assert used(LABELS.drop_duplicates(), honest[["number"]].assign(y=CODES))[0] == ["number", "y"]


def test_a_copy_of_the_split_is_left_out():
    split = pd.Series(["train", "test", "train"] * 40, LABELS.index)
    columns, notes = used(LABELS, (split == "test").to_frame("late"), split=split)
    assert not columns and "copy of the split: 'late'" in notes
    assert not used(LABELS, split.to_frame("part"))[0]


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_a_copy_in_a_bare_matrix_counts_for_nothing_then_and_later(form):
    matrix, other = (form(FEATURES.assign(y=codes).to_numpy()) for codes in (CODES, 0))
    model = hl.NodeClassifier(epochs=2, random_state=0).fit(GRAPH, LABELS, matrix)
    assert model.notes_ == ["Features not used, as they are a copy of the classes: 'column 7'."]
    np.testing.assert_array_equal(model.predict_proba(features=other), model.predict_proba())


def test_an_honest_feature_that_gives_the_class_can_be_kept():
    graph, labels, features = network(100)
    features = features.assign(shelf=labels)
    dropped, kept = (
        hl.NodeClassifier("gcn", epochs=2, keep_copies=keep).fit(graph, labels, features)
        for keep in (False, True)
    )
    assert "shelf" in kept.summary()["features"]
    assert "shelf" not in dropped.summary()["features"]
