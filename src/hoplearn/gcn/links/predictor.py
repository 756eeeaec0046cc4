"""Predicting the missing edges of a graph, and the next ones of a log."""

from dataclasses import KW_ONLY, dataclass, field, replace
from functools import partial
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import expit

from hoplearn.core.errors import InputError, check_choice, check_count
from hoplearn.core.memory import require_memory
from hoplearn.core.model import Model, fitting
from hoplearn.core.native import one_blas_thread
from hoplearn.core.notes import note
from hoplearn.core.seeds import RandomState
from hoplearn.core.threads import resolve_jobs
from hoplearn.core.wording import examples
from hoplearn.evaluation.edge_task import pair_ends
from hoplearn.evaluation.edges import Edges
from hoplearn.evaluation.features import FeaturesLike
from hoplearn.gcn.attributed import AttributedGraph
from hoplearn.gcn.devices import running
from hoplearn.gcn.links.gae import GAE, fit_gae
from hoplearn.gcn.links.interactions import Interactions, is_log
from hoplearn.gcn.links.item_weights import ItemWeights, Sizes
from hoplearn.gcn.links.log import Log
from hoplearn.gcn.links.log_features import LogFeatures
from hoplearn.gcn.links.mlp import PairMLP
from hoplearn.gcn.links.ranker import Ranker
from hoplearn.gcn.links.rounds import hidden_lists
from hoplearn.gcn.links.scorer import Scorer
from hoplearn.gcn.links.signals import best_places
from hoplearn.gcn.links.suggestions import allowed_mask, explained_table, suggestion_table
from hoplearn.gcn.links.training import fit_pair_mlp, fit_ranking
from hoplearn.gcn.settings import NetworkSettings, check_settings, shared_seed
from hoplearn.gcn.training import History
from hoplearn.graph.conversion import as_graph
from hoplearn.graph.graph import Graph
from hoplearn.graph.ids import as_ids, locate, locate_all

_VALIDATION_SHARE = 5 / 90  # With a tenth held out for testing, the usual 85/5/10.
_MAX_VALIDATION_EDGES = 10_000


