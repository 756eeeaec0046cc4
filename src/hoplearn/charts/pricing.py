"""Pictures of what to charge, and of the demand."""

import math

import altair as alt
import numpy as np
import pandas as pd

from hoplearn.apps.pricing.demand import Demand
from hoplearn.apps.pricing.environment import Pricing
from hoplearn.charts.curves import panels
from hoplearn.charts.theme import BASELINE, LIGHT, PANEL_HEIGHT, PANEL_WIDTH
from hoplearn.rl.benchmark import AgentReport
from hoplearn.rl.policies import policy_frame
from hoplearn.rl.rollout import Policy
from hoplearn.rl.solvers import Solution

_MAX_CELLS_PER_SIDE, _MAX_PERIODS_DRAWN = 60, 2_000


def price_chart(env: Pricing, actions: np.ndarray) -> alt.ConcatChart:
    """Draw the price for each stock level and time left, and the demand that it answers."""
    table = policy_frame(env, actions).dropna().astype({"price": float})
    for field, size in (("periods_left", env.periods), ("stock", env.stock)):
        stride = math.ceil(size / _MAX_CELLS_PER_SIDE)
        table = table[(size - table[field]) % stride == 0]
    axis = alt.Axis(labelAngle=0, labelOverlap=True, labelSeparation=8, ticks=False)
    prices = alt.Chart(table, title="What to charge", width=PANEL_WIDTH, height=PANEL_HEIGHT).mark_rect()
    x = alt.X("periods_left:O", title="periods left", sort="descending", axis=axis)
    y = alt.Y("stock:O", title="stock left", sort="descending", axis=axis)
    return panels(prices.encode(x, y, alt.Color("price:Q"), tooltip=list(table)), demand_chart(env.demand))


def demand_chart(demand: Demand) -> alt.LayerChart:
    """Draw the mean sales at the prices on offer. A fitted curve has its 95% band and the past periods."""
    x, y = alt.X("price:Q", scale=alt.Scale(zero=False)), alt.Y("sales:Q", title="sales per period")
    curve, layers = pd.DataFrame({"price": demand.prices, "sales": demand.means}), []
    title = alt.Title("Demand")
    if demand.sales is not None and demand.draws is not None:
        curve["lower"], curve["upper"] = np.quantile(demand.draws.means, [0.025, 0.975], axis=0)
        past = pd.DataFrame({"price": demand.sales.prices, "sales": demand.sales.units})
        past = past.sample(min(len(past), _MAX_PERIODS_DRAWN), random_state=0).value_counts()
        dots = alt.Chart(past.reset_index(name="periods")).mark_circle(color=BASELINE, opacity=0.55)
        size = alt.Size(
            "periods:Q", scale=alt.Scale(domain=[1, max(past.max(), 8)], range=[16, 160]), legend=None
        )
        layers.append(dots.encode(x, y, size, tooltip=["price", "sales", "periods"]))
        band = alt.Chart(curve).mark_area(color=LIGHT, opacity=0.6)
        layers.append(band.encode(x, alt.Y("lower:Q", title="sales per period"), alt.Y2("upper")))
        title = alt.Title("Demand", subtitle="Grey: past periods. Blue: the fitted mean and its 95% band.")
    line = alt.Chart(curve).mark_line(point=True).encode(x, y, tooltip=list(curve))
    return alt.LayerChart(layer=[*layers, line], title=title)


def optimal_prices_chart(env: Pricing, solution: Solution) -> alt.ConcatChart:
    """Draw the exact solution of a pricing problem."""
    return price_chart(env, solution.policy)


def pricing_chart(agent: Policy, report: AgentReport) -> alt.ConcatChart:
    """Draw an agent's prices."""
    return price_chart(report.benchmark.problem, report.benchmark.actions(agent))
