"""The tables of a SQLite file, and the keys and links that it declares."""

import contextlib
import os
import sqlite3
from pathlib import Path

import pandas as pd

from hoplearn.core.errors import InputError
from hoplearn.core.files import identity, record_file
from hoplearn.core.notes import note
from hoplearn.io.database.columns import as_table
from hoplearn.io.database.rows import known_name
from hoplearn.io.database.statements import Statements
from hoplearn.io.tables import Table

_TABLES = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*' AND rootpage"
_PRIMARY = "SELECT name FROM pragma_table_info(?) WHERE pk"
_FOREIGN = 'SELECT "from", "table", "to" FROM pragma_foreign_key_list(?) GROUP BY id HAVING count(*) = 1'
_ROWS_AT_ONCE = 2**17


def is_sqlite(path: Path) -> bool:
    """Tell a SQLite file by its first bytes. A pipe is none: looking into it would use them up."""
    if identity(path) is None or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"


def read_sqlite(path: Path) -> tuple[dict[str, Table], Statements]:
    """Return the tables by name, and the primary and foreign keys that have one column."""
    record_file(path, path.stat().st_size)
    try:
        with contextlib.closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as file:
            names = [name for [name] in file.execute(_TABLES)]
            tables = {name: as_table(_rows(file, name), f"{path}, table {name!r}") for name in names}
            primary = {name: file.execute(_PRIMARY, [name]).fetchall() for name in names}
            foreign = [(name, *row) for name in names for row in file.execute(_FOREIGN, [name])]
    except sqlite3.Error as error:
        raise InputError(f"the SQLite file cannot be read ({error}).", file=path) from None
    keys = {name: None if parts[1:] else parts[0][0] for name, parts in primary.items() if parts}
    links: dict[str, str | None] = {}
    for name, column, parent, key in foreign:
        kind = known_name(parent, tables)
        if key and kind in tables and str(keys.setdefault(kind, key)).casefold() != key.casefold():
            note(f"{name}.{column} refers to {kind}.{key}, which is not that table's key.", file=path)
            kind = links[f"{kind}.{key}"] = f"{kind}_{key}"  # The two tables meet at these values.
        links[f"{name}.{column}"] = kind
    return tables, {"keys": keys, "links": links}


def _rows(file: sqlite3.Connection, table: str) -> pd.DataFrame:
    """Return a table's rows. Whole numbers stay whole beside a gap, and bytes become hexadecimal text."""
    names = [name for [name] in file.execute("SELECT name FROM pragma_table_xinfo(?)", [table])]
    *columns, source = ('"{}"'.format(name.replace('"', '""')) for name in (*names, table))
    cells = ", ".join(f"CASE typeof({one}) WHEN 'blob' THEN hex({one}) ELSE {one} END" for one in columns)
    cursor = file.execute(f"SELECT {cells} FROM {source}")
    parts = [
        pd.DataFrame(dict(zip(names, map(pd.array, zip(*rows, strict=True)), strict=True)))
        for rows in iter(lambda: cursor.fetchmany(_ROWS_AT_ONCE), [])
    ]
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=names)
