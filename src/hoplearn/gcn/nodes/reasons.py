"""What moved a node's score: each column's, path's and neighbourhood's contribution to it.

Trees and regressions on aggregates account for their outputs exactly. The other members, such as networks,
are stood in for by a regression on aggregates that is fitted to their outputs.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch

from hoplearn.evaluation.scaled_regression import ScaledRegression
from hoplearn.evaluation.scaling import Standardizer
from hoplearn.evaluation.stack import INTERCEPT, Stack
from hoplearn.evaluation.targets import Numbers
from hoplearn.evaluation.trees import Sample
from hoplearn.gcn.attributed import Cases
from hoplearn.gcn.nodes.aggregated import AggregateModel, aggregate, known_labels, usual_values
from hoplearn.gcn.nodes.dataset import LabelledNodes
from hoplearn.gcn.relational.aggregates import Aggregate
from hoplearn.gcn.relational.phrases import Narrator, topic
from hoplearn.gcn.relational.planning import Appetite

_FOR_SURROGATE = Appetite(statistics=(1, 1, 1), flags=(4000, 2000, 0), columns=6000)
_NODES_FOR_SURROGATE = 3000
_CELLS_AT_ONCE = 20_000_000
_MIN_SHARE_OF_STRONGEST = 0.1


class _Part(NamedTuple):
    """Some cases, from a `start`, and cases x aggregates: their values and their contributions."""

    start: int
    cases: Cases
    values: np.ndarray
    contributions: np.ndarray


@dataclass(frozen=True)
class Explainer:
    """Explains a stack, given the labels that it reads. A `scaler` gives them the user's unit again."""

    stack: Stack[LabelledNodes]
    known: LabelledNodes
    scaler: Standardizer | None = None

    def reasons(self, cases: Cases, directions: np.ndarray, top: int, only_for: bool) -> pd.DataFrame:
        """Return ``reason`` and ``contribution``, indexed by the position of their case.

        Parameters
        ----------
        directions
            Cases x outputs: the weights that make the raw outputs one score.
        only_for
            Leave out what lowered the score, or raised it by little beside the strongest reason.
        """
        graph, rows = self.known.graph.typed, []
        usual, members = np.concatenate([model.usual for _, model in self._models]), self._topics[1].T.tocsr()
        for start, part, values, contributions in self._parts(cases, directions):
            walker = self._models[0][1].aggregator.walker(graph, *part)
            narrator = Narrator(graph, walker, known_labels(self.known), self.scaler)
            for row, totals in enumerate(contributions @ self._topics[1]):
                strengths, told = totals if only_for else abs(totals), defaultdict[str, float](float)
                floor = max(strengths.max(initial=0) * _MIN_SHARE_OF_STRONGEST * only_for, 0)
                for at in np.argsort(-strengths, kind="stable")[: np.count_nonzero(strengths > floor)]:
                    columns = members.indices[members.indptr[at] : members.indptr[at + 1]]
                    lead = columns[np.argmax(contributions[row, columns] * np.sign(totals[at]))]
                    words = narrator.tell(row, self._aggregates[lead], values[row, lead], usual[lead])
                    if words not in told and len(told) == top:
                        break
                    told[words] += totals[at]  # Several topics can be empty for one and the same cause.
                ranked = sorted(told, key=lambda words: -abs(told[words]))
                rows += [(start + row, words, float(told[words])) for words in ranked]
        table = pd.DataFrame(rows, columns=["case", "reason", "contribution"])
        return table.astype({"case": int}).set_index("case")

    def importances(self, cases: Cases, directions: np.ndarray) -> pd.Series:
        """Return the mean size of each topic's contribution, the largest first."""
        names, members = self._topics
        totals = sum(abs(part.contributions @ members).sum(axis=0) for part in self._parts(cases, directions))
        sizes = pd.Series(totals / len(cases.rows), names, name="importance")
        return sizes[sizes > 0].sort_values(ascending=False, kind="stable")

    def _parts(self, cases: Cases, directions: np.ndarray) -> Iterator[_Part]:
        graph, labels, threads = self.known.graph.typed, known_labels(self.known), torch.get_num_threads()
        size = 1 + _CELLS_AT_ONCE // (len(self._aggregates) * directions.shape[1])
        for start in range(0, len(directions), size):
            rows, values, contributions = slice(start, start + size), [], []
            for weight, member in self._models:
                values.append(member.aggregator.transform(graph, labels, *cases.take(rows), threads))
                shares = member.model.contributions(values[-1], threads)
                contributions.append(weight * np.einsum("ro,roa->ra", directions[rows], shares))
            yield _Part(start, cases.take(rows), np.hstack(values), np.hstack(contributions))

    @cached_property
    def _models(self) -> list[tuple[float, AggregateModel]]:
        """The members that read aggregates, with their weights, and one that stands in for the rest."""
        members, weights = self.stack.members, self.stack.weights
        exact = {name: one for name in weights if isinstance(one := members[name], AggregateModel)}
        models = [(weights[name], one) for name, one in exact.items()]
        others = {name: weight for name, weight in weights.items() if name not in exact}
        if others.keys() <= {INTERCEPT}:
            return models
        n_nodes = len(self.known.graph.nodes)
        cases = Cases(np.linspace(0, n_nodes - 1, min(n_nodes, _NODES_FOR_SURROGATE)).astype(np.intp))
        outputs = Stack(members, others).decision_function(replace(self.known, asked=cases))
        aggregator, table = aggregate(self.known, _FOR_SURROGATE, cases)
        sample = Sample(table, Numbers(outputs), np.ones(len(table)))
        surrogate = ScaledRegression.fit(sample, np.zeros(table.shape[1]), None, C=1.0)
        return [*models, (1.0, AggregateModel(aggregator, surrogate, usual_values(table)))]

    @cached_property
    def _aggregates(self) -> list[Aggregate]:
        return [one for _, model in self._models for one in model.describe(self.known)]

    @cached_property
    def _topics(self) -> tuple[pd.Index, sp.csr_array]:
        """Their names, and aggregates x topics. All the statistics of a column along a path are one topic."""
        codes, names = pd.Index([topic(self.known.graph.typed, one) for one in self._aggregates]).factorize()
        return names, sp.csr_array((np.ones(len(codes), np.float32), (np.arange(len(codes)), codes)))
