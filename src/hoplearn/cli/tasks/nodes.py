"""The commands' arguments for node classification."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import partial
from os.path import isfile, lexists, realpath
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

import hoplearn as hl
from hoplearn.cli import commands
from hoplearn.cli.commands import Answers
from hoplearn.cli.node_features import read_node_features
from hoplearn.cli.options import Input
from hoplearn.cli.printing import chart
from hoplearn.cli.reading import GraphReading
from hoplearn.cli.settings import configure
from hoplearn.core.errors import InputError
from hoplearn.core.notes import note

if TYPE_CHECKING:
    import pandas as pd

    from hoplearn.evaluation.features import FeaturesLike
    from hoplearn.gcn.nodes.dataset import LabelledNodes
    from hoplearn.gcn.nodes.task import NodeTask
    from hoplearn.io.labels import Labels

MinusOne = Literal["class", "unlabelled"] | None


@dataclass(kw_only=True)
class _Features:
    """
    Parameters
    ----------
    features
        A table of node features, or a matrix (mtx, npz, npy) for the ids 0 to n-1.
    features_node
        The column of ids in --features, by name or number.
    attribute
        Use this node attribute of the graph as a feature. May be repeated.
    """

    features: str | None = None
    features_node: str | None = None
    attribute: list[str] | None = None
    reading: GraphReading = field(default_factory=GraphReading)

    def _features(
        self, graph: "hl.Graph | None", model: "hl.NodeClassifier", answers: Sequence[str] = ()
    ) -> "FeaturesLike | None":
        fitted = getattr(model, "graph_", None)
        return read_node_features(
            graph, self.features, self.attribute, self.reading, answers, fitted, self.features_node
        )


@dataclass(kw_only=True)
class _Labels(_Features):
    """
    Parameters
    ----------
    node
        The column of ids in the labels, by name or number.
    label
        The column of classes.
    split
        The column or attribute that says train, validation or test. Default: found by its name or values.
    """

    node: str | None = None
    label: str | None = None
    split: str | None = None

    def _labels(
        self, source: str | None, graph: "hl.Graph | None", model: "hl.NodeClassifier", minus_one: MinusOne
    ) -> "Labels":
        from hoplearn.gcn.nodes.labels import list_attributes

        offer = list_attributes(graph)
        if source is None:
            raise InputError(f"Give --labels: a table of ids and classes, or a node attribute.{offer}")
        table: str | pd.DataFrame = source
        # Unlike these functions, Path raises on a long name.
        if graph is not None and source in graph.node_data and not isfile(source):  # noqa: PTH113
            columns = dict.fromkeys([source, self.split or "split"])
            table = graph.node_data.filter(columns).reset_index(names="node id")
        elif offer and source.isidentifier() and source != "cora" and not lexists(source):
            raise InputError(f"--labels {source!r} is neither a file nor a node attribute.{offer}")
        return hl.read_labels(
            table,
            model.nodes_ if graph is None else graph.nodes,
            node=self.node,
            label=self.label if isinstance(table, str) else source,
            split=self.split,
            minus_one=minus_one,
            columns=model.columns_,
            uses_rest=self._holds_features(source),
            **(self.reading.options() if graph is None else self.reading.side_options()),
        )

    def _holds_features(self, source: str | None) -> bool:
        return bool(source and self.features and realpath(source) == realpath(self.features))


@dataclass
class Train(_Labels, commands.Train):
    """Classify the nodes of a graph from a few labels.

    Parameters
    ----------
    graph
        A graph file, "-" for standard input, or a name such as karate.
    labels
        A table of ids and classes, or the name of a node attribute. Blanks are unlabelled.
    minus_one
        What the label -1 means. Default: unlabelled beside classes such as 0, 1, 2.
    model
        The stack (blend) of five classifiers, its APPNP (smoothed) or H2GCN (separate) alone, or a plain GCN.
    epochs
        The max number of epochs for each network.
    batch_size
        Train on sampled neighbourhoods of this many nodes. Default: only if the graph is large.
    """

    name = "nodes"
    graph: Input
    _: KW_ONLY
    labels: str | None = None
    minus_one: MinusOne = None
    model: Literal["stack", "appnp", "h2gcn", "gcn", "blend", "smoothed", "separate"] = "blend"
    epochs: int | None = None
    batch_size: int | None = None

    def estimator(self) -> "hl.NodeClassifier":
        model = hl.NodeClassifier(self.model)
        return configure(model, self.options, epochs=self.epochs, batch_size=self.batch_size)

    def read(self, model: "hl.NodeClassifier", task: "NodeTask") -> "LabelledNodes":
        graph = self.reading.graph(self.graph)
        labels = self._labels(self.labels or self.label, graph, model, self.minus_one)
        answers = [*labels.columns, *labels.roles.get("split", ())]  # These must not be features.
        if self.features is not None and not self._holds_features(self.labels):
            # In another table, a number names another column.
            answers = [*(name for name in answers if not name.isdecimal()), "class"]
        features = self._features(graph, model, answers)
        data = task.dataset(model, graph, labels.classes, features, split=labels.split)
        return replace(data, columns={**graph.columns, **labels.roles})


@dataclass
class Evaluate(_Labels, commands.Evaluate):
    """Score a node classifier on labels that it has not seen, beside the baselines.

    Parameters
    ----------
    labels
        A table of ids and classes, or an attribute of --graph. If a test part is marked, only that is scored.
        Default: the scores from training.
    graph
        A changed or larger graph.
    """

    name = "nodes"
    labels: Input | None = None
    _: KW_ONLY
    graph: str | None = None

    def read(self, model: "hl.NodeClassifier", task: "NodeTask") -> "LabelledNodes | None":
        if self.labels is None:
            return None
        graph = self.reading.graph(self.graph, side=True, columns=model.columns_) if self.graph else None
        minus_one: MinusOne = "class" if "-1" in map(str, model.classes_) else "unlabelled"
        labels = self._labels(self.labels, graph, model, minus_one)
        features = self._features(graph, model)
        return task.dataset(model, graph, labels.classes, features, split=labels.split)


@dataclass
class Predict(_Features, commands.Predict):
    """Give each unlabelled node its likeliest class, and that class's probability.

    Only new or changed nodes need --features.

    Parameters
    ----------
    graph
        A changed or larger graph. Default: the one that the model was trained on.
    nodes
        A file of the ids to classify.
    every_node
        Classify the labelled nodes too.
    probabilities
        Add a column for every class's probability.
    """

    graph: Input | None = None
    _: KW_ONLY
    nodes: str | None = None
    every_node: Annotated[bool, Parameter(name="--all")] = False
    probabilities: bool = False

    def answer(self, model: "hl.NodeClassifier") -> Answers:
        from hoplearn.io.id_columns import read_ids

        graph = None if self.graph is None else self.reading.graph(self.graph, columns=model.columns_)
        features = self._features(graph, model)
        known = model.nodes_ if graph is None else graph.nodes
        ids = None if self.nodes is None else read_ids(self.nodes, known, **self.reading.side_options())
        predict = partial(model.predictions, ids, graph, features, every_class=self.probabilities)
        rows = predict(labelled=self.every_node or ids is not None)
        if rows.empty and ids is None:
            note("Every node has a label, so all are classified.")
            rows = predict()
        return Answers(rows, chart("classification:predictions_chart", rows))
