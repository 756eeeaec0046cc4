"""The base of every model, agent and bandit: a scikit-learn estimator that can be saved."""

from typing import Any, ClassVar, Self

from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from hoplearn.core.errors import InputError
from hoplearn.core.files import PathLike
from hoplearn.core.modelfile import damaged, read_model_file, write_model_file
from hoplearn.core.packing import Arrays, pack, unpack

# These describe the machine and not the model, so a loaded model has their defaults.
_MACHINE_SETTINGS = ("n_jobs", "device", "verbose")


class Model(BaseEstimator):
    """An estimator with a model file.

    A subclass names its `kind` (a key of ``hoplearn.loading.KINDS``) and lists its fitted attributes
    in ``_saved``. It extends `_state` and `_restore` for whatever is not plain data, such as a network.
    """

    kind: ClassVar[str]
    _saved: ClassVar[tuple[str, ...]] = ()
    #: Parameters that are code, such as a user's network. The caller of `hoplearn.load` names them again.
    _named_again: ClassVar[tuple[str, ...]] = ()

    def save(self, path: PathLike) -> None:
        """Write the fitted model to a file that `hoplearn.load` opens."""
        self._check_fitted()
        parameters = {
            name: value
            for name, value in self.get_params(deep=False).items()
            if name not in _MACHINE_SETTINGS + self._named_again
        }
        if not hasattr(parameters.get("random_state"), "__index__"):
            parameters.pop("random_state", None)  # A generator has moved on since it was used.
        arrays: Arrays = {}
        header = {
            "kind": self.kind,
            "parameters": {name: pack(value, name, arrays) for name, value in parameters.items()},
            "state": {name: pack(value, f"state.{name}", arrays) for name, value in self._state().items()},
        }
        write_model_file(path, header, arrays)

    @classmethod
    def _load(cls, path: PathLike, **settings: Any) -> Self:
        header, arrays = read_model_file(path)
        unknown = sorted(set(settings) - set(cls._get_param_names()))
        if unknown:
            raise InputError(f"a model of kind {cls.kind!r} has no setting {unknown[0]!r}.", file=path)
        try:
            parameters = {name: unpack(value, arrays) for name, value in header["parameters"].items()}
            model = cls(**parameters | settings)
            model._restore({name: unpack(value, arrays) for name, value in header["state"].items()})
        except (InputError, ImportError):
            raise
        except Exception as error:  # The checksum held, but the content is not what this kind writes.
            raise damaged(path) from error
        return model

    def _state(self) -> dict[str, Any]:
        """Return what a saved model needs: scalars, lists, dicts, arrays, sparse matrices, pandas objects."""
        return {name: getattr(self, name) for name in self._saved}

    def _restore(self, state: dict[str, Any]) -> None:
        """Take back what `_state` returned."""
        for name in self._saved:
            setattr(self, name, state[name])

    def __sklearn_is_fitted__(self) -> bool:
        return all(hasattr(self, name) for name in self._saved)

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
