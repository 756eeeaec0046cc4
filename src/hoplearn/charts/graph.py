"""A graph as nodes and the lines between them."""

import altair as alt
import numpy as np
import pandas as pd

from hoplearn.charts.canvas import (
    LARGE,
    MAX_NAMES,
    Size,
    arrowheads,
    canvas,
    in_pixels,
    name_layers,
    segments,
)
from hoplearn.charts.colors import color_channels
from hoplearn.charts.naming import heading
from hoplearn.core.progress import printable
from hoplearn.core.wording import count
from hoplearn.graph.graph import Graph
from hoplearn.graph.layout import central_nodes, stress_layout
from hoplearn.graph.summary import count_degrees

MAX_NODES = 1000
MAX_EDGES = 8000
_MAX_ARROWS = 600


def graph_chart(graph: Graph, color: pd.Series | None = None, title: str = "Graph") -> alt.LayerChart:
    """Draw a graph or, of a large one, the part around its best-connected node.

    Parameters
    ----------
    color
        A class or a number for each node, in the graph's order. Its name titles the legend.
    """
    shown = central_nodes(graph.adjacency, MAX_NODES)
    part = Graph.trusted(graph.adjacency[shown][:, shown], graph.nodes[shown], graph.directed)
    positions, layers = edge_layers(part, LARGE)
    points = _points(graph, shown, positions)
    channels, tooltip = list[alt.Color | alt.Shape](), [alt.Tooltip("id:N"), alt.Tooltip("degree:Q")]
    if color is not None:
        points["color"], channels = color_channels(color.iloc[shown])
        tooltip.append(alt.Tooltip("color", title=printable(color.name)))
    dots = canvas(points, LARGE).mark_point(filled=True, opacity=1, stroke="white", strokeWidth=0.7)
    layers.append(dots.encode(alt.Size("size:Q", scale=None), *channels, tooltip=tooltip).interactive())
    if len(points) <= MAX_NAMES:
        layers += name_layers(points.sort_values("degree", ascending=False, kind="stable"), LARGE)
    edges = count(graph.n_edges, "directed edge" if graph.directed else "edge")
    remark = f"{count(graph.n_nodes, 'node')} and {edges}. A larger node has more edges."
    if len(shown) < graph.n_nodes:
        remark += f" The {len(shown):,} nodes nearest to the largest one are shown."
    if part.n_edges > MAX_EDGES:
        remark += f" A random {MAX_EDGES:,} of their edges are shown."
    return alt.LayerChart(layer=layers, title=heading(title, remark, width=LARGE[0]))


def edge_layers(graph: Graph, size: Size) -> tuple[np.ndarray, list[alt.Chart]]:
    """Lay a graph out on a canvas. Return the nodes' positions, and the layers that draw the edges."""
    plane = stress_layout(graph.adjacency)
    positions = in_pixels(plane[:, np.argsort(-np.ptp(plane, axis=0))], size)  # The long side lies across.
    lines = _lines(graph, positions)
    opacity = float(np.clip(12 / np.sqrt(len(lines) + 1), 0.12, 0.6))
    rules = canvas(lines, size).mark_rule(color="#888", opacity=opacity)
    layers = [rules.encode(alt.StrokeWidth("thickness:Q", scale=None), x2="x2:Q", y2="y2:Q")]
    if graph.directed and len(lines) <= _MAX_ARROWS:
        layers.append(arrowheads(lines, size, "#666", 70))
    return positions, layers


def _points(graph: Graph, shown: np.ndarray, positions: np.ndarray) -> pd.DataFrame:
    names = pd.Series(graph.nodes[shown].astype(str))
    if "label" in graph.node_data and (labels := graph.node_data["label"].iloc[shown]).is_unique:
        names = pd.Series(labels.to_numpy()).fillna(names)
    degrees = count_degrees(graph)
    points = pd.DataFrame({"id": names.map(printable), "degree": degrees[shown]})
    points[["x", "y"]] = positions
    usual = np.clip(12_000 / len(shown), 45, 110)
    points["size"] = (usual * (0.5 + 1.5 * points["degree"] / max(1, degrees.max()))).round()
    return points


def _lines(graph: Graph, positions: np.ndarray) -> pd.DataFrame:
    rows, columns, weights = graph.edge_arrays()
    drawn = np.random.default_rng(0).permutation(np.flatnonzero(rows != columns))[:MAX_EDGES]
    lines = segments(positions[rows[drawn]], positions[columns[drawn]])
    strength = weights[drawn] / weights.max(initial=1e-300) if graph.weighted else 0.15
    return lines.assign(thickness=np.round(0.5 + 3.5 * strength, 2))
