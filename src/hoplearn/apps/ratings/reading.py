"""Who rated what, and how highly."""

import re
from typing import Unpack

import numpy as np
import pandas as pd

from hoplearn.core.wording import count, examples
from hoplearn.graph import names
from hoplearn.io.options import ReadOptions
from hoplearn.io.roles import Roles, read_split, role_names, spoken_names
from hoplearn.io.sources import open_source, tell
from hoplearn.io.tables import Column, Table, TableSource, read_table


def _with_ids(*words: str) -> tuple[str, ...]:
    return tuple(name for word in words for name in (f"{word} id", word))


USER = (*_with_ids("user", "customer", "reviewer", "member", "client"), "uid", "username", "用户")
ITEM = (
    *_with_ids("item", "movie", "product", "book", "track", "song", "business"),
    *("iid", "isbn", "asin", "sku"),
)
_RATING = ("rating", "ratings", "book rating", "score", "stars", "overall", "rate", "value", "评分")
_TIMES = ("timestamp", "time", "date", "datetime", "created at")
_COUNTERS = ("id", "index", "row", "row id", "rating id", "review id", "unnamed 0")
_EARLIEST_TIME = 1e8  # In seconds since 1970.
_MOVIELENS = re.compile(rb"\w+::\w+::\d")


def read_ratings(
    source: TableSource,
    *,
    user: Column | None = None,
    item: Column | None = None,
    rating: Column | None = None,
    split: Column | None = None,
    rated: bool = True,
    known: pd.Index | None = None,
    columns: Roles | None = None,
    **options: Unpack[ReadOptions],
) -> pd.DataFrame:
    """Read the columns ``user``, ``item``, ``rating`` and ``split``. Rows without a rating are left out.

    Parameters
    ----------
    user, item, rating, split
        Columns, by name or by number from 1. By default by their usual names, else in this order.
    rated
        Whether ratings are needed. If not, the result has ``user``, and ``item`` if the table does.
    known
        A model's users. They only help to tell whether the first row is a header.
    columns
        Names to look for first: ``attrs["columns"]`` of an earlier result.

    Examples
    --------
    >>> read_ratings(pd.DataFrame({"Stars": [4], "userId": ["ann"], "movieId": [7]})).values.tolist()
    [['ann', 7, 4.0, 'train']]
    """
    if not isinstance(source, pd.DataFrame):
        source = open_source(source)
        if _MOVIELENS.match(source.data):
            source.data = source.data.replace(b"::", b"\t")
    given = {"user": user, "item": item, "rating": rating}
    usual = {"user": USER, "item": ITEM, "rating": _RATING}
    roles = {role: (*(columns or {}).get(role, ()), *found) for role, found in usual.items()}
    spoken = spoken_names(roles, *given.values(), split)
    table = read_table(source, [*spoken, *names.SPLIT], ids=known, **options)
    if not rated:
        only_users = item is None and table.width == 1
        roles = {role: roles[role] for role in ("user", "item")[: 2 - only_users]}
    elif table.width < 3:
        raise table.error(f"ratings need the columns user, item and rating, and there are {table.width}.")
    elif table.width > 8 and not any(given.values()) and table.find(*roles["rating"]) is None:
        raise table.error(
            "no column is called rating. Name the columns with --user, --item and --rating, or, if each "
            "item has a column, rearrange the table into a row for each rating."
        )
    at = _locate(table, roles, {role: given[role] for role in roles})
    if not rated:
        return pd.DataFrame({role: table.ids(at[role]) for role in roles})
    values = table.numbers(at["rating"], missing=True)
    if (blank := np.isnan(values)).all():
        raise table.error(f"the column {table.names[at['rating']]!r} holds no ratings.")
    if rating is None and table.find(*roles["rating"]) is None and np.nanmin(values) > _EARLIEST_TIME:
        raise table.error(
            f"the column {table.names[at['rating']]!r} holds times. Name the ratings with --rating."
        )
    if blank.any():
        tell(table.name, [f"left out {count(int(blank.sum()), 'row')} without a rating."])
        table, values = table.take(~blank), values[~blank]
    _, parts = read_split(table, split, [at[role] for role in roles])
    rows = pd.DataFrame(
        {"user": table.ids(at["user"]), "item": table.ids(at["item"]), "rating": values, "split": parts}
    )
    rows.attrs["columns"] = role_names(table, **{role: [at[role]] for role in roles})
    return rows


def _locate(table: Table, roles: Roles, given: dict[str, Column | None]) -> dict[str, int]:
    """Find columns by name. Any others are taken in order, passing over times and row numbers."""
    at = table.locate({}, {**roles, "split": ("split",)}, given)
    unnamed = [role for role in roles if role not in at]
    free = [
        one for one in table.spare(at, len(unnamed)) if names.find_name([table.names[one]], _TIMES) is None
    ]
    if len(free) > len(unnamed) and (counter := table.find(*_COUNTERS)) in free:
        free.remove(counter)
    if len(free) < len(unnamed):
        role = unnamed[len(free)]
        raise table.error(
            f"no column was found for the {role} among {examples(table.names, 12)}. Name one with --{role}."
        )
    at |= zip(unnamed, free, strict=False)
    if unnamed and table.has_header:
        taken = ", ".join(f"{table.names[at[role]]!r} as the {role}" for role in unnamed)
        tell(table.name, [f"took {taken}."])
    return at
