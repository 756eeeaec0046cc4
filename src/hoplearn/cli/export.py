"""``hoplearn export``."""

from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from hoplearn.cli.options import Options
from hoplearn.cli.printing import print_json
from hoplearn.cli.running import Command
from hoplearn.cli.settings import open_agent
from hoplearn.core.errors import InputError
from hoplearn.core.progress import announce


@dataclass
class Export(Command):
    """Write a saved agent's policy for other programs: as an ONNX model, or as a table.

    Parameters
    ----------
    agent
        A file that `train agent` saved.
    output
        A .onnx file, or a .csv, .tsv, .parquet or .xlsx table with the action for each state.
    network
        If the agent was trained with your own network, name it again, as package:name.
    """

    unused = "--cluster --device --plot"
    ignored = "--seed"
    agent: Path
    _: KW_ONLY
    output: Annotated[Path, Parameter(name=("--output", "-o"), allow_leading_hyphen=True)]
    network: str | None = None
    options: Options = field(default_factory=Options)

    def run(self) -> None:
        if str(self.output) == "-":
            raise InputError("An export cannot go to standard output. Name a file, such as -o policy.onnx.")
        open_agent(self.agent, self.network, self.options).export(self.output)
        announce(f"Wrote {self.output}", self.options.verbose)
        if self.options.json:
            print_json({"output": str(self.output)})
