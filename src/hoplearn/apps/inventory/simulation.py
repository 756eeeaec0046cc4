"""Playing orders against true or simulated demand, and improving a table by that."""

import functools
from typing import NamedTuple

import numpy as np

from hoplearn.apps.inventory.costs import Terms
from hoplearn.apps.inventory.problem import Problem
from hoplearn.core.compiled import lean_kernel

#: The columns of what `play` returns.
OUTCOMES = ("cost", "demand", "unmet", "stock", "order")
_COST, _DEMAND, _UNMET, _STOCK, _ORDER = range(5)
_SIMULATED_PERIODS = 4_000


class Orders(NamedTuple):
    """A table for each period: `orders` (periods x points) at the stocks ``lowest + step * point``."""

    orders: np.ndarray
    lowest: np.ndarray
    step: np.ndarray

    @staticmethod
    def up_to(reorder_points: np.ndarray, base_stocks: np.ndarray) -> "Orders":
        """Return the rule "at or below the reorder point, order up to the base stock"."""
        orders = (base_stocks - reorder_points).reshape(-1, 1)
        return Orders(orders, reorder_points.copy(), np.zeros(len(orders)))


@lean_kernel
def order_at(table: Orders, row: int, position: float, terms: Terms) -> float:
    """Return the order at an inventory position, in whole units and within the capacity."""
    orders, below, step = table.orders[row], table.lowest[row] - position, table.step[row]
    if below >= 0:
        order = orders[0] + below * (not step or (terms.backorders and orders[0] > 0))
    elif not step or -below / step >= len(orders) - 1:
        order = 0.0
    else:
        point, fraction = int(-below / step), -below / step % 1
        order = orders[point + (fraction >= 0.5)]
        if orders[point] > 0 and orders[point + 1] > 0:
            order = (1 - fraction) * orders[point] + fraction * orders[point + 1]
    room = max(terms.capacity - position, 0)
    if terms.unit:
        n_units = np.floor(max(order, 0) / terms.unit + 0.5)
        return terms.unit * min(n_units, np.floor(room / terms.unit + 1e-9))
    return min(max(order, 0), room)


def play(table: Orders, demands: np.ndarray, stock: float, terms: Terms) -> np.ndarray:
    """Return periods x `OUTCOMES` for one product. Of the first `stock`, a share is still under way."""
    outcomes = np.empty((len(demands), len(OUTCOMES)))
    play_into(table, demands.copy(), float(stock), terms, outcomes)
    return outcomes


@lean_kernel
def _under_way(position: float, period: int, terms: Terms) -> float:
    """Return how much of the first position is yet to come, had some been ordered in each period."""
    units = position * max(terms.lead_time - 1 - period, 0) / (terms.lead_time + 1)
    return units - units % terms.unit if terms.unit else units


@lean_kernel
def play_into(table: Orders, demands: np.ndarray, stock: float, terms: Terms, outcomes: np.ndarray) -> float:
    """Write the outcomes, and return the total cost. The table's rows repeat if they are fewer."""
    first, total, lead = stock, 0.0, terms.lead_time
    position, stock = first, first - _under_way(first, 0, terms)
    for period in range(len(demands)):
        order, demand = order_at(table, period % len(table.step), position, terms), demands[period]
        outcomes[period, _ORDER] = order
        stock += order * (lead == 0) - demand
        short = max(-stock, 0)
        lost = 0 if terms.backorders else short
        stock, position = stock + lost, position + order - demand + lost
        ordering = terms.order_cost * (order > 0)
        cost = ordering + terms.holding_cost * max(stock, 0) + terms.shortage_cost * short
        if period + 1 < lead:
            stock += _under_way(first, period, terms) - _under_way(first, period + 1, terms)
        elif lead:
            stock += outcomes[period + 1 - lead, _ORDER]
        outcomes[period, _COST], outcomes[period, _DEMAND] = cost, demand
        outcomes[period, _UNMET], outcomes[period, _STOCK] = min(short, demand), max(stock, 0)
        total += cost
    return total


def polished(actions: np.ndarray, problem: Problem) -> np.ndarray:
    """Return days x levels of actions without zigzags, and `_refined` where the model is not exact.

    Near ties leave zigzags in a table. With more stock, this one orders no more, and up to no less.
    """
    actions, rows, case = -np.sort(-actions), np.arange(actions.shape[1]), problem.case
    up_to = np.maximum.accumulate(actions * case + rows, axis=1)
    actions = (up_to - rows) // case * (actions > 0)
    return actions if problem.terms.is_exact else _refined(actions, problem)


def _refined(actions: np.ndarray, problem: Problem) -> np.ndarray:
    """Shift a table, and limit its orders, as far as that lowers their simulated cost.

    With lost sales and a long lead time, the model does not know when each order under way arrives. It
    then keeps too much stock, and answers a run of sales with too large an order (Xin, 2021).
    """
    random, days = np.random.default_rng(0), []
    draws = np.linspace(0, 1, _SIMULATED_PERIODS // len(actions) + 2)[1:-1]
    for sizes, chances in zip(*problem.scenarios, strict=True):
        days.append(random.permutation(np.quantile(sizes, draws, weights=chances, method="inverted_cdf")))
    demands = np.ravel(days, "F")
    # The level is itself an estimate, so it is too high or too low for some time.
    error = min(np.std(days, axis=1).mean() / demands.mean(), 1) / 4 if demands.any() else 0
    demands *= 1 + error * np.sin(np.linspace(0, 20 * np.pi, len(demands)))
    outcomes, rows = np.empty((len(demands), len(OUTCOMES))), np.arange(actions.shape[1])
    lowest, step = (np.full(len(actions), size) for size in (problem.grid.levels[0], problem.grid.unit))

    def changed(shift: int, most: int) -> np.ndarray:
        room = np.minimum(rows[::-1] // problem.case, most)
        return np.minimum(actions.take(rows - shift, axis=1, mode="clip"), room)

    @functools.cache
    def cost(change: tuple[int, int]) -> float:
        table = Orders(changed(*change) * problem.order_size, lowest, step)
        return play_into(table, demands, 0.0, problem.terms, outcomes)

    best = 0, int(actions.max())
    for stride in (4, 3, 2, 1):
        best = min(((best[0] + by * stride, best[1]) for by in (0, -1, 1, -2, 2, -3, -4)), key=cost)
        best = min(((best[0], round(best[1] * by)) for by in (1, 0.85, 0.7, 0.5, 0.3, 1.15)), key=cost)
    return changed(*best)
