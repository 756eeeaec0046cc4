"""A database's keys, links and times, as a user states them in TOML."""

import json
import re
import tomllib
from pathlib import Path

from hoplearn.core.errors import InputError, check_choice
from hoplearn.core.files import real_path
from hoplearn.core.notes import note
from hoplearn.io.database.database import Database
from hoplearn.io.sources import read_text

#: The arguments keys, links and times of a `Database`.
Statements = dict[str, dict[str, str | None]]


def statement_file(path: Path) -> Path | None:
    """Return the TOML file in a database's folder or beside it, if there is one."""
    whole = real_path(path)
    beside = whole.parent / f"{whole.name if whole.is_dir() else whole.stem}.toml"
    return next((file for file in (path / "hoplearn.toml", beside) if file.is_file()), None)


def read_statements(path: Path) -> Statements:
    """Return what the TOML file of the database at ``path`` states."""
    if (file := statement_file(path)) is None:
        return {}
    try:
        stated = tomllib.loads(read_text(file))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"invalid TOML ({error}). `hoplearn info` shows the format.", file=file) from None
    for section, entries in stated.items():
        check_choice(f"Each section of {file}", section, ("keys", "links", "times"))
        if not isinstance(entries, dict):
            raise InputError(f"{section} must be a section, [{section}], with one line per entry.", file=file)
        for table in [name for name, value in entries.items() if isinstance(value, dict)]:
            by_column = entries.pop(table)  # Without quotes, TOML reads orders.customer as two levels.
            entries |= {f"{table}.{column}": kind for column, kind in by_column.items()}
    note("read the keys, links and times from this file.", file=file)
    return stated


def as_statements(database: Database) -> str:
    """Return a database's keys, links and times as the TOML that `read_database` reads."""

    def line(name: str, value: object) -> str:
        name = name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else json.dumps(name, ensure_ascii=False)
        return f"{name} = {json.dumps(value, ensure_ascii=False)}"

    with_clocks = {table: [database.times[table], clock] for table, clock in database.clocks.items()}
    times = database.times | with_clocks
    lines = ["[keys]", *(line(table, database.keys.get(table, "none")) for table in database.tables)]
    lines += ["", "[links]", *(line(f"{table}.{column}", kind) for table, column, kind in database.edges)]
    lines += ["", "[times]", *(line(table, times.get(table, "none")) for table in database.tables)]
    return "\n".join(lines)
