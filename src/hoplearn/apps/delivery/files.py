"""Reading stops and travel times from tables, and from TSPLIB and CVRPLIB files."""

import re
from typing import Any

import numpy as np
import pandas as pd

from hoplearn.apps.delivery.stops import METRICS, Stops, check_size, unservable
from hoplearn.core.errors import InputError, check_number
from hoplearn.core.wording import examples
from hoplearn.graph.ids import locate
from hoplearn.io.sources import Source, open_source, tell
from hoplearn.io.tables import Table, read_table

_PLANE = {"x": ("x", "x coord", "x coordinate", "easting"), "y": ("y", "y coord", "y coordinate", "northing")}
_GLOBE = {"longitude": ("longitude", "lon", "lng", "long"), "latitude": ("latitude", "lat")}
_OTHERS = {
    "id": ("id", "stop", "stop id", "name", "customer", "customer id", "node", "city", "location", "address"),
    "demand": ("demand", "demands", "quantity", "qty", "load", "weight", "volume", "units", "parcels"),
    "capacity": ("capacity", "vehicle capacity"),
}
_LEGS = {
    "start": ("from", "origin", "source", "start"),
    "end": ("to", "destination", "target", "end"),
    "time": ("time", "travel time", "minutes", "seconds", "duration", "distance", "km", "cost"),
}
_LIBRARY_SECTION = re.compile(rb"^\s*(NODE_COORD|EDGE_WEIGHT)_SECTION", re.MULTILINE)
_UNSUPPORTED = {
    "time_window": "time windows",
    "distance": "a limit on a route's length",
    "backhaul": "backhauls",
}


def read_stops(
    data: Any,
    capacity: float | None = None,
    depot: Any = None,
    times: Any = None,
    column: str | None = None,
    usual_capacity: float | None = None,
    **options: Any,
) -> Stops:
    """Read a delivery problem.

    Parameters
    ----------
    data
        A table (a file or a DataFrame) with columns x and y, or longitude and latitude, and optionally id,
        demand and capacity; or a TSPLIB or CVRPLIB file; or `Stops`.
    capacity
        What a vehicle carries, in place of the file's. Without any, one vehicle makes a single tour.
    depot
        The depot's id. Default: the stop called "depot", or else the first. It is moved to position 0.
    times
        Travel times in place of distances: an n x n array; a table with an id at the head of each row and
        column; or a table of from, to and time, for the legs that differ.
    column
        The column of demands, if it has no usual name.
    usual_capacity
        The capacity for a table that has demands and states none, such as the one an agent was trained with.
    **options
        See `hoplearn.io.options.ReadOptions`.
    """
    if capacity is not None and capacity != np.inf:
        check_number("capacity (--capacity)", capacity, above=0)
    if isinstance(data, Stops | dict):
        stops = data if isinstance(data, Stops) else Stops(**data)
        fields = {"capacity": stops.capacity} | stops.to_dict()
        depot = stops.ids[0] if depot is None else depot
        stops = _assemble(fields, capacity, depot, lambda message, row: InputError(message))
    elif not isinstance(data, pd.DataFrame) and _LIBRARY_SECTION.search((data := open_source(data)).data):
        stops = _from_library(data, capacity, depot, options.get("encoding"))
    else:
        expect = [name for role in (_PLANE | _GLOBE | _OTHERS).values() for name in role]
        stops = _from_table(read_table(data, expect, **options), capacity, depot, column, usual_capacity)
    if times is None:
        return stops
    is_array = isinstance(times, np.ndarray | list)
    shared: dict[str, Any] = {name: options[name] for name in ("encoding", "decimal") if name in options}
    return stops.with_times(times if is_array else _read_times(times, stops, shared))


def _assemble(fields: dict[str, Any], capacity: float | None, depot: Any, error: Any) -> Stops:
    """Put the depot first, and check the demands. ``error(message, row)`` names the place of a fault."""
    ids = fields["ids"]
    if capacity is not None:
        fields["capacity"] = capacity
    if depot is None:
        first = int(np.argmax([str(name).lower() == "depot" for name in ids]))
    elif (first := int(locate(ids, [depot])[0])) < 0:
        raise error(f"there is no stop {depot!r} to be the depot. The stops are {examples(ids)}.", None)
    order = np.append(first, np.delete(np.arange(len(ids)), first))
    fields |= {name: fields[name][order] for name in ("ids", "coordinates", "demands")}
    if fields.get("given_times") is not None:
        fields["given_times"] = fields["given_times"][np.ix_(order, order)]
    if fault := unservable(fields["ids"], fields["demands"], fields["capacity"]):
        raise error(fault[1], int(order[fault[0]]))
    return Stops(**fields)


