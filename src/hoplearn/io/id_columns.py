"""The column of a table that holds nodes' ids, and lists of ids."""

from collections.abc import Collection
from typing import Unpack

import pandas as pd

from hoplearn.core.errors import InputError
from hoplearn.core.wording import examples
from hoplearn.graph import names
from hoplearn.graph.ids import locate
from hoplearn.io.first_row import Hints
from hoplearn.io.kinds import is_row_numbers, is_split
from hoplearn.io.options import ReadOptions
from hoplearn.io.schema import find_columns
from hoplearn.io.sources import open_source
from hoplearn.io.tables import Table, TableSource, load_table

ID_NAMES = (*names.NODE, "file", "filename", "graph")
_MAX_CANDIDATES = 8
# In a wider table, such as one of word counts, "name" and "user" are features.
_MAX_NARROW_WIDTH = 100


def id_column(table: Table, nodes: pd.Index | None, taken: Collection[int] = ()) -> int:
    """Return the column with a usual name that holds some of the nodes, else the first that holds most.

    Row numbers are ids only if no column beside them does as well. Without `nodes`, any value counts.
    """
    named = table.find_all(*(ID_NAMES if table.width < _MAX_NARROW_WIDTH else ID_NAMES[:3]))
    choices = dict.fromkeys([*named, *range(min(table.width, _MAX_CANDIDATES))])
    head = table.head()
    distinct = {
        at: head.ids(at, missing=True).unique() for at in choices if not (at in taken or is_split(head, at))
    }
    if not distinct:
        raise table.error(f"none of the columns {examples(table.names, 8)} holds ids. Name one with --node.")
    # Ages and numbered classes can equal ids by chance, so each distinct value counts once.
    found = {at: len(ids) if nodes is None else _count_known(nodes, ids) for at, ids in distinct.items()}
    best, *others = found
    if best in named and found[best]:
        return best
    if is_row_numbers(table, best) and len(found) + len(taken) > 2:
        for at in others:
            is_placed = at == 1 and not table.names[1].isdecimal()
            is_plausible = nodes is not None or (table.width < 5 and table.kind(at) == "text")
            is_like_ids = (is_placed and is_plausible) or names.words(table.names[at])[-1:] == ("id",)
            if is_like_ids and len(distinct[at]) == len(head) and 2 * found[at] > len(head):
                return at
    return best if nodes is None else next(at for at in found if found[at] >= 0.9 * max(found.values()))


def read_ids(source: TableSource, known: pd.Index | None = None, **options: Unpack[ReadOptions]) -> pd.Index:
    """Read a list of ids: one per line, all on one line, or a table's column of ids.

    `known` ids, such as a graph's nodes, help to tell which column holds them, whether the first line is
    a header, and whether a line such as ``Du Bois, W.`` is one id.
    """
    source = source if isinstance(source, pd.DataFrame) else open_source(source)
    hints = Hints({names.key(name) for name in (*names.NODE, "seed", "seeds", "ids", "nodes")}, known)
    options["assume_header"] = options.get("assume_header") or False
    lines = load_table(source, hints, {**options, "separator": options.get("separator") or "none"})
    try:
        table = load_table(source, hints, options)
    except InputError:  # Only some ids hold a comma or a space.
        table = lines
    in_one_row = len(table) == 1 and not table.has_header
    at = id_column(table, known)
    ids = pd.Index(table.to_frame().iloc[0].tolist()) if in_one_row else _filled(table, at)
    if known is None:
        is_whole = table.separator == " " and table.find(*names.NODE) is None  # New York is one id.
    else:
        is_whole = _count_known(known, _filled(lines, 0)) > 2 * _count_known(known, ids)
    if is_whole and lines.width == 1:
        table, at, ids = lines, 0, _filled(lines, 0)
    table.pass_on_notes()
    if not in_one_row:
        find_columns(table, [], settled={"node": at})
    return ids


def _filled(table: Table, column: int) -> pd.Index:
    return table.ids(column, missing=True)[~table.blank(column)]


def _count_known(known: pd.Index, ids: pd.Index) -> int:
    return int((locate(pd.Index(known), ids.unique()) >= 0).sum())
