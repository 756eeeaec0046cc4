"""Routes from a delivery agent, beside those of the classic rules."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from hoplearn.apps.delivery.polishing import polish
from hoplearn.apps.delivery.routing import FULL, nearest_neighbour, path_cost, savings
from hoplearn.apps.delivery.stops import Stops
from hoplearn.core.errors import InputError, check_choice
from hoplearn.core.report import Report
from hoplearn.core.wording import examples
from hoplearn.envs.record import rebuild
from hoplearn.graph.ids import locate

METHODS = ("agent", "savings", "nearest")
_RULES = {"savings": savings, "nearest": nearest_neighbour}
_MOST_STOPS_LISTED = 200


@dataclass(frozen=True, eq=False)
class Routes:
    """A plan that serves every stop once.

    Attributes
    ----------
    path : ndarray
        The stops' positions in driving order, from the depot to the depot. Each 0 starts the next vehicle.
    driven : int
        How many legs had been driven before the plan was made.
    """

    stops: Stops
    path: np.ndarray
    driven: int = 0

    @property
    def cost(self) -> float:
        """The travel time of all vehicles together."""
        return float(path_cost(self.stops.times, self.path))

    @property
    def vehicles(self) -> int:
        """The number of vehicles that leave the depot."""
        return int((self.path[1:] == 0).sum())

    @property
    def routes(self) -> list[list[Any]]:
        """The ids that each vehicle serves, in order, without the depot."""
        parts = np.split(self.path[:-1], np.flatnonzero(self.path[:-1] == 0)[1:])
        return [self.stops.ids[part[1:]].tolist() for part in parts]

    def polished(self) -> "Routes":
        """Return the plan after local search over the legs that are still to be driven."""
        done, rest = self.path[: self.driven], self.path[self.driven :]
        load = _under_way(self.stops, self.path[: self.driven + 1])[2]
        rest = polish(self.stops.times, self.stops.shares, rest, load)
        return dataclasses.replace(self, path=np.append(done, rest))

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each visit. A vehicle's rows start and end at the depot."""
        stops, returns = self.stops, np.flatnonzero(self.path == 0)[1:-1]
        legs = np.sort(np.append(np.arange(len(self.path)), returns))
        visits = self.path[legs]
        starts = np.append(True, legs[1:] == legs[:-1])
        axes = ("longitude", "latitude") if stops.metric == "kilometres" else ("x", "y")
        frame = pd.DataFrame({"vehicle": starts.cumsum()})
        frame["order"] = frame.groupby("vehicle").cumcount()
        frame["stop"] = stops.ids[visits]
        frame[list(axes)] = stops.coordinates[visits]
        frame["demand"] = stops.demands[visits] * (visits != 0)
        frame["leg"] = np.where(starts, 0, stops.times[np.roll(visits, 1), visits])
        frame[["delivered", "travelled"]] = frame.groupby("vehicle")[["demand", "leg"]].cumsum()
        return frame.assign(done=legs <= self.driven) if self.driven else frame


def plan_routes(
    agent: Any,
    data: Any = None,
    *,
    done: Sequence[Any] = (),
    method: str = "agent",
    polish: bool = True,
    **options: Any,
) -> Routes:
    """Plan a delivery with a trained agent, from the start or from the middle of a route.

    Parameters
    ----------
    agent
        A `DQN` that was fitted on "delivery". It plans for any number of stops.
    data
        A table of stops, or a TSPLIB or CVRPLIB file. Default: the stops that it was fitted with.
    done
        The ids of the stops visited so far, in order, with the depot's wherever a vehicle returned.
        The plan goes on from the last one.
    method
        "agent", or the rule "savings" or "nearest" in its place.
    polish
        Whether to shorten the routes by local search.
    **options
        ``capacity``, ``depot``, ``times`` and the others of `hoplearn.apps.delivery.files.read_stops`.
    """
    check_choice("method", method, METHODS)
    routes = construct(agent, stops_for(agent, data, **options), method, done)
    return routes.polished() if polish else routes


def stops_for(agent: Any, data: Any = None, **options: Any) -> Stops:
    """Read stops, with the agent's own capacity where a table has demands and states none."""
    if not is_delivery_agent(agent):
        raise InputError(
            'Routes need an agent that was trained on "delivery": hoplearn train agent delivery.'
        )
    env: Any = rebuild(agent.environment_, **options, **({} if data is None else {"data": data}))
    stops: Stops = env.unwrapped.stops
    return stops


def is_delivery_agent(agent: Any) -> bool:
    """Tell whether an agent was trained on the built-in delivery problem."""
    environment = getattr(agent, "environment_", {})
    return (environment.get("origin"), environment.get("name")) == ("built-in", "delivery")


