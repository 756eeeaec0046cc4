"""Labelled nodes: the rows of the protocol, and all that a member of the stack may see."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from hoplearn.core.errors import InputError
from hoplearn.core.notes import note
from hoplearn.core.wording import examples
from hoplearn.evaluation.columns import plain_table
from hoplearn.evaluation.copies import find_copies
from hoplearn.evaluation.dataset import Dataset, Rows, as_marks
from hoplearn.evaluation.features import FeaturesLike, Matrix
from hoplearn.evaluation.keys import Keys, combine, id_keys
from hoplearn.evaluation.splits import Split, stratified_folds, stratified_sample
from hoplearn.evaluation.stack import Examples
from hoplearn.evaluation.targets import Classes, encode_labels
from hoplearn.gcn.attributed import AttributedGraph, match_features
from hoplearn.gcn.nodes.labels import LabelsLike, encode_node_labels, locate_labels
from hoplearn.graph.graph import as_graph
from hoplearn.graph.ids import as_ids, locate
from hoplearn.io.kinds import split_part

_FOLDS = 5
_MIN_HELD_OUT = 5
_ENOUGH_HELD_OUT = 60
_MAX_HELD_OUT_CELLS = 500_000  # Nodes times classes.


@dataclass(frozen=True)
class LabelledNodes(Dataset):
    """Some `rows` of a graph, with their targets. A node's key is its id, unless `node_keys` has it."""

    per_row = ("rows", "targets", "node_keys")

    graph: AttributedGraph
    rows: Rows
    targets: Classes
    node_keys: Keys | None = None

    @classmethod
    def for_training(
        cls,
        graph: object,
        labels: LabelsLike,
        features: FeaturesLike | None = None,
        validation: LabelsLike | None = None,
        split: pd.Series | dict | None = None,
        keep_copies: bool = False,
    ) -> "LabelledNodes":
        """Join labels and features to a graph, without the features that give the classes away."""
        given = as_graph(graph)
        joined = AttributedGraph.join(given)
        located, checked = locate_labels(labels, joined.nodes, given), None
        if validation is not None:
            checked = locate_labels(validation, joined.nodes, given)
            located = pd.concat([located.drop(checked.index, errors="ignore"), checked])
        labelled = np.unique(located.index)
        ids = joined.nodes[labelled]
        marks = _marks(split, ids)
        if checked is not None:
            others = "train" if marks is None else marks
            marks = np.where(np.isin(labelled, checked.index), "validation", others)
        data = cls(joined, labelled, encode_node_labels(located), id_keys(ids), marks=marks)
        if features is None:
            return data
        table, rows = match_features(joined.nodes, given, features)
        table = plain_table(table) if isinstance(table, pd.DataFrame) else table
        copies = [] if keep_copies else data._copies(table, rows[data.rows])
        return replace(data, graph=joined.with_features(table, rows, copies))

    def for_scoring(
        self,
        graph: object,
        labels: LabelsLike,
        features: FeaturesLike | None = None,
        split: pd.Series | dict | None = None,
    ) -> "LabelledNodes":
        """Join other labels to this graph, or to another. A node that only shares an id gets another key."""
        given = None if graph is None else as_graph(graph)
        joined = self.graph.changed(given, features)
        located = locate_labels(labels, joined.nodes, given)
        rows, targets = np.unique(located.index), encode_node_labels(located, self.targets)
        keys, same = id_keys(joined.nodes[rows]), np.isin(rows, self.graph.find_in(joined))
        keys = np.where(same, keys, combine(keys))
        return LabelledNodes(joined, rows, targets, keys, marks=_marks(split, joined.nodes[rows]))

    def keys(self) -> Keys:
        return id_keys(self.graph.nodes[self.rows]) if self.node_keys is None else self.node_keys

    def strata(self) -> np.ndarray:
        return self.targets.strata()

    def moved_to(self, graph: AttributedGraph) -> "LabelledNodes":
        """Return these labels in another graph, for the nodes that are still the same."""
        rows = self.graph.find_in(graph)[self.rows]
        return LabelledNodes(graph, rows, self.targets).take(np.flatnonzero(rows >= 0))

    def examples(self) -> "Nodes":
        """Return these nodes as a stack takes them. `visible` undoes this for a part of them."""
        return Examples(self, self.rows, self.targets)

    def folds(self, seed: int, n_validation: int) -> list[Split]:
        """Hold out the last `n_validation`, or else a fifth: several fifths in turn where one is too few."""
        strata = self.strata()
        if n_validation:
            folds = [Split(*np.split(np.arange(len(self)), [-n_validation]))]
        else:
            folds = stratified_folds(combine(self.rows), strata, _FOLDS, seed)
            totals = np.cumsum([0, *(len(fold.test) for fold in folds)])
            folds = folds[: np.searchsorted(totals, _ENOUGH_HELD_OUT)] if totals[-1] >= _MIN_HELD_OUT else []
        size = max(5000, _MAX_HELD_OUT_CELLS // len(self.targets.classes))  # Enough for a few weights.
        return [replace(fold, test=fold.test[stratified_sample(strata[fold.test], size)]) for fold in folds]

    def _copies(self, table: pd.DataFrame | Matrix, rows: np.ndarray) -> list[int]:
        """Return the features that copy the classes or the split. `rows` are those of these nodes, or -1."""

        def copies_of(targets: Classes, chosen: np.ndarray, exact: bool = False) -> list[int]:
            at = np.flatnonzero(chosen & (rows >= 0))
            values = table.iloc[rows[at]] if isinstance(table, pd.DataFrame) else table[rows[at]]
            return find_copies(values, targets[at], exact) if len(at) and values.ndim == 2 else []

        marks = np.full(len(self), "none") if self.marks is None else self.marks
        found = {"classes": copies_of(self.targets, marks != "test"), "split": _split_words(table)}
        if self.marks is not None:
            found["split"] += copies_of(encode_labels(marks, len(self)), np.ones(len(self), bool), exact=True)
        names = pd.Series(table.columns) if isinstance(table, pd.DataFrame) else pd.Series()
        for what, columns in found.items():
            if copies := sorted({names.get(at, f"column {at + 1}") for at in columns}):
                note(f"Features not used, as they are a copy of the {what}: {examples(copies, 8)}.")
        return [*found["classes"], *found["split"]]


Nodes = Examples[LabelledNodes, Classes]


def visible(examples: Nodes) -> LabelledNodes:
    """Return the graph with only these labels in sight."""
    return LabelledNodes(examples.inputs.graph, examples.rows, examples.targets)


def _marks(split: pd.Series | dict | None, ids: pd.Index) -> np.ndarray | None:
    if split is None:
        return None
    if not isinstance(split, pd.Series | dict):
        raise InputError("The split must be a Series or dict by node id: train, validation, test or none.")
    parts = pd.Series(split, dtype=object).fillna("none")
    if not parts.index.is_unique:
        raise InputError(f"The split has several rows for {examples(parts.index[parts.index.duplicated()])}.")
    rows = locate(as_ids(parts.index), ids)
    if (rows < 0).all():
        raise InputError(f"The split's ids, such as {examples(parts.index[:3])}, match no labelled node.")
    return as_marks(np.append(parts.to_numpy(str), "none")[rows], len(ids))


def _split_words(table: pd.DataFrame | Matrix) -> list[int]:
    """Return the columns that hold nothing but words such as train and test."""
    if not isinstance(table, pd.DataFrame):
        return []
    texts = [at for at, dtype in enumerate(table.dtypes) if dtype.kind == "O"]
    parts = {at: set(map(split_part, table.iloc[:, at].dropna().unique()[:20])) for at in texts}
    return [at for at, found in parts.items() if {"train", "test"} <= found and None not in found]
