"""Metrics, named alike in every task. Each takes the truth and the predictions, with rows on axis 0."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Metric:
    """A function of the truth and the predictions, under the name that reports give it."""

    name: str
    function: Callable[[np.ndarray, np.ndarray], float]
    higher_is_better: bool = True


def accuracy(truth: np.ndarray, probabilities: np.ndarray) -> float:
    """Return the share of rows whose likeliest class is the true one."""
    return float(np.mean(probabilities.argmax(axis=1) == truth))


def macro_f1(truth: np.ndarray, predicted: np.ndarray) -> float:
    """Return the mean F1 of the classes: from probabilities or, for multilabel truth, from flags."""
    from sklearn.metrics import f1_score  # A tenth of a second, which `predict` should not pay.

    chosen = predicted if truth.ndim == 2 else predicted.argmax(axis=1)
    return float(f1_score(truth, chosen, average="macro", zero_division=0))


def micro_f1(truth: np.ndarray, flags: np.ndarray) -> float:
    """Return the F1 of all the flags together. Both arguments are boolean rows x classes."""
    return float(2 * np.sum(truth & flags) / max(1, truth.sum() + flags.sum()))


def roc_auc(truth: np.ndarray, scores: np.ndarray) -> float:
    """Return the chance that a positive row outscores a negative one; NaN without rows of each kind.

    `scores` has one number per row, or the probabilities of two classes. This is the Mann-Whitney
    statistic, which a verdict computes forty times; scikit-learn's checks would take most of that time.

    Examples
    --------
    >>> roc_auc(np.array([0, 0, 1, 1]), np.array([0.1, 0.4, 0.4, 0.8]))
    0.875
    """
    scores, positive = _positive_scores(scores), truth == 1
    negatives, positives = np.sort(scores[~positive]), np.sort(scores[positive])
    if not len(negatives) or not len(positives):
        return math.nan
    below, up_to = (np.searchsorted(negatives, positives, side).sum() for side in ("left", "right"))
    return float((below + up_to) / (2 * len(negatives) * len(positives)))


def average_precision(truth: np.ndarray, scores: np.ndarray) -> float:
    """Return the area under the precision-recall curve. The arguments are as for `roc_auc`."""
    from sklearn.metrics import average_precision_score

    if np.all(truth == 1) or not np.any(truth == 1):
        return math.nan
    return float(average_precision_score(truth == 1, _positive_scores(scores)))


def rmse(truth: np.ndarray, predicted: np.ndarray) -> float:
    """Return the root mean squared error, over the places where the truth is not NaN."""
    return math.sqrt(_mean(np.square(np.subtract(predicted, truth, dtype=np.float64)), truth))


def mae(truth: np.ndarray, predicted: np.ndarray) -> float:
    """Return the mean absolute error, over the places where the truth is not NaN."""
    return _mean(np.abs(np.subtract(predicted, truth, dtype=np.float64)), truth)


def r2(truth: np.ndarray, predicted: np.ndarray) -> float:
    """Return the share of the truth's variance that the predictions explain; NaN if it has none."""
    variance = float(np.var(truth, dtype=np.float64))
    return 1 - rmse(truth, predicted) ** 2 / variance if variance else math.nan


def _mean(errors: np.ndarray, truth: np.ndarray) -> float:
    known = ~np.isnan(truth)
    return float(errors.mean(where=known)) if known.any() else math.nan


def _positive_scores(scores: np.ndarray) -> np.ndarray:
    return scores if scores.ndim == 1 else scores[:, 1]


ACCURACY = Metric("accuracy", accuracy)
MACRO_F1 = Metric("macro_f1", macro_f1)
MICRO_F1 = Metric("micro_f1", micro_f1)
ROC_AUC = Metric("roc_auc", roc_auc)
AVERAGE_PRECISION = Metric("average_precision", average_precision)
RMSE = Metric("rmse", rmse, higher_is_better=False)
MAE = Metric("mae", mae, higher_is_better=False)
R2 = Metric("r2", r2)
