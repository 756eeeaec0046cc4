"""Forecasting demand: its cycle, its level as it drifts, and its distribution around the forecast."""

import calendar
import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special
from scipy.ndimage import uniform_filter1d

from hoplearn.apps.inventory.sales import Sales
from hoplearn.core.compiled import lean_kernel

# Working weeks of five, six and seven days, and the months of a year.
_USUAL_CYCLES = (5, 6, 7, 12)
_CYCLES_BY_PERIOD: dict[str | None, tuple[int, ...]] = {"week": (52,), "month": (4, 12), "hour": (24,)}
_MIN_CYCLES, _MAX_P_VALUE = 3, 0.005
# The smoothers among which a product's level is chosen: their half-lives in periods, and how far they
# extend a trend. Then their weights before any sale.
_DECAYS = np.exp2(-1 / np.array([np.inf, 96, 48, 24, 12, 6, 3, 1.5, 48, 24, 12, 6]))
_TRENDS = np.array([0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1.0])
_PRIOR = np.array([4, 3, 3, 2, 2, 1, 1, 1, 1, 1, 0.5, 0.5]) / 20
# The chance per period that another smoother becomes the right one.
_SWITCH = 0.001
# A period counts for at most this many times the highest sales before it, which fade by this factor.
_MAX_JUMP, _FADING = 2.5, 0.998
# A distribution comes from at least about this many past periods with a like forecast. All products'
# periods together count as `_POOLED_WEIGHT` of the product's own, and serve one that is new.
_MIN_ALIKE, _POOL_SIZE, _POOLED_WEIGHT, _MEMORY = 60, 600, 30, 730


class Scenarios(NamedTuple):
    """Days of the cycle x scenarios: demands, and their chances."""

    demands: np.ndarray
    chances: np.ndarray


@dataclass(frozen=True, eq=False)
class DemandModel:
    """Demand is a level, times a factor for the day of the cycle, times noise.

    The factors and the noise are fitted to the `earlier` periods. With `drift`, the level follows the sales.
    """

    earlier: Sales
    season: int
    drift: bool
    lead_times: Sequence[int]

    def days(self, history: Sales) -> np.ndarray:
        """Return the day of the cycle in each period of a history, and then that of the next period."""
        days = cycle_days(history, self.season, self.earlier)
        return np.append(days, (days[-1] + 1) % self.season)

    def day_names(self) -> list[str]:
        """Return the weekdays or months of the cycle, or else "day 1", "day 2" and so on."""
        if self.earlier.dates is not None:
            dates = pd.DatetimeIndex(self.earlier.dates)
            for field, words in ((dates.day_of_week, calendar.day_abbr), (dates.month, calendar.month_abbr)):
                found = np.unique([self.days(self.earlier)[:-1], field], axis=1)[1]
                if len(found) == len(set(found)) == self.season:
                    return [words[number] for number in found]
        return [f"day {day + 1}" for day in range(self.season)]

    def levels(self, history: Sales, lead_times: Sequence[int]) -> np.ndarray:
        """Return (periods + 1) x products: the level before each period, and 0 until the first sale.

        The history's products must begin with the earlier ones.
        """
        known = np.minimum(np.arange(len(history.products)), len(self.earlier.products))
        if not self.drift:
            return np.tile(np.append(self.earlier.by_product.mean(0), 0)[known], (len(history) + 1, 1))
        return _follow(_capped(history.by_product), self._factors[:, known], self.days(history), lead_times)

    def scenarios(self, product: int, level: float) -> Scenarios:
        """Return what a product may sell at a level: past demands with a like forecast, scaled to this one.

        Where most periods have sales, their size is scaled. Where few have, their frequency is.
        """
        product = min(product, len(self.earlier.products))
        demands, forecasts, weights = self._examples(product)
        means = level * self._factors[:, product, None]
        ratios = means / forecasts
        distances = abs(np.log(ratios))
        width = np.partition(distances, nth := min(_MIN_ALIKE, len(demands) - 1))[:, nth, None]
        weights = weights / (1 + np.square(np.square(distances / np.maximum(width, 0.25))))
        chances, total = weights[:, demands > 0], weights.sum(1, keepdims=True)
        share = chances.sum(1, keepdims=True) / total
        sizes, chances = demands[demands > 0] * ratios[:, demands > 0] ** share, chances / total / share
        mean_size = np.sum(sizes * chances, 1, keepdims=True)
        frequency = np.minimum(share**share * (means / mean_size) ** (1 - share), 1)
        sizes *= means / (frequency * mean_size)
        return Scenarios(np.hstack([0 * share, sizes]), np.hstack([1 - frequency, frequency * chances]))

    @functools.cached_property
    def earlier_levels(self) -> np.ndarray:
        """The `levels` of the earlier periods."""
        return self.levels(self.earlier, self.lead_times)

    @functools.cached_property
    def _factors(self) -> np.ndarray:
        """Days of the cycle x products, and a last column for any new product."""
        return _cycle_factors(_capped(self.earlier.by_product), self.days(self.earlier)[:-1], self.season)[0]

    @functools.cached_property
    def _past(self) -> np.ndarray:
        """Demands and their forecasts, each as periods x products. A first sale is its own forecast."""
        demands = _capped(self.earlier.by_product)
        forecasts = self.earlier_levels[:-1] * self._factors[self.days(self.earlier)[:-1], :-1]
        return np.stack([demands, np.where(forecasts > 0, forecasts, demands)])

    @functools.cached_property
    def _pool(self) -> np.ndarray:
        """An even sample of all products' periods. It holds at least one sale."""
        known = self._past[:, self._past[1] > 0]
        at = np.linspace(0, known.shape[1] - 1, min(known.shape[1], _POOL_SIZE)).astype(int)
        return known[:, np.union1d(at, (known[0] > 0).argmax())]

    def _examples(self, product: int) -> np.ndarray:
        """Return demands, their forecasts, and weights that fall with age."""
        own = self._past[:, :, product : product + 1].reshape(2, -1)
        own = own[:, own[1] > 0][:, -4 * _MEMORY :]
        weights = np.exp2(-np.arange(own.shape[1])[::-1] / _MEMORY)
        pooled = np.full(self._pool.shape[1], _POOLED_WEIGHT / self._pool.shape[1])
        return np.vstack([np.hstack([own, self._pool]), np.append(weights, pooled)])


