import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from hoplearn.gcn.activation import activate
from hoplearn.gcn.devices import running


def test_by_hand():
    assert (
        activate(torch.tensor([[3.0, -4.0], [0.0, 0.0]]), 0)
        .round(decimals=3)
        .equal(torch.tensor([[0.849, 0], [0, 0]]))
    )


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 9), st.integers(1, 70), st.sampled_from([0, 0.4]), st.integers(0, 100))
def test_the_kernels_equal_plain_autograd(rows, width, dropout, seed):
    with running(seed=seed):
        hidden, gradient = torch.randn(2, width, rows).mT
        fused = activate(hidden.requires_grad_(), dropout)
    plain = activate(hidden.double(), 0) * (fused > 0) / (1 - dropout)
    torch.testing.assert_close(fused, plain.float())
    found, expected = (torch.autograd.grad(one, hidden, gradient)[0] for one in (fused, plain.float()))
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)
