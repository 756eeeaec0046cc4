"""Setting prices to sell a fixed stock before a deadline."""

import copy
import functools
from dataclasses import replace
from typing import Any, Self

import gymnasium as gym
import numpy as np
import pandas as pd
import scipy.sparse as sp

from hoplearn.apps.pricing.demand import fitted_demand, given_demand, sales_chances
from hoplearn.apps.pricing.sales import Sales, read_sales
from hoplearn.core.compiled import lean_kernel
from hoplearn.core.errors import InputError, check_count, check_number
from hoplearn.core.memory import require_memory
from hoplearn.core.streams import random_below
from hoplearn.envs.base import CompiledEnv
from hoplearn.envs.defaults import AgentDefaults, TabularConfig
from hoplearn.envs.kernels import Functions, Outcome
from hoplearn.envs.mdp import MDP
from hoplearn.envs.sampling import draw_discrete
from hoplearn.io.schema import Names

_EXAMPLE_CURVE = {price: 12 * 0.85**price for price in range(5, 21)}
_NEGLIGIBLE = 1e-9

# `data` holds these numbers, then for each price a block: the price, the cumulative chances of
# each demand, and the expected sales from each stock up to the largest demand. It ends with the
# approximate marginal value of a unit in each state, last state first.
_PERIODS, _STOCK, _SALVAGE, _N_DEMANDS, _EXPLORING_STARTS, _BLOCKS = range(6)


@lean_kernel
def _reset(data: np.ndarray, state: np.ndarray, rng: np.ndarray) -> None:
    state[0], state[1] = data[_PERIODS], data[_STOCK]
    if data[_EXPLORING_STARTS] and random_below(rng, 4):
        state[0], state[1] = 1 + random_below(rng, int(state[0])), 1 + random_below(rng, int(state[1]))


@lean_kernel
def _step(data: np.ndarray, state: np.ndarray, action: int, rng: np.ndarray) -> Outcome:
    count, stock = int(data[_N_DEMANDS]), state[1]
    block = _BLOCKS + action * (1 + 2 * count)
    sold = min(draw_discrete(data, block + 1, count, rng), stock)
    expected = data[block + 1 + count + min(int(stock), count - 1)]
    state[0], state[1] = state[0] - 1, stock - sold
    price, salvage = data[block], data[_SALVAGE] * (state[0] == 0)
    revenue = price * sold + salvage * (stock - sold)
    # A control variate: it has mean zero, and cancels the noise that sales put into the next state's value.
    marginal_value = data[len(data) - 1 - int(state[0] * (data[_STOCK] + 1) + stock - expected)]
    shaped_reward = price * expected + salvage * (stock - expected) + (sold - expected) * marginal_value
    return revenue, shaped_reward, state[0] == 0 or state[1] == 0, False


@lean_kernel
def _observe(data: np.ndarray, state: np.ndarray, observation: np.ndarray, mask: np.ndarray) -> None:
    observation[0], observation[1] = state[0], state[1]


@lean_kernel
def _discretize(bins: np.ndarray, observation: np.ndarray) -> int:
    return int(observation[0] * bins[2] + observation[1])


