"""Wild values: slips such as 999 among ratings, and sentinels that stand for a missing reading.

A value is judged by the empty stretch between it and the rest, so a long tail, which has none, is not wild.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from hoplearn.core.wording import shown

_MIN_RATIO = 5
_TAIL_ROWS = 20
_MIN_TAIL_ROWS = 10
_TAIL_ODDS = 10  # A Pareto tail passes for wild about once in 3,000 columns.
_MAX_SLIPS = 3
_MAX_SLIP_SHARE = 0.002
_SENTINEL_RATIO = 2
_SENTINEL_STEPS = 50  # So that 10 after 1, 2, 3 and 5 is a step of the scale, and 99 is not.
_SENTINEL_RATIO_OF_AMOUNTS = 500
_NINES = {-999, *(sign * (10**digits - 1) for digits in range(4, 11) for sign in (-1, 1))}
_SENTINEL_RATIO_OF_NINES = 20


def find_wild(values: np.ndarray, amounts: bool = False) -> np.ndarray:
    """Mark the wild values of a column, passing over NaN. They are:

    - A few values that would stretch the range fivefold, or more where the tail is long.
    - One repeated value that doubles the range, or more where the others are few.
    - -1, where nothing else is negative and it is not the next step of a short scale.

    No value between 0 and the others is wild: traffic does stop. Among `amounts`, such as rewards, a rare
    large payment and a fixed cost are ordinary. There, three values at most are slips, and a sentinel must
    stretch the range 500-fold, or 20-fold if it is a usual code such as -999 or 9999.

    Examples
    --------
    >>> ratings = np.array([1, 2, 3, 4, 5] * 10 + [999, -1])
    >>> ratings[find_wild(ratings)].tolist()
    [999, -1]
    """
    ordinary = ordinary_values(values, amounts)
    return (values < ordinary[0]) | (values > ordinary[-1]) if len(ordinary) else np.zeros(len(values), bool)


def ordinary_values(values: np.ndarray, amounts: bool = False) -> np.ndarray:
    """Return a column's values in ascending order, without NaN and without those that `find_wild` marks."""
    ordered = np.sort(values).astype(np.float64, copy=False)
    rest = ordered = ordered[: np.searchsorted(ordered, np.nan)]
    max_slips = _MAX_SLIPS if amounts else max(_MAX_SLIPS, int(_MAX_SLIP_SHARE * len(rest)))
    sentinel_ratio = _SENTINEL_RATIO_OF_AMOUNTS if amounts else _SENTINEL_RATIO
    lowest, highest = -np.inf, np.inf
    while len(rest) > max_slips + _MIN_TAIL_ROWS:  # One wild value can hide another.
        n_low = _n_wild_at_end(rest[::-1], max_slips, sentinel_ratio)
        n_high = _n_wild_at_end(rest, max_slips, sentinel_ratio)
        if not (n_low or n_high or amounts):
            n_low = _n_minus_ones(rest)
        if not n_low + n_high:
            break
        rest = rest[n_low : len(rest) - n_high]
        lowest, highest = min(rest[0], 0), max(rest[-1], 0)
    return ordered[np.searchsorted(ordered, lowest) : np.searchsorted(ordered, highest, "right")]


def describe_wild(
    name: object,
    values: np.ndarray,
    wild: np.ndarray,
    rows: Sequence[object] | np.ndarray | pd.Index,
    unit: str,
) -> str:
    """Name the first wild cell of a column. `rows` has each row's label, and `unit` is "line" or "row".

    Examples
    --------
    >>> values = np.array([1, 999, 5])
    >>> describe_wild("stars", values, values > 5, [2, 3, 4], "line")
    "999 in column 'stars' (line 3), where the other values run from 1 to 5"
    """
    first, others = int(wild.argmax()), values[~wild]
    more = f" and {wild.sum() - 1:,} more" if wild.sum() > 1 else ""
    return (
        f"{values[first]:g} in column {shown(name)} ({unit} {row_label(rows[first])}){more}, "
        f"where the other values run from {np.nanmin(others):g} to {np.nanmax(others):g}"
    )


def row_unit(rows: pd.Index) -> str:
    """Return "line" for an index that a reader has named so, and else "row"."""
    return "line" if rows.name == "line" else "row"


def row_label(label: object) -> str:
    """Write a row's number as it is, and quote any other label."""
    return str(label) if isinstance(label, int | np.integer) else shown(label)


def _n_wild_at_end(ordered: np.ndarray, max_slips: int, sentinel_ratio: float) -> int:
    """Count the wild values at the end of a sorted column, by their distances from its other end."""
    n_rows, origin = len(ordered), ordered[max_slips]
    n_repeats = int(np.count_nonzero(ordered == ordered[-1]))
    reach, distance = abs(ordered[-min(n_repeats + 1, n_rows)] - origin), abs(ordered[-1] - origin)
    if ordered[-1] in _NINES:
        sentinel_ratio = min(sentinel_ratio, _SENTINEL_RATIO_OF_NINES)
    if _MAX_SLIPS < n_repeats < n_rows / 2 and 0 < sentinel_ratio * reach < distance:
        n_steps = np.count_nonzero(np.diff(ordered[:-n_repeats]))
        if n_steps * distance > _SENTINEL_STEPS * reach:
            return n_repeats
    distances = abs(ordered[max_slips:][::-1][: max_slips + _TAIL_ROWS + 1] - origin)
    logs = np.log(distances[distances > 0])
    gaps = -np.diff(logs)[:max_slips]
    for at in np.flatnonzero(gaps > np.log(_MIN_RATIO))[::-1]:
        tail = logs[at + 1 :][:_TAIL_ROWS]
        # The mean is Hill's estimate of the tail's index: the usual gap between its two largest logarithms.
        if len(tail) >= _MIN_TAIL_ROWS and gaps[at] > _TAIL_ODDS * np.mean(tail - tail[-1]):
            return int(at) + 1
    return 0


def _n_minus_ones(ordered: np.ndarray) -> int:
    """Count the -1 at the start of a sorted column, if it is a sentinel."""
    others = ordered[np.searchsorted(ordered, 0) :]
    n_negative = len(ordered) - len(others)
    if not ordered[0] == ordered[n_negative - 1] == -1 or len(others) <= _MIN_TAIL_ROWS:
        return 0
    n_steps = np.count_nonzero(np.diff(others))
    return n_negative if n_steps >= (3 if others[0] > 0 else 10) else 0
