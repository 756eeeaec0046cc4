"""The nodes around a flagged node, coloured by their scores."""

from itertools import combinations, cycle, groupby
from typing import NamedTuple

import altair as alt
import numpy as np
import pandas as pd
import scipy.sparse as sp

from hoplearn.charts.canvas import LARGE, Size, canvas, name_layers
from hoplearn.charts.graph import edge_layers
from hoplearn.charts.naming import heading
from hoplearn.charts.theme import BASELINE, FAINT, INK
from hoplearn.core.errors import InputError
from hoplearn.core.progress import printable
from hoplearn.core.wording import count, examples
from hoplearn.evaluation.features import FeaturesLike
from hoplearn.evaluation.ranking import risk
from hoplearn.gcn.attributed import AttributedGraph, Cases
from hoplearn.gcn.nodes import NodeClassifier
from hoplearn.gcn.nodes.joining import changed_graph
from hoplearn.gcn.relational.graph import RelationalGraph
from hoplearn.graph.graph import Graph
from hoplearn.graph.ids import locate
from hoplearn.graph.layout import nodes_around

# The area of the picture per node, in square pixels.
_ROOM = 5000
_SHAPES = "triangle-left", "square", "diamond", "cross", "triangle-right"


class _Network(NamedTuple):
    """Nodes of all kinds in one graph. Those of the model's graph come first, and in its order."""

    adjacency: sp.csr_array
    directed: bool
    ids: dict[str, pd.Index]


def queue_chart(
    model: NodeClassifier, queue: pd.DataFrame, graph: object = None, features: FeaturesLike | None = None
) -> alt.LayerChart:
    """Draw the neighbourhood of the first row of ``model.predictions``, with its reasons."""
    joined, first = changed_graph(model.graph_, graph, features), queue.head(1)
    case = joined.locate(first.set_index([name for name in ("id", "time") if name in first]).index)
    remarks = [f"Reasons: {text}." for text in first.get("reasons", ()) if text]
    return neighbourhood_chart(model, joined, case, LARGE, "It has the highest score in the queue.", *remarks)


def neighbourhood_chart(
    model: NodeClassifier, graph: AttributedGraph, case: Cases, size: Size, *remarks: str
) -> alt.LayerChart:
    """Draw the nodes that are most closely linked to one case, as they were at its time if it has one.

    The scores play no part in choosing the nodes, so the picture is a fair sample of the neighbourhood.
    """
    if model.common_ is None:
        raise InputError("A neighbourhood shows the scores of a rare class, and this model has none.")
    time = np.inf if case.times is None else float(case.times[0])
    network = _of_database(graph, time) if isinstance(graph, RelationalGraph) else _of_graph(graph)
    starts = np.cumsum([0, *map(len, network.ids.values())])
    limit = size[0] * size[1] // _ROOM // 2
    shown, n_near = nodes_around(network.adjacency, int(case.rows[0]), starts, limit)
    part = Graph.trusted(network.adjacency[shown][:, shown].sign(), pd.Index(shown), network.directed)
    positions, layers = edge_layers(part, size)
    points = _points(model, graph, network, shown, time).assign(x=positions[:, 0], y=positions[:, 1])
    sought = examples(np.delete(model.classes_, model.common_).tolist())
    layers += _dots(points, size, f"score (probability of {sought})")
    layers += name_layers(points.assign(id=["", *points["id"][1:]]), size)
    name, score = points.loc[0, ["id", "score"]]
    facts = f"The node in the ring has the score {score:.3g} and {count(n_near, 'neighbour')}."
    if n_near:
        facts += " The most closely linked nodes within two hops are shown."
    if np.isfinite(time):
        facts += " Rows from after its time are left out."
    title = heading(f"Neighbourhood of {name}", facts, *remarks, width=size[0])
    return alt.LayerChart(layer=layers, title=title)


def _of_graph(graph: AttributedGraph) -> _Network:
    return _Network(graph.adjacency, graph.directed, {"node": graph.nodes})


