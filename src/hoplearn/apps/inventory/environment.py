"""Ordering stock of one product, period by period, under uncertain demand."""

import calendar
import copy
import functools
import itertools
import math
from dataclasses import replace
from typing import Any, NamedTuple, Self

import gymnasium as gym
import numpy as np
import pandas as pd

from hoplearn.apps.inventory.demand import DEMAND, cycle_days, demand_distribution, find_season
from hoplearn.core.compiled import lean_kernel
from hoplearn.core.errors import InputError, check_count, check_number
from hoplearn.core.streams import random_below
from hoplearn.envs.defaults import AgentDefaults, TabularConfig
from hoplearn.envs.discretizer import Binning, Discretizer
from hoplearn.envs.histories import HistoryEnv
from hoplearn.envs.kernels import Functions, Outcome
from hoplearn.envs.mdp import MDP
from hoplearn.envs.sampling import draw_discrete
from hoplearn.io.schema import Role, find_columns, first
from hoplearn.io.tables import Column, Table

_USUAL_LEVELS, _MAX_LEVELS = 50, 500


class Costs(NamedTuple):
    """Per unit left over, per unit short, and per order."""

    holding_cost: float
    shortage_cost: float
    order_cost: float


# `data` holds these numbers, then for each day of the cycle the expected cost at each level, then
# either each day's cumulative chances of demand or, in a replay, each period's demand and the next's day.
_UNIT, _OWED, _LEVELS, _SEASON, _CAPACITY, _LEAD, _BACKORDERS = range(7)
_HOLDING, _SHORTAGE, _ORDERING, _N_DEMANDS, _REPLAY_DAY, _REPLAY_STOCK, _TABLES = range(7, 14)
# The state: the day of the cycle, periods played, stock (negative if owed), the inventory position
# (stock plus all on order), the last period's shortage, and the orders under way by period of arrival.
_DAY, _PERIOD, STOCK, _POSITION, SHORT, _UNDER_WAY = range(6)


@lean_kernel
def _level(data: np.ndarray, position: float) -> int:
    return min(max(int(position / data[_UNIT] + data[_OWED] + 0.5), 0), int(data[_LEVELS]) - 1)


@lean_kernel
def _reset(data: np.ndarray, state: np.ndarray, rng: np.ndarray) -> None:
    for field in range(len(state)):
        state[field] = 0
    state[_DAY], state[STOCK] = data[_REPLAY_DAY], data[_REPLAY_STOCK]
    if data[_REPLAY_DAY] < 0:
        state[_DAY] = random_below(rng, int(data[_SEASON]))
        state[STOCK] = (random_below(rng, int(data[_LEVELS])) - data[_OWED]) * data[_UNIT]
    state[_POSITION] = state[STOCK]


@lean_kernel
def _step(data: np.ndarray, state: np.ndarray, action: int, rng: np.ndarray) -> Outcome:
    day, period, lead, levels = int(state[_DAY]), int(state[_PERIOD]), int(data[_LEAD]), int(data[_LEVELS])
    first = _TABLES + int(data[_SEASON]) * levels
    next_day = day + 1 if day + 1 < data[_SEASON] else 0
    if data[_REPLAY_DAY] < 0:
        count = int(data[_N_DEMANDS])
        demand = data[_UNIT] * draw_discrete(data, first + day * count, count, rng)
    else:
        demand, next_day = data[first + 2 * period], int(data[first + 2 * period + 1])
    before = state[_POSITION]
    order = max(min(action * data[_UNIT], data[_CAPACITY] - before), 0)
    stock = state[STOCK] + order * (lead == 0) - demand
    short = max(-stock, 0)
    ordering = data[_ORDERING] * (order > 0)
    cost = ordering + data[_HOLDING] * max(stock, 0) + data[_SHORTAGE] * short
    position = before + order - demand
    lost = max(-data[_OWED] * data[_UNIT] - position, 0) if data[_BACKORDERS] else short
    state[STOCK], state[_POSITION], state[SHORT] = stock + lost, position + lost, short
    if lead > 0:
        state[_UNDER_WAY + period % lead] = order
        state[STOCK] += state[_UNDER_WAY + (period + 1) % lead]
    state[_DAY], state[_PERIOD] = next_day, period + 1
    decisive = before if lead == 1 and not data[_BACKORDERS] else before + order
    return -cost, -ordering - data[_TABLES + day * levels + _level(data, decisive)], False, False


