"""A report as one HTML page that needs no network, and what a notebook shows of a report, graph or database.

All text passes through Jinja2's autoescape. Charts are images, so nothing in them can run.
"""

import base64
import contextvars
import math
from collections.abc import Callable, Mapping
from datetime import datetime
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import jinja2
import pandas as pd
from markupsafe import Markup

import hoplearn
from hoplearn.core.errors import InputError
from hoplearn.core.files import PathLike, check_writable, replacing
from hoplearn.core.model import Model
from hoplearn.core.names import resolve
from hoplearn.core.progress import announce, printable
from hoplearn.core.report import MAX_CASES, OWN, Report, Scores
from hoplearn.core.wording import brief, displayed, labelled, metric_name
from hoplearn.graph.graph import Graph
from hoplearn.graph.summary import describe
from hoplearn.io.database import Database
from hoplearn.tasks import KINDS, TASKS

if TYPE_CHECKING:
    import altair as alt

_MAX_CHARACTERS = 400
_MAX_NODES_DRAWN = 200


class _Contender(NamedTuple):
    """A row of the table of scores. `role` is "model", "part" or "baseline"."""

    name: str
    role: str
    scores: Scores
    margin: str | None


def save_page(
    report: Report, path: PathLike, command: str = "", files: Mapping[str, int] | None = None
) -> None:
    """Write a report's page, with the `command` that made it and the sizes of the `files` that it read."""
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError("a report's name must end in .html.", file=path)
    check_writable(path)
    sources, panels, failure = report.page, [], ""
    model = sources.model if isinstance(sources.model, Model) else None
    # In a context of its own, as the notes of this work are not about the scores.
    cases = sources.cases and contextvars.Context().run(sources.cases)
    try:
        panels = _images(chart, path) if (chart := _chart(report)) is not None else []
    except InputError as error:
        announce(failure := f"The report has no charts. {error}")
    page = _TEMPLATES.get_template("page.html").render(
        report=report,
        contenders=_contenders(report),
        files=files or {},
        model=model,
        panels=panels,
        failure=failure,
        cases=cases,
        max_cases=MAX_CASES,
        command=command,
        version=hoplearn.__version__,
        date=datetime.now().astimezone(),
    )
    with replacing(path) as temporary:
        temporary.write_text(page, "utf-8")


def report_display(report: Report) -> str:
    """Return the verdict, the scores and the notes, for a notebook."""
    return _display(report.title, report=report, contenders=_contenders(report))


def graph_display(graph: Graph) -> str:
    """Return the facts about a graph and, if it is small, its picture, for a notebook."""
    is_small = 0 < graph.n_nodes <= _MAX_NODES_DRAWN
    panels = _images(resolve("charts.graph:graph_chart")(graph), "The graph") if is_small else []
    return _display(repr(graph), facts=describe(graph) if graph.n_nodes else {}, panels=panels)


def database_display(database: Database) -> str:
    """Return a database's tables and links, with their picture, for a notebook."""
    tables = {name.capitalize(): pd.DataFrame(rows) for name, rows in database.describe().items() if rows}
    panels = _images(resolve("charts.database:database_chart")(database), "The database")
    return _display(repr(database).partition("\n")[0], tables=tables, panels=panels)


def _display(title: str, **content: object) -> str:
    return _TEMPLATES.get_template("display.html").render(title=title, **content)


def _contenders(report: Report) -> list[_Contender]:
    def margin(name: str, score: float) -> str | None:
        """Return None also for zero: where a few rows all agree, that is no proof that others would."""
        if (size := report.margins.get(name)) is None and report.page.margin is not None:
            size = report.page.margin(name)
        if size is None or not 1e-9 < size < math.inf:
            return None
        return f"{size:,.1f}" if size >= 1 and abs(score) >= 100 else displayed(size)  # As the score is.

    roles = {"model": {OWN: report.metrics}, "part": report.parts, "baseline": report.baselines}
    return [
        _Contender(name, role, scores, margin(name, next(iter(scores.values()))))
        for role, group in roles.items()
        for name, scores in group.items()
        if scores
    ]


def _chart(report: Report) -> "alt.TopLevelMixin | None":
    if report.page.chart is not None:
        return report.page.chart()
    if (model := report.page.model) is None or not report.metrics:
        return None
    task = KINDS[model.kind].task if isinstance(model, Model) else "agent"
    return resolve(TASKS[task].chart)(model, report)


def _images(chart: "alt.TopLevelMixin", path: PathLike) -> list[tuple[str, str]]:
    """Return the title of each panel of a chart, and its SVG in base 64. Altair loads only now."""
    from altair import Undefined

    from hoplearn.charts.curves import separate_panels
    from hoplearn.charts.saving import chart_svg

    images = []
    for panel in separate_panels(chart):
        title, content = getattr(panel.title, "text", panel.title), chart_svg(panel, path).encode()
        title = " ".join(title) if isinstance(title, list) else "A chart" if title is Undefined else title
        images.append((title, base64.b64encode(content).decode()))
    return images


def _as_text(value: object) -> str:
    """Spell out the control characters in every value that a template prints, before it is escaped."""
    return value if isinstance(value, Markup) else printable(value)


def _cells(column: pd.Series) -> list[str]:
    """Write a column's numbers with the same decimals, and its dates without a time of day if none has one.

    Integers may be ids, so they stay as they are.
    """
    write: Callable[[object], str] = displayed
    if pd.api.types.infer_dtype(column) in ("integer", "mixed-integer"):
        write = str
    elif column.dtype.kind == "f" and (column.dropna() % 1 == 0).all():
        write = "{:,.0f}".format
    elif column.dtype.kind == "f" and column.abs().max() >= 100:
        write = "{:,.2f}".format
    elif column.dtype.kind == "M" and column.dt.normalize().equals(column):
        write = "{:%Y-%m-%d}".format
    texts = ("" if is_gap else write(value) for value, is_gap in zip(column, column.isna(), strict=True))
    return [text if len(text) <= _MAX_CHARACTERS else f"{text[:_MAX_CHARACTERS]}…" for text in texts]


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("hoplearn.charts", "templates"),
    autoescape=True,
    finalize=_as_text,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {
    "cells": _cells,
    "displayed": displayed,
    "brief": brief,
    "metric": metric_name,
    "labelled": labelled,
}
_TEMPLATES.tests["list"] = lambda value: isinstance(value, list)
_TEMPLATES.tests["real"] = lambda value: isinstance(value, Real) and not isinstance(value, bool)
