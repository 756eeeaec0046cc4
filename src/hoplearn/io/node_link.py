"""Node-link JSON, as networkx and D3 write it."""

import json

from hoplearn.graph.graph import Graph
from hoplearn.io.records import Records, Request
from hoplearn.io.sources import Source


def read_node_link(source: Source, request: Request) -> Graph:
    """Read ``{"nodes": [{"id": ...}], "links": [{"source": ..., "target": ...}]}``.

    "edges" may stand for "links". Nodes without an id are known by their positions.
    """
    try:
        content = json.loads(source.text())
        nodes, links = content["nodes"], content["links" if "links" in content else "edges"]
        if not all(isinstance(one, dict) for one in (*nodes, *links)):
            raise TypeError
    except (ValueError, TypeError, KeyError, RecursionError):
        raise source.error(
            'a graph in JSON must hold lists of "nodes" and of "links", as networkx\'s node_link_data writes '
            "them. This file does not. Export it in that form, or as GraphML or a list of edges."
        ) from None
    records = Records(source, request)
    records.directed = content.get("directed") is True
    for position, node in enumerate(nodes):
        records.add_node(node.pop("id", position), node)
    for link in links:
        ends = [None if (end := link.pop(role, None)) is None else str(end) for role in ("source", "target")]
        records.add_edge(ends[0], ends[1], link, None)
    return records.build("node-link JSON", by_label=False)
