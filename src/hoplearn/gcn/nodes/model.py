"""What the node classifier and the node regressor share: the stack, new graphs, and reasons."""

import copy
import math
from abc import abstractmethod
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import ClassVar, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.typing import ArrayLike

from hoplearn.core.errors import InputError, check_count
from hoplearn.core.memory import require_memory
from hoplearn.core.model import Grid, Model, fitting
from hoplearn.core.seeds import RandomState
from hoplearn.core.threads import resolve_jobs
from hoplearn.evaluation.features import FeaturesLike
from hoplearn.evaluation.splits import balanced_sample
from hoplearn.evaluation.stack import INTERCEPT, Stack, fit_stack
from hoplearn.evaluation.targets import Targets
from hoplearn.gcn.attributed import AttributedGraph, Cases
from hoplearn.gcn.devices import running
from hoplearn.gcn.nodes import members
from hoplearn.gcn.nodes.aggregated import AggregateEstimator
from hoplearn.gcn.nodes.dataset import LabelledNodes
from hoplearn.gcn.nodes.joining import Given, changed_graph
from hoplearn.gcn.nodes.labels import LabelsLike
from hoplearn.gcn.nodes.neural import Network, NetworkEstimator
from hoplearn.gcn.nodes.reasons import Explainer
from hoplearn.gcn.relational.graph import RelationalGraph
from hoplearn.gcn.settings import NetworkSettings, check_settings, shared_seed
from hoplearn.gcn.training import History
from hoplearn.graph.ids import as_ids, locate_all

# Networks stop early on the validation labels, and where those are few, look better there than they are.
_SIMPLEST = ("regression", "smoothed")
_FEW_HELD_OUT, _ENOUGH_HELD_OUT = 60, 500
_NODES_FOR_IMPORTANCES = 1000


