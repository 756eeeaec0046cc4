"""Features of a source and a target in a log, from the source's history and the target's activity."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from hoplearn.embed.base import row_lengths
from hoplearn.gcn.links import signals
from hoplearn.gcn.links.item_weights import SHARPNESS, ItemWeights, Sizes, fit_weights, peers_of
from hoplearn.gcn.links.log import Histories, Log, Sequences, merge_events
from hoplearn.gcn.links.signals import Askers, Blocks, Choices, Scratch

_HALF_LIVES = (0.002, 0.01, 0.05, 0.25)
_ERAS = 32
_BANDS = (0, 16, 32, 64)


class LogFeatures:
    """Turns pairs of a source and a target into rows of numbers, none of which depends on an id.

    A row holds, in this order:

    - For each matrix of `ItemWeights` and each weight of `Histories`, the sum that reaches the target,
      relative to the largest at any new target; and then those largest sums.
    - The source's own events with the target, its number of targets, how long it has been idle, and how
      active the target was when the source last was.
    - Cosines of the target's vector and the history's, in bands.
    - The target's degree, recent activity, age and mean weight.

    Attributes
    ----------
    askers
        The log's own sources.
    names
        Of the matrices, in the order of their columns.
    """

    def __init__(self, log: Log, histories: Histories, weights: ItemWeights, sizes: Sizes) -> None:
        assert weights.vectors is not None
        self.log, self.weights, self.sizes = log, weights, sizes
        self._friends, of_targets = dict(weights.of_sources), dict(weights.of_targets)
        if sizes.sharpened:
            of_targets["closely together"] = of_targets["together"].power(SHARPNESS)
        if log.one_mode:  # This counts common neighbours, of which those with few contacts say most.
            shares = histories.weights[:, 1] / np.sqrt(np.diff(histories.indptr)[histories.targets] + 1)
            self._friends["contacts"] = sp.csr_array((shares, histories.targets, histories.indptr), log.shape)
        self.names = [*of_targets, *self._friends]
        self.askers = Askers(histories, Blocks.of(list(self._friends.values())), log.one_mode)
        degrees = np.bincount(histories.targets, minlength=log.shape[1])
        lengths = row_lengths(weights.vectors)
        activities = [degrees, *_activities(log)]
        columns = [np.maximum(degrees, 1), lengths[:, 0] + 1e-3, *(one + 0.1 for one in activities[1:])]
        self.tables = signals.Tables(
            histories,
            Blocks.of(list(of_targets.values())),
            weights.vectors / np.maximum(lengths, 1e-9),
            (lengths[:, 0] / np.sqrt(degrees + 1)).astype(np.float32),
            np.unique([*np.minimum(_BANDS, sizes.rank), weights.vectors.shape[1]]),
            np.log(np.column_stack([*columns, *_other_columns(log)])).astype(np.float32),
            _eras(log),
            self._trust_per_column(),
            log.directed,
        )
        self.width = (signals.CHANNELS + 1) * len(self.names) + signals.OWN_COLUMNS
        self.width += 2 * (len(self.tables.bands) - 1) + self.tables.columns.shape[1]
        ranks = [np.argsort(np.argsort(-values, kind="stable")) for values in activities]
        self._popular = np.argsort(np.min(ranks, axis=0), kind="stable").astype(np.int32)
        #: The targets of which anything is known. Others may stand for events that are hidden from this log.
        self.is_known = degrees > 0
        for name in weights.of_targets.keys() & {"linked", "alike"}:
            self.is_known |= np.diff(weights.of_targets[name].indptr) > 0

    @classmethod
    def fit(cls, log: Log, side: ItemWeights, sizes: Sizes, seed: int, threads: int) -> "LogFeatures":
        """Learn a log's weights. `side` has those from graphs and features."""
        histories = merge_events(events := log.sequences(), log)
        return cls(log, histories, fit_weights(log, events, histories, side, sizes, seed, threads), sizes)

    @classmethod
    def of(cls, log: Log, weights: ItemWeights, sizes: Sizes) -> "LogFeatures":
        """Use weights that were learned before."""
        return cls(log, merge_events(log.sequences(), log), weights, sizes)

    def trust(self, trust: float) -> None:
        """Change how much the favourites count towards a shortlist."""
        self.sizes = replace(self.sizes, trust=trust)
        self.tables = self.tables._replace(trust=self._trust_per_column())

    def choices(self, allowed: np.ndarray | None, repeats: bool) -> Choices:
        """Return what may be suggested, given a mask of the targets or None for all."""
        if allowed is None:
            return self._any_target._replace(repeats=repeats)
        allowed = allowed & self.is_known
        return Choices(allowed, self._popular[allowed[self._popular]], repeats)

    def newcomer(self, targets: np.ndarray) -> Askers:
        """Return one source that is not in the log, and has just taken these targets in turn."""
        ones, indptr = np.ones(len(targets), np.float32), np.array([0, len(targets)], np.int32)
        own = merge_events(Sequences(indptr, targets.astype(np.int32), ones, ones, ones > 0), self.log)
        friends = dict.fromkeys(self._friends, sp.csr_array((1, self.log.shape[0]), dtype=np.float32))
        if "peers" in friends:
            friends["peers"] = peers_of(own.targets, self._matrix)
        if "contacts" in friends:
            shares = own.weights[:, 1] / np.sqrt(np.diff(self._matrix.indptr)[own.targets] + 1)
            friends["contacts"] = sp.csr_array((shares, own.targets, own.indptr), (1, self.log.shape[0]))
        return Askers(own, Blocks.of(list(friends.values())), False)

    def has_evidence(self, askers: Askers, rows: np.ndarray) -> np.ndarray:
        """Tell which rows have a history or friends. -1 has neither."""
        starts, size = askers.histories.indptr, len(askers.histories.indptr) - 1
        found = starts[rows + 1] > starts[rows]
        for offset in range(0, askers.friends.number * size, size):
            found |= askers.friends.indptr[offset + rows + 1] > askers.friends.indptr[offset + rows]
        return found & (rows >= 0)

    def new_scratch(self) -> Scratch:
        """Return the working memory of one thread."""
        return Scratch.of(self.log.shape[1], signals.CHANNELS * len(self.names), self.tables.vectors.shape[1])

    def transform(
        self, askers: Askers, rows: np.ndarray, candidates: np.ndarray, choices: Choices, scratch: Scratch
    ) -> np.ndarray:
        """Return rows x candidates x features. A shortlist takes the place of each -1 in `candidates`."""
        out = np.empty((*candidates.shape, self.width), np.float32)
        signals.describe(self.tables, askers, rows.astype(np.int64), choices, scratch, candidates, out)
        return out

    def _trust_per_column(self) -> np.ndarray:
        per_matrix = [self.sizes.trust if name == "favourites" else 1 for name in self.names]
        return np.array(per_matrix, np.float32).repeat(signals.CHANNELS)

    @cached_property
    def _any_target(self) -> Choices:
        return self.choices(self.is_known, False)

    @cached_property
    def _matrix(self) -> sp.csr_array:
        indptr, targets = self.tables.histories[:2]
        return sp.csr_array((np.ones(len(targets), np.float32), targets, indptr), self.log.shape)


