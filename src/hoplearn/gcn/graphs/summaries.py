"""Whole graphs as fixed rows of numbers, and a kernel classifier over those rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import euclidean_distances

from hoplearn.core.compiled import kernel
from hoplearn.core.errors import InputError
from hoplearn.core.products import multiply
from hoplearn.gcn.inputs import averaging
from hoplearn.gcn.old_features import FeatureEncoder
from hoplearn.graph.graph import Graph
from hoplearn.graph.operators import normalize

MOST_EXAMPLES = 2000
_WALK_STEPS = 4  # Out and back: closed walks of up to twice this length.
_MOST_WALK_WORK = 20_000
_BANDWIDTHS = (0.1, 0.4)
_PENALTIES = (0.02, 0.06, 0.2, 0.6, 2.0)
_ROWS_AT_ONCE = 1000


@dataclass
class Collection:
    """Graphs laid out as one disjoint graph.

    Attributes
    ----------
    sizes
        The number of consecutive nodes in each graph.
    attributes
        Encoded node attributes.
    structure
        Each node's degree, and the chances that a random walk is back at it after 2 to 8 steps.
    """

    adjacency: sp.csr_array
    sizes: np.ndarray
    attributes: np.ndarray
    structure: np.ndarray

    @classmethod
    def of(cls, graphs: Sequence[Graph], table: pd.DataFrame, encoder: FeatureEncoder | None) -> Self:
        """Join graphs whose attributes are the `attribute_table`. Direction and self-loops are dropped."""
        adjacency = sp.csr_array(
            sp.block_diag([graph.adjacency for graph in graphs], format="csr"), dtype=np.float32
        )
        adjacency = (adjacency - sp.diags_array(adjacency.diagonal())).tocsr()
        adjacency = adjacency.maximum(adjacency.T).tocsr()
        attributes: Any = (
            np.empty((len(table), 0), np.float32) if encoder is None else encoder.transform(table)
        )
        walk = normalize(adjacency, "symmetric")
        returns = _return_chances(walk.indptr, walk.indices, walk.data)
        degrees = np.log1p(np.column_stack([np.diff(adjacency.indptr), adjacency.sum(axis=1)]))
        return cls(
            adjacency,
            np.array([graph.n_nodes for graph in graphs]),
            attributes.toarray() if sp.issparse(attributes) else attributes,
            np.hstack([degrees / 2, 2 * returns]).astype(np.float32),
        )

    def summaries(self, edges: bool = True) -> np.ndarray:
        """Pool node rows, their convolution and the two's product; without `edges`, attributes alone."""
        rows = self.attributes
        if edges:
            own = np.hstack([self.attributes, self.structure])
            around = multiply(averaging(self.adjacency), own)
            rows = np.hstack([own, around, own * around])
        starts, sizes = self.sizes.cumsum() - self.sizes, self.sizes[:, None]
        sums = np.add.reduceat(rows, starts, dtype=np.float64)
        spreads = np.sqrt(
            np.maximum(np.add.reduceat(rows**2, starts, dtype=np.float64) / sizes - (sums / sizes) ** 2, 0)
        )
        return np.hstack([sums / sizes, np.arcsinh(sums), spreads, np.log(sizes)])


def attribute_table(graphs: Sequence[Graph]) -> pd.DataFrame:
    """Return all nodes' attributes. One named "label" is a category, even when it is a number."""
    if empty := [number for number, graph in enumerate(graphs, 1) if not graph.n_nodes]:
        raise InputError(f"Graph {empty[0]:,} has no nodes. Leave it out.")
    table = pd.concat([graph.node_data for graph in graphs], ignore_index=True).dropna(axis=1, how="all")
    return table.astype({"label": "category"}) if "label" in table else table


