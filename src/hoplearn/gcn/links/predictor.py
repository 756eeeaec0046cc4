"""Predicting the missing edges of a graph."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.special import expit

from hoplearn.core.errors import InputError, check_choice, check_count
from hoplearn.core.memory import require_memory
from hoplearn.core.model import Model
from hoplearn.core.progress import progress
from hoplearn.core.seeds import RandomState
from hoplearn.core.threads import resolve_jobs
from hoplearn.gcn.devices import running
from hoplearn.gcn.inputs import Inputs
from hoplearn.gcn.links.scorers import AutoencoderScorer, PairScorer, fit_autoencoder, fit_pair_network
from hoplearn.gcn.settings import check_settings, shared_seed
from hoplearn.graph.graph import Graph, as_graph
from hoplearn.graph.ids import locate, locate_all
from hoplearn.graph.names import find_ends
from hoplearn.graph.splits import hold_out_edges

MODELS = {"pairs": (fit_pair_network, PairScorer), "gcn": (fit_autoencoder, AutoencoderScorer)}
_VALIDATION_SHARE = 5 / 90  # With a tenth held out for testing, the usual 85/5/10.
_MOST_VALIDATION_EDGES = 10_000


class LinkPredictor(Model):
    """Score pairs of nodes by how likely an edge between them is.

    The default describes a pair by its convolved features, its overlapping neighbourhoods and its
    short paths, and trains a small network on those descriptions. Nothing that it learns is tied to
    a node, so it scores new nodes and changed graphs as well as old ones.

    Parameters
    ----------
    model : {"pairs", "gcn"}
        The default, or the textbook two-layer GCN with dot products (a graph autoencoder).
    hidden, learning_rate, weight_decay, epochs, patience, batch_size
        The network's settings. None suits them to the graph.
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
    _saved = ("inputs_", "fitted_", "history_", "validation_score_", "held_out_")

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

    def fit(self, graph: Any, features: Any = None) -> Self:
        """Learn from a graph's edges, and from features by id or in node order if there are any.

        Some edges are held out to choose the epoch. Predictions then use the whole graph.
        """
        check_choice("model", self.model, MODELS)
        check_settings(self)
        graph, seed = as_graph(graph), shared_seed(self.random_state)
        self._scorer: Any = None  # This and the inputs of an earlier fit may take much of the memory.
        self.__dict__.pop("inputs_", None)
        self._require_memory(graph, features is not None)
        inputs = Inputs.join(graph, features, self.verbose)
        remaining, pairs, truth = hold_out_edges(
            inputs.adjacency, _VALIDATION_SHARE, _MOST_VALIDATION_EDGES, seed
        )
        training = replace(inputs, adjacency=remaining)
        if self.model == "gcn" and features is None:
            vectors = training.spectral_features(seed, resolve_jobs(self.n_jobs), self.verbose)
            inputs.features = training.features = vectors
        with running(self.device, self.n_jobs, seed) as device:
            fitted, history = MODELS[self.model][0](training, (pairs, truth), self.get_params(), seed, device)
        self.validation_score_ = fitted.pop("validation")
        self.inputs_, self.fitted_, self.history_ = inputs, fitted, history.to_frame()
        self.held_out_: dict[str, Any] | None = None
        return self

    def decision_function(self, pairs: Any, graph: Any = None, features: Any = None) -> np.ndarray:
        """Return a score for each pair of ids: the log-odds of a missing edge against a random non-edge.

        `graph` and `features` replace those of training, for this call, and may have new nodes.
        """
        with running(n_jobs=self.n_jobs):
            inputs, scorer = self._prepared(graph, features)
            scores: np.ndarray = scorer.score(locate_pairs(inputs.nodes, pairs))
        return scores

    def predict_proba(self, pairs: Any, graph: Any = None, features: Any = None) -> np.ndarray:
        """Return pairs x (no edge, edge), as if half of all pairs were edges; in truth far fewer are."""
        scores = self.decision_function(pairs, graph, features)
        return np.column_stack([expit(-scores), expit(scores)])

    def predict(self, pairs: Any, graph: Any = None, features: Any = None) -> np.ndarray:
        """Tell whether each pair looks more like an edge than like a random non-edge."""
        return self.decision_function(pairs, graph, features) > 0

    def suggest(
        self, nodes: Any = None, k: int = 10, graph: Any = None, features: Any = None
    ) -> pd.DataFrame:
        """Return the `k` likeliest new edges from each of these nodes, or from all.

        The columns are ``source``, ``target``, ``rank`` and ``score``. Memory does not grow with the
        square of the graph: in one of over 2,000 nodes, a shortlist of a few hundred is scored.
        """
        check_count("k", k)
        with running(n_jobs=self.n_jobs):
            inputs, scorer = self._prepared(graph, features)
            sources = np.arange(len(inputs.nodes)) if nodes is None else locate_all(inputs.nodes, nodes)
            found = [np.empty((0, 4))]
            with progress("Suggesting", len(sources), self.verbose) as bar:
                for source in sources.tolist():
                    found.append(_suggestions(scorer, inputs.adjacency, source, k))
                    bar.advance()
        *places, scores = np.concatenate(found).T
        starts, ends, ranks = np.array(places, np.int64)
        return pd.DataFrame(
            {"source": inputs.nodes[starts], "target": inputs.nodes[ends], "rank": ranks, "score": scores}
        )

    def embed(self) -> pd.DataFrame:
        """Return each node's convolved features or, without features, its convolved random signals."""
        with running(n_jobs=self.n_jobs):
            inputs, scorer = self._prepared(None, None)
        return pd.DataFrame(scorer.vectors, index=inputs.nodes)

    @property
    def nodes_(self) -> pd.Index:
        return self.inputs_.nodes

    def _prepared(self, graph: Any, features: Any) -> tuple[Inputs, Any]:
        self._check_fitted()
        inputs, scorer = self.inputs_.changed(graph, features, self.verbose), MODELS[self.model][1]
        if inputs is not self.inputs_:
            return inputs, scorer(self.fitted_, inputs, self.verbose)
        if self._scorer is None:
            self._scorer = scorer(self.fitted_, inputs, self.verbose)
        return inputs, self._scorer

    def _require_memory(self, graph: Graph, has_features: bool) -> None:
        an_entry = 400 if self.model == "gcn" else 45 * (1 + graph.directed)
        require_memory(
            graph.n_nodes * (1000 + 800 * has_features) + graph.adjacency.nnz * an_entry,
            f"Predicting links among {graph.n_nodes:,} nodes and {graph.n_edges:,} edges",
            "Use the default model." if self.model == "gcn" else "Use a smaller graph or a larger machine.",
        )

    def _state(self) -> dict[str, Any]:
        return super()._state() | {"inputs_": self.inputs_.state()}

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state | {"inputs_": Inputs.restore(state["inputs_"])})
        self._scorer = None


