"""The networks that classify whole graphs, and their training on batches of graphs."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from hoplearn.gcn.blending import log_loss
from hoplearn.gcn.graphs.summaries import Collection
from hoplearn.gcn.inputs import averaging, smoothing
from hoplearn.gcn.layers import Dropout, GraphConvolution, Linear, Pooling, SeparateConvolution
from hoplearn.gcn.propagation import SparseMatrix
from hoplearn.gcn.settings import schedule_settings
from hoplearn.gcn.training import History, Schedule, train

_NODES_AT_ONCE = 200_000


class Batch(NamedTuple):
    """Some graphs, as one disjoint graph."""

    features: Tensor
    operator: SparseMatrix
    sizes: np.ndarray


class Batcher:
    """Cuts batches out of a collection. The textbook network sees attributes and degrees only."""

    def __init__(self, graphs: Collection, textbook: bool, device: torch.device) -> None:
        self.features = np.hstack(
            [graphs.attributes, graphs.structure[:, :1] if textbook else graphs.structure]
        )
        self.sizes, self.textbook, self.device = graphs.sizes, textbook, device
        self._operator = (smoothing if textbook else averaging)(graphs.adjacency)
        self._starts = graphs.sizes.cumsum() - graphs.sizes

    def __call__(self, chosen: np.ndarray) -> Batch:
        sizes = self.sizes[chosen]
        shifts = np.repeat(self._starts[chosen] - (sizes.cumsum() - sizes), sizes)
        nodes = np.arange(len(shifts)) + shifts
        rows = self._operator[nodes]
        columns = rows.indices - np.repeat(shifts, np.diff(rows.indptr))
        operator = sp.csr_array((rows.data, columns, rows.indptr), shape=(len(nodes), len(nodes)))
        features = torch.from_numpy(self.features[nodes]).to(self.device)
        return Batch(features, SparseMatrix(operator, self.textbook).to(self.device), sizes)

    def pieces(self, chosen: np.ndarray) -> list[Batch]:
        """Return these graphs in batches of bounded size."""
        piece = self.sizes[chosen].cumsum() // _NODES_AT_ONCE
        return [self(part) for part in np.split(chosen, np.flatnonzero(np.diff(piece)) + 1)]


class GraphNetwork(nn.Module):
    """Convolutions, pooling, and a classifier over the pooled rows.

    The textbook form is GCN layers, a mean and one linear layer. The other keeps each node apart from
    its neighbours, adds each layer to the last, and pools both means and (damped) sums.
    """

    def __init__(
        self, inputs: int, classes: int, hidden: int, layers: int, dropout: float, textbook: bool
    ) -> None:
        super().__init__()
        convolution = GraphConvolution if textbook else SeparateConvolution
        self.layers = nn.ModuleList(
            convolution(hidden if layer else inputs, hidden) for layer in range(layers)
        )
        self.pooling, self.textbook = Pooling("mean"), textbook
        between = [] if textbook else [Linear(2 * hidden, hidden), nn.ReLU()]
        self.head = nn.Sequential(*between, Dropout(dropout), Linear(hidden, classes))

    def embed(self, batch: Batch) -> Tensor:
        """Return one pooled row a graph."""
        rows = batch.features
        for depth, layer in enumerate(self.layers):
            update = layer(rows, batch.operator).relu_()
            rows = rows + update if depth and not self.textbook else update
        means: Tensor = self.pooling(rows, batch.sizes)
        if self.textbook:
            return means
        return torch.cat([means, (means * means.new_tensor(batch.sizes)[:, None]).log1p() / 2], dim=1)

    def forward(self, batch: Batch) -> Tensor:
        """Return graphs x classes logits."""
        logits: Tensor = self.head(self.embed(batch))
        return logits


@torch.no_grad()
def network_logits(network: GraphNetwork, batches: list[Batch]) -> np.ndarray:
    """Apply a network to the result of `Batcher.pieces`."""
    return np.vstack([network(batch).cpu().numpy() for batch in batches])


def train_graph_network(
    network: GraphNetwork,
    batcher: Batcher,
    truth: np.ndarray,
    training: np.ndarray,
    validation: np.ndarray,
    settings: dict[str, Any],
) -> History:
    """Train on some of the graphs, stopping early on others if there are any."""
    wanted = torch.tensor(truth, device=batcher.device)
    checked = batcher.pieces(validation) if len(validation) else []

    def loss(batch: np.ndarray) -> Tensor:
        return cross_entropy(network(batcher(training[batch])), wanted[torch.from_numpy(training[batch])])

    batch_size = int(np.clip(len(training) // 8, 32, 128))
    schedule = Schedule(
        epochs=100,
        patience=15 if len(training) >= 500 else 25,
        learning_rate=0.01,
        weight_decay=0.1 / len(training),
        batch_size=min(batch_size, math.ceil(_NODES_AT_ONCE / batcher.sizes.mean())),
        max_batches=50,
    )
    return train(
        network,
        loss,
        (lambda: -log_loss(network_logits(network, checked), truth[validation])) if checked else None,
        replace(schedule, **schedule_settings(settings)),
        rows=len(training),
        verbose=settings["verbose"],
    )
