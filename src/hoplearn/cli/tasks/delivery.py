"""What ``train agent``, ``evaluate`` and ``predict`` do for a delivery agent."""

import csv
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter

from hoplearn.cli.options import Options
from hoplearn.cli.printing import draw, show_report, show_rows
from hoplearn.cli.reading import Reading
from hoplearn.core.progress import announce, printable
from hoplearn.core.report import Report


@Parameter(name="*", group=Group("Delivery", sort_key=1))
@dataclass(kw_only=True)
class Planning:
    """Options for planning routes.

    Parameters
    ----------
    capacity
        What a vehicle carries. Default: the file's, or else the one that the agent was trained with.
    depot
        The depot's id. Default: the stop called depot, or else the first.
    column
        The column of demands, by name or number.
    times
        Travel times in place of distances: a matrix with ids, or a table of from, to and time.
    done
        The stops visited so far, such as A,B,depot,C. The plan goes on from the last one.
    method
        Whose routes to write.
    polish
        Whether to shorten them by local search.
    """

    capacity: float | None = None
    depot: str | None = None
    column: str | None = None
    times: str | None = None
    done: str | None = None
    method: Literal["agent", "savings", "nearest"] = "agent"
    polish: Annotated[bool, Parameter(negative="--no-polish")] = True


def predict(
    agent: Any, data: str | None, output: Path | None, planning: Planning, reading: Reading, options: Options
) -> None:
    """Write routes, and show their cost beside the rules'."""
    from hoplearn.apps.delivery.planning import compare_routes, stops_for

    given = {name: getattr(planning, name) for name in ("capacity", "depot", "column", "times")}
    stops = stops_for(agent, data, **given, **reading.options())
    done = next(csv.reader([planning.done or ""], skipinitialspace=True))
    report = compare_routes(agent, stops, done, options.seed)
    plans, name = report.data["routes"], planning.method + ", polished" * planning.polish
    chosen = plans.get(name) or plans[planning.method].polished()
    draw(lambda: _chart(chosen, name.capitalize()), options)
    written = {"method": name, "cost": chosen.cost, "vehicles": chosen.vehicles}
    show_rows(chosen.to_frame(), output, options, **report.to_dict(), written=written)
    if not options.json:
        if output is not None and str(output) != "-":
            show_report(report, options)
        announce(f"The routes written ({name}) cost {chosen.cost:,.6g}.", options.verbose)


def show_routes(report: Report, options: Options) -> None:
    """Print a delivery report's polished routes."""
    if "routes" in report.data and not options.json:
        from hoplearn.apps.delivery.planning import listing

        if lines := listing(report.data["routes"]["agent, polished"]):
            print("\nPolished routes", *map(printable, lines), sep="\n")


def _chart(routes: Any, title: str) -> Any:
    from hoplearn.charts.routes import routes_chart

    return routes_chart(routes, title)
