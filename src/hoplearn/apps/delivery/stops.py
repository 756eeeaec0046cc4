"""A delivery problem: the stops, what each needs, and the travel times between them."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hoplearn.apps.delivery.distances import EARTH_RADIUS, METRICS, axes_of, map_of
from hoplearn.apps.delivery.fleet import Vehicle
from hoplearn.apps.delivery.hours import TimeReader
from hoplearn.apps.delivery.savings import FULL
from hoplearn.core import wording
from hoplearn.core.errors import InputError, check_choice, check_number
from hoplearn.core.notes import note
from hoplearn.graph.ids import locate

MAX_STOPS = 5_000
#: In km/h along straight lines, where longitudes and latitudes come without a speed.
_DEFAULT_SPEED = 30


@dataclass(frozen=True, eq=False)
class Stops:
    """Places to deliver to, and the vehicles. The first place is the depot, where each route starts and ends.

    Attributes
    ----------
    ids : Index
        The stops' names.
    coordinates : ndarray or None
        A row for each: x and y, or longitude and latitude.
    demands : ndarray
        What each stop receives.
    fleet : tuple of Vehicle
        If nothing limits a vehicle, one makes a single tour.
    metric : str
        The key of `METRICS` that turns coordinates into distances.
    given_times, given_distances : ndarray or None
        n x n, from row to column, in place of those.
    hours : ndarray or None
        n x 3: the earliest and the latest start of each stop's service, and its duration.
    speed : float or None
        Units of distance per hour. Times are then minutes.
    clock : str or None
        How times are written. See `hoplearn.apps.delivery.hours.TimeReader`.
    columns : dict
        The names of the columns that they were read from, by role.

    Examples
    --------
    >>> Stops(pd.Index(["depot", "a"]), np.array([[0, 0], [3, 4]]), np.array([0, 2])).times.tolist()
    [[0.0, 5.0], [5.0, 0.0]]
    """

    ids: pd.Index
    coordinates: np.ndarray | None
    demands: np.ndarray
    fleet: tuple[Vehicle, ...] = (Vehicle(),)
    metric: str = "plane"
    given_times: np.ndarray | None = None
    given_distances: np.ndarray | None = None
    hours: np.ndarray | None = None
    speed: float | None = None
    clock: str | None = None
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        count = len(self.ids)
        check_size(count)
        check_choice("metric", self.metric, METRICS)
        if self.speed is not None:
            check_number("speed (--speed)", self.speed, above=0)
        for name, values, shape, least, most in (
            ("coordinates", self.coordinates, (count, axes_of(self.metric)), -1e15, 1e15),
            ("demands", self.demands, (count,), 0, 1e15),
            ("travel times", self.given_times, (count, count), 0, 1e15),
            ("distances", self.given_distances, (count, count), 0, 1e15),
            ("time windows and service times", self.hours, (count, 3), 0, np.inf),
        ):
            if values is not None and not (
                values.shape == shape and least <= values.min() <= values.max() <= most
            ):
                kind = "finite numbers" if least else "finite numbers, none negative,"
                raise InputError(f"The {name} of {count} stops must be {kind} in an array of shape {shape}.")

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def times(self) -> np.ndarray:
        """What each leg costs: the given distance, or else the given time, or else the metric's distance."""
        legs = self.given_times if self.given_distances is None else self.given_distances
        return _without_diagonal(METRICS[self.metric](np.asarray(self.coordinates)) if legs is None else legs)

    @cached_property
    def durations(self) -> np.ndarray:
        """The time that each leg takes."""
        if self.given_times is not None:
            return self.times if self.given_distances is None else _without_diagonal(self.given_times)
        speed = self.speed or (_DEFAULT_SPEED if self.metric == "kilometres" and self.is_timed else None)
        return self.times if speed is None else self.times * (60 / speed)

    @cached_property
    def schedule(self) -> np.ndarray:
        """The `hours`, or those of stops that are always open and take no time."""
        return np.tile([0, np.inf, 0], (len(self), 1)) if self.hours is None else self.hours

    @cached_property
    def capacity(self) -> float:
        """What the largest vehicle carries."""
        return max(vehicle.capacity for vehicle in self.fleet)

    @cached_property
    def shares(self) -> np.ndarray:
        """Each demand as a share of the largest vehicle: zeros without a capacity."""
        return self.demands / self.capacity

    @property
    def needs_several(self) -> bool:
        """Whether the demands add up to more than one vehicle carries."""
        return bool(self.shares.sum() > FULL)

    @cached_property
    def has_windows(self) -> bool:
        """Whether any stop but the depot has an earliest or a latest time."""
        return bool(self.schedule[1:, 0].any() or np.isfinite(self.schedule[1:, 1]).any())

    @cached_property
    def is_timed(self) -> bool:
        """Whether anything refers to time, so that visits have times of arrival."""
        has_shifts = any({"start", "end", "shift"} & vehicle.to_dict().keys() for vehicle in self.fleet)
        return has_shifts or self.hours is not None or self.speed is not None

    @cached_property
    def is_one_tour(self) -> bool:
        """Whether nothing limits a vehicle, so that one serves every stop."""
        return self.fleet[0].to_dict().keys() <= {"start"} and bool(np.isinf(self.schedule[:, 1]).all())

    @property
    def on_globe(self) -> bool:
        """Whether the coordinates are longitudes and latitudes."""
        return self.metric in ("kilometres", "GEO")

    @cached_property
    def flat_map(self) -> np.ndarray:
        """Coordinates for drawing, in which both axes have one scale."""
        if self.coordinates is None:
            return map_of(self.times)
        if not self.on_globe:
            return self.coordinates[:, :2]
        longitude, latitude = self.coordinates.T
        east = (longitude - longitude[0] + 180) % 360 - 180
        north = latitude - latitude[0]
        return EARTH_RADIUS * np.radians(np.c_[east * np.cos(np.radians(latitude.mean())), north])

    def title(self) -> str:
        """Name the problem and each constraint that its routes keep."""
        stated = {name for vehicle in self.fleet for name in vehicle.to_dict()}
        capacities = dict.fromkeys(f"{vehicle.capacity:,.10g}" for vehicle in self.fleet)
        limits = {
            "one vehicle": self.is_one_tour,
            f"a fleet of {sum(vehicle.count for vehicle in self.fleet):,}": "count" in stated,
            f"capacity {' or '.join(capacities)}": "capacity" in stated,
            "time windows": self.has_windows,
            "service times": self.schedule[:, 2].any(),
            "shifts": {"end", "shift"} & stated,
            "max distance": "max_distance" in stated,
            "in km": self.metric == "kilometres" and self.given_times is self.given_distances is None,
        }
        kept = (words for words, holds in limits.items() if holds)
        return ", ".join([f"Delivery to {wording.count(len(self) - 1, 'stop')}", *kept])

    def time_reader(self) -> TimeReader:
        """Return a reader for further times of this problem."""
        has_numbers = self.clock is None and self.has_windows
        by_speed = self.speed is not None or (self.metric == "kilometres" and self.given_times is None)
        return TimeReader(self.clock, by_speed or self.clock is not None, has_numbers)

    def check_speed(self, in_minutes: bool) -> None:
        """Say how distances become times without a `speed`, or refuse if that cannot be known."""
        if self.speed is not None:
            return
        if self.metric == "kilometres":
            note(f"Travel times assume {_DEFAULT_SPEED} km/h. Set another speed with --speed.")
        elif in_minutes:
            raise InputError(
                "The times are in minutes or on the clock, and the unit of distance is not known. Give the "
                "distance per hour with --speed, or all travel times with --times."
            )
        else:
            note("One unit of distance takes one unit of time. Set another speed with --speed.")

    def with_depot(self, depot: Hashable) -> "Stops":
        """Return the stops with this id first. None changes nothing."""
        if (first := 0 if depot is None else int(locate(self.ids, [depot])[0])) < 0:
            raise InputError(
                f"There is no stop {depot!r} to be the depot, among {wording.examples(self.ids)}."
            )
        order = np.append(first, np.delete(np.arange(len(self)), first))
        rows: dict[str, object] = dict.fromkeys(("ids", "coordinates", "demands", "hours"), order)
        rows |= dict.fromkeys(("given_times", "given_distances"), np.ix_(order, order))
        arrays = {name: array[at] for name, at in rows.items() if (array := getattr(self, name)) is not None}
        return replace(self, **arrays)

    def with_times(self, times: ArrayLike) -> "Stops":
        """Return the same stops with another n x n array of travel times."""
        try:
            times = np.array(times, dtype=float)
        except (TypeError, ValueError):
            raise InputError("Travel times must be numbers.") from None
        return replace(self, given_times=times)

    def with_vehicles(self, **changes: Any) -> "Stops":
        """Return the same stops, with these fields changed in every vehicle."""
        return replace(self, fleet=tuple(replace(vehicle, **changes) for vehicle in self.fleet))

    def to_dict(self) -> dict[str, Any]:
        """Return what `from_dict` takes, in a form that a model file can hold."""
        kept = {
            name: getattr(self, name) for name in ("ids", "coordinates", "demands", "metric", "given_times")
        }
        optional = {name: getattr(self, name) for name in ("given_distances", "hours", "speed", "clock")}
        optional["capacity"] = self.capacity if self.capacity < np.inf else None
        if self.fleet != (Vehicle(capacity=self.capacity),):
            optional["fleet"] = [vehicle.to_dict() for vehicle in self.fleet]
        return kept | {name: value for name, value in optional.items() if value is not None}

    @classmethod
    def from_dict(cls, kept: Mapping[str, Any]) -> "Stops":
        """Make the stops of `to_dict` again."""
        rest = dict(kept)
        vehicles = rest.pop("fleet", [{"capacity": rest.pop("capacity", np.inf)}])
        return cls(**rest, fleet=tuple(Vehicle(**vehicle) for vehicle in vehicles))


