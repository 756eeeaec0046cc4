"""An agent's routes for one set of stops, beside those of the classic rules."""

from dataclasses import dataclass, field, replace
from typing import Any

import gymnasium as gym
import numpy as np
import pandas as pd

from hoplearn.apps.delivery import planning
from hoplearn.apps.delivery.environment import Delivery
from hoplearn.apps.delivery.integers import IntegerProblem
from hoplearn.apps.delivery.routes import Routes
from hoplearn.apps.delivery.search import Effort, improve
from hoplearn.core.report import LeadingCases, Predictions
from hoplearn.evaluation.metrics import Metric
from hoplearn.io.options import ReadOptions
from hoplearn.rl.agent import Agent
from hoplearn.rl.benchmark import AgentReport, Benchmark, Outcomes, benchmark_of
from hoplearn.rl.rollout import Policy

_MAX_STOPS_LISTED = 200


@dataclass(frozen=True, kw_only=True)
class RouteBenchmark(Benchmark[Delivery]):
    """The one row is the user's map, which training never sees. Each outcome is a `Routes`.

    Attributes
    ----------
    past
        The routes that were driven before the plan is made.
    method, effort
        Whose routes the search starts from, by default the cheapest, and how long it runs, if at all.
    is_written
        Whether the plan is written as a table, so that the report need not list it.
    """

    chart = "charts.routes:delivery_chart"

    past: Routes | None = None
    method: str | None = None
    effort: Effort | None = field(default_factory=Effort)
    is_written: bool = False

    @classmethod
    def on(cls, env: gym.Env, agent: Policy | None, episodes: int | None) -> Benchmark:
        if agent is not None and benchmark_of(agent) is not cls:
            return Benchmark.on(env, agent, episodes)  # It cannot plan, so it drives stop by stop.
        stops = env.get_wrapper_attr("stops")
        if not len(IntegerProblem(Routes(stops)).clients):
            planning.checked(Routes(stops))  # Says why no stop can be served, before any training.
        return cls(env=env, rows=np.arange(1), columns=stops.columns)

    @classmethod
    def answer(
        cls, agent: Agent, source: str | None, seed: int, reading: ReadOptions, **options: Any
    ) -> tuple[pd.DataFrame, AgentReport]:
        """Return the visits of the cheapest plan, or of one method's, and the report on all of them."""
        polish, done, now = options.pop("polish", True), options.pop("done", ()), options.pop("now", None)
        method = options.pop("method", None if polish else "agent")
        effort = Effort(options.pop("iterations", None), options.pop("time_limit", None), seed)
        env = planning.delivery_for(agent, source, **options, **reading)
        benchmark = cls(env=env, rows=np.arange(1), seed=seed, method=method, is_written=True)
        past = planning.so_far(env.stops, done, now)
        benchmark = replace(benchmark, past=past, effort=effort if polish else None)
        report = benchmark.score(agent, benchmark.predict(agent), "")
        name, routes = benchmark.chosen(report.predictions)
        report.details["written"] = {"method": name, "cost": routes.cost, "vehicles": routes.vehicles}
        return routes.to_frame(), report

    @property
    def score_name(self) -> str:
        """What validation measures in training, on random instances."""
        return "% gain on savings"

    def play(self, policy: Policy | None) -> np.ndarray:
        return np.array([planning.construct(policy, self.past or Routes(self.problem.stops), "agent")])

    def predict(self, agent: Policy) -> Outcomes:
        past, ours = self.past or Routes(self.problem.stops), self.play(agent)
        rules = planning.by_rules(past)
        if self.method == "savings":
            rules["savings"] = planning.construct(agent, past, "savings")
        rules["random"] = planning.construct(agent, past, "random", self.seed)
        outcomes = Outcomes(self.rows, ours, {name: np.array([routes]) for name, routes in rules.items()})
        if self.effort is not None:
            polished = improve(self._start(outcomes)[1], replace(self.effort, seed=self.seed))
            outcomes.parts["polished"] = np.array([polished])
        return outcomes

    def chosen(self, outcomes: Predictions) -> tuple[str, Routes]:
        """Return the plan to use, and how it was made."""
        name, routes = self._start(outcomes)
        if "polished" in outcomes.parts:
            name, routes = f"{name}, polished", outcomes.parts["polished"][0]
        return name, planning.checked(routes)

    def metrics(self) -> list[Metric]:
        return [
            Metric("cost", lambda rows, routes: routes[0].cost, higher_is_better=False),
            Metric("vehicles", lambda rows, routes: routes[0].vehicles),
            Metric("unserved", lambda rows, routes: routes[0].rank[0], higher_is_better=False),
        ]

    def describe(self, report: AgentReport) -> None:
        """Compare the agent alone with the rules, and give the verdict on the plan to use."""
        outcomes, (name, routes) = report.predictions, self.chosen(report.predictions)
        rules = {rule: plan[0] for rule, plan in outcomes.baselines.items()}
        own = replace(routes, baselines=rules).report(f"The routes ({name})")
        report.title, report.verdict = own.title, own.verdict
        report.split = "The agent was trained on random maps, and never on this one."
        report.details |= own.details | {"routes": outcomes.model[0].routes, "polished_routes": routes.routes}
        if "unserved" not in own.metrics and outcomes.model[0].is_complete:
            for scores in (report.metrics, *report.parts.values(), *report.baselines.values()):
                del scores["unserved"]
        if not self.is_written and len(routes.stops) <= _MAX_STOPS_LISTED:
            for vehicle, visits in routes.to_frame().groupby("vehicle"):
                report.notes.append(f"Vehicle {vehicle}: {' > '.join(map(str, visits['stop']))}")
        report.notes += [*own.notes, outcomes.model[0].versus(rules, "Without search, the agent's routes")]

    def leading_cases(self, agent: Policy, outcomes: Predictions) -> LeadingCases:
        return self.chosen(outcomes)[1].summary()

    def check_policy_table(self) -> None:
        """Any plan can be listed."""

    def policy_table(self, agent: Agent, report: AgentReport) -> pd.DataFrame:
        return self.chosen(report.predictions)[1].to_frame()

    def _start(self, outcomes: Predictions) -> tuple[str, Routes]:
        plans = {name: routes[0] for name, routes in ({"agent": outcomes.model} | outcomes.baselines).items()}
        name = planning.METHODS[self.method] if self.method else min(plans, key=lambda name: plans[name].rank)
        return name, plans[name]
