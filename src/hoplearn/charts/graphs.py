"""How a model of whole graphs learned, where it errs, and how it sees the graphs."""

import altair as alt
import numpy as np
import pandas as pd

from hoplearn.charts.classification import (
    classes_chart,
    confusion_chart,
    learning_chart,
    precision_recall_chart,
    roc_chart,
)
from hoplearn.charts.curves import panels, score_bars
from hoplearn.charts.regression import fit_chart
from hoplearn.core.report import Report
from hoplearn.evaluation.comparison import Comparison
from hoplearn.evaluation.ranking import risk
from hoplearn.gcn.graphs import GraphClassifier
from hoplearn.gcn.graphs.task import GraphComparison, GraphEstimator
from hoplearn.graph.ids import locate


def report_chart(model: GraphEstimator, report: Report) -> alt.ConcatChart:
    """Draw learning curves, the errors, and the scores."""
    charts: list[alt.TopLevelMixin] = [learning_chart(model.history_)]
    if isinstance(model, GraphClassifier) and isinstance(report, GraphComparison):
        charts += _class_charts(model, report)
    elif isinstance(report, Comparison):
        charts.append(fit_chart(report))
    if report.metrics and len(charts) < 4:
        charts.append(score_bars(report, next(iter(report.metrics))))
    return panels(*charts)


def _class_charts(model: GraphClassifier, report: GraphComparison) -> list[alt.TopLevelMixin]:
    """Draw the confusion matrix, the learned embedding and, for two classes or a rare one, the ranking."""
    graphs, answers = report.graphs, report.predictions
    known, truth = locate(pd.Index(report.classes), model.classes_), graphs.targets.labels()
    vectors = pd.DataFrame(model.embed(graphs.graphs()), index=graphs.rows + 1)
    charts: list[alt.TopLevelMixin] = [
        confusion_chart(truth, model.classes_[model.decide(answers.model[:, known])]),
        classes_chart(vectors, pd.Series(truth, name="class"), "Learned embedding"),
    ]
    rare, common = model.threshold_ is not None, int(known[model.majority_])
    if (rare or len(report.classes) == 2) and np.unique(hits := answers.truth != common).size == 2:
        scores = {"hoplearn": answers.model, "no edges": answers.baselines["no edges"]}
        curves = precision_recall_chart if rare else roc_chart
        charts.append(curves(hits, {name: risk(one, common) for name, one in scores.items()}))
    return charts
