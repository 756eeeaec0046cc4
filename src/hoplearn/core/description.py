"""What a model file holds, told without building the model."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from hoplearn.core.files import PathLike
from hoplearn.core.modelfile import damaged, read_model_file
from hoplearn.core.packing import unpack

_MOST_NAMES = 50


def describe_model(path: PathLike) -> dict[str, Any]:
    """Return a model's kind, what it was trained on, its scores and its parameters."""
    header, arrays = read_model_file(path)
    facts: dict[str, Any] = {"kind": header["kind"]}
    try:
        parameters = {name: _brief(unpack(value, arrays)) for name, value in header["parameters"].items()}
        state = {name: unpack(value, arrays) for name, value in header["state"].items() if name[0] != "_"}
        for name, place, tell in _FACTS:
            if (value := _find(state, place)) is not None and (told := tell(value)) is not None:
                facts.setdefault(name, told)
    except Exception as error:  # The checksum held, but the content is not what hoplearn writes.
        raise damaged(path) from error
    return facts | {"parameters": parameters, "format": header["format"], "bytes": Path(path).stat().st_size}


def _find(state: Any, place: str) -> Any:
    for key in place.split("."):
        state = state.get(key) if isinstance(state, dict) else None
    return state


def _brief(value: Any) -> Any:
    """Keep plain values and short lists; of anything larger, give the size."""
    if isinstance(value, dict):
        plain = {key: item for key, item in value.items() if isinstance(item, str | int | float)}
        return plain if len(plain) <= 12 and (plain or not value) else f"{len(value):,} entries"
    shape: tuple[int, ...] = (len(value),) if isinstance(value, list | tuple) else getattr(value, "shape", ())
    if len(shape) == 1 and shape[0] <= _MOST_NAMES:
        items = value.tolist() if hasattr(value, "tolist") else list(value)
        if all(isinstance(item, str | int) for item in items) or len(items) < 5:
            return list(map(_brief, items))
    return " x ".join(f"{size:,}" for size in shape) + " values" if shape else value


def _names(values: Any) -> list[str]:
    return [str(value) for value in values]


def _edges(inputs: dict[str, Any]) -> int:
    return int(inputs["adjacency"].nnz) // (1 if inputs["directed"] else 2)


def _features(encoder: dict[str, Any]) -> Any:
    return encoder["columns"] or f"{len(encoder['scales']):,} columns"


#: Each fact's name, its place in the state of the models that have it, and how it is told.
_FACTS: tuple[tuple[str, str, Callable[[Any], Any]], ...] = (
    ("classes", "classes_", _names),
    ("classes", "known_.classes", _names),
    ("several_classes_a_node", "known_.truth", lambda truth: truth.ndim == 2),
    ("nodes", "inputs_.nodes", len),
    ("nodes", "embedding_", len),
    ("labelled_nodes", "known_.rows", len),
    ("edges", "inputs_", _edges),
    ("directed", "inputs_.directed", bool),
    ("features", "inputs_.encoder", _features),
    ("features", "encoder_", _features),
    ("features", "inputs_", lambda _: "none"),
    ("dimensions", "embedding_", lambda vectors: vectors.shape[1]),
    ("documents", "class_counts_", lambda counts: int(counts.sum())),
    ("words", "vocabulary_.words", len),
    ("kinds_of_call", "vocabulary_", lambda names: None if isinstance(names, dict) else len(names)),
    ("threshold", "thresholds_.whole", float),
    ("users", "users_", len),
    ("items", "items_", len),
    ("rating_range", "range_", list),
    ("sensors", "sensors_", _names),
    ("time_step", "step_", str),
    ("steps_a_cycle", "period_", int),
    ("arms", "arms_", _names),
    ("rounds", "counts_", lambda counts: int(counts.sum())),
    ("context_numbers", "contexts.numbers", _names),
    ("context_categories", "contexts.levels", _names),
    ("environment", "environment_.name", str),
    ("environment_options", "environment_.options", _brief),
    ("actions", "environment_.n_actions", int),
    ("steps_trained", "steps_", int),
    ("discount", "discount_", float),
    ("discount", "course.discount", float),
    ("optimal_value", "optimal_value_", float),
    ("blend", "members_", lambda members: {member["name"]: member["weight"] for member in members}),
    ("blend", "blend_", dict),
    ("blend", "weights_", lambda weights: weights if isinstance(weights, dict) else None),
    ("validation_score", "validation_score_", float),
    ("held_out_scores", "held_out_.metrics", dict),
)
