"""Each class's leading words, and where a text classifier errs."""

import altair as alt
import pandas as pd

from hoplearn.apps.text import TextClassifier
from hoplearn.charts.classification import confusion_chart
from hoplearn.charts.curves import panels, score_bars
from hoplearn.core.progress import printable
from hoplearn.core.report import Report
from hoplearn.evaluation.comparison import ClassComparison

_MAX_CLASSES = 24
_COLUMNS = 4


def report_chart(model: TextClassifier, report: Report) -> alt.ConcatChart:
    """Draw the leading words above the confusion matrix and the accuracies."""
    scores: alt.TopLevelMixin = score_bars(report, "accuracy")
    if isinstance(report, ClassComparison):
        scores = panels(confusion_chart(*report.labels()), scores)
    return panels(words_chart(model.leading_words()), scores, columns=1)


def words_chart(words: pd.DataFrame) -> alt.FacetChart:
    """Draw the result of ``TextClassifier.leading_words``, a panel per class."""
    classes = words["class"].unique()
    shown = words[words["class"].isin(classes[:_MAX_CLASSES])]
    shown = shown.assign(**{name: shown[name].map(printable) for name in ("class", "word")})
    bars = (
        alt.Chart(shown, width=130, height=alt.Step(15))
        .mark_bar()
        .encode(
            alt.X("weight:Q", axis=None),
            alt.Y(
                "word:N", title=None, sort="-x", axis=alt.Axis(ticks=False, domain=False, labelFontSize=11)
            ),
            alt.Color("class:N", legend=None),
            tooltip=["class:N", "word:N", alt.Tooltip("weight:Q", format=".3f")],
        )
    )
    title = "Leading words"
    if len(classes) > _MAX_CLASSES:
        title += f" (first {_MAX_CLASSES} of {len(classes)} classes)"
    header = alt.Header(labelFontSize=12, labelFontWeight="bold", labelAnchor="start")
    grid = bars.facet(alt.Facet("class:N", title=None, header=header), columns=_COLUMNS, title=title)
    return grid.resolve_scale(x="independent", y="independent")
