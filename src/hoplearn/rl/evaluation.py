"""Scoring an agent on fresh episodes, beside a random policy and whatever better rule there is."""

from typing import Any

import gymnasium as gym
import numpy as np

from hoplearn.apps.delivery import planning as routes
from hoplearn.apps.inventory.environment import Inventory
from hoplearn.apps.pricing.environment import Pricing
from hoplearn.apps.trading.environment import Trading
from hoplearn.core.errors import InputError, check_count
from hoplearn.core.model import Model
from hoplearn.core.report import Report
from hoplearn.core.wording import examples
from hoplearn.envs.base import CompiledEnv
from hoplearn.envs.batch import episode_seeds
from hoplearn.envs.foreign import Foreign
from hoplearn.envs.record import changed_options, rebuild
from hoplearn.envs.resolve import as_compiled, env_name, is_built_in, make_env
from hoplearn.rl import business
from hoplearn.rl.episodes import Episodes, Rules, run_agent, run_table
from hoplearn.rl.policies import Rule, actions_by_row
from hoplearn.rl.solvers import solve
from hoplearn.rl.training import standard_error

_EPISODES, _PRICING_EPISODES = 100, 2_000


def evaluate(
    agent: Any,
    env: Any = None,
    episodes: int | None = None,
    seed: int = 0,
    *,
    max_steps: int | None = None,
    **env_options: Any,
) -> Report:
    """Score an agent's greedy play, beside other policies that meet the same random draws.

    These are a random policy, the optimal one where the model is known, and the practitioner's rule
    for inventory, pricing and trading. Inventory and trading are scored once, on the later part of
    their history, or on the periods of ``data`` that the agent has not learned from.

    Parameters
    ----------
    agent
        Anything with ``predict(observation, action_mask=None)``.
    env
        As for ``fit``. By default the environment that the agent was trained on.
    episodes
        By default 100, and 2,000 for pricing.
    max_steps
        Where to stop an episode. Without a time limit the default is 10,000 steps, or in FlappyBird
        10,000 pipes; the report counts the episodes that were stopped.

    Examples
    --------
    >>> from hoplearn import QLearning
    >>> evaluate(QLearning(random_state=0).fit("corridor")).metrics["mean_steps"]
    5.0
    """
    check_scoring(episodes, seed, max_steps)
    recorded = getattr(agent, "environment_", {})
    if (
        "data" in env_options
        and recorded.get("origin") == "built-in"
        and recorded["name"] in ("inventory", "trading")
    ):
        env_options["backtest"] = env_options.pop("data")
    env = environment_for(agent, env, **env_options)
    if routes.is_delivery_agent(agent) and is_built_in(env):
        return routes.compare_routes(agent, env.unwrapped.stops, seed=seed)  # type: ignore[attr-defined]
    compiled = as_compiled(env)
    if isinstance(compiled, Inventory):
        report = business.inventory_report(agent, compiled, seed)
    elif isinstance(compiled, Trading):
        report = business.trading_report(agent, compiled, seed)
    else:
        episodes = episodes or (_PRICING_EPISODES if isinstance(compiled, Pricing) else _EPISODES)
        report = _episode_report(
            agent, env, compiled or Foreign(env, numeric=False), episodes, seed, max_steps
        )
        if isinstance(env.unwrapped, Trading):
            report.notes.append(
                "A wrapped market is not back-tested. Unless part is 'test', its prices are not held out."
            )
    if "optimum" in report.data:
        _add_gap(report)
    if recorded and (changed := changed_options(recorded, env)):
        report.notes.append(f"The agent was trained with another {examples(changed)}.")
    return report


def check_scoring(episodes: int | None = None, seed: int = 0, max_steps: int | None = None) -> None:
    """Refuse bad arguments of `evaluate`."""
    check_count("seed", seed, at_least=0, at_most=2**32 - 1)
    for name, count in (("episodes", episodes), ("max_steps", max_steps)):
        if count is not None:
            check_count(name, count, at_most=2**31)


