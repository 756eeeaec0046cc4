"""Classes or numbers for whole graphs, beside a constant and the same node attributes with no edges."""

from dataclasses import dataclass

import pandas as pd
from numpy.typing import ArrayLike

from hoplearn.core.errors import check_number
from hoplearn.core.notes import note
from hoplearn.core.report import LeadingCases, Predictions, Report
from hoplearn.evaluation.comparison import compare_classes, compare_numbers
from hoplearn.evaluation.leading import class_cases, number_cases
from hoplearn.evaluation.ranking import DEFAULT_BUDGET
from hoplearn.evaluation.task import Task
from hoplearn.gcn.graphs.classifier import GraphClassifier
from hoplearn.gcn.graphs.dataset import LabelledGraphs
from hoplearn.gcn.graphs.regressor import GraphRegressor
from hoplearn.graph.ids import locate

GraphEstimator = GraphClassifier | GraphRegressor


@dataclass(frozen=True, kw_only=True)
class GraphTask(Task[GraphEstimator, LabelledGraphs]):
    """A fifth of the graphs is held out, evenly from each class, with isomorphic graphs kept together.

    Attributes
    ----------
    budget
        With a rare class, the share of the graphs that can be reviewed.
    """

    subject, unit = "Graph labels", "graphs"

    budget: float = DEFAULT_BUDGET

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("budget", self.budget, above=0, at_most=1)

    def dataset(
        self, model: GraphEstimator, graphs: object, y: ArrayLike, split: ArrayLike | None = None
    ) -> LabelledGraphs:
        return model.labelled(graphs, y, split, fitted=model.__sklearn_is_fitted__())

    def fit(
        self, model: GraphEstimator, train: LabelledGraphs, validation: LabelledGraphs | None
    ) -> GraphEstimator:
        return model.fit_graphs(train, validation)

    def predict(self, model: GraphEstimator, test: LabelledGraphs) -> Predictions:
        if not len(model.row_keys_):
            note("This model cannot recognise its training graphs. Any that are here inflate the scores.")
        return model.compare(test)

    def score(
        self, model: GraphEstimator, test: LabelledGraphs, predictions: Predictions, title: str
    ) -> Report:
        if isinstance(model, GraphRegressor):
            report = compare_numbers(title, predictions, model.intervals_)
        else:
            majority = int(locate(pd.Index(test.targets.classes), model.classes_)[model.majority_])
            metrics = test.targets.metrics_for(None if model.threshold_ is None else majority, self.budget)
            report = compare_classes(title, predictions, test.targets, model.classes_, metrics)
        report.details["test_graphs"] = len(test)
        return report

    def leading_cases(
        self, model: GraphEstimator, test: LabelledGraphs, predictions: Predictions
    ) -> LeadingCases:
        if isinstance(model, GraphRegressor):
            cases = number_cases(predictions, self.unit)
        else:
            known = locate(pd.Index(test.targets.classes), model.classes_)
            chosen = known[model.decide(predictions.model[:, known])]
            common = None if model.threshold_ is None else int(known[model.majority_])
            cases = class_cases(predictions, test.targets.classes, self.unit, chosen, common)
        shown = test.take(cases.rows.index.to_numpy())
        cases.rows.insert(0, "graph", shown.ids)
        cases.rows["nodes"] = shown.collection.sizes[shown.rows]
        return cases
