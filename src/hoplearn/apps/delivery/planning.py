"""Planning routes with a delivery agent, or with a classic rule."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import pandas as pd

from hoplearn.apps.delivery.environment import Delivery, UnderWay
from hoplearn.apps.delivery.local_search import local_search
from hoplearn.apps.delivery.routing import FULL, nearest_neighbour, path_cost, savings
from hoplearn.apps.delivery.stops import Stops
from hoplearn.core.errors import InputError, check_choice
from hoplearn.core.wording import examples
from hoplearn.graph.ids import locate
from hoplearn.rl.agent import Agent

METHODS = ("agent", "savings", "nearest")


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
        load = _under_way(self.stops, self.path[: self.driven + 1]).load
        rest = local_search(self.stops.times, self.stops.shares, rest, load)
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
    agent: Agent,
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
        ``capacity``, ``depot``, ``times`` and the others of `hoplearn.apps.delivery.reading.read_stops`.
    """
    check_choice("method", method, METHODS)
    routes = construct(agent, delivery_for(agent, data, **options).stops, method, done)
    return routes.polished() if polish else routes


def delivery_for(agent: Agent, data: Any = None, **options: Any) -> Delivery:
    """Read stops, with the agent's own capacity where a table has demands and states none."""
    if not isinstance(agent, Agent) or agent.environment_.built_in is not Delivery:
        raise InputError(
            'Routes need an agent that was trained on "delivery": hoplearn train agent delivery.'
        )
    new_stops = {} if data is None else {"data": data, "remembered": agent.columns_}
    return cast(Delivery, agent.environment_.rebuild(**options, **new_stops).unwrapped)


def construct(agent: Any, stops: Stops, method: str, done: Sequence[Any] = (), seed: int = 0) -> Routes:
    """Return the routes of one of the `METHODS`, or of "random", without local search."""
    driven = _driven(stops, done)
    under_way = _under_way(stops, driven)
    if method == "agent":
        from hoplearn.apps.delivery.observer import drive

        rest = drive(agent.choose, stops, under_way)
    else:
        times = np.random.default_rng(seed).random(stops.times.shape) if method == "random" else stops.times
        rest = (savings if method == "savings" else nearest_neighbour)(times, stops.shares, *under_way)
    return Routes(stops, np.append(driven[:-1], rest), len(driven) - 1)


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


def _under_way(stops: Stops, driven: np.ndarray) -> UnderWay:
    """Return the waiting stops, the vehicle's place and its load after a path."""
    waiting = np.ones(len(stops), bool)
    waiting[driven] = False
    this_vehicle = driven[np.flatnonzero(driven == 0)[-1] :]
    return UnderWay(waiting, int(driven[-1]), float(stops.shares[this_vehicle].sum()))
