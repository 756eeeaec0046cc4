"""Which columns of a list of edges hold the two ends and the weight."""

import itertools
import re

from hoplearn.core.wording import examples
from hoplearn.graph import names
from hoplearn.io.records import Request
from hoplearn.io.tables import Table

_ENDS = ("source", "target")


def edge_columns(table: Table, request: Request) -> dict[str, int]:
    """Find the columns of the two ends, and of the weight if there is one."""
    at = end_columns(table, request)
    if request.weight is None:
        weight = at.pop("weight") if "weight" in at else _third_column(table, at)
        if weight is not None and not table.blank(weight).all():
            at["weight"] = weight
    return at


def end_columns(table: Table, request: Request) -> dict[str, int]:
    """Find the columns of the two ends, and of the weight if it is named."""
    if table.width < 2:
        raise table.error("an edge needs two columns, and only one was found. Check the separator.")
    given = {"source": request.source, "target": request.target, "weight": request.weight}
    if request.unweighted:
        del given["weight"]
    at = table.locate({}, given=given)
    weight = table.find(*(names.COST if request.costs else ()), *names.WEIGHT)
    usual = (*(names.find_ends(table.names) if table.has_header else (None, None)), weight)
    for role, column in zip((*_ENDS, "weight"), usual, strict=True):
        if column is not None and column not in at.values():
            at.setdefault(role, column)
    if lacking := [role for role in _ENDS if role not in at]:
        spare = [column for column in table.spare(at, len(lacking)) if not _is_about_edges(table, column)]
        if len(spare) < len(lacking):
            spare = list(table.spare(at, len(lacking))) if len(lacking) == table.width == 2 else []
        if len(spare) < len(lacking):
            message = f"no column was found for the {lacking[-1]} among {examples(table.names, 12)}."
            raise table.error(f"{message} Name it with --{lacking[-1]}.")
        at |= zip(lacking, spare, strict=False)
        if request.source is None and request.target is None and len(spare) > len(lacking):
            ends = _sharing_ids(table, (at["source"], at["target"]), spare[:8])
            at |= zip(_ENDS, ends, strict=True)
    return {role: at[role] for role in given if role in at}


def _is_about_edges(table: Table, column: int) -> bool:
    """Tell a column that dates or numbers the edges from one that holds an end."""
    name = names.bare_key(table.names[column])
    if name == "id":
        return table.width > 2 and len(table.codes([column])[1]) == len(table)
    return name in map(names.key, names.NOT_ENDS) or (table.has_header and table.kind(column) == "date")


def _sharing_ids(table: Table, first: tuple[int, int], spare: list[int]) -> tuple[int, int]:
    """Return the `first` pair of columns, unless it shares no id and another pair plainly holds the ends.

    Amounts can equal ids by chance, so numbers count only under a name that ends in "id".
    """
    sample = table.take(slice(0, 5000))
    cells = {column: sample.text(column) for column in (*first, *spare)}
    ids = {column: set(texts) - {""} for column, texts in cells.items()}
    if ids[first[0]] & ids[first[1]]:
        return first
    usable = [
        at for at in sorted(ids) if table.kind(at) == "text" or names.key(table.names[at]).endswith("id")
    ]

    def describes(column: int, pair: tuple[int, int]) -> bool:
        """Tell an amount, a kind of edge as in ``Ann knows Bob``, or a second name for the first end."""
        kind = len(ids[column]) < min(len(ids[end]) for end in pair)
        alias = (
            len(set(zip(cells[column], cells[pair[0]], strict=True))) == len(ids[column]) == len(ids[pair[0]])
        )
        return column not in usable or kind or (alias and table.has_header)

    for pair in itertools.combinations(usable, 2):
        replaced = [at for at in first if at not in pair]
        if len(replaced) == 1 and ids[pair[0]] & ids[pair[1]] and describes(replaced[0], pair):
            return (pair[1], pair[0]) if first[0] == pair[1] and first[0] not in spare else pair
    return first


def _third_column(table: Table, at: dict[str, int]) -> int | None:
    """Return the column after the ends, if it holds numbers and no name says otherwise."""
    third = max(at.values()) + 1
    if third >= table.width or table.find(*names.NOT_ENDS, "id", "label") == third:
        return None
    if table.has_header and names.find_ends(table.names) != (None, None):
        return None  # A header with usual names would have one for weights too.
    first = table.take(slice(0, 200)).text(third)
    if table.kind(third) != "number" or all(re.fullmatch(r"\d{9,}", cell) for cell in first):
        return None  # Such large whole numbers are the times of edges.
    return third
