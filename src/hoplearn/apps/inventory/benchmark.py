"""Back-testing orders on past demand, beside a tuned (s, S) rule."""

import numpy as np

from hoplearn.apps.inventory.demand import absent_periods, cycle_days
from hoplearn.apps.inventory.environment import SHORT, STOCK, Inventory
from hoplearn.evaluation.metrics import Metric
from hoplearn.rl.backtest import Backtest
from hoplearn.rl.benchmark import AgentReport, metric_of, records
from hoplearn.rl.rollout import Policy, TablePolicy, rollout

_COARSE_LEVELS = 50
# A note says so if the whole history calls for this many times the capacity that its earlier part did.
_MAX_GROWTH = 1.25


class InventoryBacktest(Backtest[Inventory]):
    """Every policy meets the true demands, and pays the true costs."""

    chart = "charts.inventory:inventory_chart"
    optimum_name = "optimal policy of the model"

    def rules(self) -> dict[str, Policy]:
        """Return the (s, S) rule (Scarf, 1960) that was cheapest on the earlier part of the history.

        At or below the reorder point s, it orders up to the base stock S.
        """
        env = self.problem
        past, n_levels = env.replay(env.earlier.values, env.earlier_days), len(env.levels)
        level = np.tile(np.arange(n_levels), env.season)

        def rule(reorder_point: int, base_stock: int) -> TablePolicy:
            return TablePolicy.from_actions(env, np.where(level <= reorder_point, base_stock - level, 0))

        def best_of(lows: range, highs: range) -> tuple[int, int]:
            pairs = [(low, high) for low in lows for high in highs if 0 <= low <= high < n_levels]
            return max(pairs, key=lambda pair: rollout(past, rule(*pair), 1, 0).returns[0])

        stride = max(n_levels // _COARSE_LEVELS, 1)
        low, high = best_of(range(0, n_levels, stride), range(0, n_levels, stride))
        low, high = best_of(range(low - stride, low + stride + 1), range(high - stride, high + stride + 1))
        return {f"(s, S) = ({env.levels[low]:g}, {env.levels[high]:g}) rule": rule(low, high)}

    def replay(self, policy: Policy | None, periods: slice) -> np.ndarray:
        env, demand = self.problem, self.history.values[periods]
        days = cycle_days(self.history, env.season, env.earlier)[periods]
        played = rollout(env.replay(demand, days), policy, 1, self.seed, trajectories=True).trajectories[0]
        unmet, stock = np.minimum(played.states[:, SHORT], demand), np.maximum(played.states[:, STOCK], 0)
        return records(cost=-played.rewards, demand=demand, unmet=unmet, stock=stock)

    def metrics(self) -> list[Metric]:
        cost = metric_of("cost", "cost_per_period", higher_is_better=False)
        return [cost, Metric("fill_rate", _fill_rate), metric_of("stock", "mean_stock")]

    def describe(self, report: AgentReport) -> None:
        super().describe(report)
        env = self.problem
        sizes = {"lead_time": env.lead_time, "capacity": env.capacity, "unit": env.unit}
        settings = env.costs._asdict() | sizes
        words = [f"{name.replace('_', ' ')} {value:g}" for name, value in settings.items()]
        words.append(f"a cycle of {env.season} periods" if env.season > 1 else "no cycle")
        words.append("backorders" if env.backorders else "lost sales")
        report.title = f"Inventory of {self.history.name}, {report.title}"
        report.details |= {"season": env.season, **settings}
        report.notes.append(f"Settings: {', '.join(words)}.")
        needed = env.ample_capacity(self.history.values)
        if needed > _MAX_GROWTH * max(env.capacity, env.ample_capacity(env.earlier.values)):
            report.notes.append(f"Demand has outgrown the capacity. Train again with --capacity {needed:g}.")
        if absent := absent_periods(self.history):
            report.notes.append(
                f"{absent:,} dates have no row, and count as closed. If demand was 0 then, add those rows."
            )


def _fill_rate(rows: np.ndarray, outcomes: np.ndarray) -> float:
    """Return the share of demand that was met at once."""
    return 1 - outcomes["unmet"].sum() / total if (total := outcomes["demand"].sum()) else 1.0
