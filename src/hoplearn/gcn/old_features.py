"""TRANSITIONAL: goes with gcn.inputs."""

from dataclasses import dataclass, field
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
import scipy.sparse as sp

from hoplearn.core.errors import InputError
from hoplearn.core.wording import examples

Matrix: TypeAlias = np.ndarray | sp.csr_array

MOST_CATEGORIES = 1000
# This many columns that are mostly zero and never negative are a bag of words, tags or categories.
_BAG_COLUMNS = 100
_BOXED_NUMBERS = ("integer", "floating", "mixed-integer-float", "boolean", "decimal", "empty")
_LARGEST = np.float64(1e100)
_MOST_DEVIATIONS = 8
_MOST_ROWS_MEASURED = 100_000
_LONG_TAIL = 5  # A kurtosis. The normal distribution has 3.


@dataclass
class FeatureEncoder:
    """Scales features so that a row's length is about 1. Its fields are plain data, for a model file.

    Measurements are standardised, with a gap at the mean and flagged in a column of its own. Those
    with a long tail, such as amounts, go on a logarithmic scale first. Categories become flags.
    A bag of words is weighted by rarity, and stays sparse.

    Attributes
    ----------
    columns
        A table's column names; None for a bare matrix.
    categories
        For each categorical column, its values.
    gaps, bag
        Positions of the columns that had gaps, and of those in the bag.
    centers, scales
        For each column, what is subtracted and then what it is multiplied by.
    tails
        For each long-tailed column, its position, and the origin and unit of `_logarithmic`.
    """

    columns: list[str] | None
    categories: dict[str, list[str]]
    gaps: np.ndarray
    bag: np.ndarray
    centers: np.ndarray
    scales: np.ndarray
    tails: list[tuple[int, float, float]] = field(default_factory=list)

    @classmethod
    def fit(cls, features: Any) -> Self:
        """Measure a DataFrame, or a dense or sparse matrix."""
        columns, categories = None, {}
        if isinstance(features, pd.DataFrame):
            features = _plain_table(features)
            columns = list(features.columns)
            categories = {name: _categories(features[name]) for name in _text_columns(features)}
        matrix = _numbers(features, columns, categories)
        if not matrix.shape[1]:
            raise InputError("The features have no usable column. Give numbers, or categories that repeat.")
        matrix = matrix[:: -(-matrix.shape[0] // _MOST_ROWS_MEASURED)]
        rows, width = matrix.shape
        entries = sp.coo_array(matrix)
        missing = np.isnan(entries.data)
        values, where = entries.data[~missing].astype(np.float64), entries.col[~missing]
        gaps, used = (
            np.bincount(entries.col[missing], minlength=width),
            np.bincount(where, values != 0, width),
        )
        present = np.maximum(rows - gaps, 1)
        centers = np.bincount(where, values, width) / present
        squares = np.bincount(where, (values - centers[where]) ** 2, width) + (present - used) * centers**2
        varies = squares > present * (1e-12 * centers) ** 2
        scales = np.divide(1, np.sqrt(squares / present), out=np.zeros(width), where=varies)
        bag = np.flatnonzero((used <= rows / 2) & (gaps == 0) & (np.bincount(where, values < 0, width) == 0))
        if len(bag) < _BAG_COLUMNS:
            bag = bag[:0]
        typical = np.bincount(where, values, width)[bag] / np.maximum(used[bag], 1)
        rarity = 1 + np.log((1 + rows) / (1 + used[bag]))
        centers[bag], scales[bag] = 0, rarity / np.where(typical > 0, typical, 1)
        encoder = cls(columns, categories, np.flatnonzero(gaps), bag, centers, scales)
        by_column = entries.tocsc()
        for column in np.setdiff1d(np.flatnonzero(varies), bag).tolist():
            encoder._shorten_tail(column, by_column[:, [column]].toarray().astype(np.float64))
        return encoder

    def _shorten_tail(self, column: int, values: np.ndarray) -> None:
        """Put a column on a logarithmic scale if that halves its kurtosis, as it never does for flags."""
        values = values[~np.isnan(values)]
        if (before := _kurtosis(values)) < _LONG_TAIL:
            return
        origin = float(np.clip(0, values.min(), values.max()))
        unit = float(max(np.quantile(abs(values[values != origin] - origin), 0.1), 1 / _LARGEST))
        values = _logarithmic(values, origin, unit)
        if _kurtosis(values) < before / 2:
            self.tails.append((column, origin, unit))
            self.centers[column], self.scales[column] = values.mean(), 1 / values.std()

    @property
    def width(self) -> int:
        """The number of columns that `transform` returns."""
        return len(self.scales) + len(self.gaps)

    def transform(self, features: Any) -> Matrix:
        """Return float32 rows: sparse if there is a bag, else dense."""
        if isinstance(features, pd.DataFrame):
            features = _plain_table(features)
        matrix = _numbers(features, self.columns, self.categories)
        if matrix.shape[1] != len(self.scales):
            raise InputError(
                f"The features have {matrix.shape[1]:,} columns, and the model was trained on "
                f"{len(self.scales):,}. Give the same columns."
            )
        measured = np.setdiff1d(np.arange(len(self.scales)), self.bag)
        dense = np.empty((matrix.shape[0], len(measured) + len(self.gaps)), np.float32)
        for start in range(0, len(dense), _MOST_ROWS_MEASURED):
            rows = slice(start, start + _MOST_ROWS_MEASURED)
            dense[rows] = self._standardise(matrix[rows][:, measured], measured)
        if not len(self.bag):
            return dense
        bag = sp.csr_array(sp.csr_array(matrix)[:, self.bag], dtype=np.float64)
        bag.data = np.nan_to_num(bag.data) * self.scales[self.bag][bag.indices]
        lengths = np.sqrt(bag.multiply(bag).sum(axis=1))
        bag.data /= np.repeat(np.where(lengths > 0, lengths, 1), np.diff(bag.indptr))
        return sp.hstack([bag, sp.csr_array(dense)], format="csr", dtype=np.float32)

    def _standardise(self, block: Any, columns: np.ndarray) -> np.ndarray:
        block = (block.toarray() if sp.issparse(block) else block).astype(np.float64)
        for column, origin, unit in self.tails:
            at = np.searchsorted(columns, column)
            block[:, at] = _logarithmic(block[:, at], origin, unit)
        block -= self.centers[columns]
        flags = np.isnan(block[:, np.searchsorted(columns, self.gaps)])
        block = np.nan_to_num(block * self.scales[columns]).clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)
        # Beside a bag, a few measurements must not drown the words.
        spread = max(len(columns), 16 if len(self.bag) else 1)
        return np.hstack([block, flags]) / np.sqrt(spread)


def _logarithmic(values: np.ndarray, origin: float, unit: float) -> np.ndarray:
    """Linear within a unit of the origin and logarithmic beyond it, so zeros and debts have a place."""
    return np.arcsinh((values - origin) / unit)


def _kurtosis(values: np.ndarray) -> float:
    deviations = values - values.mean()
    squares = np.square(deviations / abs(deviations).max())
    return float(np.square(squares).mean() / squares.mean() ** 2)


def usable_columns(table: pd.DataFrame) -> list[str]:
    """Return the names of the columns that hold numbers, or categories that repeat."""
    table = _plain_table(table)
    names = set(_text_columns(table))
    return [name for name in table.columns if name not in names or _categories(table[name])]


def _plain_table(table: pd.DataFrame) -> pd.DataFrame:
    """Name columns by text, spread vectors over columns, and turn dates and boxed numbers into numbers."""
    table = table.rename(columns=str)
    if not table.columns.is_unique:
        raise InputError(f"Feature names must differ: {examples(table.columns[table.columns.duplicated()])}.")
    for name in _text_columns(table):
        column, filled = table[name], table[name].dropna()
        if column.dtype.kind in "mM":
            elapsed = column - pd.Timestamp(0, tz=column.dt.tz) if column.dtype.kind == "M" else column
            table[name] = elapsed.dt.total_seconds()
        elif len(filled) and np.ndim(filled.iloc[0]) == 1:
            vectors = pd.DataFrame(
                [list(cell) if np.ndim(cell) else [] for cell in column], index=table.index
            )
            table = pd.concat([table.drop(columns=name), vectors.add_prefix(f"{name}_")], axis=1)
        elif column.dtype == object and pd.api.types.infer_dtype(filled) in _BOXED_NUMBERS:
            table[name] = pd.to_numeric(column).astype(float)
    return table


def _text_columns(table: pd.DataFrame) -> list[str]:
    return [str(name) for name, dtype in table.dtypes.items() if dtype.kind not in "biuf"]


def _spelled(column: pd.Series) -> pd.Series:
    """Return categories as text, with 7 and 7.0 alike."""
    codes, values = pd.factorize(column)
    names = pd.Series(np.asarray(values, object)).convert_dtypes().astype(str)
    return names.reindex(codes)


def _categories(column: pd.Series) -> list[str]:
    """Return the commonest values. One that occurs once is a name, and teaches nothing."""
    counts = _spelled(column).value_counts().sort_index()
    return sorted(counts[counts > 1].nlargest(MOST_CATEGORIES).index)


def _numbers(features: Any, columns: list[str] | None, categories: dict[str, list[str]]) -> Matrix:
    """Return one numeric matrix, with NaN for gaps."""
    if isinstance(features, pd.DataFrame) and columns is not None:
        matrix = _table_numbers(features, columns, categories)
    elif sp.issparse(features):
        matrix = sp.csr_array(features, copy=True)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
    else:
        try:
            matrix = np.asarray(features)
            matrix = matrix if matrix.dtype.kind in "biuf" else matrix.astype(float)
        except (TypeError, ValueError):
            raise InputError("A feature matrix must hold numbers. Give categories in a DataFrame.") from None
    if matrix.ndim != 2:
        raise InputError(
            f"Features must have one row a node and one column a feature, not shape {matrix.shape}."
        )
    values: Any = matrix.data if sp.issparse(matrix) else matrix
    if (values > _LARGEST).any() or (values < -_LARGEST).any():
        raise InputError("The features hold an infinite or enormous value. Replace it, or leave it blank.")
    return matrix


def _table_numbers(table: pd.DataFrame, columns: list[str], categories: dict[str, list[str]]) -> Matrix:
    needed = [name for name in columns if categories.get(name) != []]  # Names were of no use.
    if absent := [name for name in needed if name not in table.columns]:
        raise InputError(f"The features lack {examples(absent)}, which the model was trained on.")
    numeric = table[[name for name in columns if name not in categories]]
    if text := _text_columns(numeric):
        raise InputError(f"The feature {examples(text)} holds text, and held numbers in training.")
    exact = np.float32 if all(dtype == np.float32 for dtype in set(numeric.dtypes)) else np.float64
    parts = [numeric.to_numpy(exact, na_value=np.nan)]
    for name, values in categories.items():
        codes = pd.Index(values, dtype=object).get_indexer(_spelled(table[name]) if values else [])
        rows = np.flatnonzero(codes >= 0)
        parts.append(sp.csr_array((np.ones(len(rows)), (rows, codes[rows])), shape=(len(table), len(values))))
    return sp.hstack([sp.csr_array(part) for part in parts], format="csr") if categories else parts[0]
