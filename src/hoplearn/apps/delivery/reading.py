"""Reading a delivery problem from its files and options."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from hoplearn.apps.delivery import stop_table
from hoplearn.apps.delivery.fleet import Vehicle, read_fleet
from hoplearn.apps.delivery.hours import TimeReader, written
from hoplearn.apps.delivery.legs import read_legs, with_legs
from hoplearn.apps.delivery.stops import Stops
from hoplearn.apps.delivery.tsplib import is_library_file, read_library_file
from hoplearn.core.errors import InputError
from hoplearn.core.notes import note
from hoplearn.core.wording import examples
from hoplearn.io.options import ReadOptions
from hoplearn.io.schema import Columns, Given, Names
from hoplearn.io.sources import open_source
from hoplearn.io.tables import Column, TableSource

Matrix = TableSource | np.ndarray | list
_START_OF_DAY = 8 * 60


def read_stops(
    data: TableSource | Stops | dict,
    capacity: float | None = None,
    depot: Hashable = None,
    times: Matrix | None = None,
    column: Column | None = None,
    usual_capacity: float | None = None,
    *,
    distances: Matrix | None = None,
    speed: float | None = None,
    vehicles: int | TableSource | None = None,
    start: float | str | None = None,
    shift: float | str | None = None,
    max_distance: float | None = None,
    service_time: float | str | None = None,
    id: Column | None = None,
    x: Column | None = None,
    y: Column | None = None,
    longitude: Column | None = None,
    latitude: Column | None = None,
    capacity_column: Column | None = None,
    window: Column | Sequence[Column] | None = None,
    service_column: Column | None = None,
    ignore: Column | Sequence[Column] | None = None,
    source: Column | None = None,
    target: Column | None = None,
    weight: Column | None = None,
    usual: Mapping[str, Any] | None = None,
    remembered: Names | None = None,
    **options: Unpack[ReadOptions],
) -> Stops:
    """Read a delivery problem. An option takes the place of what the file says.

    Parameters
    ----------
    data
        A table (a file or a DataFrame) with a row for each stop; a table of legs, as for `times`; a TSPLIB,
        CVRPLIB or Solomon file; or `Stops`.
    capacity, start, shift, max_distance
        For every vehicle: what it carries, its earliest start, and its longest route in time and distance.
    depot
        The depot's id. Default: the stop called "depot", or else the first. It is moved to position 0.
    times, distances
        In place of those from the coordinates: an n x n array; a table with an id at the head of each row and
        column; or a table of from, to and time, for the legs that differ.
    speed
        Units of distance per hour. Default: 30 km/h for longitudes and latitudes.
    vehicles
        How many there are, or a table that lists them.
    service_time
        The time spent at each stop but the depot.
    column, id, x, y, longitude, latitude, capacity_column, window, service_column
        The columns of `data`, where they have no usual names. `column` holds the demands. `window` is one
        column of ranges, or the two with the earliest and the latest times.
    ignore
        Columns to leave out, though they look like constraints.
    source, target, weight
        Likewise the columns from, to and time of `times`.
    usual_capacity, usual, remembered
        What an agent was trained with, for a table that does not say: the capacity, the other values of
        `usual_values`, and the `Stops.columns`.
    """
    ends = window.split(",") if isinstance(window, str) else [window] if isinstance(window, int) else window
    given: dict[str, Column | Sequence[Column] | None] = {"id": id, "x": x, "y": y, "demand": column}
    given |= {"longitude": longitude, "latitude": latitude, "capacity": capacity_column, "ignore": ignore}
    given |= {"service": service_column}
    if ends and len(ends) > 2:
        raise InputError("--window names one column of ranges, or two columns, such as --window from,until.")
    if ends:
        given |= dict(zip(("opens", "closes") if len(ends) == 2 else ("window",), ends, strict=True))
    leg_columns = {"source": source, "target": target, "leg": weight}
    side = ReadOptions(encoding=options.get("encoding"), decimal=options.get("decimal"))
    side["day_first"] = options.get("day_first")
    hours, columns = TimeReader(in_minutes=speed is not None), None
    if isinstance(data, Stops | dict):
        stops = (data if isinstance(data, Stops) else Stops.from_dict(data)).with_depot(depot)
        hours = stops.time_reader()
    elif not isinstance(data, pd.DataFrame) and is_library_file(data := open_source(data)):
        stops = read_library_file(open_source(data), options.get("encoding")).with_depot(depot)
        hours = stops.time_reader()
    else:
        has_legs, usual = times is not None or distances is not None, usual or {}
        hours.in_minutes |= "speed" in usual
        stops, columns = _from_table(data, depot, hours, has_legs, given, leg_columns, remembered, options)
        stops = _with_usual(stops, columns, usual, usual_capacity, capacity is not None)
    hours.in_minutes |= speed is not None
    stops = _with_fleet(stops, vehicles, hours, side)
    limits = {"capacity": capacity, "max_distance": max_distance}
    limits["start"] = None if start is None else hours.option("--start", start)
    limits["shift"] = None if shift is None else hours.option("--shift", shift, is_duration=True)
    stops = stops.with_vehicles(**{name: value for name, value in limits.items() if value is not None})
    if service_time is not None:
        stops = _with_service_time(stops, hours.option("--service-time", service_time, is_duration=True))
    stops = replace(stops, speed=stops.speed if speed is None else speed)
    stops = replace(stops, clock=stops.clock if hours.clock is None else hours.clock)
    needs_speed = False  # Legs that a table of times leaves out do.
    for matrix, are_distances in ((distances, True), (times, False)):
        if isinstance(matrix, np.ndarray | list):
            changed = stops.with_times(matrix)
            stops = replace(stops, given_distances=changed.given_times) if are_distances else changed
        elif matrix is not None and (legs := read_legs(matrix, leg_columns, stops.ids, side, are_distances)):
            if are_distances and (stops.on_globe or stops.coordinates is None):  # x and y may be metres too.
                legs = legs.in_kilometres()
            stops = with_legs(stops, legs, hours, are_distances or legs.are_distances)
            needs_speed |= bool(np.isnan(legs.between(stops.ids)).any())
    if speed is not None and stops.given_times is not None and not needs_speed:
        raise InputError(
            "--speed does not apply, as travel times are given. Give distances with --distances."
        )
    _check_loads(stops, columns)
    _check_units(stops, hours, has_times=times is not None)
    return stops if start is not None else _from_start_of_day(stops)


def usual_values(stops: Stops) -> dict[str, Any]:
    """Return what holds for later tables too: the vehicles, the speed, and a service time that all share."""
    usual = {name: value for name, value in stops.to_dict().items() if name in ("fleet", "speed")}
    service = stops.schedule[1:, 2]
    return usual | ({"service_time": float(service[0])} if service.min() == service.max() > 0 else {})


def _from_table(
    data: TableSource,
    depot: Hashable,
    hours: TimeReader,
    has_legs: bool,
    given: Given,
    leg_columns: Given,
    remembered: Names | None,
    options: ReadOptions,
) -> tuple[Stops, Columns | None]:
    """Return the stops of a table of stops, with its columns, or of a table of legs."""
    table = stop_table.stop_table(data, given, remembered, options)
    may_hold_legs = not has_legs and stop_table.may_hold_legs(table, given, remembered)
    if may_hold_legs and (legs := read_legs(data, leg_columns, None, options)):
        stops = with_legs(legs.stops(), legs, hours, legs.are_distances)
        named = (name for name in stops.ids if str(name).lower() == "depot")
        return stops.with_depot(next(named, None) if depot is None else depot), None
    columns = stop_table.stop_columns(table, given, remembered)
    if not (axes := stop_table.axes_in(columns)) and not has_legs:
        raise columns.table.error(stop_table.no_coordinates(columns.table))
    hours.in_minutes |= "latitude" in axes
    return stop_table.from_columns(columns, depot, hours), columns


def _with_usual(
    stops: Stops, columns: Columns | None, usual: Mapping[str, Any], capacity: float | None, is_replaced: bool
) -> Stops:
    """Give a table's stops the agent's vehicles, speed and service time, and the table's own capacity."""
    fleet = tuple(Vehicle(**vehicle) for vehicle in usual.get("fleet", [{"capacity": capacity or np.inf}]))
    stops = replace(stops, fleet=fleet, speed=usual.get("speed"))
    if "service_time" in usual and not stops.schedule[:, 2].any():
        stops = _with_service_time(stops, usual["service_time"])
    if usual:
        kept = " and ".join(usual).replace("_", " ")
        note(f"Unless an option or a column says otherwise, the agent's own {kept} still hold.")
    if columns is not None and not is_replaced and (stated := stop_table.stated_capacity(columns)):
        return stops.with_vehicles(capacity=stated)
    if columns is not None and "demand" in columns:
        return stops
    if columns is not None and capacity and not is_replaced:
        table = columns.table
        if numeric := [table.names[at] for at in columns.rest if table.kind(at) == "number"]:
            raise table.error(
                f"the agent's vehicles carry {capacity:g}, and no column is called 'demand'. Name one with "
                f"--column, such as {numeric[0]!r}, or plan one tour with --capacity inf."
            )
    return stops.with_vehicles(capacity=np.inf)


