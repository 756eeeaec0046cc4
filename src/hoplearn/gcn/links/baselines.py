"""The simple ways to suggest a link: popularity, recent popularity, EASE and short paths."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from hoplearn.core.notes import note
from hoplearn.gcn.links.item_weights import ease_inverse
from hoplearn.gcn.links.log import Log
from hoplearn.gcn.links.paths import PathCounter, PathCounts
from hoplearn.gcn.links.signals import best_places
from hoplearn.graph.operators import with_values

_KATZ_DECAY = 0.01  # The second count of paths is the Katz index, cut off after three steps.
_MAX_INVERTED, _MAX_CELLS = 3000, 40_000_000
_CELLS_AT_ONCE = 2_000_000


class Baseline(NamedTuple):
    """The scores of every target for some sources, and those of pairs."""

    rows: Callable[[np.ndarray], np.ndarray]
    pairs: Callable[[np.ndarray], np.ndarray]

    def best(self, sources: np.ndarray, k: int, log: Log, barred: sp.csr_array | None) -> np.ndarray:
        """Return sources x `k` targets, apart from those that are `barred` for each, and -1 for none."""
        parts, n_batches = [], min(len(sources), 1 + len(sources) * log.shape[1] // _CELLS_AT_ONCE)
        for batch in np.array_split(sources, n_batches):
            scores = np.full((len(batch), log.shape[1]), self.rows(batch), np.float32)
            if barred is not None:
                scores[barred[batch].nonzero()] = -np.inf
            if log.one_mode:
                scores[np.arange(len(batch)), batch] = -np.inf
            best = best_places(scores, min(k, log.shape[1]))
            parts.append(np.where(np.take_along_axis(scores, best, axis=1) > -np.inf, best, -1))
        return np.concatenate(parts)


def popularity_baselines(log: Log, repeats: bool = False) -> dict[str, Baseline]:
    """Return the baselines that give every source the same list."""

    def ranked_by(values: np.ndarray) -> Baseline:
        return Baseline(lambda sources: values, lambda pairs: values[pairs[:, 1]])

    recent = {} if log.times is None else {"recent popularity": ranked_by(log.popular_now(repeats))}
    return {"popularity": ranked_by(log.degrees), **recent}


def path_baselines(matrix: sp.csr_array, threads: int) -> dict[str, Baseline]:
    """Return Adamic-Adar and a count of short paths, in a graph of one kind of node."""
    edges = (matrix + matrix.T).astype(bool).astype(np.float32)
    counter = PathCounter(edges, threads)
    shares = with_values(edges, 1 / np.log(np.maximum(counter.degrees, 2))[edges.indices])

    def path_rows(sources: np.ndarray) -> np.ndarray:
        two_steps = edges[sources] @ edges
        return (two_steps + _KATZ_DECAY * two_steps @ edges).toarray()

    @cache
    def count_once(pairs: bytes) -> PathCounts:
        return counter.count(np.frombuffer(pairs, np.int64).reshape(-1, 2))

    def counts(pairs: np.ndarray) -> PathCounts:
        return count_once(np.sort(pairs, axis=1).astype(np.int64).tobytes())

    return {
        "Adamic-Adar": Baseline(
            lambda sources: (shares[sources] @ edges).toarray(), lambda pairs: counts(pairs).adamic_adar
        ),
        "paths of length 2 and 3": Baseline(
            path_rows, lambda pairs: counts(pairs).common_neighbours + _KATZ_DECAY * counts(pairs).three_steps
        ),
    }


def ease(matrix: sp.csr_array) -> Baseline:
    """Return EASE (Steck, 2019): a ridge regression of each target on the others, in closed form.

    The smaller side's Gram matrix is inverted. If both sides are large, only popular targets are kept.
    """
    degrees = np.bincount(matrix.indices, minlength=matrix.shape[1])
    by_sources = matrix.shape[0] <= _MAX_INVERTED and matrix.shape[0] < matrix.shape[1]
    size = _MAX_CELLS // matrix.shape[0] if by_sources else _MAX_INVERTED
    head = np.sort(np.argsort(-degrees, kind="stable")[:size])
    if (share := degrees[head].sum() / matrix.nnz) < 0.95:
        note(f"EASE covers the {len(head):,} most popular targets, which have {share:.0%} of the edges.")
    kept = matrix[:, head]
    inverse, penalty = ease_inverse((kept @ kept.T if by_sources else kept.T @ kept).toarray(), matrix)
    if by_sources:  # By the Woodbury identity.
        products = (kept.T @ inverse).T
        diagonal = 1 - kept.multiply(products).sum(axis=0)

    def block(sources: np.ndarray) -> np.ndarray:
        own = kept[sources]
        if by_sources:
            return own - penalty * products[sources] / diagonal
        return own - own @ inverse / inverse.diagonal()

    def rows(sources: np.ndarray) -> np.ndarray:
        scores = np.zeros((len(sources), len(degrees)), np.float32)
        scores[:, head] = block(sources)
        return scores

    def of_pairs(pairs: np.ndarray) -> np.ndarray:
        columns, scores = np.searchsorted(head, pairs[:, 1]).clip(max=len(head) - 1), np.zeros(len(pairs))
        inside = np.flatnonzero(head[columns] == pairs[:, 1])
        for part in np.array_split(inside[np.argsort(pairs[inside, 0])], 1 + len(inside) // 1000):
            sources, places = np.unique(pairs[part, 0], return_inverse=True)
            scores[part] = block(sources)[places, columns[part]]
        return scores

    return Baseline(rows, of_pairs)
