"""Reading a database: a folder of tables, a workbook or a SQLite file, and what is stated beside it."""

import contextlib
import contextvars
import itertools
import os
import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from hoplearn.core.errors import InputError
from hoplearn.core.files import PathLike, expanded, real_path
from hoplearn.core.notes import note
from hoplearn.core.wording import examples
from hoplearn.graph import names
from hoplearn.io import sheets
from hoplearn.io.database.columns import RawColumn
from hoplearn.io.database.database import Database
from hoplearn.io.database.names import mention, nouns
from hoplearn.io.database.rows import known_name
from hoplearn.io.database.sqlite import is_sqlite, read_sqlite
from hoplearn.io.database.statements import Statements, read_statements, statement_file
from hoplearn.io.datasets import dataset_name
from hoplearn.io.graphs import read_graph_set
from hoplearn.io.options import ReadOptions
from hoplearn.io.sources import PACKED_ENDINGS, ending_of, open_source
from hoplearn.io.tables import Table, read_table

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_TABLES = ("", ".csv", ".tsv", ".tab", ".psv", ".tbl", ".txt", ".dat", ".data", ".parquet", *_WORKBOOKS)
_PROSE = re.compile(r"(?i)read ?me|(licen[cs]e|changelog|copying|citation|makefile)(\.txt)?$")


def read_database(
    path: PathLike,
    *,
    like: Database | None = None,
    leave_out: Collection[PathLike] = (),
    keep: Collection[str] = (),
    **options: Unpack[ReadOptions],
) -> Database:
    """Read a folder of tables, a workbook or a SQLite file, and find its keys, links and times.

    They can be stated in ``hoplearn.toml`` in the folder, or beside the source in a file of the same name
    that ends in ``.toml``. A SQLite file's primary and foreign keys count as stated.

    Parameters
    ----------
    path
        The folder or file. A file of one table is a database too.
    like
        A database whose keys, links, times and types of column apply: see `Database.like`.
    leave_out
        Files in the folder that are not to be read, such as one of labels.
    keep
        Tables to read even though they are named for labels.
    **options
        See `hoplearn.io.options.ReadOptions`. They apply to every table.
    """
    path = expanded(path)
    tables, declared = _read_tables(path, leave_out, like, options)
    if like is not None:
        tables = _named_like(tables, like)
        return like.without(_absent_columns(tables, like)).like(tables)
    return _as_database(path, tables, declared, keep)


def is_database(path: PathLike) -> bool:
    """Tell whether a path holds a database, and not one graph.

    A SQLite file and a folder with tables do, and so does a workbook that `read_if_related` reads.
    """
    place = real_path(path)
    if not dataset_name(path) and os.path.isdir(place):  # noqa: PTH112 - Path raises on an overlong name.
        return any(map(is_table_file, place.iterdir()))
    return is_sqlite(place) or contextvars.Context().run(read_if_related, path) is not None


def read_if_related(path: PathLike, **options: Unpack[ReadOptions]) -> Database | None:
    """Return the database in a SQLite file, or in a folder or workbook whose tables refer to each other.

    Anything else gives None: a folder of graphs, say, or a workbook with the sheets Nodes and Edges.
    """
    if dataset_name(path) or not os.access(expanded(path), os.R_OK):
        return None
    path = expanded(path)
    if is_sqlite(path) or (_may_hold_tables(path) and statement_file(path)):
        return read_database(path, **options)
    if not _may_hold_tables(path):
        return None
    try:
        tables, declared = _read_tables(path, (), None, options)
    except InputError:
        with contextlib.suppress(InputError):
            read_graph_set(path, **options)
            return None
        raise
    layouts = {tuple(table.names) for name, table in tables.items() if not _holds_labels(name, tables)}
    if path.is_dir() and len(tables) == 1:
        return _as_database(path, tables, declared, ())
    if len(layouts) < 2 or (path.is_file() and {("edge",), ("node",)} & {nouns(one)[-1:] for one in tables}):
        return None
    database = _as_database(path, tables, declared, ())
    pairs = {(link.table, link.kind) for link in database.edges if link.kind not in (link.table, "node")}
    n_tables = Counter(kind for _, kind in pairs)
    return database if any(kind in tables or n_tables[kind] > 1 for kind in n_tables) else None


def _may_hold_tables(path: Path) -> bool:
    """Rule out, without reading them, a TU set and files that differ only in a number: g1.csv, g2.csv."""
    if not path.is_dir():
        return ending_of(path) in _WORKBOOKS
    stems = [re.sub(r"\d+", "", file.stem) for file in path.iterdir() if is_table_file(file)]
    are_named = len(stems) == 1 or len({*stems}) > 1
    return bool(statement_file(path)) or (are_named and not any("graph_indicator" in one for one in stems))


def _as_database(
    path: Path, tables: dict[str, Table], declared: Statements, keep: Collection[str]
) -> Database:
    stated = read_statements(path)
    mentioned = {names.key(name.split(".")[0]) for section in stated.values() for name in section}
    mentioned |= {names.key(name) for name in (*keep, *declared.get("links", {}).values())}
    for name in [name for name in tables if names.key(name) not in mentioned and _holds_labels(name, tables)]:
        tables.pop(name).note(f"left out, as it seems to hold labels. Use them with --label {name}.COLUMN.")
    known = {*tables, *(f"{name}.{column}" for name, table in tables.items() for column in table.names)}
    for section, entries in declared.items():
        stated[section] = {name: entries[name] for name in entries if name in known} | stated.get(section, {})
    return Database(tables, **stated)


