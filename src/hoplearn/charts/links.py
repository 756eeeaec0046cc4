"""How well a link predictor ranks held-out edges, and the scores that it gives."""

import altair as alt
import pandas as pd

from hoplearn.charts.curves import histogram, learning_chart, panels, score_bars
from hoplearn.charts.ranking import precision_recall_chart, roc_chart
from hoplearn.core.report import OWN, Report
from hoplearn.evaluation.comparison import Comparison
from hoplearn.gcn.links.predictor import LinkPredictor
from hoplearn.gcn.links.task import SOURCE_ROW


def report_chart(model: LinkPredictor, report: Report) -> alt.ConcatChart:
    """Draw the ROC and precision-recall curves and the main score beside the baselines', and the training."""
    charts: list[alt.TopLevelMixin] = []
    if isinstance(report, Comparison):
        is_pair = report.predictions.truth < SOURCE_ROW
        truth, contenders = report.predictions.truth[is_pair], {OWN: report.predictions.model}
        scores = {
            name: rows[is_pair, 0] for name, rows in (contenders | report.predictions.baselines).items()
        }
        remark = f"Positive: the held-out edges, {int(truth.sum()):,} of {len(truth):,} pairs"
        if 0 < truth.sum() < len(truth):
            charts += [roc_chart(truth, scores, remark), precision_recall_chart(truth, scores, remark)]
    charts.append(score_bars(report))
    return panels(*charts, *([learning_chart(model.history_, "network")] if len(model.history_) else []))


def scores_histogram(rows: pd.DataFrame) -> alt.Chart:
    """Draw a histogram of the ``score`` of pairs."""
    return histogram(rows["score"], "Scores of the pairs", "score (log odds)", "pairs")
