"""Prices that change, beside the best fixed price, on the same simulated customers."""

import numpy as np

from hoplearn.apps.pricing.environment import Pricing
from hoplearn.rl.benchmark import Benchmark
from hoplearn.rl.rollout import Policy, TablePolicy
from hoplearn.rl.solvers import Solution


class PricingBenchmark(Benchmark[Pricing]):
    """The rule to beat is the single price with the highest exact expected revenue."""

    chart = "charts.business:pricing_chart"

    def rules(self, optimum: Solution | None) -> dict[str, Policy]:
        assert optimum is not None
        env = self.problem
        best = min((np.full(len(optimum.policy), action) for action in range(env.n_actions)), key=optimum.gap)
        return {f"best fixed price of {env.action_names[best[0]]:.12g}": TablePolicy.from_actions(env, best)}
