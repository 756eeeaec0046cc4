"""The DQN algorithm as a `Learner`: validating its policies, and saving and restoring its state."""

import copy
from dataclasses import dataclass, field, replace

import gymnasium as gym
import numpy as np
import torch

from hoplearn.core.notes import note
from hoplearn.core.packing import record
from hoplearn.envs.batch import VectorEnv
from hoplearn.envs.defaults import DQNConfig
from hoplearn.envs.resolve import simulator_for
from hoplearn.envs.wrappers import env_name
from hoplearn.gcn.training import load_weights, weights_of
from hoplearn.rl.dqn.algorithm import DeepQLearning
from hoplearn.rl.dqn.networks import QFunction, Weights
from hoplearn.rl.dqn.observers import Observer
from hoplearn.rl.dqn.scaling import Scaling
from hoplearn.rl.rollout import BatchPolicy, Episodes, rollout
from hoplearn.rl.training import Validation

Arrays = dict[str, np.ndarray]


@record("dqn state")
@dataclass(frozen=True)
class DQNState:
    """A DQN in training. Without the `arrays` of its parts, it is a warm start from the networks alone."""

    steps: int
    episodes: int
    total_return: float
    learning_starts: int
    scaling: Scaling
    #: The online network, the target network and the moving average.
    networks: list[Arrays]
    adam: dict[str, list[np.ndarray]] = field(default_factory=dict)
    arrays: dict[str, Arrays] = field(default_factory=dict)


class DQNLearner(DeepQLearning):
    """See `hoplearn.rl.training.Learner`."""

    def __init__(
        self,
        env: gym.Env,
        observer: Observer,
        online: QFunction,
        config: DQNConfig,
        discount: float,
        seed: int,
        target: float | None,
    ) -> None:
        envs = VectorEnv(observer.practice_copies(env, config.n_envs, training=True), seed)
        frames = observer.layout.frames
        super().__init__(envs, online, config, discount, seed, 1 if frames is None else frames.count)
        self.simulator = envs.copies.simulator
        self.stride = max(config.train_frequency // self.envs.size, 1) * self.envs.size
        self.validation = validation_for(config)
        if plays_alone := self.envs.size < config.n_envs:
            note(f"Copies of {env_name(env)} may behave differently, so only one is used, which is slower.")
        size = 1 if plays_alone else self.validation.max_episodes
        self._env, self._validation_copies = env, observer.practice_copies(env, size, training=False)
        self._judged = copy.deepcopy(online.network)
        # Where the score only measures survival, episodes stop at the usual target, or past a higher one.
        enough = config.target or 0
        enough = enough if target is None or target <= enough else 1.25 * target
        self._cap = simulator_for(env).steps_for_score(enough) if enough else None
        self._needs_reset = False

    @property
    def unfinished_steps(self) -> int:
        return self.envs.unfinished_steps

    def learn(self, steps: int, episodes: int) -> None:
        if self._needs_reset:
            self.envs.reset(self.seed + (self.steps << 32))
            self.replay.begin(self.envs.features, self.envs.masks)
            self._needs_reset = False
        self.train_round(min(steps, self.stride))

    def policy(self) -> Weights:
        return Weights(weights_of(self.ema_network), self.online.scaling)

    def play(self, policy: Weights, episodes: int, seed: int) -> Episodes:
        # An environment that cannot be copied is the training one, whose episode is now lost.
        self._needs_reset |= len(self._validation_copies) == 1
        load_weights(self._judged, policy.network)
        agent = replace(self.online, network=self._judged, scaling=policy.scaling)
        batched = BatchPolicy(agent.greedy, lambda env, size: self._validation_copies)
        return rollout(self._env, batched, episodes, seed, self._cap)

    def gap(self, policy: Weights) -> None:
        return None

    def diagnostics(self) -> dict[str, float]:
        return super().diagnostics() | {"epsilon": float(self.exploration.epsilon(self.steps).mean())}

    def state(self) -> DQNState:
        networks = [weights_of(network) for network in self._networks()]
        adam = {name: [tensor.cpu().numpy().copy() for tensor in part] for name, part in self._adam().items()}
        arrays = copy.deepcopy(self._arrays(self.replay.rows_in_use()))
        counts = self.steps, self.episodes, self.total_return, self.learning_starts
        return DQNState(*counts, self.online.scaling, networks, adam, arrays)

    def restore(self, state: DQNState, new_episodes: bool) -> None:
        self.steps, self.episodes, self.total_return = state.steps, state.episodes, state.total_return
        self.learning_starts, self.online.scaling = state.learning_starts, state.scaling
        for network, weights in zip(self._networks(), state.networks, strict=True):
            load_weights(network, weights)
        self._needs_reset = new_episodes or not state.arrays.get("environments")
        if not state.arrays:
            self.exploration.skip_search()
            return
        for name, tensors in self._adam().items():
            for tensor, saved in zip(tensors, state.adam[name], strict=True):
                tensor.copy_(torch.tensor(saved).view_as(tensor))
        for part, arrays in self._arrays(len(state.arrays["replay"]["actions"])).items():
            if part != "environments" or not self._needs_reset:
                for name, array in arrays.items():
                    array[:] = state.arrays[part][name].reshape(array.shape)
        self.envs.refresh()

    def _networks(self) -> list[torch.nn.Module]:
        return [self.online.network, self.target_network, self.ema_network]

    def _adam(self) -> dict[str, list[torch.Tensor]]:
        adam = self.optimiser
        return {"means": adam.means, "squares": adam.squares, "steps": adam.steps}

    def _arrays(self, replay_rows: int) -> dict[str, Arrays]:
        return {
            "sampling": {"rng": self.rng},
            "replay": self.replay.arrays(replay_rows),
            "exploration": self.exploration.arrays(),
            "environments": self.envs.arrays(),
        }


def validation_for(config: DQNConfig) -> Validation:
    """Return a DQN's evaluations. They grow rarer and longer, as the differences between policies shrink."""
    return Validation(
        first=config.warm_up + config.min_evaluation_gap,
        growth=1 / 6,
        min_gap=config.min_evaluation_gap,
        max_gap=10 * config.min_evaluation_gap,
        min_episodes=config.min_episodes,
        max_episodes=128,
        min_budget=0,
        budget_share=1 / 32,
        confirming_episodes=config.confirming_episodes,
    )
