"""The settings that the neural estimators share."""

from dataclasses import dataclass, fields

from sklearn.base import BaseEstimator

from hoplearn.core.errors import check_count, check_number
from hoplearn.core.seeds import RandomState, resolve_seed
from hoplearn.gcn import parallel
from hoplearn.gcn.devices import resolve_device
from hoplearn.gcn.training import Schedule

_MAX_SIZES = {"hidden": 4096, "hops": 64, "layers": 16, "leaves": 4096}


@dataclass(frozen=True)
class NetworkSettings:
    """What a user has set for a model's networks and trees. None stands for a default."""

    dropout: float
    verbose: bool
    hidden: int | None
    hops: int | None
    layers: int | None
    leaves: int | None
    epochs: int | None
    patience: int | None
    learning_rate: float | None
    weight_decay: float | None
    batch_size: int | None

    @classmethod
    def of(cls, estimator: BaseEstimator) -> "NetworkSettings":
        """Take an estimator's parameters of these names."""
        parameters = estimator.get_params(deep=False)
        return cls(**{field.name: parameters.get(field.name) for field in fields(cls)})


def check_settings(estimator: object) -> None:
    """Refuse sizes, rates or a device that cannot be used. None stands for a default."""
    for name, limit in _MAX_SIZES.items():
        if (size := getattr(estimator, name, None)) is not None:
            check_count(name, size, at_most=limit)
    check_number("dropout", getattr(estimator, "dropout", 0), at_least=0, below=1)
    Schedule().overridden_by(estimator)
    resolve_device(getattr(estimator, "device", None))


def shared_seed(random_state: RandomState) -> int:
    """Return a seed that is the same in every process under `torchrun`, so that all split alike."""
    return int(parallel.agree(resolve_seed(random_state)))
