"""The commands' arguments for link prediction."""

from dataclasses import KW_ONLY, dataclass, field, replace
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

import hoplearn as hl
from hoplearn.cli import commands
from hoplearn.cli.commands import Answers
from hoplearn.cli.node_features import NodeFeatures
from hoplearn.cli.options import Column, File, Ids, Input, Setting
from hoplearn.cli.printing import chart
from hoplearn.cli.reading import GraphReading
from hoplearn.cli.settings import configure
from hoplearn.core.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from hoplearn.evaluation.edges import Edges
    from hoplearn.evaluation.features import FeaturesLike
    from hoplearn.gcn.links.events import Events
    from hoplearn.gcn.links.task import LinkTask
    from hoplearn.graph.kinds import Kinds


@dataclass(kw_only=True)
class _Reading:
    reading: GraphReading = field(default_factory=GraphReading)

    def _read_pairs(self, path: str, model: "hl.LinkPredictor") -> "pd.DataFrame":
        from hoplearn.io.graphs import read_pairs

        reading = self.reading
        return read_pairs(
            path, source=reading.source, target=reading.target, columns=model.columns_, **reading.options()
        )

    def _read_like(self, path: str, model: "hl.LinkPredictor", side: bool) -> "hl.Graph":
        """Read further edges as those of training were. A few rows need not show their kinds."""
        reading = replace(self.reading, two_mode=bool(getattr(model.inputs_, "kinds", None)))
        return reading.graph(path, side=side, columns=model.columns_)


@dataclass(kw_only=True)
class _Scoring(_Reading):
    """
    Parameters
    ----------
    k
        Score the top N suggestions for each node.
    """

    k: Annotated[int, Parameter(name=("--top", "-k"))] = 20

    def task_settings(self) -> dict[str, object]:
        return {"k": self.k}


@dataclass
class Train(NodeFeatures, _Scoring, commands.Train):
    """Recommend items from a log of purchases or clicks, or predict the missing or next edges of a graph.

    Parameters
    ----------
    graph
        A table of user, item and optional time, a graph file, "-" for standard input, or a dataset's name.
    features
        A table of the features of nodes, items or users, or a matrix (mtx, npz, npy) for the ids 0 to n-1.
    user_graph
        A graph of users, such as who is friends with whom.
    item_graph
        A graph of items, such as one that links similar items.
    repeats
        Also suggest items that the user already has.
    split
        The column that marks each edge as train or test. Give its name, not its number.
    model
        pairs is an MLP on features of node pairs. gcn is a graph autoencoder (GAE).
    epochs
        The max number of epochs.
    output
        Save the model to this file. It is first refitted on all edges, except any that are marked test.
    """

    name = "links"
    graph: Input
    _: KW_ONLY
    user_graph: File = None
    item_graph: File = None
    repeats: bool = False
    split: Column = None
    model: Setting[Literal["pairs", "gcn"]] = "pairs"
    epochs: Setting[int | None] = None

    def estimator(self) -> "hl.LinkPredictor":
        return configure(hl.LinkPredictor(self.model, repeats=self.repeats), self.options, epochs=self.epochs)

    def read(self, model: "hl.LinkPredictor", task: "LinkTask") -> "Edges | Events":
        from hoplearn.graph.names import key

        network = self.reading.graph(self.graph, columns={"split": [self.split]} if self.split else None)
        if self.split and key(self.split) not in map(key, network.columns.get("split", ())):
            raise InputError(f"there is no column {self.split!r} for --split.", file=self.graph)
        if network.kinds is None or self.features is None:
            features = self.node_features(network)
        else:
            features = _kind_features(self.features, network.kinds, self.features_node, self.reading)
        plain = GraphReading(encoding=self.reading.encoding, time="none", two_mode=False)
        users, items = (path and plain.graph(path) for path in (self.user_graph, self.item_graph))
        return task.dataset(model, network, features, user_graph=users, item_graph=items)


@dataclass
class Evaluate(_Scoring, commands.Evaluate):
    """Score a link predictor and its baselines on edges that it has not seen.

    Parameters
    ----------
    edges
        A table of true edges between its nodes. With no input, the scores from training are shown.
    """

    name = "links"
    unused = "--cluster --two-mode"
    edges: Input | None = None

    def read(self, model: "hl.LinkPredictor", task: "LinkTask") -> "Edges | Events | None":
        from hoplearn.evaluation.top_k import DEFAULT_K, require_scores_at

        if self.edges is None:
            if self.k != DEFAULT_K:
                require_scores_at(self.k, model.report_)
            return None
        if model.sizes_ is None:
            return task.dataset(model, self._read_pairs(self.edges, model))
        return task.dataset(model, self._read_like(self.edges, model, side=False))


