"""A DQN from a log: conservative Q-learning (Kumar, Zhou, Tucker and Levine, 2020).

Beside the usual loss, it pays for any value that an action has above that of the logged one.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import huber_loss

from hoplearn.core.streams import random_bits
from hoplearn.envs.defaults import DQNConfig
from hoplearn.gcn.training import weights_of
from hoplearn.rl.dqn.algorithm import DeepQUpdates
from hoplearn.rl.dqn.networks import QFunction, Weights
from hoplearn.rl.dqn.observers import Observer
from hoplearn.rl.dqn.replay import Sample
from hoplearn.rl.logs.learning import LogEnv, LogLearner
from hoplearn.rl.updates import greedy_choices

if TYPE_CHECKING:
    from hoplearn.rl.logs.simulation import Choose

# The penalty's weight, in units of value, after each share of the training. The last only imitates.
_SHARES, _CAUTIONS = (0.2, 0.6, 0.7, 0.8), (0.03, 0.4, 3.0, 100.0)
# The penalty counts the actions whose values are about this near to the best, or nearer.
_TEMPERATURE, _EVALUATIONS = 0.03, 10


class CautiousDQN(DeepQUpdates, LogLearner[Weights]):
    """The DQN's updates, on a log's training episodes."""

    def __init__(
        self,
        env: LogEnv,
        observer: Observer,
        online: QFunction,
        config: DQNConfig,
        discount: float,
        seed: int,
    ) -> None:
        DeepQUpdates.__init__(self, online, config, discount, seed)
        gap = max(config.steps // _EVALUATIONS, 1)
        LogLearner.__init__(self, env, seed, config.steps, first=2 * gap, gap=gap)
        self._log, self._featurize = env.training, observer.featurize
        log, rows = self._log, self._log.usable
        scaling = online.scaling.with_features(self._featurize(log.states[:: 1 + len(rows) // 50_000]))
        scaling = scaling.with_first_rewards(log.rewards, log.terminated, discount)
        online.scaling = replace(scaling, unit=scaling.unit or 1.0)
        # Each row's return over the following steps of its episode, and the last of those steps.
        following = np.arange(len(log.rewards)) + 1
        goes_on = np.isin(following, rows) & (following < log.stops)
        goes_on &= (log.next_states == np.roll(log.states, -1, axis=0)).all(axis=1)
        self._last, self._returns = rows.copy(), log.rewards[rows]
        self._weights = np.full(len(rows), discount)
        for _ in range(round(config.n_steps[1]) - 1):
            more = goes_on[self._last]
            self._last += more
            self._returns += more * self._weights * log.rewards[self._last]
            self._weights *= np.where(more, discount, 1)
        self._weights *= ~log.terminated[self._last]

    @property
    def caution(self) -> float:
        """The weight of the penalty at this point of training."""
        return float(np.exp(np.interp(self.steps / self.config.steps, _SHARES, np.log(_CAUTIONS))))

    def learn(self, steps: int, episodes: int) -> None:
        self.update(updates := min(steps, self.config.train_frequency))
        self.steps += updates

    def sample(self, count: int, rng: np.ndarray) -> Sample:
        drawn, log = np.random.default_rng(random_bits(rng)).integers(len(self._last), size=count), self._log
        first, last = log.usable[drawn], self._last[drawn]
        features, next_features = self._featurize(log.states[first]), self._featurize(log.next_states[last])
        returns, weights = (one[drawn].astype(np.float32) for one in (self._returns, self._weights))
        return Sample(features, log.choices[first], returns, weights, next_features, log.next_masks[last])

    def loss(self, inputs: Tensor, actions: Tensor, targets: Tensor) -> Tensor:
        outputs = self.online.network(inputs)
        logged = outputs.gather(1, actions).mean(dim=1, keepdim=True)
        soft = [(outputs[:, head] / _TEMPERATURE).logsumexp(dim=1) for head in self.online.heads.slices()]
        penalty = _TEMPERATURE * torch.cat(soft).mean() - logged.mean()
        return huber_loss(logged, targets) + self.caution * penalty

    def policy(self) -> Weights:
        return Weights(weights_of(self.ema_network), self.online.scaling)

    def chooser(self) -> "Choose":
        function, starts = self.online, self.online.heads.starts

        def choose(states: np.ndarray, masks: np.ndarray) -> np.ndarray:
            values = function.outputs(function.scaling.inputs(self._featurize(states)), self.ema_network)
            return greedy_choices(values, masks, starts) - starts

        return choose

    def diagnostics(self) -> dict[str, float]:
        return super().diagnostics() | {"caution": self.caution}
