"""What an agent is scored on, and beside which policies: by default, fresh episodes of its environment.

An environment that has rules of its own to beat, or other metrics, names a subclass of `Benchmark` as
its ``defaults.scoring``.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, cast

import gymnasium as gym
import numpy as np
import pandas as pd

from hoplearn.core.errors import InputError
from hoplearn.core.files import PathLike
from hoplearn.core.report import Predictions
from hoplearn.envs.base import CompiledEnv
from hoplearn.envs.defaults import imported
from hoplearn.envs.resolve import as_compiled, defaults_for, is_built_in, simulator_for
from hoplearn.envs.wrappers import env_name
from hoplearn.evaluation.comparison import Comparison, compare
from hoplearn.evaluation.dataset import Dataset, Rows
from hoplearn.evaluation.keys import Keys
from hoplearn.evaluation.metrics import Metric
from hoplearn.evaluation.splits import Split
from hoplearn.io.options import ReadOptions
from hoplearn.rl.agent import Agent, environment_for
from hoplearn.rl.policies import actions_by_row, actions_for, check_listable, policy_table
from hoplearn.rl.rollout import Policy, TablePolicy, rollout
from hoplearn.rl.solvers import Solution, solve
from hoplearn.rl.training import standard_error

#: The key of every row that an agent has learned from. Other rows have their numbers, from 1.
LEARNED = np.uint64(0)


class Scoring(NamedTuple):
    """How many episodes to play, from which seed, and where to stop them."""

    episodes: int | None
    seed: int
    max_steps: int | None


@dataclass
class Training:
    """The arguments of an agent's ``fit``, and the `agents` that it gave: one for each seed."""

    steps: int | None = None
    target_return: float | None = None
    checkpoint: PathLike | None = None
    resume: bool = False
    log_dir: PathLike | None = None
    agents: list[Agent] = field(default_factory=list)

    def fit(self, agent: Agent, env: gym.Env) -> Agent:
        """Train an agent with these arguments."""
        return agent.fit(
            env,
            self.steps,
            self.target_return,
            checkpoint=self.checkpoint,
            resume=self.resume,
            log_dir=self.log_dir,
        )


@dataclass
class Outcomes(Predictions):
    """What each policy achieved in each row, and the exact solution if the model is known."""

    optimum: Solution | None = None


@dataclass(kw_only=True)
class AgentReport(Comparison):
    """A comparison of policies, with what they were scored on."""

    benchmark: "Benchmark" = field(repr=False)


class Answer(NamedTuple):
    """What ``predict`` writes for an agent, and the report behind it if there is one."""

    table: pd.DataFrame
    report: AgentReport | None = None


