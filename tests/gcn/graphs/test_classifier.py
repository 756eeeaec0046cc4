import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import cross_val_score

import hoplearn as hl
from hoplearn.gcn.graphs import kernel
from hoplearn.gcn.graphs.collection import Collection, as_graphs
from tests.gcn.made_up import rings

GRAPHS, CLASSES = rings()


def quick(**settings):
    return hl.GraphClassifier(**{"epochs": 15, "random_state": 0} | settings)


def coloured_rings(count=48):
    """Equal rings with equal numbers of each colour, which come in two runs or alternate."""
    graphs = [nx.cycle_graph(8 + 2 * (number // 2 % 5)) for number in range(count)]
    for number, graph in enumerate(graphs):
        colours = {node: node % 2 if number % 2 else int(node < len(graph) / 2) for node in graph}
        nx.set_node_attributes(graph, colours, "label")
    return graphs, np.arange(count) % 2


@pytest.mark.parametrize("data", [rings(), coloured_rings()], ids=["rings", "colours"])
def test_only_the_structure_tells_the_classes_apart(data):
    report = hl.evaluate(quick(), *data)
    assert report.metrics["accuracy"] == 1
    assert report.baselines["no edges"]["accuracy"] < 0.7


@pytest.mark.parametrize("name", ["network", "graphsage", "gcn"])
def test_each_network_learns_alone(name):
    graphs, classes = coloured_rings()
    assert quick(model=name, epochs=60).fit(graphs[:32], classes[:32]).score(graphs[32:], classes[32:]) > 0.9


def test_works_in_cross_val_score():
    assert cross_val_score(quick(epochs=3), as_graphs(GRAPHS), CLASSES, cv=2, scoring="roc_auc").tolist() == [
        1,
        1,
    ]


def test_folds_score_each_graph_once():
    report = hl.evaluate(quick(epochs=2, n_jobs=1), GRAPHS, CLASSES, folds=3)
    assert sorted(report.labels()[0]) == sorted(CLASSES)
    assert report.metrics["accuracy"] == 1


def test_answers_depend_on_neither_node_order_nor_the_batch_nor_saving(tmp_path):
    graphs, classes = coloured_rings()
    model = quick().fit(graphs, classes)
    model.save(tmp_path / "graphs.hop")
    shuffled = nx.Graph()
    shuffled.add_nodes_from(sorted(graphs[2].nodes(data=True), key=lambda node: node[0] * 7 % 5))
    shuffled.add_edges_from(graphs[2].edges)
    alone = hl.load(tmp_path / "graphs.hop").predict_proba([shuffled])
    np.testing.assert_allclose(alone[0], model.predict_proba(graphs)[2], atol=1e-4)


def test_an_attribute_that_only_some_graphs_have_may_be_absent_later():
    graphs = [nx.karate_club_graph(), nx.path_graph(9)] * 3
    model = quick(epochs=1).fit(graphs, [0, 1] * 3)
    np.testing.assert_allclose(model.predict_proba(graphs[1:2])[0], model.predict_proba(graphs)[1], atol=1e-5)


def test_graphs_without_edges_and_more_graphs_than_the_kernel_keeps(monkeypatch):
    monkeypatch.setattr(kernel, "MAX_EXAMPLES", 20)
    model = quick().fit([*GRAPHS, nx.empty_graph(1)], [*CLASSES, "dot"])
    assert len(model.stack_.members["kernel"].examples) < 25
    assert np.isfinite(model.predict_proba([nx.empty_graph(3)])).all()
    assert model.score(GRAPHS, CLASSES) == 1


def test_return_chances_are_the_diagonals_of_the_walks_powers():
    graphs = as_graphs([nx.karate_club_graph()])
    walk = (graphs[0].adjacency / graphs[0].adjacency.sum(axis=1)[:, None]).toarray()
    expected = [np.linalg.matrix_power(walk, power).diagonal() for power in range(2, 9)]
    structure = Collection.of(graphs).structure
    np.testing.assert_allclose(structure[:, 2:].T / 2, expected, atol=1e-6)


def test_left_out_scores_do_not_see_their_own_label():
    random = np.random.default_rng(0)
    truth = random.integers(2, size=200)
    _, left_out = kernel.fit_kernel([random.normal(size=(200, 30))], [(None, np.eye(2)[truth] - 0.5)])
    assert np.mean(left_out.argmax(axis=1) == truth) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize(
    ("graphs", "classes", "message"),
    [
        (GRAPHS, ["ring"] * 40, "one class only"),
        (GRAPHS, CLASSES[:5], "40 rows"),
        (GRAPHS[:2], ["a", None], "Row 2 has no label"),
        (GRAPHS[0], CLASSES, "list of graphs"),
        ([], [], "empty"),
        ([GRAPHS[0], nx.Graph()], [0, 1], "no nodes"),
    ],
)
def test_bad_input_gets_a_clear_error(graphs, classes, message):
    with pytest.raises(hl.InputError, match=message):
        quick().fit(graphs, classes)


def key(graph):
    return Collection.of([nx.path_graph(3), graph]).canonical()[1][1]


@given(st.permutations(range(9)), st.integers(0, 99))
def test_a_key_follows_edges_weights_and_attributes_but_not_the_order_of_nodes(order, seed):
    graph, renamed = nx.gnm_random_graph(9, 14, seed), nx.empty_graph(9)
    nx.set_node_attributes(graph, {node: "CNO"[node % 3] for node in graph}, "element")
    nx.set_edge_attributes(graph, {edge: 0.1 + sum(edge) % 3 for edge in graph.edges}, "weight")
    renamed.update(nx.relabel_nodes(graph, dict(enumerate(order))))
    keys = [key(renamed)]
    assert keys == [key(graph)]
    graph.nodes[0]["element"] = "S"
    keys.append(key(graph))
    graph.add_edge(0, 1, weight=5)
    assert len({*keys, key(graph)}) == 3


def test_regular_graphs_of_one_size_have_different_keys():
    assert key(GRAPHS[0]) != key(GRAPHS[1])  # A ring of nine nodes, and three triangles.


def test_validation_graphs_are_not_trained_on_until_the_refit():
    split = np.repeat(["train", "validation", "test"], [4, 4, 4])
    model, report = hl.train(quick(epochs=2), GRAPHS[:12], CLASSES[:12], split=split)
    assert (len(model.row_keys_), report.details["test_graphs"]) == (8, 4)


def test_mutag(shared):
    graphs, y = hl.read_graphs(shared / "data" / "MUTAG")
    assert hl.evaluate(hl.GraphClassifier(random_state=0), graphs, y).metrics["accuracy"] > 0.8


def test_an_attribute_that_copies_the_class_is_left_out():
    graphs = [nx.path_graph(3 + number) for number in range(30)]
    for number, graph in enumerate(graphs):
        nx.set_node_attributes(graph, f"k{number % 2}", "category")
        nx.set_edge_attributes(graph, number % 2, "kind")
        nx.set_node_attributes(graph, {node: node * (number % 2) for node in graph}, "charge")
    model = quick(epochs=1).fit(graphs, ["a", "b"] * 15)
    assert model.summary()["features"] == ["charge"]
    assert "Features not used, as they are a copy of the classes: 'category', 'edge kind'." in model.notes_


def test_a_rare_class_is_ranked_and_flagged():
    """Sizes overlap, so the rare class is never the likeliest, and accuracy is best if it is never named."""
    graphs = [nx.random_labeled_tree(10 + number % 20, seed=number) for number in range(200)]
    y = np.where(
        [len(graph) >= 27 and number % 100 < 40 for number, graph in enumerate(graphs)], "toxic", "safe"
    )
    model, report = hl.train(quick(epochs=2), graphs, y, budget=0.2)
    assert next(iter(report.metrics)) == "average_precision" and report.metrics["recall_at_budget"] == 1
    assert 0.2 < model.validation_score_ < 0.8
    queue = model.predictions(graphs)
    assert queue["probability_toxic"].is_monotonic_decreasing
    assert queue["probability_toxic"].mean() == pytest.approx(0.06, abs=0.03)
    assert (model.predict(graphs)[y == "toxic"] == "toxic").mean() > 0.5
    assert queue.sort_values("id")["class"].tolist() == model.predict(graphs).tolist()
