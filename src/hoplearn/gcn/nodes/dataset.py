"""Labelled nodes, as the protocol's rows."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from hoplearn.core.errors import InputError
from hoplearn.core.notes import note
from hoplearn.core.wording import examples
from hoplearn.evaluation.copies import find_copies
from hoplearn.evaluation.dataset import Dataset, Rows, as_marks
from hoplearn.evaluation.features import FeaturesLike, Matrix, plain_table
from hoplearn.evaluation.keys import Keys, combine, id_keys
from hoplearn.evaluation.targets import Classes, encode_labels
from hoplearn.gcn.attributed import AttributedGraph, match_features
from hoplearn.gcn.nodes.labels import LabelsLike, encode_node_labels, locate_labels
from hoplearn.graph.graph import as_graph
from hoplearn.graph.ids import as_ids, locate
from hoplearn.io.kinds import split_part


@dataclass(frozen=True)
class LabelledNodes(Dataset):
    """Some `rows` of a graph, with their targets. A node's key is its id."""

    per_row = ("rows", "targets", "node_keys")

    graph: AttributedGraph
    rows: Rows
    targets: Classes
    node_keys: Keys

    @classmethod
    def for_training(
        cls,
        graph: object,
        labels: LabelsLike,
        features: FeaturesLike | None = None,
        validation: LabelsLike | None = None,
        split: pd.Series | dict | None = None,
    ) -> "LabelledNodes":
        """Join labels and features to a graph, without the features that give the classes away."""
        given = as_graph(graph)
        joined = AttributedGraph.join(given)
        located, checked = locate_labels(labels, joined.nodes, given), None
        if validation is not None:
            checked = locate_labels(validation, joined.nodes, given)
            located = pd.concat([located.drop(checked.index, errors="ignore"), checked])
        known = encode_node_labels(located)
        ids = joined.nodes[known.rows]
        marks = _marks(split, ids)
        if checked is not None:
            others = "train" if marks is None else marks
            marks = np.where(np.isin(known.rows, checked.index), "validation", others)
        data = cls(joined, known.rows, known.targets, id_keys(ids), marks=marks)
        if features is None:
            return data
        table, rows = match_features(joined.nodes, given, features)
        table = plain_table(table) if isinstance(table, pd.DataFrame) else table
        return replace(data, graph=joined.with_features(table, rows, data._copies(table, rows[data.rows])))

    @classmethod
    def for_scoring(
        cls,
        fitted: AttributedGraph,
        trained: Classes,
        graph: object,
        labels: LabelsLike,
        features: FeaturesLike | None = None,
        split: pd.Series | dict | None = None,
    ) -> "LabelledNodes":
        """Join labels to a model's graph, or to another. A node that only shares an id gets another key."""
        given = None if graph is None else as_graph(graph)
        joined = fitted.changed(given, features)
        known = encode_node_labels(locate_labels(labels, joined.nodes, given), trained)
        ids = joined.nodes[known.rows]
        keys, same = id_keys(ids), np.isin(known.rows, fitted.find_in(joined))
        keys = np.where(same, keys, combine(keys))
        return cls(joined, known.rows, known.targets, keys, marks=_marks(split, ids))

    def keys(self) -> Keys:
        return self.node_keys

    def strata(self) -> np.ndarray | None:
        return self.targets.strata()

    def _copies(self, table: pd.DataFrame | Matrix, rows: np.ndarray) -> list[int]:
        """Return the features that copy the classes or the split. `rows` are those of these nodes, or -1."""

        def copies_of(targets: Classes, chosen: np.ndarray) -> list[int]:
            at = np.flatnonzero(chosen & (rows >= 0))
            values = table.iloc[rows[at]] if isinstance(table, pd.DataFrame) else table[rows[at]]
            return find_copies(values, targets[at]) if len(at) and values.ndim == 2 else []

        marks = np.full(len(self), "none") if self.marks is None else self.marks
        found = {"classes": copies_of(self.targets, marks != "test"), "split": _split_words(table)}
        if self.marks is not None:
            found["split"] += copies_of(encode_labels(marks, len(self)), np.ones(len(self), bool))
        for what, columns in found.items():
            names = {
                table.columns[at] if isinstance(table, pd.DataFrame) else f"column {at + 1}" for at in columns
            }
            if names:
                note(f"Features not used, as they are a copy of the {what}: {examples(sorted(names), 8)}.")
        return [*found["classes"], *found["split"]]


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
