"""The stretch of time that a model was trained on, and where other readings lie on it.

Timestamps tell where they lie, in any zone. So do readings in common, even those of a single sensor.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from hoplearn.apps.traffic.grid import Readings, Step
from hoplearn.core.notes import note
from hoplearn.core.packing import record
from hoplearn.evaluation.keys import Keys, combine, number_keys, window_keys

_SUMMER_TIME = pd.Timedelta(hours=1)
_CHANGES_PER_WINDOW = 16
_MIN_SHARED_ROWS = 4
_MAX_CANDIDATES = 200


@record("traffic timeline")
@dataclass(frozen=True)
class Timeline:
    """When the training rows were, and hashes of what they read.

    Attributes
    ----------
    start
        The first row's `Readings.time_index`.
    row_hashes, cell_hashes
        Four bytes for each row, and one for each reading.
    """

    start: int
    step: Step
    utc_offset: pd.Timedelta | None
    row_hashes: np.ndarray
    cell_hashes: np.ndarray

    @classmethod
    def of(cls, readings: Readings) -> "Timeline":
        """Return the timeline of some training rows."""
        rows, cells = _hash_rows(readings.values), _hash_cells(readings.values)
        return cls(readings.time_index(), readings.step, readings.utc_offset, rows, cells)

    def place(self, readings: Readings) -> int | None:
        """Return the time index of the first row on the training clock, if the readings show it."""
        if self._has_dates(readings):
            # People travel by the clock on the wall, so a change to summer time moves nothing.
            if abs(shift := self._zone_shift(readings)) <= _SUMMER_TIME:
                return readings.time_index()
            note(f"Moved the times by {shift / _SUMMER_TIME:+g} hours, into the zone of the training data.")
            return readings.time_index(shift)
        if (start := self._by_shared_readings(readings)) is not None:
            return start
        # Rows numbered from 0 or 1 may be any file's; other numbers carry on those of the training data.
        return readings.time_index() if readings.step == self.step and readings.start not in (0, 1) else None

    def keys(self, readings: Readings) -> Keys:
        """Return rows x keys: windows of the readings, and the time index by each way of telling it."""
        shared = self._by_shared_readings(readings)
        starts = {self.place(readings), shared}
        if self._has_dates(readings):
            starts.add(by_instant := readings.time_index(self._zone_shift(readings)))
            if shared is not None and abs(shared - by_instant) * self.step > _SUMMER_TIME:
                note("Some of these readings were trained on under other times. Check the time zone.")
        times = [combine(start + np.arange(len(readings))) for start in starts if start is not None]
        return np.column_stack([_window_keys(_hash_rows(readings.values)), *times])

    def trained_indices(self) -> np.ndarray:
        """Return the time index of each training row that had any reading."""
        empty = _hash_rows(np.full((1, self.cell_hashes.shape[1]), np.nan, np.float32))
        return self.start + np.flatnonzero(self.row_hashes != empty)

    def trained_keys(self) -> Keys:
        """Return the `keys` of the training rows."""
        return np.append(_window_keys(self.row_hashes), combine(self.trained_indices()))

    def _has_dates(self, readings: Readings) -> bool:
        return isinstance(self.step, pd.Timedelta) and isinstance(readings.step, pd.Timedelta)

    def _zone_shift(self, readings: Readings) -> pd.Timedelta:
        if self.utc_offset is None or readings.utc_offset is None:
            return pd.Timedelta(0)
        return self.utc_offset - readings.utc_offset

    def _by_shared_readings(self, readings: Readings) -> int | None:
        offset = shared_offset(self.row_hashes, _hash_rows(readings.values))
        present = ~np.isnan(readings.values).all(axis=0)
        if offset is None and present.any() and not present.all():
            cells = self.cell_hashes[:, present], _hash_cells(readings.values[:, present])
            offset = shared_offset(_hash_rows(cells[0]), _hash_rows(cells[1]))
        return None if offset is None else self.start + offset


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


def _window_keys(row_hashes: np.ndarray) -> Keys:
    return window_keys(combine(row_hashes), _CHANGES_PER_WINDOW)


def _hash_rows(values: np.ndarray) -> np.ndarray:
    """Hash each row in one pass, which a single forecast can afford. Model files hold the results."""
    bits = np.nan_to_num(values.astype(np.float32, copy=False), nan=np.inf).view(np.uint32)
    factors = np.full(bits.shape[1], 0x9E3779B1, np.uint32).cumprod(dtype=np.uint32)
    return np.einsum("ij,j->i", bits ^ (bits >> 15), factors)


def _hash_cells(values: np.ndarray) -> np.ndarray:
    return number_keys(values.ravel()).astype(np.uint8).reshape(values.shape)
