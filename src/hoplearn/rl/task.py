"""Agents on the shared protocol. The environment's `Benchmark` says what the rows and the baselines are."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hoplearn.core.errors import InputError, check_count
from hoplearn.core.files import PathLike
from hoplearn.core.names import resolve
from hoplearn.core.report import LeadingCases, Predictions
from hoplearn.core.wording import count, examples, metric_name
from hoplearn.envs.resolve import make_env, taught_options
from hoplearn.evaluation.keys import Keys
from hoplearn.evaluation.metrics import Metric
from hoplearn.evaluation.splits import Split
from hoplearn.evaluation.task import Task
from hoplearn.rl.agent import Agent
from hoplearn.rl.benchmark import LEARNED, AgentReport, Benchmark, Outcomes, Training, benchmark_of
from hoplearn.rl.logs.learning import is_log
from hoplearn.rl.rollout import Policy
from hoplearn.rl.seeds import train_seeds


@dataclass(frozen=True, kw_only=True)
class AgentTask(Task[Agent, Benchmark]):
    """An agent is scored on fresh episodes or, if it learns from a history, on its later periods.

    Attributes
    ----------
    episodes
        Fresh episodes to score on. By default 100, or as many as the environment asks for.
    max_steps
        Where to stop a scored episode. By default its time limit, or else a cap that the report states.
    seeds
        Train under this many seeds side by side, and keep the agent that does best on validation episodes.
    """

    # Episodes are never left out or refitted on, so only periods are named in the protocol's notes.
    subject, unit = "back-test", "periods"
    makes_own_data = True

    episodes: int | None = None
    max_steps: int | None = None
    seeds: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.folds is not None:
            raise InputError("An agent is not scored in folds. Use seeds to see how much training varies.")
        for name, limit in (("episodes", 2**31), ("max_steps", 2**31), ("seeds", 10_000)):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), at_most=limit)

    @classmethod
    def suited_to(cls, model: object, *data: Any, **more_data: Any) -> type[Task]:
        """A log has a task of its own. So has an agent from one, until it is given an environment."""
        source, run = data[0] if data else more_data.get("env"), getattr(model, "_run", None)
        if is_log(source) or (source is None and run is not None and run.fields is not None):
            return resolve("rl.logs.task:LogTask")
        return cls

    def dataset(self, model: Agent, *data: Any, **more_data: Any) -> Benchmark:
        """Return the `training_set` of an agent that is not fitted yet, and the `test_set` of any other."""
        is_new = isinstance(model, Agent) and not model.__sklearn_is_fitted__()
        return (self.training_set if is_new else self.test_set)(model, *data, **more_data)

    def training_set(
        self,
        model: Agent,
        env: Any,
        steps: int | None = None,
        target_return: float | None = None,
        *,
        checkpoint: PathLike | None = None,
        resume: bool = False,
        log_dir: PathLike | None = None,
        callback: Callable[[Agent], object] | None = None,
        callback_every: int | None = None,
        **env_options: Any,
    ) -> Benchmark:
        """Take the arguments of the agent's ``fit``."""
        if resume and model.__sklearn_is_fitted__():
            made = model.env_to_resume(env, **env_options)
        else:
            taught = taught_options(env) if getattr(model, "as_taught", False) else {}
            made = make_env(env, **{**taught, **env_options})
        training = Training(steps, target_return, checkpoint, resume, log_dir, callback, callback_every)
        benchmark = benchmark_of(made).on(made, None, self.episodes)
        if resume and benchmark.marks is None and model.was_saved_as_scored():
            held_out = np.isin(np.arange(len(benchmark)), benchmark.split().train, invert=True)
            if held_out.any():  # The user's split kept these periods out of the refit, and it still does.
                benchmark = replace(benchmark, marks=np.where(held_out, "test", "train"))
        return replace(benchmark, seed=self.seed, max_steps=self.max_steps, training=training)

    def test_set(
        self,
        model: Agent,
        env: Any = None,
        episodes: int | None = None,
        seed: int | None = None,
        max_steps: int | None = None,
        *,
        against: Mapping[str, Policy] | Sequence[Policy] = (),
        **env_options: Any,
    ) -> Benchmark:
        """Take the arguments of `hoplearn.evaluate`."""
        given = {"episodes": episodes, "seed": seed, "max_steps": max_steps}
        task = replace(self, **{name: value for name, value in given.items() if value is not None})
        benchmark = benchmark_of(model).for_agent(model, env, task.episodes, **env_options)
        benchmark = replace(benchmark, seed=task.seed, max_steps=task.max_steps)
        if not isinstance(against, Mapping):
            others = against if isinstance(against, Sequence) else [against]
            against = {f"agent {number}": rival for number, rival in enumerate(others, 2)}
        return benchmark.against(against)

    def split(self, data: Benchmark) -> list[Split]:
        return [data.split()]

    def fit(self, model: Agent, train: Benchmark, validation: Benchmark | None) -> Agent:
        if self.seeds is None:
            train.trained[:] = [model.fit(train.env, **train.training._asdict())]
            return model
        best, train.trained[:] = train_seeds(model, train, self.seeds)
        model.set_params(random_state=best.random_state)  # The protocol gives the result these settings.
        return best

    def refit(self, model: Agent, data: Benchmark) -> Agent:
        """Only a history has rows that were held out."""
        return model.refitted(data.problem.on_whole_history(), data.training.steps)

    def predict(self, model: Agent, test: Benchmark) -> Outcomes:
        outcomes = test.predict(model)
        for name, (rival, env) in test.rivals.items():
            if name in outcomes.baselines:
                raise InputError(f"A baseline is already called {name!r}. Give that agent another name.")
            outcomes.baselines[name] = replace(test, env=env).play(rival)
        if len(test.trained) > 1:
            outcomes.parts |= {f"seed {agent.random_state}": test.play(agent) for agent in test.trained}
        return outcomes

    def score(self, model: Agent, test: Benchmark, predictions: Any, title: str) -> AgentReport:
        report = test.score(model, predictions, title)
        if test.trained:
            _describe_training(report, model, test.training.target_return)
        elif isinstance(model, Agent) and (changed := model.environment_.changed_options(test.env)):
            report.notes.append(f"The agent was trained with a different {examples(changed)}.")
        _note_loss_to_random(report, test.metrics()[0])
        return report

    def leading_cases(self, model: Agent, test: Benchmark, predictions: Predictions) -> LeadingCases | None:
        return test.leading_cases(model, predictions)

    def trained_keys(self, model: Agent) -> Keys:
        return np.array([LEARNED])


def _describe_training(report: AgentReport, model: Agent, target: float | None) -> None:
    report.details["algorithm"], trained = model.description()
    report.details["steps"], ending = model.steps_, ""
    if target is not None:
        report.details["reached_target"] = model.reached_target_
        ending = f", and {'reached' if model.reached_target_ else 'did not reach'} the target of {target:g}"
    done = f"Trained {trained} for {count(model.steps_, 'step')}" if model.steps_ else f"Computed {trained}"
    report.notes.append(f"{done}{ending}.")


def _note_loss_to_random(report: AgentReport, metric: Metric) -> None:
    """The verdict names only the best baseline, which may be another."""
    own, random = report.metrics[metric.name], report.baselines.get("random", {}).get(metric.name, np.nan)
    if own < random if metric.higher_is_better else own > random:
        report.notes.append(
            f"The agent does not beat random actions: its {metric_name(metric.name)} is {own:.4g}, "
            f"and that of random actions is {random:.4g}. Try more --steps, or another --algorithm."
        )
