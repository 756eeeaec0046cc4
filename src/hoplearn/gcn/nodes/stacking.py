"""What the members of a node stack read, and the folds that weigh them."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from hoplearn.evaluation.dataset import Rows
from hoplearn.evaluation.keys import combine
from hoplearn.evaluation.splits import Split, stratified_folds
from hoplearn.evaluation.stack import Examples, Fit, Predictor
from hoplearn.evaluation.targets import Classes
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


def validation_folds(labels: NodeLabels, seed: int) -> list[Split]:
    """Hold out a fifth of the labels, or several fifths in turn where one is too few to judge by."""
    folds = stratified_folds(combine(labels.rows), labels.targets.strata(), _FOLDS, seed)
    totals = np.cumsum([0, *(len(fold.test) for fold in folds)])
    return folds[: np.searchsorted(totals, _ENOUGH_HELD_OUT)] if totals[-1] >= _MIN_HELD_OUT else []


def limited(fold: Split, labels: NodeLabels) -> Split:
    """Keep no more of a fold's held-out nodes than a few weights need."""
    size = max(5000, _MAX_HELD_OUT_CELLS // len(labels.targets.classes))
    return replace(fold, test=fold.test[stratified_sample(labels.targets[fold.test], size)])
