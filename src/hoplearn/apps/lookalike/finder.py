"""Choosing an audience by cosine to the seeds, and scoring that choice on hidden seeds."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hoplearn.apps.lookalike.baselines import baseline_scores
from hoplearn.core.errors import InputError, check_count
from hoplearn.core.native import one_blas_thread
from hoplearn.core.notes import collect_notes, note
from hoplearn.core.report import Predictions, Report
from hoplearn.core.seeds import RandomState, resolve_seed
from hoplearn.core.threads import resolve_jobs, run_ranges
from hoplearn.core.wording import examples
from hoplearn.embed.base import Embedding, default_dimension, row_lengths, unit_rows
from hoplearn.embed.spectral import SpectralEmbedding
from hoplearn.evaluation.comparison import compare
from hoplearn.evaluation.keys import id_keys
from hoplearn.evaluation.metrics import Metric
from hoplearn.evaluation.splits import stratified_folds
from hoplearn.graph.conversion import as_graph
from hoplearn.graph.graph import Graph
from hoplearn.graph.ids import as_ids, locate
from hoplearn.graph.kinds import Kinds
from hoplearn.graph.names import find_ends
from hoplearn.graph.operators import id_order

_MAX_DIMENSIONS = 32  # Broad modes generalise from a few seeds better than fine ones.
_SAME_GROUP = 0.5  # The cosine from which a node belongs with a seed.
_GUARANTEED = 0.75  # Of a group's proportional share of the audience.
_MANY_SEEDS = 8  # Among this many, a seed that is like no other is more likely a stray than a group.
_MIN_SEEDS_TO_SCORE, _FOLDS = 3, 5
_MAX_UNMATCHED_EXCLUSIONS = 9
_MAX_EDGE_COLUMNS = 5
_COSINES_AT_ONCE = 250_000
_RECALL = Metric("recall", lambda hidden, found: float(found.mean()))


class _Query(NamedTuple):
    """The seeds' rows in the order of their ids, the rows that may be chosen, and counts of the ids."""

    seeds: np.ndarray
    allowed: np.ndarray
    counts: dict[str, int]


