"""Regression, label propagation and an intercept: the baselines, and members of the default stack."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import scipy.sparse as sp
import torch
from scipy.special import logit

from hoplearn.core.packing import record
from hoplearn.core.products import multiply
from hoplearn.evaluation.linear import LinearModel, fit_linear
from hoplearn.evaluation.stack import Estimator, Fit, Predictor
from hoplearn.evaluation.targets import Classes, Multilabel, Targets
from hoplearn.gcn.attributed import default_hops
from hoplearn.gcn.nodes.dataset import LabelledNodes, Nodes, visible
from hoplearn.graph.operators import normalized_adjacency

_RESTART = 0.2


@record("node regression")
@dataclass(frozen=True)
class Regression:
    """A linear model on the graph's ``features`` or ``structure``. A refit keeps scikit-learn's `C`."""

    reads: Literal["features", "structure"]
    linear: LinearModel
    C: float

    def decision_function(self, known: LabelledNodes) -> np.ndarray:
        return self.linear.decision_function(getattr(known.graph, self.reads))[known.asked_rows]


@dataclass
class RegressionEstimator(Estimator[LabelledNodes, Targets]):
    """Logistic or ridge regression, with the penalty that does best on the validation nodes."""

    prior: float
    reads: Literal["features", "structure"]

    def fit(self, train: Nodes, validation: Nodes) -> Fit[LabelledNodes]:
        matrix = getattr(train.inputs.graph, self.reads)
        held_out = matrix[validation.rows]
        linear, C = fit_linear(
            matrix[train.rows], train.targets, (held_out, validation.targets) if len(validation) else None
        )
        return Fit(Regression(self.reads, linear, C), linear.decision_function(held_out))

    def refit(self, train: Nodes, folds: Sequence[Predictor[LabelledNodes]]) -> Regression:
        assert isinstance(folds[0], Regression)
        matrix = getattr(train.inputs.graph, self.reads)[train.rows]
        return Regression(self.reads, *fit_linear(matrix, train.targets, C=folds[0].C))


@record("label propagation")
@dataclass(frozen=True)
class LabelPropagation:
    """Label spreading (Zhou et al., 2004). A node that no label reaches gets the mean of the labels.

    Without `hops`, their number follows each graph's density.
    """

    hops: int | None

    def decision_function(self, known: LabelledNodes) -> np.ndarray:
        adjacency, targets = known.graph.undirected(), known.targets
        operator = normalized_adjacency(adjacency)
        operator.data *= 1 - _RESTART
        # The last column measures how much label arrives.
        seeds = np.column_stack([targets.matrix(), np.ones(len(targets), bool)])
        spread, spare = np.zeros((2, operator.shape[0], seeds.shape[1]), np.float32)
        spread[known.rows] = seeds
        for _ in range(self.hops or _hops(adjacency)):
            spread, spare = multiply(operator, spread, torch.get_num_threads(), out=spare), spread
            spread[known.rows] += seeds
        sums, mass = spread[known.asked_rows, :-1], spread[known.asked_rows, -1:]
        # Faint evidence leans on the classes' shares, and no class is ruled out.
        smoothing = 0.02 * mass + 1e-4
        if not isinstance(targets, Classes):
            return sums / (mass + smoothing)
        probabilities = smoothing * targets.shares()
        probabilities += sums
        probabilities /= mass + smoothing
        probabilities.clip(1e-7, 1 - 1e-6, out=probabilities)
        return (logit if isinstance(targets, Multilabel) else np.log)(probabilities, out=probabilities)


@record("intercept")
@dataclass(frozen=True)
class Intercept:
    """The same outputs for every node. With it, a stack can sharpen a rare class and keep its rate."""

    outputs: np.ndarray

    def decision_function(self, known: LabelledNodes) -> np.ndarray:
        return np.tile(self.outputs, (len(known.graph.nodes if known.asked is None else known.asked.rows), 1))


@dataclass
class PropagationEstimator(Estimator[LabelledNodes, Targets]):
    """Label propagation, which has nothing to learn."""

    prior: float

    def fit(self, train: Nodes, validation: Nodes) -> Fit[LabelledNodes]:
        member = LabelPropagation(_hops(train.inputs.graph.undirected()))
        if not len(validation):
            return Fit(member, np.empty((0, train.targets.width), np.float32))
        return Fit(member, member.decision_function(replace(visible(train), asked=visible(validation).cases)))


@dataclass
class InterceptEstimator(Estimator[LabelledNodes, Targets]):
    """The outputs that are best where nothing is known of a node."""

    prior: float

    def fit(self, train: Nodes, validation: Nodes) -> Fit[LabelledNodes]:
        member = Intercept(train.targets.constant())
        return Fit(member, member.decision_function(replace(visible(train), asked=visible(validation).cases)))


def _hops(adjacency: sp.csr_array) -> int:
    return default_hops(adjacency) + 2
