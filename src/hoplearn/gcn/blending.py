"""Weighing several classifiers on validation data."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, softmax

# Departing from the prior by 1 costs as much as this much log-loss, summed over the validation rows.
_PRIOR_STRENGTH = 1.0


def blend_weights(logits: Sequence[np.ndarray], truth: np.ndarray, prior: Sequence[float]) -> np.ndarray:
    """Return weights, none negative, with which the sum of the members' logits predicts `truth` best.

    The weights need not add up to 1, so they also calibrate the probabilities.

    Parameters
    ----------
    logits
        For each member, validation rows x classes.
    truth
        Class numbers, or for several classes a row, boolean rows x classes.
    prior
        The weights to lean towards, which decide where there are few rows.
    """
    stacked, start = np.stack(logits, axis=-1).astype(np.float64), np.asarray(prior, np.float64)
    several = truth.ndim == 2
    target = truth if several else np.eye(stacked.shape[1])[truth]

    def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
        blended, distance = stacked @ weights, weights - start
        gradient = np.tensordot(probabilities_of(blended, several) - target, stacked, 2)
        loss = log_loss(blended, truth) * len(truth)
        return loss + _PRIOR_STRENGTH * distance @ distance, gradient + 2 * _PRIOR_STRENGTH * distance

    if not len(truth):
        return start
    weights: np.ndarray = minimize(objective, start, jac=True, bounds=[(0, None)] * len(start)).x
    return weights


def probabilities_of(logits: np.ndarray, several: bool) -> np.ndarray:
    """Return each class's own probability if a row can have `several`, else ones that add up to 1."""
    probabilities: np.ndarray = expit(logits) if several else softmax(logits, axis=1)
    return probabilities


def log_loss(logits: np.ndarray, truth: np.ndarray) -> float:
    """Return the mean negative log-likelihood of a row; `truth` is as for `blend_weights`."""
    if truth.ndim == 2:
        return float((np.logaddexp(0, logits) - truth * logits).sum(axis=1).mean())
    return float(-log_softmax(logits, axis=1)[np.arange(len(truth)), truth].mean())
