"""The update rules of reinforcement learning, as small functions. Tables and networks learn through these.

``values`` are those of each action in one state, and ``legal`` marks the actions that may be taken there.
Only the end of an episode is ``terminated``: after a time limit, the future still counts.
"""

from typing import TYPE_CHECKING

import numpy as np

from hoplearn.core.compiled import kernel
from hoplearn.core.streams import random_below, random_legal, random_uniform

if TYPE_CHECKING:
    from torch import Tensor

# What to add to the value of an illegal action, and of a legal one.
_BARRIERS = np.array([-np.inf, 0.0])


@kernel(inline="always")
def masked_max(values: np.ndarray, legal: np.ndarray) -> tuple[float, int, int]:
    """Return the highest value of a legal action, the first action that has it, and how many have it."""
    highest, best, ties = -np.inf, 0, 0
    for action in range(len(legal)):  # Without branches, which could not be predicted.
        value = values[action] + _BARRIERS[np.uint8(legal[action])]
        best = action if value > highest else best
        ties = ties * (value <= highest) + (value >= highest)
        highest = value if value > highest else highest
    return highest, best, ties


@kernel(inline="always")
def masked_argmax(values: np.ndarray, legal: np.ndarray, preferred: int) -> int:
    """Return the legal action of highest value. Ties go to ``preferred`` (-1 for none), then to the first."""
    best = preferred if preferred >= 0 and legal[preferred] else -1
    for action in range(len(legal)):  # A fixed policy is predictable: this plays twice as fast as masked_max.
        if legal[action] and (best < 0 or values[action] > values[best]):
            best = action
    return max(best, 0)


@kernel
def greedy_actions(values: np.ndarray, legal: np.ndarray, preferred: int = -1) -> np.ndarray:
    """Return `masked_argmax` of each row."""
    return np.array([masked_argmax(values[row], legal[row], preferred) for row in range(len(values))])


@kernel(inline="always")
def head_argmax(values: np.ndarray, legal: np.ndarray, starts: np.ndarray, head: int) -> int:
    """Return the position of one head's best legal choice, in a row whose heads begin at ``starts``."""
    start, stop = starts[head], starts[head + 1] if head + 1 < len(starts) else len(legal)
    return start + masked_argmax(values[start:stop], legal[start:stop], -1)


@kernel
def greedy_choices(values: np.ndarray, legal: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Return rows x heads of `head_argmax`."""
    choices = np.empty((len(values), len(starts)), np.int64)
    for row in range(len(values)):
        for head in range(len(starts)):
            choices[row, head] = head_argmax(values[row], legal[row], starts, head)
    return choices


@kernel(inline="always")
def epsilon_greedy(
    values: np.ndarray, legal: np.ndarray, epsilon: float, preferred: int, rng: np.ndarray
) -> int:
    """Return any legal action with chance epsilon, and otherwise a best one (Sutton and Barto, 2018, 2.2).

    Ties go to ``preferred``, and are otherwise broken at random.
    """
    if epsilon > 0 and random_uniform(rng) < epsilon:
        return random_legal(legal, rng)
    highest, best, ties = masked_max(values, legal)
    if ties == 1:
        return best
    if preferred >= 0 and legal[preferred] and values[preferred] == highest:
        return preferred
    return _nth_equal(values, legal, highest, random_below(rng, ties))


@kernel(inline="always")
def _nth_equal(values: np.ndarray, legal: np.ndarray, value: float, rank: int) -> int:
    """Return the legal action of this rank among those that have this value."""
    chosen = 0
    for action in range(len(legal) - 1):
        rank -= legal[action] & (values[action] == value)
        chosen += rank >= 0
    return chosen


@kernel(inline="always")
def td_target(reward: float, next_value: float, discount: float, terminated: bool) -> float:
    """Return r + discount * V(s'), the target of temporal-difference learning (Sutton, 1988)."""
    return reward if terminated else reward + discount * next_value


@kernel(inline="always")
def q_learning_target(
    reward: float, next_values: np.ndarray, legal: np.ndarray, discount: float, terminated: bool
) -> float:
    """Return r + discount * max Q(s', a') over the legal a' (Watkins, 1989)."""
    return td_target(reward, masked_max(next_values, legal)[0], discount, terminated)


@kernel(inline="always")
def sarsa_target(
    reward: float, next_values: np.ndarray, next_action: int, discount: float, terminated: bool
) -> float:
    """Return r + discount * Q(s', a') for the a' that is really taken (Rummery and Niranjan, 1994)."""
    return td_target(reward, next_values[next_action], discount, terminated)


@kernel(inline="always")
def double_q_target(
    reward: float,
    choosing: np.ndarray,
    valuing: np.ndarray,
    legal: np.ndarray,
    discount: float,
    terminated: bool,
) -> float:
    """Return r + discount * Q2(s', argmax Q1(s', a')): Q1 favours its own errors (van Hasselt, 2010)."""
    return td_target(reward, valuing[masked_argmax(choosing, legal, -1)], discount, terminated)


@kernel(inline="always")
def n_step_return(rewards: np.ndarray, discount: float, terminated: bool) -> tuple[float, float]:
    """Return r_1 + ... + discount^(n-1) r_n, and the weight of what follows (Sutton and Barto, 2018, 7.1)."""
    total, weight = 0.0, 1.0
    for reward in rewards:
        total += weight * reward
        weight *= discount
    return total, 0.0 if terminated else weight


@kernel
def double_dqn_targets(
    returns: np.ndarray,
    weights: np.ndarray,
    online: np.ndarray,
    target: np.ndarray,
    legal: np.ndarray,
    starts: np.ndarray,
) -> np.ndarray:
    """Return a target for each row of `n_step_return` and next values (van Hasselt et al., 2016).

    The online network chooses the next action, and the target network says what it is worth. With several
    heads, that is the mean of their values, so each can choose alone (Seyde et al., 2023).
    """
    targets = np.empty(len(returns), np.float32)
    for row, weight in enumerate(weights):
        total = np.float32(0)
        for head in range(len(starts)):
            total += target[row, head_argmax(online[row], legal[row], starts, head)]
        targets[row] = td_target(returns[row], np.float32(total / len(starts)), weight, weight == 0)
    return targets


def polyak_average(average: "Tensor", latest: "Tensor", rate: float) -> "Tensor":
    """Return (1 - rate) * average + rate * latest (Polyak and Juditsky, 1992; Lillicrap et al., 2016)."""
    return average.lerp(latest, rate)


def reward_offset(rewards: np.ndarray, terminated: np.ndarray, horizon: float) -> float:
    """Return the reward that is paid or charged at every step whatever the action, or 0 if none shows.

    An update closes only a share 1 - discount of an error that all values have in common, so a large one
    hides the differences between actions for long (Naik, Wan, Tomar and Sutton, 2024).

    Parameters
    ----------
    rewards, terminated
        Of some random steps.
    horizon
        What a reward of 1 at every step adds up to.
    """
    usual = rewards[~terminated]
    if len(np.unique(usual)) < 2:
        return 0.0
    typical = float(np.median(usual[usual < usual.max()]))
    spread = usual.max() - typical
    if (optimistic := usual.max() + spread) < 0:  # An ending that costs less than going on is a way out.
        return typical if (rewards[terminated] < optimistic * horizon).all() else 0.0
    return typical if typical > spread / 2 and not terminated.any() else 0.0
