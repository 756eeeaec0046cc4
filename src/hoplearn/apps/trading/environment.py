"""Holding one asset, or not, along its price history."""

import copy
import itertools
from dataclasses import replace
from typing import Any, Self

import gymnasium as gym
import numpy as np
import pandas as pd

from hoplearn.core.compiled import lean_kernel
from hoplearn.core.errors import check_count, check_number
from hoplearn.envs.defaults import AgentDefaults, TabularConfig
from hoplearn.envs.discretizer import Discretizer, discretize, from_fields
from hoplearn.envs.histories import History, HistoryEnv, Quantity
from hoplearn.envs.kernels import Functions, Outcome
from hoplearn.envs.slips import check_jumps
from hoplearn.io.schema import Role
from hoplearn.io.tables import Column

# Only adjusted prices allow for splits and dividends, so they come first.
_ADJUSTED = ("adj close", "adjusted close")
_NAMES = (*_ADJUSTED, "close", "close/last", "closing price", "last", "price", "schlusskurs")
_ROLE = Role("asset_price", _NAMES, "number", option="--column")
PRICE = Quantity("price", _ROLE, allows_zero=False, check=check_jumps)
#: The periods over which returns are observed. The longest is also the wait before the first trade.
WINDOWS = (1, 5, 20)
# A third of normal returns lie below minus this many deviations, and a third above it.
_TERCILE, _CLIP, _VOLATILITY_SPAN = 0.43, 10.0, 60
_VALIDATION_SHARE = 0.2

# `data` holds these numbers, then a row for each period: the price and the scaled returns.
_FEE, _DELAY, _ROWS = range(3)
_WIDTH = 1 + len(WINDOWS)
_PERIOD, POSITION, _SHARES, _CASH, EQUITY = range(5)


@lean_kernel
def _reset(data: np.ndarray, state: np.ndarray, rng: np.ndarray) -> None:
    state[_PERIOD], state[POSITION], state[_SHARES], state[_CASH], state[EQUITY] = 0, 0, 0, 1, 1


@lean_kernel
def _step(data: np.ndarray, state: np.ndarray, action: int, rng: np.ndarray) -> Outcome:
    now = _ROWS + _WIDTH * int(state[_PERIOD])
    fill, target = now + _WIDTH * int(data[_DELAY]), float(action if action < 2 else -1)
    change, fee = abs(target - state[POSITION]), data[_FEE]
    if change:  # Close what is held, then put all the money, less the fee, into the new position.
        cash = state[_CASH] + (state[_SHARES] - fee * abs(state[_SHARES])) * data[fill]
        stake = max(cash, 0) * abs(target) / (1 + fee)
        state[_SHARES], state[_CASH] = target * stake / data[fill], cash - (target + fee) * stake
    equity = state[_CASH] + state[_SHARES] * data[now + _WIDTH]
    reward = equity - state[EQUITY]
    state[_PERIOD], state[POSITION], state[EQUITY] = state[_PERIOD] + 1, target, equity
    # An agent learns from what this order itself goes on to earn, in percent, whatever the equity.
    earned = data[fill + _WIDTH] / data[fill] - 1 if fill + _WIDTH < len(data) else 0.0
    return reward, 100 * (target * earned - fee * change), equity <= 0, now + 2 * _WIDTH >= len(data)


@lean_kernel
def _observe(data: np.ndarray, state: np.ndarray, observation: np.ndarray, mask: np.ndarray) -> None:
    for field in range(_WIDTH - 1):
        observation[field] = data[_ROWS + _WIDTH * int(state[_PERIOD]) + 1 + field]
    observation[_WIDTH - 1] = state[POSITION]


