import networkx as nx
import numpy as np
import pytest

import hoplearn as hl

PATH = np.array([[0, 2, 0, 0], [2, 0, 1, 0], [0, 1, 0, 0], [0, 0, 0, 0]])


def test_laplacians_by_hand():
    combinatorial = [[2, -2, 0, 0], [-2, 3, -1, 0], [0, -1, 1, 0], [0, 0, 0, 0]]
    walk = [[1, -1, 0, 0], [-2 / 3, 1, -1 / 3, 0], [0, -1, 1, 0], [0, 0, 0, 0]]
    np.testing.assert_allclose(hl.laplacian(PATH, "combinatorial").toarray(), combinatorial)
    np.testing.assert_allclose(hl.laplacian(PATH, "random-walk").toarray(), walk)


def test_the_symmetric_laplacian_agrees_with_networkx():
    graph = nx.les_miserables_graph()
    graph.add_node("alone")
    np.testing.assert_allclose(hl.laplacian(graph).toarray(), nx.normalized_laplacian_matrix(graph).toarray())


def test_gcn_normalisations_follow_their_formulas():
    looped = PATH + np.eye(4)
    degrees = looped.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(hl.normalized_adjacency(PATH).toarray(), looped / np.sqrt(degrees * degrees.T))
    np.testing.assert_allclose(hl.normalized_adjacency(PATH, "random-walk").toarray(), looped / degrees)


def test_an_unknown_kind_gets_a_suggestion():
    with pytest.raises(hl.InputError, match="Did you mean 'random-walk'"):
        hl.laplacian(PATH, "random_walk")