def cycle_days(history: Sales, season: int, earlier: Sales) -> np.ndarray:
    """Return each period's day of a cycle that begins with ``earlier``.

    Weeks and years follow the calendar, so that a closed day does not shift the days after it.
    """
    if history.dates is None or earlier.dates is None:
        return np.arange(len(history)) % season
    dates, known = pd.DatetimeIndex(history.dates), pd.DatetimeIndex(earlier.dates)
    gap = pd.Timedelta(np.median(np.diff(earlier.dates)))
    for field, length, gaps in (("day_of_week", 7, range(1, 7)), ("month", 12, range(28, 32))):
        start = getattr(known[0], field)
        met = np.unique((getattr(known, field) - start) % length)
        if gap.round("D").days in gaps and len(met) == season:
            return np.searchsorted(met, (getattr(dates, field) - start) % length, "right") - 1
    return (round((dates[0] - known[0]) / gap) + np.arange(len(history))) % season


def find_season(history: Sales) -> int:
    """Return the length of the cycle that best predicts the last third of a history from the rest, or 1."""
    lengths = _CYCLES_BY_PERIOD.get(history.period, _USUAL_CYCLES)
    if history.period == "day":
        lengths = (history.labels().day_of_week.nunique(),)
    demands, cut, errors = _capped(history.by_product), 2 * len(history) // 3, {}
    for length in (1, *(length for length in lengths if len(history) >= _MIN_CYCLES * length)):
        days = cycle_days(history, length, history)
        if length == 1 or _cycle_factors(demands, days, length)[1] < _MAX_P_VALUE:
            factors = _cycle_factors(demands[:cut], days[:cut], length)[0][:, :-1]
            levels = _follow(demands, factors, days, [1] * len(history.products))[cut:-1]
            errors[length] = np.sqrt(np.square(demands[cut:] - levels * factors[days[cut:]]).sum(0)).sum()
    return min(errors, key=errors.__getitem__)


