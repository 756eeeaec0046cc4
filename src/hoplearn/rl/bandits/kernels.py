"""LinUCB's arithmetic.

An arm's ridge regression has the matrix ``A = penalty + X.T @ X``. The arm keeps its weights, and a square
root S of the inverse: ``S.T @ S = inverse(A)``. All arms share one array, ``roots``, of shape (features,
arms, features + 1), where ``roots[j, arm]`` is column j of S and then weight j. Scoring every arm is
then one long vector operation for each feature that is not zero.
"""

import numpy as np

from hoplearn.core.compiled import kernel

#: Larger numbers would overflow when squared and summed.
LARGEST = 1e100
_FAST = {"reassoc", "contract"}


@kernel(fastmath=_FAST)
def _project(roots: np.ndarray, context: np.ndarray, first: int, stop: int) -> np.ndarray:
    """Return ``S @ x`` and then ``weights @ x``, for each of a range of arms."""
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
    """Return ``x @ inverse(A) @ x``, which is the squared length of ``S @ x``."""
    total = 0.0
    for at in range(len(projected) - 1):
        total += projected[at] * projected[at]
    return total


@kernel(fastmath=_FAST, inline="always")
def _upper_confidence_bound(projected: np.ndarray, alpha: float) -> float:
    """LinUCB: ``weights @ x + alpha * sqrt(x @ inverse(A) @ x)`` (Li, Chu, Langford and Schapire, 2010)."""
    expected_reward = projected[-1]
    return expected_reward + alpha * np.sqrt(_variance(projected))


@kernel(fastmath=_FAST)
def _potter_update(roots: np.ndarray, context: np.ndarray, arm: int, reward: float) -> None:
    """Add one round by recursive least squares, in square-root form (Potter and Stern, 1963).

    This needs no inverse, and stays exact where the Sherman-Morrison update of the inverse drifts.
    """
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


@kernel(inline="always")
def fits(roots: np.ndarray, context: np.ndarray) -> bool:
    """Tell whether a context has the right length, and only finite numbers."""
    unusable = 0
    for value in context:
        unusable += not abs(value) < LARGEST
    return unusable == 0 and len(context) == len(roots)


@kernel(fastmath=_FAST)
def best_arm(roots: np.ndarray, context: np.ndarray, alpha: float) -> int:
    """Return the first arm with the highest bound, or -1 for a context that does not fit."""
    best, highest = -1, -np.inf
    if fits(roots, context) and 0 <= alpha < LARGEST:
        projected = _project(roots, context, 0, roots.shape[1])
        for arm in range(len(projected)):
            bound = _upper_confidence_bound(projected[arm], alpha)
            if bound > highest:
                best, highest = arm, bound
    return best


@kernel(fastmath=_FAST)
def bounds_of_arms(roots: np.ndarray, context: np.ndarray, alpha: float, arms: np.ndarray) -> np.ndarray:
    """Return the bounds of some arms in one context."""
    bounds = np.empty(len(arms))
    for at, arm in enumerate(arms):
        bounds[at] = _upper_confidence_bound(_project(roots, context, arm, arm + 1)[0], alpha)
    return bounds


@kernel(fastmath=_FAST)
def bounds_in_contexts(roots: np.ndarray, contexts: np.ndarray, alpha: float) -> np.ndarray:
    """Return the bound of every arm in each context."""
    bounds = np.empty((len(contexts), roots.shape[1]))
    for row in range(len(contexts)):
        projected = _project(roots, contexts[row], 0, roots.shape[1])
        for arm in range(len(projected)):
            bounds[row, arm] = _upper_confidence_bound(projected[arm], alpha)
    return bounds


@kernel
def learn(roots: np.ndarray, counts: np.ndarray, context: np.ndarray, arm: int, reward: float) -> bool:
    """Add one round. If it does not fit, change nothing and return False."""
    if usable := fits(roots, context) and abs(reward) < LARGEST:
        _potter_update(roots, context, arm, reward)
        counts[arm] += 1
    return usable


@kernel
def _learn_rows(roots: np.ndarray, contexts: np.ndarray, arm: int, rewards: np.ndarray) -> None:
    for row in range(len(rewards)):
        _potter_update(roots, contexts[row], arm, rewards[row])


def learn_block(roots: np.ndarray, contexts: np.ndarray, arm: int, rewards: np.ndarray) -> None:
    """Add rounds of one arm: by matrix products where there are enough rows to repay them."""
    if len(rewards) > 100 + 4 * len(roots):
        root, weights = roots[:, arm, :-1], roots[:, arm, -1]
        gram = contexts.T @ contexts
        # Beyond this size, the products lose digits that single updates keep.
        if (np.abs(root.T) @ np.abs(gram) @ np.abs(root)).max() < 1e9:
            shrink = np.linalg.inv(np.linalg.cholesky(np.eye(len(root)) + root.T @ gram @ root))
            pull = shrink @ (root.T @ (rewards @ contexts - gram @ weights))
            root[:] = root @ shrink.T
            weights += root @ pull
            return
    _learn_rows(roots, contexts, arm, rewards)
