"""Classifying the nodes of a graph or a database, and ranking them by the risk of a rare class."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hoplearn.core.errors import InputError
from hoplearn.core.notes import note
from hoplearn.core.wording import examples
from hoplearn.evaluation.features import FeaturesLike
from hoplearn.evaluation.metrics import ACCURACY, MACRO_F1, MICRO_F1, Metric
from hoplearn.evaluation.ranking import DEFAULT_BUDGET, best_threshold, risk
from hoplearn.evaluation.targets import Classes, Multiclass, Multilabel, Targets, decide
from hoplearn.gcn.nodes.joining import Given
from hoplearn.gcn.nodes.labels import LabelsLike
from hoplearn.gcn.nodes.model import NodeModel, id_columns
from hoplearn.io.kinds import holds_numbers


@dataclass(repr=False, eq=False)
class NodeClassifier(NodeModel):
    """Classify nodes from their features, their neighbours and the labels nearby.

    The default is a stack, weighted on validation labels. Its members suit the data: APPNP with GRAND's
    consistency loss ("smoothed"); an H2GCN ("separate") or, with many labels, a residual network; boosted
    trees on neighbour aggregates; logistic regression on the features, on a spectral embedding and, in a
    database, along its "paths"; and label propagation. Without features, the embedding stands in.

    Where one class has over 90% of the labels, the others are rare. The model is then tuned and scored by
    how it ranks them, and it flags a node from the probability that had the best F1 in validation.

    Parameters
    ----------
    model : {"stack", "appnp", "h2gcn", "residual", "trees", "gcn"}
        The stack, one of its members alone, or the two-layer GCN of Kipf and Welling. The first three
        are also called "blend", "smoothed" and "separate".
    hidden, hops, learning_rate, weight_decay, epochs, patience
        The networks' settings. With None, they are chosen for the graph and the number of labels.
    dropout : float
    batch_size : int, optional
        Train on sampled neighbourhoods of this many nodes per step, whatever the graph's size.
    leaves : int, optional
        Per tree. By default they follow the number of labels.
    keep_copies : bool
        Keep the features that give the classes away. Set it if they are known before the class is.
    device : {"cpu", "cuda", "cuda:N", "auto"}

    Attributes
    ----------
    classes_ : numpy.ndarray
        The class of each column of `predict_proba`.
    nodes_ : pandas.Index
        In the graph's own order.
    weights_ : dict
        Each member's weight in the stack.
    common_, threshold_
        Beside rare classes, the position of the other one, else None; and the probability from which a rare
        class, or one of several, is predicted.
    histories_, history_
        The loss and validation score of each kept network by epoch, and of kept trees by boosting round: a
        DataFrame per member, and that of the member with the largest weight.
    validation_score_ : float
        Accuracy; average precision for a rare class; micro-F1 for multilabel nodes. NaN with too few labels.

    Examples
    --------
    >>> edges = pd.DataFrame({"source": list("aabddec"), "target": list("bcceffd")})
    >>> model = NodeClassifier(random_state=0).fit(edges, pd.Series({"a": "left", "f": "right"}))
    >>> model.predict(["b", "e"]).tolist()
    ['left', 'right']
    """

    kind = "nodes"
    target = Classes
    _saved = (*NodeModel._saved, "common_", "threshold_")

    def predict_proba(
        self, nodes: ArrayLike | None = None, graph: object = None, features: FeaturesLike | None = None
    ) -> np.ndarray:
        """Return nodes x `classes_` probabilities, for the ids given or for all nodes in order.

        Parameters
        ----------
        nodes
            Ids or, for a model that learned from labels with times, pairs of an id and a time.
        graph, features
            For this call, a changed graph, further edges, or a database of further or newer rows. They may
            have new nodes; a known node that `features` leaves out keeps its own.
        """
        joined = self._graph(graph, features)
        return self.targets_.link(self.outputs_in(joined, self._cases(joined, nodes)[1]))

    def predict(
        self, nodes: ArrayLike | None = None, graph: object = None, features: FeaturesLike | None = None
    ) -> np.ndarray:
        """Return each node's class or, for a multilabel model, a tuple of them."""
        chosen = self.decide(self.predict_proba(nodes, graph, features))
        if not self.multilabel_:
            return self.classes_[chosen.argmax(axis=1)]
        return np.fromiter((tuple(self.classes_[flags].tolist()) for flags in chosen), object, len(chosen))

    def score(self, labels: LabelsLike, graph: object = None, features: FeaturesLike | None = None) -> float:
        """Return the accuracy on labels by id, or micro-F1 for a multilabel model."""
        data = Given(graph, labels, features).for_scoring(self.known_labels())
        assert isinstance(data.targets, Classes)
        chosen = self.decide(self.targets_.link(self.outputs_in(data.graph, data.cases)))
        metric = MICRO_F1 if self.multilabel_ else ACCURACY
        return metric.function(data.targets.values, data.targets.align(chosen, self.classes_))

    def predictions(
        self,
        nodes: ArrayLike | None = None,
        graph: object = None,
        features: FeaturesLike | None = None,
        every_class: bool = False,
        labelled: bool = True,
        reasons: int = 0,
    ) -> pd.DataFrame:
        """Return a table of ``id``, ``class`` and ``probability``, with a row for each class predicted.

        With rare classes it is a queue, the riskiest first, and has their ``probability_CLASS``.

        Parameters
        ----------
        every_class
            Add a column ``probability_CLASS`` for each class.
        labelled
            Whether to keep the nodes that the model learned from.
        reasons
            Add a column ``reasons``, for this many of the first nodes.
        """
        joined = self._graph(graph, features)
        ids, cases = self._cases(joined, nodes, labelled)
        probabilities = self.targets_.link(self.outputs_in(joined, cases))
        if self.common_ is not None:
            order = np.lexsort((cases.rows, -risk(probabilities, self.common_)))
            ids, cases, probabilities = ids[order], cases.take(order), probabilities[order]
        shown = np.arange(len(self.classes_))
        if not every_class:
            shown = shown[:0] if self.common_ is None else np.delete(shown, self.common_)
        rows, columns = np.nonzero(self.decide(probabilities))
        table = id_columns(ids[rows])
        table["class"], table["probability"] = self.classes_[columns], probabilities[rows, columns]
        by_class = pd.DataFrame(probabilities[rows], columns=self.classes_)
        table = table.join(by_class.iloc[:, shown].add_prefix("probability_"))
        if reasons:
            table["reasons"] = self.reason_column(joined, cases, reasons, only_for=True).to_numpy()[rows]
        return table

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """Flag the class, or the classes, that are predicted from each row of probabilities."""
        if self.common_ is None:
            return decide(probabilities, self.threshold_ if self.multilabel_ else np.inf)
        ranked = probabilities.copy()
        ranked[:, self.common_] = np.where(risk(probabilities, self.common_) >= self.threshold_, -1, 2)
        return decide(ranked, np.inf)

    def metrics(self, truth: Classes, budget: float = DEFAULT_BUDGET) -> list[Metric]:
        """Return the metrics that this model is judged by, whatever the shares of the classes in `truth`."""
        if not isinstance(truth, Multiclass):
            return truth.metrics()

        def as_flagged(metric: Metric) -> Metric:
            return Metric(metric.name, lambda values, scores: metric.function(values, self.decide(scores)))

        metrics = truth.metrics_for(self.common_, budget)
        return [
            as_flagged(one) if self.common_ is not None and one in (ACCURACY, MACRO_F1) else one
            for one in metrics
        ]

    def summary(self) -> dict[str, object]:
        classes = self.classes_.astype(str).tolist()
        return {"classes": classes, "multilabel": self.multilabel_, **super().summary()}

    @property
    def classes_(self) -> np.ndarray:
        assert isinstance(self.targets_, Classes)
        return self.targets_.classes

    @property
    def multilabel_(self) -> bool:
        return isinstance(self.targets_, Multilabel)

    def _learn_targets(self, train: Targets, everything: Targets) -> Targets:
        self.common_ = everything.common() if isinstance(everything, Multiclass) else None
        if isinstance(train, Multiclass) and holds_numbers(train.labels()):
            found = f"The {train.width:,} labels ({examples(train.classes[:3])}) look like measurements"
            if train.classes.dtype.kind in "iuf":
                raise InputError(f"{found}. Use NodeRegressor or, if they are classes, give them as text.")
            note(f"{found}. They are taken as classes; NodeRegressor predicts numbers.")
        return everything

    def _calibrate(self, outputs: np.ndarray, truth: Targets) -> None:
        self.threshold_ = threshold_of(outputs, truth, self.common_)

    def _validation_score(self, outputs: np.ndarray, truth: Targets) -> float:
        assert isinstance(truth, Classes)
        predicted = self.decide(truth.link(outputs)) if self.multilabel_ else truth.link(outputs)
        return self.metrics(truth)[0].function(truth.values, predicted)

    def _directions(self, outputs: np.ndarray) -> np.ndarray:
        """The log odds of the likeliest class, or of the likeliest rare one, against the others."""
        ranked = outputs.copy()
        if self.common_ is not None:
            ranked[:, self.common_] = -np.inf
        chosen = decide(ranked, np.inf).astype(np.float32)
        if self.multilabel_:
            return chosen
        others = 1 - chosen if self.common_ is None else np.eye(outputs.shape[1])[[self.common_]]
        return chosen - others / others.sum(axis=1, keepdims=True)


def threshold_of(outputs: np.ndarray, truth: Targets, common: int | None = None) -> float:
    """Return the probability from which to predict one of several classes, or a rare one."""
    if isinstance(truth, Multilabel) and len(truth):
        return truth.best_threshold(truth.link(outputs))
    if common is not None and (truth.values != common).any():
        return best_threshold(truth.values != common, risk(truth.link(outputs), common))
    return 0.5
