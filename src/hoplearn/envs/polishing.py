"""Shortening routes by local search: reversing, moving and exchanging stretches of a path."""

import numpy as np

from hoplearn.core.compiled import kernel
from hoplearn.envs.routing import FULL, path_cost

_NEIGHBOURS = 20
_LONGEST_MOVE = 3


@kernel
def _accept(problem: tuple[np.ndarray, np.ndarray, float], path: np.ndarray, changed: np.ndarray) -> bool:
    """Replace the path if the changed one overloads no vehicle and is truly shorter."""
    times, shares, load = problem
    for stop in changed[1:]:
        load = load + shares[stop] if stop else 0.0
        if load > FULL:
            return False
    if path_cost(times, changed) >= path_cost(times, path) * (1 - 1e-12):
        return False
    path[:] = changed
    return True


@kernel
def _reverse(problem: tuple[np.ndarray, np.ndarray, float], path: np.ndarray, start: int, end: int) -> bool:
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
def _exchange(
    problem: tuple[np.ndarray, np.ndarray, float],
    path: np.ndarray,
    one: tuple[int, int],
    other: tuple[int, int],
    turn: bool,
) -> bool:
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
def _link(problem: tuple[np.ndarray, np.ndarray, float], path: np.ndarray, here: int, there: int) -> bool:
    """Try the moves that put the stop at position ``there`` next to the one at ``here``."""
    low, high = min(here, there), max(here, there)
    if _reverse(problem, path, low + 1, high + 1) or _reverse(problem, path, low, high):
        return True
    for length in range(1, _LONGEST_MOVE + 1):
        ahead, behind = (there, there + length), (there + 1 - length, there + 1)
        for displaced in range(_LONGEST_MOVE):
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
def _sweep(problem: tuple[np.ndarray, np.ndarray, float], path: np.ndarray, neighbours: np.ndarray) -> bool:
    positions, improved = np.full(len(neighbours), -1), False
    positions[path] = np.arange(len(path))
    for here in range(len(path)):
        for stop in neighbours[path[here]]:
            if stop and positions[stop] >= 0 and _link(problem, path, here, positions[stop]):
                positions[path] = np.arange(len(path))
                improved = True
    return improved


def polish(times: np.ndarray, shares: np.ndarray, path: np.ndarray, load: float = 0.0) -> np.ndarray:
    """Return a path that no single move between near stops shortens. Its first stop stays first."""
    count = min(_NEIGHBOURS, len(times) - 1)
    neighbours = np.ascontiguousarray(np.argsort(times, axis=1, kind="stable")[:, : count + 1])
    path = path.copy()
    while _sweep((times, shares, float(load)), path, neighbours):
        pass
    # A vehicle may have been emptied.
    return path[np.r_[True, (path[1:] != 0) | (path[:-1] != 0)]]
