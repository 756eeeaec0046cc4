"""A log in the place of an environment, so that agents learn from it in the one training loop."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic

import gymnasium as gym
import numpy as np
import pandas as pd

from hoplearn.core.errors import InputError, check_number
from hoplearn.core.notes import note
from hoplearn.core.seeds import resolve_seed
from hoplearn.envs.base import BuiltInEnv
from hoplearn.envs.defaults import AgentDefaults, DQNConfig
from hoplearn.envs.record import EnvironmentRecord
from hoplearn.envs.resolve import BUILT_IN, SpacesOnly
from hoplearn.envs.simulator import Simulator
from hoplearn.evaluation.splits import stratified_folds
from hoplearn.rl.fitting import Fitting, Reporting
from hoplearn.rl.logs.fields import Fields, are_discrete
from hoplearn.rl.logs.steps import Steps
from hoplearn.rl.logs.transitions import Transitions
from hoplearn.rl.rollout import Episodes
from hoplearn.rl.run import Run, Setup
from hoplearn.rl.training import Checkpoint, Progress, Snapshot, State, Validation

if TYPE_CHECKING:
    from hoplearn.rl.agent import Agent
    from hoplearn.rl.logs.simulation import Choose

#: Here a step is an update of the network.
_DQN = DQNConfig(steps=8_000, train_frequency=32, schedule_half_life=2_000, n_steps=(3, 3), ema_rate=0.1)
_VALIDATION_PARTS, _REPLICAS, _EPISODES = 5, 4, 48


class LogEnv(SpacesOnly):
    """The spaces of a log's states and actions, and its episodes: all, to train on, and to validate on."""

    def __init__(self, log: Transitions, seed: int, steps: int | None, levels: int | None) -> None:
        self.defaults = AgentDefaults(dqn=replace(_DQN, steps=steps or _DQN.steps))
        self.fields, self.log = Fields.of(log, levels), log
        self.observation_space, self.action_space = self.fields.spaces()
        parts = [log, log]
        for split in stratified_folds(log.episode_keys(), None, _VALIDATION_PARTS, seed)[:1]:
            parts = [log.take_episodes(split.train), log.take_episodes(split.test)]
        if parts[0] is log:
            note("The log has too few episodes to hold any out, so the policy is chosen on all of them.")
        self.whole, self.training, self.validation = (Steps.of(part, self.fields) for part in (log, *parts))


class LogLearner(ABC, Generic[Snapshot]):
    """What a table and a network share as a `hoplearn.rl.training.Learner` that has only a log.

    Its policies grow more cautious as it goes, and the loop keeps the best on the validation episodes. Ties
    go to the latest, and so to the more cautious.
    """

    stride, episodes, total_return, unfinished_steps = 1, 0, 0.0, 0

    def __init__(self, env: LogEnv, seed: int, total: int, first: int, gap: int) -> None:
        from hoplearn.rl.logs.simulation import Simulation  # It loads scikit-learn's trees.

        self.steps, self._total, self.simulator = 0, total, Simulator()
        self.simulator.masked = env.log.action_masks is not None
        self.validation = Validation(first, 0, gap, gap, _EPISODES, _EPISODES, 0, 0, 0)
        self._simulation = Simulation(env.validation, _REPLICAS, seed)

    @abstractmethod
    def chooser(self) -> "Choose":
        """Return the latest policy, as learned without the validation episodes."""

    def play(self, policy: Snapshot, episodes: int, seed: int) -> Episodes:
        """Simulate the latest policy, and take its risks off its score.

        It loses by each episode that leaves what the log covers. The bolder it is, the more it also loses by
        the spread of the replicas. Among continuous states the simulation may be mostly wrong, so it loses by
        the whole width of its interval too: a simulation that cannot tell keeps the policy that imitates.
        """
        played = self._simulation.play(self.chooser(), episodes, seed)
        scores, boldness = (played.returns + played.low) / 2, 1 - self.steps / self._total
        width = 0 if self._simulation.is_exact else np.mean(played.high - played.low)
        doubt = scores.mean(axis=1).std(ddof=1) + width
        scores = np.round(scores.ravel() - boldness * doubt, 6)
        return Episodes(played.returns.ravel(), scores, played.lengths.ravel(), played.capped.ravel(), [])

    def gap(self, policy: Snapshot) -> None:
        return None

    def state(self) -> None:
        return None

    def restore(self, state: object, new_episodes: bool) -> None:
        raise ValueError("Training on a log is never resumed.")


@dataclass
class LogFitting(Fitting[Setup, Snapshot, State]):
    """Gives the agent a run that knows the log's columns, and that cannot be resumed."""

    env: LogEnv

    def _run_so_far(
        self, progress: Progress[Snapshot], resumable: Checkpoint[Snapshot, State] | None
    ) -> Run[Setup, Snapshot, State]:
        return replace(super()._run_so_far(progress, None), fields=self.env.fields)

    def _record(self) -> EnvironmentRecord:
        return replace(super()._record(), name="a log")


def fit_log(agent: "Agent", source: Any, steps: int | None, reporting: Reporting, **options: Any) -> None:
    """Train an agent on transitions, or on a table of them."""
    from hoplearn.rl.logs.reading import as_transitions

    agent._check_parameters()
    discount = BuiltInEnv.discount if agent.discount is None else agent.discount
    check_number("discount", discount, at_least=0, at_most=1)
    log, seed = as_transitions(source, **options), resolve_seed(agent.random_state)
    if agent._discrete_only and (steps or log.actions.shape[1] > 1):
        raise InputError(
            "A table is solved exactly from a log, so it takes no steps, and only one column of actions. "
            "Use a DQN (--algorithm dqn)."
        )
    env = LogEnv(log, seed, steps, getattr(agent, "action_levels", None))
    agent.row_keys_, agent.columns_ = log.trained_keys(), log.columns
    LogFitting(agent, env, float(discount), seed, agent._default_goal(env), reporting).run()


def is_log(source: object) -> bool:
    """Tell a log from an environment. A name is a file's if it has an ending, unless it is package:Id."""
    if not isinstance(source, str):
        return isinstance(source, Transitions | pd.DataFrame | PathLike)
    is_file = source == "-" or bool(Path(source).suffix) or Path(source).is_file()
    return is_file and ":" not in Path(source).name and source not in BUILT_IN and source not in gym.registry


def algorithm_for(log: Transitions) -> str:
    """Return "q" where a table can hold a log's states and actions, and otherwise "dqn"."""
    return "q" if log.actions.shape[1] == 1 and are_discrete(log.observations) else "dqn"
