"""Local search: 2-opt, or-opt and CROSS exchange moves, around ruin and recreate with simulated annealing.

With 2-opt moves alone, poor routes through 1,000 stops end 1 to 2% longer.
"""

import numpy as np

from hoplearn.apps.delivery.routing import FULL, path_cost
from hoplearn.core.compiled import kernel
from hoplearn.core.streams import new_stream, random_below, random_uniform

_NEIGHBOURS = 20
_MAX_SEGMENT = 3
# The usual worsening accepted at the start of the annealing, in mean legs.
_TEMPERATURE = 3
_ROUNDS_PER_STOP, _MAX_ROUNDS, _MAX_REMOVED = 1_500, 100_000, 14

#: The travel times, the demands as shares of a vehicle, and the load of the vehicle under way.
_Problem = tuple[np.ndarray, np.ndarray, float]
#: The start and end of a slice of a path.
_Span = tuple[int, int]


@kernel
def _accept(problem: _Problem, path: np.ndarray, changed: np.ndarray) -> bool:
    """Replace the path if the changed one overloads no vehicle and is truly shorter."""
    times, shares, load = problem
    for at in range(1, len(changed)):
        load = load + shares[changed[at]] if changed[at] else 0.0
        if load > FULL:
            return False
    if path_cost(times, changed) >= path_cost(times, path) * (1 - 1e-12):
        return False
    path[:] = changed
    return True


@kernel
def _two_opt(problem: _Problem, path: np.ndarray, start: int, end: int) -> bool:
    """Try driving ``path[start:end]`` backwards."""
    times = problem[0]
    if start < 1 or end >= len(path) or end - start < 2:
        return False
    before, first, last, after = path[start - 1], path[start], path[end - 1], path[end]
    if times[before, last] + times[first, after] >= times[before, first] + times[last, after]:
        return False
    changed = path.copy()
    changed[start:end] = path[start:end][::-1]
    return _accept(problem, path, changed)


@kernel
def _exchange(problem: _Problem, path: np.ndarray, one: _Span, other: _Span, turn: bool) -> bool:
    """Try exchanging two slices of the path, either of which may be empty. ``turn`` reverses both."""
    times = problem[0]
    early, late = (one, other) if one < other else (other, one)
    if early[0] < 1 or late[1] >= len(path) or early[1] >= late[0]:
        return False
    change = 0.0
    for (start, end), (new_start, new_end) in ((early, late), (late, early)):
        before, after = path[start - 1], path[end]
        change -= times[before, path[start]] + (times[path[end - 1], after] if end > start else 0.0)
        first, last = (new_end - 1, new_start) if turn else (new_start, new_end - 1)
        if new_end > new_start:
            change += times[before, path[first]] + times[path[last], after]
        else:
            change += times[before, after]
    if change >= 0:
        return False
    order = np.arange(len(path))
    filled = early[0]
    for start, end, backwards in ((*late, turn), (early[1], late[0], False), (*early, turn)):
        for offset in range(end - start):
            order[filled + offset] = end - 1 - offset if backwards else start + offset
        filled += end - start
    return _accept(problem, path, path[order])


@kernel
def _link(problem: _Problem, path: np.ndarray, here: int, there: int) -> bool:
    """Try the moves that put the stop at position ``there`` next to the one at ``here``."""
    low, high = min(here, there), max(here, there)
    if _two_opt(problem, path, low + 1, high + 1) or _two_opt(problem, path, low, high):
        return True
    for length in range(1, _MAX_SEGMENT + 1):
        ahead, behind = (there, there + length), (there + 1 - length, there + 1)
        for displaced in range(_MAX_SEGMENT):
            after, before = (here + 1, here + 1 + displaced), (here - displaced, here)
            for gap, stretch, turn in (
                (after, ahead, False),
                (after, behind, True),
                (before, behind, False),
                (before, ahead, True),
            ):
                if _exchange(problem, path, gap, stretch, turn):
                    return True
    # Two vehicles swap the rest of their routes.
    own_end, other_end = here + 1, there
    while own_end < len(path) - 1 and path[own_end]:
        own_end += 1
    while path[other_end]:
        other_end += 1
    return _exchange(problem, path, (here + 1, own_end), (there, other_end), False)


