"""Node labels in each of their forms, joined to a graph by id."""

import os
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import pandas as pd

from hoplearn.core.errors import InputError
from hoplearn.core.notes import note
from hoplearn.core.packing import record
from hoplearn.core.wording import examples
from hoplearn.evaluation.dataset import Rows
from hoplearn.evaluation.targets import Classes, Multilabel, encode_label_sets, encode_labels
from hoplearn.graph.graph import Graph
from hoplearn.graph.ids import as_ids, indexed_by_id, locate
from hoplearn.io.labels import Labels

#: Classes by id, a table of flags with a column per class, or the name of a node attribute.
LabelsLike: TypeAlias = pd.Series | pd.DataFrame | dict | str


@record("node labels")
@dataclass(frozen=True)
class NodeLabels:
    """The positions of some nodes in a graph, and their targets."""

    rows: Rows
    targets: Classes

    def moved(self, positions: np.ndarray) -> "NodeLabels":
        """Return these labels in a graph where the nodes have other positions. -1 leaves a node out."""
        kept = np.flatnonzero(positions[self.rows] >= 0)
        return replace(self, rows=positions[self.rows[kept]], targets=self.targets[kept])


def locate_labels(labels: LabelsLike, nodes: pd.Index, graph: Graph | None) -> pd.Series:
    """Return each label that is not blank, indexed by its node's position in `nodes`."""
    if isinstance(labels, str):
        if graph is None or labels not in graph.node_data:
            raise InputError(f"{labels!r} is not a node attribute of the graph.{_attributes(graph)}")
        labels = graph.node_data[labels]
    listed = _listed(labels, nodes)
    rows = locate(nodes, listed.index)
    if (rows < 0).all():
        found = f"the labels' ids look like {examples(listed.index[:3])}" if len(listed) else "all are blank"
        raise InputError(
            f"No labelled node is in the graph: {found}, and the graph's ids look like {examples(nodes[:3])}."
        )
    if len(strangers := listed.index[rows < 0].unique().astype(str).sort_values()):
        note(
            f"Left out {len(strangers):,} of {listed.index.nunique():,} labelled ids, which match no node: "
            f"{examples(strangers[:3])}. The graph's ids look like {examples(nodes[:3])}."
        )
    pairs = pd.DataFrame({"row": rows, "label": listed.to_numpy()})[rows >= 0].drop_duplicates()
    return pairs.set_index("row")["label"]


def encode_node_labels(located: pd.Series, trained: Classes | None = None) -> NodeLabels:
    """Number the result of `locate_labels`, with the classes that a model was `trained` on first."""
    rows, places = np.unique(located.index, return_inverse=True)
    known = None if trained is None else trained.classes
    if len(rows) == len(located) and not isinstance(trained, Multilabel):
        return NodeLabels(rows, encode_labels(located.sort_index().to_numpy(), len(rows), known))
    if trained is not None and not isinstance(trained, Multilabel):
        raise InputError("These labels give a node several classes, and the model predicts one.")
    return NodeLabels(rows, encode_label_sets(places, located.to_numpy(), len(rows), known))


def label_source(source: str | None, graph: Graph | None, split: str | None) -> str | pd.DataFrame:
    """Return what `hoplearn.read_labels` should read: the node attribute of this name, or else the file."""
    offer = _attributes(graph)
    if source is None:
        raise InputError(f"Give --labels: a table of ids and classes, or a node attribute.{offer}")
    # Unlike these functions, Path raises on a long name.
    if graph is not None and source in graph.node_data and not os.path.isfile(source):  # noqa: PTH113
        return graph.node_data.filter(dict.fromkeys([source, split or "split"])).reset_index(names="node id")
    if offer and source.isidentifier() and source != "cora" and not os.path.lexists(source):
        raise InputError(f"--labels {source!r} is neither a file nor a node attribute.{offer}")
    return source


def answer_columns(labels: Labels, same_table: bool) -> list[str]:
    """Return the columns that must not be features. In another table, a number names another column."""
    names = [*labels.columns, *labels.roles.get("split", ())]
    return names if same_table else [*(name for name in names if not name.isdecimal()), "class"]


def _attributes(graph: Graph | None) -> str:
    if graph is None or graph.node_data.columns.empty:
        return ""
    return f" The graph's nodes have {examples(graph.node_data.columns, 10)}."


def _listed(labels: LabelsLike, nodes: pd.Index) -> pd.Series:
    """Return one row for each id and class, without blanks."""
    if isinstance(labels, pd.DataFrame) and (labels := indexed_by_id(labels, nodes)).shape[1] == 1:
        labels = labels.iloc[:, 0]
    if isinstance(labels, pd.DataFrame) and labels.fillna(0).isin([0, 1]).to_numpy().all():
        rows, columns = np.nonzero(labels.fillna(0).to_numpy())
        labels = pd.Series(labels.columns[columns], index=labels.index[rows])
    if isinstance(labels, dict):
        labels = pd.Series(list(labels.values()), index=as_ids(labels))
    if not isinstance(labels, pd.Series):
        raise InputError(
            f"Labels must be a Series or dict by node id, or a DataFrame of 0 and 1 with a column per class; "
            f"this {type(labels).__name__} is none of them. Use pandas.Series(labels, index=graph.nodes)."
        )
    if labels.dtype == object:
        labels = labels.map(lambda cell: list(cell) if isinstance(cell, frozenset) else cell).explode()
    labels = labels.dropna()
    labels = pd.Series(labels.to_numpy(), index=as_ids(labels.index)).infer_objects()
    if labels.dtype.kind == "f" and (labels % 1 == 0).all():  # Blanks turn whole numbers into floats.
        return labels.astype(np.int64)
    return labels[labels != ""]
