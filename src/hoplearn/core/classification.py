"""Scores of classifiers, named alike in every task."""

import math

import numpy as np
from numpy.typing import ArrayLike
from sklearn import metrics

from hoplearn.core.report import Scores


def class_scores(truth: ArrayLike, predicted: ArrayLike) -> Scores:
    """Return ``accuracy`` and ``macro_f1`` for one class a row.

    Examples
    --------
    >>> class_scores(["a", "a", "b", "b"], ["a", "b", "b", "b"])["accuracy"]
    0.75
    """
    return {
        "accuracy": float(np.mean(np.asarray(truth) == np.asarray(predicted))),
        "macro_f1": float(metrics.f1_score(truth, predicted, average="macro", zero_division=0)),
    }


def probability_scores(truth: np.ndarray, probabilities: np.ndarray) -> Scores:
    """Return `class_scores` for class numbers and rows x classes, with ``roc_auc`` for two classes."""
    scores = class_scores(truth, probabilities.argmax(axis=1))
    if probabilities.shape[1] == 2:
        scores["roc_auc"] = ranking_scores(truth == 1, probabilities[:, 1])["roc_auc"]
    return scores


def label_set_scores(truth: np.ndarray, predicted: np.ndarray) -> Scores:
    """Return ``micro_f1`` and ``macro_f1`` for several classes a row, as boolean rows x classes."""
    return {
        f"{average}_f1": float(metrics.f1_score(truth, predicted, average=average, zero_division=0))
        for average in ("micro", "macro")
    }


def ranking_scores(positive: np.ndarray, scores: np.ndarray) -> Scores:
    """Return ``roc_auc`` and ``average_precision``; both are NaN unless there are rows of each kind."""
    if np.all(positive) or not np.any(positive):
        return {"roc_auc": math.nan, "average_precision": math.nan}
    return {
        "roc_auc": float(metrics.roc_auc_score(positive, scores)),
        "average_precision": float(metrics.average_precision_score(positive, scores)),
    }
