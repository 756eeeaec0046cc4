"""A DQN from a log: conservative Q-learning (Kumar, Zhou, Tucker and Levine, 2020).

Beside the usual loss, it pays for any value that an action has above that of the logged one.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import huber_loss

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

# The penalty's weight, in units of value. It rises from the first to the second, which all but imitates.
_CAUTIONS, _RISES_AFTER = (0.03, 3.0), 0.2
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
        self._log, self._featurize, self._draws = (
            env.training,
            observer.featurize,
            np.random.default_rng(seed),
        )
        log, rows = self._log, self._log.usable
        scaling = online.scaling.with_features(self._featurize(log.states[:: 1 + len(rows) // 50_000]))
        scaling = scaling.with_first_rewards(log.rewards, log.terminated, discount)
        online.scaling = replace(scaling, unit=scaling.unit or 1.0)
        # Each row's return over the following steps of its episode, and the last of those steps.
        goes_on = np.isin(np.arange(len(log.rewards)) + 1, rows) & (
            np.arange(len(log.rewards)) + 1 < log.stops
        )
        goes_on &= (log.next_states == np.roll(log.states, -1, axis=0)).all(axis=1)
        self._last, self._returns, self._weights = (
            rows.copy(),
            log.rewards[rows],
            np.full(len(rows), discount),
        )
        for _ in range(round(config.n_steps[1]) - 1):
            more = goes_on[self._last]
            self._last += more
            self._returns += more * self._weights * log.rewards[self._last]
            self._weights *= np.where(more, discount, 1)
        self._weights *= ~log.terminated[self._last]

    @property
    def caution(self) -> float:
        """The weight of the penalty at this point of training."""
        share = np.interp(self.steps / self.config.steps, [_RISES_AFTER, 0.9], [0, 1])
        return float(_CAUTIONS[0] * (_CAUTIONS[1] / _CAUTIONS[0]) ** share)

    def learn(self, steps: int, episodes: int) -> None:
        self.update(updates := min(steps, self.config.train_frequency))
        self.steps += updates

    def sample(self, count: int, rng: np.ndarray) -> Sample:
        drawn, log = self._draws.integers(len(self._last), size=count), self._log
        first, last = log.usable[drawn], self._last[drawn]
        features, next_features = self._featurize(log.states[first]), self._featurize(log.next_states[last])
        returns, weights = (one[drawn].astype(np.float32) for one in (self._returns, self._weights))
        return Sample(features, log.choices[first], returns, weights, next_features, log.next_masks[last])

    def loss(self, inputs: Tensor, actions: Tensor, targets: Tensor) -> Tensor:
        outputs = self.online.network(inputs)
        logged = outputs.gather(1, actions).mean(dim=1, keepdim=True)
        soft = [
            torch.logsumexp(outputs[:, head] / _TEMPERATURE, dim=1) for head in self.online.heads.slices()
        ]
        return huber_loss(logged, targets) + self.caution * (
            _TEMPERATURE * torch.cat(soft).mean() - logged.mean()
        )

    def policy(self) -> Weights:
        return Weights(weights_of(self.ema_network), self.online.scaling)

    def chooser(self) -> "Choose":
        function, starts = self.online, self.online.heads.starts

        def choose(states: np.ndarray, masks: np.ndarray) -> np.ndarray:
            values = function.outputs(function.scaling.inputs(self._featurize(states)), self.ema_network)
            return greedy_choices(values, masks, starts) - starts

        return choose

    def diagnostics(self) -> dict[str, float]:
        return {"caution": self.caution}
