"""Scoring a rating completer on ratings that it has not seen."""

from typing import Any

import numpy as np
import pandas as pd

from hoplearn.apps.protocol import flag_seen, marked_rows, refitted, score_unseen
from hoplearn.apps.ratings.completer import FEWEST_RATINGS, RatingCompleter
from hoplearn.apps.ratings.inputs import as_pairs, as_ratings
from hoplearn.core.errors import InputError
from hoplearn.core.regression import error_scores
from hoplearn.core.report import Report
from hoplearn.core.wording import examples
from hoplearn.gcn.held_out import remember, remembered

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
        self.pairs, self.ratings = _rated_pairs(pairs, ratings)
        self.graphs = {"user_graph": user_graph, "item_graph": item_graph}
        self.train, self.validation, self.test = marked_rows(split, len(self.pairs))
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
        report = _report(model, *self._part(self.test), "held-out ratings")
        report.details["repeated_pairs"] = self.repeats
        if self.repeats:
            report.notes.append(f"Rows that repeat a pair, averaged in training: {self.repeats:,}.")
        for side in ("user", "item"):
            rated, joined = model.convolutions_.evidence(side, slice(None))
            if joined.any():
                report.notes.append(
                    f"The {side} graph joins {(rated & joined).sum():,} of the {rated.sum():,} {side}s with "
                    f"training ratings, and {(joined & ~rated).sum():,} without."
                )
        return remember(model, flag_seen(report, _seen(model, self.pairs[self.test]), "ratings"))

    def finish(self, model: RatingCompleter) -> RatingCompleter:
        """Train again with the held-out ratings, unless the user marked them as the test part."""
        if self.given_test:
            return model
        return refitted(model, *self._part(self.train | self.test), **self.graphs)

    def _part(self, rows: np.ndarray) -> tuple[pd.DataFrame, np.ndarray]:
        return self.pairs[rows], self.ratings[rows]


def evaluate_ratings(
    model: RatingCompleter, pairs: Any = None, ratings: Any = None, split: Any = None
) -> Report:
    """Score a model beside user and item biases by ridge regression, and beside the mean.

    The ratings that ``split`` marks as "test" are scored, else the pairs that the model was not trained on.
    Without pairs, its held-out scores are repeated.
    """
    model._check_fitted()
    if pairs is None:
        return remembered(model)
    pairs, truth = _rated_pairs(pairs, ratings)

    def score(rows: np.ndarray, what: str) -> Report:
        return _report(model, pairs[rows], truth[rows], what)

    return score_unseen(model, score, _seen(model, pairs), split, "ratings")


def _rated_pairs(pairs: Any, ratings: Any) -> tuple[pd.DataFrame, np.ndarray]:
    users, items = as_pairs(pairs)
    return pd.DataFrame({"user": users, "item": items}), as_ratings(ratings, len(users))


def _seen(model: RatingCompleter, pairs: pd.DataFrame) -> np.ndarray:
    return model.convolutions_.is_rated(*model._rows(pairs)) if len(pairs) else np.zeros(0, bool)


def _report(model: RatingCompleter, pairs: pd.DataFrame, truth: np.ndarray, what: str) -> Report:
    if not np.any(model._rows(pairs)):
        raise InputError(
            f"The model knows none of these users and items. The users look like "
            f"{examples(pairs['user'][:1])}, and the model's like {examples(model.users_[:3])}. "
            "Check which columns hold them."
        )
    predicted = model.compare(pairs) | {"mean": np.full(len(truth), model.mean_)}
    if not any(model.convolutions_.links[graph].nnz for graph in ("user graph", "item graph")):
        del predicted["without the side graphs"]
    scores = {name: error_scores(truth, values) for name, values in predicted.items()}
    fallbacks = pd.Series(model.fallbacks(pairs)).value_counts().drop("", errors="ignore")
    notes = [f"Fallbacks ({kind}): {count:,}." for kind, count in fallbacks.items()]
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
