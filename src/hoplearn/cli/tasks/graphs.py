"""The commands' arguments for graph classification."""

from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import hoplearn as hl
from hoplearn.cli import commands
from hoplearn.cli.commands import Answers
from hoplearn.cli.printing import chart
from hoplearn.cli.reading import Reading
from hoplearn.cli.settings import configure
from hoplearn.core.errors import InputError

if TYPE_CHECKING:
    from hoplearn.gcn.graphs.dataset import LabelledGraphs
    from hoplearn.gcn.graphs.task import GraphTask
    from hoplearn.io.folders import GraphSet


@dataclass(kw_only=True)
class _Graphs:
    """
    Parameters
    ----------
    file
        The column of labels.csv that names the graphs' files.
    label
        Its column of classes.
    split
        Its column that says train, validation or test.
    """

    file: str | None = None
    label: str | None = None
    split: str | None = None
    reading: Reading = field(default_factory=Reading)

    def _graphs(self, path: Path, model: "hl.GraphClassifier") -> "GraphSet":
        from hoplearn.io.graphs import read_graph_set

        return read_graph_set(
            path,
            file=self.file,
            label=self.label,
            split=self.split,
            columns=model.columns_,
            **self.reading.options(),
        )

    def _read(self, folder: Path, model: "hl.GraphClassifier", task: "GraphTask") -> "LabelledGraphs":
        found = self._graphs(folder, model)
        if found.classes is None:
            message = "the graphs have no classes. Add NAME_graph_labels.txt, labels.csv or class subfolders."
            raise InputError(message, file=folder)
        return replace(task.dataset(model, found.graphs, found.classes, found.split), columns=found.columns)


@dataclass
class Train(_Graphs, commands.Train):
    """Classify whole graphs.

    Parameters
    ----------
    folder
        Graphs in the TU format, or graph files with a labels.csv or in one subfolder per class, perhaps
        under train and test.
    folds
        Score by cross-validation in this many folds. Default: on one held-out fifth.
    model
        The stack (blend) of GraphSAGE and a kernel classifier, GraphSAGE (network) alone, or a plain GCN.
    epochs
        The max number of epochs.
    """

    name = "graphs"
    folder: Path
    _: KW_ONLY
    folds: int | None = None
    model: Literal["stack", "graphsage", "gcn", "blend", "network"] = "blend"
    epochs: int | None = None

    def task_settings(self) -> dict[str, object]:
        return {"folds": self.folds}

    def estimator(self) -> "hl.GraphClassifier":
        return configure(hl.GraphClassifier(self.model), self.options, epochs=self.epochs)

    def read(self, model: "hl.GraphClassifier", task: "GraphTask") -> "LabelledGraphs":
        return self._read(self.folder, model, task)


@dataclass
class Evaluate(_Graphs, commands.Evaluate):
    """Score a graph classifier on graphs that it has not seen, beside the baselines.

    Parameters
    ----------
    folder
        Labelled graphs. Default: the scores from training.
    """

    name = "graphs"
    folder: Path | None = None

    def read(self, model: "hl.GraphClassifier", task: "GraphTask") -> "LabelledGraphs | None":
        return None if self.folder is None else self._read(self.folder, model, task)


@dataclass
class Predict(_Graphs, commands.Predict):
    """Give each graph its likeliest class, and that class's probability.

    Parameters
    ----------
    graphs
        A folder of graphs, or one graph file.
    """

    graphs: Path

    def answer(self, model: "hl.GraphClassifier") -> Answers:
        rows = model.predictions(self._graphs(self.graphs, model).graphs)
        return Answers(rows, chart("classification:predictions_chart", rows))
