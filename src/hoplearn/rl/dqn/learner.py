"""The DQN loop: collect a few hundred steps, then learn from the replay memory in one bout."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import huber_loss

from hoplearn.core.errors import InputError
from hoplearn.core.memory import require_memory
from hoplearn.core.streams import new_stream
from hoplearn.gcn.optimiser import Adam
from hoplearn.gcn.training import load_weights, weights_of
from hoplearn.rl.dqn.exploration import Exploration
from hoplearn.rl.dqn.networks import QFunction, best_legal
from hoplearn.rl.dqn.plan import Plan
from hoplearn.rl.dqn.replay import Replay, Transitions

# Targets are computed for many batches at once, in blocks of about this many input numbers.
_NUMBERS_A_BLOCK = 2**18
# A reward of this many units would take too long to learn, so it becomes the unit.
_SURPRISE = 5
# Rewards this many times further from zero than from each other are measured from their median.
_FAR = 2
_MOMENTS = ("means", "squares", "steps")


def double_q_values(choosing: Tensor, valuing: Tensor, masks: Tensor) -> Tensor:
    """Return each row's value, by one network, of the legal action that another likes best.

    From van Hasselt, Guez and Silver (2016): one network alone would favour its own errors.
    """
    return valuing.gather(1, choosing.masked_fill(~masks, -torch.inf).argmax(dim=1, keepdim=True))


def value_scale(rewards: np.ndarray, ending: float, discount: float) -> tuple[float, float]:
    """Return the offset and the unit of values, from the first rewards and the share of steps that ended.

    The offset is what the usual reward adds up to. A network then starts out expecting nothing new,
    and has only to learn what endings and unusual rewards change.
    """
    # A trained agent may last several times as long as a random one.
    horizon = 1 / max(1 - discount, 0.005, ending / (5 - 4 * ending))
    usual = np.median(rewards)
    if not ending and 0 < _FAR * np.ptp(rewards) < abs(usual):  # A fixed part dwarfs what can be changed.
        return float(usual * horizon), _unit(rewards - usual, horizon)
    return float(usual * np.mean(rewards == usual) * horizon), _unit(rewards, horizon)


def _unit(rewards: np.ndarray, horizon: float) -> float:
    sizes = np.abs(rewards)
    return float(max(0.5 * horizon * np.median(sizes), sizes.max()))


class Learner:
    """Everything that changes while a DQN trains.

    Attributes
    ----------
    online : QFunction
        Acts and learns.
    average : QFunction
        A moving average of its weights. This is the agent, as it is much steadier.
    finished : list of float
        Returns of the training episodes that ended since the list was last cleared.
    """

    def __init__(self, batch: Any, online: QFunction, plan: Plan, discount: float, seed: int) -> None:
        self.batch, self.online, self.plan, self.discount, self.seed = batch, online, plan, discount, seed
        self.target: nn.Module = copy.deepcopy(online.network)
        self._averaged: nn.Module = copy.deepcopy(online.network)
        self.optimiser = Adam(online.network.parameters())
        require_memory(8 * plan.memory * batch.n_features, "The replay memory", "Set a smaller memory.")
        self.replay = Replay(plan.memory, batch.features, batch.masks)
        self.exploration = Exploration(plan, batch.masks, batch.n_features, seed)
        self.phase = max(plan.phase // batch.size, 1) * batch.size
        self.steps = 0
        self.finished: list[float] = []
        self._stream = new_stream(seed, 2)
        self._learn_from = plan.warm_up
        # Once it has freed a large block, glibc keeps smaller ones instead of mapping them for each batch.
        np.empty(30_000_000, np.uint8)

    @property
    def average(self) -> QFunction:
        return replace(self.online, network=self._averaged)

    def advance(self, count: int) -> None:
        """Take this many steps, a phase at most, and learn in proportion."""
        seen, largest = self._collect(count)
        self.online.scaling = scaling = self.online.scaling.updated(seen)
        if self.steps < self._learn_from:
            return
        if not scaling.unit:  # Stays 0 until a reward is seen, and there is nothing to learn before.
            offset, unit = value_scale(*self.replay.outcomes(), self.discount)
            self.online.scaling = replace(scaling, offset=offset, unit=unit)
        elif largest > _SURPRISE * scaling.unit and not self.plan.value_unit:
            self.online.scaling = replace(scaling, unit=largest)
        if self.online.scaling.unit:
            self._learn(max(1, round(count * self.plan.at(self.plan.updates_per_step, self.steps))))

    def restart(self, batch: Any) -> None:
        """Go on with new episodes, in place of those under way."""
        self.batch = batch
        self.replay.begin(batch.features, batch.masks)

    def state(self) -> dict[str, Any]:
        """Return a copy of all that is needed to go on."""
        return {
            "steps": self.steps,
            "learn_from": self._learn_from,
            "finished": np.array(self.finished),
            "stream": self._stream.copy(),
            "scaling": self.online.scaling.state(),
            "networks": [weights_of(network) for network in self._networks()],
            "optimiser": {
                name: [tensor.cpu().numpy().copy() for tensor in getattr(self.optimiser, name)]
                for name in _MOMENTS
            },
            "replay": self.replay.state(),
            "exploration": self.exploration.state(),
            "batch": self.batch.state(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        """Go on from `state`. Without the rest, its steps, scaling and networks make a warm start."""
        self.steps = state["steps"]
        self.online.scaling = replace(self.online.scaling, **state["scaling"])
        for network, weights in zip(self._networks(), state["networks"], strict=True):
            load_weights(network, weights)
        if "replay" not in state:
            self.exploration.settle()
            self._learn_from = self.steps + self.plan.warm_up
            return
        self.finished = state["finished"].tolist()
        self._stream[:], self._learn_from = state["stream"], state["learn_from"]
        for name in _MOMENTS:
            for tensor, saved in zip(getattr(self.optimiser, name), state["optimiser"][name], strict=True):
                tensor.copy_(torch.tensor(saved).view_as(tensor))
        self.replay.restore(state["replay"])
        self.exploration.restore(state["exploration"])
        if state["batch"] and self.batch.state():
            self.batch.restore(state["batch"])
        else:  # A foreign environment cannot be put back in mid-episode.
            self.restart(self.batch)

    def _networks(self) -> tuple[nn.Module, ...]:
        return self.online.network, self.target, self._averaged

    def _collect(self, count: int) -> tuple[np.ndarray, float]:
        """Act and store the steps. Return the features that they led to, and the largest surprise."""
        batch, seen, surprises = self.batch, [], []
        offset = self.online.scaling.offset
        self.exploration.schedule(self.steps)
        for first in range(0, count, batch.size):
            inputs = self.online.scaling.inputs(batch.features)
            greedy = best_legal(self.online.outputs(inputs), batch.masks)[: count - first]
            actions = greedy.copy()
            self.exploration.perturb(actions, inputs, batch.masks)
            outcome = batch.step(actions)
            self.steps += len(actions)
            self.replay.add(actions, greedy, outcome, batch.features, batch.masks)
            self.exploration.observe(outcome, self.steps)
            self.finished += outcome.finished_returns.tolist()
            seen.append(outcome.next_features)
            surprises.append(outcome.rewards - offset * (1 - self.discount * ~outcome.terminated))
        return np.concatenate(seen), float(np.abs(np.concatenate(surprises)).max())

    def _learn(self, updates: int) -> None:
        plan, network, size = self.plan, self.online.network, self.plan.batch_size
        self.optimiser.learning_rate = plan.at(plan.learning_rate, self.steps)
        n_steps = round(plan.n_steps[1]), round(plan.at(plan.n_steps, self.steps))
        # Returns that run through exploring actions teach faster at first, but end in a timid policy.
        strictness = 1 - 1 / (1 + (self.steps / (2 * plan.settling)) ** 2)
        # For dropout and the like, whose draws would otherwise depend on when training was resumed.
        device = self.online.device
        generator = torch.cuda.default_generators[device.index] if device.index is not None else None
        (generator or torch.default_generator).manual_seed(self.seed + self.steps)
        block = min(max(_NUMBERS_A_BLOCK // (size * self.batch.n_features), 1), 16)
        for first in range(0, updates, block):
            sample = self.replay.sample(
                min(block, updates - first) * size, n_steps, self.discount, self._stream, strictness
            )
            examples = self._examples(sample)
            network.train()
            for inputs, actions, targets in zip(*(tensor.split(size) for tensor in examples), strict=True):
                loss = huber_loss(network(inputs).gather(1, actions), targets)
                loss.backward()
                self.optimiser.step()
            network.eval()
        if not loss.isfinite():
            raise InputError("Training diverged: values are no longer finite. Lower the learning rate.")
        _follow(self.target, network, plan.target_rate)
        _follow(self._averaged, network, plan.average_rate)

    @torch.no_grad()
    def _examples(self, sample: Transitions) -> tuple[Tensor, Tensor, Tensor]:
        """Return inputs, actions and the values wanted for them, in the network's units."""
        online, scaling = self.online, self.online.scaling
        returns = (sample.returns - scaling.offset * (1 - sample.discounts)) / scaling.unit
        columns = (sample.actions[:, None], returns[:, None], sample.discounts[:, None], sample.next_masks)
        actions, known, discounts, masks = (torch.from_numpy(array).to(online.device) for array in columns)
        following = online.tensor(scaling.inputs(sample.next_features))
        values = double_q_values(online.network(following), self.target(following), masks)
        return online.tensor(scaling.inputs(sample.features)), actions, known + discounts * values


@torch.no_grad()
def _follow(follower: nn.Module, leader: nn.Module, rate: float) -> None:
    for behind, ahead in zip(follower.parameters(), leader.parameters(), strict=True):
        behind.lerp_(ahead, rate)
    for kept, current in zip(follower.buffers(), leader.buffers(), strict=True):
        kept.copy_(current)