@kernel
def _sweep(problem: _Problem, path: np.ndarray, neighbours: np.ndarray) -> bool:
    positions, improved = np.full(len(neighbours), -1), False
    positions[path] = np.arange(len(path))
    for here in range(len(path)):
        for stop in neighbours[path[here]]:
            if stop and positions[stop] >= 0 and _link(problem, path, here, positions[stop]):
                positions[path] = np.arange(len(path))
                improved = True
    return improved


@kernel
def _insert(problem: _Problem, path: np.ndarray, size: int, stop: int) -> int:
    """Insert a stop in ``path[:size]`` where it fits and adds least, and return the new size."""
    times, shares, load = problem
    # Failing all else, the stop gets a vehicle of its own.
    best, best_at = times[0, stop] + times[stop, 0] if shares[stop] else np.inf, size
    cheapest, cheapest_at = np.inf, size
    for at in range(1, size):
        before, after = path[at - 1], path[at]
        added = times[before, stop] + times[stop, after] - times[before, after]
        if added < cheapest:
            cheapest, cheapest_at = added, at
        load += shares[after]
        if after == 0:
            if cheapest < best and load + shares[stop] <= FULL:
                best, best_at = cheapest, cheapest_at
            cheapest, load = np.inf, 0.0
    for at in range(size, best_at, -1):
        path[at] = path[at - 1]
    path[best_at], path[size + 1] = stop, 0
    return size + 1 + (best_at == size)


@kernel
def _ruin_and_recreate(problem: _Problem, path: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """Return the shortest path met while removing near stops and inserting them again.

    From Schrimpf and others (2000). Simulated annealing at first accepts paths that are a little longer.
    """
    times, stops, stream = problem[0], path[1:][path[1:] > 0], new_stream(0, 0)
    movable, out = np.zeros(len(times), np.bool_), np.zeros(len(times), np.bool_)
    movable[stops] = True
    best, trial, taken = path, np.zeros(2 * len(stops) + 4, np.int64), np.zeros(_MAX_REMOVED, np.int64)
    cost = least = path_cost(times, path)
    rounds = min(_ROUNDS_PER_STOP * len(stops), _MAX_ROUNDS)
    # A large problem gets fewer rounds per stop, and so less time to recover from going uphill.
    temperature = _TEMPERATURE * cost / len(path) * (rounds / (_ROUNDS_PER_STOP * max(len(stops), 1))) ** 1.3
    for round_ in range(rounds):
        centre, count = stops[random_below(stream, len(stops))], 0
        for stop in neighbours[centre, : 2 + random_below(stream, _MAX_REMOVED - 1)]:
            if movable[stop]:
                place = random_below(stream, count + 1)  # Shuffled as they are collected.
                taken[count] = taken[place]
                taken[place], out[stop] = stop, True
                count += 1
        trial[0], size = path[0], 1
        for stop in path[1:]:
            if not out[stop] and (stop or trial[size - 1]):
                trial[size] = stop
                size += 1
        if size == 1:
            trial[1], size = 0, 2
        for stop in taken[:count]:
            size, out[stop] = _insert(problem, trial, size, stop), False
        trial_cost = path_cost(times, trial[:size])
        if trial_cost < cost - temperature * 0.03 ** (round_ / rounds) * np.log(1 - random_uniform(stream)):
            path, cost = trial[:size].copy(), trial_cost
            if cost < least:
                best, least = path, cost
    return best


def local_search(times: np.ndarray, shares: np.ndarray, path: np.ndarray, load: float = 0.0) -> np.ndarray:
    """Return a path that is no longer, and that no single move shortens. Its first stop stays first."""
    neighbours = np.ascontiguousarray(np.argsort(times, axis=1, kind="stable")[:, : _NEIGHBOURS + 1])
    problem = (times, shares, float(load))

    def descend(path: np.ndarray) -> np.ndarray:
        while _sweep(problem, path, neighbours):
            pass
        return path[np.append(True, (path[1:] != 0) | (path[:-1] != 0))]  # A vehicle may have been emptied.

    return descend(_ruin_and_recreate(problem, descend(path.copy()), neighbours))
