"""The sales of one product or many, per period: from invoice lines, or from one row per period."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self, Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from hoplearn.apps.inventory.costs import Cost, costs_in
from hoplearn.core.errors import InputError
from hoplearn.core.wording import count, examples, shown
from hoplearn.envs.histories import History, Quantity, history_columns, history_in, is_file, split_marks
from hoplearn.envs.invoices import PRODUCT, cancellations, counted_rows, product_ids
from hoplearn.envs.periods import NEEDS_DATES, find_periods
from hoplearn.envs.slips import check_amounts
from hoplearn.graph.names import words
from hoplearn.io.codes import note_near_twins
from hoplearn.io.kinds import check_sortable
from hoplearn.io.options import ReadOptions
from hoplearn.io.roles import find_cut
from hoplearn.io.schema import Columns, Names, Role, note_unused
from hoplearn.io.tables import Column, Table

_COUNT_WORDS = {"quantity", "qty", "units", "sold", "demand", "pieces", "pcs", "count", "num", "menge"}
_NO_AMOUNT = r"\b(?:price|id|code|invoice$|(?:invoice|order|po|receipt|transaction) (?:no|nr|number))\b"


def amount_columns(table: Table, columns: list[int]) -> list[int]:
    """Return the columns that may count units, unlike "unit price" and "order no"."""
    return [at for at in columns if not re.search(_NO_AMOUNT, " ".join(words(table.names[at])))]


def _count_of_units(table: Table, candidates: list[int]) -> int | None:
    """Choose the only amount, or the only one with a name such as "qty shipped" or "number of CDs"."""
    names = {at: words(table.names[at]) for at in amount_columns(table, candidates)}
    counts = [at for at, name in names.items() if _COUNT_WORDS & {*name} or name[:2] == ("number", "of")]
    return next((found[0] for found in ([*names], counts) if len(found) == 1), None)


# Beside a quantity, "sales" is money.
_NAMES = ("quantity", "qty", "units", "units sold", "* quantity", "* qty", "sales", "sold", "orders")
DEMAND = Quantity(
    "demand", Role("demand", _NAMES, "number", True, _count_of_units, "--column"), True, check_amounts
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Sales(History):
    """A history whose `values` are the totals of its products.

    Attributes
    ----------
    by_product
        Periods x products.
    products
        Their ids. Without a column of products there is one, with an empty id.
    period
        What the rows were summed by, if they have dates.
    costs
        Those that the file's columns state.
    """

    by_product: np.ndarray
    products: Sequence[str] = ("",)
    period: str | None = None
    costs: Mapping[str, Cost] = field(default_factory=dict)

    def __getitem__(self, periods: slice | np.ndarray) -> Self:
        return replace(super().__getitem__(periods), by_product=self.by_product[periods])

    def of(self, products: Sequence[str]) -> np.ndarray:
        """Return periods x some products. One that is not here sold nothing."""
        if len(products) == len(self.products) == 1 and "" in (*products, *self.products):
            return self.by_product
        at = pd.Index(self.products).get_indexer(pd.Index(products))
        return np.where(at < 0, 0, self.by_product[:, at])

    def only(self, product: object) -> Self:
        """Return the sales of one product or, with None, of all."""
        if product is None or list(self.products) == [""]:
            return self
        if str(product) not in self.products:
            raise InputError(
                f"There is no product {shown(product)}. The products are {examples(self.products)}."
            )
        sales = self.of([str(product)])
        return replace(self, values=sales[:, 0], by_product=sales, products=[str(product)])

    def learned_from(self, learned: Self) -> NDArray[np.bool_]:
        """Compare the totals of the products that both have, so that adding or dropping one hides nothing."""
        shared = sorted({*self.products} & {*learned.products})
        ours, theirs = (replace(one, values=one.of(shared or one.products).sum(1)) for one in (self, learned))
        return History.learned_from(ours, theirs)

    def followed_by(self, later: Self) -> Self:
        """Return the periods before a later history, and then all of that one."""
        if self.dates is not None and later.dates is not None:
            before = self[self.dates < later.dates[0]]
        else:
            before = self[: 0 if later.learned_from(self).any() else None]
        products = [*dict.fromkeys([*self.products, *later.products])]
        products = list(self.products) if len(products) == 2 and "" in products else products
        table = np.vstack([before.of(products), later.of(products)])
        dates = None if before.dates is None or later.dates is None else np.append(before.dates, later.dates)
        return replace(self, values=table.sum(1), by_product=table, products=products, dates=dates)

    def sold_in(self, other: Self) -> NDArray[np.bool_]:
        """Mark the products that another history has too."""
        return np.isin(self.products, other.products) | (len(self.products) == 1)

    def updated(self, newer: Self) -> Self:
        """Return this history with newer sales. Where both have a product on a date, the newer count."""
        whole = self.followed_by(newer)
        if whole.dates is None or self.dates is None or newer.dates is None:
            return whole
        old, new = (pd.DataFrame(one.of(whole.products), one.dates) for one in (self, newer))
        new = new.loc[:, whole.sold_in(newer)]
        if newer.dates[0] in old.index:  # An export may begin in the middle of a period.
            new.iloc[0] = np.maximum(new.iloc[0], old.loc[newer.dates[0], new.columns])
        table = new.combine_first(old)[old.columns].fillna(0)
        values = table.to_numpy()
        return replace(whole, values=values.sum(1), by_product=values, dates=table.index.to_numpy())

    def to_dict(self) -> dict[str, object]:
        """Return the history as a model file holds it, and as `read_sales` takes it."""
        small = self.by_product.astype(np.min_scalar_type(int(self.by_product.max())))
        table = small if small.shape[1] > 1 and np.array_equal(small, self.by_product) else self.by_product
        own = {"by_product": table, "products": list(self.products), "period": self.period}
        return super().to_dict() | own | {"columns": dict(self.columns)}


def read_sales(
    source: object,
    column: Column | None = None,
    time: Column | None = None,
    product_column: Column | Sequence[Column] | None = None,
    period: str | None = None,
    remembered: Names | None = None,
    split: Column | ArrayLike | None = None,
    keep_wild: bool = False,
    usual_period: str | None = None,
    cost_roles: Sequence[Role] = (),
    **options: Unpack[ReadOptions],
) -> Sales:
    """Return the sales in a file, a DataFrame or a sequence. See `hoplearn.envs.histories.read_history`."""
    if isinstance(source, dict) and {"values", "by_product"} <= source.keys():
        return Sales(**source | {"by_product": source["by_product"].astype(float)})
    given = {"demand": column, "time": time, PRODUCT.name: product_column}
    given["split"] = split if isinstance(split, str | int) else None
    columns = history_columns(
        source, DEMAND, given, remembered, PRODUCT, *cost_roles, uses_rest=True, **options
    )
    table, products = columns.table, product_ids(columns).unique()
    times = table.times(columns["time"], local=True) if "time" in columns else None
    if isinstance(times, pd.DatetimeIndex) or (times is not None and len(products) > 1):
        return _summed(columns, times, period or usual_period, split, keep_wild)
    if len(products) > 1 or period:
        raise table.error(NEEDS_DATES)
    note_unused(table, columns.rest)
    history, costs = history_in(columns, DEMAND, split, keep_wild, is_file(source)), costs_in(columns, None)
    return Sales(**vars(history), by_product=history.values[:, None], products=products.tolist(), costs=costs)


def _summed(
    columns: Columns, times: pd.Index, period: str | None, split: Column | ArrayLike | None, keep_wild: bool
) -> Sales:
    table, at = columns.table, columns["demand"]
    amounts, name = table.numbers(at), table.names[at] if table.has_header else DEMAND.name
    cancelled, (codes, ids) = cancellations(columns), product_ids(columns).factorize(sort=True)
    note_unused(table, [at for at in columns.rest if at not in cancelled])
    note_near_twins(ids, table.name)
    is_counted, products = counted_rows(columns, amounts, cancelled), ids.tolist()
    if isinstance(times, pd.DatetimeIndex):
        period, starts, positions = find_periods(times, amounts, period, is_counted)
        dates = starts.to_numpy()
    else:
        check_sortable(table, columns["time"], times)
        dates, positions = None, times.factorize(sort=True)[0]
    if len(products) > 1 and not products[0]:  # Postage, tips and the like.
        table.note(f"left out {count(int(np.sum(codes == 0)), 'row')} without a product.")
        codes, products = codes - 1, products[1:]
    rows = np.flatnonzero((positions >= 0) & (codes >= 0))
    if not len(rows):
        raise table.error(f"it covers no whole {period}. Give a longer history, or a shorter --period.")
    sums = np.zeros((positions.max() + 1 if dates is None else len(dates), len(products)))
    np.add.at(sums, (positions[rows], codes[rows]), amounts[rows])
    is_summed = len(products) > 1 or times.has_duplicates or positions[rows].max() + 1 < len(rows)
    if is_summed:
        summed = f"{count(len(rows), 'row')} of {count(len(products), 'product')}"
        table.note(f"summed {summed} by {period or 'period'}.")
    if n_returns := int(np.sum(amounts[rows] < 0)):
        table.note(f"{count(n_returns, 'return')} lowered the sales of the same period, but never below 0.")
    sums, largest = np.maximum(sums, 0).round(9), np.zeros(len(sums), int)
    by_size = rows[amounts[rows].argsort()]
    largest[positions[by_size]] = by_size
    # Among invoice lines, a bulk order is no slip.
    check_amounts(table, name, sums.sum(1), largest, keep_wild or is_summed)
    marks = split_marks(columns, split)
    cut = find_cut(None if marks is None else marks[rows], times[rows])
    first_test = None if cut is None else int(positions[rows[cut]])
    history = History(sums.sum(1), name, dates, columns.names(), first_test)
    return Sales(
        **vars(history), by_product=sums, products=products, period=period, costs=costs_in(columns, period)
    )
