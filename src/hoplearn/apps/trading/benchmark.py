"""Back-testing trades on past prices, beside buy and hold."""

from typing import Any

import numpy as np
import pandas as pd

from hoplearn.apps.trading.environment import EQUITY, POSITION, PRICE, Trading
from hoplearn.apps.trading.positions import current_position
from hoplearn.core.errors import InputError
from hoplearn.core.report import LeadingCases, Predictions
from hoplearn.evaluation.metrics import Metric
from hoplearn.io.options import ReadOptions
from hoplearn.io.sources import open_source
from hoplearn.io.tables import read_table
from hoplearn.rl.agent import Agent
from hoplearn.rl.backtest import Backtest
from hoplearn.rl.benchmark import AgentReport, metric_of, records, refuse_options, verdict
from hoplearn.rl.rollout import Policy, TablePolicy, rollout
from hoplearn.rl.training import standard_error

_TRADING_DAYS = 252


class TradingBacktest(Backtest[Trading]):
    """A period is the move from the price before it to its own."""

    chart = "charts.trading:trading_chart"

    @classmethod
    def answer(
        cls, agent: Agent, source: Any, seed: int, reading: ReadOptions, **options: Any
    ) -> tuple[pd.DataFrame, AgentReport | None]:
        """Give today's position for a file of prices. A table of observations gets an action per row."""
        if source is None and "position" in options:
            raise InputError("Today's position needs a file of the latest prices. Name it after the agent.")
        if source is not None:
            source, observed = open_source(source), Trading.observation_names[0]
            if read_table(source, [observed, *PRICE.role.aliases], **reading).find(observed) is None:
                refuse_options(agent, options.keys() - {"position", "column", *Trading.reader_options})
                return pd.DataFrame([current_position(agent, source, **reading, **options)]), None
        return super().answer(agent, source, seed, reading, **options)

    def rules(self) -> dict[str, Policy]:
        always_long = np.ones(self.problem.discretizer().n_states, int)
        return {"buy and hold": TablePolicy.from_actions(self.problem, always_long)}

    def replay(self, policy: Policy | None, periods: slice) -> np.ndarray:
        market = self.problem.replay(self.history, slice(periods.start - 1, periods.stop))
        states = rollout(market, policy, 1, self.seed, trajectories=True).trajectories[0].states
        equity, positions = np.append(1, states[:, EQUITY]), np.append(0, states[:, POSITION])
        outcomes = records(
            gain=np.diff(equity) / equity[:-1], position=positions[1:], trade=np.diff(positions) != 0
        )
        # A short position can lose everything, which ends the episode early.
        return np.append(outcomes, np.zeros(periods.stop - periods.start - len(outcomes), outcomes.dtype))

    def metrics(self) -> list[Metric]:
        return [
            metric_of("gain", "total_return", lambda returns: np.prod(1 + returns) - 1),
            metric_of("gain", "max_drawdown", _max_drawdown, higher_is_better=False),
            metric_of("gain", "sharpe_ratio", self._sharpe_ratio),
            metric_of("trade", "trades", lambda trades: int(trades.sum())),
        ]

    def describe(self, report: AgentReport) -> None:
        super().describe(report)
        fee, timing = self.problem.fee, self._timing_statistic(report.predictions.model["position"])
        report.title = f"Trading {self.history.name}, {report.title}, fee {fee:.2%}"
        # Log returns rank policies as the total does, and add up, so that the market's luck cancels.
        report.verdict = verdict(report.predictions, metric_of("gain", "log_return_per_period", _log_return))
        report.details |= {"fee": fee, "timing_t": timing}
        report.notes.append(
            f"The agent's timing looks better than chance, before fees (t = {timing:.1f}). Chance alone "
            "reaches 2 in one of 40 back-tests, so allow for every asset and setting that you have tried."
            if timing >= 2
            else f"The agent's timing was no better than chance, before fees (t = {timing:.1f})."
        )
        report.notes.append(
            f"Over a back-test of this length, a Sharpe ratio has a standard error of about "
            f"{(self._periods_per_year() / len(self)) ** 0.5:.2f}. No profit is promised."
        )
        if self.history.dates is None:
            report.notes.append(f"With no dates, a year is taken to be {_TRADING_DAYS} periods.")

    def leading_cases(self, agent: Policy, outcomes: Predictions) -> LeadingCases:
        """Return the agent's orders, the latest first."""
        own, before = outcomes.model, self.rows - 1
        orders = {
            "price": self.history.values[before],
            "new position": np.array(self.problem.action_names)[own["position"].astype(int)],
            "equity so far": np.append(1, np.cumprod(1 + own["gain"])[:-1]),
        }
        table = pd.DataFrame(orders, self.history.labels()[before])[own["trade"]][::-1].reset_index()
        return LeadingCases("The agent's orders in the back-test, the latest first.", table)

    def _periods_per_year(self) -> float:
        if (dates := self.history.dates) is None:
            return _TRADING_DAYS
        return pd.Timedelta(days=365.25) / pd.Timedelta((dates[self.rows] - dates[self.rows - 1]).mean())

    def _sharpe_ratio(self, returns: np.ndarray) -> float:
        return returns.mean() / returns.std() * self._periods_per_year() ** 0.5 if returns.std() else 0.0

    def _timing_statistic(self, positions: np.ndarray) -> float:
        """Return the t statistic of the covariance between the position held and the market's return.

        Both are centred on their means so far. Means over the whole back-test would hold later returns,
        and make a rule that buys after a fall look skilled on a random walk.
        """
        held = pd.Series(np.append(0, positions[:-1]) if self.problem.delay else positions)
        returns = pd.Series(np.diff(np.log(self.history.values)))
        surprises = (returns - returns.expanding().mean().shift()).to_numpy()[self.rows - 1]
        products = (held - held.expanding().mean()).to_numpy() * surprises
        return float(products.mean() / error) if (error := standard_error(products)) else 0.0


def _log_return(returns: np.ndarray) -> float:
    """Return the mean log return. Ruin has no logarithm, and counts as keeping a millionth."""
    return np.log(np.maximum(1 + returns, 1e-6)).mean()


def _max_drawdown(returns: np.ndarray) -> float:
    equity = np.append(1, np.cumprod(1 + returns))
    return np.max(1 - equity / np.maximum.accumulate(equity))
