"""The options that name the columns of a log of transitions."""

import dataclasses
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from cyclopts import Parameter

from hoplearn.cli.environment import Problem
from hoplearn.cli.options import Column
from hoplearn.cli.reading import Reading
from hoplearn.cli.settings import refuse

if TYPE_CHECKING:
    from hoplearn.io.schema import Names
    from hoplearn.rl.logs.transitions import Transitions


@Parameter(name="*")
@dataclass(kw_only=True)
class LogColumns:
    """
    Parameters
    ----------
    state
        The columns of the state before the action, separated by commas. Default: all other columns,
        except ids and those that seem to depend on the action.
    next_state
        The columns of the state after the action. Default: those named like next_x, or else the next row.
    action
        The column of actions, or several columns separated by commas.
    reward
        The column of rewards.
    episode
        The column of episode ids.
    terminated
        The column that is true where an episode ended.
    truncated
        The column that is true where a time limit stopped an episode.
    propensity
        The column of the probability with which the logged policy chose the action.
    """

    state: Column = None
    next_state: Column = None
    action: Column = None
    reward: Column = None
    episode: Column = None
    terminated: Column = None
    truncated: Column = None
    propensity: Column = None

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
