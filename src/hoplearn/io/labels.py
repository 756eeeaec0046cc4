"""The classes or numbers of nodes, by id or by id and time."""

import re
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal, Unpack

import numpy as np
import pandas as pd

from hoplearn.core.errors import check_choice
from hoplearn.core.wording import examples, shown
from hoplearn.graph import names
from hoplearn.io import datasets
from hoplearn.io.classes import classes_by_id
from hoplearn.io.id_columns import ID_NAMES, id_column
from hoplearn.io.kinds import fits, holds_numbers
from hoplearn.io.options import ReadOptions
from hoplearn.io.roles import LABEL, NODE, SPLIT, TIME, read_marks
from hoplearn.io.schema import Columns, Given, Names, expected_names, find_columns, note_unused
from hoplearn.io.tables import Column, Table, TableSource, read_table
from hoplearn.io.wild import describe_wild, find_wild

if TYPE_CHECKING:
    from hoplearn.io.database import Database

_NODE = replace(NODE, aliases=ID_NAMES)
_LABEL = replace(LABEL, kind="id", required=False, choose=None)
_REMARKS = ("note", "notes", "remark", "remarks", "comment", "comments")


@dataclass
class Labels:
    """What a table of labels says.

    Attributes
    ----------
    classes
        Each labelled id's class, as text; a tuple of classes if `multilabel`; or its number.
    split
        Each id's part ("train", "validation", "test" or "none"), if the table has such a column.
    multilabel
        Whether some id has several classes.
    columns
        The names of the columns that held classes.
    roles
        Each role's column names, for a model to keep.
    """

    classes: pd.Series
    split: pd.Series | None
    multilabel: bool
    columns: tuple[str, ...] = ()
    roles: dict[str, list[str]] = field(default_factory=dict)


def read_labels(
    source: TableSource,
    nodes: "pd.Index | Database | None" = None,
    *,
    node: Column | None = None,
    label: Column | None = None,
    split: Column | None = None,
    time: Column | bool | None = None,
    numbers: bool | None = False,
    minus_one: Literal["class", "unlabelled"] | None = None,
    columns: Names | None = None,
    uses_rest: bool = False,
    **options: Unpack[ReadOptions],
) -> Labels:
    """Read a table of ids and classes.

    An id has several classes if it has several rows, a cell such as ``a|b``, or ones in several
    columns of zeros and ones. An empty cell, or a word such as NA, means that the class is unknown.

    Parameters
    ----------
    source
        A path, ``"-"``, a DataFrame, or ``"cora"``.
    nodes
        The graph's ids, or a database. They only help to tell the header and the column of ids.
    node, label, split
        Columns, by name or by number from 1.
    time
        A column of times, or whether to look for one: by default, only for a database with times. The labels
        are then by (id, time).
    numbers
        Whether the labels are numbers, such as amounts, and not classes. With None, their values tell.
    minus_one
        What -1 means. By default it is unlabelled beside classes such as 0, 1, 2, and a class beside 1
        alone. Beside just 0 and 1 it may be either, so that is refused.
    columns
        Names to look for first: the `roles` of an earlier result.
    uses_rest
        Whether the other columns are read as features, and so need no note.

    Examples
    --------
    >>> read_labels(pd.DataFrame({"id": ["a", "b"], "class": ["x", ""]})).classes.to_dict()
    {'a': 'x'}
    """
    if minus_one is not None:
        check_choice("minus_one", minus_one, ("class", "unlabelled"))
    database, nodes = (None, nodes) if nodes is None or isinstance(nodes, pd.Index) else (nodes, None)
    if database is not None:
        nodes, columns = database.referred_ids(), usual_columns(database, columns)
    if time is None:
        time = database is not None and bool(database.times)
    given = {"node": node, "label": label, "split": split, "time": None if isinstance(time, bool) else time}
    table = read_node_table(source, nodes, given, columns, ragged="headerless", **options)
    if table.width < 2:
        raise table.error(
            "labels need a column of ids and a column of classes, and only one was found. If these ids "
            "are one class, list those of the other too."
        )
    found = node_columns(table, nodes, given, columns, with_time=time is not False and table.width > 2)
    used, free = found.positions.get("label", []), found.rest
    if label is None and len(used) == 1 and free and _holds_names(table, used[0]):
        used, free = [], [*used, *free]  # In Gephi's tables, the label is the node's name.
    undated = [at for at in free if database is None or table.kind(at) != "date"]
    used = used or _class_columns(table, undated)
    note_unused(table, [at for at in free if at not in used and not uses_rest])
    ids, are_numbers = ids_with_times(found), len(used) == 1 and _are_numbers(table, used[0], numbers)
    if are_numbers:
        by_id = _numbers_by_id(table, used[0], ids).rename("label")
    else:
        by_id = classes_by_id(table, used, ids, minus_one).rename("label")
    if database is not None:  # The names tell a model the kind of node, and which column is no feature.
        by_id = by_id.rename(table.names[used[0]])
        by_id.index.names = [table.names[found["node"]], "time"][: ids.nlevels]
    return Labels(
        by_id,
        _split_by_id(found, ids),
        not are_numbers and isinstance(by_id.iloc[0], tuple),
        tuple(table.names[at] for at in used),
        replace(found, positions=found.positions | {"label": used}).names(),
    )


