"""Hiding some of a log's events, to test on them or to learn to rank them."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from hoplearn.core.errors import InputError
from hoplearn.core.notes import note
from hoplearn.core.progress import progress
from hoplearn.core.threads import run_ranges
from hoplearn.evaluation.edges import are_edges
from hoplearn.evaluation.keys import Keys, combine
from hoplearn.evaluation.splits import Split
from hoplearn.gcn.links.item_weights import ItemWeights, Sizes
from hoplearn.gcn.links.log import Log
from hoplearn.gcn.links.log_features import LogFeatures

#: A list has this many hidden targets, then random ones, then a sample of the shortlist.
HITS, RANDOM, LISTED = 6, 12, 46
_SHARE = 0.1
_LAST_EVENTS = 5
_MIN_EDGES, _MAX_TEST_EDGES = 6, 50_000
_EVENTS_IN_ALL_ROUNDS = 800_000
_LISTS_AT_ONCE = 128
_TRUSTS, _MAX_TRIED_SOURCES, _BRIEF_SHORTLIST = (1.0, 0.1, 4.0), 3000, 64


class TooFewEvents(InputError):
    """A log from which nothing can be hidden and then predicted."""


class Lists(NamedTuple):
    """Candidates that a source's hidden targets should outrank.

    Attributes
    ----------
    rows
        Lists x candidates x features.
    weights
        How many targets each candidate stands for. It is 0 for one that another candidate stands for.
    is_non_edge
        Lists x `RANDOM`.
    sources
        Whose list each is.
    """

    rows: np.ndarray
    weights: np.ndarray
    is_non_edge: np.ndarray
    sources: np.ndarray


def draws(seed: int, *parts: np.ndarray) -> np.ndarray:
    """Return a number from 0 to 1 for each row of some whole numbers, which depends on that row alone."""
    return (combine(seed, *parts) >> 11) / 2.0**53


def last_events(log: Log, chosen: np.ndarray, skipped: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Mark the `chosen` sources' last few events before `skipped` times as many; and the skipped too."""
    later, total = log.places_from_end()
    count = np.minimum(_LAST_EVENTS, (total + 2) // 4) * chosen[log.sources]
    start = count * np.minimum(skipped, (total - 1) // np.maximum(count, 1) - 1)
    return (start <= later) & (later < start + count), later < start + count


def hold_out(log: Log, keys: Keys, seed: int) -> Split:
    """Hold out the latest tenth of the events or, without times, a random tenth of the pairs.

    If most of the latest events are of sources that are new, hold out each source's last few instead.
    """
    if len(log) < _MIN_EDGES:
        raise InputError(f"Too few edges: {len(log)} remain to learn from, and {_MIN_EDGES} are needed.")
    if not (cut := log.cut(1 - _SHARE)):
        numbers = draws(seed, keys)
        size = int(np.clip(_SHARE * len(log), 2, _MAX_TEST_EDGES))
        is_test = numbers < np.partition(numbers, size)[size]
    elif _sources_return(log, cut):
        is_test = np.arange(len(log)) >= cut
        note(f"The latest {is_test.mean():.0%} of the rows are held out.")
    else:
        chosen = draws(seed, np.arange(log.shape[0])) < _MAX_TEST_EDGES / _LAST_EVENTS / log.shape[0]
        is_test = last_events(log, chosen)[0]
        note(
            "Most of the latest rows come from new users, so each user's last rows (five at most) are held "
            "out instead. The model then sees later rows of other users, so every score is a little "
            "optimistic."
        )
    return Split(np.flatnonzero(~is_test), np.flatnonzero(is_test))


def _sources_return(log: Log, cut: int) -> bool:
    """Tell whether enough events after a cut are of known sources. Those of citations, say, are not."""
    is_known = np.zeros(log.shape[0], bool)
    for ends in [log.sources, log.targets][: 1 + log.one_mode]:
        is_known[ends[:cut]] = True
    return bool(is_known[log.sources[cut:]].mean() >= (0.2 if log.one_mode else 0.5))


def hidden_lists(
    log: Log, side: ItemWeights, sizes: Sizes, repeats: bool, seed: int, threads: int, verbose: bool
) -> tuple[Lists, Sizes]:
    """Hide events in several rounds, and describe candidates by weights that were learned without them.

    The first round also chooses the `trust` of the sizes.
    """
    random = np.random.default_rng(seed)
    parts: list[Lists] = []
    n_rounds = int(np.clip(_EVENTS_IN_ALL_ROUNDS // len(log), 1, sizes.rounds))
    with progress("Building training pairs", n_rounds, verbose) as bar:
        for visible, hidden, returning in _rounds(log, n_rounds, sizes.lists, seed):
            features = LogFeatures.fit(log.take(visible), side, sizes, seed, threads)
            taken = features.log.matrix()
            later = sp.csr_array(log.take(hidden).matrix().multiply(features.is_known))
            new = later - later.multiply(taken)
            if not parts and "favourites" in features.names:
                features.trust(max(_TRUSTS, key=partial(_count_shortlisted, features, new)))
                sizes = features.sizes
            # Where targets are taken again, some lists teach that too.
            shares = (0.1, 1) if repeats else (1, 0.3 if new.nnz < 0.98 * later.count_nonzero() else 0)
            for wanted, share, again in zip((new, later), shares, (False, True), strict=True):
                wanted.eliminate_zeros()
                sources = np.flatnonzero(np.diff(wanted.indptr))
                sources = sources[features.has_evidence(features.askers, sources)]
                few = np.intersect1d(sources, returning)  # Up to a third of the lists should be theirs.
                more = np.resize(few, int(np.clip((len(sources) - 3 * len(few)) // 2, 0, 2 * len(few))))
                sources = random.permutation(np.append(sources, more))
                sources = sources[: round(share * min(len(sources), sizes.lists / min(n_rounds, 3)))]
                parts += _lists(features, sources, wanted, None if again else taken, random, threads)
            bar.advance()
            if sum(len(part.rows) for part in parts) >= sizes.lists:
                break
    if sum(len(part.rows) for part in parts) < 2:
        raise TooFewEvents(
            "Too few edges: learning needs users (sources) with two or more different items (targets), which "
            "others have too. Check --source and --target, or give more rows."
            + ("" if log.times is None else " With --time none, fewer rows may be enough.")
        )
    return Lists._make(map(np.concatenate, zip(*parts, strict=True))), sizes


def _count_shortlisted(features: LogFeatures, wanted: sp.csr_array, trust: float) -> float:
    """Return the sum of the recalls of brief shortlists, for a sample of the sources."""
    counts = wanted.sum(axis=1)
    sources = np.flatnonzero((counts > 0) & features.has_evidence(features.askers, np.arange(len(counts))))
    sources = sources[:: 1 + len(sources) // min(_MAX_TRIED_SOURCES, features.sizes.lists // 4)]
    listed = np.full((len(sources), _BRIEF_SHORTLIST), -1, np.int32)
    features.trust(trust)
    features.transform(
        features.askers, sources, listed, features.choices(None, False), features.new_scratch()
    )
    rows = sources.repeat(_BRIEF_SHORTLIST)[listed.ravel() >= 0]
    return float((are_edges(wanted, rows, listed[listed >= 0]) / counts[rows]).sum())


def _rounds(log: Log, n_rounds: int, n_lists: int, seed: int) -> Iterator[tuple[np.ndarray, ...]]:
    """Yield masks of the visible and the hidden events, and the sources that come back after a cut in time.

    With times, a round hides what follows a cut, which moves back from round to round. That shows how sources
    come back, but few may do so. So most of the others lose their last few events, except among contacts.
    """
    for number in range(n_rounds):
        end = 1 - number * _SHARE / 3
        if not (start := log.cut(end * (1 - _SHARE))):
            hidden = (draws(seed + 1, log.sources, log.targets) // _SHARE) == number
            yield ~hidden, hidden, log.sources[:0]
            continue
        stop = max(int(end * len(log)), start + 1)
        visible, hidden = np.zeros((2, len(log)), bool)
        visible[:start], hidden[start:stop] = True, True
        if not log.one_mode or not _sources_return(log.take(slice(stop)), start):
            chosen = draws(seed + number, np.arange(log.shape[0])) < min(0.7, n_lists / log.shape[0])
            chosen[log.sources[start:stop]] = False
            hidden[:start], lost = last_events(log.take(slice(start)), chosen, number % 3)
            visible[:start] = ~lost
        yield visible, hidden, log.sources[start:stop]


def _lists(
    features: LogFeatures,
    sources: np.ndarray,
    wanted: sp.csr_array,
    taken: sp.csr_array | None,
    parent: np.random.Generator,
    threads: int,
) -> list[Lists]:
    """Return a list for each source. Without the `taken` targets, those may be suggested again."""
    choices, seed = features.choices(None, taken is None), int(parent.integers(2**32))
    size, drawn = features.sizes.shortlist, slice(HITS, HITS + RANDOM)
    size = max(LISTED, min(size, len(choices.popular)))

    def work(start: int, stop: int) -> Lists:
        batch, random = sources[start:stop], np.random.default_rng([seed, start])
        counts = (wanted.indptr[batch + 1] - wanted.indptr[batch])[:, None]
        places = (np.arange(HITS) + random.random(counts.shape)) / HITS * counts
        candidates = np.full((len(batch), HITS + RANDOM + size), -1, np.int32)
        candidates[:, :HITS] = wanted.indices[wanted.indptr[batch, None] + places.astype(int)]
        candidates[:, drawn] = random.choice(choices.popular, (len(batch), RANDOM))
        rows = features.transform(features.askers, batch, candidates, choices, features.new_scratch())
        is_listed = (candidates[:, drawn, None] == candidates[:, None, drawn.stop :]).any(axis=2)
        kept = np.append(np.arange(drawn.stop), drawn.stop + random.choice(size, LISTED, replace=False))
        targets, owners = candidates[:, kept], batch.repeat(len(kept))
        is_non_edge = targets >= 0
        for matrix in [wanted] if taken is None else [wanted, taken]:
            is_non_edge &= ~are_edges(matrix, owners, targets.clip(0).ravel()).reshape(targets.shape)
        weights = is_non_edge * np.where(kept < drawn.stop, len(choices.popular) / RANDOM, size / LISTED)
        weights[:, :HITS], weights[:, drawn] = counts / HITS, weights[:, drawn] * ~is_listed
        return Lists(rows[:, kept], weights.astype(np.float32), is_non_edge[:, drawn], batch)

    return run_ranges(work, len(sources), threads, _LISTS_AT_ONCE)
