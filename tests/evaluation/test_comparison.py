import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import roc_auc_score

from hoplearn.core.report import Predictions
from hoplearn.evaluation.comparison import compare
from hoplearn.evaluation.metrics import MAE, ROC_AUC, roc_auc


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 5)), max_size=40))
def test_auc_equals_scikit_learns(rows):
    truth, scores = np.array([(0, 2), (1, 3), *rows]).T
    assert roc_auc(truth, scores) == pytest.approx(roc_auc_score(truth, scores))


def test_the_margin_for_a_mean_is_that_of_the_paired_t_test():
    first, second = np.random.default_rng(0).random((2, 15))
    low, high = stats.ttest_rel(first, second).confidence_interval()
    report = compare("Errors", Predictions(np.zeros(15), first, {"second": second}), [MAE])
    assert f"(margin of error {(high - low) / 2:.3g})" in report.verdict


@pytest.mark.parametrize(("n_rows", "trials", "most"), [(200, 300, 25), (60_000, 20, 4)])
def test_equal_contenders_are_rarely_told_apart(n_rows, trials, most):
    random, wins = np.random.default_rng(0), 0
    for _ in range(trials):
        truth = random.random(n_rows) < 0.3
        first, second = truth + random.normal(size=(2, n_rows))
        wins += "beats" in compare("", Predictions(truth, first, {"other": second}), [ROC_AUC]).verdict
    assert wins <= most


@pytest.mark.parametrize(
    ("error", "verdict"),
    [(0.5, "the model beats the best baseline (near)"), (1, "ties"), (2, "the best baseline (near) beats")],
)
def test_the_verdict_is_against_the_best_baseline(error, verdict):
    truth = np.arange(30.0)
    predictions = Predictions(truth, truth + error, {"far": truth + 9, "near": truth + 1})
    assert verdict in compare("", predictions, [MAE]).verdict


def test_a_handful_of_rows_proves_nothing():
    truth = np.arange(4.0)
    assert "too little data" in compare("", Predictions(truth, truth, {"off": truth + 1}), [MAE]).verdict
