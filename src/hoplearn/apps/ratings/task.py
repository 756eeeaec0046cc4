"""Predicting ratings, beside user and item biases by ridge regression, and the mean."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hoplearn.apps.ratings.completer import MIN_PAIRS, RatingCompleter
from hoplearn.apps.ratings.dataset import Ratings
from hoplearn.core.errors import InputError
from hoplearn.core.notes import note
from hoplearn.core.report import Predictions, Report
from hoplearn.core.wording import examples
from hoplearn.evaluation.comparison import compare
from hoplearn.evaluation.keys import Keys
from hoplearn.evaluation.metrics import rmse
from hoplearn.evaluation.splits import Split
from hoplearn.evaluation.targets import Numbers
from hoplearn.evaluation.task import Task
from hoplearn.graph.ids import locate


class RatingTask(Task[RatingCompleter, Ratings]):
    """A tenth of the pairs is held out, with all the ratings of a pair kept together."""

    subject, unit, parts = "Ratings", "ratings", 10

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
        return super().split(data)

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
        return report

    def trained_keys(self, model: RatingCompleter) -> Keys:
        held = model.features_.ratings.tocoo()
        return Ratings(held.row - 1, held.col - 1, Numbers(held.data), model.users_, model.items_).keys()


def count_fallbacks(flags: ArrayLike) -> dict[str, int]:
    """Count and note the flags of `RatingCompleter.fallbacks`."""
    counts = pd.Series(flags).value_counts().drop("", errors="ignore").to_dict()
    for flag, number in counts.items():
        note(f"Fallbacks ({flag}): {number:,} of {np.size(flags):,} rows.")
    return counts


def _check_ids(model: RatingCompleter, data: Ratings) -> None:
    users, items = locate(model.users_, data.user_ids), locate(model.items_, data.item_ids)
    if len(data) and (users < 0).all() and (items < 0).all():
        raise InputError(
            f"The model knows none of these users and items. The users look like "
            f"{examples(data.user_ids[:1])}, and the model's like {examples(model.users_[:3])}. "
            "Check which columns hold them."
        )
