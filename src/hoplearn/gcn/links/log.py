"""A log of events, such as purchases or messages, and each source's history in it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from hoplearn.core.compiled import lean_kernel
from hoplearn.core.packing import record
from hoplearn.evaluation.keys import combine, is_known

# In a history, a target's weight halves over this many later targets.
_SLOW_HALF_LIFE, _FAST_HALF_LIFE = 10.0, 2.0
# A third copy halves while this share of the whole log goes by.
_CLOCK_HALF_LIFE = 0.02
_POPULAR_HALF_LIVES = (0.05, 0.005, 0.015, 0.2, 1.0)
_POPULAR_LIST = 30


class Sequences(NamedTuple):
    """Each source's events, the earliest first, as a CSR array lists them."""

    indptr: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    clocks: np.ndarray
    is_sent: np.ndarray


class Histories(NamedTuple):
    """Each source's distinct targets, as a CSR array lists them.

    Attributes
    ----------
    weights
        Four per entry: its own, and those that fade slowly, fast and by the clock. Without times, they are 1,
        its own, and those that stress rare and common targets.
    contacts
        Four per entry: the events sent, those received, and the age of the latest by the clock and in events.
    """

    indptr: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    contacts: np.ndarray


@record("event log")
@dataclass(frozen=True)
class Log:
    """Events from a source to a target, in order of time or, without `times`, in an order that means nothing.

    Attributes
    ----------
    shape
        The numbers of sources and targets.
    one_mode
        Whether the sources are the targets. Then an event is in the history of both its ends.
    directed
        Whether a target that only sent events to a source is still new to it.
    """

    shape: tuple[int, int]
    one_mode: bool
    directed: bool
    sources: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    times: np.ndarray | None

    def in_order(self) -> tuple["Log", np.ndarray]:
        """Sort the events by time, and return the order too. Ties are shuffled by a hash of their ends."""
        keys, log = combine(self.sources, self.targets), self
        if self.times is not None:
            known = self.times[~np.isnan(self.times)]
            times = np.nan_to_num(self.times, nan=known.min() - 1 if len(known) else 0)
            keys >>= 32
            keys |= np.unique(times, return_inverse=True)[1].astype(np.uint64) << np.uint64(32)
            log = replace(self, times=times)
        order = np.argsort(keys)
        return log.take(order), order

    def __len__(self) -> int:
        return len(self.sources)

    def take(self, rows: np.ndarray | slice) -> "Log":
        """Return the events that a mask or some positions select."""
        sources, targets, weights = self.sources[rows], self.targets[rows], self.weights[rows]
        times = None if self.times is None else self.times[rows]
        return replace(self, sources=sources, targets=targets, weights=weights, times=times)

    def joined(self, other: "Log") -> "Log":
        """Add the events of another log, which are the latest if it has no times, unless they are copies."""
        given, known = combine(other.sources, other.targets), combine(self.sources, self.targets)
        if self.times is not None and other.times is not None:
            given = combine(given, other.times.view(np.int64))
            known = combine(known, self.times.view(np.int64))
        new, times = other.take(~is_known(given, known)), None
        if self.times is not None:
            later = np.full(len(new), self.times[-1] + 1) if new.times is None else new.times
            times = np.append(self.times, later)
        sources, targets = np.append(self.sources, new.sources), np.append(self.targets, new.targets)
        weights = np.append(self.weights, new.weights)
        return replace(self, sources=sources, targets=targets, weights=weights, times=times)

    @cached_property
    def clocks(self) -> np.ndarray:
        """The share of the log that is over at each event. Unlike a date, it has no unit or outliers."""
        if self.times is None:
            return np.ones(len(self), np.float32)
        ends = np.append(np.flatnonzero(np.diff(self.times)) + 1, len(self))
        return np.repeat((ends / max(len(self), 1)).astype(np.float32), np.diff(ends, prepend=0))

    @cached_property
    def degrees(self) -> np.ndarray:
        """The number of events with each target."""
        return self.activity(np.inf) + (self.activity(np.inf, sent=True) if self.one_mode else 0)

    def popular_now(self, repeats: bool = False) -> np.ndarray:
        """Return each target's recent events. Without `repeats`, only the first of each pair counts.

        They fade at the rate that would have had the best recall on the last tenth of the log.
        """
        cut = self.cut(0.9)
        if not cut:
            return self.degrees
        counted = np.ones(len(self), bool) if repeats else self._is_first()

        def recent(log: Log, half_life: float) -> np.ndarray:
            kept, ends = counted[: len(log)], [log.targets] if log.directed else [log.targets, log.sources]
            fading = log.fading(half_life)[kept]
            return np.sum([np.bincount(end[kept], fading, log.shape[1]) for end in ends], axis=0)

        before, after = self.take(slice(cut)), self.take(cut + np.flatnonzero(counted[cut:])).matrix()
        recalls = 1 / np.maximum(after.sum(axis=1), 1) @ after
        hits = [
            recalls[np.argsort(-recent(before, one))[:_POPULAR_LIST]].sum() for one in _POPULAR_HALF_LIVES
        ]
        return recent(self, _POPULAR_HALF_LIVES[np.argmax(hits)])

    def _is_first(self) -> np.ndarray:
        """Mark the first event of each pair."""
        ends = (self.sources, self.targets)
        sources, targets = ends if self.directed else np.sort(ends, axis=0)
        starts, order = grouped(sources, self.shape[0])
        is_first = np.empty(len(self), bool)
        _mark_firsts(starts, order, targets[order], np.full(self.shape[1], -1, np.int32), is_first)
        return is_first

    def cut(self, share: float) -> int:
        """Return how many events come before about this share of them, with equal times on one side, or 0."""
        if self.times is None or not len(self):
            return 0
        time = self.times[min(int(share * len(self)), len(self) - 1)]
        before, up_to = np.searchsorted(self.times, time), np.searchsorted(self.times, time, "right")
        return int(before or up_to % len(self))

    def places_from_end(self) -> tuple[np.ndarray, np.ndarray]:
        """Return for each event how many later ones its source has, and how many in all."""
        starts, order = grouped(self.sources, self.shape[0])
        places = np.empty(len(self), np.int32)
        places[order] = np.arange(len(self))
        return starts[self.sources + 1] - 1 - places, np.diff(starts)[self.sources]

    def sequences(self) -> Sequences:
        """Group the events by source."""
        owners, others = self.sources, self.targets
        if self.one_mode:
            owners, others = np.ravel([owners, others], "F"), np.ravel([others, owners], "F")
        indptr, order = grouped(owners, self.shape[0])
        events = order >> 1 if self.one_mode else order
        is_sent = order & 1 == 0 if self.one_mode else np.ones(len(order), bool)
        return Sequences(indptr, others[order], self.weights[events], self.clocks[events], is_sent)

    def matrix(self) -> sp.csr_array:
        """Return sources x targets, with a 1 wherever the target is no longer new to the source."""
        sources, targets = self.sources, self.targets
        if not self.directed:
            sources, targets = np.append(sources, targets), np.append(targets, sources)
        return sp.csr_array((np.ones(len(sources), bool), (sources, targets)), self.shape).astype(np.float32)

    def fading(self, half_life: float) -> np.ndarray:
        """Return a weight for each event, which halves while a share `half_life` of the log goes by."""
        return np.exp2(np.maximum((self.clocks - 1) / np.float32(half_life), -100))

    def activity(self, half_life: float, sent: bool = False) -> np.ndarray:
        """Return the fading count of each target's events."""
        return np.bincount(self.sources if sent else self.targets, self.fading(half_life), self.shape[1])


