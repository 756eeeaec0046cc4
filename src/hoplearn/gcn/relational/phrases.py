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
_DATE_STATISTICS = {"mean": "mean", "min": "earliest", "max": "latest"}
_TIME_UNITS = {"years": 365.25 * 86400, "days": 86400, "hours": 3600, "minutes": 60}


def topic(graph: TypedGraph, aggregate: Aggregate) -> str:
    """Name what an aggregate is about: a column along a path, the labels there, or the number of nodes."""
    if aggregate.variable is None:
        return f"number of {_route(graph, aggregate.path)}"
    name = aggregate.variable.column or "labels"
    return f"{name} of {_route(graph, aggregate.path)}" if aggregate.path else name


@dataclass
class Narrator:
    """Says what the aggregates of a walker's origins are. A `scaler` turns labels back into the user's numbers."""

    graph: TypedGraph
    walker: Walker
    labels: KnownLabels | None
    scaler: Standardizer | None
    _walks: dict[Path, Walks] = field(default_factory=dict)
    _seen_labels: dict[Path, sp.csr_array] = field(default_factory=dict)

    def tell(self, origin: int, aggregate: Aggregate, value: float, usual: float) -> str:
        """Return a clause such as "max amount of its transfers is 950 (usually 80)"."""
        if aggregate.variable is None:
            return self._count(aggregate, value, usual)
        if not aggregate.variable.column:
            return self._label(origin, aggregate)
        if aggregate.variable.value:
            return self._flag(aggregate, aggregate.variable, value, usual)
        return self._number(origin, aggregate, aggregate.variable, value, usual)

    def _count(self, aggregate: Aggregate, value: float, usual: float) -> str:
        path, route = aggregate.path, _route(self.graph, aggregate.path)
        if aggregate.statistic == "returns":
            return f"{value:.0%} of the paths through its {route} lead back to it (usually {usual:.0%})"
        what = {"count": "number", "max count": "max number", "distinct": "number"}[aggregate.statistic]
        if aggregate.statistic == "distinct":
            route = f"different {route}"
        elif len(path) > 1:
            route = f"{self.graph.relations[path[-1]].words} of its {_route(self.graph, path[:-1])}"
        return f"{'recent ' if aggregate.fade else ''}{what} of {route} is {_figure(value)} (usually {_figure(usual)})"

    def _flag(self, aggregate: Aggregate, flag: Variable, value: float, usual: float) -> str:
        route = _route(self.graph, aggregate.path)
        verbs = ("has the word", "lacks the word") if flag.is_word else ("is", "is not")
        if self.graph.hops(aggregate.path):
            among = f"its {'recent ' if aggregate.fade else ''}{route}"
            return f"{flag.column} {verbs[0]} {flag.value!r} in {value:.0%} of {among} (usually {usual:.0%})"
        return f"{flag.column}{f' of its {route}' if route else ''} {verbs[not value]} {flag.value!r}"

    def _number(
        self, origin: int, aggregate: Aggregate, variable: Variable, value: float, usual: float
    ) -> str:
        path, statistic, kind = (
            aggregate.path,
            aggregate.statistic,
            self.graph.kinds[self.graph.end_of(aggregate.path)],
        )
        subject = f"{variable.column} of its {_route(self.graph, path)}" if path else variable.column
        if np.isnan(value):
            return f"there is no {subject}" if path else f"{subject} is blank"
        is_date = variable.column in kind.dates
        if self.graph.hops(path):
            adjective = (
                _DATE_STATISTICS.get(statistic, "spread of")
                if is_date
                else statistic.replace("spread", "spread of")
            )
            subject = f"{'recent ' if aggregate.fade else ''}{adjective} {subject}"
        if is_date:
            ago = "" if statistic == "spread" else " ago"
            return f"{subject} is {self._duration(value)}{ago} (usually {self._duration(usual)})"
        clause = f"{subject} is {_figure(value)} (usually {_figure(usual)})"
        ends, at = self._ends(origin, path), kind.variables.index(variable)
        if not path or kind.ids is None or statistic == "spread" or at >= kind.numbers.shape[1]:
            return clause
        is_high = statistic == "max" or (statistic == "mean" and value > usual)
        return (
            f"{clause}, {'highest' if is_high else 'lowest'} at {_leading(kind.ids, ends, kind.numbers[ends, at], is_high, 1)}"
            if len(ends) > 1
            else f"{clause}, at {kind.ids[ends[0]]}"
        )

    def _label(self, origin: int, aggregate: Aggregate) -> str:
        labels, path, ids = self.labels, aggregate.path, self.graph.kinds[self.graph.subject].ids
        assert labels is not None and ids is not None and aggregate.variable is not None
        if path not in self._seen_labels:
            self._seen_labels[path] = labels.seen_from(self.walker, self._follow(path))
        seen, route = self._seen_labels[path], _route(self.graph, path)
        entries = slice(*seen.indptr[origin : origin + 2])
        ends, weights = seen.indices[entries], seen.data[entries]
        known = (weights > 0) & (labels.groups[ends] >= 0)
        if not known.any():
            return f"none of its {route} has a label"
        ends, weights = ends[known], weights[known]
        values = labels.values[ends].toarray()[:, :-1]
        if self.scaler is not None:
            numbers, mean = self.scaler.inverse_transform(values).ravel(), self.scaler.centers[0]
            leading = _leading(ids, ends, numbers, numbers.mean() > mean, _NAMED_NEIGHBOURS)
            return f"mean label of its {route} is {_figure(numbers.mean())} (usually {_figure(mean)}), led by {leading}"
        name = aggregate.variable.value or labels.names[values.sum(axis=0).argmax()]
        has_class = values[:, labels.names.index(name)] > 0
        clause = f"class {name} is known for {has_class.sum():,} of {len(ends):,} labelled among its {route}"
        return (
            f"{clause}: {_leading(ids, ends[has_class], weights[has_class], True, _NAMED_NEIGHBOURS)}"
            if has_class.any()
            else clause
        )

    def _follow(self, path: Path) -> Walks:
        if path not in self._walks:
            self._walks[path] = self.walker.follow(self.graph.relations[name] for name in path)
        return self._walks[path]

    def _ends(self, origin: int, path: Path) -> np.ndarray:
        walks = self._follow(path)
        return walks.ends[walks.starts[origin] : walks.starts[origin + 1]]

    def _duration(self, length: float) -> str:
        if not self.graph.has_dates:
            return f"{_figure(length)} steps"
        unit = next((name for name, size in _TIME_UNITS.items() if abs(length) >= 2 * size), "minutes")
        return f"{length / _TIME_UNITS[unit]:,.0f} {unit}"


def _route(graph: TypedGraph, path: Path) -> str:
    return " > ".join(graph.relations[name].words for name in path)


def _leading(ids: pd.Index, ends: np.ndarray, values: np.ndarray, highest: bool, size: int) -> str:
    return ", ".join(
        str(ids[end]) for end in ends[np.argsort(-values if highest else values, kind="stable")[:size]]
    )


def _figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{round(float(value), 6) + 0:.3g}"
