"""Routes by the savings method of Clarke and Wright (1964).

A path lists stops by position, from where the vehicle stands to the last return to the depot, 0.
Each visit to the depot starts the next vehicle. Demands are shares of a vehicle.
"""

import numpy as np

from hoplearn.core.compiled import kernel

#: A load may exceed 1 by this much, so that demands which add up exactly always fit.
FULL = 1 + 1e-9


@kernel
def path_cost(times: np.ndarray, path: np.ndarray) -> float:
    """Return the travel time along a path."""
    cost = 0.0
    for leg in range(len(path) - 1):
        cost += times[path[leg], path[leg + 1]]
    return cost


@kernel
def _join(times: np.ndarray, stops: np.ndarray, loads: np.ndarray, under_way: bool) -> np.ndarray:
    """Return each stop's two neighbours, as positions in ``stops``, with -1 for the depot."""
    count, filled = len(stops), 0
    losses = np.empty(count * (count - 1) // 2, np.float32)
    pairs = np.empty(len(losses), np.int32)
    for first in range(count):
        for second in range(first):
            one, other = stops[first], stops[second]
            apart = times[0, one] + times[one, 0] + times[0, other] + times[other, 0]
            losses[filled] = times[one, other] + times[other, one] - apart
            pairs[filled] = first * count + second
            filled += 1
    neighbours, degrees = np.full((count, 2), -1), np.zeros(count, np.int64)
    far_end = np.arange(count)
    degrees[0] = under_way  # The vehicle has already come from the depot to the first stop.
    for pair in pairs[np.argsort(losses, kind="mergesort")]:
        first, second = divmod(pair, count)
        if degrees[first] < 2 and degrees[second] < 2 and far_end[first] != second:
            load = loads[first] + loads[second]
            if load <= FULL:
                neighbours[first, degrees[first]], neighbours[second, degrees[second]] = second, first
                degrees[first] += 1
                degrees[second] += 1
                one, other = far_end[first], far_end[second]
                far_end[one], far_end[other] = other, one
                loads[one] = loads[other] = load
    return neighbours


@kernel
def savings(
    times: np.ndarray, shares: np.ndarray, waiting: np.ndarray, place: int, load: float
) -> np.ndarray:
    """Give every stop a vehicle, then join the ends of routes in order of the travel that it saves."""
    stops = np.flatnonzero(waiting)
    if place:
        stops = np.concatenate((np.array([place]), stops))
    path, size = np.full(2 * len(stops) + 1, place), int(place == 0)
    if len(stops) == 0:
        return path
    loads = shares[stops]
    if place:
        loads[0] = load
    neighbours, seen = _join(times, stops, loads, place != 0), np.zeros(len(stops), np.bool_)
    for end in range(len(stops)):
        if seen[end] or neighbours[end].min() >= 0:
            continue
        start, before, at = size, -1, end
        while at >= 0:
            path[size], seen[at] = stops[at], True
            size += 1
            before, at = at, neighbours[at, 0] + neighbours[at, 1] - before
        path[size] = 0
        size += 1
        if start:
            route = path[start - 1 : size]
            backwards = route[::-1].copy()
            if path_cost(times, backwards) < path_cost(times, route):
                route[:] = backwards
    return path[:size]
