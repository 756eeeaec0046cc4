import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from hypothesis import given
from hypothesis import strategies as st

import hoplearn as hl
from hoplearn.core import memory
from hoplearn.gcn.links import pair_features
from hoplearn.gcn.links.paths import PathCounter
from tests.gcn.made_up import network

GRAPH, LABELS, FEATURES = network(alike=0.98, signal=3)
PAIRS = [("n0", "n1"), ("n5", "n200"), ("n7", "n9")]


@pytest.fixture(scope="module")
def model():
    return hl.LinkPredictor(random_state=0).fit(GRAPH, FEATURES)


@given(st.integers(2, 15), st.floats(0, 1), st.integers(0, 99))
def test_path_counts_equal_matrix_powers_and_networkx(nodes, density, seed):
    graph = nx.gnp_random_graph(nodes, density, seed)
    dense, ends = nx.to_numpy_array(graph), np.argwhere(~np.eye(nodes, dtype=bool))
    counts, scale = PathCounter(sp.csr_array(dense)).count(ends), np.maximum(dense.sum(axis=1), 1) ** -0.5
    inner = dense * scale
    powers = dense @ dense, inner @ inner.T, dense @ dense @ dense, inner @ dense @ inner.T
    np.testing.assert_allclose(np.delete(counts, 1, axis=0), [power[tuple(ends.T)] for power in powers])
    np.testing.assert_allclose(
        counts.adamic_adar, [score for *_, score in nx.adamic_adar_index(graph, ends.tolist())]
    )


@pytest.mark.parametrize("with_features", [True, False])
@pytest.mark.parametrize("name", ["pairs", "gcn"])
def test_beats_the_baselines(name, with_features):
    graph, _, features = network(900, alike=0.98, signal=3, degree=6)
    report = hl.evaluate(hl.LinkPredictor(name, random_state=0), graph, features if with_features else None)
    assert report.metrics["roc_auc"] > max(scores["roc_auc"] for scores in report.baselines.values())


def test_a_random_graph_scores_at_chance_so_nothing_leaks():
    report = hl.evaluate(hl.LinkPredictor(random_state=0), nx.gnm_random_graph(1000, 6000, seed=0))
    assert report.metrics["roc_auc"] == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("name", ["pairs", "gcn"])
def test_the_order_of_the_nodes_changes_no_score(name, directed):
    edges = GRAPH.to_edges().assign(weight=lambda table: 1 + table.index % 3)
    graphs = [
        hl.Graph.from_edges(rows["source"], rows["target"], rows["weight"], directed=directed)
        for rows in (edges, edges.sample(frac=1, random_state=0))
    ]
    first, second = (hl.LinkPredictor(name, epochs=5, random_state=0).fit(graph) for graph in graphs)
    scores = first.decision_function(PAIRS)
    np.testing.assert_array_equal(second.decision_function(PAIRS), scores)
    np.testing.assert_allclose(first.decision_function(PAIRS, graphs[1]), scores, atol=1e-5)
    assert second.nodes_.equals(graphs[1].nodes)
    pd.testing.assert_frame_equal(second.embed(), first.embed().loc[graphs[1].nodes])


def test_a_new_component_hardly_moves_the_old_scores(model):
    edges = pd.concat([pd.DataFrame({"source": ["a"], "target": ["b"], "weight": 1}), GRAPH.to_edges()])
    scores = model.decision_function(PAIRS, edges, FEATURES[:2].set_axis(["a", "b"]))
    np.testing.assert_allclose(scores, model.decision_function(PAIRS), atol=0.1)


def test_a_score_depends_on_neither_the_order_of_its_ends_nor_the_other_pairs(model):
    scores = model.decision_function(PAIRS)
    for form in (np.array(PAIRS), pd.DataFrame(PAIRS), [pair[::-1] for pair in PAIRS]):
        np.testing.assert_allclose(model.decision_function(form), scores, atol=1e-5)
    np.testing.assert_allclose(model.decision_function(PAIRS[:1]), scores[:1], atol=1e-5)
    assert model.decision_function([]).shape == model.decision_function(pd.DataFrame(PAIRS)[:0]).shape == (0,)


def test_direction_counts_in_a_directed_graph():
    random = np.random.default_rng(0)
    graph = hl.Graph.from_edges(random.integers(100, size=600), random.integers(100, 130, 600), directed=True)
    model = hl.LinkPredictor(random_state=0).fit(graph)
    assert model.predict([(3, 105), (105, 3)]).tolist() == [True, False]
    undirected = hl.Graph(graph.adjacency, graph.nodes, directed=False)
    with pytest.raises(hl.InputError, match="directed=True"):
        hl.evaluate(model, undirected)
    with hl.collect_notes() as notes:
        model.predict([(3, 105)], undirected)
    assert "--directed" in notes[0]


