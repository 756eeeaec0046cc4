import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.neighbors import NearestNeighbors

from hoplearn.charts.classification import class_charts, confusion_chart
from hoplearn.charts.curves import learning_chart
from hoplearn.charts.embedding import embedding_chart
from hoplearn.charts.ranking import lift_chart, precision_recall_chart, roc_chart
from hoplearn.core.report import Predictions
from hoplearn.evaluation.comparison import ClassComparison
from hoplearn.evaluation.ranking import precision_at


def report_of(truth, probabilities):
    classes = np.arange(probabilities.shape[1])
    return ClassComparison("", {}, predictions=Predictions(truth, probabilities, {}), classes=classes)


def purity(chart):
    """The share of points whose nearest point has the same colour."""
    points = chart.data if isinstance(chart.data, pd.DataFrame) else chart.layer[0].data
    nearest = NearestNeighbors(n_neighbors=1).fit(points[["x", "y"]]).kneighbors(return_distance=False)
    return np.mean(points["color"].to_numpy()[nearest.ravel()] == points["color"])


def test_confusion_counts_every_cell():
    cells = confusion_chart(["a", "a", "b"], ["a", "b", "b"]).data
    assert cells.to_numpy().tolist() == [
        ["a", "a", 1, 0.5],
        ["a", "b", 1, 0.5],
        ["b", "a", 0, 0],
        ["b", "b", 1, 1],
    ]


def test_errors_among_the_classes_left_out_do_not_look_right():
    cells = confusion_chart(np.arange(100), np.arange(100)[::-1]).data
    assert cells["true"].nunique() == 20
    assert cells.query("count > 0")["predicted"].unique().tolist() == ["(other)"]


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.booleans(), st.integers(0, 3)), min_size=10, max_size=40))
def test_curves_agree_with_the_metrics_even_where_scores_tie(rows):
    truth, scores = map(np.array, zip(*rows, (True, 1), (False, 2), strict=True))
    roc, precision, lift = (
        draw(truth, {"model": scores}).layer[-1].data
        for draw in (roc_chart, precision_recall_chart, lift_chart)
    )
    areas = [float(curve["line"][0].split()[-1][:-1]) for curve in (roc, precision)]
    expected = metrics.roc_auc_score(truth, scores), metrics.average_precision_score(truth, scores)
    assert areas == pytest.approx(expected, abs=6e-4)
    lifts = [precision_at(truth, scores, share) / truth.mean() for share in lift["x"]]
    assert lift["y"].tolist() == pytest.approx(lifts, abs=1e-4)


def test_curves_of_many_rows_stay_small():
    random = np.random.default_rng(0)
    assert len(roc_chart(random.random(9000) < 0.5, {"chance": random.random(9000)}).layer[-1].data) <= 400


@pytest.mark.parametrize(
    ("truth", "common", "titles"),
    [
        ([0, 1], None, ["ROC curve", "Confusion matrix"]),
        ([0, 1], 0, ["Precision-recall curve", "Lift curve", "Confusion matrix"]),
        ([0, 1, 2], 0, ["Precision-recall curve", "Lift curve", "Confusion matrix"]),
        ([0, 1, 2], None, ["Confusion matrix", "Predicted probabilities"]),
        ([0, 0], 0, ["Confusion matrix"]),
    ],
)
def test_the_charts_fit_the_classes(truth, common, titles):
    charts = class_charts(report_of(np.array(truth), np.eye(len(truth))), common)
    assert [chart.title.text for chart in charts] == titles


def test_many_classes_are_drawn_apart():
    random, classes = np.random.default_rng(0), np.arange(120) % 12
    vectors = pd.DataFrame(random.normal(np.eye(12)[classes], 0.15))
    assert purity(embedding_chart(vectors, pd.Series(classes))) > 0.9


def test_the_projection_does_not_separate_what_the_model_cannot():
    random = np.random.default_rng(0)
    guesses = report_of(np.arange(120) % 12, random.dirichlet(np.full(12, 0.1), 120))
    assert purity(class_charts(guesses, None)[-1]) < 0.25


def test_a_learning_curve_marks_the_best_round_and_draws_a_negated_loss_as_the_loss():
    rounds = pd.RangeIndex(1, 4, name="boosting round")
    history = pd.DataFrame({"loss": [3.0, 2.0, 1.0], "validation": [np.nan, -1.5, -1.7]}, rounds)
    chart = learning_chart(history, "trees")
    curves, rule = chart.layer[0].layer
    assert curves.data.query("line == 'validation loss'")["y"].tolist() == [1.5, 1.7]
    assert rule.data["x"].tolist() == [2] and "boosting round 2" in chart.title.subtitle[0]
