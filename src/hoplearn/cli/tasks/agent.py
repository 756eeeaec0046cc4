"""``train agent``, and ``predict`` and ``evaluate`` for a saved agent."""

import pkgutil
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from hoplearn.cli import fitting
from hoplearn.cli.environment import Problem
from hoplearn.cli.options import Input, Options, Output, TrainingOptions
from hoplearn.cli.printing import draw, print_table, show_report, show_rows
from hoplearn.cli.reading import GraphReading
from hoplearn.cli.tasks import delivery
from hoplearn.core.errors import InputError
from hoplearn.core.progress import announce

_MOST_STATES_PRINTED, _MOST_ACTIONS_PRINTED = 30, 12


def train(
    env: str,
    /,
    *,
    output: Output = None,
    algorithm: Literal["q", "sarsa", "double-q", "dqn"] | None = None,
    steps: int | None = None,
    target_return: float | None = None,
    discount: float | None = None,
    learning_rate: float | None = None,
    epsilon: float | None = None,
    bins: int | None = None,
    as_taught: bool = False,
    network: str | None = None,
    resume: bool = False,
    seeds: int | None = None,
    tensorboard: Path | None = None,
    episodes: int | None = None,
    max_steps: int | None = None,
    policy_output: Annotated[Path | None, Parameter(name="--policy")] = None,
    problem: Problem = Problem(),
    reading: GraphReading = GraphReading(),
    options: TrainingOptions = TrainingOptions(),
) -> None:
    """Learn to act in an environment, and score the agent on fresh episodes.

    Parameters
    ----------
    env
        corridor, maze, flappy, mdp, inventory, pricing, trading, delivery, a Gymnasium id, or package:Id.
    output
        Save the agent here: at the end, every minute, and on Ctrl-C.
    algorithm
        Default: q for the built-in problems and for discrete observations, and otherwise dqn.
    steps
        Steps of training in all. Default: what suits the problem.
    target_return
        Stop once fresh episodes confirm this mean score.
    discount
        Default: the problem's own, or 0.99.
    learning_rate
        A fixed step size.
    epsilon
        A fixed chance of exploring.
    bins
        Bins for each continuous field of the observation, for a table.
    as_taught
        Use the tutorials' settings for corridor, maze or flappy.
    network
        Your own network for dqn, as package:name.
    resume
        Go on training the agent in the output file.
    seeds
        Train under this many seeds at once, show their spread, and keep the best on validation episodes.
    tensorboard
        Write TensorBoard logs to this folder.
    episodes
        Fresh episodes to score on. Default: 100.
    max_steps
        Where to stop a scored episode. Default: its time limit, or 10,000 steps (flappy: 10,000 pipes).
    policy_output
        Write the action for each state to this table; for delivery, the routes.
    """
    from hoplearn.envs.record import rebuild_to_resume
    from hoplearn.envs.resolve import env_name, make_env
    from hoplearn.io.writing import check_table_path, write_table
    from hoplearn.rl.experiment import AgentExperiment
    from hoplearn.rl.policies import check_listable, policy_table
    from hoplearn.rl.tabular.defaults import default_algorithm

    if policy_output is not None:
        check_table_path(policy_output)
    if (resume, seeds is not None, options.search is not None).count(True) > 1 or (resume and not output):
        raise InputError(
            "--resume needs the agent's file as -o. Use one of --resume, --seeds and tune at a time."
        )
    env_options = problem.options(env, reading) | ({"as_taught": True} if as_taught and env == "maze" else {})
    chosen = {"discount": discount, "learning_rate": learning_rate, "epsilon": epsilon, "bins": bins}
    if resume and output:
        model = open_agent(output, network, options)
        _check_unchanged(model, chosen | {"algorithm": algorithm, "as_taught": as_taught or None}, options)
        made = rebuild_to_resume(model.environment_, env, **env_options)
    else:
        made = make_env(env, **env_options)
        model = _new_agent(algorithm or ("q" if bins else default_algorithm(made)))
        model = fitting.configure(
            model, options, **chosen, as_taught=as_taught or None, network=_named(network)
        )
    if policy_output is not None and env_name(made) != "delivery":
        check_listable(made)
    checkpoint = output if options.search is None and seeds is None else None
    training = {"steps": steps, "target_return": target_return, "log_dir": tensorboard}
    scoring = {"episodes": episodes, "seed": options.seed, "max_steps": max_steps}
    experiment = AgentExperiment(made, training | {"checkpoint": checkpoint, "resume": resume}, scoring)
    agents = _fit(model, experiment, seeds, options)
    model = max(agents, key=lambda agent: agent.validation_score_)
    fitting.save_model(model, output, options)
    report = experiment.report(model, agents)
    if policy_output is not None:
        routes = report.data.get("routes")
        write_table(
            routes["agent, polished"].to_frame() if routes else policy_table(model, made), policy_output
        )
        announce(f"Wrote {policy_output}", options.verbose)
    draw(lambda: _chart(report, agents), options)
    _show_q_table(model, report, options)
    show_report(report, options)
    delivery.show_routes(report, options)


