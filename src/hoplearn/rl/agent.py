"""The base of `QLearning` and `DQN`: one ``fit``, with resuming and saving."""

import contextlib
import copy
from abc import ABC, abstractmethod
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Generic, Self

import gymnasium as gym
import numpy as np
import pandas as pd
from sklearn.base import clone

from hoplearn.core.errors import InputError, check_count, check_number
from hoplearn.core.files import PathLike
from hoplearn.core.model import Model, fitting
from hoplearn.core.modelfile import read_version
from hoplearn.core.notes import note
from hoplearn.core.progress import announce
from hoplearn.core.seeds import RandomState, resolve_seed
from hoplearn.envs.adapter import Policy
from hoplearn.envs.record import EnvironmentRecord
from hoplearn.envs.resolve import default_discount, defaults_for, is_built_in, make_env
from hoplearn.loading import load_as
from hoplearn.rl.monitor import monitoring
from hoplearn.rl.rollout import BatchPolicy
from hoplearn.rl.training import (
    HISTORY,
    UNLIMITED,
    Candidate,
    Checkpoint,
    Goal,
    Learner,
    Progress,
    Snapshot,
    State,
    train_agent,
)

# A refit goes on from the scored agent, for this share of its steps. On three products of a restaurant, that
# cut the gap to the whole history's optimum from 0.4-1.0% to 0.1-0.3%. A full training reached 0.02-0.1%.
_REFIT_SHARE = 0.2


