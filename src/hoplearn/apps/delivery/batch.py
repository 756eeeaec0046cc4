"""Many deliveries under way at once, seen as small graphs: for training, validating and planning."""

from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from hoplearn.apps.delivery.routing import FULL, path_cost, savings
from hoplearn.apps.delivery.stops import Stops, random_stops
from hoplearn.apps.delivery.view import SLOTS, WIDTH, look, typical_leg
from hoplearn.core.compiled import kernel
from hoplearn.envs.batch import Steps

_FIELDS = (
    "times",
    "shares",
    "waiting",
    "allowed",
    "places",
    "loads",
    "legs",
    "estimates",
    "graphs",
    "choices",
)
# Larger instances teach nothing more, as the agent's view is local.
_FEWEST_STOPS, _MOST_STOPS = 24, 64
# The share of training instances of other kinds than the user's, which keeps an agent fit for any file.
_UNLIKE = 0.2


@kernel
def _look(arrays: tuple[np.ndarray, ...], trip: int, estimate: bool) -> None:
    times, shares, waiting, allowed, places, loads, legs, estimates, graphs, choices = arrays
    problem = times[trip], shares[trip], waiting[trip]
    vehicle = places[trip], loads[trip], legs[trip]
    estimates[trip] = look(*problem, allowed[trip], vehicle, graphs[trip], choices[trip])
    if estimate and loads[trip] + (shares[trip] * waiting[trip]).sum() > FULL:
        estimates[trip] = path_cost(times[trip], savings(*problem, places[trip], loads[trip])) / legs[trip]


@kernel
def _drive(
    arrays: tuple[np.ndarray, ...], trips: np.ndarray, slots: np.ndarray, estimate: bool
) -> np.ndarray:
    """Move these trips to the stops in these slots of their graphs, and return the travel times."""
    times, shares, waiting, _, places, loads, _, _, _, choices = arrays
    costs = np.empty(len(trips))
    for position, trip in enumerate(trips):
        stop = choices[trip, slots[position]]
        costs[position] = times[trip, places[trip], stop]
        places[trip], waiting[trip, stop] = stop, False
        loads[trip] = loads[trip] + shares[trip, stop] if stop else 0.0
        _look(arrays, trip, estimate)
    return costs


class Trips:
    """Deliveries of up to ``n_stops`` stops each. An action is a node of a trip's graph.

    Parameters
    ----------
    estimate
        Whether to keep ``estimates`` of the time that each trip still needs.
    """

    def __init__(self, size: int, n_stops: int, estimate: bool = False) -> None:
        self.size, self._estimate = size, estimate
        self.times = np.zeros((size, n_stops, n_stops))
        self.shares, self.waiting = np.zeros((size, n_stops)), np.zeros((size, n_stops), bool)
        #: A caller may close stops for the next step. They still count as waiting.
        self.allowed = np.ones((size, n_stops), bool)
        self.places = np.zeros(size, np.int64)
        self.loads, self.legs, self.estimates = np.zeros(size), np.ones(size), np.zeros(size)
        self.graphs = np.zeros((size, SLOTS, WIDTH), np.float32)
        self.choices = np.zeros((size, SLOTS), np.int64)
        self.arrays = tuple(getattr(self, name) for name in _FIELDS)

    def begin(
        self, trip: int, times: np.ndarray, shares: np.ndarray, under_way: tuple[Any, ...] | None = None
    ) -> None:
        """Start a trip at the depot, or ``under_way``: with the waiting stops, the place and the load."""
        count = len(shares)
        waiting, self.places[trip], self.loads[trip] = under_way or (np.arange(count) > 0, 0, 0)
        self.times[trip, :count, :count], self.shares[trip, :count] = times, shares
        self.waiting[trip, :count], self.waiting[trip, count:] = waiting, False
        self.legs[trip] = typical_leg(times)
        _look(self.arrays, trip, self._estimate)

    def drive(self, trips: np.ndarray, slots: np.ndarray) -> np.ndarray:
        """Take one step in these trips, and return the travel times."""
        return _drive(self.arrays, trips, slots, self._estimate)

    def finished(self) -> np.ndarray:
        """Tell which trips are back at the depot with nothing left to deliver."""
        return (self.places == 0) & ~self.waiting.any(axis=1)

    def complete(self, policy: Any) -> tuple[np.ndarray, np.ndarray]:
        """Follow ``policy(graphs, masks)`` to the end. Return the costs, and the paths padded with 0."""
        costs, paths = np.zeros(self.size), [self.places.copy()]
        while len(live := np.flatnonzero(~self.finished())):
            costs[live] += self.drive(live, policy(self.graphs[live], self.choices[live] >= 0))
            paths.append(self.places.copy())
        return costs, np.array(paths).T


