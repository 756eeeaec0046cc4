"""A DQN for deliveries: it trains on random instances, and sees each as the graph of `features`."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from torch import nn

from hoplearn.apps.delivery.batch import RandomDeliveries, Trips
from hoplearn.apps.delivery.environment import read_observation, under_way
from hoplearn.apps.delivery.features import N_FEATURES, SLOTS, WIDTH
from hoplearn.apps.delivery.routes import Routes
from hoplearn.apps.delivery.trip import Trip
from hoplearn.core.errors import InputError
from hoplearn.envs.batch import Copies
from hoplearn.envs.defaults import DQNConfig
from hoplearn.envs.masks import legal_mask
from hoplearn.rl.dqn.networks import GraphQNetwork, QFunction
from hoplearn.rl.dqn.observers import Encoded, Layout, Observer


class DeliveryObserver(Observer):
    """Neither training nor validation sees the user's own map, so its routes are a fair test."""

    @classmethod
    def measure(cls, env: gym.Env, config: DQNConfig) -> Layout:
        return Layout((SLOTS, WIDTH), SLOTS)

    def network(self, hidden: int) -> nn.Module:
        return GraphQNetwork(N_FEATURES, hidden)

    def batch_policy(self, env: gym.Env, function: QFunction) -> None:
        return None  # All episodes of a user's own delivery are the same.

    def practice_copies(self, env: gym.Env, size: int, training: bool) -> Copies:
        return RandomDeliveries(env.get_wrapper_attr("stops"), size, training)

    def encode(self, observation: Any, action_mask: Any) -> Encoded:
        times, shares, state = read_observation(observation)
        trip, allowed = Trips.empty(1, len(shares)), legal_mask(action_mask, len(shares))
        trip.allowed[0] = allowed
        trip.begin(0, times, shares, state)
        choices = trip.choices[0]
        if choices.max() < 0 and not allowed[0]:
            raise InputError("action_mask allows no stop that is waiting and fits in the vehicle.")
        # The depot is offered only where it can help, unless the caller allows nothing else.
        legal = np.append(allowed[0] and (choices[0] == 0 or choices.max() < 0), choices[1:] > 0)
        return Encoded(trip.graphs[0], legal, np.maximum(choices, 0))


def drive(choose: Callable[[np.ndarray, np.ndarray], np.ndarray], trip: Trip) -> Routes:
    """Finish a trip with an agent's ``choose``. The network sees no times of day, so the mask keeps them."""
    stops, view = trip.stops, Trips.empty(1, len(trip.stops))
    view.begin(0, stops.times, stops.shares, under_way(trip))
    while not trip.finished:
        legal, stop = trip.legal(), 0
        if legal.any():
            starts = trip.position.starts(stops)
            waits = np.where(legal, starts - stops.durations[trip.position.place], np.inf)
            # A near stop that opens much later than the others would leave the vehicle idle.
            view.allowed[0] = waits <= waits.min() + np.median(stops.durations[trip.position.place]) / 4
            view.look(0, under_way(trip))
            choices = view.choices >= 0
            choices[0, 0] &= trip.position.vehicle.count == np.inf  # A limited fleet must fill its vehicles.
            stop = int(view.choices[0, choose(view.graphs, choices)[0]])
        trip.go(stop)
    return trip.routes()
