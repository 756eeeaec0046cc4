"""The commands' arguments for link prediction."""

from dataclasses import KW_ONLY, dataclass, field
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

if TYPE_CHECKING:
    import pandas as pd

    from hoplearn.evaluation.edges import Edges
    from hoplearn.gcn.links.task import LinkTask


@dataclass(kw_only=True)
class _Reading:
    reading: GraphReading = field(default_factory=GraphReading)

    def _read_pairs(self, path: str, model: "hl.LinkPredictor") -> "pd.DataFrame":
        from hoplearn.io.graphs import read_pairs

        reading = self.reading
        return read_pairs(
            path, source=reading.source, target=reading.target, columns=model.columns_, **reading.options()
        )


@dataclass
class Train(_Reading, commands.Train):
    """Predict missing edges.

    Parameters
    ----------
    graph
        A graph file, "-" for standard input, or a name such as karate.
    features
        A table of node features, or a matrix (mtx, npz, npy) for the ids 0 to n-1.
    features_node
        The column of ids in --features, by name or number.
    attribute
        Use this node attribute as a feature. May be repeated.
    split
        The name of the column that marks edges as train or test. Default: split, if there is one.
    model
        An MLP over features of pairs, or a graph autoencoder (GAE): a two-layer GCN with dot products.
    epochs
        Train for at most this many epochs.
    output
        Save the model, refitted on all but the edges marked test, to this file.
    """

    name = "links"
    graph: Input
    _: KW_ONLY
    features: str | None = None
    features_node: str | None = None
    attribute: list[str] | None = None
    split: str | None = None
    model: Literal["pairs", "gcn"] = "pairs"
    epochs: int | None = None

    def estimator(self) -> "hl.LinkPredictor":
        return configure(hl.LinkPredictor(self.model), self.options, epochs=self.epochs)

    def read(self, model: "hl.LinkPredictor", task: "LinkTask") -> "Edges":
        from hoplearn.graph.names import key

        network = self.reading.graph(self.graph, columns={"split": [self.split]} if self.split else None)
        if self.split and key(self.split) not in map(key, network.columns.get("split", ())):
            raise InputError(f"there is no column {self.split!r} for --split.", file=self.graph)
        features = read_node_features(
            network, self.features, self.attribute, self.reading, node=self.features_node
        )
        return task.dataset(model, network, features)


@dataclass
class Evaluate(_Reading, commands.Evaluate):
    """Score a link predictor on edges that it has not seen, beside the baselines.

    Parameters
    ----------
    edges
        A table of true edges between its nodes. Default: the scores from training.
    """

    name = "links"
    edges: Input | None = None

    def read(self, model: "hl.LinkPredictor", task: "LinkTask") -> "Edges | None":
        return None if self.edges is None else task.dataset(model, self._read_pairs(self.edges, model))


@dataclass
class Predict(_Reading, commands.Predict):
    """Score the pairs in a file, or suggest new edges.

    Parameters
    ----------
    pairs
        A table with two ids in each row. Without it, new edges are suggested.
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
    features_node
        The column of ids in --features, by name or number.
    attribute
        Use this node attribute of --graph as a feature. May be repeated.
    """

    pairs: Input | None = None
    _: KW_ONLY
    node: Annotated[list[str] | None, Parameter(allow_leading_hyphen=True)] = None
    nodes: str | None = None
    k: Annotated[int, Parameter(name=("-k", "--top"))] = 10
    graph: str | None = None
    features: str | None = None
    features_node: str | None = None
    attribute: list[str] | None = None

    def answer(self, model: "hl.LinkPredictor") -> Answers:
        from hoplearn.io.id_columns import read_ids

        if sum(given is not None for given in (self.pairs, self.node, self.nodes)) > 1:
            raise InputError("Give only one of a file of pairs, --node and --nodes.")
        reading = self.reading
        network = None if self.graph is None else reading.graph(self.graph, side=True, columns=model.columns_)
        features = read_node_features(
            network, self.features, self.attribute, reading, fitted=model.inputs_, node=self.features_node
        )
        if self.pairs is not None:
            rows = self._read_pairs(self.pairs, model)
            rows["score"] = model.decision_function(rows, network, features)
        else:
            known = model.nodes_ if network is None else network.nodes
            sources = self.node if self.nodes is None else read_ids(self.nodes, known, **reading.options())
            rows = model.suggest(sources, self.k, network, features)
        return Answers(rows, chart("links:scores_histogram", rows))