class Trading(HistoryEnv):
    """Be flat (action 0), long (1) or, by option, short (2) with all of an equity that starts at 1.

    The observation is the return over the last 1, 5 and 20 periods, in units of the volatility up
    to then, and the position. An order fills at the *next* price. The reward is the change in
    equity, net of fees; ``info["equity"]`` has the total.

    An episode runs once through the first four fifths of the history's earlier part. The last fifth
    validates, and the later part is kept for back-tests. Tables see each return as falling, flat or rising.

    Parameters
    ----------
    data
        The prices: a file, a DataFrame or a sequence. Without dates, oldest first. By default a
        random walk.
    column
        By default the adjusted close if there is one, or else the close or the price.
    fee
        The share of each trade's value that it costs.
    short
        Whether to allow short positions. Borrowing is taken to be free.
    delay
        With 0, an order fills at the very price that was just observed, which no real order does.
    test_share
        The later share of the history that training does not see.
    **options
        ``time`` (the column of dates), and options of `hoplearn.read_table`.
    """

    name = "trading"
    functions = Functions(_reset, _step, _observe, discretize)
    defaults = AgentDefaults(tie_break_action=0, scoring="apps.trading.benchmark:TradingBacktest")
    quantity = PRICE
    warm_up = max(WINDOWS) + 1
    observation_names = [*(f"return_{window}" for window in WINDOWS), "position"]
    discount = 0.9

    def __init__(
        self,
        data: Any = None,
        column: Column | None = None,
        fee: float = 0.001,
        short: bool = False,
        delay: int = 1,
        test_share: float = 0.25,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        check_number("fee", fee, at_least=0, below=1)
        check_count("delay", delay, at_least=0, at_most=1)
        if data is None:
            data = 100 * np.exp(np.random.default_rng(0).normal(0, 0.01, 2_000).cumsum())
        self._read(data, column, test_share, 2 * max(WINDOWS), **options)
        n_train = len(self.earlier) - round(_VALIDATION_SHARE * len(self.earlier))
        self._validation = slice(n_train - 1, len(self.earlier))
        self.fee, self.delay = fee, delay
        high = np.array([*[_CLIP] * len(WINDOWS), 1])
        space = gym.spaces.Box(-high, high, dtype=np.float64)
        super().__init__(5, space, ["flat", "long", "short"] if short else ["flat", "long"], render_mode)
        self._run_through(self.history, slice(max(WINDOWS), n_train))
        self.recipe |= {"fee": fee, "short": short, "delay": delay}
        tabular = TabularConfig(max(2_000_000, 100 * n_train), epsilon=1.0)
        self.defaults = replace(self.defaults, tabular=tabular)

    def replay(self, history: History, periods: slice) -> Self:
        """Return this market with episodes that run through some periods of any history."""
        env = copy.copy(self)
        env.state = self.state.copy()
        env._run_through(history, periods)
        return env

    def later_names(self) -> list[str]:
        """Return no names: a later file's adjusted close is better than the close of the first."""
        return []

    def for_validation(self) -> Self:
        """Return the market on the end of the earlier part, which training episodes never reach."""
        return self.replay(self.history, self._validation)

    def discretizer(self) -> Discretizer:
        """Return three bins for each return, and one for each position."""
        return from_fields([*[np.array([-_TERCILE, _TERCILE])] * len(WINDOWS), self._positions])

    def row_observations(self) -> np.ndarray:
        """Return a typical observation of each row of a Q-table."""
        return np.array([*itertools.product(*[(-1, 0, 1)] * len(WINDOWS), self._positions)], float)

    def row_names(self) -> pd.Index:
        """Return each row's trends and position, in words."""
        trends, positions = ["falling", "flat", "rising"], [self.action_names[at] for at in self._positions]
        return pd.MultiIndex.from_product([*[trends] * len(WINDOWS), positions], names=self.observation_names)

    def features(self, observations: np.ndarray) -> np.ndarray:
        """Return the observations, which are already scaled."""
        return observations.astype(np.float32)

    def render(self) -> Any:
        """Return the period, price, position and equity as text."""
        period, position = int(self.state[_PERIOD]), self.action_names[int(self.state[POSITION])]
        when, price = str(self.prices.labels()[period]).removesuffix(" 00:00:00"), self.prices.values[period]
        return f"{when}  price {price:<9.6g} {position:<5}  equity {self.state[EQUITY]:.4f}"

    @property
    def _positions(self) -> range:
        """Short is -1, flat 0 and long 1."""
        return range(2 - self.n_actions, 2)

    def _run_through(self, history: History, periods: slice) -> None:
        self.prices = history[periods]
        self.time_limit = len(self.prices) - 1
        table = np.column_stack([history.values, scaled_returns(history.values)])
        self.data = np.append([self.fee, self.delay], table[periods])

    def _observe(self) -> tuple[Any, dict[str, Any]]:
        return super()._observe()[0], {"equity": float(self.state[EQUITY])}


def scaled_returns(prices: np.ndarray) -> np.ndarray:
    """Return periods x windows: log returns in units of their usual size. Each row uses only the past."""
    logs = pd.Series(np.log(prices))
    volatility = (logs.diff() ** 2).ewm(span=_VOLATILITY_SPAN).mean() ** 0.5
    scaled = np.column_stack([logs.diff(window) / volatility / window**0.5 for window in WINDOWS])
    return np.nan_to_num(scaled).clip(-_CLIP, _CLIP)