def _cycle_factors(demands: np.ndarray, days: np.ndarray, season: int) -> tuple[np.ndarray, float]:
    """Return days x (products + 1) factors, and the p-value of the hypothesis that there is no cycle.

    Demand is compared with its moving average. Each product's factors shrink towards those of the total,
    which come last, and those shrink towards 1, as far as their noise calls for (James and Stein, 1961).
    """
    if season == 1:
        return np.ones((1, demands.shape[1] + 1)), 1.0
    demands = np.column_stack([demands, demands.sum(1)])
    width = season * (3 if season < 12 and len(days) > 6 * season else 1)
    whole_windows = np.arange(len(days)).clip(width // 2, len(days) - (width + 1) // 2)
    trend = uniform_filter1d(demands, width, axis=0)[whole_windows].round(9)
    on_day = np.eye(season)[days].T * np.exp2(-np.arange(len(days))[::-1] / (52 * season))
    exposure = np.maximum(on_day @ trend, 1e-12)
    raw = np.where(exposure > 1e-12, on_day @ demands / exposure, 1)
    freedom = np.maximum(np.count_nonzero(trend, axis=0) - season, 1)
    squares = np.square(demands - trend * raw[days])
    variance = np.maximum(on_day**2 @ squares * (1 + season / freedom) / exposure**2, 1e-12).mean(0)

    def ratio(target: np.ndarray | float) -> np.ndarray:
        return np.maximum(np.square(raw - target).sum(0) / (season - 1) / variance, 1e-12)

    shared = 1 + (raw[:, -1:] - 1) * max(1 - 1 / ratio(1)[-1], 0)
    factors = shared + (raw - shared) * np.maximum(1 - 1 / ratio(shared), 0) * (freedom > 2 * season)
    factors = np.maximum(factors, 0.01)
    p_values = special.fdtrc(season - 1, freedom, ratio(1))
    return factors / factors.mean(0), min(p_values[-1], p_values.min() * len(p_values))


def _capped(demands: np.ndarray) -> np.ndarray:
    """Return periods x products without the rare bulk orders, which no stock should be kept for."""
    capped = np.array(demands, float, order="C")
    _cap(capped)
    return capped


@lean_kernel
def _cap(demands: np.ndarray) -> None:
    for product in range(demands.shape[1]):
        highest = 0.0
        for period in range(len(demands)):
            if demands[period, product] > _MAX_JUMP * highest > 0:
                demands[period, product] = _MAX_JUMP * highest
            if demands[period, product] > 0:
                highest = max(_FADING * highest, demands[period, product])


def _follow(
    demands: np.ndarray, factors: np.ndarray, days: np.ndarray, lead_times: Sequence[int]
) -> np.ndarray:
    """Return (periods + 1) x products: the level before each period, from the periods before it only."""
    levels = np.zeros((demands.shape[1], len(demands) + 1))
    for product, own in enumerate(levels):
        # The lead time multiplies a level's error, so a smoother with a shorter memory needs strong evidence.
        prior = _PRIOR / np.maximum((1 - _DECAYS) * lead_times[product], 1) ** 4
        smoothers = np.vstack([np.tile(prior / prior.sum(), (2, 1)), np.zeros((4, len(prior)))])
        _smooth(demands[:, product].copy(), factors[days[: len(demands)], product], smoothers, own)
    return levels.T


@lean_kernel
def _smooth(demands: np.ndarray, factors: np.ndarray, smoothers: np.ndarray, levels: np.ndarray) -> None:
    """Write a product's levels: a mean of exponential smoothers, some with a trend (Brown, 1963).

    Each is weighted by how well it has forecast lately, by Poisson quasi-likelihood (the fixed share of
    Herbster and Warmuth, 1998). So the choice among them is validated anew in every period.
    """
    prior, weights, sold = smoothers[0], smoothers[1], smoothers[2]
    seen, smoothed, guesses = smoothers[3], smoothers[4], smoothers[5]
    squares = expected = 0.0
    for period in range(len(demands)):
        demand, factor, level, total = demands[period], factors[period], levels[period], 1.0
        if level > 0:
            squares = 0.98 * squares + (demand - level * factor) ** 2
            expected = 0.98 * expected + level * factor
            dispersion, total = squares / expected + 1e-6 * level, 0.0
            for at in range(len(weights)):
                gain = demand * math.log(guesses[at] / level) - factor * (guesses[at] - level)
                weights[at] *= math.exp(min(max(gain / dispersion, -30), 30))
                total += weights[at]
        for at in range(len(weights) if level > 0 or demand > 0 else 0):
            weights[at] = (1 - _SWITCH) * weights[at] / total + _SWITCH * prior[at]
            sold[at], seen[at] = _DECAYS[at] * sold[at] + demand, _DECAYS[at] * seen[at] + factor
            mean = sold[at] / seen[at]
            smoothed[at] += (mean - smoothed[at]) * factor / seen[at]
            guesses[at] = max(mean + _TRENDS[at] * (mean - smoothed[at]), mean / 2, 1e-3 * sold[0] / seen[0])
            levels[period + 1] += weights[at] * guesses[at]
