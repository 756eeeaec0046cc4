"""What a model file says of itself, read without importing the model or its libraries."""

from typing import Any

from hoplearn.core.errors import InputError
from hoplearn.core.files import PathLike, real_path
from hoplearn.core.modelfile import FORMAT, read_model_file, read_version
from hoplearn.core.names import resolve
from hoplearn.core.report import Report
from hoplearn.tasks import KINDS, KindEntry


def kind_of(path: PathLike) -> KindEntry:
    """Return the kind of model in a file, without loading it."""
    kind = read_version(path).kind
    if kind not in KINDS:
        raise InputError(f"holds a model of the unknown kind {kind!r}. Upgrade hoplearn.", file=path)
    return KINDS[kind]


def describe(path: PathLike) -> dict[str, object]:
    """Return what a model file says of itself: what it was trained on, its scores, notes and parameters."""
    kind, version = kind_of(path), read_version(path)
    if version.format < FORMAT:
        from hoplearn.loading import load_as

        contents = load_as(resolve(kind.model), path)._contents()
    else:  # The summary was written with the file, so the model's libraries need not load.
        contents = read_model_file(path, ("parameters", "training", "summary"))
    report: Report | None = contents.training.get("report")
    return {
        "model": kind.class_name,
        "task": kind.task,
        "kind": version.kind,
        **contents.summary,
        **({} if report is None else {"held_out_scores": report.metrics, "verdict": report.verdict}),
        "parameters": {name: _brief(value) for name, value in contents.parameters.items()},
        "format": version.format,
        "bytes": real_path(path).stat().st_size,
        "notes": list(contents.training.get("notes", ())),
    }


def _brief(value: Any) -> object:
    """Give the size of a parameter that is too long to show."""
    sized = hasattr(value, "__len__") and not isinstance(value, str)
    return f"{len(value):,} entries" if sized and len(value) > 12 else value
