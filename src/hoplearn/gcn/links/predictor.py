"""Predicting the missing edges of a graph."""

from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.special import expit

from hoplearn.core.errors import check_choice, check_count
from hoplearn.core.memory import require_memory
from hoplearn.core.model import Model, fitting
from hoplearn.core.progress import progress
from hoplearn.core.seeds import RandomState
from hoplearn.core.threads import resolve_jobs
from hoplearn.evaluation.edge_task import pair_ends
from hoplearn.evaluation.edges import Edges, LabelledPairs
from hoplearn.evaluation.features import FeaturesLike
from hoplearn.evaluation.keys import combine
from hoplearn.gcn.attributed import AttributedGraph
from hoplearn.gcn.devices import running
from hoplearn.gcn.links.gae import GAE, fit_gae
from hoplearn.gcn.links.interface import Scorer, Training
from hoplearn.gcn.links.pair_mlp import PairMLP, fit_pair_mlp
from hoplearn.gcn.settings import check_settings, shared_seed
from hoplearn.graph.graph import Graph, as_graph
from hoplearn.graph.ids import locate_all

_HIDDEN = 32
_VALIDATION_SHARE = 5 / 90  # With a tenth held out for testing, the usual 85/5/10.
_MAX_VALIDATION_EDGES = 10_000


