"""Node vectors from a graph convolutional network: trained without labels, or untrained as taught."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch
from torch import Tensor
from torch.nn import functional

from hoplearn.core.errors import InputError, check_choice
from hoplearn.core.memory import require_memory
from hoplearn.core.seeds import RandomState
from hoplearn.core.threads import resolve_jobs
from hoplearn.embed.base import Embedding, unit_rows
from hoplearn.gcn.devices import running
from hoplearn.gcn.inputs import Inputs, reach, smoothing
from hoplearn.gcn.networks import Encoder
from hoplearn.gcn.propagation import SparseMatrix
from hoplearn.gcn.sampling import FANOUTS, Neighbourhoods, fits_full_batch
from hoplearn.gcn.settings import check_settings, schedule_settings, shared_seed
from hoplearn.gcn.training import Schedule, load_weights, train, weights_of
from hoplearn.graph.graph import Graph, as_graph
from hoplearn.graph.ids import locate
from hoplearn.graph.operators import normalized_adjacency

_TAUGHT_SIZES = (4, 2)
_EDGES_A_STEP = 512
_TEMPERATURE = 0.5


class GCNEmbedding(Embedding):
    """Embed nodes with a graph convolution that learns to tell a node's neighbours from other nodes.

    The network reads the node features or, without any, a spectral embedding. Vectors have length 1.

    Parameters
    ----------
    n_components : int, optional
        By default, a size that suits the graph; as taught, 2.
    as_taught : bool
        No training: identity features through two layers (nodes -> 4 -> 2) with standard normal
        weights and random-walk normalisation.
    relu : bool
        Whether the layers as taught end in ReLU, which with two untrained outputs often leaves zeros.
    epochs, learning_rate
        An epoch is one step, on 512 edges. None suits them to the graph.
    device : {"cpu", "cuda", "cuda:N", "auto"}

    Examples
    --------
    >>> import networkx as nx
    >>> GCNEmbedding(n_components=8, random_state=0).fit_transform(nx.karate_club_graph()).shape
    (34, 8)
    """

    kind = "gcn-embedding"
    default_grid = {"n_components": [16, 32, 64, 128]}
    _saved = ("embedding_", "inputs_", "network_")

    def __init__(
        self,
        n_components: int | None = None,
        *,
        as_taught: bool = False,
        relu: bool = False,
        epochs: int | None = None,
        learning_rate: float | None = None,
        device: str | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
        random_state: RandomState = None,
    ) -> None:
        self.n_components = n_components
        self.as_taught = as_taught
        self.relu = relu
        self.epochs = epochs
        self.learning_rate = learning_rate
        self.device = device
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def fit(self, graph: Any, features: Any = None) -> Self:  # type: ignore[override]
        """Compute a vector for each node. `features` is a DataFrame by id, or a matrix in node order."""
        check_settings(self)
        for name in ("as_taught", "relu"):
            check_choice(name, getattr(self, name), (False, True))
        graph, seed = as_graph(graph), shared_seed(self.random_state)
        width = self._dimension(graph)
        if self.as_taught:
            if features is not None:
                raise InputError("The GCN as taught has identity features. Leave out either of the two.")
            self.inputs_: Inputs | None = None
            self.network_: dict[str, Any] | None = None
            return self._keep(graph, self._untrained(graph, self.n_components or _TAUGHT_SIZES[1], seed))
        needed = 4 * graph.n_nodes * (64 + 4 * width) + 30 * graph.adjacency.nnz
        require_memory(needed, f"Embedding {graph.n_nodes:,} nodes", "Ask for fewer dimensions.")
        inputs = Inputs.join(graph, features, self.verbose)
        if features is None:
            inputs.features = inputs.spectral_features(seed, resolve_jobs(self.n_jobs), self.verbose)
        with running(self.device, self.n_jobs, seed) as device:
            neighbourhoods = _neighbourhoods(inputs, device)
            sampled = not fits_full_batch(inputs.adjacency, inputs.features, device)
            hops = len(FANOUTS) if sampled else min(4, reach(inputs.adjacency))
            network = Encoder(inputs.features.shape[1], width, hops).to(device)
            self._train(
                network,
                neighbourhoods,
                inputs.adjacency if inputs.adjacency.nnz else graph.adjacency,
                sampled,
            )
            vectors = _vectors(network, neighbourhoods)
        # Without features, new nodes are placed by their neighbours, and the network is not needed again.
        self.inputs_ = None if features is None else inputs
        self.network_ = None if features is None else {"weights": weights_of(network), "hops": hops}
        return self._keep(graph, vectors)

    def transform(self, graph: Any, features: Any = None) -> pd.DataFrame:
        """Return vectors for a graph that may have new nodes. Known nodes keep theirs.

        A model fitted with features convolves the new nodes' `features` with their neighbours'.
        Otherwise a new node gets the mean of its neighbours' vectors.
        """
        self._check_fitted()
        if features is None:
            return super().transform(graph)
        if self.inputs_ is None or self.network_ is None:
            raise InputError("This embedding was fitted without features. Leave them out, or fit with them.")
        inputs = self.inputs_.changed(graph, features, self.verbose)
        with running(self.device, self.n_jobs, seed=0) as device:
            network = Encoder(inputs.features.shape[1], self.embedding_.shape[1], self.network_["hops"])
            load_weights(network, self.network_["weights"])
            vectors = _vectors(network.to(device), _neighbourhoods(inputs, device))
        rows = locate(self.embedding_.index, inputs.nodes)
        vectors[rows >= 0] = self.embedding_.to_numpy()[rows[rows >= 0]]
        return pd.DataFrame(vectors, index=inputs.nodes, copy=False)

    def _train(self, network: Encoder, graph: Neighbourhoods, adjacency: sp.csr_array, sampled: bool) -> None:
        """Draw edges by weight, and have each source pick its own target from the batch's (InfoNCE)."""
        cumulative = adjacency.data.cumsum(dtype=np.float64)
        random = np.random.default_rng(int(torch.randint(2**31, ())))

        def loss(_: np.ndarray) -> Tensor:
            drawn = random.random(min(_EDGES_A_STEP, 2 * adjacency.shape[0])) * cumulative[-1]
            entries = np.searchsorted(cumulative, drawn).astype(adjacency.indptr.dtype)
            ends = np.searchsorted(adjacency.indptr, entries, side="right") - 1, adjacency.indices[entries]
            nodes, places = np.unique(np.concatenate(ends), return_inverse=True)
            vectors = functional.normalize(network(graph.sample(nodes) if sampled else graph.whole(nodes)))
            sources, targets = vectors.index_select(0, torch.from_numpy(places).to(graph.device)).chunk(2)
            own = torch.arange(len(entries), device=graph.device)
            return functional.cross_entropy(sources / _TEMPERATURE @ targets.T, own)

        schedule = Schedule(epochs=300 if sampled else 50, anneal=True)
        train(
            network,
            loss,
            None,
            replace(schedule, **schedule_settings(self.get_params())),
            verbose=self.verbose,
        )

    def _untrained(self, graph: Graph, width: int, seed: int) -> np.ndarray:
        operator = SparseMatrix(normalized_adjacency(graph, "random-walk"))
        rows: Any = SparseMatrix(sp.eye_array(graph.n_nodes))
        with running(n_jobs=self.n_jobs, seed=seed):
            for outputs in (max(_TAUGHT_SIZES[0], width), width):
                rows = operator @ (rows @ torch.randn(rows.shape[1], outputs))
                rows = rows.relu() if self.relu else rows
        vectors: np.ndarray = rows.numpy()
        return vectors

    def _state(self) -> dict[str, Any]:
        return super()._state() | {"inputs_": self.inputs_ and self.inputs_.state()}

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state | {"inputs_": state["inputs_"] and Inputs.restore(state["inputs_"])})


def _neighbourhoods(inputs: Inputs, device: torch.device) -> Neighbourhoods:
    """In a directed graph a node listens to its successors twice as much as to its predecessors."""
    adjacency = (inputs.adjacency + inputs.adjacency.T / 2).tocsr() if inputs.directed else inputs.adjacency
    return Neighbourhoods(smoothing(adjacency), inputs.features, device, symmetric=not inputs.directed)


@torch.no_grad()
def _vectors(network: Encoder, graph: Neighbourhoods) -> np.ndarray:
    return unit_rows(network(graph.whole()).cpu().numpy())
