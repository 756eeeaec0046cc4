"""The rows that a task learns from or is scored on."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hoplearn.core.errors import InputError
from hoplearn.core.wording import examples
from hoplearn.evaluation.keys import Keys

#: Positions in a dataset.
Rows = NDArray[np.intp]

MARKS = ("train", "validation", "test", "none")


@dataclass(frozen=True, kw_only=True)
class Dataset(ABC):
    """Rows with an identity: labelled nodes, edges, texts, ratings, periods or episodes.

    A subclass adds its fields, and lists in `per_row` those that have one entry per row. The others,
    such as the graph around labelled nodes, are shared by every subset.

    Attributes
    ----------
    marks
        The user's own split: one of `MARKS` for each row.
    columns
        The names of the columns that the rows were read from, by role.
    """

    per_row: ClassVar[tuple[str, ...]]
    #: Whether the rows are in order of time. If not, their order means nothing and must change nothing.
    ordered: ClassVar[bool] = False

    marks: np.ndarray | None = None
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(getattr(self, self.per_row[0]))

    def take(self, rows: Rows) -> Self:
        """Return some of the rows, in the order given."""
        fields = {name: getattr(self, name) for name in (*self.per_row, "marks")}
        return replace(self, **{name: value[rows] for name, value in fields.items() if value is not None})

    @abstractmethod
    def keys(self) -> Keys:
        """Return each row's key, or rows x keys where a row can be recognised in several ways.

        A row counts as trained on if the model holds any of its keys. Rows that share their first key
        are copies of each other, and stay on one side of every split.
        """

    def strata(self) -> np.ndarray | None:
        """Return a number for each row, such as its class, whose proportions a split should keep."""
        return None

    def marked(self, mark: str) -> Rows:
        """Return the rows with a mark. Unless some are marked for training, the unmarked ones are."""
        if self.marks is None:
            return np.arange(len(self) if mark == "train" else 0)
        return np.flatnonzero(
            self.marks == ("none" if mark == "train" and "train" not in self.marks else mark)
        )


def as_marks(split: ArrayLike | None, n_rows: int) -> np.ndarray | None:
    """Return a user's split as `Dataset.marks`, after checking it."""
    if split is None:
        return None
    marks = np.asarray(split, str)
    if marks.shape != (n_rows,):
        raise InputError(f"There are {n_rows:,} rows, and a split of shape {marks.shape}. Mark each row.")
    if len(unknown := np.setdiff1d(marks, MARKS)):
        raise InputError(f"The split holds {examples(unknown)}. Use train, validation, test or none.")
    return marks
