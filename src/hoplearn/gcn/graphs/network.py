"""The networks for whole graphs, and their training on batches of graphs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from hoplearn.core.packing import record
from hoplearn.evaluation.dataset import Rows
from hoplearn.evaluation.metrics import average_precision, rmse
from hoplearn.evaluation.ranking import risk
from hoplearn.evaluation.stack import Estimator, Fit, Predictor
from hoplearn.evaluation.targets import Multiclass, Numbers, Targets
from hoplearn.gcn.devices import DEVICE
from hoplearn.gcn.graphs.encoding import EncodedGraphs, Graphs
from hoplearn.gcn.layers import Dropout, GraphConvolution, Linear, Pooling, SAGEConvolution
from hoplearn.gcn.losses import Labels
from hoplearn.gcn.propagation import SparseMatrix
from hoplearn.gcn.settings import NetworkSettings
from hoplearn.gcn.training import History, Schedule, load_weights, rebuild_network, train, weights_of
from hoplearn.graph.operators import mean_adjacency, normalized_adjacency

Architecture = Literal["GCN", "GraphSAGE"]

_NODES_AT_ONCE = 200_000
# With so many graphs in classes, one short cycle of the learning rate replaces early stopping.
_MANY_GRAPHS, _PASSES = 2000, 16


class Arcs(NamedTuple):
    """Edges in both directions. `sources` picks each one's start, and `means` averages them by their end."""

    features: Tensor
    sources: SparseMatrix
    means: SparseMatrix


class GraphBatch(NamedTuple):
    """Some graphs, as one disjoint graph."""

    features: Tensor
    operator: SparseMatrix
    sizes: np.ndarray
    arcs: Arcs | None


class Batcher:
    """Cuts batches out of a collection. Of the structure, the plain GCN sees only the degrees."""

    def __init__(self, graphs: EncodedGraphs, architecture: Architecture) -> None:
        self._collection, self._plain = graphs.collection, architecture == "GCN"
        adjacency, structure = graphs.collection.adjacency, graphs.collection.structure
        structure = structure[:, :1] if self._plain else structure
        self.features = np.hstack([graphs.node_features, graphs.edges_at_nodes, structure])
        self._operator = normalized_adjacency(adjacency) if self._plain else mean_adjacency(adjacency)
        self.edge_features = graphs.edge_features[:, :0] if self._plain else graphs.edge_features

    def __call__(self, chosen: Rows) -> GraphBatch:
        nodes, block = self._collection.blocks(self._operator, chosen)
        features = torch.from_numpy(self.features[nodes]).to(DEVICE.get())
        operator = SparseMatrix(block, symmetric=self._plain).to(DEVICE.get())
        arcs = self._arcs(chosen, len(nodes)) if self.edge_features.shape[1] else None
        return GraphBatch(features, operator, self._collection.sizes[chosen], arcs)

    def pieces(self, chosen: Rows) -> list[GraphBatch]:
        """Return these graphs in batches of bounded size."""
        piece = self._collection.sizes[chosen].cumsum() // _NODES_AT_ONCE
        return [self(part) for part in np.split(chosen, np.flatnonzero(np.diff(piece)) + 1) if len(part)]

    def _arcs(self, chosen: Rows, n_nodes: int) -> Arcs:
        rows, ends = self._collection.edges_of(chosen)
        sources, targets = ends.ravel().astype(np.int32), ends[::-1].ravel()
        order, counts, device = (
            np.argsort(targets, kind="stable"),
            np.bincount(targets, minlength=n_nodes),
            DEVICE.get(),
        )
        arcs, starts = (
            np.arange(len(order) + 1, dtype=np.int32),
            np.append(0, counts.cumsum()).astype(np.int32),
        )
        ones = np.ones(len(order), np.float32)
        picks = SparseMatrix.from_arrays(ones, sources[order], arcs, (len(order), n_nodes))
        shares = (1 / counts[targets[order]]).astype(np.float32)
        means = SparseMatrix.from_arrays(shares, arcs[:-1], starts, (n_nodes, len(order)))
        features = torch.from_numpy(self.edge_features[np.tile(rows, 2)[order]])
        return Arcs(features.to(device), picks.to(device), means.to(device))


