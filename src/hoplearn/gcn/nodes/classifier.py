"""Classifying the nodes of a graph from a few labels."""

import copy
import math
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.typing import ArrayLike

from hoplearn.core.errors import InputError, check_choice
from hoplearn.core.memory import require_memory
from hoplearn.core.model import Model, fitting
from hoplearn.core.seeds import RandomState
from hoplearn.core.threads import resolve_jobs
from hoplearn.evaluation.dataset import Rows
from hoplearn.evaluation.features import FeaturesLike
from hoplearn.evaluation.stack import Estimator, Stack, StackFit, fit_stack
from hoplearn.evaluation.targets import Classes, Multilabel, decide
from hoplearn.gcn.attributed import AttributedGraph
from hoplearn.gcn.devices import running
from hoplearn.gcn.nodes.dataset import LabelledNodes
from hoplearn.gcn.nodes.labels import LabelsLike
from hoplearn.gcn.nodes.neural import Architecture, Network, NetworkEstimator
from hoplearn.gcn.nodes.simple import PropagationEstimator, RegressionEstimator
from hoplearn.gcn.settings import NetworkSettings, check_settings, shared_seed
from hoplearn.graph.ids import as_ids, locate_all

#: The networks, by their names in `weights_`.
NETWORKS: dict[str, Architecture] = {"smoothed": "APPNP", "separate": "H2GCN", "gcn": "GCN"}
_SYNONYMS = {"stack": "blend", "appnp": "smoothed", "h2gcn": "separate"}
# Networks stop early on the validation labels, and so look better there than they are.
_SIMPLEST = ("regression", "smoothed")


