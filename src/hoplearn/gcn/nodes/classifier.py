"""Classifying the nodes of a graph from a few labels."""

import math
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp

from hoplearn.core.errors import InputError, check_choice
from hoplearn.core.memory import require_memory
from hoplearn.core.model import Model
from hoplearn.core.seeds import RandomState
from hoplearn.core.threads import resolve_jobs
from hoplearn.core.wording import examples
from hoplearn.gcn.blending import probabilities_of
from hoplearn.gcn.devices import running
from hoplearn.gcn.inputs import Inputs
from hoplearn.gcn.nodes.blend import MODELS, fit_blend, validation_folds
from hoplearn.gcn.nodes.members import Member, fit_member, member_logits, member_vectors
from hoplearn.gcn.nodes.targets import Targets, best_threshold, decide, target_scores
from hoplearn.gcn.settings import check_settings, shared_seed
from hoplearn.graph.graph import Graph, as_graph
from hoplearn.graph.ids import as_ids, locate, locate_all


class NodeClassifier(Model):
    """Classify nodes from their features, their neighbours and the labels nearby.

    The default blends five classifiers, weighted on validation labels: a network that smooths
    features over many hops, one that keeps a node apart from its neighbours, logistic regression on
    the features alone and on a spectral embedding, and label propagation. Without features, the
    embedding stands in. A graph too large for a full batch trains on sampled neighbourhoods.

    Parameters
    ----------
    model : {"blend", "smoothed", "separate", "gcn"}
        The blend, either of its networks alone, or the textbook two-layer GCN.
    hidden, hops, learning_rate, weight_decay, epochs, patience
        The networks' settings. None suits them to the graph and the number of labels.
    dropout : float
    batch_size : int, optional
        Train on sampled neighbourhoods of this many nodes a step, whatever the graph's size.
    device : {"cpu", "cuda", "cuda:N", "auto"}

    Attributes
    ----------
    classes_ : numpy.ndarray
        The class of each column of `predict_proba`.
    nodes_ : pandas.Index
    weights_ : dict
        Each member's weight in the blend.
    history_ : pandas.DataFrame
        The main network's loss and validation score, by epoch.
    validation_score_ : float
        Accuracy, or micro-F1 for several classes a node. NaN with too few labels to hold any out.

    Examples
    --------
    >>> edges = pd.DataFrame({"source": list("aabddec"), "target": list("bcceffd")})
    >>> model = NodeClassifier(random_state=0).fit(edges, pd.Series({"a": "left", "f": "right"}))
    >>> model.predict(["b", "e"]).tolist()
    ['left', 'right']
    """

    kind = "nodes"
    default_grid = {"dropout": [0.2, 0.5], "hidden": [32, 128], "hops": [2, 4, 10]}
    _saved = ("inputs_", "known_", "members_", "threshold_", "history_", "validation_score_", "held_out_")

    def __init__(
        self,
        model: str = "blend",
        *,
        hidden: int | None = None,
        hops: int | None = None,
        dropout: float = 0.5,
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
        self.hops = hops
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

    def fit(self, graph: Any, labels: Any, features: Any = None, validation: Any = None) -> Self:
        """Learn from the labelled nodes.

        Parameters
        ----------
        labels
            A Series or dict by id, or the name of a node attribute. Blanks are unlabelled. For several
            classes a node: lists, repeated ids, or a DataFrame of 0 and 1 with a column a class.
        features
            A DataFrame by id, or a dense or sparse matrix in node order.
        validation
            Labels that choose epochs and weights, and are never trained on. Without them a fifth of
            `labels` does that (several fifths in turn, if they are few), and the model is refitted on all.
        """
        graph = as_graph(graph)
        labels = _node_attribute(graph, labels) if isinstance(labels, str) else labels
        known, checked = Targets.join(graph.nodes, labels, validation, verbose=self.verbose)
        if validation is None:
            return self.fit_targets(graph, known, None, features)
        return self.fit_targets(graph, known.without(checked), checked, features)

    def fit_targets(
        self, graph: Graph, known: Targets, validation: Targets | None, features: Any = None
    ) -> Self:
        """Do the work of `fit`, for labels that are already joined to the graph."""
        check_choice("model", self.model, MODELS)
        check_settings(self)
        known.check_trainable()
        self._require_memory(graph, features, len(known.classes))
        seed = shared_seed(self.random_state)
        inputs = Inputs.join(graph, features, self.verbose)
        threads = resolve_jobs(self.n_jobs)
        if features is None:
            inputs.features = inputs.spectral_features(seed, threads, self.verbose, direction=True)
        elif self.model == "blend":
            inputs.structure = inputs.spectral_features(seed, threads, self.verbose, direction=True)
        folds = validation_folds(known, seed) if validation is None else [validation]
        with running(self.device, self.n_jobs, seed) as device:
            blend = fit_blend(MODELS[self.model], inputs, known, folds, self.get_params(), device)
        self.inputs_, self.known_, self.members_ = inputs, known, blend.members
        if "structure" not in self.weights_:
            inputs.structure = None
        self.threshold_ = best_threshold(blend.probabilities, blend.validation)
        self.history_ = blend.history.to_frame()
        self.validation_score_ = _main_score(blend.probabilities, blend.validation, self.threshold_)
        self.held_out_: dict[str, Any] | None = None
        self._probabilities: np.ndarray | None = None
        return self.refit_targets(known) if validation is None and len(blend.validation) else self

    def refit_targets(self, known: Targets) -> Self:
        """Train again on more labels, keeping the epochs and weights that validation chose."""
        self._probabilities = None
        with running(self.device, self.n_jobs, shared_seed(self.random_state)) as device:
            refitted = [
                fit_member(
                    old.name, self.inputs_, known, known.take([]), self.get_params() | old.choices, device
                )[0]
                for old in self.members_
            ]
        self.members_ = [
            replace(new, weight=old.weight) for new, old in zip(refitted, self.members_, strict=True)
        ]
        self.known_ = known
        return self

    def predict_proba(self, nodes: Any = None, graph: Any = None, features: Any = None) -> np.ndarray:
        """Return nodes x `classes_` probabilities, for the ids given or for all nodes in order.

        `graph` and `features` replace those of training, for this call. They may have new nodes;
        a known node that `features` leaves out keeps its own.
        """
        self._check_fitted()
        inputs = self.inputs_.changed(graph, features, self.verbose)
        rows = np.arange(len(inputs.nodes)) if nodes is None else locate_all(inputs.nodes, nodes)
        if inputs is not self.inputs_:
            return self._score_all(inputs, self.labels_in(inputs))[rows]
        if self._probabilities is None:
            self._probabilities = self._score_all(inputs, self.known_)
        return self._probabilities[rows]

    def predict(self, nodes: Any = None, graph: Any = None, features: Any = None) -> np.ndarray:
        """Return each node's class or, for several classes a node, a tuple of them."""
        probabilities = self.predict_proba(nodes, graph, features)
        if not self.known_.several:
            return self.classes_[probabilities.argmax(axis=1)]
        chosen = decide(probabilities, self.threshold_)
        return np.fromiter((tuple(self.classes_[flags].tolist()) for flags in chosen), object, len(chosen))

    def score(self, labels: Any, graph: Any = None, features: Any = None) -> float:
        """Return the accuracy on labels by id, or micro-F1 for several classes a node."""
        self._check_fitted()
        nodes = self.nodes_ if graph is None else (graph := as_graph(graph)).nodes
        (targets,) = Targets.join(nodes, labels, like=self.known_)
        return _main_score(self.predict_proba(nodes[targets.rows], graph, features), targets, self.threshold_)

    def embed(self, nodes: Any = None) -> pd.DataFrame:
        """Return the hidden layer of the network that weighs most, by id."""
        self._check_fitted()
        rows = np.arange(len(self.nodes_)) if nodes is None else locate_all(self.nodes_, nodes)
        member = max(self.members_, key=lambda member: ("hidden" in member.choices, member.weight))
        with running(self.device, self.n_jobs) as device:
            vectors = member_vectors(member, self.inputs_, self.known_, device, rows)
        return pd.DataFrame(vectors, index=self.nodes_[rows])

    def predictions(
        self, nodes: Any = None, graph: Any = None, features: Any = None, every_class: bool = False
    ) -> pd.DataFrame:
        """Return a table of ``id``, ``class`` and ``probability``, with a row for each class predicted.

        `every_class` adds a column ``probability_CLASS`` for each class.
        """
        graph = None if graph is None else as_graph(graph)
        probabilities = self.predict_proba(nodes, graph, features)
        ids = as_ids(nodes) if nodes is not None else self.nodes_ if graph is None else graph.nodes
        rows, columns = np.nonzero(decide(probabilities, self.threshold_ if self.known_.several else np.inf))
        table = pd.DataFrame(
            {"id": ids[rows], "class": self.classes_[columns], "probability": probabilities[rows, columns]}
        )
        if every_class:
            return table.join(
                pd.DataFrame(probabilities[rows], columns=self.classes_).add_prefix("probability_")
            )
        return table

    def unlabelled(self, graph: Any = None, features: Any = None) -> pd.Index:
        """Return the ids of the nodes whose labels the model has not learned from."""
        self._check_fitted()
        inputs = self.inputs_.changed(graph, features)
        return inputs.nodes.delete(self.labels_in(inputs).rows)

    def labels_in(self, inputs: Inputs) -> Targets:
        """Return the training labels at their places in another graph.

        An id alone does not make the same node: unrelated graphs are often numbered alike.
        """
        if inputs is self.inputs_:
            return self.known_
        rows = locate(inputs.nodes, self.nodes_)
        same = self.inputs_.recognised_in(inputs, rows)
        known = self.known_.take(same[self.known_.rows])
        return replace(known, rows=rows[known.rows])

    @property
    def classes_(self) -> np.ndarray:
        return self.known_.classes

    @property
    def nodes_(self) -> pd.Index:
        return self.inputs_.nodes

    @property
    def weights_(self) -> dict[str, float]:
        return {member.name: member.weight for member in self.members_}

    def _score_all(self, inputs: Inputs, known: Targets) -> np.ndarray:
        total = np.zeros((len(inputs.nodes), len(known.classes)), np.float32)
        with running(self.device, self.n_jobs) as device:
            for member in self.members_:
                total += np.float32(member.weight) * member_logits(member, inputs, known, device)
        return probabilities_of(total, known.several)

    def _require_memory(self, graph: Graph, features: Any, classes: int) -> None:
        width = 64 + (0 if features is None or sp.issparse(features) else np.shape(features)[-1])
        columns = width + 3 * (self.hidden or 64) + 4 * classes
        require_memory(
            4 * graph.n_nodes * columns + 30 * graph.adjacency.nnz * (1 + graph.directed),
            f"Classifying {graph.n_nodes:,} nodes into {classes:,} classes",
            "Merge rare classes, or use a smaller graph or a larger machine.",
        )

    def _state(self) -> dict[str, Any]:
        members = [vars(member) for member in self.members_]
        return super()._state() | {
            "inputs_": self.inputs_.state(),
            "known_": vars(self.known_),
            "members_": members,
        }

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        self.inputs_, self.known_ = Inputs.restore(state["inputs_"]), Targets(**state["known_"])
        self.members_ = [Member(**member) for member in state["members_"]]
        self._probabilities = None


def _node_attribute(graph: Graph, name: str) -> pd.Series:
    """Return one of a graph's node attributes, or say which there are."""
    if name not in graph.node_data:
        have = (
            f"It has {examples(graph.node_data.columns, 10)}" if graph.node_data.shape[1] else "It has none"
        )
        raise InputError(f"{name!r} is not a node attribute of the graph. {have}.")
    return graph.node_data[name]


def _main_score(probabilities: np.ndarray, targets: Targets, threshold: float) -> float:
    return next(iter(target_scores(probabilities, targets, threshold).values())) if len(targets) else math.nan
