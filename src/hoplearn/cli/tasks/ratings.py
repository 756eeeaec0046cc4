"""The commands' arguments for ratings."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

import hoplearn as hl
from hoplearn.cli import commands
from hoplearn.cli.commands import Answers
from hoplearn.cli.help import Scope
from hoplearn.cli.options import Column, File, Input, Setting
from hoplearn.cli.printing import chart
from hoplearn.cli.reading import GraphReading, Reading
from hoplearn.cli.settings import configure, save_model
from hoplearn.core.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from hoplearn.apps.ratings.dataset import Ratings
    from hoplearn.apps.ratings.task import RatingTask

_PAIR_AND_TIME = ["user", "item", "time"]


@dataclass(kw_only=True)
class _Columns:
    """
    Parameters
    ----------
    user
        The column of users.
    item
        The column of items.
    rating
        The column of ratings.
    """

    user: Column = None
    item: Column = None
    rating: Column = None

    def _read(self, source: str, model: "hl.RatingCompleter", **options: Any) -> "pd.DataFrame":
        return hl.read_ratings(
            source, user=self.user, item=self.item, rating=self.rating, columns=model.columns_, **options
        )


@dataclass(kw_only=True)
class _Scoring(_Columns):
    """
    Parameters
    ----------
    top
        Score the top N recommendations per user, instead of the predicted ratings.
    """

    top: Annotated[int | None, Parameter(name=("--top", "-k"))] = None

    def task_settings(self) -> dict[str, object]:
        return {"top": self.top}


@dataclass
class Train(_Scoring, commands.Train):
    """Predict ratings and recommend items, with optional graphs of users and of items.

    Parameters
    ----------
    ratings
        A table of user, item and rating, on any scale.
    user_graph
        A graph of users, such as who is friends with whom.
    item_graph
        A graph of items, such as one that links similar items.
    split
        The column that marks each row as train, validation or test. Without one, 10% of the rows are held
        out: the latest, if they have times.
    epochs
        The number of epochs for the MLP. Default: 8.
    """

    name = "ratings"
    unused = "--cluster --two-mode"
    ratings: Input
    _: KW_ONLY
    user_graph: File = None
    item_graph: File = None
    split: Column = None
    epochs: Setting[int | None] = None
    reading: GraphReading = field(default_factory=GraphReading)

    @classmethod
    def scope(cls, arguments: Sequence[str]) -> Scope:
        first = dict.fromkeys(["--user", "--item", "--rating"], "")
        first["--time"] = "The column of the ratings' times, or none."
        return replace(super().scope(arguments), first=first)

    def estimator(self) -> "hl.RatingCompleter":
        return configure(hl.RatingCompleter(), self.options, epochs=self.epochs)

    def read(self, model: "hl.RatingCompleter", task: "RatingTask") -> "Ratings":
        rows = self._read(
            self.ratings, model, split=self.split, time=self.reading.time, **self.reading.options()
        )
        paths = self.user_graph, self.item_graph
        reading = replace(self.reading, time="none", two_mode=False)
        users, items = (None if path is None else reading.graph(path, side=True) for path in paths)
        return task.dataset(model, rows.filter(_PAIR_AND_TIME), rows["rating"], users, items, rows["split"])


@dataclass
class Evaluate(_Scoring, commands.Evaluate):
    """Score a rating model and its baselines on ratings that it has not seen.

    Parameters
    ----------
    ratings
        Labelled data, in the same form as for training. If a test part is marked, only that is scored. With
        no input, the scores from training are shown.
    split
        The column that marks each row as train, validation or test.
    """

    name = "ratings"
    ratings: Input | None = None
    _: KW_ONLY
    split: Column = None
    reading: Reading = field(default_factory=Reading)

    def read(self, model: "hl.RatingCompleter", task: "RatingTask") -> "Ratings | None":
        from hoplearn.evaluation.top_k import require_scores_at

        if self.ratings is None:
            if self.top is not None:
                require_scores_at(self.top, model.report_)
            return None
        rows = self._read(self.ratings, model, split=self.split, **self.reading.options())
        return task.dataset(model, rows.filter(_PAIR_AND_TIME), rows["rating"], split=rows["split"])


@dataclass
class Predict(_Columns, commands.Predict):
    """Predict ratings for pairs of user and item, or recommend items that a user has not rated.

    Parameters
    ----------
    pairs
        A table of users and items to rate, or a list of users to recommend to. Default: the users in
        --fold-in, or else every user.
    top
        Recommend this many items to each user. Default: 10.
    by
        Rank items by the probability that the user chooses and likes them, or by the predicted rating.
    fold_in
        A table of new ratings, from new or known users. They are added to the model before it predicts.
    user_graph
        New edges between users. They are added to the model before it predicts.
    save
        Save the model to this file, with the ratings and edges that were added.
    """

    pairs: Input | None = None
    _: KW_ONLY
    top: Annotated[int | None, Parameter(name=("--top", "-k"))] = None
    by: Literal["choice", "rating"] = "choice"
    fold_in: File = None
    user_graph: File = None
    save: Path | None = None
    reading: GraphReading = field(default_factory=GraphReading)

    def answer(self, model: "hl.RatingCompleter") -> Answers:
        from hoplearn.apps.ratings.task import count_fallbacks

        if self.pairs is None and self.fold_in is None and (self.user or self.item or self.rating):
            raise InputError(
                "--user, --item and --rating name the columns of a file, and none is given. To recommend to "
                "some users, give a file of their ids."
            )
        asked = None
        graph = None if self.user_graph is None else self.reading.graph(self.user_graph, side=True)
        if self.fold_in is not None:
            new = self._read(self.fold_in, model, **self.reading.side_options())
            model.fold_in(new.filter(_PAIR_AND_TIME), new["rating"], graph)
            asked = new[["user"]]
        elif graph is not None:
            model.fold_in([], [], graph)
        elif self.save is not None:
            raise InputError("--save keeps what --fold-in or --user-graph adds. Give one of them.")
        if self.pairs is not None:
            layout = {"assume_header": False} | self.reading.options()
            asked = self._read(self.pairs, model, rated=False, known=model.users_, **layout)
        if asked is not None and "item" in asked and self.top is None:
            rows = asked.assign(rating=model.predict(asked), fallback=model.fallbacks(asked))
        else:
            users = None if asked is None else asked["user"].unique()
            rows = model.recommend(users, 10 if self.top is None else self.top, self.by)
        if self.save is not None:
            save_model(model, self.save, self.options)
        fallbacks = count_fallbacks(rows["fallback"])
        return Answers(rows, chart("ratings:predicted_ratings_chart", rows), {"fallbacks": fallbacks})