def _activities(log: Log) -> list[np.ndarray]:
    """Return each target's recent events. Among contacts, those sent count too, and first contacts apart."""
    if log.times is None:
        return []
    activities = [log.activity(half_life) for half_life in _HALF_LIVES]
    if log.one_mode:
        pairs = np.sort([log.sources, log.targets], axis=0).astype(np.int64)
        new = log.take(np.sort(np.unique(pairs[0] << 32 | pairs[1], return_index=True)[1]))
        activities += [log.activity(half_life, sent=True) for half_life in _HALF_LIVES]
        activities += [new.activity(one) + new.activity(one, sent=True) for one in _HALF_LIVES]
    return activities


def _other_columns(log: Log) -> list[np.ndarray]:
    """Return each target's mean weight, shrunk towards 1, and the ages of its first and last events."""
    size = log.shape[1]
    counts = np.bincount(log.targets, minlength=size)
    mean_weights = np.exp(np.bincount(log.targets, np.log(log.weights), size) / (counts + 3))
    if log.times is None:
        return [mean_weights]
    first, last = np.ones(size, np.float32), np.zeros(size, np.float32)
    for ends in [log.targets, log.sources][: 1 + log.one_mode]:
        np.minimum.at(first, ends, log.clocks)
        np.maximum.at(last, ends, log.clocks)
    return [mean_weights, 1.01 - first, 1.002 - last]


def _eras(log: Log) -> np.ndarray:
    """Return targets x eras: the logarithm of the events in and around each part of the log."""
    if log.times is None:
        return np.zeros((log.shape[1], 1), np.float32)
    cells = log.targets.astype(np.int64) * _ERAS + np.minimum(log.clocks * _ERAS, _ERAS - 1).astype(np.int32)
    counts = np.bincount(cells, minlength=log.shape[1] * _ERAS).reshape(-1, _ERAS)
    nearness = np.exp2(-abs(np.arange(_ERAS)[:, None] - np.arange(_ERAS)))
    return np.log(counts @ (nearness / nearness.sum(axis=0)) + 0.05).astype(np.float32)
