"""How well a link predictor ranks held-out edges, and the scores that it gives."""

import altair as alt
import numpy as np
import pandas as pd

from hoplearn.charts.classification import learning_chart, precision_recall_chart, roc_chart
from hoplearn.charts.curves import panels, score_bars
from hoplearn.core.report import Report
from hoplearn.evaluation.comparison import Comparison
from hoplearn.gcn.links.predictor import LinkPredictor
from hoplearn.gcn.links.task import SOURCE_ROW


def report_chart(model: LinkPredictor, report: Report) -> alt.ConcatChart:
    """Draw the main score and the ROC and precision-recall curves beside the baselines', and the training."""
    bars, learning = score_bars(report, next(iter(report.metrics))), learning_chart(model.history_)
    if not isinstance(report, Comparison):
        return panels(bars, learning)
    is_pair = report.predictions.truth < SOURCE_ROW
    truth, contenders = report.predictions.truth[is_pair], {"hoplearn": report.predictions.model}
    scores = {name: rows[is_pair, 0] for name, rows in (contenders | report.predictions.baselines).items()}
    return panels(bars, roc_chart(truth, scores), learning, precision_recall_chart(truth, scores))


def scores_histogram(rows: pd.DataFrame) -> alt.Chart:
    """Draw a histogram of the ``score`` of pairs."""
    counts, edges = np.histogram(rows["score"], bins=30)
    bins = pd.DataFrame({"from": edges[:-1], "to": edges[1:], "pairs": counts})
    bars = alt.Chart(bins, title="Scores of pairs").mark_bar()
    return bars.encode(alt.X("from:Q", bin="binned", title="log-odds"), alt.X2("to:Q"), alt.Y("pairs:Q"))
