"""Reading stops, and the travel times between them."""

from collections.abc import Hashable
from typing import Unpack

import numpy as np
import pandas as pd

from hoplearn.apps.delivery.stops import Stops, UnservableError, check_size
from hoplearn.apps.delivery.tsplib import is_tsplib, read_tsplib
from hoplearn.core.wording import examples
from hoplearn.graph.ids import locate
from hoplearn.io.options import ReadOptions
from hoplearn.io.roles import LATITUDE, LONGITUDE, SOURCE, TARGET
from hoplearn.io.schema import Columns, Given, Names, Role, expected_names, find_columns, note_unused
from hoplearn.io.sources import open_source
from hoplearn.io.tables import Column, Table, TableSource, read_table


def _leading_names(table: Table, candidates: list[int]) -> int | None:
    is_names = candidates[0] == 0 and table.kind(0) == "text" and table.ids(0, missing=True).is_unique
    return 0 if is_names else None


def _number(name: str, *aliases: str, option: str | None = None) -> Role:
    return Role(name, aliases, "number", required=False, choose=None, option=option)


_IDS = ("stop", "stop id", "name", "customer", "customer id", "node", "city", "location", "address")
_DEMANDS = ("demands", "quantity", "qty", "load", "weight", "volume", "units", "parcels")
_STOPS = (
    _number("x", "x coord", "x coordinate", "easting"),
    _number("y", "y coord", "y coordinate", "northing"),
    LONGITUDE,
    LATITUDE,
    _number("demand", *_DEMANDS, option="--column"),
    _number("capacity", "vehicle capacity", option="--capacity-column"),
    Role("id", _IDS, "id", required=False, choose=_leading_names),
)
_AXES = {"x", "y", "longitude", "latitude"}
_DURATIONS = ("travel time", "minutes", "seconds", "duration", "distance", "km", "cost")
_LEGS = (SOURCE, TARGET, Role("time", _DURATIONS, "number", option="--weight"))


