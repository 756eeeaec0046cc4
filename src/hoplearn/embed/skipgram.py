"""Skip-gram with negative sampling (Mikolov et al., 2013), the same on any number of threads.

Each pair (node, context) within a window raises log s(u . v), and each of its negatives n raises
log s(-u . n), where s is the logistic function. Batches of walks update the node vectors while the
context vectors stand still, then the other way round. So a row is written by one thread only, in
the order of the walks, and nothing that it reads changes meanwhile.

At 128 and 32 dimensions, an update takes 1.3 and 1.4 times as long with the exact logistic function, 1.3
and 3.7 times with one partner at a time, and 1.06 and 1.2 times if the compiler does not know the width.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from hoplearn.core.compiled import kernel
from hoplearn.core.lanes import LANES, aligned_zeros, prefetch_page, prefetch_row
from hoplearn.core.streams import random_below, seed_stream
from hoplearn.core.threads import run_threads
from hoplearn.embed.walks import END

_STEPS_PER_THREAD = 1500  # Fewer do not repay waking a thread.
_STEPS_PER_DRAW = 16  # This many consecutive steps of a walk share their negatives.
_RECENT_STEPS = 512  # Negatives come from the steps just before a walk, whose rows are still in the cache.
_LOOK_AHEAD = 4


class _Batch(NamedTuple):
    """Walks and how to learn from them. `visits` has all their steps, from which negatives are drawn."""

    walks: np.ndarray
    visits: np.ndarray
    first: int
    window: int
    negatives: int
    rate: float
    seed: int


class SkipGram:
    """Node and context vectors, and the update that a batch of walks makes to them."""

    def __init__(self, start: np.ndarray, window: int, negatives: int, seed: int) -> None:
        n_nodes, n_components = start.shape
        width = math.ceil(n_components / LANES) * LANES  # Padding starts at zero, and so stays there.
        self.nodes, self.contexts = aligned_zeros(n_nodes, width), aligned_zeros(n_nodes, width)
        self.nodes[:, :n_components] = self.contexts[:, :n_components] = start
        # A tuple's length is part of its type, so the compiler knows how long a row is.
        self._lines = (0,) * (width // LANES)
        self._window, self._negatives, self._seed = window, negatives, seed

    def update(self, walks: np.ndarray, first: int, rate: float, threads: int) -> None:
        """Learn from a random batch of walks, the first of which has the number ``first``."""
        visits = walks[walks != END]
        shares = max(1, min(threads, len(visits) // _STEPS_PER_THREAD))
        for side, (moving, fixed) in enumerate([(self.contexts, self.nodes), (self.nodes, self.contexts)]):
            seed = self._seed + ((side + 1) << 32)
            batch = _Batch(walks, visits, first, self._window, self._negatives, rate, seed)
            work = partial(_update_share, moving, fixed, batch, self._lines, shares)
            run_threads(work, range(shares), threads)


@kernel(inline="always")
def _logistic(x: np.float32) -> np.float32:
    """Within 0.001 of 1 / (1 + exp(-x)), by a Padé approximant of tanh that vectorises."""
    half = min(max(x * np.float32(0.5), np.float32(-3.646)), np.float32(3.646))
    square = half * half
    above = half * (np.float32(945) + square * (np.float32(105) + square))
    below = np.float32(945) + square * (np.float32(420) + square * np.float32(15))
    return np.float32(0.5) + np.float32(0.5) * above / below


@kernel(fastmath=True)
def _descend(
    moving: np.ndarray,
    node: np.uint32,
    fixed: np.ndarray,
    partners: np.ndarray,
    count: int,
    labels: np.ndarray,
    rates: np.ndarray,
    errors: np.ndarray,
    lines: tuple[int, ...],
) -> None:
    """Take one step of logistic regression for a node's vector, on ``count`` partners, four at a time."""
    width = len(lines) * LANES
    for k in range(0, count, 4):
        a, b, c, d = partners[k], partners[k + 1], partners[k + 2], partners[k + 3]
        p = q = r = s = np.float32(0)
        for column in range(width):
            own = moving[node, column]
            p += own * fixed[a, column]
            q += own * fixed[b, column]
            r += own * fixed[c, column]
            s += own * fixed[d, column]
        errors[k], errors[k + 1], errors[k + 2], errors[k + 3] = p, q, r, s
    for k in range(len(errors)):
        errors[k] = rates[k] * (labels[k] - _logistic(errors[k]))
    for k in range(0, count, 4):
        a, b, c, d = partners[k], partners[k + 1], partners[k + 2], partners[k + 3]
        p, q, r, s = errors[k], errors[k + 1], errors[k + 2], errors[k + 3]
        for column in range(width):
            moving[node, column] += (
                p * fixed[a, column] + q * fixed[b, column] + r * fixed[c, column] + s * fixed[d, column]
            )


