"""``predict`` and ``evaluate`` for a saved embedding."""

from pathlib import Path
from typing import Any

from hoplearn.cli.fitting import open_model
from hoplearn.cli.node_features import read_node_features
from hoplearn.cli.options import Input, Options, Output
from hoplearn.cli.printing import draw, show_facts, show_report, show_rows
from hoplearn.cli.reading import GraphReading
from hoplearn.core.errors import InputError
from hoplearn.core.progress import announce
from hoplearn.core.report import Report


def predict(
    model: Path,
    graph: Input | None = None,
    /,
    *,
    output: Output = None,
    features: str | None = None,
    attribute: list[str] | None = None,
    reading: GraphReading = GraphReading(),
    options: Options = Options(),
) -> None:
    """Give vectors to a graph with new nodes. The known nodes keep theirs.

    Parameters
    ----------
    model
        A saved embedding.
    graph
        A graph that joins the new nodes to known ones. Without it, the saved vectors are written.
    output
        Write the vectors to this .csv, .tsv, .parquet or .xlsx file, or as word2vec text to .txt.
    features
        gcn: a table of node features.
    attribute
        gcn: use this node attribute as a feature. May be repeated.
    """
    from hoplearn.charts.embedding import embedding_chart

    embedding = open_model(model, options)
    vectors = embedding.embedding_
    if graph is not None:
        network = reading.graph(graph)
        vectors = embedding.transform(
            network, **features_of(embedding, network, features, attribute, reading)
        )
    draw(lambda: embedding_chart(vectors, title=Path(graph or model).name), options)
    show_vectors(vectors, output, options, None, kept=bool(options.plot))


def evaluate(
    model: Path, graph: Input, /, *, reading: GraphReading = GraphReading(), options: Options = Options()
) -> None:
    """Score how well a saved embedding tells a graph's edges from other pairs.

    Parameters
    ----------
    model
        A saved embedding.
    graph
        Edges between its nodes; for a fair score, ones that it has not seen.
    """
    from hoplearn.charts.curves import score_bars
    from hoplearn.embed.scoring import score_edges

    report = score_edges(open_model(model, options).embedding_, reading.graph(graph), options.seed)
    draw(lambda: score_bars(report, "auc"), options)
    show_report(report, options)


def features_of(
    model: Any, network: Any, features: str | None, attributes: list[str] | None, reading: GraphReading
) -> dict[str, Any]:
    """Return the ``features`` keyword for ``fit`` or ``transform``, if the user gave any."""
    if features is None and not attributes:
        return {}
    if model.kind != "gcn-embedding":
        raise InputError("Only --method gcn uses node features.")
    fitted = getattr(model, "inputs_", None)
    return {"features": read_node_features(network, features, attributes, reading, fitted=fitted)}


def show_vectors(
    vectors: Any, output: Path | None, options: Options, report: Report | None, kept: bool, **facts: Any
) -> None:
    """Write the vectors and describe them. If they would otherwise be lost, print them."""
    from hoplearn.io.vectors import vector_table, write_vectors

    facts |= {"nodes": len(vectors), "dimensions": vectors.shape[1]}
    if lone := int((~vectors.to_numpy().any(axis=1)).sum()):
        announce(f"Nodes with no edge to go by, and so with vectors of zeros: {lone:,}.", options.verbose)
    if str(output) == "-" or (output is None and not kept and report is None):
        show_rows(vector_table(vectors), None, options, **facts)
        return
    if output is not None:
        write_vectors(vectors, output)
        facts["output"] = str(output)
    if report is None:
        show_facts(facts, options)
    else:
        report.details |= facts
        show_report(report, options)
