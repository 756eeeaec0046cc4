import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import hoplearn as hl
from hoplearn.gcn.devices import running
from hoplearn.gcn.inputs import Inputs, smoothing
from hoplearn.gcn.nodes.simple import label_context
from hoplearn.gcn.nodes.targets import Targets
from hoplearn.gcn.old_features import FeatureEncoder
from hoplearn.gcn.sampling import Neighbourhoods
from tests.gcn.made_up import network


def encoded(features):
    return FeatureEncoder.fit(features).transform(features)


def test_numbers_gaps_and_categories_by_hand():
    table = pd.DataFrame({"age": [10, 30, None, 20], "town": ["a", "a", "b", None], "name": list("pqrs")})
    expected = [[-(1.5**0.5), 1, 0], [1.5**0.5, 1, 0], [0, -1, 1], [0, -1, 0]]
    np.testing.assert_allclose(encoded(table) * 2**0.5, expected, atol=1e-6)


def test_dates_vectors_and_nullable_columns_are_numbers():
    days = pd.to_datetime(["2024-01-01", "2024-01-03"])
    table = pd.DataFrame({"day": days, "vector": [[1, 5], [2, 6]], "count": pd.array([1, 4], "Int64")})
    np.testing.assert_allclose(encoded(table) * 2, [[-1] * 4, [1] * 4], atol=1e-6)


def test_later_columns_match_by_name_and_new_categories_count_for_nothing():
    table = pd.DataFrame({"size": [1.0, 2, 3, 4], "code": pd.Categorical([7, 7, 8, 8])})
    encoder = FeatureEncoder.fit(table)
    later = encoder.transform(pd.DataFrame({"extra": 0, "code": [7.0, 9.0, np.nan], "size": 1}))
    np.testing.assert_array_equal(later[0], encoder.transform(table)[0])
    np.testing.assert_array_equal(later[1], later[2])


def test_a_bag_of_words_is_sparse_and_the_same_in_any_form():
    bag = sp.random_array((50, 200), density=0.05, rng=0, format="csr")
    results = [encoded(form) for form in (bag, bag.toarray(), pd.DataFrame(bag.toarray()))]
    assert all(result.nnz == bag.nnz and (result != results[0]).nnz == 0 for result in results)


@given(arrays(float, (6, 3), elements=st.floats(-1e100, 1e100) | st.just(np.nan)))
def test_any_finite_numbers_or_gaps_give_bounded_rows(matrix):
    assert (np.abs(encoded(matrix)) <= 8).all()


def test_a_matrix_without_ids_needs_an_unambiguous_order():
    matrix, edges = np.array([[0.0], [1.0], [5.0]]), sp.eye_array(3, k=1)
    from_file = hl.Graph(edges, ["2", "0", "1"])
    from_file.source = "edges.csv"
    np.testing.assert_array_equal(Inputs.join(from_file, matrix).features, encoded(matrix)[[2, 0, 1]])
    np.testing.assert_array_equal(Inputs.join(hl.Graph(edges, list("cab")), matrix).features, encoded(matrix))
    from_file.nodes = pd.Index(list("cab"))
    for graph in (from_file, hl.Graph(edges, [2, 0, 1])):
        with pytest.raises(hl.InputError, match="no ids"):
            Inputs.join(graph, matrix)


def test_ids_that_match_no_node_are_counted(capsys):
    graph, labels, features = network(30)
    Inputs.join(graph, features.rename({"n0": "x", "n1": "y"}), verbose=True)
    Targets.join(graph.nodes, labels.rename({"n0": "x"}), verbose=True)
    notes = capsys.readouterr().err
    assert all(text in notes for text in ("2 rows of features", "2 of 30 nodes", "match no node"))


def test_a_nodes_own_label_is_not_in_its_context():
    graph, labels, _ = network(40)
    weights = sp.triu(graph.adjacency).multiply(np.random.default_rng(0).uniform(1, 3, (40, 40)))
    adjacency, (known,) = (
        Inputs.join(hl.Graph(weights + weights.T)).adjacency,
        Targets.join(graph.nodes, labels),
    )
    with_own, without = (label_context(adjacency, part, 1)[0] for part in (known, known.take(slice(1, None))))
    np.testing.assert_allclose(with_own, without, atol=1e-5)


def test_sampled_neighbourhoods_are_unbiased_for_two_hops():
    graph, _, features = network(60, degree=30)
    operator, rows = smoothing(Inputs.join(graph).adjacency), np.array([5, 0, 17])
    views = Neighbourhoods(operator, features.to_numpy(np.float32), torch.device("cpu"))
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
    inputs = Inputs.join(graph, table)
    assert inputs.encoder.columns == ["size"] and (np.diff(inputs.features[:, 0]) > 0).all()
    (labels,) = Targets.join(graph.nodes, pd.DataFrame({"id": [3, 0], "class": ["x", "y"]}))
    assert (labels.rows.tolist(), labels.truth.tolist()) == ([0, 3], [1, 0])


@pytest.mark.parametrize("skew", [np.exp, lambda z: 1e6 + np.exp(z), lambda z: -np.exp(z), np.sinh])
def test_a_long_tail_is_undone_and_other_columns_are_only_standardised(skew):
    random = np.random.default_rng(0)
    plain, flags = random.normal(0, 3, 2000), random.random(2000) < 0.01
    matrix = np.column_stack([plain, flags, skew(plain)])
    result = encoded(matrix) * 3**0.5
    assert abs(np.corrcoef(plain, result[:, 2])[0, 1]) > 0.95
    standard = (matrix - matrix.mean(axis=0)) / matrix.std(axis=0)
    np.testing.assert_allclose(result[:, :2], standard[:, :2].clip(-8, 8), atol=1e-5)


def test_a_saved_model_scales_long_tails_as_in_training(tmp_path):
    graph, labels, features = network(60)
    amounts = np.exp(4 * features).mask(features > 2.5)
    model = hl.NodeClassifier(epochs=5, random_state=0).fit(graph, labels, amounts)
    model.save(tmp_path / "m.hop")
    assert model.inputs_.encoder.tails
    np.testing.assert_array_equal(
        hl.load(tmp_path / "m.hop").inputs_.encoder.transform(amounts), model.inputs_.features
    )
