"""LinUCB's arithmetic.

An arm's ridge regression has the matrix ``A = penalty + X.T @ X``. The arm keeps its weights, and a square
root S of the inverse: ``S.T @ S = inverse(A)``. All arms share one array, ``roots``, of shape (features,
arms, features + 1), where ``roots[j, arm]`` is column j of S and then weight j. Scoring every arm is
then one long vector operation for each feature that is not zero.

``errors[arm]`` holds its number of rounds and its sum of squared errors. ``moments[arm]`` holds its sums of
products of (features, reward). A context that is one number too short has a constant 1 put before it.
"""

import numpy as np

from hoplearn.core.compiled import kernel, lean_kernel

#: Larger numbers would overflow when squared and summed.
LARGEST = 1e100
#: As `alpha`, this asks for the default bonus.
AUTOMATIC = np.nan
_FAST = {"reassoc", "contract"}
_TIE = 1e-10  # Bounds this close differ by rounding alone.
_CONFIDENCE, _HORIZON = 1.35, 10.0  # Of the default bonus. They were chosen on simulated clicks and revenue.


@kernel(fastmath=_FAST)
def _project(roots: np.ndarray, context: np.ndarray, first: int, stop: int) -> np.ndarray:
    """Return ``S @ x`` and then ``weights @ x``, for each of a range of arms."""
    features, arms, length = roots.shape
    rows, omitted = roots.reshape(features, arms * length), features - len(context)
    result = np.zeros((stop - first) * length)
    for feature in range(features):
        value = context[feature - omitted] if feature >= omitted else 1.0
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


@kernel(fastmath=_FAST)
def _bounds(projected: np.ndarray, errors: np.ndarray, alpha: float) -> np.ndarray:
    """LinUCB: ``weights @ x + alpha * sqrt(x @ inverse(A) @ x)`` (Li, Chu, Langford and Schapire, 2010).

    The automatic `alpha` is in units of the errors' standard deviation. It is larger for an arm that has
    had less than its share of the rounds, as in MOSS (Audibert and Bubeck, 2009). It is smaller among many
    arms, where the second best is close to the best.
    """
    rounds = squares = 0.0
    for arm in range(len(errors)):
        rounds, squares = rounds + errors[arm, 0], squares + errors[arm, 1]
    noise = squares / rounds if squares > 0 else 1.0  # Until a reward comes, only uncertainty counts.
    confidence = _CONFIDENCE * noise / np.log(1 + len(errors))
    horizon, bounds = _HORIZON * (1 + rounds) / len(errors), np.empty(len(projected))
    for arm in range(len(projected)):
        variance = _variance(projected[arm])
        factor = confidence * np.log(1 + horizon * variance) if np.isnan(alpha) else alpha**2
        bounds[arm] = projected[arm, -1] + np.sqrt(factor * variance)
    return bounds


@kernel
def _highest(bounds: np.ndarray, turn: int) -> int:
    """Return the place of the highest bound. Where several tie, `turn` picks among them."""
    highest, n_tied = -np.inf, 0
    for bound in bounds:
        highest = max(highest, bound)
    limit = highest - _TIE * abs(highest)
    for bound in bounds:
        n_tied += bound >= limit
    place, to_pass = -1, turn % max(n_tied, 1)
    while to_pass >= 0 and place + 1 < len(bounds):
        place += 1
        to_pass -= bounds[place] >= limit
    return place


@kernel
def fill_positions(bounds: np.ndarray, turn: int, places: np.ndarray) -> None:
    """Write the places of the highest bounds in order, using them up. An arm not on offer has -inf."""
    for position in range(len(places)):
        best = _highest(bounds, turn)
        places[position], bounds[best] = best if bounds[best] > -np.inf else -1, -np.inf


@kernel(fastmath=_FAST)
def _potter_update(roots: np.ndarray, context: np.ndarray, arm: int, reward: float) -> float:
    """Add one round by recursive least squares, in square-root form (Potter and Stern, 1963).

    This needs no inverse, and stays exact where the Sherman-Morrison update of the inverse drifts.
    Returns what the round adds to the sum of squared errors.
    """
    size = len(roots)
    projected = _project(roots, context, arm, arm + 1)[0]
    share, error = 1 / (1 + _variance(projected)), reward - projected[size]
    step, shrink = share * error, share / (1 + np.sqrt(share))
    for feature in range(size):
        column = roots[feature, arm]
        gain = 0.0
        for at in range(size):
            gain += column[at] * projected[at]
        for at in range(size):
            column[at] -= shrink * gain * projected[at]
        column[size] += step * gain
    return step * error


@kernel(inline="always")
def fits(context: np.ndarray, length: int) -> bool:
    """Tell whether a context has the right length, and only finite numbers."""
    unusable = 0
    for value in context:
        unusable += not abs(value) < LARGEST
    return unusable == 0 and len(context) == length


