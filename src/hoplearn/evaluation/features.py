"""The one feature encoder: from numbers, categories, gaps and word counts to a model's input."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.typing import ArrayLike
from sklearn.preprocessing import normalize
from sklearn.utils import gen_batches

from hoplearn.core.errors import InputError
from hoplearn.core.notes import note
from hoplearn.core.packing import record
from hoplearn.core.wording import examples
from hoplearn.evaluation.columns import TableEncoder, Variable, plain_table
from hoplearn.evaluation.ranges import TrainingRanges
from hoplearn.evaluation.scaling import Standardizer
from hoplearn.io.wild import find_wild

Matrix: TypeAlias = np.ndarray | sp.csr_array
#: Features as a user gives them: a table, or a dense or sparse matrix.
FeaturesLike: TypeAlias = pd.DataFrame | pd.Series | sp.sparray | sp.spmatrix | ArrayLike

MAX_FLOAT32 = float(np.finfo(np.float32).max)
# This many columns that are mostly zero and never negative are a bag of words, tags or categories.
_MIN_BAG_COLUMNS = 100
_MAX_VALUE = np.float64(1e100)
_MAX_DEVIATIONS = 8
_CELLS_AT_ONCE = 2_000_000
_LONG_TAIL = 5  # A kurtosis. The normal distribution has 3.


@record("log scale")
@dataclass(frozen=True)
class LogScale:
    """Linear within a `unit` of the `origin` and logarithmic beyond, so zeros and debts have a place."""

    origin: float
    unit: float

    @classmethod
    def fit(cls, values: np.ndarray) -> "LogScale | None":
        """Return a scale if the values have a long tail and it halves their kurtosis, as for amounts."""
        values = values[~np.isnan(values)]
        if not len(values) or not np.ptp(values) or (before := _kurtosis(values)) < _LONG_TAIL:
            return None
        origin = float(np.clip(0, values.min(), values.max()))
        scale = cls(origin, float(max(np.quantile(abs(values[values != origin] - origin), 0.1), 1e-100)))
        return scale if _kurtosis(scale.transform(values)) < before / 2 else None

    def transform(self, values: np.ndarray) -> np.ndarray:
        """Return the values on this scale."""
        return np.arcsinh((values - self.origin) / self.unit)


@record("feature encoder")
@dataclass(frozen=True)
class FeatureEncoder:
    """Scales features so that a row's length is about 1, whatever the order of the rows and columns.

    Categories and words become flags. Many sparse counts or flags are a bag of words, which is weighted as
    TF-IDF and stays sparse. The other columns are measurements, which are standardised: a gap is put at the
    mean and flagged in a column of its own, and a long tail goes on a logarithmic scale first. Wild values do
    not count towards a scale, and no value ends up more than 8 deviations from the mean.

    Attributes
    ----------
    table
        Turns a table into one matrix of its numbers and then its flags. None for a bare matrix.
    bag, bag_weights
        The positions of the bag's columns in that matrix, and their weights. The rest are the measurements.
    log_scales, scaler, gaps
        By position among the measurements: their scales, and which of them had gaps.
    ranges
        What the measurements and categories held in training. A model of format 1 has None.

    Examples
    --------
    >>> table = pd.DataFrame({"town": ["a", "a", "b", "b"], "age": [20, 40, 20, 40], "vip": [1, 1, 0, 0]})
    >>> FeatureEncoder.fit(table).transform(table)[0].tolist()  # age, vip, town a, town b
    [-0.5, 0.5, 0.5, -0.5]
    """

    table: TableEncoder | None
    bag: np.ndarray
    bag_weights: np.ndarray
    log_scales: dict[int, LogScale]
    scaler: Standardizer
    gaps: np.ndarray
    ranges: TrainingRanges | None = None

    @classmethod
    def fit(cls, features: FeaturesLike) -> "FeatureEncoder":
        """Measure all the rows, and note the columns that are of no use."""
        table = None
        if isinstance(features, pd.DataFrame):
            table = TableEncoder.fit(features := plain_table(features))
            features = _table_matrix(features, table)
        matrix = _checked_matrix(features)
        encoder = cls.fit_matrix(matrix, table)
        if len(constant := encoder._measured[encoder.scaler.scales == 0]):
            labels = [f"{column}={value}" if value else column for column, value, _ in encoder.inputs]
            listed = examples([labels[at] for at in constant], 8)
            note(f"Features not used, as they have one value in every row: {listed}.")
        return replace(encoder, ranges=TrainingRanges.fit(encoder._named_columns(matrix)))

    @classmethod
    def fit_matrix(cls, matrix: Matrix, table: TableEncoder | None = None) -> "FeatureEncoder":
        """Measure a matrix that a model has computed itself, and that needs no checks or notes."""
        bag, bag_weights = _fit_bag(matrix)
        measured = np.delete(np.arange(matrix.shape[1]), bag)
        return cls(table, bag, bag_weights, *_fit_measurements(matrix, measured))

    @classmethod
    def fit_table(cls, rows: pd.DataFrame, table: TableEncoder) -> "FeatureEncoder":
        """Like `fit_matrix`, for a table whose columns are known."""
        return cls.fit_matrix(_table_matrix(rows, table), table)

    def without(self, positions: list[int]) -> "FeatureEncoder":
        """Return an encoder for which these columns of a bare matrix count for nothing."""
        used = ~np.isin(np.arange(self._matrix_width), positions)
        scaler = replace(self.scaler, scales=self.scaler.scales * np.delete(used, self.bag))
        gaps = self.gaps[np.delete(used, self.bag)[self.gaps]]
        return replace(self, bag_weights=self.bag_weights * used[self.bag], scaler=scaler, gaps=gaps)

    @property
    def width(self) -> int:
        """The number of columns that `transform` returns."""
        return self._matrix_width + len(self.gaps)

    @property
    def columns(self) -> list[str] | None:
        """The names of a table's columns that are used. None for a bare matrix."""
        return None if self.table is None else self.table.columns

    @property
    def inputs(self) -> list[Variable]:
        """What each column of the matrix stands for, before scaling. A number has no `value`."""
        if self.table is None:
            return [Variable(f"column {at + 1}") for at in range(self._matrix_width)]
        return [*(Variable(name) for name in self.table.numbers), *self.table.flags]

    @property
    def sources(self) -> np.ndarray:
        """For each column that `transform` returns, the position among `inputs` that it comes from."""
        return np.concatenate([self.bag, self._measured, self._measured[self.gaps]])

    def describe(self) -> list[str] | str:
        """Return the columns' names, or their number, for a model's summary."""
        return self.columns or (f"{self._matrix_width:,} columns" if self.width else "none")

    def measurements(self, encoded: Matrix) -> np.ndarray:
        """Undo `transform` for the columns that are not in the bag, with NaN for a gap."""
        width = len(self.scaler.scales)
        values = np.empty((encoded.shape[0], width), np.float32)
        for rows in _batches(*values.shape):
            block = _dense(encoded[rows][:, len(self.bag) :]) * self._divisor
            measured = self.scaler.inverse_transform(block[:, :width])
            for at, scale in self.log_scales.items():
                measured[:, at] = scale.origin + scale.unit * np.sinh(measured[:, at])
            measured[:, self.gaps] = np.where(block[:, width:] > 0.5, np.nan, measured[:, self.gaps])
            values[rows] = measured.clip(-MAX_FLOAT32, MAX_FLOAT32)
        return values

    def transform(self, features: FeaturesLike) -> Matrix:
        """Return float32 rows: sparse if there is a bag, else dense. A new category sets no flag.

        Columns and cells that are far from the training data are named in a note.
        """
        matrix = self._matrix(features)
        if self.ranges is not None:
            rows_named = features.index if isinstance(features, pd.DataFrame) else None
            self.ranges.check(self._named_columns(matrix), rows_named)
        measured = self._measured
        dense = np.empty((matrix.shape[0], len(measured) + len(self.gaps)), np.float32)
        for rows in _batches(*dense.shape):
            dense[rows] = self._standardize(_dense(matrix[rows][:, measured]))
        if not len(self.bag):
            return dense
        bag = sp.csr_array(sp.csr_array(matrix)[:, self.bag], dtype=np.float64)
        bag.data = np.nan_to_num(bag.data) * self.bag_weights[bag.indices]
        return sp.hstack([normalize(bag, copy=False), sp.csr_array(dense)], format="csr", dtype=np.float32)

    @property
    def _matrix_width(self) -> int:
        return len(self.bag) + len(self.scaler.scales)

    @property
    def _measured(self) -> np.ndarray:
        return np.delete(np.arange(self._matrix_width), self.bag)

    @property
    def _divisor(self) -> float:
        """Beside a bag, a few measurements must not drown the words."""
        return np.sqrt(max(len(self.scaler.scales), 16 if len(self.bag) else 1))

    def _matrix(self, features: FeaturesLike) -> Matrix:
        """Match a table's columns by name, and a bare matrix's by position."""
        if self.table is not None and isinstance(features, pd.DataFrame):
            return _checked_matrix(_table_matrix(plain_table(features), self.table))
        matrix = _checked_matrix(features)
        expected = self._matrix_width if self.columns is None else len(self.columns)
        if matrix.shape[1] != expected:
            raise InputError(
                f"The features have {matrix.shape[1]:,} columns, and the model was trained on {expected:,}. "
                "Give the same columns."
            )
        if self.columns is None:
            return matrix
        return self._matrix(pd.DataFrame(_dense(matrix), columns=self.columns))

    def _named_columns(self, matrix: Matrix) -> Iterator[tuple[str, np.ndarray]]:
        """Yield each numeric measurement that is used, and then where each category's value is known."""
        matrix = matrix.tocsc() if isinstance(matrix, sp.csr_array) else matrix
        table, inputs, used = self.table, self.inputs, self._measured[self.scaler.scales > 0]
        if table is not None:  # New rows are expected to have new dates.
            used = used[np.isin(used, np.flatnonzero(~np.isin(table.numbers, table.dates)))]
        for part in _batches(len(used), matrix.shape[0]):
            block = np.asfortranarray(_dense(matrix[:, used[part]]))
            yield from zip((inputs[at].column for at in used[part]), block.T, strict=True)
        if table is not None:
            yield from table.known_categories(matrix[:, len(table.numbers) :])

    def _standardize(self, block: np.ndarray) -> np.ndarray:
        for at, scale in self.log_scales.items():
            block[:, at] = scale.transform(block[:, at])
        flags = np.isnan(block[:, self.gaps])
        block = np.nan_to_num(self.scaler.transform(block), copy=False)
        block = block.clip(-_MAX_DEVIATIONS, _MAX_DEVIATIONS)
        return np.hstack([block, flags]) / self._divisor


