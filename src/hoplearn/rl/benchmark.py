"""What an agent is scored on, and beside which policies: by default, fresh episodes of its environment.

An environment that has rules of its own to beat, or other metrics, names a subclass of `Benchmark` as
its ``defaults.scoring``.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar, cast

import gymnasium as gym
import numpy as np
import pandas as pd

from hoplearn.core.errors import InputError
from hoplearn.core.files import PathLike
from hoplearn.core.names import resolve
from hoplearn.core.report import MAX_CASES, LeadingCases, Predictions
from hoplearn.envs.base import CompiledEnv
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

E = TypeVar("E", bound=gym.Env)

#: The key of every row that an agent has learned from. Other rows have their numbers, from 1.
LEARNED = np.uint64(0)


class Training(NamedTuple):
    """The arguments of an agent's ``fit``."""

    steps: int | None = None
    target_return: float | None = None
    checkpoint: PathLike | None = None
    resume: bool = False
    log_dir: PathLike | None = None
    callback: Callable[[Agent], object] | None = None
    callback_every: int | None = None


@dataclass
class Outcomes(Predictions):
    """What each policy achieved in each row, and the exact solution if the model is known."""

    optimum: Solution | None = None


@dataclass(frozen=True, kw_only=True)
class Benchmark(Dataset, Generic[E]):
    """Fresh episodes, on which the agent, a random policy and the optimal one all meet the same draws.

    Attributes
    ----------
    seed, max_steps
        Of the scored episodes.
    training, trained
        How agents are to be trained here, and those that were: one for each seed.
    rivals
        Other agents by name, which play as baselines, each with the environment as it reads it.
    """

    per_row = ("rows",)
    ordered = True
    #: Names a function of an agent and its report, which draws them in place of the episodes' scores.
    chart: ClassVar[str | None] = None
    optimum_name: ClassVar[str] = "optimal policy"
    #: Whether the model was fitted to data, so that its optimum need not be the best policy in the world.
    is_fitted: ClassVar[bool] = False

    env: gym.Env
    rows: Rows
    seed: int = 0
    max_steps: int | None = None
    training: Training = field(default_factory=Training)
    trained: list[Agent] = field(default_factory=list)
    rivals: dict[str, tuple[Policy, gym.Env]] = field(default_factory=dict)

    @classmethod
    def on(cls, env: gym.Env, agent: Policy | None, episodes: int | None) -> "Benchmark":
        """Return the rows on which to score a policy or, with None, an agent that is to be trained."""
        rows = np.arange(episodes or defaults_for(env).scoring_episodes)
        columns = getattr(env.unwrapped, "columns", {}) if is_built_in(env) else {}
        return cls(env=env, rows=rows, columns=columns)

    @classmethod
    def for_agent(cls, agent: Any, env: object, episodes: int | None, **options: Any) -> "Benchmark":
        """Like `on`, for the arguments of `hoplearn.evaluate`."""
        if "data" in options and env is None and isinstance(agent, Agent) and agent.columns_:
            options["remembered"] = agent.columns_
        made = environment_for(agent, env, **options)
        return benchmark_of(made).on(made, agent, episodes)

    @classmethod
    def answer(
        cls, agent: Agent, source: str | None, seed: int, reading: ReadOptions, **options: Any
    ) -> "tuple[pd.DataFrame, AgentReport | None]":
        """Return what ``hoplearn predict`` writes, and the report behind it if there is one."""
        refuse_options(agent, options)
        return policy_table(agent) if source is None else actions_for(agent, source, **reading), None

    @property
    def problem(self) -> E:
        """The environment without its wrappers."""
        return cast(E, self.env.unwrapped)

    @property
    def score_name(self) -> str:
        """What users count in an episode."""
        return simulator_for(self.env).score_name

    def against(self, agents: Mapping[str, Policy]) -> "Benchmark":
        """Return this benchmark with other agents as `rivals`, once they are known to suit it."""
        rivals = {}
        for name, agent in agents.items():
            try:
                rivals[str(name)] = agent, self.environment_of(agent)
            except InputError as error:
                raise InputError(f"{name} cannot play these episodes. {error}") from error
        return replace(self, rivals=rivals)

    def environment_of(self, rival: Policy) -> gym.Env:
        """Return the environment as another agent reads it."""
        return environment_for(rival, self.env)

    def keys(self) -> Keys:
        return (self.rows + 1).astype(np.uint64)

    def split(self) -> Split:
        """Return the rows to learn from and to score. An agent plays its own episodes, so none are lost."""
        return Split(self.rows, self.rows)

    def rules(self) -> dict[str, Policy]:
        """Return the simple rules that practitioners use here, by name."""
        return {}

    def play(self, policy: Policy | None) -> np.ndarray:
        """Return a record of each row's outcome. None is the random policy."""
        played = rollout(self.env, policy, len(self), self.seed, self.max_steps)
        return records(score=played.scores, total=played.returns, steps=played.lengths, capped=played.capped)

    def predict(self, agent: Policy) -> Outcomes:
        """Play the agent and its baselines."""
        compiled = as_compiled(self.env)
        model = None if compiled is None else compiled.model()
        optimum = None if model is None else solve(model, getattr(agent, "discount_", None))
        policies: dict[str, Policy | None] = {**self.rules()}
        if compiled is not None and optimum is not None:
            policies[self.optimum_name] = TablePolicy.from_actions(compiled, optimum.policy)
        baselines = {name: self.play(policy) for name, policy in (policies | {"random": None}).items()}
        return Outcomes(self.rows, self.play(agent), baselines, optimum=optimum)

    def metrics(self) -> list[Metric]:
        """Return functions of what `play` returns. The first decides the verdict."""
        metrics = [
            metric_of("score", f"mean_{self.score_name}"),
            metric_of("score", "standard_error", standard_error),
            metric_of("score", f"min_{self.score_name}", np.min),
        ]
        if self._counts_its_own_score:
            metrics.append(metric_of("total", "mean_return"))
        return [*metrics, metric_of("steps", "mean_steps")]

    def score(self, agent: Policy, outcomes: Outcomes, title: str) -> "AgentReport":
        """Compare the policies. Where there is a rule to beat, the optimum only shows what is possible."""
        report = AgentReport(**vars(compare(title, outcomes, self.metrics(), "the agent")), benchmark=self)
        report.details["environment"] = env_name(self.env)
        self.describe(report)
        if outcomes.optimum is not None:
            _add_gap(report, outcomes.optimum, self.actions(agent), self.is_fitted)
            if outcomes.baselines.keys() - {self.optimum_name, "random"}:
                report.verdict = verdict(outcomes, self.metrics()[0], without=self.optimum_name)
                report.notes[-1] += " The verdict does not compare with that optimum."
        return report

    def describe(self, report: "AgentReport") -> None:
        """Give a report its title, details and notes."""
        name, own = env_name(self.env), report.predictions.model
        random = report.predictions.baselines["random"]
        report.title = f"{name}, {len(self):,} test episodes"
        report.split = f"Every policy played the same {len(self):,} episodes. None of them was trained on."
        report.details |= {"episodes": len(self), "capped": int(own["capped"].sum())}
        for who, played in (("the agent", own), ("the random policy", random)):
            if played["capped"].any():
                score = f" ({played['score'].max():,.0f} {self.score_name})"
                report.notes.append(
                    f"{played['capped'].sum():,} of {len(self):,} episodes of {who} had not ended, and were "
                    f"stopped at the cap of {played['steps'].max():,} steps"
                    f"{score if self._counts_its_own_score else ''}."
                )
        if not is_built_in(self.env) and benchmark_of(self.problem) is not Benchmark:
            report.notes.append(
                f"A wrapped {name} is scored on plain episodes, without its own baselines. "
                "Any history in it is not held out."
            )

    def leading_cases(self, agent: Policy, outcomes: Predictions) -> LeadingCases | None:
        """Return the rows for a report's page: the agent's main score in each, beside the baselines'."""
        metric, rows = self.metrics()[0], np.arange(min(len(self), MAX_CASES))[:, None]
        scores = {
            name: [metric.function(outcomes.truth[row], played[row]) for row in rows]
            for name, played in ({"agent": outcomes.model} | outcomes.baselines).items()
        }
        table = pd.DataFrame({"episode": rows[:, 0] + 1, **scores})
        return LeadingCases(
            f"The {self.score_name} of each policy in the first {len(rows):,} episodes.", table
        )

    def actions(self, agent: Policy) -> np.ndarray:
        """Return an agent's action in each state of an environment that can list them."""
        return cast(np.ndarray, actions_by_row(agent, cast(CompiledEnv, as_compiled(self.env))))

    def check_policy_table(self) -> None:
        """Refuse, before training, an environment for which `policy_table` would fail."""
        check_listable(self.env)

    def policy_table(self, agent: Agent, report: "AgentReport") -> pd.DataFrame:
        """Return what ``--policy`` writes: the action for each state."""
        return policy_table(agent, self.env)

    @property
    def _counts_its_own_score(self) -> bool:
        """Whether that is something other than the sum of rewards, such as the pipes that a bird passed."""
        compiled = as_compiled(self.env)
        return compiled is not None and type(compiled).scores is not CompiledEnv.scores


