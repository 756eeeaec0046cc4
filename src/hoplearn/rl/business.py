"""The rules that practitioners use for stock, prices and trading, and back-tests beside them."""

from typing import Any

import numpy as np
import pandas as pd

from hoplearn.apps.inventory import environment as inventory
from hoplearn.apps.inventory.environment import Inventory
from hoplearn.apps.pricing.environment import Pricing
from hoplearn.apps.trading import environment as trading
from hoplearn.apps.trading.environment import Trading
from hoplearn.core.report import Report
from hoplearn.envs.base import CompiledEnv
from hoplearn.envs.histories import History
from hoplearn.rl.episodes import follow
from hoplearn.rl.policies import Rule, actions_by_row
from hoplearn.rl.solvers import Solution, solve
from hoplearn.rl.training import standard_error

# Costs of neighbouring periods move together, so their error is judged from means over this many blocks.
_BLOCKS = 10
_TRADING_DAYS = 252
_COARSE_LEVELS = 50


class _Random:
    def __init__(self, n_actions: int, seed: int) -> None:
        self._n_actions, self._random = n_actions, np.random.default_rng(seed)

    def predict(self, observation: Any, action_mask: Any = None) -> int:
        return int(
            self._random.choice(self._n_actions if action_mask is None else np.flatnonzero(action_mask))
        )


def verdict(advantages: np.ndarray, rule: str, per: str) -> str:
    """Say plainly who wins, from the agent's advantage over a rule on the same draws."""
    mean, error = advantages.mean(), standard_error(advantages)
    if mean == 0:
        return f"The agent and the {rule} tie."
    winner = f"The agent beats the {rule}" if mean > 0 else f"The {rule} beats the agent"
    doubt = ", which is within noise" if abs(mean) < 2 * error else ""
    return f"{winner} by {abs(mean):.4g} {per} (standard error {error:.2g}){doubt}."


def best_fixed_price(env: Pricing, optimum: Solution) -> dict[str, Rule]:
    """Return, by name, the single price with the highest exact expected revenue."""
    rules = [np.full(len(optimum.policy), action) for action in range(env.n_actions)]
    best = min(rules, key=optimum.gap)
    return {f"best fixed price of {env.action_names[best[0]]:.12g}": Rule(env, best)}


