"""The one propagation operator: a constant sparse matrix that gradients flow through."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from hoplearn.core.compiled import kernel
from hoplearn.core.products import multiply_arrays, multiply_transposed
from hoplearn.gcn.randomness import draw_seed, generator

_USES_BEFORE_TRANSPOSING = 10


class SparseMatrix:
    """A sparse matrix, square or not, that multiplies tensors: ``matrix @ tensor``.

    It serves for a normalised adjacency matrix, for sparse features and for pooling. Gradients
    reach the tensor; the matrix is constant. Float32 products on the CPU run in compiled kernels
    on PyTorch's number of threads, and all others in ``torch.sparse``.

    Parameters
    ----------
    matrix : SciPy sparse matrix or array
    symmetric : bool
        A promise that the matrix equals its transpose, which speeds up the backward pass.

    Examples
    --------
    >>> SparseMatrix([[0, 2], [1, 0]]) @ torch.tensor([[1.0], [5.0]])
    tensor([[10.],
            [ 1.]])
    """

    def __init__(self, matrix: ArrayLike | sp.sparray, symmetric: bool = False) -> None:
        matrix = sp.csr_array(matrix, dtype=np.float32)
        index_type = np.int32 if max(matrix.nnz, *matrix.shape) < 2**31 else np.int64
        indices, indptr = (np.require(one, index_type, ["C", "W"]) for one in (matrix.indices, matrix.indptr))
        self._hold(np.require(matrix.data, requirements=["C", "W"]), indices, indptr, matrix.shape, symmetric)

    @classmethod
    def from_arrays(
        cls, values: np.ndarray, indices: np.ndarray, indptr: np.ndarray, shape: tuple[int, int]
    ) -> SparseMatrix:
        """Wrap contiguous CSR arrays (float32, int32, int32) unchecked, for matrices made anew each step."""
        matrix = cls.__new__(cls)
        matrix._hold(values, indices, indptr, shape, False)
        return matrix

    def _hold(
        self,
        values: np.ndarray,
        indices: np.ndarray,
        indptr: np.ndarray,
        shape: tuple[int, int],
        symmetric: bool,
    ) -> None:
        self.shape: tuple[int, int] = shape
        self.symmetric = symmetric
        self.indptr, self.indices, self.values = indptr, indices, torch.from_numpy(values)
        self._layouts: dict[tuple[torch.device, bool], tuple[Tensor, ...]] = {}
        self._tensors: dict[tuple[torch.device, torch.dtype, bool], Tensor] = {}
        self._backward_products = 0
        self._transpose: SparseMatrix | None = None

    def to(self, device: torch.device | str) -> SparseMatrix:
        """Return this matrix on a device."""
        return self._with_values(self.values.to(device), self.symmetric)

    def dropout(self, rate: float) -> SparseMatrix:
        """Return a copy in which each stored value is zeroed with chance `rate`, or scaled up."""
        return self._with_values(self.values * dropout_mask(self.values, rate), symmetric=False)

    def __matmul__(self, dense: Tensor) -> Tensor:
        """Multiply along the tensor's first axis; any further axes are kept."""
        return self.diffuse(dense, (0.0, 1.0))

    def diffuse(self, dense: Tensor, weights: Sequence[float]) -> Tensor:
        """Return the sum over k of ``weights[k] * matrix^k @ dense``, storing no step for autograd.

        See `restart_weights` for personalised PageRank.
        """
        if len(dense) != self.shape[1]:
            raise ValueError(f"cannot multiply shapes {self.shape} and {tuple(dense.shape)}")
        if dense.ndim != 2:
            flat = self.diffuse(dense.reshape(len(dense), -1), weights)
            return flat.reshape(len(flat), *dense.shape[1:])
        if dense.requires_grad and torch.is_grad_enabled():
            return _Polynomial.apply(dense, self, weights)
        return self._polynomial(dense, weights, transpose=False)

    def _with_values(self, values: Tensor, symmetric: bool) -> SparseMatrix:
        other = copy.copy(self)
        other.values, other.symmetric = values, symmetric
        other._tensors, other._backward_products, other._transpose = {}, 0, None
        return other

    def _polynomial(self, dense: Tensor, weights: Sequence[float], transpose: bool) -> Tensor:
        """Evaluate by Horner's rule, which needs one product for each power."""
        dense = dense.detach().contiguous()
        total = dense if weights[-1] == 1 and len(weights) > 1 else dense * weights[-1]
        for weight in reversed(weights[:-1]):
            total = self._product(total, transpose and not self.symmetric)
            if weight:
                total.add_(dense, alpha=weight)
        return total

    def _product(self, dense: Tensor, transpose: bool) -> Tensor:
        if not dense.is_cpu or dense.dtype != torch.float32:
            if (key := (dense.device, dense.dtype, transpose)) not in self._tensors:
                self._tensors[key] = self._as_torch(dense, transpose)
            return self._tensors[key] @ dense
        if transpose and (flipped := self._kept_transpose()) is not None:
            return flipped._product(dense, transpose=False)
        width = dense.shape[1]
        operands = self.indptr, self.indices, self.values.cpu().numpy(), dense.numpy()
        if transpose:
            out = torch.zeros(self.shape[1], width, dtype=torch.float32)
            multiply_transposed(*operands, out.numpy())
            return out
        out = torch.empty(self.shape[0], width, dtype=torch.float32)
        multiply_arrays(*operands, out.numpy(), torch.get_num_threads())
        return out

    def _kept_transpose(self) -> SparseMatrix | None:
        """Return the transpose once this matrix has been used often enough to repay building it.

        A product with it takes a third of the time of a transposed product (1.1 ms against 3.7 on Tolokers).
        """
        self._backward_products += 1
        if self._backward_products == _USES_BEFORE_TRANSPOSING:
            arrays = self.values.cpu().numpy(), self.indices, self.indptr
            self._transpose = SparseMatrix(sp.csr_array(arrays, shape=self.shape).T)
        return self._transpose

    def _as_torch(self, like: Tensor, transpose: bool) -> Tensor:
        """Return a torch CSR tensor; the index arrays are copied to each device once."""
        key = like.device, transpose
        if key not in self._layouts:
            arrays: tuple[np.ndarray, ...] = self.indptr, self.indices
            if transpose:
                positions = np.arange(len(self.indices))
                flipped = sp.csr_array((positions, self.indices, self.indptr), self.shape).tocsc()
                arrays = flipped.indptr, flipped.indices, flipped.data
            self._layouts[key] = tuple(torch.as_tensor(a, device=like.device) for a in arrays)
        indptr, indices, *order = self._layouts[key]
        values = self.values.to(like)
        values, shape = (values[order[0]], self.shape[::-1]) if transpose else (values, self.shape)
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # "CSR is in beta"
            return torch.sparse_csr_tensor(indptr, indices, values, shape, check_invariants=False)


