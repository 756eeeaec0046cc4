"""Demand: the distribution of a period's sales at each price on offer, as given or fitted to past sales."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from hoplearn.apps.pricing.fitting import Curves, fit_curves
from hoplearn.apps.pricing.sales import MAX_PRICES, Sales
from hoplearn.core.errors import InputError
from hoplearn.core.notes import note

# Another price is offered only if it earns this share more in some case.
_MAX_LOSS = 0.0005


@dataclass(frozen=True)
class Demand:
    """Rising prices, with the mean of a period's sales at each, and their variance over that mean.

    A fitted demand also has the past `sales`, and the bootstrap `draws` whose average it is.
    """

    prices: np.ndarray
    means: np.ndarray
    dispersions: np.ndarray
    sales: Sales | None = None
    draws: Curves | None = None


def given_demand(curve: Callable[[float], float] | Mapping | pd.Series, prices: ArrayLike | None) -> Demand:
    """Return Poisson demand around a function of the price, or around lines between a dict's points."""
    if callable(curve):
        if prices is None:
            raise InputError("A curve that is a function needs the prices to choose from.")
        means = np.vectorize(curve, otypes=[float])(offered := _checked(prices))
    elif isinstance(curve, Mapping | pd.Series) and len(curve):
        points = pd.Series(curve, dtype=float).sort_index()
        offered = _checked(points.index if prices is None else prices)
        means = np.interp(offered, points.index.to_numpy(float), points, left=np.nan, right=np.nan)
    else:
        raise InputError("curve must be a function of the price, or a dict from prices to mean sales.")
    if (wrong := ~(np.isfinite(means) & (means >= 0))).any():
        raise InputError(
            f"The demand at price {offered[wrong][0]:g} is {means[wrong][0]:g}. The curve must cover "
            "every price, with a finite demand that is not negative."
        )
    return Demand(offered, means, np.ones(len(means)))


def fitted_demand(sales: Sales, prices: ArrayLike | None) -> Demand:
    """Return the demand that past sales show, by default at prices that were asked then."""
    curves = fit_curves(sales)
    offered = _useful_prices(curves) if prices is None else _checked(prices)
    low, high = sales.prices.min(), sales.prices.max()
    if offered[0] < low or offered[-1] > high:
        note(
            f"Past prices were from {low:g} to {high:g}. The demand at prices outside that range is a guess."
        )
    dispersions = np.array([np.interp(offered, curves.prices, row) for row in curves.dispersions])
    draws = Curves(offered, _means_at(offered, curves), dispersions)
    return Demand(offered, draws.means.mean(axis=0), np.median(dispersions, axis=0), sales, draws)


def sales_chances(means: np.ndarray, dispersions: np.ndarray, stock: int) -> np.ndarray:
    """Return, along a new last axis, the chance of a demand of 0, 1 and so on. The last is that or more.

    Demand is binomial, Poisson or negative binomial, as its dispersion is below 1, 1 or above. These form
    the Katz family, in which P(k + 1) / P(k) = (mean + k * (dispersion - 1)) / (dispersion * (k + 1)).

    Examples
    --------
    >>> sales_chances(np.array([1.0, 1.0]), np.array([0.5, 2.0]), stock=3).round(3).tolist()
    [[0.25, 0.5, 0.25, 0.0], [0.5, 0.25, 0.125, 0.125]]
    """
    mean, dispersion = means[..., None], dispersions[..., None]
    trials = np.floor(mean / np.maximum(1 - dispersion, 1e-12) - 1e-9) + 1  # A binomial has a whole number.
    dispersion = np.where(dispersion < 1, 1 - mean / np.maximum(trials, 1), dispersion).clip(1e-6)
    largest = min(stock, int(np.max(mean + 8 * np.sqrt(mean * dispersion) + 12 * np.maximum(dispersion, 1))))
    counts = np.arange(largest - 1)
    with np.errstate(divide="ignore"):
        steps = np.log(np.maximum(mean + counts * (dispersion - 1), 0) / (dispersion * (counts + 1)))
    log_zero = -mean / special.exprel(np.log(dispersion))
    chances = np.exp(np.concatenate([log_zero, steps], axis=-1).cumsum(axis=-1))
    return np.concatenate([chances, np.maximum(1 - chances.sum(axis=-1, keepdims=True), 0)], axis=-1)


def _checked(prices: ArrayLike) -> np.ndarray:
    offered = np.unique(np.asarray(prices, dtype=float))
    if len(offered) == 0 or not (np.isfinite(offered) & (offered > 0)).all():
        raise InputError(f"Prices must be finite and above zero, not {offered.tolist()}.")
    return offered


def _useful_prices(curves: Curves) -> np.ndarray:
    """Of many prices, return the two ends and those that earn most, such as the last one before a cliff.

    What a price earns depends on the stock, and on what a unit would earn later. Each new price is
    the best one for the case that those before it serve worst.
    """
    prices, means = curves.prices, curves.means.mean(axis=0)
    if len(prices) <= MAX_PRICES:
        return prices
    stocks = np.geomspace(1, 10 * means.max() + 1, 8)[:, None, None]
    earnings = (prices - np.linspace(0, prices[-1], 100)[:, None]) * -np.expm1(-means / stocks)
    earnings = (earnings / earnings.max(axis=(1, 2), keepdims=True)).reshape(-1, len(prices))
    chosen = [0, len(prices) - 1]
    for _ in range(MAX_PRICES - 2):
        losses = earnings.max(axis=1) - earnings[:, chosen].max(axis=1)
        if losses.max() > _MAX_LOSS:
            chosen.append(earnings[losses.argmax()].argmax())
    return np.unique(prices[chosen])


def _means_at(prices: np.ndarray, curves: Curves) -> np.ndarray:
    """Return each draw's mean sales at any prices.

    Between two prices that were asked, a draw may fall early or late. Outside them, it goes on at up
    to twice its overall slope. Both happen on the square root of sales, where usual curves are straighter.
    """
    known, roots = curves.prices, np.sqrt(curves.means)
    chance = np.random.default_rng(0).random((len(roots), 1))
    inside = prices.clip(known[0], known[-1])
    left = np.searchsorted(known, inside, side="right").clip(1, len(known) - 1) - 1
    way = (inside - known[left]) / np.diff(known)[left]
    way = np.where(way % 1 > 0, special.betaincinv(way, 1 - way, chance), way)
    between = (1 - way) * roots[:, left] + way * roots[:, left + 1]
    unit_elastic = roots.mean() / known.mean() / 2
    slope = np.maximum((roots[:, :1] - roots[:, -1:]) / np.ptp(known), unit_elastic)
    return np.maximum(between - 2 * chance * slope * (prices - inside), 0) ** 2
