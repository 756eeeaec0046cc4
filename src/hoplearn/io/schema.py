"""The one way from a table to the columns that a task needs.

A task declares its roles. Each role takes a column by the first of these rules that applies:

1. The user named it, with the role's option.
2. It has the name that the role's column had in the model's training file.
3. It has one of the role's usual names, and values of the role's kind.
4. Among the other columns with values of that kind, the role's `choose` picks it. Row numbers, times, a
   split and columns with another role's usual name are passed over. A note says which column was taken.

Otherwise the user is asked. Columns without a role are reported as unused.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Unpack

import pandas as pd

from hoplearn.core.wording import examples
from hoplearn.graph import names
from hoplearn.io.kinds import Kind, fits, is_row_numbers, is_split, is_time
from hoplearn.io.options import ReadOptions
from hoplearn.io.tables import Column, Table, TableSource, read_table

#: Picks one of the candidate columns, or None if they do not settle it.
Chooser = Callable[[Table, list[int]], int | None]
#: The columns that a user named, by role.
Given = Mapping[str, Column | Sequence[Column] | None]
#: Column names by role, as a model keeps them.
Names = Mapping[str, Sequence[str]]

# Of a wide table, rule 4 looks at this many columns at each end.
_MAX_OUTER_COLUMNS = 25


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
        Its usual names, the likeliest first. `hoplearn.graph.names` says how they are compared.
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

    def also(self, *aliases: str) -> "Role":
        """Return this role with a task's own usual names, which come before the shared ones."""
        return replace(self, aliases=(*aliases, *self.aliases))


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
        named = {role: [self.table.names[at] for at in found] for role, found in self.positions.items()}
        return {role: found for role, found in named.items() if self.table.has_header and all(found)}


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
    table = read_table(source, expected_names(schema, given, remembered), ids=ids, **options)
    return find_columns(table, schema, given, remembered, uses_rest=uses_rest)


def expected_names(
    schema: Sequence[Role], given: Given | None = None, remembered: Names | None = None
) -> list[str]:
    """Return the names by which `read_table` knows the header of a table with these roles."""
    listed = [*(given or {}).values(), *(remembered or {}).values()]
    named = [column for columns in listed for column in _listed(columns) if isinstance(column, str)]
    usual = [name for role in schema for name in (role.name, *role.aliases)]
    return [name for name in usual + named if not name.isdecimal()]


def find_columns(
    table: Table,
    schema: Sequence[Role],
    given: Given | None = None,
    remembered: Names | None = None,
    *,
    uses_rest: bool = False,
    settled: Mapping[str, int] | None = None,
) -> Columns:
    """Find each role's columns, and note those left over unless the caller `uses_rest`.

    A caller that does is not given row numbers among the `rest`; those are noted. `settled` holds
    the positions of columns that the caller has found by other means, such as by the ids that they hold.

    Examples
    --------
    >>> table = read_table(pd.DataFrame({"Price ($)": [3, 4], "shop": ["a", "b"]}))
    >>> find_columns(table, [Role("price", (), "number")]).names()
    {'price': ['Price ($)']}
    """
    found = {role: [*map(table.column, _listed(columns))] for role, columns in (given or {}).items()}
    found = {role: columns for role, columns in found.items() if columns}
    found |= {role: [at] for role, at in (settled or {}).items()}
    for at, times in Counter(at for columns in found.values() for at in columns).items():
        if times > 1:
            roles = " and ".join(role for role, columns in found.items() if at in columns)
            raise table.error(f"the column {table.names[at]!r} is named twice, for {roles}. Name it once.")

    def free() -> list[int]:
        used = {at for columns in found.values() for at in columns}
        return [at for at in range(table.width) if at not in used]

    rules: list[Callable[[Role], list[int]]] = [
        lambda role: _as_in_training(table, free(), (remembered or {}).get(role.name, ())),
        lambda role: _by_name(table, free(), role),
        lambda role: _by_values(table, free(), role, schema, found),
    ]
    for rule in rules:
        for role in schema:
            if role.name not in found and (columns := rule(role)):
                found[role.name] = columns
    rest = [at for at in free() if not (uses_rest and is_row_numbers(table, at))]
    note_unused(table, sorted({*free()} - {*rest}) if uses_rest else rest)
    return Columns(table, found, rest)


