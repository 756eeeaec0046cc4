"""Delivery: one agent drives all the vehicles in turn, choosing each next stop."""

import inspect
from dataclasses import replace
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
import pandas as pd

from hoplearn.apps.delivery.fleet import Vehicle
from hoplearn.apps.delivery.reading import read_stops, usual_values
from hoplearn.apps.delivery.routes import Routes
from hoplearn.apps.delivery.stops import Stops, random_stops
from hoplearn.apps.delivery.trip import Trip
from hoplearn.core.errors import InputError
from hoplearn.envs.base import BuiltInEnv
from hoplearn.envs.defaults import AgentDefaults, DQNConfig

#: The columns of a node's features.
NODE_FEATURES = ("x", "y", "demand", "waiting", "here", "load")
_EXAMPLE_STOPS, _EXAMPLE_CAPACITY = 30, 100
_DQN = DQNConfig(
    steps=450_000,
    n_envs=128,
    train_frequency=1_024,
    warm_up=4_096,
    schedule_half_life=100_000,
    hidden=64,
    memory=50_000,
    learning_rate=(2e-3, 1e-4),
    updates_per_step=(1 / 32, 1 / 32),
    n_steps=(1, 1),
    exploration_steps=10_000,
    max_exploration_length=1,
    target_rate=0.7,
    ema_rate=0.1,
    value_unit=2.0,
    min_evaluation_gap=20_000,
    min_episodes=128,
)


class UnderWay(NamedTuple):
    """Where a delivery stands: the waiting stops, and the vehicle's place and share of its capacity used."""

    waiting: np.ndarray
    place: int
    load: float


