"""Examples for the perceptron: ratings that were hidden while their features were computed."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from hoplearn.apps.ratings.features import FeatureFitter, Features
from hoplearn.apps.ratings.matrices import rating_matrix
from hoplearn.core.progress import progress
from hoplearn.core.threads import run_threads
from hoplearn.evaluation.targets import Numbers

_FOLDS = 10
_ENOUGH_HIDDEN = 40_000
_NEWCOMER_SHARE = 0.02


class Hidden(NamedTuple):
    """Hidden ratings. Those that are not `typical` belong to a user or item that was made to look new."""

    features: Features
    ratings: Numbers
    typical: np.ndarray


def hidden_examples(ratings: sp.csr_array, fitter: FeatureFitter, verbose: bool) -> Hidden:
    """Hide some tenths of the ratings in turn, and describe each by features fitted on the rest."""
    entries, n_folds = ratings.tocoo(), min(_FOLDS, math.ceil(_ENOUGH_HIDDEN * _FOLDS / ratings.nnz))

    def describe(masks: tuple[np.ndarray, np.ndarray]) -> Hidden:
        hidden, typical = masks
        known = rating_matrix(
            entries.row[~hidden], entries.col[~hidden], entries.data[~hidden], ratings.shape
        )
        features = fitter.fit(known).compute(entries.row[hidden], entries.col[hidden])
        bar.advance()
        return Hidden(features, Numbers(entries.data[hidden]), typical[hidden])

    with progress("Computing features", n_folds, verbose) as bar:
        folds = run_threads(describe, _hide(entries, n_folds, fitter.seed), fitter.threads)
    return Hidden(
        {name: np.concatenate([fold.features[name] for fold in folds]) for name in folds[0].features},
        Numbers(np.concatenate([fold.ratings.values for fold in folds])),
        np.concatenate([fold.typical for fold in folds]),
    )


def _hide(entries: sp.coo_array, n_folds: int, seed: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the hidden ratings, and the typical ones: a fold is hidden, and most of a few users and items.

    Those few teach the perceptron what to make of a newcomer, even where nobody in the data is one.
    """
    random = np.random.default_rng(seed)
    fold_of = random.permutation(entries.nnz) % _FOLDS
    for fold in range(n_folds):
        hidden, typical = fold_of == fold, fold_of == fold
        for nodes, size in zip(entries.coords, entries.shape, strict=True):
            new = np.zeros(size, bool)
            new[random.choice(size, int(_NEWCOMER_SHARE * size), replace=False)] = True
            kept_share = random.integers(-4, 8, size).clip(0) / np.bincount(nodes, minlength=size).clip(1)
            if new[nodes].mean() < 0.25:  # One item can hold most of the ratings.
                hidden |= new[nodes] & (random.random(entries.nnz) >= kept_share[nodes])
                typical &= ~new[nodes]
        yield hidden, typical
