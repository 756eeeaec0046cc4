"""Standardising columns of numbers."""

from dataclasses import dataclass

import numpy as np

from hoplearn.core.packing import record


@record("standardizer")
@dataclass(frozen=True)
class Standardizer:
    """(values - centers) x scales, column by column."""

    centers: np.ndarray
    scales: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray) -> "Standardizer":
        """Give each column a mean of 0 and a variance of 1, passing over NaN. A constant column becomes 0.

        Examples
        --------
        >>> Standardizer.fit(np.array([[1.0, 5.0], [3.0, 5.0]])).transform(np.array([[4.0, 9.0]])).tolist()
        [[2.0, 0.0]]
        """
        known = ~np.isnan(values)
        counts = np.maximum(known.sum(axis=0), 1)
        centers = values.sum(axis=0, dtype=np.float64, where=known) / counts
        differences = values - centers
        deviations = np.sqrt(np.square(differences, out=differences).sum(axis=0, where=known) / counts)
        varies = deviations > np.finfo(values.dtype if values.dtype.kind == "f" else float).eps * abs(centers)
        return cls(centers, np.divide(1, deviations, out=np.zeros_like(deviations), where=varies))

    def transform(self, values: np.ndarray) -> np.ndarray:
        """Return standardised values, as precise as the given ones. NaN stays NaN."""
        dtype = np.result_type(values, np.float32)
        return (values - self.centers.astype(dtype)) * self.scales.astype(dtype)

    def inverse_transform(self, values: np.ndarray) -> np.ndarray:
        """Undo `transform`. A constant column gets its center."""
        units = np.divide(1, self.scales, out=np.zeros_like(self.scales), where=self.scales > 0)
        return self.centers + values * units
