"""Prices that change, beside the best fixed price, on the same simulated customers."""

import numpy as np
from scipy import special

from hoplearn.apps.pricing.environment import Pricing
from hoplearn.rl.benchmark import Benchmark
from hoplearn.rl.rollout import Policy, TablePolicy


class PricingBenchmark(Benchmark[Pricing]):
    """The rule to beat is the single price with the highest exact expected revenue."""

    chart = "charts.business:pricing_chart"

    def rules(self) -> dict[str, Policy]:
        env = self.problem
        # At a fixed price the demand of all periods is Poisson, and the k-th unit is sold if it exceeds k.
        sold = special.pdtrc(np.arange(env.stock), env.periods * env.means[:, None]).sum(axis=1)
        best = ((env.prices - env.salvage) * sold).argmax()
        rule = TablePolicy.from_actions(env, np.full(env.discretizer().n_states, best))
        return {f"best fixed price of {env.action_names[best]:.12g}": rule}
