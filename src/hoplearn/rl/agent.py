"""The base of `QLearning` and `DQN`: one ``fit``, with resuming and saving."""

import contextlib
import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar

import gymnasium as gym
import numpy as np
import pandas as pd
from sklearn.base import clone

from hoplearn.core.errors import InputError, check_count, check_number
from hoplearn.core.files import PathLike
from hoplearn.core.model import Model, fitting
from hoplearn.core.modelfile import read_version
from hoplearn.core.notes import note
from hoplearn.core.seeds import RandomState, resolve_seed
from hoplearn.envs.adapter import Policy
from hoplearn.envs.base import BuiltInEnv
from hoplearn.envs.copying import plays_alike_in_workers
from hoplearn.envs.record import EnvironmentRecord
from hoplearn.envs.resolve import as_compiled, default_discount, defaults_for, is_built_in, make_env
from hoplearn.envs.wrappers import env_name
from hoplearn.loading import load_as
from hoplearn.rl.fitting import Fitting, Reporting
from hoplearn.rl.logs.learning import fit_log, is_log
from hoplearn.rl.rollout import BatchPolicy, TablePolicy
from hoplearn.rl.run import Run, Setup
from hoplearn.rl.training import HISTORY, UNLIMITED, Goal, Learner, Snapshot, State

BuiltIn = TypeVar("BuiltIn", bound=BuiltInEnv)

# A refit goes on from the scored agent, for this share of its steps.
_REFIT_SHARE = 0.2


