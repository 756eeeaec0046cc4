"""Aggregates in words, with the neighbours behind them."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import scipy.sparse as sp

from hoplearn.evaluation.columns import Variable
from hoplearn.evaluation.scaling import Standardizer
from hoplearn.gcn.relational.aggregates import Aggregate, KnownLabels
from hoplearn.gcn.relational.typed import Path, TypedGraph
from hoplearn.gcn.relational.walks import Walker, Walks

_NAMED_NEIGHBOURS = 3
_ADJECTIVES = {"mean": "mean", "min": "min", "max": "max", "spread": "spread of"}
_DATE_ADJECTIVES = _ADJECTIVES | {"min": "earliest", "max": "latest"}
_TIME_UNITS = {"years": 365.25 * 86400, "days": 86400, "hours": 3600, "minutes": 60}


def route(graph: TypedGraph, path: Path) -> str:
    """Name the nodes at the end of a path: "its logins > device", or "the users with the same device"."""
    words = [graph.relations[name].words for name in path]
    if (length := _length_to_peers(graph, path)) == 0:
        return "its " + " > ".join(words)
    peers = f"the {graph.end_of(path[:length])} with the same {words[(length - 1) // 2]}"
    return " > ".join([peers, *words[length:]])


def _length_to_peers(graph: TypedGraph, path: Path) -> int:
    """Return how many steps go out to something that a node or its rows refer to, and come straight back."""
    for turn in (1, 2):
        if (
            len(path) > turn
            and not graph.relations[path[turn - 1]].to_many
            and graph.opposite(path[turn - 1]) == path[turn]
        ):
            return 4 if turn == 2 and path[3:4] == (graph.opposite(path[0]),) else turn + 1
    return 0


def topic(graph: TypedGraph, aggregate: Aggregate) -> str:
    """Name what an aggregate is about: a column along a path, the labels there, or the number of nodes."""
    name = "number" if aggregate.variable is None else aggregate.variable.column or "labels"
    return f"{name} of {route(graph, aggregate.path)}" if aggregate.path else name


@dataclass
class Narrator:
    """Says what the aggregates of a walker's origins are. A `scaler` gives labels the user's unit again."""

    graph: TypedGraph
    walker: Walker
    labels: KnownLabels | None
    scaler: Standardizer | None
    _walks: dict[Path, Walks] = field(default_factory=dict)
    _seen_labels: dict[Path, sp.csr_array] = field(default_factory=dict)

    def tell(self, origin: int, aggregate: Aggregate, value: float, usual: float) -> str:
        """Return a clause such as "max amount of its transfers is 950 (usually 80)"."""
        if absent := self._absence(origin, aggregate):
            return absent
        if aggregate.variable is None:
            return self._count(aggregate, value, usual)
        if not aggregate.variable.column:
            return self._label(origin, aggregate.path, aggregate.variable.value)
        if aggregate.variable.value:
            return self._flag(aggregate, aggregate.variable, value, usual)
        return self._number(origin, aggregate, aggregate.variable, value, usual)

    def _absence(self, origin: int, aggregate: Aggregate) -> str | None:
        """Say where a path first leads nowhere, if it does."""
        path = aggregate.path
        for length in range(1, len(path) + 1):
            if not len(self._ends(origin, path[:length])) and aggregate.statistic != "returns":
                article, nodes = route(self.graph, path[:length]).split(" ", 1)
                return f"it has no {nodes}" if article == "its" else f"there are no other {nodes}"
        return None

    def _count(self, aggregate: Aggregate, value: float, usual: float) -> str:
        path, nodes = aggregate.path, route(self.graph, aggregate.path)
        if aggregate.statistic == "returns":
            return f"{value:.0%} of the paths to {nodes} lead back to itself (usually {usual:.0%})"
        subject = f"number of {nodes}"
        if aggregate.statistic != "distinct" and self.graph.hops(path) > 1:
            adjective = "max" if aggregate.statistic == "max count" else "mean"
            if _length_to_peers(self.graph, path) < len(path):
                nodes = f"{self.graph.relations[path[-1]].words} of {route(self.graph, path[:-1])}"
            subject = f"{adjective} number of {nodes}"
        return f"{_recent(aggregate)}{subject} is {_figure(value)} (usually {_figure(usual)})"

    def _flag(self, aggregate: Aggregate, flag: Variable, value: float, usual: float) -> str:
        nodes = route(self.graph, aggregate.path)
        holds, lacks = ("has the word", "lacks the word") if flag.is_word else ("is", "is not")
        if flag.column in self.graph.kinds[self.graph.end_of(aggregate.path)].dates:
            holds, lacks = ("is on", "is not on") if flag.value.isalpha() else ("is at", "is not at")
        if self.graph.hops(aggregate.path):
            when = "lately " if aggregate.fade else ""
            clause = f"{flag.column} {holds} {flag.value!r} in {value:.0%} of {nodes} (usually {usual:.0%})"
            return when + clause
        subject = f"{flag.column} of {nodes}" if aggregate.path else flag.column
        return f"{subject} {holds if value else lacks} {flag.value!r}"

    def _number(
        self, origin: int, aggregate: Aggregate, variable: Variable, value: float, usual: float
    ) -> str:
        path, statistic, subject = aggregate.path, aggregate.statistic, topic(self.graph, aggregate)
        if np.isnan(value):
            return f"there is no {subject}" if path else f"{subject} is blank"
        kind = self.graph.kinds[self.graph.end_of(path)]
        is_date = variable.column in kind.dates
        if self.graph.hops(path):
            adjective = (_DATE_ADJECTIVES if is_date else _ADJECTIVES)[statistic]
            subject = f"{_recent(aggregate)}{adjective} {subject}"
        if is_date:
            if statistic == "spread":
                return f"{subject} is {self._duration(value)} (usually {self._duration(usual)})"
            return f"{subject} is {self._age(value)} (usually {self._age(usual)})"
        clause = f"{subject} is {_figure(value)} (usually {_figure(usual)})"
        at, ends = kind.variables.index(variable), self._ends(origin, path)
        has_leader = statistic != "spread" and at < kind.numbers.shape[1]
        if not path or not len(ends) or kind.ids is None or not has_leader:
            return clause
        sign = 1 if statistic == "max" or (statistic == "mean" and value > usual) else -1
        return f"{clause}, led by {_leading(kind.ids[ends], sign * kind.numbers[ends, at], 1)}"

    def _label(self, origin: int, path: Path, name: str) -> str:
        labels, ids, nodes = self.labels, self.graph.kinds[self.graph.subject].ids, route(self.graph, path)
        assert labels is not None and ids is not None
        if path not in self._seen_labels:
            self._seen_labels[path] = labels.seen_from(self.walker, self._follow(path))
        seen = self._seen_labels[path]
        entries = slice(*seen.indptr[origin : origin + 2])
        known = (seen.data[entries] > 0) & (labels.groups[seen.indices[entries]] >= 0)
        if not known.any():
            return f"none of {nodes} has a label"
        ends, weights = seen.indices[entries][known], seen.data[entries][known]
        values = labels.values[ends].toarray()[:, :-1]
        if self.scaler is not None:
            numbers, usual = self.scaler.inverse_transform(values).ravel(), self.scaler.centers[0]
            leading = _leading(ids[ends], numbers * np.sign(numbers.mean() - usual), _NAMED_NEIGHBOURS)
            clause = f"mean label of {nodes} is {_figure(numbers.mean())} (usually {_figure(usual)})"
            return f"{clause}, led by {leading}"
        name = name or labels.names[values.sum(axis=0).argmax()]
        hits = values[:, labels.names.index(name)] > 0
        clause = f"among {nodes}, {hits.sum():,} of {len(ends):,} with a label have the class {name}"
        if not hits.any():
            return clause
        return f"{clause}: {_leading(ids[ends[hits]], weights[hits], _NAMED_NEIGHBOURS)}"

    def _follow(self, path: Path) -> Walks:
        if path not in self._walks:
            self._walks[path] = self.walker.follow(self.graph.relations[name] for name in path)
        return self._walks[path]

    def _ends(self, origin: int, path: Path) -> np.ndarray:
        walks = self._follow(path)
        return walks.ends[walks.starts[origin] : walks.starts[origin + 1]]

    def _age(self, length: float) -> str:
        return f"{self._duration(abs(length))} {'ahead' if length < 0 else 'ago'}"

    def _duration(self, length: float) -> str:
        if not self.graph.has_dates:
            return f"{_figure(length)} steps"
        unit = next((name for name, size in _TIME_UNITS.items() if abs(length) >= 2 * size), "minutes")
        return f"{_figure(round(length / _TIME_UNITS[unit], unit == 'years'))} {unit}"


def _recent(aggregate: Aggregate) -> str:
    return "recent " if aggregate.fade else ""


def _leading(ids: pd.Index, values: np.ndarray, size: int) -> str:
    return ", ".join(map(str, ids[np.argsort(-values, kind="stable")[:size]]))


def _figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{round(float(value), 4) + 0:.3g}"