@dataclass(kw_only=True)
class AgentReport(Comparison):
    """A comparison of policies, with what they were scored on."""

    benchmark: Benchmark = field(repr=False)


def benchmark_of(subject: object) -> type[Benchmark]:
    """Return the benchmark of an environment, or of the environment that an agent was trained on."""
    name = None
    if isinstance(subject, Agent):
        name = subject.environment_.defaults.scoring
    elif isinstance(subject, gym.Env) and is_built_in(subject):
        name = defaults_for(subject).scoring
    return Benchmark if name is None else resolve(name)


def refuse_options(agent: Agent, unused: Collection[str]) -> None:
    """Refuse the options of ``hoplearn predict`` that mean nothing in an agent's environment."""
    if unused:
        raise InputError(f"An agent for {agent.environment_.name} does not use the option {min(unused)}.")


def records(**fields: np.ndarray) -> np.ndarray:
    """Return outcomes as one array, with a record of these fields for each row."""
    return pd.DataFrame(fields).to_records(index=False)


def metric_of(
    field: str, name: str, summary: Callable[[np.ndarray], float] = np.mean, higher_is_better: bool = True
) -> Metric:
    """Return a metric that summarises one field of the outcomes."""
    return Metric(name, lambda rows, outcomes: summary(outcomes[field]), higher_is_better)


def verdict(outcomes: Predictions, metric: Metric, subject: str = "the agent", without: str = "") -> str:
    """Return the verdict on one metric, against every baseline but one."""
    rivals = {name: played for name, played in outcomes.baselines.items() if name != without}
    return compare("", replace(outcomes, baselines=rivals), [metric], subject).verdict


def _add_gap(report: AgentReport, optimum: Solution, actions: np.ndarray, is_fitted: bool) -> None:
    gap, best = optimum.gap(actions), optimum.start_value
    report.details |= {"optimal_value": best, "gap": gap, "relative_gap": gap / abs(best) if best else None}
    size = f"{gap:.4g} ({gap / abs(best):.2%})" if best and gap else f"{gap:.4g}"
    if np.isinf(gap):
        size = "unbounded, since some of the agent's episodes never end"
    report.notes.append(
        f"Gap to the fitted model's optimum: {size}. This assumes that the fitted model is right."
        if is_fitted
        else f"Gap to the optimum: {size}. The optimal mean value of a start state is {best:.6g}, at "
        f"discount {optimum.discount:g}."
    )
