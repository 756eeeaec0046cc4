"""What a log says of its targets: which go together, which follow which, and a vector for each.

The weights are co-occurrence counts that are scaled by degree on both sides, as in RP3beta (Paudel et al.,
2016), and only each row's largest are kept.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from hoplearn.core.compiled import kernel
from hoplearn.core.lanes import prefetch_row
from hoplearn.core.packing import record
from hoplearn.core.products import multiply
from hoplearn.core.selection import largest
from hoplearn.core.threads import run_ranges
from hoplearn.embed.base import row_lengths
from hoplearn.gcn.links.log import Histories, Log, Sequences, grouped
from hoplearn.gcn.links.signals import best_places
from hoplearn.graph.operators import neighbour_matrix, with_values

_TARGETS_PER_JOB = 2048
_MAX_SMALL_EVENTS = 1_500_000
_MAX_REACH = 200  # Comparing all of a source's targets would cost their number squared.
_FOLLOWERS, _FOLLOWER_HALF_LIFE, _BACKWARDS = 48, 8, 0.3
#: Raising similarities to this power stresses the closest neighbours.
SHARPNESS = 2.5
_PEERS, _FAVOURITES = 100, 32
_MAX_REGRESSED, _MAX_FAVOURITES = 1500, 8000
_ITERATIONS = 4
_LOOK_AHEAD = 8


@record("item weights")
@dataclass(frozen=True)
class ItemWeights:
    """Sparse weights that a history is passed through. They may also come from beside a log.

    Attributes
    ----------
    of_targets, of_sources
        Square matrices, by what they mean.
    vectors
        A row per target.
    """

    of_targets: dict[str, sp.csr_array] = field(default_factory=dict)
    of_sources: dict[str, sp.csr_array] = field(default_factory=dict)
    vectors: np.ndarray | None = None


@record("log sizes")
@dataclass(frozen=True)
class Sizes:
    """How much work a model spends. It stays the same for every log that the model is applied to.

    Attributes
    ----------
    neighbours, rank, shortlist
        The weights kept per target, the length of its vector, and the candidates scored per source.
    sharpened, peers
        Whether there are weights that stress the closest targets, with those of EASE; and weights between
        similar sources.
    rounds, lists
        Training hides events at most so many times, and stops when it has so many lists of candidates.
    trust
        How much the favourites count towards a shortlist, beside the other weights. Training chooses it.
    """

    neighbours: int
    rank: int
    shortlist: int
    sharpened: bool
    peers: bool
    rounds: int = 10
    lists: int = 16_000
    trust: float = 1

    @classmethod
    def for_log(cls, log: Log) -> "Sizes":
        """Spend less per source on a large log."""
        if len(log) > _MAX_SMALL_EVENTS or log.shape[0] > 200_000:
            return cls(int(np.clip(5 * len(log) / log.shape[0], 48, 200)), 32, 96, False, False)
        return cls(300, 16 if log.one_mode else 64, 300, True, True)


def fit_weights(
    log: Log,
    events: Sequences,
    histories: Histories,
    side: ItemWeights,
    sizes: Sizes,
    seed: int,
    threads: int,
) -> ItemWeights:
    """Learn the weights from a log, and add those from beside it."""
    matrix = sp.csr_array((np.ones(len(histories.targets), np.float32), *histories[1::-1]), log.shape)
    lengths, degrees = np.diff(matrix.indptr), np.bincount(matrix.indices, minlength=log.shape[1])

    def weights(lists: Histories | Sequences, window: np.ndarray, scales: np.ndarray) -> sp.csr_array:
        count = min(sizes.neighbours, log.shape[1])
        target_scales = (degrees + 2) ** -0.4
        counts = near_counts(lists.indptr, lists.targets, window, scales, target_scales, count, threads)
        return _scaled(counts, (degrees + 2) ** -0.5)

    of_targets = {"together": weights(histories, np.ones(2 * _MAX_REACH + 1), (lengths + 1) ** -0.5)}
    if sizes.sharpened and not log.one_mode:
        of_targets["regression"] = _ease_weights(matrix, sizes.neighbours)
    if log.times is not None:
        fading = np.exp2(-np.arange(_FOLLOWERS) / _FOLLOWER_HALF_LIFE)
        window = np.concatenate([_BACKWARDS * fading[::-1], [0], fading])
        of_targets["follows"] = weights(events, window, np.ones(len(lengths)))
    of_sources = {}
    if sizes.peers:
        mirror, window = matrix.T.tocsr(), np.ones(2 * _MAX_REACH + 1)
        shared = near_counts(mirror.indptr, mirror.indices, window, *_peer_scales(matrix), _PEERS, threads)
        of_sources["peers"] = shared.power(SHARPNESS)
    normalized = _scaled(matrix, (lengths + 1) ** -0.5)
    normalized.data *= ((degrees + 1) ** -0.5).astype(np.float32)[matrix.indices]
    vectors = _singular_vectors(normalized, sizes.rank, seed, threads)
    if not log.one_mode:
        of_targets["favourites"] = _favourites(vectors, degrees, _FAVOURITES, threads)
    if side.vectors is not None:  # Scaled so that neither part swamps the other.
        vectors = np.hstack([vectors, side.vectors * np.maximum(row_lengths(vectors), 1e-3)])
    return ItemWeights(of_targets | side.of_targets, of_sources | side.of_sources, vectors)


def peers_of(targets: np.ndarray, matrix: sp.csr_array) -> sp.csr_array:
    """Return the row of "peers" for a source that is not in a matrix of histories, and has these targets."""
    target_scales, source_scales = _peer_scales(matrix)
    shared = matrix @ np.bincount(targets, target_scales[targets], matrix.shape[1]) * source_scales
    shared[np.argsort(-shared, kind="stable")[_PEERS:]] = 0
    return sp.csr_array(shared[None] ** SHARPNESS, dtype=np.float32)


def ease_inverse(gram: np.ndarray, matrix: sp.csr_array) -> tuple[np.ndarray, np.float32]:
    """Return the inverse of a Gram matrix of histories plus a ridge penalty, and that penalty."""
    lengths = np.diff(matrix.indptr)
    penalty = np.float32(25 * np.sqrt(lengths[lengths > 0].mean())) if matrix.nnz else np.float32(1)
    gram.flat[:: len(gram) + 1] += penalty
    upper = np.triu(scipy.linalg.lapack.spotri(scipy.linalg.cholesky(gram, check_finite=False))[0])
    return upper + np.triu(upper, 1).T, penalty


def _ease_weights(matrix: sp.csr_array, count: int) -> sp.csr_array:
    """Return each row's largest weights of EASE (Steck, 2019), among the most popular targets."""
    head = np.argsort(-matrix.sum(axis=0), kind="stable")[:_MAX_REGRESSED]
    weights = ease_inverse((matrix[:, head].T @ matrix[:, head]).toarray(), matrix)[0]
    weights = np.eye(len(head), dtype=np.float32) - weights / weights.diagonal()
    best = np.argpartition(-abs(weights), min(count, len(head)) - 1, axis=1)[:, :count]
    near, kept = (np.zeros((matrix.shape[1], best.shape[1]), dtype) for dtype in (np.int32, np.float32))
    near[head], kept[head] = head[best], np.take_along_axis(weights, best, axis=1)
    return neighbour_matrix(near, kept)


