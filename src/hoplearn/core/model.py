"""The base of every model, agent and bandit: a scikit-learn estimator that can be saved."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Self, TypeVar, cast

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from hoplearn.core.errors import InputError
from hoplearn.core.files import PathLike
from hoplearn.core.modelfile import Contents, write_model_file
from hoplearn.core.notes import collect_notes
from hoplearn.core.report import Report

#: The values to try for each parameter.
Grid = Mapping[str, Sequence[object]]
Method = TypeVar("Method", bound=Callable[..., object])

# These describe the machine and not the model, so a loaded model has their defaults.
_MACHINE_SETTINGS = ("n_jobs", "device", "verbose")
_TRAINING = ("row_keys_", "file_keys_", "columns_", "notes_", "report_")


class Model(BaseEstimator):
    """An estimator with a model file.

    A subclass names its `kind` (a key of ``hoplearn.tasks.KINDS``) and lists its fitted attributes in
    ``_saved``. They hold plain data: scalars, lists, dicts, arrays, sparse matrices, pandas objects and
    records (`hoplearn.core.packing.record`).

    Attributes
    ----------
    row_keys_ : numpy.ndarray
        The keys of the rows that the model was trained on.
    file_keys_ : tuple of int
        The keys of the files that a command trained it on. No later command on the model replaces those.
    columns_ : dict
        The names of the training file's columns, by role. Later files are searched for these first.
    notes_ : list of str
        What was left out or assumed in training.
    report_ : Report or None
        The held-out scores, if `hoplearn.train` or a command made the model.
    validation_score_ : float
        What `hoplearn.tune` maximises.
    """

    kind: ClassVar[str]
    #: What `hoplearn.tune` searches unless it is given a grid.
    default_grid: ClassVar[Grid] = {}
    _saved: ClassVar[tuple[str, ...]] = ()
    #: Parameters that are code, such as a user's network. The caller of `hoplearn.load` names them again.
    _code_parameters: ClassVar[tuple[str, ...]] = ()

    row_keys_: np.ndarray = np.empty(0, np.uint64)
    file_keys_: Sequence[int] = ()
    columns_: Mapping[str, Sequence[str]] = {}
    notes_: Sequence[str] = ()
    report_: Report | None = None
    validation_score_: float

    def validate(self, *data: Any, **more_data: Any) -> float:
        """Fit on the arguments of ``fit``, and return the validation score. Higher is better."""
        return float(self.fit(*data, **more_data).validation_score_)

    def trains_in_workers(self, *data: Any, **more_data: Any) -> bool:
        """Tell whether the arguments of ``fit`` would be the same in another process."""
        return True

    def summary(self) -> dict[str, object]:
        """Return a few facts about what the model was trained on, as ``hoplearn info`` shows them."""
        return {}

    def save(self, path: PathLike) -> None:
        """Write the fitted model to a file that `hoplearn.load` opens."""
        write_model_file(path, self._contents())

    def _contents(self) -> Contents:
        self._check_fitted()
        unsaved = _MACHINE_SETTINGS + self._code_parameters
        parameters = {name: value for name, value in self.get_params(False).items() if name not in unsaved}
        if not hasattr(parameters.get("random_state"), "__index__"):
            parameters.pop("random_state", None)  # A generator has moved on since it was used.
        training = {name.strip("_"): getattr(self, name) for name in _TRAINING}
        state = {name.strip("_"): getattr(self, name) for name in self._saved}
        return Contents(self.kind, parameters, state, training, self.summary())

    @classmethod
    def _from_contents(cls, contents: Contents, **settings: object) -> Self:
        """Undo `_contents`."""
        model = cls(**contents.parameters)
        if unknown := sorted(settings.keys() - model.get_params(deep=False).keys()):
            raise InputError(f"A model of kind {cls.kind!r} has no setting {unknown[0]!r}.")
        model.set_params(**settings)
        for name in cls._saved:
            setattr(model, name, contents.state[name.strip("_")])
        for name in _TRAINING:
            setattr(model, name, contents.training.get(name.strip("_"), getattr(cls, name)))
        return model

    def __sklearn_is_fitted__(self) -> bool:
        return all(hasattr(self, name) for name in self._saved)

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")


def fitting(fit: Method) -> Method:
    """Decorate a method that trains: its notes become ``notes_``, and earlier scores no longer apply."""

    @functools.wraps(fit)
    def fit_with_notes(model: Model, *data: object, **more_data: object) -> object:
        with collect_notes(getattr(model, "verbose", False)) as notes:
            model.notes_, model.report_ = notes, None  # Set first, so that checkpoints hold them too.
            return fit(model, *data, **more_data)

    return cast(Method, fit_with_notes)
