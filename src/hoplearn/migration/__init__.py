"""Turning the contents of a format 1 file into format 2. Nothing else knows the old layout."""

from importlib import import_module
from importlib.util import find_spec

from hoplearn.core.modelfile import SECTIONS, Contents
from hoplearn.core.packing import Record

_VERDICT = "No winner is named, as this model was saved before reports had verdicts."


def migrate(contents: Contents) -> Contents:
    """Return the contents that today's version would have written for the same model."""
    contents.state = {name.strip("_"): value for name, value in contents.state.items()}
    module = f"{__name__}.{contents.kind.replace('-', '_')}"  # TRANSITIONAL: merged into one module.
    if find_spec(module) is None:
        return contents
    if scores := contents.state.pop("held_out", None):
        contents.training["report"] = Record("report", scores | {"verdict": _VERDICT})
    import_module(module).migrate(contents)
    return Contents.unpacked(*contents.packed(), SECTIONS)
