"""A plan: each vehicle's route, its timetable, and the check of every constraint."""

from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd

from hoplearn.apps.delivery.fleet import Vehicle
from hoplearn.apps.delivery.hours import written
from hoplearn.apps.delivery.position import Position, exceeds, why_not
from hoplearn.apps.delivery.stops import Stops
from hoplearn.core.names import resolve
from hoplearn.core.report import LeadingCases, PageSources, Report, Scores
from hoplearn.core.wording import count, examples

_MAX_REASONS = 10


class Route(NamedTuple):
    """One vehicle's route: the position of its type in the fleet, its stops, and the legs already driven."""

    vehicle: int
    visits: tuple[int, ...] = ()
    driven: int = 0

    @property
    def path(self) -> np.ndarray:
        """The stops' positions, from the depot to the depot."""
        return np.array([0, *self.visits, 0])

    @property
    def is_back(self) -> bool:
        """Whether the vehicle had returned before the plan was made."""
        return self.driven > len(self.visits)


@dataclass(frozen=True, eq=False)
class Routes:
    """A plan that serves each stop once, or says in `unserved` why it does not.

    Attributes
    ----------
    by_vehicle : tuple of Route
    now : float or None
        When the plan was made, for vehicles that were already under way.
    baselines : dict
        The plans of simple rules for the same stops, by name.
    """

    chart: ClassVar[str] = "routes:routes_chart"

    stops: Stops
    by_vehicle: tuple[Route, ...] = ()
    now: float | None = None
    baselines: Mapping[str, "Routes"] = field(default_factory=dict, repr=False)

    @cached_property
    def cost(self) -> float:
        """The sum of all legs, at each vehicle's cost per distance and with its fixed cost."""
        vehicles = ((self.stops.fleet[route.vehicle], self._legs(route).sum()) for route in self.by_vehicle)
        return float(sum(one.fixed_cost + one.distance_cost * length for one, length in vehicles))

    @property
    def vehicles(self) -> int:
        """The number of vehicles that leave the depot."""
        return len(self.by_vehicle)

    @property
    def path(self) -> np.ndarray:
        """The stops' positions in driving order. Each 0 ends one vehicle's route and starts the next."""
        return np.array([0, *(stop for route in self.by_vehicle for stop in route.path[1:])])

    @property
    def routes(self) -> list[list[Hashable]]:
        """The ids that each vehicle serves, in order, without the depot."""
        return [self.stops.ids[list(route.visits)].tolist() for route in self.by_vehicle]

    @property
    def waiting(self) -> np.ndarray:
        """Marks the stops that are on no route."""
        return np.bincount(self.path, minlength=len(self.stops)) == 0

    @cached_property
    def unserved(self) -> dict[Hashable, str]:
        """The reason why each of those is not served, by its id."""
        waiting = np.flatnonzero(self.waiting)
        reasons = why_not(self.stops, waiting, self.now)
        return dict(zip(self.stops.ids[waiting].tolist(), reasons, strict=True))

    @property
    def is_complete(self) -> bool:
        """Whether every stop is served."""
        return not self.waiting.any()

    @property
    def rank(self) -> tuple[int, float]:
        """Orders plans: one that serves more stops is better, whatever it costs."""
        return int(self.waiting.sum()), self.cost

    def timetable(self, route: Route) -> tuple[np.ndarray, np.ndarray]:
        """Return the times of arrival and of the start of service, along a route's path.

        The vehicle leaves so that it need not wait at its first stop, and later if its shift requires that.
        """
        stops, vehicle, path = self.stops, self.stops.fleet[route.vehicle], route.path
        opens, _, service = stops.schedule[path].T
        legs = stops.durations[path[:-1], path[1:]]

        def leaving_at(time: float) -> tuple[np.ndarray, np.ndarray]:
            arrivals, starts = [time], [time]
            for at, leg in enumerate(legs):
                is_now = self.now is not None and at == route.driven > 0
                arrivals.append((self.now if is_now else starts[-1] + service[at]) + leg)
                starts.append(max(arrivals[-1], opens[at + 1]))
            return np.array(arrivals), np.array(starts)

        first = max(opens[0], vehicle.start, opens[1] - legs[0] - service[0])
        if route.driven:
            return leaving_at(first if self.now is None else min(first, self.now))
        first = max(first, self.now or 0)
        return leaving_at(max(first, leaving_at(first)[0][-1] - vehicle.shift))

    def position(self, route: Route) -> Position:
        """Return where a vehicle that is under way stands."""
        (arrivals, starts), path, at = self.timetable(route), route.path, route.driven
        free = arrivals[at + 1] - self.stops.durations[path[at], path[at + 1]]
        load, travelled = self.stops.demands[path[1 : at + 1]].sum(), self._legs(route)[:at].sum()
        return Position(self.stops.fleet[route.vehicle], path[at], load, travelled, free, starts[0])

    def violations(self) -> list[str]:
        """Return the constraints that the plan breaks. What was already driven is not judged."""
        stops, broken = self.stops, []
        if (np.bincount(self.path)[1:] > 1).any():
            broken.append("a stop is served twice")
        for kind, used in Counter(route.vehicle for route in self.by_vehicle).items():
            broken += ["number of vehicles"] * (used > stops.fleet[kind].count)
        for route in self.by_vehicle:
            if len(route.visits) > route.driven:
                broken += self._violations(route, stops.fleet[route.vehicle])
        return broken

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each visit, from the depot to the depot, and then one for each unserved stop."""
        stops, routes = self.stops, self.by_vehicle
        sizes, waiting = [len(route.path) for route in routes], np.flatnonzero(self.waiting)
        frame = pd.DataFrame({"vehicle": np.repeat(np.arange(len(routes)) + 1, sizes)})
        frame["order"] = frame.groupby("vehicle").cumcount()
        visits = np.concatenate([route.path for route in routes])
        frame["demand"] = stops.demands[visits] * (visits != 0)
        frame["leg"] = np.concatenate([np.append(0, self._legs(route)) for route in routes])
        frame[["delivered", "travelled"]] = frame.groupby("vehicle")[["demand", "leg"]].cumsum()
        done = frame["order"] < np.repeat([route.driven and route.driven + 1 for route in routes], sizes)
        if stops.is_timed:
            arrivals, starts = np.where(done, np.nan, np.hstack([*map(self.timetable, routes)]))
            frame["arrival"], frame["start"] = written(arrivals, stops.clock), written(starts, stops.clock)
        if stops.fleet[0].name:
            frame["vehicle_name"] = np.repeat([stops.fleet[route.vehicle].name for route in routes], sizes)
        if done.any():
            frame["done"] = done
        if len(waiting):
            left = pd.DataFrame({"demand": stops.demands[waiting], "unserved": self.unserved.values()})
            frame = pd.concat([frame.astype({"vehicle": "Int64", "order": "Int64"}), left], ignore_index=True)
        places = np.append(visits, waiting)
        frame.insert(2, "stop", stops.ids[places])
        axes = ("longitude", "latitude") if stops.metric == "kilometres" else "xyz"
        for at, values in enumerate(() if stops.coordinates is None else stops.coordinates[places].T):
            frame.insert(3 + at, axes[at], values)
        return frame

    def report(self, subject: str = "The routes") -> Report:
        """Return the cost beside the baselines', with each unserved stop and its reason."""
        stops, unserved = self.stops, self.unserved
        plans = [self, *self.baselines.values()]
        with_unserved = not all(plan.is_complete for plan in plans)
        scores: list[Scores] = [
            {"cost": plan.cost, "vehicles": plan.vehicles}
            | ({"unserved": plan.rank[0]} if with_unserved else {})
            for plan in plans
        ]
        notes = [f"{str(stop)!r} is not served: {why}." for stop, why in unserved.items()][:_MAX_REASONS]
        if stops.capacity == np.inf and stops.demands.any():
            notes.append("No capacity was given, so the demands limit nothing. Set one with --capacity.")
        verdict = self.versus(self.baselines, subject)
        if unserved:
            share = f"{len(unserved):,} of {count(len(stops) - 1, 'stop')}"
            reasons = "The column 'unserved' gives each reason."
            verdict = f"{share} could not be served: {examples(unserved)}. {reasons} {verdict}"
        why_unserved = {str(stop): why for stop, why in unserved.items()}
        details: dict[str, object] = {"routes": self.routes, "unserved": why_unserved}
        baselines = dict(zip(self.baselines, scores[1:], strict=True))
        page = PageSources(chart=lambda: resolve(f"charts.{self.chart}")(self), cases=self.summary)
        return Report(stops.title(), scores[0], baselines, {}, details, notes, verdict, page=page)

    def summary(self) -> LeadingCases:
        """Return a row for each vehicle, after those of the unserved stops."""
        visits = self.to_frame().groupby("vehicle")
        rows = visits[["delivered", "travelled"]].last().reset_index().astype({"vehicle": str})
        if self.stops.is_timed:
            rows["leaves"], rows["returns"] = visits["start"].first().array, visits["arrival"].last().array
        rows["stops"] = [" > ".join(map(str, route)) for route in self.routes]
        left = [{"vehicle": "none", "stops": f"{stop}: {why}"} for stop, why in self.unserved.items()]
        rows = pd.concat([pd.DataFrame(left), rows])[rows.columns]
        return LeadingCases("Each vehicle's route, after any stops that are not served.", rows)

    def versus(self, rivals: Mapping[str, "Routes"], subject: str) -> str:
        """Return a sentence that compares these routes with the best of some others."""
        name, best = min(rivals.items(), key=lambda rival: rival[1].rank, default=("", None))
        own = f"{subject} cost {self.cost:,.6g}"
        if best is None:
            return f"{own}."
        if more := best.rank[0] - self.rank[0]:
            size = f"and serve {abs(more):,} {'more' if more > 0 else 'fewer'} of the stops than"
        elif np.isclose(self.cost, best.cost, rtol=1e-9, atol=0) or not best.cost:
            size = "the same as" if self.cost <= best.cost * (1 + 1e-9) else "more than"
        else:
            size = f"{abs(self.cost / best.cost - 1):.1%} {'more' if self.cost > best.cost else 'less'} than"
        return f"{own}, {size} the best baseline ({name})."

    def _legs(self, route: Route) -> np.ndarray:
        return self.stops.times[route.path[:-1], route.path[1:]]

    def _violations(self, route: Route, vehicle: Vehicle) -> list[str]:
        (_, starts), closes = self.timetable(route), self.stops.schedule[route.path, 1]
        limits = {
            "capacity": (self.stops.demands[list(route.visits)].sum(), vehicle.capacity),
            "time window": (starts[route.driven + 1 :], closes[route.driven + 1 :]),
            "end of shift": (starts[-1], min(vehicle.end, starts[0] + vehicle.shift)),
            "max distance": (self._legs(route).sum(), vehicle.max_distance),
        }
        return [name for name, (value, limit) in limits.items() if np.any(exceeds(value, limit))]