@dataclass(repr=False, eq=False)
class NodeModel(Model):
    """A stack of networks, trees and regressions over a graph or a database. See `NodeClassifier`."""

    # `rows_`, `times_` and `targets_` are the labels. Those for validation come last.
    _saved: ClassVar[tuple[str, ...]] = (
        *("graph_", "rows_", "times_", "targets_", "n_validation_"),
        *("stack_", "histories_", "validation_score_"),
    )
    #: The kind of labels that the model learns.
    target: ClassVar[type[Targets]]
    #: The raw outputs of every node in a plain `graph_`, once they have been asked for.
    _outputs: np.ndarray | None = field(default=None, init=False)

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
    leaves: int | None = None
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
        *,
        table: str | None = None,
    ) -> Self:
        """Learn from the labelled nodes.

        Parameters
        ----------
        graph
            A graph in any form, or a `Database`.
        labels
            A Series or dict by id, or the name of a node attribute or of a ``"table.column"``. Blanks are
            unlabelled. In a database, the Series may be by (id, time): each row then sees only what came
            before its time. For multilabel nodes: lists, repeated ids, or a DataFrame of 0 and 1 with a
            column per class.
        features
            A DataFrame by id, or a dense or sparse matrix in node order. A copy of the labels is left out.
        validation
            Labels that choose epochs and weights, and are never trained on. Without them a fifth of `labels`
            does that (the latest, or several fifths in turn if they are few), and then all are trained on.
        table
            The kind of node in a database that the labels are for. By default, the one that has their ids.
        """
        data = Given(graph, labels, features, validation, table).for_training(self.target, self.keep_copies)
        checked = None if validation is None else data.take(data.marked("validation"))
        return self.fit_nodes(data.take(data.marked("train")), checked)

    @fitting
    def fit_nodes(self, train: LabelledNodes, validation: LabelledNodes | None) -> Self:
        """Do the work of `fit`, for labels that are already joined to the graph."""
        check_settings(self)
        if not len(train):
            raise InputError("Every labelled node is set aside for validation. Keep some for training.")
        train.targets.check_trainable()
        labels, seed = _joined(train, validation), shared_seed(self.random_state)
        targets = self._learn_targets(labels.targets[np.arange(len(train))], labels.targets)
        labels = replace(labels, targets=targets)
        priors = members.priors(self.model, labels)
        is_small = not labels.is_rare and priors.keys().isdisjoint({"trees", "residual"})
        folds = labels.folds(seed, len(labels) - len(train), _FEW_HELD_OUT if is_small else _ENOUGH_HELD_OUT)
        self._require_memory(labels)
        priors = {name: prior for name, prior in priors.items() if folds or prior}
        estimators = self._estimators(priors, train.graph)
        graph = self._with_embedding(train.graph, set(estimators), seed)
        with running(self.device, self.n_jobs, seed):
            examples, prefer = replace(labels, graph=graph).examples(), _SIMPLEST if is_small else ()
            fit = fit_stack(
                estimators, examples, folds, refit=validation is None, prefer=prefer, screen=["residual"]
            )
        self.graph_ = graph if "structure" in fit.stack.weights else graph.with_vectors(graph.features, None)
        self._keep(train, labels, fit.stack)
        self.histories_ = {
            name: one.histories[0].to_frame()
            for name in sorted(self.weights_, key=self.weights_.__getitem__, reverse=True)
            if isinstance(one := estimators[name], NetworkEstimator | AggregateEstimator) and one.histories
        }
        truth, outputs = fit.held_out.targets, fit.stacked_outputs()
        self._calibrate(outputs, truth)
        self.validation_score_ = self._validation_score(outputs, truth) if len(truth) else math.nan
        return self

    def refitted(self, data: LabelledNodes) -> Self:
        """Return a copy trained on more labels, with the epochs and weights that validation chose."""
        model, labels, earlier = copy.copy(self), _joined(data), self.stack_.members
        labels = replace(labels, graph=self.graph_, targets=self.as_learned(labels.targets))
        estimators = self._estimators(self.weights_, self.graph_)
        with running(self.device, self.n_jobs, shared_seed(self.random_state)):
            fitted = {name: estimators[name].refit(labels.examples(), [earlier[name]]) for name in earlier}
        model._keep(data, labels, Stack(fitted, self.weights_))
        return model

    def embed(self, nodes: ArrayLike | None = None) -> pd.DataFrame:
        """Return the hidden layer of the network that weighs most, by id, or else the raw outputs."""
        known, fitted = self.known_labels(), self.stack_.members
        ids, cases = self._cases(self.graph_, nodes)
        name = max(fitted, key=lambda one: (one in members.NETWORKS, one != INTERCEPT, self.weights_[one]))
        main = fitted[name]
        with running(self.device, self.n_jobs):
            if isinstance(main, Network):
                return pd.DataFrame(main.embed(known)[cases.rows], self.graph_.nodes[cases.rows])
            return pd.DataFrame(main.decision_function(replace(known, asked=cases)), ids)

    def explain(
        self,
        nodes: ArrayLike | None = None,
        graph: object = None,
        features: FeaturesLike | None = None,
        top: int = 5,
    ) -> pd.DataFrame:
        """Return what moved each node's score most: ``id``, ``reason`` in words, and ``contribution``.

        A node's `top` reasons come strongest first. A contribution is in the units of a number, or in the log
        odds of the rare class or else of the class predicted. The other arguments are as for `predict`.
        """
        check_count("top", top)
        joined = self._graph(graph, features)
        ids, cases = self._cases(joined, nodes)
        reasons = self._reasons(joined, cases, top)
        return pd.concat([id_columns(ids[reasons.index]), reasons.reset_index(drop=True)], axis=1)

    def importances(self) -> pd.Series:
        """Return the mean size of each column's, path's or neighbourhood's contribution, largest first."""
        known = self.known_labels()
        size = min(_NODES_FOR_IMPORTANCES, 2 * known.evidence)  # With a rare class, half are of that class.
        cases = known.cases.take(balanced_sample(known.strata(), len(known), size)[0])
        with running(self.device, self.n_jobs):
            directions = self._directions(self.outputs_in(self.graph_, cases))
            return self._explainer(self.graph_).importances(cases, directions)

    def unlabelled(self, graph: object = None, features: FeaturesLike | None = None) -> pd.Index:
        """Return the ids of the nodes whose labels the model has not learned from."""
        joined = self._graph(graph, features)
        return joined.given_nodes[self._is_unlabelled(joined, self._cases(joined, None)[1])]

    def known_labels(self, validation: bool = False) -> LabelledNodes:
        """Return the labels that the model learned from and, if asked, then those that validated it."""
        self._check_fitted()
        size = len(self.rows_) - (0 if validation else self.n_validation_)
        return LabelledNodes(self.graph_, self.rows_, self.targets_, self.times_).take(np.arange(size))

    def outputs_in(self, graph: AttributedGraph, cases: Cases | None, once: bool = False) -> np.ndarray:
        """Return the stack's raw outputs for some cases of a joined graph, or for all its nodes.

        A network answers for all nodes at one cost, so those of the model's graph are kept, unless `once`.
        """
        if graph is self.graph_ and cases is not None and not once and not isinstance(graph, RelationalGraph):
            self._outputs = self.outputs_in(graph, None) if self._outputs is None else self._outputs
            return self._outputs[cases.rows]
        with running(self.device, self.n_jobs):
            return self.stack_.decision_function(replace(self.known_labels().moved_to(graph), asked=cases))

    def as_learned(self, targets: Targets) -> Targets:
        """Return a user's targets in the form that the members learn."""
        return targets

    def summary(self) -> dict[str, object]:
        return {
            "labelled_nodes": len(self.row_keys_),
            **self.graph_.summary(),
            "stack_weights": self.weights_,
            "validation_score": self.validation_score_,
        }

    @property
    def default_grid(self) -> Grid:  # type: ignore[override]
        networks: Grid = {"dropout": [0.2, 0.5], "hidden": [32, 128], "hops": [2, 4, 10]}
        trees: Grid = {"leaves": [4, 12, 40]}
        if self.model in ("blend", "stack"):
            return {**networks, **trees}
        return trees if self.model == "trees" else networks

    @property
    def nodes_(self) -> pd.Index:
        return self.graph_.given_nodes

    @property
    def history_(self) -> pd.DataFrame:
        return next(iter(self.histories_.values()), History().to_frame())

    @property
    def weights_(self) -> dict[str, float]:
        return self.stack_.weights

    @abstractmethod
    def _learn_targets(self, train: Targets, everything: Targets) -> Targets:
        """Check and measure the training targets, and return `as_learned` of all."""

    @abstractmethod
    def _calibrate(self, outputs: np.ndarray, truth: Targets) -> None:
        """Choose a threshold or intervals from the outputs for held-out labels, if there are any."""

    @abstractmethod
    def _validation_score(self, outputs: np.ndarray, truth: Targets) -> float:
        """Return the main score of raw outputs. Higher is better."""

    @abstractmethod
    def _directions(self, outputs: np.ndarray) -> np.ndarray:
        """Return, for each row of raw outputs, the weights that turn them into the score to be explained."""

    def _explainer(self, graph: AttributedGraph) -> Explainer:
        return Explainer(self.stack_, self.known_labels().moved_to(graph))

    def _reasons(
        self, graph: AttributedGraph, cases: Cases, top: int, only_for: bool = False
    ) -> pd.DataFrame:
        with running(self.device, self.n_jobs):
            directions = self._directions(self.outputs_in(graph, cases))
            return self._explainer(graph).reasons(cases, directions, top, only_for)

    def reason_column(self, graph: AttributedGraph, cases: Cases, n_rows: int, only_for: bool) -> pd.Series:
        """Return the three strongest reasons of each of the first cases, in one text."""
        check_count("reasons", n_rows, at_least=0)
        reasons = self._reasons(graph, cases.take(slice(n_rows)), 3, only_for)["reason"]
        return reasons.groupby(level=0).agg("; ".join).reindex(range(len(cases.rows)), fill_value="")

    def _estimators(
        self, priors: dict[str, float], graph: AttributedGraph
    ) -> dict[str, members.NodeEstimator]:
        settings = NetworkSettings.of(self)
        return {name: members.estimator(name, prior, graph, settings) for name, prior in priors.items()}

    def _with_embedding(self, graph: AttributedGraph, names: set[str], seed: int) -> AttributedGraph:
        """Add a spectral embedding: in place of features, or else beside them if a member reads it."""
        if not members.has_plain_graph(graph) or (graph.encoder is not None and "structure" not in names):
            return graph
        vectors = graph.spectral_features(seed, resolve_jobs(self.n_jobs), self.verbose, direction=True)
        if graph.encoder is None:
            return graph.with_vectors(vectors, None)
        return graph.with_vectors(graph.features, vectors)

    def _keep(self, train: LabelledNodes, labels: LabelledNodes, stack: Stack[LabelledNodes]) -> None:
        self.rows_, self.times_, self.targets_ = labels.rows, labels.times, labels.targets
        self.n_validation_, self.row_keys_ = len(labels) - len(train), np.sort(train.keys())
        self.stack_, self._outputs = stack, None

    def _graph(self, graph: object = None, features: FeaturesLike | None = None) -> AttributedGraph:
        self._check_fitted()
        return changed_graph(self.graph_, graph, features)

    def _cases(
        self, graph: AttributedGraph, nodes: ArrayLike | None, labelled: bool = True
    ) -> tuple[pd.Index, Cases]:
        """Return the ids asked for, by default the user's whole graph, and their cases."""
        if self.times_ is None and nodes is None:
            ids, cases = graph.given_nodes, Cases(graph.positions)
        else:
            ids = graph.given_nodes if nodes is None else _as_index(nodes, isinstance(graph, RelationalGraph))
            cases = graph.locate(ids)
            if (cases.rows < 0).any():  # Raise the usual error, which names them.
                locate_all(graph.nodes, ids if cases.times is None else ids.get_level_values(0))
        kept = slice(None) if labelled else self._is_unlabelled(graph, cases)
        return ids[kept], cases.take(kept)

    def _is_unlabelled(self, graph: AttributedGraph, cases: Cases) -> np.ndarray:
        known = self.known_labels().moved_to(graph)
        if cases.times is None:
            return ~np.isin(cases.rows, known.rows)
        return ~pd.MultiIndex.from_arrays(list(cases)).isin(pd.MultiIndex.from_arrays(list(known.cases)))

    def _require_memory(self, labels: LabelledNodes) -> None:
        graph, outputs = labels.graph, labels.targets.width
        width = 64 + (0 if graph.features is None or sp.issparse(graph.features) else graph.features.shape[1])
        columns = (width + 3 * (self.hidden or 64) if members.has_plain_graph(graph) else 0) + 4 * outputs
        require_memory(
            4 * len(graph.nodes) * columns + 30 * graph.adjacency.nnz * (2 if graph.directed else 1),
            f"Training on {len(graph.nodes):,} nodes" + (f" and {outputs:,} classes" if outputs > 1 else ""),
            f"{'Merge rare classes, or use' if outputs > 2 else 'Use'} a smaller graph or a larger machine.",
        )


