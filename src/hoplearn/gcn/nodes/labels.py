"""Node labels in each of their forms, joined to a graph by id or by id and time."""

from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from hoplearn.core.errors import InputError
from hoplearn.core.notes import note
from hoplearn.core.wording import count, examples
from hoplearn.evaluation.targets import (
    Classes,
    Multilabel,
    Numbers,
    Targets,
    encode_label_sets,
    encode_labels,
    encode_numbers,
)
from hoplearn.gcn.attributed import AttributedGraph, Cases
from hoplearn.graph.graph import Graph
from hoplearn.graph.ids import as_ids, indexed_by_id

#: Labels by id or by (id, time), a table of flags with a column per class, or the name of a column.
LabelsLike: TypeAlias = pd.Series | pd.DataFrame | dict | str


class Located(NamedTuple):
    """Distinct `cases` in order of time and row, their `targets`, and which of them are for `validation`."""

    cases: Cases
    targets: Targets
    validation: np.ndarray


def list_labels(labels: LabelsLike, graph: Graph | None, nodes: pd.Index) -> pd.Series:
    """Return one row for each id and label, without blanks."""
    if isinstance(labels, str):
        if graph is None or labels not in graph.node_data:
            raise InputError(f"{labels!r} is not a node attribute of the graph.{list_attributes(graph)}")
        labels = graph.node_data[labels]
    if isinstance(labels, pd.DataFrame) and (labels := indexed_by_id(labels, nodes)).shape[1] == 1:
        labels = labels.iloc[:, 0]
    if isinstance(labels, pd.DataFrame) and labels.fillna(0).isin([0, 1]).to_numpy().all():
        rows, columns = np.nonzero(labels.fillna(0).to_numpy())
        labels = pd.Series(labels.columns[columns], index=labels.index[rows])
    if isinstance(labels, dict):
        labels = pd.Series(list(labels.values()), index=as_ids(labels))
    if not isinstance(labels, pd.Series):
        raise InputError(
            "Labels must be a Series or dict by node id, or a DataFrame of 0 and 1 with a column per class; "
            f"this {type(labels).__name__} is none of them. Use pandas.Series(labels, index=graph.nodes), "
            "or table.set_index([id, time])[label]."
        )
    if labels.dtype == object:
        labels = labels.map(lambda cell: list(cell) if isinstance(cell, frozenset) else cell).explode()
    labels = labels.dropna()
    labels = pd.Series(labels.to_numpy(), labels.index, name=labels.name).infer_objects()
    if labels.dtype.kind == "f" and (labels % 1 == 0).all() and (labels.abs() < 2**53).all():
        return labels.astype(np.int64)  # Blanks turn whole numbers into floats.
    return labels[labels != ""]


def locate_labels(
    graph: AttributedGraph, labels: pd.Series, validation: pd.Series | None, like: Targets | type[Targets]
) -> Located:
    """Join listed labels to a graph. They become targets `like` a trained model's, or of this type."""
    table = _matched(graph, labels).assign(validation=False)
    if validation is not None:
        table = pd.concat([table, _matched(graph, validation).assign(validation=True)])
        table = table[table["validation"] == table.groupby(["time", "row"])["validation"].transform("max")]
    table = table.drop_duplicates().sort_values(["time", "row"], kind="stable")
    are_numbers = like is Numbers or isinstance(like, Numbers)
    if are_numbers:
        table = _as_numbers(table, graph.nodes)
    first = ~table.duplicated(["time", "row"]).to_numpy()
    if are_numbers:
        targets: Targets = Numbers(table[["label"]].to_numpy())
    else:
        targets = _as_classes(table["label"], first.cumsum() - 1, like if isinstance(like, Classes) else None)
    has_times = graph.locate(labels.index[:0]).times is not None
    cases = Cases(table["row"].to_numpy(), table["time"].to_numpy() if has_times else None)
    return Located(cases.take(first), targets, table["validation"].to_numpy()[first])


def list_attributes(graph: Graph | None) -> str:
    """Return a sentence for the end of an error message, if the nodes have attributes."""
    if graph is None or graph.node_data.columns.empty:
        return ""
    return f" The graph's nodes have {examples(graph.node_data.columns, 10)}."


def _matched(graph: AttributedGraph, labels: pd.Series) -> pd.DataFrame:
    (rows, times), ids, nodes = graph.locate(labels.index), labels.index, graph.nodes
    ids = as_ids(ids) if times is None else ids.get_level_values(0)
    if (rows < 0).all():
        found = f"the labels' ids look like {examples(ids[:3])}" if len(ids) else "all are blank"
        raise InputError(
            f"No labelled node is in the graph: {found}, and the graph's ids look like {examples(nodes[:3])}."
        )
    if len(strangers := ids[rows < 0].unique().astype(str).sort_values()):
        note(
            f"Left out {len(strangers):,} of {ids.nunique():,} labelled ids, which match no node: "
            f"{examples(strangers[:3])}. The graph's ids look like {examples(nodes[:3])}."
        )
    table = pd.DataFrame({"time": 0 if times is None else times, "row": rows, "label": labels.to_numpy()})
    return table[rows >= 0]


def _as_numbers(table: pd.DataFrame, nodes: pd.Index) -> pd.DataFrame:
    if len(several := nodes[table["row"][table.duplicated(["time", "row"])]].unique()):
        raise InputError(
            f"Several values are given for {count(len(several), 'id')}: {examples(several)}. Keep one."
        )
    return table.assign(label=encode_numbers(table["label"], nodes[table["row"]])).dropna()


def _as_classes(labels: pd.Series, places: np.ndarray, trained: Classes | None) -> Classes:
    """Number the labels of the cases at these `places`, with a `trained` model's classes first."""
    known, size = None if trained is None else trained.classes, places[-1] + 1
    if size == len(labels) and not isinstance(trained, Multilabel):
        return encode_labels(labels.to_numpy(), size, known)
    if trained is not None and not isinstance(trained, Multilabel):
        raise InputError("These labels give a node several classes, and the model predicts one.")
    return encode_label_sets(places, labels.to_numpy(), size, known)
