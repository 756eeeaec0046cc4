"""The column of a table that holds nodes' ids, and lists of ids."""

from collections.abc import Collection
from typing import Unpack

import pandas as pd

from hoplearn.core.wording import examples
from hoplearn.graph import names
from hoplearn.graph.ids import locate
from hoplearn.io import sheets
from hoplearn.io.kinds import is_row_numbers, is_split
from hoplearn.io.options import ReadOptions
from hoplearn.io.schema import note_unused
from hoplearn.io.sources import Source, open_source
from hoplearn.io.tables import Table, TableSource, read_table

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
    if not isinstance(source, pd.DataFrame):
        source = open_source(source)
        if not options.get("separator") and _has_whole_lines(source, known, options.get("encoding")):
            options["separator"] = "none"
    options["assume_header"] = options.get("assume_header") or False
    table = read_table(source, (*names.NODE, "seed", "seeds", "ids", "nodes"), ids=known, **options)
    if len(table) == 1 and not table.has_header:
        return pd.Index(table.to_frame().iloc[0].tolist())
    at = id_column(table, known) if table.width > 1 else 0
    note_unused(table, [other for other in range(table.width) if other != at])
    return table.ids(at, missing=True)[~table.blank(at)].rename(table.names[at] if table.has_header else None)


def _has_whole_lines(source: Source, known: pd.Index | None, encoding: str | None) -> bool:
    """Tell whether lines such as ``New York`` are ids as they stand, and not rows of cells."""
    if sheets.is_binary(source):
        return False
    lines = pd.Index(source.text(encoding).splitlines(), dtype="str").str.strip()
    if known is None:
        return not lines.str.contains("[,;|\t]").any()
    return _count_known(known, lines[lines.str.contains("[,;| ]")]) > 0


def _count_known(known: pd.Index, ids: pd.Index) -> int:
    return int((locate(pd.Index(known), ids.unique()) >= 0).sum())
