"""What ``train agent``, ``evaluate`` and ``predict`` do for a delivery agent."""

import csv
from pathlib import Path
from typing import Any

from hoplearn.cli.options import Options
from hoplearn.cli.printing import draw, show_report, show_rows
from hoplearn.core.errors import check_choice
from hoplearn.core.progress import note, printable
from hoplearn.core.scores import Report


def predict(
    agent: Any,
    output: Path | None,
    options: Options,
    *,
    done: str | None = None,
    method: str | None = None,
    polish: bool | None = None,
    **problem: Any,
) -> None:
    """Write routes. ``done`` lists ids with commas between them, and ``problem`` has the reader's options."""
    from hoplearn.rl import routes

    check_choice("--method", method := method or "agent", routes.METHODS)
    visited = next(csv.reader([done or ""], skipinitialspace=True))
    report = routes.compare_routes(agent, routes.stops_for(agent, **problem), visited, options.seed)
    chosen = report.data["routes"][method]
    if polish is not False:
        chosen = report.data["routes"].get(f"{method}, polished") or chosen.polished()
    name = method + ("" if polish is False else ", polished")
    draw(lambda: _chart(chosen, name.capitalize()), options)
    facts = report.to_dict() | {"method": name, "cost": chosen.cost, "vehicles": chosen.vehicles}
    show_rows(chosen.to_frame(), output, options, **facts)
    if options.json:
        return
    if output is not None and str(output) != "-":
        show_report(report, options)
    note(f"These routes ({name}) cost {chosen.cost:,.6g}. Vehicles: {chosen.vehicles}.", options.verbose)


def show_routes(report: Report, options: Options) -> None:
    """Print the agent's polished routes, after the table of costs."""
    from hoplearn.rl.routes import listing

    if not options.json and (lines := listing(report.data["routes"]["agent, polished"])):
        print("\nPolished routes", *map(printable, lines), sep="\n")


def _chart(routes: Any, title: str) -> Any:
    from hoplearn.charts.routes import routes_chart

    return routes_chart(routes, title)
