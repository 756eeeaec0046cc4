"""Reading a table with a row for each stop."""

from collections.abc import Hashable
from dataclasses import replace
from itertools import chain

import numpy as np
import pandas as pd

from hoplearn.apps.delivery.hours import TimeReader, with_units
from hoplearn.apps.delivery.stops import Stops, check_size
from hoplearn.apps.delivery.unkept import refuse_constraints
from hoplearn.core.wording import examples
from hoplearn.envs.invoices import cancellations
from hoplearn.graph.names import find_ends
from hoplearn.io.options import ReadOptions
from hoplearn.io.roles import LATITUDE, LONGITUDE
from hoplearn.io.schema import Columns, Given, Names, Role, expected_names, find_columns, note_unused
from hoplearn.io.tables import Table, TableSource, read_table


def _leading_names(table: Table, candidates: list[int]) -> int | None:
    is_names = candidates[0] == 0 and table.kind(0) == "text" and table.ids(0, missing=True).is_unique
    return 0 if is_names else None


def _number(name: str, *aliases: str, option: str | None = None) -> Role:
    return Role(name, aliases, "number", required=False, choose=None, option=option)


def _time(name: str, *aliases: str) -> Role:
    return Role(name, with_units(name, *aliases), "id", required=False, choose=None)


def _window_end(role: str, plain: tuple[str, ...], marks: tuple[str, ...]) -> Role:
    """Return the role of one end of a window, under names such as "ready time" and "window start"."""
    alone = [f"{word}{ending}" for word in plain for ending in ("", " time", " date", " at", " arrival")]
    return _time(role, *alone, *(f"{window} {mark}" for window in _WINDOWS for mark in (*marks, *plain)))


_IDS = (
    *("stop", "stop id", "name", "customer", "customer id", "cust no"),
    *("node", "city", "location", "address"),
)
_DEMANDS = ("demands", "quantity", "qty", "load", "weight", "volume", "units", "parcels")
_RANGES = ("time window", "tw", "delivery window", "slot", "time slot")
_WINDOWS = ("window", *_RANGES, "time", "delivery", "deliver")
_SERVICES = ("service time", "service duration", "duration", "stop time", "dwell time", "unloading time")
_STOPS = (
    _number("x", "x coord", "x coordinate", "easting"),
    _number("y", "y coord", "y coordinate", "northing"),
    LONGITUDE,
    LATITUDE,
    _number("demand", *_DEMANDS, option="--column"),
    _number("capacity", "vehicle capacity", option="--capacity-column"),
    _window_end(
        "opens", ("ready", "earliest", "open", "opening", "start", "from"), ("early", "after", "begin")
    ),
    _window_end(
        "closes", ("due", "latest", "close", "closing", "end", "to", "until", "deadline"), ("late", "by")
    ),
    _time("window", *_RANGES, "delivery slot", "opening hours", "hours"),
    _time("service", *_SERVICES),
    Role("depot", ("is depot",), "id", required=False, choose=None),
    Role("ignore", (), "id", required=False, choose=None),
    Role("id", _IDS, "id", required=False, choose=_leading_names),
)
_PAIRS = ("longitude", "latitude"), ("x", "y")
# A stop is far off if it lies this many times further from the middle than most do, and this many km.
_FAR_RATIO, _FAR_KM = 20, 200
_REMEDY = (
    "Name time windows with --window and service times with --service-column, give the vehicles' limits "
    "with --vehicles, or leave the column out with --ignore."
)


def stop_table(data: TableSource, given: Given, remembered: Names | None, options: ReadOptions) -> Table:
    """Read the table, whose header the roles' names help to recognise, less any cancelled stops."""
    table = read_table(data, expected_names(_STOPS, given, remembered), **options)
    cancelled = cancellations(Columns(table, {}, [*range(table.width)]))
    return table.without(np.any([*cancelled.values()], axis=0), "cancelled stop") if cancelled else table


def may_hold_legs(table: Table, given: Given, remembered: Names | None) -> bool:
    """Tell whether a table has no coordinates, and is square or has columns such as from and to."""
    names = {role.name: (role.name, *role.aliases, *(remembered or {}).get(role.name, ())) for role in _STOPS}
    has_axes = any(all(table.find_all(*names[axis]) for axis in axes) for axes in _PAIRS)
    has_shape = 0 <= table.width - len(table) <= 1 or None not in find_ends(table.names)
    return has_shape and not (has_axes or any(given.values()))


def stop_columns(table: Table, given: Given, remembered: Names | None) -> Columns:
    """Find the roles' columns, and refuse any other that looks like a constraint."""
    check_size(len(table), table.name)
    if table.has_header or any(given.values()):
        columns = find_columns(table, _STOPS, given, remembered)
        beside_window = [
            columns[role] for role in ("opens", "closes") if role in columns and "window" in columns
        ]
        refuse_constraints(table, [*columns.rest, *beside_window], _REMEDY, also=beside_window)
        return columns
    roles = ["id", "x", "y", "demand"] if table.width == 4 or table.kind(0) == "text" else ["x", "y"]
    if table.width > len(roles) or "y" not in roles[: table.width]:
        raise table.error("the columns cannot be told apart. Add a header, such as id,x,y,demand.")
    return Columns(table, {role: [at] for at, role in enumerate(roles[: table.width])}, [])


