"""The graph autoencoder (GAE) of Kipf and Welling (2016): a two-layer GCN, decoded by dot products."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from hoplearn.core.packing import record
from hoplearn.core.products import dot_rows
from hoplearn.evaluation.metrics import roc_auc
from hoplearn.gcn.attributed import AttributedGraph
from hoplearn.gcn.devices import running
from hoplearn.gcn.links.interface import Fitted, Training
from hoplearn.gcn.networks import GCN
from hoplearn.gcn.sampling import NeighbourSampler, NodeBatch
from hoplearn.gcn.training import Schedule, rebuild_network, train, weights_of
from hoplearn.graph.operators import normalized_adjacency


@record("gae")
@dataclass(frozen=True)
class GAE:
    """The weights of the encoder, a `GCN` with `hidden` units and half as many outputs."""

    hidden: int
    weights: dict[str, np.ndarray]

    def scorer(self, graph: AttributedGraph, known: pd.Index, threads: int, verbose: bool) -> "DotProducts":
        """Apply the model to a graph."""
        with running(n_jobs=threads) as device, torch.no_grad():
            batch = _whole(graph, device)
            encoder = rebuild_network(lambda: _encoder(batch, self.hidden), self.weights)
            return DotProducts(encoder(batch).numpy())


@dataclass
class DotProducts:
    """Scores a pair by the dot product of its nodes' vectors. That is quick enough to score every node."""

    vectors: np.ndarray

    def score(self, pairs: np.ndarray) -> np.ndarray:
        first, second = np.ascontiguousarray(pairs.T, np.int64)
        return dot_rows(self.vectors, first, self.vectors, second).astype(float)

    def candidates(self, node: int, count: int) -> np.ndarray:
        return np.arange(len(self.vectors))


def fit_gae(training: Training) -> Fitted[GAE]:
    """Train on the full graph: all its edges against as many random pairs, drawn anew in each epoch."""
    random, device, edges = np.random.default_rng(training.seed), training.device, training.edges.pairs
    batch = _whole(training.graph, device)
    encoder = _encoder(batch, training.hidden).to(device)
    truth = torch.tensor([1.0, 0.0], device=device).repeat_interleave(len(edges))

    def decode(pairs: np.ndarray) -> Tensor:
        vectors, ends = encoder(batch), torch.from_numpy(pairs.T.copy()).to(device)
        return (vectors.index_select(0, ends[0]) * vectors.index_select(0, ends[1])).sum(dim=1)

    def loss(_: np.ndarray) -> Tensor:
        anywhere = random.integers(len(training.graph.nodes), size=edges.shape, dtype=np.int32)
        return binary_cross_entropy_with_logits(decode(np.concatenate([edges, anywhere])), truth)

    def score() -> float:
        return roc_auc(training.validation.is_edge, decode(training.validation.pairs).cpu().numpy())

    schedule = replace(Schedule(patience=50, check_every=5).overridden_by(training.settings), batch_size=None)
    history = train(encoder, loss, score, schedule, verbose=training.verbose)
    return Fitted(GAE(training.hidden, weights_of(encoder)), history, history.best_score)


def _encoder(batch: NodeBatch, hidden: int) -> GCN:
    return GCN(batch.features.shape[1], hidden, max(1, hidden // 2), dropout=0)


def _whole(graph: AttributedGraph, device: torch.device) -> NodeBatch:
    operator = normalized_adjacency(graph.undirected())
    return NeighbourSampler(operator, graph.features, device, symmetric=True).whole()
