"""Counts and quoted values, as messages write them."""

import math
from collections.abc import Iterable, Mapping
from numbers import Integral, Real

from hoplearn.core.progress import printable

_MAX_LISTED = 20
_ACRONYMS = ("auc", "f1", "mae", "ndcg", "r2", "rmse", "roc")
# What people call the facts whose keys, in JSON and in model files, do not say it.
_LABELS = {
    "bytes": "size in bytes",
    "components": "connected components",
    "context_categories": "categorical context",
    "context_numbers": "numeric context",
    "edge_records": "edges in the file",
    "first_ids": "example ids",
    "format": "file format",
    "held_out_scores": "held-out scores",
    "kinds": "kinds of node",
    "kinds_of_call": "distinct APIs",
    "self_loops": "self-loops",
    "stack_weights": "weights of its models",
    "steps_trained": "training steps",
    "timed": "has times",
    "validation_score": "validation score (higher is better)",
}
_RANGE = {"least": "min", "most": "max"}
_MEMBERS = {
    "bayes": "NB-SVM",
    "kernel": "kernel regression",
    "network": "graph network",
    "ngrams": "n-gram regression",
    "opening": "TF-IDF that favours the first words",
    "own trees": "trees without links",
    "paths": "regression on aggregates",
    "phrases": "TF-IDF of words and bigrams",
    "propagation": "label propagation",
    "regression": "regression on features",
    "residual": "residual GraphSAGE",
    "separate": "H2GCN",
    "smoothed": "APPNP",
    "spectral": "word graph convolution",
    "spelling": "character n-grams",
    "structure": "regression on a spectral embedding",
}


def count(number: int, noun: str, plural: str | None = None) -> str:
    """Return words such as ``1 row`` or ``1,200 rows``."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def shown(value: object) -> str:
    """Quote a value on one line, cut short if it is long."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def examples(values: Iterable[object], most: int = 3) -> str:
    """Quote the first few values: ``'a', 'b', 'c' and 4 more``."""
    values = list(values)
    first = ", ".join(map(shown, values[:most]))
    return first if len(values) <= most else f"{first} and {len(values) - most:,} more"


def metric_name(name: str) -> str:
    """Return a score's name as people write it: ``roc_auc`` is "ROC AUC"."""
    return " ".join(word.upper() if word in _ACRONYMS else word for word in name.split("_"))


def labelled(facts: Mapping[str, object]) -> dict[str, object]:
    """Return the facts about a model or a file under the names that people read.

    Examples
    --------
    >>> labelled({"stack_weights": {"smoothed": 1.0}, "isolated_nodes": 0})
    {'weights of its models': {'APPNP': 1.0}, 'isolated nodes': 0}
    """

    def renamed(name: str, value: object) -> object:
        if not isinstance(value, Mapping):
            return value
        if name == "held_out_scores":
            return {metric_name(key): one for key, one in value.items()}
        names = _MEMBERS if name == "stack_weights" else _RANGE if value.keys() >= _RANGE.keys() else {}
        return {names.get(key, key): one for key, one in value.items()}

    return {_LABELS.get(name, name.replace("_", " ")): renamed(name, value) for name, value in facts.items()}


def brief(value: object) -> object:
    """Cut a long list or dict short, and leave out a dict's None values, such as unchosen settings."""
    if isinstance(value, Mapping):
        known = [(name, one) for name, one in value.items() if one is not None]
        n_others = len(known) - _MAX_LISTED
        return dict(known[:_MAX_LISTED]) | ({"others": n_others} if n_others > 0 else {})
    if isinstance(value, list | tuple) and len(value) > _MAX_LISTED:
        return [*value[:_MAX_LISTED], f"and {len(value) - _MAX_LISTED:,} more"]
    return value


def displayed(value: object) -> str:
    """Return a value as a table shows it, in a terminal or on a page."""
    match value:
        case None:
            return "-"
        case bool():
            return "yes" if value else "no"
        case Integral():
            return f"{value:,}"
        case Real():
            size = abs(float(value))
            if math.isnan(size):
                return "-"
            return format(value, ",.1f" if size >= 100 else ".2e" if 0 < size < 1e-4 else ".4f")
        case Mapping():
            return ", ".join(f"{printable(key)}: {displayed(item)}" for key, item in value.items())
        case list() | tuple():
            return ", ".join(map(displayed, value))
    return printable(value)
