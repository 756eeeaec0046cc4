from hoplearn.core.modelfile import Contents
from hoplearn.core.packing import Record

_TEXT_VIEWS = {"network": "graph words", "bayes": "presence", "spelling": "pieces"}


def migrate(contents: Contents) -> None:
    state = contents.state
    contents.training |= {"row_keys": state.pop("seen"), "columns": contents.parameters.pop("columns") or {}}
    members = {}
    for name, table in state.pop("tables").items():
        linear = Record("linear", {"coefficients": table[:-1], "intercepts": table[-1]})
        members[name] = Record("text member", {"view": _TEXT_VIEWS.get(name, name), "linear": linear})
    state["stack"] = Record("stack", {"members": members, "weights": state.pop("blend")})
    state["weights_without_graph"] = state.pop("blend_without_graph")
    state["vocabulary"] = Record("text vocabulary", state["vocabulary"])
