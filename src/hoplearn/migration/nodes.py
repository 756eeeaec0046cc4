import numpy as np

from hoplearn.core.modelfile import Contents
from hoplearn.core.packing import Record
from hoplearn.evaluation.keys import id_keys
from hoplearn.migration.attributed import attributed_graph_record

_NODE_NETWORKS = {"smoothed": "APPNP", "separate": "H2GCN", "gcn": "GCN"}


def migrate(contents: Contents) -> None:
    state = contents.state
    inputs, known, members = state.pop("inputs"), state.pop("known"), state.pop("members")
    kind = "multilabel" if known["truth"].ndim == 2 else "multiclass"
    state["targets"] = Record(kind, {"values": known["truth"], "classes": known["classes"]})
    state.update(graph=attributed_graph_record(inputs), rows=known["rows"], n_validation=0)
    stack = {
        "members": {member["name"]: _node_member(member, inputs) for member in members},
        "weights": {member["name"]: member["weight"] for member in members},
    }
    state["stack"] = Record("stack", stack)
    contents.training["row_keys"] = np.sort(id_keys(inputs["nodes"][known["rows"]]))


def _node_member(member: dict, inputs: dict) -> Record:
    name, arrays, choices = member["name"], member["arrays"], member["choices"]
    if name in _NODE_NETWORKS:
        return Record("node network", {"architecture": _NODE_NETWORKS[name], "weights": arrays, **choices})
    if name == "propagation":
        return Record("label propagation", {"hops": None})
    linear = Record("linear", {"coefficients": arrays["weights"][:-1], "intercepts": arrays["weights"][-1]})
    reads = "structure" if name == "structure" and inputs["encoder"] else "features"
    return Record("node regression", {"reads": reads, "linear": linear, "C": choices["strength"]})
