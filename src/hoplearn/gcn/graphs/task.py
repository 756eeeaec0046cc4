"""Graph classification, beside the majority class and the same node attributes with no edges."""

from dataclasses import dataclass, field, replace

from numpy.typing import ArrayLike

from hoplearn.core.notes import note
from hoplearn.core.report import Predictions, Report
from hoplearn.evaluation.comparison import ClassComparison, compare_classes
from hoplearn.evaluation.dataset import as_marks
from hoplearn.evaluation.task import Task
from hoplearn.gcn.graphs.classifier import GraphClassifier
from hoplearn.gcn.graphs.dataset import LabelledGraphs


@dataclass(kw_only=True)
class GraphComparison(ClassComparison):
    """A comparison with the graphs that were scored."""

    graphs: LabelledGraphs = field(repr=False)


class GraphTask(Task[GraphClassifier, LabelledGraphs]):
    """A fifth of each class is held out, with isomorphic graphs kept together."""

    subject, unit = "Graph classes", "graphs"

    def dataset(
        self, model: GraphClassifier, graphs: object, y: ArrayLike, split: ArrayLike | None = None
    ) -> LabelledGraphs:
        data = LabelledGraphs.of(graphs, y, getattr(model, "classes_", None))
        return replace(data, marks=as_marks(split, len(data)))

    def fit(
        self, model: GraphClassifier, train: LabelledGraphs, validation: LabelledGraphs | None
    ) -> GraphClassifier:
        return model.fit_graphs(train, validation)

    def predict(self, model: GraphClassifier, test: LabelledGraphs) -> Predictions:
        if not len(model.row_keys_):
            note("This model does not know its training graphs. If any are here, the scores are too good.")
        answers = model.compare(test.collection.take(test.rows))
        answers = {name: test.targets.align(answer, model.classes_) for name, answer in answers.items()}
        own = answers.pop("model")
        return Predictions(test.targets.values, own, answers)

    def score(
        self, model: GraphClassifier, test: LabelledGraphs, predictions: Predictions, title: str
    ) -> Report:
        report = compare_classes(title, predictions, test.targets, model.classes_)
        report.details["test_graphs"] = len(test)
        return GraphComparison(**vars(report), graphs=test)
