"""Between an environment's units and a network's: Q(x) = offset + unit * network(standardised x)."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hoplearn.core.errors import InputError
from hoplearn.core.packing import record
from hoplearn.envs.spaces import tamed
from hoplearn.rl.updates import reward_offset

MAX_DEVIATIONS = 10
# A reward of this many units would take too long to learn, so it becomes the unit.
_MAX_SURPRISE = 5
# A reward is wild at this many times the usual size. It sets the unit only once it has come this often.
_WILD_RATIO, _MIN_REPEATS = 1_000, 3
# Beside a value this many times as large, a float32 network cannot tell the usual rewards apart.
_MAX_RATIO = 1e6


@record("dqn scaling")
@dataclass(frozen=True, eq=False)
class Scaling:
    """Running statistics of the features, and the offset and unit of values.

    Attributes
    ----------
    moments
        The count, the sum and the sum of squares of each feature, or no columns if features need no
        scaling. One column is shared by all features, as suits the pixels of an image.
    """

    moments: np.ndarray
    offset: float = 0.0
    unit: float = 0.0

    def inputs(self, features: np.ndarray) -> np.ndarray:
        """Standardise features."""
        if not self.moments.size:
            return features
        centre, factor = self.standardisation
        with np.errstate(over="ignore"):  # Infinity is clipped like any other large number.
            scaled = (features - centre) * factor
        return np.maximum(np.minimum(scaled, MAX_DEVIATIONS, out=scaled), -MAX_DEVIATIONS, out=scaled)

    def returns(self, returns: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Express returns in a network's units. The value that follows each has the given weight."""
        return (returns - self.offset * (1 - weights)) / self.unit

    def values(self, outputs: np.ndarray) -> np.ndarray:
        """Express a network's outputs in the environment's units."""
        return self.offset + self.unit * outputs.astype(float)

    def with_features(self, features: np.ndarray) -> "Scaling":
        """Return the scaling that also accounts for these rows."""
        if not self.moments.size:
            return self
        rows = features.reshape(-1, self.moments.shape[1]).astype(float)
        rows = tamed(rows) if len(rows) == len(features) else rows  # Pixels have a fixed range.
        sums = [np.full(rows.shape[1], len(rows)), rows.sum(axis=0), np.einsum("ij,ij->j", rows, rows)]
        return replace(self, moments=self.moments + sums)

    def with_first_rewards(self, rewards: np.ndarray, terminated: np.ndarray, discount: float) -> "Scaling":
        """Return the scaling whose offset is what the usual reward adds up to, and whose unit is its size.

        A network then starts out expecting nothing new, and has only to learn what endings and unusual
        rewards change.
        """
        # A trained agent may last several times as long as a random one.
        ending, rewards = terminated.mean(), _without_slips(rewards, terminated)
        horizon = 1 / max(1 - discount, 0.005, ending / (5 - 4 * ending))
        fixed, median = reward_offset(rewards, terminated, horizon), np.median(rewards)
        usual, sizes = fixed or median * np.mean(rewards == median), np.abs(rewards - fixed)
        unit = max(0.5 * horizon * np.median(sizes), sizes.max())
        return replace(self, offset=float(usual * horizon), unit=float(unit))

    def is_surprised(self, rewards: np.ndarray, terminated: np.ndarray, discount: float) -> bool:
        """Tell whether one of these rewards dwarfs the unit."""
        return bool(np.abs(self.returns(rewards, discount * ~terminated)).max() > _MAX_SURPRISE)

    def with_rewards(self, rewards: np.ndarray, terminated: np.ndarray, discount: float) -> "Scaling":
        """Return the scaling with a larger unit, if one of all the rewards so far dwarfs the first ones."""
        rewards = _without_slips(rewards, terminated)
        surprise = self.unit * float(np.abs(self.returns(rewards, discount * ~terminated)).max())
        return replace(self, unit=surprise) if surprise > _MAX_SURPRISE * self.unit else self

    @cached_property
    def standardisation(self) -> tuple[np.ndarray, np.ndarray]:
        """What to subtract from each feature, and what to multiply it by."""
        count, total, squares = self.moments
        mean = total / np.maximum(count, 1)
        variance = squares / np.maximum(count, 1) - mean**2
        # Flags and one-hot columns stay as they are: standardising would blow up the rare ones.
        is_flag = total == squares
        varies = ~is_flag & (variance > 1e-12 * mean**2)
        centre, factor = np.where(is_flag, 0, mean), np.where(varies, variance, 1) ** -0.5
        return centre.astype(np.float32), factor.astype(np.float32)


def _without_slips(rewards: np.ndarray, terminated: np.ndarray) -> np.ndarray:
    """Put the median in place of a wild reward or two. The Huber loss bounds what they teach."""
    sizes = np.abs(rewards)
    if not sizes.any():
        return rewards
    usual = np.quantile(sizes[sizes > 0], 0.95)
    if (wild := sizes > _WILD_RATIO * usual).sum() < _MIN_REPEATS:
        return np.where(wild, np.median(rewards), rewards)
    if (huge := (sizes > _MAX_RATIO * usual) & ~terminated).any():
        raise InputError(
            f"Rewards such as {rewards[huge][0]:g} far exceed the usual ones, of up to {usual:g}, so a "
            "network cannot learn from both. Correct them, or clip them with gymnasium.wrappers.ClipReward."
        )
    return rewards
