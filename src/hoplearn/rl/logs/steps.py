"""A log as arrays of numbers, which is how learners and the simulation read it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from hoplearn.core.errors import InputError
from hoplearn.core.wording import examples
from hoplearn.rl.logs.fields import Field, Fields
from hoplearn.rl.logs.transitions import Transitions


@dataclass(frozen=True)
class Steps:
    """Encoded transitions, with a row per step.

    Attributes
    ----------
    actions
        Rows x columns of positions among the labels. An amount may lie between two.
    usable
        The rows to learn from: those whose action is known, and whose next state is known or irrelevant.
    starts, lengths
        The first row of each episode, and its steps.
    """

    fields: Fields
    states: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    next_states: np.ndarray
    terminated: np.ndarray
    masks: np.ndarray
    next_masks: np.ndarray
    usable: np.ndarray
    starts: np.ndarray
    lengths: np.ndarray
    has_episodes: bool

    @staticmethod
    def of(log: Transitions, fields: Fields) -> "Steps":
        """Encode a log."""
        if log.actions.shape[1] != len(fields.actions):
            raise InputError(
                f"The agent's actions have the columns {examples(one.name for one in fields.actions)}."
            )
        actions = np.column_stack(
            [*map(Field.encode, fields.actions, (one.to_numpy() for _, one in log.actions.items()))]
        )
        has_next = log.terminated | log.next_observations.notna().any(axis=1).to_numpy()
        if not len(usable := np.flatnonzero(has_next & ~np.isnan(actions).any(axis=1))):
            raise InputError("No step of the log has both a known action and a next state.")
        masks = np.ones((len(log), sum(map(len, fields.choices))), bool)
        masks = masks if log.action_masks is None else fields.legal(log.action_masks)
        is_last = np.diff(log.episodes, append=-1) != 0
        following = np.roll(masks, -1, axis=0) | is_last[:, None]
        return Steps(
            fields,
            _tamed(log.observations, fields),
            np.nan_to_num(actions),
            log.rewards,
            _tamed(log.next_observations, fields),
            log.terminated,
            masks,
            following if log.next_action_masks is None else fields.legal(log.next_action_masks),
            usable,
            log.starts,
            log.lengths,
            log.has_episodes,
        )

    @cached_property
    def returns(self) -> np.ndarray:
        """The sum of each episode's rewards."""
        return np.add.reduceat(self.rewards, self.starts)

    @cached_property
    def stops(self) -> np.ndarray:
        """For each row, the first row after its episode."""
        return np.repeat(self.starts + self.lengths, self.lengths)

    @cached_property
    def head_starts(self) -> np.ndarray:
        """Where each column's choices begin in a mask. See `hoplearn.envs.actions.ActionHeads`."""
        return np.cumsum([0, *map(len, self.fields.choices[:-1])])

    @cached_property
    def choices(self) -> np.ndarray:
        """Rows x columns: each action's place in a mask."""
        return self.actions.round().astype(np.int64) + self.head_starts


def _tamed(states: pd.DataFrame, fields: Fields) -> np.ndarray:
    """Encode states, with each wild number at the nearer end of its column's range."""
    rows = fields.encode(states)
    rows[:, ~fields.is_category] = fields.ranges.bring_near(rows[:, ~fields.is_category])
    return rows