class Pricing(CompiledEnv):
    """Choose a price each period until the stock or the time runs out. The reward is the revenue.

    The observation is the periods left and the stock left; action k asks the k-th lowest price.
    Sales in a period are Poisson around a given curve, and vary around a fitted one as past sales did.
    Agents learn from each price's *expected* revenue, with a control variate for the noise in sales;
    scores use the true one.

    Parameters
    ----------
    data
        A table of price and sales to fit the curve to: a row per period, or invoice lines with dates.
    curve
        Instead of a table: a dict from prices to mean sales per period, or a function of the price.
        With neither, the curve is a made-up one.
    stock, periods
        What there is to sell, and for how long.
    prices
        The prices to choose from. By default those of the curve, or up to 20 of the table's.
    salvage
        What each unsold unit is worth at the end.
    **options
        The columns ``price_column``, ``column`` (of sales), ``time`` and ``product_column``; the
        ``product`` to price; the ``period`` to sum by; and options of `hoplearn.read_table`.
    """

    name = "pricing"
    functions = Functions(_reset, _step, _observe, _discretize)
    defaults = AgentDefaults(
        scoring="apps.pricing.benchmark:PricingBenchmark",
        scoring_episodes=2_000,
        solution_chart="charts.pricing:optimal_prices_chart",
        solution_report="apps.pricing.revenue:describe_solution",
    )
    fitted_options = ("curve",)
    observation_names = ["periods_left", "stock"]
    reader_options = (
        *("price_column", "column", "time", "product_column", "remembered"),
        *("product", "period", "keep_wild"),
    )
    action_title = "price"
    discount = 1.0
    score_name = "revenue"

    def __init__(
        self,
        data: Any = None,
        curve: Any = None,
        stock: int = 40,
        periods: int = 20,
        prices: Any = None,
        salvage: float = 0.0,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        check_count("stock", stock, at_most=1_000_000)
        check_count("periods", periods, at_most=10_000)
        check_number("salvage", salvage)
        if data is not None and curve is not None:
            raise InputError("Give either a table of price and sales (data) or a curve, not both.")
        self.columns: Names
        sales, self.columns = (Sales.saved_as(curve), {}) if data is None else read_sales(data, **options)
        if sales is None:
            self.demand = given_demand(_EXAMPLE_CURVE if curve is None else curve, prices)
        else:
            self.demand = fitted_demand(sales, prices)
        self.prices, self.means = self.demand.prices, self.demand.means
        if not self.means.any():
            raise InputError("Demand is zero at every price. There is nothing to sell.")
        self.stock, self.periods, self.salvage = stock, periods, salvage
        #: Prices x demands: the chance of each demand in a period.
        self.chances = sales_chances(self.means, self.demand.dispersions, stock)
        space = gym.spaces.MultiDiscrete([periods + 1, stock + 1])
        super().__init__(2, space, [float(f"{price:.12g}") for price in self.prices], render_mode)
        points = dict(zip(self.prices.tolist(), self.means.tolist(), strict=True))
        self.recipe = {"curve": points if sales is None else sales._asdict(), "prices": self.prices}
        self.recipe |= {"stock": stock, "periods": periods, "salvage": salvage}
        self.recipe |= {name: options[name] for name in ("product", "period") if name in options}
        steps = min(max(10_000_000, 200 * periods * stock * len(self.prices)), 300_000_000)
        self.training_limit = periods
        self.defaults = replace(
            self.defaults, tabular=TabularConfig(steps, step_size_decay=20, backward=True)
        )

    def for_training(self) -> Self:
        """Return the problem with exploring starts, so that the whole table is learned."""
        env = copy.copy(self)
        env.data = self.data.copy()
        env.data[_EXPLORING_STARTS] = True
        return env

    def row_observations(self) -> np.ndarray:
        """Return the observation of each row of a Q-table."""
        return np.indices((self.periods + 1, self.stock + 1)).reshape(2, -1).T

    def row_names(self) -> pd.Index:
        """Return the periods left and the stock of each row."""
        return pd.MultiIndex.from_arrays(self.row_observations().T, names=self.observation_names)

    def model(self) -> MDP:
        """Return the exact model."""
        return self._model

    def render(self) -> Any:
        """Return the stock as a bar of text."""
        bar = "#" * round(30 * self.state[1] / self.stock)
        return f"{self.state[0]:>4g} periods left  |{bar:<30}|  stock {self.state[1]:g}"

    @functools.cached_property
    def _model(self) -> MDP:
        at_least = self.chances[:, ::-1].cumsum(axis=1)[:, ::-1]
        price, sold = np.nonzero(at_least > _NEGLIGIBLE)
        levels, job = self.stock + 1, f"Pricing {self.stock:,} units over {self.periods:,} periods"
        require_memory(60 * self.periods * int(np.sum(levels - sold)), job, "Count the stock in larger lots.")
        # One period leads from a stock and a price to a stock. All demands that empty it are one outcome.
        stock, outcome = np.nonzero(np.arange(levels)[:, None] >= sold)
        price, sold = price[outcome], sold[outcome]
        chances = np.where(sold == stock, at_least[price, sold], self.chances[price, sold])
        period = sp.csr_array((chances, (stock * self.n_actions + price, stock - sold)))
        kept = (period @ np.arange(levels)).reshape(levels, -1)
        rewards = np.tile(self.prices * (np.arange(levels)[:, None] - kept), (self.periods + 1, 1, 1))
        rewards[1] += self.salvage * kept
        shape = period.shape[0], (self.periods + 1) * levels
        shifts = levels * np.maximum(np.arange(self.periods + 1) - 1, 0)
        blocks = [
            sp.csr_array((period.data, period.indices + int(by), period.indptr), shape) for by in shifts
        ]
        is_over = self.row_observations().min(axis=1) == 0
        return MDP(
            sp.vstack(blocks),
            rewards.reshape(len(is_over), -1),
            mask=np.tile(~is_over[:, None], self.n_actions),
            states=self.row_names(),
            actions=self.action_names,
            terminal=is_over,
            start=(self.periods, self.stock),
            discount=1.0,
        )

    def _lay_out(self) -> np.ndarray:
        cumulative = self.chances.cumsum(axis=1)
        expected_sales = np.cumsum(1 - cumulative, axis=1) - (1 - cumulative)
        header = [self.periods, self.stock, self.salvage, cumulative.shape[1], False]
        blocks = np.column_stack([self.prices, cumulative, expected_sales])
        return np.concatenate([header, blocks, self._marginal_values()[::-1]], axis=None)

    def _marginal_values(self) -> np.ndarray:
        """Return each state's bid price: the cost per unit at which certain demand would just sell out."""
        values = np.linspace(self.prices[-1], min(self.salvage, self.prices[-1]), 100)
        rates = self.means[((self.prices - values[:, None]) * self.means).argmax(axis=1)]
        left, stock = self.row_observations().T
        return np.interp(stock / np.maximum(left, 1), np.maximum.accumulate(rates), values) * (left > 0)
