"""Reading TSPLIB, CVRPLIB and Solomon files.

The package vrplib drops the numbers of nodes, and knows two of the nine layouts of a matrix.
"""

import re

import numpy as np
import pandas as pd

from hoplearn.apps.delivery.distances import METRICS, axes_of
from hoplearn.apps.delivery.fleet import Vehicle
from hoplearn.apps.delivery.stops import Stops, check_size
from hoplearn.core.errors import InputError
from hoplearn.core.wording import examples
from hoplearn.io.sources import Source

_SECTION = re.compile(r"(?m)^\s*(NODE_COORD|EDGE_WEIGHT|EDGE_DATA)_SECTION")
_SOLOMON = re.compile(r"(?s)NUMBER\s+CAPACITY\s+(\d+)\s+([\d.]+)\s+CUSTOMER\s+CUST[^\n]*(.*)")
_KEYWORD = re.compile(r"(?m)^[ \t]*([A-Za-z]\w*)[ \t]*:?")
_TYPES = {"TSP", "ATSP", "TSPTW", "VRP", "CVRP", "ACVRP", "DVRP", "DCVRP", "ADCVRP", "VRPTW", "CVRPTW"}
#: DISTANCE limits a route's length together with its service times.
_LIMITS = {"CAPACITY": "capacity", "VEHICLES_MAX_DISTANCE": "max_distance"}
_LIMITS |= {"DISTANCE": "shift", "VEHICLES_MAX_DURATION": "shift"}
_BY_NODE = ("NODE_COORD", "DISPLAY_DATA", "DEMAND", "TIME_WINDOW", "SERVICE_TIME")
_KNOWN = {
    *("NAME", "COMMENT", "TYPE", "DIMENSION", "VEHICLES", "SERVICE_TIME", "BEST_KNOWN", *_LIMITS),
    *("EDGE_WEIGHT_TYPE", "EDGE_WEIGHT_FORMAT", "NODE_COORD_TYPE", "DISPLAY_DATA_TYPE"),
    *(f"{name}_SECTION" for name in (*_BY_NODE, "EDGE_WEIGHT", "DEPOT")),
}


def is_library_file(source: Source) -> bool:
    """Recognise the formats by their sections."""
    start = source.data[:10_000].replace(b"\0", b"").decode("latin-1")
    return bool(_SECTION.search(start) or _SOLOMON.search(start))