class LinkPredictor(Model):
    """Score pairs of nodes by how likely an edge between them is.

    The default is a small MLP over 20 to 30 fixed features of a pair: counts of short paths, degrees, and
    cosines of propagated node features and random signals. None of its convolutions is trained. Nothing that
    it learns is tied to a node, so it scores new nodes and changed graphs as well as old ones.

    Parameters
    ----------
    model : {"pairs", "gcn"}
        The default, or the graph autoencoder (GAE) of Kipf and Welling (2016): a trained two-layer GCN with
        dot products. Without features, that reads a spectral embedding.
    hidden, learning_rate, weight_decay, epochs, patience, batch_size
        The network's settings. By default they are chosen by the model and the size of the graph.
    device : {"cpu", "cuda", "cuda:N", "auto"}
        Where the network trains.

    Attributes
    ----------
    nodes_ : pandas.Index
    history_ : pandas.DataFrame
        Loss and validation score, by epoch.
    validation_score_ : float
        ROC AUC on edges that were held out of training.

    Examples
    --------
    >>> import networkx as nx
    >>> model = LinkPredictor(random_state=0).fit(nx.karate_club_graph())
    >>> near, far = model.decision_function([(7, 13), (16, 26)])
    >>> bool(near > far)
    True
    """

    kind = "links"
    default_grid = {"hidden": [16, 32, 128], "learning_rate": [0.003, 0.01, 0.03]}
    _saved = ("inputs_", "network_", "history_", "validation_score_")
    _scorer: Scorer | None = None

    def __init__(
        self,
        model: str = "pairs",
        *,
        hidden: int | None = None,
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
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.epochs = epochs
        self.patience = patience
        self.batch_size = batch_size
        self.device = device
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    @fitting
    def fit(self, graph: object, features: FeaturesLike | None = None) -> Self:
        """Learn from a graph's edges, and from features by id or in node order if there are any.

        Some edges are held out to choose the epoch. Predictions then use the whole graph.
        """
        check_choice("model", self.model, ("pairs", "gcn"))
        check_settings(self)
        graph, seed = as_graph(graph), shared_seed(self.random_state)
        self._scorer = None
        self._require_memory(graph, features is not None)
        inputs = AttributedGraph.join(graph, features)
        edges, validation = _hold_out_validation(inputs, seed)
        visible = replace(inputs, adjacency=edges.graph.adjacency)
        if self.model == "gcn" and features is None:
            vectors = visible.spectral_features(seed, resolve_jobs(self.n_jobs), self.verbose)
            inputs, visible = replace(inputs, features=vectors), replace(visible, features=vectors)
        with running(self.device, self.n_jobs, seed) as device:
            hidden = self.hidden or _HIDDEN
            training = Training(visible, edges, validation, hidden, self, seed, device, self.verbose)
            fitted = fit_gae(training) if self.model == "gcn" else fit_pair_mlp(training)
        self.network_: PairMLP | GAE = fitted.network
        self.inputs_, self.history_ = inputs, fitted.history.to_frame()
        self.validation_score_, self.columns_ = fitted.validation_score, dict(graph.columns)
        return self

    def decision_function(
        self, pairs: object, graph: object = None, features: FeaturesLike | None = None
    ) -> np.ndarray:
        """Return a score for each pair of ids: the log-odds of a missing edge against a random non-edge.

        `graph` and `features` replace those of training, for this call, and may have new nodes.
        """
        inputs, scorer = self._prepare(graph, features)
        ends = pair_ends(pairs, self.columns_)
        return scorer.score(np.column_stack([locate_all(inputs.nodes, ids) for ids in ends]))

    def predict_proba(
        self, pairs: object, graph: object = None, features: FeaturesLike | None = None
    ) -> np.ndarray:
        """Return pairs x (no edge, edge), as if half of all pairs were edges; in truth far fewer are."""
        scores = self.decision_function(pairs, graph, features)
        return np.column_stack([expit(-scores), expit(scores)])

    def suggest(
        self, nodes: object = None, k: int = 10, graph: object = None, features: FeaturesLike | None = None
    ) -> pd.DataFrame:
        """Return the `k` likeliest new edges from each of these nodes, or from all.

        The columns are ``source``, ``target``, ``rank`` and ``score``. Memory does not grow with the
        square of the graph: in one of over 2,000 nodes, a shortlist of a few hundred is scored.
        """
        check_count("k", k)
        inputs, scorer = self._prepare(graph, features)
        sources = inputs.positions if nodes is None else locate_all(inputs.nodes, nodes)
        found = [np.empty((0, 4))]
        with progress("Suggesting", len(sources), self.verbose) as bar:
            for source in sources.tolist():
                found.append(_suggestions(scorer, inputs.adjacency, source, k))
                bar.advance()
        table = np.concatenate(found)
        starts, ends, ranks = table[:, :3].astype(np.int64).T
        ids = {"source": inputs.nodes[starts], "target": inputs.nodes[ends]}
        return pd.DataFrame({**ids, "rank": ranks, "score": table[:, 3]})

    def embed(self) -> pd.DataFrame:
        """Return the GAE's vectors or, for the default model, the propagated features or random signals."""
        inputs, scorer = self._prepare(None, None)
        return pd.DataFrame(scorer.vectors[inputs.positions], index=self.nodes_)

    @property
    def nodes_(self) -> pd.Index:
        return self.inputs_.given_nodes

    def summary(self) -> dict[str, object]:
        return self.inputs_.summary() | {"validation_score": self.validation_score_}

    def new_scorer(self, inputs: AttributedGraph) -> Scorer:
        """Convolve a graph, so that pairs of its nodes can be scored."""
        return self.network_.scorer(inputs, self.inputs_.nodes, resolve_jobs(self.n_jobs), self.verbose)

    def _prepare(self, graph: object, features: FeaturesLike | None) -> tuple[AttributedGraph, Scorer]:
        self._check_fitted()
        inputs = self.inputs_.changed(graph, features)
        if inputs is not self.inputs_:
            return inputs, self.new_scorer(inputs)
        if self._scorer is None:
            self._scorer = self.new_scorer(inputs)
        return inputs, self._scorer

    def _require_memory(self, graph: Graph, has_features: bool) -> None:
        """Refuse a graph whose propagated vectors, and copies of the edges, cannot fit."""
        bytes_per_node = 1800 if has_features else 1000
        bytes_per_entry = 400 if self.model == "gcn" else 90 if graph.directed else 45
        require_memory(
            graph.n_nodes * bytes_per_node + graph.adjacency.nnz * bytes_per_entry,
            f"Predicting links among {graph.n_nodes:,} nodes and {graph.n_edges:,} edges",
            "Use the default model." if self.model == "gcn" else "Use a smaller graph or a larger machine.",
        )


def _hold_out_validation(inputs: AttributedGraph, seed: int) -> tuple[Edges, LabelledPairs]:
    """Return the edges to learn from, in a graph that has no others, and the pairs to validate on."""
    keys = combine(np.arange(len(inputs.nodes)))  # The nodes are sorted by id, so positions serve as keys.
    edges = Edges.of(Graph.trusted(inputs.adjacency, inputs.nodes, inputs.directed), keys)
    split = edges.hold_out(_VALIDATION_SHARE, _MAX_VALIDATION_EDGES, seed)
    train = edges.take(split.train)
    return replace(train, graph=train.to_graph()), edges.take(split.test).with_non_edges(seed)


def _suggestions(scorer: Scorer, adjacency: sp.csr_array, source: int, k: int) -> np.ndarray:
    """Return rows of source, target, rank and score."""
    joined = adjacency.indices[adjacency.indptr[source] : adjacency.indptr[source + 1]]
    targets = np.setdiff1d(scorer.candidates(source, k), np.append(joined, source), assume_unique=True)
    pairs = np.column_stack([np.full(len(targets), source), targets])
    scores = scorer.score(pairs)
    best = np.argsort(-scores, kind="stable")[:k]
    return np.column_stack([pairs[best], np.arange(1, len(best) + 1), scores[best]])
