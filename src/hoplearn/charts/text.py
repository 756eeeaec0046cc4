"""Each class's leading words, and where a text classifier errs."""

import altair as alt
import pandas as pd

from hoplearn.apps.text import TextClassifier
from hoplearn.charts.classification import class_charts
from hoplearn.charts.curves import panels, score_bars
from hoplearn.charts.naming import heading, short_names
from hoplearn.core.progress import printable
from hoplearn.core.report import Report
from hoplearn.evaluation.comparison import ClassComparison
from hoplearn.evaluation.targets import Multiclass


def report_chart(model: TextClassifier, report: Report) -> alt.ConcatChart:
    """Draw the errors, the scores, and the leading words."""
    charts: list[alt.TopLevelMixin] = []
    if isinstance(report, ClassComparison):
        charts += class_charts(report, Multiclass(report.predictions.truth, report.classes).common())
    return panels(*charts, score_bars(report), words_chart(model.leading_words(), columns=3))


def words_chart(words: pd.DataFrame, columns: int = 4) -> alt.FacetChart:
    """Draw the result of ``TextClassifier.leading_words``, with bars for each class."""
    classes = words["class"].unique()
    shown = words[words["class"].isin(classes[: 4 * columns])]
    shown = shown.assign(**{name: shown[name].map(printable) for name in ("class", "word")})
    shown["class"] = shown["class"].map(short_names(shown["class"].unique(), 18))
    bars = (
        alt.Chart(shown, width=80, height=alt.Step(14))
        .mark_bar()
        .encode(
            alt.X("weight:Q", axis=None),
            alt.Y("word:N", title=None, sort="-x", axis=alt.Axis(labelLimit=90)),
            tooltip=["class:N", "word:N", alt.Tooltip("weight:Q", format=".3f")],
        )
    )
    remark = f"The first {4 * columns} of {len(classes):,} classes" if len(classes) > 4 * columns else ""
    header = alt.Header(labelFontSize=12, labelFontWeight="bold", labelAnchor="start")
    facet = alt.Facet("class:N", title=None, header=header)
    grid = bars.facet(facet, columns=columns, title=heading("Words that count most for each class", remark))
    return grid.resolve_scale(x="independent", y="independent")
