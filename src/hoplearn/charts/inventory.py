"""Pictures of what to order, and of what it cost."""

from typing import cast

import altair as alt
import numpy as np
import pandas as pd

from hoplearn.apps.inventory.environment import Inventory
from hoplearn.charts.curves import line_chart, panels
from hoplearn.rl.backtest import Backtest
from hoplearn.rl.benchmark import AgentReport
from hoplearn.rl.policies import policy_frame
from hoplearn.rl.rollout import Policy
from hoplearn.rl.solvers import Solution


def order_chart(env: Inventory, actions: np.ndarray) -> alt.Chart:
    """Draw the order at each stock level, with a line for each day of the cycle."""
    table = policy_frame(env, actions).astype({"order": float})
    chart = alt.Chart(table, title="What to order").mark_line(interpolate="step-after")
    days = [alt.Color("day:N", sort=None, title=None)] if env.season > 1 else []
    return chart.encode(
        alt.X("stock:Q", title="in stock and on order"), alt.Y("order:Q"), *days, tooltip=list(table)
    )


def optimal_orders_chart(env: Inventory, solution: Solution) -> alt.Chart:
    """Draw the exact solution of an inventory problem."""
    return order_chart(env, solution.policy)


def inventory_chart(agent: Policy, report: AgentReport) -> alt.ConcatChart:
    """Draw an agent's orders, and its cost over the back-test beside the rules'."""
    scored = cast(Backtest, report.benchmark)
    policies = {"agent": report.predictions.model, **report.predictions.baselines}
    costs = {name: outcomes["cost"].cumsum() for name, outcomes in policies.items() if name != "random"}
    periods = scored.history.labels()[scored.rows]
    backtest = line_chart(pd.DataFrame(costs, periods), "Back-test", str(periods.name), "cost so far")
    return panels(order_chart(report.benchmark.problem, report.benchmark.actions(agent)), backtest)
