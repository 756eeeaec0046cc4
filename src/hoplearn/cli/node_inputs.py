"""The options that give a node model its graph or database, features and labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from os.path import isfile, lexists, realpath
from typing import TYPE_CHECKING, Literal

import hoplearn as hl
from hoplearn.cli.node_features import NodeFeatures
from hoplearn.cli.options import Column
from hoplearn.core.errors import InputError, check_choice

if TYPE_CHECKING:
    import pandas as pd

    from hoplearn.evaluation.features import FeaturesLike
    from hoplearn.gcn.nodes.model import NodeModel
    from hoplearn.gcn.relational.graph import RelationalGraph
    from hoplearn.io.labels import Labels

MinusOne = Literal["class", "unlabelled"] | None


def database_of(model: "NodeModel") -> "RelationalGraph | None":
    """Return a fitted model's graph, if it is that of a database."""
    from hoplearn.gcn.relational.graph import RelationalGraph

    return model.graph_ if isinstance(model.graph_, RelationalGraph) else None


class NodeInputs(NodeFeatures):
    """The graph or database of a saved model, and the features of its nodes."""

    def read_graph(
        self, path: str, model: "NodeModel", beside: str | None, side: bool = False
    ) -> "hl.Graph | hl.Database":
        """Read a graph or a database, whichever a model was trained on. The file `beside` it is no table."""
        from hoplearn.gcn.nodes.sides import marked_kind

        if (known := database_of(model)) is None:
            # A few further rows need not show that they are of two kinds.
            reading = replace(self.reading, two_mode=True) if marked_kind(model.graph_) else self.reading
            return reading.graph(path, side, columns=model.columns_)
        options = self.reading.side_options() if side else self.reading.options()
        return hl.read_database(path, like=known.database, leave_out=[beside] if beside else [], **options)

    def read_features(
        self, graph: "hl.Graph | hl.Database | None", model: "NodeModel | None", answers: Sequence[str] = ()
    ) -> "FeaturesLike | None":
        """Return what ``--features`` or ``--attribute`` names, without the columns that hold `answers`."""
        if isinstance(graph, hl.Graph) or (graph is None and (model is None or not database_of(model))):
            return self.node_features(graph, None if model is None else model.graph_, answers)
        if self.features or self.attribute:
            raise InputError(
                "A database holds its own features. Put the table in it, and leave out --features."
            )
        return None


@dataclass(kw_only=True)
class NodeLabels(NodeInputs):
    """
    Parameters
    ----------
    node
        The column of ids in the table of labels.
    label
        The column of labels. For training, it may be in --features. In a database, write TABLE.COLUMN.
    split
        The column or attribute that marks each node as train, validation or test.
    budget
        For a rare class: the fraction of the nodes that can be reviewed. Precision and recall are
        measured on that many nodes with the highest risk.
    """

    node: Column = None
    label: Column = None
    split: Column = None
    budget: float = 0.05

    def task_settings(self) -> dict[str, object]:
        return {"budget": self.budget}

    def read_labels(
        self,
        source: str | None,
        graph: "hl.Graph | None",
        model: "NodeModel | None",
        numbers: bool | None,
        minus_one: MinusOne,
    ) -> "Labels":
        """Read the labels of a plain graph, from a file or from its attributes."""
        from hoplearn.gcn.nodes.labels import list_attributes

        offer = list_attributes(graph)
        if source is None:
            raise InputError(f"Give --labels: a table of ids and classes, or a node attribute.{offer}")
        table: str | pd.DataFrame = source
        # Unlike these functions, Path raises on a long name.
        if graph is not None and source in graph.node_data and not isfile(source):  # noqa: PTH113
            columns = dict.fromkeys([source, self.split or "split"])
            table = graph.node_data.filter(columns).reset_index(names="node id")
        elif offer and source.isidentifier() and source != "cora" and not lexists(source):
            raise InputError(f"--labels {source!r} is neither a file nor a node attribute.{offer}")
        nodes = graph.nodes if graph is not None else None if model is None else model.nodes_
        kinds = None if graph is None else graph.kinds
        labels = hl.read_labels(
            table,
            nodes if kinds is None else kinds.nodes.append(kinds.ids).unique(),
            node=self.node,
            label=self.label if isinstance(table, str) else source,
            split=self.split,
            numbers=numbers,
            minus_one=minus_one,
            columns=None if model is None else model.columns_,
            uses_rest=self.holds_features(source),
            **(self.reading.options() if graph is None else self.reading.side_options()),
        )
        [title] = labels.roles.get("node", [None])  # It may tell which of two kinds the ids are.
        return replace(labels, classes=labels.classes.rename_axis(title))

    def read_database_labels(
        self,
        source: str | None,
        database: "hl.Database",
        kind: str | None,
        model: "NodeModel | None",
        numbers: bool | None,
        minus_one: MinusOne,
    ) -> "tuple[str | None, Labels]":
        """Return the kind of node, if it is known, and its labels from a file or from a column."""
        from hoplearn.gcn.nodes.subjects import label_column

        remembered, known = ({}, None) if model is None else (model.columns_, database_of(model))
        is_timeless = self.reading.time == "none" or (known is not None and known.timing != "given")
        read = partial(
            hl.read_labels, split=self.split, numbers=numbers, minus_one=minus_one, columns=remembered
        )
        names_column = source is None or "." not in source or source.partition(".")[0] in database.tables
        if names_column and not (source and lexists(source)):
            if (name := source or self.label or next(iter(remembered.get("label", ())), None)) is None:
                raise InputError("Give --label TABLE.COLUMN, or --labels with a table of ids and labels.")
            found = label_column(database, name, kind)
            if known is not None and database is not known.database:
                found = found.added_to(known.database, database)
            table = found.rows.filter(dict.fromkeys([found.column, self.split or "split"])).reset_index()
            table.attrs["name"], (node, *times) = found.table, found.rows.index.names
            time = times[0] if times and not is_timeless else False
            labels = read(table, node=node, label=found.column, time=time)
            return found.kind, replace(labels, classes=labels.classes.rename(str(found)))
        if kind is not None:
            check_choice("--table", kind, database.kinds)
        time = False if is_timeless else self.reading.time
        return kind, read(
            source, database, node=self.node, label=self.label, time=time, **self.reading.side_options()
        )

    def holds_features(self, source: str | None) -> bool:
        """Tell whether a file of labels is also that of the features."""
        return bool(source and self.features and realpath(source) == realpath(self.features))
