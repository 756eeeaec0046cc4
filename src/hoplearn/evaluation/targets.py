"""What a model predicts for each row: a class, several classes (multilabel), or a number.

A model's raw outputs are logits for classes, and the value itself for a number. Each kind of target knows
its link from outputs to predictions, its proper loss and its metrics, so stacks and reports serve all three.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit, log_softmax, logit, softmax

from hoplearn.core.errors import InputError
from hoplearn.core.notes import note
from hoplearn.core.packing import record
from hoplearn.core.wording import examples, shown
from hoplearn.evaluation.dataset import Rows
from hoplearn.evaluation.metrics import ACCURACY, MACRO_F1, MAE, MICRO_F1, RMSE, ROC_AUC, Metric, micro_f1
from hoplearn.evaluation.ranking import DEFAULT_BUDGET, ranking_metrics
from hoplearn.graph.ids import locate
from hoplearn.io.wild import describe_wild, find_wild

MAX_CLASSES = 5000
_MAX_FRACTIONS = 50
_MAX_NUMBER = 1e100
#: A class is rare if it has less than this part of an even share: under 10% of the rows, for two classes.
RARE = 0.2


@dataclass(frozen=True)
class Targets(ABC):
    """The truth about some rows."""

    values: np.ndarray

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Rows) -> Self:
        return replace(self, values=self.values[rows])

    @property
    @abstractmethod
    def width(self) -> int:
        """The number of raw outputs for each row."""

    @abstractmethod
    def matrix(self) -> np.ndarray:
        """Return the truth as rows x `width`: the numbers, or a flag for each class."""

    @abstractmethod
    def constant(self) -> np.ndarray:
        """Return the `width` raw outputs that are best for a row about which nothing is known."""

    @abstractmethod
    def link(self, outputs: np.ndarray) -> np.ndarray:
        """Turn raw outputs into probabilities or values."""

    @abstractmethod
    def loss(self, outputs: np.ndarray) -> float:
        """Return the mean negative log-likelihood of a row."""

    @abstractmethod
    def gradient(self, outputs: np.ndarray) -> np.ndarray:
        """Return the derivative of the summed `loss` by each output."""

    @abstractmethod
    def metrics(self) -> list[Metric]:
        """Return the metrics that suit these targets, the main one first."""

    @abstractmethod
    def followed_by(self, *others: Self) -> Self:
        """Join these targets with others."""

    @abstractmethod
    def check_trainable(self) -> None:
        """Refuse targets from which nothing can be learned."""

    def strata(self) -> np.ndarray | None:
        """Return the groups whose proportions a split should keep."""
        return None


@record("numbers")
@dataclass(frozen=True)
class Numbers(Targets):
    """One number per row. The loss is Gaussian with the errors' own variance, so it has no unit."""

    @property
    def width(self) -> int:
        return 1

    def matrix(self) -> np.ndarray:
        return self.values.reshape(-1, 1)

    def constant(self) -> np.ndarray:
        return self.matrix().mean(axis=0)

    def link(self, outputs: np.ndarray) -> np.ndarray:
        return outputs

    def loss(self, outputs: np.ndarray) -> float:
        return float(np.log(self._variance(outputs)) / 2)

    def gradient(self, outputs: np.ndarray) -> np.ndarray:
        errors = outputs - self.values
        return errors / (self._variance(outputs) * errors[:1].size)

    def metrics(self) -> list[Metric]:
        return [RMSE, MAE]

    def followed_by(self, *others: Self) -> Self:
        return replace(self, values=np.concatenate([part.values for part in (self, *others)]))

    def check_trainable(self) -> None:
        if not np.ptp(self.values):
            raise InputError(
                f"Every training label is {self.values.flat[0]:g}, so there is nothing to learn."
            )

    def _variance(self, outputs: np.ndarray) -> float:
        return float(np.mean(np.square(outputs - self.values))) + 1e-30


