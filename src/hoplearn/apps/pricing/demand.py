"""The demand curve: mean sales per period at each price, as given or fitted to a table."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import xlogy

from hoplearn.core.errors import InputError
from hoplearn.envs.slips import check_amounts, check_prices
from hoplearn.io.options import ReadOptions
from hoplearn.io.schema import Names, Role, expected_names, find_columns, first
from hoplearn.io.tables import Column, TableSource, read_table

_MAX_PRICES = 12
_SOLD = ("units sold", "sold", "units", "quantity", "qty", "demand", "bookings", "volume")
_PRICE = Role("price", ("unit price", "selling price", "fare", "rate"), "number", option="--price-column")
_SALES = Role("sales", _SOLD, "number", option="--column")


class DemandCurve(NamedTuple):
    """The mean sales at an array of prices, the prices to offer by default, and the table's columns."""

    mean_sales: Callable[[np.ndarray], np.ndarray]
    usual_prices: np.ndarray | None
    columns: Names = {}

    def at(self, prices: ArrayLike | None) -> tuple[np.ndarray, np.ndarray]:
        """Return the prices on offer, rising, and the mean sales at each."""
        if prices is None and self.usual_prices is None:
            raise InputError("A curve that is a function needs the prices to choose from.")
        offered = np.unique(np.asarray(self.usual_prices if prices is None else prices, dtype=float))
        if len(offered) == 0 or not (np.isfinite(offered) & (offered > 0)).all():
            raise InputError(f"Prices must be finite and above zero, not {offered.tolist()}.")
        means = self.mean_sales(offered)
        if (wrong := ~(np.isfinite(means) & (means >= 0))).any():
            raise InputError(
                f"The demand at price {offered[wrong][0]:g} is {means[wrong][0]:g}. The curve must cover "
                "every price, with a finite demand that is not negative."
            )
        if not means.any():
            raise InputError("Demand is zero at every price. There is nothing to sell.")
        return offered, means


def given_curve(curve: Any) -> DemandCurve:
    """Return a function of the price, or the straight lines between the points of a dict."""
    if callable(curve):
        return DemandCurve(np.vectorize(curve, otypes=[float]), None)
    if not isinstance(curve, Mapping | pd.Series) or not len(curve):
        raise InputError("curve must be a function of the price, or a dict from prices to mean sales.")
    points = pd.Series(curve, dtype=float).sort_index()
    prices = points.index.to_numpy(float)
    return DemandCurve(lambda at: np.interp(at, prices, points, left=np.nan, right=np.nan), prices)


def fitted_curve(
    source: TableSource,
    price_column: Column | None = None,
    column: Column | None = None,
    remembered: Names | None = None,
    keep_wild: bool = False,
    **options: Unpack[ReadOptions],
) -> DemandCurve:
    """Fit exponential, constant-elasticity and linear demand to Poisson sales, and keep the likeliest."""
    schema, given = [_PRICE, _SALES], {"price": price_column, "sales": column}
    table = read_table(source, expected_names(schema, given, remembered), **options)
    by_position = [replace(role, choose=first) for role in schema]
    columns = find_columns(table, schema if table.has_header else by_position, given, remembered)
    prices, sales = table.numbers(columns["price"]), table.numbers(columns["sales"])
    if (wrong := prices <= 0).any():
        raise table.error(f"The price {prices[wrong][0]:g} must be above 0. Correct it.", int(wrong.argmax()))
    if (wrong := sales < 0).any():
        raise table.error(
            f"The sales figure {sales[wrong][0]:g} is negative. Correct it.", int(wrong.argmax())
        )
    if np.ptp(prices) == 0 or not sales.any():
        raise table.error("A demand curve needs some sales, and at least two different prices.")
    check_prices(table, prices, keep_wild)
    check_amounts(table, "the sales figure", sales, np.arange(len(table)), keep_wild)
    line = np.polynomial.Polynomial.fit(prices, sales, 1)
    curves = [_poisson_regression(transform, prices, sales) for transform in (np.positive, np.log)]
    curves.append(lambda at: np.maximum(line(at), 0))
    best = max(curves, key=lambda curve: np.sum(xlogy(sales, curve(prices)) - curve(prices)))
    known = np.unique(prices)
    if np.diff(best(known[[0, -1]]))[0] > 0:
        raise table.error(
            "Sales rise with the price here, so this table does not show how buyers answer a price: prices "
            "may have been raised when demand was high. Use comparable periods, or give a curve."
        )
    if len(known) > _MAX_PRICES:
        decimals = max(2, 1 - math.floor(math.log10(known[0])))  # Cents, or two digits of a smaller price.
        known = np.linspace(known[0], known[-1], _MAX_PRICES).round(decimals)
    return DemandCurve(best, known, columns.names())


def _poisson_regression(
    transform: np.ufunc, prices: np.ndarray, sales: np.ndarray
) -> Callable[[np.ndarray], np.ndarray]:
    """Return the curve whose logarithm is linear in the transformed price."""
    from sklearn.linear_model import PoissonRegressor
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    model = make_pipeline(StandardScaler(), PoissonRegressor(alpha=1e-9, solver="newton-cholesky"))
    model.fit(transform(prices)[:, None], sales)
    return lambda at: model.predict(transform(at)[:, None])
