"""What the classifier and the regressor of whole graphs share: their settings, members and training."""

from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar, Generic, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hoplearn.core.errors import check_choice
from hoplearn.core.model import Model, fitting
from hoplearn.core.native import one_blas_thread
from hoplearn.core.notes import note
from hoplearn.core.report import Predictions
from hoplearn.core.seeds import RandomState
from hoplearn.core.wording import examples
from hoplearn.evaluation.copies import find_copies, find_equal_numbers
from hoplearn.evaluation.dataset import as_marks
from hoplearn.evaluation.splits import Split, stratified_folds
from hoplearn.evaluation.stack import Estimator, Examples, fit_stack
from hoplearn.evaluation.targets import Multiclass, Numbers, Targets
from hoplearn.gcn.devices import running
from hoplearn.gcn.graphs.collection import Collection, as_graphs
from hoplearn.gcn.graphs.dataset import LabelledGraphs
from hoplearn.gcn.graphs.encoding import AttributeEncoder, EncodedGraphs
from hoplearn.gcn.graphs.kernel import KernelEstimator
from hoplearn.gcn.graphs.network import Architecture, Network, NetworkEstimator
from hoplearn.gcn.settings import NetworkSettings, check_settings, shared_seed
from hoplearn.graph.graph import Graph

T = TypeVar("T", Multiclass, Numbers)

FOLDS = 5
_STACKS = ("stack", "blend")
_MIN_VALIDATION_GRAPHS = 4
# So few flatter the network, whose epoch they chose. It then counts only if it clearly adds to the kernel.
_FEW_VALIDATION_GRAPHS = 100


