"""How well a link predictor ranks held-out edges, and the scores that it gives."""

import altair as alt
import numpy as np
import pandas as pd

from hoplearn.charts.classification import learning_chart, precision_recall_chart, roc_chart
from hoplearn.charts.curves import panels, score_bars
from hoplearn.charts.embedding import embedding_chart
from hoplearn.core.report import Report
from hoplearn.evaluation.comparison import Comparison
from hoplearn.gcn.links import LinkPredictor


def report_chart(model: LinkPredictor, report: Report) -> alt.ConcatChart:
    """Draw learning curves, ROC and precision-recall curves beside the baselines', and the node vectors."""
    learning = learning_chart(model.history_)
    if not isinstance(report, Comparison):
        return panels(learning, score_bars(report, "roc_auc"))
    truth = report.predictions.truth
    scores = {"hoplearn": report.predictions.model} | report.predictions.baselines
    vectors = embedding_chart(model.embed(), title="Convolved node vectors", small=True)
    return panels(learning, roc_chart(truth, scores), vectors, precision_recall_chart(truth, scores))


def scores_histogram(rows: pd.DataFrame) -> alt.Chart:
    """Draw a histogram of the ``score`` of pairs."""
    counts, edges = np.histogram(rows["score"], bins=30)
    bins = pd.DataFrame({"from": edges[:-1], "to": edges[1:], "pairs": counts})
    bars = alt.Chart(bins, title="Scores of pairs").mark_bar()
    return bars.encode(alt.X("from:Q", bin="binned", title="log-odds"), alt.X2("to:Q"), alt.Y("pairs:Q"))
