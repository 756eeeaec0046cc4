"""From a user's graph or database, labels, features and split to labelled nodes."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from hoplearn.core.errors import InputError, check_choice
from hoplearn.core.notes import note
from hoplearn.core.wording import examples
from hoplearn.evaluation.columns import plain_table
from hoplearn.evaluation.dataset import as_marks
from hoplearn.evaluation.features import FeaturesLike
from hoplearn.evaluation.keys import combine
from hoplearn.evaluation.targets import Targets
from hoplearn.gcn.attributed import AttributedGraph, Cases
from hoplearn.gcn.matching import match_features, with_isolated_nodes
from hoplearn.gcn.nodes.dataset import LabelledNodes, case_keys
from hoplearn.gcn.nodes.labels import LabelsLike, list_labels, locate_labels
from hoplearn.gcn.nodes.leaks import leaking_columns, leaking_features
from hoplearn.gcn.relational.graph import RelationalGraph, timing_of
from hoplearn.graph.graph import Graph, as_graph
from hoplearn.graph.ids import locate
from hoplearn.io.database import Database


@dataclass(frozen=True)
class Given:
    """The arguments of a node model's ``fit``, and a split by id."""

    graph: object
    labels: LabelsLike
    features: FeaturesLike | None = None
    validation: LabelsLike | None = None
    table: str | None = None
    split: pd.Series | dict | None = None

    def for_training(self, target: type[Targets], keep_copies: bool = False) -> LabelledNodes:
        """Join the labels to the graph, without the features that give them away."""
        if isinstance(self.graph, Database):
            return self._in_database(self.graph, target, keep_copies)
        if self.table is not None:
            raise InputError("table names a kind of node in a Database, and this is a plain graph.")
        given = with_isolated_nodes(as_graph(self.graph), self.features)
        data = self._labelled(AttributedGraph.join(given), given, target)
        if self.features is None:
            return data
        table, rows = match_features(data.graph.nodes, given, self.features)
        table = plain_table(table) if isinstance(table, pd.DataFrame) else table
        copies = [] if keep_copies else leaking_features(data, table, rows[data.rows])
        return replace(data, graph=data.graph.with_features(table, rows, copies))

    def for_scoring(self, known: LabelledNodes) -> LabelledNodes:
        """Join the labels to a model's graph, or to another. A node that only shares an id is new."""
        given, plain = replace(self, validation=None), None
        if isinstance(known.graph, RelationalGraph):
            if isinstance(self.labels, str) and isinstance(self.graph, Database):
                given = replace(given, labels=column_by_id(self.graph, self.labels, known.graph.kind)[1])
        elif self.graph is not None:
            plain = as_graph(self.graph)
        graph = changed_graph(known.graph, self.graph if plain is None else plain, self.features)
        data = given._labelled(graph, plain, known.targets)
        same = np.isin(data.rows, known.graph.find_in(graph))
        return replace(data, node_keys=np.where(same, data.keys(), combine(data.keys())))

    def _in_database(self, database: Database, target: type[Targets], keep_copies: bool) -> LabelledNodes:
        if self.features is not None:
            raise InputError("A database holds its own features. Add these columns to their table.")
        kind, labels = self.table, self.labels
        if isinstance(labels, str):
            kind, labels = column_by_id(database, labels, kind)
        labels = list_labels(labels, None, database.ids(kind) if kind in database.kinds else pd.Index([]))
        check_choice("table", kind := kind or _labelled_kind(database, labels.index), database.kinds)
        is_column = labels.name in database.columns(kind) and labels.name != database.times.get(kind)
        if is_column and not isinstance(labels.index, pd.MultiIndex):
            note(f"The labels are named for {kind}.{labels.name}, so that column is not a feature.")
            database = database.without({kind: [str(labels.name)]})
        if (timing := timing_of(database, kind, labels.index)) == "own":
            note(f"Each row of {kind} is an event, so it is judged at its own time, without later rows.")
        bare = RelationalGraph.unencoded(database, kind, timing)
        data = replace(self, labels=labels)._labelled(bare, None, target)
        if not keep_copies:
            bare = replace(bare, database=database.without(leaking_columns(data, database, kind)))
        learned = np.delete(np.arange(len(data)), data.marked("test"))
        limit = np.inf if data.times is None else data.times[learned].max(initial=-np.inf)
        return replace(data, graph=bare.encoded(limit))

    def _labelled(
        self, graph: AttributedGraph, plain: Graph | None, like: Targets | type[Targets]
    ) -> LabelledNodes:
        labels = list_labels(self.labels, plain, graph.nodes)
        checked = None if self.validation is None else list_labels(self.validation, plain, graph.nodes)
        cases, targets, validation = locate_labels(graph, labels, checked, like)
        marks = _marks(self.split, graph, cases)
        if checked is not None:
            marks = np.where(validation, "validation", "train" if marks is None else marks)
        return LabelledNodes(graph, cases.rows, targets, cases.times, case_keys(graph, cases), marks=marks)