@dataclass(repr=False, eq=False)
class GraphModel(Model, ABC, Generic[T]):
    """A stack over whole graphs. A subclass says what its targets are, and what to make of the outputs."""

    default_grid = {"hidden": [32, 64], "layers": [2, 3, 5], "dropout": [0.0, 0.2, 0.5]}
    _saved: ClassVar[tuple[str, ...]] = (
        "node_encoder_",
        "edge_encoder_",
        "reads_arrows_",
        "stack_",
        "no_edges_",
        "history_",
        "validation_score_",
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
        """Learn from a list of graphs and one label for each."""
        return self.fit_graphs(self.labelled(graphs, y, fitted=False), None)

    def labelled(
        self, graphs: object, y: ArrayLike, split: ArrayLike | None = None, *, fitted: bool
    ) -> LabelledGraphs[T]:
        """Check graphs and their labels, and return those that can be used, to train or score this model."""
        listed = as_graphs(graphs)
        collection, keys = Collection.of(listed).canonical()
        targets, ids = self._targets(y, len(keys), fitted), np.array(graph_ids(listed), object)
        data = LabelledGraphs(
            collection, np.arange(len(keys)), targets, keys, ids, marks=as_marks(split, len(keys))
        )
        return data.take(np.flatnonzero(~np.isnan(targets.values)))

    @fitting
    def fit_graphs(self, train: LabelledGraphs[T], validation: LabelledGraphs[T] | None) -> Self:
        """Do the work of `fit`. Both arguments are rows of one collection."""
        check_choice("model", self.model, (*_STACKS, "graphsage", "network", "gcn"))
        check_settings(self)
        train.targets.check_trainable()
        parts = [part.sorted() for part in (train, validation) if part is not None]
        collection = train.collection.take(np.concatenate([part.rows for part in parts]))
        targets = self._fit_targets(parts[0].targets.followed_by(*(part.targets for part in parts[1:])))
        rows, seed = np.arange(len(targets)), shared_seed(self.random_state)
        folds = [Split(rows[: len(train)], rows[len(train) :])]
        if validation is None:
            folds = stratified_folds(parts[0].keys(), targets.strata(), FOLDS, seed)[: self._n_folds(targets)]
            folds = folds if sum(len(fold.test) for fold in folds) >= _MIN_VALIDATION_GRAPHS else []
        copies = [] if self.keep_copies else _copies(collection, targets)
        self.node_encoder_ = AttributeEncoder.fit(collection.attributes, collection.sizes.sum(), copies)
        self.edge_encoder_ = AttributeEncoder.fit(
            collection.edges.table, collection.adjacency.nnz // 2, copies
        )
        self.reads_arrows_ = bool(collection.arrows.any())
        architecture: Architecture = "GCN" if self.model == "gcn" else "GraphSAGE"
        network = NetworkEstimator(1.0, architecture, NetworkSettings.of(self))
        estimators: dict[str, Estimator[EncodedGraphs, Targets]] = {"network": network}
        if self.model in _STACKS:
            network.prior, estimators["kernel"] = 0.3, KernelEstimator(0.7)
        prefer = ["kernel"] if sum(len(fold.test) for fold in folds) < _FEW_VALIDATION_GRAPHS else []
        with running(self.device, self.n_jobs, seed), one_blas_thread:
            encoded = Examples[EncodedGraphs, Targets](self._encode(collection), rows, targets)
            fit = fit_stack(
                estimators, encoded, folds, refit=validation is None, keep=["network"], prefer=prefer
            )
            known = encoded.take(rows[: len(train)])
            self.no_edges_ = KernelEstimator(1.0, edges=False).fit(known, known.none()).predictor
        self.stack_, self.history_ = fit.stack, network.histories[0].to_frame()
        self.row_keys_ = np.unique(train.keys())
        self._calibrate(targets[fit.held_out.rows], fit.stacked_outputs())
        return self

    def embed(self, graphs: object) -> np.ndarray:
        """Return the network's pooled vector for each graph."""
        self._check_fitted()
        network = self.stack_.members["network"]
        assert isinstance(network, Network)
        collection = graphs if isinstance(graphs, Collection) else Collection.of(graphs)
        with running(self.device, self.n_jobs):
            return network.decision_function(self._encode(collection), hidden=True)

    def summary(self) -> dict[str, object]:
        return {
            "features": self.node_encoder_.describe(),
            "edge_features": self.edge_encoder_.describe(),
            "stack_weights": self.weights_,
            "validation_score": self.validation_score_,
        }

    @property
    def weights_(self) -> dict[str, float]:
        return self.stack_.weights

    @abstractmethod
    def predictions(self, graphs: object) -> pd.DataFrame:
        """Return the table that ``hoplearn predict`` writes."""

    @abstractmethod
    def compare(self, test: LabelledGraphs[T]) -> Predictions:
        """Return what the model and its baselines say about some graphs."""

    @abstractmethod
    def _targets(self, y: ArrayLike, n_graphs: int, fitted: bool) -> T:
        """Check the labels. One that cannot be used becomes NaN."""

    @abstractmethod
    def _fit_targets(self, targets: T) -> T:
        """Keep what turns raw outputs into answers, and return the targets that the members learn."""

    @abstractmethod
    def _n_folds(self, targets: T) -> int:
        """Return how many of the `FOLDS` to hold out in turn, so that `_calibrate` has enough graphs."""

    @abstractmethod
    def _calibrate(self, truth: T, outputs: np.ndarray) -> None:
        """Set ``validation_score_``, and whatever else the held-out graphs decide."""

    def _outputs(self, graphs: object) -> np.ndarray:
        self._check_fitted()
        with running(self.device, self.n_jobs):
            return self.stack_.decision_function(self._encode(Collection.of(graphs))).astype(float)

    def _outputs_with_and_without_edges(self, test: LabelledGraphs[T]) -> list[np.ndarray]:
        with running(self.device, self.n_jobs):
            inputs = self._encode(test.graphs())
            return [one.decision_function(inputs).astype(float) for one in (self.stack_, self.no_edges_)]

    def _encode(self, collection: Collection) -> EncodedGraphs:
        return EncodedGraphs(collection, self.node_encoder_, self.edge_encoder_, self.reads_arrows_)


def graph_ids(graphs: list[Graph]) -> list[str | None] | range:
    """Return each graph's file or, unless each has its own, its number from 1."""
    files = [graph.source for graph in graphs]
    return files if None not in files and len(set(files)) == len(files) else range(1, len(files) + 1)


def _copies(collection: Collection, targets: Multiclass | Numbers) -> list[str]:
    """Return the attributes that give the graphs' labels away."""
    table = collection.graph_attributes()
    if not table.shape[1]:
        return []
    if isinstance(targets, Numbers):
        labels, found = "values", find_equal_numbers(table, targets.values.ravel())
    else:
        labels, found = "classes", find_copies(table, targets)
    if copies := sorted(table.columns[found]):
        note(f"Features not used, as they are a copy of the {labels}: {examples(copies, 8)}.")
    return copies
