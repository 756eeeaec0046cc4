"""``hoplearn embed``."""

from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import hoplearn as hl
from hoplearn.cli.fitting import configure, fit_model, save_model
from hoplearn.cli.options import Input, Output, TrainingOptions
from hoplearn.cli.printing import draw
from hoplearn.cli.reading import GraphReading
from hoplearn.cli.tasks.embed import features_of, show_vectors
from hoplearn.core.errors import InputError, check_choice

_METHODS = {
    "spectral": "SpectralEmbedding",
    "deepwalk": "DeepWalk",
    "node2vec": "Node2Vec",
    "gcn": "GCNEmbedding",
}


def embed(
    graph: Input,
    /,
    *,
    output: Output = None,
    method: Literal["spectral", "deepwalk", "node2vec", "gcn"] = "spectral",
    dimensions: Annotated[int | None, Parameter(alias="-d")] = None,
    color: str | None = None,
    labels: str | None = None,
    save: Path | None = None,
    walks: int | None = None,
    walk_length: int | None = None,
    window: int | None = None,
    p: Annotated[float | None, Parameter(name=("--p", "-p"))] = None,
    q: Annotated[float | None, Parameter(name="--q")] = None,
    features: str | None = None,
    attribute: list[str] | None = None,
    as_taught: bool = False,
    reading: GraphReading = GraphReading(),
    options: TrainingOptions = TrainingOptions(),
) -> None:
    """Give each node of a graph a vector.

    Parameters
    ----------
    graph
        A graph file, "-" for standard input, or a name such as karate.
    output
        Write the vectors to this .csv, .tsv, .parquet or .xlsx file, or as word2vec text to .txt.
    method
        How to embed.
    dimensions
        Default: from 4 to 128, growing with the graph.
    color
        Colour the plot by this node attribute, or by this column of --labels.
    labels
        A table of ids and classes to colour the plot by.
    save
        Save the fitted embedding, so that `hoplearn predict` can give vectors to new nodes.
    walks
        deepwalk, node2vec: walks from each node. Default: 10.
    walk_length
        deepwalk, node2vec: nodes in a walk. Default: 80.
    window
        deepwalk, node2vec: how far apart a pair may be on a walk. Default: 10.
    p
        node2vec: a low value favours stepping back. Default: 1.
    q
        node2vec: a low value favours moving away. Default: 0.5.
    features
        gcn: a table of node features.
    attribute
        gcn: use this node attribute as a feature. May be repeated.
    as_taught
        gcn: two untrained layers, as tutorials show.
    """
    from hoplearn.io.vectors import check_vector_path

    model = getattr(hl, _METHODS[method])()
    chosen = {"n_walks": walks, "walk_length": walk_length, "window": window, "p": p, "q": q}
    model = configure(model, options, n_components=dimensions, as_taught=as_taught or None, **chosen)
    if output is not None and output.suffix.lower() == ".hop":
        output, save = None, output
    network = reading.graph(graph)
    if output is not None:
        check_vector_path(output, network.nodes)
    colors = _colors(network, color, labels, reading)
    fitting = features_of(model, network, features, attribute, reading)
    report = None
    if options.search is None:
        model.fit(network, **fitting)
    else:
        from hoplearn.embed.scoring import EmbeddingExperiment

        experiment = EmbeddingExperiment(options.seed, network, **fitting)
        model = fit_model(model, experiment, options)
        report = experiment.report(model)
        model = experiment.finish(model)
    if save is not None:
        save_model(model, save, options)
    draw(lambda: _chart(model.embedding_, colors, f"{Path(graph).name}: {method}"), options)
    show_vectors(model.embedding_, output, options, report, kept=bool(save or options.plot), method=method)


def _colors(network: Any, color: str | None, labels: str | None, reading: GraphReading) -> Any:
    import pandas as pd

    from hoplearn.graph.ids import locate

    if labels is not None:
        classes = hl.read_labels(
            labels, network.nodes, label=color, minus_one="class", **reading.side_options()
        ).classes
        rows = locate(classes.index, network.nodes)
        if (rows < 0).all():
            raise InputError("none of its ids is a node of the graph.", file=labels)
        names = classes.map(lambda one: ", ".join(one) if isinstance(one, tuple) else one)
        return pd.Series(names.to_numpy()[rows], name=color).where(rows >= 0)
    if color is None:
        return None
    if network.node_data.columns.empty:
        raise InputError("This graph's nodes have no attributes to colour by. Give a table with --labels.")
    check_choice("--color", color, network.node_data.columns)
    return network.node_data[color]


def _chart(vectors: Any, colors: Any, title: str) -> Any:
    from hoplearn.charts.embedding import embedding_chart

    return embedding_chart(vectors, colors, title)
