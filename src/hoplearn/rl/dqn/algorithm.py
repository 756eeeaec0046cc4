"""The DQN algorithm (Mnih et al., 2015), with double Q targets and n-step returns.

Each round takes a few hundred steps in several copies of the environment, and then makes some updates from
the replay memory. Its parts are in `exploration`, `replay`, `scaling` and `hoplearn.rl.updates`.

The network has a head for each dimension of an action, and an action's value is the mean of its heads' values
(decoupled Q-networks; Seyde et al., 2023). A discrete action has one head.
"""

import copy
import math
from abc import ABC, abstractmethod

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import huber_loss

from hoplearn.core.errors import InputError
from hoplearn.core.streams import new_stream
from hoplearn.envs.batch import VectorEnv
from hoplearn.envs.defaults import DQNConfig
from hoplearn.gcn.optimiser import Adam
from hoplearn.gcn.randomness import reseed
from hoplearn.rl.dqn.exploration import Exploration
from hoplearn.rl.dqn.networks import QFunction
from hoplearn.rl.dqn.replay import Replay, Sample
from hoplearn.rl.updates import double_dqn_targets, greedy_choices, polyak_average

# Targets are computed for many batches at once, in blocks of about this many input numbers.
_NUMBERS_PER_BLOCK, _MAX_BATCHES_PER_BLOCK = 2**18, 16
# In a network's units, a reward is of order one.
_MAX_VALUE, _CHECKED_ROWS = 1e6, 16
_DIAGNOSED_BATCHES = 4


