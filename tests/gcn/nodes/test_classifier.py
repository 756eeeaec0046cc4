import os
import pickle
import subprocess
import sys

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import hoplearn as hl
from hoplearn.core import memory
from hoplearn.evaluation.targets import Classes
from hoplearn.gcn import sampling
from hoplearn.gcn.nodes import members
from hoplearn.gcn.nodes.joining import Given
from hoplearn.gcn.nodes.neural import label_context
from hoplearn.gcn.nodes.simple import RegressionEstimator
from tests.gcn.made_up import network

GRAPH, LABELS, FEATURES = network()
TRAINING, VALIDATION, TEST = LABELS[:90], LABELS[90:150], LABELS[150:]


def quick(**settings):
    return hl.NodeClassifier(**{"epochs": 40, "random_state": 0} | settings)


@pytest.fixture(scope="module")
def model():
    return quick().fit(GRAPH, TRAINING, FEATURES, VALIDATION)


def features_alone(features, training, test):
    regression = LogisticRegression().fit(features.loc[training.index], training)
    return regression.score(features.loc[test.index], test)


@pytest.mark.parametrize("name", ["blend", "smoothed", "separate", "gcn"])
def test_every_model_beats_the_features_alone(name):
    fitted = quick(model=name).fit(GRAPH, TRAINING, FEATURES, VALIDATION)
    assert fitted.score(TEST) > features_alone(FEATURES, TRAINING, TEST) + 0.15
    np.testing.assert_allclose(fitted.predict_proba().sum(axis=1), 1, rtol=1e-5)


@pytest.mark.parametrize(("alike", "gain"), [(0, 0.1), (1 / 3, -0.02)], ids=["opposites", "random edges"])
def test_never_worse_than_the_features_where_neighbours_differ(alike, gain):
    graph, labels, features = network(900, alike, signal=1.2)
    fitted = quick(epochs=80).fit(graph, labels[:400], features)
    assert fitted.score(labels[400:]) >= features_alone(features, labels[:400], labels[400:]) + gain


def test_learns_without_features_and_with_useless_ones():
    assert quick().fit(GRAPH, TRAINING, None, VALIDATION).score(TEST) > 0.9
    assert quick().fit(GRAPH, TRAINING, network(signal=0).features, VALIDATION).score(TEST) > 0.9


def test_two_labels_split_the_karate_club():
    club = nx.karate_club_graph()
    truth = pd.Series(dict(club.nodes(data="club")))
    assert hl.NodeClassifier(random_state=0).fit(club, truth[[0, 33]]).score(truth) > 0.9


def test_multilabel_nodes_in_any_form():
    lists = pd.Series([[name, "warm"] if name == "red" else [name] for name in LABELS], LABELS.index)
    flags = pd.get_dummies(lists.explode()).groupby(level=0).sum().loc[LABELS.index]
    forms = lists[:150], lists[:150].explode(), flags[:150]
    first, *others = (quick(epochs=20).fit(GRAPH, labels, FEATURES) for labels in forms)
    assert first.score(lists[150:]) > 0.85
    assert ("red", "warm") in first.predict(TEST.index).tolist()
    for other in others:
        np.testing.assert_array_equal(other.predict_proba(), first.predict_proba())


def test_labels_and_features_join_by_id(model):
    labels = pd.concat([TRAINING, pd.Series({"stranger": "red", "n299": None})]).sample(
        frac=1, random_state=0
    )
    shuffled = quick().fit(GRAPH, labels, FEATURES.sample(frac=1, random_state=1), VALIDATION[::-1])
    np.testing.assert_array_equal(shuffled.predict_proba(), model.predict_proba())


def test_validation_labels_are_never_trained_on(model):
    both = quick().fit(GRAPH, LABELS[:150], FEATURES, VALIDATION)
    np.testing.assert_array_equal(both.predict_proba(), model.predict_proba())
    assert set(VALIDATION.index) <= set(model.unlabelled())


