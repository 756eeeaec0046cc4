import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import hoplearn as hl
from hoplearn.evaluation.edges import Edges, are_edges, upper_triangle

SEEDS = st.integers(0, 999)
GRAPHS = st.builds(
    lambda density, directed, seed: hl.Graph(
        sp.random_array((20, 20), density=density, rng=seed), directed=directed
    ),
    st.sampled_from([0.06, 0.25]),
    st.booleans(),
    SEEDS,
)


def held_out(graph, seed):
    train, test = Edges.of(graph).set_aside(0.2, 1000, seed)
    return train.to_graph(), *test


@given(GRAPHS, SEEDS)
def test_both_directions_of_an_edge_fall_on_the_same_side(graph, seed):
    remaining, pairs, is_edge = held_out(graph, seed)
    np.testing.assert_array_equal(are_edges(graph.adjacency, *pairs.T), is_edge)
    assert not are_edges(remaining.adjacency + remaining.adjacency.T, *pairs.T).any()
    assert not are_edges(graph.adjacency.T.tocsr(), *pairs[~is_edge].T).any()
    assert len({frozenset(pair) for pair in pairs if pair[0] != pair[1]}) == len(pairs) == 2 * is_edge.sum()
    assert len(Edges.of(remaining)) + is_edge.sum() == sp.triu(graph.adjacency + graph.adjacency.T, 1).nnz
    np.testing.assert_array_equal(remaining.adjacency.diagonal(), graph.adjacency.diagonal())


@given(GRAPHS, st.permutations(range(20)), SEEDS)
def test_the_same_pairs_are_drawn_however_the_nodes_came(graph, order, seed):
    other = hl.Graph(graph.adjacency[order][:, order], graph.nodes[order].astype(str), graph.directed)
    (_, pairs, is_edge), (_, other_pairs, other_is_edge) = held_out(graph, seed), held_out(other, seed)
    other_pairs = np.array(order)[other_pairs]
    if not graph.directed:
        pairs, other_pairs = np.sort(pairs), np.sort(other_pairs)
    np.testing.assert_array_equal(pairs, other_pairs)
    np.testing.assert_array_equal(is_edge, other_is_edge)


@given(GRAPHS)
def test_the_upper_triangle_equals_scipys(graph):
    expected = sp.triu(graph.adjacency + graph.adjacency.T, 1).toarray() > 0
    np.testing.assert_array_equal(upper_triangle(graph).toarray(), expected)


def test_the_held_out_edges_are_capped_and_mixed_with_non_edges_of_their_own():
    edges = Edges.of(hl.Graph(sp.random_array((300, 300), density=0.05, rng=0)))
    split = edges.hold_out(0.1, 100, seed=0)
    first, second = (edges.take(rows).with_non_edges(seed=0) for rows in (split.test, split.train[:100]))
    assert first.is_edge.sum() == 100
    assert 35 < first.is_edge[:100].sum() < 65
    assert len({*map(tuple, first.pairs)} & {*map(tuple, second.pairs)}) < 3


def test_the_last_non_edge_is_found_and_too_few_is_an_error():
    nearly_complete = np.ones((6, 6))
    nearly_complete[[0, 1], [1, 0]] = 0
    edges = Edges.of(hl.Graph(nearly_complete))
    pairs, is_edge = edges.take([0]).with_non_edges(seed=0)
    assert sorted(*pairs[~is_edge]) == [0, 1]
    with pytest.raises(hl.InputError, match="Too few non-edges"):
        edges.take([0, 1]).with_non_edges(seed=0)