class _Polynomial(torch.autograd.Function):
    """The gradient of a polynomial in a matrix is the same polynomial in its transpose."""

    @staticmethod
    def forward(context: Any, dense: Tensor, matrix: SparseMatrix, weights: Sequence[float]) -> Tensor:
        context.matrix, context.weights = matrix, weights
        return matrix._polynomial(dense, weights, transpose=False)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return context.matrix._polynomial(gradient, context.weights, transpose=True), None, None


Features = Tensor | SparseMatrix


def as_features(matrix: ArrayLike | sp.sparray, device: torch.device | str = "cpu") -> Features:
    """Return a SciPy matrix as a `SparseMatrix` and anything else as a float32 tensor."""
    if sp.issparse(matrix):
        return SparseMatrix(matrix).to(device)
    return torch.from_numpy(np.require(matrix, np.float32, ["C", "W"])).to(device)


def restart_weights(hops: int, restart: float) -> list[float]:
    """Return the weights with which `SparseMatrix.diffuse` is personalised PageRank."""
    return [restart * (1 - restart) ** hop for hop in range(hops)] + [(1 - restart) ** hops]


def dropout_mask(like: Tensor, rate: float) -> Tensor:
    """Return zeros with chance `rate` and 1 / (1 - rate) elsewhere."""
    if not like.is_cpu or like.dtype != torch.float32:
        return torch.empty_like(like).bernoulli_(1 - rate, generator=generator(like.device)).div_(1 - rate)
    mask = torch.empty(like.shape, dtype=torch.float32)
    _fill_mask(mask.numpy().reshape(-1), rate, draw_seed(32))
    return mask


@kernel
def _fill_mask(mask: np.ndarray, rate: float, seed: int) -> None:
    """Set each element to 0 with chance `rate`, and otherwise to 1 / (1 - rate).

    Each draw is a hash of its position, so that the loop compiles to vector instructions. That takes
    0.14 ns per element, against 2.0 for `torch.rand` and 9.1 for `bernoulli_`. With `torch.rand`, a GCN
    takes 25% longer to train on Cora.
    """
    threshold, kept = np.uint32(rate * 4294967295.0), np.float32(1 / (1 - rate))
    for position in range(len(mask)):
        bits = np.uint32(np.uint32(position) * np.uint32(0x9E3779B1) + np.uint32(seed))
        bits = np.uint32(np.uint32(bits ^ (bits >> np.uint32(16))) * np.uint32(0x85EBCA6B))
        bits = np.uint32(np.uint32(bits ^ (bits >> np.uint32(13))) * np.uint32(0xC2B2AE35))
        mask[position] = kept if bits >= threshold else np.float32(0)
