import numpy as np

from hoplearn.core.modelfile import Contents
from hoplearn.core.packing import Record


def migrate(contents: Contents) -> None:
    state, no_keys = contents.state, np.empty(0, np.uint64)
    regressions = {name: state.pop(name) for name in ("arms", "counts", "roots", "prior_weights")}
    regressions["prior_deviations"] = state.pop("prior_roots")
    state["regressions"] = Record("arm regressions", regressions)
    state["encoder"] = _bandit_encoder_record(state.pop("contexts"))
    state |= {"time_keys": no_keys, "log_checksums": state.pop("logs")}
    contents.parameters["arms"], contents.training["row_keys"] = regressions["arms"], no_keys


def _bandit_encoder_record(coder: dict) -> Record:
    _, means, deviations = np.array(list(coder["numbers"].values()), float).reshape(-1, 3).T
    standardizer = Record("standardizer", {"centers": means, "scales": 1 / deviations})
    fields = {
        "numbers": {name: position for name, (position, _, _) in coder["numbers"].items()},
        "categories": coder["levels"],
        "intercept": coder["intercept"],
        "standardizer": standardizer if coder["fixed"] else None,
    }
    return Record("context encoder", fields)