@lean_kernel
def _observe(data: np.ndarray, state: np.ndarray, observation: np.ndarray, mask: np.ndarray) -> None:
    observation[0], observation[1] = state[_DAY], state[_POSITION]
    room = len(mask) - _level(data, state[_POSITION])
    for action in range(len(mask)):
        mask[action] = action < room


@lean_kernel
def _discretize(bins: np.ndarray, observation: np.ndarray) -> int:
    return int(observation[0] * bins[_LEVELS]) + _level(bins, observation[1])


class Inventory(HistoryEnv):
    """Decide each period how much of one product to order. The reward is minus the period's cost.

    The observation is the day of the demand's cycle, and the stock including what is on order.
    Action k orders k units of size ``unit``. Demand is drawn from the earlier part of the history,
    from the same day of the cycle; the later part is kept for back-tests. An episode is 365 periods
    from a random stock. Agents learn from each order's *expected* cost; scores use the true ones.

    Parameters
    ----------
    data
        The demand history: a file, a DataFrame or a sequence. By default a made-up one.
    column
        The column of demands, if the table has several.
    holding_cost, shortage_cost
        For each unit left over, and each unit short, at the end of a period.
    order_cost
        For each order, whatever its size.
    lead_time
        Periods until an order arrives. With 0 it serves the same period's demand.
    capacity
        The most that may be in stock and on order. By default enough not to matter.
    backorders
        Whether unmet demand waits, paying the shortage cost each period, or is lost.
    unit
        The step between orders. By default the smallest that keeps to about 50 stock levels.
    season
        The length of the demand's cycle; 1 for none. By default 5, 6, 7 or 12 if the history shows it.
    test_share
        The later share of the history that training does not see.
    **options
        ``time`` (the column of dates), and options of `hoplearn.read_table`.
    """

    name = "inventory"
    functions = Functions(_reset, _step, _observe, _discretize)
    defaults = AgentDefaults(
        scoring="apps.inventory.benchmark:InventoryBacktest",
        solution_chart="charts.inventory:optimal_orders_chart",
    )
    quantity = DEMAND
    observation_names = ["day", "stock"]
    action_title = "order"
    masked = True
    time_limit = 365
    training_limit = 28

    def __init__(
        self,
        data: Any = None,
        column: Column | None = None,
        holding_cost: float = 1.0,
        shortage_cost: float = 10.0,
        order_cost: float = 20.0,
        lead_time: int = 1,
        capacity: float | None = None,
        backorders: bool = False,
        unit: float | None = None,
        season: int | None = None,
        test_share: float = 0.25,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        self.costs = Costs(holding_cost, shortage_cost, order_cost)
        for name, cost in self.costs._asdict().items():
            check_number(name, cost, at_least=0)
        for name, size in (("capacity", capacity), ("unit", unit)):
            if size is not None:
                check_number(name, size, above=0)
        check_count("lead_time", lead_time, at_least=0, at_most=365)
        if season is not None:
            check_count("season", season, at_most=366)
        data = np.random.default_rng(0).poisson(5, 1_000) if data is None else data
        self._read(data, column, test_share, max(20, season or 0), **options)
        demands = self.earlier.values
        if not demands.any():
            raise InputError(
                f"{self.history.name} is zero in all earlier periods. There is nothing to order."
            )
        self.lead_time, self.backorders = lead_time, bool(backorders)
        self.season = season or find_season(self.earlier)
        self.earlier_days = cycle_days(self.earlier, self.season, self.earlier)
        self.capacity = capacity or self.ample_capacity(demands)
        max_owed = demands.max() if backorders else 0
        self.unit = unit or _round_unit(self.capacity + max_owed, demands)
        self._owed = math.ceil(max_owed / self.unit)
        n_levels = self._owed + int(self.capacity / self.unit + 1e-9) + 1
        if self.unit > self.capacity or n_levels > _MAX_LEVELS:
            raise InputError(
                f"unit must divide the capacity, {self.capacity:g}, into 1 to {_MAX_LEVELS} steps."
            )
        self.levels = ((np.arange(n_levels) - self._owed) * self.unit).round(9)
        # Demand beyond every level has the same effect on the stock, and its cost is counted apart.
        self._chances = demand_distribution(np.minimum(demands / self.unit, n_levels), self.earlier_days)
        self._excess = np.maximum(demands - n_levels * self.unit, 0)
        self._replay: tuple[np.ndarray, int] | None = None
        low, high = np.array([0, self.levels[0]]), np.array([max(self.season - 1, 1), self.capacity])
        space, orders = gym.spaces.Box(low, high, dtype=np.float64), _tidy(self.levels - self.levels[0])
        super().__init__(_UNDER_WAY + lead_time, space, orders.tolist(), render_mode)
        self.recipe |= {**self.costs._asdict(), "lead_time": lead_time, "backorders": backorders}
        self.recipe |= {"capacity": self.capacity, "unit": self.unit, "season": self.season}
        steps = min(max(5_000_000, 1_500 * self.season * n_levels**2), 100_000_000)
        self.defaults = replace(self.defaults, tabular=TabularConfig(steps=steps))

    def ample_capacity(self, demands: np.ndarray) -> float:
        """Return room for the demand over the lead time, a safety stock, and the economic order quantity."""
        mean, periods = demands.mean(), self.lead_time + 1
        batch = math.sqrt(2 * self.costs.order_cost / max(self.costs.holding_cost, 1e-9) * mean)
        cover = periods * mean + 3.5 * demands.std() * math.sqrt(periods)
        room = max(cover + min(batch, 365 * mean), np.quantile(demands, 0.99))
        return float(math.ceil(room)) if room > 1 or (demands % 1 == 0).all() else float(f"{room:.2g}")

    def replay(self, demands: np.ndarray, days: np.ndarray) -> Self:
        """Return this problem with these demands and days, from a stock that covers the lead time."""
        env = copy.copy(self)
        vars(env).pop("data", None)
        env._replay = np.column_stack([demands, np.append(days[1:], (days[-1] + 1) % self.season)]), days[0]
        env.time_limit, env.state = len(demands), self.state.copy()
        return env

    def discretizer(self) -> Discretizer:
        """Return a row for each day of the cycle and each stock level."""
        n_levels = len(self.levels)
        return Discretizer(np.array([self.unit, self._owed, n_levels], float), self.season * n_levels)

    def binning(self, bins: np.ndarray) -> Binning:
        """Return the days, and the points half way between the stock levels."""
        edges = (np.arange(1, bins[_LEVELS]) - 0.5 - bins[_OWED]) * bins[_UNIT]
        return Binning(self.observation_names, [range(self.season), edges])

    def row_observations(self) -> np.ndarray:
        """Return the observation of each row of a Q-table."""
        return np.array([*itertools.product(range(self.season), self.levels)], float)

    def row_masks(self) -> np.ndarray:
        """Return the orders that fit, in each row of a Q-table."""
        return np.tile(np.tri(len(self.levels), dtype=bool)[::-1], (self.season, 1))

    def row_names(self) -> pd.Index:
        """Return the stock levels, under the days of the cycle if there is one."""
        stock = pd.Index(_tidy(self.levels), name="stock")
        if self.season == 1:
            return stock
        days: Any = [f"day {day + 1}" for day in range(self.season)]
        if self.earlier.dates is not None:
            dates = pd.DatetimeIndex(self.earlier.dates)
            for field, words in ((dates.day_of_week, calendar.day_abbr), (dates.month, calendar.month_abbr)):
                found = np.unique([self.earlier_days, field], axis=1)[1]
                if len(found) == len(set(found)) == self.season:
                    days = [words[number] for number in found]
        return pd.MultiIndex.from_product([pd.Index(days, name="day"), stock])

    def observations_in(self, table: Table) -> np.ndarray:
        """Return the observations in a table with the columns and day names of `row_names`."""
        states, choose = self.row_names(), None if table.has_header else first
        at = find_columns(
            table, [Role(name, (), "id", choose=choose) for name in states.names], uses_rest=True
        )
        days = np.zeros(len(table))
        if self.season > 1:
            known = states.unique("day")
            spelled = [text if text[-1:].isdigit() else text[:3] for text in table.text(at["day"])]
            days = known.str.lower().get_indexer(pd.Index(spelled).str.lower())
            if (days < 0).any():
                raise table.error(f"The day must be one of {', '.join(known)}.", int(days.argmin()))
        return np.column_stack([days, table.numbers(at["stock"])])

    def model(self) -> MDP | None:
        """Return the exact model. With lost sales and a lead time above 1, the stock alone is not a state."""
        return self._model if self.backorders or self.lead_time <= 1 else None

    def render(self) -> Any:
        """Return the shelf as a bar of text."""
        stock, coming = self.state[STOCK], self.state[_POSITION] - self.state[STOCK]
        bar = "#" * round(30 * max(stock, 0) / self.capacity) + "." * round(30 * coming / self.capacity)
        return f"period {self._elapsed:>3}  |{bar:<30}|  stock {stock:g}, on order {abs(coming):.6g}"

    @functools.cached_property
    def _model(self) -> MDP:
        n_levels, late = len(self.levels), self.lead_time == 1 and not self.backorders
        level, order = np.nonzero(self.row_masks()[:n_levels])
        day, demand = (part[:, None] for part in np.nonzero(self._chances))
        decisive = level if late else level + order
        following = np.maximum(decisive - demand, 0) + order * late + (day + 1) % self.season * n_levels
        rewards = -self.costs.order_cost * (order > 0) - self._expected_costs()[day, decisive]
        outcomes = (day * n_levels + level, order, following, self._chances[day, demand], rewards)
        return MDP.from_outcomes(outcomes, self.row_names(), self.action_names, time_limit=self.time_limit)

    def _expected_costs(self) -> np.ndarray:
        """Return days x levels: the cost of holding and shortage in the period that a level decides."""
        lead = 0 if self.lead_time == 1 and not self.backorders else self.lead_time
        costs = np.empty((self.season, len(self.levels)))
        for day in range(self.season):
            total, short = np.ones(1), np.zeros(len(self.levels))
            for ahead in range(lead + 1):
                total = np.convolve(total, self._chances[(day + ahead) % self.season])
                left = self.levels[:, None] - self.unit * np.arange(len(total))
                short, short_before = np.maximum(-left, 0) @ total, short
            short += self._excess[self.earlier_days == (day + lead) % self.season].mean()
            charged = short if self.backorders or lead == 0 else short - short_before
            holding = np.maximum(left, 0) @ total
            costs[day] = self.costs.holding_cost * holding + self.costs.shortage_cost * charged
        return costs

    def _lay_out(self) -> np.ndarray:
        demands, first_day = self._replay or (self._chances.cumsum(axis=1), -1)
        cover = min(self.earlier.values.mean() * (self.lead_time + 1), self.capacity)
        sizes = [*self.discretizer().bins, self.season, self.capacity, self.lead_time, self.backorders]
        replay = [self._chances.shape[1], first_day, cover // self.unit * self.unit]
        parts = (sizes, self.costs, replay, self._expected_costs(), demands)
        return np.concatenate(parts, axis=None, dtype=float)


def _round_unit(span: float, demands: np.ndarray) -> float:
    """Return a round step that cuts a span into about the usual number of levels."""
    power = 10.0 ** math.floor(math.log10(span / _USUAL_LEVELS))
    unit = round(math.ceil(span / _USUAL_LEVELS / power) * power, 12)
    return max(unit, 1.0) if span >= 1 and (demands % 1 == 0).all() else unit


def _tidy(quantities: np.ndarray) -> np.ndarray:
    return quantities.astype(int) if (quantities % 1 == 0).all() else quantities.round(9)
