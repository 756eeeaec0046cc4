"""Each product's costs and limits: from an option, from a column, or by default."""

import math
import re
import statistics
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hoplearn.core.errors import InputError, check_count, check_number
from hoplearn.core.notes import note
from hoplearn.core.wording import count, examples
from hoplearn.envs.invoices import product_ids
from hoplearn.envs.periods import DAYS_PER_PERIOD
from hoplearn.io.schema import Columns, Role

#: One number for all products, or one for each product's id. None if it is not stated.
Cost = float | Mapping[str, float] | None

_DEFAULTS = {"holding_cost": 1.0, "shortage_cost": 10.0, "order_cost": 20.0, "lead_time": 1}
# A column "unit" or "capacity" more often describes the product itself.
_NAMES = {
    "holding_cost": ("holding cost", "carrying cost", "storage cost"),
    "shortage_cost": ("shortage cost", "stockout cost"),
    "order_cost": ("order cost", "ordering cost", "setup cost"),
    "lead_time": ("lead time", "lead time days", "lead time weeks", "lead days", "supplier lead time"),
    "capacity": ("max stock", "maximum stock", "shelf capacity"),
    "unit": ("case size", "case pack", "units per case", "order multiple"),
}
COLUMNS = {name: Role(first, tuple(rest), "number", False, None) for name, (first, *rest) in _NAMES.items()}


class Terms(NamedTuple):
    """The user's costs and limits. `capacity` is infinite, and `unit` 0, where orders may have any size."""

    holding_cost: float
    shortage_cost: float
    order_cost: float
    lead_time: int
    backorders: bool
    capacity: float
    unit: float

    @property
    def is_exact(self) -> bool:
        """Whether the position settles the best order. With lost sales, the times of arrivals matter too."""
        return self.backorders or self.lead_time <= 1

    def for_sales(self, demands: np.ndarray) -> "Terms":
        """Return the terms of a product with these sales. What sells in whole numbers is ordered in them."""
        return self._replace(unit=self.unit or float(not (demands % 1).any()))


def costs_in(columns: Columns, period: str | None) -> dict[str, dict[str, float]]:
    """Return the costs and limits in a table's columns. Empty cells state nothing."""
    table, costs = columns.table, {}
    for name, at in ((name, columns[role.name]) for name, role in COLUMNS.items() if role.name in columns):
        values = pd.Series(table.numbers(at, missing=True), product_ids(columns)).dropna()
        if name == "lead_time":
            unit = re.search("day|week|month", table.names[at].lower())
            ratio = DAYS_PER_PERIOD[unit[0]] / DAYS_PER_PERIOD[period] if unit and period else 1
            values = np.ceil((values * ratio).round(1)).astype(int)
        if (values.groupby(level=0).nunique() > 1).any():  # Such as each day's cost, or each delivery's time.
            table.note(f"the column {table.names[at]!r} is not used, as one product has several values.")
        elif len(values):
            costs[name] = values.to_dict()
    return costs


def by_product(cost: Cost, products: Sequence[str]) -> dict[str, float]:
    """Return a cost for each product's id, as far as it is stated."""
    if isinstance(cost, Mapping):
        return {str(product): value for product, value in cost.items()}
    return {} if cost is None else dict.fromkeys(products, cost)


def settled(stated: Mapping[str, Cost], products: Sequence[str]) -> dict[str, Any]:
    """Check the stated costs, and add the defaults. What all products share becomes one number."""
    costs: dict[str, Any] = dict.fromkeys(COLUMNS) | _DEFAULTS
    for name, cost in stated.items():
        if isinstance(cost, Mapping):
            by_id = by_product(cost, products)
            missing = [product for product in products if product not in by_id]
            if len(missing) == len(products):
                raise InputError(f"{name} is given for none of the products, which are {examples(products)}.")
            for product in by_id.keys() & {*products}:
                _check(name, by_id[product], f" of {product!r}" * bool(product))
            if missing:
                what = f"{count(len(missing), 'product')} without a {COLUMNS[name].name}"
                note(f"For {what}, {_stand_in(name, by_id) or 'none'} is assumed: {examples(missing)}.")
            is_shared = len({*by_id.values()}) == 1 and not missing
            costs[name] = next(iter(by_id.values())) if is_shared else by_id
        elif cost is not None:
            _check(name, cost)
            costs[name] = cost
    return costs


def terms_of(costs: Mapping[str, Any], product: str) -> Terms:
    """Return one product's terms, from `settled` costs and ``backorders``."""
    own = {name: costs[name] for name in COLUMNS}
    for name, by_id in own.items():
        if isinstance(by_id, Mapping):
            own[name] = by_id[product] if product in by_id else _stand_in(name, by_id)
    holding, shortage, ordering, lead_time, capacity, unit = own.values()
    if unit:
        check_number("unit" + f" of {product!r}" * bool(product), unit, at_most=capacity)
    limits = int(lead_time), bool(costs["backorders"]), float(capacity or math.inf), float(unit or 0)
    return Terms(float(holding), float(shortage), float(ordering), *limits)


def _stand_in(name: str, by_id: Mapping[str, float]) -> float | None:
    """A product that is not listed has the median cost and lead time, and no limits."""
    return statistics.median_low(by_id.values()) if name in _DEFAULTS else None


def _check(name: str, value: Any, whose: str = "") -> None:
    if name == "lead_time":
        check_count(name + whose, value, at_least=0, at_most=365)
    elif name in _DEFAULTS:
        check_number(name + whose, value, at_least=0)
    else:
        check_number(name + whose, value, above=0)
