"""Prediction intervals for numbers, from the errors on held-out rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from hoplearn.core.errors import InputError, check_number
from hoplearn.core.packing import record

_MIN_ROWS_PER_BIN = 200
_MAX_BINS = 10


@record("intervals")
@dataclass(frozen=True)
class Intervals:
    """Split conformal prediction (Lei et al., 2018), in bins of the predicted value.

    Errors often grow with the value, as for amounts, and are seldom symmetric. So each bin has its own
    errors, and each end of an interval its own quantile of them.

    Attributes
    ----------
    centers
        The median prediction in each bin. Between them, the quantiles are interpolated.
    errors
        For each bin, the truth less the prediction, sorted.
    lowest
        0 if no true value was negative, as for amounts. No value or interval then goes below it.

    Examples
    --------
    >>> intervals = Intervals.fit(np.zeros(99), np.arange(-49.0, 50))
    >>> intervals.around(np.array([100.0])).to_numpy().tolist()
    [[100.0, 55.0, 145.0]]
    """

    centers: np.ndarray
    errors: list[np.ndarray]
    lowest: float

    @classmethod
    def fit(cls, predicted: np.ndarray, truth: np.ndarray) -> "Intervals":
        """Keep the errors of predictions for rows that the model did not train on."""
        order = np.argsort(predicted, kind="stable")
        n_bins = np.clip(len(order) // _MIN_ROWS_PER_BIN, 1, _MAX_BINS)
        bins = np.array_split(order, n_bins) if len(order) else []
        lowest = 0.0 if len(truth) and truth.min() >= -1e-6 * abs(truth).max() else -np.inf
        errors = [np.sort(truth[rows] - predicted[rows]) for rows in bins]
        return cls(np.array([np.median(predicted[rows]) for rows in bins]), errors, lowest)

    def around(self, values: np.ndarray, coverage: float = 0.9) -> pd.DataFrame:
        """Return the columns ``value``, ``lower`` and ``upper``."""
        check_number("coverage", coverage, above=0, below=1)
        if not self.errors:
            raise InputError("The model had too few labels for validation, so it has no intervals.")
        tails = [(1 - coverage) / 2, (1 + coverage) / 2]
        # Weibull's positions, k / (n + 1), are those at which a new error is as likely to fall as any other.
        ends = np.array([np.quantile(errors, tails, method="weibull") for errors in self.errors])
        lower, upper = (np.interp(values, self.centers, end) for end in ends.T)
        columns = {"value": values, "lower": values + lower.clip(max=0), "upper": values + upper.clip(0)}
        return pd.DataFrame(columns).clip(lower=self.lowest)
