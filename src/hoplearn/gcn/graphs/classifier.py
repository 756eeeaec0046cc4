"""Classifying whole graphs."""

import math
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from sklearn.base import ClassifierMixin
from threadpoolctl import threadpool_limits

from hoplearn.core.errors import InputError, check_choice
from hoplearn.core.memory import require_memory
from hoplearn.core.model import Model
from hoplearn.core.seeds import RandomState
from hoplearn.core.wording import examples
from hoplearn.gcn.blending import blend_weights, probabilities_of
from hoplearn.gcn.devices import running
from hoplearn.gcn.graphs.network import Batcher, GraphNetwork, network_logits, train_graph_network
from hoplearn.gcn.graphs.summaries import (
    MOST_EXAMPLES,
    Collection,
    attribute_table,
    fit_kernel,
    kernel_scores,
)
from hoplearn.gcn.old_features import FeatureEncoder, usable_columns
from hoplearn.gcn.settings import check_settings, shared_seed
from hoplearn.gcn.training import History, load_weights, weights_of
from hoplearn.graph.graph import Graph, as_graph
from hoplearn.graph.splits import split_rows

MODELS = ("blend", "network", "gcn")
_VALIDATION_SHARE = 0.2
_FEWEST_VALIDATION_GRAPHS = 4


class GraphClassifier(ClassifierMixin, Model):
    """Classify whole graphs by their structure and their nodes' attributes.

    Every column of a graph's ``node_data`` is a feature; one named "label" is a category. The default
    blends a trained convolutional network with a kernel classifier over pooled, untrained
    convolutions, which needs fewer examples. Both also see degrees and the sizes of rings.

    Parameters
    ----------
    model : {"blend", "network", "gcn"}
        The blend, its network alone, or the textbook two-layer GCN with mean pooling.
    hidden, dropout
    layers, learning_rate, weight_decay, epochs, patience, batch_size
        The network's settings. None suits them to the model and the number of graphs.
    device : {"cpu", "cuda", "cuda:N", "auto"}

    Attributes
    ----------
    classes_ : numpy.ndarray
    weights_ : dict
        The weights of the network and the kernel classifier in the blend.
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
        "classes_",
        "encoder_",
        "optional_",
        "network_",
        "kernel_",
        "baselines_",
        "weights_",
        "history_",
        "validation_score_",
        "held_out_",
    )

    def __init__(
        self,
        model: str = "blend",
        *,
        hidden: int = 32,
        layers: int | None = None,
        dropout: float = 0.2,
        learning_rate: float | None = None,
        weight_decay: float | None = None,
        epochs: int | None = None,
        patience: int | None = None,
        batch_size: int | None = None,
        device: str | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
        random_state: RandomState = None,
    ) -> None:
        self.model = model
        self.hidden = hidden
        self.layers = layers
        self.dropout = dropout
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.epochs = epochs
        self.patience = patience
        self.batch_size = batch_size
        self.device = device
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def fit(self, graphs: Any, y: Any) -> Self:
        """Learn from a list of graphs and one class for each."""
        check_choice("model", self.model, MODELS)
        check_settings(self)
        graphs, seed = as_graphs(graphs), shared_seed(self.random_state)
        classes, truth = class_numbers(y, len(graphs))
        table = attribute_table(graphs)
        encoder = FeatureEncoder.fit(table) if usable_columns(table) else None
        collection = _collect(graphs, table, encoder)
        validation = split_rows(truth, [_VALIDATION_SHARE], seed)[1]
        validation = validation if len(validation) >= _FEWEST_VALIDATION_GRAPHS else validation[:0]
        with running(self.device, self.n_jobs, seed) as device, threadpool_limits(1, "blas"):
            batcher = Batcher(collection, self.model == "gcn", device)
            network, history, checked = self._fit_network(batcher, truth, validation)
            logits, prior, kernel = [checked], {"network": 1.0}, None
            if self.model == "blend":
                kernel, left_out = fit_calibrated_kernel(collection.summaries(), truth, len(classes), seed)
                logits, prior = [checked, left_out[validation]], {"network": 0.3, "kernel": 0.7}
            no_edges = fit_calibrated_kernel(collection.summaries(edges=False), truth, len(classes), seed)[0]
        weights = np.maximum(blend_weights(logits, truth[validation], list(prior.values())), 0.01)
        right = np.tensordot(weights, logits, 1).argmax(axis=1) == truth[validation]
        self.classes_, self.encoder_, self.history_ = classes, encoder, history.to_frame()
        self.optional_ = table.columns[table.isna().any()].tolist()  # Later graphs may lack these too.
        self.network_, self.kernel_ = weights_of(network), kernel
        self.weights_ = dict(zip(prior, weights.tolist(), strict=True))
        self.baselines_: dict[str, Any] = {"majority": int(np.bincount(truth).argmax()), "no_edges": no_edges}
        self.validation_score_ = float(right.mean()) if len(right) else math.nan
        self.held_out_: dict[str, Any] | None = None
        return self

    def predict_proba(self, graphs: Any) -> np.ndarray:
        """Return graphs x `classes_` probabilities. A graph's answer does not depend on the others."""
        collection = self._collection(graphs)
        with running(self.device, self.n_jobs) as device:
            batcher = Batcher(collection, self.model == "gcn", device)
            everything = batcher.pieces(np.arange(len(collection.sizes)))
            logits = network_logits(self._loaded(batcher), everything).astype(float)
        logits *= self.weights_["network"]
        if self.kernel_ is not None:
            logits += self.weights_["kernel"] * kernel_scores(self.kernel_, collection.summaries())
        return probabilities_of(logits, several=False)

    def predict(self, graphs: Any) -> np.ndarray:
        """Return each graph's class."""
        chosen = self.predict_proba(graphs).argmax(axis=1)
        return self.classes_[chosen]

    def baseline_proba(self, graphs: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return the answers of the majority class, and of the kernel classifier when it sees no edges."""
        rows = self._collection(graphs).summaries(edges=False)
        majority = np.eye(len(self.classes_))[[self.baselines_["majority"]] * len(rows)]
        return majority, probabilities_of(kernel_scores(self.baselines_["no_edges"], rows), several=False)

    @torch.no_grad()
    def embed(self, graphs: Any) -> np.ndarray:
        """Return the network's pooled vector for each graph."""
        collection = self._collection(graphs)
        with running(self.device, self.n_jobs) as device:
            batcher = Batcher(collection, self.model == "gcn", device)
            network, everything = self._loaded(batcher), batcher.pieces(np.arange(len(collection.sizes)))
            return np.vstack([network.embed(batch).cpu().numpy() for batch in everything])

    def _collection(self, graphs: Any) -> Collection:
        self._check_fitted()
        graphs = as_graphs(graphs)
        table = attribute_table(graphs)
        table[[name for name in self.optional_ if name not in table]] = np.nan
        return _collect(graphs, table, self.encoder_)

    def _fit_network(
        self, batcher: Batcher, truth: np.ndarray, validation: np.ndarray
    ) -> tuple[GraphNetwork, History, np.ndarray]:
        """Return the network refitted on all graphs, and its earlier history and validation logits."""
        everything, classes, settings = np.arange(len(truth)), int(truth.max()) + 1, self.get_params()
        network, training = self._network(batcher, classes), np.delete(everything, validation)
        history = train_graph_network(network, batcher, truth, training, validation, settings)
        if not len(validation):
            return network, history, np.empty((0, classes))
        logits = network_logits(network, batcher.pieces(validation))
        network, settings["epochs"] = self._network(batcher, classes), history.best_epoch
        train_graph_network(network, batcher, truth, everything, validation[:0], settings)
        return network, history, logits

    def _network(self, batcher: Batcher, classes: int) -> GraphNetwork:
        layers = self.layers or (2 if batcher.textbook else 3)
        sizes = batcher.features.shape[1], classes, self.hidden or 32, layers
        return GraphNetwork(*sizes, self.dropout, batcher.textbook).to(batcher.device)

    def _loaded(self, batcher: Batcher) -> GraphNetwork:
        with torch.random.fork_rng([]):
            network = self._network(batcher, len(self.classes_))
        load_weights(network, self.network_)
        return network

    def _state(self) -> dict[str, Any]:
        return super()._state() | {"encoder_": self.encoder_ and vars(self.encoder_)}

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state | {"encoder_": state["encoder_"] and FeatureEncoder(**state["encoder_"])})


