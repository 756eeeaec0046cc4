"""What the members of a node stack read, and the folds that weigh them."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from hoplearn.evaluation.dataset import Rows
from hoplearn.evaluation.keys import combine
from hoplearn.evaluation.splits import Split, stratified_folds
from hoplearn.evaluation.stack import Examples, Fit, Predictor, StackFit
from hoplearn.evaluation.targets import Classes, Multilabel
from hoplearn.gcn.attributed import AttributedGraph
from hoplearn.gcn.classes import stratified_sample
from hoplearn.gcn.nodes.labels import NodeLabels

_FOLDS = 5
_MIN_HELD_OUT = 5
_ENOUGH_HELD_OUT = 60
_MAX_HELD_OUT_CELLS = 500_000  # Nodes times classes.


@dataclass(frozen=True)
class Query:
    """A graph, the labels in it that a member may see, and the nodes to answer for (None: all)."""

    graph: AttributedGraph
    known: NodeLabels
    device: torch.device
    rows: Rows | None = None

    def select(self, per_node: np.ndarray) -> np.ndarray:
        """Return the rows of the nodes to answer for."""
        return per_node if self.rows is None else per_node[self.rows]


Nodes = Examples[Query, Classes]


def query(train: Nodes, rows: Rows | None = None) -> Query:
    """Ask about some nodes, with only the training labels in sight."""
    return replace(train.inputs, known=NodeLabels(train.rows, train.targets), rows=rows)


def validated(member: Predictor[Query], train: Nodes, validation: Nodes) -> Fit[Query]:
    """Return a fitted member with its outputs for the validation nodes."""
    if not len(validation):
        return Fit(member, np.empty((0, len(train.targets.classes)), np.float32))
    return Fit(member, member.decision_function(query(train, validation.rows)))


def examples_of(graph: AttributedGraph, labels: NodeLabels, device: torch.device) -> Nodes:
    """Return labels as the examples that estimators take."""
    return Examples(Query(graph, labels, device), labels.rows, labels.targets)


def validation_folds(labels: NodeLabels, seed: int, n_given: int = 0) -> list[Split]:
    """Hold out the last `n_given` labels, or else a fifth: several fifths in turn where one is too few."""
    targets = labels.targets
    if n_given:
        folds = [Split(*np.split(np.arange(len(targets)), [-n_given]))]
    else:
        folds = stratified_folds(combine(labels.rows), targets.strata(), _FOLDS, seed)
        totals = np.cumsum([0, *(len(fold.test) for fold in folds)])
        folds = folds[: np.searchsorted(totals, _ENOUGH_HELD_OUT)] if totals[-1] >= _MIN_HELD_OUT else []
    size = max(5000, _MAX_HELD_OUT_CELLS // len(targets.classes))  # More would not change a few weights.
    return [replace(fold, test=fold.test[stratified_sample(targets[fold.test], size)]) for fold in folds]


def threshold_of(fit: StackFit[Query, Classes]) -> float:
    """Return the probability from which a multilabel stack predicts a class."""
    truth = fit.held_out.targets
    if isinstance(truth, Multilabel) and len(truth):
        return truth.best_threshold(truth.link(fit.stacked_outputs()))
    return 0.5
