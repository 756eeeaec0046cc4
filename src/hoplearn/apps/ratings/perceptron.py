"""A trained perceptron as plain arrays, so that predicting needs no PyTorch."""

from dataclasses import dataclass

import numpy as np

from hoplearn.apps.ratings.features import Features
from hoplearn.core.packing import record
from hoplearn.evaluation.linear import LinearModel
from hoplearn.evaluation.scaling import Standardizer

#: Standardised inputs are clipped at this size.
MAX_INPUT = 5.0


@record("rating perceptron")
@dataclass(frozen=True)
class Perceptron:
    """The sum of the features `biases`, plus `weight` times a correction.

    The correction is SiLU(hidden(x)) @ output + skip(x), where x holds the standardised features `inputs`.
    """

    biases: list[str]
    weight: float
    inputs: list[str]
    standardizer: Standardizer
    hidden: LinearModel
    output: np.ndarray
    skip: LinearModel

    def predict(self, features: Features) -> np.ndarray:
        """Return each pair's rating, in standard units."""
        inputs = self.standardizer.transform(np.column_stack([features[name] for name in self.inputs]))
        inputs = inputs.clip(-MAX_INPUT, MAX_INPUT, out=inputs)
        half = self.hidden.decision_function(inputs)
        half /= 2
        activations = np.tanh(half)  # SiLU(2h) = h + h tanh(h), and NumPy's tanh is far quicker than expit.
        activations *= half
        activations += half
        correction = activations @ self.output + self.skip.decision_function(inputs)[:, 0]
        return sum(features[name] for name in self.biases) + self.weight * correction
