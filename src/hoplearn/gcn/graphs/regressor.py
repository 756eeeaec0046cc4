"""Predicting a number for each whole graph, with an interval."""

import math
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from hoplearn.core.notes import note
from hoplearn.core.report import Predictions
from hoplearn.evaluation.intervals import Intervals
from hoplearn.evaluation.metrics import r2
from hoplearn.evaluation.scaling import Standardizer
from hoplearn.evaluation.targets import Numbers, encode_numbers
from hoplearn.gcn.graphs.collection import as_graphs
from hoplearn.gcn.graphs.dataset import LabelledGraphs
from hoplearn.gcn.graphs.model import FOLDS, GraphModel, graph_ids

# The share of the values that intervals from this many errors hold has a standard deviation of 1.3 points.
_GRAPHS_TO_HOLD_OUT = 500
_FAR_SIZE = 1.25


class GraphRegressor(RegressorMixin, GraphModel[Numbers]):
    """Predict a number for each graph from its structure and the attributes of its nodes and edges.

    It has the members and the parameters of `GraphClassifier`. Both members also add up over a graph, so a
    number that grows with it, such as a molecule's weight, is predicted for larger graphs too.

    Attributes
    ----------
    weights_ : dict
        The weights of the network and the kernel in the stack.
    history_ : pandas.DataFrame
        The network's loss and validation score, by epoch.
    validation_score_ : float
        R² on the held-out graphs that chose epochs, weights and intervals, before the refit on all.

    Examples
    --------
    >>> import networkx as nx
    >>> graphs = [make(size) for size in range(5, 15) for make in (nx.cycle_graph, nx.complete_graph)]
    >>> model = GraphRegressor(epochs=5, random_state=0).fit(graphs, [len(one.edges) for one in graphs])
    >>> model.predict([nx.complete_graph(20)]).round().tolist()
    [190.0]
    """

    kind = "graph-regressor"
    _saved = ("standardizer_", "intervals_", "max_size_", *GraphModel._saved)

    def fit_graphs(self, train: LabelledGraphs[Numbers], validation: LabelledGraphs[Numbers] | None) -> Self:
        self.max_size_ = int(train.collection.sizes[train.rows].max())
        return super().fit_graphs(train, validation)

    def predict(self, graphs: object) -> np.ndarray:
        """Return each graph's value. It does not depend on the other graphs."""
        self._check_fitted()
        listed = as_graphs(graphs)
        if larger := sum(graph.n_nodes > _FAR_SIZE * self.max_size_ for graph in listed):
            note(
                f"Graphs far larger than the {self.max_size_:,} nodes of the largest in training, whose "
                f"intervals may be too narrow: {larger:,}."
            )
        return self._values(self._outputs(listed)).clip(self.intervals_.lowest)

    def predict_interval(self, graphs: object, coverage: float = 0.9) -> pd.DataFrame:
        """Return a table of ``value``, ``lower`` and ``upper``, which hold that share of the true values."""
        values = self.predict(graphs)
        return self.intervals_.around(values, coverage)

    def predictions(self, graphs: object) -> pd.DataFrame:
        """Return a table of ``id`` (the file, or a number from 1), ``value``, ``lower`` and ``upper``."""
        listed = as_graphs(graphs)
        values = self.predict(listed)
        table = self.intervals_.around(values) if self.intervals_.errors else pd.DataFrame({"value": values})
        table.insert(0, "id", pd.Index(graph_ids(listed)))
        return table

    def compare(self, test: LabelledGraphs[Numbers]) -> Predictions:
        own, no_edges = map(self._values, self._outputs_with_and_without_edges(test))
        mean = self._values(np.zeros((len(test), 1)))
        return Predictions(test.targets.values, own, {"mean": mean, "no edges": no_edges})

    def _targets(self, y: ArrayLike, n_graphs: int, fitted: bool) -> Numbers:
        return Numbers(encode_numbers(y, pd.RangeIndex(1, n_graphs + 1)))

    def _fit_targets(self, targets: Numbers) -> Numbers:
        self.standardizer_ = Standardizer.fit(targets.matrix())
        return Numbers(self.standardizer_.transform(targets.matrix()))

    def _n_folds(self, targets: Numbers) -> int:
        return math.ceil(FOLDS * _GRAPHS_TO_HOLD_OUT / len(targets))

    def _calibrate(self, truth: Numbers, outputs: np.ndarray) -> None:
        values, predicted = self._values(truth.matrix()), self._values(outputs)
        self.intervals_ = Intervals.fit(predicted, values)
        self.validation_score_ = r2(values, predicted) if len(truth) else math.nan

    def _values(self, outputs: np.ndarray) -> np.ndarray:
        return self.standardizer_.inverse_transform(outputs)[:, 0]