def id_columns(ids: pd.Index) -> pd.DataFrame:
    """Return the column ``id`` and, for pairs of an id and a time, ``time``."""
    if isinstance(ids, pd.MultiIndex):
        return ids.to_frame(index=False, name=["id", "time"])
    return pd.DataFrame({"id": ids})


def _as_index(nodes: ArrayLike, may_have_times: bool) -> pd.Index:
    if may_have_times and isinstance(nodes, pd.MultiIndex):
        return nodes
    ids = as_ids(nodes)
    are_pairs = may_have_times and len(ids) and isinstance(ids[0], tuple)
    return pd.MultiIndex.from_tuples(ids) if are_pairs else ids


def _joined(train: LabelledNodes, validation: LabelledNodes | None = None) -> LabelledNodes:
    """Join labels, each part in order of time and then of its nodes."""
    given = [part for part in (train, validation) if part is not None]
    parts = [
        part.take(np.lexsort((part.rows,) if part.times is None else (part.rows, part.times)))
        for part in given
    ]
    targets = parts[0].targets.followed_by(*(part.targets for part in parts[1:]))
    times = None if train.times is None else np.concatenate([np.asarray(part.times) for part in parts])
    return LabelledNodes(train.graph, np.concatenate([part.rows for part in parts]), targets, times)
