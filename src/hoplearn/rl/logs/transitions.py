"""A log of transitions, checked and sorted into episodes."""

import copy
import math
from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hoplearn.core.errors import InputError
from hoplearn.core.wording import count
from hoplearn.evaluation.columns import plain_table
from hoplearn.evaluation.keys import Keys, combine, id_keys, number_keys, window_keys

# Rows are in order if this share of them start where the row before ended.
_MIN_FOLLOWING = 0.75
# A few long runs that never end are cut into this many stretches, so that some can be held out.
MAX_RUNS, _STRETCHES, _MIN_STRETCH = 10, 100, 20
# A row is recognised in another file by the steps after it, or before it, up to so many changes.
_WINDOW = 32


class Transitions:
    """What a policy did and what came of it, with a row per step. Agents learn from it in ``fit``.

    Parameters
    ----------
    observations, next_observations
        The state before and after each step: an array, or a DataFrame of numbers and categories. A next
        state that was not recorded is all NaN.
    actions
        Labels or numbers, with a column for each dimension.
    rewards
        What each step earned.
    terminated, truncated
        Whether the step ended its episode, and whether a time limit stopped the episode there.
    episodes
        Each row's episode, whose rows are in order of time. By default, rows are joined by their states.
    propensities
        The chance that the logged policy gave to each action. They add an importance sampling estimate.
    action_masks, next_action_masks
        Rows x actions: which were legal. The second is by default that of the following row.

    Examples
    --------
    >>> Transitions([0, 1, 0], ["go", "go", "stay"], [0, 1, 0], [1, 2, 0], [False, True, False])
    Transitions(3 steps in 2 episodes)
    """

    #: The names of the columns that it was read from, by role, and each row's part of the user's split.
    columns: Mapping[str, Sequence[str]] = {}
    marks: np.ndarray | None = None

    def __init__(
        self,
        observations: ArrayLike,
        actions: ArrayLike,
        rewards: ArrayLike,
        next_observations: ArrayLike,
        terminated: ArrayLike,
        truncated: ArrayLike | None = None,
        *,
        episodes: ArrayLike | None = None,
        propensities: ArrayLike | None = None,
        action_masks: ArrayLike | None = None,
        next_action_masks: ArrayLike | None = None,
    ) -> None:
        self.observations, self.actions = _frame(observations, "state"), _frame(actions, "action")
        self.next_observations, size = _frame(next_observations, "state"), len(self.observations)
        if not size or len(self.actions) != size or self.next_observations.shape != self.observations.shape:
            raise InputError(
                "A log needs an observation, an action and a next observation for each step. Their shapes "
                f"are {self.observations.shape}, {self.actions.shape} and {self.next_observations.shape}."
            )
        if set(self.next_observations) != set(self.observations):
            self.next_observations.columns = self.observations.columns
        self.next_observations = self.next_observations[self.observations.columns]
        if (blank := self.actions.isna().any(axis=1)).any():
            raise InputError(f"Step {blank.argmax()} has no action. Leave that step out.")
        self.rewards = _numbers(rewards, size, "rewards")
        self.terminated = _numbers(terminated, size, "terminated") != 0
        self.propensities = None if propensities is None else _numbers(propensities, size, "propensities")
        if self.propensities is not None and not ((self.propensities > 0) & (self.propensities <= 1)).all():
            raise InputError("Propensities must be above 0 and at most 1.")
        self.action_masks, self.next_action_masks = (
            None if masks is None else _numbers(masks, size, "action_masks", ndim=2) != 0
            for masks in (action_masks, next_action_masks)
        )
        ends = self.terminated | (truncated is not None and _numbers(truncated, size, "truncated") != 0)
        #: Where each row was among those given, and a key for the id of its episode.
        self.positions = np.arange(size)
        self.ids = None if episodes is None else state_keys(_frame(episodes, "episode"))
        if self.ids is not None and len(self.ids) != size:
            raise InputError(f"episodes must name the episode of each of the {size:,} steps.")
        order, follows, self.has_episodes = self._linked(ends)
        vars(self).update(vars(self.take(order)))
        starts = np.append(True, ~follows | ends[order][:-1])
        self.is_cut = bool(starts.sum() < MAX_RUNS and not self.terminated[:-1].any())
        if self.is_cut:
            starts[:: max(size // _STRETCHES, _MIN_STRETCH)] = True
        #: Each row's episode, counted from 0. The rows of an episode lie together, in order of time.
        self.episodes: np.ndarray = np.cumsum(starts) - 1
        self.ids = combine(self.episodes) if self.ids is None else self.ids
        windows = combine(window_keys(combine(*self._step_keys()), _WINDOW), [0, 1])
        # A window that recurs here would recur in a fresh log too, so it must match nothing there.
        recurs = pd.Index(windows.ravel()).duplicated(keep=False).reshape(-1, 2)
        self._windows = np.where(recurs, combine(windows, order[:, None]), windows)

    def __len__(self) -> int:
        return len(self.rewards)

    def __repr__(self) -> str:
        return f"Transitions({count(len(self), 'step')} in {count(len(self.starts), 'episode')})"

    @property
    def starts(self) -> np.ndarray:
        """The first row of each episode."""
        return np.flatnonzero(np.diff(self.episodes, prepend=-1))

    @property
    def lengths(self) -> np.ndarray:
        """The steps of each episode."""
        return np.diff(self.starts, append=len(self))

    @property
    def places(self) -> np.ndarray:
        """Each row's step within its episode, counted from 0."""
        return np.arange(len(self)) - self.starts.repeat(self.lengths)

    def take(self, rows: np.ndarray) -> Self:
        """Return some rows, in the order given."""
        taken = copy.copy(self)
        for name, values in vars(self).items():
            if isinstance(values, np.ndarray | pd.DataFrame):
                setattr(taken, name, values.take(rows, axis=0))
        return taken

    def take_episodes(self, episodes: np.ndarray) -> Self:
        """Return some episodes, in the order given."""
        pieces = np.split(np.arange(len(self)), self.starts[1:])
        return self.take(np.concatenate([pieces[episode] for episode in episodes]))

    def episode_keys(self) -> Keys:
        """Return several keys for each episode.

        The first is of its steps. Among discrete states those recur, so its id counts too. The others are
        of the rows at its two ends, for a file in which the ids differ, or a long run is cut elsewhere.
        """
        starts, numbers = self.starts, self.observations.select_dtypes("number")
        keys = np.add.reduceat(combine(self.places, *self._step_keys()), starts)
        assert self.ids is not None
        keys = keys if (numbers % 1 > 0).any(axis=None) else combine(keys, self.ids[starts])
        return np.column_stack([keys, self._windows[starts], self._windows[starts + self.lengths - 1]])

    def trained_keys(self) -> Keys:
        """Return what an agent keeps, so that it knows the `episode_keys` of these steps."""
        return np.append(
            self.episode_keys()[:, 0], self._windows if self.is_cut else self._windows[self.starts]
        )

    def _step_keys(self) -> tuple[Keys, ...]:
        return state_keys(self.observations), state_keys(self.actions), number_keys(self.rewards)

    def _linked(self, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray, bool]:
        """Return the rows by episode, whether each goes on from the one before, and if that can be told."""
        if self.ids is not None:
            order = np.argsort(pd.factorize(self.ids)[0], kind="stable")
            return order, np.diff(self.ids[order]) == 0, True
        before, after = state_keys(self.observations), state_keys(self.next_observations)
        order = self.positions
        if np.sum((after[:-1] == before[1:]) & ~ends[:-1]) < _MIN_FOLLOWING * np.sum(~ends[:-1]):
            if len(np.unique(before)) < _MIN_FOLLOWING * len(before):  # Many rows could follow each one.
                return order, np.zeros(len(order) - 1, bool), False
            order = _chained(before, after, ends)
        follows = after[order[:-1]] == before[order[1:]]
        return order, follows, bool(np.sum(follows) >= _MIN_FOLLOWING * np.sum(~ends[order[:-1]]))


def _chained(before: Keys, after: Keys, ends: np.ndarray) -> np.ndarray:
    """Order shuffled rows so that each is followed by the one that starts in its next state."""
    unplaced, order = dict(zip(before.tolist(), range(len(before)), strict=True)), []
    is_placed = np.zeros(len(before), bool)
    for row in np.argsort(np.isin(before, after[~ends]), kind="stable").tolist():
        while row is not None and not is_placed[row]:
            order.append(row)
            is_placed[row] = True
            row = None if ends[row] else unplaced.pop(int(after[row]), None)
    return np.array(order)


def _frame(values: object, name: str) -> pd.DataFrame:
    """Return a column for each field. Those of an array are named by their position."""
    if isinstance(values, list | tuple) and values and isinstance(values[0], Mapping):
        values = pd.DataFrame(values)
    try:
        if not isinstance(values, pd.DataFrame | Mapping):
            array = np.asarray(values)
            array = np.asarray(values, object) if array.dtype.kind == "U" else array
            width = math.prod(array.shape[1:])
            names = [name] if width == 1 else [f"{name}_{at}" for at in range(width)]
            values = pd.DataFrame(array.reshape(len(array), width), columns=names)
        return plain_table(pd.DataFrame(values).infer_objects().reset_index(drop=True))
    except (TypeError, ValueError) as error:
        raise InputError(f"Each step's {name} must have the same fields: {error}") from error


def _numbers(values: ArrayLike, size: int, name: str, ndim: int = 1) -> np.ndarray:
    try:
        array = np.array(values, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers: {error}") from error
    array = array[:, 0] if array.shape == (size, 1) and ndim == 1 else array
    if array.ndim != ndim or len(array) != size or not np.isfinite(array).all():
        raise InputError(f"{name} must be finite, with a row for each of the {size:,} steps.")
    return array


def state_keys(frame: pd.DataFrame) -> Keys:
    """Return a key for each row, whatever the order of the columns."""
    keys = []
    for name in sorted(frame):
        codes, values = pd.factorize(frame[name], use_na_sentinel=False)
        is_number = values.dtype.kind in "bf" or (values.dtype.kind in "iu" and np.abs(values).max() < 2**24)
        if is_number:
            keys.append(number_keys(values.to_numpy(float, na_value=np.nan))[codes])
        else:
            keys.append(id_keys(values.astype(object).where(values.notna(), ""))[codes])
    return combine(*keys)