def _without_diagonal(legs: np.ndarray) -> np.ndarray:
    legs = np.array(legs, dtype=float, order="C")
    np.fill_diagonal(legs, 0)
    return legs


def check_size(count: int, file: object = None) -> None:
    """Refuse too few stops, or too many."""
    if not 2 <= count <= MAX_STOPS:
        remedy = "Split them into regions." if count > 2 else "Give a depot and at least one more."
        raise InputError(
            f"there are {count:,} stops, and 2 to {MAX_STOPS:,} can be planned. {remedy}", file=file
        )


def random_stops(
    random: np.random.Generator, count: int, shares: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Draw coordinates, evenly spread or in clusters, and demands as shares of a vehicle.

    Demands are drawn from ``shares`` and scaled together, so that routes come shorter and longer.
    """
    points = random.random((count, 2))
    if random.random() < 0.5:
        centres = random.random((random.integers(1, 7), 2))
        clustered = random.random(count) < random.uniform(0.4, 1)
        near = centres[random.integers(len(centres), size=count)]
        points[clustered] = (near + random.normal(0, random.uniform(0.04, 0.15), (count, 2)))[clustered]
    if random.random() < 0.3:
        points[0] = points.mean(axis=0)
    points[:, 0] *= random.uniform(1, 2)
    demands = np.zeros(count)
    if shares is not None:
        drawn = shares[random.integers(len(shares), size=count - 1)]
        demands[1:] = np.minimum(drawn * random.lognormal(0, 0.3), 1)
    return points, demands
