"""Matching a user's rows of features to the nodes of a graph."""

import numpy as np
import pandas as pd
import scipy.sparse as sp

from hoplearn.core.errors import InputError
from hoplearn.core.notes import note
from hoplearn.core.wording import count, examples
from hoplearn.evaluation.features import FeaturesLike, Matrix
from hoplearn.graph.graph import Graph
from hoplearn.graph.ids import as_ids, indexed_by_id, locate


def with_isolated_nodes(graph: Graph, features: FeaturesLike | None, known: pd.Index | None = None) -> Graph:
    """Add the ids that have features but no edges, apart from those that a model already has as `known`."""
    if not isinstance(features, pd.DataFrame | pd.Series):
        return graph
    ids = as_ids(indexed_by_id(pd.DataFrame(features), graph.nodes).index).unique().dropna()
    absent = locate(graph.nodes, ids) < 0
    if known is None and absent.all():  # These are other ids, which `match_features` refuses.
        return graph
    if not len(new := ids[absent if known is None else absent & (locate(known, ids) < 0)]):
        return graph
    listed = examples(new.astype(str).sort_values()[:3])
    note(f"Added {count(len(new), 'node')} with features and no edges: {listed}.")
    nodes, adjacency = graph.nodes.append(new), graph.adjacency.copy()
    adjacency.resize(len(nodes), len(nodes))
    return Graph.trusted(adjacency, nodes, graph.directed, graph.node_data.reindex(nodes))


def match_features(
    nodes: pd.Index, graph: Graph, features: FeaturesLike
) -> tuple[pd.DataFrame | Matrix, np.ndarray]:
    """Return the features of a user's graph in the order of `nodes`, and each node's row in them or -1."""
    if not isinstance(features, pd.DataFrame | pd.Series):
        matrix = sp.csr_array(features) if sp.issparse(features) else np.asarray(features)
        rows = _rows_without_ids(graph, matrix.shape[0] if matrix.ndim else 0)
        return take_rows(matrix, rows[graph.nodes.get_indexer(nodes)]), np.arange(len(nodes))
    table = indexed_by_id(pd.DataFrame(features), graph.nodes)
    ids = as_ids(table.index)
    if not ids.is_unique:
        raise InputError(f"The features have several rows for {examples(ids[ids.duplicated()].unique())}.")
    rows = locate(ids, nodes)
    if (rows < 0).all():
        raise InputError(
            f"The features do not match the graph: their ids look like {examples(ids[:3])}, and the "
            f"graph's like {examples(graph.nodes[:3])}. Index the features by node id."
        )
    if len(strangers := ids.delete(rows[rows >= 0]).astype(str).sort_values()):
        rows_left = count(len(strangers), "row")
        note(f"Left out {rows_left} of features, whose ids match no node: {examples(strangers[:3])}.")
    found = rows >= 0
    return table.iloc[rows[found]], np.where(found, found.cumsum() - 1, -1)


def _rows_without_ids(graph: Graph, n_rows: int) -> np.ndarray:
    if n_rows != graph.n_nodes:
        raise InputError(
            f"The features do not match the graph: they have {n_rows:,} rows for {graph.n_nodes:,} nodes. "
            "Give one row per node, or a table with node ids."
        )
    in_order, by_id = np.arange(n_rows), locate(pd.RangeIndex(n_rows), graph.nodes)
    if graph.positional:
        return in_order
    if (by_id >= 0).all() and (graph.source is not None or (by_id == in_order).all()):
        return by_id
    if (by_id < 0).any() and graph.source is None:
        return in_order
    cause = "are in another order" if (by_id >= 0).all() else f"begin {examples(graph.nodes[:3])}"
    raise InputError(
        "A feature matrix has no ids, and it is unclear which row belongs to which node: the graph's ids are "
        f"not 0 to {n_rows - 1:,} in order, but {cause}. Give a table with node ids."
    )


def require_features(nodes: pd.Index, found: np.ndarray) -> None:
    """Note the nodes whose features were not `found`, or refuse them if they are the majority."""
    if found.all():
        return
    lacking = f"{(~found).sum():,} of {len(found):,} nodes have no features ({examples(nodes[~found][:3])})"
    if found.mean() < 0.5:
        raise InputError(f"{lacking}. Give a row of features for each node; its cells may be blank.")
    note(f"{lacking}, so they are predicted from their neighbours.")


def take_rows(matrix: Matrix, rows: np.ndarray) -> Matrix:
    """Return these rows, with zeros for -1."""
    if np.array_equal(rows, np.arange(matrix.shape[0])):
        return matrix
    if sp.issparse(matrix):
        return sp.vstack([matrix, sp.csr_array((1, matrix.shape[1]), dtype=matrix.dtype)], "csr")[rows]
    taken = matrix[rows]
    taken[rows < 0] = 0
    return taken
