"""What all embeddings share: their interface, their default size, and vectors for new nodes."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp

from hoplearn.core.errors import InputError, check_count
from hoplearn.core.model import Model, fitting
from hoplearn.core.notes import note
from hoplearn.core.products import dot_rows
from hoplearn.core.seeds import RandomState, resolve_seed
from hoplearn.evaluation.edge_task import locate_nodes
from hoplearn.evaluation.edges import Edges, upper_triangle
from hoplearn.evaluation.features import FeaturesLike
from hoplearn.evaluation.metrics import roc_auc
from hoplearn.graph.conversion import as_graph
from hoplearn.graph.graph import Graph
from hoplearn.graph.kinds import node_index
from hoplearn.graph.operators import id_order, normalize, reordered, with_values

MAX_COMPONENTS = 4096
_MAX_WEIGHT_RATIO = 1e12
_VALIDATION_SHARE = 0.1
_MAX_VALIDATION_EDGES = 20_000


@dataclass(repr=False, eq=False)
class Embedding(Model):
    """A vector for each node of a graph. By id, the vectors do not depend on the order of the nodes.

    Attributes
    ----------
    embedding_ : pandas.DataFrame
        float32, one row per node, indexed by id in the order of ``graph.nodes``. Where two kinds of node
        share ids, the index is ``kind`` and ``id``.
    nodes_, kinds_, vectors_
        The graph's `nodes` and `kinds`, and the values.
    edges_ : scipy.sparse.csr_array or None
        The pairs of nodes that were joined, which `hoplearn.evaluate` never scores as unseen. None if the
        model's file did not record them.
    """

    n_components: int | None = None
    _: KW_ONLY
    random_state: RandomState = None
    n_jobs: int | None = None
    verbose: bool = False

    _saved: ClassVar[tuple[str, ...]] = ("nodes_", "kinds_", "vectors_", "edges_")

    @fitting
    def fit(self, graph: object, y: object = None) -> Self:
        """Compute a vector for each node. ``y`` is ignored."""
        self._fit(as_graph(graph), None)
        _note_zeros(self.vectors_)
        return self

    @fitting
    def validate(self, graph: object, features: FeaturesLike | None = None) -> float:
        """Fit without a tenth of the edges, and return the ROC AUC of their cosines against non-edges'."""
        seed = resolve_seed(self.random_state)
        train, test = Edges.of(as_graph(graph)).set_aside(_VALIDATION_SHARE, _MAX_VALIDATION_EDGES, seed)
        self._fit(train.to_graph(), features)
        self.validation_score_ = roc_auc(test.is_edge, self.cosines(test.pairs))
        return self.validation_score_

    def fit_transform(self, graph: object, *more: object, **named: object) -> pd.DataFrame:
        """Fit, and return `embedding_`."""
        return self.fit(graph, *more, **named).embedding_

    def transform(self, graph: object, features: FeaturesLike | None = None) -> pd.DataFrame:
        """Return vectors for a graph that may have new nodes.

        Known nodes keep their vectors. New ones get the weighted mean of their neighbours', nearest
        first, at those neighbours' mean length; with no path to a known node, they get zeros.
        Only `GCNEmbedding` has a use for `features`.
        """
        self._check_fitted()
        if features is not None:
            raise InputError("This embedding was fitted without features. Leave them out, or fit with them.")
        graph = as_graph(graph)
        rows = locate_nodes(self.nodes_, self.kinds_, graph)
        known = rows >= 0
        if not known.any():
            raise InputError(
                "None of this graph's ids were in the fitted graph. Add edges that join the new nodes "
                "to known ones, or fit a new embedding."
            )
        vectors = self.vectors_[rows]
        vectors[~known] = 0
        edges = relative_weights(graph.adjacency)
        fill_from_neighbours(vectors, known, edges + edges.T)
        _note_zeros(vectors)
        return pd.DataFrame(vectors, index=node_index(graph.nodes, graph.kinds), copy=False)

    @property
    def embedding_(self) -> pd.DataFrame:
        return pd.DataFrame(self.vectors_, index=node_index(self.nodes_, self.kinds_), copy=False)

    def cosines(self, pairs: np.ndarray) -> np.ndarray:
        """Return the cosine of each pair of positions in `nodes_`."""
        first, second = np.ascontiguousarray(pairs.T, np.int64)
        lengths = row_lengths(self.vectors_)[pairs, 0].prod(axis=1)
        return dot_rows(self.vectors_, first, self.vectors_, second) / np.where(lengths > 0, lengths, 1)

    def summary(self) -> dict[str, object]:
        return {"nodes": len(self.nodes_), "dimensions": self.vectors_.shape[1]}

    def _fit(self, graph: Graph, features: FeaturesLike | None) -> None:
        if features is not None:
            raise InputError("Only a trained GCNEmbedding (--method gcn) uses node features. Leave them out.")
        order = id_order(graph.nodes)  # Random numbers are dealt to the nodes in this order.
        by_id = Graph.trusted(reordered(graph.adjacency, order), graph.nodes[order], graph.directed)
        vectors = self._embed(by_id, self._dimension(graph), resolve_seed(self.random_state))
        self._keep(graph, vectors[np.argsort(order)])

    def _embed(self, graph: Graph, n_components: int, seed: int) -> np.ndarray:
        raise NotImplementedError

    def _dimension(self, graph: Graph) -> int:
        if graph.adjacency.nnz == 0:
            raise InputError("The graph has no edges, so there is nothing to embed.", file=graph.source)
        if self.n_components is None:
            return default_dimension(graph.n_nodes)
        check_count("n_components (--dimensions)", self.n_components, at_most=MAX_COMPONENTS)
        return self.n_components

    def _keep(self, graph: Graph, vectors: np.ndarray) -> None:
        self.nodes_, self.vectors_ = graph.nodes, np.ascontiguousarray(vectors, np.float32)
        self.kinds_, self.columns_ = graph.kinds, dict(graph.columns)
        self.edges_: sp.csr_array | None = upper_triangle(graph)