def usual_columns(database: "Database", remembered: Names | None) -> Names:
    """Return the names that ids and times have in a database, after those that a model remembers."""
    links = [link.column for link in database.edges]
    usual = {
        "node": [*database.keys.values(), *database.kinds, *links],
        "time": [] if database.has_dates else [*database.times.values()],
    }
    return {**usual, **(remembered or {})}


def ids_with_times(found: Columns) -> pd.Index:
    """Return each row's id or, where a table has times, its id and time."""
    ids = found.table.ids(found["node"]).rename(None)
    return pd.MultiIndex.from_arrays([ids, found.table.times(found["time"])]) if "time" in found else ids


def _are_numbers(table: Table, column: int, stated: bool | None) -> bool:
    if stated is not None or table.kind(column) != "number":
        return bool(stated)
    values = table.numbers(column, missing=True)
    if found := holds_numbers(values[~np.isnan(values)]):
        table.note(f"took {table.names[column]!r} as numbers. If they are classes, pass --as classes.")
    return found


def _numbers_by_id(table: Table, column: int, ids: pd.Index) -> pd.Series:
    values = table.numbers(column, missing=True)
    if (wild := find_wild(values, amounts=True)).any():
        outlier = describe_wild(table.names[column], values, wild, table.lines, "line")
        table.note(f"left out as an outlier: {outlier}.")
    if not (known := ~np.isnan(values) & ~wild).any():
        raise table.error(f"the column {table.names[column]!r} holds no numbers.")
    return pd.Series(values, ids)[known]


def read_node_table(
    source: TableSource,
    nodes: pd.Index | None,
    given: Given,
    remembered: Names | None,
    numeric_header: bool = False,
    ragged: Literal[False, "headerless"] = False,
    **options: Unpack[ReadOptions],
) -> Table:
    """Read a table with a row per node, or that of a named dataset."""
    expected = expected_names([_NODE, _LABEL, SPLIT], given, remembered)
    file = datasets.node_file(source)
    table = read_table(file, expected, ids=nodes, numeric_header=numeric_header, ragged=ragged, **options)
    if isinstance(source, pd.DataFrame):
        table.name = source.attrs.get("name", table.name)
    return table


def node_columns(
    table: Table, nodes: pd.Index | None, given: Given, remembered: Names | None, with_time: bool
) -> Columns:
    """Find the column of ids by the nodes that it holds, and those of the class, split and time if any."""
    label = replace(_LABEL, aliases=label_names(table))
    earlier = table.find(*(remembered or {}).get("node", ()))
    settled = {}
    if given.get("node") is None:
        taken = {table.column(one) for one in given.values() if isinstance(one, str | int)}
        taken |= {*table.find_all(*label.aliases)[:1]} if given.get("label") is None else set()
        settled["node"] = id_column(table, nodes, taken) if earlier is None else earlier
    roles = [_NODE, SPLIT, label, TIME] if with_time else [_NODE, SPLIT, label]
    return find_columns(table, roles, given, remembered, uses_rest=True, settled=settled)


def label_names(table: Table) -> tuple[str, ...]:
    """Return the usual names of a column of classes. Beside x, y is a coordinate."""
    return tuple(name for name in names.LABEL if name != "y" or table.find("x") is None)


def _class_columns(table: Table, free: list[int]) -> list[int]:
    """Return the columns of classes where none is named so: the only one, or one for each class."""
    if len(free) < 8:
        remarks = table.find_all(*_REMARKS)
        free = [at for at in free if at not in remarks and not _holds_names(table, at)] or free
    if not free:
        raise table.error(f"none of the columns {examples(table.names, 8)} holds classes.")
    if len(free) > 1 and table.has_header and not _are_indicators(table, free):
        choices = examples([table.names[at] for at in free], 8)
        raise table.error(f"the classes may be in any of {choices}. Name one with --label.")
    if len(free) == 1 or table.has_header or table.blank(free[-1]).any():
        return free
    after_features = len(free) > 3 or table.kind(free[0]) == "number" != table.kind(free[-1])
    return free[-1:] if after_features else free[:1]


def _are_indicators(table: Table, columns: list[int]) -> bool:
    numeric = all(table.kind(at) == "number" for at in columns)
    return numeric and bool(np.isin(np.nan_to_num(table.matrix(columns, missing=True)), (0, 1)).all())


def _holds_names(table: Table, column: int) -> bool:
    """Tell a column in which nearly every row has a text of its own from one of classes, or lists of them."""
    head = table.head()
    is_listed = any(re.search(r"[|;,]", text) for text in table.head(5).text(column))
    return table.kind(column) == "text" and not is_listed and not fits(head, column, "category")


def _split_by_id(found: Columns, ids: pd.Index) -> pd.Series | None:
    if (marks := read_marks(found)) is None:
        return None
    distinct = pd.DataFrame({"id": ids.factorize()[0], "split": marks}).drop_duplicates()
    if not distinct["id"].is_unique:
        row = int(distinct["id"].duplicated().idxmax())
        raise found.table.error(f"the id {shown(ids[row])} is in two parts of the split. Choose one.", row)
    return distinct["split"].set_axis(ids[distinct.index])
