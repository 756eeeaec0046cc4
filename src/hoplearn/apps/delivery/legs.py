"""Reading travel times or distances: a matrix, or a row for each leg."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from hoplearn.apps.delivery.hours import TimeReader, with_units
from hoplearn.apps.delivery.stops import Stops, check_size
from hoplearn.core.wording import count, examples
from hoplearn.graph.ids import locate
from hoplearn.graph.names import find_ends, words
from hoplearn.io.options import ReadOptions
from hoplearn.io.roles import SOURCE, TARGET
from hoplearn.io.schema import Given, Role, expected_names, find_columns
from hoplearn.io.tables import Table, TableSource, read_table

_TIMES = (*with_units("time", "travel time", "duration"), "minutes", "seconds", "hours")
_METRES = ("m", "meters", "metres")
_DISTANCES = ("distance", "km", "miles", *_METRES[1:], *(f"distance {unit}" for unit in (*_METRES, "miles")))


class Legs(NamedTuple):
    """The values of a table's legs. `ends` names a matrix's columns, or else each row's own end."""

    table: Table
    starts: pd.Index
    ends: pd.Index
    values: np.ndarray
    #: The header above the values, or in a matrix's corner. It may name a unit.
    title: str
    is_matrix: bool = True

    @property
    def are_distances(self) -> bool:
        """Whether their title says so."""
        return bool({*_DISTANCES} & {*words(self.title)})

    def in_kilometres(self) -> "Legs":
        """Convert distances whose title says that they are metres."""
        if not {*re.findall("[a-z]+", self.title.lower())[-1:]} & {*_METRES}:
            return self
        self.table.note(f"{self.title!r} was converted from metres to kilometres.")
        return self._replace(values=self.values / 1000)

    def stops(self) -> Stops:
        """Return the places at their ends, which have no coordinates or demands."""
        ids = self.starts if self.is_matrix else self.starts.append(self.ends).unique()
        check_size(len(ids), self.table.name)
        return Stops(ids, None, np.zeros(len(ids)))

    def between(self, ids: pd.Index) -> np.ndarray:
        """Return a matrix in the order of some ids. A leg that is given one way counts both ways."""
        starts, ends = locate(ids, self.starts), locate(ids, self.ends)
        for names, found in ((self.starts, starts), (self.ends, ends)):
            if (unknown := found < 0).any():
                at = int(unknown.argmax())
                message = f"{str(names[at])!r} is not one of the stops, which are {examples(ids)}."
                raise self.table.error(message, None if self.is_matrix and names is self.ends else at)
        if (negative := (self.values < 0).any(axis=1)).any():
            raise self.table.error("a leg is negative. Legs must be 0 or more.", int(negative.argmax()))
        legs = np.full((len(ids), len(ids)), np.nan)
        legs[starts[:, None], ends if self.is_matrix else ends[:, None]] = self.values
        np.fill_diagonal(legs, 0)
        return np.where(np.isnan(legs), legs.T, legs)


def read_legs(
    source: TableSource, given: Given, ids: pd.Index | None, options: ReadOptions, distances: bool = False
) -> Legs | None:
    """Read any form of table. Without the stops' `ids`, return None unless it clearly holds legs."""
    values = _DISTANCES if distances else (*_TIMES, *_DISTANCES)
    schema = (SOURCE, TARGET, Role("leg", (*values, "cost"), "number", option="--weight"))
    if isinstance(source, pd.DataFrame) and source.index.is_unique and {*source.index} == {*source}:
        source = source.reset_index(names="").rename(columns=str)
    table = read_table(source, expected_names(schema, given), numeric_header=True, **options)
    names = pd.Index(table.names)
    known = [table.ids(0, missing=True).unique(), *([] if ids is None else [ids])]
    if (
        table.has_header
        and any((locate(one, names[1:]) >= 0).sum() >= 2 for one in known)
        and not _is_square(table)
    ):
        return Legs(table, table.ids(0), names[1:], table.matrix(range(1, table.width), True), names[0])
    if table.width == len(table) + 1 and table.has_header:  # Its first row may be no header after all.
        bare = read_table(source, **options | {"header": False})
        table = bare if _is_square(bare) else table
    if _is_square(table):
        if not table.has_header and ids is not None:
            raise table.error("this matrix has no ids. Put the stops' ids in a first row.")
        names = names if table.has_header else pd.Index(map(str, range(len(table))))
        return Legs(table, names, names, table.matrix(missing=True), "")
    if ids is None and None in find_ends(table.names) and not any(given.values()):
        return None
    at = find_columns(table, schema, given)
    starts, ends = table.ids(at["source"]), table.ids(at["target"])
    return Legs(table, starts, ends, table.matrix([at["leg"]]), table.names[at["leg"]], is_matrix=False)


def _is_square(table: Table) -> bool:
    """Tell a matrix without a column of ids by the zeros on its diagonal."""
    diagonal = (table.row(at)[at] for at in range(min(table.width, 20)))
    return len(table) == table.width > 2 and all(cell and not cell.strip("0.,") for cell in diagonal)


def with_legs(stops: Stops, legs: Legs, hours: TimeReader, are_distances: bool) -> Stops:
    """Return the stops with these legs. Any others keep what the coordinates or earlier tables gave them."""
    matrix = legs.between(stops.ids)
    if stops.is_timed and not are_distances:
        matrix *= hours.unit(legs.table, legs.title)
    if (absent := np.isnan(matrix)).any():
        start, end = (str(stops.ids[at]) for at in np.argwhere(absent)[0])
        missing = (
            f"there is no value for {count(absent.sum() // 2, 'leg')}, such as from {start!r} to {end!r}"
        )
        if stops.coordinates is None and stops.given_times is None and stops.given_distances is None:
            raise legs.table.error(f"{missing}, and the stops have no coordinates. List every leg.")
        if stops.is_timed and stops.given_times is None and not are_distances:
            stops.check_speed(hours.in_minutes)
        legs.table.note(f"{missing}. Those stay as they would be without this file.")
        matrix = np.where(absent, stops.times if are_distances else stops.durations, matrix)
    return replace(stops, given_distances=matrix) if are_distances else stops.with_times(matrix)
