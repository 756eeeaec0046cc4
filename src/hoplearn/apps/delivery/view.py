"""What a network sees of a delivery: a small graph of the depot and the most promising next stops.

The graph has the same size however many stops there are, and is described by travel times alone, in
units of a typical leg. So one agent serves any number of stops, any map and any units.

What lies beyond the graph is summed up by spanning trees of the waiting stops. As in the bound of Held and
Karp (1970), each stop carries a toll that rises while the trees branch there and falls while they end there.
A low toll thus marks a stop that is awkward to come back for.
"""

import numpy as np

from hoplearn.apps.delivery.routing import FULL
from hoplearn.core.compiled import kernel

#: Nodes in the graph. The first is the depot.
SLOTS = 10
N_FEATURES = 28
WIDTH = 1 + N_FEATURES + SLOTS

# The trees span at most this many of the nearest waiting stops, which bounds the work of a step.
_WINDOW = 160
_TREES, _SETTLING = 40, 10
_FAR = np.float32(1e30)
_INDEX_BITS = np.int32(255)


@kernel
def typical_leg(times: np.ndarray) -> float:
    """Return the mean time from a stop to its second nearest other place, or 1 if all are in one place."""
    total = 0.0
    for row in times:
        nearest = second = np.inf
        for time in row:
            if 0 < time < second and time != nearest:
                nearest, second = min(nearest, time), max(nearest, time)
        total += second if second < np.inf else nearest if nearest < np.inf else 0.0
    return total / len(times) or 1.0


@kernel(fastmath=True)
def _span(between: np.ndarray, tolls: np.ndarray, parents: np.ndarray, work: np.ndarray) -> float:
    """Fill in the cheapest spanning tree, by Prim's method, and return its cost with tolls."""
    count = len(tolls)
    costs, barred = work[0], work[1]
    # Positive floats sort as their bits do, so one vectorised minimum finds both the cost and the stop.
    bits, lift = costs.view(np.int32), np.float32(1e-3) - 2 * tolls.min()
    for stop in range(count):
        costs[stop], barred[stop] = _FAR, tolls[stop]
    total, latest = 0.0, 0
    for _ in range(count - 1):
        costs[latest] = barred[latest] = _FAR
        row, toll, source = between[latest], tolls[latest] + lift, np.int32(latest)
        for stop in range(count):
            cost = row[stop] + barred[stop] + toll
            closer = cost < costs[stop]
            costs[stop] = cost if closer else costs[stop]
            parents[stop] = source if closer else parents[stop]
        least = np.int32(2**31 - 1)
        for stop in range(count):
            least = min(least, np.int32((bits[stop] & ~_INDEX_BITS) | stop))
        latest = int(least & _INDEX_BITS)
        total += costs[latest] - lift
    return total


@kernel
def _ends(starts: np.ndarray, finishes: np.ndarray, tolls: np.ndarray) -> tuple[int, int, float]:
    """Return the cheapest first and last stop, which differ unless there is only one, and their cost."""
    best, best_first, best_last = np.inf, 0, 0
    first = last = 0
    for stop in range(1, len(tolls)):
        for one, other in ((stop, last), (first, stop)):
            cost = starts[one] + tolls[one] + finishes[other] + tolls[other]
            if cost < best:
                best, best_first, best_last = cost, one, other
        first = stop if starts[stop] + tolls[stop] < starts[first] + tolls[first] else first
        last = stop if finishes[stop] + tolls[stop] < finishes[last] + tolls[last] else last
    return best_first, best_last, best if len(tolls) > 1 else starts[0] + finishes[0]


