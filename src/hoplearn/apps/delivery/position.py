"""Where a vehicle stands, and which stops it can serve next."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hoplearn.apps.delivery.fleet import Vehicle
from hoplearn.apps.delivery.hours import written
from hoplearn.apps.delivery.stops import Stops


def exceeds(value: ArrayLike, limit: ArrayLike) -> np.ndarray:
    """Compare so that values which add up exactly to their limit always fit."""
    return np.greater(value, np.multiply(limit, 1 + 1e-11))


class Position(NamedTuple):
    """A vehicle at a stop, with what it has delivered and travelled, when it is `free` and when it `left`."""

    vehicle: Vehicle
    place: int
    load: float
    travelled: float
    free: float
    left: float

    @classmethod
    def at_depot(cls, stops: Stops, vehicle: Vehicle, now: float | None) -> "Position":
        """Return a vehicle that has not left yet."""
        opens, _, loading = stops.schedule[0]
        ready = max(opens, vehicle.start, now or 0)
        return cls(vehicle, 0, 0.0, 0.0, ready + loading, ready)

    def starts(self, stops: Stops) -> np.ndarray:
        """Return when the service at each stop could start, if the vehicle went there next."""
        return np.maximum(self.free + stops.durations[self.place], stops.schedule[:, 0])

    def obstacles(self, stops: Stops) -> np.ndarray:
        """Mark in four rows the stops that would break the capacity, a window, the shift or the distance."""
        vehicle, starts, (_, closes, service) = self.vehicle, self.starts(stops), stops.schedule.T
        left = self.left if self.place else starts - stops.durations[0] - service[0]
        deadline = np.minimum(min(vehicle.end, closes[0]), left + vehicle.shift)
        return np.array(
            [
                exceeds(self.load + stops.demands, vehicle.capacity),
                exceeds(starts, closes),
                exceeds(starts + service + stops.durations[:, 0], deadline),
                exceeds(self.travelled + stops.times[self.place] + stops.times[:, 0], vehicle.max_distance),
            ]
        )

    def after(self, stops: Stops, stop: int) -> "Position":
        """Return the position once that stop is served."""
        start, service = self.starts(stops)[stop], stops.schedule[:, 2]
        left = self.left if self.place else start - stops.durations[0, stop] - service[0]
        load, travelled = self.load + stops.demands[stop], self.travelled + stops.times[self.place, stop]
        return Position(self.vehicle, stop, load, travelled, start + service[stop], left)


def with_detours(stops: Stops) -> Stops:
    """Return stops whose legs from and to the depot are shortest paths, as a given leg may be blocked."""
    changed = {}
    for name in ("given_times", "given_distances"):
        if (given := getattr(stops, name)) is not None:
            changed[name] = legs = given.copy()
            for one_way in (legs, legs.T):
                while ((shorter := (one_way[0, :, None] + one_way).min(axis=0)) < one_way[0]).any():
                    one_way[0] = np.minimum(one_way[0], shorter)
    return replace(stops, **changed) if changed else stops


def why_not(stops: Stops, unserved: np.ndarray, now: float | None) -> list[str]:
    """Say of each stop what keeps every vehicle from serving it alone, or else that the vehicles are busy."""
    stops = with_detours(stops) if len(unserved) else stops
    positions = [Position.at_depot(stops, vehicle, now) for vehicle in stops.fleet]
    obstacles = np.array([position.obstacles(stops) for position in positions])
    # The reason is the first obstacle of the vehicle that passes the most of them.
    first = np.where(obstacles.any(axis=1), obstacles.argmax(axis=1), obstacles.shape[1])
    room, needed = sum(one.count * one.capacity for one in stops.fleet), stops.demands[1:].sum()
    busy = "no vehicle has the room, the time or the distance left for it"
    if exceeds(needed, room):
        busy = f"the stops need {needed:,.10g} in all, and the vehicles carry {room:,.10g}"
    reasons = []
    for stop in unserved:
        position = positions[first[:, stop].argmax()]
        times = np.array([position.starts(stops)[stop], min(stops.schedule[stop, 1], 1e7)]).round(2)
        arrival, closes = (str(time).removesuffix(".0") for time in written(times, stops.clock))
        reasons.append(
            [
                f"it needs {stops.demands[stop]:,.10g}, and a vehicle carries {stops.capacity:,.10g} at most",
                f"its time window closes at {closes}, and no vehicle can be there before {arrival}",
                "its vehicle would not be back by the end of its shift, or before the depot closes",
                f"the round trip is longer than the max distance of {position.vehicle.max_distance:g}",
                busy,
            ][first[:, stop].max()]
        )
    return reasons
