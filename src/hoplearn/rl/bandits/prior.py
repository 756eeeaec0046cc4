"""What is believed of an arm before it has been shown, estimated from all the arms (empirical Bayes).

An arm's weights are those that all arms share, plus a linear function of its own features, plus a deviation
of its own. Two variances say how far arms deviate: one for their mean rewards, and one for the effects of
the context. Where the context does not tell which arm is best, the second is tiny, and costs no exploration.

Variances are in units of the rewards' variance, so each is the inverse of a ridge penalty.
"""

from dataclasses import dataclass, field

import numpy as np

from hoplearn.core.packing import record

_VARIANCES = np.geomspace(1e-5, 100, 15)
# Arms are taken to differ by at least this share of the mean reward.
_MIN_RELATIVE_DEVIATION = 0.5
# Rounds that the bandit chose say little of the arms that it gave up on, so its variances are widened.
_ONLINE_WIDENING = 8
_MIN_UNEXPLAINED_SHARE = 0.02
_MAX_SHARED_WEIGHTS = 2000


@record("arm prior")
@dataclass
class Prior:
    """A normal distribution of an arm's weights.

    Attributes
    ----------
    weights
        Its mean: a row that all arms share, and then a row for each of the arms' leading features.
    root
        A square root of its covariance, which is ``root.T @ root``.
    deviation
        The standard deviation of the weight of a feature that is added later.
    learned
        Whether it is estimated again as rounds come in. If so, the first feature is a constant 1.
    """

    weights: np.ndarray = field(default_factory=lambda: np.zeros((1, 0)))
    root: np.ndarray = field(default_factory=lambda: np.zeros((0, 0)))
    deviation: float = 1.0
    learned: bool = False


