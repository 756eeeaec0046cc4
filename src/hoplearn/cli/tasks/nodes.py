"""``train nodes``, and ``predict`` and ``evaluate`` for a node classifier."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import hoplearn as hl
from hoplearn.cli.fitting import configure, open_model, train_and_save
from hoplearn.cli.node_features import read_node_features
from hoplearn.cli.options import Input, Options, Output, TrainingOptions
from hoplearn.cli.printing import draw, show_report, show_rows
from hoplearn.cli.reading import GraphReading
from hoplearn.core.errors import InputError
from hoplearn.core.progress import announce
from hoplearn.core.wording import examples


def train(
    graph: Input,
    /,
    *,
    labels: str | None = None,
    features: str | None = None,
    output: Output = None,
    attribute: list[str] | None = None,
    node: str | None = None,
    label: str | None = None,
    split: str | None = None,
    minus_one: Literal["class", "unlabelled"] | None = None,
    model: Literal["blend", "smoothed", "separate", "gcn"] = "blend",
    epochs: int | None = None,
    batch_size: int | None = None,
    reading: GraphReading = GraphReading(),
    options: TrainingOptions = TrainingOptions(),
) -> None:
    """Classify the nodes of a graph from a few labels.

    Parameters
    ----------
    graph
        A graph file, "-" for standard input, or a name such as karate.
    labels
        A table of ids and classes, or the name of a node attribute. Blanks are unlabelled.
    features
        A table of node features, or a matrix (mtx, npz, npy) for the ids 0 to n-1.
    output
        Save the model, refitted on all labels, to this file.
    attribute
        Use this node attribute as a feature. May be repeated.
    node
        The column of ids in --labels, by name or number.
    label
        The column of classes in --labels.
    split
        The column or attribute that says train, validation or test. Default: found unasked.
    minus_one
        What the label -1 means. Default: unlabelled beside classes such as 0, 1, 2.
    model
        The blend, either of its networks alone, or the textbook two-layer GCN.
    epochs
        The most epochs of each network.
    batch_size
        Train on sampled neighbourhoods of this many nodes. Default: only if the graph is large.
    """
    from hoplearn.gcn.nodes.experiment import NodeExperiment

    classifier = configure(hl.NodeClassifier(model), options, epochs=epochs, batch_size=batch_size)
    network = reading.graph(graph)
    given = _labels(network, labels or label, node, label if labels else None, split, minus_one, reading)
    answers = [*given.columns, *([split] if split else [])]
    if features is not None and not _is_same_file(labels, features):  # Numbers name other columns there.
        answers = [*(name for name in answers if not name.isdecimal()), "class"]
    table = read_node_features(network, features, attribute, reading, answers)
    experiment = NodeExperiment(network, given.classes, table, given.split, options.seed, options.verbose)
    train_and_save(classifier, experiment, output, options, _chart)


def predict(
    model: Path,
    graph: Input | None = None,
    /,
    *,
    output: Output = None,
    features: str | None = None,
    attribute: list[str] | None = None,
    nodes: str | None = None,
    every_node: Annotated[bool, Parameter(name="--all")] = False,
    probabilities: bool = False,
    reading: GraphReading = GraphReading(),
    options: Options = Options(),
) -> None:
    """Give each unlabelled node its likeliest class, and that class's probability.

    Parameters
    ----------
    model
        A saved node classifier.
    graph
        A changed or larger graph. Default: the one that the model was trained on.
    output
        Write the table to this .csv, .tsv, .parquet or .xlsx file.
    features
        Features of new or changed nodes.
    attribute
        Use this node attribute of the graph as a feature. May be repeated.
    nodes
        A file of the ids to classify.
    every_node
        Classify the labelled nodes too.
    probabilities
        Add a column for every class's probability.
    """
    from hoplearn.io.tables import read_ids

    classifier = open_model(model, options)
    network = None if graph is None else reading.graph(graph)
    table = read_node_features(network, features, attribute, reading, fitted=classifier.inputs_)
    ids = None
    if nodes is not None:
        ids = read_ids(
            nodes, classifier.nodes_ if network is None else network.nodes, **reading.side_options()
        )
    elif not every_node and not len(ids := classifier.unlabelled(network, table)):
        announce("Every node has a label, so all are classified.", options.verbose)
        ids = None
    rows = classifier.predictions(ids, network, table, every_class=probabilities)
    draw(lambda: _prediction_chart(rows), options)
    show_rows(rows, output, options)


def evaluate(
    model: Path,
    labels: Input | None = None,
    /,
    *,
    graph: str | None = None,
    features: str | None = None,
    attribute: list[str] | None = None,
    node: str | None = None,
    label: str | None = None,
    reading: GraphReading = GraphReading(),
    options: Options = Options(),
) -> None:
    """Score a node classifier on labels that it has not seen, beside the baselines.

    Parameters
    ----------
    model
        A saved node classifier.
    labels
        A table of ids and classes, or an attribute of --graph. Without it, the scores from training.
    graph
        A changed or larger graph.
    features
        Features of new or changed nodes.
    attribute
        Use this node attribute of --graph as a feature. May be repeated.
    node
        The column of ids, by name or number.
    label
        The column of classes.
    """
    from hoplearn.charts.graph_tasks import scores_chart
    from hoplearn.gcn.nodes.experiment import evaluate_nodes

    classifier, classes = open_model(model, options), None
    network = None if graph is None else reading.graph(graph, side=True)
    minus_one: Any = "class" if "-1" in map(str, classifier.classes_) else "unlabelled"
    if labels is not None and network is not None:
        classes = _labels(network, labels, node, label, None, minus_one, reading).classes
    elif labels is not None:
        classes = hl.read_labels(
            labels, classifier.nodes_, node=node, label=label, minus_one=minus_one, **reading.options()
        ).classes
    table = read_node_features(network, features, attribute, reading, fitted=classifier.inputs_)
    report = evaluate_nodes(classifier, classes, network, table)
    draw(lambda: scores_chart(report), options)
    show_report(report, options)


def _labels(
    network: Any,
    labels: str | None,
    node: str | None,
    label: str | None,
    split: str | None,
    minus_one: Any,
    reading: GraphReading,
) -> Any:
    """Read labels from a node attribute or, failing that, from a file."""
    attributes = network.node_data.columns
    offer = f" The graph's nodes have {examples(attributes, 10)}." if len(attributes) else ""
    if labels is None:
        raise InputError(f"Give --labels: a table of ids and classes, or a node attribute.{offer}")
    if labels in attributes and not os.path.isfile(labels):  # noqa: PTH113 - Path raises on a long name.
        table = network.node_data.loc[:, attributes.isin([labels, split or "split"])]
        return hl.read_labels(
            table.reset_index(names="node id"), node=1, label=labels, split=split, minus_one=minus_one
        )
    if offer and labels.isidentifier() and labels != "cora" and not os.path.lexists(labels):
        raise InputError(f"--labels {labels!r} is neither a file nor a node attribute.{offer}")
    return hl.read_labels(
        labels,
        network.nodes,
        node=node,
        label=label,
        split=split,
        minus_one=minus_one,
        **reading.side_options(),
    )


def _is_same_file(first: str | None, second: str) -> bool:
    return first is not None and os.path.realpath(first) == os.path.realpath(second)


def _chart(classifier: Any, report: Any) -> Any:
    from hoplearn.charts.graph_tasks import nodes_chart

    return nodes_chart(classifier, report)


def _prediction_chart(rows: Any) -> Any:
    from hoplearn.charts.graph_tasks import predictions_chart

    return predictions_chart(rows)
