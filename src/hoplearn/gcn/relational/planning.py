"""Choosing what to aggregate: the nearest paths first, until there are enough columns."""

import heapq
from dataclasses import dataclass

import numpy as np

from hoplearn.gcn.relational.aggregates import Aggregator, PathAggregates
from hoplearn.gcn.relational.typed import Kind, Path, TypedGraph

_MAX_STEPS = 8
_MAX_PATHS = 40
_MAX_CELLS = 100_000_000
_MIN_COLUMNS = 200
_MIN_WALKS, _MAX_WALKS = 32, 512
_MIN_ROWS_PER_FLAG = 3
#: In units of the usual time between a node's rows.
_HALF_LIVES = np.array([2.0, 8.0, 32.0])


@dataclass(frozen=True)
class Appetite:
    """How much a model can use.

    Attributes
    ----------
    statistics, flags
        By a path's hops, from 0: the number of `STATISTICS` per number, and the max number of flags. Paths
        have no more hops than these have entries.
    columns
        No path is added once there are this many.
    walks
        How many ends of a path to read for all the training rows together.
    """

    statistics: tuple[int, ...]
    flags: tuple[int, ...]
    columns: int
    walks: int = 1_000_000


def plan(graph: TypedGraph, appetite: Appetite, n_rows: int, limit: float = np.inf) -> Aggregator:
    """Return the aggregates for a model that learns from `n_rows` nodes. With a `limit`, they have times.

    Rows from the limit on have no say in the plan.
    """
    half_lives = _half_lives(graph, limit) if np.isfinite(limit) else np.empty(0)
    room = min(appetite.columns, max(_MAX_CELLS // n_rows, _MIN_COLUMNS))
    useful = {name: _useful_columns(kind, limit) for name, kind in graph.kinds.items()}
    paths: list[PathAggregates] = []
    queue: list[tuple[int, int, Path]] = [(0, 0, ())]
    while queue and len(paths) < _MAX_PATHS and (room > 0 or queue[0][0] <= 1):
        hops, _, path = heapq.heappop(queue)
        numbers, flags = useful[graph.end_of(path)]
        flags = flags[~_is_calendar(graph.kinds[graph.end_of(path)], flags, hops, limit)]
        fades = _fades(graph, path, len(half_lives))
        flags = np.sort(flags[: min(appetite.flags[hops], max(room // 2, 8))])
        paths.append(PathAggregates(path, numbers, flags, appetite.statistics[hops], fades))
        room -= 2 + len(numbers) * (appetite.statistics[hops] + len(fades)) + len(flags) * (1 + bool(fades))
        for longer in graph.extensions(path):
            if graph.hops(longer) < len(appetite.statistics) and len(longer) <= _MAX_STEPS:
                heapq.heappush(queue, (graph.hops(longer), len(longer), longer))
    max_walks = int(np.clip(appetite.walks // n_rows, _MIN_WALKS, _MAX_WALKS))
    return Aggregator(sorted(paths, key=lambda one: one.path), half_lives, max_walks)


def _useful_columns(kind: Kind, limit: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the numbers that vary, and the flags that are not rare, the commonest first."""
    size = kind.count_before(limit)
    numbers = kind.numbers[:size]
    varies = np.fmax.reduce(numbers, initial=-np.inf) > np.fmin.reduce(numbers, initial=np.inf)
    counts = np.bincount(kind.flags.indices[: kind.flags.indptr[size]], minlength=kind.flags.shape[1])
    flags = np.argsort(-counts, kind="stable")
    return np.flatnonzero(varies), flags[counts[flags] >= _MIN_ROWS_PER_FLAG]


def _is_calendar(kind: Kind, flags: np.ndarray, hops: int, limit: float) -> np.ndarray:
    """Mark the weekdays and hours that are not to be read. Those of a node's own history tell most.

    Further out they are noise. With times, the weekday of a date that is yet to come would tell that it will.
    """
    unread = set(kind.dates)
    if hops <= 1:
        unread = unread - {kind.time} if hops or np.isfinite(limit) else set()
    return np.array([kind.variables[at].column in unread for at in kind.numbers.shape[1] + flags], bool)


def _fades(graph: TypedGraph, path: Path, n_half_lives: int) -> list[int]:
    """Return the half-lives for a path: all for a node's own history, and the middle one further out."""
    steps = [graph.relations[name] for name in path]
    if not n_half_lives or not any(step.to_many and step.times is not None for step in steps):
        return []
    return list(range(1, n_half_lives + 1)) if graph.hops(path) == 1 else [(n_half_lives + 1) // 2]


def _half_lives(graph: TypedGraph, limit: float) -> np.ndarray:
    """Return multiples of the median time from one row to the next that refers to the same node."""
    timed = [one for one in graph.relations.values() if one.to_many and one.times is not None]
    gaps = [np.empty(0)]
    for relation in [one for one in timed if one.source == graph.subject] or timed:
        matrix = relation.matrix[:, : graph.kinds[relation.target].count_before(limit)]
        sources = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
        gaps.append(np.diff(np.asarray(relation.times)[matrix.indices])[np.diff(sources) == 0])
    steps = np.concatenate(gaps)
    return _HALF_LIVES * np.median(steps[steps > 0]) if (steps > 0).any() else np.empty(0)
