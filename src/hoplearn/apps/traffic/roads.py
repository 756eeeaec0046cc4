"""Joining the road graph to the sensors."""

import numpy as np
import scipy.sparse as sp

from hoplearn.apps.traffic.grid import Readings
from hoplearn.core.errors import InputError
from hoplearn.core.notes import note
from hoplearn.core.wording import examples
from hoplearn.embed.base import relative_weights
from hoplearn.graph.conversion import as_graph
from hoplearn.graph.graph import Graph
from hoplearn.graph.ids import locate

MAX_NEIGHBORS = 32


def join_roads(graph: object, readings: Readings, distances: bool) -> sp.csr_array:
    """Return how close each sensor is to the others, upstream and downstream alike."""
    size = len(readings.sensors)
    if graph is None:
        return sp.csr_array((size, size))
    is_matrix = sp.issparse(graph) or isinstance(graph, np.ndarray)
    graph = as_graph(graph, costs=distances)
    nodes = _sensor_nodes(graph, readings, is_matrix or graph.positional)
    found = np.flatnonzero(nodes >= 0)
    if len(found) < size:
        note(f"Sensors not in the graph: {examples(readings.sensors[nodes < 0])}.")
    if len(found) < graph.n_nodes:
        note(f"Nodes of the graph that are not sensors, left out: {graph.n_nodes - len(found):,}.")
    edges = relative_weights(graph.adjacency)[nodes[found]][:, nodes[found]].tocoo()
    between = edges.row != edges.col
    weights = edges.data[between]
    if distances and len(weights):
        weights = 1 / (1 + (weights / np.quantile(weights, 0.25)) ** 2)
    roads = sp.csr_array((weights, (found[edges.row[between]], found[edges.col[between]])), (size, size))
    return roads.maximum(roads.T)


def closest_neighbors(roads: sp.csr_array) -> sp.csr_array:
    """Keep each sensor's closest neighbours, in rows that add up to 1."""
    edges = roads.tocoo()
    order = np.lexsort((edges.col, -edges.data, edges.row))
    kept = order[np.arange(edges.nnz) - roads.indptr[edges.row[order]] < MAX_NEIGHBORS]
    rows, weights = edges.row[kept], edges.data[kept]
    shares = (weights / np.bincount(rows, weights)[rows]).clip(1e-6).astype(np.float32)
    return sp.csr_array((shares, (rows, edges.col[kept])), shape=roads.shape)


def _sensor_nodes(graph: Graph, readings: Readings, by_position: bool) -> np.ndarray:
    """Return each sensor's position in the graph, or -1."""
    size, nodes = len(readings.sensors), locate(graph.nodes, readings.sensors)
    if not readings.named and (from_one := locate(graph.nodes, range(1, size + 1))).min() >= 0 > nodes.min():
        nodes = from_one  # The columns have no names, and the graph counts them from 1.
    counted = graph.n_nodes == size and (locate(graph.nodes, range(size)) == np.arange(size)).all()
    if by_position or (counted and (nodes < 0).all()):
        if graph.n_nodes != size:
            raise InputError(
                f"The adjacency matrix has {graph.n_nodes:,} rows and no names, so it must match the "
                f"{size:,} sensors by position. Give it one row and one column for each.",
                file=graph.source,
            )
        return np.arange(size)
    if (nodes < 0).all():
        raise InputError(
            f"No sensor is in the graph. The sensors look like {examples(readings.sensors[:3])}, and the "
            f"graph's ids like {examples(graph.nodes[:3])}.",
            file=graph.source,
        )
    return nodes
