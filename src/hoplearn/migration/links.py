from hoplearn.core.modelfile import Contents
from hoplearn.core.packing import Record
from hoplearn.migration.attributed import attributed_graph_record


def migrate(contents: Contents) -> None:
    state = contents.state
    fitted = state.pop("fitted")
    state["inputs"] = attributed_graph_record(state["inputs"])
    state["network"] = _pair_mlp_record(fitted) if "basis" in fitted else _gae_record(fitted["weights"])


def _gae_record(weights: dict) -> Record:
    return Record("gae", {"hidden": weights["first.weight"].shape[1], "weights": weights})


def _pair_mlp_record(fitted: dict) -> Record:
    fields = {name: fitted[name] for name in ("basis", "directed", "seed")}
    fields["scaler"] = Record("standardizer", {"centers": fitted["centers"], "scales": 1 / fitted["spreads"]})
    for name, layer in (("hidden", 0), ("output", 2)):
        weights, biases = fitted["weights"][f"{layer}.weight"], fitted["weights"][f"{layer}.bias"]
        fields[name] = Record("linear", {"coefficients": weights, "intercepts": biases})
    return Record("pair mlp", fields)
