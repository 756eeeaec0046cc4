"""The rating completer: convolutions over three graphs, read by a small network."""

from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch
from sklearn.base import RegressorMixin
from threadpoolctl import threadpool_limits

from hoplearn.apps.ratings import inputs
from hoplearn.apps.ratings.convolutions import Convolutions, SideGraph
from hoplearn.apps.ratings.network import PARTS, RatingNetwork, fit_network
from hoplearn.core.errors import InputError, check_count
from hoplearn.core.memory import require_memory
from hoplearn.core.model import Model
from hoplearn.core.progress import announce, progress
from hoplearn.core.seeds import RandomState
from hoplearn.core.threads import resolve_jobs, run_threads
from hoplearn.core.wording import examples
from hoplearn.embed.base import unit_rows
from hoplearn.embed.spectral import spectral_vectors
from hoplearn.gcn.devices import running
from hoplearn.gcn.settings import check_settings, shared_seed
from hoplearn.gcn.training import load_weights, weights_of
from hoplearn.graph.ids import as_ids

FEWEST_RATINGS = 10
_FOLDS = 10
_ENOUGH_HELD_OUT = 40_000
_NEWCOMERS = 0.02
_LEVELS = 5
_SHORTLIST = 3000
_PAIRS_AT_A_TIME = 262_144
_FALLBACKS = np.array(["", "user from graph", "unknown user"], object)


