"""TRANSITIONAL: use gcn.attributed and graph.operators."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp

from hoplearn.core.errors import InputError
from hoplearn.core.progress import announce
from hoplearn.core.wording import examples
from hoplearn.embed.base import default_dimension, fill_from_neighbours
from hoplearn.embed.spectral import spectral_vectors
from hoplearn.gcn.old_features import FeatureEncoder, Matrix
from hoplearn.graph.graph import Graph, as_graph
from hoplearn.graph.ids import as_ids, indexed_by_id, locate
from hoplearn.graph.operators import normalize

_LARGE = 200_000


@dataclass
class Inputs:
    """What a model reads.

    Attributes
    ----------
    adjacency
        float32 without self-loops, scaled so that the mean weight is 1.
    features
        Encoded rows in the order of `nodes`. Without an `encoder` they are None, or vectors that
        stand in for features.
    structure
        A spectral embedding beside real features, where a model needs one.
    """

    nodes: pd.Index
    adjacency: sp.csr_array
    directed: bool
    features: Any = None
    encoder: FeatureEncoder | None = None
    structure: np.ndarray | None = None

    @classmethod
    def join(cls, graph: Graph, features: Any = None, verbose: bool = False) -> Self:
        """Match features to nodes, and learn how to encode them."""
        inputs = cls(graph.nodes, _relative_weights(graph.adjacency), graph.directed)
        if features is not None:
            features, rows = _rows_of(graph, features, verbose)
            _require_most(graph, rows >= 0, features, verbose)
            inputs.encoder = FeatureEncoder.fit(features)
            inputs.features = _take(inputs.encoder.transform(features), rows)
        return inputs

    def changed(self, graph: Any = None, features: Any = None, verbose: bool = False) -> Self:
        """Return the inputs for another graph or other features. Known nodes keep those not given."""
        if graph is None and features is None:
            return self
        if features is not None and self.encoder is None:
            raise InputError("This model was trained without features. Leave them out, or train with them.")
        graph = Graph(self.adjacency, self.nodes, self.directed) if graph is None else as_graph(graph)
        other = type(self)(
            graph.nodes, _relative_weights(graph.adjacency), graph.directed, None, self.encoder
        )
        if self.features is None:
            return other
        old = locate(self.nodes, graph.nodes)
        if self.encoder is None:
            if (old < 0).all():
                raise InputError(
                    "None of this graph's ids were in the fitted graph, and the model has no features to go "
                    "by. Add edges that join the new nodes to known ones, or train on this graph."
                )
            other.features = _take(self.features, old)
            fill_from_neighbours(other.features, old >= 0, other.undirected())
            return other
        source, rows = self.features, old
        if features is not None:
            features, new = _rows_of(graph, features, verbose)
            given = self.encoder.transform(features)
            source = sp.vstack([source, given], "csr") if sp.issparse(source) else np.vstack([source, given])
            rows = np.where(new >= 0, new + len(self.nodes), old)
        _require_most(graph, rows >= 0, features, verbose)
        other.features = _take(source, rows)
        if self.structure is not None:
            same = np.append(self.recognised_in(other, locate(other.nodes, self.nodes)), False)[old]
            other.structure = _take(self.structure, np.where(same, old, -1))
            fill_from_neighbours(other.structure, same, other.undirected())
        return other

    def recognised_in(self, other: "Inputs", rows: np.ndarray) -> np.ndarray:
        """Tell for each node whether the node at `rows` in another graph is plainly the same one.

        It is if it kept half of its neighbours, or its features.
        """
        present = np.flatnonzero(rows >= 0)
        before, after = (graph.undirected().astype(bool) for graph in (self, other))
        before, after = before[present][:, present], after[rows[present]][:, rows[present]]
        same = np.zeros(len(rows), bool)
        same[present] = 2 * before.multiply(after).sum(axis=1) >= before.sum(axis=1)
        if self.encoder is not None:
            same[present] |= abs(self.features[present] - other.features[rows[present]]).sum(axis=1) == 0
        return same

    def spectral_features(
        self, seed: int, threads: int, verbose: bool, direction: bool = False
    ) -> np.ndarray:
        """Return vectors that stand in for features: fewer on a small graph, and on a very large one.

        With `direction`, those of a directed graph also tell which way its edges run.
        """
        nodes = len(self.nodes)
        if not self.adjacency.nnz and self.encoder is None:
            raise InputError("The graph has no edges and no features, so there is nothing to learn from.")
        width = default_dimension(nodes) if nodes <= _LARGE else 64
        directed = direction and self.directed
        adjacency = self.adjacency if directed else self.undirected()
        return spectral_vectors(adjacency, width, seed, threads, verbose, directed)

    def undirected(self) -> sp.csr_array:
        """Return the adjacency matrix with each edge running both ways."""
        return self.adjacency.maximum(self.adjacency.T).tocsr() if self.directed else self.adjacency

    def state(self) -> dict[str, Any]:
        """Return plain data for a model file."""
        return vars(self) | {"encoder": self.encoder and vars(self.encoder)}

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        """Undo `state`."""
        inputs = cls(**state)
        inputs.encoder = state["encoder"] and FeatureEncoder(**state["encoder"])
        return inputs


def smoothing(adjacency: sp.csr_array) -> sp.csr_array:
    """Return D^-1/2 (A + I) D^-1/2 in float32."""
    loops = sp.eye_array(adjacency.shape[0], format="csr", dtype=np.float32)
    return _single(normalize(adjacency + loops, "symmetric"))


def averaging(adjacency: sp.csr_array) -> sp.csr_array:
    """Return D^-1 A in float32: the mean over a node's neighbours, without the node."""
    return _single(normalize(adjacency, "random-walk"))


