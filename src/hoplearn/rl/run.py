"""All that a fitted agent holds: what it was trained on and how, and what came of it."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd

from hoplearn.core.notes import is_collecting, note
from hoplearn.core.packing import record
from hoplearn.core.wording import examples
from hoplearn.envs.record import EnvironmentRecord
from hoplearn.envs.spaces import ObservationChecker
from hoplearn.evaluation.ranges import TrainingRanges
from hoplearn.rl.logs.fields import Fields
from hoplearn.rl.training import Candidate, Checkpoint, Goal, Progress, Snapshot, State

#: What a kind of agent settles before it learns, such as a table's bins.
Setup = TypeVar("Setup")


@record("training run")
@dataclass(frozen=True)
class Run(Generic[Setup, Snapshot, State]):
    """What an agent was trained on and how, what came of it, and the point to go on from, if it was kept."""

    environment: EnvironmentRecord
    discount: float
    seed: int
    goal: Goal
    setup: Setup
    steps: int
    progress: Progress[Snapshot]
    checkpoint: Checkpoint[Snapshot, State] | None
    #: Of an environment that runs in Python: whether it had masks, and what its observations held.
    masked: bool = False
    ranges: TrainingRanges | None = None
    #: Whether it came to its end, and was neither under way nor interrupted.
    finished: bool = True
    #: For a run without its checkpoint: whether to get back there by taking the same steps again.
    repeats: bool = False
    #: For an agent from a log: the log's columns.
    fields: Fields | None = None

    @property
    def best(self) -> Candidate[Snapshot]:
        """The policy that was kept."""
        assert self.progress.best is not None
        return self.progress.best

    def note_far(self, observation: Any) -> None:
        """Name the fields of an observation, or of a batch, that lie far from what training saw."""
        if not is_collecting() or (ranges := self.ranges) is None:
            return
        checker = ObservationChecker(self.environment.observation_space.build())
        if (rows := checker.batch(observation)) is not None:
            ranges.check(zip(ranges.names, rows.T, strict=True), pd.RangeIndex(1, len(rows) + 1))
        elif (far := (row := checker(observation)) != row.clip(*ranges.far_limits.T)).any():
            # Without the values, a loop over many steps makes the note once.
            note(f"Values far outside the usual range: {examples(np.compress(far, ranges.names), 8)}.")
