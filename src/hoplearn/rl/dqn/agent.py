"""Deep Q-learning: the estimator."""

import copy
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any, Self

import gymnasium as gym
import numpy as np
import pandas as pd
import torch
from torch import nn

from hoplearn.core.errors import InputError, check_count, check_number
from hoplearn.core.files import PathLike
from hoplearn.core.model import Model
from hoplearn.core.progress import announce
from hoplearn.core.seeds import RandomState, resolve_seed
from hoplearn.envs.record import rebuild_to_resume, record
from hoplearn.envs.resolve import default_discount, make_env
from hoplearn.gcn.devices import resolve_device, running
from hoplearn.gcn.training import load_weights
from hoplearn.rl.dqn.networks import QFunction, Scaling, best_legal, own_network
from hoplearn.rl.dqn.observers import Observer
from hoplearn.rl.dqn.plan import Plan
from hoplearn.rl.dqn.run import Run
from hoplearn.rl.episodes import Episodes
from hoplearn.rl.training import Monitor, check_training, take_up


class DQN(Model):
    """A deep Q-network for any environment with discrete actions.

    It learns Q(s, a) = r_1 + ... + discount^(n-1) r_n + discount^n Q'(s_n, argmax Q(s_n, .)) from a replay
    memory, where Q' is a slower copy of Q and the maximum is over legal actions. It is evaluated as it
    trains, and keeps its best weights. A setting left at None is chosen, and scheduled, automatically.

    Parameters
    ----------
    discount
        The worth of a reward one step later. Default: a built-in environment's own, and otherwise 0.99.
    learning_rate, batch_size
        Adam's step size, and the transitions in each of its steps.
    hidden
        The width of the default network: dense layers, or graph convolutions for a graph observation.
    network
        Your own ``torch.nn.Module``, which is copied, or a function ``(n_features, n_actions)`` that
        makes one. It maps a batch of standardised observations to a value for each action.
        Name it again when loading: ``hoplearn.load(path, network=...)``.
    n_steps
        Rewards summed before the network's own estimate takes over.
    epsilon
        The lasting share of steps that explore.
    memory
        Steps that the replay memory holds.
    n_envs
        Copies of the environment that are stepped together.
    updates_per_step
        Gradient steps for each step of the environment.
    device, n_jobs
        Where the network runs, and on how many threads. Default: one for the small default networks.
    verbose, random_state
        Whether to show progress, and the seed.

    Attributes
    ----------
    steps_ : int
        Steps taken in training.
    validation_score_ : float
        The kept agent's mean score in its evaluation.
    reached_target_ : bool
        Whether fresh episodes confirmed ``target_return``.
    history_ : DataFrame
        A row an evaluation: ``steps``, ``training_return`` and ``evaluation_score``.

    Examples
    --------
    >>> agent = DQN(random_state=0).fit("corridor", steps=4_000)
    >>> agent.predict(0)
    1
    """

    kind = "dqn"
    default_grid = {"learning_rate": [0.0003, 0.001, 0.003], "hidden": [64, 128], "n_steps": [1, 3, 8]}
    _saved = (
        "environment_",
        "steps_",
        "validation_score_",
        "reached_target_",
        "history_",
        "_layout",
        "_best",
    )
    _code_parameters = ("network",)
    _policy: QFunction | None = None
    _policy_device: str | None = None

    def __init__(
        self,
        discount: float | None = None,
        *,
        learning_rate: float | None = None,
        batch_size: int | None = None,
        hidden: int | None = None,
        network: nn.Module | Callable[[int, int], nn.Module] | None = None,
        n_steps: int | None = None,
        epsilon: float | None = None,
        memory: int | None = None,
        n_envs: int | None = None,
        updates_per_step: float | None = None,
        device: str | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
        random_state: RandomState = None,
    ) -> None:
        self.discount = discount
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.hidden = hidden
        self.network = network
        self.n_steps = n_steps
        self.epsilon = epsilon
        self.memory = memory
        self.n_envs = n_envs
        self.updates_per_step = updates_per_step
        self.device = device
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def fit(
        self,
        env: Any,
        steps: int | None = None,
        target_return: float | None = None,
        *,
        checkpoint: PathLike | None = None,
        resume: bool = False,
        log_dir: PathLike | None = None,
        **env_options: Any,
    ) -> Self:
        """Train until the steps are used up, or fresh episodes confirm the target.

        On Ctrl-C the agent is left fitted and resumable, and ``KeyboardInterrupt`` is raised.

        Parameters
        ----------
        env
            A built-in name, a Gymnasium id, a ``gym.Env`` or an `MDP`.
        steps
            The budget, counting those before a resumption. Default: 500,000 for most environments.
        target_return
            The mean score at which to stop.
        checkpoint
            A file to save the whole state of training in: every minute, on Ctrl-C and at the end.
        resume
            Go on from ``checkpoint``, or without one from this agent's own state, with the settings that
            the run began with. On built-in environments the result equals that of an unbroken run.
        log_dir
            A folder for TensorBoard logs.
        **env_options
            For the environment's constructor, such as ``data``.
        """
        check_training(steps, target_return, checkpoint)
        if resume:
            take_up(self, checkpoint)
            env = rebuild_to_resume(self.environment_, env, **env_options)
        else:
            env = make_env(env, **env_options)
        environment = record(env)
        observer = _observer_for(environment)
        course = self._course if resume else self._new_course(env, observer)
        course = course | {
            name: value for name, value in (("budget", steps), ("target", target_return)) if value is not None
        }
        threads = 1 if self.n_jobs is None and self.network is None else self.n_jobs
        with running(self.device, threads, course["seed"]) as device:
            run = Run(
                env, observer, course, self._make_network, device, self._resumption() if resume else None
            )
            with Monitor("Training", run.budget, self.verbose, log_dir) as monitor:
                for _ in run.phases(monitor):
                    if checkpoint and monitor.checkpoint_due():
                        self._keep(run, run.state(), complete=False).save(checkpoint)
                state = run.finish(monitor)
                complete = run.reached or not (monitor.interrupted or course["budget"])
                self._keep(run, state, complete)
                if checkpoint:
                    self.save(checkpoint, resumable=True)
        return self

    def predict(self, observation: Any, action_mask: Any = None) -> int:
        """Return the greedy action for one of the environment's own observations, among the legal ones."""
        outputs, legal, actions = self._ask(observation, action_mask)
        return int(actions[best_legal(outputs, legal)[0]])

    def q_values(self, observation: Any, action_mask: Any = None) -> pd.Series:
        """Return the learned value of each legal action in one observation, indexed by action."""
        outputs, legal, actions = self._ask(observation, action_mask)
        scaling = self._acting().scaling
        return pd.Series(scaling.offset + scaling.unit * outputs[0, legal].astype(float), actions[legal])

    @property
    def discount_(self) -> float:
        """The discount that was used."""
        return float(self._course["discount"])

    def choose(self, features: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """Return the best legal output, counted from 0, for each row of the network's unscaled inputs."""
        return self._acting().greedy(features, masks)

    def run_episodes(self, env: gym.Env, episodes: int, seed: int, max_steps: int | None = None) -> Episodes:
        """Play greedy episodes side by side. `hoplearn.evaluate` reports them beside a random policy's."""
        self._check_fitted()
        with running(self.device, self.n_jobs or 1):
            return self._observer.play(env, self.choose, self._layout, episodes, seed, max_steps)

    def save(self, path: PathLike, resumable: bool | None = None) -> None:
        """Write the agent to a file that `hoplearn.load` opens.

        Parameters
        ----------
        resumable
            Whether to add the replay memory, the optimiser and the random state, which can take many
            megabytes. By default they are added unless training met its target or used its default budget.
        """
        self._check_fitted()
        agent = copy.copy(self)
        if self._complete if resumable is None else not resumable:
            agent._training = None
        Model.save(agent, path)

    def _state(self) -> dict[str, Any]:
        return super()._state() | {"course": self._course, "training": self._training}

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        self._course, self._training, self._complete = state["course"], state["training"], False
        self._observer, self._policy = _observer_for(self.environment_), None
        if self._course["own_network"] and self.network is None:
            raise InputError(
                "This agent has your own network, which a model file cannot hold. Name it again: "
                "--network package:name, or hoplearn.load(path, network=...)."
            )
        self._acting()

    def _keep(self, run: Run, state: dict[str, Any], complete: bool) -> Self:
        """Become the best agent of a run."""
        self.environment_, self._observer, self._layout = run.observer.environment, run.observer, run.layout
        self.steps_, self.reached_target_ = run.learner.steps, run.reached
        self.validation_score_, self._best = run.best()
        self.history_ = pd.DataFrame(
            run.selection.rows, columns=["steps", "training_return", "evaluation_score"]
        )
        self._course, self._training, self._complete, self._policy = run.course, state, complete, None
        return self

    def _resumption(self) -> dict[str, Any]:
        if self._training is not None:
            return self._training
        announce(
            "This agent was saved without its replay memory, so it goes on from its weights.", self.verbose
        )
        rows = self.history_.to_dict("records")
        return {
            "learner": {
                "steps": self.steps_,
                "scaling": self._best["scaling"],
                "networks": [self._best["weights"]] * 3,
            },
            "selection": {
                "due": self.steps_,
                "rows": rows,
                "best": self._best,
                "score": self.validation_score_,
            },
        }

    def _new_course(self, env: gym.Env, observer: Observer) -> dict[str, Any]:
        """Return what stays fixed through a run and its resumptions."""
        discount = default_discount(env) if self.discount is None else self.discount
        check_number("discount", discount, at_least=0, at_most=1)
        return {
            "plan": asdict(self._chosen(observer.plan(env))),
            "discount": float(discount),
            "seed": resolve_seed(self.random_state),
            "own_network": self.network is not None,
            "own_memory": self.memory is not None,
            "budget": None,
            "target": None,
        }

    def _chosen(self, plan: Plan) -> Plan:
        """Check the settings that were given, and put them in place of the defaults."""
        changes: dict[str, Any] = {}
        for name, most in (("batch_size", 2**16), ("hidden", 4096), ("memory", None), ("n_envs", 4096)):
            if (count := getattr(self, name)) is not None:
                check_count(name, count, at_most=most)
                changes[name] = int(count)
        if self.n_steps is not None:
            check_count("n_steps", self.n_steps, at_most=1000)
        for name, bounds in (
            ("learning_rate", {"above": 0}),
            ("updates_per_step", {"above": 0, "at_most": 100}),
            ("epsilon", {"at_least": 0, "at_most": 1}),
            ("n_steps", {}),
        ):
            if (value := getattr(self, name)) is not None:
                check_number(name, value, **bounds)
                changes[name] = (float(value), float(value))
        return replace(plan, **changes)

    def _make_network(self, observer: Observer, layout: dict[str, Any], hidden: int) -> nn.Module:
        if self.network is None:
            return observer.network(layout, hidden)
        return own_network(self.network, layout["shape"], layout["n_actions"])

    def _acting(self) -> QFunction:
        """Return the kept agent, built on first use and whenever the device changes."""
        if self._policy is None or self._policy_device != self.device:
            self._check_fitted()
            with torch.random.fork_rng([]):
                network = self._make_network(self._observer, self._layout, self._course["plan"]["hidden"])
            try:
                load_weights(network, self._best["weights"])
            except RuntimeError as error:
                raise InputError(
                    "The saved weights do not fit this network. Give the one that was trained."
                ) from error
            device, self._policy_device = resolve_device(self.device), self.device
            scaling = Scaling(**self._best["scaling"])
            self._policy = QFunction(network.to(device), scaling, self._layout["shape"], device)
        return self._policy

    def _ask(self, observation: Any, action_mask: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        agent = self._acting()
        features, legal, actions = self._observer.encode(observation, action_mask, self._layout)
        return agent.outputs(agent.scaling.inputs(features[None])), legal, actions


def _observer_for(environment: dict[str, Any]) -> Observer:
    if environment["observation_space"]["type"] != "Graph":
        return Observer(environment)
    if (environment["origin"], environment["name"]) == ("built-in", "delivery"):
        from hoplearn.apps.delivery.observer import DeliveryObserver

        return DeliveryObserver(environment)
    from hoplearn.rl.dqn.graphs import GraphObserver

    return GraphObserver(environment)
