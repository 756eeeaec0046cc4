"""``train text``, and ``predict`` and ``evaluate`` for a text classifier."""

from pathlib import Path
from typing import Any

import hoplearn as hl
from hoplearn.cli.fitting import configure, open_model, train_and_save
from hoplearn.cli.options import Input, Options, Output, TrainingOptions
from hoplearn.cli.printing import draw, show_report, show_rows
from hoplearn.cli.reading import Reading
from hoplearn.core.errors import InputError
from hoplearn.core.progress import note
from hoplearn.core.scores import Report


def train(
    documents: Input,
    /,
    *,
    output: Output = None,
    text: list[str] | None = None,
    label: str | None = None,
    split: str | None = None,
    labels: str | None = None,
    window: int | None = None,
    epochs: int | None = None,
    reading: Reading = Reading(),
    options: TrainingOptions = TrainingOptions(),
) -> None:
    """Classify documents, in any language, over a graph of their words.

    Parameters
    ----------
    documents
        A table of texts and labels, a folder with a subfolder for each class, or (with --labels) a file with
        one document a line.
    output
        Save the model to this file.
    text
        The column of texts, by name or number. Repeat it to join several, such as a title and a body.
    label
        The column of classes.
    split
        The column that says train, validation or test. Default: one named split; else a fifth is held out.
    labels
        A second table of classes: by id or file name, or a row for each document in order.
    window
        Words that are this close are neighbours in the graph. Default: 20.
    epochs
        Training steps of the graph network.
    """
    from hoplearn.apps.text import TextExperiment

    classifier = configure(hl.TextClassifier(), options, window=window, epochs=epochs)
    rows = hl.read_texts(documents, text=text, label=label, split=split, labels=labels, **reading.options())
    classifier.set_params(columns=rows.attrs.get("columns"))
    experiment = TextExperiment(rows["text"], rows["label"], rows["split"], options.seed)
    train_and_save(classifier, experiment, output, options, _chart)


def predict(
    model: Path,
    documents: Input | None = None,
    /,
    *,
    output: Output = None,
    text: list[str] | None = None,
    probabilities: bool = False,
    words: int | None = None,
    reading: Reading = Reading(),
    options: Options = Options(),
) -> None:
    """Give each document its likeliest class, or list each class's leading words.

    Parameters
    ----------
    model
        A saved text classifier.
    documents
        A table, a folder of text files, or a file with one document a line ("-" for standard input).
    output
        Write the table to this .csv, .tsv, .parquet or .xlsx file.
    text
        The column of texts, by name or number. May be repeated. Default: as in training.
    probabilities
        Add a column for every class's probability.
    words
        In place of documents: list this many leading words of each class.
    """
    if (documents is None) == (words is None):
        raise InputError(
            "Name the documents to classify, or ask for each class's leading words with --words 10."
        )
    classifier, facts = open_model(model, options), {}
    if documents is None:
        rows = classifier.leading_words(words)
    else:
        given = hl.read_texts(
            documents, text=text, labelled=False, columns=classifier.columns, **reading.options()
        )
        rows = classifier.predictions(given["text"], every_class=probabilities)
        rows.insert(0, "id", given["id"])
        facts["without_evidence"] = blank = int((~rows["evidence"]).sum())
        note(f"Texts with no known word, given the commonest class: {blank:,}", options.verbose and blank > 0)
    draw(lambda: _prediction_chart(rows), options)
    show_rows(rows, output, options, **facts)


def evaluate(
    model: Path,
    documents: Input | None = None,
    /,
    *,
    text: list[str] | None = None,
    label: str | None = None,
    split: str | None = None,
    labels: str | None = None,
    reading: Reading = Reading(),
    options: Options = Options(),
) -> None:
    """Score a text classifier on documents that it has not seen, beside the baselines.

    Parameters
    ----------
    model
        A saved text classifier.
    documents
        As for training; if a test part is marked, only that is scored. Default: the scores from training.
    text
        The column of texts, by name or number. May be repeated. Default: as in training.
    label
        The column of classes.
    split
        The column that says train, validation or test.
    labels
        A second table of classes: by id or file name, or a row for each document in order.
    """
    from hoplearn.apps.text import evaluate_texts

    classifier, data = open_model(model, options), []
    if documents is not None:
        columns = {"text": text, "label": label, "split": split, "columns": classifier.columns}
        rows = hl.read_texts(documents, labels=labels, **columns, **reading.options())
        data = [rows["text"], rows["label"], rows["split"]]
    report = evaluate_texts(classifier, *data)
    draw(lambda: _chart(classifier, report), options)
    show_report(report, options)


def _chart(classifier: Any, report: Report) -> Any:
    from hoplearn.charts.text import text_chart

    return text_chart(classifier.leading_words(), report)


def _prediction_chart(rows: Any) -> Any:
    from hoplearn.charts.graph_tasks import predictions_chart
    from hoplearn.charts.text import words_chart

    return words_chart(rows) if "word" in rows else predictions_chart(rows)
