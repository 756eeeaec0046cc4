"""A trained link model applied to one log: scores of pairs, the best targets of sources, and why."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hoplearn.core.native import one_blas_thread
from hoplearn.core.progress import progress
from hoplearn.core.threads import run_ranges
from hoplearn.gcn.links import signals
from hoplearn.gcn.links.log_features import LogFeatures
from hoplearn.gcn.links.mlp import PairMLP
from hoplearn.gcn.links.signals import Askers, Choices, Scratch

#: What a suggestion may be due to: a matrix of `ItemWeights`, the source's own events, or popularity.
REASONS = {
    "together": "often taken with {}",
    "favourites": "popular with those who took {}",
    "follows": "often follows {}",
    "linked": "linked to {}",
    "alike": "like {}",
    "contacts": "has contacts in common",
    "friends": "taken by friends",
    "similar": "taken by those with similar features",
    "peers": "taken by those with a similar history",
    "taken": "taken before",
    "reply": "has made contact",
    "popular": "popular now",
}
_CODES = {name: code for code, name in enumerate(REASONS)}
# In powers of two. What followed an item says more than what went with it, and that more than unnamed peers.
_PREFERENCES = {"follows": 0.5, "peers": -2, "favourites": -1}
_MIN_SHARE = 0.1  # A smaller sum, beside the largest of its kind, is no reason.
_PAIRS_AT_ONCE, _SOURCES_PER_JOB = 8192, 512


class Ranking(NamedTuple):
    """Sources x k targets, the best first, and -1 where none is left.

    `reasons` are positions in `REASONS`, and `causes` the targets that they name, or -1.
    """

    targets: np.ndarray
    scores: np.ndarray
    reasons: np.ndarray
    causes: np.ndarray


@dataclass
class Ranker:
    """A source of which nothing is known, such as -1, gets the targets that are popular now."""

    features: LogFeatures
    network: PairMLP
    threads: int = 1
    verbose: bool = False

    def score(self, pairs: np.ndarray) -> np.ndarray:
        """Return the log-odds of each pair against a random target of its source."""
        features, scores = self.features, np.empty(len(pairs))
        is_known = features.has_evidence(features.askers, pairs[:, 0])
        if not is_known.all():
            scores[~is_known] = self._popular_scores[pairs[~is_known, 1]]
        order = np.flatnonzero(is_known)[np.argsort(pairs[is_known, 0], kind="stable")]

        def work(start: int, stop: int) -> None:
            sources, targets = pairs[order[start:stop]].T
            choices, candidates = features.choices(None, True), targets[:, None].astype(np.int32)
            rows = features.transform(features.askers, sources, candidates, choices, features.new_scratch())
            scores[order[start:stop]] = self.network.logits(rows[:, 0])

        with one_blas_thread:
            run_ranges(work, len(order), self.threads, _PAIRS_AT_ONCE)
        return scores

    def best(
        self,
        sources: np.ndarray,
        k: int,
        allowed: np.ndarray | None = None,
        repeats: bool = False,
        askers: Askers | None = None,
        explain: bool = False,
    ) -> Ranking:
        """Return the `k` best of the `allowed` targets for some rows of `askers`, or of the log.

        Their causes are found only with `explain`.
        """
        askers, choices = askers or self.features.askers, self.features.choices(allowed, repeats)
        shape = len(sources), max(1, min(k, len(choices.popular)))
        ranking = Ranking(*(np.full(shape, -1, dtype) for dtype in (np.int32, np.float32, np.int8, np.int32)))
        size = max(2, min(max(self.features.sizes.shortlist, 3 * k), len(choices.popular)))
        is_known = self.features.has_evidence(askers, sources)
        known, step = np.flatnonzero(is_known), max(1, _PAIRS_AT_ONCE // size)

        def work(start: int, stop: int) -> None:
            scratch = self.features.new_scratch()
            for first in range(start, stop, step):
                rows = known[first : min(first + step, stop)]
                found = self._rank(askers, sources[rows], size, shape[1], choices, scratch, explain)
                for whole, part in zip(ranking, found, strict=True):
                    whole[rows] = part
            bar.advance(stop - start)

        with progress("Suggesting", len(known), self.verbose and len(known) > step) as bar, one_blas_thread:
            run_ranges(work, len(known), self.threads, _SOURCES_PER_JOB)
        if not is_known.all():
            popular = self._by_popularity[choices.allowed[self._by_popularity]][: shape[1]]
            cells = ~is_known, slice(len(popular))
            ranking.targets[cells], ranking.scores[cells] = popular, self._popular_scores[popular]
            ranking.reasons[cells] = _CODES["popular"]
            if askers.are_targets:
                ranking.targets[ranking.targets == sources[:, None]] = -1
        return ranking

    def similarities(self, target: int) -> np.ndarray:
        """Return how like one target each is: the mean of their cosine and the relative weights."""
        vectors, matrices = self.features.tables.vectors, self.features.weights.of_targets
        total = (vectors @ vectors[target]).astype(float)
        rows = [matrices[name][[target]] for name in matrices if name in REASONS]
        for row in (row for row in rows if row.nnz):
            total[row.indices] += row.data / row.data.max()
        return np.where(self.features.is_known, total / (1 + len(rows)), -np.inf)

    def _rank(
        self,
        askers: Askers,
        sources: np.ndarray,
        size: int,
        k: int,
        choices: Choices,
        scratch: Scratch,
        explain: bool,
    ) -> Ranking:
        candidates = np.full((len(sources), size), -1, np.int32)
        rows = self.features.transform(askers, sources, candidates, choices, scratch)
        scores = self.network.logits(rows.reshape(-1, rows.shape[2])).reshape(candidates.shape)
        scores[candidates < 0] = -np.inf
        best = np.arange(len(sources))[:, None], signals.best_places(scores, k)
        targets, (reasons, blocks) = candidates[best], self._reasons(rows[best])
        causes, tables = np.full(targets.shape, -1, np.int32), self.features.tables
        blocks[targets < 0] = -1
        if explain:
            signals.find_causes(
                tables, askers.histories, sources.astype(np.int64), targets, blocks, scratch, causes
            )
        return Ranking(targets, scores[best], reasons, causes)

    def _reasons(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each suggestion's reason, and its matrix or -1: the one in which it is nearest the top."""
        names = self.features.names
        usable = np.array([at for at, name in enumerate(names) if name in REASONS])
        shares = rows[..., signals.CHANNELS * usable + 1] + [_PREFERENCES.get(names[at], 0) for at in usable]
        blocks = np.where(shares.max(axis=2) > np.log2(_MIN_SHARE), usable[shares.argmax(axis=2)], -1)
        reasons = np.array([_CODES.get(name, -1) for name in [*names, "popular"]])[blocks]
        own = (signals.CHANNELS + 1) * len(names)
        sent, is_own = rows[..., own] > 0, rows[..., own + 4] > 0
        reasons[is_own] = np.where(sent[is_own], _CODES["taken"], _CODES["reply"])
        return reasons, np.where(is_own, -1, blocks)

    @cached_property
    def _popular_scores(self) -> np.ndarray:
        shares = self.features.log.popular_now() + 1e-6 * (self.features.log.degrees + 1)
        return np.log(shares / shares.mean())

    @cached_property
    def _by_popularity(self) -> np.ndarray:
        return np.argsort(-self._popular_scores, kind="stable")
