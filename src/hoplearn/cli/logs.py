"""The options that name the columns of a log of transitions."""

import dataclasses
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from cyclopts import Group, Parameter

from hoplearn.cli.environment import Problem
from hoplearn.cli.reading import Reading
from hoplearn.core.errors import InputError

if TYPE_CHECKING:
    from hoplearn.io.schema import Names
    from hoplearn.rl.logs.transitions import Transitions


@Parameter(name="*", group=Group("Columns of a log (by name or number; usual names are found)", sort_key=0))
@dataclass(kw_only=True)
class LogColumns:
    """
    Parameters
    ----------
    state
        What was known before the action, separated by commas. Default: all columns that may have been.
    next_state
        The same columns after the action. Default: those named like next_x, or else the following row.
    action
        What was done, in one column or several.
    reward
        What it earned.
    episode
        The episode that the step belongs to. --time names the column that orders its steps.
    terminated
        True where an episode ended.
    truncated
        True where a time limit stopped an episode.
    propensity
        The chance that the logged policy gave to the action.
    """

    state: str | None = None
    next_state: str | None = None
    action: str | None = None
    reward: str | None = None
    episode: str | None = None
    terminated: str | None = None
    truncated: str | None = None
    propensity: str | None = None

    def read(
        self, path: str, problem: Problem, reading: Reading, columns: "Names | None" = None
    ) -> "Transitions":
        """Read a log. Of an environment's options, only its time and its split apply."""
        from hoplearn.rl.logs.reading import read_transitions

        given: dict[str, Any] = dataclasses.asdict(self) | {"time": problem.time, "split": problem.split}
        refuse({name: value for name, value in vars(problem).items() if name not in given}, "a log")
        for name in ("state", "next_state", "action"):
            given[name] = given[name] and [part.strip() for part in given[name].split(",")]
        return read_transitions(path, columns=columns, **given, **reading.options())


def refuse(options: dict[str, object], subject: str) -> None:
    """Name the first of these options that was given."""
    for name, value in options.items():
        if value is not None and value is not False:
            flag = name.removesuffix("_output").replace("_", "-")
            raise InputError(f"--{flag} does not apply to {subject}. Leave it out.")
