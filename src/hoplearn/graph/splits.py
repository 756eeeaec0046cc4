"""Holding out rows and edges without leaks."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.typing import ArrayLike

from hoplearn.core.errors import InputError

Seed = int | np.random.Generator

_FEWEST_EDGES = 6


def split_rows(strata: ArrayLike, shares: Sequence[float], seed: Seed) -> list[np.ndarray]:
    """Split row numbers into the rest, then one part for each share, keeping the strata's proportions.

    The rest has a row of every stratum, however rare.

    Examples
    --------
    >>> [len(part) for part in split_rows([0] * 10 + [1] * 10, [0.1, 0.2], seed=0)]
    [14, 2, 4]
    """
    random = np.random.default_rng(seed)
    codes, names = pd.factorize(np.asarray(strata), use_na_sentinel=False)
    order = random.permutation(len(codes))
    order = order[np.argsort(codes[order], kind="stable")]
    sizes = np.bincount(codes)
    rank = np.arange(len(codes)) - (sizes.cumsum() - sizes)[codes[order]]
    # A random offset for each stratum rounds its parts' sizes up or down without bias.
    place = (rank + random.random(len(names))[codes[order]]) / sizes[codes[order]]
    bounds = 1 - sum(shares) + np.cumsum([0, *shares[:-1]])
    part = np.where(rank == 0, 0, np.searchsorted(bounds, place, side="right"))
    return [np.sort(order[part == number]) for number in range(len(shares) + 1)]


def deal_rows(strata: ArrayLike, folds: int, seed: Seed) -> list[np.ndarray]:
    """Deal row numbers into folds of equal size, each stratum in turn."""
    codes = pd.factorize(np.asarray(strata), use_na_sentinel=False)[0]
    order = np.random.default_rng(seed).permutation(len(codes))
    order = order[np.argsort(codes[order], kind="stable")]
    return [np.sort(order[fold::folds]) for fold in range(folds)]


def hold_out_edges(
    adjacency: sp.csr_array, share: float, most: int, seed: Seed
) -> tuple[sp.csr_array, np.ndarray, np.ndarray]:
    """Remove a share of the joined pairs, `most` at most, and draw as many pairs that are not joined.

    Returns the remaining matrix, the pairs of both kinds, and whether each is an edge.
    """
    random = np.random.default_rng(seed)
    edges = linked_pairs(adjacency, random, math.ceil(most / share))
    if len(edges) < _FEWEST_EDGES:
        raise InputError(f"Too few edges: {len(edges)} remain to learn from, and {_FEWEST_EDGES} are needed.")
    edges = edges[: max(2, round(share * len(edges)))]
    pairs = np.concatenate([edges, unlinked_pairs(adjacency, len(edges), random)])
    return without_pairs(adjacency, edges), pairs, np.arange(len(pairs)) < len(edges)


def linked_pairs(adjacency: sp.csr_array, seed: Seed, most: int | None = None) -> np.ndarray:
    """Return up to `most` joined pairs of nodes, shuffled, as pairs x 2.

    (a, b) and (b, a) count as one pair, which comes in the direction of one of its edges.
    Self-loops are left out.
    """
    random = np.random.default_rng(seed)
    rows = np.repeat(np.arange(adjacency.shape[0], dtype=np.int32), np.diff(adjacency.indptr))
    entries = random.choice(adjacency.nnz, min(adjacency.nnz, 4 * (most or adjacency.nnz)), replace=False)
    pairs = np.column_stack([rows[entries], adjacency.indices[entries]])
    mutual = are_edges(adjacency, pairs[:, ::-1])
    single = ~mutual | (pairs[:, 0] < pairs[:, 1])
    pairs, mutual = pairs[single][:most], mutual[single][:most]
    flipped = mutual & (random.random(len(pairs)) < 0.5)
    pairs[flipped] = pairs[flipped, ::-1]
    return pairs


def without_pairs(adjacency: sp.csr_array, pairs: np.ndarray) -> sp.csr_array:
    """Return the matrix with the edges of these pairs removed, in both directions."""
    ends = np.concatenate([pairs, pairs[:, ::-1]]).astype(adjacency.indices.dtype)
    removed = sp.csr_array((np.ones(len(ends), bool), tuple(ends.T)), shape=adjacency.shape)
    return adjacency - adjacency.multiply(removed)


def are_edges(adjacency: sp.csr_array, pairs: np.ndarray) -> np.ndarray:
    """Tell for each pair whether an edge runs from its first node to its second."""
    return adjacency[pairs[:, 0], pairs[:, 1]] != 0 if len(pairs) else np.zeros(0, bool)


def unlinked_pairs(
    adjacency: sp.csr_array, count: int, seed: Seed, at_least: int | None = None
) -> np.ndarray:
    """Draw `count` distinct pairs of different nodes with no edge either way, or all that there are.

    Raises `InputError` if there are fewer than `at_least` (by default, `count`).
    """
    random, nodes = np.random.default_rng(seed), adjacency.shape[0]

    def usable(pairs: np.ndarray) -> np.ndarray:
        joined = are_edges(adjacency, pairs) | are_edges(adjacency, pairs[:, ::-1])
        return pairs[~joined & (pairs[:, 0] != pairs[:, 1])]

    if nodes * (nodes - 1) // 2 <= 2 * (adjacency.nnz + count):  # Random draws would mostly miss.
        pairs = random.permutation(usable(np.column_stack(np.triu_indices(nodes, 1))))[:count]
        pairs = random.permuted(pairs, axis=1)
    else:
        pairs = np.empty((0, 2), np.int64)
        while len(pairs) < count:
            pairs = np.concatenate([pairs, usable(random.integers(nodes, size=(count + 16, 2)))])
            repeated = pd.Index(pairs.min(axis=1) * nodes + pairs.max(axis=1)).duplicated()
            pairs = pairs[~repeated][:count]
    if len(pairs) < (needed := count if at_least is None else at_least):
        raise InputError(
            f"Too few non-edges: {len(pairs):,} pairs of nodes are not joined, and {needed:,} are needed to "
            "compare edges with. The graph is nearly complete; drop its weakest edges first."
        )
    return pairs.astype(np.int32)
