"""Past prices and sales, from a row per period or from invoice lines."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Unpack

import numpy as np
import pandas as pd

from hoplearn.core.wording import count, examples
from hoplearn.envs.periods import PRODUCT, find_periods, product_ids
from hoplearn.envs.slips import check_amounts, check_prices
from hoplearn.io.options import ReadOptions
from hoplearn.io.roles import TIME
from hoplearn.io.schema import Columns, Names, Role, expected_names, find_columns, first, note_unused
from hoplearn.io.tables import Column, Table, TableSource, read_table

#: With more different prices than this, neighbouring ones are pooled, and only this many are offered.
MAX_PRICES = 20
_MAX_GROUPS = 400
# A gap in sales is left out if chance would explain it in fewer than this share of all files.
_MAX_CHANCE = 0.05
_SOLD = ("units sold", "sold", "units", "quantity", "qty", "* quantity", "demand", "bookings", "volume")
_PRICE = Role("price", ("unit price", "selling price", "fare", "rate"), "number", option="--price-column")
_UNITS = Role("units_sold", (*_SOLD, "sales"), "number", option="--column")


class Sales(NamedTuple):
    """The price asked and the units sold in each period, and whether the periods are in order of time."""

    prices: np.ndarray
    units: np.ndarray
    is_dated: bool

    @staticmethod
    def saved_as(curve: object) -> "Sales | None":
        """Return the sales that a model file holds in the place of a curve, or None for a real curve."""
        return Sales(**curve) if isinstance(curve, dict) and set(curve) == set(Sales._fields) else None

    def groups(self) -> tuple[np.ndarray, np.ndarray]:
        """Pool similar prices if there are many. Return each group's median, and each period's group."""
        lowest = np.unique(self.prices)
        if len(lowest) > MAX_PRICES:
            size = np.clip(3 * math.isqrt(len(self.prices)), MAX_PRICES, _MAX_GROUPS)
            lowest = np.unique(np.quantile(self.prices, np.arange(size) / size, method="lower"))
        groups = np.searchsorted(lowest, self.prices, side="right") - 1
        return pd.Series(self.prices).groupby(groups).quantile(interpolation="lower").to_numpy(), groups


def read_sales(
    source: TableSource,
    price_column: Column | None = None,
    column: Column | None = None,
    time: Column | None = None,
    product_column: Column | Sequence[Column] | None = None,
    product: object = None,
    period: str | None = None,
    remembered: Names | None = None,
    keep_wild: bool = False,
    **options: Unpack[ReadOptions],
) -> tuple[Sales, Names]:
    """Return one product's sales per period, and the names of the columns that they came from."""
    schema = [_PRICE, _UNITS, TIME, PRODUCT]
    given = dict(
        zip((role.name for role in schema), (price_column, column, time, product_column), strict=True)
    )
    table = read_table(source, expected_names(schema, given, remembered), **options)
    if not table.has_header:
        schema[:2] = replace(_PRICE, choose=first), replace(_UNITS, choose=first)
    columns = find_columns(table, schema, given, remembered)
    times = table.times(columns["time"], local=True) if "time" in columns else None
    is_dated = isinstance(times, pd.DatetimeIndex)
    prices, units = table.numbers(columns["price"], missing=is_dated), table.numbers(columns[_UNITS.name])
    rows = pd.DataFrame({"price": prices, "units": units, "row": np.arange(len(table))})
    is_chosen = _rows_of(columns, product)
    if isinstance(times, pd.DatetimeIndex):
        # A gap may come from a high price, so it shows a closed shop only beside the quietest day.
        daily = rows["units"].groupby(times.normalize()).sum().loc[lambda totals: totals > 0]
        name, _, rows["period"] = find_periods(times, units * (daily.min() / daily.mean()), period)
        periods = _by_period(table, rows[is_chosen & (rows["period"] >= 0)], name)
    elif period is None:
        note_unused(table, columns.positions.get("time", []))
        periods = rows[is_chosen].sort_values(["price", "units"])
    else:
        raise table.error(
            "sales can be summed by period only with their dates. Name that column with --time."
        )
    sales = Sales(periods["price"].to_numpy(), periods["units"].to_numpy(), is_dated)
    _check(table.take(periods["row"].to_numpy(int)), sales, keep_wild)
    return sales, columns.names()


