"""Classifying whole graphs."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import ClassifierMixin

from hoplearn.core.errors import check_choice
from hoplearn.core.model import Model, fitting
from hoplearn.core.native import one_blas_thread
from hoplearn.core.notes import note
from hoplearn.core.seeds import RandomState
from hoplearn.core.wording import examples
from hoplearn.evaluation.copies import find_copies
from hoplearn.evaluation.features import FeatureEncoder
from hoplearn.evaluation.metrics import accuracy
from hoplearn.evaluation.splits import Split, key_order, stratified_folds
from hoplearn.evaluation.stack import Estimator, Examples, fit_stack
from hoplearn.evaluation.targets import Multiclass
from hoplearn.gcn.devices import running
from hoplearn.gcn.graphs.collection import Collection, as_graphs
from hoplearn.gcn.graphs.dataset import EncodedGraphs, LabelledGraphs
from hoplearn.gcn.graphs.kernel import KernelEstimator
from hoplearn.gcn.graphs.network import Architecture, Network, NetworkEstimator
from hoplearn.gcn.settings import NetworkSettings, check_settings, shared_seed

_STACKS = ("stack", "blend")
_FOLDS = 5
_MIN_VALIDATION_GRAPHS = 4


@dataclass(repr=False, eq=False)
class GraphClassifier(ClassifierMixin, Model):
    """Classify whole graphs by their structure and their nodes' attributes.

    Every column of a graph's ``node_data`` is a feature; one named "label" is a category. The default is a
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
    weights_ : dict
        The weights of the network and the kernel classifier in the stack.
    history_ : pandas.DataFrame
        The network's loss and validation score, by epoch.
    validation_score_ : float
        Accuracy on the fifth of the graphs that chose epochs and weights, before the refit on all.

    Examples
    --------
    >>> import networkx as nx
    >>> graphs = [make(size) for size in range(5, 15) for make in (nx.cycle_graph, nx.star_graph)]
    >>> model = GraphClassifier(random_state=0).fit(graphs, ["ring", "star"] * 10)
    >>> model.predict([nx.star_graph(20)]).tolist()
    ['star']
    """

    kind = "graphs"
    default_grid = {"hidden": [32, 64], "layers": [2, 3, 5], "dropout": [0.0, 0.2, 0.5]}
    _saved = (
        *("classes_", "majority_", "encoder_", "optional_attributes_"),
        *("stack_", "no_edges_", "history_", "validation_score_"),
    )

    model: str = "blend"
    _: KW_ONLY
    hidden: int = 32
    layers: int | None = None
    dropout: float = 0.2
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
    def fit(self, graphs: object, y: ArrayLike) -> Self:
        """Learn from a list of graphs and one class for each."""
        return self.fit_graphs(LabelledGraphs.of(graphs, y), None)

    @fitting
    def fit_graphs(self, train: LabelledGraphs, validation: LabelledGraphs | None) -> Self:
        """Do the work of `fit`. Both arguments are rows of one collection."""
        check_choice("model", self.model, (*_STACKS, "graphsage", "network", "gcn"))
        check_settings(self)
        train.targets.check_trainable()
        parts = [_sorted(part) for part in (train, validation) if part is not None]
        collection = train.collection.take(np.concatenate([part.rows for part in parts]))
        targets = parts[0].targets.followed_by(*(part.targets for part in parts[1:]))
        rows, seed = np.arange(len(targets)), shared_seed(self.random_state)
        folds = [Split(rows[: len(train)], rows[len(train) :])]
        if validation is None:
            folds = stratified_folds(parts[0].keys(), targets.strata(), _FOLDS, seed)[:1]
            folds = [fold for fold in folds if len(fold.test) >= _MIN_VALIDATION_GRAPHS]
        copies = [] if self.keep_copies else _copies(collection, targets)
        table = collection.attributes.drop(columns=copies).dropna(axis=1, how="all")
        self.encoder_ = FeatureEncoder.fit(table) if table.shape[1] else None
        self.optional_attributes_ = table.columns[table.isna().any()].tolist()  # Later graphs may lack them.
        architecture: Architecture = "GCN" if self.model == "gcn" else "GraphSAGE"
        network = NetworkEstimator(1.0, architecture, NetworkSettings.of(self))
        estimators: dict[str, Estimator[EncodedGraphs, Multiclass]] = {"network": network}
        if self.model in _STACKS:
            network.prior, estimators["kernel"] = 0.3, KernelEstimator(0.7)
        with running(self.device, self.n_jobs, seed), one_blas_thread:
            encoded = Examples(self._encode(collection), rows, targets)
            fit = fit_stack(estimators, encoded, folds, refit=validation is None, keep=["network"])
            known = encoded.take(rows[: len(train)])
            self.no_edges_ = KernelEstimator(1.0, edges=False).fit(known, known.none()).predictor
        self.classes_, self.majority_ = targets.classes, int(known.targets.counts().argmax())
        self.stack_, self.history_ = fit.stack, network.histories[0].to_frame()
        self.row_keys_, truth = np.unique(train.keys()), fit.held_out.targets
        self.validation_score_ = accuracy(truth.values, fit.stacked_outputs()) if len(truth) else math.nan
        return self

    def predict_proba(self, graphs: object) -> np.ndarray:
        """Return graphs x `classes_` probabilities. A graph's answer does not depend on the others."""
        self._check_fitted()
        with running(self.device, self.n_jobs):
            logits = self.stack_.decision_function(self._encode(Collection.of(graphs)))
        return softmax(logits.astype(float), axis=1)

    def predict(self, graphs: object) -> np.ndarray:
        """Return each graph's class."""
        probabilities = self.predict_proba(graphs)
        return self.classes_[probabilities.argmax(axis=1)]

    def predictions(self, graphs: object) -> pd.DataFrame:
        """Return a table of ``id`` (the file, or a number from 1), ``class`` and ``probability``."""
        listed = as_graphs(graphs)
        probabilities, files = self.predict_proba(listed), [graph.source for graph in listed]
        ids = files if None not in files and len(set(files)) == len(files) else range(1, len(files) + 1)
        classes = self.classes_[probabilities.argmax(axis=1)]
        return pd.DataFrame({"id": ids, "class": classes, "probability": probabilities.max(axis=1)})

    def embed(self, graphs: object) -> np.ndarray:
        """Return the network's pooled vector for each graph."""
        self._check_fitted()
        network = self.stack_.members["network"]
        assert isinstance(network, Network)
        collection = graphs if isinstance(graphs, Collection) else Collection.of(graphs)
        with running(self.device, self.n_jobs):
            return network.decision_function(self._encode(collection), hidden=True)

    def compare(self, collection: Collection) -> dict[str, np.ndarray]:
        """Return probabilities from the model and from its baselines."""
        with running(self.device, self.n_jobs):
            inputs = self._encode(collection)
            return {
                "model": softmax(self.stack_.decision_function(inputs), axis=1),
                "majority": np.eye(len(self.classes_))[np.full(len(collection.sizes), self.majority_)],
                "no edges": softmax(self.no_edges_.decision_function(inputs), axis=1),
            }

    def summary(self) -> dict[str, object]:
        return {
            "classes": self.classes_.astype(str).tolist(),
            "features": "none" if self.encoder_ is None else self.encoder_.describe(),
            "weights": self.weights_,
            "validation_score": self.validation_score_,
        }

    @property
    def weights_(self) -> dict[str, float]:
        return self.stack_.weights

    def _encode(self, collection: Collection) -> EncodedGraphs:
        return EncodedGraphs.of(collection, self.encoder_, self.optional_attributes_)


def _copies(collection: Collection, targets: Multiclass) -> list[str]:
    """Return the attributes that give the graphs' classes away."""
    table = collection.graph_attributes()
    copies = sorted(table.columns[find_copies(table, targets)]) if table.shape[1] else []
    if copies:
        note(f"Features not used, as they are a copy of the classes: {examples(copies, 8)}.")
    return copies


def _sorted(data: LabelledGraphs) -> LabelledGraphs:
    return data.take(key_order(np.column_stack([data.keys(), data.targets.values.astype(np.uint64)])))
