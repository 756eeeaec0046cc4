"""The members of a rating completer's stack: the biases, and a perceptron that corrects them."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from hoplearn.apps.ratings.features import Features
from hoplearn.core.packing import record
from hoplearn.evaluation.linear import LinearModel
from hoplearn.evaluation.scaling import Standardizer

#: Standardised inputs are clipped at this size.
MAX_INPUT = 5.0

_PLAIN = ("biases", "profiles", "factors", "popularity")
_FROM_RATING_GRAPHS = ("similar items' bias", "coarse SVD", "SVD", "shared raters kNN", "residual kNN")


def part_inputs(features: Features, has_side_graphs: bool) -> dict[str, Collection[str]]:
    """Return the features that the model reads, and those of each ablation that reports show."""
    parts: dict[str, Collection[str]] = {"model": list(features)}
    if has_side_graphs:
        parts["without the side graphs"] = _PLAIN + _FROM_RATING_GRAPHS
    return parts | {"without any graph": _PLAIN}


@record("rating biases")
@dataclass(frozen=True)
class Biases:
    """The sum of some features."""

    inputs: list[str]

    def decision_function(self, features: Features) -> np.ndarray:
        return np.sum([features[name] for name in self.inputs], axis=0)


@record("rating perceptron")
@dataclass(frozen=True)
class Perceptron:
    """SiLU(hidden(x)) @ output + skip(x), where x holds the standardised features that `inputs` names."""

    inputs: list[str]
    standardizer: Standardizer
    hidden: LinearModel
    output: np.ndarray
    skip: LinearModel

    def decision_function(self, features: Features) -> np.ndarray:
        inputs = self.standardizer.transform(np.column_stack([features[name] for name in self.inputs]))
        inputs = inputs.clip(-MAX_INPUT, MAX_INPUT, out=inputs)
        half = self.hidden.decision_function(inputs)
        half /= 2
        activations = np.tanh(half)  # SiLU(2h) = h + h tanh(h), and NumPy's tanh is far quicker than expit.
        activations *= half
        activations += half
        return activations @ self.output + self.skip.decision_function(inputs)[:, 0]