def _favourites(vectors: np.ndarray, degrees: np.ndarray, count: int, threads: int) -> sp.csr_array:
    """Return the popular targets that the vectors expect most with each target.

    In a sparse log, counts of pairs are too noisy to bring these onto a shortlist.
    """
    head = np.argsort(-degrees, kind="stable")[:_MAX_FAVOURITES]
    columns, roots = vectors[head].T * np.sqrt(degrees[head], dtype=np.float32), np.sqrt(degrees + 1.0)

    def work(start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        expected = vectors[start:stop] @ columns
        best = best_places(expected, min(count, len(head)))
        return head[best], np.take_along_axis(expected, best, axis=1).clip(0)

    near, weights = map(np.concatenate, zip(*run_ranges(work, len(vectors), threads, 128), strict=True))
    return _scaled(neighbour_matrix(near, weights), 1 / roots)


def _peer_scales(matrix: sp.csr_array) -> tuple[np.ndarray, np.ndarray]:
    degrees = np.bincount(matrix.indices, minlength=matrix.shape[1])
    return (degrees + 1) ** -0.3, (np.diff(matrix.indptr) + 1) ** -0.5


def _scaled(matrix: sp.csr_array, scales: np.ndarray) -> sp.csr_array:
    return with_values(matrix, matrix.data * np.repeat(scales.astype(np.float32), np.diff(matrix.indptr)))


class _Lists(NamedTuple):
    """Some targets' entries in the sources' lists, each with the bounds and the scale of its list."""

    starts: np.ndarray
    entries: np.ndarray
    firsts: np.ndarray
    lasts: np.ndarray
    scales: np.ndarray


def near_counts(
    indptr: np.ndarray,
    targets: np.ndarray,
    window: np.ndarray,
    source_scales: np.ndarray,
    target_scales: np.ndarray,
    count: int,
    threads: int,
) -> sp.csr_array:
    """Count how often target j is near target i in the sources' lists, and keep each i's `count` largest.

    The middle of `window` stands for i, and its other entries weigh the places before and after. A list
    counts by its source's scale, and the sum by the scale of j.
    """
    size, sources = len(target_scales), np.repeat(np.arange(len(indptr) - 1, dtype=np.int32), np.diff(indptr))
    (starts, entries), cells = grouped(targets, size), targets.astype(np.int32, copy=False).reshape(-1, 1)
    window, source_scales, target_scales = (
        np.asarray(one, np.float32) for one in (window, source_scales, target_scales)
    )
    near, weights = np.zeros((size, count), np.int32), np.zeros((size, count), np.float32)

    def work(start: int, stop: int) -> None:
        # Looking these up beforehand lets the processor wait for many cache misses at once.
        own = entries[starts[start] : starts[stop]]
        owners = sources[own]
        bounds = starts[start : stop + 1] - starts[start]
        lists = _Lists(bounds, own, indptr[owners], indptr[owners + 1], source_scales[owners])
        scratch = np.zeros(size, np.float32), np.empty(size + 1, np.int32), np.empty(size, np.float32)
        _count(lists, cells, window, target_scales, scratch, near[start:stop], weights[start:stop], start)

    run_ranges(work, size, threads, _TARGETS_PER_JOB)
    return neighbour_matrix(near, weights)


def _singular_vectors(matrix: sp.csr_array, rank: int, seed: int, threads: int) -> np.ndarray:
    """Return the leading right singular vectors as columns, by subspace iteration (Halko et al., 2011).

    Only the side of the columns is made orthonormal, since there may be many times more rows.
    """
    shape, mirror = (matrix.shape[1], min(rank, *matrix.shape)), matrix.T.tocsr()
    images = np.random.default_rng(seed).standard_normal(shape, np.float32)
    for _ in range(_ITERATIONS + 1):
        basis = np.ascontiguousarray(scipy.linalg.qr(images, mode="economic", check_finite=False)[0])
        images = multiply(mirror, multiply(matrix, basis, threads), threads)
    vectors, values, _ = scipy.linalg.svd(images, full_matrices=False, check_finite=False)
    return np.ascontiguousarray(np.pad(vectors * (values > 1e-5 * values[0]), [(0, 0), (0, rank - shape[1])]))


@kernel(fastmath=True)
def _count(
    lists: _Lists,
    cells: np.ndarray,
    window: np.ndarray,
    target_scales: np.ndarray,
    scratch: tuple[np.ndarray, np.ndarray, np.ndarray],
    near: np.ndarray,
    weights: np.ndarray,
    start: int,
) -> None:
    """Fill the rows of the targets from `start` on. `cells` has a row for each entry, with its target."""
    starts, entries, firsts, lasts, scales = lists
    (sums, met, values), reach = scratch, len(window) // 2
    for row in range(len(near)):
        found = 0
        for at in range(starts[row], starts[row + 1]):
            ahead, entry = min(at + _LOOK_AHEAD, len(entries) - 1), entries[at]
            prefetch_row(cells, firsts[ahead])
            prefetch_row(cells, lasts[ahead] - 1)
            for other in range(max(firsts[at], entry - reach), min(lasts[at], entry + reach + 1)):
                partner = np.uint32(cells[np.uint32(other), 0])
                weight = scales[at] * window[np.uint32(other - entry + reach)]
                met[found] = partner
                found += (sums[partner] == 0) & (weight > 0)
                sums[partner] += weight
        sums[start + row] = 0
        for number in range(found):
            values[number] = sums[met[number]] * target_scales[met[number]]
            sums[met[number]] = 0
        for rank, best in enumerate(largest(values[:found], near.shape[1])):
            near[row, rank], weights[row, rank] = met[best], values[best]