def _from_table(
    table: Table, capacity: float | None, depot: Any, demand: str | None, usual: float | None
) -> Stops:
    check_size(len(table), table.name)
    on_globe = any(table.find(*names) is not None for names in _GLOBE.values())
    if table.has_header:
        at = table.locate(_GLOBE if on_globe else _PLANE, _OTHERS, {"demand": demand}, by_position=False)
    else:
        roles = ["id"] * (table.width == 4 or table.kind(0) == "text") + ["x", "y", "demand"]
        if table.width not in (len(roles) - 1, len(roles)) or (table.width == 3 and roles[0] == "x"):
            raise table.error("the columns cannot be told apart. Add a header, such as id,x,y,demand.")
        at = dict(zip(roles, range(table.width), strict=False))
    coordinates = table.matrix([at[role] for role in (_GLOBE if on_globe else _PLANE)])
    if on_globe and (outside := (np.abs(coordinates) > (360, 90)).any(axis=1)).any():
        raise table.error(
            "this is no longitude and latitude in degrees. Are they swapped?", int(outside.argmax())
        )
    if "id" not in at and table.kind(0) == "text" and table.ids(0, missing=True).is_unique:
        at["id"] = 0
    ids = table.ids(at["id"]) if "id" in at else pd.Index(map(str, range(len(table))))
    if (repeated := ids.duplicated()).any():
        row = int(repeated.argmax())
        raise table.error(f"the stop {str(ids[row])!r} is listed twice. Give each row its own id.", row)
    fields = {"ids": ids, "coordinates": coordinates, "metric": "kilometres" if on_globe else "plane"}
    fields["capacity"] = _one_capacity(table, at["capacity"]) if "capacity" in at else np.inf
    if "demand" not in at and (capacity or fields["capacity"]) < np.inf:
        raise table.error(
            f"a capacity needs a column of demands, and the columns are {examples(table.names, 12)}. "
            "Call one 'demand', or name it with --column."
        )
    others = [one for one in range(table.width) if one not in at.values() and table.kind(one) == "number"]
    if "demand" not in at and usual and capacity is None and others:
        raise table.error(
            f"the agent's vehicles carry {usual:g}, and no column is called 'demand'. Name one with "
            f"--column, such as {str(table.names[others[0]])!r}, or plan one tour with --capacity inf."
        )
    if "demand" in at and fields["capacity"] == np.inf:
        fields["capacity"] = usual or np.inf
    demands = table.numbers(at["demand"], missing=True) if "demand" in at else np.zeros(len(table))
    blank = np.isnan(demands)
    stops = _assemble(fields | {"demands": np.where(blank, 0, demands)}, capacity, depot, table.error)
    if (missing := blank & (ids != stops.ids[0])).any():
        raise table.error("the demand is missing. Only the depot's may be left empty.", int(missing.argmax()))
    return stops


def _one_capacity(table: Table, column: int) -> float:
    values = table.numbers(column, missing=True)
    distinct = np.unique(values[~np.isnan(values)])
    if len(distinct) > 1 or (distinct <= 0).any():
        raise table.error("all vehicles have one capacity, above 0. Put it in one cell of its column.")
    return float(distinct[0]) if len(distinct) else np.inf


