"""Labelled nodes: the rows of the protocol, and all that a member of the stack may see."""

from dataclasses import dataclass, replace

import numpy as np

from hoplearn.evaluation.dataset import Dataset, Rows
from hoplearn.evaluation.keys import Keys, combine, id_keys
from hoplearn.evaluation.splits import Split, folds_in_time, stratified_folds, stratified_sample
from hoplearn.evaluation.stack import Examples
from hoplearn.evaluation.targets import Multiclass, Targets
from hoplearn.gcn.attributed import AttributedGraph, Cases

_FOLDS = 5
_MIN_HELD_OUT = 5
_ENOUGH_RARE = 100
# Quantiles of the errors need more rows than a few weights do.
_ENOUGH_NUMBERS = 1000
_MAX_HELD_OUT_CELLS = 200_000  # Nodes times classes.


@dataclass(frozen=True)
class LabelledNodes(Dataset):
    """Some `rows` of a graph, with their targets.

    Attributes
    ----------
    times
        When each row is judged, if the labels have times. Then a node can be in several rows.
    node_keys
        The rows' keys, where they are at hand or are not those of the ids.
    asked
        What a member should answer for, given these labels. By default, every node.
    """

    per_row = ("rows", "targets", "times", "node_keys")

    graph: AttributedGraph
    rows: Rows
    targets: Targets
    times: np.ndarray | None = None
    node_keys: Keys | None = None
    asked: Cases | None = None

    @property
    def ordered(self) -> bool:  # type: ignore[override]
        return self.times is not None

    @property
    def cases(self) -> Cases:
        """The rows with their times."""
        return Cases(self.rows, self.times)

    @property
    def asked_rows(self) -> Rows | slice:
        """The rows of the graph that are `asked` for."""
        return slice(None) if self.asked is None else self.asked.rows

    @property
    def is_rare(self) -> bool:
        """Whether one class is so common that the others are rare."""
        return isinstance(self.targets, Multiclass) and self.targets.common() is not None

    @property
    def evidence(self) -> int:
        """The number of rows that there is something to learn from: with rare classes, only theirs."""
        return len(self) - (int(np.bincount(self.targets.values).max()) if self.is_rare else 0)

    def keys(self) -> Keys:
        return case_keys(self.graph, self.cases) if self.node_keys is None else self.node_keys

    def strata(self) -> np.ndarray | None:
        return self.targets.strata()

    def moved_to(self, graph: AttributedGraph) -> "LabelledNodes":
        """Return these labels in another graph, for the nodes that are still the same."""
        rows = self.graph.find_in(graph)[self.rows]
        return LabelledNodes(graph, rows, self.targets, self.times).take(np.flatnonzero(rows >= 0))

    def examples(self) -> "Nodes":
        """Return these nodes as a stack takes them. `visible` undoes this for a part of them."""
        return Examples(self, self.rows, self.targets, self.times)

    def folds(self, seed: int, n_validation: int, enough: int = 1) -> list[Split]:
        """Hold out the last `n_validation`, or else a fifth: several in turn, until there are `enough`."""
        strata = self.strata()
        if n_validation:
            folds = [Split(*np.split(np.arange(len(self)), [-n_validation]))]
        elif self.times is not None and self.times.min() < self.times.max():
            folds = folds_in_time(self.times, 1 / _FOLDS, 1)
        else:
            folds = stratified_folds(combine(self.rows), strata, _FOLDS, seed)
            if strata is None:
                enough = max(enough, _ENOUGH_NUMBERS)
            elif self.is_rare:
                enough = max(enough, _ENOUGH_RARE * len(self) // self.evidence)
            totals = np.cumsum([0, *(len(fold.test) for fold in folds)])
            needed = np.searchsorted(totals, enough)
            folds = folds[:needed] if totals[-1] >= _MIN_HELD_OUT else []
        size = max(5000, _MAX_HELD_OUT_CELLS // self.targets.width)  # Enough for a few weights.
        return [replace(fold, test=fold.test[self.take(fold.test).sample(size)]) for fold in folds]

    def sample(self, size: int) -> Rows:
        """Return at most `size` positions, with the classes in proportion."""
        strata = self.strata()
        return stratified_sample(np.zeros(len(self), np.intp) if strata is None else strata, size)


Nodes = Examples[LabelledNodes, Targets]


def visible(examples: Nodes) -> LabelledNodes:
    """Return the graph with only these labels in sight."""
    return LabelledNodes(examples.inputs.graph, examples.rows, examples.targets, examples.times)


def case_keys(graph: AttributedGraph, cases: Cases) -> Keys:
    """Return the key of each row's id or, with times, of its id and time."""
    distinct, places = np.unique(cases.rows, return_inverse=True)
    keys = id_keys(graph.nodes[distinct])[places]
    return keys if cases.times is None else combine(keys, cases.times.view(np.uint64))
