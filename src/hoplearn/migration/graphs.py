from hoplearn.core.modelfile import Contents
from hoplearn.core.packing import Record
from hoplearn.migration.attributed import feature_encoder_record


def migrate(contents: Contents) -> None:
    state, parameters = contents.state, contents.parameters
    plain, baselines = parameters["model"] == "gcn", state.pop("baselines")
    network = {
        "architecture": "GCN" if plain else "GraphSAGE",
        "hidden": parameters["hidden"] or 32,
        "layers": parameters["layers"] or (2 if plain else 3),
        "classes": len(state["classes"]),
        "epochs": len(state["history"]),
        "weights": state.pop("network"),
    }
    members = {"network": Record("graph network", network)}
    if (kernel := state.pop("kernel")) is not None:
        members["kernel"] = _graph_kernel(kernel, edges=True)
    state["stack"] = Record("stack", {"members": members, "weights": state.pop("weights")})
    state["majority"] = baselines["majority"]
    state["no_edges"] = _graph_kernel(baselines["no_edges"], edges=False)
    state["encoder"] = feature_encoder_record(state["encoder"])
    state["optional_attributes"] = state.pop("optional")


def _graph_kernel(kernel: dict, edges: bool) -> Record:
    scaler = Record("standardizer", {name: kernel.pop(name) for name in ("centers", "scales")})
    return Record("graph kernel", kernel | {"edges": edges, "scaler": scaler})
