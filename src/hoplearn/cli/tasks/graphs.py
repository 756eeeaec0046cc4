"""The commands' arguments for whole graphs."""

from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

import hoplearn as hl
from hoplearn.cli import commands
from hoplearn.cli.commands import Answers
from hoplearn.cli.options import OWN_CHOICES, Column, Setting
from hoplearn.cli.printing import chart
from hoplearn.cli.reading import Reading
from hoplearn.cli.settings import configure
from hoplearn.core.errors import InputError

if TYPE_CHECKING:
    from hoplearn.gcn.graphs.dataset import LabelledGraphs
    from hoplearn.gcn.graphs.task import GraphEstimator, GraphTask
    from hoplearn.io.folders import GraphSet, LabelsAs
    from hoplearn.io.schema import Names


@dataclass(kw_only=True)
class _Labelled:
    """
    Parameters
    ----------
    file
        The column of labels.csv that names the graphs' files.
    label
        The column of classes or numbers in labels.csv, or a column number in NAME_graph_attributes.txt.
    split
        The column that marks each graph as train, validation or test.
    budget
        For a rare class: the fraction of the graphs that can be reviewed. Precision and recall are
        measured on that many graphs with the highest risk.
    """

    file: Column = None
    label: Column = None
    split: Column = None
    budget: float = 0.05
    reading: Reading = field(default_factory=Reading)

    def _read(self, folder: Path, labels_as: "LabelsAs", known: "Names") -> "GraphSet":
        from hoplearn.io.graphs import read_graph_set

        columns = {"file": self.file, "label": self.label, "split": self.split}
        found = read_graph_set(
            folder, **columns, labels_as=labels_as, columns=known, **self.reading.options()
        )
        if found.classes is None:
            raise InputError(
                "the graphs have no labels. Add labels.csv, a subfolder for each class, "
                "NAME_graph_labels.txt or NAME_graph_attributes.txt.",
                file=folder,
            )
        if found.classes.ndim == 2:
            message = f"each graph has {found.classes.shape[1]} numbers. Choose one, such as --label 1."
            raise InputError(message, file=folder)
        return found


@dataclass
class Train(_Labelled, commands.Train):
    """Predict a class or a number for whole graphs.

    Parameters
    ----------
    folder
        A folder of graphs: in the TU format, or as graph files with a labels.csv, or with one subfolder
        per class. It may be divided into the subfolders train and test.
    labels_as
        Whether the labels are classes or numbers. Default: detected from the files and their values.
    folds
        Score by cross-validation with this many folds. Default: hold out 20% once.
    model
        stack (the default) combines GraphSAGE and kernel regression. graphsage is the network alone.
        gcn is a plain GCN.
    epochs
        The max number of epochs.
    """

    name = "graphs"
    unused = ""
    folder: Path
    _: KW_ONLY
    labels_as: Annotated[Literal["classes", "numbers"] | None, Parameter(name="--as")] = None
    folds: int | None = None
    model: Annotated[Setting[Literal["stack", "graphsage", "gcn", "blend", "network"]], OWN_CHOICES] = "blend"
    epochs: Setting[int | None] = None

    def task_settings(self) -> dict[str, object]:
        return {"folds": self.folds, "budget": self.budget}

    def estimator(self) -> "GraphEstimator":
        numbers = self.labels_as == "numbers" or self._graphs.has_numbers
        model = hl.GraphRegressor(self.model) if numbers else hl.GraphClassifier(self.model)
        return configure(model, self.options, epochs=self.epochs)

    def read(self, model: "GraphEstimator", task: "GraphTask") -> "LabelledGraphs":
        return _dataset(self._graphs, model, task)

    @cached_property
    def _graphs(self) -> "GraphSet":
        return self._read(self.folder, self.labels_as, {})


@dataclass
class Evaluate(_Labelled, commands.Evaluate):
    """Score a model of whole graphs and its baselines on graphs that it has not seen.

    Parameters
    ----------
    folder
        Labelled graphs. With no input, the scores from training are shown.
    """

    name = "graphs"
    folder: Path | None = None

    def task_settings(self) -> dict[str, object]:
        return {"budget": self.budget}

    def read(self, model: "GraphEstimator", task: "GraphTask") -> "LabelledGraphs | None":
        if self.folder is None:
            return None
        labels_as: LabelsAs = "numbers" if isinstance(model, hl.GraphRegressor) else "classes"
        return _dataset(self._read(self.folder, labels_as, model.columns_), model, task)


@dataclass
class Predict(commands.Predict):
    """Predict a class and its probability, or a number and its 90% interval, for each graph.

    Parameters
    ----------
    graphs
        A folder of graphs, or one graph file.
    """

    graphs: Path
    reading: Reading = field(default_factory=Reading, kw_only=True)

    def answer(self, model: "GraphEstimator") -> Answers:
        from hoplearn.io.graphs import read_graph_set

        found = read_graph_set(self.graphs, labels_as="nothing", **self.reading.options())
        rows = model.predictions(found.graphs)
        drawing = "regression:values_chart" if "value" in rows else "classification:predictions_chart"
        return Answers(rows, chart(drawing, rows))


def _dataset(found: "GraphSet", model: "GraphEstimator", task: "GraphTask") -> "LabelledGraphs":
    assert found.classes is not None
    return replace(task.dataset(model, found.graphs, found.classes, found.split), columns=found.columns)
