"""Building routes one stop at a time, within every constraint: by hand, by a rule or by an agent."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from hoplearn.apps.delivery.position import Position, exceeds
from hoplearn.apps.delivery.routes import Route, Routes
from hoplearn.apps.delivery.savings import savings
from hoplearn.apps.delivery.stops import Stops
from hoplearn.core.errors import InputError
from hoplearn.core.wording import examples
from hoplearn.graph.ids import locate


class Trip:
    """The vehicles drive in turn: first those that are under way, then new ones, the largest first.

    Attributes
    ----------
    waiting : ndarray
        Marks the stops that are on no route yet.
    position : Position
        Of the vehicle whose turn it is.
    finished : bool
        Whether no vehicle is left that could serve a waiting stop.
    """

    position: Position

    def __init__(self, begun: Routes) -> None:
        self.stops, self.waiting, self.finished = begun.stops, begun.waiting, False
        self._begun, self._routes = begun, list(begun.by_vehicle)
        self._under_way = [at for at, route in enumerate(self._routes) if not route.is_back]
        self._next_vehicle()

    def legal(self) -> np.ndarray:
        """Mark the waiting stops that the vehicle can serve next, and still return from."""
        return self.waiting & ~self.position.obstacles(self.stops).any(axis=0)

    def go(self, stop: int) -> None:
        """Serve a legal stop, or return to the depot, 0, and start the next vehicle."""
        if stop:
            self._visits.append(stop)
            self.waiting[stop], self.position = False, self.position.after(self.stops, stop)
        else:
            self._routes[self._turn] = self._routes[self._turn]._replace(visits=tuple(self._visits))
            self._next_vehicle()

    def routes(self) -> Routes:
        """Return the plan of a finished trip."""
        return replace(self._begun, by_vehicle=tuple(self._routes))

    def _next_vehicle(self) -> None:
        if self._under_way:
            self._turn = self._under_way.pop(0)
            route = self._routes[self._turn]
            self._visits, self.position = list(route.visits), self._begun.position(route)
            return
        for kind, vehicle in sorted(enumerate(self.stops.fleet), key=lambda one: -one[1].capacity):
            self.position = Position.at_depot(self.stops, vehicle, self._begun.now)
            if sum(route.vehicle == kind for route in self._routes) < vehicle.count and self.legal().any():
                self._turn, self._visits = len(self._routes), []
                self._routes.append(Route(kind))
                return
        self.finished = True


def nearest_neighbour(trip: Trip, times: np.ndarray | None = None) -> Routes:
    """Go to the nearest legal stop or, where there are windows, to the one that can be served soonest."""
    stops = trip.stops
    while not trip.finished:
        if times is None and stops.has_windows:
            nearness = trip.position.starts(stops)
        else:
            nearness = (stops.times if times is None else times)[trip.position.place]
        trip.go(int(np.where(trip.legal(), nearness, np.inf).argmin()))
    return trip.routes()


def by_savings(trip: Trip) -> Routes:
    """Follow the savings method's routes. It knows only capacities, so other limits may cut them short."""
    stops, position = trip.stops, trip.position
    fitting, load = trip.waiting & (stops.shares <= 1), position.load / stops.capacity
    for stop in savings(stops.times, stops.shares, fitting, position.place, load)[1:].tolist():
        if not trip.finished and trip.position.place and not trip.legal()[stop]:
            trip.go(0)
        if not trip.finished and trip.legal()[stop]:
            trip.go(stop)
    return nearest_neighbour(trip)


def begun(stops: Stops, done: Sequence[Hashable], now: float | None) -> Routes:
    """Return the routes that were driven so far, once they are known to be possible.

    `done` lists the stops in order. The depot's id says that a vehicle returned, and a vehicle's name that
    the next stops were that vehicle's.
    """
    done, kinds = [done] if isinstance(done, str) else list(done), [vehicle.name for vehicle in stops.fleet]
    routes: list[Route] = []
    for name, stop in zip(done, locate(stops.ids, pd.Index(done, dtype=object)).tolist(), strict=True):
        is_open = bool(routes) and not routes[-1].is_back
        if stop < 0 and (not name or name not in kinds):
            raise InputError(f"done names {name!r}, and the stops are {examples(stops.ids)}.")
        if stop > 0 and any(stop in route.visits for route in routes):
            raise InputError(f"done names {name!r} twice. Only the depot is visited again.")
        if stop > 0 and not is_open and len(kinds) > 1:
            raise InputError(f"In done, put the vehicle's name before its stops: one of {examples(kinds)}.")
        if stop < 0 or (stop and not is_open):
            routes.append(Route(kinds.index(str(name)) if stop < 0 else 0))
        if stop > 0 or (stop == 0 and is_open and routes[-1].visits):
            kind, visits, driven = routes[-1]
            routes[-1] = Route(kind, (*visits, stop) if stop else visits, driven + 1)
            if exceeds(stops.demands[list(routes[-1].visits)].sum(), stops.fleet[kind].capacity):
                raise InputError(
                    f"done overloads a vehicle at {name!r}. List the depot wherever a vehicle returned."
                )
    past = Routes(stops, tuple(route for route in routes if route.visits), now)
    if past.violations():
        raise InputError("done has more routes than there are vehicles to drive them.")
    return past
