"""Agents that keep a table of action values."""

from collections.abc import Callable
from typing import Any, Self

import gymnasium as gym
import numpy as np
import pandas as pd

from hoplearn.core.errors import InputError, check_choice, check_count, check_number
from hoplearn.core.files import PathLike
from hoplearn.core.model import Model
from hoplearn.core.seeds import RandomState, resolve_seed
from hoplearn.core.threads import resolve_jobs
from hoplearn.envs.batch import episode_seeds
from hoplearn.envs.grid import Bins, locate
from hoplearn.envs.record import rebuild, rebuild_to_resume, record
from hoplearn.envs.resolve import built_in_class, default_discount, make_env
from hoplearn.envs.spaces import ObservationChecker, build, listed_observations
from hoplearn.rl.episodes import Episodes, best_legal, run_table
from hoplearn.rl.tabular.defaults import loop_settings, rules_for, usual_steps, view_for
from hoplearn.rl.tabular.loop import ALGORITHMS
from hoplearn.rl.tabular.run import Run
from hoplearn.rl.training import UNLIMITED, Monitor, check_training, legal_mask, take_up


class QLearning(Model):
    """Q-learning, SARSA or double Q-learning, for any environment with discrete actions.

    Each step does ``Q[s, a] += learning_rate * (r + discount * Q[s', a'] - Q[s, a])``, where a' is
    the best legal action (for SARSA, the next one taken), and the future counts for nothing if s'
    ends the episode. The table is evaluated as it learns, and the best one is kept.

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
        Use the tutorials' settings for the corridor, the maze or FlappyBird.
    n_jobs
        Threads for evaluation. The result does not depend on them.

    Attributes
    ----------
    q_table_ : ndarray
        States (or combinations of bins) x actions. An illegal action has minus infinity.
    steps_ : int
        Steps of training taken.
    history_ : DataFrame
        A row for each evaluation.
    gap_ : float or None
        Where the model is known: the optimal value of the start, less that under this agent's policy.
    validation_score_ : float
        The mean score of the kept table on validation episodes.

    Examples
    --------
    >>> agent = QLearning(random_state=0).fit("corridor")
    >>> agent.q_table_[:5, 1].round(4).tolist()
    [0.6561, 0.729, 0.81, 0.9, 1.0]
    """

    kind = "q-learning"
    default_grid = {"algorithm": ["q", "double-q"], "learning_rate": [None, 0.1], "epsilon": [None, 0.1, 0.3]}
    _saved = (
        *("environment_", "q_table_", "bins_", "resting_action_", "discount_", "steps_", "history_"),
        *("gap_", "optimal_value_", "reached_target_", "validation_score_", "checkpoint_"),
    )

    def __init__(
        self,
        discount: float | None = None,
        *,
        algorithm: str = "q",
        learning_rate: float | None = None,
        epsilon: float | None = None,
        bins: Bins = None,
        as_taught: bool = False,
        n_jobs: int | None = None,
        random_state: RandomState = None,
        verbose: bool = False,
    ) -> None:
        self.discount = discount
        self.algorithm = algorithm
        self.learning_rate = learning_rate
        self.epsilon = epsilon
        self.bins = bins
        self.as_taught = as_taught
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        env: Any,
        steps: int | None = None,
        target_return: float | None = None,
        *,
        episodes: int | None = None,
        checkpoint: PathLike | None = None,
        resume: bool = False,
        log_dir: PathLike | None = None,
        **env_options: Any,
    ) -> Self:
        """Learn to act in an environment.

        Parameters
        ----------
        env
            A built-in name, a Gymnasium id, ``"package:Id"``, a ``gym.Env`` or an `MDP`.
        steps
            Steps to take in all. By default, what suits the problem's size.
        target_return
            Stop once fresh episodes confirm this mean score.
        episodes
            Stop after this many training episodes.
        checkpoint
            A file to save the agent in every minute, on Ctrl-C and at the end.
        resume
            Go on from ``checkpoint``, with its settings, or without one from where this agent stands.
        log_dir
            A folder for TensorBoard logs.
        **env_options
            For the environment, such as ``data``.
        """
        check_training(steps, target_return, checkpoint)
        self._check(episodes)
        if resume:
            take_up(self, checkpoint)
            made = rebuild_to_resume(self.environment_, env, **env_options)
        else:
            taught = {"as_taught": True} if self.as_taught and isinstance(env, str) and env == "maze" else {}
            made = make_env(env, **taught | env_options)
        run, plan = self._start(made, resume)
        plan["steps"] = steps or (UNLIMITED if episodes else plan["steps"])
        plan["episodes"] = episodes or (UNLIMITED if steps else plan["episodes"])
        plan["steps"] = min(plan["steps"], plan["episodes"] * run.settings.episode_limit)
        recorded = record(made)

        def save_now_and_then() -> None:
            if checkpoint is not None and monitor.checkpoint_due():
                self._keep(run, plan, recorded).save(checkpoint)

        total = plan["steps"] if plan["episodes"] == UNLIMITED else None
        with Monitor(f"Training on {recorded['name']}", total, self.verbose, log_dir) as monitor:
            monitor.advance(run.steps)
            run.train(plan["steps"], plan["episodes"], target_return, monitor, save_now_and_then)
            self._keep(run, plan, recorded)
            if checkpoint is not None:
                self.save(checkpoint)
        return self

    def predict(self, observation: Any, action_mask: Any = None) -> int:
        """Return the best legal action for one observation, as the environment gives it."""
        if "_cell_of" not in vars(self):
            self._cell_of = self._locator()
        mask = legal_mask(action_mask, self.q_table_.shape[1])
        action = best_legal(self.q_table_, self._cell_of(observation), mask, self.resting_action_)
        return int(self.environment_["first_action"] + action)

    def run_episodes(self, env: gym.Env, episodes: int, seed: int, max_steps: int | None = None) -> Episodes:
        """Play greedy episodes in an environment of the kind that the agent was trained on."""
        seeds, threads = episode_seeds(seed, episodes), resolve_jobs(self.n_jobs)
        return run_table(rules_for(env), self.q_table_, self.bins_, seeds, max_steps, threads)

    def q_frame(self) -> pd.DataFrame:
        """Return `q_table_` with named states and actions, and NaN for illegal actions."""
        self._check_fitted()
        first, n_actions = self.environment_["first_action"], self.environment_["n_actions"]
        states, actions = None, range(first, first + n_actions)
        if self.environment_["origin"] == "built-in":
            env: Any = rebuild(self.environment_).unwrapped
            states, actions = env.row_names(), env.action_names
        elif (listed := listed_observations(build(self.environment_["observation_space"]))) is not None:
            states = listed.set_index(list(listed)).index
        frame = pd.DataFrame(self.q_table_, states, pd.Index(actions, name="action"))
        return frame.replace(-np.inf, np.nan).rename_axis("state" if states is None else states.names)

    def _check(self, episodes: int | None) -> None:
        check_choice("algorithm", self.algorithm, ALGORITHMS)
        for name, value, bounds in (
            ("discount", self.discount, {"at_least": 0, "at_most": 1}),
            ("learning_rate", self.learning_rate, {"above": 0, "at_most": 1}),
            ("epsilon", self.epsilon, {"at_least": 0, "at_most": 1}),
        ):
            if value is not None:
                check_number(name, value, **bounds)
        if episodes is not None:
            check_count("episodes", episodes, at_most=UNLIMITED)

    def _start(self, env: gym.Env, resume: bool) -> tuple[Run, dict[str, int]]:
        """Return a run, new or as this agent left it, and its planned steps and episodes."""
        seed = self.checkpoint_["seed"] if resume else resolve_seed(self.random_state)
        rules = rules_for(env)
        if self.as_taught and not rules.taught:
            raise InputError("as_taught applies to the corridor, the maze and flappy only.")
        advice = rules.taught if self.as_taught else rules.learning
        discount = default_discount(env) if self.discount is None else float(self.discount)
        view = view_for(rules, self.bins, self.as_taught, seed)
        settings = loop_settings(rules, advice, self.algorithm, discount, self.learning_rate, self.epsilon)
        plan = {
            "steps": advice.get("steps") or usual_steps(rules),
            "episodes": advice.get("episodes", UNLIMITED),
        }
        run = Run(
            rules, view, settings, seed, 10 * advice["episodes"] if "episodes" in advice else plan["steps"]
        )
        run.threads = resolve_jobs(self.n_jobs)
        if resume:
            run.restore(self.checkpoint_["run"], self.steps_)
            plan = dict(self.checkpoint_["plan"])
        return run, plan

    def _keep(self, run: Run, plan: dict[str, int], recorded: dict[str, Any]) -> Self:
        kept = run.kept()
        self.environment_, self.q_table_, self.bins_ = recorded, kept.table, run.view.bins
        self.resting_action_, self.discount_ = run.rules.resting_action, run.settings.discount
        self.steps_, self.reached_target_ = run.steps, run.reached_target
        self.history_ = pd.DataFrame([*run.rows, *([run.last.row] if run.last else [])])
        self.validation_score_, self.gap_ = kept.row["evaluation_score"], kept.row.get("gap")
        self.optimal_value_ = run.optimum and run.optimum.start_value
        self.checkpoint_: dict[str, Any] = {"seed": run.seed, "plan": plan, "run": run.state()}
        self.__dict__.pop("_cell_of", None)
        return self

    def _locator(self) -> Callable[[Any], int]:
        self._check_fitted()
        recorded, function = self.environment_, locate
        if recorded["origin"] == "built-in":
            function = built_in_class(recorded["name"]).functions[3]  # type: ignore[union-attr]
        check, bins, last = (
            ObservationChecker(build(recorded["observation_space"])),
            self.bins_,
            len(self.q_table_) - 1,
        )
        return lambda observation: min(function(bins, check(observation)), last)

    def _state(self) -> dict[str, Any]:
        return _without_empty_rows(super()._state())

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(_with_empty_rows(state))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_cell_of"}


def _without_empty_rows(value: Any) -> Any:
    """Most combinations of bins are never met, so a file holds only the rows that are in use."""
    if isinstance(value, dict):
        return {
            key: item if key == "environment_" else _without_empty_rows(item) for key, item in value.items()
        }
    if isinstance(value, np.ndarray) and value.ndim == 2:
        used = np.flatnonzero(value.any(axis=1))
        return {"n_rows": len(value), "used_rows": used.astype(np.int32), "entries": value[used]}
    return value


def _with_empty_rows(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    if "used_rows" not in value:
        return {key: _with_empty_rows(item) for key, item in value.items()}
    array = np.zeros((value["n_rows"], value["entries"].shape[1]), value["entries"].dtype)
    array[value["used_rows"]] = value["entries"]
    return array
