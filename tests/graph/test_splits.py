import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hoplearn.graph.splits import deal_rows, split_rows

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
