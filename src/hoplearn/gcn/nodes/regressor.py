"""Predicting a number for each node of a graph or a database, with an interval."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hoplearn.evaluation.features import FeaturesLike
from hoplearn.evaluation.intervals import Intervals
from hoplearn.evaluation.metrics import r2
from hoplearn.evaluation.scaling import Standardizer
from hoplearn.evaluation.targets import Numbers, Targets
from hoplearn.gcn.attributed import AttributedGraph
from hoplearn.gcn.nodes.joining import Given
from hoplearn.gcn.nodes.labels import LabelsLike
from hoplearn.gcn.nodes.model import NodeModel, id_columns
from hoplearn.gcn.nodes.reasons import Explainer


@dataclass(repr=False, eq=False)
class NodeRegressor(NodeModel):
    """Predict numbers from the nodes' features, their neighbours and the known values nearby.

    The stack, the parameters and the arguments of the methods are those of `NodeClassifier`, with a squared
    loss. The intervals come from the errors on validation labels.

    Attributes
    ----------
    nodes_, weights_, histories_, history_
        As for `NodeClassifier`.
    validation_score_ : float
        R². NaN with too few labels to hold any out.

    Examples
    --------
    >>> ring = pd.DataFrame({"source": range(60), "target": np.arange(1, 61) % 60})
    >>> heights = pd.Series(100 + 10 * np.sin(np.arange(60) * np.pi / 30))
    >>> model = NodeRegressor(random_state=0).fit(ring, heights.drop([15, 45]))
    >>> model.predict([15, 45]).round(-1).tolist()
    [110.0, 90.0]
    """

    kind = "node-regressor"
    target = Numbers
    _saved = (*NodeModel._saved, "scaler_", "intervals_")

    def predict(
        self, nodes: ArrayLike | None = None, graph: object = None, features: FeaturesLike | None = None
    ) -> np.ndarray:
        """Return each node's number, for the ids given or for all nodes in order."""
        joined = self._graph(graph, features)
        return self.values_of(self.outputs_in(joined, self._cases(joined, nodes)[1]))

    def predict_interval(
        self,
        nodes: ArrayLike | None = None,
        graph: object = None,
        features: FeaturesLike | None = None,
        coverage: float = 0.9,
    ) -> pd.DataFrame:
        """Return ``value``, ``lower`` and ``upper`` by id. The ends hold this share of the true values."""
        joined = self._graph(graph, features)
        ids, cases = self._cases(joined, nodes)
        return self.intervals_.around(self.values_of(self.outputs_in(joined, cases)), coverage).set_axis(ids)

    def score(self, labels: LabelsLike, graph: object = None, features: FeaturesLike | None = None) -> float:
        """Return R² on labels by id."""
        data = Given(graph, labels, features).for_scoring(self.known_labels())
        return r2(data.targets.values.ravel(), self.values_of(self.outputs_in(data.graph, data.cases)))

    def predictions(
        self,
        nodes: ArrayLike | None = None,
        graph: object = None,
        features: FeaturesLike | None = None,
        labelled: bool = True,
        reasons: int = 0,
    ) -> pd.DataFrame:
        """Return a table of ``id``, ``value``, ``lower`` and ``upper``. See `NodeClassifier.predictions`."""
        joined = self._graph(graph, features)
        ids, cases = self._cases(joined, nodes, labelled)
        values = self.values_of(self.outputs_in(joined, cases))
        found = self.intervals_.around(values) if self.intervals_.errors else pd.Series(values, name="value")
        table = id_columns(ids).join(found)
        if reasons:
            table["reasons"] = self.reason_column(joined, cases, reasons, only_for=False)
        return table

    def values_of(self, outputs: np.ndarray) -> np.ndarray:
        """Turn raw outputs into numbers in the labels' own unit."""
        return self.scaler_.inverse_transform(outputs).ravel().clip(self.intervals_.lowest)

    def as_learned(self, targets: Targets) -> Targets:
        return Numbers(self.scaler_.transform(targets.values).astype(np.float32))

    def _learn_targets(self, train: Targets, everything: Targets) -> Targets:
        self.scaler_ = Standardizer.fit(train.values)
        return self.as_learned(everything)

    def _calibrate(self, outputs: np.ndarray, truth: Targets) -> None:
        predicted, actual = (self.scaler_.inverse_transform(one).ravel() for one in (outputs, truth.values))
        self.intervals_ = Intervals.fit(predicted, actual)

    def _validation_score(self, outputs: np.ndarray, truth: Targets) -> float:
        return r2(truth.values, outputs)

    def _directions(self, outputs: np.ndarray) -> np.ndarray:
        return np.full(outputs.shape, 1 / self.scaler_.scales)

    def _explainer(self, graph: AttributedGraph) -> Explainer:
        return replace(super()._explainer(graph), scaler=self.scaler_)
