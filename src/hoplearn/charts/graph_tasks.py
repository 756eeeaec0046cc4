"""TRANSITIONAL: what ``--plot`` draws for node classes, links and graph classes."""

from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from hoplearn.charts.classification import confusion_chart, learning_chart, precision_recall_chart, roc_chart
from hoplearn.charts.classification import predictions_chart as predictions_chart
from hoplearn.charts.curves import panels, score_bars
from hoplearn.charts.embedding import MOST_POINTS, embedding_chart
from hoplearn.core.errors import InputError
from hoplearn.core.report import Report


def nodes_chart(model: Any, report: Report) -> alt.ConcatChart:
    """Draw learning curves, errors, scores, and the held-out nodes as the network sees them."""
    if not report.data:
        vectors, classes = model.embed(), pd.Series(model.predict(), name="predicted")
        return panels(
            learning_chart(model.history_), _small(embedding_chart(vectors, classes, "Learned embedding"))
        )
    test, probabilities = report.data["test"], report.data["probabilities"]
    if test.several:
        errors: Any = roc_chart(test.truth.ravel(), {"all classes pooled": probabilities.ravel()})
    else:
        errors = confusion_chart(test.classes[test.truth], test.classes[probabilities.argmax(axis=1)])
    shown = test.at_most(MOST_POINTS, seed=0)
    classes = pd.Series(
        test.classes[shown.flags().argmax(axis=1)], name="first class" if test.several else "class"
    )
    vectors = embedding_chart(
        model.embed(model.nodes_[shown.rows]), _as_names(classes), "Learned embedding, held-out nodes"
    )
    return panels(learning_chart(model.history_), errors, _small(vectors), scores_chart(report))


def links_chart(model: Any, report: Report) -> alt.ConcatChart:
    """Draw learning curves, ROC and precision-recall curves beside the baselines', and the node vectors."""
    truth, scores = report.data["truth"], report.data["scores"]
    vectors = _small(embedding_chart(model.embed(), title="Convolved node vectors"))
    return panels(
        learning_chart(model.history_),
        roc_chart(truth, scores),
        vectors,
        precision_recall_chart(truth, scores),
    )


def graphs_chart(model: Any, report: Report) -> alt.ConcatChart:
    """Draw learning curves, errors, the scored graphs as the network sees them, and ROC curves or scores."""
    classes, truth, probabilities = (report.data[name] for name in ("classes", "truth", "probabilities"))
    vectors = pd.DataFrame(model.embed(report.data["graphs"]), index=report.data["numbers"])
    embedding = embedding_chart(vectors, pd.Series(classes[truth], name="class"), "Learned embedding")
    last: Any = scores_chart(report)
    if len(classes) == 2 and np.ptp(truth):
        last = roc_chart(
            truth == 1, {"hoplearn": probabilities[:, 1], "no edges": report.data["no edges"][:, 1]}
        )
    errors = confusion_chart(classes[truth], classes[probabilities.argmax(axis=1)])
    return panels(learning_chart(model.history_), errors, _small(embedding), last)


def scores_chart(report: Report) -> alt.LayerChart:
    """Draw a report's main score beside the baselines'."""
    if not report.metrics:
        raise InputError("There are no scores to draw: too few labels were given to hold any out.")
    return score_bars(report, next(iter(report.metrics)))


def pair_scores_chart(rows: pd.DataFrame) -> alt.Chart:
    """Draw a histogram of the ``score`` of pairs."""
    counts, edges = np.histogram(rows["score"], bins=30)
    bins = pd.DataFrame({"from": edges[:-1], "to": edges[1:], "pairs": counts})
    bars = alt.Chart(bins, title="Scores of pairs").mark_bar()
    return bars.encode(alt.X("from:Q", bin="binned", title="log-odds"), alt.X2("to:Q"), alt.Y("pairs:Q"))


def _as_names(classes: pd.Series) -> pd.Series:
    """Keep numbered classes from being drawn as a measurement."""
    return classes if pd.to_numeric(classes, errors="coerce").isna().any() else "class " + classes.astype(str)


def _small(chart: alt.LayerChart) -> alt.LayerChart:
    """Shrink an embedding to the size of the other panels."""
    for part in (chart, *chart.layer):
        part.width, part.height = 420, 320
    return chart
