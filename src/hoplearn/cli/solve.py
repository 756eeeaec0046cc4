"""``hoplearn solve``."""

from dataclasses import KW_ONLY, dataclass, field

from hoplearn.cli.environment import Problem
from hoplearn.cli.options import Options, Output
from hoplearn.cli.printing import chart, draw, show_rows
from hoplearn.cli.reading import GraphReading
from hoplearn.cli.running import Command
from hoplearn.core.notes import collect_notes
from hoplearn.core.progress import announce


@dataclass
class Solve(Command):
    """Find the best action and the exact value of every state.

    Parameters
    ----------
    env
        maze, mdp, corridor, inventory, pricing, or a Gymnasium id with a transition table, such as Taxi-v4.
    output
        Write the table of states to this file.
    discount
        From 0 to 1. Default: the problem's own, and 0.99 for an mdp.
    tolerance
        The most by which a value may be wrong.
    as_taught
        The built-in maze as the tutorials have it: its exit pays for ever.
    q_table
        Add a column with the value of each action.
    """

    env: str
    _: KW_ONLY
    output: Output = None
    discount: float | None = None
    tolerance: float = 1e-6
    as_taught: bool = False
    q_table: bool = False
    problem: Problem = field(default_factory=Problem)
    reading: GraphReading = field(default_factory=GraphReading)
    options: Options = field(default_factory=Options)

    def run(self) -> None:
        from hoplearn.envs.resolve import make_env
        from hoplearn.io.writing import check_table_path
        from hoplearn.rl.policies import solution_table
        from hoplearn.rl.solvers import solve, with_model

        check_table_path(self.output)
        settings = self.problem.options(self.env, self.reading)
        if self.as_taught:
            settings["as_taught"] = True
        with collect_notes() as notes:
            env = with_model(make_env(self.env, **settings))
            solution = solve(env.model(), self.discount, tolerance=self.tolerance, n_jobs=self.options.jobs)
        announce(
            f"Solved {solution.mdp.n_states:,} states at discount {solution.discount:g}, to within "
            f"{solution.error_bound:.1g}. The start is worth {solution.start_value:,.6g}.",
            self.options.verbose or solution.error_bound > self.tolerance,
        )
        metrics = {"start_value": solution.start_value, "error_bound": solution.error_bound}
        rows = solution_table(env, solution, self.q_table)
        show_rows(rows, self.output, self.options, discount=solution.discount, metrics=metrics, notes=notes)
        draw(chart("policies:solution_chart", env, solution), self.options)
