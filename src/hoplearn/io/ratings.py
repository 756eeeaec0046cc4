"""Who rated what, and how highly."""

import re
from typing import Unpack

import numpy as np
import pandas as pd

from hoplearn.graph import names
from hoplearn.io.grid import count
from hoplearn.io.options import ReadOptions
from hoplearn.io.sources import open_source, tell
from hoplearn.io.tables import Column, TableSource, read_table
from hoplearn.io.texts import split_column


def _with_ids(*words: str) -> tuple[str, ...]:
    return tuple(name for word in words for name in (f"{word} id", word))


_USER = (*_with_ids("user", "customer", "reviewer", "member", "client"), "uid", "username", "用户")
_ITEM = (
    *_with_ids("item", "movie", "product", "book", "track", "song", "business"),
    "iid",
    "isbn",
    "asin",
    "sku",
)
_RATING = ("rating", "ratings", "book rating", "score", "stars", "overall", "rate", "value", "评分")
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
    spoken = [name for name in (*given.values(), split) if isinstance(name, str) and not name.isdecimal()]
    table = read_table(source, [*_USER, *_ITEM, *_RATING, *names.SPLIT, *spoken], ids=known, **options)
    roles = {"user": _USER, "item": _ITEM, "rating": _RATING}
    if not rated:
        only_users = item is None and table.width == 1
        roles = {role: roles[role] for role in ("user", "item")[: 2 - only_users]}
    elif table.width < 3:
        raise table.error(f"ratings need the columns user, item and rating, and there are {table.width}.")
    elif table.width > 8 and not any(given.values()) and table.find(*_RATING) is None:
        raise table.error(
            "no column is called rating. Name the columns with --user, --item and --rating, or, if each "
            "item has a column, rearrange the table into a row for each rating."
        )
    at = table.locate(roles, {"split": ("split",)}, given={role: given[role] for role in roles})
    if not rated:
        return pd.DataFrame({role: table.ids(at[role]) for role in roles})
    values = table.numbers(at["rating"], missing=True)
    if (blank := np.isnan(values)).all():
        raise table.error(f"the column {table.names[at['rating']]!r} holds no ratings.")
    if blank.any():
        tell(table.name, [f"left out {count(int(blank.sum()), 'row')} without a rating."])
        table, values = table.take(~blank), values[~blank]
    _, parts = split_column(table, split, [at[role] for role in roles])
    return pd.DataFrame(
        {"user": table.ids(at["user"]), "item": table.ids(at["item"]), "rating": values, "split": parts}
    )
