"""Holding out rows."""  # TRANSITIONAL: evaluation/splits.py replaces this module.

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

Seed = int | np.random.Generator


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
