"""``hoplearn solve``."""

from typing import Any

from hoplearn.cli.environment import Problem
from hoplearn.cli.options import Options, Output
from hoplearn.cli.printing import draw, show_rows
from hoplearn.cli.reading import GraphReading
from hoplearn.core.progress import announce


def solve(
    env: str,
    /,
    *,
    output: Output = None,
    discount: float | None = None,
    tolerance: float = 1e-6,
    as_taught: bool = False,
    q_table: bool = False,
    problem: Problem = Problem(),
    reading: GraphReading = GraphReading(),
    options: Options = Options(),
) -> None:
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
    from hoplearn.envs.resolve import make_env
    from hoplearn.rl import solvers
    from hoplearn.rl.policies import solution_table

    taught: dict[str, Any] = {"as_taught": True} if as_taught else {}
    rules = solvers.with_model(make_env(env, **problem.options(env, reading), **taught))
    solution = solvers.solve(rules.model(), discount, tolerance=tolerance, n_jobs=options.jobs)
    mdp = solution.mdp
    announce(
        f"Solved {mdp.n_states:,} states at discount {solution.discount:g}, to within "
        f"{solution.error_bound:.1g}. The start is worth {solution.start_value:,.6g}.",
        options.verbose or solution.error_bound > tolerance,
    )

    def chart() -> Any:
        from hoplearn.charts.policies import solution_chart

        return solution_chart(rules, solution)

    draw(chart, options)
    metrics = {"start_value": solution.start_value, "error_bound": solution.error_bound}
    show_rows(
        solution_table(rules, solution, q_table), output, options, discount=solution.discount, metrics=metrics
    )
