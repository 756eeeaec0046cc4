"""Describing a pair of nodes by what graph convolution and short paths say about it."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils.extmath import randomized_svd
from threadpoolctl import threadpool_limits

from hoplearn.core.compiled import kernel
from hoplearn.core.products import multiply
from hoplearn.core.progress import progress
from hoplearn.embed.base import row_lengths, unit_rows
from hoplearn.evaluation.features import Matrix
from hoplearn.gcn.inputs import Inputs, smoothing
from hoplearn.gcn.links.paths import PathCounter

_SIGNAL_HOPS = (2, 4, 8, 16)
_FEATURE_HOPS = (1, 4)
_LARGE = 200_000
_MOST_ROWS_FOR_BASIS = 50_000
# Where a graph has more nodes than this, suggestions come from a shortlist.
SHORTLIST = 2000


def feature_basis(features: Matrix | None, seed: int) -> np.ndarray | None:
    """Return the leading directions of wide features, as columns. None for narrow ones, or none."""
    if features is None or features.shape[1] <= (width := _width(features.shape[0])):
        return None
    rows = features[:: -(-features.shape[0] // _MOST_ROWS_FOR_BASIS)]
    with threadpool_limits(1, "blas"):
        directions = randomized_svd(rows, min(width, rows.shape[0]), n_iter=2, random_state=seed)[2]
    return np.ascontiguousarray(directions.T, np.float32)


class PairDescriber:
    """Turns pairs of one graph's nodes into rows of numbers, none of which depends on an id.

    A row holds path counts, degrees, the likeness of the two nodes' features before and after
    convolution, and the likeness of random signals after 2 to 16 convolutions, which tells how far
    the nodes' wider neighbourhoods overlap.

    Parameters
    ----------
    directed
        Add each end's degrees in and out. Otherwise (a, b) and (b, a) get the same row.
    """

    def __init__(
        self, inputs: Inputs, basis: np.ndarray | None, directed: bool, seed: int, threads: int, verbose: bool
    ) -> None:
        self._adjacency = inputs.undirected()
        self._paths = PathCounter(self._adjacency, threads)
        self._raw: Any = inputs.features if basis is not None else None
        self._directed_degrees = None
        if directed:
            present = inputs.adjacency.astype(bool)
            self._directed_degrees = np.log1p(np.column_stack([present.sum(axis=0), present.sum(axis=1)]))
        operator = smoothing(self._adjacency)
        steps = _SIGNAL_HOPS[-1] + (_FEATURE_HOPS[-1] if inputs.features is not None else 0)
        with progress("Convolving", steps, verbose) as bar:

            def convolved(state: np.ndarray, hops: tuple[int, ...]) -> list[np.ndarray]:
                kept = []
                for hop in range(1, hops[-1] + 1):
                    state = multiply(operator, state, threads)
                    kept += [state] if hop in hops else []
                    bar.advance()
                return kept

            self._signals = convolved(self._noise(seed), _SIGNAL_HOPS)
            self._features = []
            if inputs.features is not None:
                own = inputs.features if basis is None else inputs.features @ basis
                own = unit_rows(np.ascontiguousarray(own - own.mean(axis=0), np.float32))
                self._features = [own, *convolved(own, _FEATURE_HOPS)]
        # A signal that stays strong is trapped in a small, tight group.
        lengths = np.hstack([row_lengths(signal) for signal in self._signals])
        trapped = np.log(
            lengths / np.sqrt((self._paths.strengths[:, None] + 1) * self._signals[0].shape[1]) + 1e-4
        )
        self._traits = np.column_stack([np.log1p(self._paths.degrees), trapped]).astype(np.float32)
        for vectors in self._signals + self._features:
            unit_rows(vectors)
        #: One convolved vector a node, for pictures.
        self.vectors = self._features[-1] if self._features else self._signals[2]

    def describe(self, pairs: np.ndarray) -> np.ndarray:
        """Return a float32 row for each pair of positions."""
        first, second = np.ascontiguousarray(pairs.T, np.int64)
        counts = self._paths.count(pairs) * (1, 1, 5, 1, 10)  # Spread the small ones before the logarithm.
        columns = [np.log1p(counts), *_either_way(self._traits[first], self._traits[second])]
        columns += [
            _row_products(vectors, first, vectors, second) for vectors in self._signals + self._features
        ]
        for around in self._features[1:]:  # Is each node like the other's neighbours?
            own = self._features[0]
            columns += _either_way(
                _row_products(own, first, around, second), _row_products(own, second, around, first)
            )
        if sp.issparse(self._raw):
            columns.append(self._raw[first].multiply(self._raw[second]).sum(axis=1))
        elif self._raw is not None:
            columns.append(_row_products(self._raw, first, self._raw, second))
        if self._directed_degrees is not None:
            columns += [self._directed_degrees[first], self._directed_degrees[second]]
        return np.column_stack(columns).astype(np.float32)

    def candidates(self, node: int, count: int) -> np.ndarray:
        """Return the nodes worth scoring for one: all or, in a large graph, the best by each evidence."""
        degrees = self._paths.degrees
        if len(degrees) <= max(SHORTLIST, 4 * count):
            return np.arange(len(degrees))
        count = max(2 * count, 150)
        neighbours = self._adjacency[[node]].indices
        lists, walks = [], self._adjacency[[node]]
        for _ in range(2):
            walks.data /= np.sqrt(self._paths.strengths[walks.indices])
            walks = walks @ self._adjacency
            lists.append(
                walks.indices[_best(np.where(np.isin(walks.indices, neighbours), 0, walks.data), count)]
            )
        likenesses = [vectors @ vectors[node] for vectors in (self._signals[2], *self._features[::2])]
        for values in (*likenesses, degrees.astype(np.float32)):
            values[neighbours] = -np.inf
            lists.append(_best(values, count))
        return np.unique(np.concatenate([*lists, neighbours]))

    def _noise(self, seed: int) -> np.ndarray:
        """Return random signals, less the part that convolution never changes and that would swamp them."""
        nodes = len(self._paths.degrees)
        noise = np.random.default_rng(seed).standard_normal((nodes, _width(nodes)), np.float32)
        steady = np.sqrt((self._paths.strengths + 1) / (self._paths.strengths + 1).sum()).astype(np.float32)
        noise -= np.outer(steady, steady @ noise)
        return noise


def _width(nodes: int) -> int:
    """Return the length of a node's vectors, of which seven are kept: shorter where memory matters."""
    return 64 if nodes <= _LARGE else 32


def _either_way(first: np.ndarray, second: np.ndarray) -> list[np.ndarray]:
    return [np.minimum(first, second), np.maximum(first, second)]


def _best(values: np.ndarray, count: int) -> np.ndarray:
    return np.argpartition(-values, count)[:count] if count < len(values) else np.arange(len(values))


@kernel(fastmath=True)
def _row_products(left: np.ndarray, first: np.ndarray, right: np.ndarray, second: np.ndarray) -> np.ndarray:
    products = np.empty(len(first), np.float32)
    for pair in range(len(first)):
        one, other, total = left[first[pair]], right[second[pair]], np.float32(0)
        for column in range(len(one)):
            total += one[column] * other[column]
        products[pair] = total
    return products
