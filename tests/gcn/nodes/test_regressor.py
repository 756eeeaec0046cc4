import numpy as np
import pandas as pd
import pytest

import hoplearn as hl
from tests.gcn.made_up import network

RNG = np.random.default_rng(0)
SIZE = 1500
GRAPH = hl.Graph.from_edges(*RNG.integers(0, SIZE, (2, 3 * SIZE)), nodes=range(SIZE))
FEATURES = pd.DataFrame(RNG.normal(size=(SIZE, 3)), columns=["size", "noise", "wealth"])
AROUND = GRAPH.adjacency @ FEATURES["wealth"].to_numpy() / np.maximum(GRAPH.adjacency.sum(axis=1), 1)
PRICE = 50_000 + 3000 * FEATURES["size"] + 9000 * AROUND + RNG.normal(0, 1500, SIZE)


@pytest.fixture(scope="module")
def model():
    return hl.NodeRegressor(random_state=0).fit(GRAPH, PRICE[:700], FEATURES.assign(thousands=PRICE / 1000))


def test_numbers_are_learned_from_neighbours_and_intervals_hold_them(model):
    assert "thousands" in " ".join(model.notes_)
    assert model.score(PRICE[700:]) > 0.8
    bounds = model.predict_interval(PRICE.index[700:])
    assert list(bounds) == ["value", "lower", "upper"]
    assert 0.86 <= PRICE[700:].between(bounds["lower"], bounds["upper"]).mean() <= 0.94
    np.testing.assert_array_equal(bounds["value"], model.predict(PRICE.index[700:]))


def test_reasons_are_in_the_labels_unit_and_name_a_neighbour(model):
    node = 700 + int(np.argmax(AROUND[700:]))
    reason, contribution = model.explain([node]).iloc[0, 1:]
    assert "wealth of its neighbours" in reason
    assert int(reason.rpartition(" ")[2]) in GRAPH.adjacency[[node]].indices
    assert contribution == pytest.approx(9000 * AROUND[node], rel=0.5)
    assert set(model.importances().index[:2]) == {"wealth of its neighbours", "size"}


def test_the_report_compares_numbers_and_the_model_is_saved_whole(tmp_path):
    model, report = hl.train(hl.NodeRegressor("trees", random_state=0), GRAPH, PRICE, FEATURES)
    assert report.title == "Node values, 300 held-out nodes" and "beats" in report.verdict
    assert set(report.baselines) == {"mean", "features alone", "trees on features", "label propagation"}
    model.save(tmp_path / "prices.hop")
    pd.testing.assert_frame_equal(
        hl.load(tmp_path / "prices.hop").predict_interval(), model.predict_interval()
    )


def test_a_wild_value_is_left_out_and_bad_ones_are_refused():
    model = hl.NodeRegressor("trees", random_state=0).fit(GRAPH, PRICE.mask(PRICE.index == 7, 9e9), FEATURES)
    assert "9e+09" in " ".join(model.notes_) and model.score(PRICE) > 0.8
    for labels, message in ((PRICE * 0, "nothing to learn"), (PRICE.astype(str) + " EUR", "finite number")):
        with pytest.raises(hl.InputError, match=message):
            hl.NodeRegressor().fit(GRAPH, labels)


def test_amounts_are_not_classes():
    with pytest.raises(hl.InputError, match="NodeRegressor"):
        hl.NodeClassifier().fit(GRAPH, PRICE.round(-2).astype(int))


def test_nodes_without_edges_are_trained_on_and_scored():
    graph, labels, features = network(120)
    edges = graph.to_edges().query("source != 'n0' and target != 'n0' and source != 'n1' and target != 'n1'")
    model = hl.NodeClassifier(epochs=10, random_state=0).fit(edges, labels.drop("n1"), features)
    assert model.unlabelled().tolist() == ["n1"] and len(model.row_keys_) == 119
    assert model.predictions(features=features[:1].set_axis(["new"]), labelled=False)["id"].tolist() == [
        "n1",
        "new",
    ]


def test_a_file_of_only_new_edges_adds_to_the_saved_graph():
    graph, labels, _ = network(300)
    edges = graph.to_edges()
    new = labels.index[-40:]
    is_today = edges["source"].isin(new) | edges["target"].isin(new)
    model = hl.NodeClassifier(random_state=0).fit(edges[~is_today], labels[:120])
    np.testing.assert_allclose(
        model.predict_proba(new, edges[is_today]), model.predict_proba(new, edges), atol=1e-5
    )


def test_a_heavy_edge_elsewhere_changes_nothing():
    graph, labels, features = network(120)
    model = hl.NodeClassifier(epochs=30, random_state=0).fit(graph, labels[:100], features)
    edges = pd.concat([graph.to_edges(), pd.DataFrame({"source": ["x"], "target": ["y"], "weight": [1e9]})])
    np.testing.assert_allclose(model.predict_proba(graph.nodes, edges), model.predict_proba(), atol=1e-5)
