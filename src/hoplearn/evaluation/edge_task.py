"""What link prediction and embeddings share: telling held-out edges from random non-edges."""

from abc import abstractmethod
from collections.abc import Iterable, Sized
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hoplearn.core.errors import InputError
from hoplearn.core.notes import note
from hoplearn.core.report import Predictions, Report
from hoplearn.core.wording import count, examples
from hoplearn.evaluation.comparison import compare
from hoplearn.evaluation.dataset import as_marks
from hoplearn.evaluation.edges import Edges, LabelledPairs, pair_matrix
from hoplearn.evaluation.features import FeaturesLike
from hoplearn.evaluation.keys import Keys
from hoplearn.evaluation.metrics import AVERAGE_PRECISION, ROC_AUC
from hoplearn.evaluation.splits import Split
from hoplearn.evaluation.task import M, Task
from hoplearn.graph.conversion import as_graph, is_matrix
from hoplearn.graph.graph import Graph
from hoplearn.graph.ids import as_ids, locate
from hoplearn.graph.kinds import Kinds
from hoplearn.io.graphs import read_pairs
from hoplearn.io.schema import Names

_TEST_SHARE = 0.1
_MAX_TEST_EDGES = 50_000
_MAX_SCORED_EDGES = 200_000  # With this many, the AUC is already within about 0.001.


class EdgeTask(Task[M, Edges]):
    """A tenth of the edges (50,000 at most) is held out, and scored against as many non-edges."""

    unit = "edges"

    @abstractmethod
    def known_graph(self, model: M) -> Graph:
        """Return the nodes and edges that a model was fitted on."""

    @abstractmethod
    def predict_pairs(self, model: M, test: LabelledPairs) -> Predictions:
        """Score pairs of positions in `known_graph`, by the model and by the baselines."""

    def dataset(
        self, model: M, graph: object, features: FeaturesLike | None = None, split: ArrayLike | None = None
    ) -> Edges:
        """Return a graph's edges. For a fitted model, `graph` may also be a list or table of pairs of ids.

        `split` marks the rows of a DataFrame of edges, as a column of that name does.
        """
        if not model.__sklearn_is_fitted__():
            return replace(marked_edges(marked_graph(graph, split)), features=features)
        if split is not None:
            raise InputError("A fitted model takes no split of edges. Give it only the edges to score.")
        if features is not None:
            note("The features are not used, as edges are scored between the nodes that the model knows.")
        return _edges_among(self.known_graph(model), graph, model.columns_)

    def split(self, data: Edges) -> list[Split]:
        return super().split(data) if self.folds else [data.hold_out(_TEST_SHARE, _MAX_TEST_EDGES, self.seed)]

    def trained_keys(self, model: M) -> Keys:
        return Edges.of(self.known_graph(model)).keys()

    def predict(self, model: M, test: Edges) -> Predictions:
        if len(test) > _MAX_SCORED_EDGES:
            note(f"The scores are from a random {_MAX_SCORED_EDGES:,} of these {len(test):,} edges.")
            test = test.take(test.sample(_MAX_SCORED_EDGES, self.seed))
        pairs, is_edge = test.with_non_edges(self.seed)
        positions = locate(self.known_graph(model).nodes, test.graph.nodes[pairs.ravel()])
        return self.predict_pairs(model, LabelledPairs(positions.reshape(-1, 2), is_edge))

    def score(self, model: M, test: Edges, predictions: Predictions, title: str) -> Report:
        title += f" against {np.sum(~predictions.truth):,} non-edges"
        report = compare(title, predictions, [ROC_AUC, AVERAGE_PRECISION])
        report.details["test_edges"] = int(predictions.truth.sum())
        return report


def pair_ends(pairs: object, columns: Names) -> tuple[pd.Index, pd.Index]:
    """Return the first and the second ids of a DataFrame, an array or a list with two ids in each row."""
    if isinstance(pairs, np.ndarray) and pairs.shape[1:] == (2,):
        return as_ids(pairs[:, 0]), as_ids(pairs[:, 1])
    if isinstance(pairs, pd.DataFrame):
        if pairs.empty:
            return as_ids([]), as_ids([])
        table = read_pairs(pairs, columns=columns)
        return as_ids(table["source"]), as_ids(table["target"])
    rows: list = list(pairs) if isinstance(pairs, Iterable) else [pairs]
    if any(isinstance(row, str) or not isinstance(row, Sized) or len(row) != 2 for row in rows):
        raise InputError("pairs must have two node ids in each row, such as [('a', 'b'), ('a', 'c')].")
    return as_ids([first for first, _ in rows]), as_ids([second for _, second in rows])


