"""The default embedding: the leading eigenvectors of a random walk, by filtered subspace iteration.

Exact eigenvectors fail on real graphs, because they localise: each small clique or dangling tree takes one
for itself. So each round normalises the rows before it orthogonalises the columns, and nodes whose walks
stay in a small region get less weight. Such a region is then a direction among the dimensions, and does not
use one up. The work is fixed: about thirty sparse products, whatever the graph.
"""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

import numpy as np
import scipy.sparse as sp

from hoplearn.core.compiled import kernel
from hoplearn.core.lanes import aligned_zeros
from hoplearn.core.memory import require_memory
from hoplearn.core.native import one_blas_thread
from hoplearn.core.products import multiply
from hoplearn.core.progress import Bar, progress
from hoplearn.core.threads import resolve_jobs, run_ranges
from hoplearn.embed.base import Embedding, relative_weights, row_lengths, unit_rows
from hoplearn.graph.graph import Graph
from hoplearn.graph.operators import normalize

Result = TypeVar("Result")

#: The length of every vector. At 1, a linear classifier with its usual penalty underfits.
LENGTH = 2.0

_PROBE_STEPS = 4
_ROUNDS = 5
_DEGREE = 4  # Of a round's polynomial. A sharper one lets the localised modes crowd out the rest.
_CUTOFF = 0.1  # Modes with eigenvalues from -1 to here are damped.
_WALK_STEPS = 40
_SMOOTHING_STEPS = 3
_FLOW_STEPS = 12
_OWN_SHARE = 0.3
# Of a node's edges, where it sets the node's weight: one edge must not outweigh the graph.
_MAX_MEAN_WEIGHT = 1e4
_ROWS_PER_RANGE = 2048


class SpectralEmbedding(Embedding):
    """Vectors from the leading modes (approximate eigenvectors) of the random walk P = D^-1 A.

    Each mode is scaled by the root of the mean of its eigenvalue's first powers, which is what
    DeepWalk converges to (Qiu et al., 2018). In a directed graph, the modes are those of A + A^T,
    joined by those of A - A^T, which tell where a node's edges lead from where they come. Every vector
    has length 2, but for a node without edges, which gets zeros.

    Parameters
    ----------
    n_components
        By default from 4 to 128, growing with the graph.
    n_jobs
        Threads; by default every core. The result does not depend on it.

    Examples
    --------
    >>> import hoplearn as hl
    >>> hl.SpectralEmbedding(random_state=0).fit_transform(hl.read_graph("karate")).shape
    (34, 8)
    """

    kind = "spectral"
    default_grid = {"n_components": [8, 16, 32, 64, 128, 256]}

    def _embed(self, graph: Graph, n_components: int, seed: int) -> np.ndarray:
        threads = resolve_jobs(self.n_jobs)
        return spectral_vectors(graph.adjacency, n_components, seed, threads, self.verbose, graph.directed)


