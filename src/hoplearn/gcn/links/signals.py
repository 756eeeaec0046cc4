"""Kernels that pass a source's history through sparse weights, shortlist targets, and describe each."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from hoplearn.core.compiled import inner_kernel, kernel, lean_kernel
from hoplearn.core.selection import largest
from hoplearn.gcn.links.log import Histories

#: The weights that an entry of a history has. Each matrix gives this many sums per target.
CHANNELS = 4
#: The columns of a pair's row that are about the source's own events with the target, and about the source.
OWN_COLUMNS = 8
_FLOOR = np.float32(1e-3)
_BUCKETS = 512
_MAX_FRIEND_TARGETS = 1000


class Blocks(NamedTuple):
    """Some CSR arrays of one shape, one above the other, as a kernel can take them."""

    indptr: np.ndarray
    indices: np.ndarray
    data: np.ndarray
    number: int

    @classmethod
    def of(cls, matrices: list[sp.csr_array]) -> "Blocks":
        """Stack some matrices, or none."""
        stack = sp.vstack(matrices, "csr", np.float32) if matrices else sp.csr_array((0, 0), dtype=np.float32)
        return cls(stack.indptr.astype(np.int64), stack.indices.astype(np.int32), stack.data, len(matrices))


class Tables(NamedTuple):
    """What the kernels know of a log.

    Attributes
    ----------
    vectors, vector_scales, bands
        A unit vector per target, its weight in a source's mean, and where the runs of its columns start.
    columns, eras
        Features of each target, and its activity in each part of the log.
    trust
        How much each sum counts towards the shortlist.
    """

    histories: Histories
    weights: Blocks
    vectors: np.ndarray
    vector_scales: np.ndarray
    bands: np.ndarray
    columns: np.ndarray
    eras: np.ndarray
    trust: np.ndarray
    directed: bool


class Askers(NamedTuple):
    """Sources to answer, with a row of `friends` among the log's. With `are_targets`, row i is target i."""

    histories: Histories
    friends: Blocks
    are_targets: bool


class Choices(NamedTuple):
    """Which targets are `allowed`, those in order of popularity, and whether taken ones may come again."""

    allowed: np.ndarray
    popular: np.ndarray
    repeats: bool


class Scratch(NamedTuple):
    """Each target's slot or -1, each slot's target, and its sums. The last slot stays empty."""

    slots: np.ndarray
    met: np.ndarray
    sums: np.ndarray
    buckets: np.ndarray
    #: For the current source: the size of each bucket, the scale of each column of sums, and its two vectors.
    counts: np.ndarray
    scales: np.ndarray
    profiles: np.ndarray

    @classmethod
    def of(cls, n_targets: int, width: int, rank: int) -> "Scratch":
        """Return what one thread needs. Kernels leave it as they found it."""
        met, buckets = np.empty((2, n_targets + 1), np.int32)
        slots, sums = np.full(n_targets, -1, np.int32), np.zeros((n_targets + 1, width), np.float32)
        scales, profiles = np.empty(width, np.float32), np.empty((2, rank), np.float32)
        return cls(slots, met, sums, buckets, np.empty(_BUCKETS, np.int32), scales, profiles)


