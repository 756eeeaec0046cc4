"""What each column held in training, and notes on the new rows that are unlike it."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from hoplearn.core.notes import note
from hoplearn.core.packing import record
from hoplearn.core.wording import examples, shown
from hoplearn.io.wild import find_wild, row_label

#: Each column's name and values, with NaN for a gap. A category is given as `known_as_column`.
NamedColumns = Iterable[tuple[str, np.ndarray]]

_FAR_SPANS = 4
_MIN_RATE = 0.05
_FALSE_ALARM_RATE = 1e-3


@record("training ranges")
@dataclass(frozen=True)
class TrainingRanges:
    """Tells other units, a shift, stray values, and columns that have become blank or all new.

    Attributes
    ----------
    limits, usual
        Each column's min and max, apart from wild values, and the bounds of most values other than 0.
    gap_rates
        The share of each column that was blank.

    Examples
    --------
    >>> from hoplearn import collect_notes
    >>> ranges = TrainingRanges.fit([("price", np.arange(1.0, 10))])
    >>> with collect_notes() as notes:
    ...     ranges.check([("price", np.array([300.0, 400, 700]))])
    >>> print(notes[0])  # doctest: +ELLIPSIS
    Far from the training data, so predictions may be wrong: 'price'. ... is about 400, and was 1 to 9. ...
    """

    names: list[str]
    limits: np.ndarray
    usual: np.ndarray
    gap_rates: np.ndarray

    @classmethod
    def fit(cls, columns: NamedColumns, tail: float = 0.025) -> "TrainingRanges":
        """Measure the columns. A share `tail` at each end is unusual; for a series, give 0."""
        names, rows = [], []
        for name, values in columns:
            if len(known := values[~np.isnan(values) & ~find_wild(values)]):
                usual = np.quantile(known[known != 0] if known.any() else known, [tail, 1 - tail])
                names.append(name)
                rows.append([known.min(), known.max(), *usual, np.isnan(values).mean()])
        table = np.array(rows, np.float64).reshape(-1, 5)
        return cls(names, table[:, :2], table[:, 2:4], table[:, 4])

    def check(self, columns: NamedColumns, rows: pd.Index | None = None) -> None:
        """Note the columns that are unlike the training data. `rows` are the labels of their rows."""
        places, empty, moved, stray = {name: at for at, name in enumerate(self.names)}, [], {}, {}
        for name, values in columns:
            if (at := places.get(name)) is None:
                continue
            (low, high), (usual_low, usual_high), gaps = self.limits[at], self.usual[at], np.isnan(values)
            # Zero is the same in any unit.
            telling = values[~gaps & (values != 0)] if low <= 0 <= high else values[~gaps]
            margin, was = _FAR_SPANS * (high - low or abs(high)), f"{low:.4g} to {high:.4g}"
            if self._are_most(gaps, self.gap_rates[at]):
                empty.append(name)
            elif self._are_most(telling < usual_low) or self._are_most(telling > usual_high):
                moved[name] = f"{shown(name)} is about {np.median(telling):.4g}, and was {was}"
            elif (far := (values < low - margin) | (values > high + margin)).any():
                where = "" if rows is None else f" in row {row_label(rows[far.argmax()])}"
                stray[name] = f"{shown(name)} is {values[far.argmax()]:g}{where}, and its range is {was}"
        if empty:
            note(f"Mostly blank, or with values not seen in training: {examples(empty, 8)}.")
        if moved:
            note(
                f"Far from the training data, so predictions may be wrong: {examples(moved, 8)}. "
                f"For example, {next(iter(moved.values()))}. Check the units."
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
