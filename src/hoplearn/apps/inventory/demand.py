"""Demand: its column, its weekly or yearly cycle, and its distribution on each day of that cycle."""

import numpy as np
import pandas as pd
from scipy import special

from hoplearn.envs.histories import History, Quantity
from hoplearn.envs.slips import check_amounts
from hoplearn.io.schema import Role

_NAMES = ("sales", "quantity", "qty", "units", "units sold", "sold", "orders")
_ROLE = Role("demand", _NAMES, "number", option="--column")
DEMAND = Quantity("demand", _ROLE, allows_zero=True, check=check_amounts)

# Working weeks of five, six and seven days, and the months of a year.
_USUAL_CYCLES = (5, 6, 7, 12)
_MIN_CYCLES = 8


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
    return (first + np.arange(len(history))) % season


def find_season(history: History) -> int:
    """Return the length of a clear cycle in demand, by analysis of variance, or 1."""
    demands, best, min_p_value = history.values, 1, 1e-4
    for length in (length for length in _USUAL_CYCLES if len(demands) >= _MIN_CYCLES * length):
        days = cycle_days(history, length, history)
        within = np.var(demands - (np.bincount(days, demands) / np.bincount(days))[days])
        ratio = (np.var(demands) - within) / (length - 1) / max(within / (len(demands) - length), 1e-300)
        if (p_value := special.fdtrc(length - 1, len(demands) - length, ratio)) < min_p_value:
            best, min_p_value = length, p_value
    return best


def demand_distribution(demands: np.ndarray, days: np.ndarray) -> np.ndarray:
    """Return days x whole demands: how often each occurred. A fraction is shared out, keeping the mean."""
    lower = np.floor(demands + 1e-9).astype(int)
    fraction = np.maximum(demands - lower, 0).round(9)
    counts = np.zeros((days.max() + 1, lower.max() + 2))
    np.add.at(counts, (days, lower), 1 - fraction)
    np.add.at(counts, (days, lower + 1), fraction)
    return counts / counts.sum(axis=1, keepdims=True)


def absent_periods(history: History) -> int:
    """Count the dates that have no row."""
    if history.dates is None or len(history) < 2:
        return 0
    gaps = np.diff(history.dates)
    return int(np.maximum((gaps / np.median(gaps)).round() - 1, 0).sum())
