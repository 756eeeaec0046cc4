"""What a network sees of a graph: all of it or, where that is too large, sampled neighbourhoods."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from hoplearn.core.compiled import kernel
from hoplearn.core.streams import new_stream, random_below
from hoplearn.evaluation.features import Matrix
from hoplearn.gcn.propagation import Features, SparseMatrix, as_features
from hoplearn.gcn.randomness import draw_seed

#: Neighbours drawn for each node, at the first hop and the second.
FANOUTS = (10, 5)
# A full batch may hold this many edge entries, stored features and hidden values together.
_MAX_FULL_BATCH = {"cpu": 3_000_000, "cuda": 300_000_000}


class NodeBatch(NamedTuple):
    """A network's arguments. It answers for `rows` of the features.

    `context` has a row for each of those, and `labels` has one for every row of the features.
    """

    features: Features
    operator: SparseMatrix
    rows: Tensor | slice
    context: Tensor | None = None
    labels: Tensor | None = None


def fits_full_batch(adjacency: sp.csr_array, features: Matrix, device: torch.device) -> bool:
    """Tell whether hundreds of passes over the whole graph are quick enough."""
    stored = features.size // (1 if sp.issparse(features) else 4)  # Dense products are faster.
    return bool(2 * adjacency.nnz + stored + 64 * adjacency.shape[0] <= _MAX_FULL_BATCH[device.type])


class NeighbourSampler:
    """Batches of one graph on a device: exact, or sampled as in GraphSAGE (Hamilton et al., 2017).

    Parameters
    ----------
    operator
        A normalised adjacency matrix.
    context
        Further dense inputs that are not propagated, one row per node.
    labels
        Further dense inputs that are propagated.
    """

    def __init__(
        self,
        operator: sp.csr_array,
        features: Matrix,
        device: torch.device,
        symmetric: bool = False,
        context: np.ndarray | None = None,
        labels: np.ndarray | None = None,
    ) -> None:
        self._operator, self._features, self.device = operator, features, device
        self._context, self._labels = context, labels
        self._whole = as_features(features, device), SparseMatrix(operator, symmetric).to(device)
        self._places = np.full(operator.shape[0], -1, np.int32)

    def whole(self, rows: np.ndarray | None = None) -> NodeBatch:
        """Return the exact batch for some nodes, or for all."""
        chosen = slice(None) if rows is None else torch.tensor(rows, dtype=torch.int64, device=self.device)
        context = self._take(self._context, slice(None) if rows is None else rows)
        return NodeBatch(*self._whole, chosen, context, self._take(self._labels, slice(None)))

    def sample(self, rows: np.ndarray) -> NodeBatch:
        """Return a random batch of these distinct nodes, on which two hops of propagation are unbiased."""
        operator, seed = self._operator, draw_seed()
        arrays = operator.indptr, operator.indices, operator.data
        nodes, *sampled = _sample(*arrays, rows.astype(np.int64), np.array(FANOUTS), self._places, seed)
        subgraph = SparseMatrix(sp.csr_array(tuple(sampled), shape=(len(nodes), len(nodes))))
        everything = self._whole[0]
        if isinstance(everything, Tensor):
            features: Features = everything.index_select(0, torch.from_numpy(nodes).to(self.device))
        else:
            features = as_features(self._features[nodes], self.device)
        context, labels = self._take(self._context, rows), self._take(self._labels, nodes)
        return NodeBatch(features, subgraph.to(self.device), slice(len(rows)), context, labels)

    def _take(self, inputs: np.ndarray | None, rows: np.ndarray | slice) -> Tensor | None:
        return None if inputs is None else torch.from_numpy(inputs[rows]).to(self.device)


@kernel
def _sample(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    seeds: np.ndarray,
    fanouts: np.ndarray,
    places: np.ndarray,
    seed: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return the nodes reached, seeds first, and the CSR arrays of the sampled operator over them.

    A row is cut into as many stretches as the fanout. One entry is drawn from each and weighted by
    the stretch's length. `places` is scratch space that holds -1 before and after.
    """
    stream = new_stream(seed, 0)
    capacity = len(seeds) * (1 + np.cumprod(fanouts).sum())
    nodes, starts = np.empty(capacity, np.int64), np.zeros(capacity + 1, np.int32)
    columns, weights = np.empty(capacity, np.int32), np.empty(capacity, np.float32)
    for place in range(len(seeds)):
        nodes[place], places[seeds[place]] = seeds[place], place
    reached, expanded, entries = len(seeds), 0, 0
    for fanout in fanouts:
        frontier = reached
        for place in range(expanded, frontier):
            begin = indptr[nodes[place]]
            degree = np.int64(indptr[nodes[place] + 1] - begin)
            draws = min(degree, fanout)
            for draw in range(draws):
                low, high = draw * degree // draws, (draw + 1) * degree // draws
                entry = begin + low + random_below(stream, high - low)
                neighbour = indices[entry]
                if places[neighbour] < 0:
                    nodes[reached], places[neighbour] = neighbour, reached
                    reached += 1
                columns[entries], weights[entries] = places[neighbour], values[entry] * (high - low)
                entries += 1
            starts[place + 1] = entries
        expanded = frontier
    for place in range(reached):
        places[nodes[place]] = -1
        if place >= expanded:
            starts[place + 1] = entries
    return nodes[:reached], weights[:entries], columns[:entries], starts[: reached + 1]
