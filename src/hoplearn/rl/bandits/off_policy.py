"""What a policy would have earned, estimated from the log of another."""

from dataclasses import dataclass

import numpy as np
from scipy import special

_Z = 1.96
_UNLIKELY = 1e-3
_MOST_ROWS_FOR_PROPENSITIES = 50_000


@dataclass(frozen=True)
class Estimate:
    """A policy's mean reward, its 95% interval, and how many rows' worth of evidence it rests on."""

    value: float
    low: float
    high: float
    effective_sample_size: float


def estimate_value(
    weights: np.ndarray,
    rewards: np.ndarray,
    limits: tuple[float, float],
    expected: tuple[np.ndarray, np.ndarray] | None = None,
) -> Estimate:
    """Estimate a policy's value by replay or, given a model of rewards, doubly robustly.

    The doubly robust estimate (Dudik, Langford and Li, 2011) is the mean of
    ``expected[0] + weights * (rewards - expected[1])``. Replay is the weighted mean of the rewards.

    A normal interval is far too narrow where rewards are rare: with no click among the matching rows,
    it has no width. So each end is computed as though one more matching row had an extreme reward.

    Parameters
    ----------
    weights
        For each row, the policy's chance of the logged arm over the logging policy's.
    limits
        The lowest and the highest reward that can occur.
    expected
        The model's reward for the policy's arm, and for the logged arm. It must not have seen these rows.
    """
    lowest, highest = limits
    if not weights.any():
        return Estimate(float(np.mean(rewards if expected is None else expected[0])), lowest, highest, 0.0)
    if expected is None:
        terms = (centre := np.average(rewards, weights=weights)) + weights / weights.mean() * (
            rewards - centre
        )
    else:
        terms = expected[0] + weights * (rewards - expected[1])
    value = float(np.clip(terms.mean(), lowest, highest))
    typical = float(weights @ weights / weights.sum())
    # Weights average 1 if the log tries all that the policy does. Of the rest, the log says nothing.
    untried = max(0.0, 1 - weights.mean() - 3 * np.sqrt(max(typical - weights.mean(), 0) / len(weights)))

    def end(extreme: float, side: int) -> float:
        # Of rewards with a long tail, such as purchases, take a large one and not the very largest.
        reach = np.abs(rewards - limits[side < 0])
        large = limits[side < 0] + side * (reach @ reach / reach.sum()) if reach.any() else extreme
        more = np.append(terms, value + typical * (large - value))
        edge = more.mean() + side * _Z * more.std(ddof=1) / np.sqrt(len(more)) + untried * (extreme - value)
        return float(np.clip(edge, min(value, extreme), max(value, extreme)))

    return Estimate(value, end(lowest, -1), end(highest, 1), float(weights.sum() / typical))


def could_be_propensities(chances: np.ndarray, arms: np.ndarray) -> bool:
    """Test that no arm was shown far more often than these chances allow.

    Over the rows that show an arm, the inverse propensities add up to about the log's length, or less.
    """
    totals, squares = np.bincount(arms, 1 / chances), np.bincount(arms, chances**-2.0)
    return bool((totals - 4 * np.sqrt(squares) < 1.2 * len(arms)).all())


def looks_uniform(contexts: np.ndarray, arms: np.ndarray, allowed: np.ndarray) -> bool:
    """Test whether each logged arm was drawn evenly from those allowed, whatever the context.

    If so, whether an arm was shown, less its chance, is uncorrelated with every feature.
    """
    rows = slice(None, None, 1 + len(arms) // _MOST_ROWS_FOR_PROPENSITIES)
    contexts, arms, allowed = contexts[rows], arms[rows], allowed[rows]
    chances = allowed / allowed.sum(axis=1, keepdims=True)
    surprise = (arms[:, None] == np.arange(allowed.shape[1])) - chances
    variance = (chances * (1 - chances)).mean(axis=0)
    surprise, variance = surprise[:, variance > 0], variance[variance > 0]
    if not len(variance):
        return True
    constant = np.full((len(arms), 1), len(arms) ** -0.5)
    basis, sizes, _ = np.linalg.svd(contexts - contexts.mean(axis=0), full_matrices=False)
    for directions in (constant, basis[:, sizes > 1e-6 * max(1, sizes.max())]):
        statistic = ((directions.T @ surprise) ** 2 / variance).sum() * (1 - 1 / len(variance))
        if (
            directions.size
            and special.chdtrc(directions.shape[1] * (len(variance) - 1), statistic) < _UNLIKELY
        ):
            return False
    return True


def guess_propensities(contexts: np.ndarray, arms: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """Return the chance of each logged arm, by a logistic regression on the contexts."""
    from sklearn.linear_model import LogisticRegression

    chances = np.full(allowed.shape, 1 / len(arms))
    rows = np.random.default_rng(0).permutation(len(arms))[:_MOST_ROWS_FOR_PROPENSITIES]
    if len(np.unique(arms[rows])) == 1:
        return np.ones(len(arms))
    model = LogisticRegression(tol=1e-3, max_iter=500).fit(contexts[rows], arms[rows])
    chances[:, model.classes_] = np.maximum(model.predict_proba(contexts), 1 / len(arms))
    chances *= allowed
    return chances[np.arange(len(arms)), arms] / chances.sum(axis=1)
