"""Problems that have too many states to list, and bring a solver of their own as ``defaults.solver``."""

from collections.abc import Callable
from typing import ClassVar, Protocol

import pandas as pd

from hoplearn.core.names import resolve
from hoplearn.core.report import Report
from hoplearn.envs.resolve import built_in_class


class Plan(Protocol):
    """What such a solver returns."""

    #: Names a function in `hoplearn.charts` that draws the plan.
    chart: ClassVar[str]

    @property
    def is_complete(self) -> bool:
        """Whether it does all that was asked. If not, the report's verdict says what is missing."""

    def to_frame(self) -> pd.DataFrame:
        """Return the table that ``hoplearn solve`` writes."""

    def report(self) -> Report:
        """Return its scores beside those of simple rules."""


class SearchInterrupted(KeyboardInterrupt):
    """Ctrl-C stopped a solver. `plan` is the best that it had found."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan


def own_solver(problem: object) -> Callable[..., Plan] | None:
    """Return a built-in name's solver. It takes ``random_state``, ``verbose`` and the problem's options."""
    built_in = built_in_class(problem) if isinstance(problem, str) else None
    return None if built_in is None or built_in.defaults.solver is None else resolve(built_in.defaults.solver)
