"""The plain facts about a graph."""

from dataclasses import asdict

import numpy as np
from scipy.sparse import csgraph

from hoplearn.graph.graph import Graph


def describe(graph: Graph) -> dict[str, object]:
    """Return a graph's size and shape, and how its file was read."""
    matrix, degrees = graph.adjacency, count_degrees(graph)
    # In a symmetric matrix the strong components are the components, and need no transpose.
    connection = "weak" if graph.directed else "strong"
    parts, components = csgraph.connected_components(matrix, connection=connection)
    facts: dict[str, object] = {"file": graph.source}
    facts |= {name: value for name, value in graph.reading.items() if name != "notes"}
    facts |= {"nodes": graph.n_nodes, "edges": graph.n_edges, "directed": graph.directed}
    if (kinds := graph.kinds) is not None:
        facts["kinds"] = {name: len(kinds.rows(side)) for side, name in enumerate(kinds.names)}
    if graph.log is not None and (times := graph.log.times) is not None:
        facts["times"] = {"first": _shown(np.nanmin(times)), "last": _shown(np.nanmax(times))}
    facts["weighted"] = graph.weighted
    if graph.weighted:
        facts["weights"] = {"least": matrix.data.min(), "most": matrix.data.max()}
    facts |= {
        "edge_records": None if graph.counts is None else asdict(graph.counts),
        "self_loops": int(np.count_nonzero(matrix.diagonal())),
        "isolated_nodes": int((degrees == 0).sum()),
        "components": parts,
        "largest_component": int(np.bincount(components).max()),
        "degree": {"least": int(degrees.min()), "mean": degrees.mean(), "most": int(degrees.max())},
        "first_ids": (graph.nodes if kinds is None else kinds.ids)[:5].tolist(),
        "node_attributes": list(map(str, graph.node_data.columns)),
        "notes": graph.reading.get("notes", []),
    }
    return facts


def count_degrees(graph: Graph) -> np.ndarray:
    """Return the number of edges at each node, in and out, without self-loops."""
    loops = graph.adjacency.diagonal() != 0
    degrees = np.diff(graph.adjacency.indptr) - loops
    if graph.directed:
        return degrees + np.bincount(graph.adjacency.indices, minlength=graph.n_nodes) - loops
    return degrees


def _shown(time: float) -> str:
    """Return a date, or a number that is too small to be the seconds since 1970."""
    return str(np.datetime64(int(time), "s")).replace("T", " ") if 1e7 < abs(time) < 1e11 else f"{time:.15g}"


def describe_many(graphs: list[Graph], classes: np.ndarray | None) -> dict[str, object]:
    """Return the sizes of a collection's graphs, and the sizes of their classes or their range of values."""
    nodes, edges = np.array([(graph.n_nodes, graph.n_edges) for graph in graphs]).T
    facts: dict[str, object] = {"graphs": len(graphs), "nodes": int(nodes.sum()), "edges": int(edges.sum())}
    facts["nodes_per_graph"] = {"least": int(nodes.min()), "mean": nodes.mean(), "most": int(nodes.max())}
    facts["node_attributes"] = list(map(str, graphs[0].node_data.columns))
    names = (name for graph in graphs if graph.edge_data for name in graph.edge_data.table)
    facts["edge_attributes"] = list(map(str, dict.fromkeys(names)))
    if classes is not None and classes.dtype.kind == "f":
        facts["values"] = {"least": classes.min(), "mean": classes.mean(), "most": classes.max()}
    elif classes is not None:
        distinct, sizes = np.unique(classes, return_counts=True)
        facts["classes"] = dict(zip(distinct.tolist(), sizes.tolist(), strict=True))
    return facts
