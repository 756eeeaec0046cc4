"""Several tables as one graph: a row is a node, and a column that refers to another table is an edge."""

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Literal, NamedTuple, Self, TypeVar, cast

import numpy as np
import pandas as pd

from hoplearn.core.errors import InputError, check_choice
from hoplearn.core.names import resolve
from hoplearn.core.notes import note
from hoplearn.core.packing import record
from hoplearn.core.wording import count, examples
from hoplearn.graph.ids import as_ids, locate, spelled
from hoplearn.io.database.columns import (
    RawColumn,
    RawTables,
    Tables,
    as_table,
    hash_ids,
    raw_tables,
    settle_day_first,
)
from hoplearn.io.database.links import find_keys_and_links
from hoplearn.io.database.rows import Roles, build_frame, hash_rows, known_name, merged, renamed_like
from hoplearn.io.database.times import find_times
from hoplearn.io.values import MISSING

Value = TypeVar("Value")
Stated = Mapping[str, Value | None] | Literal["none"] | None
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
    day_first
        Whether 01/02/2024 is the first of February, if the tables' dates showed that.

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
    day_first: bool | None

    def __init__(
        self,
        tables: Tables,
        keys: Stated[str] = None,
        links: Stated[str] = None,
        times: Stated[str | Sequence[str]] = None,
    ) -> None:
        raw = raw_tables(tables)
        self.day_first = settle_day_first(raw, None)
        self._find_roles(raw, keys, links, times)
        self.tables = {name: self._build(name, raw[name], tables) for name in sorted(raw)}
        del raw  # The cells may take more memory than what follows.
        for name in self.tables:
            note(f"{self._summary(name)}.")
        for kind in sorted(self.tables.keys() & self.links.values()):
            if len(unlisted := self.ids(kind)[len(self.tables[kind]) :]):
                note(
                    f"Links mention {count(len(unlisted), 'id')} that {kind} lacks, such as "
                    f"{examples(unlisted[:3])}. They become nodes without features."
                )

    def _find_roles(
        self, raw: RawTables, keys: Stated[str], links: Stated[str], times: Stated[str | Sequence[str]]
    ) -> None:
        """Check what is stated, and find the rest."""
        columns = {str(column): column for own in raw.values() for column in own.values()}
        found_keys, found_links = find_keys_and_links(
            raw,
            {
                table: None if name is None else _chosen(name, raw[table], f"The key of {table}")
                for table, name in _stated(keys, raw, "keys").items()
            },
            {columns[name]: kind for name, kind in _stated(links, columns, "links").items()},
        )
        stated_times = {}
        for table, given in _stated(times, raw, "times").items():
            parts = given if isinstance(given, list | tuple) else [] if given is None else [given]
            if len(parts) > 2:
                raise InputError(
                    f"The time of {table} is one column, or a date and a time of day, not {given}."
                )
            stated_times[table] = [_chosen(name, raw[table], f"The time of {table}") for name in parts]
        ids = {*found_keys.values(), *found_links}
        if both := [column for parts in stated_times.values() for column in parts if column in ids]:
            raise InputError(f'{both[0]} cannot be a time as well as a key or a link. Set one to "none".')
        plain = {table: [one for one in raw[table].values() if one not in ids] for table in sorted(raw)}
        found_times = find_times(plain, stated_times, set(found_links.values()))
        self.keys = {table: key.name for table, key in sorted(found_keys.items())}
        self.links = dict(sorted((str(column), kind) for column, kind in found_links.items()))
        self.times = {table: parts[0].name for table, parts in found_times.items()}
        self.clocks = {table: parts[1].name for table, parts in found_times.items() if parts[1:]}

    def _roles(self, table: str, columns: Collection[str]) -> Roles:
        links = [column for column in columns if f"{table}.{column}" in self.links]
        return Roles(self.keys.get(table), links, self.times.get(table), self.clocks.get(table))

    def _build(
        self, name: str, columns: dict[str, RawColumn], given: Tables, like: pd.DataFrame | None = None
    ) -> pd.DataFrame:
        """Return a table. Without a key, it keeps the numbers that the rows of a given DataFrame have."""
        frame = build_frame(columns, self._roles(name, columns), like)
        index = getattr(given[next(iter(columns.values())).owner], "index", frame.index)
        are_numbers = index.name is None and index.dtype.kind in "iu" and index.is_unique
        return frame.set_axis(index) if are_numbers and name not in self.keys else frame

    @classmethod
    def from_fields(cls, **values: object) -> Self:
        """Return a database of fields that are known to be in order, such as a model file's."""
        database = cls.__new__(cls)
        vars(database).update({field.name: values[field.name] for field in fields(cls)})
        return database

    def _with(self, **changes: object) -> "Database":
        return Database.from_fields(**vars(self) | changes)

    def __repr__(self) -> str:
        title = f"Database({count(len(self.tables), 'table')})"
        return "\n  ".join([title, *map(self._summary, self.tables)])

    def _repr_html_(self) -> str:
        return resolve("charts.page:database_display")(self)

    def _summary(self, table: str) -> str:
        time = " and ".join(columns[table] for columns in (self.times, self.clocks) if table in columns)
        parts = [count(len(self.tables[table]), "row")]
        parts += [f"key {self.keys[table]}"] if table in self.keys else []
        parts += [f"time {time}"] if time else []
        parts += [f"{link.column} -> {link.kind}" for link in self.edges if link.table == table]
        return f"{table}: {'; '.join(parts)}"

    def describe(self) -> dict[str, list[dict[str, object]]]:
        """Return facts about the tables and links. A match rate is the share of edges that find a row."""
        tables: list[dict[str, object]] = [
            {
                "table": name,
                "rows": len(rows),
                "columns": rows.shape[1],
                "key": self.keys.get(name),
                "time": self.times.get(name),
            }
            for name, rows in self.tables.items()
        ]
        links: list[dict[str, object]] = []
        for link in self.edges:
            ends = self.references(link)[self.references(link) >= 0]
            has_table = link.kind in self.tables and len(ends)
            rate = float((ends < len(self.tables[link.kind])).mean()) if has_table else None
            name, n_nodes = f"{link.table}.{link.column}", len(self.ids(link.kind))
            links.append(
                {"link": name, "to": link.kind, "nodes": n_nodes, "edges": len(ends), "match_rate": rate}
            )
        return {"tables": tables, "links": links}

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

    def referred_ids(self) -> pd.Index:
        """Return, as text, the ids of all the kinds that links lead to."""
        kinds = sorted({*self.links.values()} or self.keys)
        return pd.Index([], dtype="str").append([spelled(self.ids(kind)) for kind in kinds]).unique()

    @_once
    def _nodes(self, kind: str) -> tuple[pd.Index, dict[Link, np.ndarray]]:
        """Return a kind's ids, and for each link to it the positions of the link's categories among them."""
        table, positions = self.tables.get(kind, pd.DataFrame()), {}
        ids = table.index
        if kind in self.keys:
            key = table[self.keys[kind]]
            plain = key.astype(key.cat.categories.dtype) if key.dtype == "category" else key
            ids = pd.Index(plain, copy=False)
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
        if not self.has_dates:
            return values.to_numpy(float)
        # Among dates, a year counts once it is over.
        return _seconds(values) if values.dtype.kind == "M" else _seconds(_years(values + 1)) - 1

    def link_times(self, link: Link) -> np.ndarray | None:
        """Return the times of a link's rows, unless they only have those of the nodes that they refer to."""
        times, ends = self.row_times(link.table), self.row_times(link.kind)
        if times is None or ends is None or link.table in self.times:
            return times
        return None if np.array_equal(times, np.append(ends, np.nan)[self.references(link)], True) else times

    def _inherited_times(self, kind: str, passed: set[str]) -> np.ndarray | None:
        latest = None
        for link in (link for link in self.edges if link.table == kind and link.kind not in passed):
            if link.kind in self.times:
                times = self.row_times(link.kind)
            else:
                times = self._inherited_times(link.kind, passed | {link.kind})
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
        table = as_table(pd.DataFrame({"time": as_ids(values).array}), "The times")
        table.options = {"day_first": self.day_first}
        column = RawColumn(table, 0)
        are_numbers = column.form in ("whole", "number")
        if not self.has_dates and (self.times or are_numbers):
            return column.read("number").to_numpy(float)
        are_years = are_numbers and column.values.dropna().between(1000, 2200).all()
        return _seconds(_years(column.values) if are_years else column.read("date"))

    @_once
    def order(self, kind: str) -> np.ndarray:
        """Return the positions of `ids` by rising time (blanks last). Only their contents break ties."""
        has_ids = kind in self.keys or kind not in self.tables
        order = np.argsort(hash_ids(self.ids(kind)) if has_ids else hash_rows(self.tables[kind]))
        times = self.row_times(kind)
        return order if times is None else order[np.argsort(times[order], kind="stable")]

    def without(self, columns: Mapping[str, Collection[str]]) -> "Database":
        """Return a copy without some columns, by table. A link, a time or a table goes with its columns."""
        tables = {name: one.drop(columns=list(columns.get(name, ()))) for name, one in self.tables.items()}
        if lost := [f"{table}.{key}" for table, key in self.keys.items() if key not in tables[table]]:
            raise InputError(f"{lost[0]} is the key of its table, and cannot be left out.")
        links = {f"{table}.{column}": kind for table, column, kind in self.edges if column in tables[table]}
        times = {table: column for table, column in self.times.items() if column in tables[table]}
        clocks = {table: one for table, one in self.clocks.items() if table in times and one in tables[table]}
        tables = {name: rows for name, rows in tables.items() if rows.shape[1]}
        return self._with(tables=tables, links=links, times=times, clocks=clocks)

    def emptied(self, table: str) -> "Database":
        """Return a copy in which a table has no rows."""
        return self._with(tables=self.tables | {table: self.tables[table].iloc[:0]})

    def like(self, newer: "Database | Tables") -> "Database":
        """Return other rows under these keys, links, times and types of column. Nothing is guessed.

        A table that `newer` lacks is empty. Its further columns are kept, and its further tables are not.
        """
        given = newer.tables if isinstance(newer, Database) else newer
        tables = {name: rows.iloc[:0] for name, rows in self.tables.items()}
        raw = renamed_like(raw_tables(given), self.tables)
        settle_day_first(raw, self.day_first)
        built = {name: self._build(name, columns, given, self.tables[name]) for name, columns in raw.items()}
        return self._with(tables=tables | built)

    def updated(self, newer: "Database | Tables") -> "Database":
        """Return these tables with new rows, or a whole newer export. A row with a known key is replaced."""
        tables = dict(self.tables)
        for name, rows in self.like(newer).tables.items():
            if further := [column for column in rows if column not in tables[name]]:
                note(f"Left out {examples(further)} of the new {name}, as the earlier rows lack them.")
            if len(rows):
                tables[name] = merged(tables[name], rows.drop(columns=further), self._roles(name, rows))
        return self._with(tables=tables)


def _stated(stated: Stated[Value], known: Collection[str], what: str) -> dict[str, Value | None]:
    """Return what is stated under the known names, with None for "none"."""
    if not isinstance(stated, Mapping | None):
        if stated != "none":
            raise InputError(f"{what} must be a dictionary or 'none', not {stated!r}.")
        return dict.fromkeys(known)
    choices = {name: name for name in known}
    values = {name: None if value in ("none", False) else value for name, value in (stated or {}).items()}
    return {_chosen(name, choices, f"Each name in {what}"): value for name, value in values.items()}


def _chosen(name: object, choices: Mapping[str, Value], what: str) -> Value:
    name = known_name(str(name), choices)
    check_choice(what, name, choices)
    return choices[name]


def _years(years: pd.Series) -> pd.Series:
    return pd.to_datetime(years.astype("Int64").astype("str"), format="%Y")


def _seconds(dates: pd.Series) -> np.ndarray:
    return np.asarray((dates.to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