def note_unused(table: Table, columns: Sequence[int]) -> None:
    """Report the columns that a reader leaves out."""
    if columns:
        table.note(f"columns not used: {examples(_titles(table, columns), 12)}.")


def _titles(table: Table, columns: Sequence[int]) -> list[str]:
    return [table.names[at] or str(table.places[at]) for at in columns]


def _listed(columns: Column | Sequence[Column] | None) -> list[Column]:
    return [] if columns is None else [columns] if isinstance(columns, str | int) else list(columns)


def _named(table: Table, free: list[int], usual: Sequence[str]) -> list[int]:
    return [free[at] for at in table.select(free).find_all(*usual)]


def _as_in_training(table: Table, free: list[int], earlier: Sequence[str]) -> list[int]:
    exact = {table.names[at]: [at] for at in reversed(free) if table.has_header} if earlier else {}
    found = {name: exact.get(name) or _named(table, free, [name]) for name in earlier}
    absent = [name for name, columns in found.items() if not columns]
    if 0 < len(absent) < len(found):
        table.note(f"the model also read {examples(absent)}, which this table lacks.")
    return [columns[0] for columns in found.values() if columns]


def _by_name(table: Table, free: list[int], role: Role) -> list[int]:
    fitting = [at for at in _named(table, free, (role.name, *role.aliases)) if fits(table, at, role.kind)]
    if role.kind == "time":  # Beside a date, numbers under the name "time" are likely a duration.
        fitting.sort(key=lambda at: not is_time(table, at))
    if fitting or (role.kind == "time" and not role.required):
        return fitting[:1]
    return _named(table, free, [role.name])  # Reading this column will name the cell that does not fit.


def _by_values(
    table: Table, free: list[int], role: Role, schema: Sequence[Role], found: Mapping[str, list[int]]
) -> list[int]:
    candidates = [] if role.choose is None else _candidates(table, free, role, schema)
    needed = sum(other.required and other.name not in found for other in schema)
    if len(candidates) > 1 and len(free) > needed:
        candidates = [at for at in candidates if not _describes_rows(table, at, role)] or candidates
    what = role.name.replace("_", " ")
    if role.choose is not None and candidates and (at := role.choose(table, candidates)) is not None:
        if table.has_header:
            title = _titles(table, [at])[0]
            verb = "pass" if role.flag.startswith("-") else "give it"  # Such as "the header on_hand".
            table.note(f"took the column {title!r} as the {what}. To choose another, {verb} {role.flag}.")
        return [at]
    if not role.required:
        return []
    if len(candidates) > 1:
        choices = examples(_titles(table, candidates), 8)
        raise table.error(f"the {what} may be in any of the columns {choices}. Name one with {role.flag}.")
    header = examples(_titles(table, range(table.width)), 12)
    raise table.error(f"none of the columns {header} holds the {what}. Name it with {role.flag}.")


def _candidates(table: Table, free: list[int], role: Role, schema: Sequence[Role]) -> list[int]:
    """Return the columns that rule 4 may take."""
    outer = free[:_MAX_OUTER_COLUMNS] + free[_MAX_OUTER_COLUMNS:][-_MAX_OUTER_COLUMNS:]
    claimed = {
        at
        for other in ((*schema, Role("time", names.TIME, "time")) if table.width > 2 else schema)
        if other.name != role.name and not other.kind == role.kind == "time"
        for at in _named(table, outer, (other.name, *other.aliases))
        if fits(table, at, other.kind)
    }
    columns = [at for at in outer if at not in claimed]
    if role.kind == "time":
        return [at for at in columns if is_time(table, at)]
    fitting = [at for at in columns if fits(table, at, role.kind)]
    return [at for at in fitting if role.kind != "number" or not is_time(table, at)]


def _describes_rows(table: Table, column: int, role: Role) -> bool:
    """Tell row numbers, dates and a split, which other roles take only where no column can be spared."""
    if role.kind in ("time", "split"):
        return False
    return is_row_numbers(table, column) or table.kind(column) == "date" or is_split(table, column)
