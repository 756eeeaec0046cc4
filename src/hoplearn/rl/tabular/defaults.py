"""The bins, step sizes, exploration and budget that a table gets unless the user chooses."""

from typing import Any

import gymnasium as gym
import numpy as np

from hoplearn.core.errors import InputError
from hoplearn.core.memory import require_memory
from hoplearn.envs.foreign import Foreign
from hoplearn.envs.grid import Bins, View, grid_for
from hoplearn.envs.resolve import as_compiled, env_name, is_built_in
from hoplearn.envs.spaces import bounds
from hoplearn.rl.episodes import Rules
from hoplearn.rl.tabular.loop import ALGORITHMS, Settings

#: The most values that a table may hold.
MOST_VALUES = 50_000_000
_PYTHON_STEPS = 500_000
# A state is explored at random until each action has had this many tries, and then less and less.
_TRIES, _SARSA_TRIES, _LEAST_EPSILON = 10.0, 0.5, 0.1


def rules_for(env: gym.Env) -> Rules:
    """Return the compiled form of an environment if it has one, and otherwise its Python form."""
    if isinstance(env.observation_space, gym.spaces.Graph):
        raise InputError(
            f"{env_name(env)} observes a graph, which no table can hold. Use a DQN (--algorithm dqn)."
        )
    return as_compiled(env) or Foreign(env)


def default_algorithm(env: gym.Env) -> str:
    """Return "q" where a table suits the observations, and "dqn" where they are continuous or too many."""
    if isinstance(env.observation_space, gym.spaces.Graph):
        return "dqn"
    if is_built_in(env):
        return "q"
    low, high, whole = bounds(env.observation_space)
    log_values = np.log(high - low + 1).sum() + np.log(env.action_space.n)  # type: ignore[attr-defined]
    return "q" if whole.all() and log_values <= np.log(MOST_VALUES) else "dqn"


def view_for(rules: Rules, bins: Bins, as_taught: bool, seed: int) -> View:
    """Return the bins of the table, once it is known to fit."""
    if isinstance(rules, Foreign):
        name = env_name(rules.env)
        view = grid_for(rules.env.observation_space, bins, lambda: rules.sample(seed))
    elif bins is None:
        name, view = rules.name, rules.view(as_taught)
    else:
        raise InputError("This environment has discrete states or bins of its own. Leave out bins.")
    remedy = "Use fewer bins, or a DQN (--algorithm dqn)."
    if view.n_cells * rules.n_actions > MOST_VALUES:
        raise InputError(f"A table for {name} would hold over {MOST_VALUES:,} values. {remedy}")
    require_memory(48 * view.n_cells * rules.n_actions, f"A table for {name}", remedy)
    return view


def usual_steps(rules: Rules) -> int:
    """Return a budget that lets the values settle: more for large problems, and for random ones."""
    model = rules.model()
    if model is None:
        return _PYTHON_STEPS
    n_pairs = len(model.rewards)
    if model.transitions.nnz == n_pairs:
        return min(max(1_000_000, 2_000 * n_pairs), 400_000_000)
    return min(max(20_000_000, 10_000 * n_pairs), 400_000_000)


def loop_settings(
    rules: Rules,
    advice: dict[str, Any],
    algorithm: str,
    discount: float,
    learning_rate: float | None,
    epsilon: float | None,
) -> Settings:
    """Fill in what the user left open, from the environment's advice or else the general defaults."""
    rate = advice.get("learning_rate") if learning_rate is None else learning_rate
    epsilon = advice.get("epsilon") if epsilon is None else epsilon
    limit = min(rules.time_limit or rules.cap, rules.training_limit or 2**62)
    # A value depends on about `horizon` others in turn, and falling step sizes must wait for them all.
    horizon = min(3 / max(1 - discount, 1e-9), 100)
    patience = advice.get("patience", max(horizon, 10))
    # The other two let a bad try lower their targets. In large steps that would scare them off for good.
    first_rate = 1.0 if algorithm == "q" else 0.1
    # SARSA learns the value of the policy that it follows, so its exploration has to die away.
    least_epsilon, tries = (0.0, _SARSA_TRIES) if algorithm == "sarsa" else (_LEAST_EPSILON, _TRIES)
    return Settings(
        algorithm=ALGORITHMS.index(algorithm),
        discount=discount,
        rate=float(rate or first_rate),
        patience=np.inf if rate else patience / first_rate,
        epsilon=float(least_epsilon if epsilon is None else epsilon),
        curiosity=tries * rules.n_actions if epsilon is None else 0.0,
        resting_action=rules.resting_action,
        episode_limit=1 if advice.get("sweep") else limit,
        backward=advice.get("backward", False),
        sweep=advice.get("sweep", False),
    )