def _of_database(graph: RelationalGraph, time: float) -> _Network:
    """Join the rows from before a time. A row that nothing refers to, such as a transfer, becomes an edge."""
    database = graph.database
    ids = {graph.kind: graph.nodes}
    ids |= {kind: database.ids(kind) for kind in sorted({*database.links.values()} - {graph.kind})}
    starts = np.cumsum([0, *map(len, ids.values())])
    # For each kind, the node of each row. The last entry is for the -1 of a blank link.
    nodes = {kind: np.append(np.arange(*starts[at : at + 2]), -1) for at, kind in enumerate(ids)}
    nodes[graph.kind] = np.append(locate(graph.nodes, database.ids(graph.kind)), -1)
    pairs = [np.empty((2, 0), np.intp)]
    for table, links in groupby(database.edges, lambda link: link.table):
        ends = [nodes[link.kind][database.references(link)] for link in links]
        times = database.row_times(table)
        earlier = slice(None) if times is None else ~(times >= time)
        joined = [(nodes[table][:-1], end) for end in ends] if table in ids else combinations(ends, 2)
        pairs += [np.stack(pair)[:, earlier] for pair in joined]
    sources, targets = np.hstack(pairs)
    kept = (sources >= 0) & (targets >= 0) & (sources != targets)
    edges = sp.csr_array((np.ones(kept.sum(), np.float32), (sources[kept], targets[kept])), (starts[-1],) * 2)
    return _Network(edges + edges.T, False, ids)


def _points(
    model: NodeClassifier, graph: AttributedGraph, network: _Network, shown: np.ndarray, time: float
) -> pd.DataFrame:
    """Return each node's ``id``, ``shape`` and ``kind``. Those of the model's kind have a ``score``."""
    parts, start = [], 0
    for (kind, ids), shape in zip(network.ids.items(), cycle(_SHAPES), strict=False):
        own = shown[(start <= shown) & (shown < start + len(ids))]
        names = [printable(one) for one in ids[own - start]]
        parts.append(pd.DataFrame({"id": names, "kind": kind, "shape": shape}, own))
        start += len(ids)
    cases = graph.locate(graph.nodes[parts[0].index])
    cases = cases if cases.times is None else Cases(cases.rows, np.minimum(cases.times, time))
    scores = risk(model.targets_.link(model.outputs_in(graph, cases)), model.common_ or 0)
    own = parts[0].assign(score=scores.astype(float).round(6), kind="no training label", shape="circle")
    known = model.known_labels().moved_to(graph)
    earlier = np.isin(known.rows, cases.rows) & (True if known.times is None else known.times < time)
    # Of a node's several labels, the latest stays.
    for row, label in zip(known.rows[earlier], known.targets.values[earlier], strict=True):
        shape = "triangle-down" if label == model.common_ else "triangle-up"
        own.loc[row, ["kind", "shape"]] = f"training label: {model.classes_[label]}", shape
    return pd.concat([own, *parts[1:]]).loc[shown].reset_index(drop=True)


def _dots(points: pd.DataFrame, size: Size, title: str) -> list[alt.Chart]:
    """Draw a ring around the first point, the points without a score in grey, and the others in colour."""
    by_kind = points.assign(other=points["score"].isna()).groupby(["other", "kind"], as_index=False)
    kinds = by_kind["shape"].first()
    legend = alt.Legend(
        title=None, orient="bottom", direction="vertical", symbolFillColor=FAINT, labelLimit=200
    )
    shape = alt.Shape("kind:N", legend=legend).scale(domain=list(kinds["kind"]), range=list(kinds["shape"]))
    fill = alt.Fill("score:Q").scale(domainMin=0, nice=True, scheme="inferno", reverse=True)
    fill = fill.legend(title=title, orient="bottom", gradientLength=160)
    layers = [canvas(points.head(1), size).mark_point(size=520, color=INK, strokeWidth=2, opacity=1)]
    for rows, color in (points[points["score"].isna()], alt.FillValue(FAINT)), (points.dropna(), fill):
        dots = canvas(rows, size).mark_point(size=150, opacity=1, stroke=BASELINE, strokeWidth=1)
        layers.append(dots.encode(shape, color, tooltip=["id:N", "kind:N", "score:Q"]))
    return layers
