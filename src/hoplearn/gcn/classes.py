"""Subsets of class labels."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from hoplearn.evaluation.dataset import Rows
from hoplearn.evaluation.keys import combine
from hoplearn.evaluation.targets import Classes, Multilabel

Labels = TypeVar("Labels", bound=Classes)


def present_classes(targets: Labels) -> Labels:
    """Drop the classes that no row has, so that a model does not learn of the test rows' classes."""
    present = targets.counts() > 0
    values = (
        targets.values[:, present]
        if isinstance(targets, Multilabel)
        else (present.cumsum() - 1)[targets.values]
    )
    return replace(targets, values=values, classes=targets.classes[present])


def stratified_sample(targets: Classes, size: int) -> Rows:
    """Return at most `size` positions, with the classes in proportion."""
    positions = np.arange(len(targets))
    if len(positions) <= size:
        return positions
    order = np.lexsort((combine(positions), np.asarray(targets.strata())))
    return np.sort(order[np.linspace(0, len(order) - 1, size).astype(np.intp)])
