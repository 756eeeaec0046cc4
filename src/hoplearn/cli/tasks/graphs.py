"""The commands' arguments for graph classification."""

from dataclasses import KW_ONLY, dataclass, field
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


@dataclass(kw_only=True)
class _Graphs:
    reading: Reading = field(default_factory=Reading)

    def _read(self, folder: Path, model: "hl.GraphClassifier", task: "GraphTask") -> "LabelledGraphs":
        graphs, y = hl.read_graphs(folder, **self.reading.options())
        if y is None:
            message = "the graphs have no classes. Add NAME_graph_labels.txt, labels.csv or class subfolders."
            raise InputError(message, file=folder)
        return task.dataset(model, graphs, y)


@dataclass
class Train(_Graphs, commands.Train):
    """Classify whole graphs.

    Parameters
    ----------
    folder
        Graphs in the TU format, or graph files with a labels.csv or in one subfolder per class.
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
        rows = model.predictions(hl.read_graphs(self.graphs, **self.reading.options())[0])
        return Answers(rows, chart("classification:predictions_chart", rows))
