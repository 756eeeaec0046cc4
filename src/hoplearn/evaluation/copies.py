"""Recognising, by their values, the features that are only a copy of the labels."""

import math
from collections import Counter

import numpy as np
import pandas as pd
import scipy.sparse as sp

from hoplearn.evaluation.features import Matrix
from hoplearn.evaluation.targets import Classes, Multiclass, Multilabel

# A match counts if it is less likely than this to happen by chance, in any of the columns.
_MAX_CHANCE = 0.001
_ROWS_TO_SCREEN = 1000
_MIN_ROWS_FOR_NEAR_COPY = 30
_MIN_ROWS_PER_VALUE = 5
_MIN_CORRELATION = 0.9995
# With more values per class, texts are the ids of groups, and numbers are measurements.
_MAX_TEXTS_PER_CLASS, _MAX_NUMBERS_PER_CLASS = 10, 2


def find_copies(features: pd.DataFrame | Matrix, targets: Classes, exact: bool = False) -> list[int]:
    """Return the positions of the columns that give the classes away, under any name or code.

    A copy has exactly one value for each class, or is one of a set of flags that each mark exactly one class.
    It may have gaps. Unless `exact`, it may also have a few values per class, as subclasses do, and be wrong
    in about 1% of the rows. A feature that is merely strong has more exceptions, or many values.

    Examples
    --------
    >>> fraud = Multiclass(np.arange(30) % 2, np.array(["no", "yes"]))
    >>> table = pd.DataFrame({"id": range(30), "sum": np.arange(30) + 99 * fraud.values, "y": fraud.values})
    >>> find_copies(table, fraud)
    [2]
    """
    flags, counts = sp.csr_array(targets.flags()), targets.counts()
    marked, near = {}, []
    for at in _candidates(features, counts).tolist():
        values = _column(features, at)
        n_values = len(pd.unique(values[:_ROWS_TO_SCREEN]))
        if n_values <= len(counts) + 1:
            marked[at] = _marked_classes(pd.factorize(values)[0], flags, features.shape[1])
        is_number = pd.api.types.is_numeric_dtype(values)
        max_values = len(counts) * (_MAX_NUMBERS_PER_CLASS if is_number else _MAX_TEXTS_PER_CLASS)
        if not exact and isinstance(targets, Multiclass) and n_values <= max_values + 1:
            codes = pd.factorize(values)[0]
            if codes.max() < max_values and _gives_classes(codes, targets.values, features.shape[1]):
                near.append(at)
    copies = [at for at, classes in marked.items() if classes]
    if isinstance(targets, Multilabel):  # A column may also name each row's whole set of classes.
        sets, codes = np.unique(np.packbits(targets.values, axis=1), axis=0, return_inverse=True)
        as_one = Multiclass(codes.ravel(), np.arange(len(sets)))
        return sorted({*copies, *find_copies(features, as_one, exact)})
    marks_most_classes = len(set().union(*marked.values())) > np.count_nonzero(counts) / 2
    return sorted({*near, *copies}) if marks_most_classes else near


def find_equal_numbers(features: pd.DataFrame | Matrix, targets: np.ndarray) -> list[int]:
    """Return the positions of the columns that sort as numeric targets do, like a copy in any unit.

    Examples
    --------
    >>> income = np.arange(1.0, 41)
    >>> find_equal_numbers(pd.DataFrame({"age": income % 7, "log_income": np.log(income)}), income)
    [1]
    """
    copies = []
    for at in range(features.shape[1]):
        if pd.api.types.is_numeric_dtype(values := _column(features, at)):
            pairs = pd.DataFrame({"feature": values, "target": targets}, dtype=float).dropna()
            enough = len(pairs) >= _MIN_ROWS_FOR_NEAR_COPY and pairs.nunique().min() > 1
            if enough and abs(pairs.corr("spearman").iloc[0, 1]) > _MIN_CORRELATION:
                copies.append(at)
    return copies


def _candidates(features: pd.DataFrame | Matrix, counts: np.ndarray) -> np.ndarray:
    """Pass over the columns that are mostly 0, such as words, unless they are as common as some class."""
    n_rows, used = features.shape[0], np.asarray((features != 0).sum(axis=0))
    has_gaps = features.isna().any() if isinstance(features, pd.DataFrame) else np.isnan(features.sum(axis=0))
    possible = (used >= n_rows / 2) | np.isin(used, [counts, n_rows - counts])
    minority = n_rows - counts.max()
    possible |= abs(used - minority) <= minority / 10
    return np.flatnonzero(possible | np.asarray(has_gaps))


def _column(features: pd.DataFrame | Matrix, at: int) -> np.ndarray:
    if isinstance(features, pd.DataFrame):
        return features.iloc[:, at].to_numpy()
    return features[:, at] if isinstance(features, np.ndarray) else features[:, [at]].toarray().ravel()


def _marked_classes(codes: np.ndarray, flags: sp.csr_array, n_columns: int) -> set[int]:
    """Return the classes that a column's values stand for. A gap (-1) is tried as a value and as none."""
    marked: set[int] = set()
    shape = codes.max() + 2, flags.shape[1]
    for rows in (np.arange(len(codes)), np.flatnonzero(codes >= 0)):
        values, classes = codes[rows] + 1, flags[rows].tocoo()
        sizes, class_sizes = np.bincount(values), np.bincount(classes.col)
        joint = sp.coo_array((np.ones(classes.nnz), (values[classes.row], classes.col)), shape)
        joint.sum_duplicates()
        exact = (joint.data == sizes[joint.row]) & (joint.data == class_sizes[joint.col])
        sizes = sizes[sizes > 0]
        whole = len(sizes) == 2 or len(set(joint.row[exact])) == len(sizes)
        if whole and _log_partitions(sizes) > math.log(n_columns / _MAX_CHANCE):
            marked.update(joint.col[exact].tolist())
    return marked


def _gives_classes(codes: np.ndarray, classes: np.ndarray, n_columns: int) -> bool:
    """Tell whether each value's commonest class is almost always right. A few gaps (-1) may be left out."""
    filled = codes >= 0
    has_few_gaps = 0.5 <= filled.mean() < 1
    if has_few_gaps and _gives_classes(codes[filled], classes[filled], n_columns):
        return True
    n_rows, n_values = len(codes), len(pd.unique(codes))
    if n_rows < max(_MIN_ROWS_FOR_NEAR_COPY, _MIN_ROWS_PER_VALUE * n_values):
        return False
    joint = sp.csr_array((np.ones(n_rows, int), (codes + 1, classes)))
    sizes = joint.sum(axis=0)
    n_wrong, minority = n_rows - joint.max(axis=1).sum(), n_rows - sizes.max()
    if n_wrong > min(1 + n_rows // 100, n_rows // 50, minority // 10):
        return False
    # The ways to choose each value's class and the exceptions, against the ways to deal out the classes.
    log_matches = n_values * math.log(len(sizes)) + n_wrong * math.log(n_rows * len(sizes))
    return _log_partitions(sizes[sizes > 0]) - log_matches > math.log(n_columns / _MAX_CHANCE)


def _log_partitions(sizes: np.ndarray) -> float:
    """Return the log of the number of ways to cut the rows into groups of these sizes: 0 for ids."""
    repeats = Counter(sizes.tolist()).values()
    return math.lgamma(sizes.sum() + 1) - sum(math.lgamma(size + 1) for size in (*sizes, *repeats))
