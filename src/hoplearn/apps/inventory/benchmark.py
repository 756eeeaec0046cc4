"""Back-testing orders on past demand, beside a base-stock rule and the (s, S) rule."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, cast

import gymnasium as gym
import numpy as np
import pandas as pd

from hoplearn.apps.inventory.costs import Terms
from hoplearn.apps.inventory.environment import Inventory
from hoplearn.apps.inventory.orders import Planner, planner_of
from hoplearn.apps.inventory.rules import Product, Rules
from hoplearn.apps.inventory.sales import Sales
from hoplearn.apps.inventory.simulation import OUTCOMES, Orders, play
from hoplearn.core.report import LeadingCases, Predictions
from hoplearn.core.wording import shown
from hoplearn.evaluation.metrics import Metric
from hoplearn.io.options import ReadOptions
from hoplearn.rl.agent import Agent
from hoplearn.rl.backtest import Backtest
from hoplearn.rl.benchmark import AgentReport, Outcomes, metric_of, records, refuse_options
from hoplearn.rl.rollout import Policy
from hoplearn.rl.solvers import solve


class InventoryBacktest(Backtest[Inventory]):
    """Every policy decides each period from the sales before it, and meets the true demand and costs."""

    chart = "charts.inventory:inventory_chart"
    optimum_name = "optimal policy of the model"
    is_fitted = True

    @classmethod
    def answer(
        cls, agent: Agent, source: str | None, seed: int, reading: ReadOptions, **options: Any
    ) -> tuple[pd.DataFrame, None]:
        """Return the table of orders, or those for today's stock. ``data`` holds newer sales."""
        refuse_options(agent, options.keys() - {"data", "column", "time"})
        planner = planner_of(agent, **options, **reading)
        return planner.table() if source is None else planner.orders_for(source, **reading), None

    def policy_table(self, agent: Agent, report: AgentReport) -> pd.DataFrame:
        return planner_of(agent).table()

    def environment_of(self, rival: Policy) -> gym.Env:
        """A rival keeps its own model of demand, and meets these costs."""
        if not isinstance(rival, Agent) or rival.environment_.name != Inventory.name:
            return super().environment_of(rival)
        return rival.environment_.rebuild(**{name: self.problem.recipe[name] for name in Terms._fields})

    def predict(self, agent: Policy) -> Outcomes:
        env, actions, periods = self.problem, self.actions(agent), self._periods
        optimum = solve(env.model(), getattr(agent, "discount_", None))
        cut, end, products = self._offset + periods.start, self._offset + periods.stop, []
        for demands, terms in zip(self._whole.by_product[:end].T, self._planner.terms, strict=True):
            sold = np.trim_zeros(demands, "f")
            days = self._planner.days[end - len(sold) : end]
            products.append(Product(sold, days, terms.for_sales(demands[:cut])))
        rules = Rules(products, cut, end - cut)
        baselines = {}
        for name, tables in (rules.reorder_point(), rules.base_stock()):
            baselines[name] = self._played(periods, functools.partial(_last_rows, tables))
        if not np.array_equal(env.polished(optimum.policy), env.polished(actions)):
            baselines[self.optimum_name] = self._planned(optimum.policy, periods)
        baselines = {name: played[self.rows - periods.start] for name, played in baselines.items()}
        baselines["random"] = self.play(None)
        # Where the model is an approximation, its optimum is not the best policy, and a gap means nothing.
        has_gap = env.terms.is_exact or not env.smooth
        return Outcomes(self.rows, self.play(agent), baselines, optimum=optimum if has_gap else None)

    def replay(self, policy: Policy | None, periods: slice) -> np.ndarray:
        if policy is not None:
            return self._planned(self.actions(policy), periods)
        cover = self._planner.levels * [terms.lead_time + 1 for terms in self._planner.terms]
        targets = cover * np.random.default_rng(self.seed).uniform(0, 4, cover.shape)
        return self._played(periods, lambda product, rows: Orders.up_to(*[targets[rows, product]] * 2))

    def metrics(self) -> list[Metric]:
        cost = metric_of("cost", "cost_per_period", higher_is_better=False)
        return [cost, Metric("fill_rate", _fill_rate), metric_of("stock", "mean_stock")]

    def leading_cases(self, agent: Policy, outcomes: Predictions) -> LeadingCases:
        rows = pd.DataFrame(outcomes.model, self.history.labels()[self.rows]).nlargest(len(self), "cost")
        return LeadingCases("The periods in which the agent's orders cost most.", rows.reset_index())

    def describe(self, report: AgentReport) -> None:
        super().describe(report)
        env, period, n_products = self.problem, self.problem.earlier.period, len(self._products)
        settings = {name: env.recipe[name] for name in Terms._fields if name != "backorders"}
        stated = {name.replace("_", " "): size for name, size in settings.items() if size is not None}
        words = [f"{name} {_sizes(size)}" for name, size in stated.items()]
        words.append(f"a cycle of {env.season} periods" if env.season > 1 else "no cycle")
        words.append("backorders" if env.terms.backorders else "lost sales")
        what = self._whole.products[self._products[0]] or self.history.name
        what = what if n_products == 1 else f"{n_products:,} products"
        report.title = f"Inventory of {what}, {report.title}"
        report.details |= settings | {"capacity": env.capacity, "unit": env.unit, "season": env.season}
        report.details |= {"products": n_products, "period": period}
        report.notes.append(f"Settings{f' per {period}' if period else ''}: {', '.join(words)}.")
        if env.demand.drift or n_products > 1:
            levels = self._planner.levels[self._offset + self.rows, env.product]
            share = np.mean(self._planner.rungs(env.product, levels) == 0) * (env.product in self._products)
            whose = f" of {shown(env.earlier.products[env.product])}" if n_products > 1 else ""
            report.notes.append(
                "Each order uses a forecast from earlier sales. The agent's policy, scaled to that "
                f"forecast, gave the orders{whose} in {share:.0%} of the periods. The other orders come "
                "from value iteration on the fitted model, for each product and forecast."
            )
        if env.smooth and not all(terms.is_exact for terms in self._planner.terms):
            report.notes.append("The model is approximate at this lead time. Simulation refined the orders.")

    def demand_levels(self) -> pd.DataFrame:
        """Return the demand for all products in each period, and its level from the periods before."""
        levels = self._planner.levels[self._offset : -1].sum(1)
        return pd.DataFrame({"demand": self.history.values, "level": levels}, self.history.labels())[1:]

    @property
    def _periods(self) -> slice:
        return slice(self.rows[0], self.rows[-1] + 1)

    @functools.cached_property
    def _whole(self) -> Sales:
        """The history, after the periods of the agent's own that came before it."""
        own = self.problem.history
        return own if self.history is own else own.followed_by(cast(Sales, self.history))

    @property
    def _products(self) -> np.ndarray:
        return np.flatnonzero(self._whole.sold_in(cast(Sales, self.history)))

    @property
    def _offset(self) -> int:
        return len(self._whole) - len(self.history)

    @functools.cached_property
    def _planner(self) -> Planner:
        return Planner(self.problem, self._whole, self.problem.problem.best_actions(self.problem.discount))

    def _planned(self, actions: np.ndarray, periods: slice) -> np.ndarray:
        planner = self._planner.acting(actions)
        return self._played(
            periods,
            lambda product, rows: planner.orders(product, planner.levels[rows, product], planner.days[rows]),
        )

    def _played(self, periods: slice, orders: Callable[[int, slice], Orders]) -> np.ndarray:
        """Add up the products. Each starts after its first sale, from a stock that covers the lead time."""
        levels, end = self._planner.levels, self._offset + periods.stop
        totals = np.zeros((periods.stop - periods.start, len(OUTCOMES)))
        for product in self._products:
            if n_periods := np.count_nonzero(levels[end - len(totals) : end, product]):
                rows, demands = slice(end - n_periods, end), self._whole.by_product[:, product]
                terms = self._planner.terms[product].for_sales(demands[: rows.start])
                cover = min(levels[rows.start, product] * (terms.lead_time + 1), terms.capacity)
                stock = cover // terms.unit * terms.unit if terms.unit else cover
                totals[-n_periods:] += play(orders(product, rows), demands[rows], stock, terms)
        return records(**dict(zip(OUTCOMES, totals.T, strict=True)))


def _sizes(cost: float | Mapping[str, float]) -> str:
    if isinstance(cost, Mapping):
        ends = sorted({min(cost.values()), max(cost.values())})
        return " to ".join(f"{end:g}" for end in ends) + " by product"
    return f"{cost:g}"


def _last_rows(tables: list[Orders], product: int, rows: slice) -> Orders:
    """Return the end of a product's table. Before its first sale, a rule orders nothing."""
    n_rows = rows.stop - rows.start
    return Orders(
        *(np.concatenate([np.zeros((n_rows, *part.shape[1:])), part])[-n_rows:] for part in tables[product])
    )


def _fill_rate(rows: np.ndarray, outcomes: np.ndarray) -> float:
    """Return the share of demand that was met at once."""
    return 1 - outcomes["unmet"].sum() / total if (total := outcomes["demand"].sum()) else 1.0
