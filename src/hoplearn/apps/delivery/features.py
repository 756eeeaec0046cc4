"""What a network sees of a delivery: a small graph of the depot and the most promising next stops.

The graph has the same size however many stops there are, and is described by travel times alone, in
units of a typical leg. So one agent serves any number of stops, any map and any units. What lies beyond
the graph is summed up by the spanning trees of `held_karp`.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from hoplearn.apps.delivery.held_karp import MAX_STOPS, held_karp
from hoplearn.apps.delivery.savings import FULL
from hoplearn.core.compiled import kernel


class Column(IntEnum):
    """A node's features, which its row of the adjacency matrix follows. Saved agents rely on the order."""

    PRESENT = 0
    # Going there.
    IS_DEPOT, TIME, TIME_OVER_BEST, FIRST_SHARE, LAST_SHARE = range(1, 6)
    PENALTY, FURTHER_FROM_DEPOT, DETOUR, EXCESS_DEGREE = range(6, 10)
    # Going on from there.
    NEAREST, SECOND_NEAREST, NEAREST_FITTING, NEARBY_STOPS, NEARBY_DEMAND = range(10, 15)
    FITTING_SHARE, DEMAND, TIGHTEST_ROOM, BEST_SAVING, REMOTENESS = range(15, 20)
    # The whole delivery: the same for all nodes.
    AT_DEPOT, LAST_VEHICLE, ROOM, TIME_TO_DEPOT, FEW_WAITING = range(20, 25)
    MORE_VEHICLES, SPARE_ROOM, MEAN_TIME_TO_DEPOT, MEAN_DEMAND = range(25, 29)


#: Nodes in the graph. The first is the depot.
SLOTS = 10
N_FEATURES = len(Column) - 1
WIDTH = 1 + N_FEATURES + SLOTS


class VehicleState(NamedTuple):
    """A vehicle's place, the share of its capacity that it has used, and the `typical_leg` of its map."""

    place: int
    load: float
    leg: float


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
    row[Column.NEAREST], row[Column.SECOND_NEAREST] = _squash(nearest), _squash(second)
    row[Column.NEAREST_FITTING], row[Column.FITTING_SHARE] = _squash(onward), fitting / len(needs)
    row[Column.NEARBY_STOPS], row[Column.NEARBY_DEMAND] = _squash(crowd), _squash(2 * crowd_need)
    row[Column.DEMAND], row[Column.TIGHTEST_ROOM] = 3 * needs[stop], 2 * tightest
    row[Column.BEST_SAVING] = 0.5 * _squash(best_saving)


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
    for row in graph:
        total = row[1 + N_FEATURES :].sum() + 0.5
        for at in range(1 + N_FEATURES, WIDTH):
            row[at] /= total


@kernel
def _lowest(values: np.ndarray, most: int) -> np.ndarray:
    """Return the positions of the lowest finite values, in order. Of equal ones, the first comes first."""
    found, count = np.empty(most + 1, np.int64), 0
    for position, value in enumerate(values):
        if value < np.inf:
            at, count = count, min(count + 1, most)
            while at and value < values[found[at - 1]]:
                found[at], at = found[at - 1], at - 1
            found[at] = position
    return found[:count]


