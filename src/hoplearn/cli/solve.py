"""``hoplearn solve``."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import TYPE_CHECKING

from hoplearn.cli.commands import Reporting
from hoplearn.cli.environment import Problem, Search
from hoplearn.cli.help import Scope
from hoplearn.cli.options import Options, Output, names_file
from hoplearn.cli.printing import chart, draw, show_report, show_rows
from hoplearn.cli.reading import GraphReading
from hoplearn.cli.scopes import for_named
from hoplearn.core.notes import collect_notes
from hoplearn.core.progress import announce

if TYPE_CHECKING:
    import altair as alt
    import pandas as pd

    from hoplearn.core.report import Report
    from hoplearn.rl.solvers.plans import Plan


@dataclass
class Solve(Reporting):
    """Find the best action and the exact value of every state, or plan delivery routes.

    Each problem has options of its own. To see them, name it: `hoplearn solve delivery --help`.

    Parameters
    ----------
    env
        maze, mdp, corridor, inventory, pricing, delivery, or a Gymnasium id with a transition table.
    output
        Write the table of states, or the routes, to this file.
    discount
        The discount factor, from 0 to 1. Default: the problem's own, or 0.99.
    tolerance
        The max error of a value.
    as_taught
        Use the maze of the classic tutorial, where the exit gives a reward at every step.
    q_table
        Add a column with the value of each action.
    """

    unused = "--cluster --device"
    env: str
    _: KW_ONLY
    output: Output = None
    discount: float | None = None
    tolerance: float = 1e-6
    as_taught: bool = False
    q_table: bool = False
    problem: Problem = field(default_factory=Problem)
    search: Search = field(default_factory=Search)
    reading: GraphReading = field(default_factory=GraphReading)
    options: Options = field(default_factory=Options)

    @classmethod
    def scope(cls, arguments: Sequence[str]) -> Scope:
        scope = for_named(super().scope(arguments), arguments)
        is_searched = "--iterations" in scope.first
        exact = {"--discount", "--tolerance", "--q-table"} if is_searched else set()
        return replace(scope, unused={*scope.unused, *exact})

    def run(self) -> None:
        from hoplearn.io.writing import check_table_path
        from hoplearn.rl.solvers.plans import SearchInterrupted, own_solver

        check_table_path(self.output)
        settings = self.problem.options(self.env, self.reading) | self.search.search_options()
        settings |= {"as_taught": True} if self.as_taught else {}
        if (solver := own_solver(self.env)) is None:
            self._solve_exactly(settings)
            return
        try:
            self._show_plan(solver(random_state=self.options.seed, verbose=self.options.verbose, **settings))
        except SearchInterrupted as interruption:
            self._show_plan(interruption.plan)
            raise

    def _solve_exactly(self, settings: dict[str, object]) -> None:
        from hoplearn.rl.policies import solution_table
        from hoplearn.rl.solvers import solve, with_model

        env = with_model(self.env, **settings)
        solution = solve(env, self.discount, tolerance=self.tolerance, n_jobs=self.options.jobs)
        rows = solution_table(env, solution, self.q_table)
        picture = chart("policies:solution_chart", env, solution)
        self._show(rows, solution.report(), picture, solution.error_bound <= self.tolerance)

    def _show_plan(self, plan: "Plan") -> None:
        self._show(plan.to_frame(), plan.report(), chart(plan.chart, plan), plan.is_complete)

    def _show(
        self,
        rows: "pd.DataFrame",
        report: "Report",
        picture: "Callable[[], alt.TopLevelMixin]",
        complete: bool,
    ) -> None:
        """Write the table, and show the report where it does not get mixed up with the table."""
        from hoplearn.core.report import LeadingCases

        with collect_notes() as notes:
            report.put_notes_first(notes)
        show_rows(rows, self.output, self.options, **report.to_dict())
        if report.baselines and not self.options.json and names_file(self.output):
            show_report(report, self.options)
        else:
            announce(report.verdict, self.options.verbose or not complete)
        draw(picture, self.options)
        report.page.chart = picture
        report.page.cases = report.page.cases or (lambda: LeadingCases("The solution.", rows))
        self.write_page(report)