def test_a_split_by_id_is_followed_and_the_refit_spares_its_test_labels():
    split = pd.Series(np.repeat(["train", "validation", "test"], [90, 60, 150]), LABELS.index)
    fitted, report = hl.train(quick(), GRAPH, LABELS, FEATURES, split=split[::-1])
    assert set(report.baselines) == {"majority", "features alone", "trees on features", "label propagation"}
    assert (report.details["training_nodes"], report.details["test_nodes"]) == (90, 150)
    assert fitted.unlabelled().equals(TEST.index)
    assert hl.evaluate(fitted, LABELS, split=split).metrics["accuracy"] == fitted.score(TEST)


def test_the_baseline_chooses_its_penalty_on_the_validation_labels_too(monkeypatch, model, tmp_path):
    sizes, fit = [], RegressionEstimator.fit
    monkeypatch.setattr(
        RegressionEstimator, "fit", lambda self, *parts: sizes.append([*map(len, parts)]) or fit(self, *parts)
    )
    model.save(tmp_path / "model.hop")
    hl.evaluate(hl.load(tmp_path / "model.hop"), TEST)
    assert sizes == [[90, 60]]


def test_a_class_of_test_nodes_alone_is_no_class_of_the_model():
    labels = LABELS.mask(LABELS.index == "n299", "black")
    fitted, report = hl.train(quick(epochs=5), GRAPH, labels, split=pd.Series("test", TEST.index))
    assert "black" not in fitted.classes_
    assert any("'black'" in note for note in report.notes)


def test_evaluation_leaves_out_what_was_trained_on_but_not_a_graph_numbered_alike(model):
    alone, with_graph = hl.evaluate(model, LABELS), hl.evaluate(model, GRAPH, LABELS, FEATURES)
    assert alone.details["test_nodes"] == 210
    assert any("validation labels" in note and note.endswith(": 60.") for note in alone.notes)
    assert (alone.metrics, alone.baselines) == (with_graph.metrics, with_graph.baselines)
    assert "too optimistic" in hl.evaluate(model, TRAINING).notes[0]
    assert hl.evaluate(model, *network(seed=1)).details["trained_on_rows"] == 0


def test_features_that_agree_by_chance_do_not_make_the_same_node():
    other = network(seed=1)
    fitted = quick(epochs=2).fit(GRAPH, LABELS, FEATURES[["x", "y"]] > 0)
    report = hl.evaluate(fitted, other.graph, other.labels, other.features[["x", "y"]] > 0)
    assert report.details["trained_on_rows"] <= 2  # A node with two neighbours may keep one by chance.


def test_answers_follow_the_graphs_own_order_and_do_not_depend_on_it(model):
    order = np.random.default_rng(0).permutation(300)
    graph = hl.Graph(GRAPH.adjacency[order][:, order], GRAPH.nodes[order])
    shuffled = quick().fit(graph, TRAINING, FEATURES.iloc[:, ::-1], VALIDATION)
    assert shuffled.nodes_.equals(graph.nodes) and shuffled.embed().index.equals(graph.nodes)
    np.testing.assert_array_equal(shuffled.predict_proba(), model.predict_proba()[order])


def test_an_unrelated_component_changes_no_answer(model):
    ids = [*GRAPH.nodes, *(f"other{number}" for number in range(40))]
    larger = hl.Graph(sp.block_diag([GRAPH.adjacency, np.full((40, 40), 1e6)]), ids)
    np.testing.assert_allclose(model.predict_proba(GRAPH.nodes, larger), model.predict_proba(), atol=1e-5)


@pytest.mark.parametrize(
    ("name", "synonym"), [("smoothed", "appnp"), ("separate", "h2gcn"), ("blend", "stack")]
)
def test_the_standard_names_give_the_same_models(name, synonym):
    first, second = (quick(model=one, epochs=2).fit(GRAPH, TRAINING, FEATURES) for one in (name, synonym))
    assert first.weights_ == second.weights_


def test_a_nodes_own_label_is_not_in_its_context():
    graph, labels, _ = network(40)
    weights = sp.triu(graph.adjacency).multiply(np.random.default_rng(0).uniform(1, 3, (40, 40)))
    data = Given(hl.Graph(weights + weights.T, graph.nodes), labels).for_training(Classes)
    with_own, without = (
        label_context(data.graph.adjacency, data.take(np.arange(first, 40)))[0] for first in (0, 1)
    )
    np.testing.assert_allclose(with_own, without, atol=1e-5)


