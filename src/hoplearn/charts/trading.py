"""How a trading agent did in its back-test."""

from typing import cast

import altair as alt
import pandas as pd

from hoplearn.charts.curves import line_chart, panels
from hoplearn.rl.backtest import Backtest
from hoplearn.rl.benchmark import AgentReport
from hoplearn.rl.rollout import Policy


def trading_chart(agent: Policy, report: AgentReport) -> alt.ConcatChart:
    """Draw equity over the back-test beside buy and hold, and the position held."""
    equity, held = (1 + _by_period(report, "gain")).cumprod(), _by_period(report, "position")[["agent"]]
    share = held.rolling(max(len(held) // 100, 1), min_periods=1).mean()
    time = str(equity.index.name)
    return panels(
        line_chart(equity, "Back-test", time, "equity"),
        line_chart(share, "The agent's position", time, "mean position"),
    )


def _by_period(report: AgentReport, field: str) -> pd.DataFrame:
    """Return one outcome of a back-test, with a column for each policy but the random one."""
    backtest = cast(Backtest, report.benchmark)
    policies = {"agent": report.predictions.model, **report.predictions.baselines}
    columns = {name: outcomes[field] for name, outcomes in policies.items() if name != "random"}
    return pd.DataFrame(columns, backtest.history.labels()[backtest.rows])
