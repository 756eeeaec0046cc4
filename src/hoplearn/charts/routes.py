"""Maps of delivery routes."""

from typing import cast

import altair as alt
import numpy as np
import pandas as pd

from hoplearn.apps.delivery.benchmark import RouteBenchmark
from hoplearn.apps.delivery.routes import Routes
from hoplearn.charts.curves import panels
from hoplearn.charts.theme import ALERT, INK
from hoplearn.core.progress import printable
from hoplearn.core.wording import count
from hoplearn.rl.benchmark import AgentReport
from hoplearn.rl.rollout import Policy

_SIZE, _MAX_NAMES = 400, 60


def routes_chart(routes: Routes, title: str = "Routes") -> alt.LayerChart:
    """Draw a colour for each vehicle, and the depot as a square. Legs already driven are dashed."""
    stops, visits = routes.stops, routes.to_frame()
    points = stops.flat_map[stops.ids.get_indexer(visits["stop"])]
    rows = visits[["vehicle", "order", "demand", "travelled"]].assign(
        stop=visits["stop"].map(printable), x=points[:, 0], y=points[:, 1]
    )
    is_served, times = visits["vehicle"].notna(), ["start"] if stops.is_timed else []
    rows[times] = visits[times].astype(str)
    # Both axes get one scale, so that lengths on the map compare.
    low, high = points.min(axis=0), points.max(axis=0)
    longest = (high - low).max() or 1
    spans = np.maximum(high - low, 0.4 * longest) + 0.14 * longest
    names = ("km east of the depot", "km north of the depot") if stops.on_globe else (None, None)
    scales = [
        alt.Scale(domain=list(ends), nice=False) for ends in np.c_[low + high - spans, low + high + spans] / 2
    ]
    x = alt.X("x:Q", title=names[0], scale=scales[0]).axis(grid=False, tickCount=5)
    y = alt.Y("y:Q", title=names[1], scale=scales[1]).axis(grid=False, tickCount=5)
    color = alt.Color("vehicle:N", legend=None)
    done = visits.get("done", pd.Series(False, visits.index)).eq(True)
    ahead = rows[is_served & (~done | ~done.shift(-1, fill_value=True))]
    places, depot = rows[visits["stop"] != stops.ids[0]], rows.head(1)
    travelled = alt.Tooltip("travelled:Q", format=",.6~g")
    tooltip = ["stop:N", "vehicle:N", "order:Q", "demand:Q", travelled, *times]
    layers = [
        alt.Chart(part).mark_line(strokeWidth=1.5, strokeDash=dash).encode(x, y, color, order="order:Q")
        for part, dash in ((rows[done], [3, 3]), (ahead, [1, 0]))
        if len(part)
    ]
    area = float(np.clip(3_000 / len(stops), 5, 45))
    dots = alt.Chart(places[is_served[places.index]]).mark_circle(size=area, opacity=1)
    zoom = "".join(filter(str.isalnum, f"zoom{title}"))  # Each panel's selection needs a name of its own.
    layers.append(dots.encode(x, y, color, tooltip=tooltip).interactive(name=zoom))
    square = alt.Chart(depot).mark_square(size=110, color=INK, opacity=1)
    layers.append(square.encode(x, y, tooltip="stop:N"))
    if len(stops) <= _MAX_NAMES:
        # Names near the right edge point inwards, where they are not cut off.
        is_right = f"datum.x > {float(low[0] + 0.85 * (high - low)[0])}"
        align, shift = alt.ExprRef(f"{is_right} ? 'right' : 'left'"), alt.ExprRef(f"{is_right} ? -5 : 5")
        labels = alt.Chart(places).mark_text(align=align, dx=shift, dy=-4, fontSize=8, color="#444", limit=80)
        layers.append(labels.encode(x, y, text="stop:N"))
    subtitle = f"cost {routes.cost:,.6g}, {count(routes.vehicles, 'vehicle')}"
    if routes.unserved:
        left = alt.Chart(rows[~is_served].assign(reason=[*routes.unserved.values()]))
        marks = left.mark_point(shape="cross", angle=45, size=70, color=ALERT, filled=True, opacity=1)
        layers.append(marks.encode(x, y, tooltip=["stop:N", "reason:N"]))
        subtitle += f", {count(len(routes.unserved), 'stop')} not served (crosses)"
    width, height = (_SIZE * spans / spans.max()).round().tolist()
    return alt.LayerChart(layer=layers, title=alt.Title(title, subtitle=subtitle), width=width, height=height)


def delivery_chart(agent: Policy, report: AgentReport) -> alt.TopLevelMixin:
    """Draw the routes to use and, unless they were written, the agent's own and the best rule's."""
    benchmark, outcomes = cast(RouteBenchmark, report.benchmark), report.predictions
    drawn = dict([benchmark.chosen(outcomes)])
    if not benchmark.is_written:
        rule = min(outcomes.baselines, key=lambda name: outcomes.baselines[name][0].rank)
        drawn |= {"agent": outcomes.model[0], rule: outcomes.baselines[rule][0]}
    maps = (routes_chart(routes, name.capitalize()) for name, routes in drawn.items())
    return panels(*maps).properties(title=report.title)
