"""Predicting ratings, beside user and item biases by ridge regression, and the mean."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hoplearn.apps.ratings.choices import rating_log
from hoplearn.apps.ratings.completer import MIN_PAIRS, RatingCompleter
from hoplearn.apps.ratings.dataset import Ratings
from hoplearn.apps.ratings.matrices import rows_of
from hoplearn.core.errors import InputError, check_count
from hoplearn.core.notes import note
from hoplearn.core.report import MAX_CASES, LeadingCases, Predictions, Report
from hoplearn.core.wording import examples
from hoplearn.evaluation.comparison import compare
from hoplearn.evaluation.keys import Keys
from hoplearn.evaluation.leading import number_cases
from hoplearn.evaluation.metrics import Metric, rmse
from hoplearn.evaluation.splits import Split
from hoplearn.evaluation.targets import Numbers
from hoplearn.evaluation.task import Task
from hoplearn.evaluation.top_k import DEFAULT_K, top_k_names, top_k_scores
from hoplearn.gcn.links.baselines import ease, popularity_baselines
from hoplearn.gcn.links.rounds import draws, hold_out
from hoplearn.graph.ids import locate
from hoplearn.graph.operators import id_order

_MAX_USERS = 2000
_ITEMS_LISTED = 5


@dataclass(frozen=True, kw_only=True)
class RatingTask(Task[RatingCompleter, Ratings]):
    """A tenth of the pairs is held out: the latest, if there are times.

    Attributes
    ----------
    top
        Report on this many recommendations per user, in the place of the predicted ratings.
    """

    subject, unit, parts = "Ratings", "ratings", 10
    top: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.top is not None:
            check_count("top (--top)", self.top)
            if self.folds:
                raise InputError("Recommendations are scored on one split. Leave out folds or top.")

    def dataset(
        self,
        model: RatingCompleter,
        X: ArrayLike,
        y: ArrayLike,
        user_graph: object = None,
        item_graph: object = None,
        split: ArrayLike | None = None,
    ) -> Ratings:
        data = Ratings.of(X, y, split)
        if not model.__sklearn_is_fitted__():
            if len(values := np.unique(data.targets.values)) == 1:
                raise InputError(
                    f"Every rating is {values[0]:g}, so there is nothing to predict. Check which column "
                    "holds the ratings. For clicks or purchases, use link prediction (train links)."
                )
            data = data.for_training(user_graph, item_graph)
        else:
            _check_ids(model, data)
            if stray := model.describe_stray(data.targets.values):
                note(f"{stray} The scores mean little unless both are on one scale.")
            if user_graph is not None or item_graph is not None:
                note("A fitted model uses the graphs that it holds, and not those given.")
        return data

    def split(self, data: Ratings) -> list[Split]:
        data.check_size(2 * MIN_PAIRS)
        if data.times is None or self.folds:
            if data.times is not None:
                note("Folds ignore the times, so later ratings help to predict earlier ones.")
            return super().split(data)
        users, items = (np.argsort(id_order(ids)) for ids in (data.user_ids, data.item_ids))
        log = rating_log(users[data.users], items[data.items], data.times, (len(users), len(items)))
        log, order = log.in_order()
        split = hold_out(log, data.keys()[order], self.seed)
        return [Split(order[split.train], order[split.test])]

    def splits_by_time(self, data: Ratings) -> bool:
        return data.times is not None and not self.folds and bool(np.ptp(data.times))

    def fit(self, model: RatingCompleter, train: Ratings, validation: Ratings | None) -> RatingCompleter:
        model.fit_dataset(train)
        if validation is not None:
            model.validation_score_ = -rmse(validation.targets.values, model.predict(validation.pairs()))
        return model

    def predict(self, model: RatingCompleter, test: Ratings) -> Predictions:
        ratings, mean = model.compare(test.pairs()), model.standardizer_.centers.repeat(len(test))
        baselines = {"user and item biases": ratings.pop("biases"), "mean rating": mean}
        return Predictions(test.targets.values, ratings.pop("model"), baselines, parts=ratings)

    def score(self, model: RatingCompleter, test: Ratings, predictions: Predictions, title: str) -> Report:
        report = compare(title, predictions, test.targets.metrics())
        report.details |= {"ratings": len(test), "users": len(model.users_), "items": len(model.items_)}
        if self.folds is None:  # With folds, this model was trained on most of the rows.
            report.details["fallbacks"] = count_fallbacks(model.fallbacks(test.pairs()))
            if (ranking := self._score_recommendations(model, test)) is not None and self.top is not None:
                return replace(ranking, details=report.details | report.metrics)
            if ranking is not None:
                name, scores = next(iter(ranking.metrics)), ranking.baselines["popularity"]
                report.details["recommendations"] = {
                    "metrics": ranking.metrics,
                    "baselines": ranking.baselines,
                }
                note(
                    f"The top {DEFAULT_K} recommendations contain {ranking.metrics[name]:.1%} of the liked "
                    f"held-out items. The most popular items contain {scores[name]:.1%}. For more, use --top."
                )
            elif self.top is not None:
                raise InputError("No recommendation can be scored: too few users have several ratings.")
        return report

    def leading_cases(self, model: RatingCompleter, test: Ratings, predictions: Predictions) -> LeadingCases:
        if self.top is not None:
            return self._recommended_cases(model, test)
        caption, table = number_cases(predictions, self.unit)
        shown = test.take(table.index.to_numpy())
        table.insert(0, "user", shown.user_ids[shown.users])
        table.insert(1, "item", shown.item_ids[shown.items])
        table["from biases"] = predictions.baselines["user and item biases"][table.index]
        table["fallback"] = model.fallbacks(shown.pairs())
        caption += " The biases alone say how this user usually rates, and how this item is usually rated."
        return LeadingCases(caption, table)

    def _recommended_cases(self, model: RatingCompleter, test: Ratings) -> LeadingCases:
        later = test.pairs()
        ratings = later.assign(rating=test.targets.values.ravel()).groupby(["user", "item"])["rating"].mean()
        users = later["user"].unique()[: MAX_CASES // _ITEMS_LISTED]
        table = model.recommend(users, _ITEMS_LISTED).rename(columns={"rating": "predicted"})
        table = table.join(ratings.rename("held-out rating"), on=["user", "item"])
        return LeadingCases("The first recommendations to some of the users with held-out ratings.", table)

    def _score_recommendations(self, model: RatingCompleter, test: Ratings) -> Report | None:
        """Count how many of a user's held-out items with at least the mean rating are recommended."""
        later, k = model.rating_log(test), self.top or DEFAULT_K
        is_known = (later.sources > 0) & (later.targets > 0)
        liked = is_known & (test.targets.values >= model.standardizer_.centers)
        if model.choices_ is None or not liked.any():
            return None
        users, log = np.unique(later.sources[liked]), model.choices_.log
        users, taken = users[np.argsort(draws(self.seed + 1, users))[:_MAX_USERS]], log.matrix()
        wanted, table = later.take(liked).matrix()[users], model.recommend(model.users_[users - 1], k)
        own = np.full((len(users), table["rank"].max()), -1)
        askers = pd.Index(users).get_indexer(rows_of(model.users_, pd.Index(table["user"])))
        own[askers, table["rank"] - 1] = rows_of(model.items_, pd.Index(table["item"]))
        rivals = popularity_baselines(log) | ({"EASE": ease(taken)} if self.top else {})
        scores = {
            name: top_k_scores(rival.best(users, k, log, taken), wanted, k) for name, rival in rivals.items()
        }
        metrics = [Metric(name, partial(_mean_column, at)) for at, name in enumerate(top_k_names(k))]
        title = f"Top {k} recommendations to {len(users):,} users, against their liked held-out items"
        return compare(title, Predictions(users, top_k_scores(own, wanted, k), scores), metrics)

    def trained_keys(self, model: RatingCompleter) -> Keys:
        held = model.features_.ratings.tocoo()
        return Ratings(held.row - 1, held.col - 1, Numbers(held.data), model.users_, model.items_).keys()


def count_fallbacks(flags: ArrayLike) -> dict[str, int]:
    """Count and note the flags of `RatingCompleter.fallbacks`."""
    counts = pd.Series(flags).value_counts().drop("", errors="ignore").to_dict()
    for flag, number in counts.items():
        note(f"Predictions with a fallback ({flag}): {number:,} of {np.size(flags):,} rows.")
    return counts


def _mean_column(column: int, truth: np.ndarray, values: np.ndarray) -> float:
    return float(values[:, column].mean())


def _check_ids(model: RatingCompleter, data: Ratings) -> None:
    users, items = locate(model.users_, data.user_ids), locate(model.items_, data.item_ids)
    if len(data) and (users < 0).all() and (items < 0).all():
        raise InputError(
            f"The model knows none of these users and items. The users look like "
            f"{examples(data.user_ids[:1])}, and the model's like {examples(model.users_[:3])}. "
            "Check which columns hold them."
        )
