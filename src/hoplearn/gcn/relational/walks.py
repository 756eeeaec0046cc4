"""Following relations outwards from some nodes, through the rows that existed at each node's time."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from hoplearn.core.compiled import kernel


@dataclass(frozen=True)
class Relation:
    """One kind of edge, in one direction.

    Attributes
    ----------
    source, target
        Kinds of node.
    words
        What a reason calls a step along it.
    matrix
        Sources x targets, with sorted indices and the edges' weights.
    times
        When each target came to be, if targets have times. Within a row of the matrix they must rise.
    to_many
        Whether a source can have several targets.
    opposite
        For a link between tables, the name of its other direction.
    """

    source: str
    target: str
    words: str
    matrix: sp.csr_array
    times: np.ndarray | None = None
    to_many: bool = True
    opposite: str | None = None


@dataclass(frozen=True)
class Walks:
    """Where walks have ended: those from origin i at ``ends[starts[i] : starts[i + 1]]``, each end once.

    Attributes
    ----------
    weights
        Ends x (1 + half-lives): the chance that a random walk arrives there, and then the same with the
        rows on the way faded by their age.
    degrees
        The number or total weight of the ways on from each end of the previous step.
    returns
        For each origin, the chance of arriving back at it. Those walks are not among the ends.
    """

    starts: np.ndarray
    ends: np.ndarray
    weights: np.ndarray
    degrees: np.ndarray
    returns: np.ndarray

    def matrix(self, n_targets: int, fade: int = 0) -> sp.csr_array:
        """Return origins x targets, with one column of the weights, each row adding up to 1 or empty."""
        shares = _shares(self.starts, self.weights, fade)
        return sp.csr_array((shares, self.ends, self.starts), shape=(len(self.starts) - 1, n_targets))

    def total(self, fade: int = 0) -> np.ndarray:
        """Return the sum of one column of the weights, for each origin."""
        sizes = np.diff(self.starts)
        return np.bincount(np.repeat(np.arange(len(sizes)), sizes), self.weights[:, fade], len(sizes))


@dataclass(frozen=True)
class Walker:
    """Walks from the `origins`, which are nodes of one `kind`.

    Attributes
    ----------
    limits
        Each origin sees only the rows before its limit.
    now
        The time from which each origin counts ages.
    max_walks
        The max number of ends per origin. Beyond it, a step takes the latest rows or, where rows have no
        time, evenly spaced ones. So the answer for one origin never depends on the others or on later rows.
    """

    kind: str
    origins: np.ndarray
    limits: np.ndarray
    now: np.ndarray
    half_lives: np.ndarray
    max_walks: int

    def start(self) -> Walks:
        """Return the walks of no steps."""
        size = len(self.origins)
        weights, nothing = np.ones((size, 1 + len(self.half_lives))), np.zeros(size, np.float32)
        return Walks(
            np.arange(size + 1, dtype=np.int32), self.origins.astype(np.int32), weights, nothing, nothing
        )

    def follow(self, relations: Iterable[Relation]) -> Walks:
        """Return the walks along these relations in turn."""
        return functools.reduce(self.step, relations, self.start())

    def step(self, walks: Walks, relation: Relation) -> Walks:
        """Return the walks that are one step longer."""
        size, matrix = len(self.origins), relation.matrix
        capacity = size * self.max_walks if relation.to_many else len(walks.ends)
        longer = Walks(
            np.zeros(size + 1, np.int32),
            np.empty(capacity, np.int32),
            np.empty((capacity, walks.weights.shape[1])),
            np.empty(len(walks.ends), np.float32),
            np.zeros(size, np.float32),
        )
        times = np.empty(0) if relation.times is None else relation.times
        homes = self.origins if relation.target == self.kind else np.full(size, -1)
        fades = relation.to_many and relation.times is not None
        _step(
            (walks.starts, walks.ends, walks.weights),
            (matrix.indptr, matrix.indices, matrix.data, times),
            (homes.astype(np.int64), self.limits, self.now),
            np.append(0, fades * np.log(2) / self.half_lives),
            self.max_walks,
            (longer.starts, longer.ends, longer.weights, longer.degrees, longer.returns),
        )
        used = longer.starts[-1]
        return Walks(longer.starts, longer.ends[:used], longer.weights[:used], longer.degrees, longer.returns)


@kernel
def _step(
    walks: tuple[np.ndarray, ...],
    relation: tuple[np.ndarray, ...],
    origins: tuple[np.ndarray, ...],
    rates: np.ndarray,
    max_walks: int,
    longer: tuple[np.ndarray, ...],
) -> None:
    starts, ends, weights = walks
    indptr, targets, strengths, times = relation
    homes, limits, now = origins
    new_starts, new_ends, new_weights, degrees, returns = longer
    # A hash table of the ends so far. The places of earlier origins count as free.
    mask = 2 ** int(np.log2(4 * max_walks)) - 1
    places, entries, used = np.full(mask + 1, -1, np.int64), np.empty(max_walks, np.int64), 0
    for origin in range(len(homes)):
        first, quota = used, max_walks // max(starts[origin + 1] - starts[origin], 1)
        for at in range(starts[origin], starts[origin + 1]):
            begin = np.int64(indptr[ends[at]])
            stop = _first_unseen(targets, times, begin, np.int64(indptr[ends[at] + 1]), limits[origin])
            taken, total = min(stop - begin, quota), 0.0
            stride = 1.0 if len(times) or not taken else (stop - begin) / taken
            for draw in range(taken):
                entries[draw] = stop - 1 - np.int64(draw * stride)
                total += strengths[entries[draw]]
            degrees[at] = total * (stop - begin) / max(taken, 1)
            for draw in range(taken):
                target, share = targets[entries[draw]], strengths[entries[draw]] / total
                if target == homes[origin]:
                    returns[origin] += share * weights[at, 0]
                    continue
                slot = (np.int64(target) * 2654435761 >> 12) & mask
                while places[slot] >= first and new_ends[places[slot]] != target:
                    slot = (slot + 1) & mask
                is_new = places[slot] < first
                if is_new:
                    places[slot], new_ends[used] = used, target
                    used += 1
                for fade in range(len(rates)):
                    weight = weights[at, fade] * share
                    if rates[fade]:
                        weight *= np.exp(-rates[fade] * max(now[origin] - times[target], 0))
                    new_weights[places[slot], fade] = (
                        weight if is_new else weight + new_weights[places[slot], fade]
                    )
        new_starts[origin + 1] = used


@kernel(inline="always")
def _first_unseen(targets: np.ndarray, times: np.ndarray, begin: int, stop: int, limit: float) -> int:
    """Return the first entry whose target is as late as the limit, by bisection."""
    if not len(times) or limit == np.inf:
        return stop
    while begin < stop:
        middle = (begin + stop) // 2
        if times[targets[middle]] < limit:
            begin = middle + 1
        else:
            stop = middle
    return stop


@kernel
def _shares(starts: np.ndarray, weights: np.ndarray, column: int) -> np.ndarray:
    shares = np.zeros(len(weights), np.float32)
    for origin in range(len(starts) - 1):
        total = 0.0
        for at in range(starts[origin], starts[origin + 1]):
            total += weights[at, column]
        for at in range(starts[origin], starts[origin + 1] if total else 0):
            shares[at] = weights[at, column] / total
    return shares


def moments(matrix: sp.csr_array, values: np.ndarray, ceilings: np.ndarray | None = None) -> np.ndarray:
    """Return the weighted mean, the min, the max and the standard deviation of each row's values.

    The result is 4 x rows x columns. Gaps are passed over, and so are values that reach the `ceilings`, which
    are rows x columns. Where there is nothing else, the result is NaN.

    Examples
    --------
    >>> moments(sp.csr_array([[0.5, 0.5]]), np.array([[1.0], [3.0]], np.float32)).ravel().tolist()
    [2.0, 1.0, 3.0, 1.0]
    """
    out = np.full((4, matrix.shape[0], values.shape[1]), np.nan, np.float32)
    ceilings = np.full(out.shape[1:], np.inf, np.float32) if ceilings is None else ceilings
    _moments(matrix.indptr, matrix.indices, matrix.data, values, ceilings, out)
    return out


@kernel
def _moments(
    starts: np.ndarray,
    ends: np.ndarray,
    weights: np.ndarray,
    values: np.ndarray,
    ceilings: np.ndarray,
    out: np.ndarray,
) -> None:
    width = values.shape[1]
    totals, sums, squares = np.empty(width), np.empty(width), np.empty(width)
    lows, highs = np.empty(width, np.float32), np.empty(width, np.float32)
    for row in range(len(starts) - 1):
        totals[:], sums[:], squares[:], lows[:], highs[:] = 0, 0, 0, np.inf, -np.inf
        for at in range(starts[row], starts[row + 1]):
            end, weight = values[ends[at]], np.float64(weights[at])
            for column in range(width):
                known = end[column] < ceilings[row, column]
                value = np.float64(end[column]) if known else 0.0
                totals[column] += weight if known else 0.0
                sums[column] += weight * value
                squares[column] += weight * value * value
                lows[column] = end[column] if known & (end[column] < lows[column]) else lows[column]
                highs[column] = end[column] if known & (end[column] > highs[column]) else highs[column]
        for column in range(width):
            if totals[column] > 0:
                mean = sums[column] / totals[column]
                varies = highs[column] > lows[column]
                out[0, row, column] = mean if varies else lows[column]
                out[1, row, column], out[2, row, column] = lows[column], highs[column]
                out[3, row, column] = np.sqrt(max(squares[column] / totals[column] - mean**2, 0)) * varies