class Agent(Model, ABC, Generic[Snapshot, State]):
    """An estimator that learns to act. It is evaluated as it learns, and keeps the best policy.

    Attributes
    ----------
    environment_ : EnvironmentRecord
        What it was trained on.
    discount_ : float
        The discount that was used.
    steps_ : int
        Steps of training taken.
    history_ : DataFrame
        A row per evaluation: ``steps``, ``episodes``, ``training_return`` and ``evaluation_score``.
    validation_score_ : float
        The kept policy's mean score on validation episodes.
    reached_target_ : bool
        Whether fresh episodes confirmed ``target_return``.
    """

    _saved: ClassVar[tuple[str, ...]] = (
        *("environment_", "discount_", "_seed", "_goal", "steps_", "history_", "reached_target_"),
        *("_best", "_checkpoint", "_before_refit"),
    )
    discount: float | None
    random_state: RandomState
    verbose: bool

    environment_: EnvironmentRecord
    discount_: float
    _seed: int
    _goal: Goal
    _best: Candidate[Snapshot]
    _checkpoint: Checkpoint[Snapshot, State] | None
    #: For an agent that was `refitted`: the saved state of the one that it came from.
    _before_refit: dict[str, Any] | None
    #: The kept policy, ready to act. It is built on first use, and never pickled.
    _acting: Any = None

    @fitting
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

        On Ctrl-C the agent is left fitted and resumable, and ``KeyboardInterrupt`` is raised.

        Parameters
        ----------
        env
            A built-in name, a Gymnasium id, ``"package:Id"``, a ``gym.Env`` or an `MDP`.
        steps
            Steps to take in all, counting those before a resumption. By default, what suits the problem.
        target_return
            Stop once fresh episodes confirm this mean score.
        episodes
            Stop after this many training episodes.
        checkpoint
            A file to save the whole state of training in: every minute, on Ctrl-C and at the end.
        resume
            Go on from ``checkpoint``, with its settings, or without one from where this agent stands. In
            compiled environments the result equals that of an unbroken run.
        log_dir
            A folder for TensorBoard logs.
        **env_options
            For the environment's constructor, such as ``data``.
        """
        _check_training(steps, episodes, target_return, checkpoint)
        if resume:
            self._take_up(checkpoint)
            made = self.env_to_resume(env, **env_options)
            self._undo_refit()
            start, seed, discount = self._resumption(), self._seed, self.discount_
            goal = replace(self._goal, target=None) if self.reached_target_ else self._goal
        else:
            self._check_parameters()
            made = make_env(env, **self._env_options(env) | env_options)
            start, seed = None, resolve_seed(self.random_state)
            discount = default_discount(made) if self.discount is None else self.discount
            check_number("discount", discount, at_least=0, at_most=1)
            goal = self._default_goal(made)
            if steps or episodes:  # A budget that was asked for is used up.
                goal = Goal()
        if steps or episodes:
            goal = replace(goal, steps=steps or UNLIMITED, episodes=episodes or UNLIMITED)
        if target_return is not None:
            if not defaults_for(made).takes_target:
                raise InputError(
                    "This environment is not validated by its returns, so it takes no target. Set steps."
                )
            goal = replace(goal, target=float(target_return))
        return self._train(made, float(discount), seed, goal, start, checkpoint=checkpoint, log_dir=log_dir)

    def refitted(self, env: gym.Env, steps: int | None = None) -> Self:
        """Return a copy that has also learned in an environment with more data, such as a whole history.

        It goes on from this agent, unless the new data call for other states or actions; it then starts
        afresh, for ``steps``. Resuming the copy goes on from this agent, as an unbroken run would.
        """
        self._check_fitted()
        refitted = copy.copy(self)
        refitted._undo_refit()
        before = {name.strip("_"): getattr(refitted, name) for name in self._saved}
        try:
            self.environment_.rebuild(env)
        except InputError:
            refitted = clone(self).fit(env, steps)
        else:
            start = refitted._resumption()
            start = replace(
                start, progress=replace(start.progress, best=None)
            )  # It was judged on other data.
            goal = Goal(refitted.steps_ + max(1, round(_REFIT_SHARE * refitted.steps_)))
            refitted._train(env, self.discount_, self._seed, goal, start, new_episodes=True)
        refitted._checkpoint, refitted._before_refit = None, before
        return refitted

    def env_to_resume(self, env: Any, **options: Any) -> gym.Env:
        """Return the environment in which training would go on, once ``env`` is known to be the same."""
        recorded = self.environment_ if self._before_refit is None else self._before_refit["environment"]
        return recorded.rebuild_to_resume(env, **options)

    @abstractmethod
    def predict(self, observation: Any, action_mask: Any = None) -> int:
        """Return the best legal action for one observation, as the environment gives it."""

    def policy_for(self, env: gym.Env) -> Policy | BatchPolicy:
        """Return the fastest form in which `hoplearn.rl.rollout.rollout` can play this agent."""
        self._check_fitted()
        # A built-in environment has bins and features of its own, which a wrapper around it hides.
        sees_alike = is_built_in(env) == self.environment_.is_built_in
        return (self._fast_policy(env) or self) if sees_alike else self

    @property
    def validation_score_(self) -> float:  # type: ignore[override]
        return self._best.score

    def summary(self) -> dict[str, object]:
        options = self.environment_.options
        plain = {name: value for name, value in options.items() if isinstance(value, str | int | float)}
        return {
            "environment": self.environment_.name,
            "environment_options": plain,
            "actions": self.environment_.n_actions,
            "steps_trained": self.steps_,
            "discount": self.discount_,
            "validation_score": self.validation_score_,
        }

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_acting": None}

    @abstractmethod
    def _check_parameters(self) -> None:
        """Refuse bad parameters of the constructor."""

    def _env_options(self, env: object) -> dict[str, object]:
        """Return the options of an environment that the agent's parameters imply."""
        return {}

    @abstractmethod
    def _default_goal(self, env: gym.Env) -> Goal:
        """Return where training stops unless the user says."""

    @abstractmethod
    def _learner(
        self, env: gym.Env, discount: float, seed: int, target: float | None, resumed: bool
    ) -> contextlib.AbstractContextManager[Learner[Snapshot, State]]:
        """Return a learner that knows nothing yet, inside whatever context it needs."""

    @abstractmethod
    def _fast_policy(self, env: gym.Env) -> Policy | BatchPolicy | None:
        """Return the kept policy in a faster form than ``predict``, if it has one."""

    def _resumption(self) -> Checkpoint[Snapshot, State]:
        """Return the point from which training goes on."""
        assert self._checkpoint is not None
        return self._checkpoint

    def _keep(self, learner: Any) -> None:
        """Take from a learner what this kind of agent holds besides its policy."""

    def _train(
        self,
        env: gym.Env,
        discount: float,
        seed: int,
        goal: Goal,
        start: Checkpoint[Snapshot, State] | None,
        *,
        new_episodes: bool = False,
        checkpoint: PathLike | None = None,
        log_dir: PathLike | None = None,
    ) -> Self:
        recorded = EnvironmentRecord.of(env)

        def keep(progress: Progress[Snapshot], resumable: Checkpoint[Snapshot, State]) -> None:
            self.environment_, self.discount_, self._seed, self._goal = recorded, discount, seed, goal
            self.steps_, self.reached_target_ = learner.steps, progress.reached_target
            self.history_ = pd.DataFrame(progress.history, columns=None if progress.history else HISTORY)
            self._best = progress.best or Candidate(learner.policy(), np.nan)
            self._checkpoint, self._before_refit, self._acting = resumable, None, None
            self._keep(learner)
            if self._best.gap is not None:
                note("The policy was chosen by its exact gap to the optimum, so that gap is not held out.")
            if checkpoint is not None:
                Model.save(self, checkpoint)

        with self._learner(env, discount, seed, goal.target, resumed=start is not None) as learner:
            if start is not None:
                try:
                    learner.restore(start.learner, new_episodes)
                except (ValueError, RuntimeError) as error:
                    raise InputError(
                        "Training can only go on with the settings and in the environment that it began in."
                    ) from error
            total = None if goal.steps == UNLIMITED else goal.steps
            with monitoring(f"Training on {recorded.name}", total, self.verbose, log_dir) as monitor:
                progress = Progress() if start is None else start.progress
                keep(*train_agent(learner, goal, seed, progress, monitor, keep if checkpoint else None))
                if monitor.interrupted and checkpoint is not None:
                    announce(f"Saved {checkpoint} after {self.steps_:,} steps. To go on, add --resume.")
        return self

    def _undo_refit(self) -> None:
        if (state := self._before_refit) is not None:
            self.__dict__.update({name: state[name.strip("_")] for name in self._saved}, _acting=None)

    def _take_up(self, checkpoint: PathLike | None) -> None:
        """Become the agent in a checkpoint, settings included. Without one, be fitted already."""
        if checkpoint is None:
            if not self.__sklearn_is_fitted__():
                raise InputError(
                    "There is nothing to resume. Load a saved agent, or give its file as checkpoint."
                )
            return
        if (kind := read_version(checkpoint).kind) != self.kind:
            name = type(self).__name__
            raise InputError(f"holds a {kind} model, so a {name} cannot resume from it.", file=checkpoint)
        own = self.get_params(deep=False)
        unsaved = {name: own[name] for name in ("network", "device", "n_jobs", "verbose") if name in own}
        saved = load_as(type(self), checkpoint, **unsaved)
        self.__dict__.update(vars(saved), notes_=self.notes_, report_=None)


def environment_for(agent: object, env: Any = None, **options: Any) -> gym.Env:
    """Return an agent's own environment, or ``env`` once it is known to suit the agent."""
    if isinstance(agent, Agent):
        agent._check_fitted()
        return agent.environment_.rebuild(env, **options)
    # Any other model of ours has a `predict` too, for other inputs.
    if env is None or isinstance(agent, Model) or not hasattr(agent, "predict"):
        raise InputError(
            f"Expected a trained agent, not a {type(agent).__name__}. Open a file with hoplearn.load."
        )
    return make_env(env, **options)


def _check_training(
    steps: int | None, episodes: int | None, target_return: float | None, checkpoint: PathLike | None
) -> None:
    """Refuse bad arguments before any work can be lost to them."""
    for name, count in (("steps", steps), ("episodes", episodes)):
        if count is not None:
            check_count(name, count, at_most=UNLIMITED)
    if target_return is not None:
        check_number("target_return", target_return)
    if checkpoint is not None and not Path(checkpoint).parent.is_dir():
        raise InputError("its folder does not exist. Create it first.", file=checkpoint)
