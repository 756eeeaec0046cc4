"""Prices that change, beside the best fixed price, on the same simulated customers."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from hoplearn.apps.pricing.demand import sales_chances
from hoplearn.apps.pricing.environment import Pricing
from hoplearn.apps.pricing.revenue import STANDARD_ERRORS, first_prices, revenues
from hoplearn.core.errors import InputError, check_count
from hoplearn.core.report import OWN, LeadingCases, Predictions
from hoplearn.evaluation.comparison import compare
from hoplearn.io.options import ReadOptions
from hoplearn.rl.agent import Agent, built_in_of
from hoplearn.rl.benchmark import AgentReport, Benchmark, Outcomes, refuse_options
from hoplearn.rl.rollout import Policy, TablePolicy


def current_price(agent: Agent, stock: int, periods: int) -> float:
    """Return the price that a pricing agent asks with so much stock and so many periods left.

    Examples
    --------
    >>> import hoplearn as hl
    >>> agent = hl.QLearning(random_state=0).fit("pricing", 10_000, curve={5: 9, 20: 1}, stock=9, periods=3)
    >>> hl.current_price(agent, stock=9, periods=1), hl.current_price(agent, stock=1, periods=3)
    (5.0, 20.0)
    """
    env = built_in_of(agent, Pricing)
    for name, left, most in (("stock", stock, env.stock), ("periods", periods, env.periods)):
        check_count(name, left)
        if left > most:
            raise InputError(f"This agent was trained with --{name} {most}. For {left}, train a new one.")
    return env.action_names[agent.predict(np.array([periods, stock]))]


class PricingBenchmark(Benchmark[Pricing]):
    """The rule to beat is the single price with the highest exact expected revenue."""

    chart = "charts.pricing:pricing_chart"

    @classmethod
    def answer(
        cls, agent: Agent, source: str | None, seed: int, reading: ReadOptions, **options: Any
    ) -> tuple[pd.DataFrame, AgentReport | None]:
        """Give today's price if the options say what is left."""
        refuse_options(agent, options.keys() - {"stock", "periods"})
        if not options:
            return super().answer(agent, source, seed, reading)
        if len(options) == 1 or source is not None:
            raise InputError("Give both --stock and --periods, or else a table of periods_left and stock.")
        row = {"periods_left": options["periods"], "stock": options["stock"]}
        return pd.DataFrame([row | {"price": current_price(agent, **options)}]), None

    @property
    def is_fitted(self) -> bool:  # type: ignore[override]
        return self.problem.demand.draws is not None

    def rules(self) -> dict[str, Policy]:
        env = self.problem
        # At a fixed price, the demand of all periods together has the dispersion of one.
        chances = sales_chances(env.periods * env.means, env.demand.dispersions, env.stock)
        best = ((env.prices - env.salvage) * (chances @ np.arange(chances.shape[1]))).argmax()
        rule = TablePolicy.from_actions(env, np.full(env.discretizer().n_states, best))
        return {f"best fixed price of {env.action_names[best]:.12g}": rule}

    def score(self, agent: Policy, outcomes: Outcomes, title: str) -> AgentReport:
        """With a fitted demand, add its uncertainty to the noise of the simulated customers."""
        report = super().score(agent, outcomes, title)
        if not self.is_fitted or outcomes.optimum is None:
            return report
        rivals = self.rules() | {name: rival for name, (rival, _) in self.rivals.items()}
        policies = {name: self.actions(policy) for name, policy in ({OWN: agent} | rivals).items()}
        policies[self.optimum_name] = outcomes.optimum.policy
        chosen_here = not (
            isinstance(agent, Agent) and "curve" in agent.environment_.changed_options(self.env)
        )
        found = dict(zip(policies, revenues(self.problem, [*policies.values()], chosen_here), strict=True))
        for name, scores in ({OWN: report.metrics} | report.baselines).items():
            if name in found:
                fitted = found[name].scores()
                error = math.hypot(fitted["standard_error"], scores["standard_error"])
                scores |= fitted | {"standard_error": error}
            else:
                del scores["standard_error"]
        report.margins = {name: revenue.value - revenue.scores()["lower"] for name, revenue in found.items()}
        report.page.margin = None
        best = max(rivals, key=lambda name: report.baselines[name]["mean_revenue"])
        margin = STANDARD_ERRORS * np.std(found[OWN].draws - found[best].draws) + found[OWN].optimism
        against_best = replace(outcomes, baselines={best: outcomes.baselines[best]})
        report.verdict = compare("", against_best, self.metrics()[:1], "the agent", margin).verdict
        report.title += " of the fitted demand"
        report.notes.append(found[OWN].sentence())
        return report

    def leading_cases(self, agent: Policy, outcomes: Predictions) -> LeadingCases:
        return first_prices(self.problem, self.actions(agent))
