"""Scores of predicted numbers, named alike in every task."""

import math

import numpy as np

from hoplearn.core.report import Scores


def error_scores(truth: np.ndarray, predicted: np.ndarray) -> Scores:
    """Return ``rmse`` and ``mae`` over the places where the truth is not NaN.

    Examples
    --------
    >>> error_scores(np.array([1.0, np.nan, 3.0]), np.array([2.0, 9.0, 2.0]))
    {'rmse': 1.0, 'mae': 1.0}
    """
    errors = np.subtract(predicted, truth, dtype=np.float64)[~np.isnan(truth)]
    if not len(errors):
        return {"rmse": math.nan, "mae": math.nan}
    return {"rmse": math.sqrt(np.mean(errors**2)), "mae": float(np.mean(np.abs(errors)))}
