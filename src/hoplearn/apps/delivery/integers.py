"""A delivery in the whole numbers that PyVRP takes, and its solutions as routes.

Needs are rounded up and limits down, so that what is feasible there is feasible in the user's numbers.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pyvrp
from numpy.typing import ArrayLike

from hoplearn.apps.delivery.position import Position, exceeds, with_detours
from hoplearn.apps.delivery.routes import Route, Routes

# Greater values are blocked legs or open limits. Times a penalty, they must not overflow.
_MAX_LEG, _NO_LIMIT = 1e9, 1e13


def _scale(typical: float) -> float:
    """Return the power of ten that gives a typical value six digits. Round numbers then stay exact."""
    return 10.0 ** (5 - np.floor(np.log10(typical))) if typical > 0 else 1.0


def _up(values: ArrayLike, scale: float) -> np.ndarray:
    return np.ceil(np.minimum(np.multiply(values, scale), _MAX_LEG) - 1e-6).astype(np.int64)


def _down(values: ArrayLike, scale: float) -> np.ndarray:
    return np.floor(np.clip(np.multiply(values, scale), 0, _NO_LIMIT) + 1e-6).astype(np.int64)


class IntegerProblem:
    """What is still open in a plan. Each vehicle under way is a type of its own, and starts where it stands.

    Attributes
    ----------
    clients : ndarray
        The positions of the stops that are not done, and that some vehicle could serve alone.
    rate_scale : int
        What a cost per distance of 1 is multiplied by.
    """

    def __init__(self, start: Routes) -> None:
        self.start, stops = start, start.stops
        self._past = [route._replace(visits=route.visits[: route.driven]) for route in start.by_vehicle]
        self._past = [route for route in self._past if route.driven]
        #: For each of PyVRP's types: the route that it goes on with, where it stands, and how many there are.
        self._types = [(route, start.position(route), 1) for route in self._past if not route.is_back]
        # Each empty route costs time in every iteration.
        enough = 1 - len(self._types) if stops.is_one_tour else len(stops)
        enough = min(enough, 2 * start.vehicles + 5) if len(stops.fleet) == 1 else enough
        for kind, vehicle in enumerate(stops.fleet):
            spare = min(vehicle.count - sum(route.vehicle == kind for route in self._past), enough)
            if spare > 0:
                self._types.append((Route(kind), Position.at_depot(stops, vehicle, start.now), int(spare)))
        relaxed, open_stops = with_detours(stops), replace(start, by_vehicle=tuple(self._past)).waiting
        # From a vehicle under way, only the search can tell whether a detour reaches a stop in time.
        alone = (~at.obstacles(relaxed)[: 1 if at.place else None].any(axis=0) for _, at, _ in self._types)
        self.clients = np.flatnonzero(open_stops & np.any([~start.waiting, *alone], axis=0))
        self._rates = np.array([position.vehicle.distance_cost for _, position, _ in self._types])
        self.rate_scale = 1 if len({*self._rates}) <= 1 else 1_000

    @property
    def may_serve_all(self) -> bool:
        """Whether the vehicles have room for all the clients."""
        room = sum(count * (at.vehicle.capacity - at.load) for _, at, count in self._types)
        return not exceeds(self.start.stops.demands[self.clients].sum(), room)

    def serves_all(self, plan: Routes) -> bool:
        """Tell whether a plan has every client."""
        return not plan.waiting[self.clients].any()

    def data(self, required: bool) -> pyvrp.ProblemData:
        """Return the problem. Stops that are not required have a prize that outweighs any detour."""
        stops, under_way = self.start.stops, [at.place for _, at, _ in self._types if at.place]
        places, n_depots = np.concatenate([[0], under_way, self.clients]).astype(int), 1 + len(under_way)
        opens, closes, service = stops.schedule[places].T
        service[1:n_depots] = 0
        legs = stops.times[np.ix_(places, places)]
        gaps = (stops.durations[np.ix_(places, places)] + service[:, None]) * stops.is_timed
        np.fill_diagonal(gaps, 0)
        by_length, by_load = _scale(_typical(legs)), _scale(_typical(stops.demands[self.clients]))
        by_time = _scale(max(_typical(gaps), opens.max() / 500, *(at.free / 500 for _, at, _ in self._types)))
        distances = _up(legs, by_length)
        # PyVRP takes an unused vehicle to cost nothing, so the way home from where one stands is left out.
        distances[1:n_depots] -= distances[1:n_depots, :1].copy()
        np.fill_diagonal(distances, 0)
        by_cost, vehicles = by_length * self.rate_scale / self._rates.max(), []
        for number, (_, at, count) in enumerate(self._types):
            vehicle, depot = at.vehicle, number + 1 if at.place else 0
            first = int(_up(at.free if depot else at.left, by_time))
            end = min(vehicle.end, closes[0], at.left + vehicle.shift if depot else np.inf)
            distance = vehicle.max_distance - at.travelled - legs[depot, 0]
            vehicles.append(
                pyvrp.VehicleType(
                    count,
                    [int(_down(vehicle.capacity - at.load, by_load))],
                    start_depot=depot,
                    fixed_cost=0 if depot else int(_down(vehicle.fixed_cost, by_cost)),
                    tw_early=first,
                    tw_late=max(first, int(_down(end, by_time))),
                    shift_duration=int(_down(np.inf if depot else vehicle.shift, by_time)),
                    max_distance=int(_down(distance, by_length)),
                    unit_distance_cost=max(1, round(vehicle.distance_cost * by_cost / by_length)),
                )
            )
        prize = 2 * max(one.fixed_cost for one in vehicles) + 30 * _typical(distances) * self.rate_scale + 1
        demands, late = _up(stops.demands[places], by_load), _down(closes, by_time)
        early = np.minimum(_up(opens, by_time), late)
        clients = [
            pyvrp.Client(
                at, [demands[at]], [], 0, early[at], late[at], 0, 0 if required else int(prize), required
            )
            for at in range(n_depots, len(places))
        ]
        locations, depots = [pyvrp.Location(0, 0)] * len(places), [*map(pyvrp.Depot, range(n_depots))]
        matrices: Any = [distances], [_up(gaps, by_time)]  # PyVRP's stubs give arrays an impossible type.
        return pyvrp.ProblemData(locations, clients, depots, vehicles, *matrices)

    def solution(self, data: pyvrp.ProblemData, plan: Routes) -> pyvrp.Solution:
        """Return the legs of a plan that are not driven yet."""
        begun, routes = [route for route, _, _ in self._types], []
        for route in plan.by_vehicle:
            if visits := self.clients.searchsorted(route.visits[route.driven :]).tolist():
                kind = begun.index(route._replace(visits=route.visits[: route.driven]))
                routes.append(pyvrp.Route(data, visits, kind))
        return pyvrp.Solution(data, routes)

    def routes(self, found: list[pyvrp.Route]) -> Routes:
        """Return the plan of PyVRP's routes, with what was driven before."""
        routes = list(self._past)
        for route in sorted(found, key=lambda route: (route.vehicle_type(), route.start_time())):
            begun = self._types[route.vehicle_type()][0]
            whole = begun._replace(visits=(*begun.visits, *self.clients[self.visits(route)].tolist()))
            routes = [whole if one == begun else one for one in routes] if begun.driven else [*routes, whole]
        return replace(self.start, by_vehicle=tuple(routes))

    @staticmethod
    def visits(route: pyvrp.Route) -> list[int]:
        """Return a route's stops, as positions among the clients."""
        return [activity.idx for activity in route if activity.is_client()]


def _typical(values: np.ndarray) -> float:
    """Return the median of the positive values, from a sample of the rows."""
    sample = values[:: len(values) // 200 + 1]
    return float(np.median(sample[sample > 0])) if (sample > 0).any() else 0.0
