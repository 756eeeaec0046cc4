from dataclasses import dataclass

import numpy as np
import pytest
from scipy.optimize import approx_fprime

from hoplearn.evaluation.keys import combine
from hoplearn.evaluation.splits import stratified_folds
from hoplearn.evaluation.stack import Estimator, Examples, Fit, fit_stack, fit_weights
from hoplearn.evaluation.targets import Multiclass, Multilabel, Numbers

RANDOM = np.random.default_rng(0)
SIGNAL, CLASSES = 2 * RANDOM.normal(size=(2000, 3)), np.array(list("abc"))
TARGETS = {
    "multiclass": Multiclass((SIGNAL + RANDOM.gumbel(size=SIGNAL.shape)).argmax(axis=1), CLASSES),
    "multilabel": Multilabel(SIGNAL + RANDOM.logistic(size=SIGNAL.shape) > 0, CLASSES),
    "numbers": Numbers(SIGNAL + RANDOM.normal(size=SIGNAL.shape)),
}


@dataclass
class Lookup(Estimator):
    """Answers from a fixed table or, for the rows that it was trained on, with the truth."""

    table: np.ndarray
    prior: float = 0.5

    def fit(self, train, validation):
        fitted = Lookup(self.table.copy())
        fitted.table[train.rows] = SIGNAL[train.rows]
        return Fit(fitted, fitted.table[validation.rows])

    def decision_function(self, rows):
        return self.table[rows]


@pytest.mark.parametrize("kind", TARGETS)
def test_the_gradient_is_that_of_the_loss(kind):
    targets, outputs = TARGETS[kind][np.arange(5)], SIGNAL[5:10]
    numeric = approx_fprime(outputs.ravel(), lambda flat: 5 * targets.loss(flat.reshape(5, 3)))
    np.testing.assert_allclose(targets.gradient(outputs).ravel(), numeric, atol=1e-4)


@pytest.mark.parametrize("kind", TARGETS)
def test_weights_come_from_held_out_rows_and_calibrate(kind):
    estimators = {"timid": Lookup(SIGNAL / 2), "memory": Lookup(RANDOM.normal(size=SIGNAL.shape))}
    rows = np.arange(len(SIGNAL))
    fit = fit_stack(
        estimators, Examples(None, rows, TARGETS[kind]), stratified_folds(combine(rows), None, 4, 0)
    )
    assert fit.stack.weights == {"timid": pytest.approx(2, abs=0.15)}
    assert list(fit.stack.members) == ["timid"]
    np.testing.assert_allclose(fit.stack.decision_function(rows), fit.stack.weights["timid"] * SIGNAL)


def test_without_folds_the_priors_are_the_weights():
    fit = fit_stack({"only": Lookup(SIGNAL)}, Examples(None, np.arange(9), TARGETS["numbers"][:9]), [])
    assert fit.stack.weights == {"only": 0.5}


def test_the_others_make_up_for_a_member_too_small_to_keep():
    outputs = {"large": 100 + RANDOM.normal(size=500), "small": 100 + RANDOM.normal(size=500)}
    targets = Numbers(0.97 * outputs["large"] + 0.03 * outputs["small"] + 0.01 * RANDOM.normal(size=500))
    assert fit_weights(outputs, targets, {"large": 0.5, "small": 0.5}) == {
        "large": pytest.approx(1, abs=1e-3)
    }


@pytest.mark.parametrize(("noise", "alone"), [(0, True), (3, False)])
def test_a_simple_member_decides_alone_unless_the_stack_gets_more_rows_right(noise, alone):
    # Without noise it picks the same classes as the true logits, and is only calibrated worse.
    logits = np.sign(SIGNAL - SIGNAL.max(axis=1, keepdims=True)) * np.ptp(SIGNAL, axis=1, keepdims=True)
    simple = SIGNAL + logits + noise * np.random.default_rng(1).normal(size=SIGNAL.shape)
    examples, folds = (
        Examples(None, np.arange(2000), TARGETS["multiclass"]),
        stratified_folds(combine(range(2000)), None, 2, 0),
    )
    estimators = {"simple": Lookup(simple), "true": Lookup(SIGNAL)}
    assert "true" in fit_stack(estimators, examples, folds).stack.weights
    assert ("true" not in fit_stack(estimators, examples, folds, prefer=["simple"]).stack.weights) == alone