class EdgeConvolution(nn.Module):
    """The mean of relu(X_source W + E V + b) over the edges into a node, as in GINE (Hu et al., 2020)."""

    def __init__(self, inputs: int, edge_inputs: int, outputs: int) -> None:
        super().__init__()
        self.nodes, self.edges = Linear(inputs, outputs, bias=False), Linear(edge_inputs, outputs)

    def forward(self, features: Tensor, arcs: Arcs) -> Tensor:
        """Map nodes x inputs to nodes x outputs."""
        return arcs.means @ (arcs.sources @ self.nodes(features) + self.edges(arcs.features)).relu_()


class PooledNetwork(nn.Module):
    """Convolutions, pooling, and a head over the pooled rows.

    The plain GCN has GCN layers, a mean and one linear layer. The other has residual GraphSAGE layers, each
    with an `EdgeConvolution` beside it if edges have features. It pools both means and damped sums, and ends
    in a hidden layer. A number also gets a term for each node, so it can grow with the graph.
    """

    def __init__(self, shape: "Network", inputs: int, edge_inputs: int, dropout: float) -> None:
        super().__init__()
        self.plain, self.mean_size, hidden = shape.architecture == "GCN", shape.mean_size, shape.hidden
        convolution, widths = GraphConvolution if self.plain else SAGEConvolution, [hidden] * shape.layers
        widths[0] = inputs
        self.layers = nn.ModuleList(convolution(width, hidden) for width in widths)
        self.edges = nn.ModuleList(
            EdgeConvolution(width, edge_inputs, hidden) for width in widths if edge_inputs
        )
        self.pooling = Pooling("mean")
        between = [] if self.plain else [Linear(2 * hidden, hidden), nn.ReLU()]
        self.head = nn.Sequential(*between, Dropout(dropout), Linear(hidden, shape.outputs))
        self.per_node = None if self.mean_size is None else Linear(hidden, shape.outputs)

    def embed(self, batch: GraphBatch) -> Tensor:
        """Return one pooled row per graph. It starts with the means."""
        rows = batch.features
        for depth, layer in enumerate(self.layers):
            update = layer(rows, batch.operator)
            if batch.arcs is not None:
                update = update + self.edges[depth](rows, batch.arcs)
            rows = rows + update.relu_() if depth and not self.plain else update.relu_()
        means = self.pooling(rows, batch.sizes)
        if self.plain:
            return means
        return torch.cat([means, (means * means.new_tensor(batch.sizes)[:, None]).log1p() / 2], dim=1)

    def forward(self, batch: GraphBatch) -> Tensor:
        """Return graphs x outputs."""
        pooled = self.embed(batch)
        if self.per_node is None:
            return self.head(pooled)
        means = pooled[:, : len(self.per_node.weight)]
        return (
            self.head(pooled) + self.per_node(means) * means.new_tensor(batch.sizes / self.mean_size)[:, None]
        )


@record("graph network")
@dataclass(frozen=True)
class Network:
    """A trained network. Its `epochs` set those of a refit. For numbers, it knows the graphs' `mean_size`."""

    architecture: Architecture
    hidden: int
    layers: int
    outputs: int
    epochs: int
    weights: dict[str, np.ndarray]
    mean_size: float | None = None

    @torch.no_grad()
    def decision_function(self, inputs: EncodedGraphs, hidden: bool = False) -> np.ndarray:
        """Return each graph's raw outputs, or its pooled row."""
        batcher = Batcher(inputs, self.architecture)
        module = rebuild_network(lambda: self.build(batcher, 0), self.weights, DEVICE.get())
        batches = batcher.pieces(np.arange(len(inputs.collection.sizes)))
        return np.vstack([(module.embed if hidden else module)(batch).cpu().numpy() for batch in batches])

    def build(self, batcher: Batcher, dropout: float) -> PooledNetwork:
        """Return the module, with fresh weights."""
        return PooledNetwork(self, batcher.features.shape[1], batcher.edge_features.shape[1], dropout)


