"""The graph autoencoder (GAE) of Kipf and Welling (2016): a two-layer GCN, decoded by dot products."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from hoplearn.core.packing import record
from hoplearn.evaluation.edges import Edges, LabelledPairs
from hoplearn.evaluation.metrics import roc_auc
from hoplearn.gcn.attributed import AttributedGraph
from hoplearn.gcn.networks import GCN
from hoplearn.gcn.sampling import NeighbourSampler, NodeBatch
from hoplearn.gcn.settings import NetworkSettings
from hoplearn.gcn.training import History, Schedule, rebuild_network, train, weights_of
from hoplearn.graph.operators import normalized_adjacency

_HIDDEN = 32


@record("gae")
@dataclass(frozen=True)
class GAE:
    """The weights of the encoder, a `GCN` with `hidden` units and half as many outputs."""

    hidden: int
    weights: dict[str, np.ndarray]

    @torch.no_grad()
    def encode(self, graph: AttributedGraph) -> np.ndarray:
        """Return a vector for each node. The dot product of two is the log-odds of their edge."""
        batch = _whole(graph, torch.device("cpu"))
        return rebuild_network(lambda: _encoder(batch, self.hidden), self.weights)(batch).numpy()


def fit_gae(
    graph: AttributedGraph,
    edges: Edges,
    validation: LabelledPairs,
    settings: NetworkSettings,
    seed: int,
    device: torch.device,
) -> tuple[GAE, History, float]:
    """Train on a graph of these edges: all of them against as many random pairs, drawn anew in each epoch.

    Return the model, its learning curves and its ROC AUC on the validation pairs.
    """
    random, hidden, joined = np.random.default_rng(seed), settings.hidden or _HIDDEN, edges.pairs
    batch = _whole(graph, device)
    encoder = _encoder(batch, hidden).to(device)
    truth = torch.tensor([1.0, 0.0], device=device).repeat_interleave(len(joined))

    def decode(pairs: np.ndarray) -> Tensor:
        vectors, ends = encoder(batch), torch.from_numpy(pairs.T.copy()).to(device)
        return (vectors.index_select(0, ends[0]) * vectors.index_select(0, ends[1])).sum(dim=1)

    def loss(_: np.ndarray) -> Tensor:
        anywhere = random.integers(len(graph.nodes), size=joined.shape, dtype=np.int32)
        return binary_cross_entropy_with_logits(decode(np.concatenate([joined, anywhere])), truth)

    def score() -> float:
        return roc_auc(validation.is_edge, decode(validation.pairs).cpu().numpy())

    schedule = replace(Schedule(patience=50, check_every=5).overridden_by(settings), batch_size=None)
    history = train(encoder, loss, score, schedule, verbose=settings.verbose)
    return GAE(hidden, weights_of(encoder)), history, history.best_score


def _encoder(batch: NodeBatch, hidden: int) -> GCN:
    return GCN(batch.features.shape[1], hidden, max(1, hidden // 2), dropout=0)


def _whole(graph: AttributedGraph, device: torch.device) -> NodeBatch:
    operator = normalized_adjacency(graph.undirected())
    return NeighbourSampler(operator, graph.features, device, symmetric=True).whole()
