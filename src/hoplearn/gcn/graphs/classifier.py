"""Classifying whole graphs."""

import math

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import ClassifierMixin

from hoplearn.core.report import Predictions
from hoplearn.evaluation.ranking import best_threshold, risk
from hoplearn.evaluation.targets import Multiclass, encode_labels
from hoplearn.gcn.graphs.collection import as_graphs
from hoplearn.gcn.graphs.dataset import LabelledGraphs
from hoplearn.gcn.graphs.model import FOLDS, GraphModel, graph_ids

_RARE_GRAPHS_TO_HOLD_OUT = 40


class GraphClassifier(ClassifierMixin, GraphModel[Multiclass]):
    """Classify whole graphs by their structure and the attributes of their nodes and edges.

    Every attribute of nodes and edges is a feature; one named "label" is a category. The default is a
    stack of a GraphSAGE network (Hamilton, Ying and Leskovec, 2017) and kernel ridge regression over pooled,
    untrained convolutions, which needs fewer examples. Both also see degrees and the sizes of rings.
    The kernel does the work on hundreds of graphs, and the network on thousands (docs/performance.md).

    Parameters
    ----------
    model : {"stack", "graphsage", "gcn"}
        The stack, its network alone, or the two-layer GCN with mean pooling. The first two are also called
        "blend" and "network".
    hidden, dropout
    layers, learning_rate, weight_decay, epochs, patience, batch_size
        The network's settings. With None, they are chosen for the model and the number of graphs.
    keep_copies : bool
        Keep the features that give the classes away. Set it if they are known before the class is.
    device : {"cpu", "cuda", "cuda:N", "auto"}

    Attributes
    ----------
    classes_ : numpy.ndarray
    threshold_ : float or None
        Where one class has over 90% of the graphs, `predict` names another from this probability up.
    weights_ : dict
        The weights of the network and the kernel classifier in the stack.
    history_ : pandas.DataFrame
        The network's loss and validation score, by epoch.
    validation_score_ : float
        Accuracy or, with a rare class, average precision on the held-out graphs that chose epochs and
        weights, before the refit on all.

    Examples
    --------
    >>> import networkx as nx
    >>> graphs = [make(size) for size in range(5, 15) for make in (nx.cycle_graph, nx.star_graph)]
    >>> model = GraphClassifier(random_state=0).fit(graphs, ["ring", "star"] * 10)
    >>> model.predict([nx.star_graph(20)]).tolist()
    ['star']
    """

    kind = "graphs"
    _saved = ("classes_", "majority_", "threshold_", *GraphModel._saved)

    threshold_: float | None

    def predict_proba(self, graphs: object) -> np.ndarray:
        """Return graphs x `classes_` probabilities. A graph's answer does not depend on the others."""
        return softmax(self._outputs(graphs), axis=1)

    def predict(self, graphs: object) -> np.ndarray:
        """Return each graph's class."""
        chosen = self.decide(self.predict_proba(graphs))
        return self.classes_[chosen]

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """Return positions in `classes_`: the likeliest class or, from `threshold_` up, a rare one."""
        if self.threshold_ is None:
            return probabilities.argmax(axis=1)
        rare = np.where(np.arange(probabilities.shape[1]) == self.majority_, -1, probabilities).argmax(axis=1)
        return np.where(risk(probabilities, self.majority_) >= self.threshold_, rare, self.majority_)

    def predictions(self, graphs: object) -> pd.DataFrame:
        """Return a table of ``id`` (the file, or a number from 1), ``class`` and its ``probability``.

        With rare classes it is a queue, the riskiest first, with their columns ``probability_CLASS``.
        """
        listed = as_graphs(graphs)
        probabilities = self.predict_proba(listed)
        chosen = self.decide(probabilities)
        table = pd.DataFrame({"id": graph_ids(listed), "class": self.classes_[chosen]})
        table["probability"] = probabilities[np.arange(len(chosen)), chosen]
        if self.threshold_ is None:
            return table
        for rare in np.delete(np.arange(len(self.classes_)), self.majority_):
            table[f"probability_{self.classes_[rare]}"] = probabilities[:, rare]
        order = np.argsort(-risk(probabilities, self.majority_), kind="stable")
        return table.iloc[order].reset_index(drop=True)

    def compare(self, test: LabelledGraphs[Multiclass]) -> Predictions:
        own, no_edges = (softmax(one, axis=1) for one in self._outputs_with_and_without_edges(test))
        majority = np.eye(len(self.classes_))[np.full(len(test), self.majority_)]
        own, majority, no_edges = (
            test.targets.align(one, self.classes_) for one in (own, majority, no_edges)
        )
        return Predictions(test.targets.values, own, {"majority": majority, "no edges": no_edges})

    def summary(self) -> dict[str, object]:
        rare = {} if self.threshold_ is None else {"threshold": self.threshold_}
        return {"classes": self.classes_.astype(str).tolist(), **rare, **super().summary()}

    def _targets(self, y: ArrayLike, n_graphs: int, fitted: bool) -> Multiclass:
        return encode_labels(y, n_graphs, self.classes_ if fitted else None)

    def _fit_targets(self, targets: Multiclass) -> Multiclass:
        self.classes_, self.majority_ = targets.classes, int(targets.counts().argmax())
        self.threshold_ = None if targets.common() is None else 0.5
        return targets

    def _n_folds(self, targets: Multiclass) -> int:
        n_rare = np.count_nonzero(targets.values != self.majority_)
        return 1 if self.threshold_ is None else math.ceil(FOLDS * _RARE_GRAPHS_TO_HOLD_OUT / n_rare)

    def _calibrate(self, truth: Multiclass, outputs: np.ndarray) -> None:
        probabilities, hits = truth.link(outputs.astype(float)), truth.values != self.majority_
        metric = truth.metrics_for(None if self.threshold_ is None else self.majority_)[0]
        self.validation_score_ = metric.function(truth.values, probabilities) if len(truth) else math.nan
        if self.threshold_ is not None and hits.any():
            self.threshold_ = best_threshold(hits, risk(probabilities, self.majority_))
