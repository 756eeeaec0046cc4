from hoplearn.core.modelfile import Contents
from hoplearn.core.packing import Record

_TEXT_VIEWS = {
    "network": "graph_words",
    "opening": "position_weighted",
    "phrases": "word_ngrams",
    "bayes": "presence",
    "spelling": "char_ngrams",
}
_TEXT_FIELDS = {
    "pairs": "bigrams",
    "pieces": "char_ngrams",
    "pair_idf": "bigram_idf",
    "piece_idf": "char_ngram_idf",
    "spelled": "max_spelled",
}


def migrate(contents: Contents) -> None:
    state = contents.state
    contents.training |= {"row_keys": state.pop("seen"), "columns": contents.parameters.pop("columns") or {}}
    members = {}
    for name, table in state.pop("tables").items():
        linear = Record("linear", {"coefficients": table[:-1], "intercepts": table[-1]})
        members[name] = Record("text member", {"view": _TEXT_VIEWS.get(name, name), "linear": linear})
    state["stack"] = Record("stack", {"members": members, "weights": state.pop("blend")})
    state["weights_without_graph"] = state.pop("blend_without_graph")
    vocabulary = {_TEXT_FIELDS.get(name, name): value for name, value in state["vocabulary"].items()}
    state["vocabulary"] = Record("text vocabulary", vocabulary)