@lean_kernel(fastmath=True)
def describe(
    tables: Tables,
    askers: Askers,
    rows: np.ndarray,
    choices: Choices,
    scratch: Scratch,
    candidates: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill up each row of candidates from its first -1 with a shortlist, and write their features."""
    own, sums, scales, found = askers.histories, scratch.sums, scratch.scales, np.int64(0)
    for number, row in enumerate(rows):
        if number == 0 or row != rows[number - 1]:
            _clear(scratch, found)
            found = _add_up(tables.histories, tables.weights, own, askers.friends, row, scratch)
            scales[:] = 0
            for slot in range(own.indptr[row + 1] - own.indptr[row], found):
                for column in range(len(scales)):
                    scales[column] = max(scales[column], sums[slot, column])
            for column in range(len(scales)):
                scales[column] = 1 / scales[column] if scales[column] > 1e-30 else 0
            _average_vectors(tables.vectors, tables.vector_scales, own, row, scratch.profiles)
        if candidates[number, -1] < 0:
            itself = row if askers.are_targets else -1
            _shortlist(
                tables.trust, tables.directed, own, row, itself, choices, scratch, found, candidates[number]
            )
        _write_rows(tables, own, row, scratch, candidates[number], out[number])
    _clear(scratch, found)


@kernel
def best_places(scores: np.ndarray, k: int) -> np.ndarray:
    """Return the places of each row's `k` highest scores, the highest first."""
    places = np.empty((len(scores), k), np.int64)
    for row, values in enumerate(scores):
        for size, place in enumerate(largest(values, k)):
            while size and values[places[row, size - 1]] < values[place]:
                places[row, size], size = places[row, size - 1], size - 1
            places[row, size] = place
    return places


@lean_kernel(fastmath=True)
def find_causes(
    tables: Tables,
    own: Histories,
    rows: np.ndarray,
    targets: np.ndarray,
    blocks: np.ndarray,
    scratch: Scratch,
    causes: np.ndarray,
) -> None:
    """Set each cause to the target in the history that adds most to a suggestion, in its block of weights."""
    weights, slots, most = tables.weights, scratch.slots, scratch.sums
    for number, row in enumerate(rows):
        for block in range(weights.number):
            wanted = 0
            for place in range(targets.shape[1]):
                if blocks[number, place] == block:
                    slots[targets[number, place]], wanted = place, wanted + 1
            for entry in range(own.indptr[row], own.indptr[row + 1] if wanted else 0):
                start = block * len(slots) + own.targets[entry]
                for edge in range(np.uint64(weights.indptr[start]), np.uint64(weights.indptr[start + 1])):
                    place = slots[np.uint32(weights.indices[edge])]
                    if place >= 0 and weights.data[edge] * own.weights[entry, 1] > most[place, 0]:
                        most[place, 0] = weights.data[edge] * own.weights[entry, 1]
                        causes[number, place] = own.targets[entry]
            for place in range(targets.shape[1]):
                slots[targets[number, place]], most[place, 0] = -1, 0


@lean_kernel(inline="always")
def _log2(value: float) -> np.float32:
    """Return about log2 of a positive number, by reading its bits as a whole number (Mitchell, 1962)."""
    return np.float32(np.float32(value).view(np.int32)) * np.float32(2.0**-23) - np.float32(127)


@inner_kernel
def _clear(scratch: Scratch, found: int) -> None:
    for slot in range(found):
        scratch.slots[scratch.met[slot]] = -1
    scratch.sums[:found] = 0


@lean_kernel(inline="always")
def _add_row(
    scratch: Scratch, found: int, target: int, block: int, weight: float, factors: tuple[float, ...]
) -> int:
    """Add to a target's sums. This has no branch, since whether the target is new cannot be foreseen."""
    slot = scratch.slots[np.uint32(target)]
    is_new = slot < 0
    scratch.met[np.uint32(found)], slot = target, found if is_new else slot
    scratch.slots[np.uint32(target)] = slot
    for channel in range(CHANNELS):
        scratch.sums[np.uint32(slot), np.uint64(CHANNELS * block + channel)] += weight * factors[channel]
    return found + is_new


@inner_kernel(fastmath=True)
def _add_up(
    others: Histories, weights: Blocks, own: Histories, friends: Blocks, row: int, scratch: Scratch
) -> int:
    """Give each target that a source reaches a slot, those in its history first. Return their number."""
    found = 0
    for entry in range(own.indptr[row], own.indptr[row + 1]):
        scratch.slots[own.targets[entry]], scratch.met[found] = found, own.targets[entry]
        found += 1
    for block in range(weights.number):
        for entry in range(own.indptr[row], own.indptr[row + 1]):
            start, values = block * len(scratch.slots) + own.targets[entry], own.weights[entry]
            factors = values[0], values[1], values[2], values[3]
            for edge in range(np.uint64(weights.indptr[start]), np.uint64(weights.indptr[start + 1])):
                found = _add_row(scratch, found, weights.indices[edge], block, weights.data[edge], factors)
    for block in range(friends.number):
        start = block * (len(own.indptr) - 1) + row
        for edge in range(friends.indptr[start], friends.indptr[start + 1]):
            first, last = others.indptr[friends.indices[edge]], others.indptr[friends.indices[edge] + 1]
            for entry in range(first, min(last, first + _MAX_FRIEND_TARGETS)):
                values, target = others.weights[entry], others.targets[entry]
                factors = values[0], values[1], values[2], values[3]
                found = _add_row(scratch, found, target, weights.number + block, friends.data[edge], factors)
    return found


@inner_kernel(fastmath=True)
def _average_vectors(
    vectors: np.ndarray, scales: np.ndarray, own: Histories, row: int, profiles: np.ndarray
) -> None:
    """Set the profiles to the directions of a history's vectors, under its first two weights."""
    profiles[:] = 0
    for channel in range(2):
        for entry in range(own.indptr[row], own.indptr[row + 1]):
            weight = own.weights[entry, channel] * scales[own.targets[entry]]
            for column in range(profiles.shape[1]):
                profiles[channel, column] += weight * vectors[own.targets[entry], column]
        squares = np.float32(1e-20)
        for column in range(profiles.shape[1]):
            squares += profiles[channel, column] ** 2
        for column in range(profiles.shape[1]):
            profiles[channel, column] /= np.sqrt(squares)


@inner_kernel(fastmath=True)
def _shortlist(
    trust: np.ndarray,
    directed: bool,
    own: Histories,
    row: int,
    itself: int,
    choices: Choices,
    scratch: Scratch,
    found: int,
    listed: np.ndarray,
) -> None:
    """List the targets with the largest sums, by a histogram of those, and then a quarter of popular ones."""
    buckets, counts, scales = scratch.buckets, scratch.counts, scratch.scales
    first, size = own.indptr[row], 0
    while listed[size] >= 0:
        size += 1
    counts[:] = 0
    for slot in range(found):
        total = np.float32(1e-9)
        for column in range(len(scales)):
            total += scratch.sums[slot, column] * scales[column] * trust[column]
        bucket = min(max(int(16 * _log2(total)) + _BUCKETS - 112, 1), _BUCKETS - 1)
        if slot < own.indptr[row + 1] - first:
            if own.contacts[first + slot, 0] == 0 and directed:  # It may get a reply.
                bucket = _BUCKETS - 1
            else:
                often = int(16 * _log2(own.weights[first + slot, 0] + own.weights[first + slot, 1]))
                bucket = min(max(bucket, _BUCKETS - 80 + often), _BUCKETS - 1) if choices.repeats else 0
        buckets[slot] = bucket if choices.allowed[scratch.met[slot]] and scratch.met[slot] != itself else 0
        counts[buckets[slot]] += 1
    lowest, room = _BUCKETS - 1, (len(listed) - size) * 3 // 4
    while lowest > 1 and counts[lowest] < room:
        lowest, room = lowest - 1, room - counts[lowest]
    for slot in range(found):
        if buckets[slot] > lowest or (buckets[slot] == lowest and room > 0):
            room -= buckets[slot] == lowest
            listed[size], buckets[slot], size = scratch.met[slot], 0, size + 1
    for target in choices.popular:
        if size == len(listed):
            break
        if target != itself and (scratch.slots[target] < 0 or buckets[scratch.slots[target]]):
            listed[size], size = target, size + 1


@inner_kernel(fastmath=True)
def _write_rows(
    tables: Tables,
    own: Histories,
    row: int,
    scratch: Scratch,
    listed: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write the features that `hoplearn.gcn.links.log_features.LogFeatures` lists."""
    scales, profiles = scratch.scales, scratch.profiles
    first, length, width = own.indptr[row], own.indptr[row + 1] - own.indptr[row], len(scales)
    idle = own.contacts[first, 2] if length else np.float32(0)
    era = min(int((1 - idle) * tables.eras.shape[1]), tables.eras.shape[1] - 1)
    for place, target in enumerate(listed):
        values, slot = out[place], scratch.slots[target] if scratch.slots[target] >= 0 else len(scratch.slots)
        for column in range(width):
            values[column] = _log2(max(scratch.sums[slot, column] * scales[column], np.float32(0)) + _FLOOR)
        at = width + width // CHANNELS
        for block in range(width // CHANNELS):
            scale = scales[CHANNELS * block]
            values[width + block] = _log2(scale * (length + 1)) if scale else 0
        values[at : at + 5] = 0
        if slot < length:
            for column in range(4):
                values[at + column] = _log2(
                    own.contacts[first + slot, column] + (_FLOOR if column == 2 else 1)
                )
            values[at + 4] = 1
        values[at + 5], values[at + 6] = _log2(length + 1), _log2(idle + _FLOOR)
        values[at + 7] = tables.eras[target, era]
        at += OWN_COLUMNS
        for band in range(len(tables.bands) - 1):
            flat, faded = np.float32(0), np.float32(0)
            for column in range(np.uint64(tables.bands[band]), np.uint64(tables.bands[band + 1])):
                flat += profiles[0, column] * tables.vectors[target, column]
                faded += profiles[1, column] * tables.vectors[target, column]
            values[at], values[at + 1], at = flat, faded, at + 2
        for column in range(tables.columns.shape[1]):
            values[np.uint64(at + column)] = tables.columns[target, column]