@dataclass(frozen=True)
class Classes(Targets):
    """What multiclass and multilabel targets share. `classes` names the columns of every prediction."""

    classes: np.ndarray

    @abstractmethod
    def flags(self) -> np.ndarray:
        """Return the truth as boolean rows x classes."""

    @abstractmethod
    def counts(self) -> np.ndarray:
        """Return the number of rows of each class."""

    @abstractmethod
    def strata(self) -> np.ndarray:
        """Return one class for each row."""

    @property
    def width(self) -> int:
        return len(self.classes)

    def matrix(self) -> np.ndarray:
        return self.flags()

    def gradient(self, outputs: np.ndarray) -> np.ndarray:
        return self.link(outputs) - self.flags()

    def shares(self) -> np.ndarray:
        """Return each class's share of the rows, never quite 0 or 1."""
        return ((self.counts() + 0.5) / (len(self) + 1)).astype(np.float32)

    def align(self, probabilities: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Put the probabilities of a model's `classes` into the columns of these targets."""
        aligned = np.zeros((len(probabilities), len(self.classes)), probabilities.dtype)
        aligned[:, locate(pd.Index(self.classes), classes)] = probabilities
        return aligned

    def followed_by(self, *others: Self) -> Self:
        """Join labels, and drop the classes that none has, so that a model does not learn of test classes."""
        joined = replace(self, values=np.concatenate([part.values for part in (self, *others)]))
        values, present = joined.values, joined.counts() > 0
        values = values[:, present] if values.ndim == 2 else (present.cumsum() - 1)[values]
        return replace(self, values=values, classes=self.classes[present])

    def check_trainable(self) -> None:
        present = self.classes[self.counts() > 0]
        if len(present) < 2:
            found = f"one class only ({examples(present)})" if len(present) else "no class"
            raise InputError(
                f"The training labels have {found}. "
                "Training needs two classes or more, so label some of the other rows too."
            )


@record("multiclass")
@dataclass(frozen=True)
class Multiclass(Classes):
    """One class per row: `values` holds its position in `classes`."""

    def constant(self) -> np.ndarray:
        logs = np.log(self.shares())
        return logs - logs.mean()

    def link(self, outputs: np.ndarray) -> np.ndarray:
        return softmax(outputs, axis=1)

    def loss(self, outputs: np.ndarray) -> float:
        return float(-log_softmax(outputs, axis=1)[np.arange(len(self)), self.values].mean())

    def metrics(self) -> list[Metric]:
        return self.metrics_for(self.common())

    def metrics_for(self, common: int | None, budget: float = DEFAULT_BUDGET) -> list[Metric]:
        """Return the metrics for a model whose training labels had this `common` class."""
        if common is not None:
            return [*ranking_metrics(common, budget), ACCURACY, MACRO_F1]
        return [ACCURACY, MACRO_F1, ROC_AUC] if len(self.classes) == 2 else [ACCURACY, MACRO_F1]

    def common(self) -> int | None:
        """Return the class with over 90% of the rows, if there is one. Only a ranking finds the rest."""
        counts = self.counts()
        return int(counts.argmax()) if (1 - RARE / 2) * len(self) < counts.max() < len(self) else None

    def strata(self) -> np.ndarray:
        return self.values

    def flags(self) -> np.ndarray:
        return self.values[:, None] == np.arange(len(self.classes))

    def counts(self) -> np.ndarray:
        return np.bincount(self.values, minlength=len(self.classes))

    def rare(self) -> np.ndarray:
        """Tell for each class whether it is so rare that accuracy would not notice its loss."""
        return self.shares() < RARE / self.width

    def labels(self) -> np.ndarray:
        """Return each row's class by name."""
        return self.classes[self.values]


@record("multilabel")
@dataclass(frozen=True)
class Multilabel(Classes):
    """Any number of classes per row: `values` is boolean rows x classes. Metrics take `decide`'s flags."""

    def constant(self) -> np.ndarray:
        return logit(self.shares())

    def link(self, outputs: np.ndarray) -> np.ndarray:
        return expit(outputs)

    def loss(self, outputs: np.ndarray) -> float:
        return float((np.logaddexp(0, outputs) - self.values * outputs).sum(axis=1).mean())

    def metrics(self) -> list[Metric]:
        return [MICRO_F1, MACRO_F1]

    def strata(self) -> np.ndarray:
        """Return each row's rarest class."""
        by_rarity = np.argsort(self.counts(), kind="stable")
        return by_rarity[self.values[:, by_rarity].argmax(axis=1)]

    def flags(self) -> np.ndarray:
        return self.values

    def counts(self) -> np.ndarray:
        return self.values.sum(axis=0)

    def best_threshold(self, probabilities: np.ndarray) -> float:
        """Return the threshold for `decide` with the best micro-F1 on these rows."""
        thresholds = np.linspace(0.5, 0.05, 19).tolist()
        return max(thresholds, key=lambda threshold: micro_f1(self.values, decide(probabilities, threshold)))


def decide(probabilities: np.ndarray, threshold: float) -> np.ndarray:
    """Flag each row's likeliest class, and every other that reaches the threshold."""
    flags = probabilities >= threshold
    flags[np.arange(len(flags)), probabilities.argmax(axis=1)] = True
    return flags


def encode_labels(labels: ArrayLike, n_rows: int, known: np.ndarray | None = None) -> Multiclass:
    """Number one label per row. The classes are sorted, after those that a model already knows.

    Examples
    --------
    >>> encode_labels(["spam", "ham", "spam"], 3).values.tolist()
    [1, 0, 1]
    """
    array = labels if isinstance(labels, np.ndarray) else np.asarray(labels, dtype=object)
    if array.shape not in ((n_rows,), (n_rows, 1)):
        raise InputError(f"There are {n_rows:,} rows, and labels of shape {array.shape}. Give one per row.")
    column = pd.Series(array.ravel()).infer_objects()
    if (blank := column.isna()).any():
        raise InputError(f"Row {blank.argmax() + 1:,} has no label. Give it one, or leave it out.")
    try:
        classes = pd.Index(column.unique()).sort_values()
    except TypeError:
        raise InputError("The labels mix text and numbers. Write them all the same way.") from None
    if known is None:
        _check_classes(classes)
    else:
        new = locate(pd.Index(known), classes) < 0
        if new.all() and len(classes):
            raise InputError(
                f"No label is a class of the model. The labels look like {examples(classes[:3])}, and the "
                f"classes like {examples(known[:3])}."
            )
        classes = pd.Index(known).append(classes[new]) if new.any() else pd.Index(known)
    return Multiclass(locate(classes, column), classes.to_numpy())


def encode_numbers(values: ArrayLike, ids: pd.Index) -> np.ndarray:
    """Return one finite number for each of the `ids`, or NaN for a wild one, which would spoil a model."""
    column = pd.Series(np.asarray(values, object).ravel())
    if len(column) != len(ids):
        raise InputError(f"There are {len(ids):,} rows, and {len(column):,} values. Give one per row.")
    numbers = pd.to_numeric(column, errors="coerce").to_numpy(float)
    if (bad := ~(abs(numbers) < _MAX_NUMBER)).any():
        at = bad.argmax()
        raise InputError(f"The value of {examples(ids[[at]])} is {shown(column[at])}. Give a finite number.")
    if (wild := find_wild(numbers, amounts=True)).any():
        note(f"Left out as an outlier: {describe_wild('label', numbers, wild, ids, 'row')}.")
    return np.where(wild, np.nan, numbers)


def encode_label_sets(
    rows: Rows, labels: ArrayLike, n_rows: int, known: np.ndarray | None = None
) -> Multilabel:
    """Like `encode_labels`, for labels that are listed beside their rows, any number to a row."""
    listed = encode_labels(labels, len(rows), known)
    flags = np.zeros((n_rows, len(listed.classes)), bool)
    flags[rows, listed.values] = True
    return Multilabel(flags, listed.classes)


def _check_classes(classes: pd.Index) -> None:
    fractions = np.count_nonzero(np.asarray(pd.to_numeric(classes, errors="coerce"), float) % 1 > 0)
    if len(classes) > MAX_CLASSES or fractions > _MAX_FRACTIONS:
        raise InputError(
            f"The labels take {len(classes):,} values ({examples(classes[:3])}), which look like ids or "
            f"measurements. Check that the right column holds the labels ({MAX_CLASSES:,} classes at most)."
        )
