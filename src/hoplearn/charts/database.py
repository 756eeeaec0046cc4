"""The tables of a database, and the links between them."""

import altair as alt
import networkx as nx
import numpy as np
import pandas as pd
from rich.cells import cell_len

from hoplearn.charts.canvas import canvas
from hoplearn.charts.naming import heading
from hoplearn.charts.theme import BASELINE
from hoplearn.core.progress import printable
from hoplearn.core.wording import count
from hoplearn.io.database import Database, Link

# In pixels.
_LINE, _PADDING, _GAP, _LETTER, _MAX_WIDTH = 16, 8, 90, 6, 280


def database_chart(database: Database, title: str = "Tables and links") -> alt.LayerChart:
    """Draw a box for each kind of node, and an arrow from each link's column to what it refers to."""
    texts = {kind: _lines(database, kind) for kind in database.kinds}
    boxes = _boxes(database, texts)
    size = int(boxes["x2"].max()), int(boxes["y"].max())
    lines = pd.DataFrame(
        (kind, at, text, link, boxes.at[kind, "x"] + _PADDING, boxes.at[kind, "y"] - (at + 0.8) * _LINE)
        for kind, own in texts.items()
        for at, (text, link) in enumerate(own)
    ).set_axis(["kind", "line", "text", "link", "x", "y"], axis=1)
    arrows = _arrows(boxes, lines.dropna())
    color = alt.Color("target:N", legend=None)
    curves = canvas(arrows, size).encode(color, detail="link:N", order="step:Q")
    heads = canvas(arrows[arrows["step"] == 3], size).encode(color)
    fill = alt.when(alt.datum.is_table).then(alt.value("#eaf3fa")).otherwise(alt.value("white"))
    frames = canvas(boxes, size).encode(x2="x2:Q", y2="y2:Q", fill=fill)
    words, weight = canvas(lines.drop(columns="link"), size), alt.ExprRef("datum.line ? 'normal' : 'bold'")
    layers = [
        curves.mark_line(interpolate="basis", strokeWidth=1.5),
        heads.mark_point(shape="triangle-right", filled=True, opacity=1),
        frames.mark_rect(stroke=BASELINE, cornerRadius=4),
        words.mark_text(align="left", limit=_MAX_WIDTH, fontWeight=weight).encode(text="text:N"),
    ]
    remark = f"{count(len(database.tables), 'table')} and {count(len(database.links), 'link')}"
    return alt.LayerChart(layer=layers, title=heading(title, remark, width=size[0]))


def _lines(database: Database, kind: str) -> list[tuple[str, Link | None]]:
    """Return the text in a box, with the link that each line is about."""
    if (table := database.tables.get(kind)) is None:
        facts = [f"{count(len(database.ids(kind)), 'id')}, no table"]
    else:
        facts = [f"{count(len(table), 'row')}, {count(table.shape[1], 'column')}"]
        roles = {"key": database.keys, "time": database.times}
        facts += [f"{role}: {columns[kind]}" for role, columns in roles.items() if kind in columns]
    links = [(f"{link.column} → {link.kind}", link) for link in database.edges if link.table == kind]
    return [(printable(text), link) for text, link in [*((fact, None) for fact in [kind, *facts]), *links]]


def _boxes(database: Database, texts: dict[str, list[tuple[str, Link | None]]]) -> pd.DataFrame:
    """Place the kinds in columns, each to the right of those that refer to it, and near their height."""
    references = nx.DiGraph((link.table, link.kind) for link in database.edges)
    references.add_nodes_from(texts)
    cycles, boxes, left = nx.condensation(references), dict[str, list[float]](), 0.0
    starts: dict[str, list[float]] = {kind: [] for kind in texts}  # The heights at which its arrows start.
    for generation in nx.topological_generations(cycles):
        kinds = sorted(kind for cycle in generation for kind in cycles.nodes[cycle]["members"])
        kinds.sort(key=lambda kind: -np.mean(starts[kind] or [0]))
        longest = max(cell_len(text) for kind in kinds for text, _ in texts[kind])
        right = left + min(_LETTER * longest, _MAX_WIDTH) + 2 * _PADDING
        heights = [(len(texts[kind]) + 0.6) * _LINE for kind in kinds]
        top = (sum(heights) + 1.5 * _LINE * len(kinds)) / 2
        for kind, height in zip(kinds, heights, strict=True):
            for line, (_, link) in enumerate(texts[kind]):
                if link is not None:
                    starts[link.kind].append(top - line * _LINE)
            boxes[kind], top = [left, top, right, top - height], top - height - 1.5 * _LINE
        left = right + _GAP
    table = pd.DataFrame.from_dict(boxes, orient="index", columns=["x", "y", "x2", "y2"])
    table[["y", "y2"]] -= table["y2"].min()
    return table.assign(is_table=table.index.isin(database.tables))


def _arrows(boxes: pd.DataFrame, lines: pd.DataFrame) -> pd.DataFrame:
    """Return four control points per link. A link to its own table or column has no arrow."""
    points = []
    for number, (link, height) in enumerate(zip(lines["link"], lines["y"], strict=True)):
        start, end = boxes.at[link.table, "x2"], boxes.at[link.kind, "x"] - 3
        top = boxes.at[link.kind, "y"] - 0.8 * _LINE
        path = [(start, height), (start + _GAP / 2, height), (start + _GAP / 2, top), (end, top)]
        points += [(number, link.kind, step, *point) for step, point in enumerate(path) if start < end]
    return pd.DataFrame(points, columns=["link", "target", "step", "x", "y"])