def read_library_file(source: Source, encoding: str | None) -> Stops:
    """Return a file's stops, under their own numbers, with its depot first."""
    text = source.text(encoding)
    try:
        return _solomon(*found.groups()) if (found := _SOLOMON.search(text)) else _tsplib(_entries(text))
    except InputError as error:
        raise source.error(str(error)) from None
    except (ValueError, KeyError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise source.error(f"this file cannot be read: {cause}. Check that it is complete.") from error


def _solomon(vehicles: str, capacity: str, body: str) -> Stops:
    rows = [line.split() for line in body.splitlines() if line.strip()]
    if {*map(len, rows)} != {7}:
        raise InputError("each customer's line must have seven numbers. Is the file complete?")
    numbers, fleet = np.array(rows, float), (Vehicle(count=int(vehicles), capacity=float(capacity)),)
    return Stops(_ids(numbers[:, 0]), numbers[:, 1:3], numbers[:, 3], fleet, hours=numbers[:, 4:])


def _entries(text: str) -> dict[str, str]:
    """Return what follows each keyword, once it is known that the routes can keep all of it."""
    _, *parts = _KEYWORD.split(re.sub(r"(?m)^[ \t]*#.*", "", re.split(r"(?m)^\s*EOF\b", text)[0]))
    entries = {keyword.upper(): value.strip() for keyword, value in zip(parts[::2], parts[1::2], strict=True)}
    unknown = sorted(entries.keys() - _KNOWN)
    for keyword, known in (("TYPE", _TYPES), ("EDGE_WEIGHT_TYPE", {*METRICS, "EXPLICIT"})):
        if keyword in entries and (value := entries[keyword].partition(" ")[0]) not in known:
            unknown.insert(0, f"{keyword} {value}")
    if len({*entries.get("DEPOT_SECTION", "").split()} - {"-1"}) > 1:
        unknown.append("several depots")
    if unknown:
        raise InputError(f"it has {examples(unknown, 8)}, which cannot be planned for.")
    return entries


def _tsplib(entries: dict[str, str]) -> Stops:
    count, kind = int(entries["DIMENSION"]), entries["EDGE_WEIGHT_TYPE"]
    check_size(count)
    numbered: list[pd.Index] = []

    def section(name: str, width: int) -> np.ndarray:
        """Return a section's rows in the order of their nodes' numbers."""
        numbers = np.array(entries[f"{name}_SECTION"].split(), float)
        if len(numbers) != count * (1 + width):
            raise InputError(f"its {name}_SECTION must have {count} rows of {1 + width}. Is it complete?")
        rows = numbers.reshape(count, -1)[np.argsort(numbers[:: 1 + width])]
        numbered.append(_ids(rows[:, 0]))
        if not numbered[-1].equals(numbered[0]):
            raise InputError(f"its {name}_SECTION has other node numbers than the other sections.")
        return rows[:, 1:]

    present = {name for name in _BY_NODE if f"{name}_SECTION" in entries}
    if kind == "EXPLICIT":
        drawn = [name for name in _BY_NODE[:2] if name in present]
        points, metric = section(drawn[0], 2) if drawn else None, "plane"
    elif "EDGE_WEIGHT_SECTION" in entries:
        raise InputError(f"it has both {kind} distances and an EDGE_WEIGHT_SECTION. Keep one of them.")
    else:
        points, metric = section("NODE_COORD", axes_of(kind))[:, :: -1 if kind == "GEO" else 1], kind
    demands = section("DEMAND", 1)[:, 0] if "DEMAND" in present or "CAPACITY" in entries else np.zeros(count)
    hours = np.tile([0, np.inf, float(entries.get("SERVICE_TIME", 0))], (count, 1))
    if "TIME_WINDOW" in present or entries.get("TYPE", "").endswith("TW"):
        hours[:, :2] = section("TIME_WINDOW", 2)
    if "SERVICE_TIME" in present:
        hours[:, 2:] = section("SERVICE_TIME", 1)
    ids = numbered[0] if numbered else _ids(np.arange(count) + 1)
    depot = next(iter({*entries.get("DEPOT_SECTION", "").split()} - {"-1"}), ids[0])
    if "SERVICE_TIME" not in present:
        hours[ids == depot, 2] = 0
    limits = {field: float(entries[keyword]) for keyword, field in _LIMITS.items() if keyword in entries}
    # A travelling salesman is one vehicle, also where there are time windows.
    vehicles = int(entries.get("VEHICLES", entries.get("TYPE") == "TSPTW")) or np.inf
    return Stops(
        ids,
        points,
        demands,
        (Vehicle("", vehicles, **limits),),
        metric,
        given_times=_matrix(entries, count) if kind == "EXPLICIT" else None,
        hours=hours if (hours != (0, np.inf, 0)).any() else None,
    ).with_depot(depot)


def _matrix(entries: dict[str, str], count: int) -> np.ndarray:
    """Return the distances of any layout. A triangle by columns has the order of the other one by rows."""
    layout, values = entries["EDGE_WEIGHT_FORMAT"], np.array(entries["EDGE_WEIGHT_SECTION"].split(), float)
    cells = np.ones((count, count), bool)
    if triangle := re.fullmatch(r"(UPPER|LOWER)(_DIAG)?_(ROW|COL)", layout):
        cells = np.triu(cells, k=triangle[2] is None)
        cells = cells if (triangle[1] == "UPPER") == (triangle[3] == "ROW") else cells.T
    elif layout != "FULL_MATRIX":
        raise InputError(f"its EDGE_WEIGHT_FORMAT {layout} is not one of TSPLIB's layouts of a matrix.")
    if len(values) != cells.sum():
        raise InputError(f"a {layout} of {count} nodes has {cells.sum():,} numbers, and not {len(values):,}.")
    matrix = np.zeros(cells.shape)
    matrix[cells] = values
    return np.where(cells, matrix, matrix.T)


def _ids(numbers: np.ndarray) -> pd.Index:
    if (ids := pd.Index([f"{number:.0f}" for number in numbers])).has_duplicates:
        raise InputError(f"the node {ids[ids.duplicated()][0]} is listed twice.")
    return ids
