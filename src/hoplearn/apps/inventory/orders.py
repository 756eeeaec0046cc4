"""Orders for every product as its level of demand moves, and for today's stock."""

import copy
import functools
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Unpack, cast

import numpy as np
import pandas as pd

from hoplearn.apps.inventory.costs import Terms
from hoplearn.apps.inventory.environment import Inventory, tidy
from hoplearn.apps.inventory.problem import Grid
from hoplearn.apps.inventory.sales import Sales
from hoplearn.apps.inventory.simulation import Orders, order_at, polished
from hoplearn.apps.inventory.stock import read_stock
from hoplearn.core.notes import note
from hoplearn.core.wording import shown
from hoplearn.io.options import ReadOptions
from hoplearn.io.tables import TableSource
from hoplearn.rl.agent import Agent, built_in_of
from hoplearn.rl.policies import actions_by_row
from hoplearn.rl.solvers import Solution

# A product has a table for each level of demand, this factor apart. In between, the nearest is scaled.
_LEVEL_RATIO = 1.3


class _Table(NamedTuple):
    """The orders at one level of demand, as days of the cycle x the stock levels of the grid."""

    orders: np.ndarray
    grid: Grid


@dataclass(eq=False)
class Planner:
    """Orders through a history, each from the sales before it.

    Attributes
    ----------
    actions
        An agent's, in each row of the environment's table. They serve the product and the level of demand
        that the environment simulates. Other products and levels are solved by value iteration.
    """

    env: Inventory
    history: Sales
    actions: np.ndarray
    _tables: dict[tuple[int, int], _Table] = field(default_factory=dict)

    @functools.cached_property
    def levels(self) -> np.ndarray:
        """(Periods + 1) x products: the level of demand."""
        return self.env.demand.levels(self.history, [terms.lead_time for terms in self.terms])

    @functools.cached_property
    def terms(self) -> list[Terms]:
        """Each product's costs and limits."""
        return self.env.terms_in(self.history)

    @functools.cached_property
    def days(self) -> np.ndarray:
        """The day of the cycle in each period, and in the next."""
        return self.env.demand.days(self.history)

    def acting(self, actions: np.ndarray) -> "Planner":
        """Return this planner with another agent's actions. What has been solved is shared."""
        other = copy.copy(self)
        other.actions = actions
        return other

    def orders(self, product: int, levels: np.ndarray, days: np.ndarray) -> Orders:
        """Return a product's table at each of some levels of demand, each on its day of the cycle."""
        rungs = self.rungs(product, levels)
        tables = {rung: self._table(product, rung) for rung in np.unique(rungs).tolist()}
        width = max(len(table.grid.levels) for table in tables.values())
        result = Orders(np.zeros((len(levels), width)), np.zeros(len(levels)), np.ones(len(levels)))
        terms = self.terms[product]
        for rung, (orders, grid) in tables.items():
            rows = np.flatnonzero((rungs == rung) & (levels > 0))
            scale = levels[rows] / self._level(product, rung)
            highest = (orders + grid.levels)[orders > 0].max(initial=0)
            if highest + max(grid.unit, terms.unit) > terms.capacity:
                scale[:] = 1  # The capacity decides these orders, and does not move with demand.
            result.orders[rows, : orders.shape[1]] = scale[:, None] * orders[days[rows]]
            result.lowest[rows], result.step[rows] = scale * grid.levels[0], scale * grid.unit
        return result

    def rungs(self, product: int, levels: np.ndarray) -> np.ndarray:
        """Number the table for each of some levels. 0 is the level at the end of the earlier periods."""
        ratios = np.where(levels > 0, levels / self._level(product, 0), 1)
        return np.round(np.log(ratios) / np.log(_LEVEL_RATIO)).astype(int)

    def next_orders(self, product: int, days: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """Return what to order of a product after the history, at some days and inventory positions."""
        season, terms = self.env.season, self.terms[product].for_sales(self.history.by_product[:, product])
        table = self.orders(product, np.full(season, self.levels[-1, product]), np.arange(season))
        return np.array([order_at(table, *row, terms) for row in zip(days, positions, strict=True)])

    def table(self, products: list[int] | None = None) -> pd.DataFrame:
        """Return the next order for each product, day of the cycle and stock."""
        frames, names = [], np.array(self.env.demand.day_names())
        for product in products or range(len(self.history.products)):
            grid = self._table(product, self.rungs(product, self.levels[-1:, product])[0]).grid
            days, rows = np.divmod(np.arange(len(names) * len(grid.levels)), len(grid.levels))
            stock, orders = grid.levels[rows], self.next_orders(product, days, grid.levels[rows])
            columns = {"day": names[days], "stock": stock, "order": orders}
            frames.append(pd.DataFrame({"product": self.history.products[product], **columns}))
        table = pd.concat(frames, ignore_index=True)
        unused = ["product"] * (len(self.history.products) == 1) + ["day"] * (len(names) == 1)
        return table.drop(columns=unused).assign(stock=tidy(table["stock"]), order=tidy(table["order"]))

    def orders_for(self, source: TableSource, **options: Unpack[ReadOptions]) -> pd.DataFrame:
        """Return a table of today's stock, with the order for each row."""
        stock = read_stock(source, self.history, self.env.demand, self.env.terms.backorders, **options)
        orders = np.zeros(len(stock.table))
        for product in np.unique(stock.products[stock.products >= 0]):
            rows = stock.products == product
            orders[rows] = self.next_orders(product, stock.days[rows], stock.positions[rows])
        return stock.table.to_frame().assign(order=tidy(orders))

    def _level(self, product: int, rung: int) -> float:
        last = self.env.demand.earlier_levels[-1]
        return (last[product] if product < len(last) and last[product] else 1.0) * _LEVEL_RATIO**rung

    def _table(self, product: int, rung: int) -> _Table:
        env = self.env
        if (product, rung) == (env.product, 0):
            return _Table(env.unit * env.polished(self.actions).reshape(env.season, -1), env.grid)
        if (product, rung) not in self._tables:
            problem = env.problem_at(product, self._level(product, rung), self.terms[product])
            actions = problem.best_actions(env.discount)
            actions = polished(actions, problem) if env.smooth else actions
            self._tables[product, rung] = _Table(problem.order_size * actions, problem.grid)
        return self._tables[product, rung]


def planner_of(agent: Agent, data: object = None, **reading: Any) -> Planner:
    """Return an agent's planner for the period after its whole history, or after some newer sales."""
    env = built_in_of(agent, Inventory)
    history = env.history if data is None else env.history.updated(env.read(data, **reading))
    return Planner(env, history, cast(np.ndarray, actions_by_row(agent, env)))


def current_orders(agent: Agent, stock: TableSource | None = None, sales: object = None) -> pd.DataFrame:
    """Return today's order for each row of a table of stock or, without one, for every product and stock.

    Parameters
    ----------
    stock
        A file or a DataFrame with the columns ``on_hand``, perhaps ``on_order``, and any product.
    sales
        Those since the agent was trained, or a longer export. The orders follow them.
    """
    planner = planner_of(agent, sales)
    return planner.table() if stock is None else planner.orders_for(stock)


def optimal_orders(env: Inventory, solution: Solution, table: pd.DataFrame) -> pd.DataFrame:
    """Return what ``hoplearn solve`` writes: the solution without zigzags, or a table for all products."""
    planner = Planner(env, env.earlier, solution.policy)
    if not env.terms.is_exact:
        note("With lost sales and this lead time, the values are approximate. Simulation refined the orders.")
    if len(products := env.earlier.products) == 1:
        return table.assign(order=planner.table()["order"])
    note(f"The table has all {len(products):,} products. The value is for {shown(products[env.product])}.")
    return planner.table()
