"""The table of commands, and the entry point. A command's module loads only when it runs."""

import gc
import inspect
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from cyclopts import App, Parameter

import hoplearn
from hoplearn.cli.help import HelpFormatter, Scope
from hoplearn.cli.options import MAIN
from hoplearn.cli.parsing import HELP, parse
from hoplearn.cli.running import run
from hoplearn.cli.standard_streams import unfailing_stderr, unfailing_stdout
from hoplearn.core.errors import InputError
from hoplearn.core.progress import ANNOUNCES_COMPILING, announce
from hoplearn.tasks import TASKS

COMMANDS = {
    "info": "Describe a graph, a database or a saved model.",
    "embed": "Compute a vector for each node of a graph.",
    "lookalike": "Find the nodes that are most similar to some seed nodes.",
    "solve": "Find an optimal policy without training, or plan delivery routes.",
    "play": "Watch or record a saved agent.",
    "export": "Write an agent's policy as an ONNX model or a table.",
}
# These take their arguments from the task that is named after them, or from the model's task.
_ON_A_TASK = {
    "train": "Train a model, score it on held-out data, and save it.",
    "tune": "Search for the best hyperparameters, and save the best model.",
}
_ON_A_MODEL = {
    "predict": "Apply a saved model to new data.",
    "evaluate": "Score a saved model or agent, and compare it with baselines.",
}


def new_app(name: str, summary: str | None = None, heading: str = "Commands") -> App:
    """Return a parser with the conventions that all commands share."""
    return App(
        name=name,
        help=summary,
        help_format="plaintext",
        help_formatter=HelpFormatter(Scope()),
        group_commands=heading,
        group_parameters=MAIN,
        default_parameter=Parameter(negative=(), show_default=_shown_default),
        version_flags=(),
    )


def _shown_default(value: object) -> str | None:
    """Show a default in the help, unless it only means that the option is off."""
    return str(value) if type(value) in (int, float, str) else None


def build_app(tokens: Sequence[str]) -> App:
    """Return a parser for a command line. Only the command and the task that the tokens name are imported."""
    app = new_app("hoplearn", "Learning on graphs and from rewards.")
    app.version, app.version_flags = hoplearn.__version__, ("--version",)
    for name, summary in COMMANDS.items():
        if list(tokens[:1]) == [name]:
            command = getattr(import_module(f"hoplearn.cli.{name}"), name.capitalize())
            app.command(_with_arguments(command), name=name)
        else:
            app.command(new_app(name, summary))
    for verb, summary in _ON_A_TASK.items():
        parser = app.command(new_app(verb, summary, "Tasks"))
        parser.usage = f"Usage: hoplearn {verb} TASK INPUT [OPTIONS]"
        for name, entry in TASKS.items():
            if list(tokens[:2]) == [verb, name]:
                parser.command(_task_command(name, verb), name=name, usage=None)
            else:
                parser.command(new_app(name, entry.summary))
    for verb, summary in _ON_A_MODEL.items():
        arguments = tokens[1:] if list(tokens[:1]) == [verb] else []
        if set(arguments) - HELP:
            app.command(_task_command(_task_of_model(arguments), verb), name=verb)
        else:
            app.command(_overview(verb, summary) if list(tokens[:1]) == [verb] else new_app(verb, summary))
    return app


def _overview(verb: str, summary: str) -> App:
    """Return the help of ``predict`` or ``evaluate`` where no model is named."""
    more = (
        f"The input and the options depend on the model's task. To see them, run `hoplearn {verb} MODEL "
        f"--help`, or name the task: `hoplearn {verb} text --help`."
    )
    parser = new_app(verb, f"{summary}\n\n{more}", "What it does for each task")
    parser.usage = f"Usage: hoplearn {verb} MODEL [INPUT] [OPTIONS]"
    for task in TASKS:
        parser.command(new_app(task, str(_task_command(task, verb).__doc__).partition("\n")[0]))
    return parser


def _task_command(task: str, verb: str) -> type:
    module = import_module(f"hoplearn.cli.tasks.{task}")
    if verb == "tune":
        from hoplearn.cli.tune import with_search

        return _with_arguments(with_search(module.Train))
    return _with_arguments(getattr(module, verb.capitalize()))


def _with_arguments(command: Any) -> type:
    """Make a dataclass's positional fields arguments only. Otherwise each would be an option as well.

    The options of the command's own class come before those that it inherits, and ``-o`` before all. Those
    for reading come last, so that a command's own ``--time`` takes the place of a graph's.
    """
    signature = inspect.signature(command)
    fields = [name for base in command.__mro__ for name in inspect.get_annotations(base)]
    order = ["output", *(name for name in fields if name != "reading"), "reading"]
    parameters = [
        one.replace(kind=one.POSITIONAL_ONLY) if one.kind is one.POSITIONAL_OR_KEYWORD else one
        for one in signature.parameters.values()
    ]
    parameters.sort(key=lambda one: -1 if one.kind is one.POSITIONAL_ONLY else order.index(one.name))
    members = {"__doc__": command.__doc__, "__signature__": signature.replace(parameters=parameters)}
    return type(command.__name__, (command,), members)


def _task_of_model(arguments: Sequence[str]) -> str:
    if (first := arguments[0]) in TASKS and HELP.intersection(arguments) and not Path(first).is_file():
        return first
    from hoplearn.core.modelfile import is_model_file
    from hoplearn.describing import kind_of

    return kind_of(next(filter(is_model_file, arguments), first) if first.startswith("-") else first).task


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status: 0, 2 for bad input, or 130 after Ctrl-C."""
    tokens = list(sys.argv[1:] if arguments is None else arguments)
    with unfailing_stderr():
        try:
            with unfailing_stdout():
                if (command := parse(build_app(tokens), tokens)) is not None:
                    run(command)
        except InputError as error:
            announce(f"Error: {error}")
            return 2
        except MemoryError:
            announce("Error: This job ran out of memory. Use a smaller input or a larger machine.")
            return 2
        except KeyboardInterrupt:
            announce("Interrupted.")
            return 130
    return 0


def script() -> int:
    """Run `main` as a whole process."""
    # Libraries make many lasting objects as they load. Sweeping those again and again, and
    # once more at exit, would take a third of a short command's time.
    gc.set_threshold(200_000)
    if "OMP_WAIT_POLICY" not in os.environ:
        # GNU's OpenMP threads wait for each other by spinning, 300,000 times by default. When other programs
        # need the cores too, a thread then spins on the core that its partner is waiting for.
        os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # For ids that the terminal's encoding lacks.
    if not {"--quiet", "-q"} & set(sys.argv):
        ANNOUNCES_COMPILING.set()
    status = main()
    gc.freeze()
    return status
