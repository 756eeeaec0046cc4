"""Past prices and sales, from a row per period or from invoice lines."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Unpack

import numpy as np
import pandas as pd

from hoplearn.apps.pricing import hidden
from hoplearn.core.wording import count, examples
from hoplearn.envs.invoices import PRODUCT, cancellations, counted_rows, marks, product_ids
from hoplearn.envs.periods import NEEDS_DATES, find_periods
from hoplearn.envs.slips import check_amounts, check_prices
from hoplearn.graph.names import words
from hoplearn.io.options import ReadOptions
from hoplearn.io.roles import TIME
from hoplearn.io.schema import Columns, Names, Role, expected_names, find_columns, first, note_unused
from hoplearn.io.tables import Column, Table, TableSource, read_table

#: With more different prices than this, neighbouring ones are pooled, and only this many are offered.
MAX_PRICES = 20
_MAX_GROUPS = 400
_SOLD = ("units sold", "sold", "units", "quantity", "qty", "* quantity", "demand", "bookings", "volume")
_ASKED = (
    "unit price",
    "selling price",
    "fare",
    "rate",
    "lineitem price",
    "item price",
    "einzelpreis",
    "preis",
)
_TOTALS = {"revenue", "turnover", "total", "subtotal"}
_PRICE = Role("price", _ASKED, "number", option="--price-column")
_UNITS = Role("units_sold", (*_SOLD, "menge", "sales"), "number", option="--column")
_STOCK_LEFT = Role("stock left", ("closing stock", "ending stock", "ending inventory"), "number", False, None)
_FLAGS = {
    "is_out": r"(?:is |was )?(?:sold ?out|stock ?out|out of stock|oos)(?: flag)?",
    "is_promoted": r"(?:is |on ?)?(?:promo|promotion|promoted|advertised)(?: flag)?",
}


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
    given = {"price": price_column, _UNITS.name: column, "time": time, PRODUCT.name: product_column}
    table = read_table(source, expected_names(schema, given, remembered), **options)
    if not table.has_header:
        schema[:2] = replace(_PRICE, choose=first), replace(_UNITS, choose=first)
    columns = find_columns(table, [*schema, _STOCK_LEFT], given, remembered, uses_rest=True)
    cancelled, flags = cancellations(columns), {name: marks(columns, usual) for name, usual in _FLAGS.items()}
    note_unused(table, sorted({*columns.rest}.difference(cancelled, *flags.values())))
    times = table.times(columns["time"], local=True) if "time" in columns else None
    is_dated = isinstance(times, pd.DatetimeIndex)
    prices, units = table.numbers(columns["price"], missing=is_dated), table.numbers(columns[_UNITS.name])
    prices = _per_unit(table, table.names[columns["price"]], prices, units)
    rows = pd.DataFrame({"price": prices, "units": units, "row": np.arange(len(table))})
    rows = rows.assign(**{name: np.any([*found.values()], axis=0) for name, found in flags.items()})
    if _STOCK_LEFT.name in columns:
        rows["is_out"] |= table.numbers(columns[_STOCK_LEFT.name], missing=True) <= 0
    is_counted, is_chosen = counted_rows(columns, units, cancelled), _rows_of(columns, product)
    if isinstance(times, pd.DatetimeIndex):
        # A gap may come from a high price, so it shows a closed shop only beside the quietest day.
        daily = (rows["units"] * is_counted).groupby(times.normalize()).sum().loc[lambda totals: totals > 0]
        at_quietest = units * (daily.min() / daily.mean())
        name, _, rows["period"] = find_periods(times, at_quietest, period, is_counted)
        periods = _by_period(table, rows[is_chosen & (rows["period"] >= 0)], name)
    elif period is None:
        note_unused(table, columns.positions.get("time", []))
        periods = rows[is_chosen & is_counted].sort_values(["price", "units", "is_out"])
    else:
        raise table.error(NEEDS_DATES)
    periods = _ordinary(table, periods)
    sales = Sales(periods["price"].to_numpy(), periods["units"].to_numpy(), is_dated)
    _check(table.take(periods["row"].to_numpy(int)), sales, keep_wild)
    return _with_unmet_demand(table, sales, periods["is_out"].to_numpy()), columns.names()


def _per_unit(table: Table, name: str, prices: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Divide a column of totals by the units. Its name shows it, or that this leaves far fewer prices."""
    each = np.abs(prices / np.where(units == 0, 1, units))
    sold, title = (prices > 0) & (units > 0), {*words(name)}
    n_written, n_divided = (len(np.unique(np.log(one[sold]).round(9))) for one in (prices, each))
    is_named_total = title & _TOTALS and not title & {"per", "unit"}
    if not (is_named_total or n_written >= 2 * n_divided > 2):
        return prices
    table.note(f"{name!r} holds each row's total, so the price is that divided by the units sold.")
    return each.round(9)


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
    periods[[*_FLAGS]] = by_period[[*_FLAGS]].any()
    return _with_gaps_filled(table, periods, name)


