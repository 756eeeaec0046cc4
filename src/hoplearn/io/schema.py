"""The one way from a table to the columns that a task needs.

A task declares its roles. Each role takes a column by the first of these rules that applies:

1. The user named it, with the role's option.
2. It has the name that the role's column had in the model's training file.
3. It has the role's own name, or one of its usual names and values of the role's kind.
4. Among the other columns with values of that kind, the role's `choose` picks it. A note says so.

Otherwise the user is asked. Columns without a role are reported as unused.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Unpack

import pandas as pd

from hoplearn.core.notes import note
from hoplearn.core.wording import examples
from hoplearn.graph.names import find_name
from hoplearn.io.labels import is_row_name, is_split
from hoplearn.io.options import ReadOptions
from hoplearn.io.tables import Column, Table, TableSource, read_table

#: An "id" is any value, and a "key" differs in every row. A "category" repeats.
Kind = Literal["id", "key", "category", "text", "number", "time", "split"]
#: Picks one of the candidate columns, or None if they do not settle it.
Chooser = Callable[[Table, list[int]], int | None]
#: The columns that a user named, by role.
Given = Mapping[str, Column | Sequence[Column] | None]
#: Column names by role, as a model keeps them.
Names = Mapping[str, Sequence[str]]

# In fewer rows than this, a category may well not repeat.
_MIN_ROWS_TO_REPEAT = 20


def only(table: Table, candidates: list[int]) -> int | None:
    """Choose a column if it is the only candidate."""
    return candidates[0] if len(candidates) == 1 else None


def first(table: Table, candidates: list[int]) -> int:
    """Choose the leftmost candidate."""
    return candidates[0]


@dataclass(frozen=True)
class Role:
    """What a column means to a task.

    Attributes
    ----------
    name
        Also the keyword of the reader, and the option of the command, that name its column.
    aliases
        Its usual names, the likeliest first.
    choose
        How rule 4 picks a column. With None, the role is found by name alone.
    option
        The command's option, where that cannot be ``--name``.
    """

    name: str
    aliases: tuple[str, ...]
    kind: Kind
    required: bool = True
    choose: Chooser | None = only
    option: str | None = None

    @property
    def flag(self) -> str:
        """The option that names this role's column."""
        return self.option or f"--{self.name.replace('_', '-')}"


@dataclass(frozen=True)
class Columns:
    """A table with each role's columns, and the `rest`. Index it by a role's name for its position."""

    table: Table
    positions: dict[str, list[int]]
    rest: list[int]

    def __contains__(self, role: str) -> bool:
        return role in self.positions

    def __getitem__(self, role: str) -> int:
        return self.positions[role][0]

    def names(self) -> dict[str, list[str]]:
        """Return each role's column names, for a model to keep. A table without a header has none."""
        names = {role: [self.table.names[at] for at in found] for role, found in self.positions.items()}
        return {role: found for role, found in names.items() if self.table.has_header and all(found)}


def read_columns(
    source: TableSource,
    schema: Sequence[Role],
    given: Given | None = None,
    remembered: Names | None = None,
    *,
    uses_rest: bool = False,
    ids: pd.Index | None = None,
    **options: Unpack[ReadOptions],
) -> Columns:
    """Read a table, whose header the roles' names help to recognise, and `find_columns` in it."""
    named = [
        column
        for columns in (*(given or {}).values(), *(remembered or {}).values())
        for column in _listed(columns)
    ]
    expected = [name for role in schema for name in (role.name, *role.aliases)]
    expected += [name for name in named if isinstance(name, str) and not name.isdecimal()]
    table = read_table(source, expected, ids=ids, **options)
    return find_columns(table, schema, given, remembered, uses_rest=uses_rest)


def find_columns(
    table: Table,
    schema: Sequence[Role],
    given: Given | None = None,
    remembered: Names | None = None,
    *,
    uses_rest: bool = False,
) -> Columns:
    """Find each role's columns, and note those left over unless the caller `uses_rest`.

    Examples
    --------
    >>> table = read_table(pd.DataFrame({"Price ($)": [3, 4], "shop": ["a", "b"]}))
    >>> find_columns(table, [Role("price", (), "number")]).names()
    {'price': ['Price ($)']}
    """
    found = {role: [*map(table.column, _listed(columns))] for role, columns in (given or {}).items()}
    found = {role: columns for role, columns in found.items() if columns}
    taken = [at for columns in found.values() for at in columns]
    if len(set(taken)) < len(taken):
        raise table.error(f"one column is named twice, for {' and '.join(found)}. Give each its own.")

    def free() -> list[int]:
        used = {at for columns in found.values() for at in columns}
        return [at for at in range(table.width) if at not in used]

    rules: list[Callable[[Role], list[int]]] = [
        lambda role: _as_in_training(table, free(), (remembered or {}).get(role.name, ())),
        lambda role: _by_name(table, free(), role),
        lambda role: _by_values(table, free(), role),
    ]
    for rule in rules:
        for role in schema:
            if role.name not in found and (columns := rule(role)):
                found[role.name] = columns
    if free() and not uses_rest:
        note(f"columns not used: {examples([table.names[at] for at in free()], 12)}.", file=table.name)
    return Columns(table, found, free())


def fits(table: Table, column: int, kind: Kind) -> bool:
    """Tell whether a column's values can be of a kind."""
    values = table.kind(column)
    match kind:
        case "number" | "text":
            return values == kind
        case "time":
            return values == "date"
        case "split":
            return is_split(table, column)
        case "key":
            return len(table.codes([column])[1]) == len(table)
        case "category":
            distinct = len(table.codes([column])[1])
            return distinct > 0 and (len(table) < _MIN_ROWS_TO_REPEAT or distinct <= 0.9 * len(table))
    return values != "empty"


def _listed(columns: Column | Sequence[Column] | None) -> list[Column]:
    return [] if columns is None else [columns] if isinstance(columns, str | int) else list(columns)


def _named(table: Table, free: list[int], name: str) -> int | None:
    at = find_name([table.names[column] for column in free], [name]) if table.has_header else None
    return None if at is None else free[at]


def _as_in_training(table: Table, free: list[int], names: Sequence[str]) -> list[int]:
    found = {name: _named(table, free, name) for name in names}
    absent = [name for name, at in found.items() if at is None]
    if 0 < len(absent) < len(found):
        note(f"the model also read {examples(absent)}, which this table lacks.", file=table.name)
    return [at for at in found.values() if at is not None]


def _by_name(table: Table, free: list[int], role: Role) -> list[int]:
    for name in (role.name, *role.aliases):
        at = _named(table, free, name)
        if at is not None and (name == role.name or fits(table, at, role.kind)):
            return [at]
    return []


def _by_values(table: Table, free: list[int], role: Role) -> list[int]:
    at, candidates, what = None, [], role.name.replace("_", " ")
    if role.choose is not None:
        candidates = [column for column in free if fits(table, column, role.kind)]
        if len(candidates) > 1 and table.has_header and is_row_name(table.names[candidates[0]]):
            candidates = candidates[1:]  # The row numbers that pandas and R write.
        at = role.choose(table, candidates) if candidates else None
    if at is not None:
        if table.has_header:
            note(
                f"took the column {table.names[at]!r} as the {what}. {role.flag} names another.",
                file=table.name,
            )
        return [at]
    if not role.required:
        return []
    if len(candidates) > 1:
        choices = examples([table.names[column] for column in candidates], 8)
        raise table.error(f"the {what} may be in any of the columns {choices}. Name one with {role.flag}.")
    raise table.error(
        f"none of the columns {examples(table.names, 12)} holds the {what}. Name it with {role.flag}."
    )
