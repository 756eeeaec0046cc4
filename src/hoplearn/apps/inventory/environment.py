"""Ordering stock of one product, period by period, under uncertain demand."""

import functools
import itertools
from dataclasses import replace
from typing import Any, TypeVar

import gymnasium as gym
import numpy as np
import pandas as pd

from hoplearn.apps.inventory.costs import COLUMNS, Cost, Terms, by_product, costs_in, settled, terms_of
from hoplearn.apps.inventory.demand import DemandModel, find_season
from hoplearn.apps.inventory.problem import Grid, Problem
from hoplearn.apps.inventory.sales import DEMAND, Sales, read_sales
from hoplearn.apps.inventory.simulation import polished
from hoplearn.core.compiled import lean_kernel
from hoplearn.core.errors import InputError, check_count
from hoplearn.core.streams import random_below
from hoplearn.envs.defaults import AgentDefaults, TabularConfig
from hoplearn.envs.discretizer import Binning, Discretizer
from hoplearn.envs.histories import HistoryEnv
from hoplearn.envs.invoices import PRODUCT
from hoplearn.envs.kernels import Functions, Outcome
from hoplearn.envs.mdp import MDP
from hoplearn.envs.sampling import draw_discrete
from hoplearn.io.schema import read_columns
from hoplearn.io.tables import Column, TableSource

Quantities = TypeVar("Quantities", np.ndarray, pd.Series)
_MAX_POLISHES = 20

# `data` holds these numbers, then for each day of the cycle the expected cost at each level, then
# each day's cumulative chances of demand.
_UNIT, _OWED, _LEVELS, _SEASON, _CAPACITY, _N_DEMANDS, _CASE = range(7)
_HOLDING, _SHORTAGE, _ORDERING, _LEAD, _BACKORDERS, _TABLES = range(7, 13)
# The state: the day of the cycle, periods played, stock (negative if owed), the inventory position
# (stock plus all on order), the last period's shortage, and the orders under way by period of arrival.
_DAY, _PERIOD, _STOCK, _POSITION, _SHORT, _UNDER_WAY = range(6)


@lean_kernel
def _level(data: np.ndarray, position: float) -> int:
    return min(max(int(position / data[_UNIT] + data[_OWED] + 0.5), 0), int(data[_LEVELS]) - 1)


@lean_kernel
def _reset(data: np.ndarray, state: np.ndarray, rng: np.ndarray) -> None:
    for field in range(len(state)):
        state[field] = 0
    state[_DAY] = random_below(rng, int(data[_SEASON]))
    state[_STOCK] = (random_below(rng, int(data[_LEVELS])) - data[_OWED]) * data[_UNIT]
    state[_POSITION] = state[_STOCK]


@lean_kernel
def _step(data: np.ndarray, state: np.ndarray, action: int, rng: np.ndarray) -> Outcome:
    day, period, lead, levels = int(state[_DAY]), int(state[_PERIOD]), int(data[_LEAD]), int(data[_LEVELS])
    first, count = _TABLES + int(data[_SEASON]) * levels, int(data[_N_DEMANDS])
    next_day = day + 1 if day + 1 < data[_SEASON] else 0
    demand = data[_UNIT] * draw_discrete(data, first + day * count, count, rng)
    before = state[_POSITION]
    order = max(min(action * data[_CASE] * data[_UNIT], data[_CAPACITY] - before), 0)
    stock = state[_STOCK] + order * (lead == 0) - demand
    short = max(-stock, 0)
    ordering = data[_ORDERING] * (order > 0)
    cost = ordering + data[_HOLDING] * max(stock, 0) + data[_SHORTAGE] * short
    position = before + order - demand
    lost = max(-data[_OWED] * data[_UNIT] - position, 0) if data[_BACKORDERS] else short
    state[_STOCK], state[_POSITION], state[_SHORT] = stock + lost, position + lost, short
    if lead > 0:
        state[_UNDER_WAY + period % lead] = order
        state[_STOCK] += state[_UNDER_WAY + (period + 1) % lead]
    state[_DAY], state[_PERIOD] = next_day, period + 1
    decisive = before if lead == 1 and not data[_BACKORDERS] else before + order
    return -cost, -ordering - data[_TABLES + day * levels + _level(data, decisive)], False, False


@lean_kernel
def _observe(data: np.ndarray, state: np.ndarray, observation: np.ndarray, mask: np.ndarray) -> None:
    observation[0], observation[1] = state[_DAY], state[_POSITION]
    room = data[_LEVELS] - _level(data, state[_POSITION])
    for action in range(len(mask)):
        mask[action] = action * data[_CASE] < room


@lean_kernel
def _discretize(bins: np.ndarray, observation: np.ndarray) -> int:
    return int(observation[0] * bins[_LEVELS]) + _level(bins, observation[1])


