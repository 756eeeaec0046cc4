"""The default link model, once trained: a multilayer perceptron (MLP) over the features of a pair."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hoplearn.core.packing import record
from hoplearn.evaluation.linear import LinearModel
from hoplearn.evaluation.scaling import Standardizer


@record("pair mlp")
@dataclass(frozen=True)
class PairMLP:
    """output(relu(hidden(scaler(pair features)))). `PairFeatures` describes the first three fields."""

    basis: np.ndarray | None
    directed: bool
    seed: int
    scaler: Standardizer
    hidden: LinearModel
    output: LinearModel

    def logits(self, rows: np.ndarray) -> np.ndarray:
        """Return the log-odds for rows of pair features."""
        hidden = self._first_layer.decision_function(rows)
        return self.output.decision_function(np.maximum(hidden, 0, out=hidden))[:, 0]

    @cached_property
    def _first_layer(self) -> LinearModel:
        """The scaler and the hidden layer as one product."""
        weights = self.hidden.coefficients * self.scaler.scales[:, None]
        intercepts = self.hidden.intercepts - self.scaler.centers @ weights
        return LinearModel(weights.astype(np.float32), intercepts.astype(np.float32))
