"""How far a bandit's arms may differ from one another, chosen on the last rows of a log."""

from typing import NamedTuple

import numpy as np

_PENALTIES = (1e4, 2e3, 400.0, 80.0, 16.0, 3.0, 0.5)
_VALIDATION_SHARE = 0.2


class Prior(NamedTuple):
    """What is believed of an arm before it has been shown.

    Attributes
    ----------
    weights
        The regression that all arms share. Each arm is pulled towards it.
    penalties
        How hard each weight is pulled, in rows' worth of evidence.
    error
        The mean squared error on the validation rows.
    """

    weights: np.ndarray
    penalties: np.ndarray
    error: float


def rows_by_arm(arms: np.ndarray) -> list[tuple[int, np.ndarray]]:
    """Return each arm that occurs, with its rows in order."""
    # NumPy sorts short integers in linear time.
    order = np.argsort(arms.astype(np.min_scalar_type(arms.max(initial=0))), kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(arms[order])) + 1)
    return [(int(arms[rows[0]]), rows) for rows in groups if len(rows)]


def choose_prior(contexts: np.ndarray, arms: np.ndarray, rewards: np.ndarray, penalty: float | None) -> Prior:
    """Choose three penalties in turn: of the shared weights, of arms' means, and of their other weights.

    The first column of `contexts` is the intercept. Where the context tells nothing about which arm
    is best, the last penalty is large, and the policy is that of the best single arm.
    """
    size, cut = contexts.shape[1], len(rewards) - int(_VALIDATION_SHARE * len(rewards))
    later, later_arms, later_rewards = contexts[cut:], arms[cut:], rewards[cut:]
    grams, moments = np.zeros((arms.max() + 1, size, size)), np.zeros((arms.max() + 1, size))
    for arm, rows in rows_by_arm(arms[:cut]):
        part = contexts[rows]
        grams[arm], moments[arm] = part.T @ part, part.T @ rewards[rows]
    gram, moment = grams.sum(axis=0), moments.sum(axis=0)

    def per_weight(intercept: float, others: float) -> np.ndarray:
        return np.append(intercept, np.full(size - 1, others))

    def error(predicted: np.ndarray) -> float:
        return float(np.mean((predicted - later_rewards) ** 2)) if len(later) else np.nan

    def shared_weights(strength: float) -> np.ndarray:
        return np.linalg.solve(gram + np.diag(per_weight(0, strength)), moment)

    choices = _PENALTIES if len(later) else (1.0,)
    strength = min(choices, key=lambda one: error(later @ shared_weights(one)))
    shared = shared_weights(strength)
    expected, residuals = later @ shared, moments - grams @ shared
    groups = [(arm, rows, later[rows]) for arm, rows in rows_by_arm(later_arms)]

    def arms_error(penalties: np.ndarray) -> float:
        predicted = expected.copy()
        for arm, rows, part in groups:
            predicted[rows] += part @ np.linalg.solve(grams[arm] + np.diag(penalties), residuals[arm])
        return error(predicted)

    if penalty is None:
        first = min(
            choices, key=lambda one: error(expected + (residuals[:, 0] / (grams[:, 0, 0] + one))[later_arms])
        )
        errors = {one: arms_error(per_weight(min(first, one), one)) for one in choices}
        others = min(errors, key=errors.__getitem__)
        penalties, score = per_weight(min(first, others), others), errors[others]
    else:
        penalties = per_weight(penalty, penalty)
        score = arms_error(penalties)
    gram, moment = gram + later.T @ later, moment + later.T @ later_rewards
    return Prior(shared_weights(strength), penalties, score)
