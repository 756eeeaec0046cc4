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
from hoplearn.gcn.nodes import sides
from hoplearn.gcn.nodes.dataset import LabelledNodes, case_keys
from hoplearn.gcn.nodes.labels import LabelsLike, list_labels, locate_labels
from hoplearn.gcn.nodes.leaks import leaking_columns, leaking_features
from hoplearn.gcn.nodes.snapshots import snapshot_columns
from hoplearn.gcn.nodes.subjects import label_column, labelled_kind, without_labels
from hoplearn.gcn.relational.graph import RelationalGraph, timing_of
from hoplearn.graph.conversion import as_graph
from hoplearn.graph.graph import Graph
from hoplearn.graph.ids import indexed_by_id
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
        if isinstance(self.graph, dict) and all(isinstance(one, pd.DataFrame) for one in self.graph.values()):
            return self._in_database(Database(self.graph), target, keep_copies)
        given = as_graph(self.graph)
        other = sides.unlabelled_kind(given, list_labels(self.labels, given, given.nodes).index, self.table)
        given = with_isolated_nodes(sides.with_marked_kind(given, other), self.features)
        data = self._labelled(sides.not_answering_for(AttributedGraph.join(given), other), given, target)
        if (features := self.features) is None:
            return data
        if other is not None and isinstance(features, pd.DataFrame):  # The other kind has blanks.
            blanks = pd.DataFrame(index=data.graph.nodes.delete(data.graph.positions))
            features = pd.concat([indexed_by_id(features, given.nodes), blanks])
        table, rows = match_features(data.graph.nodes, given, features)
        table = plain_table(table) if isinstance(table, pd.DataFrame) else table
        copies = [] if keep_copies else leaking_features(data, table, rows[data.rows])
        return replace(data, graph=data.graph.with_features(table, rows, copies))

    def for_scoring(self, known: LabelledNodes) -> LabelledNodes:
        """Join the labels to a model's graph, or to another. A node that only shares an id is new."""
        given, plain = replace(self, validation=None), None
        if isinstance(known.graph, RelationalGraph):
            if isinstance(self.labels, str) and isinstance(self.graph, Database):
                found = label_column(self.graph, self.labels, known.graph.kind)
                given = replace(given, labels=found.added_to(known.graph.database, self.graph).labels)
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
            found = label_column(database, labels, kind)
            kind, labels = found.kind, found.labels
        labels = pd.Series(labels) if isinstance(labels, dict) else labels  # Pairs become (id, time).
        labels = list_labels(labels, None, database.ids(kind) if kind in database.kinds else pd.Index([]))
        kind = kind or labelled_kind(database, labels.index)
        check_choice("table", kind, database.kinds)
        database = without_labels(database, kind, labels.name)
        if (timing := timing_of(database, kind, labels.index)) == "own":
            note(f"Each row of {kind} is an event, so it is predicted at its own time, without later rows.")
        elif timing == "given":
            note("The labels have times, so each is predicted from the rows before its time.")
        bare = RelationalGraph.unencoded(database, kind, timing)
        data = replace(self, labels=labels)._labelled(bare, None, target)
        if not keep_copies:
            leaks = leaking_columns(data, bare)
            if data.times is not None:
                for name, columns in snapshot_columns(database, data.times.min()).items():
                    leaks[name] |= columns
            bare = replace(bare, database=database.without({name: leaks[name] for name in database.tables}))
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
    if isinstance(fitted, RelationalGraph) or (graph is None and features is None):
        return fitted.changed(graph, features)
    if (other := sides.marked_kind(fitted)) is not None:
        whole = replace(fitted, positions=np.arange(len(fitted.nodes)))
        graph = None if graph is None else sides.with_marked_kind(as_graph(graph), other)
        return sides.not_answering_for(changed_graph(whole, graph, features), other)
    if fitted.encoder is None or features is None:
        return fitted.changed(graph, features)
    given = fitted.as_given() if graph is None else as_graph(graph)
    larger = with_isolated_nodes(given, features, fitted.nodes)
    return fitted.changed(None if graph is None and larger is given else larger, features)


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