def read_stops(
    data: TableSource | Stops | dict,
    capacity: float | None = None,
    depot: Hashable = None,
    times: TableSource | np.ndarray | list | None = None,
    column: Column | None = None,
    usual_capacity: float | None = None,
    *,
    id: Column | None = None,
    x: Column | None = None,
    y: Column | None = None,
    longitude: Column | None = None,
    latitude: Column | None = None,
    capacity_column: Column | None = None,
    source: Column | None = None,
    target: Column | None = None,
    weight: Column | None = None,
    remembered: Names | None = None,
    **options: Unpack[ReadOptions],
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
    usual_capacity
        The capacity for a table that has demands and states none, such as the one an agent was trained with.
    column, id, x, y, longitude, latitude, capacity_column
        The columns of `data`, where they have no usual names. `column` holds the demands.
    source, target, weight
        Likewise the columns from, to and time of `times`.
    remembered
        Names to look for first: the `Stops.columns` of an earlier file.
    """
    if isinstance(data, Stops | dict):
        stops = data if isinstance(data, Stops) else Stops(**data)
        stops = stops.with_depot(depot, capacity)
    elif not isinstance(data, pd.DataFrame) and is_tsplib(data := open_source(data)):
        stops = read_tsplib(open_source(data), capacity, depot, options.get("encoding"))
    else:
        given = {"id": id, "x": x, "y": y, "longitude": longitude, "latitude": latitude}
        given |= {"demand": column, "capacity": capacity_column}
        columns = _stop_columns(data, given, remembered, options)
        stops = _from_columns(columns, _capacity(columns, capacity, usual_capacity), depot)
    if times is None:
        return stops
    if not isinstance(times, np.ndarray | list):
        shared = ReadOptions(encoding=options.get("encoding"), decimal=options.get("decimal"))
        times = _read_times(times, stops, {"source": source, "target": target, "time": weight}, shared)
    return stops.with_times(times)


def _stop_columns(data: TableSource, given: Given, remembered: Names | None, options: ReadOptions) -> Columns:
    table = read_table(data, expected_names(_STOPS, given, remembered), **options)
    check_size(len(table), table.name)
    if table.has_header or any(given.values()):
        return find_columns(table, _STOPS, given, remembered)
    roles = ["id", "x", "y", "demand"] if table.width == 4 or table.kind(0) == "text" else ["x", "y"]
    if table.width > len(roles) or "y" not in roles[: table.width]:
        raise table.error("the columns cannot be told apart. Add a header, such as id,x,y,demand.")
    return Columns(table, {role: [at] for at, role in enumerate(roles[: table.width])}, [])


def _capacity(columns: Columns, given: float | None, usual: float | None) -> float:
    """Return the user's capacity, or else the table's, or else the usual one if there are demands."""
    table, capacity = columns.table, given
    if capacity is None and "capacity" in columns:
        stated = pd.Series(table.numbers(columns["capacity"], missing=True)).dropna().unique()
        if len(stated) > 1 or (stated <= 0).any():
            raise table.error("all vehicles have one capacity, above 0. Put it in one cell of its column.")
        capacity = float(stated[0]) if len(stated) else None
    if "demand" in columns:
        return (usual or np.inf) if capacity is None else capacity
    if capacity not in (None, np.inf):
        raise table.error(
            f"a capacity needs a column of demands, and the columns are {examples(table.names, 12)}. "
            "Call one 'demand', or name it with --column."
        )
    numeric = [table.names[at] for at in columns.rest if table.kind(at) == "number"]
    if capacity is None and usual and numeric:
        raise table.error(
            f"the agent's vehicles carry {usual:g}, and no column is called 'demand'. Name one with "
            f"--column, such as {numeric[0]!r}, or plan one tour with --capacity inf."
        )
    return np.inf


def _from_columns(columns: Columns, capacity: float, depot: Hashable) -> Stops:
    table, on_globe = columns.table, "longitude" in columns and "latitude" in columns
    axes = ("longitude", "latitude") if on_globe else ("x", "y")
    if not all(axis in columns for axis in axes):
        raise table.error(
            f"the columns {examples(table.names, 12)} hold no pair of coordinates. "
            "Name them with --x and --y, or with --longitude and --latitude."
        )
    note_unused(table, [columns[axis] for axis in sorted(columns.positions.keys() & _AXES - {*axes})])
    points = table.matrix([columns[axis] for axis in axes])
    if on_globe and (outside := (np.abs(points) > (360, 90)).any(axis=1)).any():
        row = int(outside.argmax())
        raise table.error("this is no longitude and latitude in degrees. Are they swapped?", row)
    ids = table.ids(columns["id"]) if "id" in columns else pd.Index(map(str, range(len(table))))
    if ids.has_duplicates:
        row = int(ids.duplicated().argmax())
        raise table.error(f"the stop {str(ids[row])!r} is listed twice. Give each row its own id.", row)
    if depot is None:
        depot = next((name for name in ids if str(name).lower() == "depot"), ids[0])
    demands = table.numbers(columns["demand"], missing=True) if "demand" in columns else np.zeros(len(table))
    metric = "kilometres" if on_globe else "plane"
    try:
        stops = Stops(ids, points, np.nan_to_num(demands), metric=metric, columns=columns.names())
        stops = stops.with_depot(depot, capacity)
    except UnservableError as error:
        raise table.error(str(error), ids.get_loc(error.stop)) from None
    if (missing := np.isnan(demands) & (ids != stops.ids[0])).any():
        raise table.error("the demand is missing. Only the depot's may be left empty.", int(missing.argmax()))
    return stops


def _read_times(source: TableSource, stops: Stops, given: Given, options: ReadOptions) -> np.ndarray:
    if isinstance(source, pd.DataFrame) and set(source.index) == set(source) and len(source) == len(stops):
        source = source.reset_index()
    table = read_table(source, expected_names(_LEGS, given), numeric_header=True, **options)

    def positions(column: int) -> np.ndarray:
        ids = table.ids(column)
        if (unknown := (found := locate(stops.ids, ids)) < 0).any():
            row, known = int(unknown.argmax()), examples(stops.ids)
            raise table.error(f"{str(ids[row])!r} is none of the stops, which are {known}.", row)
        return found

    ends = locate(stops.ids, pd.Index(table.names[1:]))
    if table.has_header and len(ends) > 1 and (ends >= 0).all():
        starts, values = positions(0), table.matrix(range(1, table.width), missing=True)
    else:
        at = find_columns(table, _LEGS, given)
        starts, ends = positions(at["source"]), positions(at["target"])[:, None]
        values = table.matrix([at["time"]])
    if (negative := (values < 0).any(axis=1)).any():
        raise table.error("a travel time is negative. Times must be 0 or more.", int(negative.argmax()))
    times = np.where(np.eye(len(stops)), 0, np.nan)
    times[starts[:, None], ends] = values
    times = np.where(np.isnan(times), times.T, times)  # A leg that is given one way counts both ways.
    if (absent := np.isnan(times)).any():
        table.note(f"{absent.sum() // 2:,} legs are not listed, and keep their distance as their time.")
    return np.where(absent, stops.times, times)
