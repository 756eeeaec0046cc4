"""LinUCB's arithmetic.

An arm keeps its weights and a square root S of its inverse covariance matrix, with
``S.T @ S = inverse(penalty + X.T @ X)``. Updating the root (Potter's method) never needs an inverse, and
stays exact where updating the inverse itself drifts. All arms share one array, ``roots``, of shape
(features, arms, features + 1): ``roots[j, arm]`` is column j of S, then weight j. Scoring every arm is
then one long vector operation for each feature that is not zero.
"""

import numpy as np

from hoplearn.core.compiled import kernel

#: Larger numbers would overflow when squared and summed.
LARGEST = 1e100
REFUSED = -1
_FAST = {"reassoc", "contract"}


@kernel(inline="always")
def _fits(roots: np.ndarray, context: np.ndarray) -> bool:
    unusable = 0
    for value in context:
        unusable += not abs(value) < LARGEST
    return unusable == 0 and len(context) == len(roots)


@kernel(fastmath=_FAST)
def _project(roots: np.ndarray, context: np.ndarray, first: int, stop: int) -> np.ndarray:
    """Return ``S @ context``, then the expected reward, for a range of arms."""
    features, arms, length = roots.shape
    rows = roots.reshape(features, arms * length)
    result = np.zeros((stop - first) * length)
    for feature in range(features):
        value = context[feature]
        if value != 0:
            row = rows[feature, first * length : stop * length]
            for at in range(len(result)):
                result[at] += value * row[at]
    return result.reshape(stop - first, length)


@kernel(fastmath=_FAST, inline="always")
def _variance(projected: np.ndarray) -> float:
    total = 0.0
    for at in range(len(projected) - 1):
        total += projected[at] * projected[at]
    return total


@kernel(fastmath=_FAST)
def best_arm(roots: np.ndarray, context: np.ndarray, alpha: float) -> int:
    """Return the first arm with the highest upper bound, or `REFUSED` for a context that does not fit."""
    if not (_fits(roots, context) and 0 <= alpha < LARGEST):
        return REFUSED
    projected = _project(roots, context, 0, roots.shape[1])
    best, highest = REFUSED, -np.inf
    for arm in range(len(projected)):
        bound = projected[arm, -1] + alpha * np.sqrt(_variance(projected[arm]))
        if bound > highest:
            best, highest = arm, bound
    return best


@kernel(fastmath=_FAST)
def best_of(roots: np.ndarray, context: np.ndarray, alpha: float, arms: np.ndarray) -> int:
    """Like `best_arm`, among some arms only."""
    if not (_fits(roots, context) and 0 <= alpha < LARGEST):
        return REFUSED
    best, highest = REFUSED, -np.inf
    for arm in arms:
        projected = _project(roots, context, arm, arm + 1)[0]
        bound = projected[-1] + alpha * np.sqrt(_variance(projected))
        if bound > highest:
            best, highest = arm, bound
    return best


@kernel(fastmath=_FAST)
def learn(roots: np.ndarray, counts: np.ndarray, context: np.ndarray, arm: int, reward: float) -> bool:
    """Add one observation to an arm. Return False, and change nothing, if it does not fit."""
    if not (_fits(roots, context) and abs(reward) < LARGEST):
        return False
    size = len(context)
    projected = _project(roots, context, arm, arm + 1)[0]
    share = 1 / (1 + _variance(projected))
    step, shrink = share * (reward - projected[size]), share / (1 + np.sqrt(share))
    for feature in range(size):
        column = roots[feature, arm]
        gain = 0.0
        for at in range(size):
            gain += column[at] * projected[at]
        for at in range(size):
            column[at] -= shrink * gain * projected[at]
        column[size] += step * gain
    counts[arm] += 1
    return True


@kernel
def learn_rows(
    roots: np.ndarray, counts: np.ndarray, contexts: np.ndarray, arm: int, rewards: np.ndarray
) -> None:
    """Add observations of one arm, one after another."""
    for row in range(len(rewards)):
        learn(roots, counts, contexts[row], arm, rewards[row])


@kernel(fastmath=_FAST)
def deviations(roots: np.ndarray, contexts: np.ndarray) -> np.ndarray:
    """Return ``|S @ context|`` for every context and arm."""
    result = np.empty((len(contexts), roots.shape[1]))
    for row in range(len(contexts)):
        projected = _project(roots, contexts[row], 0, roots.shape[1])
        for arm in range(len(projected)):
            result[row, arm] = np.sqrt(_variance(projected[arm]))
    return result


def learn_block(
    roots: np.ndarray, counts: np.ndarray, contexts: np.ndarray, arm: int, rewards: np.ndarray
) -> None:
    """Do what `learn_rows` does, by matrix products where there are enough rows to repay them."""
    if len(rewards) > 100 + 4 * len(roots):
        root, weights = roots[:, arm, :-1], roots[:, arm, -1]
        gram = contexts.T @ contexts
        # Beyond this size, the products lose digits that single updates keep.
        if (np.abs(root.T) @ np.abs(gram) @ np.abs(root)).max() < 1e9:
            shrink = np.linalg.inv(np.linalg.cholesky(np.eye(len(root)) + root.T @ gram @ root))
            pull = shrink @ (root.T @ (rewards @ contexts - gram @ weights))
            root[:] = root @ shrink.T
            weights += root @ pull
            counts[arm] += len(rewards)
            return
    learn_rows(roots, counts, contexts, arm, rewards)