def _with_fleet(
    stops: Stops, vehicles: float | TableSource | None, hours: TimeReader, side: ReadOptions
) -> Stops:
    if vehicles is None:
        return stops
    if isinstance(vehicles, str) and (vehicles.lstrip("-").isdecimal() or vehicles == "inf"):
        vehicles = np.inf if vehicles == "inf" else int(vehicles)
    if not isinstance(vehicles, int | float | np.integer):
        shared = stops.fleet[0] if not stops.fleet[0].name else Vehicle()
        return replace(stops, fleet=read_fleet(vehicles, shared, hours, **side))
    if len(stops.fleet) > 1:
        raise InputError("The vehicles are unequal, so a number cannot say which to use. Give their table.")
    return stops.with_vehicles(count=vehicles)


def _with_service_time(stops: Stops, minutes: float) -> Stops:
    hours = stops.schedule.copy()
    hours[1:, 2] = minutes
    return replace(stops, hours=hours)


def _check_loads(stops: Stops, columns: Columns | None) -> None:
    if (capacity := min(vehicle.capacity for vehicle in stops.fleet)) == np.inf:
        return
    if columns is not None and "demand" not in columns:
        raise columns.table.error(
            f"a capacity of {capacity:g} needs a column of demands, and the columns are "
            f"{examples(columns.table.names, 12)}. Call one 'demand', or name it with --column."
        )
    if stops.demands[0]:
        raise InputError(
            f"the depot, {str(stops.ids[0])!r}, has the demand {stops.demands[0]:g}. Put the depot first "
            "with demand 0, or name it with --depot.",
            file=columns and columns.table.name,
        )


