"""Several tables as one graph: a row is a node, and a column that refers to another table is an edge."""

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple, Self, TypeVar, cast

import numpy as np
import pandas as pd

from hoplearn.core.errors import InputError
from hoplearn.core.notes import note
from hoplearn.core.packing import record
from hoplearn.core.wording import count, examples
from hoplearn.graph.ids import as_ids, locate
from hoplearn.io.database_columns import RawColumn, as_table, hash_values
from hoplearn.io.database_rows import build_frame, conformed, hash_rows, merged, raw_columns
from hoplearn.io.database_schema import Schema, Stated, find_schema
from hoplearn.io.tables import Table
from hoplearn.io.values import MISSING

Tables = Mapping[str, pd.DataFrame | Table]
Subject = TypeVar("Subject")
Result = TypeVar("Result")


class Link(NamedTuple):
    """A `column` of a `table` that holds ids of a `kind` of node."""

    table: str
    column: str
    kind: str


def _once(method: Callable[["Database", Subject], Result]) -> Callable[["Database", Subject], Result]:
    """Keep a method's results for as long as the database lives. Callers must not change them."""

    @functools.wraps(method)
    def cached(self: "Database", subject: Subject) -> Result:
        results = vars(self).setdefault(f"_results_of_{method.__name__}", {})
        if subject not in results:
            results[subject] = method(self, subject)
        return cast("Result", results[subject])

    return cached