@dataclass(frozen=True, kw_only=True)
class Benchmark(Dataset):
    """Fresh episodes, on which the agent, a random policy and the optimal one all meet the same draws."""

    per_row = ("rows",)
    ordered = True
    #: Names a function of an agent and its report, which draws them in place of the episodes' scores.
    chart: ClassVar[str | None] = None
    optimum_name: ClassVar[str] = "optimal policy"

    env: gym.Env
    rows: Rows
    scoring: Scoring
    training: Training | None = None

    @classmethod
    def on(cls, env: gym.Env, agent: Policy, scoring: Scoring) -> "Benchmark":
        """Return the rows on which to score an agent in an environment."""
        return cls(
            env=env,
            rows=np.arange(scoring.episodes or defaults_for(env).scoring_episodes),
            scoring=scoring,
            columns=getattr(env.unwrapped, "columns", {}) if is_built_in(env) else {},
        )

    @classmethod
    def for_agent(cls, agent: Policy, env: object, scoring: Scoring, options: dict[str, Any]) -> "Benchmark":
        """Like `on`, for the arguments of `hoplearn.evaluate`."""
        if "data" in options and env is None and isinstance(agent, Agent) and agent.columns_:
            options["remembered"] = agent.columns_
        made = environment_for(agent, env, **options)
        return benchmark_of(made).on(made, agent, scoring)

    @classmethod
    def env_to_resume(cls, agent: Agent, env: object, options: dict[str, Any]) -> gym.Env:
        """Return the environment in which an agent goes on training."""
        return agent.environment_.rebuild_to_resume(env, **options)

    @classmethod
    def answer(
        cls, agent: Agent, source: str | None, seed: int, planning: Mapping[str, Any], reading: ReadOptions
    ) -> Answer:
        """Return the agent's action for each row of a table of observations, or for every state."""
        if planning:
            raise InputError(
                f"An agent for {agent.environment_.name} has no use for the option {next(iter(planning))}."
            )
        return Answer(policy_table(agent) if source is None else actions_for(agent, source, **reading))

    def keys(self) -> Keys:
        return (self.rows + 1).astype(np.uint64)

    def split(self) -> Split:
        """Return the rows to learn from and to score. An agent plays its own episodes, so none are lost."""
        return Split(self.rows, self.rows)

    def refit_env(self) -> gym.Env:
        """Return the environment in which nothing is held out."""
        return self.env

    def rules(self, optimum: Solution | None) -> dict[str, Policy]:
        """Return the simple rules that practitioners use here, by name."""
        return {}

    def play(self, policy: Policy | None) -> np.ndarray:
        """Return a record of each row's outcome. None is the random policy."""
        played = rollout(self.env, policy, len(self), self.scoring.seed, self.scoring.max_steps)
        return records(score=played.scores, total=played.returns, steps=played.lengths, capped=played.capped)

    def metrics(self) -> list[Metric]:
        """Return functions of what `play` returns. The first decides the verdict."""
        name = self.score_name
        metrics = [
            metric_of("score", f"mean_{name}"),
            metric_of("score", "standard_error", standard_error),
            metric_of("score", f"min_{name}", np.min),
        ]
        if self._counts_its_own_score:
            metrics.append(metric_of("total", "mean_return"))
        return [*metrics, metric_of("steps", "mean_steps")]

    def describe(self, report: AgentReport) -> None:
        """Give a report its title, details and notes."""
        name, outcomes = env_name(self.env), report.predictions
        report.title = f"{name}, {len(self):,} fresh episodes"
        report.details |= {"episodes": len(self), "capped": int(outcomes.model["capped"].sum())}
        for who, played in {
            "the agent": outcomes.model,
            "the random policy": outcomes.baselines["random"],
        }.items():
            if played["capped"].any():
                score = (
                    f" ({played['score'].max():,.0f} {self.score_name})" if self._counts_its_own_score else ""
                )
                report.notes.append(
                    f"{played['capped'].sum():,} of {len(self):,} episodes of {who} had not ended, and were "
                    f"stopped at the cap of {played['steps'].max():,} steps{score}."
                )
        if not is_built_in(self.env) and benchmark_of(self.env.unwrapped) is not Benchmark:
            report.notes.append(
                f"A wrapped {name} is scored on plain episodes, without its own baselines. "
                "Any history in it is not held out."
            )

    def actions(self, agent: Policy) -> np.ndarray:
        """Return an agent's action in each state of an environment that can list them."""
        return cast(np.ndarray, actions_by_row(agent, cast(CompiledEnv, as_compiled(self.env))))

    def check_policy_table(self) -> None:
        """Refuse, before training, an environment for which `policy_table` would fail."""
        check_listable(self.env)

    def policy_table(self, agent: Agent, report: AgentReport) -> pd.DataFrame:
        """Return what ``--policy`` writes: the action for each state."""
        return policy_table(agent, self.env)

    def predict(self, agent: Policy) -> Outcomes:
        """Play the agent and its baselines."""
        compiled = as_compiled(self.env)
        model = None if compiled is None else compiled.model()
        optimum = None if model is None else solve(model, getattr(agent, "discount_", None))
        policies: dict[str, Policy | None] = {**self.rules(optimum)}
        if compiled is not None and optimum is not None:
            policies[self.optimum_name] = TablePolicy.from_actions(compiled, optimum.policy)
        baselines = {name: self.play(policy) for name, policy in (policies | {"random": None}).items()}
        return Outcomes(self.rows, self.play(agent), baselines, optimum=optimum)

    def score(self, agent: Policy, outcomes: Outcomes, title: str) -> AgentReport:
        """Compare the policies. Where there is a rule to beat, the optimum only shows what is possible."""
        metrics = self.metrics()
        report = AgentReport(**vars(compare(title, outcomes, metrics, "the agent")), benchmark=self)
        report.details["environment"] = env_name(self.env)
        self.describe(report)
        if outcomes.optimum is not None:
            _add_gap(report, outcomes.optimum, self.actions(agent))
            rivals = {
                name: played for name, played in outcomes.baselines.items() if name != self.optimum_name
            }
            if len(rivals) > 1:
                report.verdict = compare(
                    title, replace(outcomes, baselines=rivals), metrics, "the agent"
                ).verdict
                report.notes[-1] += " The verdict leaves out the optimal policy."
        return report

    @property
    def score_name(self) -> str:
        """What users count in an episode."""
        return simulator_for(self.env).score_name

    @property
    def _counts_its_own_score(self) -> bool:
        """Whether that is something other than the sum of rewards, such as the pipes that a bird passed."""
        compiled = as_compiled(self.env)
        return compiled is not None and type(compiled).scores is not CompiledEnv.scores


def benchmark_of(subject: object) -> type[Benchmark]:
    """Return the benchmark of an environment, or of the environment that an agent was trained on."""
    name = None
    if isinstance(subject, Agent):
        name = subject.environment_.defaults.scoring
    elif isinstance(subject, gym.Env) and is_built_in(subject):
        name = defaults_for(subject).scoring
    return Benchmark if name is None else imported(name)


def records(**fields: np.ndarray) -> np.ndarray:
    """Return outcomes as one array, with a record of these fields for each row."""
    return pd.DataFrame(fields).to_records(index=False)


def metric_of(
    field: str, name: str, summary: Callable[[np.ndarray], float] = np.mean, higher_is_better: bool = True
) -> Metric:
    """Return a metric that summarises one field of the outcomes."""
    return Metric(name, lambda rows, outcomes: summary(outcomes[field]), higher_is_better)


def _add_gap(report: AgentReport, optimum: Solution, actions: np.ndarray) -> None:
    gap, best = optimum.gap(actions), optimum.start_value
    report.details |= {"optimal_value": best, "gap": gap, "relative_gap": gap / abs(best) if best else None}
    size = f"{gap:.4g} ({gap / abs(best):.2%})" if best and gap else f"{gap:.4g}"
    if np.isinf(gap):
        size = "unbounded, since some of the agent's episodes never end"
    report.notes.append(
        f"Gap to the optimum: {size}. The start's exact optimal value is {best:.6g}, "
        f"at discount {optimum.discount:g}."
    )
