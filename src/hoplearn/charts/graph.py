"""A graph as nodes and the lines between them."""

import altair as alt
import numpy as np
import pandas as pd

from hoplearn.charts.embedding import color_channel
from hoplearn.charts.naming import HEIGHT, MARGIN, MAX_NAMES, WIDTH, name_layers
from hoplearn.core.progress import printable
from hoplearn.graph.graph import Graph
from hoplearn.graph.layout import central_nodes, stress_layout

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
    positions = stress_layout(part.adjacency)
    positions = positions[:, np.argsort(-np.ptp(positions, axis=0))]  # The long side lies across.
    positions -= positions.min(axis=0)
    extent = positions.max(axis=0)
    positions = 0.5 + (positions - extent / 2) / np.maximum(extent, 0.5 * extent.max() + 1e-9)
    positions = MARGIN + positions * (np.array([WIDTH, HEIGHT]) - 2 * MARGIN)
    axes = (
        alt.X("x:Q", axis=None, scale=alt.Scale(domain=[0, WIDTH], nice=False)),
        alt.Y("y:Q", axis=None, scale=alt.Scale(domain=[0, HEIGHT], nice=False)),
    )
    lines = _lines(part, positions)
    opacity = float(np.clip(12 / np.sqrt(len(lines) + 1), 0.12, 0.7))
    edges = alt.Chart(lines).encode(*axes)
    thickness = alt.StrokeWidth("thickness:Q", scale=None)
    layers = [edges.mark_rule(color="#777", opacity=opacity).encode(thickness, x2="x2:Q", y2="y2:Q")]
    if graph.directed and len(lines) <= _MAX_ARROWS:
        arrows = alt.Chart(_arrows(lines)).mark_point(shape="wedge", filled=True, size=260, color="#555")
        layers.append(arrows.encode(*axes, angle=alt.Angle("angle:Q", scale=None)))
    points = _points(graph, shown, positions)
    channels = [alt.Size("size:Q", scale=None), *axes]
    tooltip = [alt.Tooltip("id:N"), alt.Tooltip("degree:Q")]
    if color is not None:
        points["color"], channel = color_channel(color.iloc[shown])
        channels.append(channel)
        tooltip.append(alt.Tooltip("color", title=printable(color.name)))
    nodes = alt.Chart(points)
    circles = nodes.mark_circle(opacity=1, stroke="white", strokeWidth=0.7)
    layers.append(circles.encode(*channels, tooltip=tooltip).interactive())
    if len(points) <= MAX_NAMES:
        hubs_first = points.sort_values("degree", ascending=False, kind="stable")
        layers += name_layers(nodes.encode(*axes), hubs_first)
    subtitle = f"{graph.n_nodes:,} nodes, {graph.n_edges:,} {'directed edges' if graph.directed else 'edges'}"
    if len(shown) < graph.n_nodes or part.n_edges > MAX_EDGES:
        subtitle += f"; drawn: {len(shown):,} nodes around the best-connected, {len(lines):,} of their edges"
    heading = alt.Title(printable(title), subtitle=subtitle)
    return alt.LayerChart(layer=layers, title=heading, width=WIDTH, height=HEIGHT)


def _points(graph: Graph, shown: np.ndarray, positions: np.ndarray) -> pd.DataFrame:
    names = pd.Series(graph.nodes[shown].astype(str))
    if "label" in graph.node_data and (labels := graph.node_data["label"].iloc[shown]).is_unique:
        names = pd.Series(labels.to_numpy()).fillna(names)
    degrees = np.diff(graph.adjacency.indptr)
    if graph.directed:
        degrees = degrees + np.bincount(graph.adjacency.indices, minlength=graph.n_nodes)
    points = pd.DataFrame({"id": names.map(printable), "degree": degrees[shown]})
    points[["x", "y"]] = positions.round(1)
    usual = np.clip(12_000 / len(shown), 45, 110)
    points["size"] = (usual * (0.5 + 1.5 * points["degree"] / max(1, degrees.max()))).round()
    return points


def _lines(graph: Graph, positions: np.ndarray) -> pd.DataFrame:
    rows, columns, weights = graph.edge_arrays()
    drawn = np.random.default_rng(0).permutation(np.flatnonzero(rows != columns))[:MAX_EDGES]
    ends = np.hstack([positions[rows[drawn]], positions[columns[drawn]]])
    lines = pd.DataFrame(ends.round(1), columns=["x", "y", "x2", "y2"])
    strength = weights[drawn] / weights.max(initial=1e-300) if graph.weighted else 0.15
    return lines.assign(thickness=np.round(0.5 + 3.5 * strength, 2))


def _arrows(lines: pd.DataFrame) -> pd.DataFrame:
    """Return a point near each edge's target, and its bearing in degrees."""
    across, up = lines["x2"] - lines["x"], lines["y2"] - lines["y"]
    back = np.minimum(0.4, 16 / np.hypot(across, up).clip(1))
    bearing = np.degrees(np.arctan2(across, up))
    return pd.DataFrame({"x": lines["x2"] - back * across, "y": lines["y2"] - back * up, "angle": bearing})
