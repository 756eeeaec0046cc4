"""What all embeddings share: their interface, their default size, and vectors for new nodes."""

import math
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp

from hoplearn.core.errors import InputError, check_count
from hoplearn.core.model import Model
from hoplearn.core.seeds import RandomState, resolve_seed
from hoplearn.graph.graph import Graph, as_graph
from hoplearn.graph.ids import locate

MOST_COMPONENTS = 4096


class Embedding(Model):
    """A vector for each node of a graph.

    Attributes
    ----------
    embedding_ : pandas.DataFrame
        float32, one row a node, indexed by id in the order of ``graph.nodes``.
    """

    n_components: int | None
    random_state: RandomState
    _saved: ClassVar[tuple[str, ...]] = ("embedding_",)

    def fit(self, graph: Any, y: None = None) -> Self:
        """Compute a vector for each node. ``y`` is ignored."""
        graph = as_graph(graph)
        return self._keep(graph, self._embed(graph, self._dimension(graph), resolve_seed(self.random_state)))

    def validate(self, *data: Any, **more_data: Any) -> float:  # TRANSITIONAL
        from hoplearn.embed.scoring import EmbeddingExperiment

        return EmbeddingExperiment(self.random_state, *data, **more_data).fit(self).validation_score_

    def fit_transform(self, graph: Any, *args: Any, **kwargs: Any) -> pd.DataFrame:
        """Fit, and return `embedding_`."""
        return self.fit(graph, *args, **kwargs).embedding_

    def transform(self, graph: Any) -> pd.DataFrame:
        """Return vectors for a graph that may have new nodes.

        Known nodes keep their vectors. New ones get the weighted mean of their neighbours', nearest
        first, at those neighbours' mean length; with no path to a known node, they get zeros.
        """
        self._check_fitted()
        graph = as_graph(graph)
        rows = locate(self.embedding_.index, graph.nodes)
        known = rows >= 0
        if not known.any():
            raise InputError(
                "None of this graph's ids were in the fitted graph. Add edges that join the new nodes "
                "to known ones, or fit a new embedding."
            )
        vectors = self.embedding_.to_numpy()[rows]
        vectors[~known] = 0
        fill_from_neighbours(vectors, known, graph.adjacency + graph.adjacency.T)
        return pd.DataFrame(vectors, index=graph.nodes, columns=self.embedding_.columns, copy=False)

    def _embed(self, graph: Graph, n_components: int, seed: int) -> np.ndarray:
        raise NotImplementedError

    def _dimension(self, graph: Graph) -> int:
        if graph.adjacency.nnz == 0:
            raise InputError("The graph has no edges, so there is nothing to embed.", file=graph.source)
        if self.n_components is None:
            return default_dimension(graph.n_nodes)
        check_count("n_components (--dimensions)", self.n_components, at_most=MOST_COMPONENTS)
        return self.n_components

    def _keep(self, graph: Graph, vectors: np.ndarray) -> Self:
        vectors = np.ascontiguousarray(vectors, np.float32)
        self.embedding_ = pd.DataFrame(vectors, index=graph.nodes, copy=False)
        return self

    def _state(self) -> dict[str, Any]:
        """Hold the vectors as one matrix, which loads without a copy."""
        return super()._state() | {"embedding_": self.embedding_.to_numpy(), "ids": self.embedding_.index}

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        self.embedding_ = pd.DataFrame(state["embedding_"], index=state["ids"], copy=False)


def default_dimension(n_nodes: int) -> int:
    """Return the first power of two from an eighth of the nodes, but from 4 to 128."""
    return min(128, 2 ** math.ceil(math.log2(max(4, n_nodes / 8))))


def row_lengths(vectors: np.ndarray) -> np.ndarray:
    """Return each row's length as a column, without a temporary of the matrix's size."""
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    """Scale each row to length 1, in place. Rows of zeros stay so."""
    lengths = row_lengths(vectors)
    vectors /= np.where(lengths > 0, lengths, 1)
    return vectors


def fill_from_neighbours(vectors: np.ndarray, known: np.ndarray, edges: sp.csr_array) -> None:
    """Give each row that is not known the weighted mean of its known neighbours', nearest first, in place."""
    known = known.copy()
    frontier = np.flatnonzero(~known)
    while len(frontier):
        links = edges[frontier]
        links.data *= known[links.indices]
        totals = links.sum(axis=1)
        reached = frontier[totals > 0]
        shares = (sp.diags_array(1 / totals[totals > 0]) @ links[totals > 0]).tocsr()
        used, columns = np.unique(shares.indices, return_inverse=True)
        shares = sp.csr_array((shares.data, columns, shares.indptr), shape=(len(reached), len(used)))
        vectors[reached] = unit_rows(shares @ vectors[used]) * (shares @ row_lengths(vectors[used]))
        known[reached] = True
        beyond = np.unique(edges[reached].indices)
        frontier = beyond[~known[beyond]]