@dataclass(repr=False, eq=False)
class NodeClassifier(Model):
    """Classify nodes from their features, their neighbours and the labels nearby.

    The default is a stack of five classifiers, weighted on validation labels: APPNP with GRAND's consistency
    loss ("smoothed"), an H2GCN that also reads the known labels ("separate"), logistic regression on the
    features and on a spectral embedding, and label propagation. Without features, the embedding stands in.
    A graph too large for a full batch trains on sampled neighbourhoods.

    Parameters
    ----------
    model : {"stack", "appnp", "h2gcn", "gcn"}
        The stack, either of its networks alone, or the two-layer GCN of Kipf and Welling. The first three
        are also called "blend", "smoothed" and "separate".
    hidden, hops, learning_rate, weight_decay, epochs, patience
        The networks' settings. With None, they are chosen for the graph and the number of labels.
    dropout : float
    batch_size : int, optional
        Train on sampled neighbourhoods of this many nodes per step, whatever the graph's size.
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
    history_ : pandas.DataFrame
        The main network's loss and validation score, by epoch.
    validation_score_ : float
        Accuracy, or micro-F1 for multilabel nodes. NaN with too few labels to hold any out.

    Examples
    --------
    >>> edges = pd.DataFrame({"source": list("aabddec"), "target": list("bcceffd")})
    >>> model = NodeClassifier(random_state=0).fit(edges, pd.Series({"a": "left", "f": "right"}))
    >>> model.predict(["b", "e"]).tolist()
    ['left', 'right']
    """

    kind = "nodes"
    default_grid = {"dropout": [0.2, 0.5], "hidden": [32, 128], "hops": [2, 4, 10]}
    _saved = (
        *("graph_", "rows_", "targets_", "n_validation_"),  # The labels; those for validation come last.
        *("stack_", "threshold_", "history_", "validation_score_"),
    )
    #: Those of every node in `graph_`, once they have been asked for.
    _probabilities: np.ndarray | None = field(default=None, init=False)

    model: str = "blend"
    _: KW_ONLY
    hidden: int | None = None
    hops: int | None = None
    dropout: float = 0.5
    learning_rate: float | None = None
    weight_decay: float | None = None
    epochs: int | None = None
    patience: int | None = None
    batch_size: int | None = None
    keep_copies: bool = False
    device: str | None = None
    n_jobs: int | None = None
    verbose: bool = False
    random_state: RandomState = None

    @fitting
    def fit(
        self,
        graph: object,
        labels: LabelsLike,
        features: FeaturesLike | None = None,
        validation: LabelsLike | None = None,
    ) -> Self:
        """Learn from the labelled nodes.

        Parameters
        ----------
        labels
            A Series or dict by id, or the name of a node attribute. Blanks are unlabelled. For multilabel
            nodes: lists, repeated ids, or a DataFrame of 0 and 1 with a column per class.
        features
            A DataFrame by id, or a dense or sparse matrix in node order. A copy of the classes is left out.
        validation
            Labels that choose epochs and weights, and are never trained on. Without them a fifth of
            `labels` does that (several fifths in turn, if they are few), and the model is refitted on all.
        """
        data = LabelledNodes.for_training(graph, labels, features, validation, keep_copies=self.keep_copies)
        checked = None if validation is None else data.take(data.marked("validation"))
        return self.fit_nodes(data.take(data.marked("train")), checked)

    @fitting
    def fit_nodes(self, train: LabelledNodes, validation: LabelledNodes | None) -> Self:
        """Do the work of `fit`, for labels that are already joined to the graph."""
        check_choice("model", self.model, (*_SYNONYMS, "gcn", *_SYNONYMS.values()))
        check_settings(self)
        if not len(train):
            raise InputError("Every labelled node is set aside for validation. Keep some for training.")
        train.targets.check_trainable()
        labels, seed = _joined(train, validation), shared_seed(self.random_state)
        self._require_memory(train.graph, len(labels.targets.classes))
        folds = labels.folds(seed, len(labels) - len(train))
        estimators = {name: one for name, one in self._estimators(train.graph).items() if folds or one.prior}
        graph = self._with_embedding(train.graph, "structure" in estimators, seed)
        with running(self.device, self.n_jobs, seed):
            examples = replace(labels, graph=graph).examples()
            fit = fit_stack(estimators, examples, folds, refit=validation is None, prefer=_SIMPLEST)
        self.graph_ = graph if "structure" in fit.stack.weights else replace(graph, structure=None)
        self._keep(train, labels, fit.stack)
        networks = {name: one for name, one in estimators.items() if isinstance(one, NetworkEstimator)}
        main = max(networks, key=lambda name: self.weights_.get(name, 0))
        self.history_, self.threshold_ = networks[main].histories[0].to_frame(), threshold_of(fit)
        truth, logits = fit.held_out.targets, fit.stacked_outputs()
        self.validation_score_ = self._main_score(truth.link(logits), truth) if len(truth) else math.nan
        return self

    def refitted(self, data: LabelledNodes) -> Self:
        """Return a copy trained on more labels, with the epochs and weights that validation chose."""
        model, labels, estimators = copy.copy(self), _joined(data), self._estimators(self.graph_)
        examples, earlier = replace(labels, graph=self.graph_).examples(), self.stack_.members
        with running(self.device, self.n_jobs, shared_seed(self.random_state)):
            members = {name: estimators[name].refit(examples, [earlier[name]]) for name in earlier}
        model._keep(data, labels, Stack(members, self.weights_))
        return model

    def predict_proba(
        self, nodes: ArrayLike | None = None, graph: object = None, features: FeaturesLike | None = None
    ) -> np.ndarray:
        """Return nodes x `classes_` probabilities, for the ids given or for all nodes in order.

        `graph` and `features` replace those of training, for this call. They may have new nodes;
        a known node that `features` leaves out keeps its own.
        """
        joined = self._graph(graph, features)
        return self.probabilities_in(joined)[_rows(joined, nodes)]

    def predict(
        self, nodes: ArrayLike | None = None, graph: object = None, features: FeaturesLike | None = None
    ) -> np.ndarray:
        """Return each node's class or, for a multilabel model, a tuple of them."""
        probabilities = self.predict_proba(nodes, graph, features)
        if not self.multilabel_:
            return self.classes_[probabilities.argmax(axis=1)]
        chosen = decide(probabilities, self.threshold_)
        return np.fromiter((tuple(self.classes_[flags].tolist()) for flags in chosen), object, len(chosen))

    def score(self, labels: LabelsLike, graph: object = None, features: FeaturesLike | None = None) -> float:
        """Return the accuracy on labels by id, or micro-F1 for a multilabel model."""
        data = self.known_labels().for_scoring(graph, labels, features)
        probabilities = self.probabilities_in(data.graph)[data.rows]
        return self._main_score(data.targets.align(probabilities, self.classes_), data.targets)

    def embed(self, nodes: ArrayLike | None = None) -> pd.DataFrame:
        """Return the hidden layer of the network that weighs most, by id; without a network, the logits."""
        known, members, rows = self.known_labels(), self.stack_.members, _rows(self.graph_, nodes)
        main = members[max(members, key=lambda name: (name in NETWORKS, self.weights_[name]))]
        with running(self.device, self.n_jobs):
            vectors = main.embed(known) if isinstance(main, Network) else main.decision_function(known)
        return pd.DataFrame(vectors[rows], self.graph_.nodes[rows])

    def predictions(
        self,
        nodes: ArrayLike | None = None,
        graph: object = None,
        features: FeaturesLike | None = None,
        every_class: bool = False,
        labelled: bool = True,
    ) -> pd.DataFrame:
        """Return a table of ``id``, ``class`` and ``probability``, with a row for each class predicted.

        `every_class` adds a column ``probability_CLASS`` for each class. Without `labelled`, the nodes
        that the model learned from are left out.
        """
        joined = self._graph(graph, features)
        ids, places = joined.given_nodes if nodes is None else as_ids(nodes), _rows(joined, nodes)
        if not labelled:
            kept = self._is_unlabelled(joined, places)
            ids, places = ids[kept], places[kept]
        probabilities = self.probabilities_in(joined)[places]
        rows, columns = np.nonzero(decide(probabilities, self.threshold_ if self.multilabel_ else np.inf))
        table = pd.DataFrame(
            {"id": ids[rows], "class": self.classes_[columns], "probability": probabilities[rows, columns]}
        )
        if not every_class:
            return table
        return table.join(pd.DataFrame(probabilities[rows], columns=self.classes_).add_prefix("probability_"))

    def unlabelled(self, graph: object = None, features: FeaturesLike | None = None) -> pd.Index:
        """Return the ids of the nodes whose labels the model has not learned from."""
        joined = self._graph(graph, features)
        return joined.given_nodes[self._is_unlabelled(joined, joined.positions)]

    def known_labels(self, validation: bool = False) -> LabelledNodes:
        """Return the labels that the model learned from and, if asked, then those that validated it."""
        self._check_fitted()
        size = len(self.rows_) - (0 if validation else self.n_validation_)
        return LabelledNodes(self.graph_, self.rows_, self.targets_).take(np.arange(size))

    def probabilities_in(self, graph: AttributedGraph) -> np.ndarray:
        """Return the probabilities of every row of a joined graph."""
        if graph is self.graph_ and self._probabilities is not None:
            return self._probabilities
        with running(self.device, self.n_jobs):
            logits = self.stack_.decision_function(self.known_labels().moved_to(graph))
        probabilities = self.targets_.link(logits)
        if graph is self.graph_:
            self._probabilities = probabilities
        return probabilities

    def summary(self) -> dict[str, object]:
        return {
            "classes": self.classes_.astype(str).tolist(),
            "multilabel": self.multilabel_,
            "labelled_nodes": len(self.row_keys_),
            **self.graph_.summary(),
            "weights": self.weights_,
            "networks": {name: NETWORKS[name] for name in self.weights_ if name in NETWORKS},
            "validation_score": self.validation_score_,
        }

    @property
    def classes_(self) -> np.ndarray:
        return self.targets_.classes

    @property
    def multilabel_(self) -> bool:
        return isinstance(self.targets_, Multilabel)

    @property
    def nodes_(self) -> pd.Index:
        return self.graph_.given_nodes

    @property
    def weights_(self) -> dict[str, float]:
        return self.stack_.weights

    def _estimators(self, graph: AttributedGraph) -> dict[str, Estimator[LabelledNodes, Classes]]:
        """Return the members, each with its prior weight. docs/performance.md has their ablation."""
        name, settings = _SYNONYMS.get(self.model, self.model), NetworkSettings.of(self)
        if name in NETWORKS:
            return {name: NetworkEstimator(1.0, NETWORKS[name], settings)}
        estimators: dict[str, Estimator[LabelledNodes, Classes]] = {
            "smoothed": NetworkEstimator(1.0, "APPNP", settings),
            "separate": NetworkEstimator(0.0, "H2GCN", settings),
            "regression": RegressionEstimator(0.0, "features"),
            "structure": RegressionEstimator(0.5, "features" if graph.encoder is None else "structure"),
            "propagation": PropagationEstimator(0.1),
        }
        if graph.encoder is None:
            del estimators["regression"]
        return estimators

    def _with_embedding(self, graph: AttributedGraph, beside_features: bool, seed: int) -> AttributedGraph:
        """Add a spectral embedding: in place of features if there are none, or else beside them."""
        if graph.encoder is not None and not beside_features:
            return graph
        vectors = graph.spectral_features(seed, resolve_jobs(self.n_jobs), self.verbose, direction=True)
        return replace(graph, structure=vectors) if graph.encoder else replace(graph, features=vectors)

    def _keep(self, train: LabelledNodes, labels: LabelledNodes, stack: Stack[LabelledNodes]) -> None:
        self.rows_, self.targets_, self.n_validation_ = labels.rows, labels.targets, len(labels) - len(train)
        self.row_keys_, self.stack_, self._probabilities = np.sort(train.keys()), stack, None

    def _graph(self, graph: object = None, features: FeaturesLike | None = None) -> AttributedGraph:
        self._check_fitted()
        return self.graph_.changed(graph, features)

    def _is_unlabelled(self, graph: AttributedGraph, rows: Rows) -> np.ndarray:
        return ~np.isin(rows, self.known_labels().moved_to(graph).rows)

    def _main_score(self, probabilities: np.ndarray, truth: Classes) -> float:
        predicted = decide(probabilities, self.threshold_) if self.multilabel_ else probabilities
        return truth.metrics()[0].function(truth.values, predicted)

    def _require_memory(self, graph: AttributedGraph, n_classes: int) -> None:
        width = 64 + (0 if graph.features is None or sp.issparse(graph.features) else graph.features.shape[1])
        columns = width + 3 * (self.hidden or 64) + 4 * n_classes
        require_memory(
            4 * len(graph.nodes) * columns + 30 * graph.adjacency.nnz * (2 if graph.directed else 1),
            f"Classifying {len(graph.nodes):,} nodes into {n_classes:,} classes",
            "Merge rare classes, or use a smaller graph or a larger machine.",
        )


def threshold_of(fit: StackFit[LabelledNodes, Classes]) -> float:
    """Return the probability from which a multilabel stack predicts a class."""
    truth = fit.held_out.targets
    if isinstance(truth, Multilabel) and len(truth):
        return truth.best_threshold(truth.link(fit.stacked_outputs()))
    return 0.5


def _rows(graph: AttributedGraph, nodes: ArrayLike | None) -> Rows:
    return graph.positions if nodes is None else locate_all(graph.nodes, nodes)


def _joined(train: LabelledNodes, validation: LabelledNodes | None = None) -> LabelledNodes:
    """Join labels, each part in the order of its nodes."""
    parts = [part.take(np.argsort(part.rows)) for part in (train, validation) if part is not None]
    targets = parts[0].targets.followed_by(*(part.targets for part in parts[1:]))
    return LabelledNodes(train.graph, np.concatenate([part.rows for part in parts]), targets)
