"""Training an agent and scoring it on fresh episodes, under one seed or several."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
from sklearn.base import clone

from hoplearn.core.errors import check_count
from hoplearn.core.parallel import parallel_map
from hoplearn.core.report import Report
from hoplearn.core.seeds import resolve_seed
from hoplearn.rl.evaluation import check_scoring, evaluate


@dataclass
class AgentExperiment:
    """An environment, how to train on it, and the fresh episodes to score on.

    Attributes
    ----------
    training
        Keyword arguments of the agent's ``fit``.
    scoring
        Keyword arguments of `hoplearn.evaluate`.
    """

    env: gym.Env
    training: dict[str, Any] = field(default_factory=dict)
    scoring: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_scoring(**self.scoring)

    def fit(self, model: Any) -> Any:
        """Train an agent."""
        return model.fit(self.env, **self.training)

    def report(self, model: Any, seeds: Sequence[Any] = ()) -> Report:
        """Score a trained agent and say how training ended. ``seeds`` are the agents it was chosen from."""
        report = evaluate(model, self.env, **self.scoring)
        if len(seeds) > 1:
            for agent in seeds:
                scored = report if agent is model else evaluate(agent, self.env, **self.scoring)
                report.parts[f"seed {agent.random_state}"] = scored.metrics
            report.notes.append(f"Seed {model.random_state} did best on validation episodes, and was kept.")
        report.details["steps"] = model.steps_
        ending = ""
        if (target := self.training.get("target_return")) is not None:
            report.details["reached_target"] = model.reached_target_
            ending = (
                f", and {'reached' if model.reached_target_ else 'did not reach'} the target of {target:g}"
            )
        report.notes.append(f"Trained for {model.steps_:,} steps{ending}.")
        return report

    def finish(self, model: Any) -> Any:
        """Return the agent as it was scored."""
        return model

    def fit_seeds(
        self, model: Any, count: int, n_jobs: int | None = None, verbose: bool = False
    ) -> list[Any]:
        """Train copies of an agent side by side, under its seed and the ones that follow."""
        check_count("seeds", count, at_most=10_000)
        first = resolve_seed(model.random_state)
        copies = [
            clone(model).set_params(random_state=(first + step) % 2**32, n_jobs=1, verbose=False)
            for step in range(count)
        ]
        return parallel_map(
            partial(_fit_alone, self), copies, n_jobs=n_jobs, description="Seeds", verbose=verbose
        )


def _fit_alone(experiment: AgentExperiment, model: Any) -> Any:
    training = {key: value for key, value in experiment.training.items() if key != "checkpoint"}
    if training.get("log_dir") is not None:
        training["log_dir"] = Path(training["log_dir"]) / f"seed-{model.random_state}"
    return replace(experiment, training=training).fit(model)
