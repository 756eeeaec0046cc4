"""Node classes and numbers, beside a constant, the features alone, trees on them, and label propagation."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from hoplearn.core.errors import InputError, check_number
from hoplearn.core.notes import note
from hoplearn.core.report import LeadingCases, Predictions, Report
from hoplearn.evaluation.comparison import ClassComparison, compare_classes, compare_numbers
from hoplearn.evaluation.features import FeaturesLike
from hoplearn.evaluation.keys import is_known
from hoplearn.evaluation.leading import class_cases, number_cases
from hoplearn.evaluation.ranking import DEFAULT_BUDGET
from hoplearn.evaluation.splits import Split, folds_in_time, stratified_folds
from hoplearn.evaluation.stack import fit_stack
from hoplearn.evaluation.targets import Classes, decide
from hoplearn.evaluation.task import Task
from hoplearn.gcn.attributed import AttributedGraph
from hoplearn.gcn.devices import running
from hoplearn.gcn.nodes import members
from hoplearn.gcn.nodes.classifier import NodeClassifier, threshold_of
from hoplearn.gcn.nodes.dataset import LabelledNodes
from hoplearn.gcn.nodes.joining import Given
from hoplearn.gcn.nodes.labels import LabelsLike
from hoplearn.gcn.nodes.model import NodeModel
from hoplearn.gcn.nodes.regressor import NodeRegressor
from hoplearn.gcn.nodes.simple import PropagationEstimator

# With this many labels, those that validate are not missed, and scoring needs no refit before it.
_PLENTY = 5000


@dataclass(kw_only=True)
class NodeComparison(ClassComparison):
    """A comparison with the rows that were scored."""

    test: LabelledNodes = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class NodeTask(Task[NodeModel, LabelledNodes]):
    """A fifth of each class is held out or, with times, the latest fifth. The graph stays in sight.

    Attributes
    ----------
    budget
        With a rare class, the share of the nodes that reviewers can look at.
    """

    subject, unit = "Node classes", "nodes"

    budget: float = DEFAULT_BUDGET

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("budget", self.budget, above=0, below=1)

    def dataset(
        self,
        model: NodeModel,
        graph: object = None,
        labels: LabelsLike | None = None,
        features: FeaturesLike | None = None,
        validation: LabelsLike | None = None,
        split: pd.Series | dict | None = None,
        table: str | None = None,
    ) -> LabelledNodes:
        """Take the arguments of ``fit``, and a split by id. A fitted model also takes labels alone."""
        fitted = model.__sklearn_is_fitted__()
        if fitted and labels is None and isinstance(graph, LabelsLike):
            graph, labels = None, graph
        if labels is None:
            raise InputError("Give the labels: a Series or dict by node id, or the name of a node attribute.")
        if fitted and validation is not None:
            note("The validation labels are not scored.")
        given = Given(graph, labels, features, validation, table, split)
        if fitted:
            return given.for_scoring(model.known_labels())
        return given.for_training(model.target, model.keep_copies)

    def split(self, data: LabelledNodes) -> list[Split]:
        if data.times is not None and self.splits_by_time(data):
            return folds_in_time(data.times, 1 / max(self.parts, (self.folds or 0) + 1), self.folds or 1)
        if data.times is not None:
            note("All the labels have one time, so the held-out ones are a random fifth, and not later ones.")
        splits = super().split(data)
        if data.is_rare and self.folds is None:  # With under five of a class, not every fifth has one.
            fifths = stratified_folds(data.keys(), data.strata(), self.parts, self.seed)
            splits = [max(fifths, key=lambda one: len(np.unique(data.targets.values[one.test])))]
        for at, split in enumerate(splits):
            if (train := data.take(split.train)).evidence >= _PLENTY:
                inner = stratified_folds(train.keys(), train.strata(), 8, self.seed)[0]
                splits[at] = Split(split.train[inner.train], split.test, split.train[inner.test])
        return splits

    def fit(self, model: NodeModel, train: LabelledNodes, validation: LabelledNodes | None) -> NodeModel:
        return model.fit_nodes(train, validation)

    def refit(self, model: NodeModel, data: LabelledNodes) -> NodeModel:
        return model.refitted(data)

    def predict(self, model: NodeModel, test: LabelledNodes) -> Predictions:
        test = _in_own_graph(model, test)
        _note_overlap(model, test)
        known = model.known_labels()
        constant = np.tile(known.targets.constant(), (len(test), 1))
        simplest = "mean" if isinstance(model, NodeRegressor) else "majority"
        baselines = {simplest: _answer(model, test, constant, 0.5)}
        baselines |= {name: _baseline(one, model, test) for name, one in members.baselines(known).items()}
        own = _answer(model, test, model.outputs_in(test.graph, test.cases, once=True), None)
        truth = test.targets.values
        return Predictions(truth.ravel() if isinstance(model, NodeRegressor) else truth, own, baselines)

    def score(self, model: NodeModel, test: LabelledNodes, predictions: Predictions, title: str) -> Report:
        details = {"training_nodes": len(model.row_keys_), "test_nodes": len(test), "weights": model.weights_}
        if test.times is not None and np.isfinite(start := test.times.min()):
            since = _time(test.graph, start)
            note(f"The scored rows are from {since} on. Each was predicted from earlier rows only.")
        if isinstance(model, NodeRegressor):
            title = title.replace(self.subject, "Node values")
            report = compare_numbers(title, predictions, model.intervals_)
            report.details |= details
            return report
        assert isinstance(model, NodeClassifier) and isinstance(test.targets, Classes)
        metrics = model.metrics(test.targets, self.budget)
        classes = compare_classes(title, predictions, test.targets, model.classes_, metrics)
        classes.details |= details
        if model.common_ is not None:
            classes.details |= {"budget": self.budget, "threshold": model.threshold_}
            n_rare = np.count_nonzero(predictions.truth != model.common_)
            note(
                f"Held-out nodes of a rare class: {n_rare:,}. The review budget is the top {self.budget:.1%}."
            )
        return NodeComparison(**vars(classes), test=_in_own_graph(model, test))

    def splits_by_time(self, data: LabelledNodes) -> bool:
        return data.times is not None and data.times.min() < data.times.max()

    def leading_cases(self, model: NodeModel, test: LabelledNodes, predictions: Predictions) -> LeadingCases:
        if is_class := isinstance(model, NodeClassifier):
            assert isinstance(test.targets, Classes)
            chosen = None if model.multilabel_ else model.decide(predictions.model).argmax(axis=1)
            caption, table = class_cases(predictions, test.targets.classes, self.unit, chosen, model.common_)
        else:
            caption, table = number_cases(predictions, self.unit)
        shown = _in_own_graph(model, test).take(table.index.to_numpy())
        graph = shown.graph
        if shown.times is not None:
            table.insert(0, "time", [_time(graph, time) for time in shown.times])
        table.insert(0, "id", graph.nodes[shown.rows])
        reasons = model.reason_column(graph, shown.cases, len(shown), only_for=is_class)
        table["reasons"] = [text.split("; ") if text else [] for text in reasons]
        return LeadingCases(f"{caption} The reasons say what moved each score most.", table)


def _time(graph: AttributedGraph, time: float) -> str:
    if graph.typed.has_dates and np.isfinite(time):
        return str(pd.Timestamp(time, unit="s").round("s")).removesuffix(" 00:00:00")
    return f"step {time:g}"


def _in_own_graph(model: NodeModel, data: LabelledNodes) -> LabelledNodes:
    """If the labels are in the model's graph, use its copy, which may have a spectral embedding too."""
    own, given = model.graph_, data.graph
    is_own = given.adjacency is own.adjacency and (given.encoder is None or given.features is own.features)
    return replace(data, graph=own) if is_own else data