def changed_graph(fitted: AttributedGraph, graph: object, features: FeaturesLike | None) -> AttributedGraph:
    """Return a model's graph with other edges or features. New ids among the features are nodes too."""
    if isinstance(fitted, RelationalGraph) or fitted.encoder is None or features is None:
        return fitted.changed(graph, features)
    given = fitted.as_given() if graph is None else as_graph(graph)
    larger = with_isolated_nodes(given, features, fitted.nodes)
    return fitted.changed(None if graph is None and larger is given else larger, features)


def column_by_id(database: Database, name: str, table: str | None = None) -> tuple[str, pd.Series]:
    """Return the table and the values of ``"table.column"``, or of a column that only one table has."""
    columns = {
        (kind, str(column)): f"{kind}.{column}"
        for kind in database.tables
        for column in database.columns(kind)
    }
    found = [
        pair
        for pair, full in columns.items()
        if name.casefold() in (full.casefold(), pair[1].casefold()) and table in (None, pair[0])
    ]
    if len(found) != 1:
        choices = examples([columns[pair] for pair in found or columns], 12)
        raise InputError(
            f"{name!r} is {'in several tables' if found else 'no column of labels'}. Choose from {choices}."
        )
    ((kind, column),) = found
    return kind, database.columns(kind)[column].set_axis(database.ids(kind))


def _labelled_kind(database: Database, index: pd.Index) -> str:
    """Return the kind that the ids are named for, or else the only one that holds most of them."""
    ids = index.get_level_values(0).unique()
    with_ids = [kind for kind in database.kinds if kind in database.keys or kind not in database.tables]
    holding = [kind for kind in with_ids if (locate(database.ids(kind), ids) >= 0).mean() > 0.5]
    names = {kind: {kind, database.keys.get(kind, kind)} for kind in holding}
    named = [kind for kind in holding if str(ids.name).casefold() in map(str.casefold, names[kind])]
    if len(found := named or holding) != 1:
        cause = f"may be those of {examples(found)}" if found else f"({examples(ids[:3])}) are in no table"
        raise InputError(f"The labels' ids {cause}. Name the kind of node with table= (--table).")
    return found[0]


def _marks(split: pd.Series | dict | None, graph: AttributedGraph, cases: Cases) -> np.ndarray | None:
    if split is None:
        return None
    if not isinstance(split, pd.Series | dict):
        raise InputError("The split must be a Series or dict by node id: train, validation, test or none.")
    parts = pd.Series(split, dtype=object).fillna("none")
    if not parts.index.is_unique:
        raise InputError(f"The split has several rows for {examples(parts.index[parts.index.duplicated()])}.")
    marked = graph.locate(parts.index)
    by_time = isinstance(parts.index, pd.MultiIndex) and cases.times is not None
    keys, wanted = (
        combine(one.rows, np.asarray(one.times).view(np.uint64) if by_time else 0) for one in (marked, cases)
    )
    found = pd.Series(parts.to_numpy(str), keys)[marked.rows >= 0].groupby(level=0).first().reindex(wanted)
    if found.isna().all():
        raise InputError(f"The split's ids, such as {examples(parts.index[:3])}, match no labelled node.")
    return as_marks(found.fillna("none").to_numpy(str), len(wanted))