@kernel
def best_arm(roots: np.ndarray, errors: np.ndarray, context: np.ndarray, length: int, alpha: float) -> int:
    """Return the first arm with the highest bound, or -1 for a context that does not fit."""
    if not fits(context, length) or alpha < 0 or alpha > LARGEST:
        return -1
    return _highest(_bounds(_project(roots, context, 0, len(errors)), errors, alpha), 0)


@kernel
def bounds_of_arms(
    roots: np.ndarray, errors: np.ndarray, context: np.ndarray, alpha: float, arms: np.ndarray
) -> np.ndarray:
    """Return the bounds of some arms in one context."""
    projected = np.empty((len(arms), len(roots) + 1))
    for at, arm in enumerate(arms):
        for place, value in enumerate(_project(roots, context, arm, arm + 1)[0]):
            projected[at, place] = value
    return _bounds(projected, errors, alpha)


@kernel
def explore_rows(
    roots: np.ndarray,
    errors: np.ndarray,
    contexts: np.ndarray,
    mask: np.ndarray,
    alpha: float,
    first_row: int,
    chosen: np.ndarray,
) -> None:
    """Write each row's available arms of highest bound into `chosen`.

    With the automatic `alpha`, each choice lowers its arm's uncertainty for the later rows, as its reward
    will (Desautels, Krause and Burdick, 2014). Otherwise a whole batch would try the same uncertain arm.
    """
    roots = roots.copy() if np.isnan(alpha) else roots
    for row in range(len(contexts)):
        projected = _project(roots, contexts[row], 0, len(errors))
        bounds = _bounds(projected, errors, alpha)
        for arm in range(len(bounds)):
            bounds[arm] = bounds[arm] if mask[row, arm] else -np.inf
        fill_positions(bounds, first_row + row, chosen[row])
        for arm in chosen[row]:
            if arm >= 0 and np.isnan(alpha):
                _potter_update(roots, contexts[row], arm, projected[arm, -1])


@lean_kernel
def gather_rounds(contexts: np.ndarray, rewards: np.ndarray, rows: np.ndarray, rounds: np.ndarray) -> None:
    """Write some rounds into `rounds`, each as its features and then its reward."""
    for at, row in enumerate(rows):
        rounds[at, 0], rounds[at, -1] = 1, rewards[row]
        context, features = contexts[row], rounds[at, -1 - contexts.shape[1] : -1]
        for feature in range(len(context)):
            features[feature] = context[feature]


@kernel(fastmath=_FAST)
def learn(
    roots: np.ndarray,
    errors: np.ndarray,
    moments: np.ndarray,
    counts: np.ndarray,
    context: np.ndarray,
    length: int,
    arm: int,
    reward: float,
) -> int:
    """Add one round, and return the number of all rounds. If it does not fit, change nothing and return 0."""
    if not (fits(context, length) and abs(reward) < LARGEST):
        return 0
    errors[arm, 0] += 1
    errors[arm, 1] += _potter_update(roots, context, arm, reward)
    values = np.ones(len(roots) + 1)
    values[-1] = reward
    for at, value in enumerate(context):
        values[len(roots) - length + at] = value
    for row, value in enumerate(values):
        if value != 0:
            for at in range(len(values)):
                moments[arm, row, at] += value * values[at]
    counts[arm] += 1
    return counts.sum()


@kernel
def _learn_rows(roots: np.ndarray, arm: int, rounds: np.ndarray) -> float:
    squares = 0.0
    for row in range(len(rounds)):
        squares += _potter_update(roots, rounds[row][:-1], arm, rounds[row, -1])
    return squares


def learn_block(roots: np.ndarray, arm: int, rounds: np.ndarray, moments: np.ndarray) -> float:
    """Do as `_potter_update` for one arm's rounds: by their `moments`, if there are enough to repay that."""
    root, weights = roots[:, arm, :-1].T, roots[:, arm, -1]
    # Beyond this size, the products lose digits that single updates keep.
    if len(rounds) < 100 + 4 * len(roots) or (abs(root) @ abs(moments[:-1, :-1]) @ abs(root.T)).max() > 1e9:
        return _learn_rows(roots, arm, rounds)
    root[:], weights[:], squares = posterior(root, weights, moments)
    return float(squares)


def posterior(
    root: np.ndarray, weights: np.ndarray, moments: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return S, the weights and the sum of squared errors after rounds with these moments. Arms may stack."""
    gram, targets, squares = moments[..., :-1, :-1], moments[..., :-1, -1], moments[..., -1, -1]
    root = np.linalg.inv(np.linalg.cholesky(np.eye(len(root)) + root @ gram @ root.T)) @ root
    residuals = targets - np.matvec(gram, weights)
    pull = np.matvec(root, residuals)
    errors = squares - np.vecdot(weights, targets + residuals) - np.vecdot(pull, pull)
    return root, weights + np.vecmat(pull, root), np.maximum(errors, 1e-12 * squares)
