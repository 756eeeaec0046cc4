"""Reading who rated what, and how highly."""

from dataclasses import replace
from typing import Unpack

import numpy as np
import pandas as pd

from hoplearn.core.notes import note
from hoplearn.core.wording import count
from hoplearn.io.edge_times import read_times
from hoplearn.io.options import ReadOptions
from hoplearn.io.records import Request
from hoplearn.io.roles import ITEM, SPLIT, USER, read_marks
from hoplearn.io.schema import Names, Role, expected_names, find_columns
from hoplearn.io.tables import Column, Table, TableSource, read_table
from hoplearn.io.wild import describe_wild, find_wild

# A wider table whose ratings have no usual name probably has a column for each item.
_MAX_UNNAMED_COLUMNS = 8
_EARLIEST_TIME = 1e8  # In seconds since 1970.


def _first_below_times(table: Table, candidates: list[int]) -> int | None:
    """Choose the leftmost column that cannot hold Unix times, sorted or not."""
    head = table.head()
    small = (at for at in candidates if not (head.numbers(at, missing=True) > _EARLIEST_TIME).any())
    return next(small, None)


_USUAL_NAMES = ("ratings", "* rating", "score", "stars", "overall", "rate", "value")
RATING = Role("rating", _USUAL_NAMES, "number", choose=_first_below_times)


def read_ratings(
    source: TableSource,
    *,
    user: Column | None = None,
    item: Column | None = None,
    rating: Column | None = None,
    split: Column | None = None,
    time: Column | None = None,
    rated: bool = True,
    known: pd.Index | None = None,
    columns: Names | None = None,
    **options: Unpack[ReadOptions],
) -> pd.DataFrame:
    """Read the columns ``user``, ``item``, ``rating`` and ``split``, and ``time`` if there is one.

    Rows without a rating are left out, and so are those with a wild one, such as 999 among 1 to 5.

    Parameters
    ----------
    user, item, rating, split
        Columns, by name or by number from 1. By default by their usual names, else in this order.
    time
        The column of times, or ``"none"``.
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
    schema = [USER, ITEM, RATING, SPLIT] if rated else [USER, replace(ITEM, required=False)]
    given = {"user": user, "item": item} | ({"rating": rating, "split": split} if rated else {})
    table = read_table(source, expected_names(schema, given, columns), ids=known, **options)
    request = Request(source=user, target=item, weight=rating, time=time, columns=columns)
    time_columns, times = read_times(table, request) if rated and table.width > 3 else ([], None)
    settled = dict(zip(("time", "clock"), time_columns, strict=False))
    found = find_columns(table, schema, given, columns, settled=settled)
    if not rated:
        return pd.DataFrame({role: table.ids(found[role]) for role in ("user", "item") if role in found})
    usual = ("rating", *RATING.aliases, *(columns or {}).get("rating", ()))
    if table.width > _MAX_UNNAMED_COLUMNS and rating is None and table.find(*usual) is None:
        raise table.error(
            "no column is called rating. Name the columns with --user, --item and --rating, or, if each "
            "item has a column, rearrange the table into a row for each rating."
        )
    values = table.numbers(found["rating"], missing=True)
    if (blank := np.isnan(values)).all():
        raise table.error(f"the column {table.names[found['rating']]!r} holds no ratings.")
    if blank.any():
        note(f"left out {count(int(blank.sum()), 'row')} without a rating.", file=table.name)
    if (wild := find_wild(values)).any():
        cells = describe_wild(table.names[found["rating"]], values, wild, table.lines, "line")
        note(f"left out as an outlier: {cells}.", file=table.name)
    if not (kept := ~blank & ~wild).all():
        found, values = replace(found, table=table.take(kept)), values[kept]
    ids, marks = {role: found.table.ids(found[role]) for role in ("user", "item")}, read_marks(found)
    rows = pd.DataFrame({**ids, "rating": values, "split": "train" if marks is None else marks})
    if times is not None:
        rows["time"] = times[kept]
    rows.attrs["columns"] = found.names()
    return rows
