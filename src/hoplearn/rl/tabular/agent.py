"""Agents that keep a table of action values."""

import contextlib
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import gymnasium as gym
import numpy as np
import pandas as pd

from hoplearn.core.errors import InputError, check_choice, check_number
from hoplearn.core.memory import require_memory
from hoplearn.core.packing import record
from hoplearn.core.seeds import RandomState
from hoplearn.core.threads import resolve_jobs
from hoplearn.envs.adapter import GymAdapter
from hoplearn.envs.base import CompiledEnv
from hoplearn.envs.defaults import TabularConfig
from hoplearn.envs.discretizer import MAX_TABLE_VALUES, Bins, Discretizer, discretize, from_space
from hoplearn.envs.resolve import defaults_for, simulator_for, taught_options
from hoplearn.envs.spaces import listed_observations
from hoplearn.envs.wrappers import env_name
from hoplearn.rl.agent import Agent
from hoplearn.rl.logs.fields import in_logged_terms
from hoplearn.rl.logs.learning import LogEnv
from hoplearn.rl.rollout import TablePolicy
from hoplearn.rl.tabular.cautious import CAUTIONS, CautiousTable
from hoplearn.rl.tabular.learner import SparseRows, TabularLearner, TabularState, loop_settings, usual_steps
from hoplearn.rl.tabular.loop import ALGORITHMS
from hoplearn.rl.training import Goal, Learner

# Random steps that give unbounded fields a range.
_SAMPLED_STEPS = 5_000
_NAMES = {"q": "Q-learning", "sarsa": "SARSA", "double-q": "double Q-learning"}


@record("table setup")
@dataclass(frozen=True)
class TableSetup:
    """How observations become rows, the action that wins ties, and the start's optimal value if known."""

    bins: np.ndarray
    tie_break_action: int
    optimal_value: float | None


