"""The rating completer: user and item biases, corrected by a perceptron over pair features."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.typing import ArrayLike
from scipy.special import log_expit
from sklearn.base import RegressorMixin

from hoplearn.apps.ratings import matrices
from hoplearn.apps.ratings.choices import ChoiceModel, rating_log
from hoplearn.apps.ratings.dataset import Ratings, as_pairs, side_graph
from hoplearn.apps.ratings.features import FeatureFitter, SideGraph
from hoplearn.apps.ratings.matrices import rows_of
from hoplearn.apps.ratings.perceptron import Perceptron
from hoplearn.core.errors import InputError, check_choice, check_count
from hoplearn.core.memory import require_memory
from hoplearn.core.model import Model, fitting
from hoplearn.core.native import one_blas_thread
from hoplearn.core.notes import note
from hoplearn.core.progress import progress
from hoplearn.core.seeds import RandomState
from hoplearn.core.threads import resolve_jobs, run_ranges
from hoplearn.core.wording import examples
from hoplearn.evaluation.scaling import Standardizer
from hoplearn.gcn.links.log import Log
from hoplearn.graph.ids import as_ids

MIN_PAIRS = 10
_LEVELS = 5
_SHORTLIST = 3000
_MIN_CHOICES = 60
_LOGISTIC_SCALE = 0.55  # The logistic distribution of this scale has a variance of 1.
_PAIRS_PER_JOB = 4096
_SCORES_PER_BATCH = 262_144
# By the evidence on the user, and on the item.
_FALLBACKS = np.array(
    [
        ["unknown user, unknown item", "unknown user, item from graph", "unknown user"],
        ["user from graph, unknown item", "user from graph, item from graph", "user from graph"],
        ["unknown item", "item from graph", ""],
    ],
    object,
)


@dataclass(repr=False, eq=False)
class RatingCompleter(RegressorMixin, Model):
    """Predict any user's rating of any item, and recommend items.

    A rating starts as the sum of a user's and an item's bias, and a small perceptron corrects it. Its
    inputs come from matrix factorisation, item kNN, an SVD of who rated what and, where there are graphs
    of users or items, their spectral embeddings and the means over neighbours. It learns on ratings that
    were hidden while these features were computed. There is no GCN layer, and on the usual benchmarks the
    two side graphs lower the RMSE by about 0.5% at most.

    Parameters
    ----------
    n_components
        Dimensions of the SVD, and of each graph's embedding.
    rank
        The max number of factors. Those that the data cannot support fade out.
    n_neighbors
        Neighbours of each item in item kNN.
    hidden, epochs
        The perceptron's width, and its rounds of 20 steps.
    random_state, n_jobs, device, verbose
        As for every model. Only training uses the device.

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
    default_grid = {"n_components": [32, 64, 128], "rank": [8, 16, 48], "epochs": [4, 8, 16]}
    _saved = (
        *("users_", "items_", "range_", "standardizer_"),
        *("features_", "parts_", "choices_", "validation_score_"),
    )

    n_components: int = 64
    rank: int = 16
    n_neighbors: int = 128
    hidden: int = 16
    epochs: int = 8
    random_state: RandomState = None
    n_jobs: int | None = None
    device: str | None = None
    verbose: bool = False

    @fitting
    def fit(self, X: ArrayLike, y: ArrayLike, user_graph: object = None, item_graph: object = None) -> Self:
        """Learn from the pairs ``X`` and their ratings, on any scale. A DataFrame may have times too."""
        return self.fit_dataset(Ratings.of(X, y).for_training(user_graph, item_graph))

    @fitting
    def fit_dataset(self, data: Ratings) -> Self:
        """Like `fit`, for rows that have been checked."""
        from hoplearn.apps.ratings import training  # Only training needs PyTorch.
        from hoplearn.gcn.devices import running
        from hoplearn.gcn.settings import check_settings, shared_seed

        for name in ("n_components", "rank", "n_neighbors"):
            check_count(name, getattr(self, name), at_most=1024)
        for name in ("hidden", "epochs"):  # Unlike other models, this one has no default for None.
            check_count(name, getattr(self, name))
        check_settings(self)
        data.check_size(MIN_PAIRS)
        seed, threads = shared_seed(self.random_state), resolve_jobs(self.n_jobs)
        values = np.sort(data.targets.values)  # Or rounding would depend on the order of the rows.
        self.users_ = matrices.sorted_ids(data.user_ids[pd.unique(data.users)], data.user_graph)
        self.items_ = matrices.sorted_ids(data.item_ids[pd.unique(data.items)], data.item_graph)
        self.range_, self.columns_ = (float(values.min()), float(values.max())), data.columns
        self.standardizer_ = Standardizer.fit(values[:, None])
        ratings = self._rating_matrix(data)
        needed = 150 * len(data) + 40 * self.n_components * sum(ratings.shape)
        needed += 32 * self.n_neighbors * len(self.items_)
        require_memory(needed, "Training on these ratings", "Lower n_components or n_neighbors.")
        sides = (data.user_graph, self.users_), (data.item_graph, self.items_)
        edges = [matrices.edge_matrix(graph, ids) for graph, ids in sides]
        # BLAS's own threads would spin beside ours, and make sums depend on their number.
        with running(self.device, threads, seed) as device, one_blas_thread:
            users, items = (SideGraph.of(side, self.n_components, seed, threads) for side in edges)
            levels = np.linspace(ratings.data.min(), ratings.data.max() + 1e-6, _LEVELS)
            fitter = FeatureFitter(
                users, items, levels, self.n_components, self.rank, self.n_neighbors, seed, threads
            )
            self.features_, hidden = training.fit_features(ratings, fitter, self.verbose)
            self.parts_: dict[str, Perceptron]
            self.parts_, errors = training.fit_perceptrons(
                hidden, any(side.nnz for side in edges), self.hidden, self.epochs, device, self.verbose
            )
        self.choices_ = ChoiceModel.fit(self.rating_log(data), seed, threads, self.device, self.verbose)
        self.validation_score_ = -float(np.sqrt(np.mean(errors[hidden.typical] ** 2)) * values.std())
        return self

    def summary(self) -> dict[str, object]:
        facts = {"users": len(self.users_), "items": len(self.items_), "rating_range": list(self.range_)}
        return {**facts, "validation_score": self.validation_score_}

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return a rating for each pair, within the range seen in training. Unknown ids get one too."""
        users, items = self._rows(X)
        return self._rate(users, items, ["model"])["model"].clip(*self.range_)

    def compare(self, X: ArrayLike) -> dict[str, np.ndarray]:
        """Return the ratings of the model, of its parts, and of the biases alone."""
        users, items = self._rows(X)
        biases = self.features_.users.biases[users] + self.features_.items.biases[items]
        ratings = self._rate(users, items, self.parts_)
        ratings["biases"] = self.standardizer_.inverse_transform(biases)
        return {name: values.clip(*self.range_) for name, values in ratings.items()}

    def fallbacks(self, X: ArrayLike) -> np.ndarray:
        """Flag the pairs whose user or item has no ratings.

        A flag is "user from graph", "unknown user", the same of the item, one of each, or empty.
        """
        return self._fallbacks(*self._rows(X))

    def recommend(self, users: object = None, k: int = 10, by: str = "choice") -> pd.DataFrame:
        """Return the ``k`` best items that each user has not rated: by default every user, sorted by id.

        The columns are ``user``, ``rank``, ``item``, ``rating`` and ``fallback``.

        Parameters
        ----------
        by : {"choice", "rating"}
            The chance that the user takes the item next and rates it above the mean, or the predicted rating
            alone. For that, in a catalogue of over 3,000 items, a linear score shortlists so many.
        """
        check_choice("by (--by)", by, ("choice", "rating"))
        self._check_fitted()
        check_count("k", k)
        ids, k = self.users_ if users is None else as_ids(users), min(k, len(self.items_))
        rows, step = rows_of(self.users_, ids), max(1, _SCORES_PER_BATCH // len(self.items_))
        items, ratings = np.zeros((len(rows), k), np.int32), np.full((len(rows), k), -np.inf)
        best = self._best_items
        if by == "choice" and self.choices_ is not None:
            best = partial(self._best_choices, self.choices_)
            step = max(1, _SCORES_PER_BATCH // max(3 * k, _MIN_CHOICES))
        with progress("Recommending", len(rows), self.verbose) as bar:
            for batch in (slice(start, start + step) for start in range(0, len(rows), step)):
                chosen, rated = best(rows[batch], k)
                items[batch, : chosen.shape[1]], ratings[batch, : chosen.shape[1]] = chosen, rated
                bar.advance(step)
        asker, rank = found = np.nonzero(np.isfinite(ratings))
        table = pd.DataFrame({"user": ids[asker], "rank": rank + 1, "item": self.items_[items[found] - 1]})
        fallbacks = self._fallbacks(rows[asker], items[found])
        return table.assign(rating=ratings[found].clip(*self.range_), fallback=fallbacks)

    def fold_in(self, X: ArrayLike, y: ArrayLike, user_graph: object = None) -> Self:
        """Take in new users, or new ratings of known ones, without training again.

        A new rating replaces an old one of the same pair. Ratings of unknown items say nothing about taste;
        ``skipped_`` counts them. The edges of ``user_graph`` join those already known.
        """
        self._check_fitted()
        data = Ratings.of(X, y)
        if stray := self.describe_stray(data.targets.values):
            raise InputError(f"{stray} Put the new ratings on that scale.")
        known = rows_of(self.items_, data.item_ids)[data.items] > 0
        if len(data) and not known.any():
            raise InputError(
                f"None of these items is known: {examples(data.item_ids)}. The model's items look like "
                f"{examples(self.items_[:3])}."
            )
        users = matrices.extend(self.users_, data.user_ids)
        graph = side_graph(user_graph, users, "user")
        self.users_ = users if graph is None else matrices.extend(users, graph.nodes)
        data = data.take(np.flatnonzero(known))
        new, edges = self._rating_matrix(data), self.features_.users.graph.copy()
        edges.resize(new.shape[0], new.shape[0])
        self.features_ = self.features_.fold_in(
            matrices.overwrite(self.features_.ratings, new),
            np.flatnonzero(np.diff(new.indptr)),
            edges.maximum(matrices.edge_matrix(graph, self.users_)),
            resolve_jobs(self.n_jobs),
        )
        if self.choices_ is not None:
            self.choices_ = self.choices_.with_ratings(self.rating_log(data))
        self.skipped_ = int((~known).sum())
        if self.skipped_:
            note(f"Ratings of unknown items, skipped: {self.skipped_:,}.")
        return self

    def describe_stray(self, ratings: np.ndarray) -> str | None:
        """Name the first rating that is far off the model's scale, if there is one."""
        low, high = self.range_
        if high == low or not (stray := (ratings < 2 * low - high) | (ratings > 2 * high - low)).any():
            return None
        row = int(stray.argmax())
        return f"Rating {row + 1:,} is {ratings[row]:g}, and the model's scale is {low:g} to {high:g}."

    def rating_log(self, data: Ratings) -> Log:
        """Return who rated what, by the model's rows, in which 0 is any unknown id."""
        users, items = rows_of(self.users_, data.user_ids), rows_of(self.items_, data.item_ids)
        shape = len(self.users_) + 1, len(self.items_) + 1
        return rating_log(users[data.users], items[data.items], data.times, shape)

    def _rating_matrix(self, data: Ratings) -> sp.csr_array:
        log, values = self.rating_log(data), self.standardizer_.transform(data.targets.values)
        return matrices.rating_matrix(log.sources, log.targets, values, log.shape)

    def _rows(self, pairs: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        self._check_fitted()
        users, items = as_pairs(pairs)
        return rows_of(self.users_, users), rows_of(self.items_, items)

    def _fallbacks(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        return _FALLBACKS[self.features_.users.evidence(users), self.features_.items.evidence(items)]

    def _rate(self, users: np.ndarray, items: np.ndarray, parts: Collection[str]) -> dict[str, np.ndarray]:
        """Return each part's ratings for some pairs of rows, before they are clipped."""
        outputs, by_user = {part: np.empty(len(users)) for part in parts}, np.argsort(users, kind="stable")

        def work(start: int, stop: int) -> None:
            pairs = by_user[start:stop]
            features = self.features_.compute(users[pairs], items[pairs])
            for part in parts:
                outputs[part][pairs] = self.parts_[part].predict(features)

        with one_blas_thread:
            run_ranges(work, len(users), resolve_jobs(self.n_jobs), _PAIRS_PER_JOB)
        return {part: self.standardizer_.inverse_transform(values) for part, values in outputs.items()}

    def _best_choices(self, model: ChoiceModel, users: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Like `_best_items`, by the chance of being taken times that of being rated above the mean."""
        model.ranker.threads = resolve_jobs(self.n_jobs)
        items, scores = model.ranker.best(users, max(3 * k, _MIN_CHOICES))[:2]
        ratings = self._rate(users.repeat(items.shape[1]), items.clip(0).ravel(), ["model"])["model"]
        ratings = np.where(items >= 0, ratings.reshape(items.shape), -np.inf)
        spread = _LOGISTIC_SCALE * max(-self.validation_score_, 1e-9)
        scores = scores + log_expit((ratings - self.standardizer_.centers) / spread)
        best = np.argsort(-scores, kind="stable")[:, :k]
        return np.take_along_axis(items, best, axis=1), np.take_along_axis(ratings, best, axis=1)

    def _best_items(self, users: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Return users x `k` items and their ratings, which are -inf where no item is left."""
        rough, seen = self.features_.rough_scores(users), self.features_.ratings[users].tocoo()
        rough[seen.row, seen.col] = rough[:, 0] = -np.inf
        size = min(max(_SHORTLIST, k), len(self.items_))
        items = np.sort(np.argpartition(-rough, size - 1, axis=1)[:, :size]).astype(np.int32)
        ratings = self._rate(users.repeat(size), items.ravel(), ["model"])["model"].reshape(-1, size)
        ratings[np.isinf(np.take_along_axis(rough, items, axis=1))] = -np.inf
        best = np.argsort(-ratings, axis=1, kind="stable")[:, :k]
        return np.take_along_axis(items, best, axis=1), np.take_along_axis(ratings, best, axis=1)
