"""What a task tells the protocol: what its rows are, how to split them, and how to fit and score a model."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

from sklearn.base import clone

from hoplearn.core.errors import check_count
from hoplearn.core.model import Model
from hoplearn.core.report import LeadingCases, Predictions, Report
from hoplearn.evaluation.dataset import Dataset
from hoplearn.evaluation.keys import Keys
from hoplearn.evaluation.splits import Split, stratified_folds

M = TypeVar("M", bound=Model)
D = TypeVar("D", bound=Dataset)


@dataclass(frozen=True, kw_only=True)
class Task(ABC, Generic[M, D]):
    """A kind of problem. Its fields are the settings of the protocol, and it holds no data.

    Attributes
    ----------
    seed
        Decides the split.
    folds
        Test on each of this many folds in turn, and pool the scores. By default one part is held out.
    """

    #: What is scored and what the rows are, for titles and notes: "Text classes", "texts".
    subject: ClassVar[str]
    unit: ClassVar[str]
    #: The test part is one of this many.
    parts: ClassVar[int] = 5
    #: Whether a model can be scored without being given data, as an agent can on fresh episodes.
    makes_own_data: ClassVar[bool] = False

    seed: int = 0
    folds: int | None = None

    def __post_init__(self) -> None:
        check_count("seed", self.seed, at_least=0, at_most=2**32 - 1)
        if self.folds is not None:
            check_count("folds", self.folds, at_least=2, at_most=100)

    @classmethod
    def suited_to(cls, model: object, *data: Any, **more_data: Any) -> "type[Task]":
        """Return the task for these arguments of ``fit``, where a model can learn from data of two sorts."""
        return cls

    @abstractmethod
    def dataset(self, model: M, *data: Any, **more_data: Any) -> D:
        """Check the arguments of the model's ``fit``, and return them as rows. Note every row left out."""

    def split(self, data: D) -> list[Split]:
        """Return one split or, with `folds`, several. Where there is time, override this to split by it."""
        folds = stratified_folds(data.keys(), data.strata(), self.folds or self.parts, self.seed)
        return folds if self.folds else folds[:1]

    def splits_by_time(self, data: D) -> bool:
        """Tell whether `split` holds out the latest rows, and not random ones."""
        return data.ordered

    @abstractmethod
    def fit(self, model: M, train: D, validation: D | None) -> M:
        """Fit the model. It may choose settings on the `validation` rows, but never trains on them."""

    def refits(self, model: M) -> bool:
        """Tell whether a scored model is trained again with the held-out rows, or kept as it is."""
        return True

    def refit(self, model: M, data: D) -> M:
        """Return a copy of a fitted model that is trained on more rows. The model itself stays as it is."""
        return self.fit(clone(model), data, None)

    @abstractmethod
    def predict(self, model: M, test: D) -> Predictions:
        """Return what the model, its parts and the baselines say about the test rows."""

    @abstractmethod
    def score(self, model: M, test: D, predictions: Predictions, title: str) -> Report:
        """Return `hoplearn.evaluation.comparison.compare` of the predictions, with the task's details."""

    def leading_cases(self, model: M, test: D, predictions: Predictions) -> LeadingCases | None:
        """Return the test rows that a reader should see first, with reasons. Only a page asks for them."""
        return None

    def trained_keys(self, model: M) -> Keys:
        """Return the keys of a model's training rows. One that holds the rows need not save their keys."""
        return model.row_keys_

    def scores_copies(self) -> bool:
        """Tell whether the user asked for a split that leaks, so copies of training rows are scored too."""
        return False