@dataclass(repr=False, eq=False)
class LinkPredictor(Model):
    """Score pairs of nodes by how likely an edge between them is, and suggest the likeliest.

    The default is a small MLP over fixed features of a pair. Nothing that it learns is tied to a node, so it
    scores new nodes and changed graphs as well as old ones.

    - In a graph, the features are counts of short paths, degrees, and cosines of propagated node features and
      random signals. None of its convolutions is trained.
    - In a log, which has two kinds of node or times, they come from the source's history: what goes with it,
      what follows it, what similar sources took, and the target's recent activity.

    Parameters
    ----------
    model : {"pairs", "gcn"}
        The default, or the graph autoencoder (GAE) of Kipf and Welling (2016): a trained two-layer GCN with
        dot products. Without features, that reads a spectral embedding.
    repeats
        Let targets that a source already has be suggested again, and train and score for that.
    hidden, learning_rate, weight_decay, epochs, patience, batch_size
        The network's settings. By default they are chosen by the model and the size of the graph.
    device : {"cpu", "cuda", "cuda:N", "auto"}
        Where the network trains.

    Attributes
    ----------
    nodes_, targets_ : pandas.Index
        The ids that get suggestions, and those that are suggested.
    history_ : pandas.DataFrame
        Loss and validation score, by epoch.
    validation_score_ : float
        On edges that were held out of training: ROC AUC or, in a log, their mean discounted gain.

    Examples
    --------
    >>> import networkx as nx
    >>> model = LinkPredictor(random_state=0).fit(nx.karate_club_graph())
    >>> near, far = model.decision_function([(7, 13), (16, 26)])
    >>> bool(near > far)
    True
    >>> purchases = pd.DataFrame([(user, (user + turn) % 12) for user in range(60) for turn in range(4)])
    >>> model = LinkPredictor(random_state=0).fit(purchases.set_axis(["user", "item"], axis=1))
    >>> model.suggest_from([3, 4, 6], k=1)["target"].tolist()
    [5]
    """

    kind = "links"
    default_grid = {"hidden": [16, 32, 128], "learning_rate": [0.003, 0.01, 0.03]}
    _saved = ("inputs_", "network_", "item_weights_", "sizes_", "history_", "validation_score_")
    _scorer: Scorer | Ranker | None = field(default=None, init=False)
    inputs_: AttributedGraph | Interactions = field(init=False)
    item_weights_: ItemWeights | None = field(init=False)
    sizes_: Sizes | None = field(init=False)
    network_: PairMLP | GAE = field(init=False)

    model: str = "pairs"
    _: KW_ONLY
    repeats: bool = False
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
    def fit(
        self,
        graph: object,
        features: FeaturesLike | None = None,
        user_graph: object = None,
        item_graph: object = None,
    ) -> Self:
        """Learn from a graph's edges, and from features by id or in node order if there are any.

        With two kinds of node, the features are those of one kind, and each kind may have a graph of its own.
        Some edges are held out to choose the epoch. Predictions then use the whole graph.
        """
        graph = as_graph(graph)
        if self.reads_as_log(graph, user_graph, item_graph):
            self.columns_ = dict(graph.columns)
            return self.fit_log(Interactions.of(graph, features, (user_graph, item_graph))[0])
        seed, self._scorer = shared_seed(self.random_state), None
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
        self.item_weights_ = self.sizes_ = None
        return self

    @fitting
    def fit_log(self, inputs: Interactions) -> Self:
        """Like `fit`, for a log that has been checked."""
        seed, self._scorer = shared_seed(self.random_state), None
        side, sizes = inputs.side_weights(seed), Sizes.for_log(inputs.log)
        ranker, history, score = self.train_ranker(inputs.log, side, sizes)
        self.inputs_, self.network_, self.history_ = inputs, ranker.network, history.to_frame()
        self.item_weights_, self.sizes_ = ranker.features.weights, ranker.features.sizes
        self.validation_score_, self._scorer = score, ranker
        return self

    def train_ranker(self, log: Log, side: ItemWeights, sizes: Sizes) -> tuple[Ranker, History, float]:
        """Train on a log with these settings, and return the result with its curves and validation score."""
        seed, threads = shared_seed(self.random_state), resolve_jobs(self.n_jobs)
        needed = 200 * len(log) + 40 * sizes.neighbours * log.shape[1] + 4 * sizes.rank * sum(log.shape)
        require_memory(needed, f"Learning from {len(log):,} rows", "Use fewer rows or a larger machine.")
        with running(self.device, self.n_jobs, seed) as device, one_blas_thread:
            lists, sizes = hidden_lists(log, side, sizes, self.repeats, seed, threads, self.verbose)
            network, history, score = fit_ranking(lists, NetworkSettings.of(self), seed, device)
            del lists
            features = LogFeatures.fit(log, side, sizes, seed, threads)
        return Ranker(features, network, threads, self.verbose), history, score

    def reads_as_log(self, graph: Graph, *side_graphs: object) -> bool:
        """Check the settings against a graph, and tell whether it is a log."""
        check_choice("model", self.model, ("pairs", "gcn"))
        check_choice("repeats", self.repeats, (False, True))
        check_settings(self)
        if graph.kinds is None and any(one is not None for one in side_graphs):
            raise InputError("A user or item graph needs a log with two kinds of node. Pass --two-mode.")
        if is_log(graph) and self.model == "gcn":
            raise InputError(
                "The gcn model uses neither kinds of node nor times. Use the default model, or ignore them "
                "with --one-mode and --time none."
            )
        return is_log(graph)

    def decision_function(
        self, pairs: object, graph: object = None, features: FeaturesLike | None = None
    ) -> np.ndarray:
        """Return a score for each pair of ids: the log-odds of a missing edge against a random non-edge.

        `graph` and `features` change those of training, for this call, and may have new nodes. Further rows
        of a log are added to it.
        """
        inputs, scorer = self._changed(graph, features)
        sources, targets = pair_ends(pairs, self.columns_)
        if isinstance(inputs, AttributedGraph):
            ends = [locate_all(inputs.nodes, ids) for ids in (sources, targets)]
            return scorer.score(np.column_stack(ends))
        if ((rows := inputs.find(sources, 0)) < 0).any():
            note(f"Pairs with an unknown source, scored by recent popularity: {np.sum(rows < 0):,}.")
        return scorer.score(np.column_stack([rows, _find_all(inputs, targets)]))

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
        self,
        nodes: object = None,
        k: int = 10,
        graph: object = None,
        features: FeaturesLike | None = None,
        *,
        repeats: bool | None = None,
        allowed: object = None,
        excluded: object = None,
    ) -> pd.DataFrame:
        """Return the `k` likeliest new edges from each of these nodes, or from all. Users get only items.

        The columns are ``source``, ``target``, ``rank`` and ``score``. For a log, ``reason`` follows, and
        ``fallback``, which flags an unknown source: it gets what is popular now. Memory does not grow with
        the square of the graph, as a shortlist of a few hundred is scored.

        Parameters
        ----------
        graph, features
            As for `decision_function`.
        repeats
            Whether targets that a source already has may come again. By default, as in training.
        allowed, excluded
            Suggest only these ids, and none of those.
        """
        check_count("k", k)
        inputs, scorer = self._changed(graph, features)
        mask, repeats = _mask(inputs, allowed, excluded), self.repeats if repeats is None else repeats
        if isinstance(inputs, AttributedGraph):
            rows = inputs.positions if nodes is None else locate_all(inputs.nodes, nodes)
            targets, scores = scorer.best(rows, k, mask, repeats)[:2]
            return suggestion_table(inputs.nodes[rows], inputs.nodes, targets, scores)
        assert isinstance(scorer, Ranker)
        ids = inputs.sources if nodes is None else as_ids(nodes)
        rows = np.arange(len(ids)) if nodes is None else inputs.find(ids, 0)
        is_known = scorer.features.has_evidence(scorer.features.askers, rows)
        if len(unknown := ids[~is_known]):
            note(
                f"Unknown ids, which get the most popular items: {len(unknown):,} ({examples(unknown[:3])})."
            )
            if inputs.kinds and len(items := unknown[inputs.find(unknown, -1) >= 0]):
                note(f"These ids are items, not users: {examples(items[:3])}. Use --similar or --taken.")
        ranking = scorer.best(rows, k, mask, repeats, explain=True)
        return explained_table(ids, inputs.targets, ranking, is_known)

    def suggest_from(
        self,
        targets: object,
        k: int = 10,
        *,
        repeats: bool | None = None,
        allowed: object = None,
        excluded: object = None,
    ) -> pd.DataFrame:
        """Like `suggest`, for someone new who has just taken these targets in turn, without ``source``."""
        check_count("k", k)
        inputs, ranker = self._changed(None, None)
        if isinstance(inputs, AttributedGraph) or isinstance(ranker, Scorer):
            raise InputError("This model was not trained on a log. Give the new node's edges with --graph.")
        ids = as_ids(targets)
        taken = inputs.find(ids, -1)
        if (taken < 0).any():
            note(f"Left out the ids that the model does not know: {examples(ids[taken < 0])}.")
        askers, row = ranker.features.newcomer(taken[taken >= 0]), np.zeros(1, int)
        repeats = self.repeats if repeats is None else repeats
        is_known = ranker.features.has_evidence(askers, row)
        ranking = ranker.best(row, k, _mask(inputs, allowed, excluded), repeats, askers, explain=True)
        return explained_table(pd.Index(["new"]), inputs.targets, ranking, is_known).drop(columns="source")

    def similar(
        self, targets: object, k: int = 10, *, allowed: object = None, excluded: object = None
    ) -> pd.DataFrame:
        """Return the `k` items, or nodes, most like each of these, in the first columns of `suggest`."""
        check_count("k", k)
        inputs, scorer = self._changed(None, None)
        ids, rows, mask = _targets(inputs), _find_all(inputs, targets), _mask(inputs, allowed, excluded)
        best, scores = np.full((len(rows), min(k, len(ids))), -1), np.zeros((len(rows), min(k, len(ids))))
        for number, row in enumerate(rows):
            values = np.where(True if mask is None else mask, scorer.similarities(row), -np.inf)
            values[row] = -np.inf
            best[number] = best_places(values[None], best.shape[1])
            scores[number] = values[best[number]]
        return suggestion_table(ids[rows], ids, np.where(scores > -np.inf, best, -1), scores)

    def embed(self) -> pd.DataFrame:
        """Return the GAE's vectors, the propagated features or random signals, or a log's target vectors."""
        inputs, scorer = self._changed(None, None)
        if isinstance(scorer, Ranker):
            return pd.DataFrame(scorer.features.tables.vectors, index=_targets(inputs))
        return pd.DataFrame(scorer.vectors[scorer.graph.positions], index=self.nodes_)

    @property
    def nodes_(self) -> pd.Index:
        return self.inputs_.sources if isinstance(self.inputs_, Interactions) else self.inputs_.given_nodes

    @property
    def targets_(self) -> pd.Index:
        return _targets(self.inputs_)

    def summary(self) -> dict[str, object]:
        return self.inputs_.summary() | {"validation_score": self.validation_score_}

    def new_scorer(self, inputs: AttributedGraph | Interactions) -> Scorer | Ranker:
        """Convolve a graph or a log, so that pairs of its nodes can be scored."""
        threads, network = resolve_jobs(self.n_jobs), self.network_
        if isinstance(inputs, AttributedGraph):
            return Scorer(network, inputs, self.targets_, threads, self.verbose)
        assert isinstance(network, PairMLP) and self.item_weights_ and self.sizes_
        if inputs is self.inputs_:
            features = LogFeatures.of(inputs.log, self.item_weights_, self.sizes_)
        else:
            with one_blas_thread:
                side = inputs.side_weights(network.seed)
                features = LogFeatures.fit(inputs.log, side, self.sizes_, network.seed, threads)
        return Ranker(features, network, threads, self.verbose)

    def __getstate__(self) -> dict[str, object]:
        return super().__getstate__() | {"_scorer": None}

    def _changed(
        self, graph: object, features: FeaturesLike | None
    ) -> tuple[AttributedGraph | Interactions, Scorer | Ranker]:
        self._check_fitted()
        if graph is None and features is None:
            self._scorer = self._scorer or self.new_scorer(self.inputs_)
            return self.inputs_, self._scorer
        if isinstance(self.inputs_, Interactions):
            further = None if graph is None else self.inputs_.read(graph, self.columns_)
            log = self.inputs_.changed(further, features)
            return log, self.new_scorer(log)
        inputs = self.inputs_.changed(graph, features)
        if self.inputs_.directed and not inputs.directed:
            note("The model's graph was directed, and this one is not. If it should be, pass --directed.")
        return inputs, self.new_scorer(inputs)


