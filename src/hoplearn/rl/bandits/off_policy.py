"""What a policy would have earned, estimated from the log of another.

A policy's *evidence* has two numbers per round: a term, whose mean is the policy's value, and a weight, which
is the policy's chance of the logged arm over the logging policy's.
"""

from functools import partial

import numpy as np
from scipy import special

from hoplearn.core.notes import note
from hoplearn.evaluation.metrics import Metric

_Z = 1.96
_SIGNIFICANCE = 1e-3
_MAX_ROWS_FOR_PROPENSITIES = 50_000


def replay(weights: np.ndarray, rewards: np.ndarray) -> np.ndarray:
    """Return the evidence for the weighted mean of the rewards (Li, Chu, Langford and Wang, 2011)."""
    if not weights.any():
        return np.column_stack([rewards, weights])
    mean = np.average(rewards, weights=weights)
    return np.array([mean + weights / weights.mean() * (rewards - mean), weights]).T


def doubly_robust(weights: np.ndarray, expected: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Return the evidence for a model's estimate, corrected by its errors (Dudik, Langford and Li, 2011).

    `expected` is what the model expects of the policy's arms, and `errors` are those on the logged arms.
    """
    return np.array([expected + weights * errors, weights]).T


def value_metrics(lowest: float, highest: float) -> list[Metric]:
    """Return the scores of a policy's evidence, where rewards lie within these limits."""
    return [
        Metric("value", lambda rewards, evidence: float(evidence[:, 0].mean().clip(lowest, highest))),
        Metric("low", partial(_interval_end, lowest, highest)),
        Metric("high", partial(_interval_end, highest, lowest)),
        Metric("effective_sample_size", lambda rewards, evidence: effective_sample_size(evidence[:, 1])),
    ]


def effective_sample_size(weights: np.ndarray) -> float:
    """Return how many rounds' worth of evidence an estimate with these weights has (Kish, 1965)."""
    return float(weights.sum() ** 2 / (weights @ weights)) if weights.any() else 0.0


def unseen_noise(metrics: list[Metric], rewards: np.ndarray, evidence: np.ndarray) -> float:
    """Return by how much the interval is wider than the spread of the terms alone would make it."""
    value, low, high, _ = (metric.function(rewards, evidence) for metric in metrics)
    normal = _Z * evidence[:, 0].std() / np.sqrt(len(rewards))
    return float(max(high - value - normal, value - low - normal, 0))


def _interval_end(extreme: float, opposite: float, rewards: np.ndarray, evidence: np.ndarray) -> float:
    """Return the end of the 95% interval that lies towards one `extreme` of the rewards.

    A normal interval is far too narrow where rewards are rare: with no click among the matching rounds,
    it has no width. So each end is computed as though one more matching round had an extreme reward.
    """
    terms, weights = np.ascontiguousarray(evidence.T)
    if not weights.any():
        return extreme
    value = terms.mean().clip(min(extreme, opposite), max(extreme, opposite))
    typical = weights @ weights / weights.sum()
    # Weights average 1 if the log tries all that the policy does. Of the rest, the log says nothing.
    untried = max(0.0, 1 - weights.mean() - 3 * np.sqrt(max(typical - weights.mean(), 0) / len(weights)))
    # Of rewards with a long tail, such as purchases, take a large one and not the very largest.
    side, distances = np.sign(extreme - opposite), np.abs(rewards - opposite)
    large = opposite + side * (distances @ distances / distances.sum()) if distances.any() else extreme
    more = np.append(terms, value + typical * (large - value))
    end = more.mean() + side * _Z * more.std(ddof=1) / np.sqrt(len(more)) + untried * (extreme - value)
    return float(np.clip(end, min(value, extreme), max(value, extreme)))


def choose_method(
    logged: np.ndarray | None, contexts: np.ndarray, arms: np.ndarray, allowed: np.ndarray
) -> tuple[str, np.ndarray]:
    """Return the method that suits a log, and each round's propensity. A note says what is assumed."""
    if logged is not None and _could_be_propensities(logged, arms):
        return "doubly robust", logged
    lack = "The log has no propensities"
    if logged is not None:
        lack = "The log's propensities are too low for how often its arms were shown, and were set aside"
    assumption = (
        "The values assume that nothing but the logged context decided which arm was shown. "
        "If anything else did, they are biased, and the intervals do not show it."
    )
    if _looks_uniform(contexts, arms, allowed):
        note(f"{lack}. A test suggests that its arms were chosen uniformly at random. {assumption}")
        return "replay", 1 / allowed.sum(axis=1)
    note(f"{lack}. Its arms are not uniformly random, so their probabilities were estimated. {assumption}")
    return "doubly robust, estimated propensities", _estimated_propensities(contexts, arms, allowed)


def _could_be_propensities(chances: np.ndarray, arms: np.ndarray) -> bool:
    """Test that no arm was shown far more often than these chances allow.

    Over the rows that show an arm, the inverse propensities add up to about the log's length, or less.
    """
    totals, squares = np.bincount(arms, 1 / chances), np.bincount(arms, chances**-2.0)
    return bool((totals - 4 * np.sqrt(squares) < 1.2 * len(arms)).all())


def _looks_uniform(contexts: np.ndarray, arms: np.ndarray, allowed: np.ndarray) -> bool:
    """Test by chi-squared whether each logged arm was drawn evenly from those allowed, in any context.

    If so, whether an arm was shown, less its chance, is uncorrelated with every feature.
    """
    rows = slice(None, None, 1 + len(arms) // _MAX_ROWS_FOR_PROPENSITIES)
    contexts, arms, allowed = contexts[rows], arms[rows], allowed[rows]
    chances = allowed / allowed.sum(axis=1, keepdims=True)
    surprise = (arms[:, None] == np.arange(allowed.shape[1])) - chances
    variance = (chances * (1 - chances)).mean(axis=0)
    surprise, variance = surprise[:, variance > 0], variance[variance > 0]
    if not len(variance):
        return True
    constant, centered = np.full((len(arms), 1), len(arms) ** -0.5), contexts - contexts.mean(axis=0)
    sizes, axes = np.linalg.eigh(centered.T @ centered)
    varies = sizes > 1e-12 * max(1, sizes.max())
    for directions in (constant, centered @ (axes[:, varies] / np.sqrt(sizes[varies]))):
        statistic = ((directions.T @ surprise) ** 2 / variance).sum() * (1 - 1 / len(variance))
        degrees = directions.shape[1] * (len(variance) - 1)
        if degrees and special.chdtrc(degrees, statistic) < _SIGNIFICANCE:
            return False
    return True


def _estimated_propensities(contexts: np.ndarray, arms: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """Return the chance of each logged arm, by a logistic regression on the contexts."""
    from sklearn.linear_model import LogisticRegression

    chances = np.full(allowed.shape, 1 / len(arms))
    rows = np.random.default_rng(0).permutation(len(arms))[:_MAX_ROWS_FOR_PROPENSITIES]
    if len(np.unique(arms[rows])) == 1:
        return np.ones(len(arms))
    model = LogisticRegression(tol=1e-3, max_iter=500).fit(contexts[rows], arms[rows])
    chances[:, model.classes_] = np.maximum(model.predict_proba(contexts), 1 / len(arms))
    chances *= allowed
    return chances[np.arange(len(arms)), arms] / chances.sum(axis=1)