def merge_events(events: Sequences, log: Log) -> Histories:
    """Return the histories of some sources, given their events and the log that their targets are from."""
    size = len(events.targets)
    weights, contacts = np.zeros((2, size, 4), np.float32)
    merged = Histories(np.zeros_like(events.indptr), np.empty(size, np.int32), weights, contacts)
    _merge(events, merged, np.full(log.shape[1], -1, np.int32))
    size = merged.indptr[-1]
    if log.times is None:
        roots = np.sqrt(log.degrees[merged.targets[:size]] + 1)
        weights[:size] = np.column_stack([np.ones(size), weights[:size, 0], 1 / roots, roots])
        contacts[:, 3] = 0
    return Histories(merged.indptr, merged.targets[:size], weights[:size], contacts[:size])


def grouped(groups: np.ndarray, n_groups: int) -> tuple[np.ndarray, np.ndarray]:
    """Return where each group starts, and the positions that sort by group: a counting sort."""
    starts, order = np.zeros(n_groups + 2, np.int32), np.empty(len(groups), np.int32)
    _sort_by_group(groups, starts, order)
    return starts[:-1], order


@lean_kernel
def _sort_by_group(groups: np.ndarray, starts: np.ndarray, order: np.ndarray) -> None:
    for group in groups:
        starts[group + 2] += 1
    for group in range(len(starts) - 2):
        starts[group + 2] += starts[group + 1]
    for position, group in enumerate(groups):
        order[starts[group + 1]] = position
        starts[group + 1] += 1


@lean_kernel
def _mark_firsts(
    starts: np.ndarray, order: np.ndarray, values: np.ndarray, places: np.ndarray, is_first: np.ndarray
) -> None:
    for group in range(len(starts) - 1):
        for place in range(starts[group], starts[group + 1]):
            is_first[order[place]], places[values[place]] = places[values[place]] < starts[group], place


@lean_kernel(fastmath=True)
def _merge(events: Sequences, merged: Histories, places: np.ndarray) -> None:
    """Fill each history, the latest target first. `places` is where each target was last put."""
    size = 0
    for source in range(len(events.indptr) - 1):
        first, last = size, events.indptr[source + 1] - 1
        for event in range(last, events.indptr[source] - 1, -1):
            target = events.targets[event]
            if places[target] < first:
                places[target], merged.targets[size] = size, target
                merged.contacts[size, 2], merged.contacts[size, 3] = 1 - events.clocks[event], last - event
                size += 1
            merged.weights[places[target], 0] += events.weights[event]
            merged.contacts[places[target], 0 if events.is_sent[event] else 1] += 1
        for entry in range(first, size):
            weight, later = np.log2(1 + merged.weights[entry, 0]), entry - first
            age = merged.contacts[entry, 2] - merged.contacts[first, 2]
            merged.weights[entry, 0] = weight
            merged.weights[entry, 1] = weight * np.exp2(-min(later / _SLOW_HALF_LIFE, 30))
            merged.weights[entry, 2] = weight * np.exp2(-min(later / _FAST_HALF_LIFE, 30))
            merged.weights[entry, 3] = weight * np.exp2(-min(age / _CLOCK_HALF_LIFE, 30))
        merged.indptr[source + 1] = size
