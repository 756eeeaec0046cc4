"""Ordering one product at one level of demand, as a Markov decision process over its stock."""

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hoplearn.apps.inventory.costs import Terms
from hoplearn.apps.inventory.demand import Scenarios
from hoplearn.core.compiled import lean_kernel

# Steady demand needs steps that are small beside its spread, and so more stock levels than usual.
_USUAL_LEVELS, _FINE_LEVELS, _STEPS_PER_DEVIATION = 50, 200, 3
_MAX_PERIODS, _PERIODS_PER_CHECK = 480, 12


class Grid(NamedTuple):
    """Stock levels, `unit` apart: `owed` of them below 0, and then up to `capacity`."""

    capacity: float
    unit: float
    owed: int

    @property
    def levels(self) -> np.ndarray:
        """The stock, with what is on order, in each row of a table."""
        return (np.arange(-self.owed, int(self.capacity / self.unit + 1e-9) + 1) * self.unit).round(9)

    @staticmethod
    def around(scenarios: Scenarios, terms: Terms, is_whole: bool) -> "Grid":
        """Return room for the demand over the lead time, a safety stock, and the economic order quantity."""
        chances, periods = scenarios.chances, terms.lead_time + 1
        means = np.sum(scenarios.demands * chances, 1, keepdims=True)
        highest = np.quantile(scenarios.demands, 0.999, weights=chances, method="inverted_cdf")
        capped = np.minimum(scenarios.demands, max(highest, means.max()))
        variances = np.sum(np.square(capped - means) * chances, 1)
        busiest = np.convolve(np.resize(means, len(means) + periods - 1), np.ones(periods), "valid").max()
        batch = math.sqrt(2 * terms.order_cost / max(terms.holding_cost, 1e-9) * means.mean())
        room = busiest + 3.5 * math.sqrt(periods * variances.mean()) + min(batch, 365 * means.mean())
        room = max(room, np.quantile(scenarios.demands, 0.99, weights=chances, method="inverted_cdf"))
        room = math.ceil(room) if room > 1 or is_whole else float(f"{room:.2g}")
        if terms.capacity < math.inf:
            room = min(terms.capacity, max(2 * room, _USUAL_LEVELS * is_whole))
        room, owed = min(room + terms.unit, terms.capacity), highest * terms.backorders
        fine = math.sqrt(variances.mean()) / _STEPS_PER_DEVIATION
        unit = max((room + owed) / _FINE_LEVELS, min((room + owed) / _USUAL_LEVELS, fine))
        power = 10.0 ** math.floor(math.log10(unit))
        unit = max(round(round(unit / power) * power, 12), float(is_whole and room >= 1))
        if terms.unit > unit:  # A case is a whole number of steps, or a step a whole number of cases.
            counts = range(1, int(terms.unit / unit) + 1)
            unit = terms.unit / max(k for k in counts if k == 1 or not (is_whole and terms.unit % k))
        elif terms.unit:
            unit = terms.unit * round(unit / terms.unit)
        return Grid(float(room), float(unit), math.ceil(owed / unit))


@dataclass(frozen=True, eq=False)
class Problem:
    """A state is a day of the cycle and a level of the grid. Action k orders k steps of it, or k cases."""

    scenarios: Scenarios
    terms: Terms
    grid: Grid

    @property
    def case(self) -> int:
        """How many levels apart the sizes of orders are."""
        return max(round(self.terms.unit / self.grid.unit), 1)

    @property
    def order_size(self) -> float:
        """What action 1 orders."""
        return self.grid.unit * self.case

    @property
    def arrives_late(self) -> bool:
        """Whether sales are lost and an order arrives after one period. The position is then the stock."""
        return self.terms.lead_time == 1 and not self.terms.backorders

    @functools.cached_property
    def chances(self) -> np.ndarray:
        """Days x whole units of demand. A fraction is shared out, keeping the mean."""
        # Demand beyond every level has the same effect on the stock, and its cost is counted apart.
        units = np.minimum(self.scenarios.demands / self.grid.unit, len(self.grid.levels)).round(9)
        lower, shares = units.astype(int), self.scenarios.chances
        width = lower.max() + 2
        cells = (lower + width * np.arange(len(units))[:, None]).ravel()
        upper = (shares * (units - lower)).ravel()
        size = width * len(units)
        counts = np.bincount(cells, shares.ravel() - upper, size) + np.bincount(cells + 1, upper, size)
        return counts.reshape(-1, width)

    @functools.cached_property
    def costs(self) -> np.ndarray:
        """Days x levels: the expected cost of holding and shortage in the period that a level decides."""
        terms, levels, season = self.terms, self.grid.levels, len(self.chances)
        lead, means = 0 if self.arrives_late else terms.lead_time, np.sum(np.multiply(*self.scenarios), 1)
        costs = np.empty((season, len(levels)))
        for day in range(season):
            total, mean, short = np.eye(1, len(levels))[0], 0.0, np.zeros(len(levels))
            for ahead in (day + np.arange(lead + 1)) % season:
                total, mean = np.convolve(total, self.chances[ahead])[: len(levels)], mean + means[ahead]
                left = self.grid.unit * np.append(np.zeros(self.grid.owed + 1), total.cumsum().cumsum())
                short, short_before = left[: len(levels)] + mean - levels, short
            charged = short if terms.backorders else short - short_before
            costs[day] = terms.holding_cost * left[: len(levels)] + terms.shortage_cost * charged
        return costs

    def best_actions(self, discount: float) -> np.ndarray:
        """Return days x levels: the optimal actions, by value iteration.

        `hoplearn.solve` gives the same orders, but first lists every outcome, which is too slow for thousands
        of problems.
        """
        actions, values = np.zeros(self.costs.shape, int), np.zeros((3, self.costs.shape[1]))
        tolerance = 1e-4 * np.ptp(self.costs) / len(values[0])
        rules = self.terms.order_cost, self.case, self.arrives_late, discount
        for _ in range(_MAX_PERIODS // _PERIODS_PER_CHECK):
            before = values[0].copy()
            _value_iteration(self.chances, self.costs, *rules, values, actions)
            if np.ptp(values[0] - before) <= tolerance:
                break
        return actions // self.case


@lean_kernel(fastmath=True)
def _value_iteration(
    chances: np.ndarray,
    costs: np.ndarray,
    order_cost: float,
    case: int,
    arrives_late: bool,
    discount: float,
    memory: np.ndarray,
    actions: np.ndarray,
) -> None:
    """Go back through some whole cycles. The first row of `memory` has the values of the first day."""
    (season, n_levels), values, following, totals = costs.shape, memory[0], memory[1], memory[2]
    for period in range(season * (_PERIODS_PER_CHECK // season + 1) - 1, -1, -1):
        day = period % season
        for level in range(n_levels):
            following[level] = discount * values[level]
        for level in range(n_levels - 1, -1, -1):
            # Unless an order arrives late, its total is that of not ordering at a higher level.
            own, n_orders = totals[level:], n_levels - level if arrives_late else 1
            for order in range(n_orders):
                own[order] = costs[day, level]
            for demand in range(chances.shape[1]):
                chance, after = chances[day, demand], following[max(level - demand, 0) :]
                for order in range(n_orders if chance > 0 else 0):
                    own[order] += chance * after[order]
            actions[day, level], values[level] = 0, own[0]
            for order in range(case, n_levels - level, case):
                if (own[order] + order_cost) * (1 + 1e-12) < values[level]:
                    actions[day, level], values[level] = order, own[order] + order_cost