def environment_for(agent: Any, env: Any = None, **options: Any) -> gym.Env:
    """Return the agent's own environment, or ``env`` once it is known to suit the agent."""
    if isinstance(agent, Model):
        agent._check_fitted()
    # Any other model of ours has a `predict` too, for other inputs.
    needs_record = env is None or isinstance(agent, Model)
    if not hasattr(agent, "predict") or (needs_record and not hasattr(agent, "environment_")):
        raise InputError(
            f"Expected a trained agent, not a {type(agent).__name__}. Open a file with hoplearn.load."
        )
    return (
        rebuild(agent.environment_, env, **options)
        if hasattr(agent, "environment_")
        else make_env(env, **options)
    )


def _episode_report(
    agent: Any, env: gym.Env, rules: Rules, episodes: int, seed: int, max_steps: int | None
) -> Report:
    # An agent's own loop sees observations as it did in training, so it needs the same kind of rules.
    origin = getattr(agent, "environment_", {}).get("origin")
    fast = origin is not None and (origin == "built-in") == is_built_in(env)
    played = (
        agent.run_episodes(env, episodes, seed, max_steps)
        if fast
        else run_agent(env, agent, episodes, seed, max_steps)
    )
    title, score_name = (
        f"{env_name(env)}, {episodes:,} fresh episodes",
        getattr(rules, "score_name", "return"),
    )
    report = Report(title, _scores(played, score_name), details={"environment": env_name(env)})
    others: dict[str, Episodes] = {}
    if isinstance(rules, CompiledEnv) and (model := rules.model()) is not None:
        optimum = solve(model, getattr(agent, "discount_", None))
        report.data = {"optimum": optimum, "actions": actions_by_row(agent, rules)}
        rivals = business.best_fixed_price(rules, optimum) if isinstance(rules, Pricing) else {}
        for name, rule in (rivals | {"optimal policy": Rule(rules, optimum.policy)}).items():
            others[name] = rule.run_episodes(rules, episodes, seed, max_steps)
        for name in rivals:
            report.notes.append(business.verdict(played.returns - others[name].returns, name, "an episode"))
    others["random"] = run_table(rules, None, None, episode_seeds(seed, episodes), max_steps)
    report.baselines = {name: _scores(other, score_name) for name, other in others.items()}
    report.details |= {"episodes": episodes, "capped": int(played.capped.sum())}
    report.data |= {"env": rules, "score_name": score_name, "episodes": {"agent": played, **others}}
    for name, run in {"the agent": played, "the random policy": others["random"]}.items():
        if run.capped.any():
            pipes = f" ({run.scores.max():,.0f} pipes)" if score_name == "pipes" else ""
            report.notes.append(
                f"{run.capped.sum():,} of {episodes:,} episodes of {name} had not ended, and were stopped at "
                f"the cap of {run.lengths.max():,} steps{pipes}."
            )
    return report


def _scores(played: Episodes, name: str) -> dict[str, float]:
    return {
        f"mean_{name}": float(played.scores.mean()),
        "standard_error": standard_error(played.scores),
        f"min_{name}": float(played.scores.min()),
        **({"mean_return": float(played.returns.mean())} if name == "pipes" else {}),
        "mean_steps": float(played.lengths.mean()),
    }


def _add_gap(report: Report) -> None:
    optimum = report.data["optimum"]
    gap, best = optimum.gap(report.data["actions"]), optimum.start_value
    report.details |= {"optimal_value": best, "gap": gap, "relative_gap": gap / abs(best) if best else None}
    worth = f"Gap to the optimum: {gap:.4g}" + (f" ({gap / abs(best):.2%})" if best and gap else "")
    if np.isinf(gap):
        worth = "Gap to the optimum: unbounded, since some of the agent's episodes never end"
    report.notes.append(
        f"{worth}. The start's exact optimal value is {best:.6g}, at discount {optimum.discount:g}."
    )
