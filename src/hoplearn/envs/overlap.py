"""Recognising the periods that an agent has learned from, in another export of the same history."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hoplearn.evaluation.keys import is_known, number_keys, window_keys

if TYPE_CHECKING:
    from hoplearn.envs.histories import History

# Prices that are rounded to cents after an adjustment move by up to this share.
_MAX_ROUNDING = 0.005
# Unrelated series agree on at most half of their changes, where both are mostly zeros.
_MIN_AGREEMENT = 0.75
# An overlap of two series is no accident if its chance is below this.
_MAX_CHANCE = 1e-5


def learned_periods(history: "History", learned: "History") -> NDArray[np.bool_]:
    """Mark the periods of a history that repeat a learned one, in any unit and under any dates.

    A date alone does not identify a period, as another product has the same dates. Nor does a value,
    as it recurs by chance. So shared dates count where the two series move alike on them, and values
    count where a long window of them is the same or, without dates, where one series continues the other.

    Examples
    --------
    >>> from hoplearn.envs.histories import History
    >>> demand = History(np.random.default_rng(0).poisson(0.3, 400), "demand", None)
    >>> int(learned_periods(demand[200:], demand[:300]).sum())
    100
    """
    values = history.values
    found = _in_known_window(values, learned.values) | _in_known_window(values, learned.values[::-1])
    if not found.any():
        found = _in_known_window(_ratios(values), _ratios(learned.values))
        start = int(np.argmax(values > 0)) + 1  # Up to here, there is nothing to divide by.
        found[:start] = found[start : start + 1].any()
    if history.dates is not None and learned.dates is not None:
        _, ours, theirs = np.intersect1d(learned.dates, history.dates, return_indices=True)
        found[theirs] |= _move_alike(learned.values[ours], values[theirs])
    else:
        found[_overlap(values, learned.values)] = True
        if len(history) >= len(learned):  # Perhaps a longer export of the same file, with corrections.
            found[: len(learned)] |= _move_alike(learned.values, values[: len(learned)])
    # A period between two learned ones was learned too, even if its value has been corrected since.
    return np.maximum.accumulate(found) & np.maximum.accumulate(found[::-1])[::-1]


def _in_known_window(series: np.ndarray, known: np.ndarray) -> NDArray[np.bool_]:
    """Match windows that are over twice as long as any which the known series repeats by itself."""
    keys, changes = number_keys(known), 2
    while True:
        starting, ending = window_keys(keys, changes).T
        if pd.Index(starting[starting != ending]).is_unique:  # Equal keys mark the ends of the series.
            break
        changes += changes // 2
    changes = 2 * changes + 2
    if changes > np.count_nonzero(np.diff(known)):  # A standing order, say, is the same in every year.
        return np.zeros(len(series), bool)
    return is_known(window_keys(number_keys(series), changes), window_keys(keys, changes))


def _overlap(series: np.ndarray, known: np.ndarray) -> slice:
    """Return where a series coincides exactly with a known one. Sales may be too rare to fill windows."""
    shares, start = pd.Series(known).value_counts(normalize=True), _start_within(series, known)
    for part in (slice(len(known) - _start_within(known, series)), slice(start, start + len(known))):
        shared = series[part]
        is_rare = shares[shared].prod() < _MAX_CHANCE and known.tobytes().count(shared.tobytes()) == 1
        if is_rare or len(shared) == len(series):
            return part
    return slice(0)


def _start_within(outer: np.ndarray, inner: np.ndarray) -> int:
    """Return the first period from which `outer` equals `inner`, until either ends."""
    text, prefix, size = outer.tobytes(), memoryview(inner.tobytes()), outer.itemsize
    starts = range(0, len(text) + 1, size)
    return next(at for at in starts if text.startswith(prefix[: len(text) - at], at)) // size


def _ratios(values: np.ndarray) -> np.ndarray:
    """Return each value over the last one that was not zero. A change of unit leaves these as they are."""
    return np.nan_to_num(values / pd.Series(values).where(values > 0).ffill().shift().to_numpy())


def _move_alike(first: np.ndarray, second: np.ndarray) -> bool:
    """Tell whether two series are one, but for a few corrections, or an adjustment for a dividend."""
    changed = (np.diff(first) != 0) | (np.diff(second) != 0)
    if not changed.any():
        return np.array_equal(first, second)
    ours, theirs = (_ratios(series)[1:][changed] for series in (first, second))
    return bool(np.mean(np.abs(ours - theirs) <= min(_MAX_ROUNDING, ours.std() / 4)) > _MIN_AGREEMENT)