def locate_pairs(nodes: pd.Index, pairs: Any, strict: bool = True) -> np.ndarray:
    """Return pairs x 2 positions, for a DataFrame, array or list with two ids a row.

    An unknown id is refused or, unless `strict`, gets -1.
    """
    if isinstance(pairs, pd.DataFrame) and pairs.shape[1] >= 2:
        named = find_ends(list(pairs.columns))
        ends = [pairs.iloc[:, at] for at in ((0, 1) if None in named else named)]
    elif getattr(pairs, "shape", ())[1:] == (2,):
        ends = list(np.asarray(pairs).T)
    else:
        rows = list(pairs) if np.iterable(pairs) else [pairs]
        if any(isinstance(row, str) or not hasattr(row, "__len__") or len(row) != 2 for row in rows):
            raise InputError("pairs must have two node ids in each row, such as [('a', 'b'), ('a', 'c')].")
        ends = [[first for first, _ in rows], [second for _, second in rows]]
    return np.column_stack([(locate_all if strict else locate)(nodes, end) for end in ends])


def _suggestions(scorer: Any, adjacency: sp.csr_array, source: int, k: int) -> np.ndarray:
    """Return rows of source, target, rank and score."""
    joined = adjacency.indices[adjacency.indptr[source] : adjacency.indptr[source + 1]]
    targets = np.setdiff1d(scorer.candidates(source, k), np.append(joined, source), assume_unique=True)
    pairs = np.column_stack([np.full(len(targets), source), targets])
    scores = scorer.score(pairs)
    best = np.argsort(-scores, kind="stable")[:k]
    return np.column_stack([pairs[best], np.arange(1, len(best) + 1), scores[best]])