def _targets(inputs: AttributedGraph | Interactions) -> pd.Index:
    return inputs.targets if isinstance(inputs, Interactions) else inputs.nodes


def _find(inputs: AttributedGraph | Interactions, ids: object) -> np.ndarray:
    return inputs.find(ids, -1) if isinstance(inputs, Interactions) else locate(inputs.nodes, ids)


def _find_all(inputs: AttributedGraph | Interactions, ids: object) -> np.ndarray:
    ids = as_ids(ids)
    rows = _find(inputs, ids)
    return rows if (rows >= 0).all() else locate_all(_targets(inputs), ids, "the model's targets")


def _mask(inputs: AttributedGraph | Interactions, allowed: object, excluded: object) -> np.ndarray | None:
    return allowed_mask(_targets(inputs), partial(_find, inputs), allowed, excluded)


def _require_memory(graph: Graph, model: str, has_features: bool) -> None:
    """Refuse a graph whose propagated vectors, and copies of the edges, cannot fit."""
    bytes_per_node = 1800 if has_features else 1000
    bytes_per_entry = 400 if model == "gcn" else 90 if graph.directed else 45
    require_memory(
        graph.n_nodes * bytes_per_node + graph.adjacency.nnz * bytes_per_entry,
        f"Predicting links among {graph.n_nodes:,} nodes and {graph.n_edges:,} edges",
        "Use the default model." if model == "gcn" else "Use a smaller graph or a larger machine.",
    )
