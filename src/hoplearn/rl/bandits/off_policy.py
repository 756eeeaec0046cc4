"""What a policy would have earned, estimated from the log of another."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy import special

from hoplearn.core.notes import note
from hoplearn.core.report import Scores

_Z = 1.96
_SIGNIFICANCE = 1e-3
_MAX_ROWS_FOR_PROPENSITIES = 50_000


class Limits(NamedTuple):
    """The lowest and the highest reward that can occur."""

    lowest: float
    highest: float


class Expected(NamedTuple):
    """In each round, a model's reward for the policy's arm and for the logged arm."""

    chosen: np.ndarray
    logged: np.ndarray


@dataclass(frozen=True)
class Estimate:
    """A policy's mean reward, its 95% interval, and how many rounds' worth of evidence it rests on.

    `terms` holds one number per round, and their mean is the value.
    """

    value: float
    low: float
    high: float
    effective_sample_size: float
    terms: np.ndarray = field(repr=False)

    def scores(self) -> Scores:
        """Return the numbers that a report shows."""
        return {name: value for name, value in vars(self).items() if name != "terms"}

    def unseen_noise(self) -> float:
        """Return by how much the interval is wider than the spread of the terms alone would make it."""
        normal = _Z * self.terms.std() / np.sqrt(len(self.terms))
        return float(max(self.high - self.value - normal, self.value - self.low - normal, 0))


def estimate_value(
    weights: np.ndarray, rewards: np.ndarray, limits: Limits, expected: Expected | None = None
) -> Estimate:
    """Estimate a policy's value by replay or, given a model that has not seen these rounds, doubly robustly.

    Replay (Li, Chu, Langford and Wang, 2011) is the weighted mean of the rewards. The doubly robust
    estimate (Dudik, Langford and Li, 2011) is the model's, corrected by its weighted errors.

    A normal interval is far too narrow where rewards are rare: with no click among the matching rounds,
    it has no width. So each end is computed as though one more matching round had an extreme reward.

    Parameters
    ----------
    weights
        For each round, the policy's chance of the logged arm over the logging policy's.
    """
    if not weights.any():
        terms = rewards if expected is None else expected.chosen
        return Estimate(float(terms.mean()), limits.lowest, limits.highest, 0.0, terms)
    if expected is None:
        mean = np.average(rewards, weights=weights)
        terms = mean + weights / weights.mean() * (rewards - mean)
    else:
        terms = expected.chosen + weights * (rewards - expected.logged)
    value = float(np.clip(terms.mean(), limits.lowest, limits.highest))
    typical = float(weights @ weights / weights.sum())
    # Weights average 1 if the log tries all that the policy does. Of the rest, the log says nothing.
    untried = max(0.0, 1 - weights.mean() - 3 * np.sqrt(max(typical - weights.mean(), 0) / len(weights)))

    def end(extreme: float, opposite: float) -> float:
        # Of rewards with a long tail, such as purchases, take a large one and not the very largest.
        side, distances = np.sign(extreme - opposite), np.abs(rewards - opposite)
        large = opposite + side * (distances @ distances / distances.sum()) if distances.any() else extreme
        more = np.append(terms, value + typical * (large - value))
        edge = more.mean() + side * _Z * more.std(ddof=1) / np.sqrt(len(more)) + untried * (extreme - value)
        return float(np.clip(edge, min(value, extreme), max(value, extreme)))

    low, high = end(limits.lowest, limits.highest), end(limits.highest, limits.lowest)
    return Estimate(value, low, high, float(weights.sum() / typical), terms + (value - terms.mean()))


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
        note(f"{lack}. Its arms are taken as uniformly random, as far as a test can tell. {assumption}")
        return "replay", 1 / allowed.sum(axis=1)
    note(f"{lack}. Its arms are not uniformly random, so their chances were estimated. {assumption}")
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
    constant = np.full((len(arms), 1), len(arms) ** -0.5)
    basis, sizes, _ = np.linalg.svd(contexts - contexts.mean(axis=0), full_matrices=False)
    for directions in (constant, basis[:, sizes > 1e-6 * max(1, sizes.max())]):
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
