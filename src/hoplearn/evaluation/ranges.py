"""What each column held in training, and notes on the new rows that are unlike it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from hoplearn.core.notes import note
from hoplearn.core.packing import record
from hoplearn.core.wording import examples, shown
from hoplearn.io.wild import find_wild, ordinary_values, row_label, row_unit

#: Each column's name and values, with NaN for a gap. A category is given as `known_as_column`.
NamedColumns = Iterable[tuple[str, np.ndarray]]

_FAR_SPANS = 4
_STAND_IN_ROWS = 200
_MIN_RATE = 0.05
_TINY, _MAX_TINY_RATE = 0.05, 0.75  # Even a very long tail leaves no more of its values so near 0.
_FALSE_ALARM_RATE = 1e-3


@record("training ranges")
@dataclass(frozen=True)
class TrainingRanges:
    """Tells other units, a shift, stray values, and columns that have become blank or all new.

    Attributes
    ----------
    limits, usual
        Each column's min and max, apart from wild values, and the bounds of most values other than 0.
        They are NaN for a column that was all blank.
    gap_rates
        The share of each column that was blank.

    Examples
    --------
    >>> from hoplearn import collect_notes
    >>> ranges = TrainingRanges.fit([("price", np.arange(1.0, 10))])
    >>> with collect_notes() as notes:
    ...     ranges.check([("price", np.array([300.0, 400, 700]))])
    >>> print(notes[0])  # doctest: +ELLIPSIS
    These columns are far from the training data, ... 'price' is about 400, but was 1 to 9. ...
    """

    names: list[str]
    limits: np.ndarray
    usual: np.ndarray
    gap_rates: np.ndarray

    @classmethod
    def fit(cls, columns: NamedColumns, tail: float = 0.025) -> "TrainingRanges":
        """Measure the columns. A share `tail` at each end is unusual.

        The rows of a series pass a record together, so give 0: then only a quarter beyond it is unusual.
        """
        names, rows = [], []
        for name, values in columns:
            if not len(known := ordinary_values(values)):
                known = np.array([np.nan])
            nonzero = known[known != 0] if known[0] or known[-1] else known
            n_unusual = int(tail * len(nonzero))
            usual = nonzero[[n_unusual, -1 - n_unusual]]
            usual = usual if tail else usual + abs(usual) * [-0.25, 0.25]
            names.append(name)
            rows.append([known[0], known[-1], *usual, np.isnan(values).mean()])
        table = np.array(rows, np.float64).reshape(-1, 5)
        return cls(names, table[:, :2], table[:, 2:4], table[:, 4])

    @cached_property
    def far_limits(self) -> np.ndarray:
        """The bounds beyond which a value is far from its column. A column that was constant has none."""
        spans = np.diff(self.limits)
        return self.limits + np.where(spans > 0, _FAR_SPANS * spans, np.inf) * [-1, 1]

    def bring_near(self, matrix: np.ndarray) -> np.ndarray:
        """Return rows of all the columns, with each far value moved to the nearer end of its range."""
        far = (matrix < self.far_limits[:, 0]) | (matrix > self.far_limits[:, 1])
        return np.where(far, matrix.clip(*self.limits.T), matrix) if far.any() else matrix

    def find_wild(self, column: int, values: np.ndarray) -> np.ndarray:
        """Mark the new values of a column, however few, that would be wild among those of training."""
        low, high = self.limits[column]
        stand_in = np.linspace(low, high, _STAND_IN_ROWS)
        return find_wild(np.append(stand_in, values))[_STAND_IN_ROWS:]

    def check(self, columns: NamedColumns, rows: pd.Index | None = None) -> None:
        """Note the columns that are unlike the training data. `rows` are the labels of their rows."""
        places, empty, moved, stray = {name: at for at, name in enumerate(self.names)}, [], {}, {}
        for name, values in columns:
            if (at := places.get(name)) is None:
                continue
            (low, high), (usual_low, usual_high), gaps = self.limits[at], self.usual[at], np.isnan(values)
            # Zero is the same in any unit.
            telling = values[~gaps & (values != 0)] if low <= 0 <= high else values[~gaps]
            (far_low, far_high), was = self.far_limits[at], f"{low:.4g} to {high:.4g}"
            tiny = _TINY * min(-usual_low, usual_high)  # In larger units, a signed column stays in its range.
            if self._are_most(gaps, self.gap_rates[at]):
                empty.append(name)
            elif self._are_most(telling < usual_low) or self._are_most(telling > usual_high):
                moved[name] = f"{shown(name)} is about {np.median(telling):.4g}, but was {was}"
            elif low <= usual_low < 0 < usual_high and self._are_most(abs(telling) < tiny, _MAX_TINY_RATE):
                moved[name] = f"{shown(name)} is about ±{np.median(abs(telling)):.4g}, but was {was}"
            elif (far := (values < far_low) | (values > far_high)).any():
                where = "" if rows is None else f" in {row_unit(rows)} {row_label(rows[far.argmax()])}"
                stray[name] = f"{shown(name)} is {values[far.argmax()]:g}{where}, but usually {was}"
        if empty:
            note(f"Columns mostly blank, or with values not seen in training: {examples(empty, 8)}.")
        if moved:
            note(
                "These columns are far from the training data, so predictions may be wrong: "
                f"{examples(moved, 8)}. For example, {next(iter(moved.values()))}. Check the units."
            )
        if stray:
            note(
                f"Values far outside the usual range, in {examples(stray, 8)}. "
                f"For example, {next(iter(stray.values()))}."
            )

    def _are_most(self, marked: np.ndarray, rate: float = 0) -> bool:
        """Tell whether most rows are marked, beyond what chance gives at the training data's `rate`."""
        n_marked, n_rows = int(marked.sum()), len(marked)
        if n_marked <= n_rows * (1 + rate) / 2:
            return False
        return bool(bdtrc(n_marked - 1, n_rows, max(rate, _MIN_RATE)) < _FALSE_ALARM_RATE / len(self.names))


def known_as_column(known: np.ndarray) -> np.ndarray:
    """Return a category as a column that has a gap wherever its value is blank or unknown."""
    return np.where(known, 1.0, np.nan)
