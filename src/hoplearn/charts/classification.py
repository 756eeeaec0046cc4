"""How a classifier learned, and where it errs."""

from collections.abc import Mapping

import altair as alt
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn import metrics

from hoplearn.charts.curves import line_chart
from hoplearn.charts.embedding import embedding_chart
from hoplearn.core.progress import printable

_MAX_CLASSES = 20
_MAX_POINTS = 400


def learning_chart(history: pd.DataFrame, title: str = "Learning curves") -> alt.Chart:
    """Draw a model's ``history_`` by epoch. A score that is a negated loss is drawn as the loss."""
    lines, measure = history.rename(columns={"loss": "training loss"}), "loss or score"
    if "validation" in lines and lines["validation"].max() <= 0:
        lines["validation loss"], measure = -lines.pop("validation"), "loss"
    return line_chart(lines.rename(columns={"validation": "validation score"}), title, "epoch", measure)


def confusion_chart(
    truth: ArrayLike, predicted: ArrayLike, title: str = "Confusion matrix"
) -> alt.LayerChart:
    """Count rows by true and predicted class, shaded by the share of the true class."""
    pairs = pd.DataFrame({"true": np.asarray(truth), "predicted": np.asarray(predicted)}).map(printable)
    common = pairs.stack().value_counts().index
    classes = sorted(common[:_MAX_CLASSES], key=lambda name: (len(name) if name.isdecimal() else 99, name))
    if len(common) > _MAX_CLASSES:
        pairs = pairs.where(pairs.isin(classes), "(other)")
        classes.append("(other)")
    every = pd.MultiIndex.from_product([classes, classes], names=pairs.columns)
    cells = pairs.value_counts().reindex(every, fill_value=0).reset_index()
    cells["share"] = cells["count"] / cells.groupby("true")["count"].transform("sum").clip(lower=1)
    side = max(300, 24 * len(classes))
    base = alt.Chart(cells, width=side, height=side).encode(
        alt.X(
            "predicted:N", sort=classes, axis=alt.Axis(labelAngle=0 if len("".join(classes)) < 36 else -45)
        ),
        alt.Y("true:N", sort=classes),
        tooltip=["true:N", "predicted:N", "count:Q", alt.Tooltip("share:Q", format=".1%")],
    )
    shade = alt.Color("share:Q", scale=alt.Scale(scheme="blues", domain=[0, 1]), legend=None)
    ink = alt.when(alt.datum.share > 0.5).then(alt.value("white")).otherwise(alt.value("#222"))
    counts = base.mark_text(fontSize=13 if len(classes) <= 6 else 9).transform_filter(alt.datum.count > 0)
    layers = [base.mark_rect().encode(shade), counts.encode(alt.Text("count:Q", format=","), color=ink)]
    return alt.LayerChart(layer=layers, title=title)


def roc_chart(positive: ArrayLike, scores: Mapping[str, ArrayLike], title: str = "ROC curve") -> alt.Chart:
    """Draw one ROC curve for each named scorer, with its area in the legend."""
    curves = {}
    for name, values in scores.items():
        false_positives, recall, _ = metrics.roc_curve(positive, values)
        curves[f"{name} (AUC {metrics.auc(false_positives, recall):.3f})"] = false_positives, recall
    return _curves(curves, title, "false positive rate", "true positive rate")


def precision_recall_chart(
    positive: ArrayLike, scores: Mapping[str, ArrayLike], title: str = "Precision and recall"
) -> alt.Chart:
    """Draw precision against recall for each named scorer, with its average precision in the legend."""
    curves = {}
    for name, values in scores.items():
        precision, recall, _ = metrics.precision_recall_curve(positive, values)
        curves[f"{name} (AP {metrics.average_precision_score(positive, values):.3f})"] = recall, precision
    return _curves(curves, title, "recall", "precision")


def classes_chart(vectors: pd.DataFrame, classes: pd.Series, title: str) -> alt.LayerChart:
    """Draw vectors in a panel, coloured by class."""
    if pd.to_numeric(classes, errors="coerce").notna().all():  # Numbered classes are no measurement.
        classes = "class " + classes.astype(str)
    return embedding_chart(vectors, classes, title, small=True)


def predictions_chart(rows: pd.DataFrame) -> alt.Chart:
    """Count a table of predictions by ``class``, shaded by how sure each ``probability`` is."""
    bands = pd.cut(rows["probability"], [-1, 0.5, 0.8, 2], labels=["up to 0.5", "0.5 to 0.8", "over 0.8"])
    counts = pd.crosstab(rows["class"].map(printable), bands)
    counts = counts.loc[counts.sum(axis=1).nlargest(30).index].stack().rename("count").reset_index()
    counts["band"] = counts["probability"].map(list(bands.cat.categories).index).astype(int)
    shade = alt.Color("probability:O", sort=list(bands.cat.categories), scale=alt.Scale(scheme="blues"))
    bars = alt.Chart(counts, title="Predicted classes").mark_bar()
    return bars.encode(
        alt.X("count:Q"), alt.Y("class:N", sort=None), shade, alt.Order("band:Q", sort="descending")
    )


def _curves(curves: Mapping[str, tuple[np.ndarray, np.ndarray]], title: str, x: str, y: str) -> alt.Chart:
    parts = []
    for name, (across, up) in curves.items():
        # Evenly spaced along the curve, so that its steep parts keep their shape.
        travelled = np.append(0, np.nan_to_num(np.hypot(np.diff(across), np.diff(up))).cumsum())
        kept = np.unique(np.searchsorted(travelled, np.linspace(0, travelled[-1], _MAX_POINTS)))
        parts.append(pd.DataFrame({"x": across[kept], "y": up[kept], "step": kept, "line": printable(name)}))
    unit = alt.Scale(domain=[0, 1])
    legend = alt.Legend(orient="bottom", direction="vertical", labelLimit=360)
    return (
        alt.Chart(pd.concat(parts).round(4), title=title, width=300, height=300)
        .mark_line()
        .encode(
            alt.X("x:Q", title=x, scale=unit),
            alt.Y("y:Q", title=y, scale=unit),
            alt.Color("line:N", title=None, sort=None, legend=legend),
            alt.Order("step:Q"),
            tooltip=["line:N", alt.Tooltip("x:Q", title=x), alt.Tooltip("y:Q", title=y)],
        )
    )
