import networkx as nx
import numpy as np
import pytest
from sklearn.model_selection import cross_val_score

import hoplearn as hl
from hoplearn.gcn.graphs import classifier
from hoplearn.gcn.graphs.classifier import as_graphs
from hoplearn.gcn.graphs.experiment import GraphExperiment
from hoplearn.gcn.graphs.summaries import Collection, attribute_table, fit_kernel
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
    experiment = GraphExperiment(*data)
    report = experiment.report(experiment.fit(quick()))
    assert report.metrics["accuracy"] == 1
    assert report.baselines["no edges"]["accuracy"] < 0.7


@pytest.mark.parametrize("name", ["network", "gcn"])
def test_each_network_learns_alone(name):
    graphs, classes = coloured_rings()
    assert quick(model=name, epochs=60).fit(graphs[:32], classes[:32]).score(graphs[32:], classes[32:]) > 0.9


def test_works_in_cross_val_score():
    assert cross_val_score(quick(epochs=3), as_graphs(GRAPHS), CLASSES, cv=2, scoring="roc_auc").tolist() == [
        1,
        1,
    ]


def test_folds_score_each_graph_once():
    experiment = GraphExperiment(GRAPHS, CLASSES, folds=3)
    report = experiment.report(quick(epochs=2, n_jobs=1))
    assert sorted(report.data["numbers"]) == list(range(1, 41))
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
    monkeypatch.setattr(classifier, "MOST_EXAMPLES", 20)
    model = quick().fit([*GRAPHS, nx.empty_graph(1)], [*CLASSES, "dot"])
    assert len(model.kernel_["examples"]) < 25
    assert np.isfinite(model.predict_proba([nx.empty_graph(3)])).all()
    assert model.score(GRAPHS, CLASSES) == 1


def test_return_chances_are_the_diagonals_of_the_walks_powers():
    graphs = as_graphs([nx.karate_club_graph()])
    walk = (graphs[0].adjacency / graphs[0].adjacency.sum(axis=1)[:, None]).toarray()
    expected = [np.linalg.matrix_power(walk, power).diagonal() for power in range(2, 9)]
    structure = Collection.of(graphs, attribute_table(graphs), None).structure
    np.testing.assert_allclose(structure[:, 2:].T / 2, expected, atol=1e-6)


def test_left_out_scores_do_not_see_their_own_label():
    random = np.random.default_rng(0)
    truth = random.integers(2, size=200)
    _, left_out = fit_kernel(random.normal(size=(200, 30)), truth, 2)
    assert np.mean(left_out.argmax(axis=1) == truth) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize(
    ("graphs", "classes", "message"),
    [
        (GRAPHS, ["ring"] * 40, "one class only"),
        (GRAPHS, CLASSES[:5], "40 graphs needs one class"),
        (GRAPHS[:2], ["a", None], "Graph 2 has no class"),
        (GRAPHS[0], CLASSES, "list of graphs"),
        ([], [], "empty"),
        ([GRAPHS[0], nx.Graph()], [0, 1], "no nodes"),
    ],
)
def test_bad_input_gets_a_clear_error(graphs, classes, message):
    with pytest.raises(hl.InputError, match=message):
        quick().fit(graphs, classes)


def test_mutag(shared):
    experiment = GraphExperiment(*hl.read_graphs(shared / "data" / "MUTAG"))
    assert experiment.report(experiment.fit(hl.GraphClassifier(random_state=0))).metrics["accuracy"] > 0.8
