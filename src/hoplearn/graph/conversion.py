"""A `Graph` from what users pass: a matrix, a DataFrame or a networkx graph."""

from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from hoplearn.core.errors import InputError
from hoplearn.graph import names
from hoplearn.graph.graph import EdgeData, Graph


def as_graph(graph: Any, costs: bool = False, uses_rest: bool = False) -> Graph:
    """Return a `Graph` for a Graph, a networkx graph, a square matrix or a DataFrame of edges.

    A DataFrame whose rows and columns have the same names is an adjacency matrix. Any other is read as a file
    of edges is, except that weights need a usual name unless the columns have none. Other columns are noted
    as unused or, with ``uses_rest``, become ``edge_data``. See `Graph.from_positions` for ``costs``.
    """
    if isinstance(graph, Graph):
        return graph
    if sp.issparse(graph) or isinstance(graph, np.ndarray):
        return Graph(graph)
    if isinstance(graph, pd.DataFrame) and graph.shape[1] >= 2:
        from hoplearn.io.edges import frame_graph  # The one reader of tables, which builds on this module.

        return _from_matrix_frame(graph) if is_matrix(graph) else frame_graph(graph, costs, uses_rest)
    if hasattr(graph, "is_multigraph"):
        return _from_networkx(graph, costs)
    raise InputError(
        f"Expected a Graph, a networkx graph, a SciPy matrix or a DataFrame of edges, not a "
        f"{type(graph).__name__}. Read a file with hoplearn.read_graph."
    )


def is_matrix(frame: pd.DataFrame) -> bool:
    """Tell an adjacency matrix from a table of edges, or refuse a table that could be either."""
    if len(frame) != frame.shape[1] or set(frame.index) != set(frame.columns):
        return False
    if len(frame) > 3 or not isinstance(frame.columns, pd.RangeIndex):
        return True
    if len(frame) < 3 or any(dtype.kind not in "biuf" for dtype in frame.dtypes):
        return False
    # Three rows of three numbers may be three weighted edges too.
    cells = frame.to_numpy(float)
    if not cells.diagonal().any() or (cells[:, :2] % 1).any():
        return True
    if (cells == cells.T).all() or not cells[:, 2].all():
        raise InputError(
            "This DataFrame may be a matrix or a list of edges. Pass frame.to_numpy() for a matrix, "
            "or name the columns source, target and weight."
        )
    return False


def _from_matrix_frame(frame: pd.DataFrame) -> Graph:
    try:
        cells = frame[frame.index].to_numpy(np.float64)
    except (ValueError, TypeError) as error:
        raise InputError(f"An adjacency matrix must hold only numbers ({error}).") from None
    return Graph(cells, frame.index)


def _from_networkx(graph: Any, costs: bool) -> Graph:
    edges = list(graph.edges(data=True))
    present = {name for edge in edges for name in edge[2]}
    name = next((name for name in ("weight", *(names.COST if costs else ())) if name in present), None)
    weights = None if name is None else [edge[2].get(name, 1) for edge in edges]
    positions = {node: at for at, node in enumerate(graph)}
    rows, columns = (np.array([positions[edge[end]] for edge in edges], np.int64) for end in (0, 1))
    data = pd.DataFrame([attributes for _, attributes in graph.nodes(data=True)])
    built = Graph.from_positions(
        list(graph), rows, columns, weights, directed=graph.is_directed(), node_data=data, costs=costs
    )
    if others := sorted(present - {name}, key=str):
        table = pd.DataFrame({other: [edge[2].get(other) for edge in edges] for other in others})
        built.edge_data = EdgeData(np.stack([rows, columns]), table)
    return built.find_kinds()
