"""The vehicles, and the table that lists them."""

from dataclasses import dataclass, fields, replace
from typing import Unpack

import numpy as np

from hoplearn.apps.delivery.hours import TimeReader, with_units
from hoplearn.apps.delivery.unkept import refuse_constraints
from hoplearn.core.errors import check_count, check_number
from hoplearn.io.options import ReadOptions
from hoplearn.io.schema import Role, read_columns
from hoplearn.io.tables import TableSource

_SHIFTS = ("shift", "shift length", "shift duration", "max shift", "max duration", "max time", "max")
_USUAL_NAMES = {
    "count": ("number", "quantity", "qty", "available", "number of vehicles", "vehicles"),
    "capacity": ("vehicle capacity", "max load", "max weight", "payload", "* capacity"),
    "start": ("shift start", "start time", "available from", "from", "earliest"),
    "end": ("shift end", "end time", "available until", "until", "to", "latest"),
    "max_distance": ("max km", "range", "distance limit"),
    "shift": with_units(*_SHIFTS),
    "fixed_cost": ("cost per day", "daily cost"),
    "distance_cost": ("cost per km", "cost per mile", "cost per distance", "unit distance cost"),
    "name": ("vehicle", "vehicle id", "vehicle name", "id", "vehicle type", "type", "van", "truck", "driver"),
}
_VEHICLES = [Role(role, names, "id", required=False, choose=None) for role, names in _USUAL_NAMES.items()]


@dataclass(frozen=True)
class Vehicle:
    """One type of vehicle. Each makes one route, from the depot and back.

    Attributes
    ----------
    count
        How many there are.
    start, end
        The earliest time to leave the depot, and the latest to be back.
    shift
        The longest time from leaving to being back.
    fixed_cost, distance_cost
        The cost of using one at all, and per unit of distance.
    """

    name: str = ""
    count: float = np.inf
    capacity: float = np.inf
    start: float = 0.0
    end: float = np.inf
    shift: float = np.inf
    max_distance: float = np.inf
    fixed_cost: float = 0.0
    distance_cost: float = 1.0

    def __post_init__(self) -> None:
        for name in ("capacity", "shift", "max_distance"):
            if getattr(self, name) != np.inf:
                check_number(f"{name} (--{name.replace('_', '-')})", getattr(self, name), above=0)
        if self.count != np.inf:
            check_count("The number of vehicles (--vehicles)", self.count)

    def to_dict(self) -> dict[str, str | float]:
        """Return the fields that are not at their default."""
        return {one.name: value for one in fields(self) if (value := getattr(self, one.name)) != one.default}


def read_fleet(
    source: TableSource, shared: Vehicle, hours: TimeReader, **options: Unpack[ReadOptions]
) -> tuple[Vehicle, ...]:
    """Read a row for each vehicle, or for each type with its count. `shared` fills what it leaves out."""
    columns = read_columns(source, _VEHICLES, **options)
    table, values = columns.table, dict[str, np.ndarray]()
    numeric = [at for at in columns.rest if table.kind(at) == "number"]
    remedy = f"Delete it, or call it one of: {', '.join(_USUAL_NAMES)}."
    refuse_constraints(table, columns.rest, remedy, also=numeric)
    for role in columns.positions.keys() - {"name", "start", "end", "shift"}:
        values[role] = table.numbers(columns[role], missing=True)
    if "shift" in columns:
        values["shift"] = hours.durations(table, columns["shift"], is_shift=True)
    if "start" in columns or "end" in columns:
        values |= dict(zip(("start", "end"), hours.windows(columns, "start", "end").T, strict=True))
    names = table.ids(columns["name"]) if "name" in columns else [f"type {n + 1}" for n in range(len(table))]
    fleet = []
    for row, name in enumerate(names):
        stated = {role: float(cells[row]) for role, cells in values.items() if not np.isnan(cells[row])}
        count = stated.pop("count", 1.0)
        if count < 0 or count % 1:
            raise table.error("the count must be a whole number, 0 or more.", row)
        for role, value in stated.items():
            if value < 0 or (value == 0 and role in ("capacity", "shift", "max_distance", "distance_cost")):
                raise table.error(f"the {role.replace('_', ' ')} must be above 0, or left empty.", row)
        if count:
            fleet.append(replace(shared, name=str(name), count=int(count), **stated))
    if not fleet:
        raise table.error("every count is 0, so there is no vehicle.")
    return tuple(fleet)
