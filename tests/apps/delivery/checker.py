"""Random problems, and a check of written routes that shares no code with the planner."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest


def random_problem(seed, count):
    """Return a table of stops and one of vehicles. Each kind of constraint is present in some."""
    random = np.random.default_rng(seed)

    def sometimes(values, otherwise):
        return np.where(random.random(len(values)) < random.choice([0, 0.7, 1]), values, otherwise)

    opens = random.uniform(0, 200, count)
    stops = pd.DataFrame(
        {
            "id": ["depot", *(f"s{stop}" for stop in range(1, count))],
            "x": random.uniform(0, 60, count),
            "y": random.uniform(0, 60, count),
            "demand": random.uniform(0, 12, count).round(seed % 3),
            "ready": sometimes(opens, 0),
            "due": sometimes(opens + random.uniform(5, 120, count), np.inf),
            "service": sometimes(random.uniform(0, 15, count), 0),
        }
    )
    stops.loc[0, ["demand", "ready", "due"]] = 0, 0, random.choice([330, np.inf])
    vehicles = pd.DataFrame(
        {
            "name": ["van", "truck"],
            "count": random.integers(1, 4, 2),
            "capacity": [11.5, random.choice([20, 60])],
            "start": sometimes([20, 45], 0),
            "end": sometimes([250, 300], np.inf),
            "shift": sometimes([130, 200], np.inf),
            "max_distance": sometimes([120, 170], np.inf),
            "fixed_cost": sometimes([10, 40], 0),
            "distance_cost": sometimes([0.5, 1.25], 1),
        }
    )
    return stops, vehicles


def as_options(stops, vehicles):
    return {"data": stops.replace(np.inf, np.nan), "vehicles": vehicles.replace(np.inf, np.nan)}


def check_routes(visits, stops, vehicles):
    """Assert that a written plan keeps every constraint, and return its cost."""
    stops, vehicles, cost = stops.set_index("id"), vehicles.set_index("name"), 0
    assert sorted(visits["stop"][visits["stop"] != "depot"]) == sorted(stops.index[1:])
    if "unserved" in visits:
        assert visits["unserved"].notna().equals(visits["vehicle"].isna())
    for name, used in visits.groupby("vehicle_name")["vehicle"].nunique().items():
        assert used <= vehicles["count"][name]
    for _, route in visits.groupby("vehicle"):
        vehicle, places = vehicles.loc[route["vehicle_name"].iloc[0]], stops.loc[route["stop"]]
        legs = np.hypot(*np.diff(places[["x", "y"]], axis=0).T)
        assert (
            places.index[0] == places.index[-1] == "depot"
            and places["demand"].sum() <= vehicle.capacity + 1e-6
        )
        assert (
            route["leg"].tolist() == pytest.approx([0, *legs]) and legs.sum() <= vehicle.max_distance + 1e-6
        )
        cost += vehicle.fixed_cost + vehicle.distance_cost * legs.sum()
        if "start" in route:
            arrival, start = route["arrival"].to_numpy(), route["start"].to_numpy()
            known = ~np.isnan(start)  # What is done has no times.
            reached = start[:-1] + places["service"][:-1].to_numpy() + legs
            assert arrival[1:][known[:-1]] == pytest.approx(reached[known[:-1]])
            assert (start >= np.maximum(arrival, places["ready"]) - 1e-6)[known].all()
            assert (start <= places["due"] + 1e-6)[known].all()
            assert not (start[0] < vehicle.start or start[-1] > vehicle.end + 1e-6)
            assert not start[-1] - start[0] > vehicle["shift"] + 1e-6
    return cost


def optimum(stops, vehicles):
    """Return the fewest unserved stops, and the least cost with so few, by trying every plan."""
    rows, others = stops.to_dict("records"), range(1, len(stops))

    def route_cost(order, vehicle):
        path = [rows[at] for at in (0, *order, 0)]
        legs = [math.dist((a["x"], a["y"]), (b["x"], b["y"])) for a, b in itertools.pairwise(path)]
        offsets = np.cumsum([0, *(leg + stop["service"] for leg, stop in zip(legs, path, strict=False))])
        ready, due = (np.array([stop[end] for stop in path]) - offsets for end in ("ready", "due"))
        ready[0], due[-1] = vehicle["start"], min(due[-1], vehicle["end"] - offsets[-1])
        duration = offsets[-1] + max(ready.max() - due.min(), 0)
        fits = sum(stop["demand"] for stop in path) <= vehicle["capacity"] + 1e-9
        fits &= (np.maximum.accumulate(ready) <= due).all() and duration <= vehicle["shift"]
        fits &= sum(legs) <= vehicle["max_distance"]
        return vehicle["fixed_cost"] + vehicle["distance_cost"] * sum(legs) if fits else math.inf

    subsets = [frozenset(one) for size in others for one in itertools.combinations(others, size)]
    best = {frozenset(): 0.0}
    for vehicle in vehicles.to_dict("records"):
        costs = {
            one: min(route_cost(order, vehicle) for order in itertools.permutations(one)) for one in subsets
        }
        for _ in range(vehicle["count"]):
            for (served, cost), (more, added) in itertools.product(list(best.items()), costs.items()):
                if not served & more and cost + added < best.get(served | more, math.inf):
                    best[served | more] = cost + added
    return min((len(others) - len(served), cost) for served, cost in best.items())