def as_graphs(graphs: Any) -> list[Graph]:
    """Return a list of `Graph`s for a list of graphs in any form."""
    if not np.iterable(graphs) or isinstance(graphs, str | pd.DataFrame) or hasattr(graphs, "is_multigraph"):
        raise InputError(
            "Expected a list of graphs. Put one graph in a list; read a folder with read_graphs."
        )
    if not (graphs := [as_graph(graph) for graph in graphs]):
        raise InputError("The list of graphs is empty.")
    return graphs


def class_numbers(y: Any, graphs: int, trainable: bool = True) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted classes and each graph's number among them."""
    if np.shape(y) != (graphs,):
        raise InputError(
            f"Each of the {graphs:,} graphs needs one class, and the labels have shape {np.shape(y)}."
        )
    if (blank := pd.isna(np.asarray(y, object))).any():
        raise InputError(f"Graph {blank.argmax() + 1:,} has no class. Label it or leave it out.")
    try:
        classes, truth = np.unique(np.asarray(y), return_inverse=True)
    except TypeError:
        raise InputError("The labels mix text and numbers. Write them all the same way.") from None
    if trainable and len(classes) < 2:
        raise InputError(
            f"The labels have one class only ({examples(classes)}). Give graphs of at least two."
        )
    return classes, truth


def fit_calibrated_kernel(
    rows: np.ndarray, truth: np.ndarray, classes: int, seed: int
) -> tuple[dict[str, Any], np.ndarray]:
    """Fit the kernel classifier on at most `MOST_EXAMPLES` rows; return it, and out-of-sample logits."""
    used, unused = split_rows(truth, [max(0, 1 - MOST_EXAMPLES / len(truth))], seed)
    kernel, left_out = fit_kernel(rows[used], truth[used], classes)
    logits = np.empty((len(truth), classes))
    logits[used] = left_out
    if len(unused):
        logits[unused] = kernel_scores(kernel, rows[unused])
    scale = max(blend_weights([logits], truth, [3.0])[0], 0.1)
    return kernel | {"weights": kernel["weights"] * scale}, logits * scale


def _collect(graphs: list[Graph], table: pd.DataFrame, encoder: FeatureEncoder | None) -> Collection:
    width, entries = 9 + (encoder.width if encoder else 0), sum(graph.adjacency.nnz for graph in graphs)
    require_memory(
        40 * len(table) * width + 60 * entries,
        f"Classifying {len(graphs):,} graphs with {len(table):,} nodes in all",
        "Use fewer graphs or fewer node attributes.",
    )
    return Collection.of(graphs, table, encoder)
