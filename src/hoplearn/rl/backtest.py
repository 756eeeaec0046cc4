"""Scoring an agent that learns from a history, on the periods that it has not learned from."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, cast

import gymnasium as gym
import numpy as np

from hoplearn.core.errors import InputError
from hoplearn.core.notes import note
from hoplearn.envs.histories import History, Quantity, learned_periods, read_history
from hoplearn.evaluation.keys import Keys
from hoplearn.evaluation.splits import Split
from hoplearn.io.options import ReadOptions
from hoplearn.rl.agent import Agent, environment_for
from hoplearn.rl.benchmark import LEARNED, AgentReport, Benchmark, Scoring, benchmark_of
from hoplearn.rl.rollout import Policy

_READING = ("column", "time", *ReadOptions.__annotations__)


class HistoryEnv(Protocol):
    """An environment that is made from the `earlier` part of a `history`."""

    history: History
    earlier: History

    def on_whole_history(self) -> gym.Env:
        """Return this problem with no period held out."""


@dataclass(frozen=True, kw_only=True)
class Backtest(Benchmark):
    """The periods of a history, which every policy plays once, in order.

    Attributes
    ----------
    history
        The environment's own, or another one that the user gave for scoring.
    learned
        Marks its periods that the agent has learned from.
    """

    quantity: ClassVar[Quantity]
    #: The first periods of a history only fill the agent's observation.
    warm_up: ClassVar[int] = 0
    #: Whether a later file is searched first for the column that the agent learned from.
    remembers_column: ClassVar[bool] = True

    history: History
    learned: np.ndarray

    @classmethod
    def on(cls, env: gym.Env, agent: Policy, scoring: Scoring) -> Benchmark:
        own = _historical(env)
        first = len(own.earlier) if len(own.earlier) < len(own.history) else cls.warm_up
        return cls._of(env, agent, scoring, own.history, first)

    @classmethod
    def for_agent(cls, agent: Any, env: object, scoring: Scoring, options: dict[str, Any]) -> Benchmark:
        """Take ``data`` as a history to score on. The environment stays as it was made in training."""
        if options.get("data") is None or env not in (None, agent.environment_.name):
            return super().for_agent(agent, env, scoring, options)
        source, reading = (
            options.pop("data"),
            {name: options.pop(name) for name in _READING if name in options},
        )
        made = environment_for(agent, env, **options)
        remembered = dict(agent.columns_)
        remembered[cls.quantity.role.name] = [_historical(made).history.name] if cls.remembers_column else []
        reading.setdefault("column", agent.environment_.options["column"])
        history = read_history(source, cls.quantity, remembered=remembered, **reading)
        if len(history) <= cls.warm_up:
            raise InputError(
                f"A back-test needs over {cls.warm_up} periods: those only fill the agent's windows."
            )
        return cls._of(made, agent, scoring, history, cls.warm_up)

    @classmethod
    def env_to_resume(cls, agent: Agent, env: object, options: dict[str, Any]) -> gym.Env:
        if not agent.environment_.options["test_share"]:
            note("This agent was refitted on its whole history, and goes on with all of it.")
            options.pop("test_share", None)
        return super().env_to_resume(agent, env, options)

    @classmethod
    def _of(cls, env: gym.Env, agent: Policy, scoring: Scoring, history: History, first: int) -> Benchmark:
        rows = np.arange(len(history))
        learned = np.zeros(len(history), bool)
        if isinstance(agent, Agent) and not agent.__sklearn_is_fitted__():
            learned[: len(_historical(env).earlier)] = True
        elif isinstance(agent, Agent) and benchmark_of(agent) is cls:  # Its record holds its history.
            learned = learned_periods(history, _historical(agent.environment_.rebuild()).earlier)
        marks = np.where(rows >= first, "test", "none")
        return cls(
            env=env,
            rows=rows,
            scoring=scoring,
            history=history,
            learned=learned,
            marks=marks,
            columns=history.columns,
        )

    def keys(self) -> Keys:
        return np.where(self.learned[self.rows], LEARNED, super().keys())

    def split(self) -> Split:
        """Hold out what the environment does. If that is nothing, the scores are from learned periods."""
        cut = len(_historical(self.env).earlier)
        return Split(self.rows[:cut], self.rows[cut if cut < len(self) else self.warm_up :])

    def refit_env(self) -> gym.Env:
        return _historical(self.env).on_whole_history()

    def play(self, policy: Policy | None) -> np.ndarray:
        first, last = self.rows[[0, -1]]
        return self.replay(policy, slice(first, last + 1))[self.rows - first]

    @abstractmethod
    def replay(self, policy: Policy | None, periods: slice) -> np.ndarray:
        """Return a record of the outcome in each of some consecutive periods."""

    def describe(self, report: AgentReport) -> None:
        report.details["periods"] = len(self)
        if self.history.dates is not None:
            first, last = self.history.labels()[self.rows[[0, -1]]]
            report.title += f", {first:%Y-%m-%d} to {last:%Y-%m-%d}"


def _historical(env: gym.Env) -> HistoryEnv:
    return cast(HistoryEnv, env.unwrapped)
