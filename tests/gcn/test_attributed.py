import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from hypothesis import given
from hypothesis import strategies as st

import hoplearn as hl
from hoplearn.evaluation.features import FeatureEncoder
from hoplearn.evaluation.targets import Classes
from hoplearn.gcn.attributed import AttributedGraph
from hoplearn.gcn.devices import running
from hoplearn.gcn.nodes.joining import Given
from hoplearn.gcn.sampling import NeighbourSampler
from hoplearn.graph.operators import normalized_adjacency
from tests.gcn.made_up import network


def encoded(features):
    return FeatureEncoder.fit(features).transform(features)


def in_given_order(graph, features):
    joined = AttributedGraph.join(graph, features)
    return joined.features[joined.positions]


def test_a_matrix_without_ids_needs_an_unambiguous_order():
    matrix, edges = np.array([[0.0], [1.0], [5.0]]), sp.eye_array(3, k=1)
    from_file = hl.Graph(edges, ["2", "0", "1"])
    from_file.source = "edges.csv"
    np.testing.assert_array_equal(in_given_order(from_file, matrix), encoded(matrix)[[2, 0, 1]])
    np.testing.assert_array_equal(in_given_order(hl.Graph(edges, list("cab")), matrix), encoded(matrix))
    from_file.nodes = pd.Index(list("cab"))
    for graph in (from_file, hl.Graph(edges, [2, 0, 1])):
        with pytest.raises(hl.InputError, match="no ids"):
            AttributedGraph.join(graph, matrix)


def test_ids_that_match_no_node_are_noted():
    graph, _, features = network(30)
    with hl.collect_notes() as notes:
        AttributedGraph.join(graph, features.rename({"n0": "x", "n1": "y"}))
    assert all(text in " ".join(notes) for text in ("2 rows of features", "2 of 30 nodes"))


@given(st.permutations(range(12)))
def test_the_order_of_nodes_changes_nothing_but_the_positions(order):
    graph, _, features = network(12)
    shuffled = hl.Graph(graph.adjacency[order][:, order], graph.nodes[order])
    first, second = (AttributedGraph.join(one, features) for one in (graph, shuffled))
    assert second.nodes.equals(first.nodes) and second.given_nodes.equals(shuffled.nodes)
    np.testing.assert_array_equal(second.adjacency.toarray(), first.adjacency.toarray())
    np.testing.assert_array_equal(second.features, first.features)


def test_sampled_neighbourhoods_are_unbiased_for_two_hops():
    graph, _, features = network(60, degree=30)
    operator, rows = normalized_adjacency(AttributedGraph.join(graph).adjacency), np.array([5, 0, 17])
    views = NeighbourSampler(operator, features.to_numpy(np.float32), torch.device("cpu"))
    with running(seed=0):
        samples = [views.sample(rows) for _ in range(500)]
    mean = np.mean(
        [(view.operator @ (view.operator @ view.features))[view.rows].numpy() for view in samples], 0
    )
    np.testing.assert_allclose(mean, (operator @ (operator @ features.to_numpy()))[rows], atol=0.025)
    assert all(len(view.operator.indices) < operator.nnz / 3 for view in samples)


def test_a_table_with_a_column_of_ids_does_not_join_by_row_number():
    graph = hl.Graph.from_edges([0, 1, 2], [1, 2, 3])
    table = pd.DataFrame({"id": [3, 2, 1, 0], "size": [40.0, 30, 20, 10]})
    inputs = AttributedGraph.join(graph, table)
    assert inputs.encoder.columns == ["size"] and (np.diff(inputs.features[:, 0]) > 0).all()
    labels = Given(graph, pd.DataFrame({"id": [3, 0], "class": ["x", "y"]})).for_training(Classes)
    assert (labels.rows.tolist(), labels.targets.values.tolist()) == ([0, 3], [1, 0])


def test_a_saved_model_scales_long_tails_as_in_training(tmp_path):
    graph, labels, features = network(60)
    amounts = np.exp(4 * features).mask(features > 2.5)
    model = hl.NodeClassifier(epochs=5, random_state=0).fit(graph, labels, amounts)
    model.save(tmp_path / "m.hop")
    assert model.graph_.encoder.log_scales
    np.testing.assert_array_equal(
        hl.load(tmp_path / "m.hop").graph_.encoder.transform(amounts), model.graph_.features
    )