class Lookalikes:
    """Random instances that resemble some stops in number and in demands. Their map is never used."""

    def __init__(self, stops: Stops) -> None:
        self.n_stops = int(np.clip(1.3 * len(stops), _FEWEST_STOPS, _MOST_STOPS))
        self._shares = stops.shares[1:] if stops.needs_several else None

    def draw(self, seed: int, number: int, unlike: float = 0) -> tuple[np.ndarray, np.ndarray]:
        """Return the travel times and the demands of one instance."""
        random = np.random.default_rng([seed, number])
        shares = self._shares
        if random.random() < unlike:
            is_tour = shares is not None and random.random() < 0.4
            shares = None if is_tour else random.uniform(0.05, 1, 20) * random.uniform(0.1, 0.7)
        points, demands = random_stops(
            random, int(random.integers(self.n_stops // 2, self.n_stops + 1)), shares
        )
        return cdist(points, points), demands


class DeliveryBatch:
    """Random instances to train on, with the interface of `hoplearn.envs.batch.Batch`.

    The reward is minus the time that a step adds to an estimate of the whole delivery. Over an episode that
    differs from the true reward by a constant (Ng, Harada and Russell, 1999), but it blames a poor choice
    at once. The estimate is the tree bound for one vehicle, and the savings method's cost for several.
    """

    scaled, n_actions, n_features = True, SLOTS, SLOTS * WIDTH

    def __init__(self, stops: Stops, size: int, seed: int) -> None:
        self.size, self._instances = size, Lookalikes(stops)
        self._trips = Trips(size, self._instances.n_stops, estimate=True)
        self._seed, self._drawn, self._returns = seed, 0, np.zeros(size)
        self.features = self._trips.graphs.reshape(size, -1)
        self._begin(np.arange(size))

    @property
    def masks(self) -> np.ndarray:
        return self._trips.choices >= 0

    def step(self, actions: np.ndarray) -> Steps:
        """Step the first ``len(actions)`` trips, and replace those that finish."""
        trips, count = self._trips, len(actions)
        before = trips.estimates[:count].copy()
        costs = trips.drive(np.arange(count), actions)
        rewards = before - trips.estimates[:count] - costs / trips.legs[:count]
        self._returns[:count] += rewards
        finished = trips.finished()[:count]
        ended = np.flatnonzero(finished)
        following = self.features[:count].copy(), self.masks[:count]
        steps = Steps(rewards, finished, np.zeros(count, bool), *following, self._returns[ended])
        self._begin(ended)
        return steps

    def state(self) -> dict[str, Any]:
        """Return a copy of every trip, and of the position in the stream of instances."""
        trips = {name: getattr(self._trips, name).copy() for name in _FIELDS}
        return trips | {"seed": self._seed, "drawn": self._drawn, "returns": self._returns.copy()}

    def restore(self, state: dict[str, Any]) -> None:
        """Go on from `state`."""
        for name in _FIELDS:
            getattr(self._trips, name)[:] = state[name]
        self._seed, self._drawn, self._returns[:] = state["seed"], state["drawn"], state["returns"]

    def _begin(self, trips: np.ndarray) -> None:
        for trip in trips.tolist():
            self._trips.begin(trip, *self._instances.draw(self._seed, self._drawn, _UNLIKE))
            self._drawn += 1
            self._returns[trip] = 0
