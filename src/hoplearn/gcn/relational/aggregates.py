"""Neighbour aggregates: counts and statistics of the columns at the end of each path from a node.

They are graph convolutions without weights, as in Deep Feature Synthesis (Kanter and Veeramachaneni, 2015)
and SeHGNN (Yang et al., 2023). Recent rows also count apart, with weights that halve as the rows age.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from hoplearn.core.packing import record
from hoplearn.core.threads import run_ranges
from hoplearn.evaluation.columns import Variable
from hoplearn.gcn.relational.typed import Path, TypedGraph
from hoplearn.gcn.relational.walks import Walker, Walks, moments

#: In the order of `moments`.
STATISTICS = ("mean", "min", "max", "spread")
_WALKS_AT_ONCE = 500_000
_CELLS_AT_ONCE = 2_000_000


class Aggregate(NamedTuple):
    """A `statistic` of a `variable` at the end of a `path`, or of the path itself.

    Attributes
    ----------
    fade
        Which half-life weighs the rows, counting from 1. With 0, their age does not matter.
    """

    path: Path
    statistic: str
    variable: Variable | None = None
    fade: int = 0


class KnownLabels(NamedTuple):
    """The labels that aggregates may read, for each node of the subject's kind.

    Attributes
    ----------
    values
        Nodes x `names`, with a last column that is 1 where there is a label.
    groups
        A node sees no label of its own group, and the unlabelled nodes are one group. Leaving out only its
        own would leak it: among nodes with the same neighbours, the mean is lower where that label is higher.
    prior
        The mean of the labels.
    """

    values: sp.csr_array
    groups: np.ndarray
    prior: np.ndarray
    names: list[str]

    def seen_from(self, walker: Walker, walks: Walks) -> sp.csr_array:
        """Return the walks' matrix, with zeros at the ends whose labels an origin may not read."""
        matrix = walks.matrix(len(self.groups))
        own = np.repeat(self.groups[walker.origins], np.diff(walks.starts))
        matrix.data *= self.groups[walks.ends] != own
        return matrix


@record("path aggregates")
@dataclass(frozen=True)
class PathAggregates:
    """What to take at the end of one path.

    Attributes
    ----------
    numbers, flags
        Positions among the columns of the kind there.
    n_statistics
        The numbers get this many of the `STATISTICS`, and the flags their mean.
    fades
        The numbers also get a mean under each of these half-lives, and the flags under the middle one.
    """

    path: Path
    numbers: np.ndarray
    flags: np.ndarray
    n_statistics: int
    fades: list[int]


_Block = tuple[list[Aggregate], np.ndarray]


