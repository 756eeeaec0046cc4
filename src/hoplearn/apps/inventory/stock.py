"""Reading today's stock: each row's product, inventory position and day of the cycle."""

from typing import NamedTuple, Unpack

import numpy as np
import pandas as pd

from hoplearn.apps.inventory.demand import DemandModel, cycle_days
from hoplearn.apps.inventory.sales import Sales, amount_columns
from hoplearn.core.wording import count, examples
from hoplearn.envs.invoices import PRODUCT, product_ids
from hoplearn.graph.names import words
from hoplearn.io.options import ReadOptions
from hoplearn.io.schema import Columns, Role, first, only, read_columns
from hoplearn.io.tables import Table, TableSource

_ON_HAND = ("on hand", "* hand", "in stock", "current stock", "stock level", "inventory", "available", "库存")
_UNDER_WAY = {"ordered", "transit", "incoming", "inbound", "pending", "pipeline", "outstanding", "po", "在途"}
# Columns such as "safety stock", "stock value" and "last ordered" do not count today's units.
_NOT_TODAY = {
    *("safety", "min", "minimum", "max", "maximum", "reorder", "target"),
    *("value", "cost", "days", "weeks", "last"),
}


def _amounts_today(table: Table, candidates: list[int]) -> dict[int, set[str]]:
    names = {at: {*words(table.names[at])} for at in amount_columns(table, candidates)}
    return {at: name for at, name in names.items() if not name & _NOT_TODAY}


def _on_hand(table: Table, candidates: list[int]) -> int | None:
    """Choose the column with a name such as "closing stock", or else the only amount."""
    names = _amounts_today(table, candidates)
    return only(table, [at for at, name in names.items() if "stock" in name] or [*names])


def _under_way(table: Table, candidates: list[int]) -> int | None:
    """Choose the column with a name such as "qty on order" or "in transit"."""
    names = _amounts_today(table, candidates)
    return only(table, [at for at, name in names.items() if name & _UNDER_WAY or {"on", "order"} <= name])


def _unnamed_text(table: Table, candidates: list[int]) -> int | None:
    return only(table, [at for at in candidates if not table.has_header and table.kind(at) == "text"])


_ON_ORDER = Role(
    "amount on order", ("on order", "open orders"), "number", False, _under_way, "the header on_order"
)
_ROLES = (
    Role("day", (), "id", False, _unnamed_text, "the header day"),
    _ON_ORDER,
    Role("stock", _ON_HAND, "number", True, _on_hand, "the header on_hand"),
    Role("backorders", ("backordered", "backlog", "owed"), "number", False, None),
    Role("date", ("stock date", "as of", "today"), "time", False, None),
)


class Stock(NamedTuple):
    """A table, and for each row: its product among the history's (or -1), its day and its position."""

    table: Table
    products: np.ndarray
    days: np.ndarray
    positions: np.ndarray


def read_stock(
    source: TableSource, history: Sales, demand: DemandModel, backorders: bool, **options: Unpack[ReadOptions]
) -> Stock:
    """Return the stock of a history's products. A position is what is on hand and on order, less any owed."""
    known, remembered = history.products, {PRODUCT.name: history.columns.get(PRODUCT.name, ())}
    has_many = len(known) > 1
    product = Role(
        PRODUCT.name, PRODUCT.aliases, "id", has_many, first if has_many else None, "the header sku"
    )
    columns = read_columns(source, [product, *_ROLES], None, remembered, **options)
    table, ids = columns.table, product_ids(columns)
    positions = table.numbers(columns["stock"]).clip(-np.inf if backorders else 0)
    if table.names[columns["stock"]] == history.name and "date" in columns and ids.has_duplicates:
        raise table.error("this holds sales. Give a table of today's stock, and newer sales as --sales.")
    for role, sign in ((_ON_ORDER.name, 1), ("backorders", -1)):
        if role in columns:
            positions += sign * np.nan_to_num(table.numbers(columns[role], missing=True))
    is_only = not has_many and (not known[0] or PRODUCT.name not in columns)
    products = np.zeros(len(table), int) if is_only else pd.Index(known).get_indexer(ids)
    if len(table) and (products < 0).all():
        raise table.error(f"none of its products has sales. Those that have are {examples(known)}.")
    if has_many and (repeated := ids[ids.duplicated()].unique()).size and "day" not in columns:
        table.note(f"each row is taken as the whole stock, also for {examples(repeated)}.")
    if (unknown := ids[products < 0].unique()).size:
        table.note(f"no order for {count(len(unknown), 'product')} without any sales: {examples(unknown)}.")
    return Stock(table, products, _days_in(columns, demand, demand.days(history)[-1]), positions)


def _days_in(columns: Columns, demand: DemandModel, next_day: int) -> np.ndarray:
    """Return each row's day of the cycle: by its name, by its date, or else that after the last sales."""
    table, names = columns.table, pd.Index(demand.day_names())
    at = next((columns[role] for role in ("day", "date") if role in columns), None)
    if demand.season == 1 or at is None:
        if demand.season > 1:
            table.note(f"with no column of dates, today is {names[next_day]}, after the last sales.")
        return np.full(len(table), next_day)
    if table.kind(at) != "text" and demand.earlier.dates is not None:
        dates, rows = np.unique(table.dates(at, local=True).to_numpy(), return_inverse=True)
        each = (Sales(np.zeros(1), "", date[None], by_product=np.zeros((1, 1))) for date in dates)
        return np.concatenate([cycle_days(one, demand.season, demand.earlier) for one in each])[rows]
    spelled = [text if text[-1:].isdigit() else text[:3] for text in table.text(at)]
    days = names.str.lower().get_indexer(pd.Index(spelled).str.lower())
    if (days < 0).any():
        raise table.error(f"the day must be one of {', '.join(names)}.", int(days.argmin()))
    return days