def _rows_of(columns: Columns, product: object) -> np.ndarray:
    """Mark the rows of the product that is to be priced."""
    ids, table = product_ids(columns), columns.table
    known = ids[ids != ""].value_counts().index
    if product is None and len(known) > 1:
        raise table.error(
            f"it has {count(len(known), 'product')}: {examples(known)}. Choose one with --product."
        )
    if product is not None and str(product) not in known:
        hint = f"It has {examples(known)}." if len(known) else "Name their column with --product-column."
        raise table.error(f"there is no product {product!r}. {hint}")
    return ids == (str(product) if product is not None else known[0] if len(known) else "")


def _by_period(table: Table, rows: pd.DataFrame, name: str) -> pd.DataFrame:
    """Sum dated rows, from the product's first period to its last. A period's price is its rows' median."""
    if n_free := np.count_nonzero(~(rows["price"] > 0) & (rows["units"] != 0)):
        table.note(f"left out {count(int(n_free), 'row')} without a price above 0.")
    rows = rows[rows["price"] > 0].sort_values(["period", "price", "units"])
    sold = rows[rows["units"] >= 0]
    n_added, n_repeated = sold.duplicated("period").sum(), sold.duplicated(["period", "price"]).sum()
    if 2 * n_repeated < n_added > len(sold) / 3:  # Such as several shops, or a test of two prices.
        table.note(f"the rows of one {name} have different prices, so each row counts as a period.")
        return rows.assign(units=rows["units"].clip(lower=0))
    if n_added:
        table.note(f"summed {count(len(rows), 'row')} by {name}. A {name}'s price is the median of its rows.")
    if len(sold) < len(rows):
        table.note(f"{count(len(rows) - len(sold), 'return')} lowered the sales of the same {name}.")
    by_period = sold.groupby("period")
    periods = sold[by_period.cumcount() == (by_period["row"].transform("size") - 1) // 2].set_index("period")
    periods["units"] = rows.groupby("period")["units"].sum().clip(lower=0)
    return _with_gaps_filled(table, periods, name)


def _with_gaps_filled(table: Table, periods: pd.DataFrame, name: str) -> pd.DataFrame:
    """Add the periods without sales, at the price before or after them.

    Where the price changed during a gap, the two prices share the gap as their usual gaps suggest.
    A far longer gap had some other price, or no stock, and is left out.
    """
    gaps, prices = np.diff(periods.index) - 1, periods["price"].to_numpy()
    if not gaps.any():
        return periods
    is_steady, codes = np.diff(prices) == 0, pd.factorize(prices)[0]
    totals, counts = (np.bincount(codes[1:], is_steady * part, codes.max() + 1) for part in (gaps, 1))
    usual = ((totals + gaps.mean()) / (counts + 1))[codes]
    before, both = usual[:-1], usual[:-1] + usual[1:]
    is_unknown = len(gaps) * (both / (1 + both)) ** gaps < _MAX_CHANCE
    if is_unknown.any():
        table.note(f"left out {count(gaps[is_unknown].sum(), name)} in gaps too long for their prices.")
    gaps[is_unknown] = 0
    earlier = np.diff(np.cumsum(gaps * before / both).round(), prepend=0).astype(int).clip(0, gaps)
    leading, trailing = np.append(0, gaps - earlier), np.append(earlier, 0)
    filled = periods.loc[periods.index.repeat(leading + 1 + trailing)]
    is_sale = filled.groupby("period").cumcount() == np.repeat(leading, leading + 1 + trailing)
    return filled.assign(units=filled["units"] * is_sale)


def _check(table: Table, sales: Sales, keep_wild: bool) -> None:
    """Refuse sales that give no demand curve. The table has a row for each period."""
    prices, units, _ = sales
    if (wrong := prices <= 0).any():
        raise table.error(f"The price {prices[wrong][0]:g} must be above 0. Correct it.", int(wrong.argmax()))
    if (wrong := units < 0).any():
        raise table.error(
            f"The sales figure {units[wrong][0]:g} is negative. Correct it.", int(wrong.argmax())
        )
    if not units.any() or np.ptp(prices) == 0:
        raise table.error("A demand curve needs some sales, and at least two different prices.")
    check_prices(table, prices, keep_wild)
    check_amounts(table, "the sales figure", units, np.arange(len(table)), keep_wild)
