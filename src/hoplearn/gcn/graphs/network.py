"""The networks that classify whole graphs, and their training on batches of graphs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from hoplearn.core.packing import record
from hoplearn.evaluation.dataset import Rows
from hoplearn.evaluation.stack import Estimator, Fit, Predictor
from hoplearn.evaluation.targets import Multiclass
from hoplearn.gcn.devices import DEVICE
from hoplearn.gcn.graphs.dataset import EncodedGraphs, Graphs
from hoplearn.gcn.layers import Dropout, GraphConvolution, Linear, Pooling, SAGEConvolution
from hoplearn.gcn.propagation import SparseMatrix
from hoplearn.gcn.settings import NetworkSettings
from hoplearn.gcn.training import History, Schedule, rebuild_network, train, weights_of
from hoplearn.graph.operators import mean_adjacency, normalized_adjacency

Architecture = Literal["GCN", "GraphSAGE"]

_NODES_AT_ONCE = 200_000


class GraphBatch(NamedTuple):
    """Some graphs, as one disjoint graph."""

    features: Tensor
    operator: SparseMatrix
    sizes: np.ndarray


class Batcher:
    """Cuts batches out of a collection. Of the structure, the plain GCN sees only the degrees."""

    def __init__(self, graphs: EncodedGraphs, architecture: Architecture) -> None:
        self._collection, self._plain = graphs.collection, architecture == "GCN"
        adjacency, structure = graphs.collection.adjacency, graphs.collection.structure
        self.features = np.hstack([graphs.features, structure[:, :1] if self._plain else structure])
        self._operator = normalized_adjacency(adjacency) if self._plain else mean_adjacency(adjacency)

    def __call__(self, chosen: Rows) -> GraphBatch:
        nodes, block = self._collection.blocks(self._operator, chosen)
        features = torch.from_numpy(self.features[nodes]).to(DEVICE.get())
        operator = SparseMatrix(block, symmetric=self._plain).to(DEVICE.get())
        return GraphBatch(features, operator, self._collection.sizes[chosen])

    def pieces(self, chosen: Rows) -> list[GraphBatch]:
        """Return these graphs in batches of bounded size."""
        piece = self._collection.sizes[chosen].cumsum() // _NODES_AT_ONCE
        return [self(part) for part in np.split(chosen, np.flatnonzero(np.diff(piece)) + 1) if len(part)]


class PooledNetwork(nn.Module):
    """Convolutions, pooling, and a classifier over the pooled rows.

    The `plain` form is GCN layers, a mean and one linear layer. The other has residual GraphSAGE layers,
    pools both means and damped sums, and ends in a hidden layer.
    """

    def __init__(
        self, inputs: int, classes: int, hidden: int, layers: int, dropout: float, plain: bool
    ) -> None:
        super().__init__()
        convolution = GraphConvolution if plain else SAGEConvolution
        self.layers = nn.ModuleList(convolution(hidden if at else inputs, hidden) for at in range(layers))
        self.pooling, self.plain = Pooling("mean"), plain
        between = [] if plain else [Linear(2 * hidden, hidden), nn.ReLU()]
        self.head = nn.Sequential(*between, Dropout(dropout), Linear(hidden, classes))

    def embed(self, batch: GraphBatch) -> Tensor:
        """Return one pooled row per graph."""
        rows = batch.features
        for depth, layer in enumerate(self.layers):
            update = layer(rows, batch.operator).relu_()
            rows = rows + update if depth and not self.plain else update
        means = self.pooling(rows, batch.sizes)
        if self.plain:
            return means
        return torch.cat([means, (means * means.new_tensor(batch.sizes)[:, None]).log1p() / 2], dim=1)

    def forward(self, batch: GraphBatch) -> Tensor:
        """Return graphs x classes logits."""
        return self.head(self.embed(batch))


@record("graph network")
@dataclass(frozen=True)
class Network:
    """A trained network. A refit takes as many `epochs`."""

    architecture: Architecture
    hidden: int
    layers: int
    classes: int
    epochs: int
    weights: dict[str, np.ndarray]

    @torch.no_grad()
    def decision_function(self, inputs: EncodedGraphs, hidden: bool = False) -> np.ndarray:
        """Return each graph's logits, or its pooled row."""
        batcher = Batcher(inputs, self.architecture)
        module = rebuild_network(lambda: self.build(batcher, 0), self.weights, DEVICE.get())
        batches = batcher.pieces(np.arange(len(inputs.collection.sizes)))
        return np.vstack([(module.embed if hidden else module)(batch).cpu().numpy() for batch in batches])

    def build(self, batcher: Batcher, dropout: float) -> PooledNetwork:
        """Return the module, with fresh weights."""
        width, plain = batcher.features.shape[1], self.architecture == "GCN"
        return PooledNetwork(width, self.classes, self.hidden, self.layers, dropout, plain)


@dataclass
class NetworkEstimator(Estimator[EncodedGraphs, Multiclass]):
    """Trains a network, and stops early on the validation graphs if there are any."""

    prior: float
    architecture: Architecture
    settings: NetworkSettings
    #: One for each fit so far.
    histories: list[History] = field(default_factory=list)

    def fit(self, train: Graphs, validation: Graphs) -> Fit[EncodedGraphs]:
        hidden = self.settings.hidden or 32
        layers = self.settings.layers or (2 if self.architecture == "GCN" else 3)
        network = Network(self.architecture, hidden, layers, len(train.targets.classes), 0, {})
        return self._train(network, train, validation)

    def refit(self, train: Graphs, folds: Sequence[Predictor[EncodedGraphs]]) -> Predictor[EncodedGraphs]:
        assert isinstance(folds[0], Network)
        return self._train(folds[0], train, train.none()).predictor

    def _train(self, network: Network, known: Graphs, validation: Graphs) -> Fit[EncodedGraphs]:
        batcher, device = Batcher(known.inputs, self.architecture), DEVICE.get()
        module = network.build(batcher, self.settings.dropout).to(device)
        truth, checked = torch.tensor(known.targets.values, device=device), batcher.pieces(validation.rows)

        def loss(batch: np.ndarray) -> Tensor:
            return cross_entropy(module(batcher(known.rows[batch])), truth[torch.from_numpy(batch)])

        @torch.no_grad()
        def logits() -> np.ndarray:
            parts = [module(batch).cpu().numpy() for batch in checked]
            return np.vstack(parts) if parts else np.empty((0, network.classes))

        max_graphs = math.ceil(_NODES_AT_ONCE / known.inputs.collection.sizes.mean())
        schedule = Schedule(
            epochs=100,
            patience=15 if len(known) >= 500 else 25,
            learning_rate=0.01,
            weight_decay=0.1 / len(known),
            batch_size=min(int(np.clip(len(known) // 8, 32, 128)), max_graphs),
            max_batches=50,
        ).overridden_by(self.settings)
        history = train(
            module,
            loss,
            (lambda: -validation.targets.loss(logits())) if checked else None,
            replace(schedule, epochs=network.epochs or schedule.epochs),
            rows=len(known),
            description=f"Training {self.architecture}",
            verbose=self.settings.verbose,
        )
        self.histories.append(history)
        return Fit(replace(network, epochs=history.best_epoch, weights=weights_of(module)), logits())