@dataclass
class Predict(NodeFeatures, _Reading, commands.Predict):
    """Score the pairs in a file, suggest items or new edges, or find similar items.

    Parameters
    ----------
    pairs
        A table with two ids in each row. Without it, new edges are suggested.
    node
        Suggest for this user or node. May be repeated. Default: for every node.
    nodes
        Suggest edges for the ids in this file.
    taken
        Suggest for a new user who has this item. May be repeated, from oldest to newest.
    similar
        Find the items or nodes that are similar to this one. May be repeated.
    repeats
        Whether to suggest items that the user already has. Default: as in training.
    allow
        Suggest only the ids in this file.
    exclude
        Suggest none of the ids in this file.
    k
        The number of suggestions for each node.
    graph
        New rows or edges to add to the model's graph, such as those of new users, or a whole new graph.
    features
        Features of new or changed nodes.
    attribute
        Use this node attribute of --graph as a feature. May be repeated.
    """

    unused = "--cluster --two-mode"
    pairs: Input | None = None
    _: KW_ONLY
    node: Ids = None
    nodes: File = None
    taken: Ids = None
    similar: Ids = None
    repeats: Annotated[bool | None, Parameter(negative="--no-repeats")] = None
    allow: File = None
    exclude: File = None
    k: Annotated[int, Parameter(name=("--top", "-k"))] = 10
    graph: File = None

    def answer(self, model: "hl.LinkPredictor") -> Answers:
        from hoplearn.io.id_columns import read_ids

        questions = self.pairs, self.node, self.nodes, self.taken, self.similar
        if sum(given is not None for given in questions) > 1:
            raise InputError("Give only one of a file of pairs, --node, --nodes, --taken and --similar.")
        if (self.taken or self.similar) and (self.graph or self.features or self.attribute):
            raise InputError(
                "--taken and --similar use the saved model alone. Leave out --graph and the features."
            )
        if self.pairs is not None and (self.allow or self.exclude):
            raise InputError("--allow and --exclude apply to suggestions, and not to a file of pairs.")
        reading, network = self.reading, self._read_like(self.graph, model, side=True) if self.graph else None
        features = self._read_features(model, network)
        allowed, excluded = (
            path and read_ids(path, model.targets_, **reading.side_options())
            for path in (self.allow, self.exclude)
        )
        if self.pairs is not None:
            rows = self._read_pairs(self.pairs, model)
            rows["score"] = model.decision_function(rows, network, features)
        elif self.similar:
            rows = model.similar(self.similar, self.k, allowed=allowed, excluded=excluded)
        elif self.taken:
            rows = model.suggest_from(
                self.taken, self.k, repeats=self.repeats, allowed=allowed, excluded=excluded
            )
        else:
            known = model.nodes_ if network is None or network.kinds else network.nodes
            sources = self.node if self.nodes is None else read_ids(self.nodes, known, **reading.options())
            rows = model.suggest(
                sources, self.k, network, features, repeats=self.repeats, allowed=allowed, excluded=excluded
            )
        return Answers(rows, chart("links:scores_histogram", rows))

    def _read_features(self, model: "hl.LinkPredictor", network: "hl.Graph | None") -> "FeaturesLike | None":
        sides = getattr(model.inputs_, "sides", [model.inputs_])
        fitted = next((side for side in sides if side.encoder is not None), sides[-1])
        return self.node_features(None if network is None or network.kinds else network, fitted)


def _kind_features(path: str, kinds: "Kinds", node: str | None, reading: GraphReading) -> "FeaturesLike":
    """Read the features of one kind of node. The name of their column of ids may be what tells which."""
    from hoplearn.io.id_columns import id_column
    from hoplearn.io.tables import read_table

    ids, options = kinds.ids.unique(), reading.side_options()
    features = hl.read_features(path, ids, node=node, exclude=(), **options)
    if not hasattr(features, "rename_axis"):
        return features
    options.setdefault("assume_header", True)
    table = read_table(path, ids=ids, **options)
    return features.rename_axis(table.names[id_column(table, ids) if node is None else table.column(node)])
