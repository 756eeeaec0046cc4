"""Demand as a distribution for each day of a cycle, and as a curve over prices."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from hoplearn.core.errors import InputError
from hoplearn.core.streams import random_uniform
from hoplearn.envs.histories import History
from hoplearn.envs.kernels import lean_kernel

# Working weeks of five, six and seven days, and the months of a year.
_USUAL_CYCLES = (5, 6, 7, 12)
_FEWEST_CYCLES = 8
_N_PRICES = 12
_PRICES = ("price", "unit price", "selling price", "fare", "rate")
_SALES = ("sales", "units sold", "sold", "units", "quantity", "qty", "demand", "bookings", "volume")


@lean_kernel
def draw_demand(data: np.ndarray, first: int, count: int, rng: np.ndarray) -> int:
    """Draw from cumulative chances at ``data[first:][:count]``, with one number whatever they are."""
    chance, drawn = random_uniform(rng), 0
    while count > 1:
        half = count // 2
        drawn += half * (data[first + drawn + half - 1] <= chance)
        count -= half
    return drawn


def cycle_days(history: History, season: int, earlier: History) -> np.ndarray:
    """Return each period's day of a cycle that begins with ``earlier``.

    Weeks and years follow the calendar, so that a date without a row does not shift the days after it.
    """
    first = 0
    if history.dates is not None and earlier.dates is not None:
        dates, known = pd.DatetimeIndex(history.dates), pd.DatetimeIndex(earlier.dates)
        gap = pd.Timedelta(np.median(np.diff(earlier.dates)))
        for field, length, gaps in (("day_of_week", 7, range(1, 7)), ("month", 12, range(28, 32))):
            start = getattr(known[0], field)
            met = np.unique((getattr(known, field) - start) % length)
            if gap.round("D").days in gaps and len(met) == season:
                return np.searchsorted(met, (getattr(dates, field) - start) % length, "right") - 1
        first = round((dates[0] - known[0]) / gap)
    return (first + np.arange(len(history.values))) % season


def find_season(history: History) -> int:
    """Return the length of a clear cycle in demand, by analysis of variance, or 1."""
    demands, best, surest = history.values, 1, 1e-4
    for length in (length for length in _USUAL_CYCLES if len(demands) >= _FEWEST_CYCLES * length):
        days = cycle_days(history, length, history)
        within = np.var(demands - (np.bincount(days, demands) / np.bincount(days))[days])
        ratio = (np.var(demands) - within) / (length - 1) / max(within / (len(demands) - length), 1e-300)
        if (chance := special.fdtrc(length - 1, len(demands) - length, ratio)) < surest:
            best, surest = length, chance
    return best


def demand_chances(demands: np.ndarray, days: np.ndarray) -> np.ndarray:
    """Return days x whole demands: how often each occurred. A fraction is shared out, keeping the mean."""
    lower = np.floor(demands + 1e-9).astype(int)
    fraction = np.maximum(demands - lower, 0).round(9)
    counts = np.zeros((days.max() + 1, lower.max() + 2))
    np.add.at(counts, (days, lower), 1 - fraction)
    np.add.at(counts, (days, lower + 1), fraction)
    return counts / counts.sum(axis=1, keepdims=True)


def demand_curve(data: Any, curve: Any, prices: Any, **options: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the prices on offer, rising, and the mean sales a period at each."""
    if data is not None and curve is not None:
        raise InputError("Give either a table of price and sales (data) or a curve, not both.")
    if data is not None:
        known, mean_at = _fit(data, **options)
        decimals = max(2, 1 - math.floor(math.log10(known[0])))  # Cents, or two digits of a smaller price.
        usual = (
            known if len(known) <= _N_PRICES else np.linspace(known[0], known[-1], _N_PRICES).round(decimals)
        )
    elif callable(curve):
        if prices is None:
            raise InputError("A curve that is a function needs the prices to choose from.")
        usual, mean_at = prices, np.vectorize(curve, otypes=[float])
    elif isinstance(curve, Mapping | pd.Series) and len(curve):
        points = pd.Series(curve, dtype=float).sort_index()
        usual = points.index.to_numpy(float)

        def mean_at(prices: np.ndarray) -> np.ndarray:
            return np.interp(prices, usual, points.to_numpy(), left=np.nan, right=np.nan)
    else:
        raise InputError("curve must be a function of the price, or a dict from prices to mean sales.")
    offered = np.unique(np.asarray(usual if prices is None else prices, dtype=float))
    if len(offered) == 0 or not (np.isfinite(offered) & (offered > 0)).all():
        raise InputError(f"Prices must be finite and above zero, not {offered.tolist()}.")
    means = mean_at(offered)
    if (wrong := ~(np.isfinite(means) & (means >= 0))).any():
        raise InputError(
            f"The demand at price {offered[wrong][0]:g} is {means[wrong][0]:g}. The curve must cover every "
            "price, with a finite demand that is not negative."
        )
    return offered, means


def _fit(
    source: Any, price_column: Any = None, column: Any = None, **options: Any
) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]:
    """Fit exponential, constant-elasticity and straight-line demand to Poisson sales; keep the likeliest."""
    from sklearn.linear_model import PoissonRegressor

    from hoplearn.io.tables import read_table

    table = read_table(source, expect=[*_PRICES, *_SALES], **options)
    given = {"price": price_column, "sales": column}
    at = table.locate({"price": _PRICES, "sales": _SALES}, given=given, by_position=not table.has_header)
    prices, sales = table.numbers(at["price"]), table.numbers(at["sales"])
    for name, values, wrong in (("price", prices, ~(prices > 0)), ("sales figure", sales, ~(sales >= 0))):
        if (wrong := wrong | np.isinf(values)).any():
            bound = "above zero" if name == "price" else "not negative"
            row = int(wrong.argmax())
            raise table.error(
                f"The {name} {values[row]:g} must be finite and {bound}. Correct or remove it.", row
            )
    if np.ptp(prices) == 0 or not sales.any():
        raise table.error("A demand curve needs some sales, and at least two different prices.")

    def log_linear(transform: Callable[..., np.ndarray]) -> Callable[[np.ndarray], np.ndarray]:
        centre, spread = transform(prices).mean(), transform(prices).std()
        model = PoissonRegressor(alpha=1e-9, solver="newton-cholesky")
        model.fit((transform(prices)[:, None] - centre) / spread, sales)
        return lambda at: model.predict((transform(at)[:, None] - centre) / spread)

    line = np.polynomial.Polynomial.fit(prices, sales, 1)
    curves = [log_linear(np.asarray), log_linear(np.log), lambda at: np.maximum(line(at), 0)]
    best = max(curves, key=lambda mean_at: np.sum(special.xlogy(sales, mean_at(prices)) - mean_at(prices)))
    known = np.unique(prices)
    if np.diff(best(known[[0, -1]]))[0] > 0:
        raise table.error(
            "Sales rise with the price here, so this table does not show how buyers answer a price: prices "
            "may have been raised when demand was high. Use comparable periods, or give a curve."
        )
    return known, best
