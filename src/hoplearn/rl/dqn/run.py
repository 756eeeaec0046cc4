"""One run of DQN training: phases of learning, with evaluations between them."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from torch import nn

from hoplearn.core.errors import InputError
from hoplearn.gcn.training import load_weights
from hoplearn.rl.dqn.learner import Learner
from hoplearn.rl.dqn.networks import QFunction, Scaling
from hoplearn.rl.dqn.observers import Observer
from hoplearn.rl.dqn.plan import Plan
from hoplearn.rl.dqn.selection import Selection, assess, next_evaluation, screening_episodes
from hoplearn.rl.training import Monitor, validation_seed

# Large observations get a shorter replay memory, unless its length was asked for.
_MEMORY_BYTES = 500_000_000


class Run:
    """A learner, its evaluations and its stopping rule.

    Parameters
    ----------
    course
        The plan, discount, seed, budget and target.
    make_network
        Called with the observer, the layout of inputs and outputs, and the width.
    state
        What `state` or `finish` returned, to go on from there.
    """

    def __init__(
        self,
        env: gym.Env,
        observer: Observer,
        course: dict[str, Any],
        make_network: Callable[[Observer, dict[str, Any], int], nn.Module],
        device: torch.device,
        state: dict[str, Any] | None = None,
    ) -> None:
        self.env, self.observer, self.course = env, observer, course
        plan = Plan(**course["plan"])
        self.budget = course["budget"] or plan.steps
        self.target = observer.target(course["target"], course["budget"])
        self.reached = False
        # Foreign episodes start afresh on resuming, and must not repeat the run's first ones.
        batch = observer.batch(
            env, plan.n_envs, course["seed"] + (state["learner"]["steps"] << 32 if state else 0)
        )
        if not course["own_memory"]:
            plan = replace(plan, memory=min(plan.memory, _MEMORY_BYTES // (4 * batch.n_features)))
        self.plan, self.layout = plan, observer.layout(batch)
        shape = self.layout["shape"]
        columns = 0 if batch.scaled else 1 if len(shape) > 2 else batch.n_features
        network = make_network(observer, self.layout, plan.hidden).to(device).eval()
        online = QFunction(network, Scaling(np.zeros((3, columns)), unit=plan.value_unit), shape, device)
        self.learner = Learner(batch, online, plan, course["discount"], course["seed"])
        self.selection = Selection(due=next_evaluation(plan, plan.warm_up))
        if state is not None:
            try:
                self.learner.restore(state["learner"])
            except (ValueError, RuntimeError) as error:
                raise InputError("Training can only go on in the environment that it began in.") from error
            self.selection = Selection(**state["selection"])

    def phases(self, monitor: Monitor) -> Iterator[None]:
        """Train in whole phases, pausing after each at a point from which training can be resumed."""
        learner = self.learner
        monitor.advance(learner.steps)
        while learner.steps + learner.phase <= self.budget and not (self.reached or monitor.interrupted):
            learner.advance(learner.phase)
            monitor.advance(learner.phase)
            if learner.steps >= self.selection.due:
                self.selection.due = next_evaluation(self.plan, learner.steps)
                self._evaluate(monitor)
            yield

    def finish(self, monitor: Monitor) -> dict[str, Any]:
        """Take the steps that fill no phase, and evaluate a last time. Return the state from before.

        A longer run would do neither at this point, so neither may leave a trace in what is resumed.
        """
        state, learner = self.state(), self.learner
        if not self.reached and not monitor.interrupted:
            if learner.steps < self.budget:
                learner.advance(self.budget - learner.steps)
            if not self.selection.rows or self.selection.rows[-1]["steps"] < learner.steps:
                self._evaluate(monitor)
        return state

    def state(self) -> dict[str, Any]:
        """Return a copy of all that is needed to go on."""
        return {"learner": self.learner.state(), "selection": dict(vars(self.selection))}

    def best(self) -> tuple[float, dict[str, Any]]:
        """Return the best agent's score, and its weights and scaling. Before any evaluation, the latest."""
        if self.selection.best is not None:
            return self.selection.score, self.selection.best
        return np.nan, self.learner.average.state()

    def _kept(self) -> QFunction:
        agent, state = self.learner.average, self.best()[1]
        network = copy.deepcopy(agent.network)
        load_weights(network, state["weights"])
        return replace(agent, network=network, scaling=Scaling(**state["scaling"]))

    def _evaluate(self, monitor: Monitor) -> None:
        learner, agent, seed = self.learner, self.learner.average, self.course["seed"]

        def play(episodes: int, draw: int, agent: QFunction = agent) -> np.ndarray:
            # Screening always uses the same episodes, which makes agents comparable.
            episodes_seed = validation_seed(seed, draw and 4 * learner.steps + draw)
            return self.observer.validate(
                self.env, agent.greedy, self.layout, episodes, episodes_seed, self.target
            )

        score, self.reached = assess(play, self.plan, learner.steps, self.target)
        selection, episodes = self.selection, screening_episodes(self.plan, learner.steps)
        if not self.reached and selection.is_stale(score, episodes):
            selection.score, selection.episodes = float(play(episodes, 0, self._kept()).mean()), episodes
        training = float(np.mean(learner.finished)) if learner.finished else np.nan
        learner.finished = []
        row = {"steps": learner.steps, "training_return": training, "evaluation_score": score}
        selection.offer(agent, row, self.reached, episodes)
        monitor.log(row)
        if learner.batch.size == 1 and not learner.batch.state():
            # An environment that cannot be copied has just been used for evaluating.
            learner.restart(self.observer.batch(self.env, 1, seed + (learner.steps << 32)))
