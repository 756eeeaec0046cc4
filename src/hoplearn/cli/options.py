"""The options that commands share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Group, Parameter

_SHARED = Group("Shared options", sort_key=9)

#: A file of results. `running.Command.output_files` says which fields are checked as outputs.
Output = Annotated[Path | None, Parameter(name=("--output", "-o"), allow_leading_hyphen=True)]
#: A file to read, or "-" for standard input.
Input = Annotated[str, Parameter(allow_leading_hyphen=True)]


def _check_page_name(_: type, path: Path | None) -> None:
    if path is not None and path.suffix.lower() not in (".html", ".htm"):
        raise ValueError("A report's name must end in .html.")


#: The file for a report's page.
PageOutput = Annotated[Path | None, Parameter(name="--report", group=_SHARED, validator=_check_page_name)]


@Parameter(name="*", group=_SHARED)
@dataclass(kw_only=True)
class Options:
    """Options of every command.

    Parameters
    ----------
    seed
        The same seed gives the same result.
    jobs
        Threads or processes to use. Default: every core.
    device
        Where neural networks run: cpu, cuda or cuda:N.
    plot
        Draw the result into this .png, .svg or .html file.
    quiet
        Show no progress and no notes.
    json
        Print the result as one JSON object.
    cluster
        Send trials, seeds, folds and reports to the Dask scheduler at this address.
    """

    seed: int = 0
    jobs: int | None = None
    device: str | None = None
    plot: Path | None = None
    quiet: Annotated[bool, Parameter(name=("--quiet", "-q"))] = False
    json: bool = False
    cluster: str | None = None

    @property
    def verbose(self) -> bool:
        """Whether to show progress and notes."""
        return not self.quiet


@Parameter(name="*", group=_SHARED)
@dataclass(kw_only=True)
class TrainingOptions(Options):
    """Options of every command that fits a model.

    Parameters
    ----------
    settings
        NAME=VALUE: set any parameter of the model's Python class. May be repeated.
    """

    settings: Annotated[list[str] | None, Parameter(name="--set")] = None
