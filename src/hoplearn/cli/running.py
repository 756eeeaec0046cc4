"""Running a parsed command, once its outputs are known to be safe to write."""

import contextlib
import dataclasses
import io
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from cyclopts import App

from hoplearn.cli.options import Options
from hoplearn.core.errors import InputError
from hoplearn.core.notes import collect_notes

#: Parameters with these names, or ending in "_output", are files that the command writes.
OUTPUTS = ("output", "plot", "record", "save")
_PICTURES = (".png", ".svg", ".html")
# What commands read from a folder that they are given.
_READ_FROM_FOLDERS = (".txt", ".json", ".gz")


class Command(ABC):
    """A command's parsed arguments, as a dataclass, and what it does with them."""

    options: Options

    @abstractmethod
    def run(self) -> None:
        """Do the work."""


def run(app: App, tokens: list[str]) -> None:
    """Parse the tokens, check the outputs and run the command."""
    function, bound, _ = app.parse_args(tokens, print_error=False, exit_on_error=False)
    command = function(*bound.args, **bound.kwargs)
    if not isinstance(command, Command):  # It was --help or --version.
        return
    check_outputs(vars(command))
    options = command.options
    with contextlib.ExitStack() as surroundings:
        if is_helping_rank():
            options.quiet, options.plot = True, None
            surroundings.enter_context(contextlib.redirect_stdout(io.StringIO()))
        if options.cluster is not None:
            from hoplearn.core.parallel import cluster

            surroundings.enter_context(cluster(options.cluster))
        surroundings.enter_context(collect_notes(show=options.verbose))
        command.run()


def is_helping_rank() -> bool:
    """Under torchrun every process runs the command, and only the first reports and saves."""
    return "WORLD_SIZE" in os.environ and os.environ.get("RANK", "0") != "0"


def check_outputs(arguments: Mapping[str, Any]) -> None:
    """Refuse, before any work is done, an output that cannot be written or would replace an input."""
    outputs: dict[Path, str] = {}
    inputs = []
    for name, path in _paths(arguments):
        if name in OUTPUTS or name.endswith("_output"):
            if str(path) == "-":
                continue
            _check_writable(name, path)
            if outputs.setdefault(path.resolve(), name) != name:
                raise InputError("is named for two outputs. Give each a file of its own.", file=path)
        elif name != "resume":  # Going on from a checkpoint may replace it.
            inputs.append(Path("/dev/stdin") if str(path) == "-" else path)
    for output in filter(Path.is_file, outputs):
        for source in filter(os.path.exists, inputs):
            inside = output.is_relative_to(source.resolve()) and output.suffix in _READ_FROM_FOLDERS
            if inside or output.samefile(source):
                raise InputError("is an input of this command. Write to another file.", file=output)


def _paths(arguments: Mapping[str, Any]) -> Iterator[tuple[str, Path]]:
    for name, value in arguments.items():
        if dataclasses.is_dataclass(value):
            yield from _paths(vars(value))
        for item in value if isinstance(value, list | tuple) else [value]:
            if isinstance(item, str | Path) and item:
                yield name, Path(item)


def _check_writable(name: str, path: Path) -> None:
    if name == "plot" and path.suffix.lower() not in _PICTURES:
        raise InputError("a plot's name must end in .png, .svg or .html.", file=path)
    if not os.path.isdir(path.parent):  # noqa: PTH112 - Path.is_dir raises on an overlong name.
        raise InputError(f"the folder {str(path.parent)!r} does not exist. Create it first.", file=path)
    if os.path.isdir(path):  # noqa: PTH112
        raise InputError("is a folder. Name a file to write.", file=path)
    if not os.access(path if os.path.lexists(path) else path.parent, os.W_OK):
        raise InputError("cannot be written: permission denied.", file=path)
