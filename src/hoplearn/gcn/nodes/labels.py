"""Node labels in each of their forms, joined to a graph by id."""

from typing import TypeAlias

import numpy as np
import pandas as pd

from hoplearn.core.errors import InputError
from hoplearn.core.notes import note
from hoplearn.core.wording import examples
from hoplearn.evaluation.targets import Classes, Multilabel, encode_label_sets, encode_labels
from hoplearn.graph.graph import Graph
from hoplearn.graph.ids import as_ids, indexed_by_id, locate

#: Classes by id, a table of flags with a column per class, or the name of a node attribute.
LabelsLike: TypeAlias = pd.Series | pd.DataFrame | dict | str


def locate_labels(labels: LabelsLike, nodes: pd.Index, graph: Graph | None) -> pd.Series:
    """Return each label that is not blank, indexed by its node's position in `nodes`."""
    if isinstance(labels, str):
        if graph is None or labels not in graph.node_data:
            raise InputError(f"{labels!r} is not a node attribute of the graph.{list_attributes(graph)}")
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


def encode_node_labels(located: pd.Series, trained: Classes | None = None) -> Classes:
    """Number the result of `locate_labels` by rising position, with a `trained` model's classes first."""
    rows, places = np.unique(located.index, return_inverse=True)
    known = None if trained is None else trained.classes
    if len(rows) == len(located) and not isinstance(trained, Multilabel):
        return encode_labels(located.sort_index().to_numpy(), len(rows), known)
    if trained is not None and not isinstance(trained, Multilabel):
        raise InputError("These labels give a node several classes, and the model predicts one.")
    return encode_label_sets(places, located.to_numpy(), len(rows), known)


def list_attributes(graph: Graph | None) -> str:
    """Return a sentence for the end of an error message, if the nodes have attributes."""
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
