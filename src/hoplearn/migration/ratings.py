from typing import Any

import numpy as np

from hoplearn.core.modelfile import Contents
from hoplearn.core.packing import Record

_RATING_VECTORS = {
    "factors": "factors",
    "standing": "popularity",
    "coarse rating graph": "coarse SVD",
    "rating graph": "SVD",
    "item graph": "item graph",
    "user graph": "user graph",
}
# Format 1 also took means over the two side graphs.
_RATING_KNN = {
    "shared": ("shared raters kNN", 0.05),
    "alike": ("residual kNN", 0.1),
    "item graph": ("item graph kNN", 4.0),
    "user graph": ("user graph kNN", 2.0),
}
_RATING_INPUTS = [
    *("biases", "neighbor prior", "profiles", "similar items' bias", *_RATING_VECTORS.values()),
    *("user's prior factors", "user's prior SVD", "user's prior item graph", "item's prior factors"),
    *(name for name, _ in _RATING_KNN.values()),
]


def migrate(contents: Contents) -> None:
    state = contents.state
    contents.training["columns"] = contents.parameters.pop("columns") or {}
    tables, network = state.pop("convolutions"), state.pop("network")
    centers, scales = np.array([state.pop("mean")]), 1 / np.array([state.pop("scale")])
    state["standardizer"] = Record("standardizer", {"centers": centers, "scales": scales})
    state["features"] = _rating_features(tables)
    parts = ("model", "without the side graphs", "without any graph")
    state["parts"] = {part: _rating_perceptron(network, number) for number, part in enumerate(parts)}
    if not tables["links"]["user graph"].nnz and not tables["links"]["item graph"].nnz:
        del state["parts"]["without the side graphs"]


def _rating_features(tables: dict[str, Any]) -> Record:
    links = tables["links"]
    fields = {name: tables[name] for name in ("ratings", "factor_penalties", "levels")}
    for side, shrinkage in zip(("user", "item"), tables["bias_penalties"], strict=True):
        old = tables[f"{side}s"]
        vectors = {new: old[name] for name, new in _RATING_VECTORS.items()}
        rows = {"biases": old["bias"], "profiles": old["profile"], "vectors": vectors}
        graph = {"graph": links[f"{side} graph"], "shrinkage": shrinkage}
        fields[f"{side}s"] = Record("rating side", rows | graph)
    fields["knn"] = {}
    for name, (new, shrinkage) in _RATING_KNN.items():
        knn = {"graph": links[name], "shrinkage": shrinkage, "of_users": name == "user graph"}
        fields["knn"][new] = Record("rating neighbors", knn)
    fields["similar_item_biases"] = tables["items"]["bias around"]
    fields["factor_variances"] = tables["items"]["factor variances"]
    return Record("pair features", fields)


def _rating_perceptron(network: dict[str, np.ndarray], part: int) -> Record:
    """Merge a part's four folds into one perceptron. Its outputs were scaled by 0.3, and its skip twice."""
    visible = network["visible"][part].ravel()
    hidden, hidden_bias = np.hstack(network["first"][part]), network["first_bias"][part].ravel()
    skip, bias = network["direct"][part, :, :, :1].mean(axis=0), network["bias"][part, :, 0, :1].mean(axis=0)
    scaling = {"centers": network["centre"], "scales": visible / network["scale"]}
    fields = {
        "biases": ["biases", "neighbor prior"] if visible[1] else ["biases"],
        "weight": float(network["trust"][part, 0]),
        "inputs": _RATING_INPUTS,
        "standardizer": Record("standardizer", scaling),
        "hidden": Record("linear", {"coefficients": hidden, "intercepts": hidden_bias}),
        "output": 0.3 / 4 * network["second"][part, :, :, 0].ravel(),
        "skip": Record("linear", {"coefficients": 0.09 * skip, "intercepts": 0.3 * bias}),
    }
    return Record("rating perceptron", fields)
