"""Scoring an agent that learns from a history, on the periods that it has not learned from."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeVar, cast

import gymnasium as gym
import numpy as np

from hoplearn.core.errors import InputError
from hoplearn.envs.histories import History, HistoryEnv
from hoplearn.evaluation.keys import Keys
from hoplearn.evaluation.splits import Split
from hoplearn.io.options import ReadOptions
from hoplearn.rl.agent import Agent, environment_for
from hoplearn.rl.benchmark import LEARNED, AgentReport, Benchmark, benchmark_of
from hoplearn.rl.rollout import Policy

H = TypeVar("H", bound=HistoryEnv)


@dataclass(frozen=True, kw_only=True)
class Backtest(Benchmark[H]):
    """The periods of a history, which every policy plays once, in order.

    Attributes
    ----------
    history
        The environment's own, or another one that the user gave for scoring.
    learned
        Marks its periods that the agent has learned from.
    """

    history: History
    learned: np.ndarray

    @classmethod
    def on(
        cls, env: gym.Env, agent: Policy | None, episodes: int | None, history: History | None = None
    ) -> Benchmark:
        own, marks = cast(HistoryEnv, env.unwrapped), None
        first, history = (own.first_scored, own.history) if history is None else (own.warm_up, history)
        if len(history) <= first:
            raise InputError(f"A back-test needs over {first} periods, as those serve only as history.")
        rows, learned = np.arange(len(history)), np.zeros(len(history), bool)
        if agent is not None:
            marks = np.where(rows >= max(first, history.first_test or 0), "test", "none")
        else:
            learned[: len(own.earlier)] = True
            if history.first_test is not None:
                marks = np.where(learned, "train", "test")
        learned |= cls._learned_by(agent, history)
        return cls(env=env, rows=rows, history=history, learned=learned, marks=marks, columns=history.columns)

    @classmethod
    def for_agent(cls, agent: Any, env: object, episodes: int | None, **options: Any) -> Benchmark:
        """Take ``data`` as a history to score on. The environment stays as it was made in training."""
        if options.get("data") is None or env not in (None, agent.environment_.name):
            return super().for_agent(agent, env, episodes, **options)
        source = options.pop("data")
        for_reading = ("column", *agent.environment_.built_in.reader_options, *ReadOptions.__annotations__)
        reading = {name: options.pop(name) for name in for_reading if name in options}
        reading.setdefault("column", agent.environment_.options["column"])
        made = environment_for(agent, env, **options)
        own = cast(HistoryEnv, made.unwrapped)
        remembered = {**agent.columns_, own.quantity.role.name: own.later_names()}
        return cls.on(made, agent, episodes, own.read(source, remembered=remembered, **reading))

    def against(self, agents: Mapping[str, Policy]) -> Benchmark:
        """Leave out the periods that any of the agents has learned from."""
        learned = np.any([self.learned, *(self._learned_by(one, self.history) for one in agents.values())], 0)
        scored = self.marked("test")
        if agents and learned[scored].all():
            raise InputError("These agents have learned from all these periods. Give a later history.")
        return replace(cast(Backtest, super().against(agents)), learned=learned)

    def keys(self) -> Keys:
        return np.where(self.learned[self.rows], LEARNED, super().keys())

    def split(self) -> Split:
        return Split(self.rows[: len(self.problem.earlier)], self.rows[self.problem.first_scored :])

    def play(self, policy: Policy | None) -> np.ndarray:
        first, last = self.rows[[0, -1]]
        return self.replay(policy, slice(first, last + 1))[self.rows - first]

    @abstractmethod
    def replay(self, policy: Policy | None, periods: slice) -> np.ndarray:
        """Return a record of the outcome in each of some consecutive periods."""

    @classmethod
    def _learned_by(cls, agent: Policy | None, history: History) -> np.ndarray:
        if not (isinstance(agent, Agent) and benchmark_of(agent) is cls):
            return np.zeros(len(history), bool)
        own = cast(HistoryEnv, agent.environment_.rebuild().unwrapped)  # Its record holds its history.
        return history.learned_from(own.earlier)

    def describe(self, report: AgentReport) -> None:
        report.details["periods"] = len(self)
        if self.history.dates is not None:
            first, last = self.history.labels()[self.rows[[0, -1]]]
            report.title += f", {first:%Y-%m-%d} to {last:%Y-%m-%d}"
