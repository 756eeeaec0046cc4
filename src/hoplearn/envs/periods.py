"""From the times of sales to periods, in which a time without sales is zero unless the shop was closed."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from hoplearn.core.errors import check_choice
from hoplearn.core.notes import note
from hoplearn.core.wording import count, examples

_FREQUENCIES = {"hour": "h", "day": "D", "week": "W", "month": "M"}
DAYS_PER_PERIOD = {"hour": 1 / 24, "day": 1, "week": 7, "month": 30.44}
# Times follow a calendar if this share of their gaps does.
_MIN_REGULAR = 0.8
# Fewer gaps than this may all be even by chance.
_MIN_GAPS = 10
# A shop was closed if chance would explain the missing sales in fewer than this share of all files.
_MAX_CHANCE = 0.05
# The periods on each side of a gap that show how busy the shop was.
_NEIGHBOURS = 28
# Holidays make at most this many gaps per period. More gaps are periods without sales.
_MAX_HOLIDAYS = 0.05
# So many first or last dates are slips, if they lie this many times further off than any others lie apart.
_MAX_STRAYS, _STRAY_RATIO, _MIN_STRAY_GAP = 3, 10, pd.Timedelta(days=60)
NEEDS_DATES = "sales can be summed by period only with their dates. Name that column with --time."


class Periods(NamedTuple):
    """The periods in which a shop was open: what they are called, and when each starts.

    `positions` has each line's period, or -1 if it is left out, as in a first week that is not whole.
    """

    name: str
    starts: pd.DatetimeIndex
    positions: np.ndarray


def find_periods(
    times: pd.DatetimeIndex,
    amounts: np.ndarray,
    period: str | None = None,
    is_counted: np.ndarray | None = None,
) -> Periods:
    """Return the periods of a file's lines, and note those that have none. Give the lines of all products.

    Parameters
    ----------
    period
        "hour", "day", "week" or "month". By default a day, unless the times are spaced like another.
    is_counted
        Marks the lines to use. The others get no period.

    Examples
    --------
    >>> times = pd.DatetimeIndex(["2024-01-01 09:30", "2024-01-01 17:00", "2024-01-04 12:00"])
    >>> find_periods(times, np.ones(3)).positions.tolist()
    [0, 0, 3]
    """
    rows = np.ones(len(times), bool) if is_counted is None else is_counted.copy()
    rows[rows] = ~_strays(times[rows])
    found, times, amounts = np.full(len(times), -1), times[rows], amounts[rows]
    distinct = times.unique().sort_values()
    check_choice("period", name := period or _spacing(distinct), _FREQUENCIES)
    periods = distinct.to_period(_FREQUENCIES[name])
    numbers = periods.asi8 - periods.asi8[0]
    step = np.gcd.reduce(numbers) if periods.is_unique and len(numbers) > _MIN_GAPS else 1
    starts = pd.period_range(periods[0], periods[-1])[::step].start_time
    positions = (numbers // step)[distinct.get_indexer(times)]
    is_absent = np.bincount(positions) == 0
    if name == "hour" or (len(times) == len(periods.unique()) and not amounts.all()):
        is_open = ~is_absent  # A file that writes its zeros has no row where there is no reading.
    else:
        totals = np.bincount(positions, np.maximum(amounts, 0))
        is_open = ~_closed(totals, is_absent, starts.day_of_week if name == "day" else 0 * is_absent)
    if (closed := starts[~is_open]).size:
        some = examples(closed.strftime("%a %Y-%m-%d"), 3)
        note(f"The shop is assumed to be closed in {count(len(closed), name)} without a row: {some}.")
    if n_zeros := int(np.sum(is_absent & is_open)):
        note(f"Sales count as 0 in {count(n_zeros, name)} without a row.")
    if name in ("week", "month") and not periods.is_unique:
        is_open[[0, -1]] &= _are_whole(distinct, periods)
    found[rows] = positions = np.where(is_open, is_open.cumsum() - 1, -1)[positions]
    if n_left := int(np.sum(positions < 0)):
        note(f"Left out {count(n_left, 'row')} in a first or last {name} that the file covers only in part.")
    return Periods(name, starts[is_open], found)


def _strays(times: pd.DatetimeIndex) -> np.ndarray:
    """Mark the lines that lie far before or after the rest. A mistyped year would add years without sales."""
    days = times.normalize().unique().sort_values()
    gaps = days[1:] - days[:-1]
    if len(inner := gaps[_MAX_STRAYS:-_MAX_STRAYS]) < _MIN_GAPS:
        return np.zeros(len(times), bool)
    stretches = np.append(0, np.cumsum(gaps > max(_STRAY_RATIO * inner.max(), _MIN_STRAY_GAP)))
    strays = days[stretches != stretches[_MAX_STRAYS]]
    if (is_stray := times.normalize().isin(strays)).any():
        rows, dates = count(int(is_stray.sum()), "row"), examples(strays.strftime("%Y-%m-%d"))
        note(f"Left out {rows} dated far from all the others: {dates}.")
    return is_stray


def _spacing(times: pd.DatetimeIndex) -> str:
    """Return the period by which some distinct, sorted times are spaced."""
    if len(times) < 2:
        return "day"
    hours = np.diff(times.to_numpy()) / np.timedelta64(1, "h")
    days = np.diff(times.normalize().unique().to_numpy()) / np.timedelta64(1, "D")
    if hours.min() < 23:
        is_hourly = (hours % 1 == 0).all() and np.mean(hours == hours.min()) >= _MIN_REGULAR
        if is_hourly or not len(days):
            return "hour" if is_hourly else "day"
    months = days / DAYS_PER_PERIOD["month"]
    if days.min() > 3 and np.mean(days % 7 == 0) >= _MIN_REGULAR:
        return "week"
    is_monthly = days.min() > 24 and np.mean(abs(months - months.round()) < 0.15) >= _MIN_REGULAR
    return "month" if is_monthly else "day"


def _are_whole(times: pd.DatetimeIndex, periods: pd.PeriodIndex) -> np.ndarray:
    """Tell whether the first and the last period lack no more days at their edge than others often do."""
    days, distinct = pd.Series(times.normalize()).groupby(periods), periods.unique()
    late, early = days.min() - distinct.start_time, distinct.end_time - days.max()
    usual = [min(lack.quantile(0.75, "lower"), pd.Timedelta(days=3)) for lack in (late, early)]
    slack = (periods[0].end_time - periods[0].start_time) / 20
    return np.array([late.iloc[0], early.iloc[-1]]) <= np.add(usual, slack)


def _closed(totals: np.ndarray, is_absent: np.ndarray, weekdays: np.ndarray) -> np.ndarray:
    """Mark the weekdays that never have a row, and the gaps in which a shop so busy would have sold."""
    n_days = np.bincount(weekdays)[weekdays]
    absent_share = np.bincount(weekdays, is_absent)[weekdays] / n_days
    usual_share = (is_absent[absent_share < 1].sum() + 1) / (np.count_nonzero(absent_share < 1) + 2)
    closed = (absent_share == 1) & (7 * usual_share**n_days < _MAX_CHANCE)
    periods = np.flatnonzero(~closed)
    sales, edges = totals[periods], np.diff(is_absent[periods], prepend=False, append=False)
    gaps = np.flatnonzero(edges).reshape(-1, 2)
    usual_gaps = len(gaps) / len(sales) if len(gaps) > _MAX_HOLIDAYS * len(sales) + 1 else 0
    for start, end in gaps:
        sides = sales[max(start - _NEIGHBOURS, 0) : start], sales[end : end + _NEIGHBOURS]
        chance = max(usual_gaps, *map(_chance_of_zero, sides))
        # On a weekday that often has no sales, a gap shows nothing.
        shares = absent_share[periods[start:end]]
        chances = np.where((shares > 0.25) & (shares > 2 * usual_share), shares, chance)
        closed[periods[start:end]] = chance < 0.1 and len(sales) * chances.prod() < _MAX_CHANCE
    return closed


def _chance_of_zero(sales: np.ndarray) -> float:
    """Return that of the negative binomial distribution with the same mean and at least the same variance."""
    if not (mean := sales.mean()):
        return 1.0
    excess = max(sales.var() / mean - 1, 1e-6)
    return float((1 + excess) ** (-mean / excess))
