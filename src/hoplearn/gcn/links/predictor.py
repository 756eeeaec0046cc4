"""Predicting the missing edges of a graph."""

from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import expit

from hoplearn.core.errors import check_choice, check_count
from hoplearn.core.memory import require_memory
from hoplearn.core.model import Model, fitting
from hoplearn.core.notes import note
from hoplearn.core.seeds import RandomState
from hoplearn.core.threads import resolve_jobs
from hoplearn.evaluation.edge_task import pair_ends
from hoplearn.evaluation.edges import Edges
from hoplearn.evaluation.features import FeaturesLike
from hoplearn.gcn.attributed import AttributedGraph
from hoplearn.gcn.devices import running
from hoplearn.gcn.links.gae import GAE, fit_gae
from hoplearn.gcn.links.pair_mlp import PairMLP, fit_pair_mlp
from hoplearn.gcn.links.scorer import Scorer
from hoplearn.gcn.settings import NetworkSettings, check_settings, shared_seed
from hoplearn.graph.graph import Graph, as_graph
from hoplearn.graph.ids import locate_all

_VALIDATION_SHARE = 5 / 90  # With a tenth held out for testing, the usual 85/5/10.
_MAX_VALIDATION_EDGES = 10_000


@dataclass(repr=False, eq=False)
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
    _scorer: Scorer | None = field(default=None, init=False)
    network_: PairMLP | GAE = field(init=False)

    model: str = "pairs"
    _: KW_ONLY
    hidden: int | None = None
    learning_rate: float | None = None
    weight_decay: float | None = None
    epochs: int | None = None
    patience: int | None = None
    batch_size: int | None = None
    device: str | None = None
    n_jobs: int | None = None
    verbose: bool = False
    random_state: RandomState = None

    @fitting
    def fit(self, graph: object, features: FeaturesLike | None = None) -> Self:
        """Learn from a graph's edges, and from features by id or in node order if there are any.

        Some edges are held out to choose the epoch. Predictions then use the whole graph.
        """
        check_choice("model", self.model, ("pairs", "gcn"))
        check_settings(self)
        graph, seed = as_graph(graph), shared_seed(self.random_state)
        self._scorer = None
        _require_memory(graph, self.model, features is not None)
        inputs = AttributedGraph.join(graph, features)
        edges = Edges.of(Graph.trusted(inputs.adjacency, inputs.nodes, inputs.directed))
        edges, validation = edges.set_aside(_VALIDATION_SHARE, _MAX_VALIDATION_EDGES, seed)
        visible, fit = inputs, fit_gae if self.model == "gcn" else fit_pair_mlp
        if self.model == "gcn":  # The other model masks edges itself.
            visible = replace(inputs, adjacency=edges.to_graph().adjacency)
            if features is None:
                vectors = visible.spectral_features(seed, resolve_jobs(self.n_jobs), self.verbose)
                inputs, visible = replace(inputs, features=vectors), replace(visible, features=vectors)
        with running(self.device, self.n_jobs, seed) as device:
            network, history, score = fit(visible, edges, validation, NetworkSettings.of(self), seed, device)
        self.inputs_, self.network_, self.columns_ = inputs, network, dict(graph.columns)
        self.history_, self.validation_score_ = history.to_frame(), score
        return self

    def decision_function(
        self, pairs: object, graph: object = None, features: FeaturesLike | None = None
    ) -> np.ndarray:
        """Return a score for each pair of ids: the log-odds of a missing edge against a random non-edge.

        `graph` and `features` replace those of training, for this call, and may have new nodes.
        """
        scorer = self._scorer_for(graph, features)
        ends = [locate_all(scorer.graph.nodes, ids) for ids in pair_ends(pairs, self.columns_)]
        return scorer.score(np.column_stack(ends))

    def predict(
        self, pairs: object, graph: object = None, features: FeaturesLike | None = None
    ) -> np.ndarray:
        """Tell whether each pair looks more like a missing edge than like a random non-edge."""
        return self.decision_function(pairs, graph, features) > 0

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
        scorer = self._scorer_for(graph, features)
        ids = scorer.graph.nodes
        return scorer.suggest(scorer.graph.positions if nodes is None else locate_all(ids, nodes), k)

    def embed(self) -> pd.DataFrame:
        """Return the GAE's vectors or, for the default model, the propagated features or random signals."""
        return pd.DataFrame(self._scorer_for(None, None).vectors[self.inputs_.positions], index=self.nodes_)

    @property
    def nodes_(self) -> pd.Index:
        return self.inputs_.given_nodes

    def summary(self) -> dict[str, object]:
        return self.inputs_.summary() | {"validation_score": self.validation_score_}

    def new_scorer(self, inputs: AttributedGraph) -> Scorer:
        """Convolve a graph, so that pairs of its nodes can be scored."""
        return Scorer(self.network_, inputs, self.inputs_.nodes, resolve_jobs(self.n_jobs), self.verbose)

    def _scorer_for(self, graph: object, features: FeaturesLike | None) -> Scorer:
        self._check_fitted()
        if graph is not None or features is not None:
            inputs = self.inputs_.changed(graph, features)
            if self.inputs_.directed and not inputs.directed:
                note("The model's graph was directed, and this one is not. If it should be, pass --directed.")
            return self.new_scorer(inputs)
        self._scorer = self._scorer or self.new_scorer(self.inputs_)
        return self._scorer


def _require_memory(graph: Graph, model: str, has_features: bool) -> None:
    """Refuse a graph whose propagated vectors, and copies of the edges, cannot fit."""
    bytes_per_node = 1800 if has_features else 1000
    bytes_per_entry = 400 if model == "gcn" else 90 if graph.directed else 45
    require_memory(
        graph.n_nodes * bytes_per_node + graph.adjacency.nnz * bytes_per_entry,
        f"Predicting links among {graph.n_nodes:,} nodes and {graph.n_edges:,} edges",
        "Use the default model." if model == "gcn" else "Use a smaller graph or a larger machine.",
    )
