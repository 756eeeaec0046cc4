"""Back-testing trades on past prices, beside buy and hold."""

import numpy as np
import pandas as pd

from hoplearn.apps.trading.environment import EQUITY, POSITION, Trading
from hoplearn.evaluation.metrics import Metric
from hoplearn.rl.backtest import Backtest
from hoplearn.rl.benchmark import AgentReport, metric_of, records, verdict
from hoplearn.rl.rollout import Policy, TablePolicy, rollout
from hoplearn.rl.training import standard_error

_TRADING_DAYS = 252


class TradingBacktest(Backtest[Trading]):
    """A period is the move from the price before it to its own."""

    chart = "charts.business:trading_chart"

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
            f"The agent's timing was {'better' if timing >= 2 else 'no better'} than chance, before fees "
            f"(t = {timing:.1f}). No profit is promised."
        )
        if self.history.dates is None:
            report.notes.append(f"With no dates, a year is taken to be {_TRADING_DAYS} periods.")

    def _sharpe_ratio(self, returns: np.ndarray) -> float:
        per_year, dates = float(_TRADING_DAYS), self.history.dates
        if dates is not None:
            period = pd.Timedelta((dates[self.rows] - dates[self.rows - 1]).mean())
            per_year = pd.Timedelta(days=365.25) / period
        return returns.mean() / returns.std() * per_year**0.5 if returns.std() else 0.0

    def _timing_statistic(self, positions: np.ndarray) -> float:
        """Return the t statistic of the covariance between the position held and the market's return."""
        held = np.append(0, positions[:-1]) if self.problem.delay else positions
        returns = np.diff(np.log(self.history.values))[self.rows - 1]
        products = (held - held.mean()) * (returns - returns.mean())
        return float(products.mean() / error) if (error := standard_error(products)) else 0.0


def _log_return(returns: np.ndarray) -> float:
    """Return the mean log return. Ruin has no logarithm, and counts as keeping a millionth."""
    return np.log(np.maximum(1 + returns, 1e-6)).mean()


def _max_drawdown(returns: np.ndarray) -> float:
    equity = np.append(1, np.cumprod(1 + returns))
    return np.max(1 - equity / np.maximum.accumulate(equity))
