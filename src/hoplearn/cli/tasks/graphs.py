"""``train graphs``, and ``predict`` and ``evaluate`` for a graph classifier."""

from pathlib import Path
from typing import Any, Literal

import hoplearn as hl
from hoplearn.cli.fitting import configure, open_model, train_and_save
from hoplearn.cli.options import Options, Output, TrainingOptions
from hoplearn.cli.printing import draw, show_report, show_rows
from hoplearn.cli.reading import Reading
from hoplearn.core.errors import InputError


def train(
    folder: Path,
    /,
    *,
    output: Output = None,
    folds: int | None = None,
    model: Literal["blend", "network", "gcn"] = "blend",
    epochs: int | None = None,
    reading: Reading = Reading(),
    options: TrainingOptions = TrainingOptions(),
) -> None:
    """Classify whole graphs.

    Parameters
    ----------
    folder
        Graphs in the TU format, or graph files with a labels.csv or in one subfolder a class.
    output
        Save the model, refitted on all graphs, to this file.
    folds
        Score by cross-validation in this many folds. Default: on one held-out fifth.
    model
        The blend, its network alone, or the textbook two-layer GCN.
    epochs
        The most epochs.
    """
    from hoplearn.gcn.graphs.experiment import GraphExperiment

    if folds is not None and options.search is not None:
        raise InputError("A search would see the graphs that --folds tests on. Leave out --folds.")
    classifier = configure(hl.GraphClassifier(model), options, epochs=epochs)
    experiment = GraphExperiment(*_labelled(folder, reading), folds, options.seed)
    train_and_save(classifier, experiment, output, options, _chart)


def predict(
    model: Path,
    graphs: Path,
    /,
    *,
    output: Output = None,
    reading: Reading = Reading(),
    options: Options = Options(),
) -> None:
    """Give each graph its likeliest class, and that class's probability.

    Parameters
    ----------
    model
        A saved graph classifier.
    graphs
        A folder of graphs, or one graph file.
    output
        Write the table to this .csv, .tsv, .parquet or .xlsx file.
    """
    import pandas as pd

    classifier = open_model(model, options)
    given, _ = hl.read_graphs(graphs, **reading.options())
    probabilities = classifier.predict_proba(given)
    names = [graph.source for graph in given]
    rows = pd.DataFrame({"id": names if len(set(names)) == len(names) else range(1, len(given) + 1)})
    rows["class"], rows["probability"] = classifier.classes_[probabilities.argmax(1)], probabilities.max(1)
    draw(lambda: _prediction_chart(rows), options)
    show_rows(rows, output, options)


def evaluate(
    model: Path, folder: Path | None = None, /, *, reading: Reading = Reading(), options: Options = Options()
) -> None:
    """Score a graph classifier beside the baselines.

    Parameters
    ----------
    model
        A saved graph classifier.
    folder
        Labelled graphs that it has not seen. Without it, the scores from training.
    """
    from hoplearn.charts.graph_tasks import scores_chart
    from hoplearn.gcn.graphs.experiment import evaluate_graphs

    labelled = () if folder is None else _labelled(folder, reading)
    report = evaluate_graphs(open_model(model, options), *labelled)
    draw(lambda: scores_chart(report), options)
    show_report(report, options)


def _labelled(folder: Path, reading: Reading) -> tuple[Any, Any]:
    graphs, y = hl.read_graphs(folder, **reading.options())
    if y is None:
        raise InputError(
            "the graphs have no classes. Add NAME_graph_labels.txt, labels.csv or class subfolders.",
            file=folder,
        )
    return graphs, y


def _chart(classifier: Any, report: Any) -> Any:
    from hoplearn.charts.graph_tasks import graphs_chart

    return graphs_chart(classifier, report)


def _prediction_chart(rows: Any) -> Any:
    from hoplearn.charts.graph_tasks import predictions_chart

    return predictions_chart(rows)
