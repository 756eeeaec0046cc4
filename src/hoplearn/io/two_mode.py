"""Whether the two ends of a table's edges are two kinds of node, such as users and items.

1. Columns named as a user and an item are two kinds.
2. So are columns that share no id, if ids recur in both.
3. Columns that share only whole numbers may be numbered apart. The user is asked if their names stand for
   different things, or if they look numbered apart; but never if the rows show that the ends belong together.
4. Any others are one kind.
"""

import re

import numpy as np
import pandas as pd

from hoplearn.graph import names
from hoplearn.graph.ids import in_node_order, spelled
from hoplearn.graph.kinds import UNNAMED, Kinds
from hoplearn.io.database.names import RELATIVES, nouns, parse
from hoplearn.io.tables import Table

_THINGS = {*names.USER, *names.ITEM, "author", "paper", "actor", "student", "gene", "drug", "disease"}
_MIN_ROWS = 20  # Fewer may share no id by chance.
_MAX_ROWS_COMPARED = 200_000


def find_user_and_item(table: Table) -> tuple[int, int] | None:
    """Return the columns with these usual names, unless the first two are the likes of user and friend."""
    user, item = table.find(*names.USER), table.find(*names.ITEM)
    if user is None or item is None:
        return None
    is_social = user < 2 <= item and _names_a_peer(table.names[1 - user])
    return None if is_social else (user, item)


def is_two_mode(table: Table, columns: list[int], ends: np.ndarray, nodes: pd.Index) -> bool:
    """Apply the rules from the second on. `ends` are the columns' positions in `nodes`, or -1."""
    used = np.zeros((2, len(nodes) + 1), bool)
    used[0, ends[0]] = used[1, ends[1]] = True
    used = used[:, :-1]
    if not used.all(axis=0).any():
        return ends.shape[1] >= max(_MIN_ROWS, 1.25 * used.sum(axis=1).max()) and used.sum(axis=1).min() > 1
    titles = [table.names[at] for at in columns]
    if None not in names.find_ends(titles) or any(map(_names_a_peer, titles)):
        return False
    first, second = (parse(title) for title in titles)
    if {*first.thing} & {*second.thing} or not spelled(nodes[used.all(axis=0)][:1000]).str.isdecimal().all():
        return False
    loops, chance = _count_loops(ends)
    if all(name.thing and (name.is_id or name.thing[-1:] in map(nouns, _THINGS)) for name in (first, second)):
        is_unclear = loops > 0 or chance < 5
    else:
        is_unclear = chance / 4 <= loops <= 4 * chance and loops > 1 and _differ_in_range(nodes, used)
    if is_unclear and not _are_mirrored(ends):
        raise table.error(
            f"the columns {titles[0]!r} and {titles[1]!r} may hold ids of different kinds, such as users and "
            "items. If so, pass --two-mode; if a number is the same node in both, --one-mode. In Python, "
            "give read_graph two_mode=True or False."
        )
    return False


def two_mode_ends(table: Table, columns: list[int]) -> tuple[np.ndarray, Kinds]:
    """Number each column's ids apart. Return the positions of each row's two nodes, or -1, and the nodes."""
    ([sources], first), ([targets], second) = (table.codes([at]) for at in columns)
    titles = [_kind_name(table.names[at]) if table.has_header else "" for at in columns]
    titles = titles if all(titles) and titles[0] != titles[1] else list(UNNAMED)
    plain = (pd.Index(np.asarray(ids)) if ids.dtype == "category" else ids for ids in (first, second))
    ends = np.stack([sources, np.where(targets < 0, -1, targets + len(first))], dtype=np.int32)
    kinds = Kinds.of(dict(zip(titles, plain, strict=True)))
    if kinds.share_ids:
        return ends, kinds
    ends, nodes = in_node_order(ends, kinds.ids)  # As in any other graph.
    return ends, kinds.take(kinds.ids.get_indexer(nodes))


def _kind_name(title: str) -> str:
    return re.sub(r"(?<=\w{3}) ?id$| (code|no|key|name)$", "", " ".join(names.words(title)))


def _names_a_peer(title: str) -> bool:
    """Tell whether a column's name is like friend, follower or parent."""
    name = parse(title)
    return (name.is_end and name.has_role) or bool({*RELATIVES, "friend"} & {*name.thing})


def _count_loops(ends: np.ndarray) -> tuple[int, float]:
    """Return the rows whose two numbers are equal, and how many would be by chance. Graphs avoid them."""
    first, second = (np.bincount(end + 1, minlength=ends.max() + 2)[1:] for end in ends)
    return int(np.count_nonzero(ends[0] == ends[1])), float(first.astype(float) @ second) / ends.shape[1]


def _differ_in_range(nodes: pd.Index, used: np.ndarray) -> bool:
    numbers = pd.to_numeric(spelled(nodes), errors="coerce").to_numpy(float)
    tops = np.sort([np.nanmax(numbers[rows]) for rows in used])
    return bool(tops[0] < 0.8 * tops[1])


def _are_mirrored(ends: np.ndarray) -> bool:
    """Tell whether most rows come back with their ends swapped, as only those of one kind would."""
    first, second = ends[:, ends[0] != ends[1]].astype(np.int64)
    mirrored = (second << 32 | first)[:_MAX_ROWS_COMPARED]
    return bool(len(mirrored)) and pd.Index(mirrored).isin(first << 32 | second).mean() > 0.5
