import numpy as np

from hoplearn.core.modelfile import Contents
from hoplearn.core.packing import Record

_TRAFFIC_NAMES = {
    "named": "named_sensors",
    "usual": "seasonal_profile",
    "trust": "shrinkage",
    "widening": "conformal_scale",
}
_TRAFFIC_LAYERS = {
    "sensors": "embeddings",
    "first": "input",
    "of_sensor": "sensor_input",
    "of_time": "time_input",
    "last": "output",
    "learned": "log_weights",
}


def migrate(contents: Contents) -> None:
    state, n_sensors = contents.state, len(contents.state["sensors"])
    contents.training["columns"] = contents.parameters.pop("columns") or {}
    state |= {new: state.pop(old) for old, new in _TRAFFIC_NAMES.items()}
    state["sensor_order"], state["non_negative"] = np.arange(n_sensors), state.pop("floor") is not None
    scaling = {"centers": state.pop("centre"), "scales": 1 / state.pop("scale")}
    state["standardizer"] = Record("standardizer", scaling)
    state["weights"] = {
        ".".join(_TRAFFIC_LAYERS.get(word, word) for word in name.split(".")): array
        for name, array in state.pop("network").items()
    }
    times = {"start": state.pop("span")[0], "step": state.pop("step"), "utc_offset": None}
    state["timeline"] = Record("traffic timeline", times | {"row_hashes": state.pop("fingerprints")})
