"""Actions with several dimensions, as one choice per dimension."""

import itertools
from typing import Any

import numpy as np
from gymnasium import spaces

from hoplearn.core.errors import InputError
from hoplearn.core.streams import random_legal, random_uniform
from hoplearn.envs.spaces import SpaceRecord, bounds

#: A declared bound beyond this stands for "unbounded".
_HUGE = 1e30


class ActionHeads:
    """A head for each dimension of an action, which chooses among that dimension's values.

    All heads' choices lie side by side in one row, as a network's outputs and a mask do. Their number is
    the sum over the dimensions, and not the product. A ``Discrete`` action is the case of one head.

    Parameters
    ----------
    levels
        How many evenly spaced values stand for each dimension of a ``Box``.

    Attributes
    ----------
    starts : ndarray
        The position of each head's first choice.
    values : ndarray
        What each choice stands for, less ``first_action``.
    first_action : int
        The start of a ``Discrete`` space, and 0 for any other.

    Examples
    --------
    >>> heads = ActionHeads(spaces.Box(-2, 2, (2,)), levels=3)
    >>> heads.values.tolist()
    [-2.0, 0.0, 2.0, -2.0, 0.0, 2.0]
    >>> heads.actions(np.array([[2, 4]])).tolist()
    [[2.0, 0.0]]
    """

    def __init__(self, space: spaces.Space, levels: int = 0) -> None:
        self.space, self.shape = space, space.shape or ()
        self._low, self._high, whole = bounds(space)
        self.is_discrete = isinstance(space, spaces.Discrete)
        self.first_action = int(self._low[0]) if self.is_discrete else 0
        choices = []
        for low, high, is_whole in zip(self._low, self._high, whole, strict=True):
            if not isinstance(space, spaces.Box):
                choices.append(np.arange(low, high + 1))
            else:
                spaced = np.linspace(low, high, levels)
                choices.append(np.unique(spaced.round() if is_whole else spaced))
        self.starts = np.cumsum([0, *map(len, choices[:-1])])
        values = np.concatenate(choices) - self.first_action
        self.values = values.astype(int if self.is_discrete else space.dtype)

    def __len__(self) -> int:
        return len(self.starts)

    def slices(self) -> list[slice]:
        """Return where each head's choices lie."""
        return [slice(*ends) for ends in itertools.pairwise([*self.starts.tolist(), len(self.values)])]

    def actions(self, choices: np.ndarray) -> np.ndarray:
        """Map rows x heads of positions to a batch of actions, less ``first_action``."""
        return self.values[choices].reshape(len(choices), *self.shape)

    def sample(self, legal: np.ndarray, rng: np.ndarray) -> Any:
        """Return one of the space's own legal actions, all being equally likely."""
        if self.is_discrete:
            return self.first_action + random_legal(legal, rng)
        if not isinstance(self.space, spaces.Box):
            choices = [head.start + random_legal(legal[head], rng) for head in self.slices()]
            return self.values[choices].reshape(self.shape)
        shares, span = np.array([random_uniform(rng) for _ in self.starts]), self._high - self._low
        offsets = shares * span if self.values.dtype.kind == "f" else np.floor(shares * (span + 1))
        return (self._low + offsets).astype(self.space.dtype).reshape(self.shape)


def check_action_space(space: spaces.Space, name: str) -> None:
    """Refuse actions that `ActionHeads` cannot stand for."""
    if not isinstance(space, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary | spaces.Box):
        raise InputError(
            f"{name} has actions of type {SpaceRecord.of(space).type}. Wrap it so that they are Discrete, "
            "MultiDiscrete, MultiBinary or a Box."
        )
    if isinstance(space, spaces.Box) and not (np.abs(bounds(space)[:2]) < _HUGE).all():
        raise InputError(
            f"The actions of {name} have no bounds: {space}. Give its Box the range that is worth trying. "
            "An agent keeps within it, so it needs no ClipAction wrapper."
        )
