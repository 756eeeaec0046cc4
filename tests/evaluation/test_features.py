import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import hoplearn as hl
from hoplearn.evaluation.features import FeatureEncoder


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


@pytest.mark.parametrize("skew", [np.exp, lambda z: 1e6 + np.exp(z), lambda z: -np.exp(z), np.sinh])
def test_a_long_tail_is_undone_and_other_columns_are_only_standardised(skew):
    random = np.random.default_rng(0)
    plain, flags = random.normal(0, 3, 2000), random.random(2000) < 0.01
    matrix = np.column_stack([plain, flags, skew(plain)])
    result = encoded(matrix) * 3**0.5
    assert abs(np.corrcoef(plain, result[:, 2])[0, 1]) > 0.95
    standard = (matrix - matrix.mean(axis=0)) / matrix.std(axis=0)
    np.testing.assert_allclose(result[:, :2], standard[:, :2].clip(-8, 8), atol=1e-5)


def test_every_row_is_measured_however_many_there_are():
    flag = np.arange(100_002)[:, None] % 2
    np.testing.assert_allclose(encoded(flag), 2 * flag - 1)


@given(st.permutations(range(8)), st.permutations("abcd"))
def test_the_order_of_rows_and_columns_changes_nothing(rows, columns):
    table = pd.DataFrame(
        {"d": np.exp(np.arange(8.0) ** 1.5), "c": list("xxyyzzzw"), "b": [1, np.nan] * 4, "a": list("pq") * 4}
    )
    encoder = FeatureEncoder.fit(table.iloc[rows][columns])
    np.testing.assert_allclose(encoder.transform(table), encoded(table), atol=1e-6)


def test_a_bare_matrix_follows_the_order_of_the_training_table():
    table = pd.DataFrame({"width": [1.0, 2, 6], "depth": [9.0, 3, 1]})
    np.testing.assert_array_equal(FeatureEncoder.fit(table).transform(table.to_numpy()), encoded(table))


def test_each_column_that_is_of_no_use_is_noted():
    rows = pd.Series(range(2002))
    table = pd.DataFrame(
        {"name": rows.astype(str), "rate": 0.1, "empty": np.nan, "town": (rows // 2).astype(str)}
    )
    with hl.collect_notes() as notes:
        FeatureEncoder.fit(table)
    assert all(any(repr(name) in note for note in notes) for name in table)
