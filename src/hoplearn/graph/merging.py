"""From records of edges to an adjacency matrix: the rules for repeats, mirrored rows and loops."""

import numpy as np
import scipy.sparse as sp


def unweighted_matrix(size: int, rows: np.ndarray, columns: np.ndarray, directed: bool) -> sp.csr_array:
    """Return ones wherever an edge is listed.

    Each edge becomes one integer, because NumPy sorts those with vector instructions.
    """
    keys: np.ndarray = np.empty((1 if directed else 2, len(rows)), np.int64)
    for part, (high, low) in zip(keys, ((rows, columns), (columns, rows)), strict=False):
        part[:] = high
        part <<= 32
        part |= low
    keys = keys.reshape(-1)
    keys.sort()
    repeats = np.flatnonzero(keys[1:] == keys[:-1])
    starts = np.searchsorted(keys, np.arange(size + 1) << 32)
    starts -= np.searchsorted(repeats, starts)
    indices = keys.astype(np.int32)  # The low half.
    del keys, part
    indices = np.delete(indices, repeats)
    starts = starts.astype(np.int32) if len(indices) < 2**31 else starts
    return sp.csr_array((np.ones(len(indices)), indices, starts), shape=(size, size))


def cheapest_matrix(
    size: int, rows: np.ndarray, columns: np.ndarray, costs: np.ndarray, directed: bool
) -> sp.csr_array:
    """Return the smallest cost listed between each pair of nodes."""
    if not directed:
        rows, columns, costs = np.append(rows, columns), np.append(columns, rows), np.tile(costs, 2)
    order = np.argsort(costs, kind="stable")
    first = order[np.unique((rows.astype(np.int64) * size + columns)[order], return_index=True)[1]]
    return sp.csr_array((costs[first], (rows[first], columns[first])), shape=(size, size))


def symmetric_matrix(matrix: sp.csr_array, mirror: sp.csr_array) -> sp.csr_array:
    """Join each edge with its mirror image, given the matrix and its transpose.

    Where every pair that is listed both ways has the same weight both ways, the second listing is a
    copy. Otherwise the two directions are separate amounts, and add up.
    """
    there, back = matrix.multiply(mirror.astype(bool)), mirror.multiply(matrix.astype(bool))
    if np.allclose(there.data, back.data, rtol=1e-9, atol=0):
        return matrix.maximum(mirror)
    return (matrix + mirror - sp.diags_array(matrix.diagonal())).tocsr()