def axes_in(columns: Columns) -> tuple[str, ...]:
    """Return the roles of the coordinates, or none."""
    return next((axes for axes in _PAIRS if all(axis in columns for axis in axes)), ())


def stated_capacity(columns: Columns) -> float | None:
    """Return the one value of a column of capacities."""
    if "capacity" not in columns:
        return None
    stated = pd.Series(columns.table.numbers(columns["capacity"], missing=True)).dropna().unique()
    if len(stated) > 1 or (stated <= 0).any():
        raise columns.table.error(
            "this column holds one capacity, above 0, for all vehicles. List unequal ones with --vehicles."
        )
    return float(stated[0]) if len(stated) else None


def from_columns(columns: Columns, depot: Hashable, hours: TimeReader) -> Stops:
    """Return the stops, with the depot first."""
    table, axes = columns.table, axes_in(columns)
    note_unused(table, [columns[axis] for axis in chain(*_PAIRS) if axis in columns and axis not in axes])
    points = table.matrix([columns[axis] for axis in axes]) if axes else None
    if points is not None and "latitude" in axes and (outside := (abs(points) > (360, 90)).any(axis=1)).any():
        row = int(outside.argmax())
        raise table.error("this is not a longitude and a latitude in degrees. Are they swapped?", row)
    ids = table.ids(columns["id"]) if "id" in columns else pd.Index(map(str, range(len(table))))
    if ids.has_duplicates:
        row = int(ids.duplicated().argmax())
        remedy = "Give each row its own id, or name another column with --id."
        raise table.error(f"the stop {str(ids[row])!r} is listed twice. {remedy}", row)
    depot = ids[_depot_row(columns)] if depot is None else depot
    demands = table.numbers(columns["demand"], missing=True) if "demand" in columns else np.zeros(len(table))
    if (negative := demands < 0).any():
        row = int(negative.argmax())
        fault = f"stop {str(ids[row])!r} has the negative demand {demands[row]:g}"
        raise table.error(f"{fault}. Demands must be 0 or more, as pickups cannot be planned for.", row)
    metric = "kilometres" if "latitude" in axes else "plane"
    stops = Stops(ids, points, np.nan_to_num(demands), metric=metric, columns=columns.names())
    stops = replace(stops, hours=_hours(columns, hours)).with_depot(depot)
    if (missing := np.isnan(demands) & (ids != stops.ids[0])).any():
        raise table.error("the demand is missing. Only the depot's may be left empty.", int(missing.argmax()))
    if stops.on_globe:
        _note_far_stops(table, stops)
    return stops


def no_coordinates(table: Table) -> str:
    """Return the message for a table that gives no way to tell how far apart its stops are."""
    return (
        f"the columns {examples(table.names, 12)} hold no pair of coordinates. Name them with --x and --y, "
        "or with --longitude and --latitude, or give travel times with --times."
    )


def _note_far_stops(table: Table, stops: Stops) -> None:
    """Name the stops whose coordinates look swapped, or like the 0, 0 of an address that was not found."""
    distances = np.hypot(*(stops.flat_map - np.median(stops.flat_map, axis=0)).T)
    if (is_far := distances > max(_FAR_RATIO * np.median(distances), _FAR_KM)).any():
        far = examples(stops.ids[is_far])
        table.note(f"check the coordinates of {far}, which are over {_FAR_KM} km from most other stops.")


def _depot_row(columns: Columns) -> int:
    """Return the row that a column "depot" marks, or that has this word, or else the first."""
    table = columns.table
    if "depot" in columns:
        at = columns["depot"]
        marked = np.flatnonzero([cell.lower() not in ("", "0", "no", "false") for cell in table.text(at)])
        if len(marked) != 1:
            raise table.error(f"the column {table.names[at]!r} must mark one row. Routes have one depot.")
        return int(marked[0])
    rows = (
        row for at in range(table.width) for row, cell in enumerate(table.text(at)) if cell.lower() == "depot"
    )
    return next(rows, 0)


def _hours(columns: Columns, reader: TimeReader) -> np.ndarray | None:
    hours = np.full((len(columns.table), 3), np.nan)
    if columns.positions.keys() & {"opens", "closes", "window"}:
        hours[:, :2] = reader.windows(columns, "opens", "closes")
    if "service" in columns:
        hours[:, 2] = reader.durations(columns.table, columns["service"])
    return None if np.isnan(hours).all() else np.where(np.isnan(hours), (0, np.inf, 0), hours)
