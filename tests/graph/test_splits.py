import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import hoplearn as hl
from hoplearn.graph.splits import (
    are_edges,
    deal_rows,
    hold_out_edges,
    linked_pairs,
    split_rows,
    unlinked_pairs,
)

SEEDS = st.integers(0, 999)


@given(st.lists(st.integers(0, 4), min_size=1, max_size=80), SEEDS)
def test_rows_are_split_in_proportion_and_every_stratum_is_trained_on(strata, seed):
    strata = np.array(strata)
    rest, small, large = split_rows(strata, [0.1, 0.3], seed)
    assert sorted([*rest, *small, *large]) == list(range(len(strata)))
    assert set(strata[rest]) == set(strata)
    assert np.abs(np.bincount(strata[large], minlength=5) - 0.3 * np.bincount(strata, minlength=5)).max() <= 1


def test_folds_share_out_each_stratum():
    strata = np.repeat([0, 1], [9, 3])
    assert [np.bincount(strata[fold]).tolist() for fold in deal_rows(strata, 3, seed=0)] == [[3, 1]] * 3


@given(st.booleans(), SEEDS)
def test_both_directions_of_an_edge_fall_on_the_same_side(directed, seed):
    adjacency = hl.Graph(sp.random_array((20, 20), density=0.25, rng=seed), directed=directed).adjacency
    remaining, pairs, is_edge = hold_out_edges(adjacency, 0.2, 1000, seed)
    np.testing.assert_array_equal(are_edges(adjacency, pairs), is_edge)
    assert not are_edges(remaining + remaining.T, pairs).any()
    assert not are_edges(adjacency.T.tocsr(), pairs[~is_edge]).any()
    assert len({frozenset(pair) for pair in pairs if pair[0] != pair[1]}) == len(pairs) == 2 * is_edge.sum()
    assert len(linked_pairs(remaining, seed)) + is_edge.sum() == sp.triu(adjacency + adjacency.T, 1).nnz


def test_no_more_than_the_most_are_held_out():
    assert hold_out_edges(sp.random_array((200, 200), density=0.1, rng=0).tocsr(), 0.1, 25, 0)[2].sum() == 25


def test_the_last_non_edges_are_found_and_too_few_is_an_error():
    nearly_complete = np.ones((6, 6))
    nearly_complete[[0, 1], [1, 0]] = 0
    assert sorted(*unlinked_pairs(sp.csr_array(nearly_complete), 1, seed=0)) == [0, 1]
    with pytest.raises(hl.InputError, match="Too few non-edges"):
        unlinked_pairs(sp.csr_array(nearly_complete), 2, seed=0)
