"""Many deliveries under way at once, seen as small graphs: for training, validating and planning."""

from typing import NamedTuple, Self

import numpy as np
from scipy.spatial.distance import cdist

from hoplearn.apps.delivery.environment import UnderWay
from hoplearn.apps.delivery.features import SLOTS, WIDTH, VehicleState, describe, typical_leg
from hoplearn.apps.delivery.savings import FULL, path_cost, savings
from hoplearn.apps.delivery.stops import Stops, random_stops
from hoplearn.core.compiled import kernel
from hoplearn.envs.batch import Copies, Outcomes
from hoplearn.envs.simulator import Simulator

# Larger instances teach nothing more, as the agent's view is local.
_MIN_STOPS, _MAX_STOPS = 24, 64
# The share of training instances of other kinds than the user's, which keeps an agent fit for any file.
_UNLIKE = 0.2


class Trips(NamedTuple):
    """Deliveries, along the first axis of each array. An action is a node of a trip's graph."""

    times: np.ndarray
    shares: np.ndarray
    waiting: np.ndarray
    #: A caller may close stops for the next step. They still count as waiting.
    allowed: np.ndarray
    places: np.ndarray
    loads: np.ndarray
    legs: np.ndarray
    #: The time that each trip still needs, in typical legs.
    estimates: np.ndarray
    graphs: np.ndarray
    choices: np.ndarray

    @classmethod
    def empty(cls, size: int, n_stops: int) -> Self:
        """Make room for this many trips, of up to this many stops."""
        return cls(
            times=np.zeros((size, n_stops, n_stops)),
            shares=np.zeros((size, n_stops)),
            waiting=np.zeros((size, n_stops), bool),
            allowed=np.ones((size, n_stops), bool),
            places=np.zeros(size, np.int64),
            loads=np.zeros(size),
            legs=np.ones(size),
            estimates=np.zeros(size),
            graphs=np.zeros((size, SLOTS, WIDTH), np.float32),
            choices=np.zeros((size, SLOTS), np.int64),
        )

    def begin(
        self,
        trip: int,
        times: np.ndarray,
        shares: np.ndarray,
        under_way: UnderWay | None,
        estimate: bool = False,
    ) -> None:
        """Start a trip, by default at the depot. ``estimate`` is as for `advance`."""
        count = len(shares)
        self.times[trip, :count, :count], self.shares[trip, :count] = times, shares
        self.legs[trip] = typical_leg(times)
        self.look(trip, under_way or UnderWay(np.arange(count) > 0, 0, 0.0), estimate)

    def look(self, trip: int, under_way: UnderWay, estimate: bool = False) -> None:
        """Describe a trip as it stands."""
        waiting, self.places[trip], self.loads[trip] = under_way
        self.waiting[trip, : len(waiting)], self.waiting[trip, len(waiting) :] = waiting, False
        _observe(self, np.array([trip]), estimate)

    def finished(self) -> np.ndarray:
        """Tell which trips are back at the depot with nothing left to deliver."""
        return (self.places == 0) & ~self.waiting.any(axis=1)


@kernel
def _observe(trips: Trips, which: np.ndarray, estimate: bool) -> None:
    for trip in which:
        times, shares, waiting = trips.times[trip], trips.shares[trip], trips.waiting[trip]
        vehicle, need = VehicleState(trips.places[trip], trips.loads[trip], trips.legs[trip]), 0.0
        allowed, graph, choices = trips.allowed[trip], trips.graphs[trip], trips.choices[trip]
        trips.estimates[trip] = describe(times, shares, waiting, allowed, vehicle, graph, choices)
        for stop in range(len(shares)):
            need += shares[stop] * waiting[stop]
        if estimate and vehicle.load + need > FULL:
            path = savings(times, shares, waiting, vehicle.place, vehicle.load)
            trips.estimates[trip] = path_cost(times, path) / vehicle.leg


def advance(trips: Trips, which: np.ndarray, slots: np.ndarray, estimate: bool) -> np.ndarray:
    """Move some trips to the stops in these slots of their graphs, and return the travel times.

    The estimates are the tree bound for one vehicle. With ``estimate``, they are the savings method's
    cost where several are needed.
    """
    stops = trips.choices[which, slots]
    costs = trips.times[which, trips.places[which], stops]
    trips.places[which], trips.waiting[which, stops] = stops, False
    trips.loads[which] = (trips.loads[which] + trips.shares[which, stops]) * (stops > 0)
    _observe(trips, which, estimate)
    return costs


class RandomDeliveries(Copies):
    """Random instances that resemble some stops in number and in demands. Their map is never used.

    The return is the percentage by which a trip beats the savings method. The shaped reward is minus the
    time that a step adds to the trip's estimate. That leaves the best policy as it is (Ng, Harada and
    Russell, 1999), but blames a poor choice at once.
    """

    simulator = Simulator()

    def __init__(self, stops: Stops, size: int, training: bool) -> None:
        self._n_stops = int(np.clip(1.3 * len(stops), _MIN_STOPS, _MAX_STOPS))
        self._shares = stops.shares[1:] if stops.needs_several else None
        self._trips, self._training = Trips.empty(size, self._n_stops), training
        self.masks = np.zeros((size, SLOTS), bool)
        # Each copy's seed, how many instances it has drawn, and the savings method's cost on the latest.
        self._seeds, self._drawn = np.zeros(size, np.int64), np.zeros(size, np.int64)
        self._baselines = np.ones(size)
        own = {"masks": self.masks, "seeds": self._seeds, "drawn": self._drawn, "baselines": self._baselines}
        self.arrays = self._trips._asdict() | own

    def start(self, copies: np.ndarray, seeds: np.ndarray | None) -> None:
        if seeds is not None:
            self._seeds[copies], self._drawn[copies] = seeds, 0
        for trip in copies.tolist():
            times, shares = self._draw(np.random.default_rng([self._seeds[trip], self._drawn[trip]]))
            self._trips.begin(trip, times, shares, None, estimate=self._training)
            path = savings(times, shares, np.arange(len(shares)) > 0, 0, 0.0)
            self._baselines[trip] = path_cost(times, path)
        self._drawn[copies] += 1
        self.masks[:] = self._trips.choices >= 0

    def step(self, copies: np.ndarray, actions: np.ndarray) -> Outcomes:
        trips, before = self._trips, self._trips.estimates[copies]
        costs, finished = advance(trips, copies, actions, self._training), trips.finished()[copies]
        self.masks[:] = trips.choices >= 0
        shaped_rewards = before - trips.estimates[copies] - costs / trips.legs[copies]
        rewards = 100 * (finished - costs / self._baselines[copies])
        return Outcomes(rewards, shaped_rewards, finished, np.zeros(len(copies), bool))

    def features(self, copies: np.ndarray) -> np.ndarray:
        return self._trips.graphs[copies].reshape(len(copies), -1)

    def _draw(self, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return the travel times and the demands of one instance."""
        shares = self._shares
        if self._training and random.random() < _UNLIKE:
            is_tour = shares is not None and random.random() < 0.4
            shares = None if is_tour else random.uniform(0.05, 1, 20) * random.uniform(0.1, 0.7)
        count = int(random.integers(self._n_stops // 2, self._n_stops + 1))
        points, demands = random_stops(random, count, shares)
        return cdist(points, points), demands
