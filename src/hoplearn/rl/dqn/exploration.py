"""Exploring in bursts, each of which follows one random policy.

Single random actions cancel out, and seldom reach a distant reward. Bursts have heavy-tailed lengths
(Dabney, Ostrovski and Barreto, 2021). Some repeat one action, and the others follow a random linear
function of the observation, which finds rhythms such as rocking a car out of a valley.
"""

from typing import Any

import numpy as np

from hoplearn.core.compiled import kernel
from hoplearn.core.streams import new_stream, random_below, random_uniform
from hoplearn.envs.batch import Steps
from hoplearn.rl.dqn.plan import Plan

# A random policy reads this many neighbouring features at most, so that drawing one is cheap.
_MOST_FEATURES = 16
_LINEAR_SHARE = 0.7
_SEARCH_BURST = 200


@kernel
def _draw_policy(policy: np.ndarray, linear: bool, stream: np.ndarray) -> None:
    """Fill features x actions with weights, and a last row with each action's bias."""
    inputs = len(policy) - 1
    for row in range(len(policy)):
        size = 0.2 if row == inputs else linear / np.sqrt(inputs)
        for action in range(policy.shape[1]):
            policy[row, action] = size * (2 * random_uniform(stream) - 1)


@kernel
def _explore(
    actions: np.ndarray,
    inputs: np.ndarray,
    masks: np.ndarray,
    bursts: tuple[np.ndarray, ...],
    chances: np.ndarray,
    longest: int,
) -> None:
    left, first_feature, policies, stream = bursts
    for copy in range(len(actions)):
        policy = policies[copy]
        if left[copy] == 0 and random_uniform(stream) < chances[copy]:
            left[copy] = int(min(1 / (1 - random_uniform(stream)), longest))
            if longest > 1 and chances[copy] == 1 and copy % 2:
                left[copy] = _SEARCH_BURST
            first_feature[copy] = random_below(stream, inputs.shape[1])
            _draw_policy(policy, left[copy] > 1 and random_uniform(stream) < _LINEAR_SHARE, stream)
        if left[copy]:
            left[copy] -= 1
            best = -np.inf
            for action in range(masks.shape[1]):
                value = policy[-1, action]
                for row in range(len(policy) - 1):
                    value += policy[row, action] * inputs[copy, (first_feature[copy] + row) % inputs.shape[1]]
                if masks[copy, action] and value > best:
                    actions[copy], best = action, value


class Exploration:
    """Decides when each copy of an environment explores, and what it then does.

    Every step explores until outcomes differ, as there is nothing to exploit before. The share then
    falls, more slowly the longer that search took, to a level of each copy's own.
    """

    def __init__(self, plan: Plan, masks: np.ndarray, n_features: int, seed: int) -> None:
        copies, n_actions = masks.shape
        least, most = plan.epsilon
        self._plan = plan
        self._floors = np.geomspace(most, least, copies) if least != most else np.full(copies, float(least))
        self._mean_burst = (1 / np.arange(1, plan.longest_burst + 1)).sum()
        policies = np.zeros((copies, min(n_features, _MOST_FEATURES) + 1, n_actions))
        self._bursts = (np.zeros(copies, np.int64), np.zeros(copies, np.int64), policies, new_stream(seed, 1))
        self._chances = np.ones(copies)
        self._first_seen: dict[str, float] = {}
        self._found_at: int | None = None

    def shares(self, steps: int) -> np.ndarray:
        """Return the share of each copy's steps that explore, at this point of training."""
        if self._found_at is None or steps < self._plan.warm_up:
            return np.ones_like(self._floors)
        falling = 1 - (steps - self._found_at) / max(self._plan.exploring, self._found_at)
        return np.maximum(self._floors, falling)

    def schedule(self, steps: int) -> None:
        """Set the chances of starting a burst that give those shares."""
        shares = self.shares(steps)
        self._chances = shares / (shares + self._mean_burst * (1 - shares))

    def perturb(self, actions: np.ndarray, inputs: np.ndarray, masks: np.ndarray) -> None:
        """Replace the greedy actions of the copies that explore by other legal ones."""
        _explore(actions, inputs, masks, self._bursts, self._chances, self._plan.longest_burst)

    def observe(self, outcome: Steps, steps: int) -> None:
        """End bursts with their episodes, and watch for the first outcome that differs from others."""
        if len(outcome.finished_returns):
            self._bursts[0][np.flatnonzero(outcome.terminated | outcome.truncated)] = 0
        if self._found_at is None:
            for name, values in (("reward", outcome.rewards), ("return", outcome.finished_returns)):
                if len(values) and (values != self._first_seen.setdefault(name, float(values[0]))).any():
                    self._found_at = steps

    def settle(self) -> None:
        """Skip the search for a first reward, for an agent that has been trained before."""
        self._found_at = 0

    def state(self) -> dict[str, Any]:
        """Return a copy of the bursts under way and of the schedule's position."""
        bursts = [array.copy() for array in self._bursts]
        return {"bursts": bursts, "first_seen": dict(self._first_seen), "found_at": self._found_at}

    def restore(self, state: dict[str, Any]) -> None:
        """Go on from `state`."""
        for array, saved in zip(self._bursts, state["bursts"], strict=True):
            array[:] = saved
        self._first_seen, self._found_at = dict(state["first_seen"]), state["found_at"]