def tune_reorder_rule(env: Inventory) -> tuple[str, Rule]:
    """Return the cheapest rule "at s or below, order up to S" on the earlier part of the history."""
    past, n_levels = env.replay(env.earlier.values, env.earlier_days), len(env.levels)
    level = np.tile(np.arange(n_levels), env.season)

    def rule(bounds: tuple[int, int]) -> Rule:
        return Rule(env, np.where(level <= bounds[0], bounds[1] - level, 0))

    def best_of(lows: range, highs: range) -> tuple[int, int]:
        pairs = [(low, high) for low in lows for high in highs if 0 <= low <= high < n_levels]
        return max(pairs, key=lambda pair: rule(pair).run_episodes(past, 1, 0).returns[0])

    stride = max(n_levels // _COARSE_LEVELS, 1)
    low, high = best_of(range(0, n_levels, stride), range(0, n_levels, stride))
    low, high = best_of(range(low - stride, low + stride + 1), range(high - stride, high + stride + 1))
    return f"({env.levels[low]:g}, {env.levels[high]:g}) rule", rule((low, high))


def inventory_report(agent: Any, env: Inventory, seed: int) -> Report:
    """Replay the later demands under the agent, a tuned (s, S) rule and the model's optimum."""
    bounds, rule = tune_reorder_rule(env)
    name = f"(s, S) = {bounds}"
    policies: dict[str, Any] = {"agent": agent, name: rule}
    data: dict[str, Any] = {"env": env, "actions": actions_by_row(agent, env), "rule": rule.actions}
    if (model := env.model()) is not None:
        data["optimum"] = solve(model, getattr(agent, "discount_", None))
        policies["optimal policy of the model"] = Rule(env, data["optimum"].policy)
    policies["random"] = _Random(env.n_actions, seed)
    replay, demand = env.replay(env.later.values, env.later_days), env.later.values
    costs, scores = {}, {}
    for label, policy in policies.items():
        rewards, states = _trace(replay, policy)
        costs[label], short = -rewards, np.minimum(states[:, inventory.SHORT], demand)
        scores[label] = {
            "cost_per_period": float(-rewards.mean()),
            "fill_rate": float(1 - short.sum() / demand.sum()) if demand.any() else 1.0,
            "mean_stock": float(np.maximum(states[:, inventory.STOCK], 0).mean()),
        }
    data["costs"] = pd.DataFrame(costs, env.later.labels())
    blocks = np.array_split(costs[name] - costs["agent"], min(_BLOCKS, len(demand)))
    advantages = np.array([block.sum() for block in blocks]) * len(blocks) / len(demand)
    settings = {**env.costs, "lead_time": env.lead_time, "capacity": env.capacity, "unit": env.unit}
    words = [f"{key.replace('_', ' ')} {value:g}" for key, value in settings.items()]
    words.append(f"a cycle of {env.season} periods" if env.season > 1 else "no cycle")
    words.append("backorders" if env.backorders else "lost sales")
    notes = [verdict(advantages, name, "a period"), f"Settings: {', '.join(words)}."]
    if absent := _absent_periods(env.history):
        notes.append(
            f"{absent:,} dates have no row, and count as closed. If demand was 0 then, add those rows."
        )
    title = f"Inventory of {env.later.name}, back-test on {_span(env.later)}"
    details = {"environment": "inventory", "periods": len(demand), "season": env.season, **settings}
    return Report(title, scores.pop("agent"), scores, details=details, notes=notes, data=data)


def trading_report(agent: Any, env: Trading, seed: int) -> Report:
    """Trade the later prices with the agent, and beside it buy and hold."""
    market = env.on_part("test")
    hold = Rule(market, np.ones(market.view().n_cells, int))
    policies = {"agent": agent, "buy and hold": hold, "random": _Random(env.n_actions, seed)}
    prices, a_year = market.prices, _periods_a_year(market.prices)
    equities, positions, scores = {}, {}, {}
    for label, policy in policies.items():
        states = _trace(market, policy)[1]
        # A short position can lose everything, which ends the episode early.
        after_ruin = (0, len(prices.values) - 1 - len(states))
        equities[label] = equity = np.pad(np.append(1, states[:, trading.EQUITY]), after_ruin, "edge")
        positions[label] = np.pad(np.append(0, states[:, trading.POSITION]), after_ruin)
        returns = np.diff(equity[: len(states) + 1]) / equity[: len(states)]
        scores[label] = {
            "total_return": float(equity[-1] - 1),
            "max_drawdown": float(np.max(1 - equity / np.maximum.accumulate(equity))),
            "sharpe_ratio": float(returns.mean() / returns.std() * a_year**0.5) if returns.std() else 0.0,
            "trades": int(np.count_nonzero(np.diff(positions[label]))),
        }
    skill = _timing_statistic(positions["agent"], prices.values, env.delay)
    ahead = scores["agent"]["total_return"] - scores["buy and hold"]["total_return"]
    winner = "The agent ends ahead of buy and hold." if ahead > 0 else "Buy and hold beats the agent."
    timing = "better" if skill >= 2 else "no better"
    notes = [
        winner if ahead else "The agent ties with buy and hold.",
        f"Its timing was {timing} than chance, before fees (t = {skill:.1f}). No profit is promised.",
    ]
    if prices.dates is None:
        notes.append(f"With no dates, rows are taken as oldest first, and {_TRADING_DAYS} to a year.")
    data = {"env": market, "equity": pd.DataFrame(equities, prices.labels()), "positions": positions["agent"]}
    details = {"environment": "trading", "periods": len(prices.values) - 1, "fee": env.fee, "timing_t": skill}
    title = f"Trading {prices.name}, back-test on {_span(prices)}, fee {env.fee:.2%}"
    return Report(title, scores.pop("agent"), scores, details=details, notes=notes, data=data)


def _trace(env: CompiledEnv, policy: Any) -> tuple[np.ndarray, np.ndarray]:
    """Play the one episode of a replay; return the rewards, and the state after each step."""
    steps = [(reward, env.state.copy()) for reward, *_ in follow(env, policy, 0, env.time_limit or env.cap)]
    return np.array([reward for reward, _ in steps]), np.array([state for _, state in steps])


def _timing_statistic(positions: np.ndarray, prices: np.ndarray, delay: int) -> float:
    """Return the t statistic of the covariance between the position held and the market's return."""
    held, returns = positions[1 - delay : len(positions) - delay], np.diff(np.log(prices))
    products = (held - held.mean()) * (returns - returns.mean())
    return float(products.mean() / error) if (error := standard_error(products)) else 0.0


def _periods_a_year(history: History) -> float:
    if history.dates is None:
        return _TRADING_DAYS
    return float((len(history.dates) - 1) * (pd.Timedelta(days=365.25) / pd.Timedelta(np.ptp(history.dates))))


def _absent_periods(history: History) -> int:
    if history.dates is None:
        return 0
    gaps = np.diff(history.dates)
    return int(np.maximum((gaps / np.median(gaps)).round() - 1, 0).sum())


def _span(history: History) -> str:
    count, labels = f"{len(history.values):,} held-out periods", history.labels()
    return count if history.dates is None else f"{count}, {labels[0]:%Y-%m-%d} to {labels[-1]:%Y-%m-%d}"