@kernel
def _update_share(
    moving: np.ndarray, fixed: np.ndarray, batch: _Batch, lines: tuple[int, ...], shares: int, share: int
) -> None:
    """Update the rows of ``moving`` that belong to one of ``shares`` threads."""
    walks, visits, first, window, negatives, rate, seed = batch
    drawn = 2 * negatives  # The pairs on each side of a step share one set of negatives.
    size = 32 * math.ceil((drawn + 2 * window + 3) / 32)  # Room for `_descend` to round up.
    partners = np.zeros(size, np.uint32)
    labels, rates, errors = np.ones(size, np.float32), np.zeros(size, np.float32), np.zeros(size, np.float32)
    labels[:drawn] = 0
    noise = np.empty((walks.shape[1] // _STEPS_PER_DRAW + 1, drawn), np.uint32)
    reaches, own_steps = np.empty(walks.shape[1], np.int64), np.empty(walks.shape[1], np.int64)
    stream = np.empty(1, np.uint64)
    recent, offset, fetched = min(_RECENT_STEPS, len(visits)), 0, 0
    for number, walk in enumerate(walks):
        seed_stream(stream, seed, first + number)
        length = owned = 0
        while length < len(walk) and walk[length] != END:
            # As in word2vec, the window's reach is random, so that near contexts count for more.
            reaches[length] = 1 + random_below(stream, window)
            own_steps[owned] = length
            owned += _owner(walk[length], shares) == share
            length += 1
        for draw in range((length - 1) // _STEPS_PER_DRAW + 1):
            for k in range(drawn):
                noise[draw, k] = visits[offset - 1 - random_below(stream, recent)]  # May wrap round.
        for ahead in visits[offset + length : offset + 2 * length]:
            prefetch_page(fixed, ahead)
            prefetch_page(moving, ahead if _owner(ahead, shares) == share else walk[0])
        for turn in range(owned):
            step = own_steps[turn]
            while fetched < min(len(visits), offset + step + window + _LOOK_AHEAD):
                ahead = visits[fetched]
                prefetch_row(fixed, ahead)
                prefetch_row(moving, ahead if _owner(ahead, shares) == share else walk[step])
                fetched += 1
            before, after = min(step, reaches[step]), min(length - 1 - step, reaches[step])
            for k in range(drawn):
                partners[k] = noise[step // _STEPS_PER_DRAW, k]
                rates[k] = rate * (before if k < negatives else after)
            for k in range(before + after):
                partners[drawn + k] = walk[step - before + k + (k >= before)]
                rates[drawn + k] = rate
            count = drawn + before + after
            rates[count] = rates[count + 1] = rates[count + 2] = 0
            _descend(moving, np.uint32(walk[step]), fixed, partners, count, labels, rates, errors, lines)
        offset += length


@kernel(inline="always")
def _owner(node: int, shares: int) -> int:
    """Deal nodes evenly to threads, whatever pattern their positions follow."""
    return ((int(node) * 2654435761) & 0xFFFFFFFF) * shares >> 32
