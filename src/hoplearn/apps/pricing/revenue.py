"""What pricing policies earn on average, and how sure past sales make those figures."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hoplearn.apps.pricing.demand import sales_chances
from hoplearn.apps.pricing.environment import Pricing
from hoplearn.core.report import LeadingCases, Report
from hoplearn.rl.policies import policy_frame
from hoplearn.rl.solvers import Solution

#: Standard errors on each side of a 95% interval, as for a t distribution with the bootstrap's size.
STANDARD_ERRORS = 2


class Revenue(NamedTuple):
    """A policy's expected revenue under the fitted demand, and under each of its bootstrap draws.

    A policy that was chosen on a fit prefers the prices whose demand the fit overstates. `optimism` is
    the amount by which that makes `value` too high on average.
    """

    value: float
    draws: np.ndarray
    optimism: float

    def scores(self) -> dict[str, float]:
        """Return the standard error, and a 95% interval whose lower end also allows for the optimism."""
        error = float(self.draws.std(ddof=1))
        lower = min(self.value - STANDARD_ERRORS * error, np.quantile(self.draws, 0.025)) - self.optimism
        # Revenue has limits, as when all is sold at the highest price, and the draws keep to them.
        upper = min(self.value + STANDARD_ERRORS * error, max(self.value, *self.draws))
        lower = max(lower, min(0, *self.draws))
        return {"standard_error": error, "lower": float(lower), "upper": float(upper)}

    def sentence(self) -> str:
        """Return the value and its interval in words."""
        _, lower, upper = self.scores().values()
        digits = max(0, 3 - len(f"{abs(self.value):.0f}"))
        return (
            f"The expected revenue is {self.value:,.{digits}f}, with a 95% interval of {lower:,.{digits}f} "
            f"to {upper:,.{digits}f} for the uncertainty of the demand curve. A single season varies more."
        )


def expected_revenue(
    env: Pricing, chances: np.ndarray, actions: np.ndarray | None = None
) -> tuple[float, np.ndarray]:
    """Return a policy's exact expected revenue, by backward induction, and its action in each state.

    `chances` is a demand in the form of `Pricing.chances`. Without `actions`, the policy is the best one.
    """
    stock = np.arange(env.stock + 1)
    sold = np.minimum(stock[:, None], np.arange(chances.shape[1]))
    revenues, kept = sold @ chances.T * env.prices, stock[:, None] - sold
    shape = env.periods + 1, len(stock)
    values, policy = env.salvage * stock, np.zeros(shape, int) if actions is None else actions.reshape(shape)
    for left in range(1, env.periods + 1):
        action_values = revenues + values[kept] @ chances.T
        if actions is None:
            policy[left] = action_values.argmax(axis=1)
        values = action_values[stock, policy[left]]
    return float(values[-1]), policy.ravel()


def revenues(env: Pricing, policies: Sequence[np.ndarray], chosen_here: bool = True) -> list[Revenue]:
    """Value policies under a fitted demand. They were `chosen_here`, on this fit, or else on other data.

    For the optimism, the best policy for each draw is valued on that draw and on the fit.
    """
    draws = env.demand.draws
    assert draws is not None
    values, optimisms = [], []
    for means, dispersions in zip(draws.means, draws.dispersions, strict=True):
        chances = sales_chances(means, dispersions, env.stock)
        values.append([expected_revenue(env, chances, actions)[0] for actions in policies])
        best, actions = expected_revenue(env, chances)
        optimisms.append(best - expected_revenue(env, env.chances, actions)[0])
    optimism = max(float(np.mean(optimisms)), 0) * chosen_here
    fitted = (expected_revenue(env, env.chances, actions)[0] for actions in policies)
    return [Revenue(*pair, optimism) for pair in zip(fitted, np.transpose(values), strict=True)]


def first_prices(env: Pricing, actions: np.ndarray) -> LeadingCases:
    """Return a policy's prices for the first period, as a report's page shows them."""
    table = policy_frame(env, actions).iloc[: -env.stock - 1 : -1]
    return LeadingCases("The best price in the first period, for each level of stock.", table)


def describe_solution(env: Pricing, solution: Solution, report: Report) -> None:
    """Add the first price to the report of an exact solution, and the interval if demand was fitted."""
    report.details["price"] = price = env.action_names[solution.policy[-1]]
    report.page.cases = lambda: first_prices(env, solution.policy)
    if env.demand.draws is not None:
        (revenue,) = revenues(env, [solution.policy])
        report.metrics |= revenue.scores() if solution.discount == 1 else {}
        report.verdict = (
            f"Solved {solution.mdp.n_states:,} states for the fitted demand. {revenue.sentence()}"
        )
    report.verdict += f" Start at a price of {price:.12g}."
