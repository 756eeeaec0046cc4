"""The commands' arguments for agents."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

import hoplearn as hl
from hoplearn.cli import commands
from hoplearn.cli.commands import Answers
from hoplearn.cli.environment import Planning, Problem
from hoplearn.cli.help import Scope
from hoplearn.cli.lesson import new_lesson, show_lesson
from hoplearn.cli.logs import LogColumns
from hoplearn.cli.options import RUNNING, Input, Setting, names_file
from hoplearn.cli.printing import chart, print_table, show_report
from hoplearn.cli.reading import GraphReading
from hoplearn.cli.scopes import ANSWERS, LOG, for_named, for_saved
from hoplearn.cli.settings import (
    configure,
    import_network,
    open_agent,
    parse_value,
    refuse,
    save_model,
    split_setting,
)
from hoplearn.core.errors import InputError
from hoplearn.core.files import checkpoint_path, is_stream, real_path
from hoplearn.core.progress import announce
from hoplearn.rl.checkpoints import seed_checkpoints

if TYPE_CHECKING:
    import gymnasium as gym

    from hoplearn.core.report import Report
    from hoplearn.evaluation.dataset import Dataset
    from hoplearn.evaluation.task import Task
    from hoplearn.rl.agent import Agent
    from hoplearn.rl.logs.transitions import Transitions

_MAX_STATES_PRINTED, _MAX_ACTIONS_PRINTED = 30, 12
_NOT_FOR_LOGS = {"--episodes", "--target-return", "--resume", "--seeds", "--policy"}
_SETTINGS = ("discount", "learning_rate", "epsilon", "bins", "as_taught")


@dataclass(kw_only=True)
class _Agent:
    """
    Parameters
    ----------
    network
        Your own network for a DQN. Name it again whenever you use the saved agent.
    """

    network: Annotated[str | None, Parameter(group=RUNNING, metavar="PACKAGE:NAME")] = None
    reading: GraphReading = field(default_factory=GraphReading)


@dataclass(kw_only=True)
class _ScoredAgent(_Agent, commands.Scoring):
    """
    Parameters
    ----------
    episodes
        The number of new episodes to score the agent on. Default: 100.
    max_steps
        The max number of steps in a scored episode. Default: the environment's limit, or 10,000.
    """

    episodes: int | None = None
    max_steps: int | None = None
    problem: Problem = field(default_factory=Problem)
    log: LogColumns = field(default_factory=LogColumns)

    @abstractmethod
    def reads_log(self) -> bool:
        """Tell whether the agent meets a log, and not an environment."""

    def task(self) -> "Task":
        if not self.reads_log():
            refuse(vars(self.log), "an environment")
            return super().task()
        from hoplearn.rl.logs.task import LogTask

        refuse({"episodes": self.episodes}, "a log")
        return LogTask(seed=self.options.seed, max_steps=self.max_steps)

    def task_settings(self) -> dict[str, object]:
        return {"episodes": self.episodes, "max_steps": self.max_steps}


@dataclass
class Train(_ScoredAgent, commands.Train):
    """Learn to act in an environment or from a log, and score the agent on episodes that it has not seen.

    Each environment has options of its own. To see them, name it: `hoplearn train agent inventory --help`.

    Parameters
    ----------
    env
        corridor, maze, flappy, mdp, inventory, pricing, trading, delivery, a Gymnasium id, or package:Id.
        Or a log: a table of states, actions and rewards.
    output
        Save the agent to this file. Checkpoints go in the same folder.
    algorithm
        Default: q (Q-learning) if a table can hold every state, and otherwise dqn.
    steps
        The total number of training steps. Default: it depends on the environment.
    target_return
        Stop when the mean return on new episodes reaches this value.
    discount
        The discount factor. Default: the environment's own, or 0.99.
    learning_rate
        A constant learning rate. Default: one that decays.
    epsilon
        A constant probability of taking a random action. Default: automatic exploration.
    bins
        For Q-learning: divide each continuous observation into this many bins.
    as_taught
        Use the settings of the classic tutorial, instead of the faster defaults.
    resume
        Continue training from the checkpoint of -o, or else from the agent in that file.
    resumable
        Keep a DQN's replay memory and optimiser in the finished file, for a later --resume.
    seeds
        Train with this many random seeds, show their spread, and keep the best by validation score.
    tensorboard
        Write TensorBoard logs to this folder.
    watch
        Show in the terminal how the Q-table was learned, episode by episode.
    record
        Write an animation of how the Q-table was learned to this .gif file.
    policy_output
        Also write the learned policy to this table.
    """

    name = "agent"
    unused = ""
    env: Input
    _: KW_ONLY
    algorithm: Setting[Literal["q", "sarsa", "double-q", "dqn"] | None] = None
    steps: Setting[int | None] = None
    target_return: Setting[float | None] = None
    discount: Setting[float | None] = None
    learning_rate: Setting[float | None] = None
    epsilon: Setting[float | None] = None
    bins: Setting[int | None] = None
    as_taught: Setting[bool | None] = None
    resume: Setting[bool] = False
    resumable: Setting[bool] = False
    seeds: Setting[int | None] = None
    tensorboard: Annotated[Setting[Path | None], Parameter(metavar="FOLDER")] = None
    watch: bool = False
    record: Path | None = None
    policy_output: Annotated[Path | None, Parameter(name="--policy")] = None

    @classmethod
    def scope(cls, arguments: Sequence[str]) -> Scope:
        scope = for_named(super().scope(arguments), arguments)
        return replace(scope, unused={*scope.unused, *_NOT_FOR_LOGS}) if scope.subject == LOG else scope

    def task_settings(self) -> dict[str, object]:
        saved = self._resumed_seeds
        seeds = self.seeds or (max(saved) - min(saved) + 1 if saved else None)
        return super().task_settings() | {"seeds": seeds}

    def reads_log(self) -> bool:
        from hoplearn.rl.logs.learning import is_log

        return is_log(self.env)

    def updated_files(self) -> list[Path]:
        return [self.output] if self.resume and self.output else []

    def estimator(self) -> "Agent":
        from sklearn.base import clone

        from hoplearn.envs.resolve import defaults_for
        from hoplearn.rl.logs.learning import algorithm_for

        chosen = {name: getattr(self, name) for name in _SETTINGS}
        if self.resume:
            model = open_agent(self._resumed_file(), self.network, self.options)
            self._check_unchanged(model, chosen | {"algorithm": self.algorithm})
            if not self._resumed_seeds:
                return model
            seed = self.options.seed if self.seeds else model.random_state
            return clone(model).set_params(random_state=seed)
        usual = algorithm_for(self._log) if self.reads_log() else defaults_for(self._new_env).algorithm
        algorithm = self.algorithm or ("q" if self.bins else usual)
        model = hl.DQN() if algorithm == "dqn" else hl.QLearning(algorithm=algorithm)
        return configure(model, self.options, **chosen, network=import_network(self.network))

    def read(self, model: "Agent", task: Any) -> "Dataset":
        from hoplearn.io.writing import check_table_path

        if self.reads_log():
            return task.dataset(model, self._log, self.steps, log_dir=self.tensorboard)
        env, options = (self.env, self._env_options()) if self.resume else (self._new_env, {})
        checkpoint = self._checkpoint if self.search() is None else None
        options |= {"checkpoint": checkpoint, "resume": self.resume, "log_dir": self.tensorboard}
        benchmark = task.training_set(model, env, self.steps, self.target_return, **options)
        searches_in_workers = self.search() is not None and self.options.jobs != 1
        if searches_in_workers and not model.trains_in_workers(benchmark.env):
            self.options.jobs = 1
        if self.policy_output is not None:
            check_table_path(self.policy_output)
            benchmark.check_policy_table()
        if self.watch or self.record:
            self._lesson = new_lesson(model, benchmark.env, self.record, not task.seeds)
            benchmark = replace(benchmark, training=benchmark.training._replace(callback=self._lesson))
        return benchmark

    def write_outputs(self, result: Any) -> None:
        from hoplearn.io.writing import write_table

        if self.resumable and result.model.kind == "dqn":  # A table is always saved whole.
            save_model(result.model, self.output, self.options, resumable=True)
        else:
            super().write_outputs(result)
        if self._checkpoint is not None:
            for path in (self._checkpoint, *seed_checkpoints(self._checkpoint).values()):
                path.unlink(missing_ok=True)
        if self.policy_output is not None:
            write_table(result.report.benchmark.policy_table(result.model, result.report), self.policy_output)
            announce(f"Wrote {self.policy_output}", self.options.verbose)

    def show(self, model: Any, report: "Report") -> None:
        """Put a Q-table that is small enough to read above the report, or in the JSON object."""
        if self.watch or self.record:
            show_lesson(self._lesson, model, self.watch, self.record, self.options)
        shape = model.q_table_.shape if isinstance(model, hl.QLearning) else None
        if shape and shape[0] <= _MAX_STATES_PRINTED and shape[1] <= _MAX_ACTIONS_PRINTED:
            frame = model.q_frame()
            report.details["q_table"] = {str(state): row.to_dict() for state, row in frame.iterrows()}
            if not self.options.json:
                print("Q-table: the value of each action (across) in each state (down)")
                print_table(["", *frame.columns], ([str(state), *row] for state, *row in frame.itertuples()))
                print()
        super().show(model, report)

    @property
    def _checkpoint(self) -> Path | None:
        """Where the run is kept until it has finished. A device, such as /dev/null, has nothing beside it."""
        if self.output is None or is_stream(self.output):
            return None
        return real_path(checkpoint_path(self.output))

    @cached_property
    def _resumed_seeds(self) -> dict[int, Path]:
        """The checkpoints to go on from, if the latest unfinished run had several seeds."""
        if not self.resume or (single := self._checkpoint) is None:
            return {}
        saved, since = seed_checkpoints(single), single.stat().st_mtime if single.exists() else 0
        return saved if self.seeds or any(path.stat().st_mtime > since for path in saved.values()) else {}

    def _resumed_file(self) -> Path:
        if self.output is None or self._checkpoint is None:
            raise InputError("--resume needs the agent's file as -o.")
        if self.seeds and not self._resumed_seeds:
            raise InputError(
                "has no checkpoint of a run with several seeds. Leave out --seeds or --resume.",
                file=self.output,
            )
        return next(filter(Path.exists, [*self._resumed_seeds.values(), self._checkpoint]), self.output)

    @cached_property
    def _log(self) -> "Transitions":
        return self.log.read(self.env, self.problem, self.reading)

    @cached_property
    def _new_env(self) -> "gym.Env":
        from hoplearn.envs.resolve import make_env

        return make_env(self.env, **self._env_options())

    def _env_options(self) -> dict[str, Any]:
        from hoplearn.envs.resolve import taught_options

        taught = taught_options(self.env) if self.as_taught else {}
        return {**taught, **self.problem.options(self.env, self.reading)}

    def _check_unchanged(self, model: "Agent", chosen: dict[str, object]) -> None:
        before = {"algorithm": model.kind} | model.get_params(deep=False)
        settings = (split_setting(setting, "--set") for setting in self.options.settings or [])
        for name, value in (chosen | {name: parse_value(text) for name, text in settings}).items():
            if value is not None and before.get(name) != value:
                raise InputError(
                    f"--resume keeps the agent's settings, and its {name} is {before.get(name)}, not {value}."
                )


@dataclass
class Evaluate(_ScoredAgent, commands.Evaluate):
    """Score a saved agent and its baselines on new episodes or new periods.

    Parameters
    ----------
    inputs
        A file of new data, such as a later history or a newer log, or the name of an environment. You may
        also name other saved agents, to compare them on the same episodes.
    env
        If the agent was trained on your own environment, name it again, as package:Id.
    """

    name = "agent"
    inputs: list[Input] | None = None
    _: KW_ONLY
    env: str | None = None

    @classmethod
    def scope(cls, arguments: Sequence[str]) -> Scope:
        return for_saved(super().scope(arguments), arguments)

    def open(self) -> "Agent":
        return self._agent

    def reads_log(self) -> bool:
        from hoplearn.rl.logs.learning import is_log

        files = [name for name in self.inputs or () if not _is_agent(name)]
        return self._agent._run.fields is not None and self.env is None and all(map(is_log, files))

    @cached_property
    def _agent(self) -> "Agent":
        return open_agent(self.model, self.network, self.options)

    def read(self, model: "Agent", task: Any) -> "Dataset | None":
        from hoplearn.rl.logs.learning import is_log

        if self.reads_log():
            if len(self.inputs or ()) > 1 or any(map(_is_agent, self.inputs or ())):
                raise InputError("Give one agent and one log, or name an environment to compare agents in.")
            if not self.inputs:
                return None
            log = self.log.read(self.inputs[0], self.problem, self.reading, model.columns_)
            return task.dataset(model, log)
        agents = [name for name in self.inputs or () if _is_agent(name)]
        others = [name for name in self.inputs or () if name not in agents]
        if len(others) > 1:
            raise InputError(f"Give one environment or file of data, not both {others[0]} and {others[1]}.")
        given = others[0] if others else None
        is_file = is_log(given)
        env = self.env if is_file else given or self.env
        options = self.problem.options(env, self.reading, is_file)
        if is_file:
            options["data"] = given
        rivals = {name: open_agent(Path(name), None, self.options) for name in agents}
        for rival in rivals.values():
            if getattr(rival._run.setup, "own_network", False):
                rival.set_params(network=import_network(self.network))
        return task.test_set(model, env, against=rivals, **options)


@dataclass
class Predict(_Agent, commands.Predict):
    """Write an agent's decisions: actions, orders, a price, a position or routes.

    Parameters
    ----------
    observations
        A table with one observation per row. Default: write the action for every state.
    """

    observations: Input | None = None
    _: KW_ONLY
    planning: Planning = field(default_factory=Planning)

    @classmethod
    def scope(cls, arguments: Sequence[str]) -> Scope:
        return for_saved(super().scope(arguments), arguments, ANSWERS)

    def open(self) -> "Agent":
        return open_agent(self.model, self.network, self.options)

    def answer(self, model: "Agent") -> Answers:
        from hoplearn.rl.benchmark import benchmark_of

        planning, reading = self.planning.options(self.reading), self.reading.options()
        answer = benchmark_of(model).answer
        rows, self._report = answer(model, self.observations, self.options.seed, reading, **planning)
        picture = None if self._report is None else chart("agents:report_chart", model, self._report)
        return Answers(rows, picture)

    def write(self, answers: Any) -> None:
        """Add the report, if there is one, wherever it does not get mixed up with the table."""
        if (report := self._report) is not None:
            answers.facts = report.to_dict() | {"notes": [*answers.facts["notes"], *report.notes]}
        super().write(answers)
        if report is not None and not self.options.json:
            if names_file(self.output):
                show_report(report, self.options)
            else:
                announce("\n".join([*report.notes, report.verdict]), self.options.verbose)


def _is_agent(name: str) -> bool:
    from hoplearn.core.modelfile import is_model_file

    return name.endswith(".hop") or is_model_file(name)