@kernel
def describe(
    times: np.ndarray,
    shares: np.ndarray,
    waiting: np.ndarray,
    allowed: np.ndarray,
    vehicle: VehicleState,
    graph: np.ndarray,
    choices: np.ndarray,
) -> float:
    """Write the graph, and the stop that each of its nodes stands for, or -1 where it is no legal choice.

    Return a lower bound, in typical legs, on the time that one vehicle needs to finish.
    """
    place, load, leg = vehicle
    graph[:], choices[:] = 0, -1
    # These loops compile several times sooner than NumPy's indexing would.
    room, home, n_waiting, need, order = FULL - load, times[place, 0] / leg, 0, 0.0, np.empty(len(shares))
    for stop in range(len(shares)):
        n_waiting, need = n_waiting + waiting[stop], need + waiting[stop] * shares[stop]
    farthest = max(times[place])
    for stop in range(len(shares)):
        # Of too many stops, those that can be served now come first, so that there is always one to choose.
        nearness = times[place, stop] + farthest * (shares[stop] > room or not allowed[stop])
        order[stop] = np.inf if not waiting[stop] else nearness if n_waiting > MAX_STOPS else stop
    depot = graph[0]
    depot[Column.PRESENT] = depot[Column.IS_DEPOT] = 1
    if n_waiting == 0:
        choices[0] = 0
        return home
    stops = _lowest(order, np.int64(MAX_STOPS))
    count, needs, promise = len(stops), np.empty(len(stops)), np.empty(len(stops))
    between = np.empty((count, count), np.float32)
    starts, finishes = np.empty(count, np.float32), np.empty(count, np.float32)
    for one, stop in enumerate(stops):
        needs[one], starts[one], finishes[one] = shares[stop], times[place, stop] / leg, times[stop, 0] / leg
        for other in range(one + 1):
            there_and_back = times[stop, stops[other]] + times[stops[other], stop]
            between[one, other] = between[other, one] = there_and_back / (2 * leg)
    relaxed = held_karp(between, starts, finishes)

    last_vehicle, best = need <= room, np.float32(np.inf)
    for one, stop in enumerate(stops):
        penalised, is_legal = starts[one] + relaxed.penalties[one], needs[one] <= room and allowed[stop]
        promise[one] = np.inf if not is_legal else penalised if last_vehicle else starts[one]
        best = min(best, penalised)
    chosen = _lowest(promise, np.int64(SLOTS - 1))
    if place and not last_vehicle:
        choices[0] = 0
    depot[Column.TIME], depot[Column.FURTHER_FROM_DEPOT] = _squash(home), -_squash(home)
    for slot, stop in enumerate(chosen):
        row, choices[slot + 1] = graph[slot + 1], stops[stop]
        row[Column.PRESENT], row[Column.TIME] = 1, _squash(starts[stop])
        row[Column.TIME_OVER_BEST] = _squash(2 * (starts[stop] + relaxed.penalties[stop] - best))
        row[Column.FIRST_SHARE] = 2 * relaxed.first_share[stop]
        row[Column.LAST_SHARE] = 2 * relaxed.last_share[stop]
        row[Column.PENALTY] = _squash(2 * relaxed.penalties[stop])
        row[Column.FURTHER_FROM_DEPOT] = _squash(finishes[stop] - home)
        row[Column.DETOUR] = _squash(starts[stop] + finishes[stop] - home)
        row[Column.EXCESS_DEGREE] = relaxed.excess_degree[stop]
        row[Column.REMOTENESS] = _squash(between[stop].mean()) - _squash(starts.mean())
        _describe_stop(row, stop, between, finishes, needs, room)
    # Vehicles still needed after this one, and the room that can be wasted before one more is.
    more = max(need - room, 0.0)
    spare = min(np.ceil(more) - more, 1.0)
    for row in graph[: 1 + len(chosen)]:
        row[Column.AT_DEPOT], row[Column.LAST_VEHICLE] = place == 0, last_vehicle
        row[Column.ROOM], row[Column.SPARE_ROOM] = 0 if last_vehicle else 2 * room, 2 * spare
        row[Column.FEW_WAITING], row[Column.MORE_VEHICLES] = 4 / (3 + n_waiting), 2 * more / (2 + more)
        row[Column.TIME_TO_DEPOT] = 0.5 * _squash(home)
        row[Column.MEAN_TIME_TO_DEPOT] = 0.5 * _squash(finishes.mean())
        row[Column.MEAN_DEMAND] = _squash(2 * need / n_waiting)
    _connect(graph, chosen, between, relaxed.trees, relaxed.last_share)
    return relaxed.bound