def estimate_prior(
    moments: np.ndarray, arm_features: np.ndarray, penalty: float | None, online: bool
) -> Prior:
    """Estimate the prior from each arm's sums of products of (1, context, reward).

    A `penalty` takes the place of both variances. Contexts that came `online` are standardised here.
    """
    pooled = moments.sum(axis=0)
    transform, mean, deviation = _standardization(pooled, online)
    moments, to_standard = transform @ moments @ transform.T, transform[:-1, :-1]
    grams, targets = moments[:, :-1, :-1], moments[:, :-1, -1]
    size, total = len(to_standard), moments.sum(axis=0) / pooled[0, 0]
    context_variance = float(total.diagonal()[1:-1].sum())

    within, within_targets = (part.sum(axis=0, keepdims=True) for part in _within_arms(grams, targets))
    shared_variance = _slope_variance(within, within_targets, context_variance)
    slopes = np.linalg.solve(within[0] + np.eye(size - 1) / shared_variance, within_targets[0])
    noise = max(1 - slopes @ within_targets[0] / pooled[0, 0], 1e-3) ** 0.5
    found = _arm_variances(grams, (targets - grams[:, :, 1:] @ slopes) / noise, context_variance)
    least = _MIN_RELATIVE_DEVIATION**2 * min((mean / deviation) ** 2, 1) if deviation else 1
    variances = np.maximum(found, [least, 0]) * (_ONLINE_WIDENING if online else 1)

    arm_features = arm_features[:, : _MAX_SHARED_WEIGHTS // size]
    design = np.column_stack([np.ones(len(grams)), arm_features])
    kinds = np.minimum(np.arange(size), 1)  # Which of the two variances each weight has.
    priors = np.tile(variances[kinds], (design.shape[1], 1))
    priors[0] = np.array([1e6, shared_variance])[kinds]
    if penalty is not None:
        variances = np.full(2, 1 / penalty)
    weights = _shared_weights(grams, targets, design, variances[kinds], priors)
    if arm_features.size and penalty is None:
        residuals = targets - np.matvec(grams, design @ weights)
        unexplained = _arm_variances(grams, residuals / noise, context_variance) / found
        variances *= unexplained.clip(_MIN_UNEXPLAINED_SHARE, 1)
        weights = _shared_weights(grams, targets, design, variances[kinds], priors)
    weights = deviation * weights @ to_standard
    weights[0, 0] += mean
    return Prior(weights, np.sqrt(variances[kinds, None]) * to_standard, variances[1] ** 0.5, learned=True)


def _standardization(pooled: np.ndarray, online: bool) -> tuple[np.ndarray, float, float]:
    """Return the matrix that standardises (1, context, reward), and the rewards' mean and deviation."""
    means, squares = pooled[0] / pooled[0, 0], pooled.diagonal() / pooled[0, 0]
    varies = squares - means**2 > 1e-8 * squares
    units = np.sqrt(np.where(varies, squares - means**2, squares))
    deviation = float(units[-1]) if varies[-1] else 0.0
    # A flag that is seldom set must not become a huge number.
    scales = 1 / np.where((abs(squares - means) > 1e-9 * squares) & online, units, 1)
    scales[-1] = 1 / deviation if deviation else 0
    transform = np.diag(scales)
    transform[1:, 0] = -(means * scales)[1:]
    return transform, float(means[-1]), deviation


def _within_arms(grams: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the sums for contexts that are centred on each arm's own mean context."""
    sums = grams[:, 0, 1:]
    centers = sums / np.maximum(grams[:, 0, :1], 1e-9)
    return grams[:, 1:, 1:] - sums[:, :, None] * centers[:, None], targets[:, 1:] - targets[:, :1] * centers


def _arm_variances(grams: np.ndarray, residuals: np.ndarray, context_variance: float) -> np.ndarray:
    """Return the variance of the arms' means, and that of their other weights."""
    of_slopes, counts = _slope_variance(*_within_arms(grams, residuals), context_variance), grams[:, 0, 0]
    by_chance = counts + of_slopes * np.square(grams[:, 0, 1:]).sum(axis=1)
    return np.array([_variance(residuals[:, 0], by_chance, counts**2, 0), of_slopes])


def _slope_variance(grams: np.ndarray, targets: np.ndarray, context_variance: float) -> float:
    return _variance(targets, grams.diagonal(0, 1, 2), np.vecdot(grams, grams), context_variance)


def _variance(sums: np.ndarray, by_chance: np.ndarray, gains: np.ndarray, explained: float) -> float:
    """Average the deviations of `_VARIANCES` by their likelihood, taking the sums as independent and normal.

    A sum has the variance ``noise * (by_chance + variance * gain)``. The noise is what is left of the
    rewards' variance of 1, after the weights have explained ``noise * variance * explained``.
    """
    seen, candidates = by_chance > 1e-3, _VARIANCES[:, None]
    spreads = (by_chance[seen] + candidates * gains[seen]) / (1 + candidates * explained)
    deviances = (np.log(spreads) + sums[seen] ** 2 / spreads).sum(axis=1)
    likelihoods = np.exp((deviances.min() - deviances) / 2)
    return float(np.average(np.sqrt(_VARIANCES), weights=likelihoods) ** 2)


def _shared_weights(
    grams: np.ndarray, targets: np.ndarray, design: np.ndarray, variances: np.ndarray, priors: np.ndarray
) -> np.ndarray:
    """Regress the arms' weights on the rows of `design`, by generalised least squares.

    Arms deviate by `variances`, and the result has the prior variances `priors`.
    """
    deviations, identity = np.sqrt(variances), np.eye(len(variances))
    covariances = np.linalg.inv(identity + deviations[:, None] * grams * deviations)
    precisions = (identity - covariances).reshape(len(grams), -1)
    blocks = np.array([(design.T * column) @ precisions for column in design.T])
    matrix = blocks.reshape(len(priors), len(priors), *identity.shape).swapaxes(1, 2).reshape(priors.size, -1)
    pulls = design.T @ np.matvec(covariances, targets * deviations)
    weights = np.linalg.solve(matrix + np.diag((variances / priors).ravel()), pulls.ravel())
    return weights.reshape(priors.shape) * deviations