def fit_kernel(rows: np.ndarray, truth: np.ndarray, classes: int) -> tuple[dict[str, Any], np.ndarray]:
    """Fit kernel ridge regression to class flags; return it, and each row's scores when left out.

    The bandwidth and the penalty are those with the least leave-one-out error, which has a closed form.
    """
    spreads = rows.std(axis=0)
    scales = np.divide(1, spreads, out=np.zeros_like(spreads), where=spreads > 1e-3)  # Less is rounding.
    fitted: dict[str, Any] = {"centers": rows.mean(axis=0), "scales": scales}
    fitted["examples"] = _standardised(fitted, rows).astype(np.float32)
    distances, flags = _distances(fitted, fitted["examples"]), np.eye(classes)[truth]
    # With the class shares taken from all rows, a left-out row would lower its own class's score.
    flags -= 1 / classes
    best = np.inf, flags
    for bandwidth in _BANDWIDTHS:
        values, vectors = np.linalg.eigh(_similarity(distances, bandwidth))
        projected, squares = vectors.T @ flags, vectors**2
        for penalty in _PENALTIES:
            weights = vectors @ (projected / (values + penalty)[:, None])
            errors = weights / (squares @ (1 / (values + penalty)))[:, None]
            if (error := np.mean(errors**2)) < best[0]:
                best = error, flags - errors
                fitted |= {"bandwidth": bandwidth, "weights": weights}
    return fitted, best[1]


def kernel_scores(fitted: dict[str, Any], rows: np.ndarray) -> np.ndarray:
    """Apply the result of `fit_kernel`."""
    rows = _standardised(fitted, rows).astype(np.float32)
    pieces = np.split(rows, range(_ROWS_AT_ONCE, len(rows), _ROWS_AT_ONCE))
    return np.vstack(
        [_similarity(_distances(fitted, piece), fitted["bandwidth"]) @ fitted["weights"] for piece in pieces]
    )


def _standardised(fitted: dict[str, Any], rows: np.ndarray) -> np.ndarray:
    scaled: np.ndarray = ((rows - fitted["centers"]) * fitted["scales"]).clip(-4, 4)
    return scaled


def _distances(fitted: dict[str, Any], rows: np.ndarray) -> list[np.ndarray]:
    rows, examples = rows.astype(float), fitted["examples"].astype(float)
    columns = max(1, np.count_nonzero(fitted["scales"]))
    return [
        euclidean_distances(rows, examples, squared=True) / columns,
        cdist(rows, examples, "cityblock") / columns,
    ]


def _similarity(distances: list[np.ndarray], bandwidth: float) -> np.ndarray:
    """Return the mean of a Gaussian and a Laplacian kernel, plus 1 for an intercept."""
    squared, absolute = distances
    similarity: np.ndarray = 1 + (np.exp(-bandwidth * squared) + np.exp(-bandwidth * absolute)) / 2
    return similarity


@kernel
def _return_chances(indptr: np.ndarray, indices: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the diagonals of the powers 2 to 8 of a symmetric matrix. They tell rings of each size apart.

    With v(k) the walk from a node after k steps, power j + k is v(j) . v(k). In a large dense graph,
    the walk stops before a step that would cost too much, and the higher powers stay 0.
    """
    nodes = len(indptr) - 1
    chances = np.zeros((nodes, 2 * _WALK_STEPS - 1))
    mass, reached = np.zeros((2, nodes)), np.empty((2, nodes), np.int64)
    for node in range(nodes):
        now, count = 0, 1
        mass[0, node], reached[0, 0] = 1, node
        for step in range(_WALK_STEPS):
            work = 0
            for source in reached[now, :count]:
                work += indptr[source + 1] - indptr[source]
            if step and work > _MOST_WALK_WORK:
                break
            following, found = 1 - now, 0
            for source in reached[now, :count]:
                for entry in range(indptr[source], indptr[source + 1]):
                    target = indices[entry]
                    if mass[following, target] == 0:
                        reached[following, found] = target
                        found += 1
                    mass[following, target] += max(mass[now, source] * values[entry], 1e-300)
            for target in reached[following, :found]:
                chances[node, 2 * step] += mass[following, target] ** 2
                if step:
                    chances[node, 2 * step - 1] += mass[following, target] * mass[now, target]
            for source in reached[now, :count]:
                mass[now, source] = 0
            now, count = following, found
        for source in reached[now, :count]:
            mass[now, source] = 0
    return chances