class DeepQUpdates(ABC):
    """An online network that learns, a target network, and a moving average that is the agent."""

    def __init__(self, online: QFunction, config: DQNConfig, discount: float, seed: int) -> None:
        self.online, self.config, self.discount, self.seed = online, config, discount, seed
        self.target_network = copy.deepcopy(online.network)
        self.ema_network = copy.deepcopy(online.network)
        self.optimiser = Adam(online.network.parameters())
        self.rng, self.steps = new_stream(seed, 2), 0

    @abstractmethod
    def sample(self, count: int, rng: np.ndarray) -> Sample:
        """Draw stored steps."""

    def update(self, updates: int) -> None:
        """Take gradient steps, and then let the other two networks follow."""
        config, network, size = self.config, self.online.network, self.config.batch_size
        self.optimiser.learning_rate = config.at(config.learning_rate, self.steps)
        reseed(self.seed + self.steps, self.online.device)  # Dropout must not depend on when a run resumed.
        block = min(
            max(_NUMBERS_PER_BLOCK // (size * math.prod(self.online.shape)), 1), _MAX_BATCHES_PER_BLOCK
        )
        for done in range(0, updates, block):
            sample = self.sample(size * min(block, updates - done), self.rng)
            batches = zip(*(column.split(size) for column in self.examples(sample)), strict=True)
            network.train()
            for inputs, actions, targets in batches:
                self.loss(inputs, actions, targets).backward()
                self.optimiser.step()
            network.eval()
        values = self.online.outputs(self.online.scaling.inputs(sample.features[:_CHECKED_ROWS]))
        if not np.abs(values).max() < _MAX_VALUE:
            raise InputError("Training diverged: values are far beyond any return. Lower the learning rate.")
        polyak_update(self.target_network, network, config.target_rate)
        polyak_update(self.ema_network, network, config.ema_rate)

    def diagnostics(self) -> dict[str, float]:
        """Return the Huber loss and the mean value of some stored steps."""
        loss = mean_value = np.nan
        if self.online.scaling.unit:  # On a sample of its own, so that training draws what it would have.
            sample = self.sample(_DIAGNOSED_BATCHES * self.config.batch_size, new_stream(self.seed, 3))
            with torch.no_grad():
                inputs, actions, targets = self.examples(sample)
                values = self.values(inputs, actions)
            loss = float(huber_loss(values, targets))
            mean_value = float(self.online.scaling.values(values.cpu().numpy()).mean())
        return {"loss": loss, "mean_value": mean_value}

    def loss(self, inputs: Tensor, actions: Tensor, targets: Tensor) -> Tensor:
        """Return the Huber loss between the values of stored actions and their targets."""
        return huber_loss(self.values(inputs, actions), targets)

    def values(self, inputs: Tensor, actions: Tensor) -> Tensor:
        """Return the online network's value of each row's action, as a column."""
        values = self.online.network(inputs).gather(1, actions)
        return values if values.shape[1] == 1 else values.mean(dim=1, keepdim=True)

    def examples(self, sample: Sample) -> tuple[Tensor, Tensor, Tensor]:
        """Return inputs, actions and the values wanted for them, in the network's units."""
        online, scaling = self.online, self.online.scaling
        next_inputs = scaling.inputs(sample.next_features)
        targets = double_dqn_targets(
            scaling.returns(sample.returns, sample.weights),
            sample.weights,
            online.outputs(next_inputs),
            online.outputs(next_inputs, self.target_network),
            sample.next_masks,
            online.heads.starts,
        )
        actions, wanted = (
            torch.from_numpy(columns).to(online.device) for columns in (sample.actions, targets[:, None])
        )
        return online.tensor(scaling.inputs(sample.features)), actions, wanted


class DeepQLearning(DeepQUpdates):
    """Acts in copies of an environment, and learns from its replay memory."""

    def __init__(
        self,
        envs: VectorEnv,
        online: QFunction,
        config: DQNConfig,
        discount: float,
        seed: int,
        frames: int = 1,
    ) -> None:
        super().__init__(online, config, discount, seed)
        self.envs = envs
        self.replay = Replay(config.memory, envs.features, envs.masks, len(online.heads), frames)
        self.exploration = Exploration(config, online.heads, envs.size, envs.features.shape[1], seed)
        self.episodes, self.total_return = 0, 0.0
        self.learning_starts = config.warm_up

    def train_round(self, steps: int) -> None:
        """Take this many steps, and learn in proportion."""
        config, online = self.config, self.online
        features, rewards, terminated = self.collect(steps)
        online.scaling = online.scaling.with_features(features)
        if self.steps < self.learning_starts:
            return
        if not online.scaling.unit:
            online.scaling = online.scaling.with_first_rewards(*self.replay.outcomes(), self.discount)
        elif not config.value_unit and online.scaling.is_surprised(rewards, terminated, self.discount):
            online.scaling = online.scaling.with_rewards(*self.replay.outcomes(), self.discount)
        if online.scaling.unit:  # It stays 0 until a reward is seen, and there is nothing to learn before.
            self.update(max(1, round(steps * config.at(config.updates_per_step, self.steps))))

    def collect(self, steps: int) -> list[np.ndarray]:
        """Act, and store the steps. Return their next features, their rewards and whether they terminated."""
        envs, heads, seen = self.envs, self.online.heads, []
        self.exploration.schedule(self.steps)
        for taken in range(0, steps, envs.size):
            inputs = self.online.scaling.inputs(envs.features)
            greedy = greedy_choices(self.online.outputs(inputs), envs.masks, heads.starts)[: steps - taken]
            actions = self.exploration.perturbed(greedy, inputs, envs.masks)
            outcome = envs.step(heads.actions(actions))
            self.replay.add(actions, greedy, outcome, envs.features, envs.masks)
            self.steps += len(actions)
            self.episodes += len(outcome.finished_returns)
            self.total_return += sum(outcome.finished_returns.tolist())
            self.exploration.observe(outcome, self.steps)
            seen.append((outcome.next_features, outcome.shaped_rewards, outcome.terminated))
        return [np.concatenate(column) for column in zip(*seen, strict=True)]

    def sample(self, count: int, rng: np.ndarray) -> Sample:
        """Draw stored steps, with returns as long as suits this point of training."""
        config = self.config
        n_steps = round(config.n_steps[1]), round(config.at(config.n_steps, self.steps))
        # Returns that run through exploring actions teach faster at first, but end in a timid policy.
        trace_cut_probability = 1 - 1 / (1 + (self.steps / (2 * config.schedule_half_life)) ** 2)
        return self.replay.sample(count, n_steps, self.discount, rng, trace_cut_probability)


@torch.no_grad()
def polyak_update(follower: nn.Module, leader: nn.Module, rate: float) -> None:
    """Move a network's parameters towards another's, and copy its buffers."""
    for average, latest in zip(follower.parameters(), leader.parameters(), strict=True):
        average.copy_(polyak_average(average, latest, rate))
    for kept, current in zip(follower.buffers(), leader.buffers(), strict=True):
        kept.copy_(current)
