"""How a node classifier learned, where it errs, and how it sees the nodes."""

import altair as alt
import pandas as pd

from hoplearn.charts.classification import classes_chart, confusion_chart, learning_chart, roc_chart
from hoplearn.charts.curves import panels, score_bars
from hoplearn.core.report import Report
from hoplearn.gcn.nodes import NodeClassifier
from hoplearn.gcn.nodes.task import NodeComparison


def report_chart(model: NodeClassifier, report: Report) -> alt.ConcatChart:
    """Draw learning curves, errors, the learned embedding and the scores, as far as the report has them."""
    charts: list[alt.TopLevelMixin] = [learning_chart(model.history_)]
    if isinstance(report, NodeComparison):
        truth, nodes = report.predictions.truth, report.nodes
        if not model.multilabel_:
            charts.append(confusion_chart(*report.labels()))
        elif nodes is not None:
            scores = {"all classes pooled": model.predict_proba(nodes).ravel()}
            charts.append(roc_chart(truth[:, : len(model.classes_)].ravel(), scores))
        if nodes is not None:
            codes, name = (truth.argmax(axis=1), "first class") if model.multilabel_ else (truth, "class")
            classes = pd.Series(report.classes[codes], name=name)
            charts.append(classes_chart(model.embed(nodes), classes, "Learned embedding, scored nodes"))
    else:
        classes = pd.Series(model.classes_[model.predict_proba().argmax(axis=1)], name="predicted")
        charts.append(classes_chart(model.embed(), classes, "Learned embedding"))
    if report.metrics:
        charts.append(score_bars(report, next(iter(report.metrics))))
    return panels(*charts)
