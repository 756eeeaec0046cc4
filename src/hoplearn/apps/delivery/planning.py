"""Planning routes: a start from a rule or an agent, and then the search."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from hoplearn.apps.delivery.environment import Delivery
from hoplearn.apps.delivery.routes import Routes
from hoplearn.apps.delivery.search import Effort, improve
from hoplearn.apps.delivery.stops import Stops
from hoplearn.apps.delivery.trip import Trip, begun, by_savings, nearest_neighbour
from hoplearn.core.errors import InputError, check_choice
from hoplearn.core.notes import note
from hoplearn.envs.resolve import make_env
from hoplearn.rl.agent import Agent

#: The methods that build routes, with their names in reports.
METHODS = {"agent": "agent", "savings": "savings", "nearest": "nearest neighbour"}


def solve_routes(
    *,
    done: Sequence[Hashable] = (),
    now: float | str | None = None,
    iterations: int | None = None,
    time_limit: float | None = None,
    random_state: int = 0,
    verbose: bool = False,
    **options: Any,
) -> Routes:
    """Plan routes without an agent: ``hoplearn.solve("delivery", ...)``. Options are as in `plan_routes`."""
    effort = Effort(iterations, time_limit, random_state, verbose)
    baselines = by_rules(so_far(cast(Delivery, make_env("delivery", **options)).stops, done, now))
    return checked(improve(replace(cheapest(baselines), baselines=baselines), effort))


def plan_routes(
    agent: Agent,
    data: Any = None,
    *,
    done: Sequence[Hashable] = (),
    now: float | str | None = None,
    method: str | None = None,
    polish: bool = True,
    iterations: int | None = None,
    time_limit: float | None = None,
    random_state: int = 0,
    verbose: bool = False,
    **options: Any,
) -> Routes:
    """Plan a delivery with a trained agent, from the start or from the middle of the day.

    Parameters
    ----------
    agent
        A `DQN` that was fitted on "delivery". It plans for any number of stops.
    data
        A table of stops, or a TSPLIB, CVRPLIB or Solomon file. Default: the stops that it was fitted with.
    done
        The ids of the stops visited so far, in order, with the depot's wherever a vehicle returned.
        A vehicle's name starts that vehicle's stops. Each vehicle under way goes on from its last one.
    now
        The time, written as the windows are. Default: each vehicle is where it would be without delays.
    method
        Whose routes to start from: "agent", "savings" or "nearest". Default: the cheapest of the three,
        or the agent's without `polish`.
    polish
        Whether to improve the routes by search.
    iterations, time_limit
        How long to search. Default: iterations that suit the number of stops. With a limit in seconds, the
        result depends on the machine.
    **options
        ``capacity``, ``vehicles``, ``times`` and the others of `hoplearn.apps.delivery.reading.read_stops`.
    """
    effort = Effort(iterations, time_limit, random_state, verbose)
    past = so_far(delivery_for(agent, data, **options).stops, done, now)
    if method is not None or not polish:
        start = construct(agent, past, method or "agent")
    else:
        baselines = by_rules(past)
        start = replace(cheapest({"agent": construct(agent, past, "agent")} | baselines), baselines=baselines)
    return checked(improve(start, effort) if polish else start)


def delivery_for(agent: Agent, data: Any = None, **options: Any) -> Delivery:
    """Read stops, with the agent's own vehicles where a table and the options state none."""
    if not isinstance(agent, Agent) or agent.environment_.built_in is not Delivery:
        raise InputError(
            'Routes need an agent that was trained on "delivery". Without one, use hl.solve("delivery", ...).'
        )
    new_stops = {} if data is None else {"data": data, "remembered": agent.columns_}
    return cast(Delivery, agent.environment_.rebuild(**options, **new_stops).unwrapped)


def so_far(stops: Stops, done: Sequence[Hashable], now: float | str | None) -> Routes:
    """Return the routes that were driven before the plan is made."""
    if now is not None and not stops.is_timed:
        raise InputError(
            "--now does not apply, as these stops have no time windows, service times or shifts."
        )
    reader = stops.time_reader()
    minutes = None if now is None else reader.option("--now", now)
    if reader.clock != stops.clock:
        raise InputError(f"--now {now} is not written as the stops' times are. Use one format.")
    if now is None and len(done) and stops.is_timed:
        note(
            "The plan assumes no delays so far, and that unused vehicles leave on time. --now gives the time."
        )
    return begun(stops, done, minutes)


def construct(agent: Any, past: Routes, method: str, seed: int = 0) -> Routes:
    """Return the routes of one of the `METHODS`, or of "random", without search."""
    if method == "random":
        return nearest_neighbour(Trip(past), np.random.default_rng(seed).random(past.stops.times.shape))
    check_choice("method", method, METHODS)
    if method == "agent":
        from hoplearn.apps.delivery.observer import drive

        return drive(agent.choose, Trip(past))
    return (by_savings if method == "savings" else nearest_neighbour)(Trip(past))


def by_rules(past: Routes) -> dict[str, Routes]:
    """Return the classic rules' routes. The savings method is no fair rival where there are windows."""
    methods = ("nearest",) if past.stops.has_windows else ("savings", "nearest")
    return {METHODS[method]: construct(None, past, method) for method in methods}


def cheapest(plans: dict[str, Routes]) -> Routes:
    """Return the cheapest of the plans that serve the most stops."""
    return min(plans.values(), key=lambda plan: plan.rank)


def checked(plan: Routes) -> Routes:
    """Return a plan once it is known to keep every constraint, and to serve some stop."""
    if broken := plan.violations():
        raise RuntimeError(f"The routes break a constraint ({broken[0]}). This is a fault in hoplearn.")
    if not plan.vehicles:
        stop, reason = next(iter(plan.unserved.items()))
        raise InputError(f"No stop can be served. For example, {str(stop)!r} is not, as {reason}.")
    return plan
