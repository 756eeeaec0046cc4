"""How a graph classifier learned, where it errs, and how it sees the graphs."""

import altair as alt
import numpy as np
import pandas as pd

from hoplearn.charts.classification import classes_chart, confusion_chart, learning_chart, roc_chart
from hoplearn.charts.curves import panels, score_bars
from hoplearn.core.report import Report
from hoplearn.gcn.graphs import GraphClassifier
from hoplearn.gcn.graphs.task import GraphComparison


def report_chart(model: GraphClassifier, report: Report) -> alt.ConcatChart:
    """Draw learning curves, errors, the learned embedding, and ROC curves or scores."""
    charts: list[alt.TopLevelMixin] = [learning_chart(model.history_)]
    if isinstance(report, GraphComparison):
        graphs, answers = report.graphs, report.predictions
        vectors = pd.DataFrame(model.embed(graphs.collection.take(graphs.rows)), index=graphs.rows + 1)
        classes = pd.Series(graphs.targets.labels(), name="class")
        charts += [confusion_chart(*report.labels()), classes_chart(vectors, classes, "Learned embedding")]
        if len(report.classes) == 2 and np.ptp(answers.truth):
            scores = {"hoplearn": answers.model[:, 1], "no edges": answers.baselines["no edges"][:, 1]}
            return panels(*charts, roc_chart(answers.truth == 1, scores))
    if report.metrics:
        charts.append(score_bars(report, "accuracy"))
    return panels(*charts)
