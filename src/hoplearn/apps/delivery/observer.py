"""A DQN for deliveries: it trains on random instances, through the small graphs of `envs.delivery.view`."""

from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np
from torch import nn

from hoplearn.apps.delivery.batch import DeliveryBatch, Lookalikes, Trips
from hoplearn.apps.delivery.environment import read_observation
from hoplearn.apps.delivery.routing import path_cost, savings
from hoplearn.apps.delivery.stops import Stops
from hoplearn.apps.delivery.view import N_FEATURES, SLOTS, WIDTH
from hoplearn.core.errors import InputError
from hoplearn.rl.dqn.networks import GraphQNetwork
from hoplearn.rl.dqn.observers import Observer, Policy
from hoplearn.rl.dqn.plan import Plan
from hoplearn.rl.episodes import Episodes
from hoplearn.rl.training import legal_mask

_PLAN = Plan(
    steps=450_000,
    n_envs=128,
    phase=1_024,
    warm_up=4_096,
    settling=100_000,
    hidden=64,
    batch_size=128,
    memory=50_000,
    learning_rate=(2e-3, 1e-4),
    updates_per_step=(1 / 32, 1 / 32),
    n_steps=(1, 1),
    epsilon=(0.01, 0.3),
    exploring=10_000,
    longest_burst=1,
    target_rate=0.7,
    average_rate=0.1,
    value_unit=2.0,
    evaluation_gap=20_000,
    episodes=128,
)


class DeliveryObserver(Observer):
    """Neither training nor validation sees the user's own map, so its routes are a fair test."""

    def plan(self, env: gym.Env) -> Plan:
        # A single tour is learned much sooner than the packing of several vehicles.
        return _PLAN if _stops(env).needs_several else replace(_PLAN, steps=200_000)

    def target(self, given: float | None, steps: int | None) -> None:
        if given is not None:
            raise InputError("A delivery agent trains on random instances, so it takes no target. Set steps.")

    def batch(self, env: gym.Env, size: int, seed: int) -> DeliveryBatch:
        return DeliveryBatch(_stops(env), size, seed)

    def layout(self, batch: Any) -> dict[str, Any]:
        return {"shape": (SLOTS, WIDTH), "n_actions": SLOTS}

    def network(self, layout: dict[str, Any], hidden: int) -> nn.Module:
        return GraphQNetwork(N_FEATURES, hidden)

    def encode(self, observation: Any, mask: Any, layout: dict[str, Any]) -> tuple[np.ndarray, ...]:
        times, shares, under_way = read_observation(observation)
        allowed = legal_mask(mask, len(shares))
        trip = Trips(1, len(shares))
        trip.allowed[0] = allowed
        trip.begin(0, times, shares, under_way)
        choices = trip.choices[0]
        if choices.max() < 0 and not allowed[0]:
            raise InputError("action_mask allows no stop that is waiting and fits in the vehicle.")
        # The depot is offered only where it can help, unless the caller allows nothing else.
        legal = np.append(allowed[0] and (choices[0] == 0 or choices.max() < 0), choices[1:] > 0)
        return trip.graphs[0], legal, np.maximum(choices, 0)

    def play(
        self,
        env: gym.Env,
        policy: Policy,
        layout: dict[str, Any],
        episodes: int,
        seed: int,
        limit: int | None,
    ) -> Episodes:
        stops = _stops(env)
        path = drive(policy, stops)
        driven = path[: limit and limit + 1]
        # Every episode presents the same instance, and the agent is deterministic.
        returns = np.full(episodes, -path_cost(stops.times, driven))
        return Episodes(
            returns, returns, np.full(episodes, len(driven) - 1), np.full(episodes, len(driven) < len(path))
        )

    def validate(
        self,
        env: gym.Env,
        policy: Policy,
        layout: dict[str, Any],
        episodes: int,
        seed: int,
        target: float | None,
    ) -> np.ndarray:
        """Return by how many percent the agent beats the savings method, on each of some random instances."""
        instances = Lookalikes(_stops(env))
        trips, baseline = Trips(episodes, instances.n_stops), np.empty(episodes)
        for number in range(episodes):
            times, shares = instances.draw(seed, number)
            trips.begin(number, times, shares)
            baseline[number] = path_cost(times, savings(times, shares, np.arange(len(shares)) > 0, 0, 0.0))
        return 100 * (1 - trips.complete(policy)[0] / baseline)


def drive(policy: Policy, stops: Stops, under_way: tuple[np.ndarray, int, float] | None = None) -> np.ndarray:
    """Return the path of a greedy agent, from the depot or from the waiting stops, place and load given."""
    trip = Trips(1, len(stops))
    trip.begin(0, stops.times, stops.shares, under_way)
    return trip.complete(policy)[1][0]


def _stops(env: Any) -> Stops:
    stops: Stops = env.unwrapped.stops
    return stops
