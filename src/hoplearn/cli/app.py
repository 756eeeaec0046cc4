"""The table of commands, and the entry point. A command's module loads only when it runs."""

import gc
import io
import os
import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

import hoplearn
from hoplearn.core.errors import InputError
from hoplearn.core.progress import note

COMMANDS = {
    "info": "Describe a graph or a saved model, and show how the file was read.",
    "embed": "Give each node of a graph a vector.",
    "lookalike": "Find the nodes most like a list of seeds.",
    "solve": "Solve a maze or a decision process exactly.",
    "play": "Watch or record a saved agent.",
}
TASKS = {
    "nodes": "Classify the nodes of a graph from a few labels.",
    "links": "Predict missing edges.",
    "graphs": "Classify whole graphs.",
    "malware": "Detect malware from sandbox reports or API calls.",
    "text": "Classify documents.",
    "ratings": "Predict ratings and recommend items.",
    "traffic": "Forecast readings on a road network.",
    "bandit": "Learn which ad or item to show, from a log.",
    "agent": "Learn to act in an environment.",
}
# These take their options from the task or the model that is named after them.
RELAYS = {
    "predict": ("dispatch:predict", "Apply a saved model to new data."),
    "evaluate": ("dispatch:evaluate", "Score a saved model or agent beside its baselines."),
    "tune": ("tune:tune", "Search a task's settings on validation data, and save the best model."),
}


def new_app(name: str, summary: str | None = None) -> App:
    """Return a parser with the conventions that all commands share."""
    return App(
        name=name,
        help=summary,
        help_format="plaintext",
        default_parameter=Parameter(negative=(), show_default=_shown_default),
        version_flags=(),
    )


def _shown_default(value: object) -> str | None:
    """Show a default in the help, unless it only means that the option is off."""
    return str(value) if type(value) in (int, float, str) else None


def build_app() -> App:
    """Return the parser of the whole command line."""
    app = new_app("hoplearn", "Learning on graphs and from rewards.")
    app.version = hoplearn.__version__
    app.version_flags = ("--version",)
    for name, summary in COMMANDS.items():
        app.command(f"hoplearn.cli.{name}:{name}", name=name, help=summary)
    train = new_app("train", "Train a model, score it on held-out data, and save it.")
    for name, summary in TASKS.items():
        train.command(f"hoplearn.cli.tasks.{name}:train", name=name, help=summary)
    app.command(train)
    for name, (target, summary) in RELAYS.items():
        app.command(f"hoplearn.cli.{target}", name=name, help=summary)
    return app


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status: 0, 2 for bad input, or 130 after Ctrl-C."""
    from hoplearn.cli.running import run

    tokens = list(sys.argv[1:] if arguments is None else arguments)
    try:
        run(build_app(), tokens)
    except CycloptsError as error:
        note(f"Error: {error} See --help.")
        return 2
    except InputError as error:
        note(f"Error: {error}")
        return 2
    except MemoryError:
        note("Error: This job ran out of memory. Use a smaller input or a larger machine.")
        return 2
    except KeyboardInterrupt:
        note("Interrupted.")
        return 130
    except BrokenPipeError:  # The reader, such as `head`, has all that it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0


def script() -> int:
    """Run `main` as a whole process."""
    # Libraries make many lasting objects as they load. Sweeping those again and again, and
    # once more at exit, would take a third of a short command's time.
    gc.set_threshold(200_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # For ids that the terminal's encoding lacks.
    status = main()
    gc.freeze()
    return status