def _note_overlap(model: NodeModel, test: LabelledNodes) -> None:
    labels = model.known_labels(validation=True)
    if n_used := is_known(test.keys(), labels.take(np.arange(-model.n_validation_, 0)).keys()).sum():
        note(f"Scored nodes that were validation labels, and so may score a little higher: {n_used:,}.")
    n_early = 0 if test.times is None else np.count_nonzero(test.times < np.max(np.asarray(labels.times)))
    if n_early:
        note(f"Scored rows that are older than some training labels, and so may score too high: {n_early:,}.")


def _baseline(estimator: members.NodeEstimator, model: NodeModel, test: LabelledNodes) -> np.ndarray:
    """Return a baseline's answers. It too takes its settings from the validation labels or a fold."""
    has_settings = getattr(model, "multilabel_", False) or not isinstance(estimator, PropagationEstimator)
    labels = model.known_labels(validation=has_settings)
    folds = labels.folds(0, model.n_validation_)[:1] if has_settings else []
    with running(n_jobs=model.n_jobs, seed=0):
        fit = fit_stack({"baseline": estimator}, labels.examples(), folds, refit=not model.n_validation_)
        known = model.known_labels().moved_to(test.graph)
        outputs = fit.stack.decision_function(replace(known, asked=test.cases))
    return _answer(model, test, outputs, threshold_of(fit.stacked_outputs(), fit.held_out.targets))


def _answer(
    model: NodeModel, test: LabelledNodes, outputs: np.ndarray, threshold: float | None
) -> np.ndarray:
    """Turn raw outputs into what the metrics take. Without a `threshold`, the model's own applies."""
    if isinstance(model, NodeRegressor):
        return model.values_of(outputs)
    assert isinstance(model, NodeClassifier) and isinstance(test.targets, Classes)
    aligned = test.targets.align(model.targets_.link(outputs), model.classes_)
    return decide(aligned, threshold or model.threshold_) if model.multilabel_ else aligned