class AudienceFinder:
    """Answers lookalike queries on one graph or one set of vectors.

    A node's score is the mean, over the seeds, of its squared cosine to each (negative cosines count
    as 0). Seeds that are alike form a group, and each group is sure of most of its share of the audience.
    Ties are settled by id. In a two-mode graph, the audience is of the seeds' kind.

    Parameters
    ----------
    source
        A graph, which is embedded here; a fitted embedding; or a DataFrame of float vectors indexed by id.

    Attributes
    ----------
    vectors : pandas.DataFrame
    graph : Graph or None
    kinds : Kinds or None
    """

    def __init__(
        self,
        source: object,
        *,
        random_state: RandomState = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self._seed, self._threads, self._verbose = resolve_seed(random_state), resolve_jobs(n_jobs), verbose
        self.graph: Graph | None = None
        if isinstance(source, Embedding):
            source._check_fitted()
            self.vectors, self.kinds = source.embedding_, source.kinds_
        elif isinstance(source, pd.DataFrame) and _is_vectors(source):
            self.vectors, self.kinds = source, Kinds.from_index(source.index)
        else:
            self.graph = as_graph(source)
            size = min(_MAX_DIMENSIONS, default_dimension(self.graph.n_nodes))
            embedding = SpectralEmbedding(size, random_state=self._seed, n_jobs=n_jobs, verbose=verbose)
            self.vectors, self.kinds = embedding.fit_transform(self.graph), self.graph.kinds
        self._ids = self.vectors.index if self.kinds is None else self.kinds.ids
        if not (ids := self.vectors.index).is_unique:
            raise InputError(f"Each id needs one vector, but {examples(ids[ids.duplicated()])} repeat.")
        self._matrix = self.vectors.to_numpy(np.float32)
        lengths = row_lengths(self._matrix)[:, 0]
        if not np.isfinite(lengths).all():
            raise InputError(f"The vectors of {examples(ids[~np.isfinite(lengths)])} are not finite.")
        self._scales = np.divide(1, lengths, out=np.zeros_like(lengths), where=lengths > 0)

    def find(
        self, seeds: object, k: int = 10, exclude: object = None, kind: str | None = None
    ) -> pd.DataFrame:
        """Return exactly ``k`` ids, best first, with ``score``, ``nearest_seed`` and ``similarity`` to it.

        ``attrs`` counts the ``unknown_seeds`` and ``unknown_exclusions``, which are passed over. `kind` says
        which kind of node the seeds are, where neither their ids nor the name of their column do.
        """
        with collect_notes(self._verbose):
            query = self._query(seeds, k, exclude, kind)
            audience = self._choose(query.seeds, query.allowed, k)
            if fillers := np.count_nonzero(audience["score"] == 0):
                note(f"Ids added only to fill the audience, and not similar to any seed: {fillers:,}.")
        audience.index = self._ids[audience.index].infer_objects().rename("id")
        audience.attrs = query.counts
        return audience

    def report(self, seeds: object, k: int = 10, exclude: object = None, kind: str | None = None) -> Report:
        """Hide a fifth of the seeds at a time, and count how many come back in an audience of ``k``."""
        with collect_notes(self._verbose) as notes:
            query = self._query(seeds, k, exclude, kind)
            title = f"Held-out seeds found in an audience of {k:,}"
            if len(query.seeds) < _MIN_SEEDS_TO_SCORE:
                reason = f"scoring needs {_MIN_SEEDS_TO_SCORE} seeds or more"
                report = Report(title, {}, verdict=f"No winner can be named: {reason}.")
            else:
                report = compare(title, self._find_hidden(query, k), [_RECALL])
        report.details, report.notes = dict(query.counts), notes
        return report

    def _find_hidden(self, query: _Query, k: int) -> Predictions:
        """Tell for each seed, while its fold is hidden, whether each method's audience holds it."""
        folds = stratified_folds(id_keys(self._ids[query.seeds]), None, _FOLDS, self._seed)
        shown = [query.seeds[np.sort(fold.train)] for fold in folds]
        if self.graph is None:
            note("The degree and PageRank baselines need the graph, not only its vectors.")
        rankings = {} if self.graph is None else baseline_scores(self.graph, shown, self._threads)
        predictions = []
        for number, fold in enumerate(folds):
            hidden, allowed = query.seeds[fold.test], query.allowed.copy()
            allowed[hidden] = True
            audience = self._choose(shown[number], allowed, k).index
            found = {
                name: np.isin(hidden, self._best(scores[:, number], allowed, k))
                for name, scores in rankings.items()
            }
            found["random"] = np.full(len(hidden), k / allowed.sum())
            predictions.append(Predictions(hidden, np.isin(hidden, audience), found))
        return Predictions.concatenate(predictions)

    def _query(self, seeds: object, k: int, exclude: object, kind: str | None) -> _Query:
        check_count("k", k)
        ids, given = self._ids, as_ids(seeds).unique()
        if not len(given):
            raise InputError("There are no seeds.")
        find, allowed = partial(locate, ids), np.ones(len(ids), bool)
        if self.kinds is not None:
            side = self.kinds.side_of(given, kind)
            find, allowed = partial(self.kinds.locate, side=side), self.kinds.sides == side
        elif kind is not None:
            raise InputError("These nodes are all of one kind. Leave out kind (--kind), or pass --two-mode.")
        rows = find(given)
        if (rows < 0).all():
            raise InputError(
                f"None of the seeds ({examples(given)}) is known. The ids look like {examples(ids[:3])}."
            )
        excluded = np.empty(0, int) if exclude is None else find(as_ids(exclude).unique())
        if len(excluded) > _MAX_UNMATCHED_EXCLUSIONS and (excluded < 0).all():
            raise InputError(
                f"None of the {len(excluded):,} exclusions is known, so none would be kept out. Check their "
                f"column and spelling: the nodes' ids look like {examples(ids[:3])}."
            )
        counts = {"unknown_seeds": int((rows < 0).sum()), "unknown_exclusions": int((excluded < 0).sum())}
        for what, number in zip(("Seeds", "Exclusions"), counts.values(), strict=True):
            if number:
                note(f"{what} that match no node: {number:,}.")
        rows = np.unique(rows[rows >= 0])
        if not self._scales[rows].any():
            raise InputError("None of the seeds has an edge, so nothing resembles them. Add other seeds.")
        allowed[rows] = allowed[excluded[excluded >= 0]] = False
        if k > allowed.sum():
            raise InputError(
                f"Only {allowed.sum():,} ids are neither seeds nor excluded. Ask for a smaller audience (-k)."
            )
        return _Query(self._by_id(rows), allowed, {"seeds": len(rows), **counts})

    def _choose(self, rows: np.ndarray, allowed: np.ndarray, k: int) -> pd.DataFrame:
        """Return the audience of the seeds in these rows, indexed by row."""
        seeds = unit_rows(self._matrix[rows])

        def resemblance(start: int, stop: int) -> tuple[np.ndarray, ...]:
            products, scales = self._matrix[start:stop] @ seeds.T, self._scales[start:stop]
            nearest = np.maximum(products, 0, out=products).argmax(axis=1)
            scores = np.einsum("ij,ij->i", products, products) * scales**2 / len(seeds)
            return scores, nearest, products[np.arange(stop - start), nearest] * scales

        size = max(64, _COSINES_AT_ONCE // len(rows))
        with one_blas_thread:
            parts = run_ranges(resemblance, len(allowed), self._threads, size)
        scores, nearest, cosines = map(np.concatenate, zip(*parts, strict=True))
        groups = _group(seeds)
        sizes = np.bincount(groups)
        has_quota = (sizes > 1) | (len(rows) < _MANY_SEEDS)
        quotas = np.where(has_quota, _GUARANTEED * k * sizes / len(rows), 0).astype(int)
        member_of = np.where(allowed & (cosines >= _SAME_GROUP), groups[nearest], -1)
        priority = scores.astype(float)
        for group in np.flatnonzero(quotas):
            priority[self._best(scores, member_of == group, quotas[group])] += 2  # Above every score.
        chosen = self._by_id(self._best(priority, allowed, k))
        chosen = chosen[np.argsort(-scores[chosen], kind="stable")]
        names = self._ids[rows[nearest[chosen]]].where(cosines[chosen] > 0)
        return pd.DataFrame(
            {"score": scores[chosen], "nearest_seed": names, "similarity": cosines[chosen]}, chosen
        )

    def _best(self, scores: np.ndarray, allowed: np.ndarray, count: int) -> np.ndarray:
        """Return the allowed rows with the `count` highest scores, in no order."""
        rows = np.flatnonzero(allowed)
        if len(rows) <= count:
            return rows
        scores = scores[rows]
        lowest = np.partition(scores, -count)[-count]
        return np.append(rows[scores > lowest], self._by_id(rows[scores == lowest]))[:count]

    def _by_id(self, rows: np.ndarray) -> np.ndarray:
        return rows[id_order(self._ids[rows])]


def lookalikes(
    source: object,
    seeds: object,
    k: int = 10,
    exclude: object = None,
    kind: str | None = None,
    **settings: Any,
) -> pd.Series:
    """Return the scores of the ``k`` ids most like the seeds, best first.

    `AudienceFinder` takes the same ``source`` and ``settings``, gives reasons, and serves many queries.

    Examples
    --------
    >>> import hoplearn as hl
    >>> len(hl.lookalikes(hl.read_graph("les-miserables"), seeds=["Enjolras"], k=5))
    5
    """
    return AudienceFinder(source, **settings).find(seeds, k, exclude, kind)["score"]


def _is_vectors(frame: pd.DataFrame) -> bool:
    """Tell vectors from a table of edges, or refuse a table that could be either."""
    kinds = "".join(dtype.kind for dtype in frame.dtypes)
    if not kinds.startswith("f") or set(kinds) - set("fiub") or None not in find_ends(list(frame.columns)):
        return False
    only_row_numbers = frame.index.name is None and frame.index.dtype.kind in "iu"
    if only_row_numbers and 2 <= len(kinds) <= _MAX_EDGE_COLUMNS:
        first, second = frame.iloc[:, :2].to_numpy(float).T
        whole = (first == first.round()).all() and (second == second.round()).all()
        if whole or np.isin(first, second).mean() > 0.2:  # Ids recur at the other end; coordinates do not.
            raise InputError(
                "This table of floats could be edges or vectors. For edges, name two columns source and "
                'target. For vectors, name the index of ids: table.rename_axis("id").'
            )
    return True


def _group(seeds: np.ndarray) -> np.ndarray:
    """Number groups of seeds: each is the first seed left over, with those that are like it."""
    groups, left = np.zeros(len(seeds), int), np.arange(len(seeds))
    while len(left):
        left = left[1:][seeds[left[1:]] @ seeds[left[0]] < _SAME_GROUP]
        groups[left] += 1
    return groups
