"""Routes by the savings method of Clarke and Wright (1964).

A path lists stops by position, from where the vehicle stands to the last return to the depot, 0.
Each visit to the depot starts the next vehicle. Demands are shares of a vehicle.

The kernels use plain loops, as NumPy's indexing and reductions take Numba seconds to compile.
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
    """Return each stop's two neighbours in turn, as positions in ``stops``, with -1 for the depot."""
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
    neighbours, degrees, far_end = np.empty(2 * count, np.int64), np.empty(count, np.int64), np.arange(count)
    neighbours[:], degrees[:] = -1, 0
    degrees[0] = under_way  # The vehicle has already come from the depot to the first stop.
    for pair in np.argsort(losses, kind="mergesort"):
        first, second = pairs[pair] // count, pairs[pair] % count
        if degrees[first] < 2 and degrees[second] < 2 and far_end[first] != second:
            load = loads[first] + loads[second]
            if load <= FULL:
                neighbours[2 * first + degrees[first]] = second
                neighbours[2 * second + degrees[second]] = first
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
    stops, loads, count = np.empty(len(shares), np.int64), np.empty(len(shares)), int(place != 0)
    stops[0], loads[0] = place, load
    for stop in range(len(shares)):
        if waiting[stop]:
            stops[count], loads[count], count = stop, shares[stop], count + 1
    path, size = np.empty(2 * count + 1, np.int64), int(place == 0)
    path[0] = place
    if count == 0:
        return path
    neighbours = _join(times, stops[:count], loads, place != 0)
    for end in range(count):
        if stops[end] < 0 or min(neighbours[2 * end], neighbours[2 * end + 1]) >= 0:
            continue
        start, before, at = size, -1, end
        while at >= 0:
            path[size], stops[at], size = stops[at], -1, size + 1
            before, at = at, neighbours[2 * at] + neighbours[2 * at + 1] - before
        path[size], size = 0, size + 1
        route = path[max(start - 1, 0) : size]
        if start and path_cost(times, route[::-1]) < path_cost(times, route):
            for at in range(len(route) // 2):
                route[at], route[-1 - at] = route[-1 - at], route[at]
    return path[:size]
