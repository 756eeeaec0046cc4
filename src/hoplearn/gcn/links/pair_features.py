"""Features of a pair of nodes, from short paths and from graph convolutions without weights."""

import math

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.utils.extmath import randomized_svd

from hoplearn.core.native import one_blas_thread
from hoplearn.core.products import dot_rows, multiply
from hoplearn.core.progress import progress
from hoplearn.embed.base import row_lengths, unit_rows
from hoplearn.evaluation.features import Matrix
from hoplearn.gcn.attributed import AttributedGraph
from hoplearn.gcn.links.paths import PathCounter
from hoplearn.graph.ids import locate
from hoplearn.graph.operators import normalized_adjacency

_SIGNAL_HOPS = (2, 4, 8, 16)
_FEATURE_HOPS = (1, 4)
_PATH_SCALES = (1, 1, 5, 1, 10)  # These spread the small counts before their logarithm is taken.
_MAX_NODES_AT_FULL_WIDTH = 200_000
_MAX_ROWS_FOR_BASIS = 50_000
#: In a larger graph, suggestions come from a shortlist.
MAX_CANDIDATES = 2000


def feature_basis(features: Matrix | None, seed: int) -> np.ndarray | None:
    """Return the leading singular vectors of wide features, as columns. None for narrow ones, or none."""
    if features is None or features.shape[1] <= (width := _width(features.shape[0])):
        return None
    rows = features[:: math.ceil(features.shape[0] / _MAX_ROWS_FOR_BASIS)]
    with one_blas_thread:
        directions = randomized_svd(rows, min(width, rows.shape[0]), n_iter=2, random_state=seed)[2]
    return np.ascontiguousarray(directions.T, np.float32)


class PairFeatures:
    """Turns pairs of one graph's nodes into rows of numbers, none of which depends on an id.

    A row holds `PathCounts`, degrees, the cosines of the two nodes' features before and after propagation
    (as in SGC; Wu et al., 2019), and the cosines of random signals after 2 to 16 hops. Those estimate how
    far the nodes' wider neighbourhoods overlap (a random projection, as in FastRP; Chen et al., 2019).

    Parameters
    ----------
    known
        The nodes of training, which get the same random signals in every graph.
    basis
        Wide features are projected on this before they are propagated.
    directed
        Add each end's degrees in and out. Otherwise (a, b) and (b, a) get the same row.
    """

    def __init__(
        self,
        graph: AttributedGraph,
        known: pd.Index,
        basis: np.ndarray | None,
        directed: bool,
        seed: int,
        threads: int,
        verbose: bool,
    ) -> None:
        self._adjacency = graph.undirected()
        self._paths = PathCounter(self._adjacency, threads)
        self._wide_features = None if basis is None else graph.features
        self._directed_degrees = None
        if directed:
            present = graph.adjacency.astype(bool)
            self._directed_degrees = np.log1p(np.column_stack([present.sum(axis=0), present.sum(axis=1)]))
        operator = normalized_adjacency(self._adjacency)

        def propagate(state: np.ndarray, hops: tuple[int, ...]) -> list[np.ndarray]:
            kept = []
            with progress("Propagating", hops[-1], verbose) as bar:
                for hop in range(1, hops[-1] + 1):
                    state = multiply(operator, state, threads)
                    if hop in hops:
                        kept.append(state)
                    bar.advance()
            return kept

        self._signals = propagate(self._random_signals(graph.nodes, known, seed), _SIGNAL_HOPS)
        self._features = []
        if graph.features is not None:
            own = graph.features if basis is None else graph.features @ basis
            own = unit_rows(np.ascontiguousarray(own - own.mean(axis=0), np.float32))
            self._features = [own, *propagate(own, _FEATURE_HOPS)]
        # A signal that stays strong is confined to a small, tight group.
        lengths = np.hstack([row_lengths(signal) for signal in self._signals])
        scales = np.sqrt((self._paths.strengths[:, None] + 1) * self._signals[0].shape[1])
        confinement = np.log(lengths / scales + 1e-4)
        self._node_columns = np.column_stack([np.log1p(self._paths.degrees), confinement]).astype(np.float32)
        for vectors in self._signals + self._features:
            unit_rows(vectors)
        #: One propagated vector per node, for pictures.
        self.vectors = self._features[-1] if self._features else self._signals[2]

    def transform(self, pairs: np.ndarray) -> np.ndarray:
        """Return a float32 row for each pair of positions."""
        first, second = np.ascontiguousarray(pairs.T, np.int64)
        columns = [np.log1p(np.column_stack(self._paths.count(pairs)) * _PATH_SCALES)]
        columns += _either_way(self._node_columns[first], self._node_columns[second])
        columns += [dot_rows(vectors, first, vectors, second) for vectors in self._signals + self._features]
        for around in self._features[1:]:  # Is each node like the other's neighbours?
            own = self._features[0]
            columns += _either_way(dot_rows(own, first, around, second), dot_rows(own, second, around, first))
        if isinstance(wide := self._wide_features, sp.csr_array):
            columns.append(wide[first].multiply(wide[second]).sum(axis=1))
        elif wide is not None:
            columns.append(dot_rows(wide, first, wide, second))
        if self._directed_degrees is not None:
            columns += [self._directed_degrees[first], self._directed_degrees[second]]
        return np.column_stack(columns).astype(np.float32)

    def candidates(self, node: int, count: int) -> np.ndarray:
        """Return the nodes worth scoring for one: all or, in a large graph, the best by each heuristic."""
        degrees = self._paths.degrees
        if len(degrees) <= max(MAX_CANDIDATES, 4 * count):
            return np.arange(len(degrees))
        count = max(2 * count, 150)
        walks = self._adjacency[[node]]
        neighbours, lists = walks.indices, []
        for _ in range(2):
            walks.data /= np.sqrt(self._paths.strengths[walks.indices])
            walks = walks @ self._adjacency
            worth = np.where(np.isin(walks.indices, neighbours), 0, walks.data)
            lists.append(walks.indices[_best(worth, count)])
        cosines = [vectors @ vectors[node] for vectors in (self._signals[2], *self._features[::2])]
        for values in (*cosines, degrees.astype(np.float32)):
            values[neighbours] = -np.inf
            lists.append(_best(values, count))
        return np.unique(np.concatenate([*lists, neighbours]))

    def _random_signals(self, nodes: pd.Index, known: pd.Index, seed: int) -> np.ndarray:
        """Return noise, less its part along the leading eigenvector, which would soon swamp the rest."""
        rows = np.arange(len(known)) if nodes is known else locate(known, nodes)
        rows[rows < 0] = len(known) + np.arange(np.count_nonzero(rows < 0))
        shape = rows.max() + 1, _width(len(rows))
        noise = np.random.default_rng(seed).standard_normal(shape, np.float32)[rows]
        steady = np.sqrt((self._paths.strengths + 1) / (self._paths.strengths + 1).sum()).astype(np.float32)
        noise -= np.outer(steady, steady @ noise)
        return noise


def _width(n_nodes: int) -> int:
    """Return the length of a node's vectors, of which seven are kept: shorter where memory matters."""
    return 64 if n_nodes <= _MAX_NODES_AT_FULL_WIDTH else 32


def _either_way(first: np.ndarray, second: np.ndarray) -> list[np.ndarray]:
    return [np.minimum(first, second), np.maximum(first, second)]


def _best(values: np.ndarray, count: int) -> np.ndarray:
    return np.argpartition(-values, count)[:count] if count < len(values) else np.arange(len(values))
