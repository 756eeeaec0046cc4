import numpy as np
import pytest
import scipy.sparse as sp
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from hoplearn.core import products
from hoplearn.gcn.devices import running
from hoplearn.gcn.propagation import SparseMatrix, dropout_mask, restart_weights

DEVICES = ["cpu", *(["cuda"] if torch.cuda.is_available() else [])]


def value_and_gradient(function, dense):
    dense = dense.clone().requires_grad_()
    result = function(dense)
    result.square().sum().backward()
    return result.detach().cpu(), dense.grad.cpu()


@pytest.mark.parametrize("device", DEVICES)
@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    rows=st.integers(1, 20),
    columns=st.integers(1, 20),
    width=st.integers(1, 140),
    density=st.sampled_from([0.0, 0.2, 1.0]),
    dtype=st.sampled_from([torch.float32, torch.float64]),
)
def test_product_equals_the_dense_one_forward_and_backward(device, rows, columns, width, density, dtype):
    matrix = sp.random_array((rows, columns), density=density, dtype=np.float32, rng=0)
    dense = torch.rand(width, columns, dtype=dtype, generator=torch.Generator().manual_seed(0)).T
    ours = value_and_gradient(SparseMatrix(matrix).to(device).__matmul__, dense.to(device))
    reference = value_and_gradient(torch.tensor(matrix.toarray(), dtype=dtype).__matmul__, dense)
    torch.testing.assert_close(ours, reference, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("symmetric", [False, True])
def test_diffusion_equals_iterating_with_restart(device, symmetric):
    matrix = sp.random_array((12, 12), density=0.3, dtype=np.float32, rng=0)
    matrix = matrix + matrix.T if symmetric else matrix

    def iterate(start):
        state = start
        for _ in range(4):
            state = 0.8 * torch.tensor(matrix.toarray()) @ state + 0.2 * start
        return state

    dense, operator = torch.linspace(0, 1, 36).reshape(12, 3), SparseMatrix(matrix, symmetric).to(device)
    ours = value_and_gradient(lambda x: operator.diffuse(x, restart_weights(4, 0.2)), dense.to(device))
    torch.testing.assert_close(ours, value_and_gradient(iterate, dense), rtol=1e-4, atol=1e-4)


def test_further_axes_are_kept():
    matrix, dense = np.array([[0, 2, 1], [1, 0, 0]], np.float32), torch.arange(24.0).reshape(3, 2, 4)
    expected = torch.einsum("ij,jkl->ikl", torch.tensor(matrix), dense)
    torch.testing.assert_close(SparseMatrix(matrix) @ dense, expected)


def test_shapes_that_do_not_fit_are_refused():
    with pytest.raises(ValueError, match="shapes"):
        SparseMatrix(np.ones((2, 3))) @ torch.ones(2, 2)


def test_threads_give_the_same_bytes(monkeypatch):
    monkeypatch.setattr(products, "PIECE", 200)
    matrix, dense = SparseMatrix(sp.random_array((300, 40), density=0.02, rng=0)), torch.rand(40, 9)
    with running(n_jobs=3):
        threaded = matrix @ dense
    with running(n_jobs=1):
        assert torch.equal(threaded, matrix @ dense)


def test_dropout_keeps_the_mean_and_is_independent_between_calls():
    with running(seed=0):
        first, second = (dropout_mask(torch.empty(100_000), 0.25) for _ in range(2))
    assert first.unique().tolist() == pytest.approx([0, 4 / 3])
    assert first.mean() == pytest.approx(1, abs=0.01)
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.02
    assert abs(np.corrcoef(first[1:], first[:-1])[0, 1]) < 0.02


@pytest.mark.parametrize("device", DEVICES)
def test_backward_uses_the_entries_that_dropout_kept(device):
    with running(device, seed=0):
        dropped = SparseMatrix(np.ones((6, 6)), symmetric=True).to(device).dropout(0.5)
    kept, dense = dropped @ torch.eye(6, device=device), torch.rand(6, 2, device=device)
    assert not torch.equal(kept, kept.T)
    torch.testing.assert_close(
        value_and_gradient(dropped.__matmul__, dense), value_and_gradient(kept.__matmul__, dense)
    )