class Inventory(HistoryEnv):
    """Decide each period how much of one product to order. The reward is minus the period's cost.

    The observation is the day of the demand's cycle, and the stock including what is on order.
    Action k orders k units of size ``unit``. Demand is drawn from a model of the earlier part of the
    history, at the level that it had reached; the later part is kept for back-tests. An episode is 365
    periods from a random stock. Agents learn from each order's *expected* cost; scores use the true ones.

    Each cost and limit is a number, or a dict by product. One that is not given is read from its column
    in the sales, if there is one.

    Parameters
    ----------
    data
        The sales: a file, a DataFrame or a sequence, of invoice lines or periods. By default made-up ones.
    column
        The column of quantities, if the table has several.
    holding_cost, shortage_cost
        For each unit left over, and each unit short, at the end of a period. By default 1 and 10.
    order_cost
        For each order, whatever its size. By default 20.
    lead_time
        Periods until an order arrives. With 0 it serves the same period's demand. By default 1.
    capacity
        The most that may be in stock and on order. By default enough not to matter.
    backorders
        Whether unmet demand waits, paying the shortage cost each period, or is lost.
    unit
        The step between orders, such as the size of a case.
    season
        The length of the demand's cycle; 1 for none. By default a week or a year, if that forecasts better.
    test_share
        The later share of the history that training does not see.
    product
        The only product to plan. By default the orders cover all, and the best seller is simulated.
    drift
        Whether the level of demand follows the sales. If not, it is the mean of the earlier part.
    smooth
        Whether to remove zigzags from a policy's table of orders before it is used.
    fitted
        The cycle and the stock levels that were found in this history, as a saved agent keeps them.
    costs
        A table with a row for each product, and columns such as ``lead_time`` and ``holding_cost``.
        Its values come before any others.
    **options
        ``time`` and ``product_column`` (the columns of dates and products), ``period`` ("day", "week" or
        "month"), and options of `hoplearn.read_table`.
    """

    name = "inventory"
    functions = Functions(_reset, _step, _observe, _discretize)
    defaults = AgentDefaults(
        scoring="apps.inventory.benchmark:InventoryBacktest",
        solver_options={"test_share": 0},
        solution_table="apps.inventory.orders:optimal_orders",
        solution_chart="charts.inventory:optimal_orders_chart",
    )
    quantity = DEMAND
    fitted_options = ("fitted",)
    reader_options = (*HistoryEnv.reader_options, "product_column", "period")
    observation_names = ["day", "stock"]
    action_title = "order"
    masked = True
    time_limit = 365
    training_limit = 28

    history: Sales
    earlier: Sales

    def __init__(
        self,
        data: Any = None,
        column: Column | None = None,
        holding_cost: Cost = None,
        shortage_cost: Cost = None,
        order_cost: Cost = None,
        lead_time: Cost = None,
        capacity: Cost = None,
        backorders: bool = False,
        unit: Cost = None,
        season: int | None = None,
        test_share: float = 0.25,
        render_mode: str | None = None,
        product: str | None = None,
        drift: bool = True,
        smooth: bool = True,
        fitted: dict[str, Any] | None = None,
        costs: TableSource | None = None,
        **options: Any,
    ) -> None:
        if season is not None:
            check_count("season", season, at_most=366)
        given = holding_cost, shortage_cost, order_cost, lead_time, capacity, unit
        stated: dict[str, Cost] = dict(zip(COLUMNS, given, strict=True))
        stated = {name: cost for name, cost in stated.items() if cost is not None}
        unstated = [role for name, role in COLUMNS.items() if name not in stated]
        data = np.random.default_rng(0).poisson(5, 1_000) if data is None else data
        self._chosen = product
        self._read(data, column, test_share, max(20, season or 0), cost_roles=unstated, **options)
        stated, products = {**self.history.costs, **stated}, self.history.products
        if costs is not None:
            columns = read_columns(costs, [PRODUCT, *COLUMNS.values()], remembered=self.history.columns)
            for name, listed in costs_in(columns, self.history.period).items():
                stated[name] = by_product(stated.get(name), products) | listed
        self.recipe |= settled(stated, products) | {"backorders": backorders}
        if not self.earlier.values.any():
            raise InputError(
                f"{self.history.name} is zero in all earlier periods. There is nothing to order."
            )
        self.product, self.smooth = int(self.earlier.by_product.sum(0).argmax()), bool(smooth)
        self.season = season or (fitted["season"] if fitted else find_season(self.earlier))
        terms = self.terms_in(self.history)
        self.terms = terms[self.product]
        self.demand = DemandModel(self.earlier, self.season, bool(drift), [one.lead_time for one in terms])
        problem = self.problem_at(self.product, self.demand.earlier_levels[-1, self.product], self.terms)
        #: The decision process that is simulated.
        self.problem = replace(problem, grid=Grid(*fitted["grid"])) if fitted else problem
        self.grid = grid = self.problem.grid
        self.capacity, self.levels = grid.capacity, grid.levels
        self.unit, self._case = self.problem.order_size, self.problem.case
        low, high = np.array([0, self.levels[0]]), np.array([max(self.season - 1, 1), self.capacity])
        space = gym.spaces.Box(low, high, dtype=np.float64)
        orders = tidy(self.levels - self.levels[0])[:: self._case]
        super().__init__(_UNDER_WAY + self.terms.lead_time, space, orders.tolist(), render_mode)
        self.recipe |= {"season": season, "product": product, "drift": drift, "smooth": smooth}
        self.recipe["fitted"] = {"season": self.season, "grid": list(grid)}
        steps = min(max(5_000_000, 1_500 * self.season * len(self.levels) ** 2), 100_000_000)
        self.defaults = replace(self.defaults, tabular=TabularConfig(steps, solve=True, adjust=self.polished))

    def read(self, source: Any, column: Column | None = None, **options: Any) -> Sales:
        """Return the sales in a file. A later one is read like the environment's own, with its open days."""
        if not hasattr(self, "history"):
            return read_sales(source, column, **options).only(self._chosen)
        own = self.history
        options["remembered"] = {**own.columns, **options.get("remembered", {})}
        later = read_sales(source, column, usual_period=own.period, **options).only(self._chosen)
        if len(own.products) > 1 and list(later.products) == [""]:
            raise InputError("This agent orders many products. Name their column with --product-column.")
        if own.period == later.period == "day" and later.first_test is None:
            later = later[(later.values > 0) | later.labels().day_of_week.isin(own.labels().day_of_week)]
        return later

    def problem_at(self, product: int, level: float, terms: Terms) -> Problem:
        """Return the decision process of any product, at any level of demand."""
        scenarios = self.demand.scenarios(product, level)
        is_whole = not (self.earlier.by_product[:, product : product + 1] % 1).any()
        return Problem(scenarios, terms, Grid.around(scenarios, terms, is_whole))

    def terms_in(self, history: Sales) -> list[Terms]:
        """Return the costs and limits of each product of a history."""
        return [terms_of(self.recipe, product) for product in history.products]

    def polished(self, actions: np.ndarray) -> np.ndarray:
        """Return the action for each row as it is used. Polishing the result again changes nothing."""
        for _ in range(_MAX_POLISHES * self.smooth):
            before, actions = actions, polished(actions.reshape(self.season, -1), self.problem).ravel()
            if np.array_equal(before, actions):
                break
        return actions

    def discretizer(self) -> Discretizer:
        """Return a row for each day of the cycle and each stock level."""
        bins = np.array([self.grid.unit, self.grid.owed, len(self.levels)], float)
        return Discretizer(bins, self.season * len(self.levels))

    def binning(self, bins: np.ndarray) -> Binning:
        """Return the days, and the points half way between the stock levels."""
        edges = (np.arange(1, bins[_LEVELS]) - 0.5 - bins[_OWED]) * bins[_UNIT]
        return Binning(self.observation_names, [range(self.season), edges])

    def row_observations(self) -> np.ndarray:
        """Return the observation of each row of a Q-table."""
        return np.array([*itertools.product(range(self.season), self.levels)], float)

    def row_masks(self) -> np.ndarray:
        """Return the orders that fit, in each row of a Q-table."""
        return np.tile(np.tri(len(self.levels), dtype=bool)[::-1, :: self._case], (self.season, 1))

    def row_names(self) -> pd.Index:
        """Return the stock levels, under the days of the cycle if there is one."""
        stock = pd.Index(tidy(self.levels), name="stock")
        days = pd.Index(self.demand.day_names(), name="day")
        return stock if self.season == 1 else pd.MultiIndex.from_product([days, stock])

    def model(self) -> MDP:
        """Return the fitted model. With lost sales and a lead time above 1, it is an approximation."""
        return self._model

    def render(self) -> Any:
        """Return the shelf as a bar of text."""
        stock, coming = self.state[_STOCK], self.state[_POSITION] - self.state[_STOCK]
        bar = "#" * round(30 * max(stock, 0) / self.capacity) + "." * round(30 * coming / self.capacity)
        return f"period {self._elapsed:>3}  |{bar:<30}|  stock {stock:g}, on order {abs(coming):.6g}"

    @functools.cached_property
    def _model(self) -> MDP:
        n_levels, late, chances = len(self.levels), self.problem.arrives_late, self.problem.chances
        level, action = np.nonzero(self.row_masks()[:n_levels])
        order = action * self._case
        day, demand = (part[:, None] for part in np.nonzero(chances))
        decisive = level if late else level + order
        following = np.maximum(decisive - demand, 0) + order * late + (day + 1) % self.season * n_levels
        rewards = -self.terms.order_cost * (order > 0) - self.problem.costs[day, decisive]
        outcomes = (day * n_levels + level, action, following, chances[day, demand], rewards)
        return MDP.from_outcomes(outcomes, self.row_names(), self.action_names, time_limit=self.time_limit)

    def _lay_out(self) -> np.ndarray:
        chances = self.problem.chances
        sizes = [*self.discretizer().bins, self.season, self.capacity, chances.shape[1], self._case]
        parts = (sizes, self.terms[:5], self.problem.costs, chances.cumsum(axis=1))
        return np.concatenate(parts, axis=None, dtype=float)


def tidy(quantities: Quantities) -> Quantities:
    """Return quantities as integers if they are whole, and otherwise without rounding errors."""
    return quantities.astype(int) if (quantities % 1 == 0).all() else quantities.round(9)
