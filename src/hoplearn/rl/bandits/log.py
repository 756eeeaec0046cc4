"""A log of what was shown, in which context, and what it earned."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hoplearn.core.errors import InputError
from hoplearn.core.notes import note
from hoplearn.evaluation.dataset import as_marks
from hoplearn.graph.ids import as_ids
from hoplearn.io.wild import describe_wild, find_wild, row_unit
from hoplearn.rl.bandits.contexts import as_frame
from hoplearn.rl.bandits.kernels import LARGEST

_RARE = 1e-3  # Of the usual propensity.


@dataclass
class Log:
    """Rounds in order of time. ``log[:1000]`` gives the first thousand.

    Attributes
    ----------
    contexts : DataFrame
        What was known before each decision: columns of numbers and of text. Notes name a round by this
        table's index, which `read_log` fills with the file's lines.
    arms : Index
        What was shown.
    rewards : ndarray
    propensities : ndarray or None
        The chance that the logging policy gave to the arm that it showed.
    available : sequence of lists, or None
        The arms on offer each time.
    times : DatetimeIndex or None
    columns
        The names of the file's columns, by role.
    split : ndarray or None
        Your own split: "train", "validation", "test" or "none" for each round.
    """

    contexts: Any
    arms: Any
    rewards: Any
    propensities: Any = None
    available: Any = None
    times: Any = None
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)
    split: Any = None

    def __post_init__(self) -> None:
        self.arms = as_ids(self.arms)
        self.contexts = as_frame(np.empty((len(self), 0)) if self.contexts is None else self.contexts)
        self.rewards = as_rewards(self.rewards)
        try:
            if self.propensities is not None:
                self.propensities = np.asarray(self.propensities, float)
            if self.times is not None:
                self.times = pd.DatetimeIndex(self.times)
        except (TypeError, ValueError) as error:
            raise InputError(f"Propensities must be numbers, and times must be dates ({error}).") from None
        if self.available is not None and not isinstance(self.available, np.ndarray):
            self.available = np.fromiter(self.available, object)
        self.split = as_marks(self.split, len(self))
        for name, part in self._per_round().items():
            if len(part) != len(self):
                raise InputError(f"There are {len(part):,} {name} for {len(self):,} arms. Give one for each.")
        if self.propensities is not None and not (usable := are_chances(self.propensities)).all():
            raise InputError(f"The propensity of row {usable.argmin() + 1:,} is not above 0 and at most 1.")

    def __len__(self) -> int:
        return len(self.arms)

    def __getitem__(self, rows: slice | np.ndarray) -> "Log":
        if not isinstance(rows, slice):
            rows = np.arange(len(self))[rows]
            if len(rows) and (np.diff(rows) == 1).all():
                rows = slice(rows[0], rows[-1] + 1)  # A slice copies nothing.
        parts = self._per_round() | {"contexts": self.contexts.iloc}
        return Log(**{name: part[rows] for name, part in parts.items()}, columns=self.columns)

    def without_wild(self) -> "Log":
        """Leave out, and name, the rounds with a wild reward or propensity, which would swamp the others."""
        found = {"reward": (self.rewards, find_wild(self.rewards, amounts=True))}
        if (chances := self.propensities) is not None and len(self):
            # A rare choice is exploration, unless it is too rare to come up once in a log of this length.
            found["propensity"] = chances, chances < min(1 / len(self), _RARE * np.median(chances))
        kept, rows = np.ones(len(self), bool), self.contexts.index
        for role, (values, wild) in found.items():
            if wild.any():
                name = self.columns.get(role, [role])[0]
                note(f"Left out as an outlier: {describe_wild(name, values, wild, rows, row_unit(rows))}.")
                kept &= ~wild
        return self if kept.all() else self[kept]

    def _per_round(self) -> dict[str, Any]:
        return {name: part for name, part in vars(self).items() if name != "columns" and part is not None}


def are_chances(values: np.ndarray) -> np.ndarray:
    """Mark the values that can be the chance of something that happened."""
    return (values > 0) & (values <= 1)


def as_rewards(rewards: ArrayLike) -> np.ndarray:
    """Return one finite float per round."""
    try:
        values = np.asarray(rewards, float)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"Rewards must be numbers ({error}).") from None
    if values.ndim != 1:
        raise InputError("Give one number as the reward of each round.")
    if not (usable := np.abs(values) < LARGEST).all():
        row = usable.argmin()
        raise InputError(f"A reward must be a finite number, not {values[row]} (row {row + 1:,}).")
    return values
