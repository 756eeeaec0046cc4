"""When some readings were taken: the keys of their rows, and where later readings lie beside them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from hoplearn.apps.traffic.grid import Readings, Step
from hoplearn.core.notes import note
from hoplearn.core.packing import record
from hoplearn.evaluation.keys import Keys, combine, window_keys

_CHANGES_PER_WINDOW = 12
_MIN_SHARED_ROWS = 4
_MAX_CANDIDATES = 200
_SUMMER_TIME = pd.Timedelta(hours=1)


@record("traffic timeline")
@dataclass(frozen=True)
class Timeline:
    """The first row's `Readings.time_index`, the clock that it is on, and a hash of each row."""

    start: int
    step: Step
    utc_offset: pd.Timedelta | None
    row_hashes: np.ndarray

    @classmethod
    def of(cls, readings: Readings) -> "Timeline":
        """Return the timeline of some readings."""
        return cls(readings.time_index(), readings.step, readings.utc_offset, _hash_rows(readings.values))

    def keys(self, start: int | None) -> Keys:
        """Return rows x keys: windows of the readings, and the time as written and in UTC.

        `start` is the first row's time index, or None where nothing shows it.
        """
        keys = [window_keys(combine(self.row_hashes), _CHANGES_PER_WINDOW)]
        if start is not None:
            times = start + np.arange(len(self.row_hashes))
            keys.append(combine(0, times))
            if self.utc_offset is not None:
                keys.append(combine(1, times - round(self.utc_offset / self.step)))
        return np.column_stack(keys)

    def place(self, readings: Readings) -> int | None:
        """Return the first row's time index: by its date, else by rows in common, else by its number."""
        # Rows numbered from 0 or 1 may be any file's; other numbers carry on those of the training data.
        carries_on = readings.step == self.step and readings.start not in (0, 1)
        by_time = readings.time_index() if carries_on else None
        if by_time is not None and isinstance(self.step, pd.Timedelta):
            return by_time
        known, given = self.row_hashes, _hash_rows(readings.values)
        if (offset := shared_offset(known, given)) is None:  # The first shared rows may have been corrected.
            offset = shared_offset(known[_MIN_SHARED_ROWS:], given[_MIN_SHARED_ROWS:])
        return by_time if offset is None else self.start + offset

    def zone_shift(self, readings: Readings) -> int:
        """Return the steps that put some readings' times on the clock of the training data."""
        if self.utc_offset is None or readings.utc_offset is None or self.utc_offset == readings.utc_offset:
            return 0
        if abs(shift := self.utc_offset - readings.utc_offset) == _SUMMER_TIME:
            note(
                "These times are in another zone than the training data's, by one hour. That is taken as "
                "summer time; if it is not, convert them."
            )
            return 0
        note("These times are in another zone than the training data's, and were converted to it.")
        return round(shift / self.step)


def shared_offset(known: np.ndarray, given: np.ndarray) -> int | None:
    """Return the row of `known` at which `given` starts (negative if earlier), if they overlap.

    Both hold hashes of rows. The longest overlap counts, unless another is just as long.
    """
    overlaps = []
    for sign, outer, inner in ((1, known, given), (-1, given, known)):
        starts = np.arange(0 if sign > 0 else 1, len(outer) - _MIN_SHARED_ROWS + 1)
        for row, value in enumerate(inner[:_MIN_SHARED_ROWS]):
            starts = starts[outer[starts + row] == value]
        for start in starts[:_MAX_CANDIDATES].tolist():
            rows = min(len(inner), len(outer) - start)
            # A few readings may have been corrected since.
            if rows >= _MIN_SHARED_ROWS and (outer[start : start + rows] == inner[:rows]).mean() > 0.9:
                overlaps.append((rows, sign * start))
    longest = [offset for rows, offset in overlaps if rows == max(overlaps)[0]]
    return longest[0] if len(longest) == 1 else None


def _hash_rows(values: np.ndarray) -> np.ndarray:
    """Hash each row in one pass, which a single forecast can afford. Model files hold the results."""
    bits = np.nan_to_num(values.astype(np.float32, copy=False), nan=np.inf).view(np.uint32)
    factors = np.full(bits.shape[1], 0x9E3779B1, np.uint32).cumprod(dtype=np.uint32)
    return np.einsum("ij,j->i", bits ^ (bits >> 15), factors)