def evaluate(
    model: Path,
    source: Input | None = None,
    /,
    *,
    env: str | None = None,
    episodes: int | None = None,
    max_steps: int | None = None,
    network: str | None = None,
    problem: Problem = Problem(),
    reading: GraphReading = GraphReading(),
    options: Options = Options(),
) -> None:
    """Score a saved agent on fresh episodes, beside a random policy and any better rule.

    Parameters
    ----------
    model
        A file that `train agent` saved.
    source
        An environment, or a file of new data. For inventory and trading: a history to back-test on.
    env
        Your own environment, as package:Id. Others are remembered in the file.
    episodes
        Default: 100.
    max_steps
        Where to stop an episode. Default: its time limit, or 10,000 steps (flappy: 10,000 pipes).
    network
        Your own network, as package:name, if the agent has one.
    """
    from hoplearn.rl import evaluation

    agent = open_agent(model, network, options)
    is_file = source is not None and (source == "-" or "." in Path(source).suffix or Path(source).is_file())
    is_file = is_file and ":" not in Path(str(source)).name
    env = env if is_file or source is None else source
    env_options = problem.options(env, reading, is_file) | ({"data": source} if is_file else {})
    report = evaluation.evaluate(agent, env, episodes, options.seed, max_steps=max_steps, **env_options)
    draw(lambda: _chart(report, []), options)
    show_report(report, options)
    delivery.show_routes(report, options)


def predict(
    model: Path,
    observations: Input | None = None,
    /,
    *,
    output: Output = None,
    network: str | None = None,
    planning: delivery.Planning = delivery.Planning(),
    reading: GraphReading = GraphReading(),
    options: Options = Options(),
) -> None:
    """Write a saved agent's action for every state, or for each row of a table of observations.

    Parameters
    ----------
    model
        A file that `train agent` saved.
    observations
        A table with one observation a row; for delivery, the stops to plan routes for.
    output
        Write the actions to this file.
    network
        Your own network, as package:name, if the agent has one.
    """
    from hoplearn.rl.policies import actions_for, policy_table

    agent = open_agent(model, network, options)
    if agent.environment_["name"] == "delivery" or planning != delivery.Planning():
        delivery.predict(agent, observations, output, planning, reading, options)
        return
    rows = (
        policy_table(agent) if observations is None else actions_for(agent, observations, **reading.options())
    )
    show_rows(rows, output, options)


def open_agent(path: Path, network: str | None, options: Options) -> Any:
    """Load an agent, with its owner's network if one is named."""
    from hoplearn.workflow import kind_of

    if (kind := kind_of(path)).task != "agent":
        raise InputError(
            f"holds a {kind.model.partition(':')[2]}, not an agent. Train one with `hoplearn train agent`.",
            file=path,
        )
    return fitting.open_model(path, options, **({} if network is None else {"network": _named(network)}))


def _new_agent(algorithm: str) -> Any:
    if algorithm == "dqn":
        from hoplearn.rl.dqn import DQN

        return DQN()
    from hoplearn.rl.tabular import QLearning

    return QLearning(algorithm=algorithm)


def _named(network: str | None) -> Any:
    if network is None:
        return None
    sys.path.append("")  # A user's package may lie in the working folder.
    try:
        return pkgutil.resolve_name(network)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"--network {network} cannot be found: {error}. Write package:name.") from error


def _check_unchanged(model: Any, chosen: dict[str, Any], options: TrainingOptions) -> None:
    before = {"algorithm": "dqn"} | model.get_params(deep=False)
    for setting in options.settings or []:
        name, text = fitting.split_setting(setting, "--set")
        chosen[name] = fitting.parse_value(text)
    for name, value in chosen.items():
        if value is not None and before.get(name) != value:
            raise InputError(
                f"--resume keeps the agent's settings, and its {name} is {before.get(name)}, not {value}."
            )


def _fit(model: Any, experiment: Any, seeds: int | None, options: TrainingOptions) -> list[Any]:
    if seeds is not None:
        return experiment.fit_seeds(model, seeds, options.jobs, options.verbose)
    steps_before = getattr(model, "steps_", None)
    try:
        return [fitting.fit_model(model, experiment, options)]
    except KeyboardInterrupt:
        checkpoint = experiment.training["checkpoint"]
        if checkpoint is not None and getattr(model, "steps_", None) != steps_before:
            announce(f"Saved {checkpoint} after {model.steps_:,} steps. To go on, add --resume.")
        raise


def _chart(report: Any, agents: list[Any]) -> Any:
    from hoplearn.charts.agents import agent_chart

    return agent_chart(report, agents)


def _show_q_table(model: Any, report: Any, options: Options) -> None:
    """Print a table that is small enough to read, or add it to the JSON object."""
    shape = getattr(model, "q_table_", None)
    if shape is None or len(shape) > _MOST_STATES_PRINTED or shape.shape[1] > _MOST_ACTIONS_PRINTED:
        return
    frame = model.q_frame()
    report.details["q_table"] = {str(state): row.to_dict() for state, row in frame.iterrows()}
    if not options.json:
        print("Q-table: the value of each action (across) in each state (down)")
        print_table(["", *frame.columns], ([str(state), *row] for state, *row in frame.itertuples()))
        print()
