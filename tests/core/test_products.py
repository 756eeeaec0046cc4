import numba
import numpy as np
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from hoplearn.core import lanes
from hoplearn.core.products import dot_rows, multiply, multiply_transposed, truncated_svd


@settings(deadline=None, derandomize=True, max_examples=40)
@given(rows=st.integers(0, 9), width=st.integers(1, 140), seed=st.integers(0, 99))
def test_products_equal_numpy_at_any_width(rows, width, seed):
    random = np.random.default_rng(seed)
    matrix = sp.csr_array(random.normal(size=(rows, 6)) * (random.random((rows, 6)) < 0.5))
    dense = random.normal(size=(6, width)).astype(np.float32)
    np.testing.assert_allclose(multiply(matrix, dense), matrix @ dense, atol=1e-5)
    first, second = random.integers(6, size=(2, rows))
    expected = (dense[first] * dense[second]).sum(axis=1)
    np.testing.assert_allclose(dot_rows(dense, first, dense, second), expected, atol=1e-4)


def test_processors_without_masks_get_the_same_products(monkeypatch):
    monkeypatch.setattr(lanes, "_is_plain", lambda context, condition: condition)
    add_product = numba.njit(multiply_transposed.py_func)
    matrix = sp.random_array((6, 5), density=0.5, dtype=np.float32, format="csr", rng=0)
    for width in (1, 7, 16, 21, 64):
        dense = np.random.default_rng(width).normal(size=(6, width)).astype(np.float32)
        padded = np.zeros((7, width), np.float32)
        add_product(matrix.indptr, matrix.indices, matrix.data, dense, padded[:5])
        np.testing.assert_allclose(padded[:5], matrix.T @ dense, atol=1e-5)
        assert not padded[5:].any()


def test_the_truncated_svd_of_a_low_rank_matrix_is_exact():
    random = np.random.default_rng(0)
    dense = random.normal(size=(30, 3)) @ random.normal(size=(3, 20))
    vectors, values = truncated_svd(sp.csr_array(dense), 5, 2, seed=0, threads=1)
    np.testing.assert_allclose(values, [*np.linalg.svd(dense)[1][:3], 0, 0], rtol=1e-4)
    np.testing.assert_allclose(dense @ vectors @ vectors.T, dense, atol=1e-3)
