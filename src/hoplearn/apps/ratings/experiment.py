"""Scoring a rating completer on ratings that it has not seen."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from hoplearn.apps.ratings.completer import FEWEST_RATINGS, RatingCompleter
from hoplearn.apps.ratings.inputs import as_pairs, as_ratings, rows_of
from hoplearn.core.errors import InputError, examples
from hoplearn.core.regression import error_scores
from hoplearn.core.scores import Report

_TEST_SHARE = 0.1


class RatingExperiment:
    """Ratings with a test part set aside.

    ``split`` gives "train", "validation" or "test" for each rating; validation ratings are scored for
    `hoplearn.tune`, and never trained on. Without test ratings, a random tenth of the pairs is held out.
    """

    def __init__(
        self,
        pairs: Any,
        ratings: Any,
        user_graph: Any = None,
        item_graph: Any = None,
        split: Any = None,
        seed: int = 0,
    ) -> None:
        users, items = as_pairs(pairs)
        self.pairs, self.ratings = (
            pd.DataFrame({"user": users, "item": items}),
            as_ratings(ratings, len(users)),
        )
        self.graphs = {"user_graph": user_graph, "item_graph": item_graph}
        split = np.full(len(users), "train") if split is None else np.asarray(split)
        self.train, self.validation, self.test = (split == part for part in ("train", "validation", "test"))
        self.given_test = bool(self.test.any())
        # All ratings of one pair fall on one side.
        pair = self.pairs.groupby(["user", "item"], sort=False).ngroup().to_numpy()
        self.repeats = len(pair) - (int(pair.max(initial=-1)) + 1)
        distinct = np.unique(pair[self.train])
        if len(distinct) < 2 * FEWEST_RATINGS:
            raise InputError(
                f"Too few rows: {len(distinct)} pairs to train on, where {2 * FEWEST_RATINGS} are needed."
            )
        if not self.given_test:
            held_out = np.random.default_rng(seed).permutation(distinct)[: int(_TEST_SHARE * len(distinct))]
            self.test = self.train & np.isin(pair, held_out)
            self.train &= ~self.test

    def fit(self, model: RatingCompleter) -> RatingCompleter:
        """Train without the test ratings."""
        model.fit(*self._part(self.train), **self.graphs)
        if self.validation.any():
            pairs, truth = self._part(self.validation)
            model.validation_score_ = -error_scores(truth, model.predict(pairs))["rmse"]
        return model

    def report(self, model: RatingCompleter) -> Report:
        """Score the test ratings."""
        report = evaluate_ratings(model, *self._part(self.test), np.full(self.test.sum(), "test"))
        report.details["repeated_pairs"] = self.repeats
        if self.repeats:
            report.notes.append(f"Rows that repeat a pair, averaged in training: {self.repeats:,}.")
        return report

    def finish(self, model: RatingCompleter) -> RatingCompleter:
        """Train again with the held-out ratings, unless the user marked them as the test part."""
        return (
            model if self.given_test else clone(model).fit(*self._part(self.train | self.test), **self.graphs)
        )

    def _part(self, rows: np.ndarray) -> tuple[pd.DataFrame, np.ndarray]:
        return self.pairs[rows], self.ratings[rows]


def evaluate_ratings(model: RatingCompleter, pairs: Any, ratings: Any, split: Any = None) -> Report:
    """Score a fitted model beside user and item biases by ridge regression, and beside the mean.

    If ``split`` marks some ratings as "test", only those are scored.
    """
    users, items = as_pairs(pairs)
    truth, what = as_ratings(ratings, len(users)), "ratings"
    if (test := np.asarray(split) == "test").any():
        users, items, truth, what = users[test], items[test], truth[test], "held-out ratings"
    pairs = pd.DataFrame({"user": users, "item": items})
    if not len(truth):
        raise InputError("There are no ratings to score.")
    predicted = model.compare(pairs)
    rows = rows_of(model.users_, users), rows_of(model.items_, items)
    if not (rows[0].any() or rows[1].any()):
        raise InputError(
            f"The model knows none of these users and items. The users look like {examples(users[:1])}, "
            f"and the model's like {examples(model.users_[:3])}. Check which columns hold them."
        )
    predicted["mean"] = np.full(len(truth), model.mean_)
    if not any(model.convolutions_.links[graph].nnz for graph in ("user graph", "item graph")):
        del predicted["without the side graphs"]
    scores = {name: error_scores(truth, values) for name, values in predicted.items()}
    fallbacks = pd.Series(model.fallbacks(pairs)).value_counts().drop("", errors="ignore")
    notes = [f"Fallbacks ({kind}): {count:,}." for kind, count in fallbacks.items()]
    if seen := int(model.convolutions_.is_rated(*rows).sum()):
        notes.append(f"The model has seen {seen:,} of these pairs, so the scores are too good.")
    return Report(
        f"Ratings, {len(truth):,} {what}",
        scores.pop("model"),
        baselines={"user and item biases": scores.pop("biases"), "mean rating": scores.pop("mean")},
        parts=scores,
        details={
            "ratings": len(truth),
            "users": len(model.users_),
            "items": len(model.items_),
            "fallbacks": fallbacks.to_dict(),
        },
        notes=notes,
        data={"truth": truth, "predicted": predicted["model"]},
    )
