"""The lines of a file of sales: each one's product, and whether it counts."""

import re

import numpy as np
import pandas as pd

from hoplearn.core.wording import count, examples
from hoplearn.graph import names
from hoplearn.io.schema import Columns, Role
from hoplearn.io.tables import Table

# A bulk line is over this many times as large as the product's others.
_BULK_RATIO = 2
_CANCELLED = r"(?<!not )\b(?:cancell?ed|voided|void$|storniert|storno|annul[eé]|cancelad|anulad)|取消"
_CANCELLED_FLAG = rf"(?:is |order )?(?:{_CANCELLED}|cancellation(?= date))(?: at| on| date| flag)?"
_NO = r"|0(?:[.,]0*)?|n|not?(?:[ _].*)?|f|false|none|regular|active|null|na|n/a|-|nein|non|falsch|faux|否"


def _one_row_per_time(table: Table, candidates: list[int]) -> int | None:
    """Choose a column of names that each have one row at most of the table's times."""
    if (time := next((at for at in range(table.width) if table.kind(at) == "date"), None)) is None:
        return None
    (times,), distinct = table.codes([time])
    for at in (at for at in candidates if table.kind(at) == "text" and len(distinct) < len(table)):
        (codes,), ids = table.codes([at])
        if 2 * len(table) > len(ids) * len(distinct) and pd.Index(times * len(ids) + codes).is_unique:
            return at
    return None


_PRODUCT_NAMES = (
    *(*names.ITEM, "* sku", "item number", "item nbr", "part number", "material"),
    *("artikelnummer", "artikelnr", "artikel", "description"),
)
PRODUCT = Role("product id", _PRODUCT_NAMES, "id", False, _one_row_per_time, option="--product-column")


def product_ids(columns: Columns) -> pd.Index:
    """Return each row's product. Where several columns name it, such as store and item, they are joined."""
    parts = [pd.Index(columns.table.text(at)) for at in columns.positions.get(PRODUCT.name, [])]
    first, *others = parts or [pd.Index(np.full(len(columns.table), ""))]
    return (first.str.cat(others, sep=" / ") if others else first).str.replace("\N{NO-BREAK SPACE}", " ")


def marks(columns: Columns, pattern: str) -> dict[int, np.ndarray]:
    """Return the rows that each spare column with such a name marks: by 1, "yes", a date or the like."""
    table = columns.table
    found: dict[int, np.ndarray] = {}
    for at in columns.rest:
        if re.fullmatch(pattern, " ".join(names.words(table.names[at]))):
            is_count = table.kind(at) == "number" and (table.numbers(at, missing=True) > 1).any()
            if not is_count:
                found[at] = ~_matches(table, at, f"^(?:{_NO})$")
    return found


def cancellations(columns: Columns) -> dict[int, np.ndarray]:
    """Return the cancelled rows by each spare column that tells them: a flag, or a status."""
    table = columns.table
    statuses = (at for at in columns.rest if re.search("(?i)status|state$|状态", table.names[at]))
    found = {at: rows for at in statuses if (rows := _matches(table, at, _CANCELLED)).any()}
    return found | marks(columns, _CANCELLED_FLAG)


def counted_rows(columns: Columns, amounts: np.ndarray, cancelled: dict[int, np.ndarray]) -> np.ndarray:
    """Mark the rows that are neither cancelled, nor a bulk order that was credited in full, or its credit."""
    table, is_void = columns.table, np.zeros(len(amounts), bool)
    for at, rows in cancelled.items():
        if (amounts[rows] >= 0).any():  # Otherwise they take back unmarked rows, as returns do.
            table.note(f"left out {count(int(rows.sum()), 'cancelled row')}, as {table.names[at]!r} says.")
            is_void |= rows
    if is_void.all():
        raise table.error("every row is cancelled.")
    if (amounts < 0).any():
        kept, ids = pd.Series(np.where(is_void, 0, amounts)), product_ids(columns).factorize()[0]
        sizes = kept.abs()
        is_largest = sizes == sizes.groupby(ids).transform("max")
        second = sizes.where(~is_largest & (sizes > 0)).groupby(ids).transform("max")
        is_credited = (kept * is_largest).groupby(ids).transform("sum") == 0
        is_undone = (is_largest & (sizes > _BULK_RATIO * second) & is_credited).to_numpy()
        if is_undone.any():
            lines = examples(table.lines[is_undone].tolist(), 6)
            table.note(f"left out bulk orders and the credits that cancel them, on lines {lines}.")
        is_void |= is_undone
    return ~is_void


def _matches(table: Table, column: int, pattern: str) -> np.ndarray:
    codes, cells = pd.factorize(table.text(column))
    return np.array([bool(re.search(pattern, cell.lower())) for cell in cells], bool)[codes]