def _note_zeros(vectors: np.ndarray) -> None:
    """Note the nodes whose vectors say nothing."""
    if zeros := np.count_nonzero(row_lengths(vectors) == 0):
        note(f"Nodes that have no usable edge, and so get vectors of zeros: {zeros:,}.")


def default_dimension(n_nodes: int) -> int:
    """Return the first power of two from an eighth of the nodes, but from 4 to 128."""
    return min(128, 2 ** math.ceil(math.log2(max(4, n_nodes / 8))))


def relative_weights(adjacency: sp.csr_array) -> sp.csr_array:
    """Divide the weights by their median, and bound them, so that no sum or inverse of them overflows.

    Examples
    --------
    >>> relative_weights(sp.csr_array([[1e-310, 2.0], [2.0, 1e308]])).data.tolist()
    [1e-12, 1.0, 1.0, 1000000000000.0]
    """
    if (adjacency.data == 1).all():
        return adjacency
    with np.errstate(over="ignore"):
        ratios = adjacency.data / np.quantile(adjacency.data, 0.5, method="lower")
    return with_values(adjacency, ratios.clip(1 / _MAX_WEIGHT_RATIO, _MAX_WEIGHT_RATIO, out=ratios))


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
    known, lengths = known.copy(), row_lengths(vectors)
    frontier = np.flatnonzero(~known)
    while len(frontier):
        links = edges[frontier]
        links.data *= known[links.indices]
        reached = frontier[has_known := links.sum(axis=1) > 0]
        shares = normalize(links[has_known], "random-walk").astype(vectors.dtype)
        lengths[reached] = shares @ lengths
        vectors[reached] = unit_rows(shares @ vectors) * lengths[reached]
        known[reached] = True
        beyond = np.unique(edges[reached].indices)
        frontier = beyond[~known[beyond]]