class _Measurements(NamedTuple):
    log_scales: dict[int, LogScale]
    scaler: Standardizer
    gaps: np.ndarray


def _fit_bag(matrix: Matrix) -> tuple[np.ndarray, np.ndarray]:
    """Return the columns of the bag of words, and each one's inverse document frequency per usual count."""
    n_rows, used = matrix.shape[0], (matrix != 0).sum(axis=0)
    bag = np.flatnonzero(used <= n_rows / 2)
    entries = sp.csr_array(matrix[:, bag], dtype=np.float64)
    totals = entries.sum(axis=0)
    counts = ((entries < 0).sum(axis=0) == 0) & ~np.isnan(totals)
    if counts.sum() < _MIN_BAG_COLUMNS:
        return bag[:0], np.empty(0)
    bag, totals = bag[counts], totals[counts]
    usual = np.divide(totals, used[bag], out=np.ones(len(bag)), where=totals > 0)
    return bag, (1 + np.log((1 + n_rows) / (1 + used[bag]))) / usual


def _fit_measurements(matrix: Matrix, measured: np.ndarray) -> _Measurements:
    log_scales, (centers, scales), has_gaps = {}, np.zeros((2, len(measured))), np.zeros(len(measured), bool)
    matrix = matrix.tocsc() if isinstance(matrix, sp.csr_array) else matrix
    for part in _batches(len(measured), matrix.shape[0]):
        block = np.asfortranarray(_dense(matrix[:, measured[part]]))
        has_gaps[part] = np.isnan(block).any(axis=0)
        for at, column in enumerate(block.T, part.start):
            column[find_wild(column)] = np.nan
            if (scale := LogScale.fit(column)) is not None:
                log_scales[at], column[:] = scale, scale.transform(column)
        scaler = Standardizer.fit(block)
        centers[part] = scaler.centers
        # The mean of a constant can be off by rounding, which is no variance.
        scales[part] = np.where(np.fmax.reduce(block) > np.fmin.reduce(block), scaler.scales, 0)
    return _Measurements(log_scales, Standardizer(centers, scales), np.flatnonzero(has_gaps))


