"""Which columns of a list of edges hold the two ends and the weight."""

import itertools
from dataclasses import replace

from hoplearn.graph import names
from hoplearn.io import roles
from hoplearn.io.kinds import is_row_numbers
from hoplearn.io.records import Request
from hoplearn.io.schema import Columns, find_columns
from hoplearn.io.tables import Table

_MAX_CANDIDATES = 8
_DIRECTIONS = ("directed", "undirected")


def edge_columns(table: Table, request: Request) -> Columns:
    """Find the "source" and the "target", and the "weight" and each edge's "direction" if there are any."""
    if table.width < 2:
        raise table.error("an edge needs two columns, and only one was found. Check the separator.")
    given = {"source": request.source, "target": request.target}
    usual = names.find_ends(table.names) if table.has_header else (None, None)
    earlier = {role: [table.names[at]] for role, at in zip(given, usual, strict=True) if at is not None}
    earlier |= {role: list(own) for role, own in (request.columns or {}).items() if table.find_all(*own)}
    order = [table.column(one) for one in given.values() if one is not None]
    if None in usual:
        order = list(dict.fromkeys([*order, *_likely_ends(table)]))

    def choose_end(table: Table, candidates: list[int]) -> int | None:
        about_edges = table.find_all(*names.NOT_ENDS) if table.width > 2 else []
        return next((at for at in (*order, *candidates) if at in candidates and at not in about_edges), None)

    def choose_weight(table: Table, candidates: list[int]) -> int | None:
        """Take the column after the ends. A header in usual English would name its weights so too."""
        third = max(order[:2], default=0) + 1
        is_usual = any(at is not None and table.names[at].isascii() for at in usual)
        is_other = is_usual or third in table.find_all(*names.NOT_ENDS, "id", "label")
        return third if third in candidates and not is_other and not _are_large(table, third) else None

    schema = [replace(role, aliases=(), choose=choose_end) for role in (roles.SOURCE, roles.TARGET)]
    if not request.unweighted:
        aliases = (*names.COST, *names.WEIGHT) if request.costs else names.WEIGHT
        schema.append(replace(roles.WEIGHT, aliases=aliases, choose=choose_weight))
        given["weight"] = request.weight
    if request.costs and request.weight is None and (cost := table.find(*names.COST)) is not None:
        earlier.setdefault("weight", [table.names[cost]])
    direction = next((at for at in table.find_all("type", "direction") if _holds_directions(table, at)), None)
    settled = {} if direction is None else {"direction": direction}
    return find_columns(table, schema, given, earlier, settled=settled)


def _likely_ends(table: Table) -> list[int]:
    """Return the first two columns, unless they share no id and another pair plainly holds the ends.

    Amounts can equal ids by chance, so numbers count only under a name that ends in "id".
    """
    if table.width == 2:
        return [0, 1]
    head, other = table.head(5000), table.find_all(*names.NOT_ENDS, *names.WEIGHT)
    columns = [at for at in range(min(table.width, _MAX_CANDIDATES)) if at not in other]
    plain = [at for at in columns if not is_row_numbers(table, at) and table.kind(at) != "date"]
    columns = plain if len(plain) > 1 else columns
    cells = {at: head.text(at) for at in columns}
    ids = {at: set(texts) - {""} for at, texts in cells.items()}
    first = columns[:2]
    if len(columns) < 3 or ids[first[0]] & ids[first[1]]:
        return first
    usable = [at for at in columns if table.kind(at) == "text" or names.key(table.names[at]).endswith("id")]

    def describes(column: int, pair: tuple[int, int]) -> bool:
        """Tell an amount, a kind of edge as in ``Ann knows Bob``, or a second name for the first end."""
        is_kind = len(ids[column]) < min(len(ids[end]) for end in pair)
        together = len(set(zip(cells[column], cells[pair[0]], strict=True)))
        is_alias = table.has_header and together == len(ids[column]) == len(ids[pair[0]])
        return column not in usable or is_kind or is_alias

    for pair in itertools.combinations(usable, 2):
        replaced = [at for at in first if at not in pair]
        if len(replaced) == 1 and ids[pair[0]] & ids[pair[1]] and describes(replaced[0], pair):
            return list(pair)
    # One word in every row, between two columns of words, is the kind of edge.
    are_words = all(table.kind(at) == "text" for at in columns[:3]) and len(ids[columns[2]]) > 1
    return [first[0], columns[2]] if are_words and len(table.codes([first[1]])[1]) == 1 else first


def _are_large(table: Table, column: int) -> bool:
    """Tell whole numbers of nine digits or more, which are the times of edges, from weights."""
    return all(cell.isdecimal() and len(cell) > 8 for cell in table.head(200).text(column))


def _holds_directions(table: Table, column: int) -> bool:
    words = table.codes([column])[1]
    return len(words) > 0 and bool(words.astype(str).str.lower().isin(_DIRECTIONS).all())