@record("database")
@dataclass(init=False, repr=False, eq=False)
class Database:
    """Tables, and how they refer to each other.

    Whatever is not stated is found from names and values, and noted. State None or ``"none"`` where a
    table has no key or no time, or a column is no link.

    Parameters
    ----------
    tables
        DataFrames by name. Each is a kind of node.
    keys
        The column of ids, by table.
    links
        What each ``"table.column"`` refers to. A name that is no table is a kind of node without columns.
    times
        The column that says when a row came to be, by table, or two: a date and a time of day. In a table
        without one, a row takes the time of the latest row that it refers to.

    Attributes
    ----------
    clocks
        The column with the time of day, for the tables whose time is in two columns.

    Examples
    --------
    >>> accounts = pd.DataFrame({"account_id": ["007", "NA"], "opened": ["2024-01-05", "2024-02-01"]})
    >>> logins = pd.DataFrame({"account_id": ["007", "NA", "NA"], "device_id": ["x", "x", "y"]})
    >>> print(Database({"accounts": accounts, "logins": logins}))
    Database(2 tables)
      accounts: 2 rows; key account_id; time opened
      logins: 3 rows; account_id -> accounts; device_id -> device
    """

    tables: dict[str, pd.DataFrame]
    keys: dict[str, str]
    links: dict[str, str]
    times: dict[str, str]
    clocks: dict[str, str]

    def __init__(
        self,
        tables: Tables,
        keys: Stated[str] = None,
        links: Stated[str] = None,
        times: Stated[str | Sequence[str]] = None,
    ) -> None:
        columns = raw_columns(tables)
        if not columns:
            raise InputError("A database needs at least one table.")
        schema = find_schema(columns, keys, links, times)
        vars(self).update(vars(schema))
        self.tables = {
            name: build_frame(name, columns.pop(name), schema, tables[name]) for name in sorted(tables)
        }
        for name in self.tables:
            note(f"{self._summary(name)}.")
        for kind in self.tables.keys() & set(self.links.values()):
            if len(unlisted := self.ids(kind)[len(self.tables[kind]) :]):
                note(
                    f"Links mention {count(len(unlisted), 'id')} that {kind} lacks, such as "
                    f"{examples(unlisted[:3])}. They are nodes without columns."
                )

    @classmethod
    def from_fields(cls, **values: object) -> Self:
        """Return a database of fields that are known to be in order, such as a model file's."""
        database = cls.__new__(cls)
        vars(database).update({field.name: values[field.name] for field in fields(cls)})
        return database

    def __repr__(self) -> str:
        return "\n  ".join(
            [f"Database({count(len(self.tables), 'table')})", *map(self._summary, self.tables)]
        )

    def _summary(self, table: str) -> str:
        time = " and ".join(columns[table] for columns in (self.times, self.clocks) if table in columns)
        parts = [count(len(self.tables[table]), "row"), table in self.keys and f"key {self.keys[table]}"]
        parts += [time and f"time {time}"]
        parts += [f"{link.column} -> {link.kind}" for link in self.edges if link.table == table]
        return f"{table}: {'; '.join(part for part in parts if isinstance(part, str) and part)}"

    @property
    def kinds(self) -> list[str]:
        """The kinds of node, sorted: the tables, and what links refer to."""
        return sorted({*self.tables, *self.links.values()})

    @property
    def edges(self) -> list[Link]:
        """The kinds of edge, sorted."""
        named = {
            f"{table}.{column}": (table, column) for table, rows in self.tables.items() for column in rows
        }
        return sorted(Link(*named[name], kind) for name, kind in self.links.items())

    def ids(self, kind: str) -> pd.Index:
        """Return the ids of a kind's nodes: its rows in order, and then ids that only links mention.

        The rows of a table without a key have their DataFrame's index, or are numbered from 0.
        """
        return self._nodes(kind)[0]

    @_once
    def _nodes(self, kind: str) -> tuple[pd.Index, dict[Link, np.ndarray]]:
        """Return a kind's ids, and for each link to it the positions of the link's categories among them."""
        table, positions = self.tables.get(kind, pd.DataFrame()), {}
        ids = table.index
        if kind in self.keys:
            key = table[self.keys[kind]]
            ids = pd.Index(
                key.astype(key.cat.categories.dtype) if key.dtype == "category" else key, copy=False
            )
        for link in (link for link in self.edges if link.kind == kind):
            used = self.tables[link.table][link.column].cat.categories
            found = locate(ids, used) if len(ids) and len(used) else np.full(len(used), -1)
            new = found < 0
            if kind in self.tables:  # A word such as NA is a gap, unless the table has a row for it.
                new[new] = ~used[new].astype("str").str.lower().isin(MISSING)
            if new.any():
                found[new] = len(ids) + np.arange(new.sum())
                ids = ids.append(used[new]) if len(ids) else used[new]
            positions[link] = np.append(found, -1).astype(np.int32)
        return ids.rename(None), positions

    @_once
    def references(self, link: Link) -> np.ndarray:
        """Return, for each of ``ids(link.table)``, a position in ``ids(link.kind)``, or -1 for a blank."""
        codes = self.tables[link.table][link.column].array.codes
        rows = np.full(len(self.ids(link.table)), -1, np.int32)
        rows[: len(codes)] = self._nodes(link.kind)[1][link][codes]
        return rows

    def columns(self, kind: str) -> pd.DataFrame:
        """Return what describes each of `ids`: all but the key and links, as numbers, dates and texts.

        The columns are sorted by name. A time of day is part of its date.
        """
        table = self.tables.get(kind, pd.DataFrame()).reset_index(drop=True)
        if kind in self.clocks:
            table[self.times[kind]] += table.pop(self.clocks[kind]).fillna(pd.Timedelta(0))
        used = {self.keys.get(kind), *(link.column for link in self.edges if link.table == kind)}
        return table[sorted(set(table.columns) - used)].reindex(range(len(self.ids(kind))))

    @_once
    def row_times(self, kind: str) -> np.ndarray | None:
        """Return the time of each of `ids`, as `as_times` does. None if the kind has no times."""
        if kind not in self.times:
            return self._inherited_times(kind, {kind})
        values = self.columns(kind)[self.times[kind]]
        if self.has_dates and values.dtype.kind != "M":  # Among dates, a year counts once it is over.
            return self.as_times(values + 1) - 1
        return self.as_times(values)

    def _inherited_times(self, kind: str, passed: set[str]) -> np.ndarray | None:
        latest = None
        for link in (link for link in self.edges if link.table == kind and link.kind not in passed):
            is_timed = link.kind in self.times
            times = (
                self.row_times(link.kind)
                if is_timed
                else self._inherited_times(link.kind, passed | {link.kind})
            )
            if times is not None:
                times = np.append(times, np.nan)[self.references(link)]
                latest = times if latest is None else np.fmax(latest, times)
        return latest

    @property
    def has_dates(self) -> bool:
        """Whether the tables count time in dates, and not in steps or years."""
        return any(self.tables[table][column].dtype.kind == "M" for table, column in self.times.items())

    def as_times(self, values: pd.Series | pd.Index) -> np.ndarray:
        """Return float64 seconds since 1970, or steps if these tables count time so. A blank is NaN."""
        column = RawColumn(as_table(pd.DataFrame({"time": as_ids(values).array}), "The times"), 0)
        is_counted = column.form in ("whole", "number")
        if not self.has_dates and (self.times or is_counted):
            return column.read("number", strict=True).to_numpy(float)
        if is_counted and column.values.dropna().between(1000, 2200).all():
            dates = pd.to_datetime(column.values, format="%Y")
        else:
            dates = (
                column.values
                if column.form == "date" and not column.values.hasnans
                else column.read("date", True)
            )
        return np.asarray((dates.to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "s"))

    @_once
    def order(self, kind: str) -> np.ndarray:
        """Return the positions of `ids` by rising time (blanks last). Ties depend on the rows' contents only."""
        has_ids = kind in self.keys or kind not in self.tables
        order = np.argsort(hash_values(self.ids(kind)) if has_ids else hash_rows(self.tables[kind]))
        times = self.row_times(kind)
        return order if times is None else order[np.argsort(times[order], kind="stable")]

    def without(self, columns: Mapping[str, Collection[str]]) -> "Database":
        """Return a copy without some columns, by table. A link or a time goes with its column."""
        tables = {name: one.drop(columns=list(columns.get(name, ()))) for name, one in self.tables.items()}
        if lost := [f"{table}.{key}" for table, key in self.keys.items() if key not in tables[table]]:
            raise InputError(f"{lost[0]} is the key of its table, and cannot be left out.")
        links = {f"{table}.{column}": kind for table, column, kind in self.edges if column in tables[table]}
        times = {table: column for table, column in self.times.items() if column in tables[table]}
        clocks = {table: one for table, one in self.clocks.items() if table in times and one in tables[table]}
        return Database.from_fields(tables=tables, keys=self.keys, links=links, times=times, clocks=clocks)

    def like(self, newer: "Database | Tables") -> "Database":
        """Return other rows under these keys, links, times and types of column. Nothing is guessed.

        A table that `newer` lacks is empty. Its further columns are kept, and its further tables are not.
        """
        given = newer.tables if isinstance(newer, Database) else newer
        tables = conformed(given, self.tables, Schema(self.keys, self.links, self.times, self.clocks))
        return Database.from_fields(**vars(self) | {"tables": tables})

    def updated(self, newer: "Database | Tables", replace: bool = False) -> "Database":
        """Return these tables with further rows. A row with a known key replaces the old one.

        Parameters
        ----------
        newer
            Only the new rows, or a whole newer export, of some or all of the tables.
        replace
            Drop all the old rows of each table for which `newer` has rows.
        """
        tables = dict(self.tables)
        for name, rows in self.like(newer).tables.items():
            if further := [column for column in rows if column not in tables[name]]:
                note(f"Left out {examples(further)} of the new {name}: the earlier rows have no such column.")
            rows, links = (
                rows.drop(columns=further),
                [link.column for link in self.edges if link.table == name],
            )
            if len(rows):
                old = tables[name].iloc[:0] if replace else tables[name]
                tables[name] = merged(old, rows, self.keys.get(name), links, self.times.get(name))
        return Database.from_fields(**vars(self) | {"tables": tables})