def _with_gaps_filled(table: Table, periods: pd.DataFrame, name: str) -> pd.DataFrame:
    """Add the periods without sales, but not those that had no stock, or a price that is not known."""
    if not (gaps := np.diff(periods.index) - 1).any():
        return periods
    groups = Sales(periods["price"].to_numpy(), periods["units"].to_numpy(), True).groups()[1]
    _, firsts, prices = np.unique(2 * groups + periods["is_promoted"], return_index=True, return_inverse=True)
    is_unknown = hidden.is_too_long(gaps, prices) | periods["is_out"].to_numpy()[:-1]
    if n_unknown := gaps[is_unknown].sum():
        table.note(f"left out {count(n_unknown, name)} in gaps too long for their prices, or without stock.")
    gaps[is_unknown] = 0
    sold = np.append(0, np.cumsum(gaps + 1))
    rows = firsts[hidden.prices_in_gaps(gaps, prices)]
    rows[sold], is_sale = np.arange(len(sold)), np.isin(np.arange(len(rows)), sold)
    filled = periods.iloc[rows]
    return filled.assign(units=filled["units"] * is_sale, is_out=filled["is_out"] & is_sale)


def _ordinary(table: Table, periods: pd.DataFrame) -> pd.DataFrame:
    """Leave out the periods with nothing to sell, and those whose sales a promotion has raised."""
    if (is_empty := periods["is_out"] & (periods["units"] == 0)).any():
        table.note(f"left out {count(int(is_empty.sum()), 'period')} without stock.")
    periods = periods[~is_empty]
    if not (n_promoted := int(periods["is_promoted"].sum())):
        return periods
    if periods.loc[~periods["is_promoted"], "price"].nunique() < 2:
        table.note("the price changed only with a promotion, so the demand at those prices assumes one.")
        return periods
    table.note(f"left out {count(n_promoted, 'period')} with a promotion. The plan is for periods without.")
    return periods[~periods["is_promoted"]]


def _with_unmet_demand(table: Table, sales: Sales, is_out: np.ndarray) -> Sales:
    """Estimate the demand of the periods that sold out. At a price that always did, nothing limits it."""
    if not is_out.any():
        return sales
    medians, groups = sales.groups()
    if (always := np.bincount(groups, ~is_out) == 0).any():
        prices = examples(medians[always].tolist())
        table.note(f"the demand is understated at the prices at which every period sold out: {prices}.")
    if not (is_out := is_out & ~always[groups]).any():
        return sales
    table.note(f"estimated the demand in {count(int(is_out.sum()), 'period')} that sold out.")
    return sales._replace(units=hidden.demands(sales.units, groups, is_out))


def _check(table: Table, sales: Sales, keep_wild: bool) -> None:
    """Refuse sales that give no demand curve. The table has a row for each period."""
    prices, units, _ = sales
    if (wrong := prices <= 0).any():
        raise table.error(f"The price {prices[wrong][0]:g} must be above 0. Correct it.", int(wrong.argmax()))
    if (wrong := units < 0).any():
        row = int(wrong.argmax())
        raise table.error(f"The sales figure {units[row]:g} is negative. Correct it.", row)
    if not units.any() or np.ptp(prices) == 0:
        raise table.error("A demand curve needs some sales, and at least two different prices.")
    check_prices(table, prices, keep_wild)
    check_amounts(table, "the sales figure", units, np.arange(len(table)), keep_wild)
