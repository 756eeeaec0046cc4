"""A delivery problem: the stops, what each needs, and the travel times between them."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist

from hoplearn.apps.delivery.routing import FULL
from hoplearn.core.errors import InputError, check_choice, check_number
from hoplearn.core.wording import examples
from hoplearn.graph.ids import locate

MAX_STOPS = 5_000
_EARTH_RADIUS, _TSPLIB_EARTH_RADIUS = 6371.0088, 6378.388


class UnservableError(InputError):
    """A stop's demand cannot be met. `stop` is its id, by which a reader finds its line."""

    def __init__(self, message: str, stop: Hashable = None) -> None:
        super().__init__(message)
        self.stop = stop


def _great_circles(points: np.ndarray) -> np.ndarray:
    """Return the angles between (longitude, latitude) pairs, all in radians, from their chords.

    For 5,000 stops this takes 0.34 s, where scikit-learn's ``haversine_distances`` takes 1.1 s.
    """
    longitude, latitude = points.T
    radius = np.cos(latitude)
    on_sphere = np.column_stack([radius * np.cos(longitude), radius * np.sin(longitude), np.sin(latitude)])
    return 2 * np.arcsin(np.minimum(cdist(on_sphere, on_sphere) / 2, 1))


def _tsplib_geo(points: np.ndarray) -> np.ndarray:
    # Coordinates are degrees.minutes, and the format fixes this value of pi.
    degrees = np.trunc(points) + (points - np.trunc(points)) * 5 / 3
    return np.floor(_TSPLIB_EARTH_RADIUS * _great_circles(degrees * 3.141592 / 180) + 1)


#: How coordinates give distances. Those in capitals are TSPLIB's and CVRPLIB's, with their rounding.
METRICS = {
    "plane": lambda points: cdist(points, points),
    "kilometres": lambda points: _EARTH_RADIUS * _great_circles(np.radians(points)),
    "EUC_2D": lambda points: np.floor(cdist(points, points) + 0.5),
    "CEIL_2D": lambda points: np.ceil(cdist(points, points)),
    "FLOOR_2D": lambda points: np.floor(cdist(points, points)),
    "MAN_2D": lambda points: np.floor(cdist(points, points, "cityblock") + 0.5),
    "ATT": lambda points: np.ceil(np.sqrt(cdist(points, points, "sqeuclidean") / 10)),
    "GEO": _tsplib_geo,
}


@dataclass(frozen=True, eq=False)
class Stops:
    """Places to deliver to. The first is the depot, where every vehicle starts and ends.

    Attributes
    ----------
    ids : Index
        The stops' names.
    coordinates : ndarray
        n x 2: x and y, or longitude and latitude.
    demands : ndarray
        What each stop receives.
    capacity : float
        What one vehicle carries. If it is infinite, one vehicle makes a single tour.
    metric : str
        The key of `METRICS` that turns coordinates into travel times.
    given_times : ndarray or None
        n x n, from row to column, in place of those.
    columns : dict
        The names of the columns that they were read from, by role.

    Examples
    --------
    >>> Stops(pd.Index(["depot", "a"]), np.array([[0, 0], [3, 4]]), np.array([0, 2])).times.tolist()
    [[0.0, 5.0], [5.0, 0.0]]
    """

    ids: pd.Index
    coordinates: np.ndarray
    demands: np.ndarray
    capacity: float = np.inf
    metric: str = "plane"
    given_times: np.ndarray | None = None
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        count = len(self.ids)
        check_size(count)
        check_choice("metric", self.metric, METRICS)
        if self.capacity != np.inf:
            check_number("capacity (--capacity)", self.capacity, above=0)
        for name, values, shape, least in (
            ("coordinates", self.coordinates, (count, 2), -1e15),
            ("demands", self.demands, (count,), -1e15),
            ("travel times", self.given_times, (count, count), 0),
        ):
            if values is not None and not (
                values.shape == shape and least <= values.min() <= values.max() <= 1e15
            ):
                kind = "finite numbers" if least else "finite numbers, none negative,"
                raise InputError(f"The {name} of {count} stops must be {kind} in an array of shape {shape}.")
        self._check_demands()

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def times(self) -> np.ndarray:
        """The travel time from each stop to each other."""
        times = METRICS[self.metric](self.coordinates) if self.given_times is None else self.given_times
        times = np.array(times, dtype=float, order="C")
        np.fill_diagonal(times, 0)
        return times

    @cached_property
    def shares(self) -> np.ndarray:
        """Each demand as a share of a vehicle: zeros without a capacity."""
        return self.demands / self.capacity

    @property
    def needs_several(self) -> bool:
        """Whether the demands add up to more than one vehicle carries."""
        return bool(self.shares.sum() > FULL)

    @property
    def on_globe(self) -> bool:
        """Whether the coordinates are longitudes and latitudes."""
        return self.metric in ("kilometres", "GEO")

    @cached_property
    def flat_map(self) -> np.ndarray:
        """Coordinates for drawing, in which both axes have one scale."""
        if not self.on_globe:
            return self.coordinates
        longitude, latitude = self.coordinates.T
        east = (longitude - longitude[0] + 180) % 360 - 180
        north = latitude - latitude[0]
        return _EARTH_RADIUS * np.radians(np.c_[east * np.cos(np.radians(latitude.mean())), north])

    def with_depot(self, depot: Hashable, capacity: float | None) -> "Stops":
        """Return the stops with this id first, for vehicles of this capacity. None changes nothing."""
        if (first := 0 if depot is None else int(locate(self.ids, [depot])[0])) < 0:
            raise InputError(f"There is no stop {depot!r} to be the depot, among {examples(self.ids)}.")
        capacity = self.capacity if capacity is None else capacity
        order = np.append(first, np.delete(np.arange(len(self)), first))
        times = None if self.given_times is None else self.given_times[np.ix_(order, order)]
        arrays = {name: getattr(self, name)[order] for name in ("ids", "coordinates", "demands")}
        return replace(self, **arrays, capacity=capacity, given_times=times)

    def with_times(self, times: ArrayLike) -> "Stops":
        """Return the same stops with another n x n array of travel times."""
        try:
            times = np.array(times, dtype=float)
        except (TypeError, ValueError):
            raise InputError("Travel times must be numbers.") from None
        return replace(self, given_times=times)

    def to_dict(self) -> dict[str, Any]:
        """Return the arguments that make these stops again, in a form that a model file can hold."""
        names = ("ids", "coordinates", "demands", "metric", "given_times")
        limit = {"capacity": self.capacity} if self.capacity < np.inf else {}
        return {name: getattr(self, name) for name in names} | limit

    def _check_demands(self) -> None:
        unservable = (self.demands < 0) | (self.demands > self.capacity)
        at = int(unservable.argmax())  # The depot, if all can be served.
        name, demand = str(self.ids[at]), self.demands[at]
        if demand < 0:
            fault = f"stop {name!r} has the negative demand {demand:g}. Demands must be 0 or more."
        elif unservable[at]:
            fault = (
                f"stop {name!r} needs {demand:g}, and a vehicle carries {self.capacity:g}. "
                "Raise the capacity, or split the stop into several."
            )
        elif demand and self.capacity < np.inf:
            fault = (
                f"the depot, {name!r}, has the demand {demand:g}. Put the depot first with demand 0, "
                "or name it with --depot."
            )
        else:
            return
        raise UnservableError(fault, self.ids[at])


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
