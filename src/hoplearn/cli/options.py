"""The options that commands share."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, TypeGuard, TypeVar

from cyclopts import Group, Parameter

Value = TypeVar("Value")

# The headings of a help screen, in their order.
MAIN = Group("Options", sort_key=1)
COLUMNS = Group("Columns (by name or number; common names are detected)", sort_key=2)
_TRAINING = Group("Training", sort_key=3)
_RESULTS = Group("Output", sort_key=4)
READING = Group("Reading files (detected unless given)", sort_key=5)
RUNNING = Group("Running", sort_key=6)

#: A column of an input table.
Column = Annotated[str | None, Parameter(group=COLUMNS, metavar="COLUMN")]
Columns = Annotated[list[str] | None, Parameter(group=COLUMNS, metavar="COLUMN")]
#: A setting of the model or of its training, which most users leave alone.
Setting = Annotated[Value, Parameter(group=_TRAINING)]
#: A further file to read.
File = Annotated[str | None, Parameter(metavar="FILE")]
#: Ids of nodes, which may start with a hyphen.
Ids = Annotated[list[str] | None, Parameter(metavar="ID", allow_leading_hyphen=True)]
#: The option lists its choices and its default in its own words, without the older names that it accepts.
OWN_CHOICES = Parameter(show_choices=False, show_default=False)

#: A file of results. `running.Command.output_files` says which fields are checked as outputs.
Output = Annotated[Path | None, Parameter(name=("--output", "-o"), allow_leading_hyphen=True)]
#: A file to read, or "-" for standard input.
Input = Annotated[str, Parameter(allow_leading_hyphen=True, metavar="FILE")]


def _check_page_name(_: type, path: Path | None) -> None:
    if path is not None and path.suffix.lower() not in (".html", ".htm"):
        raise ValueError("A report's name must end in .html.")


#: The file for a report's page.
PageOutput = Annotated[Path | None, Parameter(name="--report", group=_RESULTS, validator=_check_page_name)]


@Parameter(name="*")
@dataclass(kw_only=True)
class Options:
    """Options of every command.

    Parameters
    ----------
    seed
        The random seed. The same seed gives the same result.
    jobs
        The max number of threads or processes. Default: one per core.
    device
        Where neural networks run: cpu, cuda or cuda:N. Default: cpu.
    plot
        Save a chart of the result to this .png, .svg or .html file.
    quiet
        Show no progress and no notes.
    json
        Print the result as one JSON object.
    cluster
        Run parallel jobs, such as trials or folds, on the Dask scheduler at this address.
    """

    plot: Annotated[Path | None, Parameter(group=_RESULTS)] = None
    json: Annotated[bool, Parameter(group=_RESULTS)] = False
    quiet: Annotated[bool, Parameter(name=("--quiet", "-q"), group=_RESULTS)] = False
    seed: Annotated[int, Parameter(group=RUNNING)] = 0
    jobs: Annotated[int | None, Parameter(group=RUNNING)] = None
    device: Annotated[str | None, Parameter(group=RUNNING)] = None
    cluster: Annotated[str | None, Parameter(group=RUNNING, metavar="ADDRESS")] = None

    @property
    def verbose(self) -> bool:
        """Whether to show progress and notes."""
        return not self.quiet


@Parameter(name="*")
@dataclass(kw_only=True)
class TrainingOptions(Options):
    """Options of every command that fits a model.

    Parameters
    ----------
    settings
        Set any parameter of the model's Python class. May be repeated.
    """

    settings: Annotated[Setting[list[str] | None], Parameter(name="--set", metavar="NAME=VALUE")] = None


def names_file(output: Path | None) -> TypeGuard[Path]:
    """Tell whether an output is a file, and not standard output."""
    return output is not None and str(output) != "-"


def flags(options: type) -> list[str]:
    """Return the options that a dataclass's fields stand for, such as ``--skip-rows``."""
    return [f"--{one.name.replace('_', '-')}" for one in fields(options)]