def _from_library(source: Source, capacity: float | None, depot: Any, encoding: str | None) -> Stops:
    from vrplib.parse import parse_vrplib

    try:
        instance: dict[str, Any] = parse_vrplib(source.text(encoding), compute_edge_weights=False)
        count, kind = int(instance["dimension"]), instance["edge_weight_type"]
        arrays = {
            name: np.array(instance[name], dtype=float)
            for name in ("node_coord", "display_data", "edge_weight", "demand")
            if name in instance
        }
        own_capacity = float(instance.get("capacity", np.inf))
    except (ValueError, RuntimeError, KeyError, TypeError, IndexError) as error:
        cause = f"it has no {str(error).upper()}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise source.error(
            f"this TSPLIB or CVRPLIB file cannot be read: {cause}. Check that it is complete. "
            "A matrix must be a LOWER_ROW, or a FULL_MATRIX with a line for each row."
        ) from error
    check_size(count, source.name)
    depots = np.ravel(instance.get("depot", 0))
    extras = [words for key, words in _UNSUPPORTED.items() if key in instance] + ["several depots"] * (
        len(depots) > 1
    )
    if extras or kind not in (*METRICS, "EXPLICIT"):
        raise source.error(
            f"it has {extras[0] if extras else f'{kind} distances'}, which cannot be planned for."
        )
    times = arrays.get("edge_weight")
    points = arrays.get("node_coord", arrays.get("display_data"))
    demands = arrays.get("demand", np.zeros(count if own_capacity == np.inf else 0))
    for name, array, shape in (
        ("NODE_COORD", points, (count, 2) if times is None or points is not None else ()),
        ("EDGE_WEIGHT", times, (count, count) if kind == "EXPLICIT" else ()),
        ("DEMAND", demands, (count,)),
    ):
        if np.shape(array) != shape or (shape and not np.isfinite(array).all()):  # type: ignore[arg-type]
            raise source.error(
                f"its {name}_SECTION does not hold numbers for {count} stops. Is it cut short?"
            )
    fields = {
        "ids": pd.Index(map(str, range(1, count + 1))),
        "coordinates": _place(times) if points is None else points[:, ::-1] if kind == "GEO" else points,
        "demands": demands,
        "capacity": own_capacity,
        "metric": "plane" if kind == "EXPLICIT" else kind,
        "given_times": times,
    }
    depot = depot or (str(depots[0] + 1) if len(depots) else "1")
    return _assemble(fields, capacity, depot, lambda message, row: source.error(message))


def _place(times: Any) -> np.ndarray:
    """Make up coordinates for a map, by classical scaling of the travel times."""
    squares = ((times + times.T) / 2) ** 2 * (1 - np.eye(len(times)))
    values, vectors = np.linalg.eigh(squares.mean(0) + squares.mean(1)[:, None] - squares - squares.mean())
    return vectors[:, :-3:-1] * np.sqrt(np.maximum(values[:-3:-1], 0) / 2)


def _read_times(source: Any, stops: Stops, options: dict[str, Any]) -> np.ndarray:
    if (
        isinstance(source, pd.DataFrame)
        and source.shape == (len(stops),) * 2
        and set(source.index) == set(source)
    ):
        source = source.reset_index()
    table = read_table(
        source, [name for role in _LEGS.values() for name in role], numeric_header=True, **options
    )

    def positions(ids: pd.Index) -> np.ndarray:
        if (unknown := (found := locate(stops.ids, ids)) < 0).any():
            row = int(unknown.argmax())
            raise table.error(
                f"{str(ids[row])!r} is none of the stops, which are {examples(stops.ids)}.", row
            )
        return found

    columns = locate(stops.ids, pd.Index(table.names[1:])) if table.has_header else np.array([-1])
    if len(columns) > 1 and (columns >= 0).all():
        values = table.matrix(range(1, table.width), missing=True)
        starts, ends = np.broadcast_arrays(positions(table.ids(0))[:, None], columns)
        rows = np.broadcast_to(np.arange(len(table))[:, None], values.shape)
    else:
        at = table.locate(_LEGS, by_position=table.width == 3)
        starts, ends = positions(table.ids(at["start"])), positions(table.ids(at["end"]))
        values, rows = table.numbers(at["time"]), np.arange(len(table))
    if (values < 0).any():
        raise table.error("a travel time is negative. Times must be 0 or more.", int(rows[values < 0][0]))
    known, times = ~np.isnan(values), np.where(np.eye(len(stops)), 0, np.nan)
    # A leg that is given in one direction only takes as long in the other.
    times[ends[known], starts[known]] = values[known]
    times[starts[known], ends[known]] = values[known]
    if (absent := np.isnan(times)).any():
        tell(
            table.name, [f"{absent.sum() // 2:,} legs are not listed, and keep their distance as their time."]
        )
    return np.where(absent, stops.times, times)
