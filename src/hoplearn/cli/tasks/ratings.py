"""``train ratings``, and ``predict`` and ``evaluate`` for a rating completer."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import hoplearn as hl
from hoplearn.cli.fitting import configure, open_model, save_model, train_and_save
from hoplearn.cli.options import Input, Options, Output, TrainingOptions
from hoplearn.cli.printing import draw, show_report, show_rows
from hoplearn.cli.reading import GraphReading, Reading
from hoplearn.core.errors import InputError
from hoplearn.core.progress import announce
from hoplearn.core.report import Report

_PAIR = ["user", "item"]


def train(
    ratings: Input,
    /,
    *,
    output: Output = None,
    user_graph: str | None = None,
    item_graph: str | None = None,
    user: str | None = None,
    item: str | None = None,
    rating: str | None = None,
    split: str | None = None,
    epochs: int | None = None,
    reading: GraphReading = GraphReading(),
    options: TrainingOptions = TrainingOptions(),
) -> None:
    """Predict ratings and recommend items, over graphs of users, of items and of the ratings.

    Parameters
    ----------
    ratings
        A table of user, item and rating, on any scale.
    output
        Save the model to this file.
    user_graph
        A graph of users, such as who is friends with whom.
    item_graph
        A graph of items, such as which are alike.
    user
        The column of users, by name or number.
    item
        The column of items.
    rating
        The column of ratings.
    split
        The column that says train, validation or test. Default: one named split; else a tenth is held out.
    epochs
        Rounds of the network's training.
    """
    from hoplearn.apps.ratings import RatingExperiment

    completer = configure(hl.RatingCompleter(), options, epochs=epochs)
    rows = hl.read_ratings(ratings, user=user, item=item, rating=rating, split=split, **reading.options())
    completer.set_params(columns=rows.attrs["columns"])
    users, items = (
        None if path is None else reading.graph(path, side=True) for path in (user_graph, item_graph)
    )
    experiment = RatingExperiment(rows[_PAIR], rows["rating"], users, items, rows["split"], options.seed)
    train_and_save(completer, experiment, output, options, lambda _, report: _chart(report))


def predict(
    model: Path,
    pairs: Input | None = None,
    /,
    *,
    output: Output = None,
    top: Annotated[int | None, Parameter(name=("-k", "--top"))] = None,
    fold_in: str | None = None,
    user_graph: str | None = None,
    save: Path | None = None,
    user: str | None = None,
    item: str | None = None,
    rating: str | None = None,
    reading: GraphReading = GraphReading(),
    options: Options = Options(),
) -> None:
    """Rate pairs of user and item, or recommend to each user the best items that they have not rated.

    Parameters
    ----------
    model
        A saved rating completer.
    pairs
        A table of users and items to rate, or a list of users to recommend to. Default: the users in
        --fold-in, else every user.
    output
        Write the table to this .csv, .tsv, .parquet or .xlsx file.
    top
        Recommend this many items to each user. Default: 10.
    fold_in
        A table of new users' ratings, or further ones of known users, to take in first.
    user_graph
        Further edges between users, to take in first.
    save
        Save the model, with what was taken in, to this file.
    user
        The column of users, by name or number.
    item
        The column of items.
    rating
        The column of ratings in --fold-in.
    """
    completer, asked = open_model(model, options), None
    columns: dict[str, Any] = {"user": user, "item": item, "columns": completer.columns}
    graph = None if user_graph is None else reading.graph(user_graph, side=True)
    if fold_in is not None:
        new = hl.read_ratings(fold_in, rating=rating, **columns, **reading.side_options())
        completer.fold_in(new[_PAIR], new["rating"], graph)
        asked = new[["user"]]
    elif graph is not None:
        completer.fold_in([], [], graph)
    elif save is not None:
        raise InputError("--save keeps what --fold-in or --user-graph adds. Give one of them.")
    if pairs is not None:
        layout: dict[str, Any] = {"assume_header": False} | reading.options()
        asked = hl.read_ratings(pairs, rated=False, known=completer.users_, **columns, **layout)
    if asked is not None and "item" in asked and top is None:
        rows = asked.assign(rating=completer.predict(asked), fallback=completer.fallbacks(asked))
    else:
        rows = completer.recommend(
            None if asked is None else asked["user"].unique(), 10 if top is None else top
        )
    fallbacks = rows["fallback"].value_counts().drop("", errors="ignore").to_dict()
    for kind, number in fallbacks.items():
        announce(f"Fallbacks ({kind}): {number:,} of {len(rows):,} rows", options.verbose)
    if save is not None:
        save_model(completer, save, options)
    draw(lambda: _prediction_chart(rows), options)
    show_rows(rows, output, options, fallbacks=fallbacks)


def evaluate(
    model: Path,
    ratings: Input | None = None,
    /,
    *,
    user: str | None = None,
    item: str | None = None,
    rating: str | None = None,
    split: str | None = None,
    reading: Reading = Reading(),
    options: Options = Options(),
) -> None:
    """Score a rating completer on ratings that it has not seen, beside the baselines.

    Parameters
    ----------
    model
        A saved rating completer.
    ratings
        As for training; if a test part is marked, only that is scored. Default: the scores from training.
    user
        The column of users, by name or number.
    item
        The column of items.
    rating
        The column of ratings.
    split
        The column that says train, validation or test.
    """
    from hoplearn.apps.ratings import evaluate_ratings

    completer, data = open_model(model, options), []
    if ratings is not None:
        columns = {"user": user, "item": item, "rating": rating, "split": split, "columns": completer.columns}
        rows = hl.read_ratings(ratings, **columns, **reading.options())
        data = [rows[_PAIR], rows["rating"], rows["split"]]
    report = evaluate_ratings(completer, *data)
    draw(lambda: _chart(report), options)
    show_report(report, options)


def _chart(report: Report) -> Any:
    from hoplearn.charts.ratings import ratings_chart

    return ratings_chart(report)


def _prediction_chart(rows: Any) -> Any:
    from hoplearn.charts.ratings import predicted_ratings_chart

    return predicted_ratings_chart(rows)
