"""Deep Q-learning: the estimator."""

import contextlib
import copy
from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
import pandas as pd
from torch import nn

from hoplearn.core.errors import InputError, check_count, check_number
from hoplearn.core.files import PathLike
from hoplearn.core.model import Model
from hoplearn.core.names import resolve
from hoplearn.core.notes import note
from hoplearn.core.packing import record
from hoplearn.core.seeds import RandomState
from hoplearn.envs.defaults import DQNConfig
from hoplearn.envs.images import feature_type, image_axes
from hoplearn.envs.masks import legal_masks
from hoplearn.envs.record import EnvironmentRecord
from hoplearn.envs.resolve import defaults_for
from hoplearn.gcn.devices import resolve_device, running
from hoplearn.gcn.randomness import seeded
from hoplearn.gcn.training import rebuild_network
from hoplearn.rl.agent import Agent
from hoplearn.rl.dqn.cautious import CautiousDQN
from hoplearn.rl.dqn.graphs import GraphObserver
from hoplearn.rl.dqn.images import ImageObserver
from hoplearn.rl.dqn.learner import DQNLearner, DQNState
from hoplearn.rl.dqn.networks import QFunction, Weights, own_network
from hoplearn.rl.dqn.observers import Encoded, Layout, Observer
from hoplearn.rl.dqn.scaling import Scaling
from hoplearn.rl.logs.fields import in_logged_terms
from hoplearn.rl.logs.learning import LogEnv
from hoplearn.rl.rollout import BatchPolicy
from hoplearn.rl.run import Run
from hoplearn.rl.training import Checkpoint, Goal, Learner
from hoplearn.rl.updates import greedy_choices, masked_argmax

# Large observations get a shorter replay memory, unless its length was asked for.
_MAX_MEMORY_BYTES = 500_000_000
_NUMBERS_PER_BLOCK = 2**20
_COUNTS = {"batch_size": 2**16, "hidden": 4096, "memory": None, "n_envs": 4096}
_COUNTS |= {"action_levels": 1001, "frames": 16}
_SCHEDULES = ("learning_rate", "updates_per_step", "epsilon", "n_steps")


@record("dqn setup")
@dataclass(frozen=True)
class DQNSetup:
    """The settings that were used, the network's inputs and outputs, and whether it is the user's own."""

    config: DQNConfig
    layout: Layout
    own_network: bool

    def observer(self, environment: EnvironmentRecord) -> Observer:
        """Return what stands between the network and an environment."""
        kind = _observer_class(environment, is_image=self.layout.frames is not None)
        return kind(environment, self.layout, self.config.action_levels)


class _Acting(NamedTuple):
    observer: Observer
    function: QFunction
    device: str | None


