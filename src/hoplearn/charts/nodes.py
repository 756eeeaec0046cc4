"""Where a node model errs, what its scores depend on, and how it learned."""

import altair as alt
import numpy as np

from hoplearn.charts.classification import class_charts
from hoplearn.charts.curves import bar_chart, learning_chart, panels, score_bars
from hoplearn.charts.database import database_chart
from hoplearn.charts.naming import heading
from hoplearn.charts.neighbourhood import neighbourhood_chart
from hoplearn.charts.ranking import precision_recall_chart
from hoplearn.charts.regression import fit_chart
from hoplearn.core.report import OWN, Report
from hoplearn.core.wording import examples
from hoplearn.evaluation.comparison import Comparison
from hoplearn.evaluation.keys import is_known
from hoplearn.evaluation.ranking import risk
from hoplearn.gcn.nodes import NodeClassifier
from hoplearn.gcn.nodes.members import NETWORKS
from hoplearn.gcn.nodes.model import NodeModel
from hoplearn.gcn.nodes.task import NodeComparison
from hoplearn.gcn.relational.graph import RelationalGraph

_MAX_IMPORTANCES = 10
_NEIGHBOURHOOD_SIZE = 420, 340
_NAMES = {**NETWORKS, "trees": "boosted trees", "own trees": "boosted trees without links"}


def report_chart(model: NodeModel, report: Report) -> alt.ConcatChart:
    """Draw the scores, the errors, the importances, any database, and the kept members' learning curves."""
    charts: list[alt.TopLevelMixin] = []
    if isinstance(model, NodeClassifier) and isinstance(report, NodeComparison):
        charts += _class_charts(model, report)
    elif isinstance(report, Comparison):
        charts.append(fit_chart(report))
    charts.append(score_bars(report))
    databases = [model.graph_.database] if isinstance(model.graph_, RelationalGraph) else []
    if databases or not isinstance(model, NodeClassifier) or model.common_ is not None:
        title = heading("Feature importance", "The mean size of each input's contribution to a score")
        charts.append(bar_chart(model.importances().head(_MAX_IMPORTANCES), title))
    charts += [learning_chart(one, _NAMES[name]) for name, one in model.histories_.items() if len(one)]
    return panels(*charts, *map(database_chart, databases))


def _class_charts(model: NodeClassifier, report: NodeComparison) -> list[alt.TopLevelMixin]:
    """Rows that this model was trained on, in a refit or in another fold, are not scored again."""
    test, answers = report.test, report.predictions
    unseen = np.flatnonzero(~is_known(test.keys(), model.row_keys_))
    if model.multilabel_:
        truth = answers.truth[unseen, : len(model.classes_)].ravel()
        if len(np.unique(truth)) < 2:
            return []
        scores = model.targets_.link(model.outputs_in(test.graph, test.cases.take(unseen)))
        return [precision_recall_chart(truth, {OWN: scores.ravel()}, "All classes together")]
    if model.common_ is None:
        return class_charts(report, None)
    charts = class_charts(report, model.common_, report.classes[model.decide(answers.model).argmax(axis=1)])
    if len(unseen):
        first = unseen[[risk(answers.model[unseen], model.common_).argmax()]]
        label = examples(report.classes[answers.truth[first]].tolist())
        remark = f"It has the highest score of the held-out rows, and its true class is {label}."
        charts.append(
            neighbourhood_chart(model, test.graph, test.cases.take(first), _NEIGHBOURHOOD_SIZE, remark)
        )
    return charts