def _batches(n_lines: int, line_length: int) -> list[slice]:
    """Cut rows or columns into batches that are small enough to hold in double precision."""
    return list(gen_batches(n_lines, 1 + _CELLS_AT_ONCE // max(line_length, 1))) if n_lines else []


def _dense(matrix: Matrix) -> np.ndarray:
    return (matrix if isinstance(matrix, np.ndarray) else matrix.toarray()).astype(np.float64)


def _kurtosis(values: np.ndarray) -> float:
    deviations = values - values.mean()
    squares = np.square(deviations / abs(deviations).max())
    return float(np.square(squares).mean() / squares.mean() ** 2)


def _table_matrix(table: pd.DataFrame, encoder: TableEncoder) -> Matrix:
    numbers = encoder.numbers_of(table)
    if not encoder.categories and not encoder.words:
        return numbers
    return sp.hstack([sp.csr_array(numbers), encoder.flags_of(table)], format="csr")


def _checked_matrix(features: FeaturesLike) -> Matrix:
    if sp.issparse(features):
        matrix = sp.csr_array(features, copy=True)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        values = matrix.data
    else:
        try:
            matrix = np.asarray(features)
            values = matrix = matrix if matrix.dtype.kind in "biuf" else matrix.astype(float)
        except (TypeError, ValueError):
            raise InputError("A feature matrix must hold numbers. Give categories in a DataFrame.") from None
    if matrix.ndim != 2:
        raise InputError(
            f"Features must be a table or a matrix with rows and columns, not shape {matrix.shape}."
        )
    if (values > _MAX_VALUE).any() or (values < -_MAX_VALUE).any():
        raise InputError("The features hold an infinite or enormous value. Replace it, or leave it blank.")
    return matrix