@pytest.mark.parametrize("with_features", [True, False])
def test_new_nodes_are_scored(with_features):
    old = hl.Graph(GRAPH.adjacency[:250, :250], GRAPH.nodes[:250])
    fitted = quick().fit(old, TRAINING, FEATURES[:250] if with_features else None, VALIDATION)
    assert fitted.score(LABELS[250:], GRAPH, FEATURES[250:] if with_features else None) > 0.85


def test_another_graph_with_the_same_ids_equals_a_fresh_load(model, tmp_path):
    other = network(seed=1)
    model.save(tmp_path / "model.hop")
    before = model.predict_proba()
    answers = model.predict_proba(graph=other.graph, features=other.features)
    fresh = hl.load(tmp_path / "model.hop")
    np.testing.assert_array_equal(answers, fresh.predict_proba(graph=other.graph, features=other.features))
    np.testing.assert_array_equal(before, fresh.predict_proba())
    np.testing.assert_array_equal(before, pickle.loads(pickle.dumps(model)).predict_proba())
    assert model.score(other.labels, other.graph, other.features) > 0.8  # The old labels do not mislead.


def test_class_names_survive_another_hash_seed(model, tmp_path):
    model.save(tmp_path / "model.hop")
    script = "import sys, hoplearn; print(*hoplearn.load(sys.argv[1]).predict())"
    command = [sys.executable, "-c", script, tmp_path / "model.hop"]
    out = subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": "7"}, text=True)
    assert out.split() == model.predict().tolist()


def test_the_same_seed_gives_the_same_model_and_spares_the_callers_generator(model):
    state = torch.get_rng_state()
    again = clone(model).fit(GRAPH, TRAINING, FEATURES, VALIDATION)
    np.testing.assert_array_equal(again.predict_proba(), model.predict_proba())
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("sparse", [False, True])
def test_a_graph_too_large_for_a_full_batch_is_sampled(monkeypatch, sparse):
    monkeypatch.setitem(sampling._MAX_FULL_BATCH, "cpu", 0)
    calls, sample = [], sampling.NeighbourSampler.sample
    monkeypatch.setattr(sampling.NeighbourSampler, "sample", lambda *given: calls.append(1) or sample(*given))
    features = sp.csr_array(np.tile(FEATURES > 1, 20)) if sparse else FEATURES
    assert quick(model="smoothed").fit(GRAPH, TRAINING, features, VALIDATION).score(TEST) > 0.8
    assert len(calls) > 40


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"labels": LABELS[LABELS == "red"]}, "one class only"),
        ({"labels": TRAINING.add_prefix("other ")}, "No labelled node is in the graph"),
        ({"labels": pd.Series(None, LABELS.index)}, "all are blank"),
        ({"labels": pd.Series({"n1": 1, "n2": "a"})}, "mix text and numbers"),
        ({"labels": LABELS.to_numpy()}, "Series or dict"),
        ({"labels": FEATURES["u"]}, "measurements"),
        ({"validation": TRAINING}, "Keep some for training"),
        ({"labels": "colour"}, "node attribute"),
        ({"features": FEATURES.reset_index(drop=True)}, "features do not match"),
        ({"features": FEATURES[:20]}, "280 of 300 nodes have no features"),
        ({"features": FEATURES.to_numpy()[:-1]}, "299 rows for 300 nodes"),
        ({"features": FEATURES.assign(u=np.inf)}, "infinite"),
        ({"features": pd.concat([FEATURES, FEATURES[:1]])}, "several rows"),
    ],
)
def test_bad_input_gets_a_clear_error(arguments, message):
    with pytest.raises(hl.InputError, match=message):
        quick().fit(GRAPH, **{"labels": TRAINING} | arguments)


@pytest.mark.parametrize("setting", [{"model": "gat"}, {"hidden": 0}, {"dropout": 1}, {"epochs": "many"}])
def test_bad_settings_are_named(setting):
    with pytest.raises(hl.InputError, match=next(iter(setting))):
        quick(**setting).fit(GRAPH, TRAINING)


