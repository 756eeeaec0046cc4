import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hoplearn.evaluation.keys import combine
from hoplearn.evaluation.splits import stratified_folds

rows = st.lists(st.tuples(st.integers(0, 30), st.integers(0, 3)), min_size=1, max_size=60).map(np.array)


@given(rows, st.integers(2, 6), st.randoms())
def test_folds_keep_copies_together_and_ignore_the_order(table, n_folds, random):
    other = table[random.sample(range(len(table)), len(table))]
    folds, other_folds = (stratified_folds(combine(t[:, 0]), t[:, 1], n_folds, 0) for t in (table, other))
    for fold, other_fold in zip(folds, other_folds, strict=True):
        assert sorted([*fold.train, *fold.test]) == list(range(len(table)))
        assert not set(table[fold.train, 0]) & set(table[fold.test, 0])
        assert table[fold.test, 0].tolist() == other[other_fold.test, 0].tolist()


def test_strata_keep_their_shares_and_a_lone_row_is_trained_on():
    strata = np.repeat([0, 1, 2], [100, 10, 1])
    folds = stratified_folds(combine(range(111)), strata, 5, 3)
    assert [np.bincount(strata[fold.test], minlength=3).tolist() for fold in folds] == [[20, 2, 0]] * 5
    assert set(folds[0].test) != set(stratified_folds(combine(range(111)), strata, 5, 4)[0].test)
