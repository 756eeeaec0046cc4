"""Lookalike audiences: the nodes whose vectors are nearest to those of a list of seeds."""

from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from hoplearn.core.errors import InputError, check_count
from hoplearn.core.products import multiply
from hoplearn.core.progress import announce
from hoplearn.core.report import Report
from hoplearn.core.seeds import RandomState, resolve_seed
from hoplearn.core.threads import resolve_jobs, run_ranges
from hoplearn.core.wording import examples
from hoplearn.embed.base import Embedding, default_dimension, row_lengths, unit_rows
from hoplearn.embed.spectral import SpectralEmbedding
from hoplearn.graph.graph import Graph, as_graph
from hoplearn.graph.ids import as_ids, locate
from hoplearn.graph.names import SOURCE, TARGET, find_name
from hoplearn.graph.operators import normalize

_MOST_DIMENSIONS = 32  # Broad modes generalise from a few seeds better than fine ones.
_SAME_GROUP = 0.5  # The cosine from which a node belongs with a seed.
_GUARANTEED = 0.75  # Of a group's proportional share of the audience.
_FEWEST_SEEDS, _MOST_FOLDS = 3, 5
_SURELY_MISMATCHED = 10
_RESTART = 0.15
_PAGERANK_STEPS = 30


class AudienceFinder:
    """Answers lookalike queries on one graph or one set of vectors.

    A node's score is the mean, over the seeds, of its squared cosine to each (negative cosines count
    as 0). Seeds that are alike form a group, and each group is sure of most of its share of the audience.

    Parameters
    ----------
    source
        A graph, which is embedded here; a fitted embedding; or a DataFrame of float vectors indexed by id.

    Attributes
    ----------
    vectors : pandas.DataFrame
    graph : Graph or None
    """

    def __init__(
        self, source: Any, *, random_state: RandomState = 0, n_jobs: int | None = None, verbose: bool = False
    ) -> None:
        self._seed, self._threads, self._verbose = resolve_seed(random_state), resolve_jobs(n_jobs), verbose
        self.graph: Graph | None = None
        if isinstance(source, Embedding):
            source._check_fitted()
            self.vectors = source.embedding_
        elif isinstance(source, pd.DataFrame) and _is_vectors(source):
            self.vectors = source
        else:
            self.graph = as_graph(source)
            size = min(_MOST_DIMENSIONS, default_dimension(self.graph.n_nodes))
            embedding = SpectralEmbedding(size, random_state=self._seed, n_jobs=n_jobs, verbose=verbose)
            self.vectors = embedding.fit_transform(self.graph)
        ids = self.vectors.index
        if not ids.is_unique:
            raise InputError(f"Each id needs one vector, but {examples(ids[ids.duplicated()])} repeat.")
        self._matrix = self.vectors.to_numpy(np.float32)
        lengths = np.concatenate([np.zeros((0, 1), np.float32), *self._by_rows(self._lengths, 16_384)])
        if not np.isfinite(lengths).all():
            raise InputError(f"The vectors of {examples(ids[~np.isfinite(lengths[:, 0])])} are not finite.")
        self._scales = np.divide(1, lengths, out=np.zeros_like(lengths), where=lengths > 0)

    def find(self, seeds: Any, k: int = 10, exclude: Any = None) -> pd.DataFrame:
        """Return exactly ``k`` ids, best first, with ``score``, ``nearest_seed`` and ``similarity`` to it.

        ``attrs`` counts the ``unknown_seeds`` and ``unknown_exclusions``, which are passed over.
        """
        rows, allowed, counts = self._query(seeds, k, exclude)
        chosen, scores, nearest, cosines = self._choose(rows, allowed, k)
        for what, number in (
            ("Seeds that match no node", counts["unknown_seeds"]),
            ("Exclusions that match no node", counts["unknown_exclusions"]),
            ("Ids that only fill the audience, being like no seed", (scores == 0).sum()),
        ):
            announce(f"{what}: {number:,}.", self._verbose and number > 0)
        ids = self.vectors.index
        columns = {"score": scores, "nearest_seed": ids[nearest].where(cosines > 0), "similarity": cosines}
        audience = pd.DataFrame(columns, index=ids[chosen].rename("id"))
        audience.attrs = counts
        return audience

    def report(self, seeds: Any, k: int = 10, exclude: Any = None) -> Report:
        """Hide a fifth of the seeds at a time, and count how many come back in an audience of ``k``."""
        rows, allowed, counts = self._query(seeds, k, exclude)
        report = Report(f"Held-out seeds found in an audience of {k:,}", {}, details=counts)
        if len(rows) < _FEWEST_SEEDS:
            report.notes.append(f"It takes {_FEWEST_SEEDS} seeds or more to hold some out for a score.")
            return report
        n_folds = min(_MOST_FOLDS, len(rows))
        folds = np.random.default_rng(self._seed).permutation(len(rows)) % n_folds
        rivals = self._rival_scores(rows, folds)
        found = dict.fromkeys(["ours", *rivals], 0)
        for fold in range(n_folds):
            hidden, open_to = rows[folds == fold], allowed.copy()
            open_to[hidden] = True
            audiences = {name: _best(scores[:, fold], open_to, k) for name, scores in rivals.items()}
            audiences["ours"] = self._choose(rows[folds != fold], open_to, k)[0]
            for name, audience in audiences.items():
                found[name] += int(np.isin(hidden, audience).sum())
        report.metrics = {"recall": found.pop("ours") / len(rows)}
        report.baselines = {name: {"recall": count / len(rows)} for name, count in found.items()}
        report.baselines["random"] = {"recall": float(k / (allowed.sum() + len(rows) / n_folds))}
        report.notes.append(f"Each of the {len(rows):,} seeds was held out once.")
        if self.graph is None:
            report.notes.append("The degree and PageRank baselines need the graph, not only its vectors.")
        return report

    def _query(self, seeds: Any, k: int, exclude: Any) -> tuple[np.ndarray, np.ndarray, dict[str, int]]:
        """Return the seeds' rows, which rows may be chosen, and the counts of ids."""
        check_count("k", k)
        ids, seeds = self.vectors.index, as_ids(seeds).unique()
        rows = locate(ids, seeds)
        if not (rows >= 0).any():
            given = (
                f"None of the seeds ({examples(seeds)}) is known." if len(seeds) else "There are no seeds."
            )
            raise InputError(f"{given} The nodes' ids look like {examples(ids[:3])}.")
        banned = np.empty(0, int) if exclude is None else locate(ids, as_ids(exclude).unique())
        if len(banned) >= _SURELY_MISMATCHED and (banned < 0).all():
            raise InputError(
                f"None of the {len(banned):,} exclusions is known, so none would be kept out. Check their "
                f"column and spelling: the nodes' ids look like {examples(ids[:3])}."
            )
        counts = {"unknown_seeds": int((rows < 0).sum()), "unknown_exclusions": int((banned < 0).sum())}
        rows = np.unique(rows[rows >= 0])
        if not self._scales[rows].any():
            raise InputError("None of the seeds has an edge, so nothing resembles them. Add other seeds.")
        allowed = np.ones(len(ids), bool)
        allowed[rows] = allowed[banned[banned >= 0]] = False
        if k > allowed.sum():
            raise InputError(
                f"Only {allowed.sum():,} ids are neither seeds nor excluded. Ask for at most that (-k)."
            )
        return rows, allowed, {"seeds": len(rows), **counts}

    def _choose(self, rows: np.ndarray, allowed: np.ndarray, k: int) -> tuple[np.ndarray, ...]:
        """Return the audience's rows, and for each its score, its nearest seed's row and their cosine."""
        seeds = unit_rows(self._matrix[rows])

        def compare(start: int, stop: int) -> tuple[np.ndarray, ...]:
            cosines = np.maximum(seeds @ self._matrix[start:stop].T * self._scales[start:stop].T, 0)
            return np.square(cosines).mean(axis=0), cosines.argmax(axis=0), cosines.max(axis=0)

        parts = self._by_rows(compare, max(64, 250_000 // len(rows)))
        scores, nearest, cosines = map(np.concatenate, zip(*parts, strict=True))
        groups = _group(seeds)
        sizes = np.bincount(groups)
        # One seed among many is more likely a stray than a group.
        quotas = np.where((sizes > 1) | (len(rows) < 8), _GUARANTEED * k * sizes / len(rows), 0).astype(int)
        member_of = np.where(allowed & (cosines >= _SAME_GROUP), groups[nearest], -1)
        priority = scores.astype(float)
        for group in np.flatnonzero(quotas):
            priority[_best(scores, member_of == group, quotas[group])] += 2
        chosen = _best(priority, allowed, k)
        chosen = chosen[np.argsort(-scores[chosen], kind="stable")]
        return chosen, scores[chosen], rows[nearest[chosen]], cosines[chosen]

    def _rival_scores(self, rows: np.ndarray, folds: np.ndarray) -> dict[str, np.ndarray]:
        """Return each baseline's scores, one column a fold."""
        if self.graph is None:
            return {}
        edges = self.graph.adjacency + self.graph.adjacency.T if self.graph.directed else self.graph.adjacency
        degrees = edges.sum(axis=1)[:, None]
        shown = folds[:, None] != np.unique(folds)
        restart = np.zeros((len(degrees), shown.shape[1]), np.float32)
        restart[rows] = shown / np.where(degrees[rows] > 0, degrees[rows], 1)
        # With symmetric edges, PageRank over degree follows the same recurrence under D^-1 A.
        walk, ranks = normalize(edges, "random-walk").astype(np.float32), restart
        for _ in range(_PAGERANK_STEPS):
            ranks = (1 - _RESTART) * multiply(walk, ranks, self._threads) + _RESTART * restart
        return {"personalised PageRank": ranks * degrees, "degree": np.broadcast_to(degrees, ranks.shape)}

    def _lengths(self, start: int, stop: int) -> np.ndarray:
        return row_lengths(self._matrix[start:stop])

    def _by_rows(self, work: Any, size: int) -> list[Any]:
        with threadpool_limits(1, "blas"):
            return run_ranges(work, len(self._matrix), self._threads, size)


def lookalikes(source: Any, seeds: Any, k: int = 10, exclude: Any = None, **settings: Any) -> pd.Series:
    """Return the scores of the ``k`` ids most like the seeds, best first.

    `AudienceFinder` takes the same ``source`` and ``settings``, gives reasons, and serves many queries.

    Examples
    --------
    >>> import hoplearn as hl
    >>> len(hl.lookalikes(hl.read_graph("les-miserables"), seeds=["Enjolras"], k=5))
    5
    """
    return AudienceFinder(source, **settings).find(seeds, k, exclude)["score"]


def _is_vectors(frame: pd.DataFrame) -> bool:
    """Tell vectors from a table of edges, by the first column's type and the columns' names."""
    named_ends = None not in (find_name(frame.columns, SOURCE), find_name(frame.columns, TARGET))
    kinds = "".join(dtype.kind for dtype in frame.dtypes)
    return kinds.startswith("f") and set(kinds) <= set("fiub") and not named_ends


def _best(scores: np.ndarray, allowed: np.ndarray, count: int) -> np.ndarray:
    rows = np.flatnonzero(allowed)
    return rows if len(rows) <= count else np.sort(rows[np.argpartition(-scores[rows], count)[:count]])


def _group(seeds: np.ndarray) -> np.ndarray:
    """Number groups of seeds: each is the first seed left over, with those that are like it."""
    groups, left = np.zeros(len(seeds), int), np.arange(len(seeds))
    while len(left):
        left = left[1:][seeds[left[1:]] @ seeds[left[0]] < _SAME_GROUP]
        groups[left] += 1
    return groups
