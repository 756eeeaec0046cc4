"""Checking the settings that the graph estimators share, before any work is done."""

from typing import Any

from hoplearn.core.errors import check_count, check_number
from hoplearn.core.seeds import RandomState, resolve_seed
from hoplearn.gcn import parallel
from hoplearn.gcn.devices import resolve_device
from hoplearn.gcn.training import Schedule

_MOST = {"hidden": 4096, "hops": 64, "layers": 16}
_OF_SCHEDULE = ("epochs", "patience", "learning_rate", "weight_decay", "batch_size")


def check_settings(estimator: Any) -> None:
    """Refuse sizes, rates or a device that cannot be used. None stands for a default."""
    settings = {name: value for name, value in estimator.get_params().items() if value is not None}
    for name in settings.keys() & _MOST:
        check_count(name, settings[name], at_most=_MOST[name])
    check_number("dropout", getattr(estimator, "dropout", 0), at_least=0, below=1)
    Schedule(**schedule_settings(settings))
    resolve_device(estimator.device)


def schedule_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """Return those of an estimator's parameters that are set and belong to a `Schedule`."""
    return {name: settings[name] for name in _OF_SCHEDULE if settings.get(name) is not None}


def shared_seed(random_state: RandomState) -> int:
    """Return a seed that is the same in every process under `torchrun`, so that all split alike."""
    return int(parallel.agree(resolve_seed(random_state)))
