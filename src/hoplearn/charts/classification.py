"""Where a classifier errs, in the charts that fit its classes."""

from collections.abc import Mapping

import altair as alt
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from rich.cells import cell_len

from hoplearn.charts.colors import MAX_CLASSES
from hoplearn.charts.embedding import embedding_chart
from hoplearn.charts.naming import axis_for, heading, in_order, short_names
from hoplearn.charts.ranking import lift_chart, precision_recall_chart, roc_chart
from hoplearn.charts.theme import INK, LIGHT, MODEL, PANEL_HEIGHT
from hoplearn.core.progress import printable
from hoplearn.core.report import OWN
from hoplearn.core.wording import examples
from hoplearn.evaluation.comparison import ClassComparison
from hoplearn.evaluation.ranking import risk

_MAX_CONFUSED, _MAX_BARS = 20, 30


def class_charts(
    report: ClassComparison, common: int | None, predicted: np.ndarray | None = None
) -> list[alt.TopLevelMixin]:
    """Draw the confusion matrix, with curves for two classes or a rare one, and else with a projection.

    Parameters
    ----------
    common
        Beside rare classes, the position of the other one in ``report.classes``.
    predicted
        Each row's class, if that is not simply the most probable one.
    """
    answers, classes, (truth, likeliest) = report.predictions, report.classes, report.labels()
    confusion = confusion_chart(truth, likeliest if predicted is None else predicted)
    if common is None and len(classes) > 2:
        return [confusion, _outputs_chart(report)]
    contenders, negative = {OWN: answers.model} | answers.baselines, common or 0
    scorers = {name: risk(one, negative) for name, one in contenders.items() if name != "majority"}
    sought = examples(np.delete(classes, negative).tolist())
    return [*ranking_charts(answers.truth != negative, scorers, sought, common is not None), confusion]


def ranking_charts(
    positive: np.ndarray, scorers: Mapping[str, np.ndarray], sought: str, is_rare: bool
) -> list[alt.TopLevelMixin]:
    """Draw precision-recall and lift curves for a rare class, or else ROC curves. The model comes first."""
    if positive.all() or not positive.any():
        return []
    # A constant score is the curve of random scores, which is drawn anyway.
    shown = {name: one for at, (name, one) in enumerate(scorers.items()) if not at or np.ptp(one)}
    remark = f"Positive: the class {sought}, {positive.sum():,} of {len(positive):,} scored rows"
    curves = [precision_recall_chart, lift_chart] if is_rare else [roc_chart]
    return [curve(positive, shown, remark) for curve in curves]


def classes_chart(vectors: np.ndarray, truth: np.ndarray, title: str) -> alt.LayerChart:
    """Project a model's vectors for the scored rows, in the colours of their true classes."""
    classes = pd.Series(truth, name="true class", dtype="category")
    return embedding_chart(pd.DataFrame(vectors), classes, title, small=True)


def _outputs_chart(report: ClassComparison) -> alt.LayerChart:
    """Project the scored rows' probabilities. A row that is classified wrongly lies among another colour."""
    truth, probabilities = report.predictions.truth, report.predictions.model
    frequent = np.argsort(-np.bincount(truth), kind="stable")[:MAX_CLASSES]
    rows = np.isin(truth, frequent) | np.isin(probabilities.argmax(axis=1), frequent)
    title = "Predicted probabilities" + ("" if rows.all() else f", {MAX_CLASSES} largest classes")
    # The root enlarges small probabilities, so that confident rows do not all fall on one point.
    return classes_chart(probabilities[rows] ** 0.25, report.classes[truth[rows]], title)


def confusion_chart(truth: ArrayLike, predicted: ArrayLike) -> alt.LayerChart:
    """Count rows by true and predicted class, shaded by the share of the true class."""
    both = np.concatenate([np.asarray(truth, object), np.asarray(predicted, object)])
    codes, found = pd.factorize(both)
    full = np.array([printable(name) for name in found], object)
    common = full[np.argsort(-np.bincount(codes), kind="stable")]
    short = short_names(in_order(common[:_MAX_CONFUSED]), 22)
    names, classes = np.array([short.get(name, "(other)") for name in full], object), list(short.values())
    # The other classes get a column but no row, in which their confusions would look right.
    remark = f"The {len(short)} most frequent of {len(full):,} classes" if len(full) > len(short) else ""
    across = [*classes, "(other)"] if remark else classes
    pairs = pd.DataFrame(names[codes].reshape(2, -1).T, columns=["true", "predicted"])
    every = pd.MultiIndex.from_product([classes, across], names=pairs.columns)
    cells = pairs.value_counts().reindex(every, fill_value=0).reset_index()
    cells["share"] = cells["count"] / cells.groupby("true")["count"].transform("sum").clip(lower=1)
    side, digits = max(PANEL_HEIGHT // len(classes), 19), len(f"{cells['count'].max():,}")
    fits = 7 * max(map(cell_len, across)) < side
    base = alt.Chart(cells, width=side * len(across), height=side * len(classes)).encode(
        alt.X("predicted:N", title="predicted class", sort=across).axis(labelAngle=0 if fits else -45),
        alt.Y("true:N", title="true class", sort=classes),
        tooltip=["true:N", "predicted:N", "count:Q", alt.Tooltip("share:Q", format=".1%")],
    )
    scale = alt.Scale(range=["#f4f8fb", MODEL], domain=[0, 1], interpolate="rgb")
    ink = alt.when(alt.datum.share > 0.6).then(alt.value("white")).otherwise(alt.value(INK))
    counts = base.mark_text(fontSize=min(13, 1.6 * side / max(digits, 3)))
    counts = counts if len(classes) <= 3 else counts.transform_filter(alt.datum.count > 0)
    layers = [
        base.mark_rect(stroke="white").encode(alt.Color("share:Q", scale=scale, legend=None)),
        counts.encode(alt.Text("count:Q", format=","), color=ink),
    ]
    title = heading("Confusion matrix", remark, "Darker cells hold more of their true class")
    return alt.LayerChart(layer=layers, title=title)


def predictions_chart(rows: pd.DataFrame) -> alt.Chart:
    """Count a table of predictions by ``class``, shaded by how high each ``probability`` is."""
    names = ["over 0.8", "0.5 to 0.8", "up to 0.5"]
    bands = np.digitize(rows["probability"].fillna(0), [0.8, 0.5], right=True)
    counts = pd.crosstab(rows["class"].to_numpy(), bands, rownames=["class"], colnames=["band"])
    totals = counts.sum(axis=1).nlargest(_MAX_BARS)
    remark = f"The {_MAX_BARS} most frequent of {len(counts):,} classes" if len(counts) > _MAX_BARS else ""
    counts = counts.loc[totals.index].rename(index=printable)
    counts = counts.rename(index=short_names(counts.index, 40)).stack().rename("count").reset_index()
    counts["probability"] = np.take(names, counts["band"])
    shades = alt.Scale(domain=names, range=[MODEL, "#56a5d6", LIGHT])
    return (
        alt.Chart(counts, title=heading("Predicted classes", remark), height=alt.Step(24))
        .mark_bar()
        .encode(
            alt.X("count:Q", title="rows", axis=axis_for(pd.Index([0, *totals]))),
            alt.Y("class:N", title=None, sort=None, axis=alt.Axis(labelLimit=0)),
            alt.Color("probability:N", scale=shades),
            alt.Order("band:Q"),
            tooltip=["class:N", "probability:N", "count:Q"],
        )
    )