@record("aggregator")
@dataclass(frozen=True)
class Aggregator:
    """Turns nodes into rows of aggregates.

    Attributes
    ----------
    paths
        Sorted, so that each follows those that it extends, and only one branch of walks is in memory.
    half_lives, max_walks
        As for `Walker`.
    """

    paths: list[PathAggregates]
    half_lives: np.ndarray
    max_walks: int

    def describe(self, graph: TypedGraph, labels: KnownLabels | None) -> list[Aggregate]:
        """Return what each column of `transform` is."""
        blocks = self._blocks(graph, labels, self.walker(graph, np.empty(0, np.intp), None))
        return [aggregate for aggregates, _ in blocks for aggregate in aggregates]

    def transform(
        self,
        graph: TypedGraph,
        labels: KnownLabels | None,
        rows: np.ndarray,
        times: np.ndarray | None,
        threads: int,
    ) -> np.ndarray:
        """Return float32 rows x aggregates, with NaN for a gap. A row sees only what came before its time."""
        table = np.empty((len(rows), len(self.describe(graph, labels))), np.float32)

        def fill(start: int, stop: int) -> None:
            walker = self.walker(graph, rows[start:stop], None if times is None else times[start:stop])
            blocks = [values for _, values in self._blocks(graph, labels, walker)]
            np.concatenate(blocks, axis=1, out=table[start:stop])

        size = min(_WALKS_AT_ONCE // self.max_walks, 1 + _CELLS_AT_ONCE // max(table.shape[1], 1))
        run_ranges(fill, len(rows), threads, size)
        return table

    def walker(self, graph: TypedGraph, rows: np.ndarray, times: np.ndarray | None) -> Walker:
        """Return a walker from some rows of the model's graph. An infinite time is the present."""
        limits = np.full(len(rows), np.inf) if times is None else np.array(times, float)
        now = np.where(np.isfinite(limits), limits, graph.present)
        return Walker(graph.subject, graph.places[rows], limits, now, self.half_lives, self.max_walks)

    def _blocks(self, graph: TypedGraph, labels: KnownLabels | None, walker: Walker) -> Iterator[_Block]:
        branch = [walker.start()]
        for wanted in self.paths:
            if path := wanted.path:
                branch[len(path) :] = [walker.step(branch[len(path) - 1], graph.relations[path[-1]])]
                yield from _counts(graph, wanted, *branch[-2:])
            yield from _columns(graph, wanted, walker, branch[-1])
            if path and labels is not None and graph.end_of(path) == graph.subject:
                yield from _labels(labels, path, walker, branch[-1])


def _counts(graph: TypedGraph, wanted: PathAggregates, before: Walks, walks: Walks) -> Iterator[_Block]:
    """Yield how many ways lead on along the last step, to how many nodes, and how often back."""
    path, relation = wanted.path, graph.relations[wanted.path[-1]]
    is_first_hop = graph.hops(path) <= 1
    if relation.to_many:
        by_end = replace(before, ends=np.arange(len(before.ends), dtype=np.int32)).matrix(len(before.ends))
        mean, _, largest, _ = np.nan_to_num(moments(by_end, walks.degrees[:, None]))
        yield [Aggregate(path, "count")], mean
        if not is_first_hop:
            yield [Aggregate(path, "max count")], largest
        for fade in wanted.fades:
            yield [Aggregate(path, "count", fade=fade)], mean * walks.total(fade)[:, None]
    # The rows that refer to nodes are all distinct, so their count says the same.
    if graph.hops(path) and not (relation.to_many and relation.opposite):
        yield [Aggregate(path, "distinct")], np.diff(walks.starts)[:, None]
    if relation.target == graph.subject and not is_first_hop:
        yield [Aggregate(path, "returns")], walks.returns[:, None]


def _columns(graph: TypedGraph, wanted: PathAggregates, walker: Walker, walks: Walks) -> Iterator[_Block]:
    path, kind = wanted.path, graph.kinds[graph.end_of(wanted.path)]
    numbers = [kind.variables[at] for at in wanted.numbers]
    is_date = np.array([variable.column in kind.dates for variable in numbers], bool)
    # A date that is yet to come, such as that of a delivery, was not known at the time.
    ceilings = np.full((len(walker.now), kind.numbers.shape[1]), np.inf, np.float32)
    may_be_later = is_date & np.array([variable.column != kind.time for variable in numbers], bool)
    ceilings[:, wanted.numbers[may_be_later]] = (walker.limits - graph.epoch)[:, None]
    for fade in (0, *wanted.fades):
        matrix = walks.matrix(len(kind.numbers), fade)
        n_statistics = 1 if fade else wanted.n_statistics
        results = moments(matrix, kind.numbers, ceilings)[:n_statistics, :, wanted.numbers]
        for statistic, values in zip(STATISTICS, results, strict=False):
            if statistic != "spread":  # A date counts by its age.
                values[:, is_date] = (walker.now - graph.epoch)[:, None] - values[:, is_date]
            yield [Aggregate(path, statistic, variable, fade) for variable in numbers], values
        if len(wanted.flags) and (not fade or fade == wanted.fades[len(wanted.fades) // 2]):
            flags = [kind.variables[at] for at in kind.numbers.shape[1] + wanted.flags]
            shares = (matrix @ kind.flags)[:, wanted.flags].toarray()
            yield [Aggregate(path, "mean", variable, fade) for variable in flags], shares


def _labels(labels: KnownLabels, path: Path, walker: Walker, walks: Walks) -> Iterator[_Block]:
    sums = (labels.seen_from(walker, walks) @ labels.values).toarray() * np.diff(walks.starts)[:, None]
    means = (sums[:, :-1] + labels.prior) / (sums[:, -1:] + 1)  # The prior counts as one more label.
    yield [Aggregate(path, "label", Variable("", name)) for name in labels.names], means
    yield [Aggregate(path, "labelled", Variable(""))], sums[:, -1:]
