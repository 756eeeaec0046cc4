"""What a link model learns from, and what it gives back."""

from dataclasses import dataclass
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np
import torch

from hoplearn.evaluation.edges import Edges, LabelledPairs
from hoplearn.gcn.attributed import AttributedGraph
from hoplearn.gcn.training import History

Network_co = TypeVar("Network_co", covariant=True)


@dataclass(frozen=True)
class Training:
    """A graph and its edges, both without the validation edges. `settings` overrides a model's schedule."""

    graph: AttributedGraph
    edges: Edges
    validation: LabelledPairs
    hidden: int
    settings: object
    seed: int
    device: torch.device
    verbose: bool


class Fitted(NamedTuple, Generic[Network_co]):
    """A trained model, its learning curves, and its ROC AUC on the validation pairs."""

    network: Network_co
    history: History
    validation_score: float


class Scorer(Protocol):
    """A trained model applied to one graph. `vectors` has a row per node, for pictures."""

    vectors: np.ndarray

    def score(self, pairs: np.ndarray) -> np.ndarray:
        """Return the log-odds of each pair of positions."""

    def candidates(self, node: int, count: int) -> np.ndarray:
        """Return the nodes that are worth scoring for `count` suggestions to one node."""
