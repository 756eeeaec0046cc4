"""The Held-Karp bound on a path through some stops, by subgradient ascent (Held and Karp, 1970).

Each stop carries a penalty that rises while the cheapest spanning trees branch there, and falls while they
end there. A low penalty thus marks a stop that is awkward to come back for.
"""

from typing import NamedTuple

import numpy as np

from hoplearn.core.compiled import kernel

#: `_span` holds a stop's position in eight bits, and its work grows with the square of the stops.
MAX_STOPS = 160
_TREES, _BURN_IN = 40, 10
_FAR = np.float32(1e30)
_INDEX_BITS = np.int32(255)


class Relaxation(NamedTuple):
    """The bound, and what the trees after the burn-in say about each stop."""

    bound: float
    penalties: np.ndarray
    #: How often the stop came first on the path, and last.
    first_share: np.ndarray
    last_share: np.ndarray
    #: Its links beyond two, in the tree without penalties.
    excess_degree: np.ndarray
    #: Trees x stops: each stop's parent.
    trees: np.ndarray


@kernel(fastmath=True)
def _span(between: np.ndarray, penalties: np.ndarray, parents: np.ndarray, work: np.ndarray) -> float:
    """Fill in the cheapest spanning tree, by Prim's method, and return its cost with penalties."""
    count = len(penalties)
    costs, barred = work[0], work[1]
    # Positive floats sort as their bits do, so one vectorised minimum finds both the cost and the stop.
    bits, lowest = costs.view(np.int32), _FAR
    for stop in range(count):
        costs[stop], barred[stop], lowest = _FAR, penalties[stop], min(lowest, penalties[stop])
    total, latest, lift = 0.0, 0, np.float32(1e-3) - 2 * lowest
    for _ in range(count - 1):
        costs[latest] = barred[latest] = _FAR
        row, penalty, source = between[latest], penalties[latest] + lift, np.int32(latest)
        for stop in range(count):
            cost = row[stop] + barred[stop] + penalty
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
def _ends(starts: np.ndarray, finishes: np.ndarray, penalties: np.ndarray) -> tuple[int, int, float]:
    """Return the cheapest first and last stop, which differ unless there is only one, and their cost."""
    best, best_first, best_last = np.inf, 0, 0
    first = last = 0
    for stop in range(1, len(penalties)):
        for one, other in ((stop, last), (first, stop)):
            cost = starts[one] + penalties[one] + finishes[other] + penalties[other]
            if cost < best:
                best, best_first, best_last = cost, one, other
        first = stop if starts[stop] + penalties[stop] < starts[first] + penalties[first] else first
        last = stop if finishes[stop] + penalties[stop] < finishes[last] + penalties[last] else last
    return best_first, best_last, best if len(penalties) > 1 else starts[0] + finishes[0]


@kernel
def held_karp(between: np.ndarray, starts: np.ndarray, finishes: np.ndarray) -> Relaxation:
    """Bound a path through all the stops, from the times between them, to each, and from each to the end."""
    count, share = len(starts), 1 / (_TREES - _BURN_IN)
    rows = np.zeros((7, count), np.float32)  # Indexed, not unpacked: only so does Numba know them contiguous.
    penalties, excess, momentum, mean_penalties = rows[0], rows[1], rows[2], rows[3]
    first_share, last_share, excess_degree = rows[4], rows[5], rows[6]
    trees, work = np.zeros((_TREES, count), np.int32), np.empty((2, count), np.float32)
    bound = step = 0.0
    for tree in range(_TREES):
        first, last, cost = _ends(starts, finishes, penalties)
        cost += _span(between, penalties, trees[tree], work) - 2 * penalties.sum()
        bound = max(bound, cost)
        excess[:] = -1
        excess[0] = -2
        for stop in range(1, count):
            excess[trees[tree, stop]] += 1
        if tree == 0:
            step = 0.45 * cost / (count + 1)
            for stop in range(count):
                excess_degree[stop] = excess[stop]
        excess[first] += 1
        excess[last] += 1
        weight = share if tree >= _BURN_IN else 0.0
        first_share[first] += weight
        last_share[last] += weight
        for stop in range(count):
            mean_penalties[stop] += weight * penalties[stop]
            momentum[stop] = 0.5 * (momentum[stop] + excess[stop])
            penalties[stop] += step * momentum[stop]
        step *= 0.95
    return Relaxation(bound, mean_penalties, first_share, last_share, excess_degree, trees[_BURN_IN:])
