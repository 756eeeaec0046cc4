"""Checking the settings that the neural estimators share, before any work is done."""

from typing import Any

from hoplearn.core.errors import check_count, check_number
from hoplearn.core.seeds import RandomState, resolve_seed
from hoplearn.gcn import parallel
from hoplearn.gcn.devices import resolve_device
from hoplearn.gcn.training import Schedule

_MAX_SIZES = {"hidden": 4096, "hops": 64, "layers": 16}


def check_settings(estimator: object) -> None:
    """Refuse sizes, rates or a device that cannot be used. None stands for a default."""
    for name, limit in _MAX_SIZES.items():
        if (size := getattr(estimator, name, None)) is not None:
            check_count(name, size, at_most=limit)
    check_number("dropout", getattr(estimator, "dropout", 0), at_least=0, below=1)
    Schedule().overridden_by(estimator)
    resolve_device(getattr(estimator, "device", None))


def schedule_settings(settings: dict[str, Any]) -> dict[str, Any]:  # TRANSITIONAL
    names = ("epochs", "patience", "learning_rate", "weight_decay", "batch_size")
    return {name: settings[name] for name in names if settings.get(name) is not None}


def shared_seed(random_state: RandomState) -> int:
    """Return a seed that is the same in every process under `torchrun`, so that all split alike."""
    return int(parallel.agree(resolve_seed(random_state)))
