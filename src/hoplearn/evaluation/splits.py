"""Holding out rows. A split depends on the rows' keys and the seed, and never on the rows' order."""

import bisect
from dataclasses import dataclass, field

import numpy as np

from hoplearn.core.errors import check_number
from hoplearn.evaluation.dataset import Rows
from hoplearn.evaluation.keys import Keys, combine


@dataclass(frozen=True)
class Split:
    """The rows to train on, to score, and to choose settings by."""

    train: Rows
    test: Rows
    validation: Rows = field(default_factory=lambda: np.empty(0, np.intp))


def key_order(keys: Keys) -> Rows:
    """Return the rows sorted by their keys: an order that is the same however the rows came."""
    return np.argsort(keys, kind="stable") if keys.ndim == 1 else np.lexsort(keys.T[::-1])


def stratified_folds(keys: Keys, strata: np.ndarray | None, n_folds: int, seed: int) -> list[Split]:
    """Return a split for each fold, with the rows of each side in `key_order`.

    Rows that share their first key stay together, and every stratum is dealt evenly over the folds. A
    stratum with a single key is always trained on, where scikit-learn's splitters would refuse it. Folds
    that would be empty are left out.

    Examples
    --------
    >>> folds = stratified_folds(combine(range(21)), np.repeat([0, 1, 2], [10, 10, 1]), n_folds=5, seed=0)
    >>> [(len(fold.train), len(fold.test)) for fold in folds[:2]]
    [(17, 4), (17, 4)]
    """
    order = key_order(keys)
    distinct, group = np.unique(keys[order] if keys.ndim == 1 else keys[order, 0], return_inverse=True)
    stratum = np.zeros(len(distinct), np.intp)
    if strata is not None:  # Copies that disagree count towards the rarest of their strata.
        _, codes, sizes = np.unique(strata[order], return_inverse=True, return_counts=True)
        np.maximum.at(stratum, group, np.argsort(np.argsort(-sizes, kind="stable"))[codes])
    dealt = np.lexsort((combine(seed, distinct), stratum))
    dealt = dealt[np.bincount(stratum)[stratum[dealt]] > 1]
    fold = np.full(len(distinct), -1)
    fold[dealt] = np.arange(len(dealt)) % n_folds
    held_out = (fold[group] == number for number in range(min(n_folds, len(dealt))))
    return [Split(order[~rows], order[rows]) for rows in held_out]


def stratified_sample(strata: np.ndarray, size: int) -> Rows:
    """Return at most `size` positions, with the strata in proportion."""
    positions = np.arange(len(strata))
    if len(positions) <= size:
        return positions
    order = np.lexsort((combine(positions), strata))
    return np.sort(order[np.linspace(0, len(order) - 1, size).astype(np.intp)])


def balanced_sample(strata: np.ndarray | None, n_rows: int, size: int) -> tuple[Rows, np.ndarray]:
    """Return about `size` positions, thinning the large strata first, and weights that make up for it.

    Examples
    --------
    >>> rows, weights = balanced_sample(np.repeat([0, 1], [98, 2]), 100, size=9)
    >>> rows[-2:].tolist(), weights[-3:].tolist()
    ([98, 99], [14.0, 1.0, 1.0])
    """
    if n_rows <= size:
        return np.arange(n_rows), np.ones(n_rows)
    strata = np.zeros(n_rows, np.intp) if strata is None else strata
    counts = np.bincount(strata)
    quota = bisect.bisect(range(size + 1), size, key=lambda most: np.minimum(counts, most).sum()) - 1
    members = (np.flatnonzero(strata == stratum) for stratum in np.flatnonzero(counts))
    rows = np.sort(np.concatenate([one[stratified_sample(strata[one], max(quota, 1))] for one in members]))
    return rows, counts[strata[rows]] / np.bincount(strata[rows])[strata[rows]]


def folds_in_time(times: np.ndarray, test_share: float, n_folds: int) -> list[Split]:
    """Hold out the latest rows, and for each further fold those before. Rows of one time stay together.

    Each fold trains on all that came earlier. Folds that would lack either side are left out.

    Examples
    --------
    >>> folds_in_time(np.array([1, 2, 2, 3, 3]), 0.2, 1)[0].test.tolist()
    [3, 4]
    """
    order = np.argsort(times, kind="stable")
    ordered = times[order]
    starts = np.flatnonzero(ordered[1:] > ordered[:-1]) + 1
    if not len(starts):
        return []
    wanted = len(times) * (1 - test_share * np.arange(1, n_folds + 1))
    cuts = sorted({int(starts[abs(starts - one).argmin()]) for one in wanted}, reverse=True)
    return [Split(order[:cut], order[cut:stop]) for cut, stop in zip(cuts, [len(times), *cuts], strict=False)]


def split_by_time(n_rows: int, test_share: float) -> Split:
    """Hold out the last of some rows that are in order of time."""
    check_number("test_share (--test-share)", test_share, above=0, below=1)
    cut = round(n_rows * (1 - test_share))
    return Split(np.arange(cut), np.arange(cut, n_rows))