@dataclass(repr=False, eq=False)
class QLearning(Agent[TableSetup, SparseRows, TabularState]):
    """Q-learning, SARSA or double Q-learning, for any environment with discrete actions.

    Each step does ``Q[s, a] += learning_rate * (r + discount * Q[s', a'] - Q[s, a])``, where a' is
    the best legal action (for SARSA, the next one taken), and the future counts for nothing if s'
    ends the episode (Watkins, 1989; Rummery and Niranjan, 1994; van Hasselt, 2010). The table is
    evaluated as it learns, and the best one is kept.

    Parameters
    ----------
    discount
        By default a built-in environment's own, and 0.99 for any other.
    algorithm
        "q", "sarsa" or "double-q".
    learning_rate
        A fixed step size. By default it falls as a value is updated more often.
    epsilon
        A fixed chance of exploring. By default it falls as a state is met more often.
    bins
        For continuous observations: a number of equal bins, or for each continuous field a number
        or a list of inner edges.
    as_taught
        Use the tutorials' settings, which the corridor, the maze and FlappyBird have.
    n_jobs
        Threads for evaluation. The result does not depend on them.

    Attributes
    ----------
    steps_, history_, validation_score_, reached_target_
        See `hoplearn.rl.agent.Agent`.

    Examples
    --------
    >>> agent = QLearning(random_state=0).fit("corridor")
    >>> agent.q_table_[:5, 1].round(4).tolist()
    [0.6561, 0.729, 0.81, 0.9, 1.0]
    """

    kind = "q-learning"
    default_grid = {"algorithm": ["q", "double-q"], "learning_rate": [None, 0.1], "epsilon": [None, 0.1, 0.3]}

    discount: float | None = None
    _: KW_ONLY
    algorithm: str = "q"
    learning_rate: float | None = None
    epsilon: float | None = None
    bins: Bins = None
    as_taught: bool = False
    n_jobs: int | None = None
    random_state: RandomState = None
    verbose: bool = False

    @property
    def q_table_(self) -> np.ndarray:
        """States (or combinations of bins) x actions, read-only. An illegal action has minus infinity."""
        table = self._run.best.policy.dense.view()
        table.flags.writeable = False  # A change would not be saved.
        return table

    @property
    def gap_(self) -> float | None:
        """Where the model is known: the optimal value of the start, less that under this agent's policy.

        The table is then chosen by this gap, so it says how good the policy is, but is no held-out score.
        """
        return self._run.best.gap

    @in_logged_terms
    def predict(self, observation: Any, action_mask: Any = None) -> Any:
        """Return the best legal action for one observation, or for each of a batch."""
        if self._acting is None:
            self._acting = self._fast_policy()
        self._run.note_far(observation)
        return self._acting.predict(observation, action_mask)

    def q_frame(self) -> pd.DataFrame:
        """Return `q_table_` with named states and actions, and NaN for illegal or unlogged actions."""
        self._check_fitted()
        recorded, fields = self.environment_, self._run.fields
        actions: Any
        states, actions = None, range(recorded.first_action, recorded.first_action + recorded.n_actions)
        if recorded.is_built_in:
            env: Any = recorded.rebuild().unwrapped
            states, actions = env.row_names(), env.action_names
        elif (listed := listed_observations(recorded.observation_space.build())) is not None:
            listed = listed if fields is None else fields.labelled(listed.set_axis(fields.names, axis=1))
            states = listed.set_index(list(listed)).index
        table = self.q_table_
        if fields is not None:
            is_logged = np.isin(np.arange(len(table)), self._run.best.policy.used_rows)
            actions, table = fields.choices[0], np.where(is_logged[:, None], table, np.nan)
        frame = pd.DataFrame(table, states, pd.Index(actions, name="action"))
        return frame.replace(-np.inf, np.nan).rename_axis("state" if states is None else states.names)

    def summary(self) -> dict[str, object]:
        optimum = self._run.setup.optimal_value
        return super().summary() | ({} if optimum is None else {"optimal_value": optimum})

    def description(self) -> tuple[str, str]:
        table = self._run.best.policy
        size = table.n_rows * self.environment_.n_actions
        method = _NAMES[self.algorithm] if self._run.goal.steps else "solving the model exactly"
        return self.algorithm, f"a table of {size:,} values by {method}"

    def _check_parameters(self) -> None:
        check_choice("algorithm", self.algorithm, ALGORITHMS)
        if self.learning_rate is not None:
            check_number("learning_rate", self.learning_rate, above=0, at_most=1)
        if self.epsilon is not None:
            check_number("epsilon", self.epsilon, at_least=0, at_most=1)

    def _env_options(self, env: object) -> dict[str, object]:
        return dict(taught_options(env)) if self.as_taught else {}

    def _default_goal(self, env: gym.Env) -> Goal:
        if isinstance(env, LogEnv):
            return Goal(len(CAUTIONS))
        config = self._config(env)
        if config.solve and self.algorithm == "q" and self.learning_rate is self.epsilon is None:
            return Goal(steps=0)
        if config.episodes:
            return Goal(episodes=config.episodes)
        return Goal(usual_steps(simulator_for(env), config))

    @contextlib.contextmanager
    def _learner(
        self, env: gym.Env, discount: float, seed: int, target: float | None, setup: TableSetup | None
    ) -> Iterator[tuple[Learner, TableSetup]]:
        if isinstance(env, LogEnv):
            if (self.algorithm, self.learning_rate, self.epsilon, self.as_taught) != ("q", None, None, False):
                raise InputError("A table is solved exactly from a log. It takes only discount and bins.")
            discretizer = from_space(env.observation_space, self.bins, lambda: env.training.states)
            cautious = CautiousTable(
                env, _check_size(discretizer, len(env.fields.choices[0]), "this log"), discount, seed
            )
            yield cautious, TableSetup(discretizer.bins, cautious.usual_action, None)
            return
        simulator, config = simulator_for(env), self._config(env)
        learner = TabularLearner(
            simulator,
            self._discretizer(simulator, config, seed, env_name(env)),
            loop_settings(simulator, config, self.algorithm, discount, defaults_for(env).tie_break_action),
            usual_steps(simulator, config),
            seed,
            in_full=target is not None,
            solves=config.solve,
            adjust=config.adjust,
            threads=resolve_jobs(self.n_jobs),
        )
        if setup is not None:  # Unbounded fields took their range from random play, which may not repeat.
            learner.bins = setup.bins
        optimum = None if learner.optimum is None else learner.optimum.start_value
        yield learner, TableSetup(learner.bins, learner.settings.tie_break_action, optimum)

    def _fast_policy(self, env: gym.Env | None = None) -> TablePolicy:
        self._check_fitted()
        recorded, setup = self.environment_, self._run.setup
        own = getattr(recorded.built_in, "functions", None)
        return TablePolicy(
            self._run.best.policy.dense,
            setup.bins,
            discretize if own is None else own.discretize,
            recorded.observation_space.build(),
            recorded.first_action,
            setup.tie_break_action,
            resolve_jobs(self.n_jobs),
        )

    def _config(self, env: gym.Env) -> TabularConfig:
        """Return the environment's settings, with those that the user gave in their place."""
        if isinstance(env.observation_space, gym.spaces.Graph):
            raise InputError(
                f"{env_name(env)} observes a graph, which no table can hold. Use a DQN (--algorithm dqn)."
            )
        defaults = defaults_for(env)
        config = defaults.taught if self.as_taught else defaults.tabular
        if config is None:
            raise InputError(
                f"as_taught applies to the problems of the tutorials, and not to {env_name(env)}."
            )
        given: dict[str, Any] = {"learning_rate": self.learning_rate, "epsilon": self.epsilon}
        return replace(config, **{name: value for name, value in given.items() if value is not None})

    def _discretizer(
        self, simulator: CompiledEnv | GymAdapter, config: TabularConfig, seed: int, name: str
    ) -> Discretizer:
        """Return the bins of the table, once it is known to fit."""
        if isinstance(simulator, GymAdapter):
            steps = simulator.random_steps(_SAMPLED_STEPS, seed)
            sample = (simulator.numbers(step.observation) for step in steps)
            discretizer = from_space(simulator.observation_space, self.bins, lambda: np.array([*sample]))
        elif self.bins is None:
            discretizer = config.discretizer or simulator.discretizer()
        else:
            raise InputError("This environment has discrete states or bins of its own. Leave out bins.")
        return _check_size(discretizer, simulator.n_actions, name)


def _check_size(discretizer: Discretizer, n_actions: int, name: str) -> Discretizer:
    n_values = discretizer.n_states * n_actions
    remedy = "Use fewer bins, or a DQN (--algorithm dqn)."
    if n_values > MAX_TABLE_VALUES:
        raise InputError(f"A table for {name} would hold over {MAX_TABLE_VALUES:,} values. {remedy}")
    require_memory(48 * n_values, f"A table for {name}", remedy)
    return discretizer
