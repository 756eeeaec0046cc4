import numpy as np
import pandas as pd
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

from hoplearn.embed.order import canonical_order, reorder


@given(st.lists(st.integers(-20, 200), min_size=1, unique=True), st.integers(0, 99))
def test_the_order_depends_on_neither_the_given_order_nor_the_type_of_the_ids(ids, seed):
    numbers = pd.Index(ids)
    texts = pd.Index(np.random.default_rng(seed).permutation(ids)).astype(str)
    assert numbers[canonical_order(numbers)].astype(str).equals(texts[canonical_order(texts)])


@given(st.permutations(range(7)))
def test_reordering_equals_indexing(order):
    matrix = sp.random_array((7, 7), density=0.4, rng=0, format="csr")
    moved = reorder(matrix, np.array(order))
    np.testing.assert_array_equal(moved.toarray(), matrix.toarray()[order][:, order])
    assert moved.has_canonical_format