def spectral_vectors(
    adjacency: sp.csr_array,
    n_components: int,
    seed: int,
    threads: int,
    verbose: bool = False,
    directed: bool = False,
) -> np.ndarray:
    """Return `SpectralEmbedding`'s float32 vectors for a matrix that is symmetric unless ``directed``."""
    size = adjacency.shape[0]
    require_memory(
        3 * 4 * size * n_components + (48 if directed else 20) * adjacency.nnz,
        f"Embedding {size:,} nodes in {n_components} dimensions",
        "Ask for fewer dimensions.",
    )
    adjacency = relative_weights(adjacency)
    edges = adjacency + adjacency.T if directed else adjacency
    products = _PROBE_STEPS + _ROUNDS * _DEGREE + 1 + _SMOOTHING_STEPS
    if directed:
        products += _PROBE_STEPS + _FLOW_STEPS + 1
    # The threads here are ours: BLAS's own would spin beside them, and make sums depend on their number.
    with one_blas_thread, progress("Embedding", products, verbose) as bar:
        subspace = _Subspace(edges, n_components, seed, threads, bar)
        for _ in range(_ROUNDS):
            subspace.filter()
            subspace.whiten()
        subspace.weigh_modes()
        subspace.smooth()
        if directed:
            net_flow = normalize(adjacency - adjacency.T, "random-walk", edges.sum(axis=1))
            narrow = _Subspace(edges, max(2, n_components // 8), seed, threads, bar)
            subspace.join(narrow.flow_modes(net_flow))
    subspace.vectors *= LENGTH
    return subspace.vectors


@kernel
def _chebyshev(
    earlier: np.ndarray, current: np.ndarray, product: np.ndarray, first: bool, rows: slice
) -> None:
    """Replace T(k - 1) by T(k + 1) = 2 x T(k) - T(k - 1), where x is P with the damped range at -1 to 1."""
    centre, radius = np.float32((_CUTOFF - 1) / 2), np.float32((_CUTOFF + 1) / 2)
    earlier, current, product = earlier[rows].ravel(), current[rows].ravel(), product[rows].ravel()
    for at in range(len(earlier)):
        shifted = (product[at] - centre * current[at]) * (np.float32(1) / radius)
        earlier[at] = shifted if first else shifted + shifted - earlier[at]


class _Subspace:
    """The vectors being iterated, with two buffers of their size."""

    def __init__(self, edges: sp.csr_array, width: int, seed: int, threads: int, bar: Bar) -> None:
        self._threads, self._bar = threads, bar
        self._walk = normalize(edges, "random-walk").astype(np.float32)
        self.vectors, self._spare, self._product = (aligned_zeros(edges.shape[0], width) for _ in range(3))
        self._random, self._lost = np.random.default_rng(seed), np.zeros(width, bool)
        self._random.random(out=self.vectors, dtype=np.float32)
        self.vectors -= 0.5
        for _ in range(_PROBE_STEPS):
            self._step(self.vectors)
            self.vectors, self._product = self._product, self.vectors
        # Noise that is averaged over k nodes keeps a length of about 1 / sqrt(k).
        confinement = np.maximum(row_lengths(self.vectors), 1e-12)
        degrees = np.minimum(edges.sum(axis=1), _MAX_MEAN_WEIGHT * np.diff(edges.indptr))[:, None]
        self._joined = degrees > 0
        usual = np.quantile(confinement[self._joined], 0.35) if edges.nnz else 1
        weights = np.sqrt(degrees) * np.minimum(1, usual / confinement)
        self._weights = (weights / (weights.sum() or 1)).astype(np.float32)

    def filter(self) -> None:
        """Apply the Chebyshev polynomial of P that is small below the cutoff; then scale the rows."""
        if self._lost.any():  # Or a star's one remaining mode could merge with the constant one.
            noise = self._random.normal(size=(len(self.vectors), self._lost.sum()))
            self.vectors[:, self._lost] = noise * self._joined
        for power in range(_DEGREE):
            self._step(self.vectors)
            self._by_rows(partial(_chebyshev, self._spare, self.vectors, self._product, power == 0))
            self.vectors, self._spare = self._spare, self.vectors
        self._by_rows(lambda rows: unit_rows(self.vectors[rows]))

    def whiten(self) -> None:
        """Remove the constant mode, and make the columns orthonormal under the nodes' weights."""
        mean = sum(self._by_rows(lambda rows: self._weights[rows].T @ self.vectors[rows]))
        self._by_rows(lambda rows: np.subtract(self.vectors[rows], mean, self.vectors[rows]))
        self.vectors[~self._joined[:, 0]] = 0
        variances, axes = np.linalg.eigh(self._covariance(self.vectors, self.vectors))
        real = variances > max(1e-6 * variances[-1], 1e-20)  # A small graph has fewer modes than columns.
        self._lost = ~real
        self._rotate(axes * real / np.sqrt(np.where(real, variances, 1)))

    def weigh_modes(self) -> None:
        """Turn the columns into the walk's modes, slowest first, each scaled by how long it lasts."""
        self._step(self.vectors)
        overlap = self._covariance(self.vectors, self._product)
        values, modes = np.linalg.eigh((overlap + overlap.T) / 2)
        lasting = np.mean(np.clip(values, 0.01, 1) ** np.arange(1, _WALK_STEPS + 1)[:, None], axis=0)
        self._rotate((modes * np.sqrt(lasting))[:, ::-1])
        self._by_rows(lambda rows: unit_rows(self.vectors[rows]))

    def smooth(self) -> None:
        """Blend each vector with its neighbours', which steadies the nodes that have few edges."""

        def blend(rows: slice) -> None:
            self._spare[rows] = unit_rows(self._product[rows] + _OWN_SHARE * self.vectors[rows])

        for step in range(_SMOOTHING_STEPS):
            self._step(self._spare if step else self.vectors)
            self._by_rows(blend)
        self.vectors, self._spare = self._spare, self.vectors
        # Where no mode but the constant one reaches a node, that one stands in.
        self.vectors[(self._joined & (row_lengths(self.vectors) == 0))[:, 0], -1] = 1

    def flow_modes(self, net_flow: sp.csr_array) -> np.ndarray:
        """Return each node's surplus of edges out, and the leading modes of ``net_flow``, such as cycles."""
        self._walk = net_flow.astype(np.float32)
        for _ in range(_FLOW_STEPS):
            self._step(self.vectors)
            self.vectors, self._product = self._product, self.vectors
            self._by_rows(lambda rows: unit_rows(self.vectors[rows]))
            self.whiten()
        self._step(self.vectors)
        return np.column_stack([self._walk.sum(axis=1), self._product])

    def join(self, columns: np.ndarray) -> None:
        """Keep the principal components of the vectors joined by further columns."""
        width = self.vectors.shape[1]
        parts = self.vectors, columns * np.float32(2 / np.sqrt(width))
        _, axes = np.linalg.eigh(np.block([[self._covariance(a, b) for b in parts] for a in parts]))
        principal = axes[:, ::-1][:, :width].astype(np.float32)

        def project(rows: slice) -> None:
            self.vectors[rows] = unit_rows(np.hstack([part[rows] for part in parts]) @ principal)

        self._by_rows(project)

    def _step(self, vectors: np.ndarray) -> None:
        multiply(self._walk, vectors, self._threads, self._product)
        self._bar.advance()

    def _rotate(self, matrix: np.ndarray) -> None:
        matrix = matrix.astype(np.float32)
        self._by_rows(lambda rows: np.matmul(self.vectors[rows], matrix, self._spare[rows]))
        self.vectors, self._spare = self._spare, self.vectors

    def _covariance(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        size = max(_ROWS_PER_RANGE, 16 * left.shape[1])  # The partial sums stay smaller than the vectors.
        parts = self._by_rows(lambda rows: (left[rows] * self._weights[rows]).T @ right[rows], size=size)
        return sum(parts, np.zeros(parts[0].shape))

    def _by_rows(self, work: Callable[[slice], Result], size: int = _ROWS_PER_RANGE) -> list[Result]:
        return run_ranges(
            lambda start, stop: work(slice(start, stop)), len(self.vectors), self._threads, size
        )