def _read_tables(
    path: Path, leave_out: Collection[PathLike], like: Database | None, options: ReadOptions
) -> tuple[dict[str, Table], Statements]:
    """Return the tables by name, and the keys and links that the source declares."""
    if is_sqlite(path):
        return read_sqlite(path)
    files = [path]
    if path.is_dir():
        unwanted = set(map(real_path, [*leave_out, path / "hoplearn.toml"]))
        visible = filter(Path.is_file, sorted(path.glob("[!.~]*")))
        files = [file for file in visible if real_path(file) not in unwanted]
        if others := [file.name for file in files if not is_table_file(file)]:
            note(f"left out the files that are not tables: {examples(others)}.", file=path)
        files = list(filter(is_table_file, files))
    expected = [column for table in like.tables.values() for column in table] if like else []
    tables: dict[str, Table] = {}
    for file in files:
        for name, table in _read_file(file, expected, options):
            if tables.setdefault(name, table) is not table:
                raise InputError(f"two tables are named {name!r}. Rename or remove one.", file=path)
    if not tables:
        hint = " Subfolders are not read." if path.is_dir() else ""
        raise InputError(f"there is no table with rows here.{hint}", file=path)
    if like is None:
        _name_columns(tables)
    return tables, {}


def is_table_file(file: Path) -> bool:
    """Tell by its name whether a file holds a table or a workbook."""
    is_hidden = file.name.startswith((".", "~"))
    return file.is_file() and ending_of(file) in _TABLES and not (is_hidden or _PROSE.match(file.name))


def _read_file(file: Path, expected: list[str], options: ReadOptions) -> Iterable[tuple[str, Table]]:
    """Yield a file's table under the file's name, or a workbook's tables under those of their sheets."""
    source = open_source(file)
    stem = Path(file.stem).stem if file.suffix.lower() in PACKED_ENDINGS else file.stem
    reads_every_sheet = sheets.is_workbook(source) and options.get("sheet") is None
    titles = sheets.visible_sheets(source) if reads_every_sheet else []
    top = source.data[:1000].decode(errors="ignore")
    expected = [*expected, "id", *names.SOURCE, *names.TARGET, *names.TIME]
    expected += re.findall(r"\w+(?:_id|Id|_ID)\b", top)  # These show a header.
    for title in titles if len(titles) > 1 else [None]:
        own: ReadOptions = {"assume_header": True, **options, "sheet": title or options.get("sheet")}
        part = source if title is None else replace(source, name=f"{source.name}, sheet {title!r}")
        if title is not None and _PROSE.match(title):
            part.note("left out, since it is not a table.")
            continue
        try:
            yield title or stem, read_table(part, expected, **own)
        except InputError as error:
            if "no rows" not in str(error):
                raise
            part.note("left out, since it has no rows.")


def _name_columns(tables: dict[str, Table]) -> None:
    """Name the columns of tables without a header: paper_author holds ids of paper and of author."""
    for name, table in tables.items():
        if table.has_header:
            continue
        places = {one: mention(nouns(one), nouns(name)) for one in tables if one != name}
        mentioned = [one for _, one in sorted((at, one) for one, at in places.items() if at is not None)]
        if len(mentioned) == 1 and nouns(name) == 2 * nouns(mentioned[0]):
            mentioned *= 2
        mentioned = mentioned[: min(3, table.width)]
        first = {one: RawColumn(tables[one], 0) for one in mentioned}
        columns = [RawColumn(table, position) for position in range(len(mentioned))]
        fit = {
            order: sum(column.share_in(first[one]) for column, one in zip(columns, order, strict=True))
            for order in itertools.permutations(mentioned)
        }
        titles = [f"{one}_id" for one in max(fit, key=fit.__getitem__)]
        if len(set(titles)) < len(titles):
            titles = [f"from_{titles[0]}", f"to_{titles[0]}"]
        if not titles and RawColumn(table, 0).is_unique:
            titles = ["id"]
        elif not titles and table.width > 1 and RawColumn(table, 0).share_in(RawColumn(table, 1)) > 0.5:
            titles = ["source", "target"]
        table.names = titles + [f"column_{position + 1}" for position in range(len(titles), table.width)]


def _named_like(tables: dict[str, Table], like: Database) -> dict[str, Table]:
    """Name a file of any name by its columns, and the columns of a file without a header by their places."""
    needed = {name: set(map(names.key, rows.columns)) for name, rows in like.tables.items()}
    named: dict[str, Table] = {}
    for given, table in tables.items():
        name = known_name(given, needed)
        own = {*map(names.key, table.names)}
        fit = {one: len(needed[one] & own) - len(needed[one] - own) for one in needed}
        fitting = [one for one in needed if fit[one] == max(fit.values()) > 0]
        taken = {known_name(one, needed) for one in (*tables, *named)}
        if name not in needed and len(fitting) == 1 and fitting[0] not in taken:
            [name] = fitting
            table.note(f"read as rows of {name}, as it has the same columns.")
        if not table.has_header and name in needed and table.width == len(needed[name]):
            table.names = list(like.tables[name].columns)
        named[given if name in named else name] = table
    return named


def _absent_columns(tables: dict[str, Table], like: Database) -> dict[str, list[str]]:
    """Return the plain columns that new rows lack, as they do a label. Whoever needs one says so."""
    absent = {}
    for given, table in tables.items():
        if (name := known_name(given, like.tables)) in like.tables:
            own = {*map(names.key, table.names), names.key(like.times.get(name, ""))}
            absent[name] = [column for column in like.columns(name) if names.key(column) not in own]
    return absent


def _holds_labels(name: str, tables: dict[str, Table]) -> bool:
    """Tell answers, which a model must not see, from record labels or tags, to which a label_id refers."""
    if len(tables) < 2 or {"label", "truth"}.isdisjoint(nouns(name)):
        return False
    return all(nouns(column) != ("label", "id") for table in tables.values() for column in table.names)
