"""Rare classes, judged as a queue: how many of them come first when rows are sorted by risk."""

from collections.abc import Callable
from functools import partial

import numpy as np

from hoplearn.evaluation.metrics import Metric, average_precision, roc_auc

#: The share of the rows that reviewers can look at.
DEFAULT_BUDGET = 0.05


def risk(probabilities: np.ndarray, common: int) -> np.ndarray:
    """Return each row's probability of being in any class but the `common` one."""
    return np.delete(probabilities, common, axis=1).sum(axis=1)


def ranking_metrics(common: int, budget: float = DEFAULT_BUDGET) -> list[Metric]:
    """Return metrics of class numbers and probabilities, where any class but the `common` one is a hit."""

    def on_risk(name: str, function: Callable[[np.ndarray, np.ndarray], float]) -> Metric:
        return Metric(name, lambda truth, predicted: function(truth != common, risk(predicted, common)))

    precision = partial(precision_at, budget=budget)
    return [
        on_risk("average_precision", average_precision),
        on_risk("roc_auc", roc_auc),
        on_risk("precision_at_budget", precision),
        on_risk("recall_at_budget", partial(recall_at, budget=budget)),
        on_risk("lift", lambda hits, scores: precision(hits, scores) / hits.mean() if hits.any() else np.nan),
    ]


def precision_at(hits: np.ndarray, scores: np.ndarray, budget: float) -> float:
    """Return the share of hits among the highest scores. Rows that tie for the last places share them.

    Examples
    --------
    >>> precision_at(np.array([True, True, False, False]), np.array([0.9, 0.5, 0.5, 0.1]), budget=0.5)
    0.75
    """
    size = _size(len(hits), budget)
    last = np.partition(scores, -size)[-size]
    above = scores > last
    return float((hits[above].sum() + hits[scores == last].mean() * (size - above.sum())) / size)


def recall_at(hits: np.ndarray, scores: np.ndarray, budget: float) -> float:
    """Return the share of all hits that are among the highest scores."""
    if not hits.any():
        return np.nan
    return precision_at(hits, scores, budget) * _size(len(hits), budget) / hits.sum()


def best_threshold(hits: np.ndarray, scores: np.ndarray) -> float:
    """Return the score from which flagging has the best F1 on these rows.

    Examples
    --------
    >>> best_threshold(np.array([True, True, False, False]), np.array([0.5, 0.25, 0.125, 0.0]))
    0.1875
    """
    values, codes = np.unique(-scores, return_inverse=True)
    f1 = np.bincount(codes, hits).cumsum() / (np.bincount(codes).cumsum() + hits.sum())
    return float(-values[f1.argmax() : f1.argmax() + 2].mean())


def _size(n_rows: int, budget: float) -> int:
    return max(1, round(budget * n_rows))
