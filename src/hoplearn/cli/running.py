"""Running a parsed command, so that it loses no input and writes every output."""

import contextlib
import io
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import ClassVar

from hoplearn.cli.help import Scope
from hoplearn.cli.options import Options, names_file
from hoplearn.core.errors import InputError
from hoplearn.core.files import Identity, check_writable, guarding, identity, is_stream, real_path
from hoplearn.core.notes import collect_notes

_OUTPUTS = ("plot", "record", "save")
_PICTURES = (".png", ".svg", ".html")


class Command(ABC):
    """A command's parsed arguments, as a dataclass, and what it does with them."""

    options: Options
    #: The command line, without the program's name.
    command_line: Sequence[str] = ()
    #: The options on it, each by its long name.
    given: Sequence[str] = ()
    #: Options that it inherits and has no use for, separated by spaces.
    unused: ClassVar[str] = "--cluster"
    #: Those that it accepts, so that a script can give them to every command, but that change nothing.
    ignored: ClassVar[str] = ""

    @classmethod
    def scope(cls, arguments: Sequence[str]) -> Scope:
        """Say which options apply, given the positional arguments. For the help, some may be missing."""
        return Scope(unused=set(cls.unused.split()), hidden=set(cls.ignored.split()))

    @abstractmethod
    def run(self) -> None:
        """Do the work: save the model first, then write and print the results, and draw last."""

    def output_files(self) -> list[Path]:
        """Return the files to write: the fields ``plot``, ``record``, ``save`` and any ``*output``."""
        fields = (vars(self) | vars(self.options)).items()
        paths = [path for name, path in fields if name in _OUTPUTS or name.endswith("output")]
        return list(filter(names_file, paths))

    def updated_files(self) -> list[Path]:
        """Return the outputs that the user asked to go on from, which may therefore be read."""
        return []

    def save_unfinished(self) -> None:  # noqa: B027 - Most commands have nothing.
        """Save what there is after Ctrl-C or a failure."""


def run(command: Command) -> None:
    """Run a command, with its inputs guarded and its outputs checked."""
    options = command.options
    with contextlib.ExitStack() as surroundings:
        surroundings.enter_context(guarding(set(command.output_files()) - set(command.updated_files())))
        if is_helping_rank():
            options.quiet, options.plot = True, None
            surroundings.enter_context(contextlib.redirect_stdout(io.StringIO()))
        else:
            surroundings.enter_context(_expecting_outputs(command))
            surroundings.callback(command.save_unfinished)
        if options.cluster is not None:
            from hoplearn.core.parallel import cluster

            surroundings.enter_context(cluster(options.cluster))
        surroundings.enter_context(collect_notes(show=options.verbose))
        command.run()


def is_helping_rank() -> bool:
    """Under torchrun every process runs the command, and only the first reports and saves."""
    return "TORCHELASTIC_RUN_ID" in os.environ and os.environ.get("RANK", "0") != "0"


def check_same_sort(output: Path | None, is_model: bool) -> None:
    """Refuse to put a model in the place of data, or a table in the place of a model."""
    from hoplearn.core.modelfile import is_model_file

    if output is not None and (found := identity(real_path(output))) and found.size:
        with guarding([]), contextlib.suppress(OSError):
            if is_model_file(output) != is_model:
                holds = "something other than a model" if is_model else "a saved model"
                raise InputError(f"holds {holds}. Write to another file, or delete it first.", file=output)


@contextlib.contextmanager
def _expecting_outputs(command: Command) -> Iterator[None]:
    """Check before the work that each output can be written, and after it that it was."""
    if (plot := command.options.plot) is not None and plot.suffix.lower() not in _PICTURES:
        raise InputError("a plot's name must end in .png, .svg or .html.", file=plot)
    files: dict[str, tuple[Path, Identity | None]] = {}
    for path in command.output_files():
        check_writable(path)
        if not is_stream(path):
            file = real_path(path)
            name = str(file).casefold()  # As the file systems of macOS and Windows compare names.
            if name in files:
                raise InputError("is named for two outputs. Give each a file of its own.", file=path)
            files[name] = file, identity(file)
    check_same_sort(vars(command).get("save"), is_model=True)
    yield
    for file, before in files.values():
        if identity(file) in (None, before):
            raise InputError("was not written, as this command has no such output. Leave it out.", file=file)