@kernel
def _survey(
    between: np.ndarray, starts: np.ndarray, finishes: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """Return a lower bound on a path through all the stops, facts about each stop, and each tree's links.

    The facts are the mean toll, how often the stop came first, and last, and its links in the plain tree.
    """
    count = len(starts)
    facts, trees = np.zeros((4, count), np.float32), np.zeros((_TREES, count), np.int32)
    tolls, excess, drift = (
        np.zeros(count, np.float32),
        np.zeros(count, np.float32),
        np.zeros(count, np.float32),
    )
    work, bound, step, share = np.empty((2, count), np.float32), 0.0, 0.0, 1 / (_TREES - _SETTLING)
    for tree in range(_TREES):
        first, last, cost = _ends(starts, finishes, tolls)
        cost += _span(between, tolls, trees[tree], work) - 2 * tolls.sum()
        bound = max(bound, cost)
        excess[:] = -1
        excess[0] = -2
        for stop in range(1, count):
            excess[trees[tree, stop]] += 1
        if tree == 0:
            facts[3], step = excess, 0.45 * cost / (count + 1)
        excess[first] += 1
        excess[last] += 1
        if tree >= _SETTLING:
            facts[1, first] += share
            facts[2, last] += share
        for stop in range(count):
            facts[0, stop] += share * tolls[stop] * (tree >= _SETTLING)
            drift[stop] = 0.5 * (drift[stop] + excess[stop])
            tolls[stop] += step * drift[stop]
        step *= 0.95
    return bound, facts, trees[_SETTLING:]


@kernel(inline="always")
def _squash(value: float) -> float:
    """Keep small numbers as they are, and shrink large ones to about their square root."""
    return value / np.sqrt(1 + 0.5 * abs(value))


@kernel
def _describe_stop(
    row: np.ndarray, stop: int, between: np.ndarray, finishes: np.ndarray, needs: np.ndarray, room: float
) -> None:
    """Write what serving a stop would leave nearby: the nearest others, and which of them would still fit."""
    nearest = second = onward = 20.0
    crowd = crowd_need = fitting = best_saving = 0.0
    after = room - needs[stop]
    tightest = after
    for other in range(len(needs)):
        if other != stop:
            time = between[stop, other]
            nearest, second = min(nearest, time), min(second, max(nearest, time))
            closeness = 1 / (1 + 0.25 * time * time) ** 2
            crowd += closeness
            crowd_need += closeness * needs[other]
            if needs[other] <= after:
                fitting += 1
                onward, tightest = min(onward, time), min(tightest, after - needs[other])
                best_saving = max(best_saving, finishes[stop] + finishes[other] - time)
    row[0], row[1], row[2] = _squash(nearest), _squash(second), _squash(onward)
    row[3], row[4], row[5] = _squash(crowd), _squash(2 * crowd_need), fitting / len(needs)
    row[6], row[7], row[8] = 3 * needs[stop], 2 * tightest, 0.5 * _squash(best_saving)
    row[9] = _squash(between[stop].mean())


@kernel
def _connect(
    graph: np.ndarray, chosen: np.ndarray, between: np.ndarray, trees: np.ndarray, last: np.ndarray
) -> None:
    """Write the adjacency matrix, which weighs how near stops are and how often the trees join them."""
    links = graph[:, 1 + N_FEATURES :]
    for slot, stop in enumerate(chosen):
        links[0, slot + 1] = links[slot + 1, 0] = 0.1 + last[stop]
        for other_slot in range(slot):
            other, joined = chosen[other_slot], 0
            for parents in trees:
                joined += (stop > 0 and parents[stop] == other) or (other > 0 and parents[other] == stop)
            weight = joined / len(trees) + 0.5 / (1 + between[stop, other] ** 2)
            links[slot + 1, other_slot + 1] = links[other_slot + 1, slot + 1] = weight
    for row in links:
        row /= row.sum() + 0.5


@kernel
def look(
    times: np.ndarray,
    shares: np.ndarray,
    waiting: np.ndarray,
    allowed: np.ndarray,
    vehicle: tuple[int, float, float],
    graph: np.ndarray,
    choices: np.ndarray,
) -> float:
    """Write the graph, and the stop that each of its nodes stands for, or -1 where it is no legal choice.

    ``vehicle`` is its place, its load and the `typical_leg`. The result is a lower bound, in typical
    legs, on the time that one vehicle needs to finish.
    """
    place, load, leg = vehicle
    graph[:], choices[:] = 0, -1
    stops, room = np.flatnonzero(waiting), FULL - load
    n_waiting, need, home = len(stops), shares[stops].sum(), times[place, 0] / leg
    graph[0, 0] = graph[0, 1] = 1
    if n_waiting == 0:
        choices[0] = 0
        return home
    if n_waiting > _WINDOW:
        # Stops that can be served now come first, so that there is always one to choose.
        unfit = (shares[stops] > room) | ~allowed[stops]
        stops = stops[
            np.argsort(times[place][stops] + unfit * times[place].max(), kind="mergesort")[:_WINDOW]
        ]
    count, needs = len(stops), shares[stops]
    between = np.empty((count, count), np.float32)
    starts, finishes = np.empty(count, np.float32), np.empty(count, np.float32)
    for one, stop in enumerate(stops):
        starts[one], finishes[one] = times[place, stop] / leg, times[stop, 0] / leg
        for other in range(one + 1):
            between[one, other] = between[other, one] = (
                times[stop, stops[other]] + times[stops[other], stop]
            ) / (2 * leg)
    bound, facts, trees = _survey(between, starts, finishes)

    last_vehicle = need <= room
    tolled = starts + facts[0]
    legal = (needs <= room) & allowed[stops]
    promise = np.where(legal, tolled if last_vehicle else starts, _FAR)
    chosen = np.argsort(promise, kind="mergesort")[: min(SLOTS - 1, legal.sum())]
    if place and not last_vehicle:
        choices[0] = 0
    graph[0, 2], graph[0, 7] = _squash(home), -_squash(home)
    for slot, stop in enumerate(chosen):
        row, choices[slot + 1] = graph[slot + 1], stops[stop]
        row[0], row[2], row[3] = 1, _squash(starts[stop]), _squash(2 * (tolled[stop] - tolled.min()))
        row[4], row[5], row[6] = 2 * facts[1, stop], 2 * facts[2, stop], _squash(2 * facts[0, stop])
        row[7], row[8] = _squash(finishes[stop] - home), _squash(starts[stop] + finishes[stop] - home)
        row[9] = facts[3, stop]
        _describe_stop(row[10:20], stop, between, finishes, needs, room)
        row[19] -= _squash(starts.mean())
    # Vehicles still needed after this one, and the room that can be wasted before one more is.
    more = max(need - room, 0.0)
    spare = min(np.ceil(more) - more, 1.0)
    for row in graph[: 1 + len(chosen)]:
        row[20], row[21], row[22] = place == 0, last_vehicle, 2 * room * (not last_vehicle)
        row[23], row[24], row[25] = 0.5 * _squash(home), 4 / (3 + n_waiting), 2 * more / (2 + more)
        row[26], row[27] = 2 * spare, (0.5 * _squash(finishes.mean()))
        row[28] = _squash(2 * need / n_waiting)
    _connect(graph, chosen, between, trees, facts[2])
    return bound
