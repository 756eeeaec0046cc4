"""The commands' arguments for embeddings."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

import hoplearn as hl
from hoplearn.cli import commands
from hoplearn.cli.commands import Answers
from hoplearn.cli.node_features import NodeFeatures
from hoplearn.cli.options import File, Input, Options, Setting, names_file
from hoplearn.cli.printing import chart, draw, show_facts, show_report, show_rows
from hoplearn.cli.reading import GraphReading
from hoplearn.cli.running import check_same_sort
from hoplearn.cli.settings import configure, save_model
from hoplearn.core.errors import InputError, check_choice
from hoplearn.core.names import resolve
from hoplearn.tasks import KINDS

if TYPE_CHECKING:
    import pandas as pd

    from hoplearn.core.report import Report
    from hoplearn.embed.base import Embedding
    from hoplearn.embed.task import EmbeddingTask
    from hoplearn.evaluation.edges import Edges
    from hoplearn.evaluation.features import FeaturesLike
    from hoplearn.evaluation.protocol import Result
    from hoplearn.graph.kinds import Kinds


@dataclass(kw_only=True)
class _Features(NodeFeatures):
    """
    Parameters
    ----------
    features
        For --method gcn: a table of node features.
    attribute
        For --method gcn: use this node attribute as a feature. May be repeated.
    """

    def read_features(self, model: "Embedding", network: "hl.Graph") -> "FeaturesLike | None":
        """Return the features that the options name, if any."""
        if (self.features or self.attribute) and model.kind != "gcn-embedding":
            raise InputError("Only --method gcn uses node features.")
        encoder = getattr(model, "encoder_", None)
        return self.node_features(network, None if encoder is None else encoder.inputs)


@dataclass
class Train(_Features, commands.Train):
    """Score an embedding on held-out edges, then embed the whole graph as `hoplearn embed` does.

    Parameters
    ----------
    graph
        A graph file, "-" for standard input, or a name such as karate.
    output
        Write the vectors to this .csv, .tsv, .parquet, .xlsx or .txt (word2vec format) file. A .hop file
        gets the fitted model instead.
    method
        The algorithm.
    dimensions
        The length of each vector. Default: 4 to 128, depending on the size of the graph.
    color
        Colour the plot by this node attribute, or by this column of --labels.
    labels
        A table of ids and classes to colour the plot by.
    save
        Also save the fitted model, so that `hoplearn predict` can compute vectors for new nodes.
    walks
        For deepwalk and node2vec: the number of walks per node. Default: 10.
    walk_length
        For deepwalk and node2vec: the number of nodes per walk. Default: 80.
    window
        For deepwalk and node2vec: the size of the context window. Default: 10.
    p
        For node2vec: the return parameter. A low value makes walks step back more often. Default: 1.
    q
        For node2vec: the in-out parameter. A low value makes walks move further away. Default: 0.5.
    as_taught
        For gcn: use two untrained layers, as in tutorials.
    """

    name = "embed"
    graph: Input
    _: KW_ONLY
    method: Literal["spectral", "deepwalk", "node2vec", "gcn"] = "spectral"
    dimensions: Annotated[int | None, Parameter(alias="-d")] = None
    color: Annotated[str | None, Parameter(metavar="NAME")] = None
    labels: File = None
    save: Path | None = None
    walks: Setting[int | None] = None
    walk_length: Setting[int | None] = None
    window: Setting[int | None] = None
    p: Annotated[Setting[float | None], Parameter(name=("--p", "-p"))] = None
    q: Annotated[Setting[float | None], Parameter(name="--q")] = None
    as_taught: Setting[bool] = False

    def estimator(self) -> "Embedding":
        model = resolve(KINDS["gcn-embedding" if self.method == "gcn" else self.method].model)()
        walking = {"n_walks": self.walks, "walk_length": self.walk_length, "window": self.window}
        others = {"n_components": self.dimensions, "as_taught": self.as_taught or None}
        return configure(model, self.options, p=self.p, q=self.q, **walking, **others)

    def read(self, model: "Embedding", task: "EmbeddingTask") -> "Edges":
        network = self.read_graph()
        return task.dataset(model, network, self.read_features(model, network))

    def run(self) -> None:
        result = self.train(refit=True)
        self.show_embedding(result.model, result.report)
        self.write_page(result.report)

    def check_output(self) -> None:
        check_same_sort(self.vector_output, is_model=False)

    def model_file(self) -> Path | None:
        if self.save is None and names_file(self.output):
            return self.output.with_suffix(".hop")
        return self.save

    def write_outputs(self, result: "Result") -> None:
        self.save_model(result.model)
        result.report.details |= {"method": self.method, **result.model.summary()}

    @property
    def vector_output(self) -> Path | None:
        """The file for the vectors. An output that ends in .hop is for the whole embedding."""
        return None if self.output is None or self.output.suffix.lower() == ".hop" else self.output

    def read_graph(self) -> "hl.Graph":
        """Read the graph and the colours of its plot, and check that the output can hold its ids."""
        from hoplearn.io.vectors import check_vector_path

        network = self.reading.graph(self.graph)
        if self.vector_output is not None:
            check_vector_path(self.vector_output, network.nodes)
        self._colors = self._read_colors(network)
        return network

    def save_model(self, model: "Embedding") -> None:
        """Write the model files that were asked for."""
        for path in (self.save, self.output):
            if path not in (None, self.vector_output):
                save_model(model, path, self.options)

    def show_embedding(self, model: "Embedding", report: "Report | None") -> None:
        """Write the vectors, print the report if there is one and standard output is free, and draw."""
        vectors = with_kinds(model.embedding_, model.kinds_)
        if report is None or str(self.output) == "-":
            kept = any((self.output, self.save, self.options.plot))
            facts = {"method": self.method, "notes": model.notes_} if report is None else report.to_dict()
            show_vectors(vectors, self.vector_output, self.options, kept, facts)
        else:
            if self.vector_output is not None:
                hl.write_vectors(vectors, self.vector_output)
            show_report(report, self.options)
        title = f"{Path(self.graph).name}: {self.method} embedding"
        draw(chart("embedding:embedding_chart", vectors, self._colors, title), self.options)

    def _read_colors(self, network: "hl.Graph") -> "pd.Series | None":
        import pandas as pd

        from hoplearn.graph.ids import locate

        if self.labels is not None:
            options = self.reading.side_options()
            ids = network.nodes if network.kinds is None else network.kinds.ids.unique()
            table = hl.read_labels(self.labels, ids, label=self.color, minus_one="class", **options)
            kinds, labelled = network.kinds, table.classes.index
            rows = locate(labelled, network.nodes if kinds is None else kinds.ids)
            if kinds is not None and kinds.share_ids:
                rows[kinds.sides != kinds.side_of(labelled)] = -1
            if (rows < 0).all():
                raise InputError("none of its ids is a node of the graph.", file=self.labels)
            names = table.classes.map(lambda one: ", ".join(one) if isinstance(one, tuple) else one)
            return pd.Series(names.to_numpy()[rows], name=self.color).where(rows >= 0)
        if self.color is None:
            return None
        if network.node_data.columns.empty:
            raise InputError("The nodes have no attributes to colour by. Give a table with --labels.")
        check_choice("--color", self.color, network.node_data.columns)
        return network.node_data[self.color]


@dataclass
class Evaluate(commands.Evaluate):
    """Score how well a saved embedding separates unseen edges from unconnected pairs.

    Parameters
    ----------
    graph
        Edges between its nodes. With no input, the scores from `hoplearn train embed` or `tune embed` are
        shown.
    """

    name = "embed"
    unused = "--cluster --two-mode"
    graph: Input | None = None
    reading: GraphReading = field(default_factory=GraphReading, kw_only=True)

    def read(self, model: "Embedding", task: "EmbeddingTask") -> "Edges | None":
        if self.graph is None:
            return None
        return task.dataset(model, _read_like(self.reading, self.graph, model))


@dataclass
class Predict(_Features, commands.Predict):
    """Compute vectors for the new nodes of a graph. The vectors of known nodes do not change.

    Parameters
    ----------
    graph
        A graph that joins the new nodes to known ones. Without it, the saved vectors are written.
    output
        Write the vectors to this .csv, .tsv, .parquet or .xlsx file, or to .txt in word2vec format.
    """

    unused = "--cluster --two-mode"
    graph: Input | None = None

    def answer(self, model: "Embedding") -> Answers:
        if self.graph is None and (self.features or self.attribute):
            raise InputError("Features are for new nodes. Also give the graph that joins them to known ones.")
        vectors = with_kinds(model.embedding_, model.kinds_)
        if self.graph is not None:
            network = _read_like(self.reading, self.graph, model)
            vectors = with_kinds(model.transform(network, self.read_features(model, network)), network.kinds)
        title = Path(self.graph or self.model).name
        return Answers(vectors, chart("embedding:embedding_chart", vectors, None, title))

    def check_output(self) -> None:
        from hoplearn.io.vectors import WORD2VEC_ENDINGS

        if self.output is None or self.output.suffix.lower() not in WORD2VEC_ENDINGS:
            super().check_output()

    def write(self, answers: Answers) -> None:
        show_vectors(answers.rows, self.output, self.options, bool(self.options.plot), answers.facts)


def with_kinds(vectors: "pd.DataFrame", kinds: "Kinds | None") -> "pd.DataFrame":
    """Index the vectors of a two-mode graph by kind and id, even where the ids alone would do."""
    return vectors if kinds is None else vectors.set_axis(kinds.index())


def _read_like(reading: GraphReading, path: str, model: "Embedding") -> "hl.Graph":
    """Read further edges as those of training were. A few rows need not show that they are of two kinds."""
    return replace(reading, two_mode=model.kinds_ is not None).graph(path, columns=model.columns_)


def show_vectors(
    vectors: "pd.DataFrame", output: Path | None, options: Options, kept: bool, facts: Mapping[str, object]
) -> None:
    """Write the vectors and describe them. Unless they are `kept` in some file, print them."""
    from hoplearn.io.vectors import vector_table

    facts = {"nodes": len(vectors), "dimensions": vectors.shape[1], **facts}
    if str(output) == "-" or (output is None and not kept):
        show_rows(vector_table(vectors), None, options, **facts)
        return
    if output is not None:
        hl.write_vectors(vectors, output)
        facts["output"] = str(output)
    if not options.json:
        del facts["notes"]  # They were shown as they were made.
    show_facts(facts, options)
