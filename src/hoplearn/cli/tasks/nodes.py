"""The commands' arguments for the classes, risks and numbers of nodes."""

from collections.abc import Sequence
from contextvars import Context
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property, partial
from os.path import isfile, lexists
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

import hoplearn as hl
from hoplearn.cli import commands
from hoplearn.cli.commands import Answers
from hoplearn.cli.help import Scope
from hoplearn.cli.node_inputs import MinusOne, NodeInputs, NodeLabels, database_of
from hoplearn.cli.options import OWN_CHOICES, File, Input, Setting
from hoplearn.cli.printing import chart
from hoplearn.cli.settings import configure
from hoplearn.core.errors import InputError
from hoplearn.core.notes import collect_notes, note

if TYPE_CHECKING:
    import pandas as pd

    from hoplearn.gcn.nodes.dataset import LabelledNodes
    from hoplearn.gcn.nodes.model import NodeModel
    from hoplearn.gcn.nodes.task import NodeTask
    from hoplearn.gcn.relational.graph import RelationalGraph
    from hoplearn.io.labels import Labels

_USUAL_REASONS = 1000
_Model = Literal["stack", "appnp", "h2gcn", "residual", "trees", "gcn", "blend", "smoothed", "separate"]


@dataclass
class Train(NodeLabels, commands.Train):
    """Predict a class, a risk or a number for the nodes of a graph, or the rows of linked tables.

    Parameters
    ----------
    graph
        A graph file, "-" for standard input, or a name such as karate. Or a database: a folder of tables, a
        workbook or a SQLite file.
    labels
        A table of ids and labels, or the name of a node attribute. A blank label means unlabelled. For a
        database, --label TABLE.COLUMN is enough. If the labels have times, --time names that column.
    table
        The table, or the kind of node, that the labels belong to. Default: the one that has their ids.
    database
        Read an edge list as a database, to use all its columns, its times and any negative weights.
    leave_out
        A column or a whole table of a database that the model must not use. May be repeated.
    labels_as
        Whether the labels are classes or numbers. Default: detected from their values.
    minus_one
        What the label -1 means. Default: unlabelled, if the other classes are 0, 1, 2 and so on.
    model
        stack (the default) combines graph networks and boosted trees. appnp, h2gcn, residual and trees
        train one of those alone. gcn is a plain two-layer GCN.
    epochs
        The max number of epochs for each network.
    batch_size
        Train on mini-batches of this many nodes, with neighbour sampling. Default: only for a large graph.
    """

    name = "nodes"
    graph: Input
    _: KW_ONLY
    labels: File = None
    table: str | None = None
    database: bool = False
    leave_out: Annotated[list[str] | None, Parameter(metavar="TABLE.COLUMN")] = None
    labels_as: Annotated[Literal["classes", "numbers"] | None, Parameter(name="--as")] = None
    minus_one: MinusOne = None
    model: Annotated[Setting[_Model], OWN_CHOICES] = "blend"
    epochs: Setting[int | None] = None
    batch_size: Setting[int | None] = None

    def estimator(self) -> "NodeModel":
        are_numbers = self._labels[1].classes.dtype.kind == "f"
        model = hl.NodeRegressor(self.model) if are_numbers else hl.NodeClassifier(self.model)
        return configure(model, self.options, epochs=self.epochs, batch_size=self.batch_size)

    def read(self, model: "NodeModel", task: "NodeTask") -> "LabelledNodes":
        graph, (table, labels) = self._graph, self._labels
        answers = [*labels.columns, *labels.roles.get("split", ())]  # These must not be features.
        if self.features is not None and not self.holds_features(self._label_source):
            # In another table, a number names another column.
            answers = [*(name for name in answers if not name.isdecimal()), "class"]
        features = self.read_features(graph, None, answers)
        data = task.dataset(model, graph, labels.classes, features, split=labels.split, table=table)
        edge_columns = graph.columns if isinstance(graph, hl.Graph) else {}
        return replace(data, columns={**edge_columns, **labels.roles})

    @classmethod
    def scope(cls, arguments: Sequence[str]) -> Scope:
        return replace(super().scope(arguments), first=dict.fromkeys(["--labels", "--features"], ""))

    @cached_property
    def _graph(self) -> "hl.Graph | hl.Database":
        from hoplearn.gcn.nodes.subjects import label_column
        from hoplearn.io.database.files import is_database, is_table_file

        column = None if self.labels or self.features or lexists(self.label or "") else self.label
        holds_labels = column is not None and isfile(self.graph) and is_table_file(Path(self.graph))  # noqa: PTH113
        if not (self.database or holds_labels or (self.reading.sheet is None and is_database(self.graph))):
            return self._plain_graph()
        beside, keep = [self.labels] if self.labels else [], (column or "").split(".")[:-1]
        database = hl.read_database(self.graph, leave_out=beside, keep=keep, **self.reading.options())
        for name in self.leave_out or ():
            if name in database.tables:
                unwanted = {name: database.tables[name].columns.difference([database.keys.get(name)])}
            else:
                unwanted = {(found := label_column(database, name)).table: [found.column]}
            database = database.without(unwanted)
        return database

    def _plain_graph(self) -> "hl.Graph":
        """Read a graph, and say how to use what it cannot hold."""
        if self.leave_out:
            raise InputError("--leave-out names columns of a database, and this is a plain graph.")
        with collect_notes() as notes:
            try:
                graph = self.reading.graph(self.graph)
            except InputError as error:
                if "not negative" not in str(error):
                    raise
                raise InputError(f"{error} To use negative weights, pass --database.") from None
        if "time" in graph.columns or any(one.startswith(f"{self.graph}: columns not used") for one in notes):
            note("To learn from all the columns of the edges, pass --database.")
        return graph

    @cached_property
    def _labels(self) -> "tuple[str | None, Labels]":
        numbers = None if self.labels_as is None else self.labels_as == "numbers"
        if isinstance(self._graph, hl.Graph):
            labels = self.read_labels(self._label_source, self._graph, None, numbers, self.minus_one)
            return self.table, labels
        return self.read_database_labels(self.labels, self._graph, self.table, None, numbers, self.minus_one)

    @property
    def _label_source(self) -> str | None:
        """The file or attribute that has the labels. ``--label`` alone may name a column of the features."""
        from hoplearn.io.database.files import is_table_file

        if self.labels or not (self.label and self.features and is_table_file(Path(self.features))):
            return self.labels or self.label
        is_attribute = isinstance(self._graph, hl.Graph) and self.label in self._graph.node_data
        return self.label if is_attribute or lexists(self.label) else self.features