def construct(agent: Any, stops: Stops, method: str, done: Sequence[Any] = ()) -> Routes:
    """Return one method's routes, without polishing."""
    driven = _driven(stops, done)
    under_way = _under_way(stops, driven)
    if method == "agent":
        from hoplearn.apps.delivery.observer import drive

        rest = drive(agent.choose, stops, under_way)
    else:
        rest = _RULES[method](stops.times, stops.shares, *under_way)
    return Routes(stops, np.append(driven[:-1], rest), len(driven) - 1)


def compare_routes(agent: Any, stops: Stops, done: Sequence[Any] = (), seed: int = 0) -> Report:
    """Report the greedy agent's cost beside the rules', and what polishing makes of both.

    ``report.data["routes"]`` holds each of these plans by name.
    """
    plans = {method: construct(agent, stops, method, done) for method in METHODS}
    plans |= {f"{method}, polished": plans[method].polished() for method in ("agent", "savings")}
    ours, driven = plans["agent"], _driven(stops, done)
    shuffled = np.random.default_rng(seed).random(stops.times.shape)
    random = np.append(driven[:-1], nearest_neighbour(shuffled, stops.shares, *_under_way(stops, driven)))
    rules = {name: plans[name] for name in ("savings", "savings, polished")}
    rules |= {"nearest neighbour": plans["nearest"], "random": Routes(stops, random)}
    limit = f"capacity {stops.capacity:,.10g}" if stops.capacity < np.inf else "one vehicle"
    unit = ", in km" if stops.metric == "kilometres" and stops.given_times is None else ""
    report = Report(
        f"Delivery to {len(stops) - 1:,} stops, {limit}{unit}",
        _scores(ours),
        {name: _scores(routes) for name, routes in rules.items()},
        {"polished": _scores(plans["agent, polished"])},
        {
            "environment": "delivery",
            "routes": ours.routes,
            "polished_routes": plans["agent, polished"].routes,
        },
        data={"routes": plans},
    )
    if stops.capacity == np.inf and stops.demands.any():
        report.notes.append(
            "No capacity was given, so one vehicle carries everything. Set one with --capacity."
        )
    for suffix, stage in (("", "As built"), (", polished", "Polished")):
        report.notes.append(_verdict(stage, plans["agent" + suffix].cost, plans["savings" + suffix].cost))
    return report


def listing(routes: Routes) -> list[str]:
    """Return a line for each vehicle, or nothing if the plan is too long to read."""
    if len(routes.stops) > _MOST_STOPS_LISTED:
        return []
    return [
        f"Vehicle {vehicle}: {' > '.join(map(str, visits['stop']))}"
        for vehicle, visits in routes.to_frame().groupby("vehicle")
    ]


def _scores(routes: Routes) -> dict[str, float]:
    return {"cost": routes.cost, "vehicles": routes.vehicles}


def _verdict(stage: str, ours: float, theirs: float) -> str:
    if abs(ours - theirs) <= 1e-9 * theirs:
        return f"{stage}, the agent and the savings method cost the same."
    if ours < theirs:
        return f"{stage}, the agent's routes cost {1 - ours / theirs:.1%} less than the savings method's."
    return f"{stage}, the savings method wins: its routes cost {1 - theirs / ours:.1%} less than the agent's."


def _driven(stops: Stops, done: Sequence[Any]) -> np.ndarray:
    """Return the path through the ids that are done, once it is known to be possible."""
    done = [done] if isinstance(done, str) else list(done)
    positions = locate(stops.ids, done) if done else np.empty(0, np.int64)
    if unknown := [name for name, position in zip(done, positions, strict=True) if position < 0]:
        raise InputError(f"done names {examples(unknown)}, and the stops are {examples(stops.ids)}.")
    path, load = [0], 0.0
    for position in positions.tolist():
        name, load = str(stops.ids[position]), load + stops.shares[position] if position else 0.0
        if position and position in path:
            raise InputError(f"done names {name!r} twice. Only the depot is visited again.")
        if load > FULL:
            raise InputError(
                f"done overloads a vehicle at {name!r}. List the depot wherever a vehicle returned."
            )
        if position or path[-1]:
            path.append(position)
    return np.array(path)


def _under_way(stops: Stops, driven: np.ndarray) -> tuple[np.ndarray, int, float]:
    """Return the waiting stops, the vehicle's place and its load after a path."""
    waiting = np.ones(len(stops), bool)
    waiting[driven] = False
    return waiting, int(driven[-1]), float(stops.shares[driven[np.flatnonzero(driven == 0)[-1] :]].sum())
