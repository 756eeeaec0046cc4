"""Where a database holds labels, and which kind of node they are about."""

from typing import NamedTuple

import pandas as pd

from hoplearn.core.errors import InputError
from hoplearn.core.notes import note
from hoplearn.core.wording import examples
from hoplearn.graph import names
from hoplearn.graph.ids import locate
from hoplearn.io.database import Database
from hoplearn.io.database.names import affinity
from hoplearn.io.database.rows import find_rows

_ROW = "row"


class LabelColumn(NamedTuple):
    """A `column` of a `table`, and that table's `rows` by the id, or id and time, of a `kind` of node."""

    table: str
    column: str
    kind: str
    rows: pd.DataFrame

    def __str__(self) -> str:
        return f"{self.table}.{self.column}"

    @property
    def labels(self) -> pd.Series:
        """The column, under its full name."""
        return self.rows[self.column].rename(str(self))

    def added_to(self, database: Database, newer: Database) -> "LabelColumn":
        """Give `newer` rows without a key the numbers that they get when they are added to a database."""
        if self.kind != self.table or self.kind in database.keys:
            return self
        everything = database.updated(newer).tables[self.kind]
        places = find_rows(database.like(newer).tables[self.kind][everything.columns], everything)
        return self._replace(rows=self.rows.set_axis(everything.index[places].rename(_ROW)))


def label_column(database: Database, name: str, kind: str | None = None) -> LabelColumn:
    """Find ``"table.column"``, or a column that only one table has, or only one about a `kind` of node."""
    columns = _columns(database)
    spelled = [pair for pair in columns if name.casefold() in (".".join(pair).casefold(), pair[1].casefold())]
    found = [one for pair in spelled if kind in (None, (one := _by_id(database, *pair)).kind)]
    if len(found) == 1:
        return found[0]
    if found:
        raise InputError(f"{name!r} is in several tables. Choose from {examples(found, 12)}.")
    if spelled:
        raise InputError(f"{'.'.join(spelled[0])} holds no labels for {kind}.")
    choices = examples(map(".".join, columns), 12)
    raise InputError(f"The tables have no column {name!r}. Choose from {choices}.")


def without_labels(database: Database, kind: str, name: object) -> Database:
    """Leave out the column that some labels are named for and, in a table of labels, the rows too."""
    for table, column in _columns(database):
        if f"{table}.{column}" in (name, f"{kind}.{name}") and column != database.times.get(table):
            note(f"{table}.{column} holds the labels, so it is not a feature.")
            return (database if table == kind else database.emptied(table)).without({table: [column]})
    return database


def labelled_kind(database: Database, index: pd.Index) -> str:
    """Return the kind that the ids are named for, or else the only one that holds most, or any, of them."""
    ids, title = index.get_level_values(0).unique(), str(index.names[0])
    kinds = [kind for kind in database.kinds if kind in database.keys or kind not in database.tables]
    shares = {kind: (locate(database.ids(kind), ids) >= 0).mean() for kind in kinds}
    holding = [kind for kind in kinds if shares[kind]]
    titles = {(link.kind, names.key(link.column)) for link in database.edges}
    titles |= {(kind, names.key(key)) for kind, key in database.keys.items() if names.key(key) != "id"}
    named = [kind for kind in holding if affinity(title, kind) > 2 or (kind, names.key(title)) in titles]
    found = named or [kind for kind in holding if shares[kind] > 0.5] or holding
    if not found:
        known = "".join(
            f" Those of {kind} look like {examples(database.ids(kind)[:3])}." for kind in kinds[:4]
        )
        raise InputError(f"The labels' ids, such as {examples(ids[:3])}, are in no table.{known}")
    if len(found) > 1:
        raise InputError(
            f"The labels' ids may be those of {examples(found)}. Name the kind of node with table= (--table)."
        )
    return found[0]


def _columns(database: Database) -> list[tuple[str, str]]:
    unusable = {*database.keys.items(), *database.clocks.items()}
    pairs = ((table, str(column)) for table, rows in database.tables.items() for column in rows)
    return [pair for pair in pairs if pair not in unusable]


def _by_id(database: Database, table: str, column: str) -> LabelColumn:
    """A table of only ids, times and labels is about what it refers to, and any other about its rows."""
    rows, time = database.columns(table), database.times.get(table)
    links = [link for link in database.edges if link.table == table]
    if column not in rows:  # A link, such as category_id.
        rows[column] = database.tables[table][column].astype(object).reset_index(drop=True)
    others = [name for name in rows if name not in (column, time) and names.key(name) not in names.SPLIT]
    if len(links) == 1 and links[0].column != column and not others and table not in database.keys:
        ends = database.references(links[0])
        ids, listed = database.ids(links[0].kind)[ends[ends >= 0]], rows[ends >= 0]
        ids = ids.rename(links[0].column)
        index = ids if time is None else pd.MultiIndex.from_arrays([ids, listed[time]])
        if index.is_unique:
            return LabelColumn(table, column, links[0].kind, listed.set_axis(index))
    ids = database.ids(table).rename(database.keys.get(table, _ROW))
    return LabelColumn(table, column, table, rows.set_axis(ids))
