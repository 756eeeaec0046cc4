"""One call of an agent's ``fit``: starting or resuming its learner, and keeping what that has learned."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic

import gymnasium as gym
import numpy as np

from hoplearn.core.errors import InputError, check_count
from hoplearn.core.files import PathLike
from hoplearn.core.model import Model
from hoplearn.core.notes import note
from hoplearn.core.progress import announce
from hoplearn.envs.adapter import GymAdapter
from hoplearn.envs.record import EnvironmentRecord
from hoplearn.envs.spaces import bounds, field_names
from hoplearn.evaluation.ranges import TrainingRanges
from hoplearn.rl.monitor import monitoring
from hoplearn.rl.run import Run, Setup
from hoplearn.rl.training import (
    UNLIMITED,
    Candidate,
    Checkpoint,
    Goal,
    Learner,
    Progress,
    Snapshot,
    State,
    Watcher,
    train_agent,
)

if TYPE_CHECKING:
    from hoplearn.rl.agent import Agent

# An observation with more fields is an image or the like, which no table of observations holds.
_MAX_RANGED_FIELDS = 256


@dataclass(frozen=True)
class Reporting:
    """Who hears of a run as it goes; see `Agent.fit`. It is checked before any work can be lost to it."""

    checkpoint: PathLike | None = None
    log_dir: PathLike | None = None
    callback: Callable[[Any], object] | None = None
    callback_every: int | None = None

    def __post_init__(self) -> None:
        if self.checkpoint is not None and not Path(self.checkpoint).parent.is_dir():
            raise InputError("its folder does not exist. Create it first.", file=self.checkpoint)
        if self.callback_every is not None:
            check_count("callback_every", self.callback_every, at_most=UNLIMITED)
        if not callable(self.callback) and (self.callback is not None or self.callback_every is not None):
            raise InputError(f"callback must be a function that takes the agent, not {self.callback!r:.60}.")


@dataclass
class Fitting(Generic[Setup, Snapshot, State]):
    """Trains an agent, and gives it its `Run`: at each checkpoint, and at the end.

    Attributes
    ----------
    earlier, new_data
        The run to go on from, and whether the environment has more data than it had then.
    """

    agent: "Agent[Setup, Snapshot, State]"
    env: gym.Env
    discount: float
    seed: int
    goal: Goal
    reporting: Reporting = Reporting()
    earlier: Run[Setup, Snapshot, State] | None = None
    new_data: bool = False

    def run(self) -> None:
        """Train to the goal, or until the callback or Ctrl-C ends it."""
        agent, goal, reporting = self.agent, self.goal, self.reporting
        self._recorded, self.earlier = self._record(), self._resumable()
        setup = None if self.earlier is None else self.earlier.setup
        with agent._learner(self.env, self.discount, self.seed, goal.target, setup) as (learner, self._setup):
            self._learner: Learner[Snapshot, State] = learner
            progress = self._restore()
            if isinstance(learner.simulator, GymAdapter) and _has_few_fields(self.env.observation_space):
                learner.simulator.sample = []
            label = f"Training on {self._recorded.name}"
            total = None if goal.steps == UNLIMITED else goal.steps
            with monitoring(label, total, agent.verbose, reporting.log_dir) as monitor:
                every = reporting.callback_every or getattr(reporting.callback, "every", None)
                save, watcher = self._keep if reporting.checkpoint else None, Watcher(self._call_back, every)
                progress, end = train_agent(learner, goal, self.seed, progress, monitor, save, watcher)
                self._keep(progress, end, finished=not monitor.interrupted)
                if monitor.interrupted and (file := reporting.checkpoint) is not None:
                    announce(f"Saved {file} after {agent.steps_:,} steps. To continue, add --resume.")

    def _record(self) -> EnvironmentRecord:
        return EnvironmentRecord.of(self.env)

    def _resumable(self) -> Run[Setup, Snapshot, State] | None:
        """Return the earlier run with its checkpoint, or without one if its steps are to be taken again."""
        if (earlier := self.earlier) is None:
            return None
        if not earlier.repeats or self.goal.steps <= earlier.steps or self.new_data:
            return self.agent._resumable(earlier)
        note(
            f"This agent was saved without its replay memory, so its {earlier.steps:,} steps are taken "
            "again. Save it as resumable (--resumable) to avoid that."
        )
        return replace(earlier, checkpoint=None)

    def _restore(self) -> Progress[Snapshot]:
        if self.earlier is None or (start := self.earlier.checkpoint) is None:
            return Progress()
        try:
            self._learner.restore(start.learner, new_episodes=self.new_data)
        except (ValueError, RuntimeError) as error:
            raise InputError(
                "Training can only continue with the settings and in the environment that it began in."
            ) from error
        # A policy that was best on other data may not be best on these.
        return replace(start.progress, best=None) if self.new_data else start.progress

    def _call_back(self, progress: Progress[Snapshot]) -> bool:
        if (callback := self.reporting.callback) is None:
            return False
        row = progress.history[-1] if progress.steps == self._learner.steps else {}
        policy = Candidate(self._learner.policy(), row.get("evaluation_score", np.nan), row.get("gap"))
        latest = copy.copy(self.agent)
        latest._hold(self._run_so_far(replace(progress, best=policy), None))
        # Only a real True stops it, not whatever the last call in a lambda happened to return.
        return isinstance(answer := callback(latest), bool | np.bool_) and bool(answer)

    def _keep(
        self, progress: Progress[Snapshot], resumable: Checkpoint[Snapshot, State], finished: bool = False
    ) -> None:
        self.agent._hold(run := replace(self._run_so_far(progress, resumable), finished=finished))
        if run.best.gap is not None and run.steps:
            note("The best policy was selected by its gap to the optimum, so that gap may be optimistic.")
        if self.reporting.checkpoint is not None:
            Model.save(self.agent, self.reporting.checkpoint)

    def _run_so_far(
        self, progress: Progress[Snapshot], resumable: Checkpoint[Snapshot, State] | None
    ) -> Run[Setup, Snapshot, State]:
        learner, earlier = self._learner, self.earlier
        best = progress.best or Candidate(learner.policy(), np.nan)
        # A short resumption sees less than the run before it did.
        is_short = earlier is not None and learner.steps < 2 * earlier.steps
        return Run(
            self._recorded,
            self.discount,
            self.seed,
            self.goal,
            self._setup,
            learner.steps,
            replace(progress, best=best, episodes=learner.episodes),
            resumable,
            masked=learner.simulator.masked or (earlier is not None and earlier.masked),
            ranges=earlier.ranges if earlier and is_short else self._sampled_ranges(),
            # A resumption that had no step to take must not cost a later one its exactness.
            repeats=bool(
                earlier and earlier.checkpoint and earlier.repeats and earlier.steps == learner.steps
            ),
        )

    def _sampled_ranges(self) -> TrainingRanges | None:
        if not isinstance(simulator := self._learner.simulator, GymAdapter) or not simulator.sample:
            return None
        columns = zip(field_names(simulator.observation_space), np.transpose(simulator.sample), strict=True)
        return TrainingRanges.fit(columns, tail=0)


def _has_few_fields(space: gym.Space) -> bool:
    return space.is_np_flattenable and len(bounds(space).low) <= _MAX_RANGED_FIELDS