def reach(adjacency: sp.csr_array) -> int:
    """Return how far to smooth: 8 hops on a sparse graph, down to 2 on a dense one, which blurs fast."""
    return int(np.clip(round(16 / np.sqrt(max(adjacency.nnz / adjacency.shape[0], 1))), 2, 8))


def _single(matrix: sp.csr_array) -> sp.csr_array:
    """Convert the values alone; `astype` would copy the indices too."""
    return sp.csr_array((matrix.data.astype(np.float32), matrix.indices, matrix.indptr), shape=matrix.shape)


def _relative_weights(adjacency: sp.csr_array) -> sp.csr_array:
    if (loops := adjacency.diagonal()).any():
        adjacency = adjacency - sp.diags_array(loops, format="csr")
    values = adjacency.data / (adjacency.data.max() if adjacency.nnz else 1)
    values /= values.mean() if adjacency.nnz else 1
    values = np.maximum(values, 1e-12, dtype=np.float32)  # The faintest edge is still an edge.
    return sp.csr_array((values, adjacency.indices, adjacency.indptr), shape=adjacency.shape)


def _rows_of(graph: Graph, features: Any, verbose: bool) -> tuple[Any, np.ndarray]:
    """Return the features that belong to the graph, and each node's row in them or -1."""
    if isinstance(features, pd.Series):
        features = features.to_frame()
    if not isinstance(features, pd.DataFrame):
        features = features if sp.issparse(features) else np.asarray(features)
        return features, _rows_without_ids(graph, features.shape[0] if features.ndim else 0)
    features = indexed_by_id(features, graph.nodes)
    ids = as_ids(features.index)
    if not ids.is_unique:
        raise InputError(f"The features have several rows for {examples(ids[ids.duplicated()].unique())}.")
    rows = locate(ids, graph.nodes)
    found = rows >= 0
    if not found.any():
        raise InputError(
            f"The features do not match the graph: their ids look like {examples(ids[:3])}, and the "
            f"graph's like {examples(graph.nodes[:3])}. Index the features by node id."
        )
    if strangers := len(ids) - int(found.sum()):
        announce(
            f"Left out {strangers:,} row{'s' * (strangers > 1)} of features: the ids match no node.", verbose
        )
    return features.iloc[rows[found]], np.where(found, found.cumsum() - 1, -1)


def _rows_without_ids(graph: Graph, count: int) -> np.ndarray:
    if count != graph.n_nodes:
        raise InputError(
            f"The features do not match the graph: they have {count:,} rows for {graph.n_nodes:,} nodes. "
            "Give one row a node, or a table with node ids."
        )
    in_order, by_id = np.arange(count), locate(pd.RangeIndex(count), graph.nodes)
    if graph.positional:
        return in_order
    if (by_id >= 0).all() and (graph.source is not None or (by_id == in_order).all()):
        return by_id
    if (by_id < 0).any() and graph.source is None:
        return in_order
    cause = "are in another order" if (by_id >= 0).all() else f"begin {examples(graph.nodes[:3])}"
    raise InputError(
        f"A feature matrix has no ids, and it is unclear which row belongs to which node: the graph's ids "
        f"are not 0 to {count - 1:,} in turn, but {cause}. Give a table with node ids."
    )


def _require_most(graph: Graph, found: np.ndarray, features: Any, verbose: bool) -> None:
    if found.all():
        return
    lacking = (
        f"{(~found).sum():,} of {len(found):,} nodes have no features ({examples(graph.nodes[~found][:3])})"
    )
    if found.mean() < 0.5:
        cause = "The features do not match the graph" if features is not None else "This model needs features"
        raise InputError(f"{cause}: {lacking}. Give a row for each node; its cells may be blank.")
    announce(f"{lacking}; their neighbours speak for them.", verbose)


def _take(matrix: Matrix, rows: np.ndarray) -> Matrix:
    """Return these rows, with zeros for -1."""
    if np.array_equal(rows, np.arange(matrix.shape[0])):
        return matrix
    if sp.issparse(matrix):
        return sp.vstack([matrix, sp.csr_array((1, matrix.shape[1]), dtype=np.float32)], "csr")[rows]
    taken = matrix[rows]
    taken[rows < 0] = 0
    return taken