def note_unseen(is_seen: np.ndarray) -> None:
    """Note the edges that cannot be scored, as the model does not know both their ends."""
    if not is_seen.all():
        note(f"Left out {np.sum(~is_seen):,} of {len(is_seen):,} edges, which have an unseen node.")


def marked_graph(given: object, split: ArrayLike | None) -> Graph:
    """Return a graph, with `split` in the place of a DataFrame's column of that name."""
    if split is None:
        return as_graph(given)
    if not isinstance(given, pd.DataFrame) or is_matrix(given):
        raise InputError(
            "A graph's edges have no order, so split cannot mark them. Give a DataFrame of edges, or read "
            "the graph from a table with a column named split."
        )
    named = given.rename(columns={0: "source", 1: "target", 2: "weight"})
    return as_graph(named.assign(split=as_marks(split, len(named))))


def marked_edges(graph: Graph) -> Edges:
    """Return a graph's edges with the user's split."""
    edges = Edges.of(graph)
    if graph.log is None or graph.log.marks is None:
        return edges
    listed = edges.node_keys[graph.log.ends].sum(axis=0)
    return replace(edges, marks=strictest_marks(edges.keys(), listed, graph.log.marks))


def strictest_marks(keys: Keys, listed: Keys, marks: np.ndarray) -> np.ndarray:
    """Return a mark for each key, from those of the `listed` keys. Of several, the most guarded counts."""
    strictest, n_marks = np.full(len(keys), "none", object), np.zeros(len(keys))
    for mark in ("train", "validation", "test"):
        rows = pd.Index(keys).isin(listed[marks == mark])
        strictest[rows] = mark
        n_marks += rows
    if n_mixed := len(pd.unique(keys[n_marks > 1])):
        note(f"Pairs in several parts of the split, taken as test, or else as validation: {n_mixed:,}.")
    return strictest.astype(str)


def lists_pairs(given: object) -> bool:
    """Tell pairs of ids from a graph, which may come as an adjacency matrix."""
    if isinstance(given, np.ndarray | pd.DataFrame) and given.shape[1:] == (2,):
        return True
    return not is_matrix(given) if isinstance(given, pd.DataFrame) else isinstance(given, list | tuple)


def locate_nodes(nodes: pd.Index, kinds: Kinds | None, graph: Graph) -> np.ndarray:
    """Return the position of each of a graph's nodes among a model's, or -1."""
    return locate(nodes, graph.nodes) if kinds is None or graph.kinds is None else kinds.find(graph.kinds)


def _edges_among(known: Graph, given: object, columns: Names) -> Edges:
    """Return the given edges that join two nodes of the known graph, within the union of both."""
    if lists_pairs(given):
        kinds, ends = known.kinds, enumerate(pair_ends(given, columns))
        pairs = np.column_stack(
            [kinds.locate(ids, side) if kinds else locate(known.nodes, ids) for side, ids in ends]
        )
        directed = True
    else:
        graph = as_graph(given)
        if known.directed and not graph.directed:
            raise InputError(
                "The model's graph is directed, and this one is not. Read it with directed=True."
            )
        pairs = locate_nodes(known.nodes, known.kinds, graph)[np.column_stack(graph.edge_arrays()[:2])]
        directed = graph.directed
    is_seen = pairs.min(axis=1) >= 0
    located = pairs[is_seen]
    if not len(located):
        raise InputError(
            f"No edge joins two of the model's nodes, whose ids look like {examples(known.nodes[:3])}."
        )
    note_unseen(is_seen)
    matrix = pair_matrix(located, known.n_nodes)
    edges = Edges.of(Graph.trusted(matrix if directed else matrix + matrix.T, known.nodes, directed))
    if repeats := len(located) - len(edges):
        note(f"Left out {count(repeats, 'repeated edge or self-loop', 'repeated edges or self-loops')}.")
    union = Graph.trusted(known.adjacency + matrix, known.nodes, directed=True)
    union.kinds = known.kinds
    return replace(edges, graph=union)