class Delivery(BuiltInEnv):
    """Serve every stop once, in the least travel time.

    An action is the next stop's position, where 0 is the depot, and the reward is minus the travel time.
    ``info["action_mask"]`` marks the waiting stops that the vehicle can serve within every constraint.
    Returning to the depot starts the next vehicle. The episode ends at the depot, once no vehicle is left
    that could serve a waiting stop; each of those then costs twice the longest leg. An illegal action
    changes nothing, and costs as much as the longest leg.

    The observation is a complete directed graph. Its edges hold travel times, row by row, and its nodes
    hold `NODE_FEATURES`: the coordinates, the demand as a share of a vehicle, whether the stop is waiting,
    whether the vehicle is there, and if so the share of its capacity that it has used.

    Parameters
    ----------
    data
        A table of stops, a TSPLIB, CVRPLIB or Solomon file, or `Stops`. Default: a made-up town of 30 stops.
    capacity, depot, times, **options
        See `hoplearn.apps.delivery.reading.read_stops`.

    Examples
    --------
    >>> env = Delivery(pd.DataFrame({"x": [0, 3], "y": [0, 4]}))
    >>> _ = env.reset()
    >>> env.step(1)[1:3], env.step(0)[1:3]
    ((-5.0, False), (-5.0, True))
    """

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 6}
    name = "delivery"
    reader_options = tuple(inspect.signature(read_stops).parameters)[4:-1]
    defaults = AgentDefaults(
        algorithm="dqn",
        dqn=_DQN,
        observer="apps.delivery.observer:DeliveryObserver",
        takes_target=False,
        scoring="apps.delivery.benchmark:RouteBenchmark",
        solver="apps.delivery.planning:solve_routes",
    )

    def __init__(
        self,
        data: Any = None,
        capacity: float | None = None,
        depot: Any = None,
        times: Any = None,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        if data is None and not isinstance(times, np.ndarray | list):
            data, times = times, None  # A table of travel times names its own stops.
        self.stops = read_stops(_example() if data is None else data, capacity, depot, times, **options)
        self.recipe = {"data": (kept := self.stops.to_dict()), "usual_capacity": kept.get("capacity")}
        self.recipe |= {"usual": usual} if (usual := usual_values(self.stops)) else {}
        #: Training rewards already look ahead (see `batch`), and do so best for one vehicle.
        self.discount = 0.9 if self.stops.needs_several else 0.5
        if not self.stops.needs_several:  # One tour is learned much sooner than the packing of vehicles.
            self.defaults = replace(self.defaults, dqn=replace(_DQN, steps=200_000))
        space = gym.spaces.Graph(
            gym.spaces.Box(-1e15, 1e15, (len(NODE_FEATURES),), np.float64),
            gym.spaces.Box(0, 1e15, (1,), np.float64),
        )
        super().__init__(space, list(self.stops.ids), render_mode)
        #: The positions of the stops visited so far, from the depot on.
        self.path: list[int] = []

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[gym.spaces.GraphInstance, dict[str, Any]]:
        """Put the first vehicle at the depot, with every stop waiting and the original travel times."""
        super().reset(seed=seed)
        self.path, self._trip = [0], Trip(Routes(self.stops))
        return self._observe()

    def step(self, action: Any) -> tuple[gym.spaces.GraphInstance, float, bool, bool, dict[str, Any]]:
        """Drive to a stop."""
        stop, cost = self._check_action(action, started=bool(self.path)), 0.0
        trip, times = self._trip, self._trip.stops.times
        if not trip.finished and not self._legal()[stop]:
            cost = times.max()
        elif not trip.finished:
            vehicle, place = trip.position[:2]
            cost = vehicle.distance_cost * times[place, stop] + vehicle.fixed_cost * (place == 0)
            self.path.append(stop)
            trip.go(stop)
            cost += trip.finished * 2 * times.max() * trip.waiting.sum()
        observation, info = self._observe()
        return observation, -float(cost), trip.finished, False, info

    def set_travel_times(self, times: Any) -> tuple[gym.spaces.GraphInstance, dict[str, Any]]:
        """Change the n x n travel times for the rest of this episode. Return the observation and info."""
        if not self.path:
            raise gym.error.ResetNeeded("Call reset before set_travel_times.")
        self._trip.stops = self.stops.with_times(times)
        return self._observe()

    def render(self) -> Any:
        """Return a picture of the routes so far, as an RGB array."""
        from hoplearn.apps.delivery.picture import draw

        return draw(self.stops, self.path)

    def _legal(self) -> np.ndarray:
        trip = self._trip
        legal = trip.legal() & (not trip.finished)
        legal[0] = not legal.any() or (trip.position.place != 0 and not self.stops.is_one_tour)
        return legal

    def _observe(self) -> tuple[gym.spaces.GraphInstance, dict[str, Any]]:
        stops, count, (waiting, place, load) = self.stops, len(self.stops), under_way(self._trip)
        here = np.arange(count) == place
        points = np.zeros((count, 2)) if stops.coordinates is None else stops.coordinates[:, :2]
        nodes = np.column_stack([points, stops.shares, waiting, here, here * load])
        links = np.indices((count, count), np.int32).reshape(2, -1).T
        graph = gym.spaces.GraphInstance(nodes, self._trip.stops.times.reshape(-1, 1).copy(), links)
        return graph, {"action_mask": self._legal().astype(np.int8)}


def under_way(trip: Trip) -> UnderWay:
    """Return where a trip stands. A vehicle that is smaller than the largest looks partly used."""
    position, capacity = trip.position, trip.stops.capacity
    unusable = capacity - position.vehicle.capacity if capacity < np.inf else 0
    return UnderWay(
        trip.waiting & (trip.stops.shares <= 1), position.place, (position.load + unusable) / capacity
    )


def read_observation(observation: Any) -> tuple[np.ndarray, np.ndarray, UnderWay]:
    """Return an observation's travel times and demands, and where the delivery stands."""
    nodes = np.asarray(getattr(observation, "nodes", ()), dtype=float)
    times = np.asarray(getattr(observation, "edges", ()), dtype=float)
    is_graph = nodes.shape[1:] == (len(NODE_FEATURES),) and times.size == len(nodes) ** 2 > 1
    if not (is_graph and np.isfinite(nodes).all() and np.isfinite(times.sum()) and times.min() >= 0):
        raise InputError(f"This agent takes one observation of a Delivery, and got {observation!r:.80}.")
    _, _, shares, waiting, here, load = nodes.T
    place = int(here.argmax())
    state = UnderWay(waiting > 0, place, float(load[place]))
    return np.ascontiguousarray(times.reshape(len(nodes), -1)), shares, state


def _example() -> Stops:
    random = np.random.default_rng(0)
    points, _ = random_stops(random, _EXAMPLE_STOPS, None)
    demands = np.append(0.0, random.integers(1, 25, _EXAMPLE_STOPS - 1))
    ids = pd.Index(["depot", *map(str, range(1, _EXAMPLE_STOPS))])
    return Stops(ids, (100 * points).round(1), demands, (Vehicle(capacity=_EXAMPLE_CAPACITY),))