def test_bad_questions_get_a_clear_error(model):
    with pytest.raises(hl.InputError, match="Not in the graph: 'nobody'"):
        model.predict(["nobody"])
    with pytest.raises(hl.InputError, match="lack 'z'"):
        model.predict(features=FEATURES.drop(columns="z"))


def test_a_job_that_cannot_fit_is_refused_with_the_estimate(monkeypatch):
    monkeypatch.setattr(memory, "available_memory", lambda: 10**8)
    with pytest.raises(hl.InputError, match=r"needs about 1\.\d GB"):
        quick().fit(sp.eye_array(10**6, k=1), pd.Series([0, 1]))


@pytest.mark.parametrize(("name", "floor"), [("blend", 0.835), ("gcn", 0.80)])
def test_cora(shared, name, floor):
    folder = shared / "data" / "cora-planetoid"
    labels, features = hl.read_labels(folder / "labels.csv"), hl.read_features(folder / "features.mtx")
    graph, model = hl.read_graph(folder / "edges.csv"), hl.NodeClassifier(name, random_state=0)
    assert hl.evaluate(model, graph, labels.classes, features, split=labels.split).metrics["accuracy"] > floor


def real_case(data, member):
    """Return real data on which a member is needed: as it is, or with its edges or features made useless."""
    if member in ("separate", "residual"):
        mines = np.load(data / "minesweeper" / "minesweeper.npz")
        graph = hl.Graph.from_edges(*mines["edges"].T)
        return graph, pd.Series(mines["node_labels"]), mines["node_features"]
    folder, random = data / "cora-planetoid", np.random.default_rng(0)
    graph, features = hl.read_graph(folder / "edges.csv"), hl.read_features(folder / "features.mtx")
    if member == "regression":
        order = random.permutation(graph.n_nodes)
        graph = hl.Graph(graph.adjacency[order][:, order])
    if member in ("structure", "propagation"):
        features = random.normal(size=(graph.n_nodes, 8))
    return graph, hl.read_labels(folder / "labels.csv").classes, features


@pytest.mark.parametrize(
    "member", ["smoothed", "separate", "residual", "regression", "structure", "propagation"]
)
def test_every_member_earns_its_place(shared, member, monkeypatch):
    graph, labels, features = real_case(shared / "data", member)
    labels, size = labels.sample(frac=1, random_state=0), {"smoothed": 140, "separate": 250}.get(member, 500)

    def test_loss(*left_out):
        monkeypatch.setattr(
            members, "priors", lambda *given: {k: v for k, v in priors(*given).items() if k not in left_out}
        )
        model = hl.NodeClassifier(random_state=0).fit(graph, labels[:size], features, labels[500:1000])
        return log_loss(labels[1000:], model.predict_proba(labels.index[1000:]))

    priors = members.priors
    assert test_loss("trees") < test_loss("trees", member) - 0.01  # Trees can stand in for several.


def test_one_label_a_class_does_not_collapse_to_one_class(shared):
    folder = shared / "data" / "cora-planetoid"
    labels, features = (
        hl.read_labels(folder / "labels.csv").classes,
        hl.read_features(folder / "features.mtx"),
    )
    fitted = hl.NodeClassifier(random_state=0).fit(
        hl.read_graph(folder / "edges.csv"), labels.drop_duplicates(), features
    )
    assert fitted.score(labels) > 0.45


@pytest.mark.parametrize("with_features", [False, True])
def test_classes_that_only_direction_tells_apart(with_features):
    random = np.random.default_rng(0)
    labels, (a, b) = random.integers(3, size=300), random.integers(300, size=(2, 1800))
    back = (labels[a] - labels[b]) % 3 == 1
    graph = hl.Graph.from_edges(np.where(back, b, a), np.where(back, a, b), nodes=range(300), directed=True)
    noise = pd.DataFrame(random.normal(size=(300, 4))) if with_features else None
    model = hl.NodeClassifier(epochs=30, random_state=0).fit(graph, pd.Series(labels)[:200], noise)
    assert model.score(pd.Series(labels)[200:]) > 0.85