@dataclass
class Evaluate(NodeLabels, commands.Evaluate):
    """Score a node model and its baselines on labels that it has not seen.

    Parameters
    ----------
    labels
        A table of ids and labels, an attribute of --graph, or a newer database that has the model's column of
        labels. If a test part is marked, only that is scored. With no input, the scores from training are
        shown.
    graph
        A changed or larger graph, further edges, or further rows of the database.
    """

    name = "nodes"
    labels: Input | None = None
    _: KW_ONLY
    graph: File = None

    def read(self, model: "NodeModel", task: "NodeTask") -> "LabelledNodes | None":
        known, source, path = database_of(model), self.labels, self.graph
        if source is None and (known is None or path is None):
            return None
        if known is not None and path is None and source is not None and _holds_rows(source, known):
            source, path = None, source
        graph = None if path is None else self.read_graph(path, model, beside=source, side=True)
        numbers = isinstance(model, hl.NodeRegressor)
        minus_one: MinusOne = "class" if "-1" in map(str, getattr(model, "classes_", ())) else "unlabelled"
        if known is None:
            assert not isinstance(graph, hl.Database)
            labels = self.read_labels(source, graph, model, numbers=numbers, minus_one=minus_one)
        else:
            tables = graph if source is None and isinstance(graph, hl.Database) else known.database
            _, labels = self.read_database_labels(source, tables, known.kind, model, numbers, minus_one)
        features = self.read_features(graph, model)
        return task.dataset(model, graph, labels.classes, features, split=labels.split)


