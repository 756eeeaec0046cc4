"""Joining a table of labels to things that go by several names: documents, graphs' files, samples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Unpack

import numpy as np
import pandas as pd

from hoplearn.core.wording import count, examples
from hoplearn.io.classes import read_classes
from hoplearn.io.options import ReadOptions
from hoplearn.io.roles import LABEL, SPLIT, read_marks
from hoplearn.io.schema import Given, Names, Role, expected_names, find_columns
from hoplearn.io.tables import Table, TableSource, read_table

_ID_NAMES = ("id", "file", "filename", "path", "name", "graph", "sample", "hash", "sha256", "md5")
_MAX_ID_COLUMNS = 8


@dataclass(frozen=True)
class JoinedLabels:
    """What a table of labels says about each thing, in the things' order.

    Attributes
    ----------
    classes
        Text, or None for a thing that is not listed or whose class is not known.
    split
        "train", "validation", "test" or "none", if the table has such a column.
    columns
        Each role's column names, for a model to keep.
    """

    classes: np.ndarray
    split: np.ndarray | None
    columns: dict[str, list[str]]


def join_labels(
    source: TableSource,
    names: Sequence[Sequence[str]],
    what: str,
    *,
    ordered: bool = False,
    label_role: Role = LABEL,
    split_role: Role = SPLIT,
    read: Callable[[Table, int], np.ndarray] = read_classes,
    given: Given | None = None,
    remembered: Names | None = None,
    **options: Unpack[ReadOptions],
) -> JoinedLabels:
    """Read a table of labels, and find each thing's row. Things and rows left over are counted in notes.

    The column of ids is the one that lists most things. A path matches as it is; failing that, in any
    case, by its last parts, or by its file name without the ending.

    Parameters
    ----------
    names
        Each thing's names, the best first. Things without any are labelled in order.
    what
        What a thing is called in messages, such as "document".
    ordered
        Whether a table without ids may label the things in order.
    read
        What turns the table's column into classes.
    given, remembered
        As for `hoplearn.io.schema.find_columns`, with the roles "id", "label" and "split".
    **options
        Those of the things' own files. Only the encoding, and the answer to a doubtful header, apply here.

    Examples
    --------
    >>> table = pd.DataFrame({"file": ["B", "a.txt"], "class": ["x", "y"]})
    >>> join_labels(table, [["docs/a.txt"], ["docs/b.txt"]], "document").classes.tolist()
    ['y', 'x']
    """
    schema = [split_role, label_role]
    known = pd.Index([one for own in names for name in own for one in _endings(name)], dtype="str").unique()
    table = read_table(
        source,
        [*_ID_NAMES, *expected_names(schema, given, remembered)],
        ids=known,
        encoding=options.get("encoding"),
        assume_header=bool(options.get("header") or options.get("assume_header")),
    )
    named = {role: table.column(one) for role, one in (given or {}).items() if isinstance(one, str | int)}
    usual = dict.fromkeys([*table.find_all(*_ID_NAMES), *range(min(table.width, _MAX_ID_COLUMNS))])
    choices = [named["id"]] if "id" in named else [at for at in usual if at not in named.values()]
    key, rows = _listing(table, names, choices)
    if key is None:
        rows = _in_order(table, names, what, ordered)
    found = find_columns(table, schema, given, remembered, settled={} if key is None else {"id": key})
    classes, marks = read(table, found[label_role.name]), read_marks(found)
    if key is not None:
        _account_for(table, pd.Series(classes, table.text(key)), rows, what)
    return JoinedLabels(
        np.append(classes, np.array([None]))[rows],
        None if marks is None else np.append(marks, "none")[rows],
        {role: columns for role, columns in found.names().items() if role != "id"},
    )


def _endings(name: str) -> list[str]:
    """Return a path, then its ever shorter last parts, then its file name without the ending."""
    parts = name.replace("\\", "/").removeprefix("./").split("/")
    return [
        *("/".join(parts[start:]) for start in range(len(parts))),
        parts[-1].rpartition(".")[0] or parts[-1],
    ]


def _listing(
    table: Table, names: Sequence[Sequence[str]], choices: list[int]
) -> tuple[int | None, np.ndarray]:
    """Return the column that lists most things, if any does, and each thing's row."""
    key, best = None, np.full(len(names), -1)
    for at in choices if table.width > 1 and any(names) else ():
        if 2 * (best >= 0).sum() <= min(len(names), len(table)):
            rows = _rows_of(names, table.text(at))
            key, best = (at, rows) if (rows >= 0).sum() > (best >= 0).sum() else (key, best)
    return key, best


def _rows_of(names: Sequence[Sequence[str]], listed: np.ndarray) -> np.ndarray:
    """Return each thing's row among the listed ids, or -1."""
    exact = {one: row for row, one in enumerate(listed) if one}
    rows = np.array([next((exact[name] for name in own if name in exact), -1) for own in names], np.intp)
    if (rows >= 0).all():
        return rows
    whole = {_endings(one)[0].casefold(): row for one, row in exact.items()}
    # A listed path may start further up than the thing's own. Endings that several share name nothing.
    shortened: dict[str, int] = {}
    for one, row in whole.items():
        for ending in _endings(one)[1:-1]:
            shortened[ending] = -1 if ending in shortened else row
    for thing in np.flatnonzero(rows < 0).tolist():
        spellings = [_endings(name.casefold()) for name in names[thing]]
        found = [whole.get(ending, -1) for endings in spellings for ending in endings]
        found += [shortened.get(endings[0], -1) for endings in spellings]
        rows[thing] = next((row for row in found if row >= 0), -1)
    return rows


def _in_order(table: Table, names: Sequence[Sequence[str]], what: str, ordered: bool) -> np.ndarray:
    """Return the rows of a table that lists no thing by name, if it may label them in order."""
    example = next((own[0] for own in names if own), None)
    if example is not None and (not ordered or table.find(*_ID_NAMES) is not None):
        raise table.error(
            f"no column holds the id of a {what}, such as {example!r}. Give an id and a label in each row."
        )
    if len(table) != len(names):
        raise table.error(
            f"there are {count(len(table), 'label')} for {count(len(names), what)}. Give one for each."
        )
    return np.arange(len(names))


def _account_for(table: Table, classes: pd.Series, rows: np.ndarray, what: str) -> None:
    """Refuse ids with several labels, and count what found no partner."""
    labels_per_id = classes.groupby(level=0).nunique(dropna=False).drop("", errors="ignore")
    if len(several := labels_per_id.index[labels_per_id > 1]):
        raise table.error(f"several labels are given for {examples(several)}. Keep one for each {what}.")
    if unlisted := int((rows < 0).sum()):
        table.note(f"there is no label for {count(unlisted, what)}.")
    if unused := len(labels_per_id) - len(np.unique(rows[rows >= 0])):
        table.note(f"left out {count(unused, 'label')} without a {what}.")