class Agent(Model, ABC, Generic[Setup, Snapshot, State]):
    """An estimator that learns to act. It is evaluated as it learns, and keeps the best policy."""

    _saved = ("_run", "_before_refit")
    _discrete_only: ClassVar[bool] = True
    discount: float | None
    random_state: RandomState
    verbose: bool

    _run: Run[Setup, Snapshot, State]
    #: For an agent that was `refitted`: the run of the one that it came from.
    _before_refit: Run[Setup, Snapshot, State] | None
    #: The kept policy, ready to act. It is built on first use, and never pickled.
    _acting: Any = None

    @property
    def environment_(self) -> EnvironmentRecord:
        """What the agent was trained on."""
        return self._run.environment

    @property
    def discount_(self) -> float:
        """The discount that was used."""
        return self._run.discount

    @property
    def steps_(self) -> int:
        """Steps of training taken."""
        return self._run.steps

    @property
    def episodes_(self) -> int:
        """Episodes of training finished."""
        return self._run.progress.episodes

    @property
    def history_(self) -> pd.DataFrame:
        """A row per evaluation.

        Its columns are ``steps``, ``episodes``, ``training_return``, ``evaluation_score``,
        ``steps_per_episode``, ``loss``, ``mean_value``, ``epsilon`` and, where the model is known, ``gap``.
        """
        rows = self._run.progress.history
        return pd.DataFrame(rows, columns=None if rows else HISTORY)

    @property
    def validation_score_(self) -> float:  # type: ignore[override]
        """The kept policy's mean score on validation episodes."""
        return self._run.best.score

    @property
    def reached_target_(self) -> bool:
        """Whether fresh episodes confirmed ``target_return``."""
        return self._run.progress.reached_target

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
        callback: Callable[[Self], object] | None = None,
        callback_every: int | None = None,
        **env_options: Any,
    ) -> Self:
        """Learn to act in an environment.

        On Ctrl-C the agent is left fitted and resumable, and ``KeyboardInterrupt`` is raised.

        Parameters
        ----------
        env
            A built-in name, a Gymnasium id, ``"package:Id"``, a ``gym.Env`` or an `MDP`. Or a log, to
            learn from without playing: `Transitions`, a DataFrame or a table's path.
        steps
            Steps to take in all, counting those before a resumption. By default, what suits the problem.
        target_return
            Stop once fresh episodes confirm this mean score.
        episodes
            Stop after this many training episodes.
        checkpoint
            A file to save the whole state of training in: every minute, on Ctrl-C and at the end.
        resume
            Go on from ``checkpoint``, with its settings, or if there is none from where this agent stands.
            In compiled environments the result equals that of an unbroken run.
        log_dir
            A folder for TensorBoard logs.
        callback
            Called after each evaluation with a fitted copy of the agent, which holds the latest policy
            and not the best one. Return True to stop training.
        callback_every
            Call it after every so many training episodes instead. By default, a callback with a method
            ``every(episodes)`` says by it how many more are to pass, as `hoplearn.Lesson` does.
        **env_options
            For the environment's constructor, such as ``data``. For a table, those of `read_transitions`.
        """
        reporting = Reporting(checkpoint, log_dir, callback, callback_every)
        for name, count in (("steps", steps), ("episodes", episodes)):
            if count is not None:
                check_count(name, count, at_most=UNLIMITED)
        if is_log(env):
            if resume or checkpoint or episodes or callback_every or target_return is not None:
                raise InputError(
                    "Training on a log takes only steps, callback and log_dir, and is not resumed."
                )
            fit_log(self, env, steps, reporting, **env_options)
            return self
        if resume:
            self._take_up(checkpoint)
            made = self.env_to_resume(env, **env_options)
            earlier = self._before_refit or self._run
            seed, discount = earlier.seed, earlier.discount
            goal = replace(earlier.goal, target=None) if earlier.progress.reached_target else earlier.goal
        else:
            self._check_parameters()
            made = make_env(env, **self._env_options(env) | env_options)
            if self._discrete_only and not isinstance(made.action_space, gym.spaces.Discrete):
                raise InputError(
                    f"{env_name(made)} has {type(made.action_space).__name__} actions, and a table needs "
                    "Discrete ones. Use a DQN (--algorithm dqn)."
                )
            earlier, seed = None, resolve_seed(self.random_state)
            discount = default_discount(made) if self.discount is None else self.discount
            check_number("discount", discount, at_least=0, at_most=1)
            goal = Goal() if steps or episodes else self._default_goal(made)  # A given budget is used up.
        if steps or episodes:
            goal = replace(goal, steps=steps or UNLIMITED, episodes=episodes or UNLIMITED)
        if target_return is not None:
            check_number("target_return", target_return)
            if not defaults_for(made).takes_target:
                raise InputError(
                    "A target return does not apply to this environment. Set the number of steps instead."
                )
            goal = replace(goal, target=float(target_return))
        Fitting(self, made, float(discount), seed, goal, reporting, earlier).run()
        return self

    def refitted(self, env: gym.Env, steps: int | None = None) -> Self:
        """Return a copy that has also learned in an environment with more data, such as a whole history.

        It goes on from this agent, unless the new data call for other states or actions; it then starts
        afresh, for ``steps``. Resuming the copy goes on from this agent, as an unbroken run would.
        """
        self._check_fitted()
        before = self._before_refit or self._run
        try:
            before.environment.rebuild(env)
        except InputError:
            refitted = clone(self).fit(env, steps)
        else:
            goal = Goal(before.steps + math.ceil(_REFIT_SHARE * before.steps))
            refitted = copy.copy(self)
            Fitting(refitted, env, before.discount, before.seed, goal, earlier=before, new_data=True).run()
        refitted._run, refitted._before_refit = replace(refitted._run, checkpoint=None), before
        return refitted

    def trains_in_workers(self, env: Any = None, *data: Any, **more_data: Any) -> bool:
        """Tell whether other processes can be given an environment, and would play it as this one does."""
        if not isinstance(env, gym.Env) or as_compiled(env) is not None or plays_alike_in_workers(env):
            return True
        note(f"{env_name(env)} may behave differently in other processes, so agents train one by one.")
        return False

    def was_saved_as_scored(self) -> bool:
        """Tell whether this agent has a held-out report, and was not refitted after it."""
        return self.report_ is not None and self._before_refit is None

    def env_to_resume(self, env: Any, **options: Any) -> gym.Env:
        """Return the environment in which training would go on, once ``env`` is known to be the same."""
        if self._run.fields is not None:
            raise InputError("This agent learned from a log, and cannot be resumed. Train a new one.")
        return (self._before_refit or self._run).environment.rebuild_to_resume(env, **options)

    @abstractmethod
    def predict(self, observation: Any, action_mask: Any = None) -> Any:
        """Return the best legal action for one observation as the environment gives it, or for a batch."""

    def export(self, path: PathLike) -> None:
        """Write the policy for other programs: as an ONNX model, or as a table with a row per state.

        The name's ending decides: ``.onnx``, or ``.csv``, ``.tsv``, ``.parquet`` or ``.xlsx``. The model
        maps a batch ``observation`` to ``action``, and does its own scaling or binning.
        """
        from hoplearn.rl.export import export

        self._check_fitted()
        export(self, path)

    def policy_for(self, env: gym.Env) -> Policy | BatchPolicy:
        """Return the fastest form in which `hoplearn.rl.rollout.rollout` can play this agent."""
        self._check_fitted()
        if self._run.fields is not None:  # The features of a Box are its own numbers, which predict takes.
            is_box = isinstance(env.observation_space, gym.spaces.Box) and not is_built_in(env)
            if not is_box or np.any(getattr(env.action_space, "start", 0)):
                return self
            return BatchPolicy(lambda rows, masks: self.predict(rows, masks if masks.size else None))
        # A built-in environment has bins and features of its own, which a wrapper around it hides.
        sees_alike = is_built_in(env) == self.environment_.is_built_in
        return (self._fast_policy(env) or self) if sees_alike else self

    def summary(self) -> dict[str, object]:
        options, space = self.environment_.options, self.environment_.action_space
        plain = {name: value for name, value in options.items() if isinstance(value, str | int | float)}
        source: dict[str, object] = {"environment_options": plain}
        if (fields := self._run.fields) is not None:
            source = {"state": fields.names, "action": [one.name for one in fields.actions]}
        return {
            "environment": self.environment_.name,
            **source,
            "actions": self.environment_.n_actions if space is None else str(space),
            "steps_trained": self.steps_,
            "discount": self.discount_,
            "validation_score": self.validation_score_,
        }

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_acting": None}

    @abstractmethod
    def description(self) -> tuple[str, str]:
        """Return the algorithm as ``--algorithm`` names it, and what was trained, in words."""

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
        self, env: gym.Env, discount: float, seed: int, target: float | None, setup: Setup | None
    ) -> contextlib.AbstractContextManager[tuple[Learner[Snapshot, State], Setup]]:
        """Return a learner that knows nothing yet, with its setup: an earlier run's, or else a new one."""

    @abstractmethod
    def _fast_policy(self, env: gym.Env | None) -> Policy | BatchPolicy | None:
        """Return any faster form of the kept policy than ``predict``. Only a table needs no ``env``."""

    def _table_policy(self) -> TablePolicy | None:
        """Return the kept policy if it is a table."""
        return policy if isinstance(policy := self._fast_policy(None), TablePolicy) else None

    def _resumable(self, run: Run[Setup, Snapshot, State]) -> Run[Setup, Snapshot, State]:
        """Return the run with a checkpoint."""
        if run.checkpoint is None:
            raise InputError("This agent came from a callback, and cannot be resumed. Use checkpoint=.")
        return run

    def _hold(self, run: Run[Setup, Snapshot, State]) -> None:
        self._run, self._before_refit, self._acting = run, None, None

    def _take_up(self, checkpoint: PathLike | None) -> None:
        """Become the agent in a checkpoint, settings included. Without one, be fitted already."""
        if checkpoint is None or (self.__sklearn_is_fitted__() and not Path(checkpoint).exists()):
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
        self.__dict__.update(vars(saved), notes_=self.notes_, report_=None, _acting=None)


def environment_for(agent: object, env: Any = None, **options: Any) -> gym.Env:
    """Return an agent's own environment, or ``env`` once it is known to suit the agent."""
    if isinstance(agent, Agent):
        agent._check_fitted()
        if (fields := agent._run.fields) is None:
            return agent.environment_.rebuild(env, **options)
        if env is None:
            raise InputError("This agent learned from a log. Name an environment to play: --env, or env=.")
        return fields.check_suits(make_env(env, **options))
    # Any other model of ours has a `predict` too, for other inputs.
    if env is None or isinstance(agent, Model) or not hasattr(agent, "predict"):
        raise InputError(
            f"Expected a trained agent, not a {type(agent).__name__}. Open a file with hoplearn.load."
        )
    return make_env(env, **options)


def built_in_of(agent: Agent, kind: type[BuiltIn]) -> BuiltIn:
    """Return an agent's own environment, once it is known to be of this built-in kind."""
    if not isinstance(env := environment_for(agent).unwrapped, kind):
        raise InputError(f"This agent was trained on {agent.environment_.name}, and not on {kind.name}.")
    return env
