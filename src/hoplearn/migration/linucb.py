import numpy as np

from hoplearn.core.modelfile import Contents
from hoplearn.core.packing import Record


def migrate(contents: Contents) -> None:
    state = contents.state
    regressions = {name: state.pop(name) for name in ("arms", "counts", "roots", "prior_weights")}
    regressions["prior_deviations"] = state.pop("prior_roots")
    state["regressions"] = Record("arm regressions", regressions)
    state["encoder"] = _bandit_encoder_record(state.pop("contexts"))
    state |= {"n_remembered": 0, "whole_logs": state.pop("logs")}
    contents.parameters["arms"] = regressions["arms"]
    contents.training["row_keys"] = np.array([checksum for _, checksum in state["whole_logs"]], np.uint64)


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