class RatingCompleter(RegressorMixin, Model):
    """Predict any user's rating of any item, and recommend items.

    A rating starts as the sum of a user's and an item's bias. What is left is convolved over the graph of
    who rated what, over the item graph and over the user graph, both locally and through each graph's
    leading eigenvectors. A small network turns these convolutions and a low-rank factorisation into a
    correction. It learns on ratings that were hidden while their features were computed.

    Parameters
    ----------
    n_components
        Eigenvectors of each graph.
    rank
        The most dimensions of the factorisation. Those that the data cannot support fade out.
    n_neighbors
        Items that the ratings join each item to.
    hidden, epochs
        The network's width, and its rounds of 20 steps.
    columns
        The training file's column names by role, which the commands look for first in later files.
    random_state, n_jobs, device, verbose
        As for every model.

    Attributes
    ----------
    users_, items_ : pandas.Index
        The ids in the ratings and in the graphs.
    validation_score_ : float
        Minus the RMSE on hidden ratings.

    Examples
    --------
    >>> pairs = [(user, item) for user in "abcd" for item in "wxyz"][:-1]
    >>> model = RatingCompleter(random_state=0).fit(pairs, [5 if item == "z" else 2 for _, item in pairs])
    >>> model.recommend("d", k=1)["item"].tolist()
    ['z']
    """

    kind = "ratings"
    default_grid = {"n_components": [32, 64, 128], "rank": [8, 16, 48], "epochs": [15, 30, 60]}
    _saved = (
        *("users_", "items_", "mean_", "scale_", "range_", "convolutions_", "network_"),
        *("validation_score_", "held_out_"),
    )

    def __init__(
        self,
        n_components: int = 64,
        rank: int = 16,
        n_neighbors: int = 128,
        hidden: int = 32,
        epochs: int = 30,
        columns: dict[str, list[str]] | None = None,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        device: str | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.rank = rank
        self.n_neighbors = n_neighbors
        self.hidden = hidden
        self.epochs = epochs
        self.columns = columns
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device
        self.verbose = verbose

    def fit(self, X: Any, y: Any, user_graph: Any = None, item_graph: Any = None) -> Self:
        """Learn from the pairs ``X`` (n x 2 ids of user and item) and their ratings, on any scale."""
        for name in ("n_components", "rank", "n_neighbors"):
            check_count(name, getattr(self, name), at_most=1024)
        check_settings(self)
        seed, threads = shared_seed(self.random_state), resolve_jobs(self.n_jobs)
        users, items = inputs.as_pairs(X)
        values = inputs.as_ratings(y, len(users))
        if (distinct := len(pd.MultiIndex.from_arrays([users, items]).unique())) < FEWEST_RATINGS:
            raise InputError(f"Too few rows: {distinct} rated pairs, where {FEWEST_RATINGS} are needed.")
        user_ids, user_edges = inputs.join_graph(users.unique(), user_graph, "user")
        item_ids, item_edges = inputs.join_graph(items.unique(), item_graph, "item")
        shape = len(user_ids) + 1, len(item_ids) + 1
        needed = 150 * len(values) + 40 * self.n_components * sum(shape) + 32 * self.n_neighbors * shape[1]
        require_memory(needed, "Training on these ratings", "Lower n_components or n_neighbors.")
        mean, scale = float(values.mean()), float(values.std()) or 1.0
        rows = inputs.rows_of(user_ids, users), inputs.rows_of(item_ids, items)
        ratings = inputs.rating_matrix(*rows, (values - mean) / scale, shape)
        levels = np.linspace(ratings.data.min(), ratings.data.max() + 1e-6, _LEVELS)
        # BLAS's own threads would spin beside ours, and make sums depend on their number.
        with running(self.device, self.n_jobs, seed) as device, threadpool_limits(1, "blas"):
            graphs = self._side_graph(user_edges, seed, threads), self._side_graph(item_edges, seed, threads)
            sizes = {"n_components": self.n_components, "rank": self.rank, "n_neighbors": self.n_neighbors}

            def build(known: sp.csr_array) -> Convolutions:
                return Convolutions.build(known, graphs, levels, **sizes, seed=seed, threads=threads)

            features, sources, truth, typical = self._examples(ratings, build, seed, threads)
            self.network_, held_out = fit_network(
                torch.tensor(features, device=device),
                sources,
                torch.tensor(truth, device=device),
                hidden=self.hidden,
                epochs=self.epochs,
                verbose=self.verbose,
            )
            self.network_.cpu()
            self.convolutions_ = build(ratings)
        self.users_, self.items_, self.mean_, self.scale_ = user_ids, item_ids, mean, scale
        self.range_ = float(values.min()), float(values.max())
        self.held_out_: dict[str, Any] | None = None
        self.validation_score_ = -scale * float(np.sqrt(np.mean((held_out - truth)[typical] ** 2)))
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return a rating for each pair, within the range seen in training. Unknown ids get one too."""
        return self._rate(*self._rows(X), parts=1)[0]

    def fallbacks(self, X: Any) -> np.ndarray:
        """Flag the pairs whose user or item has no ratings.

        A flag is "user from graph", "unknown user", the same of the item, one of each, or empty.
        """
        return self._fallbacks(*self._rows(X))

    def compare(self, X: Any) -> dict[str, np.ndarray]:
        """Return the ratings of the model, of its parts, and of the biases alone."""
        return dict(zip([*PARTS, "biases"], self._rate(*self._rows(X), parts=len(PARTS)), strict=True))

    def recommend(self, users: Any = None, k: int = 10) -> pd.DataFrame:
        """Return the ``k`` best items that each user (by default, every one) has not rated.

        The columns are ``user``, ``rank``, ``item``, ``rating`` and ``fallback``. In a catalogue of over
        3,000 items, a linear score chooses that many for the network to rank.
        """
        self._check_fitted()
        check_count("k", k)
        ids = self.users_ if users is None else as_ids(users)
        rows, step = inputs.rows_of(self.users_, ids), max(1, _PAIRS_AT_A_TIME // len(self.items_))
        found: list[tuple[np.ndarray, ...]] = [(np.zeros(0, int),) * 4]
        with progress("Recommending", len(rows), self.verbose) as bar:
            for start in range(0, len(rows), step):
                asker, *best = self._best_items(rows[start : start + step], k)
                found.append((asker + start, *best))
                bar.advance(step)
        asker, rank, items, ratings = map(np.concatenate, zip(*found, strict=True))
        columns = {"user": ids[asker], "rank": rank, "item": self.items_[items - 1], "rating": ratings}
        return pd.DataFrame(columns).assign(fallback=self._fallbacks(rows[asker], items))

    def fold_in(self, X: Any, y: Any, user_graph: Any = None) -> Self:
        """Take in new users, or new ratings of known ones, without training again.

        A new rating replaces an old one of the same pair. Ratings of unknown items say nothing about taste;
        ``skipped_`` counts them. The edges of ``user_graph`` join those already known.
        """
        self._check_fitted()
        users, items = inputs.as_pairs(X)
        values, columns = inputs.as_ratings(y, len(users)), inputs.rows_of(self.items_, items)
        known, (low, high) = columns > 0, self.range_
        if high > low and (stray := (values < 2 * low - high) | (values > 2 * high - low)).any():
            raise InputError(
                f"Rating {stray.argmax() + 1:,} is {values[stray][0]:g}, and the model's run from {low:g} to "
                f"{high:g}. Put the new ratings on that scale."
            )
        if len(known) and not known.any():
            raise InputError(
                f"None of these items is known: {examples(items.unique())}. The model's items look like "
                f"{examples(self.items_[:3])}."
            )
        ids, edges = inputs.join_graph(inputs.extend(self.users_, users), user_graph, "user")
        rows, shape = inputs.rows_of(ids, users)[known], (len(ids) + 1, len(self.items_) + 1)
        new = inputs.rating_matrix(rows, columns[known], (values[known] - self.mean_) / self.scale_, shape)
        old_edges = self.convolutions_.links["user graph"].copy()
        old_edges.resize(edges.shape)
        ratings = inputs.overwrite(self.convolutions_.ratings, new)
        self.convolutions_ = self.convolutions_.fold_in(
            ratings, np.unique(rows), edges.maximum(old_edges), resolve_jobs(self.n_jobs)
        )
        self.users_, self.skipped_ = ids, int((~known).sum())
        announce(f"Ratings of unknown items, skipped: {self.skipped_:,}", self.verbose and self.skipped_ > 0)
        return self

    def _side_graph(self, edges: sp.csr_array, seed: int, threads: int) -> SideGraph:
        if not edges.nnz:
            return SideGraph(edges, np.zeros((edges.shape[0], 0), np.float32))
        size = min(self.n_components, edges.shape[0])
        return SideGraph(edges, unit_rows(spectral_vectors(edges, size, seed, threads).copy()))

    def _examples(
        self, ratings: sp.csr_array, build: Callable[[sp.csr_array], Convolutions], seed: int, threads: int
    ) -> tuple[np.ndarray, ...]:
        """Return hidden ratings' features, the features' sources, the ratings, and which are typical."""
        entries, folds = ratings.tocoo(), min(_FOLDS, -(-_ENOUGH_HELD_OUT * _FOLDS // ratings.nnz))

        def describe(fold: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, ...]:
            typical, hidden = fold
            known = entries.row[~hidden], entries.col[~hidden], entries.data[~hidden]
            convolutions = build(inputs.rating_matrix(*known, ratings.shape))
            features, sources = convolutions.features(entries.row[hidden], entries.col[hidden], threads)
            bar.advance()
            return sources, features, entries.data[hidden], typical[hidden]

        with progress("Convolving", folds, self.verbose) as bar:
            sources, *parts = zip(*run_threads(describe, _hide(entries, folds, seed), threads), strict=True)
        features, truth, typical = map(np.concatenate, parts)
        return features, sources[0], truth, typical

    def _rows(self, pairs: Any) -> tuple[np.ndarray, np.ndarray]:
        self._check_fitted()
        users, items = inputs.as_pairs(pairs)
        return inputs.rows_of(self.users_, users), inputs.rows_of(self.items_, items)

    def _rate(self, users: np.ndarray, items: np.ndarray, parts: int, clip: bool = True) -> np.ndarray:
        """Return the first ``parts`` parts' ratings, then the biases', x pairs."""
        ratings, threads = np.empty((parts + 1, len(users))), resolve_jobs(self.n_jobs)
        with running(None, self.n_jobs):
            for start in range(0, len(users), _PAIRS_AT_A_TIME):
                pairs = slice(start, start + _PAIRS_AT_A_TIME)
                features, _ = self.convolutions_.features(users[pairs], items[pairs], threads)
                ratings[:-1, pairs] = self.network_.predict(torch.from_numpy(features), parts)
                ratings[-1, pairs] = features[:, 0]
        ratings = self.mean_ + self.scale_ * ratings
        return ratings.clip(*self.range_) if clip else ratings

    def _best_items(self, users: np.ndarray, k: int) -> tuple[np.ndarray, ...]:
        """Return the place in ``users``, the rank, the item and the rating of each recommendation."""
        rough, seen = self.convolutions_.rough_scores(users), self.convolutions_.ratings[users].tocoo()
        rough[seen.row, seen.col] = rough[:, 0] = -np.inf
        size = min(max(_SHORTLIST, k), len(self.items_))
        items = np.sort(np.argpartition(-rough, size - 1, axis=1)[:, :size]).astype(np.int32)
        ratings = self._rate(users.repeat(size), items.ravel(), parts=1, clip=False)[0].reshape(-1, size)
        ratings[np.isinf(np.take_along_axis(rough, items, axis=1))] = -np.inf
        best = np.argsort(-ratings, axis=1, kind="stable")[:, :k]
        asker, rank = np.nonzero(np.isfinite(np.take_along_axis(ratings, best, axis=1)))
        chosen = asker, best[asker, rank]
        return asker, rank + 1, items[chosen], ratings[chosen].clip(*self.range_)

    def _fallbacks(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        cases = []
        for side, rows in (("user", users), ("item", items)):
            rated, joined = self.convolutions_.evidence(side, rows)
            cases.append(np.where(rated, 0, np.where(joined, 1, 2)))
        words = [
            [", ".join(filter(None, (user, item.replace("user", "item")))) for item in _FALLBACKS]
            for user in _FALLBACKS
        ]
        return np.array(words, object)[cases[0], cases[1]]

    def _state(self) -> dict[str, Any]:
        tables = {name: value for name, value in vars(self.convolutions_).items() if name[0] != "_"}
        return super()._state() | {"convolutions_": tables, "network_": weights_of(self.network_)}

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        self.convolutions_ = Convolutions(**state["convolutions_"])
        self.convolutions_.check(len(self.users_) + 1, len(self.items_) + 1)
        with running(seed=0):
            self.network_ = RatingNetwork(*state["network_"]["first"].shape[2:])
        load_weights(self.network_, state["network_"])


def _hide(entries: sp.coo_array, folds: int, seed: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield which hidden ratings are typical, and all those hidden: a fold, and most of a few nodes'.

    Those few teach the network what to make of a newcomer, even where nobody in the data is one.
    """
    random = np.random.default_rng(seed)
    fold_of = random.permutation(entries.nnz) % _FOLDS
    for fold in range(folds):
        typical, hidden = fold_of == fold, fold_of == fold
        for nodes, size in zip(entries.coords, entries.shape, strict=True):
            chosen = np.zeros(size, bool)
            chosen[random.choice(size, int(_NEWCOMERS * size), replace=False)] = True
            kept = np.maximum(random.integers(-4, 8, size), 0) / np.maximum(
                np.bincount(nodes, minlength=size), 1
            )
            if chosen[nodes].mean() < 0.25:  # One item can hold most of the ratings.
                hidden |= chosen[nodes] & (random.random(entries.nnz) >= kept[nodes])
                typical &= ~chosen[nodes]
        yield typical, hidden
