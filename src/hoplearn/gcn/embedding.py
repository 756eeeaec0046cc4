"""Node vectors from a graph convolution: trained without labels, or untrained as tutorials show it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch
from torch import Tensor
from torch.nn import functional

from hoplearn.core.errors import InputError, check_choice
from hoplearn.core.memory import require_memory
from hoplearn.core.model import fitting
from hoplearn.core.packing import record
from hoplearn.core.threads import resolve_jobs
from hoplearn.embed.base import Embedding, unit_rows
from hoplearn.evaluation.features import FeaturesLike
from hoplearn.gcn.attributed import AttributedGraph, default_hops
from hoplearn.gcn.devices import running
from hoplearn.gcn.networks import Encoder
from hoplearn.gcn.randomness import draw_seed, normal
from hoplearn.gcn.sampling import FANOUTS, NeighbourSampler, fits_full_batch
from hoplearn.gcn.settings import check_settings, shared_seed
from hoplearn.gcn.training import Schedule, rebuild_network, train, weights_of
from hoplearn.graph.conversion import as_graph
from hoplearn.graph.graph import Graph
from hoplearn.graph.ids import locate
from hoplearn.graph.operators import normalized_adjacency

_TAUGHT_HIDDEN, _TAUGHT_OUTPUTS = 4, 2
_MAX_HOPS = 4
_EDGES_PER_STEP = 512
_TEMPERATURE = 0.5


@record("node encoder")
@dataclass(frozen=True)
class NodeEncoder:
    """A trained `Encoder`, and the graph whose features it read: what new nodes with features need."""

    inputs: AttributedGraph
    hops: int
    weights: dict[str, np.ndarray]


@dataclass(kw_only=True, repr=False, eq=False)
class GCNEmbedding(Embedding):
    """Embed nodes with one linear layer and a diffusion, trained to tell neighbours from other nodes.

    With no nonlinearity, it is closer to SGC (Wu et al., 2019) than to the GCN of Kipf and Welling. The loss
    is InfoNCE (van den Oord et al., 2018). It reads the node features or, without any, a spectral embedding,
    which then does most of the work. Vectors have length 1.

    Parameters
    ----------
    n_components : int, optional
        By default from 4 to 128, growing with the graph; as taught, 2.
    as_taught : bool
        No training: identity features through two GCN layers (nodes -> 4 -> 2) with standard normal
        weights and random-walk normalisation.
    relu : bool
        Whether the layers as taught end in ReLU, which with two untrained outputs often leaves zeros.
    epochs, learning_rate
        An epoch is one step, on 512 edges. By default there are 50, or 300 where the graph is so large
        that neighbours are sampled.
    device : {"cpu", "cuda", "cuda:N", "auto"}

    Examples
    --------
    >>> import networkx as nx
    >>> GCNEmbedding(n_components=8, random_state=0).fit_transform(nx.karate_club_graph()).shape
    (34, 8)
    """

    as_taught: bool = False
    relu: bool = False
    epochs: int | None = None
    learning_rate: float | None = None
    device: str | None = None

    kind = "gcn-embedding"
    default_grid = {"n_components": [16, 32, 64, 128]}
    _saved = (*Embedding._saved, "encoder_")

    @fitting
    def fit(self, graph: object, features: FeaturesLike | None = None) -> Self:  # type: ignore[override]
        """Compute a vector for each node. `features` is a DataFrame by id, or a matrix in node order."""
        self._fit(as_graph(graph), features)
        return self

    def transform(self, graph: object, features: FeaturesLike | None = None) -> pd.DataFrame:
        """Return vectors for a graph that may have new nodes. Known nodes keep theirs.

        A model fitted with features convolves the new nodes' `features` with their neighbours'.
        Otherwise a new node gets the mean of its neighbours' vectors.
        """
        self._check_fitted()
        if features is None or (encoder := self.encoder_) is None:
            return super().transform(graph, features)
        inputs = encoder.inputs.changed(graph, features)
        n_inputs, width = encoder.weights["projection.weight"].shape
        with running(self.device, self.n_jobs) as device:
            network = rebuild_network(lambda: Encoder(n_inputs, width, encoder.hops), encoder.weights, device)
            vectors = _vectors(network, _sampler(inputs, device))[inputs.positions]
        rows = locate(self.nodes_, inputs.given_nodes)
        vectors[rows >= 0] = self.vectors_[rows[rows >= 0]]
        return pd.DataFrame(vectors, index=inputs.given_nodes, copy=False)

    def summary(self) -> dict[str, object]:
        return ({} if self.encoder_ is None else self.encoder_.inputs.summary()) | super().summary()

    def _fit(self, graph: Graph, features: FeaturesLike | None) -> None:
        check_settings(self)
        for name in ("as_taught", "relu"):
            check_choice(name, getattr(self, name), (False, True))
        self.encoder_: NodeEncoder | None = None
        if self.as_taught:
            super()._fit(graph, features)
            return
        width, seed = self._dimension(graph), shared_seed(self.random_state)
        needed = 4 * graph.n_nodes * (64 + 4 * width) + 30 * graph.adjacency.nnz
        require_memory(needed, f"Embedding {graph.n_nodes:,} nodes", "Ask for fewer dimensions.")
        inputs = AttributedGraph.join(graph, features)
        if not inputs.adjacency.nnz:
            raise InputError("Every edge is a self-loop, so there is nothing to learn from.")
        if features is None:
            spectral = inputs.spectral_features(seed, resolve_jobs(self.n_jobs), self.verbose)
            inputs = replace(inputs, features=spectral)
        with running(self.device, self.n_jobs, seed) as device:
            sampler = _sampler(inputs, device)
            sampled = not fits_full_batch(inputs.adjacency, inputs.matrix, device)
            hops = len(FANOUTS) if sampled else min(_MAX_HOPS, default_hops(inputs.adjacency))
            network = Encoder(inputs.matrix.shape[1], width, hops).to(device)
            self._train(network, sampler, inputs.adjacency, sampled)
            self._keep(graph, _vectors(network, sampler)[inputs.positions])
        if features is not None:  # Otherwise new nodes are placed by their neighbours, without the network.
            self.encoder_ = NodeEncoder(inputs, hops, weights_of(network))

    def _train(
        self, network: Encoder, graph: NeighbourSampler, adjacency: sp.csr_array, sampled: bool
    ) -> None:
        """Draw edges by weight, and have each source pick its own target from those of the batch."""
        cumulative = adjacency.data.cumsum(dtype=np.float64)
        random = np.random.default_rng(draw_seed())

        def loss(_: np.ndarray) -> Tensor:
            drawn = random.random(min(_EDGES_PER_STEP, 2 * adjacency.shape[0])) * cumulative[-1]
            entries = np.searchsorted(cumulative, drawn).astype(adjacency.indptr.dtype)
            ends = np.searchsorted(adjacency.indptr, entries, side="right") - 1, adjacency.indices[entries]
            nodes, places = np.unique(np.concatenate(ends), return_inverse=True)
            vectors = functional.normalize(network(graph.sample(nodes) if sampled else graph.whole(nodes)))
            sources, targets = vectors.index_select(0, torch.from_numpy(places).to(graph.device)).chunk(2)
            own = torch.arange(len(entries), device=graph.device)
            return functional.cross_entropy(sources / _TEMPERATURE @ targets.T, own)

        schedule = Schedule(epochs=300 if sampled else 50, anneal=True).overridden_by(self)
        train(network, loss, None, schedule, verbose=self.verbose)

    def _embed(self, graph: Graph, n_components: int, seed: int) -> np.ndarray:
        """Return N act(N W0) W1, activated too, with untrained weights: the GCN as taught."""
        outputs = self.n_components or _TAUGHT_OUTPUTS
        hidden, operator = max(_TAUGHT_HIDDEN, outputs), normalized_adjacency(graph, "random-walk")
        with running(seed=seed):
            first, last = normal(graph.n_nodes, hidden).numpy(), normal(hidden, outputs).numpy()
        floor = 0 if self.relu else -np.inf
        return np.maximum(operator @ np.maximum(operator @ first, floor) @ last, floor)


def _sampler(inputs: AttributedGraph, device: torch.device) -> NeighbourSampler:
    """In a directed graph, a node's successors count twice as much as its predecessors."""
    adjacency = (inputs.adjacency + inputs.adjacency.T / 2).tocsr() if inputs.directed else inputs.adjacency
    operator = normalized_adjacency(adjacency)
    return NeighbourSampler(operator, inputs.features, device, symmetric=not inputs.directed)


@torch.no_grad()
def _vectors(network: Encoder, graph: NeighbourSampler) -> np.ndarray:
    return unit_rows(network(graph.whole()).cpu().numpy())
