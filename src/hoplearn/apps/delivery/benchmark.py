"""An agent's routes for one set of stops, beside those of the classic rules."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import gymnasium as gym
import numpy as np
import pandas as pd

from hoplearn.apps.delivery.environment import Delivery
from hoplearn.apps.delivery.planning import Routes, construct, delivery_for
from hoplearn.core.report import Predictions
from hoplearn.evaluation.metrics import Metric
from hoplearn.io.options import ReadOptions
from hoplearn.rl.agent import Agent
from hoplearn.rl.benchmark import AgentReport, Benchmark, Outcomes, benchmark_of, verdict
from hoplearn.rl.rollout import Policy

_MAX_STOPS_LISTED = 200


@dataclass(frozen=True, kw_only=True)
class RouteBenchmark(Benchmark[Delivery]):
    """The one row is the user's map, which training never sees. Each outcome is a `Routes`.

    Attributes
    ----------
    done
        The ids of the stops that were visited before the plan is made.
    written
        The name and the routes of the plan that ``predict`` writes.
    """

    chart = "charts.routes:delivery_chart"

    done: Sequence[object] = ()
    written: tuple[str, Routes] | None = None

    @classmethod
    def on(cls, env: gym.Env, agent: Policy | None, episodes: int | None) -> Benchmark:
        if agent is not None and benchmark_of(agent) is not cls:
            return Benchmark.on(env, agent, episodes)  # It cannot plan, so it drives stop by stop.
        return cls(env=env, rows=np.arange(1), columns=env.get_wrapper_attr("stops").columns)

    @classmethod
    def answer(
        cls, agent: Agent, source: str | None, seed: int, reading: ReadOptions, **options: Any
    ) -> tuple[pd.DataFrame, AgentReport]:
        """Return the visits of one method's routes, and the report on all of them."""
        method, polish = options.pop("method", "agent"), options.pop("polish", True)
        done = options.pop("done", ())
        env = delivery_for(agent, source, **options, **reading)
        benchmark = cls(env=env, rows=np.arange(1), seed=seed, done=done)
        outcomes = benchmark.predict(agent)
        name, known = f"{method}, polished" if polish else method, plans(outcomes)
        routes = known.get(name) or known[method].polished()
        report = replace(benchmark, written=(name, routes)).score(agent, outcomes, "")
        report.details["written"] = {"method": name, "cost": routes.cost, "vehicles": routes.vehicles}
        report.notes.append(f"The routes written ({name}) cost {routes.cost:,.6g}.")
        return routes.to_frame(), report

    @property
    def score_name(self) -> str:
        """What validation measures in training, on random instances."""
        return "% gain on savings"

    def play(self, policy: Policy | None) -> np.ndarray:
        return np.array([construct(policy, self.problem.stops, "agent", self.done)])

    def predict(self, agent: Policy) -> Outcomes:
        ours, savings, nearest, random = (
            construct(agent, self.problem.stops, method, self.done, self.seed)
            for method in ("agent", "savings", "nearest", "random")
        )
        rules = {"savings": savings, "savings, polished": savings.polished(), "nearest neighbour": nearest}
        baselines = {name: np.array([routes]) for name, routes in (rules | {"random": random}).items()}
        return Outcomes(self.rows, np.array([ours]), baselines, {"polished": np.array([ours.polished()])})

    def metrics(self) -> list[Metric]:
        return [
            Metric("cost", lambda rows, routes: routes[0].cost, higher_is_better=False),
            Metric("vehicles", lambda rows, routes: routes[0].vehicles),
        ]

    def describe(self, report: AgentReport) -> None:
        """Judge like with like: the greedy agent beside the plain rules, and then all after local search."""
        stops, outcomes, routes = self.problem.stops, report.predictions, plans(report.predictions)
        limit = f"capacity {stops.capacity:,.10g}" if stops.capacity < np.inf else "one vehicle"
        unit = ", in km" if stops.metric == "kilometres" and stops.given_times is None else ""
        report.title = f"Delivery to {len(stops) - 1:,} stops, {limit}{unit}"
        report.details["routes"] = routes["agent"].routes
        report.details["polished_routes"] = routes["agent, polished"].routes
        if stops.capacity == np.inf and stops.demands.any():
            report.notes.append(
                "No capacity was given, so one vehicle carries everything. Set one with --capacity."
            )
        if self.written is None and len(stops) <= _MAX_STOPS_LISTED:
            for vehicle, visits in routes["agent, polished"].to_frame().groupby("vehicle"):
                report.notes.append(f"Vehicle {vehicle}: {' > '.join(map(str, visits['stop']))}")
        cost, polished = self.metrics()[0], replace(outcomes, model=outcomes.parts["polished"])
        report.notes.append(verdict(outcomes, cost, "the agent without local search", "savings, polished"))
        report.verdict = verdict(polished, cost, "the polished agent")

    def check_policy_table(self) -> None:
        """Any plan can be listed."""

    def policy_table(self, agent: Agent, report: AgentReport) -> pd.DataFrame:
        return plans(report.predictions)["agent, polished"].to_frame()


def plans(outcomes: Predictions) -> dict[str, Routes]:
    """Return the routes behind a report, by the name of their method."""
    named = {"agent": outcomes.model, "agent, polished": outcomes.parts["polished"], **outcomes.baselines}
    return {name.removesuffix(" neighbour"): routes[0] for name, routes in named.items()}