def test_suggestions_are_the_best_new_edges(model, monkeypatch):
    new = GRAPH.nodes.delete([0, *GRAPH.adjacency[[0]].indices])
    best = new[np.argsort(-model.decision_function([("n0", node) for node in new]))[:5]]
    assert model.suggest("n0", k=5)["target"].tolist() == best.tolist()
    assert model.suggest(["n0", "n0"], k=10**9)["rank"].tolist() == [*range(1, len(new) + 1)] * 2
    assert model.suggest([]).empty
    monkeypatch.setattr(pair_features, "MAX_CANDIDATES", 10)
    assert model.suggest("n0", k=5)["target"].tolist() == best.tolist()


def test_a_saved_model_scores_a_graph_of_new_nodes(model, tmp_path):
    model.save(tmp_path / "links.hop")
    loaded, (graph, labels, features) = hl.load(tmp_path / "links.hop"), network(400, 0.98, 3, seed=1)
    suggested = model.suggest(graph.nodes[-20:], 3, graph, features)
    pd.testing.assert_frame_equal(suggested, loaded.suggest(graph.nodes[-20:], 3, graph, features))
    assert np.mean(labels[suggested["source"]].to_numpy() == labels[suggested["target"]].to_numpy()) > 0.9
    np.testing.assert_array_equal(model.decision_function(PAIRS), loaded.decision_function(PAIRS))


@pytest.mark.parametrize(
    "form", [list, np.array, pd.DataFrame, nx.Graph, lambda pairs: nx.to_pandas_adjacency(nx.Graph(pairs))]
)
def test_evaluation_leaves_out_known_edges_and_new_nodes(model, form):
    known = GRAPH.to_edges().iloc[:3, :2].to_numpy().tolist()
    report = hl.evaluate(model, form([*known, *PAIRS, PAIRS[0][::-1], ("n1", "n1"), ("n1", "newcomer")]))
    assert (report.details["test_edges"], report.details["trained_on_rows"]) == (3, 3)
    assert any("which have an unseen node" in note for note in report.notes)
    assert any("self-loop" in note for note in report.notes)


def test_folds_score_every_edge_once():
    report = hl.evaluate(
        hl.LinkPredictor(epochs=2, n_jobs=1, random_state=0), nx.karate_club_graph(), folds=3
    )
    assert report.details["test_edges"] == 78


def test_a_star_with_many_leaves_gets_finite_scores():
    star = hl.Graph.from_edges(np.zeros(20_000, int), np.arange(1, 20_001))
    assert np.isfinite(hl.LinkPredictor(epochs=1).fit(star).suggest([1, 0], k=2)["score"]).all()


@pytest.mark.parametrize(
    ("graph", "message"), [(nx.complete_graph(12), "Too few non-edges"), (nx.path_graph(4), "Too few edges")]
)
def test_graphs_that_cannot_be_split_are_refused(graph, message):
    with pytest.raises(hl.InputError, match=message):
        hl.LinkPredictor().fit(graph)


@pytest.mark.parametrize(("given", "message"), [([("n0", "who")], "'who'"), (["n0", "n1"], "two node ids")])
def test_bad_pairs_get_a_clear_error(model, given, message):
    with pytest.raises(hl.InputError, match=message):
        model.decision_function(given)


def test_a_job_that_cannot_fit_is_refused(monkeypatch):
    monkeypatch.setattr(memory, "available_memory", lambda: 10**8)
    with pytest.raises(hl.InputError, match="needs about"):
        hl.LinkPredictor().fit(sp.eye_array(10**6, k=1))


def test_cora(shared):
    folder = shared / "data" / "cora-planetoid"
    graph, features = hl.read_graph(folder / "edges.csv"), hl.read_features(folder / "features.mtx")
    assert hl.evaluate(hl.LinkPredictor(random_state=0), graph, features).metrics["roc_auc"] > 0.95


def test_pairs_are_found_by_their_usual_names(model):
    pairs = pd.DataFrame({"no": ["n0"], "To": ["n2"], "From": ["n1"]})
    assert model.decision_function(pairs) == model.decision_function([("n1", "n2")])


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA card")
@pytest.mark.parametrize("name", ["pairs", "gcn"])
def test_training_on_a_card(name):
    report = hl.evaluate(hl.LinkPredictor(name, device="cuda", random_state=0), GRAPH, FEATURES)
    assert report.metrics["roc_auc"] > 0.7
