"""Pictures of what to order, and of what it cost."""

from typing import cast

import altair as alt
import pandas as pd

from hoplearn.apps.inventory.benchmark import InventoryBacktest
from hoplearn.apps.inventory.environment import Inventory
from hoplearn.apps.inventory.orders import Planner, planner_of
from hoplearn.charts.curves import line_chart, panels
from hoplearn.rl.agent import Agent
from hoplearn.rl.benchmark import AgentReport
from hoplearn.rl.rollout import Policy
from hoplearn.rl.solvers import Solution


def order_chart(planner: Planner, subtitle: str = "") -> alt.Chart:
    """Draw the next order of the simulated product at each stock, with a line for each day of the cycle."""
    env = planner.env
    table, product = planner.table([env.product]), env.earlier.products[env.product]
    chart = alt.Chart(
        table, title=alt.Title(f"What to order{f' of {product}' * bool(product)}", subtitle=subtitle)
    )
    days = [alt.Color("day:N", sort=None, title=None)] if env.season > 1 else []
    return chart.mark_line(interpolate="step-after").encode(
        alt.X("stock:Q", title="in stock and on order"), alt.Y("order:Q"), *days, tooltip=list(table)
    )


def optimal_orders_chart(env: Inventory, solution: Solution) -> alt.Chart:
    """Draw the exact solution of an inventory problem."""
    return order_chart(Planner(env, env.earlier, solution.policy))


def inventory_chart(agent: Policy, report: AgentReport) -> alt.ConcatChart:
    """Draw an agent's orders, its cost over the back-test beside the rules', and the forecasts."""
    scored = cast(InventoryBacktest, report.benchmark)
    policies = {"agent": report.predictions.model, **report.predictions.baselines}
    costs = {name.partition(" rule")[0]: played["cost"].cumsum() for name, played in policies.items()}
    periods, demand = scored.history.labels(), scored.demand_levels()
    backtest = pd.DataFrame(costs, periods[scored.rows]).drop(columns="random")
    subtitle = "By the agent that was back-tested, before any refit."
    return panels(
        *([order_chart(planner_of(agent), subtitle)] if isinstance(agent, Agent) else []),
        line_chart(backtest, "Back-test", str(periods.name), "cost so far"),
        line_chart(demand, "Demand, and its level as known before each period", str(periods.name), "demand"),
    )
