"""``train links``, and ``predict`` and ``evaluate`` for a link predictor."""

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


def train(
    graph: Input,
    /,
    *,
    features: str | None = None,
    output: Output = None,
    attribute: list[str] | None = None,
    model: Literal["pairs", "gcn"] = "pairs",
    epochs: int | None = None,
    reading: GraphReading = GraphReading(),
    options: TrainingOptions = TrainingOptions(),
) -> None:
    """Predict missing edges.

    Parameters
    ----------
    graph
        A graph file, "-" for standard input, or a name such as karate.
    features
        A table of node features, or a matrix (mtx, npz, npy) for the ids 0 to n-1.
    output
        Save the model, refitted on all edges, to this file.
    attribute
        Use this node attribute as a feature. May be repeated.
    model
        A network over descriptions of pairs, or the textbook two-layer GCN with dot products.
    epochs
        The most epochs.
    """
    from hoplearn.gcn.links.experiment import LinkExperiment

    predictor = configure(hl.LinkPredictor(model), options, epochs=epochs)
    network = reading.graph(graph)
    experiment = LinkExperiment(
        network, read_node_features(network, features, attribute, reading), options.seed
    )
    train_and_save(predictor, experiment, output, options, _chart)


def predict(
    model: Path,
    pairs: Input | None = None,
    /,
    *,
    output: Output = None,
    node: Annotated[list[str] | None, Parameter(allow_leading_hyphen=True)] = None,
    nodes: str | None = None,
    k: Annotated[int, Parameter(name=("-k", "--top"))] = 10,
    graph: str | None = None,
    features: str | None = None,
    attribute: list[str] | None = None,
    reading: GraphReading = GraphReading(),
    options: Options = Options(),
) -> None:
    """Score the pairs in a file, or suggest new edges.

    Parameters
    ----------
    model
        A saved link predictor.
    pairs
        A table with two ids a row. Without it, new edges are suggested.
    output
        Write the table to this .csv, .tsv, .parquet or .xlsx file.
    node
        Suggest edges for this node. May be repeated. Default: for every node.
    nodes
        Suggest edges for the ids in this file.
    k
        How many to suggest for each node.
    graph
        A changed or larger graph. Default: the one that the model was trained on.
    features
        Features of new or changed nodes.
    attribute
        Use this node attribute of --graph as a feature. May be repeated.
    """
    from hoplearn.io.graphs import read_pairs
    from hoplearn.io.tables import read_ids

    if sum(given is not None for given in (pairs, node, nodes)) > 1:
        raise InputError("Give only one of a file of pairs, --node and --nodes.")
    predictor = open_model(model, options)
    network = None if graph is None else reading.graph(graph, side=True)
    known = predictor.nodes_ if network is None else network.nodes
    table = read_node_features(network, features, attribute, reading, fitted=predictor.inputs_)
    if pairs is not None:
        rows = read_pairs(pairs, source=reading.source, target=reading.target, **reading.options())
        rows["score"] = predictor.decision_function(rows, network, table)
    else:
        sources = node if nodes is None else read_ids(nodes, known, **reading.options())
        rows = predictor.suggest(sources, k, network, table)
    draw(lambda: _score_chart(rows), options)
    show_rows(rows, output, options)


def evaluate(
    model: Path,
    edges: Input | None = None,
    /,
    *,
    reading: GraphReading = GraphReading(),
    options: Options = Options(),
) -> None:
    """Score a link predictor on edges that it has not seen, beside the baselines.

    Parameters
    ----------
    model
        A saved link predictor.
    edges
        A table of true edges between its nodes. Without it, the scores from training.
    """
    from hoplearn.charts.graph_tasks import scores_chart
    from hoplearn.gcn.links.experiment import evaluate_links
    from hoplearn.io.graphs import read_pairs

    predictor, pairs = open_model(model, options), None
    if edges is not None:
        pairs = read_pairs(edges, source=reading.source, target=reading.target, **reading.options())
    report = evaluate_links(predictor, pairs, options.seed)
    draw(lambda: scores_chart(report), options)
    show_report(report, options)


def _chart(predictor: Any, report: Any) -> Any:
    from hoplearn.charts.graph_tasks import links_chart

    return links_chart(predictor, report)


def _score_chart(rows: Any) -> Any:
    from hoplearn.charts.graph_tasks import pair_scores_chart

    return pair_scores_chart(rows)
