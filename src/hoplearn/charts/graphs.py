"""Where a model of whole graphs errs, and how it learned."""

import altair as alt
import pandas as pd

from hoplearn.charts.classification import class_charts
from hoplearn.charts.curves import learning_chart, panels, score_bars
from hoplearn.charts.regression import fit_chart
from hoplearn.core.report import Report
from hoplearn.evaluation.comparison import ClassComparison, Comparison
from hoplearn.gcn.graphs import GraphClassifier
from hoplearn.gcn.graphs.task import GraphEstimator
from hoplearn.graph.ids import locate


def report_chart(model: GraphEstimator, report: Report) -> alt.ConcatChart:
    """Draw the errors, the scores and, if the network has a weight in the stack, its learning curve."""
    charts: list[alt.TopLevelMixin] = []
    if isinstance(model, GraphClassifier) and isinstance(report, ClassComparison):
        known = locate(pd.Index(report.classes), model.classes_)
        common = None if model.threshold_ is None else int(known[model.majority_])
        predicted = model.classes_[model.decide(report.predictions.model[:, known])]
        charts += class_charts(report, common, predicted)
    elif isinstance(report, Comparison):
        charts.append(fit_chart(report))
    charts.append(score_bars(report))
    if "network" in model.stack_.weights:
        charts.append(learning_chart(model.history_, "graph network"))
    return panels(*charts)