def _holds_rows(path: str, known: "RelationalGraph") -> bool:
    """Tell a newer database, or further rows of the model's own table, from a table of labels."""
    from hoplearn.graph.names import key
    from hoplearn.io.database.files import is_database
    from hoplearn.io.tables import read_table

    if is_database(path):
        return True
    needed = {*map(key, known.database.tables.get(known.kind, ()))}
    if len(needed) < 2 or not isfile(path):  # noqa: PTH113
        return False
    return needed <= {*map(key, Context().run(read_table, path, needed, assume_header=True).names)}


@dataclass
class Predict(NodeInputs, commands.Predict):
    """Predict a class and its probability, or a number and its interval, for each unlabelled node.

    With a rare class, the riskiest nodes come first. Only new or changed nodes need --features.

    Parameters
    ----------
    graph
        A changed or larger graph, further edges, or further rows of the database. The nodes in it are
        predicted. Default: the graph that the model was trained on.
    nodes
        A file of the ids to predict. If the training labels had times, this file may have times too.
    every_node
        Predict the labelled nodes too.
    probabilities
        Add a column with the probability of each class.
    reasons
        Explain the first N predictions. Default: 1,000 for a rare class or a database, and otherwise 0.
    """

    graph: Input | None = None
    _: KW_ONLY
    nodes: File = None
    every_node: Annotated[bool, Parameter(name="--all")] = False
    probabilities: bool = False
    reasons: int | None = None

    def answer(self, model: "hl.NodeClassifier | hl.NodeRegressor") -> Answers:
        if self.probabilities and not isinstance(model, hl.NodeClassifier):
            raise InputError("--probabilities does not apply to a model of numbers. Leave it out.")
        graph = None if self.graph is None else self.read_graph(self.graph, model, beside=self.nodes)
        ids = None if self.nodes is None else self._ids(self.nodes, graph, model)
        is_queue = getattr(model, "common_", None) is not None
        usual = _USUAL_REASONS if is_queue or database_of(model) else 0
        settings = {"every_class": self.probabilities} if isinstance(model, hl.NodeClassifier) else {}
        features = self.read_features(graph, model)
        predict = partial(model.predictions, ids, graph, features, **settings)
        reasons = usual if self.reasons is None else self.reasons
        rows = predict(labelled=self.every_node or ids is not None, reasons=reasons)
        if rows.empty and ids is None:
            note("Every node already has a label, so all nodes are predicted.")
            rows = predict(reasons=reasons)
        known = database_of(model)
        if known is not None and known.kind in known.database.tables.keys() - known.database.keys.keys():
            note(f"{known.kind} has no key, so its ids are row numbers from 0. New rows come last.")
        if 0 < reasons < rows["id"].nunique():
            note(f"Only the first {reasons:,} nodes have reasons. Change that number with --reasons.")
        if is_queue and len(rows):
            return Answers(rows, chart("neighbourhood:queue_chart", model, rows, graph, features))
        drawing = "classification:predictions_chart" if "class" in rows else "regression:values_chart"
        return Answers(rows, chart(drawing, rows))

    def _ids(self, path: str, graph: "hl.Graph | hl.Database | None", model: "NodeModel") -> "pd.Index":
        from hoplearn.io.id_columns import read_ids
        from hoplearn.io.labels import ids_with_times, node_columns, read_node_table, usual_columns

        known = graph.nodes if isinstance(graph, hl.Graph) else model.nodes_
        options = self.reading.side_options()
        if (tables := database_of(model)) is None or tables.timing != "given":
            return read_ids(path, known, **options)
        columns = usual_columns(tables.database, model.columns_)
        table, time = read_node_table(path, known, {}, columns, **options), self.reading.time
        given = {} if time == "none" else {"time": time}
        return ids_with_times(node_columns(table, known, given, columns, with_time=time != "none"))
