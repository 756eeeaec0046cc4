"""Delivery: one agent drives all the vehicles in turn, choosing each next stop."""

from typing import Any, ClassVar

import gymnasium as gym
import numpy as np
import pandas as pd

from hoplearn.apps.delivery.routing import FULL
from hoplearn.apps.delivery.stops import Stops, random_stops
from hoplearn.core.errors import InputError

#: The columns of a node's features.
NODE_FEATURES = ("x", "y", "demand", "waiting", "here", "load")
_EXAMPLE_STOPS, _EXAMPLE_CAPACITY = 30, 100


class Delivery(gym.Env):
    """Serve every stop once, in the least travel time.

    An action is the next stop's position, where 0 is the depot, and the reward is minus the travel time.
    ``info["action_mask"]`` marks the waiting stops that the vehicle can still carry. With a capacity,
    returning to the depot starts the next vehicle. The episode ends at the depot, with all served.
    An illegal action changes nothing, and costs as much as the longest leg.

    The observation is a complete directed graph. Its edges hold travel times, row by row, and its nodes
    hold `NODE_FEATURES`: the coordinates, the demand as a share of a vehicle, whether the stop is waiting,
    whether the vehicle is there, and if so the share of its capacity that it has used.

    Parameters
    ----------
    data
        A table of stops, a TSPLIB or CVRPLIB file, or `Stops`. Default: a made-up town of 30 stops.
    capacity, depot, times, **options
        See `hoplearn.apps.delivery.files.read_stops`.

    Examples
    --------
    >>> env = Delivery(pd.DataFrame({"x": [0, 3], "y": [0, 4]}))
    >>> _ = env.reset()
    >>> env.step(1)[1:3], env.step(0)[1:3]
    ((-5.0, False), (-5.0, True))
    """

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 6}
    name: ClassVar = "delivery"
    reader_options: ClassVar = ("column", "usual_capacity")

    def __init__(
        self,
        data: Any = None,
        capacity: float | None = None,
        depot: Any = None,
        times: Any = None,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        from hoplearn.apps.delivery.files import read_stops

        if render_mode not in (None, "rgb_array"):
            raise InputError(f"delivery cannot be drawn as {render_mode!r}. Use: rgb_array.")
        self.stops = read_stops(_example() if data is None else data, capacity, depot, times, **options)
        self.recipe = {"data": (kept := self.stops.to_dict()), "usual_capacity": kept.get("capacity")}
        self.render_mode = render_mode
        #: Training rewards already look ahead (see `batch`), and do so best for one vehicle.
        self.discount = 0.9 if self.stops.needs_several else 0.5
        self.action_names = list(self.stops.ids)
        self.action_space = gym.spaces.Discrete(len(self.stops))
        self.observation_space = gym.spaces.Graph(
            gym.spaces.Box(-1e15, 1e15, (len(NODE_FEATURES),), np.float64),
            gym.spaces.Box(0, 1e15, (1,), np.float64),
        )
        #: The positions of the stops visited so far, from the depot on.
        self.path: list[int] = []

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[gym.spaces.GraphInstance, dict[str, Any]]:
        """Put the first vehicle at the depot, with every stop waiting and the original travel times."""
        super().reset(seed=seed)
        self.path, self._load, self._times = [0], 0.0, self.stops.times
        self._waiting = np.arange(len(self.stops)) > 0
        return self._observe()

    def step(self, action: Any) -> tuple[gym.spaces.GraphInstance, float, bool, bool, dict[str, Any]]:
        """Drive to a stop."""
        if not self.path:
            raise gym.error.ResetNeeded("Call reset before step.")
        if not 0 <= action < len(self.stops) or action != int(action):
            raise InputError(f"Actions of this delivery are 0 to {len(self.stops) - 1}, not {action}.")
        stop, cost = int(action), 0.0
        if not self._finished() and not self._legal()[stop]:
            cost = self._times.max()
        elif not self._finished():
            cost = self._times[self.path[-1], stop]
            self.path.append(stop)
            self._waiting[stop], self._load = False, self._load + self.stops.shares[stop] if stop else 0.0
        observation, info = self._observe()
        return observation, -float(cost), self._finished(), False, info

    def set_travel_times(self, times: Any) -> tuple[gym.spaces.GraphInstance, dict[str, Any]]:
        """Change the n x n travel times for the rest of this episode. Return the observation and info."""
        if not self.path:
            raise gym.error.ResetNeeded("Call reset before set_travel_times.")
        self._times = self.stops.with_times(times).times
        return self._observe()

    def render(self) -> Any:
        """Return a picture of the routes so far, as an RGB array."""
        from hoplearn.apps.delivery.picture import draw

        return draw(self.stops, self.path)

    def _finished(self) -> bool:
        return self.path[-1] == 0 and not self._waiting.any()

    def _legal(self) -> np.ndarray:
        legal = self._waiting & (self._load + self.stops.shares <= FULL)
        legal[0] = not self._waiting.any() or (self.path[-1] != 0 and self.stops.capacity < np.inf)
        return legal

    def _observe(self) -> tuple[gym.spaces.GraphInstance, dict[str, Any]]:
        count = len(self.stops)
        here = np.arange(count) == self.path[-1]
        nodes = np.column_stack(
            [self.stops.coordinates, self.stops.shares, self._waiting, here, here * self._load]
        )
        links = np.indices((count, count), np.int32).reshape(2, -1).T
        graph = gym.spaces.GraphInstance(nodes, self._times.reshape(-1, 1).copy(), links)
        return graph, {"action_mask": self._legal().astype(np.int8)}


def read_observation(observation: Any) -> tuple[np.ndarray, np.ndarray, tuple[np.ndarray, int, float]]:
    """Return an observation's travel times and demands, then its waiting stops, place and load."""
    nodes = np.asarray(getattr(observation, "nodes", ()), dtype=float)
    times = np.asarray(getattr(observation, "edges", ()), dtype=float)
    is_graph = nodes.shape[1:] == (len(NODE_FEATURES),) and times.size == len(nodes) ** 2 > 1
    if not (is_graph and np.isfinite(nodes).all() and np.isfinite(times.sum()) and times.min() >= 0):
        raise InputError(f"This agent takes one observation of a Delivery, and got {observation!r:.80}.")
    _, _, shares, waiting, here, load = nodes.T
    place = int(here.argmax())
    return (
        np.ascontiguousarray(times.reshape(len(nodes), -1)),
        shares,
        (waiting > 0, place, float(load[place])),
    )


def _example() -> Stops:
    random = np.random.default_rng(0)
    points, _ = random_stops(random, _EXAMPLE_STOPS, None)
    demands = np.append(0.0, random.integers(1, 25, _EXAMPLE_STOPS - 1))
    ids = pd.Index(["depot", *map(str, range(1, _EXAMPLE_STOPS))])
    return Stops(ids, (100 * points).round(1), demands, _EXAMPLE_CAPACITY)
