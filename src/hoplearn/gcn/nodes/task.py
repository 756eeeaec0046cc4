"""Node classification, beside the majority class, logistic regression and label propagation."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from hoplearn.core.errors import InputError
from hoplearn.core.notes import note
from hoplearn.core.report import Predictions, Report
from hoplearn.evaluation.comparison import ClassComparison, compare_classes
from hoplearn.evaluation.features import FeaturesLike
from hoplearn.evaluation.keys import is_known
from hoplearn.evaluation.splits import Split, stratified_folds
from hoplearn.evaluation.stack import Estimator, fit_stack
from hoplearn.evaluation.targets import Classes, decide
from hoplearn.evaluation.task import Task
from hoplearn.gcn.devices import running
from hoplearn.gcn.nodes.classifier import NodeClassifier, threshold_of
from hoplearn.gcn.nodes.dataset import LabelledNodes
from hoplearn.gcn.nodes.labels import LabelsLike
from hoplearn.gcn.nodes.simple import PropagationEstimator, RegressionEstimator

# With this many labels, those that validate are not missed, and scoring needs no refit before it.
_PLENTY = 5000


@dataclass(kw_only=True)
class NodeComparison(ClassComparison):
    """A comparison with the ids of its rows, if they are nodes of the model's own graph."""

    nodes: pd.Index | None = field(repr=False)


class NodeTask(Task[NodeClassifier, LabelledNodes]):
    """A fifth of each class is held out. The whole graph stays in sight, without those labels."""

    subject, unit = "Node classes", "nodes"

    def dataset(
        self,
        model: NodeClassifier,
        graph: object = None,
        labels: LabelsLike | None = None,
        features: FeaturesLike | None = None,
        validation: LabelsLike | None = None,
        split: pd.Series | dict | None = None,
    ) -> LabelledNodes:
        """Take the arguments of ``fit``, and a split by id. A fitted model also takes labels alone."""
        fitted = model.__sklearn_is_fitted__()
        if fitted and labels is None and isinstance(graph, LabelsLike):
            graph, labels = None, graph
        if labels is None:
            raise InputError("Give the labels: a Series or dict by node id, or the name of a node attribute.")
        if fitted and validation is not None:
            note("The validation labels are not scored.")
        if fitted:
            return model.known_labels().for_scoring(graph, labels, features, split)
        return LabelledNodes.for_training(graph, labels, features, validation, split, model.keep_copies)

    def split(self, data: LabelledNodes) -> list[Split]:
        splits = super().split(data)
        for at, split in enumerate(splits):
            if len(train := data.take(split.train)) >= _PLENTY:
                inner = stratified_folds(train.keys(), train.strata(), 8, self.seed)[0]
                splits[at] = Split(split.train[inner.train], split.test, split.train[inner.test])
        return splits

    def fit(
        self, model: NodeClassifier, train: LabelledNodes, validation: LabelledNodes | None
    ) -> NodeClassifier:
        return model.fit_nodes(train, validation)

    def refit(self, model: NodeClassifier, data: LabelledNodes) -> NodeClassifier:
        return model.refitted(data)

    def predict(self, model: NodeClassifier, test: LabelledNodes) -> Predictions:
        if _is_own_graph(model, test):
            test = replace(test, graph=model.graph_)
        validation = model.known_labels(validation=True).take(np.arange(-model.n_validation_, 0))
        if n_used := is_known(test.keys(), validation.keys()).sum():
            note(f"Scored nodes that were validation labels, and so may score a little higher: {n_used:,}.")
        majority = np.tile(model.known_labels().targets.shares(), (len(test), 1))
        regression = "spectral embedding" if model.graph_.encoder is None else "features alone"
        baselines = {
            "majority": _answer(model, test, majority, 0.5),
            regression: _baseline(RegressionEstimator(1, "features"), model, test),
            "label propagation": _baseline(PropagationEstimator(1), model, test),
        }
        own = _answer(model, test, model.probabilities_in(test.graph)[test.rows], model.threshold_)
        return Predictions(test.targets.values, own, baselines)

    def score(
        self, model: NodeClassifier, test: LabelledNodes, predictions: Predictions, title: str
    ) -> Report:
        report = compare_classes(title, predictions, test.targets, model.classes_)
        report.details.update(
            training_nodes=len(model.row_keys_), test_nodes=len(test), weights=model.weights_
        )
        nodes = test.graph.nodes[test.rows] if _is_own_graph(model, test) else None
        return NodeComparison(**vars(report), nodes=nodes)


def _is_own_graph(model: NodeClassifier, data: LabelledNodes) -> bool:
    """Tell whether this is the model's own graph, to which it may have added a spectral embedding."""
    own, given = model.graph_, data.graph
    return given.adjacency is own.adjacency and (given.encoder is None or given.features is own.features)


def _baseline(
    estimator: Estimator[LabelledNodes, Classes], model: NodeClassifier, test: LabelledNodes
) -> np.ndarray:
    """Return a baseline's answers. It too takes its settings from the validation labels or a fold."""
    has_settings = model.multilabel_ or isinstance(estimator, RegressionEstimator)
    labels = model.known_labels(validation=has_settings)
    folds = labels.folds(0, model.n_validation_)[:1] if has_settings else []
    with running(n_jobs=model.n_jobs):
        fit = fit_stack({"baseline": estimator}, labels.examples(), folds, refit=not model.n_validation_)
        logits = fit.stack.decision_function(model.known_labels().moved_to(test.graph))[test.rows]
    return _answer(model, test, labels.targets.link(logits), threshold_of(fit))


def _answer(
    model: NodeClassifier, test: LabelledNodes, probabilities: np.ndarray, threshold: float
) -> np.ndarray:
    aligned = test.targets.align(probabilities, model.classes_)
    return decide(aligned, threshold) if model.multilabel_ else aligned