@dataclass
class NetworkEstimator(Estimator[EncodedGraphs, Targets]):
    """Trains a network, and stops early on the validation graphs if there are any."""

    prior: float
    architecture: Architecture
    settings: NetworkSettings
    #: One for each fit so far.
    histories: list[History] = field(default_factory=list)

    def fit(self, train: Graphs, validation: Graphs) -> Fit[EncodedGraphs]:
        hidden = self.settings.hidden or 32
        layers = self.settings.layers or (2 if self.architecture == "GCN" else 3)
        sizes = train.inputs.collection.sizes[train.rows]
        mean_size = float(sizes.mean()) if isinstance(train.targets, Numbers) else None
        network = Network(self.architecture, hidden, layers, train.targets.width, 0, {}, mean_size)
        return self._train(network, train, validation)

    def refit(self, train: Graphs, folds: Sequence[Predictor[EncodedGraphs]]) -> Predictor[EncodedGraphs]:
        networks = [fold for fold in folds if isinstance(fold, Network)]
        epochs = round(np.mean([network.epochs for network in networks]))
        if _are_many(train):  # A fold has learned from most of them, so go on from there.
            start = replace(networks[0], epochs=math.ceil(epochs / 4))
        else:
            start = replace(networks[0], epochs=epochs, weights={})
        return self._train(start, train, train.none()).predictor

    def _train(self, network: Network, known: Graphs, validation: Graphs) -> Fit[EncodedGraphs]:
        batcher, targets = Batcher(known.inputs, self.architecture), known.targets
        module = network.build(batcher, self.settings.dropout).to(DEVICE.get())
        labels, checked = Labels.oversampled(known), batcher.pieces(validation.rows)
        common = targets.common() if isinstance(targets, Multiclass) else None
        if network.weights:
            load_weights(module, network.weights)
        elif common is not None:  # Else the first epochs learn only how rare the class is.
            module.head.get_parameter(f"{len(module.head) - 1}.bias").data.copy_(
                torch.tensor(targets.constant())
            )

        @torch.no_grad()
        def outputs() -> np.ndarray:
            parts = [module(batch).cpu().numpy() for batch in checked]
            return np.vstack(parts) if parts else np.empty((0, network.outputs))

        schedule = self._schedule(known)
        history = train(
            module,
            lambda batch: labels.loss(module(batcher(labels.rows[batch])), torch.from_numpy(batch)),
            (lambda: _score(validation.targets, outputs(), common)) if checked else None,
            replace(schedule, epochs=network.epochs or schedule.epochs),
            rows=len(labels),
            description=f"Training {self.architecture}",
            verbose=self.settings.verbose,
        )
        self.histories.append(history)
        return Fit(replace(network, epochs=history.best_epoch, weights=weights_of(module)), outputs())

    def _schedule(self, known: Graphs) -> Schedule:
        max_graphs = math.ceil(_NODES_AT_ONCE / known.inputs.collection.sizes.mean())
        batch_size = min(int(np.clip(len(known) // 8, 32, 128)), max_graphs)
        schedule = Schedule(
            epochs=100,
            patience=15 if len(known) >= 500 else 25,
            learning_rate=0.01,
            weight_decay=0.1 / len(known),
            batch_size=batch_size,
            max_batches=50,
        )
        cycle = replace(schedule, patience=None, anneal=True, warm_up=0.1)
        if isinstance(known.targets, Numbers):  # Else the last steps' noise stays in every value.
            schedule = replace(cycle, epochs=60)
        elif _are_many(known):
            steps = _PASSES * math.ceil(len(known) / batch_size)
            epochs = min(schedule.epochs, steps // schedule.steps_per_epoch(len(known)))
            schedule = replace(cycle, epochs=epochs, check_every=2)
        return schedule.overridden_by(self.settings)


def _are_many(known: Graphs) -> bool:
    return isinstance(known.targets, Multiclass) and len(known) >= _MANY_GRAPHS


def _score(targets: Targets, outputs: np.ndarray, common: int | None) -> float:
    """Judge an epoch by its loss and, beside a `common` class, by its ranking, which alone moves in jumps."""
    if isinstance(targets, Numbers):
        return -(rmse(targets.matrix(), outputs) ** 2) / 2  # As the training loss.
    if common is None:
        return -targets.loss(outputs)
    precision = average_precision(targets.values != common, risk(targets.link(outputs), common))
    return float(np.nan_to_num(precision)) - targets.loss(outputs)