@dataclass(repr=False, eq=False)
class DQN(Agent[DQNSetup, Weights, DQNState]):
    """A deep Q-network for discrete, multi-discrete and continuous actions.

    It learns Q(s, a) = r_1 + ... + discount^(n-1) r_n + discount^n Q'(s_n, argmax Q(s_n, .)) from a replay
    memory, where Q' is a slower copy of Q and the maximum is over legal actions (Mnih et al., 2015; van
    Hasselt, Guez and Silver, 2016). It is evaluated as it trains, and keeps its best weights. A setting
    left at None is chosen, and scheduled, automatically.

    Parameters
    ----------
    discount
        The worth of a reward one step later. Default: a built-in environment's own, and otherwise 0.99.
    learning_rate, batch_size
        Adam's step size, and the transitions in each of its steps.
    hidden
        The width of the default network: of its dense layers, or of its graph convolutions.
    network
        Your own ``torch.nn.Module``, which is copied, or a function ``(n_features, n_actions)`` that
        makes one. It maps a batch of standardised observations to a value for each action.
        Name it again when loading: ``hoplearn.load(path, network=...)``.
    action_levels
        For continuous actions: how many evenly spaced values each dimension can take.
    frames
        For images: how many of the latest observations the network sees. Default: 3 for single pictures,
        unless random play shows that one is enough.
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
    steps_, history_, validation_score_, reached_target_
        See `hoplearn.rl.agent.Agent`.

    Examples
    --------
    >>> agent = DQN(random_state=0).fit("corridor", steps=4_000)
    >>> agent.predict(0)
    1
    """

    kind = "dqn"
    default_grid = {"learning_rate": [0.0003, 0.001, 0.003], "hidden": [64, 128], "n_steps": [1, 3, 8]}
    _code_parameters = ("network",)
    _discrete_only = False

    discount: float | None = None
    _: KW_ONLY
    learning_rate: float | None = None
    batch_size: int | None = None
    hidden: int | None = None
    network: nn.Module | Callable[[int, int], nn.Module] | None = None
    action_levels: int | None = None
    frames: int | None = None
    n_steps: int | None = None
    epsilon: float | None = None
    memory: int | None = None
    n_envs: int | None = None
    updates_per_step: float | None = None
    device: str | None = None
    n_jobs: int | None = None
    verbose: bool = False
    random_state: RandomState = None

    @in_logged_terms
    def predict(self, observation: Any, action_mask: Any = None) -> Any:
        """Return the best legal action for one observation as the environment gives it, or for a batch.

        An agent that stacks `frames` remembers single observations until `start_episode`, and takes a
        batch as consecutive steps of one episode.
        """
        observer = self._ready().observer
        self._run.note_far(observation)
        if self.environment_.observation_space.type == "Graph":
            if isinstance(observation, list):  # Graphs differ in size, so each is asked about alone.
                masks = [None] * len(observation) if action_mask is None else action_mask
                return np.array([self.predict(*pair) for pair in zip(observation, masks, strict=True)])
        elif (rows := observer.checker.batch(observation)) is not None:
            return self._predict_rows(rows, action_mask)
        outputs, (observer.acted_on, legal, actions) = self._ask(observation, action_mask)
        if (heads := observer.heads).is_discrete:
            return int(actions[masked_argmax(outputs, legal, -1)])
        return actions[greedy_choices(outputs[None], legal[None], heads.starts)].reshape(heads.shape)

    def start_episode(self) -> None:
        """Forget the earlier observations. Only an agent that stacks `frames` has any."""
        self._ready().observer.acted_on = None

    def q_values(self, observation: Any, action_mask: Any = None) -> pd.Series:
        """Return the learned value of each legal action in one observation, indexed by action.

        Where an action has dimensions, the index is (dimension, action), and the value is that of acting
        so in one dimension and greedily in the others.
        """
        self._check_fitted()
        if (fields := self._run.fields) is not None:
            observation, action_mask = fields.one_observation(observation, action_mask)
        outputs, (_, legal, actions) = self._ask(observation, action_mask)
        actions = actions if fields is None else np.concatenate(fields.choices)
        values, heads = self._run.best.policy.scaling.values(outputs), self._ready().observer.heads
        if heads.is_discrete:
            return pd.Series(values[legal], actions[legal])
        dimensions = np.searchsorted(heads.starts, np.arange(len(values)), side="right") - 1
        best = values[greedy_choices(outputs[None], legal[None], heads.starts)[0]]
        index = pd.MultiIndex.from_arrays([dimensions, actions], names=["dimension", "action"])
        return pd.Series(best.mean() + (values - best[dimensions]) / len(heads), index)[legal]

    def choose(self, features: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """Return the best legal action (if discrete, counted from 0) for each row of unscaled features."""
        return self._ready().function.greedy(features, masks)

    def save(self, path: PathLike, resumable: bool | None = None) -> None:
        """Write the agent to a file that `hoplearn.load` opens.

        Parameters
        ----------
        resumable
            Whether to add the replay memory, the optimiser and the random state, which can take many
            megabytes. By default they are added only if training was interrupted.
        """
        self._check_fitted()
        agent, run = copy.copy(self), self._before_refit or self._run
        if not resumable and (resumable is not None or run.finished):
            # A run that stopped at given steps can be extended exactly, if its episodes can be repeated.
            is_cut = not (run.progress.reached_target or run.steps == run.setup.config.steps)
            is_exact = run.checkpoint is not None and bool(run.checkpoint.learner.arrays.get("environments"))
            repeats = resumable is None and (run.repeats or (is_cut and is_exact))
            setattr(
                agent,
                "_run" if run is self._run else "_before_refit",
                replace(run, checkpoint=None, repeats=repeats),
            )
        Model.save(agent, path)

    def description(self) -> tuple[str, str]:
        return "dqn", "a deep Q-network (DQN)"

    def _check_parameters(self) -> None:
        for name, most in (_COUNTS | {"n_steps": 1000}).items():
            if (count := getattr(self, name)) is not None:
                check_count(name, count, at_most=most)
        if self.action_levels is not None:
            check_count("action_levels", self.action_levels, at_least=2)
        if self.learning_rate is not None:
            check_number("learning_rate", self.learning_rate, above=0)
        if self.updates_per_step is not None:
            check_number("updates_per_step", self.updates_per_step, above=0, at_most=100)
        if self.epsilon is not None:
            check_number("epsilon", self.epsilon, at_least=0, at_most=1)

    def _default_goal(self, env: gym.Env) -> Goal:
        config = defaults_for(env).dqn
        return Goal(config.steps, target=config.target)

    @contextlib.contextmanager
    def _learner(
        self, env: gym.Env, discount: float, seed: int, target: float | None, setup: DQNSetup | None
    ) -> Iterator[tuple[Learner, DQNSetup]]:
        recorded = EnvironmentRecord.of(env)
        if setup is None:
            config = self._chosen(defaults_for(env).dqn)
            is_image = self.network is None and image_axes(env.observation_space) is not None
            layout = _observer_class(recorded, is_image).measure(env, config)
            if recorded.action_space is not None:
                layout = replace(layout, n_actions=len(recorded.heads(config.action_levels).values))
            if self.memory is None:
                stored = _stored_bytes(env.observation_space, layout)
                config = replace(config, memory=min(config.memory, _MAX_MEMORY_BYTES // stored))
            setup = DQNSetup(config, layout, self.network is not None)
        else:
            self._ready()  # Refuses a network that is missing or does not fit.
        observer, config = setup.observer(recorded), setup.config
        threads = 1 if self.n_jobs is None and self.network is None else self.n_jobs
        with running(self.device, threads) as device, seeded(seed, device, globally=setup.own_network):
            network = self._make_network(observer, config.hidden).to(device).eval()
            scaling = Scaling(np.zeros((3, observer.n_statistics())), unit=config.value_unit)
            online = QFunction(network, scaling, observer.layout.shape, observer.heads, device)
            if isinstance(env, LogEnv):
                yield CautiousDQN(env, observer, online, config, discount, seed), setup
            else:
                yield DQNLearner(env, observer, online, config, discount, seed, target), setup

    def _resumable(self, run: Run[DQNSetup, Weights, DQNState]) -> Run[DQNSetup, Weights, DQNState]:
        if run.checkpoint is not None:
            return run
        note("This agent was saved without its replay memory, so training continues from its weights.")
        weights, progress = run.best.policy, replace(run.progress, steps=run.steps, total_return=0.0)
        starts = run.steps + run.setup.config.warm_up
        state = DQNState(run.steps, progress.episodes, 0.0, starts, weights.scaling, [weights.network] * 3)
        return replace(run, checkpoint=Checkpoint(progress, state))

    def _fast_policy(self, env: gym.Env | None) -> BatchPolicy | None:
        observer, function, _ = self._ready()
        if env is None or (policy := observer.batch_policy(env, function)) is None:
            return None
        return replace(policy, context=partial(running, self.device, self.n_jobs or 1))

    def _chosen(self, config: DQNConfig) -> DQNConfig:
        """Put the settings that were given in place of the defaults. A given value has no schedule."""
        given = {name: value for name, value in self.get_params(deep=False).items() if value is not None}
        changes: dict[str, Any] = {name: int(given[name]) for name in _COUNTS if name in given}
        changes |= {name: (float(given[name]), float(given[name])) for name in _SCHEDULES if name in given}
        return replace(config, **changes)

    def _make_network(self, observer: Observer, hidden: int) -> nn.Module:
        if self.network is None:
            return observer.network(hidden)
        return own_network(self.network, observer.layout.shape, observer.layout.n_actions)

    def _ready(self) -> _Acting:
        """Return the kept policy, built on first use and whenever the device changes."""
        if self._acting is None or self._acting.device != self.device:
            self._check_fitted()
            setup = self._run.setup
            if setup.own_network and self.network is None:
                raise InputError(
                    "This agent has your own network, which a model file cannot hold. Name it again: "
                    "--network package:name, or hoplearn.load(path, network=...)."
                )
            observer = setup.observer(self.environment_)
            weights, device = self._run.best.policy, resolve_device(self.device)
            make = partial(self._make_network, observer, setup.config.hidden)
            try:
                with seeded(0, globally=setup.own_network):
                    network = rebuild_network(make, weights.network, device)
            except RuntimeError as error:
                raise InputError(
                    "The saved weights do not fit this network. Give the one that was trained."
                ) from error
            function = QFunction(network, weights.scaling, setup.layout.shape, observer.heads, device)
            self._acting = _Acting(observer, function, self.device)
        return self._acting

    def _predict_rows(self, rows: np.ndarray, action_mask: Any) -> np.ndarray:
        observer, function, _ = self._ready()
        heads, size = observer.heads, max(_NUMBERS_PER_BLOCK // observer.layout.n_features, 1)
        legal = legal_masks(action_mask, len(heads.values), observer.checker.space, rows, heads.starts)
        actions = np.empty((len(rows), *heads.shape), heads.values.dtype)
        for start in range(0, len(rows), size):
            block = slice(start, start + size)
            actions[block] = function.greedy(observer.features(rows, block), legal[block])
        return heads.first_action + actions

    def _ask(self, observation: Any, action_mask: Any) -> tuple[np.ndarray, Encoded]:
        """Return the network's outputs for one observation, and how that was encoded."""
        observer, function, _ = self._ready()
        encoded = observer.encode(observation, action_mask)
        return function.outputs(function.scaling.inputs(encoded.features[None]))[0], encoded


def _stored_bytes(space: gym.Space, layout: Layout) -> int:
    """Return the size of one observation in the replay memory."""
    if layout.frames is not None:
        return layout.n_features // layout.frames.count
    return layout.n_features * feature_type(space).itemsize


def _observer_class(environment: EnvironmentRecord, is_image: bool) -> type[Observer]:
    if name := environment.defaults.observer:
        return resolve(name)
    if is_image:
        return ImageObserver
    return GraphObserver if environment.observation_space.type == "Graph" else Observer