def _check_units(stops: Stops, hours: TimeReader, has_times: bool) -> None:
    """Refuse to take a distance for a time or a time for a distance, and say what is assumed."""
    by_distance = any({"max_distance", "distance_cost"} & vehicle.to_dict().keys() for vehicle in stops.fleet)
    if by_distance and has_times and stops.given_distances is None:
        raise InputError("A max distance or a cost per distance needs distances. Add --distances to --times.")
    if stops.is_timed and stops.given_times is None:
        stops.check_speed(hours.in_minutes)


def _from_start_of_day(stops: Stops) -> Stops:
    """Keep deliveries out of the night, where nothing says when the working day starts."""
    hours = stops.schedule.copy()
    unset = np.append(False, hours[1:, 0] == 0)
    if stops.clock is None or hours[0, 0] or any(vehicle.start for vehicle in stops.fleet) or not unset.any():
        return stops
    # Every stop keeps at least an hour, and none must wait longer than the earliest one.
    earliest = np.min(hours[:, 0], where=hours[:, 0] > 0, initial=min(_START_OF_DAY, hours[:, 1].min() - 60))
    hours[unset, 0] = max(earliest, 0)
    time = written(hours[unset, 0], stops.clock)[0]
    note(f"Stops without an earliest time are served from {time}. Set when vehicles may leave with --start.")
    return replace(stops, hours=hours)
