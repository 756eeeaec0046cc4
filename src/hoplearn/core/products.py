"""Compiled products in float32: sparse times dense, a truncated SVD, and the dot products of chosen rows."""

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from hoplearn.core.compiled import kernel
from hoplearn.core.lanes import LANES, add_scaled, load, prefetch_row, store, zeros
from hoplearn.core.threads import run_threads

Floats = NDArray[np.float32]
Integers = NDArray[np.integer]

# Multiplications in one piece of work: worth a thread's start, and done soon after Ctrl-C.
PIECE = 16_000_000
_FITS_IN_CACHE = 4_000_000
_LOOK_AHEAD = 8


@kernel
def multiply_rows(
    indptr: Integers, indices: Integers, values: Floats, dense: Floats, out: Floats, start: int, stop: int
) -> None:
    """Set out[start:stop] to those rows of sparse @ dense. Both matrices are C-contiguous."""
    width = dense.shape[1]
    # Narrower rows take one pass, in which the processor overlaps the loads by itself.
    fetch_ahead = width > 4 * LANES and dense.size > _FITS_IN_CACHE
    fetched, last = np.int64(indptr[start]), np.int64(indptr[stop])
    for row in range(start, stop):
        begin, end = np.uint64(indptr[row]), np.uint64(indptr[row + 1])
        while fetch_ahead and fetched < min(indptr[row + 1] + _LOOK_AHEAD, last):
            prefetch_row(dense, indices[fetched])
            fetched += 1
        column = 0
        while width - column > 2 * LANES:
            first, second, third, fourth = zeros(), zeros(), zeros(), zeros()
            for entry in range(begin, end):
                source, value = indices[entry], values[entry]
                first = add_scaled(first, value, load(dense, source, column))
                second = add_scaled(second, value, load(dense, source, column + LANES))
                third = add_scaled(third, value, load(dense, source, column + 2 * LANES))
                fourth = add_scaled(fourth, value, load(dense, source, column + 3 * LANES))
            store(out, row, column, first)
            store(out, row, column + LANES, second)
            store(out, row, column + 2 * LANES, third)
            store(out, row, column + 3 * LANES, fourth)
            column += 4 * LANES
        if column < width:
            first, second = zeros(), zeros()
            for entry in range(begin, end):
                source, value = indices[entry], values[entry]
                first = add_scaled(first, value, load(dense, source, column))
                second = add_scaled(second, value, load(dense, source, column + LANES))
            store(out, row, column, first)
            store(out, row, column + LANES, second)


@kernel
def multiply_transposed(
    indptr: Integers, indices: Integers, values: Floats, dense: Floats, out: Floats
) -> None:
    """Add sparse.T @ dense to out, without building the transpose."""
    for row in range(len(indptr) - 1):
        begin, end = np.uint64(indptr[row]), np.uint64(indptr[row + 1])
        for column in range(0, dense.shape[1], LANES):
            source = load(dense, row, column)
            for entry in range(begin, end):
                target = indices[entry]
                total = add_scaled(load(out, target, column), values[entry], source)
                store(out, target, column, total)


def multiply_arrays(
    indptr: Integers, indices: Integers, values: Floats, dense: Floats, out: Floats, threads: int
) -> None:
    """Set out to sparse @ dense. The bytes do not depend on the number of threads."""
    entries = max(1, PIECE // max(dense.shape[1], LANES))
    if len(indices) <= entries:
        multiply_rows(indptr, indices, values, dense, out, 0, len(out))
        return
    # Equal shares of the entries, not of the rows: degrees are often skewed.
    starts = np.searchsorted(indptr, np.arange(0, len(indices), entries, dtype=indptr.dtype)).tolist()
    ranges = zip(starts, [*starts[1:], len(out)], strict=True)
    run_threads(lambda rows: multiply_rows(indptr, indices, values, dense, out, *rows), ranges, threads)


def multiply(matrix: sp.csr_array, dense: np.ndarray, threads: int = 1, out: Floats | None = None) -> Floats:
    """Return matrix @ dense in float32, written into `out` (C-contiguous, not `dense`) if given."""
    shape = matrix.shape[0], dense.shape[1]
    out = np.empty(shape, np.float32) if out is None else out
    if len(dense) != matrix.shape[1] or out.shape != shape or not out.flags.c_contiguous:
        raise ValueError(f"cannot multiply shapes {matrix.shape} and {dense.shape} into {out.shape}")
    values, dense = matrix.data.astype(np.float32, copy=False), np.require(dense, np.float32, ["C", "W"])
    multiply_arrays(matrix.indptr, matrix.indices, values, dense, out, threads)
    return out


def truncated_svd(
    matrix: sp.csr_array, size: int, rounds: int, seed: int, threads: int
) -> tuple[Floats, Floats]:
    """Return up to `size` leading right singular vectors, as columns, and their singular values.

    This is randomised subspace iteration (Halko et al., 2011). Beyond the matrix's rank, both are zero.
    """
    width = min(size, *matrix.shape)
    vectors = np.random.default_rng(seed).random((matrix.shape[1], width), np.float32) - np.float32(0.5)
    for side in (matrix, matrix.T.tocsr()) * rounds:
        vectors = multiply(side, vectors, threads)
        squares, axes = (part[..., ::-1] for part in np.linalg.eigh(vectors.T @ vectors))
        values = np.sqrt(squares * (squares > 1e-6 * squares[0]))
        vectors = vectors @ (axes / np.where(values > 0, values, np.inf))
    return vectors, values


@kernel(fastmath=True)
def dot_rows(left: Floats, left_rows: Integers, right: Floats, right_rows: Integers) -> Floats:
    """Return ``(left[left_rows] * right[right_rows]).sum(axis=1)`` without the copies."""
    products = np.empty(len(left_rows), np.float32)
    for pair in range(len(left_rows)):
        one, other = left[left_rows[pair]], right[right_rows[pair]]
        total = np.float32(0)
        for column in range(len(one)):
            total += one[column] * other[column]
        products[pair] = total
    return products
