"""Which columns of a list of edges hold the ends, the weights and the times.

Usual names decide where there are any. Otherwise the ends are the first two columns that do not number or
date the rows. If those share no id, one gives way to a later column that shares ids with the other, provided
that it only describes the edge, as "knows" does in ``Ann knows Bob``. The weights follow the ends.
"""

import itertools
from collections.abc import Sequence
from dataclasses import replace

from hoplearn.graph import names
from hoplearn.io import roles
from hoplearn.io.kinds import is_row_numbers, is_split
from hoplearn.io.records import Request
from hoplearn.io.schema import Columns, find_columns
from hoplearn.io.tables import Table
from hoplearn.io.two_mode import find_user_and_item

_MAX_CANDIDATES = 8


def edge_columns(
    table: Table, request: Request, with_split: bool = False, time: Sequence[int] = ()
) -> Columns:
    """Find the "source" and the "target", and the "weight", "split" and "direction" if there are any.

    The columns in `time` have been taken already.
    """
    if table.width < 2:
        raise table.error("an edge needs two columns, and only one was found. Check the separator.")
    given = {"source": request.source, "target": request.target}
    usual = names.find_ends(table.names, loosely=False) if table.has_header else (None, None)
    if table.has_header and None in usual:
        usual = find_user_and_item(table) or names.find_ends(table.names)
    earlier = {role: [table.names[at]] for role, at in zip(given, usual, strict=True) if at is not None}
    if request.costs and not request.unweighted and (cost := table.find(*names.COST)) is not None:
        earlier["weight"] = [table.names[cost]]
    earlier |= {role: list(own) for role, own in (request.columns or {}).items() if table.find_all(*own)}
    ends = [table.column(one) for one in given.values() if one is not None]
    ends = list(dict.fromkeys([*ends, *(_likely_ends(table) if None in usual else ())]))
    about_edges = table.find_all(*names.NOT_ENDS) if table.width > 2 else []

    def choose_end(table: Table, candidates: list[int]) -> int | None:
        return next((at for at in (*ends, *candidates) if at in candidates and at not in about_edges), None)

    def choose_weight(table: Table, candidates: list[int]) -> int | None:
        """Pass over Unix times. A header in usual English would name its weights so too."""
        after = max(ends[:2], default=0) + 1
        is_usual = any(at is not None and table.names[at].isascii() for at in usual)
        is_usual |= table.has_header and not request.guesses_weights
        if is_usual or after not in candidates or after in (*about_edges, *table.find_all("id", "label")):
            return None
        are_unix_times = all(cell.isdecimal() and len(cell) > 8 for cell in table.head(200).text(after))
        return None if are_unix_times else after

    schema = [replace(role, aliases=(), choose=choose_end) for role in (roles.SOURCE, roles.TARGET)]
    if not request.unweighted:
        schema.append(replace(roles.WEIGHT, choose=choose_weight))
        given["weight"] = request.weight
    # Under its usual names, a split must have a split's words. Other values may describe the edges.
    has_split = "split" in earlier or any(is_split(table, at) for at in table.find_all(*names.SPLIT))
    if with_split and table.width > 2 and has_split:
        schema.append(replace(roles.SPLIT, choose=None))
    direction = next((at for at in table.find_all("type", "direction") if _holds_directions(table, at)), None)
    settled = dict(zip(("time", "clock"), time, strict=False))
    settled |= {} if direction is None else {"direction": direction}
    return find_columns(table, schema, given, earlier, uses_rest=request.edge_data, settled=settled)


def _likely_ends(table: Table) -> list[int]:
    """Apply the rule above. Amounts can equal ids by chance, so numbers count only under a name like "id"."""
    if table.width == 2:
        return [0, 1]
    head, other = table.head(5000), table.find_all(*names.NOT_ENDS, *names.WEIGHT)
    columns = [at for at in range(min(table.width, _MAX_CANDIDATES)) if at not in other]
    plain = [at for at in columns if not is_row_numbers(table, at) and table.kind(at) != "date"]
    columns = plain if len(plain) > 1 else columns
    ids = {at: set(head.text(at)) - {""} for at in columns}
    first = columns[:2]
    if len(columns) < 3 or ids[first[0]] & ids[first[1]]:
        return first
    usable = [at for at in columns if table.kind(at) == "text" or names.key(table.names[at]).endswith("id")]
    for one, another in itertools.combinations(usable, 2):
        replaced = [at for at in first if at not in (one, another)]
        if len(replaced) == 1 and ids[one] & ids[another]:
            size = len(ids[replaced[0]])
            n_pairs = len(set(zip(head.text(one), head.text(replaced[0]), strict=True)))
            is_kind = size < min(len(ids[one]), len(ids[another]))
            is_alias = table.has_header and n_pairs == size == len(ids[one])
            if replaced[0] not in usable or is_kind or is_alias:
                return [one, another]
    # One word in every row, between two columns of words, is the kind of edge.
    are_words = all(table.kind(at) == "text" for at in columns[:3]) and len(ids[columns[2]]) > 1
    return [first[0], columns[2]] if are_words and len(table.codes([first[1]])[1]) == 1 else first


def _holds_directions(table: Table, column: int) -> bool:
    words = table.codes([column])[1]
    return len(words) > 0 and bool(words.astype(str).str.lower().isin(["directed", "undirected"]).all())
