"""How a node model learned, where it errs, and what it goes by."""

import altair as alt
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
from hoplearn.core.progress import printable
from hoplearn.core.report import Report
from hoplearn.evaluation.comparison import Comparison
from hoplearn.evaluation.ranking import risk
from hoplearn.gcn.nodes import NodeClassifier
from hoplearn.gcn.nodes.model import NodeModel
from hoplearn.gcn.nodes.task import NodeComparison
from hoplearn.gcn.relational.graph import RelationalGraph

_MAX_IMPORTANCES = 12


def report_chart(model: NodeModel, report: Report) -> alt.ConcatChart:
    """Draw learning curves, errors, the embedding or the importances, and the scores."""
    charts: list[alt.TopLevelMixin] = [learning_chart(model.history_)] if len(model.history_) else []
    if not isinstance(model, NodeClassifier):
        charts += [fit_chart(report)] if isinstance(report, Comparison) else []
    elif isinstance(report, NodeComparison):
        charts += _errors(model, report)
    if (
        isinstance(model, NodeClassifier)
        and model.common_ is None
        and not isinstance(model.graph_, RelationalGraph)
    ):
        charts += _embedding(model, report)
    else:
        charts.append(importances_chart(model.importances()))
    if report.metrics:
        charts.append(score_bars(report, next(iter(report.metrics))))
    return panels(*charts)


def importances_chart(importances: pd.Series) -> alt.Chart:
    """Draw the largest of a model's `importances`."""
    largest = importances.head(_MAX_IMPORTANCES).rename(index=printable).rename_axis("topic").reset_index()
    bars = alt.Chart(largest, title="What moves the scores most", height=24 * len(largest)).mark_bar()
    topics = alt.Y("topic:N", title=None, sort=None, axis=alt.Axis(labelLimit=520))
    return bars.encode(
        alt.X("importance:Q", title="mean size of the contribution", axis=alt.Axis(tickCount=5)),
        topics,
        tooltip=["topic:N"],
    )


def _errors(model: NodeClassifier, report: NodeComparison) -> list[alt.TopLevelMixin]:
    predictions = report.predictions
    if (common := model.common_) is not None:
        contenders = {"hoplearn": predictions.model} | predictions.baselines
        risks = {name: risk(one, common) for name, one in contenders.items() if name != "majority"}
        return [precision_recall_chart(predictions.truth != common, risks)]
    if not model.multilabel_:
        return [confusion_chart(*report.labels())]
    if report.nodes is None:
        return []
    scores = {"all classes pooled": model.predict_proba(report.nodes).ravel()}
    return [roc_chart(predictions.truth[:, : len(model.classes_)].ravel(), scores)]


def _embedding(model: NodeClassifier, report: Report) -> list[alt.TopLevelMixin]:
    if not isinstance(report, NodeComparison):
        classes = pd.Series(model.classes_[model.predict_proba().argmax(axis=1)], name="predicted")
        return [classes_chart(model.embed(), classes, "Learned embedding")]
    if report.nodes is None:
        return []
    truth = report.predictions.truth
    codes, name = (truth.argmax(axis=1), "first class") if model.multilabel_ else (truth, "class")
    classes = pd.Series(report.classes[codes], name=name)
    return [classes_chart(model.embed(report.nodes), classes, "Learned embedding, scored nodes")]
